//! Links to other hosts. The *near* host is the one that dials, and it mirrors the sessions of the
//! *far* host. After the handshake both ends behave alike.
//!
//! ```text
//! near host ─stdio─ ssh ═══ sshd ─stdio─ recado link ─unix─ far host
//! ```
//!
//! SSH authenticates and encrypts. Beyond that, another host is trusted no more than a guest: it
//! has a gate like a machine's, with the same bounds and the same quota.
//!
//! | module | job |
//! |---|---|
//! | `dial` | dialling each `[hosts.NAME]`, and redialling when its link ends |
//! | `ssh` | the process that the link runs over |
//! | `diagnosis` | explaining why dialling failed |
//! | `accept` | the far end of the handshake |
//! | `connection` | frames in and out, and the streams that fetch files |
//! | `mirrors` | what is known about the connected hosts |

mod accept;
mod connection;
mod diagnosis;
mod dial;
mod mirrors;
mod ssh;

use std::sync::Arc;

use recado_core::MessageId;
use recado_ipc::home::Home;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::received::PeerFrame;

pub use self::dial::Dialer;
pub use self::mirrors::Mirrors;
pub use self::ssh::without_forwarding;

use crate::link::Link;
use crate::received::Received;
use crate::screening::ScreeningQueue;
use crate::sink::Sink;
use crate::transfers::TransferManager;

/// What happens on the links to other hosts.
pub enum Event {
    /// The handshake is done. This link replaces any earlier one of the same host.
    Connected(Link, Peer, OwnedSemaphorePermit),
    /// The host has sent a frame. Frames are reported in order.
    Frame(Received<PeerFrame>),
    /// The link has closed.
    Disconnected(Link),
    /// The far host with this name cannot be reached, for this new cause, which has been screened.
    Problem(String, String),
    /// The host wants this message's files. It gets them only if the engine sends on the channel.
    FilesRequested(Link, MessageId, mpsc::Sender<()>),
}

/// Who is at the other end of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A host that this one mirrors. The link has the name from the settings.
    Far,
    /// A host that mirrors this one. The link has the name that it gave, or that `--as` pinned.
    Near {
        /// Identifies the host, whatever it calls itself.
        key: String,
    },
}

/// What all links to other hosts share.
#[derive(Clone)]
pub struct Peers {
    pub home: Home,
    /// Distinguishes this host's store from any other.
    pub instance: u64,
    pub events: Sink<Event>,
    pub screening: Arc<ScreeningQueue>,
    pub transfers: Arc<TransferManager>,
}
