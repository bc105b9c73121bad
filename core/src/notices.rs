//! Getting a message read by an agent that is not waiting for it: notices, resumes, and telling the
//! sender when neither works.

use crate::broker::Step;
use crate::hosts::Fate;
use crate::limits::{NOTICE_PATIENCE, NOTICES, OBSTACLE_PATIENCE, RESUMES};
use crate::mailbox::Slip;
use crate::session::Seat;
use crate::table::Chain;
use crate::time::Alarm;
use crate::wire::Order;
use crate::{
    Activity, Broker, Cause, Connection, Effect, Envelope, Halt, Kind, Life, MessageId, Note,
    Notice, Party, Presence, Session, SessionId, Standing, Time,
};

impl Broker<'_> {
    /// Whether a message is worth a notice.
    fn is_pressing(&self, slip: &Slip) -> bool {
        slip.is_available() && slip.envelope.kind.wakes() && !self.is_echo(&slip.envelope)
    }

    /// When a message is due its next notice or, after the last, the note to its sender.
    fn notice_due(&self, session: &Session, envelope: &Envelope) -> Time {
        // A process that was launched since has been told nothing yet.
        if envelope.notices == 0 || (envelope.notices < NOTICES && session.since > envelope.since) {
            envelope.since
        } else {
            envelope.since + self.scopes(session.id).renotify_after().value
        }
    }

    /// Why a session has not been given the notice that it is owed.
    fn hindrance(&self, session: &Session) -> Cause<'static> {
        match self.presence(session.id) {
            _ if self.connection(session.machine) != Connection::Connected => Cause::Unreachable,
            Some(presence) => match (presence.activity, presence.obstacle) {
                (Activity::Dialog, _) => Cause::Dialog,
                (_, Some(obstacle)) => Cause::Obstacle(obstacle),
                (Activity::Starting, None) => Cause::Starting,
                (Activity::Busy | Activity::Idle, None) => {
                    presence.halt.map_or(Cause::Busy, Cause::Halted)
                }
            },
            None => Cause::Starting,
        }
    }

    /// Why a message is not getting read, once that has gone on for too long.
    pub(crate) fn neglect(
        &self,
        session: &Session,
        slip: &Slip,
        alarm: &mut Alarm,
    ) -> Option<Cause<'static>> {
        let due =
            Some(self.notice_due(session, &slip.envelope)).filter(|_| self.is_pressing(slip))?;
        let seat = self.seats.get(session.id)?;
        if let Some(obstacle) =
            seat.presence.and_then(|it| it.obstacle).filter(|it| it.is_lasting())
        {
            let since = slip.envelope.since.max(seat.obstructed_at);
            if alarm.rings(since + OBSTACLE_PATIENCE) {
                return Some(Cause::Obstacle(obstacle));
            }
        }
        if slip.envelope.notices >= NOTICES {
            alarm.rings(due).then_some(Cause::Ignored)
        } else {
            alarm.rings(due + NOTICE_PATIENCE).then(|| self.hindrance(session))
        }
    }

    /// The notice that would cover all that a session has unread.
    fn next_notice(&self, session: &Session) -> Option<Notice> {
        let pressing = self.slips_of(session.id).filter(|slip| self.is_pressing(slip));
        Some(Notice {
            number: session.notices.wrapping_add(1),
            through: pressing.clone().last()?.envelope.id,
            urgent: pressing.clone().any(|slip| slip.envelope.urgent),
        })
    }
}

/// Whether a message may start a session that has stopped short. After an interruption only a new
/// one may. Before a limit is reset a turn would fail, so only the operator's is tried.
fn may_start(presence: Presence, envelope: &Envelope, alarm: &mut Alarm) -> bool {
    let is_repeat = presence.halt == Some(Halt::Interrupted) && envelope.notices > 0;
    !is_repeat
        && (envelope.from == Party::Operator || presence.resets.is_none_or(|at| alarm.rings(at)))
}

impl Step<'_, '_> {
    pub fn wake(&mut self, id: SessionId, alarm: &mut Alarm) {
        let Some(&Session { life, machine, .. }) = self.broker.session(id) else { return };
        if life == Life::NoCredentials {
            while let Some(&envelope) = { self.reviving(id).find(|envelope| !envelope.told) } {
                self.give_up(envelope, Cause::NoCredentials);
            }
            return;
        }
        if life.is_over() {
            return self.resume_for_mail(id);
        }
        self.tell_of_neglect(id, alarm);
        if self.broker.connection(machine) == Connection::Connected {
            self.order_launch(id);
            self.order_notice(id, alarm);
        } else if life == Life::Starting
            || self.reviving(id).any(|envelope| envelope.resumes < RESUMES)
        {
            self.summon(machine, alarm);
        }
    }

    /// The messages that are worth starting a session, or its machine, for.
    fn reviving(&self, id: SessionId) -> impl Iterator<Item = &Envelope> {
        let has_exchange = self.broker.exchanges_of(id).next().is_some();
        let pressing = self.broker.slips_of(id).filter(|slip| self.broker.is_pressing(slip));
        let matters =
            move |it: &&Envelope| has_exchange || !matches!(it.kind, Kind::Cancel | Kind::Note);
        pressing.map(|slip| &slip.envelope).filter(matters)
    }

