//! Getting a message read by an agent that is not waiting for it: notices, resumes, and telling the
//! sender when neither works.

use crate::broker::tables::{AgentState, MailboxEntry};
use crate::broker::{Broker, Effect, Step};
use crate::model::limits::{NOTICE_TIMEOUT, NOTICES, OBSTACLE_TIMEOUT, RESUMES};
use crate::model::{
    Activity, Cause, Connection, Envelope, Halt, Kind, Life, MessageId, MessageState, Note, Notice,
    Party, Presence, Session, SessionId, Time, Timer,
};
use crate::protocol::peer::DeliveryStatus;
use crate::protocol::wire::Order;

impl Broker<'_> {
    /// Whether a message justifies a notice.
    fn needs_notice(&self, entry: &MailboxEntry) -> bool {
        entry.is_available() && entry.envelope.wakes() && !self.is_loop_echo(&entry.envelope)
    }

    /// When a message is due its next notice or, after the last notice, the note to its sender.
    fn notice_due(&self, session: &Session, envelope: &Envelope) -> Time {
        // A process that was launched after the last notice has not seen it.
        if envelope.notices == 0 || (envelope.notices < NOTICES && session.since > envelope.since) {
            envelope.since
        } else {
            envelope.since + self.scopes(session.id).renotify_after().value
        }
    }

    /// Why a session has not been given the notice that it is owed.
    fn notice_blocker(&self, session: &Session) -> Cause<'static> {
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

    /// Why a message is staying unread, once it has been unread for too long.
    pub(crate) fn unread_reason(
        &self,
        session: &Session,
        entry: &MailboxEntry,
        timer: &mut Timer,
    ) -> Option<Cause<'static>> {
        let due =
            Some(self.notice_due(session, &entry.envelope)).filter(|_| self.needs_notice(entry))?;
        let agent = &self.entry(session.id)?.agent;
        if let Some(obstacle) =
            agent.presence().and_then(|it| it.obstacle).filter(|it| it.is_lasting())
        {
            let since = entry.envelope.since.max(agent.obstructed_at());
            if timer.is_due(since + OBSTACLE_TIMEOUT) {
                return Some(Cause::Obstacle(obstacle));
            }
        }
        if entry.envelope.notices >= NOTICES {
            timer.is_due(due).then_some(Cause::Ignored)
        } else {
            timer.is_due(due + NOTICE_TIMEOUT).then(|| self.notice_blocker(session))
        }
    }

    /// The notice that would cover all of a session's unread messages.
    fn next_notice(&self, session: &Session) -> Option<Notice> {
        let noticeable = self.mailbox_entries(session.id).filter(|entry| self.needs_notice(entry));
        Some(Notice {
            number: session.notices.wrapping_add(1),
            through: noticeable.clone().last()?.envelope.id,
            urgent: noticeable.clone().any(|entry| entry.envelope.urgent),
        })
    }
}

/// Whether a message may start a turn in a session that has halted. After an interruption only a
/// new message may. Before a usage limit resets a turn would fail, so only the operator's message
/// is tried.
fn may_start(presence: Presence, envelope: &Envelope, timer: &mut Timer) -> bool {
    let is_repeat = presence.halt == Some(Halt::Interrupted) && envelope.notices > 0;
    !is_repeat
        && (envelope.from == Party::Operator || presence.resets.is_none_or(|at| timer.is_due(at)))
}

impl Step<'_, '_> {
    /// Gets a session to read its mail: by a notice, a resume, or starting its machine.
    pub fn wake(&mut self, id: SessionId, timer: &mut Timer) {
        let Some(&Session { life, machine, .. }) = self.broker.session(id) else { return };
        if life == Life::NoCredentials {
            while let Some(&envelope) = { self.resume_triggers(id).find(|envelope| !envelope.told) }
            {
                self.tell_sender_unread(envelope, Cause::NoCredentials);
            }
            return;
        }
        if life.is_over() {
            return self.resume_for_mail(id);
        }
        self.report_unread(id, timer);
        if self.broker.connection(machine) == Connection::Connected {
            self.order_launch(id);
            self.order_notice(id, timer);
        } else if life == Life::Starting
            || self.resume_triggers(id).any(|envelope| envelope.resumes < RESUMES)
        {
            self.start_machine_if_off(machine, timer);
        }
    }

    /// The unread messages that justify resuming a session, or starting its machine.
    fn resume_triggers(&self, id: SessionId) -> impl Iterator<Item = &Envelope> {
        let has_exchange = self.broker.exchanges_of(id).next().is_some();
        let noticeable =
            self.broker.mailbox_entries(id).filter(|entry| self.broker.needs_notice(entry));
        let matters =
            move |it: &&Envelope| has_exchange || !matches!(it.kind, Kind::Cancel | Kind::Note);
        noticeable.map(|entry| &entry.envelope).filter(matters)
    }

