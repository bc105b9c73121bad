//! Applying a peer's delivery status to a message that was forwarded to it.

use super::outbound::{awaits_status, is_bare_ending};
use crate::broker::tables::MailboxEntry;
use crate::broker::{Effect, Progress, Step};
use crate::model::limits::{FORWARD_RETRIES, MAX_FORWARD_DELAY, MIN_FORWARD_DELAY, NOTICE_TIMEOUT};
use crate::model::{
    Cause, Code, Decision, Envelope, Kind, MachineId, MessageId, MessageState, Note, Party, Reason,
    Refusal, SessionId, Span, State,
};
use crate::protocol::peer::{DeliveryStatus, UnreadReason};

impl Step<'_, '_> {
    pub(super) fn on_delivery_status(
        &mut self,
        host: MachineId,
        id: MessageId,
        status: DeliveryStatus,
    ) {
        self.follow_peer_copy(host, id, status);
        if status == DeliveryStatus::Withdrawn {
            self.on_withdrawn_by_peer(host, id);
        }
    }

    /// Makes a message follow its copy on the peer. Statuses can be missed, so any of them may come
    /// next.
    fn follow_peer_copy(&mut self, host: MachineId, id: MessageId, status: DeliveryStatus) {
        let Some((to, entry @ MailboxEntry { envelope, .. })) = self.forwarded_entry(host, id)
        else {
            return self.on_late_status(host, id, status);
        };
        match (status, envelope.state) {
            // The message was forwarded again after the query that this answers.
            (DeliveryStatus::Unknown, MessageState::Forwarding) if entry.is_dispatched() => {}
            (DeliveryStatus::Unknown, MessageState::Forwarding) => {
                _ = self.set_state(envelope, MessageState::Ready)
            }
            // Whatever the peer did with the message, the exchange is over at both ends.
            _ if is_bare_ending(&envelope) => _ = self.set_state(envelope, MessageState::Read),
            (
                DeliveryStatus::Unread
                | DeliveryStatus::StillUnread(_)
                | DeliveryStatus::Read(_)
                | DeliveryStatus::Idle(_)
                | DeliveryStatus::Withdrawn,
                _,
            ) => self.on_relayed_by_peer(envelope, to, host, status),
            (DeliveryStatus::Unknown, MessageState::Unread | MessageState::Read) => {
                self.on_lost_by_peer(envelope, host)
            }
            // The remaining statuses stop a message, which is too late once it has been relayed.
            (_, MessageState::Unread | MessageState::Read) => {}
            (DeliveryStatus::Held, MessageState::Forwarding) => {
                self.on_held_by_peer(envelope, host)
            }
            (DeliveryStatus::Held, _) => {}
            (DeliveryStatus::RateLimited(wait), _)
                if self.broker.sender_waiting(&envelope).is_some() =>
            {
                self.reject(envelope, Cause::Refused(Refusal::RateLimited(wait)))
            }
            // A queue that built up while the link was down drains at the rate that the peer
            // allows.
            (DeliveryStatus::RateLimited(wait), _) => self.retry_forwarding(envelope, to, wait),
            (DeliveryStatus::Refused(Code::Unavailable), MessageState::Forwarding)
                if envelope.resumes < FORWARD_RETRIES =>
            {
                let envelope = Envelope { resumes: envelope.resumes + 1, ..envelope };
                self.retry_forwarding(envelope, to, Span::ZERO)
            }
            (DeliveryStatus::Refused(code), _) => {
                let envelope = Envelope { stopped_on_peer: code == Code::Withheld, ..envelope };
                self.reject(envelope, Cause::Refused(Refusal::OnPeer(host, code)))
            }
            (DeliveryStatus::Unknown, _) => self.reject(envelope, Cause::Forgotten(host)),
            (DeliveryStatus::Denied, _) => self.reject(envelope, Cause::Operator),
            (DeliveryStatus::Expired, _) => {
                self.reject(Envelope { stopped_on_peer: true, ..envelope }, Cause::Expired)
            }
        }
    }

