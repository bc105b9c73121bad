//! A session: what is stored of it, and what the broker knows only while it runs.

use core::ops::Deref;

use minicbor::{Decode, Encode};
use serde::Deserialize;

use crate::dispatch::Desk;
use crate::hosts::Afar;
use crate::needs::Needs;
use crate::table::{Chain, Keyed};
use crate::word::words;
use crate::{
    Access, Activity, Broker, Class, Connection, Digest, Halt, Lookup, MachineId, Name, Notice,
    Obstacle, Party, Policy, Presence, Scopes, SessionId, Time, World,
};

words! {
    /// Where a session is in its life. This is stored; the [`State`] that people see adds what it
    /// is doing.
    pub enum Life {
        /// A delegate whose brief has not been relayed yet. Nobody sees it.
        Planned = "planned",
        /// Its guest is to launch it.
        Starting = "starting",
        /// Its process ran when its guest last spoke.
        Running = "running",
        /// Its process exited.
        Ended = "ended",
        /// Its process vanished with its machine or tmux server.
        Lost = "lost",
        /// It was not started, for want of credentials that it had. Only the operator resumes it.
        NoCredentials = "no_credentials",
        /// It is history.
        Archived = "archived",
    }
}

impl Life {
    /// Whether it has a process, or is about to.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Starting | Self::Running)
    }

    /// Whether it has none, and can be resumed.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Ended | Self::Lost | Self::NoCredentials)
    }
}

words! {
    /// A session's state, as agents and the operator see it.
    #[derive(Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum State {
        /// It has not reached its prompt yet.
        #[n(0)]
        Starting = "starting",
        /// It waits at its prompt.
        #[n(1)]
        Idle = "idle",
        /// It is in a turn.
        #[n(2)]
        Busy = "busy",
        /// A prompt for the operator is on its screen.
        #[n(3)]
        Dialog = "dialog",
        /// It is blocked in one of Recado's tools.
        #[n(4)]
        Waiting = "waiting",
        /// Its turn is over, but its screen is not recognised.
        #[n(5)]
        Unknown = "unknown",
        /// Its process is stopped, as by Ctrl-Z.
        #[n(6)]
        Stopped = "stopped",
        /// Its guest is not connected.
        #[n(7)]
        Unreachable = "unreachable",
        /// Its process is gone. A message resumes it.
        #[n(8)]
        Ended = "ended",
        /// It takes no messages.
        #[n(9)]
        Archived = "archived",
    }
}

/// One agent conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    /// Its id.
    pub id: SessionId,
    /// Where it runs.
    pub machine: MachineId,
    /// If it is a [stand-in](crate::hosts), and its machine another host: its id there.
    pub original: Option<SessionId>,
    /// Its automatic name.
    pub name: Name,
    /// The name that it was given.
    pub nickname: Option<Name>,
    /// Stands for its folder's name, in any letter case.
    pub folder: Digest,
    /// Stands for the id of its conversation.
    pub conversation: Option<Digest>,
    /// The session that delegated to it.
    pub parent: Option<SessionId>,
    /// How many delegations lie between it and the operator.
    pub depth: u8,
    /// Where it is in its life.
    pub life: Life,
    /// When it was last launched, or ended.
    pub since: Time,
    /// Counts its launches.
    pub launches: u32,
    /// Counts the notices that it was given.
    pub notices: u32,
    /// The most hops of any message that was relayed to it since the operator last prompted it.
    pub hops: u32,
    /// The sender of that message.
    pub hops_from: Option<SessionId>,
    /// The access that it is known to have been given. It is resumed with no more.
    pub access: Access,
    /// Its permission class, by the latest word of its hooks or its guest.
    pub class: Class,
    /// Its own settings, from `recado set`.
    pub policy: Policy,
    /// The settings in its folder.
    pub project: Policy,
    /// For a delegate, the project settings that its asker had.
    pub inherited: Policy,
}

impl Session {
    /// The stricter of its own project settings and those that it inherited.
    pub fn project_settings(&self) -> Policy {
        self.project.tightened_by(self.inherited)
    }

    /// Whether this is its nickname or its automatic name, in any letter case.
    pub fn is_called(&self, text: &str) -> bool {
        self.label().is(text) || self.name.is(text)
    }

    /// What to call it: its nickname, or else its automatic name.
    pub fn label(&self) -> &Name {
        self.nickname.as_ref().unwrap_or(&self.name)
    }
}

/// An unarchived session, with all that hangs on it.
pub(crate) struct Seat {
    pub session: Session,
    /// Messages to it.
    pub mailbox: Chain,
    /// Open exchanges in which it is the asker.
    pub asking: Chain,
    /// Open exchanges in which it is the worker.
    pub working: Chain,
    pub desk: Desk,

    /// What its guest has said on the current link, if anything.
    pub presence: Option<Presence>,
    /// When its activity last changed.
    pub active_at: Time,
    /// When its obstacle last changed.
    pub obstructed_at: Time,
    /// Whether it has been told that the limit which halted it is reset.
    pub told_of_reset: bool,
    /// When it needs the operator unless a shim has connected.
    pub shim_due: Time,
    /// Whether the current link has carried the order for its current launch.
    pub launch_ordered: bool,
    /// The notice that the current link last carried.
    pub notice: Option<Notice>,
    pub needs: Needs,
    pub afar: Afar,

