//! The way to one guest or other host, as the engine holds it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use recado_core::limits::{FRAME_BYTES, NAME_BYTES};
use tokio::sync::Notify;

use super::door::Door;
use crate::hosts::Opener;

/// The bytes that may wait for a guest before it counts as not reading.
const BACKLOG: usize = 32 * FRAME_BYTES;
/// A host is sent all that was queued for it at once, and its line may be slow.
const HOST_BACKLOG: usize = 8 * BACKLOG;

/// One connection of one guest. Clones are equal, and no two connections are.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    door: Arc<Door>,
    inbox: String,
    version: u16,
    release: String,
    /// Only the link of another host has one.
    tunnel: Option<Opener>,
    outbox: Mutex<Outbox>,
    changed: Notify,
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    closed: bool,
}

impl Link {
    pub(super) fn new(door: Arc<Door>, inbox: String, version: u16, release: &str) -> Self {
        Self::open(door, inbox, version, release, None)
    }

    /// The link of another host. It has no inbox, since it fetches files itself.
    pub(crate) fn of_host(door: Arc<Door>, version: u16, release: &str, tunnel: Opener) -> Self {
        Self::open(door, String::new(), version, release, Some(tunnel))
    }

    fn open(
        door: Arc<Door>,
        inbox: String,
        version: u16,
        release: &str,
        tunnel: Option<Opener>,
    ) -> Self {
        Self(Arc::new(Shared {
            door,
            inbox,
            version,
            release: release.chars().filter(char::is_ascii_graphic).take(NAME_BYTES).collect(),
            tunnel,
            outbox: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    /// The name of the machine, as its listener knows it.
    pub fn machine(&self) -> &str {
        &self.0.door.machine
    }

    /// Whether that is a machine other than the host's own.
    pub fn is_remote(&self) -> bool {
        self.0.door.pace.is_some()
    }

    /// The way to open more streams, if this is the link of another host.
    pub fn tunnel(&self) -> Option<&Opener> {
        self.0.tunnel.as_ref()
    }

    /// The version of the guest's program, by its own word.
    pub fn release(&self) -> &str {
        &self.0.release
    }

    /// Counts against the machine's share work that took this long, and stored so many bytes.
    pub fn charge(&self, work: Duration, stored: usize) {
        self.0.door.pace.iter().for_each(|pace| pace.charge(work, stored));
    }

    /// Whether the operator may be notified of one more need on the machine.
    pub fn may_alert(&self) -> bool {
        self.0.door.pace.as_ref().is_none_or(|pace| pace.alerts.allows())
    }

    /// The machine's inbox folder.
    pub fn inbox(&self) -> &str {
        &self.0.inbox
    }

    /// The version of the protocol that the link keeps to.
    pub fn version(&self) -> u16 {
        self.0.version
    }

    /// Queues a frame. It never waits: a guest that has fallen too far behind loses its link, and
    /// what it missed is repeated on its next.
    pub fn send(&self, frame: Vec<u8>) {
        let mut outbox = self.0.outbox.lock();
        if outbox.bytes.len() > if self.tunnel().is_some() { HOST_BACKLOG } else { BACKLOG } {
            *outbox = Outbox { bytes: Vec::new(), closed: true };
        } else if !outbox.closed {
            outbox.bytes.extend(frame);
        }
        self.0.changed.notify_one();
    }

    /// Closes the link, after what is queued.
    pub fn close(&self) {
        self.0.outbox.lock().closed = true;
        self.0.changed.notify_one();
    }

    /// Closes the link, and drops what is queued.
    pub(crate) fn abandon(&self) {
        *self.0.outbox.lock() = Outbox { bytes: Vec::new(), closed: true };
    }

    /// All that is queued, or `None` once the link is closed. Cancelling the wait loses nothing.
    pub(crate) async fn outgoing(&self) -> Option<Vec<u8>> {
        loop {
            {
                let mut outbox = self.0.outbox.lock();
                if !outbox.bytes.is_empty() || outbox.closed {
                    return Some(std::mem::take(&mut outbox.bytes))
                        .filter(|bytes| !bytes.is_empty());
                }
            }
            self.0.changed.notified().await;
        }
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
