//! Links to other hosts. The near host dials, and from the handshake on both ends are alike.
//!
//! ```text
//! near host ─stdio─ ssh ═══ sshd ─stdio─ recado link ─unix─ far host
//! ```
//!
//! SSH says who may connect, and keeps the line secret. Beyond that another host is trusted no more
//! than a guest: it comes through a door like a machine's, with the same bounds and the same share.
//!
//! | module | job |
//! |---|---|
//! | `near` | dialling each `[hosts.NAME]`, and again when its link ends |
//! | `ssh` | the process that does so |
//! | `problem` | why that failed, in words |
//! | `splice` | `recado link` |
//! | `far` | answering it |
//! | `tunnel` | many streams over the one connection |
//! | `traffic` | frames in and out, and the streams that fetch files |

mod far;
mod near;
mod problem;
mod splice;
mod ssh;
mod traffic;
mod tunnel;

use std::sync::Arc;

use recado_core::MessageId;
use recado_shim::home::Home;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

pub use self::near::Dialler;
pub use self::splice::splice;
pub use self::ssh::without_forwarding;
pub use self::tunnel::{Opener, Tunnel};
use crate::engine::{Event, Handle};
use crate::files::Carrier;
use crate::machines::{Link, Received};
use crate::verdicts::Verdicts;

/// What the engine hears of other hosts.
pub enum News {
    /// The handshake is done. This link takes the place of that host's earlier one.
    Connected(Link, Peer, OwnedSemaphorePermit),
    /// It has sent a frame. They come in their order.
    Frame(Received),
    /// Its link has closed.
    Disconnected(Link),
    /// The far host with this name cannot be reached, for this new cause, which may be quoted.
    Problem(String, String),
    /// It wants this message's files, and gets them only if the engine answers.
    Parcel(Link, MessageId, mpsc::Sender<()>),
}

/// Who is at the other end of a link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    /// A host that this one mirrors. The link has its name in the settings.
    Far,
    /// A host that mirrors this one. The link has the name that it gave, or was pinned to.
    Near {
        /// Tells it from every other, whatever it is called.
        key: String,
    },
}

/// What all links to other hosts use.
#[derive(Clone)]
pub struct Border {
    pub home: Home,
    /// Tells this host's store from any other.
    pub instance: u64,
    pub engine: Handle,
    pub verdicts: Arc<Verdicts>,
    pub carrier: Arc<Carrier>,
}

impl Border {
    fn tell(&self, news: News) {
        self.engine.send(Event::Host(news));
    }
}
