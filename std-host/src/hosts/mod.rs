//! The links to other hosts.

use recado_core::MessageId;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::machines::{Link, Received};

/// What the engine is told of another host.
pub enum News {
    /// The handshake is over. This link takes the place of that host's earlier one.
    Connected(Link, Peer, OwnedSemaphorePermit),
    /// It has sent a frame.
    Frame(Received),
    /// Its link has closed.
    Disconnected(Link),
    /// The far host with this name cannot be reached, for this cause.
    Problem(String, String),
    /// It asks for the files of this message, and is answered only if it may have them.
    Parcel(Link, MessageId, mpsc::Sender<()>),
}

/// Which end of a link the other host is.
pub enum Peer {
    /// This one mirrors it.
    Far,
    /// It mirrors this one.
    Near {
        /// What it is known by, whatever it calls itself.
        key: String,
    },
}
