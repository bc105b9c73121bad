//! One call, from its creation until it is answered or given up.

use std::time::Duration;

use recado_core::limits::{FRAME_BYTES, RECONNECT, RECONNECT_GRACE, SEND_TIMEOUT};
use recado_core::wire::{self, Caller, GuestToHost, Request};
use recado_core::{Call, Code, SessionId, Span};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, ConnectionState};
use super::reply::{Refusal, Reply};
use super::slot::{EncodedCall, LinkSlot, ReadReceipt};

/// A call that has not been queued yet. Its timeouts count from its creation.
pub struct PendingCall {
    connection: &'static Connection,
    state: watch::Receiver<ConnectionState>,
    since: Instant,
    closing: CancellationToken,
}

/// A call that is queued on the link. Dropping it abandons the call.
pub struct QueuedCall {
    call: PendingCall,
    slot: LinkSlot,
    /// How long the host may block the call.
    timeout: Duration,
    /// Whether the call changes nothing, in which case it does not matter whether the host received
    /// it.
    only_reads: bool,
}

impl PendingCall {
    /// Once `closing` is cancelled, the call stops blocking and waits less long for a reconnection.
    pub fn new(connection: &'static Connection, closing: CancellationToken) -> Self {
        let state = connection.state.subscribe();
        if matches!(
            *state.borrow(),
            ConnectionState::Disconnected { .. } | ConnectionState::Rejected(_)
        ) {
            connection.call_made.notify_one();
        }
        Self { connection, state, since: Instant::now(), closing }
    }

    /// Adds the call to the end of the link's queue.
    pub fn queue(self, call: Call<'_>) -> Result<QueuedCall, Refusal> {
        let (timeout, only_reads) = (call.timeout().unwrap_or(Span::ZERO), !call.has_effect());
        if !fits(call.clone()) {
            return Err(Refusal::too_large(format_args!("the call is over {FRAME_BYTES} bytes")));
        }
        let queued = EncodedCall::new(&call, self.since);
        let slot = self.connection.link.call(queued).map_err(|full| {
            Refusal::new(Code::Limit, format!("{full}; let some finish, then call again"))
        })?;
        Ok(QueuedCall { call: self, slot, timeout: timeout.into(), only_reads })
    }

    /// Waits until the guest rejects the link, or the host has been unreachable for too long.
    async fn wait_until_lost(&mut self) -> Refusal {
        loop {
            let (since, cause) = match &*self.state.borrow() {
                ConnectionState::Connected => (None, String::new()),
                ConnectionState::Disconnected { since, cause } => {
                    (Some(self.since.max(*since)), cause.clone())
                }
                // A rejection that predates this call does not apply to it.
                _ => (Some(self.since), "the guest does not answer, or has no host".to_owned()),
            };
            let closing = self.closing.is_cancelled();
            let limit = if closing { RECONNECT_GRACE } else { RECONNECT };
            let deadline = since.unwrap_or(self.since) + Duration::from(limit);
            tokio::select! {
                biased;
                _ = self.state.changed() => {
                    if let ConnectionState::Rejected(refusal) = &*self.state.borrow() {
                        return refusal.clone();
                    }
                }
                () = self.closing.cancelled(), if !closing => {}
                () = sleep_until(deadline), if since.is_some() => {
                    return Refusal::unavailable(&cause);
                }
            }
        }
    }
}

impl QueuedCall {
    /// Waits for the host's answer. The receipt reports whether the agent got the messages in it.
    pub async fn answer(self) -> Result<(Reply, ReadReceipt), Refusal> {
        // A working host never takes this long, whatever happened to the link meanwhile.
        let limit = self.timeout + Duration::from(SEND_TIMEOUT) + Duration::from(RECONNECT);
        let overdue = sleep_until(self.call.since + limit);
        self.answer_before(overdue).await
    }

    /// Like [`answer`](Self::answer), but gives up when `overdue` completes.
    pub async fn answer_before(
        mut self,
        overdue: impl Future,
    ) -> Result<(Reply, ReadReceipt), Refusal> {
        let outcome = tokio::select! {
            biased;
            outcome = self.outcome() => outcome,
            _ = overdue => Err(Refusal::unavailable("the host does not answer")),
        };
        let refusal = match outcome {
            Ok(mut reply) => {
                let receipt = ReadReceipt::new(self.slot, std::mem::take(&mut reply.unread));
                return Ok((reply, receipt));
            }
            Err(refusal) => refusal,
        };
        if self.only_reads || !self.slot.was_sent() {
            return Err(refusal);
        }
        Err(Refusal::new(
            Code::OutcomeUnknown,
            "the call was sent, but no answer came, so it may have taken effect. Check before you \
             send it again: with list_delegations or read_inbox, or in `recado timeline`",
        ))
    }

    async fn outcome(&mut self) -> Result<Reply, Refusal> {
        let (closing, blocks) = (self.call.closing.clone(), !self.timeout.is_zero());
        tokio::select! {
            biased;
            reply = self.slot.answer() => return Ok(reply),
            refusal = self.call.wait_until_lost() => return Err(refusal),
            () = closing.cancelled(), if blocks => {}
        }
        if !self.only_reads {
            // Nobody is waiting for the reply now, but the call's message must still be sent.
            let mut writing = self.call.connection.writing.subscribe();
            tokio::select! {
                _ = writing.wait_for(|&writing| !writing && self.slot.was_sent()) => {}
                refusal = self.call.wait_until_lost() => return Err(refusal),
            }
        }
        Err(Refusal::new(Code::Unavailable, "the input closed; keep it open while a call waits"))
    }
}

/// Whether the call fits the largest frame that will carry it, which goes from the guest to the
/// host.
fn fits(call: Call<'_>) -> bool {
    let request = Request { number: u32::MAX, again: true, waited: Span::FOREVER, call };
    let caller = Caller::Session(SessionId(u64::MAX));
    wire::size(&GuestToHost::Call { caller, link: u64::MAX, orphaned: true, request }).is_ok()
}
