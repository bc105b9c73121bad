//! Every rule of Recado, its wire format, and the calling side of a link.
//!
//! There is no heap here, no clock, no randomness and no I/O. A [`Broker`] takes an [`Input`] and
//! the time, and acts on a [`World`]; the same inputs give the same effects.
//!
//! # The way of a message
//!
//! | module | its part |
//! |---|---|
//! | `dispatch` | who is calling, and whether this call was applied before |
//! | `send` | the checks, in their order, with `directory`, `reach`, `brakes` and `room` |
//! | `hops` | the count that stops every loop |
//! | `transit` | screening and files, and each sender's order |
//! | `holds`, `late` | what waits for the operator, and what only the operator can revive |
//! | `access`, `places` | how much a delegate may do, and where it may work |
//! | `exchange` | what the message means for its delegation or request |
//! | `mailbox` | unread, lent to a call, read |
//! | `blocked` | calls that wait for it |
//! | `notices` | getting it read by an agent that does not wait: notices and resumes |
//!
//! # Around it
//!
//! | module | its part |
//! |---|---|
//! | `session`, `lifecycle`, `reports` | what a session is, how it begins and ends, what guests see |
//! | `machine` | links to guests, and starting machines |
//! | [`hosts`] | other hosts' sessions, and messages that cross to them |
//! | `policy` | settings and their scopes |
//! | `needs`, `timeline` | what the operator is told, and what is recorded |
//! | `mention` | who the console's palette offers, and the nicknames that it proposes |
//! | [`wire`], [`link`] | frames, and calls that outlive a connection |
//! | [`parcel`] | the frames that files travel in |
//! | [`limits`] | every fixed number |
//!
//! # What it is made of
//!
//! | module | its part |
//! |---|---|
//! | `broker`, `table` | the broker's tables, and the shape of one step |
//! | `input`, `call` | what it can be told, and what an agent can ask |
//! | `world` | what it acts on, and what it asks about the past |
//! | `message`, `presence` | a message's envelope, and what a guest sees of a session |
//! | `refusal`, `note` | why something was refused, and what the host says of its own accord |
//! | `id`, `name`, `time`, `word`, `list` | values that are valid once they exist, and their spelling |
//! | `invariants` | what is true between any two inputs |
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod access;
mod blocked;
mod brakes;
mod broker;
mod call;
mod directory;
mod dispatch;
mod exchange;
mod holds;
mod hops;
pub mod hosts;
mod id;
mod input;
mod invariants;
mod late;
mod lifecycle;
pub mod limits;
pub mod link;
mod list;
mod machine;
mod mailbox;
mod mention;
mod message;
mod name;
mod needs;
mod note;
mod notices;
pub mod parcel;
mod places;
mod policy;
mod presence;
mod reach;
mod refusal;
mod reports;
mod room;
mod send;
mod session;
mod table;
mod time;
mod timeline;
mod transit;
pub mod wire;
mod word;
mod world;

pub use access::{Access, AgentRange, Class};
pub use brakes::Contact;
pub use broker::{Broker, Storage};
pub use call::{Batch, Call, Checkout, Context, Delegation, Files, ResolvedFolder, Verdict};
pub use exchange::{Exchange, Question, Stall, Status};
pub use holds::{Hold, Holds};
pub use id::{CallId, ExchangeId, InvalidId, MachineId, MessageId, Prefix, SessionId};
pub use input::{Incoming, Input, Opening, Screened, Setup};
pub use machine::{Connection, Machine, Role};
pub use mention::{Mentionable, Rank};
pub use message::{Envelope, Kind, Party, Standing};
pub use name::{Address, Digest, InvalidName, Name};
pub use needs::Need;
pub use note::{Cause, Note};
pub use policy::{Brakes, Config, Inbound, Policy, Scope, Scopes, Screening, Setting};
pub use presence::{Activity, Halt, Notice, Obstacle, Presence};
pub use reach::Reach;
pub use refusal::{Code, Limit, Refusal};
pub use send::check_title;
pub use session::{Life, Session, State};
pub use time::{Span, Time};
pub use timeline::{Decision, Reason, Row};
pub use word::{UnknownWord, spelt};
pub use world::{Body, Effect, Lookup, Mail, Progress, Record, Reply, Route, World};