    /// Restores a stopped message from history, if the peer's operator has approved it late.
    fn on_late_status(&mut self, host: MachineId, id: MessageId, status: DeliveryStatus) {
        if !matches!(
            status,
            DeliveryStatus::Unread
                | DeliveryStatus::StillUnread(_)
                | DeliveryStatus::Read(_)
                | DeliveryStatus::Idle(_)
        ) {
            return;
        }
        let is_for_peer = |it: &Envelope| self.broker.host_of(it.to) == Some(host);
        let stopped =
            self.world.message(id).filter(|it| it.awaits_peer_decision() && is_for_peer(it));
        let Some(stopped @ Envelope { to: Party::Session(to), .. }) = stopped else { return };
        let envelope =
            Envelope { state: MessageState::Forwarding, approved: true, told: false, ..stopped };
        let capacity =
            self.broker.check_message_capacity(&Envelope { reserved: false, ..envelope });
        if capacity.and(self.broker.check_inbox(&envelope, to)).is_err() {
            let later = self.now + NOTICE_TIMEOUT;
            return self.update_proxy(to, |proxy| proxy.query_again(later));
        }
        // A status that had to be queried again may be older than the exchange's last transition.
        let may_be_stale = envelope.exchange.is_some()
            && self.broker.entry(to).is_some_and(|it| it.proxy.has_missed_status());
        if !may_be_stale && envelope.kind == Kind::Steer {
            self.reopen_lapsed(host, envelope.exchange);
        }
        if !may_be_stale
            && self.check_still_open(&envelope).is_ok()
            && self.broker.add_message(envelope)
        {
            self.record_decision(&envelope, Decision::Approved, Some(Reason::OnPeer(host)));
            return self.on_relayed_by_peer(envelope, to, host, status);
        }
        // The message changes nothing at this end, but its sender should know once it has been
        // read.
        if matches!(status, DeliveryStatus::Read(_) | DeliveryStatus::Idle(_)) {
            self.record_decision(&envelope, Decision::Approved, Some(Reason::OnPeer(host)));
            let envelope = self.set_state(envelope, MessageState::Withdrawn);
            self.record_decision(&envelope, Decision::Relayed, None);
            self.tell_sender(&envelope, Note::Relayed(&envelope));
        }
    }

    /// A live message that has been forwarded to `host`, and its recipient.
    fn forwarded_entry(
        &mut self,
        host: MachineId,
        id: MessageId,
    ) -> Option<(SessionId, MailboxEntry)> {
        // A status does not name the recipient. Asking the world avoids a search of every mailbox.
        let to = self.world.message(id)?.to;
        let to = to.session().filter(|_| self.broker.host_of(to) == Some(host))?;
        let entry = self.broker.mailbox_entries(to).find(|entry| entry.envelope.id == id);
        Some((to, *entry.filter(|entry| awaits_status(entry))?))
    }

    fn retry_forwarding(&mut self, envelope: Envelope, to: SessionId, wait: Span) {
        if envelope.state == MessageState::Forwarding {
            let paused_until = self.now + wait.clamp(MIN_FORWARD_DELAY, MAX_FORWARD_DELAY);
            self.update_proxy(to, |proxy| proxy.pause_until(paused_until));
            self.set_state(envelope, MessageState::Ready);
        }
    }

    fn on_held_by_peer(&mut self, envelope: Envelope, host: MachineId) {
        let envelope = self.set_state(envelope, MessageState::HeldOnPeer);
        self.record_decision(&envelope, Decision::Held, Some(Reason::OnPeer(host)));
        self.update_exchange_on_hold(&envelope);
        // A message that was also held on this host has used the slot that was reserved for this
        // note.
        if !self.report_progress(&envelope, Progress::Held) && envelope.hold.is_none() {
            self.tell_sender(&envelope, Note::HeldOnPeer(&envelope, host));
        }
    }

