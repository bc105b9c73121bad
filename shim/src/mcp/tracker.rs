//! Tracks which results reached the agent, and therefore which messages are read.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use recado_core::Batch;
use recado_core::limits::BLOCKED_CALLS;
use rmcp::model::RequestId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::client::{CALLS, Connection, ReadReceipt};

/// The maximum number of open requests. At this limit, input is not read until one is answered.
const MAX_OPEN: usize = 48;
/// The number of written results that are remembered, in case a cancellation was sent before the
/// result arrived.
const RECENT: usize = 16;
/// How long after a result its cancellation is honoured. Some clients also cancel calls whose
/// results they used long ago.
const LATE_CANCEL_WINDOW: Duration = Duration::from_secs(3);
/// The clients that cancel every call right after they have used its result.
const ALWAYS_CANCEL: [&str; 1] = ["opencode"];

// Blocked calls alone must not be able to stop the input from being read.
const _: () = assert!(BLOCKED_CALLS < MAX_OPEN);
// The link must have capacity for each open request, the confirmation before it, and every
// retraction.
const _: () = assert!(2 * MAX_OPEN + RECENT <= CALLS);

/// Tracks each request from its line of input to its line of output.
pub struct RequestTracker {
    connection: &'static Connection,
    permits: Arc<Semaphore>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    open: HashMap<RequestId, OpenRequest>,
    recent: VecDeque<(RequestId, Instant, Box<Batch>)>,
    always_cancels: bool,
}

/// An open request. Dropping it drops its receipt, which tells the host if the messages were not
/// read.
struct OpenRequest {
    receipt: Option<ReadReceipt>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl RequestTracker {
    pub fn new(connection: &'static Connection) -> Self {
        Self { connection, permits: Arc::new(Semaphore::new(MAX_OPEN)), entries: Mutex::default() }
    }

    /// Records the name that the client gave in its handshake.
    pub fn set_client(&self, name: &str) {
        self.entries().always_cancels = ALWAYS_CANCEL.contains(&name);
    }

    /// Registers a request, waiting for capacity. Returns `false` if a request with this id is
    /// already open.
    pub async fn open(&self, id: &RequestId) -> bool {
        let permit = self.permits.clone().acquire_owned().await.ok();
        let mut entries = self.entries();
        if entries.open.contains_key(id) {
            return false;
        }
        entries.recent.retain(|(earlier, ..)| earlier != id);
        entries.open.insert(id.clone(), OpenRequest { receipt: None, _permit: permit });
        true
    }

    /// Whether the request is still waiting for its result.
    pub fn is_open(&self, id: &RequestId) -> bool {
        self.entries().open.contains_key(id)
    }

    /// Attaches the receipt for the messages in a result that is about to be written.
    pub fn attach(&self, id: &RequestId, receipt: ReadReceipt) {
        if let Some(open) = self.entries().open.get_mut(id) {
            open.receipt = Some(receipt);
        }
    }

    /// Confirms a result's messages as read, once its last byte has been written.
    pub fn written(&self, id: RequestId) {
        let mut entries = self.entries();
        if let Some(messages) =
            entries.open.remove(&id).and_then(|open| open.receipt?.confirm_read())
        {
            entries.recent.truncate(RECENT - 1);
            entries.recent.push_front((id, Instant::now(), Box::new(messages)));
        }
    }

    /// Handles a cancellation: the agent will not look at the result, so its messages stay unread.
    pub fn cancelled(&self, id: &RequestId) {
        let mut entries = self.entries();
        entries.open.remove(id);
        if let Some(index) = entries.recent.iter().position(|(recent, ..)| recent == id)
            && let Some((_, written, messages)) = entries.recent.remove(index)
            && written.elapsed() < LATE_CANCEL_WINDOW
            && !entries.always_cancels
        {
            self.connection.unread(*messages);
        }
    }

    /// Waits until no request is open.
    pub async fn all_answered(&self) {
        let _ = self.permits.acquire_many(MAX_OPEN as u32).await;
    }

    /// Drops every open request, when no further result will be written.
    pub fn clear(&self) {
        self.entries().open.clear();
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