    /// When it has to be settled again, whatever else happens.
    pub due: Time,
    /// While it waits to be settled: the session that waits behind it, if any.
    pub unsettled: Option<Option<SessionId>>,
}

impl Seat {
    pub fn new(session: Session, now: Time) -> Self {
        Self {
            session,
            mailbox: Chain::EMPTY,
            asking: Chain::EMPTY,
            working: Chain::EMPTY,
            desk: Desk::new(),
            presence: None,
            active_at: now,
            obstructed_at: now,
            told_of_reset: false,
            shim_due: Time::NEVER,
            launch_ordered: false,
            notice: None,
            needs: Needs::default(),
            afar: Afar::NEW,
            due: Time::NEVER,
            unsettled: None,
        }
    }

    /// Whether it has no mail and no open exchange.
    pub fn is_bare(&self) -> bool {
        [self.mailbox, self.asking, self.working] == [Chain::EMPTY; 3]
    }

    pub fn is(&self, activity: Activity) -> bool {
        self.presence.is_some_and(|presence| presence.activity == activity)
    }

    /// Why its last turn ended early, if it did.
    pub fn halt(&self) -> Option<Halt> {
        self.presence?.halt
    }
}

impl Keyed for Seat {
    type Key = SessionId;

    fn key(&self) -> SessionId {
        self.session.id
    }
}

/// A session that is borrowed from its seat, or was read from the archive.
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
pub(crate) enum Found<'b> {
    Live(&'b Session),
    Archived(Session),
}

impl Deref for Found<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        match self {
            Self::Live(session) => session,
            Self::Archived(session) => session,
        }
    }
}

impl Broker<'_> {
    /// An unarchived session.
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.seats.get(id).map(|seat| &seat.session)
    }

    pub(crate) fn live_or_archived(
        &self,
        id: SessionId,
        world: &mut dyn World,
    ) -> Option<Found<'_>> {
        let archived = || world.archived(Lookup::Id(id)).map(Found::Archived);
        self.session(id).map(Found::Live).or_else(archived)
    }

    /// Every unarchived session of this host's that has begun, oldest first.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> + Clone {
        let sessions = self.seats.rows().iter().map(|seat| &seat.session);
        sessions.filter(|session| session.life != Life::Planned && session.original.is_none())
    }

    /// The state of a session.
    pub fn state(&self, id: SessionId) -> State {
        let Some(seat) = self.seats.get(id) else { return State::Archived };
        if seat.session.original.is_some() {
            let linked = self.connection(seat.session.machine) == Connection::Connected;
            let gone = seat.afar.state == State::Archived;
            return if linked || gone { seat.afar.state } else { State::Unreachable };
        }
        let obstacle = seat.presence.and_then(|presence| presence.obstacle);
        match (seat.session.life, seat.presence.map(|presence| presence.activity)) {
            (Life::Archived, _) => State::Archived,
            (Life::Ended | Life::Lost | Life::NoCredentials, _) => State::Ended,
            (Life::Planned | Life::Starting, _) => State::Starting,
            (Life::Running, None) => State::Unreachable,
            (Life::Running, _) if obstacle == Some(Obstacle::Stopped) => State::Stopped,
            (Life::Running, Some(Activity::Dialog)) => State::Dialog,
            (Life::Running, _) if seat.desk.calls != Chain::EMPTY => State::Waiting,
            (Life::Running, Some(Activity::Starting)) => State::Starting,
            (Life::Running, Some(Activity::Idle)) if obstacle == Some(Obstacle::Unrecognised) => {
                State::Unknown
            }
            (Life::Running, Some(Activity::Idle)) => State::Idle,
            (Life::Running, Some(Activity::Busy)) => State::Busy,
        }
    }

    /// What a session's guest last said of it, while that is connected.
    pub fn presence(&self, id: SessionId) -> Option<Presence> {
        self.seats.get(id)?.presence
    }

    /// Whether a message would get a notice to a session with no person's help: now, at the end of
    /// its turn, or by resuming it.
    pub fn is_wakeable(&self, id: SessionId) -> bool {
        let obstacle = self.presence(id).and_then(|presence| presence.obstacle);
        obstacle.is_none_or(|it| matches!(it, Obstacle::Draft | Obstacle::CopyMode))
            && !matches!(self.state(id), State::Unknown | State::Stopped)
    }

    /// The settings in force for a party. Only a session has scopes of its own.
    pub fn scopes(&self, party: impl Into<Party>) -> Scopes<'_> {
        self.scopes_of(party.into().session().and_then(|id| self.session(id)))
    }

    pub(crate) fn scopes_of<'s>(&'s self, session: Option<&'s Session>) -> Scopes<'s> {
        Scopes {
            config: &self.config,
            session: session.map_or(&Policy::UNSET, |session| &session.policy),
            project: session.map_or(Policy::UNSET, Session::project_settings),
        }
    }
}
