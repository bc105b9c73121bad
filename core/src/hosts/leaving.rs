//! A message to a stand-in: it crosses, and then stands here as it stands there.
//!
//! ```text
//! Ready ─▶ Crossing ─┬──────────────┬─▶ Unread ─▶ Read
//!                    └─▶ HeldThere ─┘
//! ```
//!
//! One message of each sender crosses at a time, which keeps their order whatever is repeated.

use super::{Crossing, Fate, Mark, Neglect, Purpose, Tidings};
use crate::broker::Step;
use crate::limits::{CROSSING_PAUSE, CROSSING_RETRIES, LONGEST_CROSSING_PAUSE, NOTICE_PATIENCE};
use crate::mailbox::Slip;
use crate::time::Alarm;
use crate::{
    Broker, CallId, Cause, Code, Connection, Decision, Effect, Envelope, Exchange, Files, Kind,
    MachineId, MessageId, Note, Party, Progress, Reason, Refusal, SessionId, Span, Standing, State,
    Status, Time, Verdict,
};

/// Whether the other host may have a message, and has not said its last about it.
fn is_abroad(slip: &Slip) -> bool {
    slip.envelope.standing.is_abroad() || !slip.envelope.standing.is_pending()
}

/// Whether it is a `close` or `cancel` itself. A text that was kept back from one comes after its
/// exchange has ended, so that crosses as a plain message.
fn concludes(envelope: &Envelope) -> bool {
    envelope.kind.ends_exchange() && envelope.hold.is_none() && !envelope.approved
}

/// The session that a message is from, as the other host sees it. What the operator or the host
/// does in an asker's place is the asker's there.
fn speaker(envelope: &Envelope, exchange: Option<&Exchange>) -> Option<SessionId> {
    envelope.from.session().or(exchange.map(|exchange| exchange.asker))
}

impl Broker<'_> {
    /// Whether a message is on its way to this host, which may then fetch its files.
    pub fn is_crossing(&self, envelope: &Envelope, host: MachineId) -> bool {
        envelope.standing == Standing::Crossing && self.host_of(envelope.to) == Some(host)
    }
}

impl Step<'_, '_> {
    /// Sends a message that is `Ready` or `Crossing`, if its turn has come.
    pub(crate) fn cross(&mut self, envelope: Envelope, to: SessionId, alarm: &mut Alarm) {
        let Some(seat) = self.broker.seats.get(to) else { return };
        let (host, rest) = (seat.session.machine, seat.afar.rest);
        if self.broker.connection(host) != Connection::Connected {
            self.progress(&envelope, Progress::Queued);
            return;
        }
        // It left on an earlier link, and the inquiry will tell whether it has to go again. A repeat
        // that went unasked could be accepted there while a refusal of the first is on its way here.
        if envelope.standing == Standing::Crossing {
            return;
        }
        if !concludes(&envelope) {
            if self.broker.is_behind_another(&envelope, to) || !alarm.rings(rest) {
                return;
            }
            if let Err(refusal) = self.recheck(&envelope) {
                return self.turn_down(envelope, Cause::Refused(refusal));
            }
        }
        let Some(crossing) = self.crossing(&envelope, to) else {
            return self.turn_down(envelope, Cause::Refused(Refusal::UnknownExchange));
        };
        self.shift(envelope, Standing::Crossing);
        self.broker.mark_dispatched(to, envelope.id);
        self.emit(Effect::Cross(host, crossing));
    }

