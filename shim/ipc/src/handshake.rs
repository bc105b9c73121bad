//! Bounds the connections that have not yet sent their first frame.
//!
//! Rejecting new connections when the queue is full would let silent ones lock everyone out. So the
//! oldest is evicted instead: a real peer sends its hello at once, and reconnects if it has to.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

/// Small enough that all of a host's queues together leave most of the usual 1,024 descriptors
/// free.
const CAPACITY: usize = 192;

/// The connections of one listener that are waiting for their first frame.
#[derive(Default)]
pub struct HandshakeQueue(Mutex<VecDeque<oneshot::Sender<()>>>);

impl HandshakeQueue {
    /// Awaits `handshake`. Fails if that takes longer than `limit`, or if newer connections evict
    /// it.
    pub async fn wait_for<T>(
        &self,
        limit: Duration,
        handshake: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        let (slot, evicted) = oneshot::channel();
        {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.retain(|slot| !slot.is_closed());
            if slots.len() == CAPACITY {
                slots.pop_front();
            }
            slots.push_back(slot);
        }
        tokio::select! {
            biased;
            finished = timeout(limit, handshake) => finished?,
            _ = evicted => Err(io::Error::new(ErrorKind::TimedOut, "too many connections have not said hello")),
        }
    }
}