    fn next_resume_trigger(&self, id: SessionId, after: Option<MessageId>) -> Option<Envelope> {
        self.resume_triggers(id).find(|envelope| Some(envelope.id) > after).copied()
    }

    fn resume_for_mail(&mut self, id: SessionId) {
        if self.resume_triggers(id).all(|envelope| envelope.resumes >= RESUMES) {
            return self.stop_resuming(id, Cause::ResumedInVain);
        }
        if let Some(holder) =
            self.broker.session(id).and_then(|session| self.broker.conversation_holder(session))
        {
            return self.stop_resuming(id, Cause::OpenElsewhere(holder));
        }
        let mut last = None;
        while let Some(envelope) = self.next_resume_trigger(id, last) {
            self.save_message(Envelope {
                resumes: RESUMES.min(envelope.resumes.saturating_add(1)),
                ..envelope
            });
            last = Some(envelope.id);
        }
        self.launch(id);
    }

    /// Stops trying to resume a session for its current unread messages. An exchange in which it
    /// owes a delivery fails. Any other message stays readable, and its sender is told.
    pub fn stop_resuming(&mut self, id: SessionId, cause: Cause<'_>) {
        let mut last = None;
        while let Some(envelope) = self.next_resume_trigger(id, last) {
            last = Some(envelope.id);
            let exchange = envelope.exchange.and_then(|exchange| self.broker.exchange(exchange));
            if let Some(owed) = exchange.filter(|it| it.worker == id && it.phase.owes_delivery()) {
                self.fail_exchange(owed.id, cause);
            } else if !envelope.told || envelope.resumes < RESUMES {
                self.tell_sender_unread(Envelope { resumes: RESUMES, ..envelope }, cause);
            }
        }
    }

    fn report_unread(&mut self, id: SessionId, timer: &mut Timer) {
        loop {
            let Some(session) = self.broker.session(id) else { return };
            let mut untold = self.broker.mailbox_entries(id).filter(|entry| !entry.envelope.told);
            let overdue = untold.find_map(|entry| {
                Some((entry.envelope, self.broker.unread_reason(session, entry, timer)?))
            });
            drop(untold);
            let Some((envelope, cause)) = overdue else { return };
            self.tell_sender_unread(envelope, cause);
        }
    }

    /// Tells a message's sender, once, that it is staying unread.
    pub fn tell_sender_unread(&mut self, envelope: Envelope, cause: Cause<'_>) {
        self.save_message(Envelope { told: true, ..envelope });
        if self.broker.is_from_peer(&envelope) {
            self.send_status(&envelope, DeliveryStatus::overdue(cause));
        } else if !envelope.told {
            self.tell_sender(&envelope, Note::Unread(&envelope, cause));
        }
    }

    fn order_launch(&mut self, id: SessionId) {
        let is_starting = self.broker.session(id).is_some_and(|it| it.life == Life::Starting);
        if !is_starting || !self.broker.agent_mut(id).is_some_and(AgentState::order_launch) {
            return;
        }
        let Some(session) = self.broker.session(id) else { return };
        let (machine, number, notice) =
            (session.machine, session.launches, self.broker.next_notice(session));
        self.emit(Effect::Launch { machine, session: id, number, notice });
    }

    /// Keeps the guest informed of which notice is owed. Only the guest can see when it is safe to
    /// give it.
    fn order_notice(&mut self, id: SessionId, timer: &mut Timer) {
        let Some(recipient) = self.broker.entry(id) else { return };
        let session = recipient.session();
        let mut is_due = |entry: &MailboxEntry| {
            self.broker.needs_notice(entry)
                && entry.envelope.notices < NOTICES
                && recipient.agent.presence().is_none_or(|it| may_start(it, &entry.envelope, timer))
                && timer.is_due(self.broker.notice_due(session, &entry.envelope))
        };
        let listening = session.life == Life::Running && !recipient.is_blocked();
        let owed = listening && self.broker.mailbox_entries(id).any(&mut is_due);
        let (machine, notice) =
            (session.machine, self.broker.next_notice(session).filter(|_| owed));
        if self.broker.agent_mut(id).is_some_and(|agent| agent.order_notice(notice)) {
            self.order(machine, id, Order::Notice(notice));
        }
    }

    /// Counts a notice that a guest has given. A repeated report is ignored.
    pub fn on_noticed(&mut self, id: SessionId, notice: Notice) {
        let is_next = |session: &Session| notice.number == session.notices.wrapping_add(1);
        if !self.broker.session(id).is_some_and(is_next) {
            return;
        }
        self.edit_session(id, |session| session.notices = notice.number);
        let covered = |MailboxEntry { envelope, .. }: &MailboxEntry| {
            let unread = envelope.state == MessageState::Unread && envelope.wakes();
            unread && envelope.id <= notice.through && envelope.notices < NOTICES
        };
        self.for_each_message(id, covered, |step, envelope| {
            step.save_message(Envelope {
                notices: envelope.notices + 1,
                since: step.now,
                ..envelope
            });
        });
    }
}
