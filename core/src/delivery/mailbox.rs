//! Messages in a mailbox: changes of state, read confirmations, and the host's own notes.

use crate::broker::tables::MailboxEntry;
use crate::broker::{Body, Effect, Record, Step};
use crate::model::{
    Cause, Decision, Envelope, ExchangeId, Kind, Life, MessageId, MessageState, Note, Party,
    Reason, Refusal, SessionId, Timer,
};
use crate::protocol::peer::DeliveryStatus;

impl Step<'_, '_> {
    /// Stores a message's new state, and removes it from its mailbox if that state is final.
    pub fn save_message(&mut self, envelope: Envelope) {
        if let Some(to) = envelope.to.session() {
            self.broker.update_message(to, envelope);
        }
        if let (Kind::Deliver, Party::Session(worker)) = (envelope.kind, envelope.from) {
            // A steer to the worker may have been waiting for this delivery.
            self.broker.mark_dirty(worker);
        }
        self.emit(Effect::Store(Record::Envelope(envelope)));
        if self.broker.is_from_peer(&envelope) && !envelope.kind.ends_exchange() {
            self.send_state(&envelope);
        }
    }

    /// Moves a message to another state, and returns the updated envelope.
    pub fn set_state(&mut self, envelope: Envelope, state: MessageState) -> Envelope {
        let envelope = Envelope { state, since: self.now, ..envelope };
        self.save_message(envelope);
        let spared = state == MessageState::Read || envelope.awaits_late_decision();
        if envelope.files && !envelope.is_live() && !spared {
            self.emit(Effect::Discard(envelope));
        }
        envelope
    }

    /// Visits the messages to a session for which `matches` returns `true`, oldest first. A visit may
    /// change the mailbox.
    pub fn for_each_message(
        &mut self,
        id: SessionId,
        matches: impl Fn(&MailboxEntry) -> bool,
        mut visit: impl FnMut(&mut Self, Envelope),
    ) {
        let mut last = None;
        while let Some(entry) = {
            self.broker
                .mailbox_entries(id)
                .find(|entry| Some(entry.envelope.id) > last && matches(entry))
        } {
            let envelope = entry.envelope;
            last = Some(envelope.id);
            visit(self, envelope);
        }
    }

    /// Relays a message that needs no checks and whose capacity is reserved. If nobody could ever
    /// read it, it is stored as withdrawn.
    pub fn post_unchecked(&mut self, mut envelope: Envelope, body: Body<'_>) {
        envelope.size = self.world.store_body(&envelope, body);
        let is_remote = self.broker.host_of(envelope.to).is_some();
        envelope.state = if is_remote { MessageState::Ready } else { MessageState::Unread };
        let recipient = envelope.to.session().and_then(|to| self.broker.session(to));
        let can_read =
            recipient.is_some_and(|it| !matches!(it.life, Life::Planned | Life::Archived));
        if !(can_read && self.broker.add_message(envelope)) {
            envelope.state = MessageState::Withdrawn;
        }
        self.save_message(envelope);
        self.record_decision(
            &envelope,
            Decision::Relayed,
            envelope.flagged.then_some(Reason::Flagged),
        );
        self.count_hops(&envelope);
    }

    /// Sends a note. A proxy gets none, because its own host writes notes from the events that it
    /// is sent.
    pub fn send_note(&mut self, to: Party, exchange: Option<ExchangeId>, note: Note<'_>) {
        self.post_note(to, exchange, note, false);
    }

    fn post_note(&mut self, to: Party, exchange: Option<ExchangeId>, note: Note<'_>, quiet: bool) {
        if self.broker.host_of(to).is_some() {
            return;
        }
        let hops = self.broker.hops_of_note(note, exchange);
        let envelope = Envelope { hops, quiet, ..self.host_envelope(Kind::Note, to, exchange) };
        self.post_unchecked(envelope, Body::Note(note));
    }

    /// Sends a note that has no reserved capacity, because its cause can recur any number of times.
    /// Returns `false` if there is no spare capacity, and the note has to wait.
    pub fn try_send_note(&mut self, to: SessionId, exchange: ExchangeId, note: Note<'_>) -> bool {
        self.try_post_note(to, Some(exchange), note, false)
    }

    /// Like [`try_send_note`](Self::try_send_note). A `quiet` note wakes nobody.
    pub fn try_post_note(
        &mut self,
        to: SessionId,
        exchange: Option<ExchangeId>,
        note: Note<'_>,
        quiet: bool,
    ) -> bool {
        let probe = Envelope::new(MessageId(0), Kind::Note, Party::Recado, to.into(), self.now);
        let fits = self.broker.check_message_capacity(&probe).is_ok()
            && self.broker.check_unread_notes(to).is_ok();
        if fits {
            self.post_note(to.into(), exchange, note, quiet);
        }
        fits
    }

    /// The envelope for a new message from the host itself.
    pub fn host_envelope(
        &mut self,
        kind: Kind,
        to: Party,
        exchange: Option<ExchangeId>,
    ) -> Envelope {
        let blank =
            Envelope::new(MessageId(self.broker.new_id()), kind, Party::Recado, to, self.now);
        let origin = self.broker.machine_of(to).unwrap_or(blank.origin);
        Envelope { exchange, origin, reserved: true, ..blank }
    }

