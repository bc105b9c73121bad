//! The guest's handle on its connection to the host.

use std::cell::RefCell;
use std::rc::Rc;

use recado_core::wire::GuestToHost;
use tokio::sync::Notify;

use super::outbox::Outbox;

/// The guest's connection to the host, which may be down.
#[derive(Default)]
pub struct Uplink {
    outbox: RefCell<Option<Rc<Outbox>>>,
    opened: Notify,
    wanted: Notify,
}

impl Uplink {
    /// Sends a frame. While the host is away the frame is dropped, and the next sync makes up for
    /// it.
    pub fn send(&self, frame: &GuestToHost) {
        if let Some(Err(error)) = self.current().map(|outbox| outbox.send(frame)) {
            tracing::error!("cannot send a frame to the host: {error}");
        }
    }

    /// The current connection, once it has been synced.
    pub fn current(&self) -> Option<Rc<Outbox>> {
        self.outbox.borrow().clone()
    }

    /// Starts using a new connection. The caller must queue the sync before it next yields.
    pub fn connect(&self, outbox: Rc<Outbox>) {
        self.outbox.replace(Some(outbox));
        self.opened.notify_waiters();
    }

    /// Closes the connection, and returns whether there was one.
    pub fn disconnect(&self) -> bool {
        self.outbox.take().inspect(|outbox| outbox.close()).is_some()
    }

    /// Waits until a caller of [`open`](Self::open) needs the host.
    pub async fn wanted(&self) {
        self.wanted.notified().await;
    }

    /// Waits until the host is connected, and makes the guest try to connect at once.
    pub async fn open(&self) {
        while self.current().is_none() {
            self.wanted.notify_one();
            self.opened.notified().await;
        }
    }
}
