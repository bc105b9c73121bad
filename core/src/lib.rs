//! Every rule of Recado, its wire formats, and the calling side of a link.
//!
//! This crate is a sans-I/O state machine: it has no heap, no clock, no randomness and no I/O. A
//! [`Broker`] takes an [`Input`] and the time, and acts on a [`World`]. The same inputs always give
//! the same effects, so the rules run unchanged in the host, in a simulation and on a
//! microcontroller.
//!
//! Each folder of `src/` is a layer, described here from the bottom up. The public types are
//! re-exported at the crate's root.
//!
//! # The model
//!
//! `model` holds the vocabulary, as plain values: ids, [`Name`]s and [`Time`]; the stored records,
//! which are a [`Session`], an [`Exchange`], a [`Landing`] and a message's [`Envelope`]; the [`Call`]s that an
//! agent can make and the [`Refusal`]s that it can get; the [`Policy`] settings; and every fixed
//! number, in [`limits`]. It imports no other layer.
//!
//! # The protocols
//!
//! `protocol` defines the bytes between processes: [`wire`] between a shim, its guest and the host,
//! [`transfer`] for a message's files, and [`hosts::HostToHost`] between two hosts. [`link`] is the
//! calling side of a connection, which repeats unanswered calls after a reconnect. A shim needs
//! only this layer and the model.
//!
//! # The broker
//!
//! `broker` holds the live state, in fixed-capacity tables inside a [`Storage`], and runs one step
//! for each input. Each table is a type that keeps its own invariants, and is private to this
//! layer: a rule reads it through `broker/queries.rs` and changes it through `broker/updates.rs`.
//! Whatever is finished leaves the tables, and the broker asks the [`World`] about it.
//!
//! # The rules
//!
//! The other six folders add methods to the step. They call each other, since one event has many
//! consequences: a message can end an exchange, which archives a session, which sends notes.
//!
//! - `admission` decides whether a message may pass: reach, brakes, the hop count, capacity, holds,
//!   and what access and which folder a delegate may have.
//! - `delivery` takes a call to its answer. It identifies the caller, runs the checks in order,
//!   moves the message through screening and file copies into a mailbox, and gets it read by a
//!   blocked call, a notice or a resume. Start reading at `delivery/dispatch.rs`.
//! - `sessions` covers how sessions are addressed, [launched](launch), observed and archived, the
//!   machines that they run on, and when they need the operator.
//! - `exchange` is the state machine of delegations and requests.
//! - [`landing`] takes a delegate's commit into a branch: approval, the queue, and what goes back to
//!   the author.
//! - [`hosts`] extends all of this to the sessions of other hosts.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod admission;
mod broker;
mod delivery;
mod exchange;
pub mod hosts;
pub mod landing;
mod model;
mod protocol;
mod sessions;

pub use self::sessions::ModelChoice;
pub use broker::*;
pub use delivery::check_title;
pub use model::*;
pub use protocol::{link, transfer, wire};
pub use sessions::launch;
