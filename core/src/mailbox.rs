//! A session's messages: filed, lent to a call, read.

use crate::broker::Step;
use crate::hosts::Fate;
use crate::limits::{LOAN, MESSAGE_BYTES};
use crate::room::weight;
use crate::table::{Chain, Keyed};
use crate::time::Alarm;
use crate::{
    Body, Broker, CallId, Cause, Decision, Effect, Envelope, ExchangeId, Kind, Life, MachineId,
    Mail, MessageId, Note, Party, Reason, Record, Refusal, SessionId, Standing, Time,
};

/// A live message, with what is known of it only while the broker runs.
#[derive(Clone, Copy)]
pub(crate) struct Slip {
    pub envelope: Envelope,
    /// The call whose result has it, and until when that is believed.
    pub lent: Option<(CallId, Time)>,
    /// Whether the work of its current standing is under way: the world has been asked to screen
    /// or copy it, or it has left on the link that its recipient's host has now.
    pub dispatched: bool,
    /// Set if its reader has gone idle (`false`) or ended (`true`) since it was last lent. That news
    /// comes from the guest, and can overtake the shim's confirmation.
    pub overtaken: Option<bool>,
}

impl Slip {
    fn new(envelope: Envelope) -> Self {
        Self { envelope, lent: None, dispatched: false, overtaken: None }
    }

    /// Whether the next call that fits would get it.
    pub fn is_available(&self) -> bool {
        self.envelope.standing == Standing::Unread && self.lent.is_none()
    }
}

impl Keyed for Slip {
    type Key = MessageId;

    fn key(&self) -> MessageId {
        self.envelope.id
    }
}

impl Broker<'_> {
    /// The live messages to a session, oldest first, whether or not it may see them yet.
    pub fn mailbox(&self, id: SessionId) -> impl Iterator<Item = &Envelope> + Clone {
        self.slips_of(id).map(|slip| &slip.envelope)
    }

    /// The messages that a session can read, oldest first.
    pub fn unread(&self, id: SessionId) -> impl Iterator<Item = &Envelope> + Clone {
        self.mailbox(id).filter(|envelope| envelope.standing == Standing::Unread)
    }

    /// Every live message.
    pub fn envelopes(&self) -> impl Iterator<Item = &Envelope> {
        self.seats
            .rows()
            .iter()
            .flat_map(|seat| self.slips.iter(seat.mailbox))
            .map(|slip| &slip.envelope)
    }

    pub(crate) fn slips_of(&self, id: SessionId) -> impl Iterator<Item = &Slip> + Clone {
        self.slips.iter(self.chain_of(id))
    }

    pub(crate) fn slip_mut(&mut self, to: SessionId, id: MessageId) -> Option<&mut Slip> {
        self.slips.get_mut(self.seats.get(to)?.mailbox, id)
    }

    pub(crate) fn mark_dispatched(&mut self, to: SessionId, id: MessageId) {
        if let Some(slip) = self.slip_mut(to, id) {
            slip.dispatched = true;
        }
    }

    pub(crate) fn envelope(&self, to: SessionId, id: MessageId) -> Option<Envelope> {
        self.mailbox(to).find(|envelope| envelope.id == id).copied()
    }

    /// Puts a message into its recipient's mailbox. `false` if there is no such mailbox, or no room.
    pub(crate) fn file(&mut self, envelope: Envelope) -> bool {
        let Some(seat) = envelope.to.session().and_then(|to| self.seats.get_mut(to)) else {
            return false;
        };
        let filed = self.slips.insert(&mut seat.mailbox, Slip::new(envelope));
        if filed {
            self.reweigh(envelope.origin, 0, weight(&envelope));
        }
        filed
    }

    fn unfile(&mut self, to: SessionId, id: MessageId) {
        let Some(seat) = self.seats.get_mut(to) else { return };
        if let Some(slip) = self.slips.remove(&mut seat.mailbox, id) {
            self.reweigh(slip.envelope.origin, weight(&slip.envelope), 0);
        }
    }

    fn reweigh(&mut self, origin: MachineId, before: usize, after: usize) {
        self.load.messages = self.load.messages + after - before;
        if let Some(berth) = self.berths.get_mut(origin) {
            berth.load = berth.load + after - before;
        }
    }

    /// Where a session's slips are linked. Empty if it has no seat.
    fn chain_of(&self, id: SessionId) -> Chain {
        self.seats.get(id).map_or(Chain::EMPTY, |seat| seat.mailbox)
    }

    /// Lends a call the oldest available messages that it wants, as many as fit in a result.
    pub(crate) fn lend(
        &mut self,
        id: SessionId,
        call: CallId,
        now: Time,
        wants: impl Fn(&Envelope) -> bool,
    ) -> Mail {
        let mut mail = Mail::default();
        let mut size = 0;
        let mailbox = self.chain_of(id);
        self.slips.for_each_mut(mailbox, |slip| {
            if mail.more || !slip.is_available() || !wants(&slip.envelope) {
                return;
            }
            size += slip.envelope.size as usize;
            let fits = size <= MESSAGE_BYTES || mail.messages.is_empty();
            if fits && mail.messages.push(slip.envelope.id).is_ok() {
                (slip.lent, slip.overtaken) = (Some((call, now + LOAN)), None);
            } else {
                mail.more = true;
            }
        });
        self.touch(id);
        mail
    }

    /// Makes a session's messages available again if `over` says that their loan is.
    pub(crate) fn end_loans(&mut self, id: SessionId, mut over: impl FnMut(CallId, Time) -> bool) {
        let mailbox = self.chain_of(id);
        self.slips.for_each_mut(mailbox, |slip| {
            slip.lent.take_if(|&mut (call, until)| over(call, until));
        });
    }
}

