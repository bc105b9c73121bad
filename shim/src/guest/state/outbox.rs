//! The queue of frames waiting to be written to one connection.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use recado_core::wire::{self, Encodable};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::timeout;

/// How long one write may block before the peer is disconnected.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// The backlog above which [`Outbox::wait_for_capacity`] blocks.
const HIGH_WATER: usize = 1 << 20;
/// The most memory that an empty outbox keeps.
const IDLE_CAPACITY: usize = 16 * 1024;

/// A bounded queue of frames. Sending never blocks, so a peer that does not read delays nobody
/// else.
pub struct Outbox {
    queued: RefCell<Vec<u8>>,
    capacity: usize,
    closed: Cell<bool>,
    changed: Notify,
    emptied: Notify,
}

impl Outbox {
    /// Creates an outbox that closes when more than `capacity` bytes are queued.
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

    /// Waits until the backlog is small. This applies backpressure to the source of a flood.
    pub async fn wait_for_capacity(&self) {
        while self.queued.borrow().len() > HIGH_WATER && !self.is_closed() {
            self.emptied.notified().await;
        }
    }

    /// Stops accepting frames, and makes [`Outbox::write_to`] return.
    pub fn close(&self) {
        self.closed.set(true);
        self.changed.notify_one();
        self.emptied.notify_waiters();
    }

    /// Whether the outbox has been closed.
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Writes queued frames to `stream` until the outbox is closed, or the peer stops reading.
    pub async fn write_to(&self, mut stream: impl AsyncWrite + Unpin) {
        let mut batch = Vec::new();
        while !self.is_closed() {
            std::mem::swap(&mut batch, &mut self.queued.borrow_mut());
            self.emptied.notify_waiters();
            if batch.is_empty() {
                self.changed.notified().await;
                continue;
            }
            // A write error is left for the reading side to discover, because the peer may have
            // sent a last confirmation just before it disconnected.
            tokio::select! {
                biased;
                written = timeout(WRITE_TIMEOUT, stream.write_all(&batch)) => if written.is_err() {
                    self.close();
                },
                () = self.closing() => {}
            }
            batch.clear();
            batch.shrink_to(IDLE_CAPACITY);
        }
    }

    async fn closing(&self) {
        while !self.is_closed() {
            self.changed.notified().await;
        }
    }
}