    /// Applies a status which shows that the peer has relayed a message. No check on this host can
    /// stop it any more.
    fn on_relayed_by_peer(
        &mut self,
        envelope: Envelope,
        to: SessionId,
        host: MachineId,
        status: DeliveryStatus,
    ) {
        if envelope.state.is_pending() {
            if envelope.files {
                self.emit(Effect::Discard(envelope));
            }
            self.make_visible(envelope);
        }
        let Some(envelope) = self.broker.envelope(to, envelope.id) else { return };
        match (status, envelope.state) {
            (DeliveryStatus::StillUnread(reason), MessageState::Unread) if !envelope.told => {
                self.tell_sender_unread(envelope, reason.cause(host))
            }
            (DeliveryStatus::Read(true), _) => self.mark_read(to, &[envelope.id]),
            (DeliveryStatus::Idle(ended), _) => self.on_read_at_peer(envelope.id, to, ended),
            // If the message was watched, its `Idle` status was missed, but the sync has given the
            // reader's state.
            (DeliveryStatus::Read(false), _) => {
                let ended = matches!(self.broker.state(to), State::Ended | State::Archived);
                self.on_read_at_peer(envelope.id, to, ended)
            }
            // An update for its exchange will follow, and withdraw it.
            (DeliveryStatus::Withdrawn, _) if envelope.kind.opens_exchange() => {}
            (DeliveryStatus::Withdrawn, MessageState::Unread) => {
                self.withdraw(envelope);
                // A withdrawn question needs no note. A steer does, since its exchange may stay
                // open here.
                if envelope.kind != Kind::Ask {
                    let cause = match envelope.kind {
                        Kind::Message => Cause::Archived,
                        _ => Cause::Refused(Refusal::Withdrawn),
                    };
                    self.tell_sender(&envelope, Note::Unread(&envelope, cause));
                }
            }
            (DeliveryStatus::Withdrawn, _) => self.tell_watcher(envelope, true),
            _ => {}
        }
    }

    fn on_read_at_peer(&mut self, id: MessageId, reader: SessionId, ended: bool) {
        self.mark_read(reader, &[id]);
        if let Some(watched) = self.broker.envelope(reader, id) {
            self.tell_watcher(watched, ended);
        }
    }

    /// Gives up on a forwarded message whose status will never arrive.
    pub(crate) fn abandon_forwarded(&mut self, envelope: Envelope, host: MachineId) {
        let lost = self.set_state(envelope, MessageState::Withdrawn);
        let cause = Cause::Refused(Refusal::Untracked(host));
        self.record_decision(&lost, Decision::Expired, Some(Reason::Cause(cause)));
        if !self.refuse_sender(&lost, Refusal::Untracked(host)) {
            self.tell_sender(&lost, Note::Unread(&lost, cause));
        }
    }

    /// Handles a message that the peer once had and has lost, for example with its whole store.
    fn on_lost_by_peer(&mut self, envelope: Envelope, host: MachineId) {
        let cause = Cause::Forgotten(host);
        match envelope.exchange.filter(|_| envelope.kind.opens_exchange()) {
            _ if envelope.state == MessageState::Read => self.tell_watcher(envelope, true),
            Some(exchange) => self.fail_exchange(exchange, cause),
            None => {
                self.withdraw(envelope);
                self.tell_sender(&envelope, Note::Unread(&envelope, cause));
            }
        }
    }
}

impl UnreadReason {
    pub(super) fn of(cause: Cause<'_>) -> Self {
        match cause {
            Cause::Ignored => Self::Ignored,
            Cause::Busy => Self::Busy,
            Cause::Starting => Self::Starting,
            Cause::Dialog => Self::Dialog,
            Cause::Obstacle(obstacle) => Self::Obstacle(obstacle),
            Cause::Unreachable => Self::Unreachable,
            Cause::ResumedInVain => Self::ResumedInVain,
            Cause::Halted(halt) => Self::Halted(halt),
            _ => Self::Unspecified,
        }
    }

    fn cause(self, host: MachineId) -> Cause<'static> {
        match self {
            Self::Unspecified => Cause::OnPeer(host),
            Self::Ignored => Cause::Ignored,
            Self::Busy => Cause::Busy,
            Self::Starting => Cause::Starting,
            Self::Dialog => Cause::Dialog,
            Self::Obstacle(obstacle) => Cause::Obstacle(obstacle),
            Self::Unreachable => Cause::Unreachable,
            Self::ResumedInVain => Cause::ResumedInVain,
            Self::Halted(halt) => Cause::Halted(halt),
        }
    }
}
