//! Working out which sessions need the operator, and why.

use crate::broker::tables::SessionEntry;
use crate::broker::{Broker, Effect, Step};
use crate::model::limits::{QUESTION_TIMEOUT, RESUMES};
use crate::model::{
    Activity, Cause, Envelope, Exchange, Halt, Kind, Life, MachineId, MessageState, Need, NeedSet,
    Obstacle, Party, PromptState, SessionId, Stall, State, Status, Timer,
};

impl Need {
    /// The need of a session whose mail stays unread for this cause.
    fn for_unread(cause: Cause<'_>) -> Option<Self> {
        match cause {
            Cause::Busy => None,
            Cause::Obstacle(Obstacle::Stopped) => Some(Self::Stopped),
            Cause::Obstacle(Obstacle::Unrecognised | Obstacle::Changed) => Some(Self::Screen),
            _ => Some(Self::Unread),
        }
    }
}

impl Envelope {
    /// The party that needs the operator while this message is held: the recipient, or for a brief,
    /// whose recipient has not started, the sender.
    pub fn held_party(&self) -> Party {
        if self.kind == Kind::Brief { self.from } else { self.to }
    }
}

impl MachineId {
    /// Whether this machine's guest is told which sessions on `other` need the operator. Only the
    /// operator's own machine is told about other machines.
    pub fn hears_needs_on(self, other: Self) -> bool {
        self == Self::LOCAL || self == other
    }
}

impl Broker<'_> {
    /// Why a session needs the operator now, the most urgent reason first.
    pub fn needs(&self, id: SessionId) -> impl Iterator<Item = Need> {
        self.entry(id).map(|entry| entry.needs).unwrap_or_default().iter()
    }

    /// Whether a session has this need, or might have it: only its guest could say, and that is
    /// disconnected.
    pub fn may_need(&self, id: SessionId, need: Need) -> bool {
        let is_guests = !matches!(
            need,
            Need::Credentials
                | Need::Held
                | Need::Landing
                | Need::Trust
                | Need::Question
                | Need::Withheld
        );
        self.needs(id).any(|it| it == need) || is_guests && self.state(id) == State::Unreachable
    }

    fn has_need(&self, entry: &SessionEntry, need: Need, timer: &mut Timer) -> bool {
        let (session, id) = (entry.session(), entry.session().id);
        match need {
            Need::Prompt => entry.agent.prompts.iter().any(|it| it.state != PromptState::Answered),
            Need::Dialog => entry.agent.is(Activity::Dialog) && entry.agent.prompts.is_empty(),
            Need::Credentials => session.life == Life::NoCredentials,
            Need::Outdated => entry.agent.presence().is_some_and(|presence| presence.outdated),
            Need::Error => entry.agent.halt().is_some_and(Halt::is_error),
            Need::Interrupted => {
                entry.agent.halt() == Some(Halt::Interrupted)
                    && self.worked_by(id).any(Exchange::is_under_way)
                    && timer
                        .is_due(entry.agent.active_at() + self.scopes(id).renotify_after().value)
            }
            Need::Held => {
                self.mailbox(id).any(|envelope| envelope.state == MessageState::Held)
                    || self.asked_by(id).any(|it| it.phase == Status::Held && !it.request)
            }
            Need::Landing => self
                .landings()
                .any(|it| it.status.needs_operator() && self.waiting_for(it) == Some(id)),
            Need::Trust => session.awaits_trust,
            Need::Question => {
                let mut questions = self.worked_by(id).flat_map(|exchange| &exchange.questions);
                questions.any(|question| timer.is_due(question.asked + QUESTION_TIMEOUT))
            }
            Need::Withheld => self.worked_by(id).any(|exchange| exchange.withheld),
            Need::Stalled => {
                entry.agent.is(Activity::Idle)
                    && self
                        .worked_by(id)
                        .any(|it| it.status() == Status::Working && it.stall == Stall::Reported)
            }
            // A proxy's own host tracks these needs.
            Need::Unread | Need::Stopped | Need::Screen if session.remote_id.is_some() => false,
            Need::Unread if session.life.is_over() => {
                self.unread(id).any(|it| it.told && it.resumes >= RESUMES)
            }
            Need::Stopped | Need::Screen
                if entry.agent.presence().is_none_or(|it| it.obstacle.is_none()) =>
            {
                false
            }
            Need::Unread | Need::Stopped | Need::Screen => {
                let mut causes = self
                    .mailbox_entries(id)
                    .filter_map(|entry| self.unread_reason(session, entry, timer));
                causes.any(|cause| Need::for_unread(cause) == Some(need))
            }
            // An agent starts no shim while it asks whether to trust its folder.
            Need::Shim => !entry.agent.is(Activity::Dialog) && timer.is_due(entry.agent.shim_due()),
        }
    }
}

impl Step<'_, '_> {
    pub fn update_needs(&mut self, id: SessionId, timer: &mut Timer) {
        let Some(entry) =
            self.broker.entry(id).filter(|entry| entry.session().life != Life::Planned)
        else {
            return;
        };
        let all = Need::ALL.iter().copied();
        let needs: NeedSet = all.filter(|&need| self.broker.has_need(entry, need, timer)).collect();
        let before = self.broker.replace_needs(id, needs);
        for need in needs.iter().filter(|&need| !before.contains(need)) {
            self.emit(Effect::Needs(id, need));
        }
    }
}