    /// A message in the other host's terms, less its text and files.
    fn crossing(&mut self, envelope: &Envelope, to: SessionId) -> Option<Crossing<'static>> {
        let exchange = envelope.exchange.and_then(|id| self.open_or_finished(id));
        let purpose = self.purpose(envelope, exchange.as_ref())?;
        let from = speaker(envelope, exchange.as_ref());
        let from = from.and_then(|id| self.broker.live_or_archived(id, self.world));
        Some(Crossing {
            message: envelope.id,
            from: from.map(|session| self.broker.card(&session)),
            to: self.broker.session(to)?.original?,
            purpose,
            text: "",
            files: Files::new(),
            hops: envelope.hops,
            urgent: envelope.urgent,
        })
    }

    fn purpose(&mut self, envelope: &Envelope, exchange: Option<&Exchange>) -> Option<Purpose> {
        // The id that a message has on the host where it was written.
        let mut there = |id| self.world.call_of(id).map(CallId::crossing);
        let opening = exchange.map(|exchange| exchange.opening);
        Some(match envelope.kind {
            Kind::Request => Purpose::Request,
            Kind::Answer => Purpose::Answer(there(envelope.ask?)?),
            Kind::Steer => Purpose::Steer(opening?),
            Kind::Ask => Purpose::Ask(there(opening?)?),
            Kind::Report => Purpose::Report(there(opening?)?),
            Kind::Deliver => Purpose::Deliver(there(opening?)?),
            _ if concludes(envelope) => match exchange?.phase {
                Status::Accepted => Purpose::Close(opening?, Verdict::Accepted),
                Status::Rejected => Purpose::Close(opening?, Verdict::Rejected),
                _ => Purpose::Cancel(opening?),
            },
            _ => Purpose::Message(envelope.watched),
        })
    }

    pub(super) fn inquire_after_messages(&mut self, host: MachineId, to: SessionId) {
        let inquire = |step: &mut Self, envelope: Envelope| {
            let exchange = envelope.exchange.and_then(|id| step.open_or_finished(id));
            let mark = Mark { from: speaker(&envelope, exchange.as_ref()), message: envelope.id };
            step.tell_host(host, Tidings::AfterMessage(mark));
        };
        let mut last = MessageId(0);
        while let Some(envelope) = self.world.stopped_there(to, last) {
            last = envelope.id;
            inquire(self, envelope);
        }
        self.each_slip(to, is_abroad, inquire);
    }

    /// Asks again for news that found no room.
    pub(crate) fn inquire_again(&mut self, to: SessionId, alarm: &mut Alarm) {
        let is_due = self.broker.seats.get(to).is_some_and(|it| alarm.rings(it.afar.inquire_at));
        if let Some(host) = self.broker.host_of(to.into()).filter(|_| is_due) {
            self.change_afar(to, |afar| afar.inquire_at = Time::NEVER);
            self.inquire_after_messages(host, to);
        }
    }

    /// Tells the senders whose messages have waited too long for a link.
    pub(crate) fn tell_of_lost_link(&mut self, to: SessionId, alarm: &mut Alarm) {
        let Some(host) = self.broker.host_of(to.into()) else { return };
        let Some(lost) = self.broker.lost_since(host) else { return };
        let waits = |slip: &Slip| {
            let Envelope { standing, told, kind, .. } = slip.envelope;
            (standing.is_abroad() || matches!(standing, Standing::Ready | Standing::Unread))
                && !told
                && !kind.ends_exchange()
        };
        self.each_slip(to, waits, |step, envelope| {
            if alarm.rings(lost.max(envelope.since) + NOTICE_PATIENCE) {
                step.give_up(envelope, Cause::LinkDown(host));
            }
        });
    }

    /// Has a message follow its copy on the other host. Fates can be missed, so any may come next.
    pub(super) fn meet_fate(&mut self, host: MachineId, id: MessageId, fate: Fate) {
        let Some((to, Slip { envelope, dispatched, .. })) = self.slip_abroad(host, id) else {
            return self.follow_late(host, id, fate);
        };
        match (fate, envelope.standing) {
            // It has left again since the inquiry.
            (Fate::Unknown, Standing::Crossing) if dispatched => {}
            (Fate::Unknown, Standing::Crossing) => _ = self.shift(envelope, Standing::Ready),
            // Whatever that host made of it, the exchange is over at both ends.
            _ if concludes(&envelope) => _ = self.shift(envelope, Standing::Read),
            (
                Fate::Unread | Fate::Neglected(_) | Fate::Read(_) | Fate::Idle(_) | Fate::Withdrawn,
                _,
            ) => self.follow(envelope, to, host, fate),
            (Fate::Unknown, Standing::Unread | Standing::Read) => self.forgotten(envelope, host),
            // The other fates stop a message, and it is too late for that once it has been relayed.
            (_, Standing::Unread | Standing::Read) => {}
            (Fate::Held, Standing::Crossing) => self.held_there(envelope, host),
            (Fate::Held, _) => {}
            (Fate::Braked(wait), _) if self.broker.sender_waiting(&envelope).is_some() => {
                self.turn_down(envelope, Cause::Refused(Refusal::RateLimited(wait)))
            }
            // A queue that built up while the link was down goes at the pace that is allowed.
            (Fate::Braked(wait), _) => self.try_again(envelope, to, wait),
            (Fate::Refused(Code::Unavailable), Standing::Crossing)
                if envelope.resumes < CROSSING_RETRIES =>
            {
                let envelope = Envelope { resumes: envelope.resumes + 1, ..envelope };
                self.try_again(envelope, to, Span::ZERO)
            }
            (Fate::Refused(code), _) => {
                let envelope = Envelope { stopped_there: code == Code::Withheld, ..envelope };
                self.turn_down(envelope, Cause::Refused(Refusal::There(host, code)))
            }
            (Fate::Unknown, _) => self.turn_down(envelope, Cause::Forgotten(host)),
            (Fate::Denied, _) => self.turn_down(envelope, Cause::Operator),
            (Fate::Expired, _) => {
                self.turn_down(Envelope { stopped_there: true, ..envelope }, Cause::Expired)
            }
        }
    }

    /// Takes a message back from history, if the other host's operator has let it through after all.
    fn follow_late(&mut self, host: MachineId, id: MessageId, fate: Fate) {
        if !matches!(fate, Fate::Unread | Fate::Neglected(_) | Fate::Read(_) | Fate::Idle(_)) {
            return;
        }
        let is_there = |it: &Envelope| self.broker.host_of(it.to) == Some(host);
        let stopped = self.world.message(id).filter(|it| it.awaits_other_host() && is_there(it));
        let Some(stopped @ Envelope { to: Party::Session(to), .. }) = stopped else { return };
        let envelope =
            Envelope { standing: Standing::Crossing, approved: true, told: false, ..stopped };
        let room = self.broker.check_message_room(&Envelope { reserved: false, ..envelope });
        if room.and(self.broker.check_inbox(&envelope, to)).is_err() {
            let later = self.now + NOTICE_PATIENCE;
            return self.change_afar(to, |afar| {
                (afar.inquire_at, afar.missed_news) = (afar.inquire_at.min(later), true);
            });
        }
        // News that had to be asked for again may be older than the exchange's last move.
        let may_be_stale = envelope.exchange.is_some()
            && self.broker.seats.get(to).is_some_and(|it| it.afar.missed_news);
        if !may_be_stale && self.check_still_open(&envelope).is_ok() && self.broker.file(envelope) {
            self.record(&envelope, Decision::Approved, Some(Reason::There(host)));
            return self.follow(envelope, to, host, fate);
        }
        // It changes nothing at this end, but its sender is to know once it has been read.
        if matches!(fate, Fate::Read(_) | Fate::Idle(_)) {
            self.record(&envelope, Decision::Approved, Some(Reason::There(host)));
            let envelope = self.shift(envelope, Standing::Withdrawn);
            self.record(&envelope, Decision::Relayed, None);
            self.tell_sender(&envelope, Note::Relayed(&envelope));
        }
    }

    /// A live message that has left for this host, and its recipient.
    fn slip_abroad(&mut self, host: MachineId, id: MessageId) -> Option<(SessionId, Slip)> {
        // A fate does not name the recipient. Asking the world spares a search of every mailbox.
        let to = self.world.message(id)?.to;
        let to = to.session().filter(|_| self.broker.host_of(to) == Some(host))?;
        let slip = self.broker.slips_of(to).find(|slip| slip.envelope.id == id);
        Some((to, *slip.filter(|slip| is_abroad(slip))?))
    }

    fn try_again(&mut self, envelope: Envelope, to: SessionId, wait: Span) {
        if envelope.standing == Standing::Crossing {
            let rest = self.now + wait.clamp(CROSSING_PAUSE, LONGEST_CROSSING_PAUSE);
            self.change_afar(to, |afar| afar.rest = rest);
            self.shift(envelope, Standing::Ready);
        }
    }

    fn held_there(&mut self, envelope: Envelope, host: MachineId) {
        let envelope = self.shift(envelope, Standing::HeldThere);
        self.record(&envelope, Decision::Held, Some(Reason::There(host)));
        self.exchange_held(&envelope);
        // One that was held here too has used up the room for such a note.
        if !self.progress(&envelope, Progress::Held) && envelope.hold.is_none() {
            self.tell_sender(&envelope, Note::HeldThere(&envelope, host));
        }
    }

    /// The other host has relayed a message, so no check here can stop it any more.
    fn follow(&mut self, envelope: Envelope, to: SessionId, host: MachineId, fate: Fate) {
        if envelope.standing.is_pending() {
            if envelope.files {
                self.emit(Effect::Discard(envelope));
            }
            self.make_visible(envelope);
        }
        let Some(envelope) = self.broker.envelope(to, envelope.id) else { return };
        match (fate, envelope.standing) {
            (Fate::Neglected(neglect), Standing::Unread) if !envelope.told => {
                self.give_up(envelope, neglect.cause(host))
            }
            (Fate::Read(true), _) => self.mark_read(to, &[envelope.id]),
            (Fate::Idle(ended), _) => self.read_there(envelope.id, to, ended),
            // If it was watched, that news was missed, and the roll call has told the rest.
            (Fate::Read(false), _) => {
                let ended = matches!(self.broker.state(to), State::Ended | State::Archived);
                self.read_there(envelope.id, to, ended)
            }
            // Its exchange has an outcome, which withdraws it.
            (Fate::Withdrawn, _) if envelope.kind.opens_exchange() => {}
            (Fate::Withdrawn, Standing::Unread) => {
                self.withdraw(envelope);
                // A question is moot, but the exchange of a steer may stay open here.
                if envelope.kind != Kind::Ask {
                    let cause = match envelope.kind {
                        Kind::Message => Cause::Archived,
                        _ => Cause::Refused(Refusal::Withdrawn),
                    };
                    self.tell_sender(&envelope, Note::Unread(&envelope, cause));
                }
            }
            (Fate::Withdrawn, _) => self.tell_watcher(envelope, true),
            _ => {}
        }
    }

    fn read_there(&mut self, id: MessageId, reader: SessionId, ended: bool) {
        self.mark_read(reader, &[id]);
        if let Some(watched) = self.broker.envelope(reader, id) {
            self.tell_watcher(watched, ended);
        }
    }

    /// Lets go of a message that has left, and whose fate will now never be heard.
    pub(crate) fn lose_track(&mut self, envelope: Envelope, host: MachineId) {
        let lost = self.shift(envelope, Standing::Withdrawn);
        let cause = Cause::Refused(Refusal::Untracked(host));
        self.record(&lost, Decision::Expired, Some(Reason::Cause(cause)));
        if !self.refuse_sender(&lost, Refusal::Untracked(host)) {
            self.tell_sender(&lost, Note::Unread(&lost, cause));
        }
    }

    /// The other host had a message and has lost it, as with its store.
    fn forgotten(&mut self, envelope: Envelope, host: MachineId) {
        let cause = Cause::Forgotten(host);
        match envelope.exchange.filter(|_| envelope.kind.opens_exchange()) {
            _ if envelope.standing == Standing::Read => self.tell_watcher(envelope, true),
            Some(exchange) => self.fail(exchange, cause),
            None => {
                self.withdraw(envelope);
                self.tell_sender(&envelope, Note::Unread(&envelope, cause));
            }
        }
    }
}

impl Neglect {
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
            _ => Self::Untold,
        }
    }

    fn cause(self, host: MachineId) -> Cause<'static> {
        match self {
            Self::Untold => Cause::There(host),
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