impl Step<'_, '_> {
    /// Stores a message's new state, and drops it from its mailbox once that is final.
    pub fn save(&mut self, envelope: Envelope) {
        if let Some(to) = envelope.to.session() {
            if !envelope.is_live() {
                self.broker.unfile(to, envelope.id);
            } else if let Some(slip) = self.broker.slip_mut(to, envelope.id) {
                slip.dispatched &= slip.envelope.standing == envelope.standing;
                let before = core::mem::replace(&mut slip.envelope, envelope);
                self.broker.reweigh(envelope.origin, weight(&before), weight(&envelope));
            }
            self.broker.touch(to);
        }
        if let (Kind::Deliver, Party::Session(worker)) = (envelope.kind, envelope.from) {
            // A steer may have waited for it.
            self.broker.touch(worker);
        }
        self.emit(Effect::Store(Record::Envelope(envelope)));
        if self.broker.came_from_afar(&envelope) && !envelope.kind.ends_exchange() {
            self.tell_standing(&envelope);
        }
    }

    /// Moves a message on to another standing, and gives it as it now is.
    pub fn shift(&mut self, envelope: Envelope, standing: Standing) -> Envelope {
        let envelope = Envelope { standing, since: self.now, ..envelope };
        self.save(envelope);
        let spared = standing == Standing::Read || envelope.awaits_late_decision();
        if envelope.files && !envelope.is_live() && !spared {
            self.emit(Effect::Discard(envelope));
        }
        envelope
    }

    /// Visits a session's messages that fit, oldest first. A visit may change the mailbox.
    pub fn each_slip(
        &mut self,
        id: SessionId,
        fits: impl Fn(&Slip) -> bool,
        mut visit: impl FnMut(&mut Self, Envelope),
    ) {
        let mut last = None;
        while let Some(slip) =
            { self.broker.slips_of(id).find(|slip| Some(slip.key()) > last && fits(slip)) }
        {
            let envelope = slip.envelope;
            last = Some(envelope.id);
            visit(self, envelope);
        }
    }

    /// Relays a message that needs no checks and has its room reserved. If nobody could ever read
    /// it, it is still on the record.
    pub fn post(&mut self, mut envelope: Envelope, body: Body<'_>) {
        envelope.size = self.world.keep(&envelope, body);
        let crosses = self.broker.host_of(envelope.to).is_some();
        envelope.standing = if crosses { Standing::Ready } else { Standing::Unread };
        let recipient = envelope.to.session().and_then(|to| self.broker.session(to));
        let can_read =
            recipient.is_some_and(|it| !matches!(it.life, Life::Planned | Life::Archived));
        if !(can_read && self.broker.file(envelope)) {
            envelope.standing = Standing::Withdrawn;
        }
        self.save(envelope);
        self.record(&envelope, Decision::Relayed, envelope.flagged.then_some(Reason::Flagged));
        self.count_hops(&envelope);
    }

    /// Posts a note. Another host makes its own, from what it is told.
    pub fn say(&mut self, to: Party, exchange: Option<ExchangeId>, note: Note<'_>) {
        if self.broker.host_of(to).is_some() {
            return;
        }
        let hops = self.broker.hops_of_note(note, exchange);
        let envelope = Envelope { hops, ..self.own_envelope(Kind::Note, to, exchange) };
        self.post(envelope, Body::Note(note));
    }

    /// Posts a note that has no room set aside, since its cause can come any number of times.
    /// `false` if there is no room to spare, and it has to wait.
    pub fn try_say(&mut self, to: SessionId, exchange: ExchangeId, note: Note<'_>) -> bool {
        let probe = Envelope::new(MessageId(0), Kind::Note, Party::Recado, to.into(), self.now);
        let fits = self.broker.check_message_room(&probe).is_ok()
            && self.broker.check_unread_notes(to).is_ok();
        if fits {
            self.say(to.into(), Some(exchange), note);
        }
        fits
    }

