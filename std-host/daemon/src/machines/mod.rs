//! The host's end of its links to guests. A guest is not trusted: every frame and every queue is
//! bounded, so a guest that is slow or floods harms only itself.
//!
//! | module | job |
//! |---|---|
//! | `listeners` | listening where the settings say, which also identifies each machine |
//! | `socket` | a machine's Unix socket, and who may connect to it |
//! | `unknown_vms` | recording the VMs that are not in the settings |
//! | `connection` | the handshake, and frames in and out |
//! | `start` | running a machine's `start` command |

mod connection;
mod listeners;
mod socket;
mod start;
mod unknown_vms;

use std::sync::Arc;

use recado_config::Settings;
use tokio::sync::OwnedSemaphorePermit;

pub use self::connection::Gateway;
pub use self::listeners::Listeners;
pub use self::start::Starter;
pub use self::unknown_vms::UnknownVms;
use crate::link::Link;
use crate::received::{GuestFrame, Received};

/// What happens to machines and their links.
pub enum Event {
    /// The settings files changed, and the listeners now match them.
    Configured(Arc<Settings>),
    /// A guest has sent its hello. The permit is the hello's share of its machine's window.
    Connected(Link, OwnedSemaphorePermit),
    /// A guest has sent a frame.
    Frame(Received<GuestFrame>),
    /// A guest's link has closed.
    Disconnected(Link),
    /// The machine with this name could not be started, for this cause, which has been screened.
    StartFailed(String, String),
    /// Connections from VMs that are not in the settings were rejected.
    UnknownVms(UnknownVms),
}