    /// Sends a note about a message to its sender. There is never a note about a note.
    pub fn tell_sender(&mut self, about: &Envelope, note: Note<'_>) {
        if about.from != Party::Recado && !self.broker.is_from_peer(about) {
            self.send_note(about.from, about.exchange, note);
        }
    }

    /// Applies a shim's confirmation that a result was shown, in a turn that may have ended since.
    pub fn confirm_read(&mut self, id: SessionId, messages: &[MessageId]) {
        let turn_end =
            messages.iter().find_map(|&it| self.broker.mailbox_entry(id, it)?.turn_end());
        self.mark_read(id, messages);
        if let Some(ended) = turn_end {
            self.tell_watchers(id, ended);
        }
    }

    /// Marks messages as read, because a result with them reached the agent.
    pub fn mark_read(&mut self, id: SessionId, messages: &[MessageId]) {
        for &message in messages {
            let unread =
                self.broker.envelope(id, message).filter(|it| it.state == MessageState::Unread);
            let Some(mut envelope) = unread else { continue };
            // One note is enough for all of a sender's watched messages.
            let covers = |it: &Envelope| it.state == MessageState::Read && it.from == envelope.from;
            envelope.watched &= !self.broker.mailbox(id).any(covers);
            self.set_state(envelope, MessageState::Read);
            self.update_exchange_on_read(&envelope);
        }
    }

    /// Makes messages available again, because a result with them did not reach the agent. A
    /// message that was confirmed as read is returned only once, since some clients cancel every
    /// call.
    pub fn mark_unread(&mut self, id: SessionId, messages: &[MessageId]) {
        for &message in messages {
            let leased = self.broker.end_lease(id, message);
            let envelope = leased.or_else(|| {
                self.world.message(message).filter(|it| self.restore_from_history(id, it))
            });
            let returns = |it: &Envelope| {
                it.state == MessageState::Read
                    && !it.returned
                    && self.broker.check_inbox(it, id).is_ok()
            };
            if let Some(envelope) = envelope.filter(returns) {
                self.set_state(Envelope { returned: true, ..envelope }, MessageState::Unread);
            }
        }
        self.broker.mark_dirty(id);
    }

    /// Puts a read message back into its mailbox from the store, if it still matters and there is
    /// capacity.
    fn restore_from_history(&mut self, id: SessionId, envelope: &Envelope) -> bool {
        let open = envelope.exchange.and_then(|it| self.broker.exchange(it)).is_some();
        let ordinary = Envelope { reserved: false, ..*envelope };
        envelope.to == id.into()
            && envelope.state == MessageState::Read
            && !envelope.returned
            && (open || !envelope.kind.needs_open_exchange())
            && self.broker.check_inbox(envelope, id).is_ok()
            && self.broker.check_message_capacity(&ordinary).is_ok()
            && self.broker.add_message(*envelope)
    }

    /// Ends the leases that have expired. Showing a message twice is better than losing it to a
    /// silent shim.
    pub fn expire_leases(&mut self, id: SessionId, timer: &mut Timer) {
        self.broker.end_leases(id, |_, until| timer.is_due(until));
    }

    /// Handles the end of a session's turn: it has gone idle, or has `ended`.
    pub fn end_turn(&mut self, id: SessionId, ended: bool) {
        self.broker.note_turn_end(id, ended);
        self.tell_watchers(id, ended);
    }

    /// Sends the notes that `notify_when_idle` asked for.
    fn tell_watchers(&mut self, id: SessionId, ended: bool) {
        self.for_each_message(
            id,
            |entry| entry.envelope.state == MessageState::Read,
            |step, envelope| step.tell_watcher(envelope, ended),
        );
    }

    pub fn tell_watcher(&mut self, envelope: Envelope, ended: bool) {
        if self.broker.is_from_peer(&envelope) {
            self.send_status(&envelope, DeliveryStatus::Idle(ended));
        }
        self.save_message(Envelope { watched: false, ..envelope });
        self.tell_sender(&envelope, Note::Idle { message: &envelope, ended });
    }

    /// Withdraws or rejects every message to an archived session, and tells the senders.
    pub fn empty_mailbox(&mut self, id: SessionId) {
        self.tell_watchers(id, true);
        let host = self.broker.host_of(id.into());
        self.for_each_message(
            id,
            |_| true,
            |step, envelope| match (envelope.state, host) {
                _ if envelope.kind.ends_exchange() => step.withdraw(envelope),
                (
                    MessageState::Forwarding | MessageState::HeldOnPeer | MessageState::Unread,
                    Some(host),
                ) => step.abandon_forwarded(envelope, host),
                (MessageState::Unread, None) => {
                    step.withdraw(envelope);
                    step.tell_sender(&envelope, Note::Unread(&envelope, Cause::Archived));
                }
                _ => step.reject(envelope, Cause::Refused(Refusal::Archived(id))),
            },
        );
    }

    /// Withdraws a message without a note to its sender, who learns the reason in another way.
    pub fn withdraw(&mut self, envelope: Envelope) {
        self.set_state(envelope, MessageState::Withdrawn);
        if envelope.state.is_pending() {
            self.record_decision(&envelope, Decision::Expired, Some(Reason::Withdrawn));
            self.refuse_sender(&envelope, Refusal::Withdrawn);
        }
    }
}
