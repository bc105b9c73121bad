//! Who waits for the operator, and why.

use crate::broker::Step;
use crate::limits::{QUESTION_PATIENCE, RESUMES};
use crate::session::Seat;
use crate::time::Alarm;
use crate::word::words;
use crate::{
    Activity, Broker, Cause, Effect, Envelope, Exchange, Halt, Kind, Life, MachineId, Obstacle,
    Party, SessionId, Stall, Standing, State, Status,
};

words! {
    /// Why a session needs the operator, the most urgent first.
    pub enum Need {
        /// It has a dialog up.
        Dialog = "dialog",
        /// It was not started, for want of credentials that it had.
        Credentials = "credentials",
        /// Its shim is too old for its guest, so it has no tools.
        Outdated = "outdated",
        /// Its model's API has failed its turn, or its usage limit is reached.
        Error = "error",
        /// Mail waits for it, and its process is stopped.
        Stopped = "stopped",
        /// Mail waits for it, and its screen is not recognised.
        Screen = "screen",
        /// A message to it is held, or a delegation of its own.
        Held = "held",
        /// Its question has been open for a while.
        Question = "question",
        /// Its delivery was withheld.
        Withheld = "withheld",
        /// It sits idle on a delivery, and was reminded.
        Stalled = "stalled",
        /// It owes a delivery, and has been left for a while since the operator interrupted it.
        Interrupted = "interrupted",
        /// It is not reading its mail, and not because it is at work.
        Unread = "unread",
        /// Its shim died or never came, so it has no tools.
        Shim = "shim",
    }
}

impl Need {
    /// What a session needs whose mail is not getting read for this cause.
    fn for_unread(cause: Cause<'_>) -> Option<Self> {
        match cause {
            Cause::Busy => None,
            Cause::Obstacle(Obstacle::Stopped) => Some(Self::Stopped),
            Cause::Obstacle(Obstacle::Unrecognised | Obstacle::Changed) => Some(Self::Screen),
            _ => Some(Self::Unread),
        }
    }
}

/// A set of needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs(u16);

impl Needs {
    fn has(self, need: Need) -> bool {
        self.0 & 1 << need as u8 != 0
    }

    fn iter(self) -> impl Iterator<Item = Need> {
        Need::ALL.iter().copied().filter(move |&need| self.has(need))
    }
}

impl Envelope {
    /// Who needs the operator while it is held. A brief's recipient does not exist yet, so there it
    /// is the sender.
    pub fn held_up(&self) -> Party {
        if self.kind == Kind::Brief { self.from } else { self.to }
    }
}

impl MachineId {
    /// Whether this machine's guest is told who needs the operator on `other`. Only the operator's
    /// own machine hears of the others.
    pub fn hears_needs_on(self, other: Self) -> bool {
        self == Self::LOCAL || self == other
    }
}

impl Broker<'_> {
    /// Why a session needs the operator now, the most urgent reason first.
    pub fn needs(&self, id: SessionId) -> impl Iterator<Item = Need> {
        self.seats.get(id).map(|seat| seat.needs).unwrap_or_default().iter()
    }

    /// Whether a need stands, or only the session's guest could say and that is away.
    pub fn may_need(&self, id: SessionId, need: Need) -> bool {
        let is_guests =
            !matches!(need, Need::Credentials | Need::Held | Need::Question | Need::Withheld);
        self.needs(id).any(|it| it == need) || is_guests && self.state(id) == State::Unreachable
    }

    fn has_need(&self, seat: &Seat, need: Need, alarm: &mut Alarm) -> bool {
        let (session, id) = (&seat.session, seat.session.id);
        match need {
            Need::Dialog => seat.is(Activity::Dialog),
            Need::Credentials => session.life == Life::NoCredentials,
            Need::Outdated => seat.presence.is_some_and(|presence| presence.outdated),
            Need::Error => seat.halt().is_some_and(Halt::is_error),
            Need::Interrupted => {
                seat.halt() == Some(Halt::Interrupted)
                    && self.worked_by(id).any(Exchange::is_under_way)
                    && alarm.rings(seat.active_at + self.scopes(id).renotify_after().value)
            }
            Need::Held => {
                self.mailbox(id).any(|envelope| envelope.standing == Standing::Held)
                    || self.asked_by(id).any(|it| it.phase == Status::Held && !it.request)
            }
            Need::Question => {
                let mut questions = self.worked_by(id).flat_map(|exchange| &exchange.questions);
                questions.any(|question| alarm.rings(question.asked + QUESTION_PATIENCE))
            }
            Need::Withheld => self.worked_by(id).any(|exchange| exchange.withheld),
            Need::Stalled => {
                seat.is(Activity::Idle)
                    && self
                        .worked_by(id)
                        .any(|it| it.status() == Status::Working && it.stall == Stall::Reported)
            }
            // Its own host sees to that.
            Need::Unread | Need::Stopped | Need::Screen if session.original.is_some() => false,
            Need::Unread if session.life.is_over() => {
                self.unread(id).any(|it| it.told && it.resumes >= RESUMES)
            }
            Need::Stopped | Need::Screen
                if seat.presence.is_none_or(|it| it.obstacle.is_none()) =>
            {
                false
            }
            Need::Unread | Need::Stopped | Need::Screen => {
                let mut causes =
                    self.slips_of(id).filter_map(|slip| self.neglect(session, slip, alarm));
                causes.any(|cause| Need::for_unread(cause) == Some(need))
            }
            // An agent starts no shim while it asks whether to trust its folder.
            Need::Shim => !seat.is(Activity::Dialog) && alarm.rings(seat.shim_due),
        }
    }
}

impl Step<'_, '_> {
    pub fn update_needs(&mut self, id: SessionId, alarm: &mut Alarm) {
        let Some(seat) =
            self.broker.seats.get(id).filter(|seat| seat.session.life != Life::Planned)
        else {
            return;
        };
        let present = Need::ALL.iter().filter(|&&need| self.broker.has_need(seat, need, alarm));
        let (before, now) = (seat.needs, Needs(present.map(|&need| 1 << need as u8).sum()));
        if let Some(seat) = self.broker.seats.get_mut(id) {
            seat.needs = now;
        }
        for need in now.iter().filter(|&need| !before.has(need)) {
            self.emit(Effect::Needs(id, need));
        }
    }
}
