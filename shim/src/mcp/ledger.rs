//! Which results reached the agent, and so which messages are read.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use recado_core::Batch;
use recado_core::limits::BLOCKED_CALLS;
use rmcp::model::RequestId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::connection::{CALLS, Connection, Receipt};

/// Requests that are open at once. The input is not read further until one is answered.
const OPEN: usize = 48;
/// Results that are remembered, in case a cancellation crossed one on its way.
const RECENT: usize = 16;
/// How long that is believed. Some clients also cancel calls whose results they used long ago.
const CROSSING: Duration = Duration::from_secs(3);
/// The clients that cancel every call just after they have taken its result.
const ALWAYS_CANCEL: [&str; 1] = ["opencode"];

// Blocked calls cannot keep the input from being read.
const _: () = assert!(BLOCKED_CALLS < OPEN);
// The link has room for each open request, the confirmation before it, and every retraction.
const _: () = assert!(2 * OPEN + RECENT <= CALLS);

/// Follows each request from its line of input to its line of output.
pub struct Ledger {
    connection: &'static Connection,
    room: Arc<Semaphore>,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    open: HashMap<RequestId, Open>,
    recent: VecDeque<(RequestId, Instant, Box<Batch>)>,
    always_cancels: bool,
}

/// However an entry goes, its receipt goes with it, and tells the host if it was not signed.
struct Open {
    receipt: Option<Receipt>,
    _room: Option<OwnedSemaphorePermit>,
}

impl Ledger {
    pub fn new(connection: &'static Connection) -> Self {
        Self { connection, room: Arc::new(Semaphore::new(OPEN)), entries: Mutex::default() }
    }

    /// Takes the name that the client gives in its handshake.
    pub fn set_client(&self, name: &str) {
        self.entries().always_cancels = ALWAYS_CANCEL.contains(&name);
    }

    /// Enters a request, once there is room. False if one with its id is open already.
    pub async fn open(&self, id: &RequestId) -> bool {
        let room = self.room.clone().acquire_owned().await.ok();
        let mut entries = self.entries();
        if entries.open.contains_key(id) {
            return false;
        }
        entries.recent.retain(|(earlier, ..)| earlier != id);
        entries.open.insert(id.clone(), Open { receipt: None, _room: room });
        true
    }

    /// Whether the request still waits for its result.
    pub fn is_open(&self, id: &RequestId) -> bool {
        self.entries().open.contains_key(id)
    }

    /// The request's result is on its way out, with these messages.
    pub fn attach(&self, id: &RequestId, receipt: Receipt) {
        if let Some(open) = self.entries().open.get_mut(id) {
            open.receipt = Some(receipt);
        }
    }

    /// The last byte of the request's result was written.
    pub fn written(&self, id: RequestId) {
        let mut entries = self.entries();
        if let Some(messages) = entries.open.remove(&id).and_then(|open| open.receipt?.sign()) {
            entries.recent.truncate(RECENT - 1);
            entries.recent.push_front((id, Instant::now(), Box::new(messages)));
        }
    }

    /// The agent will not look at the request's result.
    pub fn cancelled(&self, id: &RequestId) {
        let mut entries = self.entries();
        entries.open.remove(id);
        if let Some(index) = entries.recent.iter().position(|(recent, ..)| recent == id)
            && let Some((_, written, messages)) = entries.recent.remove(index)
            && written.elapsed() < CROSSING
            && !entries.always_cancels
        {
            self.connection.unread(*messages);
        }
    }

    /// Waits until no request is open.
    pub async fn settled(&self) {
        let _ = self.room.acquire_many(OPEN as u32).await;
    }

    /// No further result will be written.
    pub fn clear(&self) {
        self.entries().open.clear();
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
