//! Files: from a sender's paths to a [parcel](recado_core::parcel), and from that into an inbox.
//!
//! All of it blocks, so each chore has a thread. Nothing here grows with a parcel's size.
//!
//! | module | job |
//! |---|---|
//! | `chore` | what a guest does with a file connection |
//! | `source` | where a sender's path leads, and whether that is somewhere secret or hidden |
//! | `pack` | walking files and folders, as pieces, without the secrets inside them |
//! | `unpack` | pieces into a staging folder, and that into the inbox |
//! | `manifest` | recording files, to tell later whether they were changed |
//! | `disk` | free space, steady writing, and removing what is read-only |
//! | `conduit` | pieces over a stream or in a file |
//! | `line` | a connection for blocking code, which never waits for ever |

mod chore;
mod conduit;
mod disk;
mod line;
pub(crate) mod manifest;
mod pack;
mod source;
mod unpack;

use std::io;
use std::path::PathBuf;

use recado_core::parcel::Fault;

pub(crate) use self::chore::carry_out;
pub use self::conduit::Conduit;
pub use self::disk::{Writeback, check_room, remove, unwritable};
pub use self::line::Line;
pub(crate) use self::unpack::STAGING;

/// Why a chore stops short.
#[derive(Debug)]
enum Stop {
    /// The host is to hear of this, and of the sender's path that it concerns.
    Fault(Fault, PathBuf),
    /// The host has hung up, as it does to call a chore off.
    Line(io::Error),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault, PathBuf::new())
    }
}