    fn next_reviving(&self, id: SessionId, after: Option<MessageId>) -> Option<Envelope> {
        self.reviving(id).find(|envelope| Some(envelope.id) > after).copied()
    }

    fn resume_for_mail(&mut self, id: SessionId) {
        if self.reviving(id).all(|envelope| envelope.resumes >= RESUMES) {
            return self.stop_resuming(id, Cause::ResumedInVain);
        }
        if let Some(rival) = self.broker.session(id).and_then(|session| self.broker.rival(session))
        {
            return self.stop_resuming(id, Cause::OpenElsewhere(rival));
        }
        let mut last = None;
        while let Some(envelope) = self.next_reviving(id, last) {
            self.save(Envelope {
                resumes: RESUMES.min(envelope.resumes.saturating_add(1)),
                ..envelope
            });
            last = Some(envelope.id);
        }
        self.launch(id);
    }

    /// Gives up bringing a session back for what it has unread now. An exchange that waits for it
    /// to read fails; of anything else the sender is told, and it stays readable.
    pub fn stop_resuming(&mut self, id: SessionId, cause: Cause<'_>) {
        let mut last = None;
        while let Some(envelope) = self.next_reviving(id, last) {
            last = Some(envelope.id);
            let exchange = envelope.exchange.and_then(|exchange| self.broker.exchange(exchange));
            if let Some(owed) = exchange.filter(|it| it.worker == id && it.phase.owes_delivery()) {
                self.fail(owed.id, cause);
            } else if !envelope.told || envelope.resumes < RESUMES {
                self.give_up(Envelope { resumes: RESUMES, ..envelope }, cause);
            }
        }
    }

    fn tell_of_neglect(&mut self, id: SessionId, alarm: &mut Alarm) {
        loop {
            let Some(session) = self.broker.session(id) else { return };
            let mut untold = self.broker.slips_of(id).filter(|slip| !slip.envelope.told);
            let neglected = untold
                .find_map(|slip| Some((slip.envelope, self.broker.neglect(session, slip, alarm)?)));
            drop(untold);
            let Some((envelope, cause)) = neglected else { return };
            self.give_up(envelope, cause);
        }
    }

    /// Tells a message's sender, once.
    pub fn give_up(&mut self, envelope: Envelope, cause: Cause<'_>) {
        self.save(Envelope { told: true, ..envelope });
        if self.broker.came_from_afar(&envelope) {
            self.tell_fate(&envelope, Fate::neglected(cause));
        } else if !envelope.told {
            self.tell_sender(&envelope, Note::Unread(&envelope, cause));
        }
    }

    fn order_launch(&mut self, id: SessionId) {
        let due = |seat: &&mut Seat| seat.session.life == Life::Starting && !seat.launch_ordered;
        let Some(seat) = self.broker.seats.get_mut(id).filter(due) else { return };
        seat.launch_ordered = true;
        let Some(session) = self.broker.session(id) else { return };
        let (machine, number, notice) =
            (session.machine, session.launches, self.broker.next_notice(session));
        self.emit(Effect::Launch { machine, session: id, number, notice });
    }

    /// Keeps the guest told which notice is owed. Only the guest can see when it is safe to give.
    fn order_notice(&mut self, id: SessionId, alarm: &mut Alarm) {
        let Some(seat) = self.broker.seats.get(id) else { return };
        let session = &seat.session;
        let mut is_due = |slip: &Slip| {
            self.broker.is_pressing(slip)
                && slip.envelope.notices < NOTICES
                && seat.presence.is_none_or(|it| may_start(it, &slip.envelope, alarm))
                && alarm.rings(self.broker.notice_due(session, &slip.envelope))
        };
        let listening = session.life == Life::Running && seat.desk.calls == Chain::EMPTY;
        let owed = listening && self.broker.slips_of(id).any(&mut is_due);
        let (machine, notice) =
            (session.machine, self.broker.next_notice(session).filter(|_| owed));
        if notice != seat.notice {
            if let Some(seat) = self.broker.seats.get_mut(id) {
                seat.notice = notice;
            }
            self.order(machine, id, Order::Notice(notice));
        }
    }

    /// Counts a notice that was given, once.
    pub fn noticed(&mut self, id: SessionId, notice: Notice) {
        let is_next = |session: &Session| notice.number == session.notices.wrapping_add(1);
        if !self.broker.session(id).is_some_and(is_next) {
            return;
        }
        self.edit(id, |session| session.notices = notice.number);
        let covered = |Slip { envelope, .. }: &Slip| {
            let unread = envelope.standing == Standing::Unread && envelope.kind.wakes();
            unread && envelope.id <= notice.through && envelope.notices < NOTICES
        };
        self.each_slip(id, covered, |step, envelope| {
            step.save(Envelope { notices: envelope.notices + 1, since: step.now, ..envelope });
        });
    }
}
