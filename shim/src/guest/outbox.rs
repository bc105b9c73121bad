//! The frames that wait to be written to one connection.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use recado_core::wire::{self, Encodable};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;

/// How long a peer may leave a write unread before it is dropped.
const PATIENCE: Duration = Duration::from_secs(30);
/// The backlog above which [`Outbox::room`] makes its callers wait.
const CROWDED: usize = 1 << 20;
/// The most memory that an empty outbox keeps.
const SPARE: usize = 16 * 1024;

/// A bounded queue of frames. Sending never waits, so a peer that does not read holds up nobody.
pub struct Outbox {
    queued: RefCell<Vec<u8>>,
    capacity: usize,
    closed: Cell<bool>,
    changed: Notify,
    emptied: Notify,
}

impl Outbox {
    /// An outbox that closes when more than `capacity` bytes wait in it.
    pub fn new(capacity: usize) -> Self {
        Self {
            queued: RefCell::default(),
            capacity,
            closed: Cell::new(false),
            changed: Notify::new(),
            emptied: Notify::new(),
        }
    }

    /// Queues a frame, unless the outbox is closed.
    pub fn send(&self, frame: &impl Encodable) -> Result<(), wire::Error> {
        let size = wire::size(frame)?;
        let mut queued = self.queued.borrow_mut();
        let start = queued.len();
        if start + size > self.capacity {
            self.close();
        }
        if !self.is_closed() {
            queued.resize(start + size, 0);
            wire::encode(frame, &mut queued[start..])?;
            self.changed.notify_one();
        }
        Ok(())
    }

    /// Waits until the peer has caught up. This is how a flood is slowed at its source.
    pub async fn room(&self) {
        while self.queued.borrow().len() > CROWDED && !self.is_closed() {
            self.emptied.notified().await;
        }
    }

    /// Takes no more frames, and makes [`Outbox::pump`] return.
    pub fn close(&self) {
        self.closed.set(true);
        self.changed.notify_one();
        self.emptied.notify_waiters();
    }

    /// Whether the connection is being given up.
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Writes to `stream` until the outbox is closed, or the peer has stopped reading.
    pub async fn pump(&self, mut stream: impl AsyncWrite + Unpin) {
        let mut batch = Vec::new();
        while !self.is_closed() {
            std::mem::swap(&mut batch, &mut self.queued.borrow_mut());
            self.emptied.notify_waiters();
            if batch.is_empty() {
                self.changed.notified().await;
                continue;
            }
            // A failed write is left for the reading side to find: the peer may have sent its last
            // confirmation just before it went.
            tokio::select! {
                biased;
                written = timeout(PATIENCE, stream.write_all(&batch)) => if written.is_err() {
                    self.close();
                },
                () = self.closing() => {}
            }
            batch.clear();
            batch.shrink_to(SPARE);
        }
    }

    async fn closing(&self) {
        while !self.is_closed() {
            self.changed.notified().await;
        }
    }
}
