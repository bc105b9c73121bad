//! A call's slot on the link, which is reused to confirm that the result's messages were read.

use std::sync::Arc;

use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use recado_core::wire::PREFIX_BYTES;
use recado_core::{Batch, Call, MessageId, link};
use recado_ipc::frames;
use tokio::time::Instant;

use super::reply::Reply;

/// The maximum number of calls and confirmations in flight.
pub const CALLS: usize = 128;

/// A call's slot on the link.
pub type LinkSlot = link::Pending<'static, CriticalSectionRawMutex, EncodedCall, Reply, CALLS>;

/// An encoded call, which the link keeps so that it can be sent again after a reconnection.
#[derive(Clone)]
pub struct EncodedCall {
    pub encoded: Arc<[u8]>,
    pub since: Instant,
}

impl EncodedCall {
    pub fn new(call: &Call<'_>, since: Instant) -> Self {
        let frame = frames::encode(call).expect("a call's size is checked before it is queued");
        Self { encoded: frame[PREFIX_BYTES..].into(), since }
    }
}

/// A guard for the unread messages in a result. Unless [`confirm_read`](Self::confirm_read) is
/// called, dropping it tells the host that they are still unread.
pub struct ReadReceipt {
    /// The call's slot on the link, which is kept so that there is capacity for the confirmation.
    slot: Option<LinkSlot>,
    messages: Vec<MessageId>,
}

impl ReadReceipt {
    pub(super) fn new(slot: LinkSlot, messages: Vec<MessageId>) -> Self {
        Self { slot: Some(slot).filter(|_| !messages.is_empty()), messages }
    }

    /// Tells the host that the agent has these messages, and returns them if there are any.
    pub fn confirm_read(mut self) -> Option<Batch> {
        self.confirm(Call::Read)
    }

    fn confirm(&mut self, outcome: fn(Batch) -> Call<'static>) -> Option<Batch> {
        let slot = self.slot.take()?;
        let messages: Batch = self.messages.iter().copied().collect();
        slot.confirm(EncodedCall::new(&outcome(messages.clone()), Instant::now()));
        Some(messages)
    }
}

impl Drop for ReadReceipt {
    fn drop(&mut self) {
        self.confirm(Call::Unread);
    }
}
