//! What all of one machine's connections share, so that opening more of them gains nothing.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use recado_core::limits::FRAME_BYTES;
use recado_shim::Porch;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::pace::{Pace, Seldom};
use crate::settings::LOCAL;

/// The connections that another machine may have at once: its link, and its copies of files.
pub const CONNECTIONS: usize = 64;
/// The bytes of one machine's frames that may wait for the engine.
pub const WINDOW_BYTES: usize = 2 * FRAME_BYTES;
/// What any frame counts for, so no machine is ever more than a commit's worth ahead of another.
const LEAST_BYTES: usize = WINDOW_BYTES / 128;

/// How long a link has to show that it lives, when another guest asks for its place.
const CHALLENGE: Duration = Duration::from_secs(5);

/// The way in for one machine, for as long as its listener stays the same.
pub struct Door {
    pub machine: String,
    /// The local machine has none: it is the operator's own, and cannot be switched off.
    pub pace: Option<Pace>,
    /// Cancelled to end every connection.
    pub shut: CancellationToken,
    /// Has the machine's link pinged at once.
    pub challenged: Notify,
    /// Notified at each pong.
    pub answered: Notify,
    pub porch: Porch,
    connections: Arc<Semaphore>,
    window: Arc<Semaphore>,
    /// Ends the connection that is the machine's link.
    link: Mutex<Option<CancellationToken>>,
    complaints: Seldom,
}

impl Door {
    pub fn new(machine: &str) -> Arc<Self> {
        Self::open(machine, machine != LOCAL)
    }

    /// The way in for another host, which has its share whatever it calls itself.
    pub fn of_host(name: &str) -> Arc<Self> {
        Self::open(name, true)
    }

    fn open(machine: &str, remote: bool) -> Arc<Self> {
        let connections = if remote { CONNECTIONS } else { Semaphore::MAX_PERMITS };
        Arc::new(Self {
            machine: machine.to_owned(),
            pace: remote.then(Pace::default),
            shut: CancellationToken::new(),
            challenged: Notify::new(),
            answered: Notify::new(),
            porch: Porch::default(),
            connections: Arc::new(Semaphore::new(connections)),
            window: Arc::new(Semaphore::new(WINDOW_BYTES)),
            link: Mutex::default(),
            complaints: Seldom::default(),
        })
    }

    /// Room for one more connection, if there is any.
    pub fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.connections.clone().try_acquire_owned().ok()
    }

    /// Waits until the engine may be given a frame of this weight, in bytes.
    pub async fn turn(&self, weight: usize) -> OwnedSemaphorePermit {
        let weight = weight.clamp(LEAST_BYTES, WINDOW_BYTES) as u32;
        let place = self.window.clone().acquire_many_owned(weight).await;
        if let Some(pace) = &self.pace {
            pace.wait().await;
        }
        place.expect("the window is never closed")
    }

    /// Ends the machine's link, with all that is queued on it. Gives what will end the next one.
    pub fn replace_link(&self) -> CancellationToken {
        let next = self.shut.child_token();
        self.link.lock().replace(next.clone()).inspect(CancellationToken::cancel);
        next
    }

    /// Whether the machine has a link that answers a ping now. Two guests would take turns at it,
    /// and each roll call would count the other's sessions as lost. The local guest is never
    /// pinged, and its lock does this job.
    pub async fn is_served(&self) -> bool {
        let Some(ended) = self.link.lock().clone().filter(|_| self.pace.is_some()) else {
            return false;
        };
        let answered = ended.run_until_cancelled(self.answered.notified());
        self.challenged.notify_one();
        timeout(CHALLENGE, answered).await == Ok(Some(()))
    }

    /// Logs a fault of the machine's, unless there have been many lately.
    pub fn complain(&self, fault: impl Display) {
        if self.complaints.allows() {
            tracing::warn!("machine {}: {fault}", self.machine);
        }
    }
}