    /// The envelope for a new message of the host's own.
    pub fn own_envelope(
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

    /// Tells a message's sender about it. There is never a note about a note.
    pub fn tell_sender(&mut self, about: &Envelope, note: Note<'_>) {
        if about.from != Party::Recado && !self.broker.came_from_afar(about) {
            self.say(about.from, about.exchange, note);
        }
    }

    /// Takes a shim's word that a result was shown, in a turn that may be over by now.
    pub fn confirm_read(&mut self, id: SessionId, messages: &[MessageId]) {
        let overtaken = messages.iter().find_map(|&it| self.broker.slip_mut(id, it)?.overtaken);
        self.mark_read(id, messages);
        if let Some(ended) = overtaken {
            self.tell_watchers(id, ended);
        }
    }

    /// A result with these messages reached the agent.
    pub fn mark_read(&mut self, id: SessionId, messages: &[MessageId]) {
        for &message in messages {
            let unread =
                self.broker.envelope(id, message).filter(|it| it.standing == Standing::Unread);
            let Some(mut envelope) = unread else { continue };
            // One note will do for all of a sender's watched messages.
            let covers = |it: &Envelope| it.standing == Standing::Read && it.from == envelope.from;
            envelope.watched &= !self.broker.mailbox(id).any(covers);
            self.shift(envelope, Standing::Read);
            self.exchange_read(&envelope);
        }
    }

    /// A result with these messages did not reach the agent. If its shim has said that it did, that
    /// is taken back only once for a message, since some clients cancel every call.
    pub fn mark_unread(&mut self, id: SessionId, messages: &[MessageId]) {
        for &message in messages {
            let envelope = match self.broker.slip_mut(id, message) {
                Some(slip) => {
                    slip.lent = None;
                    Some(slip.envelope)
                }
                None => self.world.message(message).filter(|it| self.refile(id, it)),
            };
            let returns = |it: &Envelope| {
                it.standing == Standing::Read
                    && !it.returned
                    && self.broker.check_inbox(it, id).is_ok()
            };
            if let Some(envelope) = envelope.filter(returns) {
                self.shift(Envelope { returned: true, ..envelope }, Standing::Unread);
            }
        }
        self.broker.touch(id);
    }

    /// Takes a session's read message back from history, if it still means something and fits.
    fn refile(&mut self, id: SessionId, envelope: &Envelope) -> bool {
        let open = envelope.exchange.and_then(|it| self.broker.exchange(it)).is_some();
        let ordinary = Envelope { reserved: false, ..*envelope };
        envelope.to == id.into()
            && envelope.standing == Standing::Read
            && !envelope.returned
            && (open || !envelope.kind.needs_open_exchange())
            && self.broker.check_inbox(envelope, id).is_ok()
            && self.broker.check_message_room(&ordinary).is_ok()
            && self.broker.file(*envelope)
    }

    /// In doubt a message is shown twice: a shim that says nothing does not keep it.
    pub fn recall_loans(&mut self, id: SessionId, alarm: &mut Alarm) {
        self.broker.end_loans(id, |_, until| alarm.rings(until));
    }

    /// A session has gone idle, or `ended`.
    pub fn turn_over(&mut self, id: SessionId, ended: bool) {
        let mailbox = self.broker.chain_of(id);
        self.broker.slips.for_each_mut(mailbox, |slip| slip.overtaken = Some(ended));
        self.tell_watchers(id, ended);
    }

    /// Sends the notes that `notify_when_idle` asked for.
    fn tell_watchers(&mut self, id: SessionId, ended: bool) {
        self.each_slip(
            id,
            |slip| slip.envelope.standing == Standing::Read,
            |step, envelope| step.tell_watcher(envelope, ended),
        );
    }

    pub fn tell_watcher(&mut self, envelope: Envelope, ended: bool) {
        if self.broker.came_from_afar(&envelope) {
            self.tell_fate(&envelope, Fate::Idle(ended));
        }
        self.save(Envelope { watched: false, ..envelope });
        self.tell_sender(&envelope, Note::Idle { message: &envelope, ended });
    }

    /// Gives up all that an archived session has not read, and tells the senders.
    pub fn empty_mailbox(&mut self, id: SessionId) {
        self.tell_watchers(id, true);
        let host = self.broker.host_of(id.into());
        self.each_slip(
            id,
            |_| true,
            |step, envelope| match (envelope.standing, host) {
                _ if envelope.kind.ends_exchange() => step.withdraw(envelope),
                (Standing::Crossing | Standing::HeldThere | Standing::Unread, Some(host)) => {
                    step.lose_track(envelope, host)
                }
                (Standing::Unread, None) => {
                    step.withdraw(envelope);
                    step.tell_sender(&envelope, Note::Unread(&envelope, Cause::Archived));
                }
                _ => step.turn_down(envelope, Cause::Refused(Refusal::Archived(id))),
            },
        );
    }

    /// Takes a message back without a word to its sender, who learns why in another way.
    pub fn withdraw(&mut self, envelope: Envelope) {
        self.shift(envelope, Standing::Withdrawn);
        if envelope.standing.is_pending() {
            self.record(&envelope, Decision::Expired, Some(Reason::Withdrawn));
            self.refuse_sender(&envelope, Refusal::Withdrawn);
        }
    }
}
