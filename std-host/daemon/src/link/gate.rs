//! The limits that all of one machine's connections share, so that opening more of them gains
//! nothing.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use recado_api::LOCAL;
use recado_core::limits::FRAME_BYTES;
use recado_ipc::HandshakeQueue;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::quota::{Quota, RateLimiter};

/// How many connections another machine may have at once: its link, and its file transfers.
pub const CONNECTIONS: usize = 64;
/// How many bytes of one machine's frames may be waiting for the engine: its flow-control window.
const WINDOW_BYTES: usize = 2 * FRAME_BYTES;
/// The weight of a frame whose cost does not depend on its size, such as a request for a listing.
/// Only a few such frames from one machine can wait for the engine at a time.
pub const COSTLY_BYTES: usize = WINDOW_BYTES / 4;
/// The pause after `accept` fails, as it does when the host is out of file descriptors.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The least that any frame weighs, so that no machine gets more than one commit's worth of frames
/// ahead of another.
const MIN_BYTES: usize = WINDOW_BYTES / 128;

/// How long a link has to answer a ping when another guest wants to replace it.
const CHALLENGE_TIMEOUT: Duration = Duration::from_secs(5);

/// The limits on one machine's connections. It lasts for as long as the machine's listener does.
pub struct MachineGate {
    pub machine: String,
    /// The local machine has no quota, because it is the operator's own.
    pub quota: Option<Quota>,
    /// Cancelling this ends every connection.
    pub closed: CancellationToken,
    /// Makes the machine's link send a ping at once.
    pub ping_requested: Notify,
    /// Notified at each pong.
    pub pong: Notify,
    pub handshakes: HandshakeQueue,
    connections: Arc<Semaphore>,
    window: Arc<Semaphore>,
    /// Cancelling this ends the connection that is the machine's current link.
    link: Mutex<Option<CancellationToken>>,
    warnings: RateLimiter,
}

impl MachineGate {
    /// The gate for one of this host's machines.
    pub fn new(machine: &str) -> Arc<Self> {
        Self::open(machine, machine != LOCAL)
    }

    /// The gate for another host, which has a quota even if it calls itself `local`.
    pub fn of_host(name: &str) -> Arc<Self> {
        Self::open(name, true)
    }

    fn open(machine: &str, remote: bool) -> Arc<Self> {
        let connections = if remote { CONNECTIONS } else { Semaphore::MAX_PERMITS };
        Arc::new(Self {
            machine: machine.to_owned(),
            quota: remote.then(Quota::default),
            closed: CancellationToken::new(),
            ping_requested: Notify::new(),
            pong: Notify::new(),
            handshakes: HandshakeQueue::default(),
            connections: Arc::new(Semaphore::new(connections)),
            window: Arc::new(Semaphore::new(WINDOW_BYTES)),
            link: Mutex::default(),
            warnings: RateLimiter::default(),
        })
    }

    /// A permit for one more connection, unless the machine has too many.
    pub fn try_add_connection(&self) -> Option<OwnedSemaphorePermit> {
        self.connections.clone().try_acquire_owned().ok()
    }

    /// Waits until the machine's window and quota allow a frame of this weight, in bytes.
    pub async fn reserve(&self, weight: usize) -> OwnedSemaphorePermit {
        let weight = weight.clamp(MIN_BYTES, WINDOW_BYTES) as u32;
        let permit = self.window.clone().acquire_many_owned(weight).await;
        if let Some(quota) = &self.quota {
            quota.wait().await;
        }
        permit.expect("the window is never closed")
    }

    /// Ends the machine's current link, and drops its queue. Returns the token that will end the
    /// next one.
    pub fn replace_link(&self) -> CancellationToken {
        let next = self.closed.child_token();
        self.link.lock().replace(next.clone()).inspect(CancellationToken::cancel);
        next
    }

    /// Whether the machine has a link that answers a ping now. Without this check, two guests would
    /// keep replacing each other, and each sync would count the other's sessions as lost. The local
    /// guest is never pinged, because its lock file does the same job.
    pub async fn has_live_link(&self) -> bool {
        let Some(ended) = self.link.lock().clone().filter(|_| self.quota.is_some()) else {
            return false;
        };
        let pong = ended.run_until_cancelled(self.pong.notified());
        self.ping_requested.notify_one();
        timeout(CHALLENGE_TIMEOUT, pong).await == Ok(Some(()))
    }

    /// Logs a warning about the machine, subject to a rate limit.
    pub fn warn(&self, warning: impl Display) {
        if self.warnings.allows() {
            tracing::warn!("machine {}: {warning}", self.machine);
        }
    }
}
