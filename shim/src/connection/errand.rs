//! One call, from when it is made until it has an answer or is given up.

use std::time::Duration;

use recado_core::limits::{FRAME_BYTES, RECONNECT, RECONNECT_GRACE, SENDING};
use recado_core::wire::{self, Caller, GuestToHost, Request};
use recado_core::{Call, Code, SessionId, Span};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{Connection, Pending, Queued, Receipt, Refusal, Reply, State};

/// A call that is yet to be queued. Its time runs from its creation.
pub struct Errand {
    connection: &'static Connection,
    state: watch::Receiver<State>,
    since: Instant,
    closing: CancellationToken,
}

/// A call on the link. Dropping it abandons the call.
pub struct Underway {
    errand: Errand,
    pending: Pending,
    /// How long the host may block it.
    timeout: Duration,
    /// Whether it changes nothing, so that it does not matter if the host got it.
    only_reads: bool,
}

impl Errand {
    /// Once `closing` is cancelled, the call no longer blocks, and has less patience.
    pub fn new(connection: &'static Connection, closing: CancellationToken) -> Self {
        let state = connection.state.subscribe();
        if matches!(*state.borrow(), State::Away { .. } | State::Rejected(_)) {
            connection.wanted.notify_one();
        }
        Self { connection, state, since: Instant::now(), closing }
    }

    /// Puts the call on the link, behind all that is there.
    pub fn queue(self, call: Call<'_>) -> Result<Underway, Refusal> {
        let (timeout, only_reads) = (call.timeout().unwrap_or(Span::ZERO), call.kind().is_none());
        if !fits(call.clone()) {
            return Err(Refusal::too_large(format_args!("the call is over {FRAME_BYTES} bytes")));
        }
        let queued = Queued::new(&call, self.since);
        let pending = self.connection.link.call(queued).map_err(|full| {
            Refusal::new(Code::Limit, format!("{full}; let some finish, then call again"))
        })?;
        Ok(Underway { errand: self, pending, timeout: timeout.into(), only_reads })
    }

    /// Waits until the guest rejects the link, or the host has been away for too long.
    async fn lost(&mut self) -> Refusal {
        loop {
            let (since, cause) = match &*self.state.borrow() {
                State::Live => (None, String::new()),
                State::Away { since, cause } => (Some(self.since.max(*since)), cause.clone()),
                // An earlier call's rejection is not this one's.
                _ => (Some(self.since), "the guest does not answer, or has no host".to_owned()),
            };
            let closing = self.closing.is_cancelled();
            let patience = if closing { RECONNECT_GRACE } else { RECONNECT };
            let deadline = since.unwrap_or(self.since) + Duration::from(patience);
            tokio::select! {
                biased;
                _ = self.state.changed() => {
                    if let State::Rejected(refusal) = &*self.state.borrow() {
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

impl Underway {
    /// The host's answer, and the means to say what became of its messages.
    pub async fn answer(self) -> Result<(Reply, Receipt), Refusal> {
        // No working host takes this long, whatever happened to the link in between.
        let limit = self.timeout + Duration::from(SENDING) + Duration::from(RECONNECT);
        let overdue = sleep_until(self.errand.since + limit);
        self.answer_before(overdue).await
    }

    /// The same, for a caller that knows better when to give up.
    pub async fn answer_before(
        mut self,
        overdue: impl Future,
    ) -> Result<(Reply, Receipt), Refusal> {
        let outcome = tokio::select! {
            biased;
            outcome = self.outcome() => outcome,
            _ = overdue => Err(Refusal::unavailable("the host does not answer")),
        };
        let refusal = match outcome {
            Ok(mut reply) => {
                let receipt = Receipt::new(self.pending, std::mem::take(&mut reply.unread));
                return Ok((reply, receipt));
            }
            Err(refusal) => refusal,
        };
        if self.only_reads || !self.pending.left() {
            return Err(refusal);
        }
        Err(Refusal::new(
            Code::OutcomeUnknown,
            "the call was sent, but no answer came, so it may have taken effect. Check before you \
             send it again: with list_delegations or read_inbox, or in `recado timeline`",
        ))
    }

    async fn outcome(&mut self) -> Result<Reply, Refusal> {
        let (closing, blocks) = (self.errand.closing.clone(), !self.timeout.is_zero());
        tokio::select! {
            biased;
            reply = self.pending.answer() => return Ok(reply),
            refusal = self.errand.lost() => return Err(refusal),
            () = closing.cancelled(), if blocks => {}
        }
        if !self.only_reads {
            // Nobody waits for its reply any more, but what it sends is still to be sent.
            let mut writing = self.errand.connection.writing.subscribe();
            tokio::select! {
                _ = writing.wait_for(|&writing| !writing && self.pending.left()) => {}
                refusal = self.errand.lost() => return Err(refusal),
            }
        }
        Err(Refusal::new(Code::Unavailable, "the input closed; keep it open while a call waits"))
    }
}

/// Whether the call fits the largest frame that will carry it: the guest's, to the host.
fn fits(call: Call<'_>) -> bool {
    let request = Request { number: u32::MAX, again: true, waited: Span::FOREVER, call };
    let caller = Caller::Session(SessionId(u64::MAX));
    wire::size(&GuestToHost::Call { caller, link: u64::MAX, orphaned: true, request }).is_ok()
}
