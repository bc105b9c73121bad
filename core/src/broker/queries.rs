//! Read access to the tables, including the look-ups that join two of them.

use core::ops::Deref;

use crate::broker::tables::{
    BlockedCall, CallList, CallerState, ContactList, End, ExchangeLists, Mailbox, MailboxEntry,
    SessionEntry, Tables, weight,
};
use crate::broker::{Broker, Lookup, World};
use crate::model::{
    Activity, CallId, Config, Connection, Contact, Envelope, Exchange, ExchangeId, Landing,
    LandingId, Life, Machine, MachineId, MachineRole, MessageId, MessageState, Obstacle, Party,
    Policy, Presence, Refusal, Scopes, Session, SessionId, State, Time,
};

/// A session that is borrowed from the table, or was read from the archive.
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
pub(crate) enum SessionRef<'b> {
    Live(&'b Session),
    Archived(Session),
}

impl Deref for SessionRef<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        match self {
            Self::Live(session) => session,
            Self::Archived(session) => session,
        }
    }
}

impl<'a> Broker<'a> {
    pub(crate) fn tables(&self) -> &Tables<'a> {
        &self.tables
    }

    pub(crate) fn config(&self) -> &Config {
        &self.config
    }
}

/// Sessions.
impl Broker<'_> {
    pub(crate) fn entry(&self, id: SessionId) -> Option<&SessionEntry> {
        self.tables.sessions.get(id)
    }

    /// The proxy for the session that has `remote_id` on `host`.
    pub fn proxy_of(&self, host: MachineId, remote_id: SessionId) -> Option<&Session> {
        self.tables.sessions.proxy_of(host, remote_id)
    }

    /// An unarchived session.
    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.entry(id).map(SessionEntry::session)
    }

    pub(crate) fn live_or_archived(
        &self,
        id: SessionId,
        world: &mut dyn World,
    ) -> Option<SessionRef<'_>> {
        let archived = || world.archived(Lookup::Id(id)).map(SessionRef::Archived);
        self.session(id).map(SessionRef::Live).or_else(archived)
    }

    /// Every unarchived session of this host that is no longer only planned, oldest first.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> + Clone {
        let sessions = self.tables.sessions.iter().map(SessionEntry::session);
        sessions.filter(|session| session.life != Life::Planned && session.remote_id.is_none())
    }

    /// The state of a session.
    pub fn state(&self, id: SessionId) -> State {
        let Some(entry) = self.entry(id) else { return State::Archived };
        if entry.session().remote_id.is_some() {
            let linked = self.connection(entry.session().machine) == Connection::Connected;
            let gone = entry.proxy.state() == State::Archived;
            return if linked || gone { entry.proxy.state() } else { State::Unreachable };
        }
        let obstacle = entry.agent.presence().and_then(|presence| presence.obstacle);
        match (entry.session().life, entry.agent.presence().map(|presence| presence.activity)) {
            (Life::Archived, _) => State::Archived,
            (Life::Ended | Life::Lost | Life::NoCredentials, _) => State::Ended,
            (Life::Planned | Life::Starting, _) => State::Starting,
            (Life::Running, None) => State::Unreachable,
            (Life::Running, _) if obstacle == Some(Obstacle::Stopped) => State::Stopped,
            (Life::Running, Some(Activity::Dialog)) => State::Dialog,
            (Life::Running, _) if entry.is_blocked() => State::Waiting,
            (Life::Running, Some(Activity::Starting)) => State::Starting,
            (Life::Running, Some(Activity::Idle)) if obstacle == Some(Obstacle::Unrecognised) => {
                State::Unknown
            }
            (Life::Running, Some(Activity::Idle)) => State::Idle,
            (Life::Running, Some(Activity::Busy)) => State::Busy,
        }
    }

    /// When a running session's agent last changed what it is doing, as far as this broker has seen.
    pub fn active_at(&self, id: SessionId) -> Option<Time> {
        let agent = &self.entry(id)?.agent;
        agent.presence().map(|_| agent.active_at())
    }

    /// The guest's last report about a session, while that guest is connected.
    pub fn presence(&self, id: SessionId) -> Option<Presence> {
        self.entry(id)?.agent.presence()
    }

    /// Whether a message would get a notice to a session without a person's help: now, at the end
    /// of its turn, or by resuming it.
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

/// Machines.
impl Broker<'_> {
    /// A machine that is in the settings.
    pub fn machine(&self, id: MachineId) -> Option<&Machine> {
        self.tables.machines.get(id)
    }

    /// Every machine that a guest of this host serves.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.tables.machines.iter().filter(|it| it.role == MachineRole::Guest)
    }

    /// Every peer host: those that this host mirrors, and those that mirror it.
    pub fn hosts(&self) -> impl Iterator<Item = &Machine> {
        self.tables.machines.iter().filter(|it| it.role != MachineRole::Guest)
    }

    /// The state of a machine's link.
    pub fn connection(&self, id: MachineId) -> Connection {
        self.tables.machines.connection(id)
    }

    pub(crate) fn disconnected_since(&self, id: MachineId) -> Option<Time> {
        self.tables.machines.disconnected_since(id)
    }

    /// A machine's role. One that is no longer in the settings counts as a guest's.
    pub fn role(&self, id: MachineId) -> MachineRole {
        self.machine(id).map_or(MachineRole::Guest, |machine| machine.role)
    }

    pub(crate) fn is_host(&self, id: MachineId) -> bool {
        id != MachineId::LOCAL && self.role(id) != MachineRole::Guest
    }

    /// Whether a machine has a link, even one that has not finished its sync.
    pub(crate) fn is_linked(&self, id: MachineId) -> bool {
        matches!(self.connection(id), Connection::Connecting | Connection::Connected)
    }

    /// The machine with this name, in any letter case.
    pub fn machine_named(&self, name: &str) -> Result<MachineId, Refusal> {
        let machine = self.machines().find(|machine| machine.name.is(name.trim()));
        machine.map(|machine| machine.id).ok_or(Refusal::UnknownMachine)
    }

    /// The machine that a party is on; `None` for an archived session.
    pub fn machine_of(&self, party: Party) -> Option<MachineId> {
        match party {
            Party::Session(id) => self.session(id).map(|session| session.machine),
            Party::Script(machine) => Some(machine),
            Party::Operator | Party::Recado => Some(MachineId::LOCAL),
        }
    }
}

/// Exchanges.
impl Broker<'_> {
    /// An open exchange.
    pub fn exchange(&self, id: ExchangeId) -> Option<&Exchange> {
        self.tables.exchanges.get(id)
    }

    /// Every open exchange, oldest first.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.tables.exchanges.iter()
    }

    pub(crate) fn asked_by(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        self.exchanges_at(id, End::Asker)
    }

    pub(crate) fn worked_by(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        self.exchanges_at(id, End::Worker)
    }

    fn exchanges_at(&self, id: SessionId, end: End) -> impl Iterator<Item = &Exchange> + Clone {
        let lists = self.entry(id).map_or(&ExchangeLists::EMPTY, |entry| &entry.exchanges);
        self.tables.exchanges.linked(lists, end)
    }
}

/// Landings.
impl Broker<'_> {
    /// An unfinished landing.
    pub fn landing(&self, id: LandingId) -> Option<&Landing> {
        self.tables.landings.get(id)
    }

    /// Every unfinished landing, oldest first.
    pub fn landings(&self) -> impl Iterator<Item = &Landing> + Clone {
        self.tables.landings.iter()
    }

    /// The unfinished landing of a session's branch. There is at most one.
    pub fn landing_of(&self, author: SessionId) -> Option<&Landing> {
        self.landings().find(|landing| landing.work.author == author)
    }
}

/// Messages.
impl Broker<'_> {
    /// The live messages to a session, oldest first, including those that it may not see yet.
    pub fn mailbox(&self, id: SessionId) -> impl Iterator<Item = &Envelope> + Clone {
        self.mailbox_entries(id).map(|entry| &entry.envelope)
    }

    /// The messages that a session can read, oldest first.
    pub fn unread(&self, id: SessionId) -> impl Iterator<Item = &Envelope> + Clone {
        self.mailbox(id).filter(|envelope| envelope.state == MessageState::Unread)
    }

    /// Every live message.
    pub fn envelopes(&self) -> impl Iterator<Item = &Envelope> {
        let Tables { sessions, mailboxes, .. } = &self.tables;
        sessions.iter().flat_map(|it| mailboxes.iter(&it.mailbox)).map(|entry| &entry.envelope)
    }

    pub(crate) fn mailbox_entries(
        &self,
        id: SessionId,
    ) -> impl Iterator<Item = &MailboxEntry> + Clone {
        self.tables.mailboxes.iter(self.entry(id).map_or(&Mailbox::EMPTY, |entry| &entry.mailbox))
    }

    pub(crate) fn mailbox_entry(&self, to: SessionId, id: MessageId) -> Option<&MailboxEntry> {
        self.mailbox_entries(to).find(|entry| entry.envelope.id == id)
    }

    pub(crate) fn envelope(&self, to: SessionId, id: MessageId) -> Option<Envelope> {
        self.mailbox_entry(to, id).map(|entry| entry.envelope)
    }

    /// The total [`weight`] of the messages from a machine, by a scan of every mailbox.
    pub(super) fn count_load(&self, machine: MachineId) -> usize {
        self.envelopes().filter(|envelope| envelope.origin == machine).map(weight).sum()
    }
}

/// Callers.
impl Broker<'_> {
    /// A session's own caller state, or the one that a script or the operator shares with its machine.
    pub(crate) fn caller(&self, party: Party) -> Option<&CallerState> {
        match party {
            Party::Session(id) => self.entry(id).map(|entry| &entry.caller),
            _ => self.tables.machines.caller(self.machine_of(party)?),
        }
    }

    /// Whether a call has yet to be answered.
    pub fn is_waiting(&self, party: Party, call: CallId) -> bool {
        self.blocked(party).any(|blocked| blocked.call == call)
    }

    pub(crate) fn call_list(&self, party: Party) -> &CallList {
        self.caller(party).map_or(&CallList::EMPTY, |caller| &caller.calls)
    }

    pub(crate) fn blocked(&self, party: Party) -> impl Iterator<Item = &BlockedCall> {
        self.tables.blocked.iter(self.call_list(party), party)
    }

    pub(crate) fn contact_list(&self, party: Party) -> &ContactList {
        self.caller(party).map_or(&ContactList::EMPTY, |caller| &caller.contacts)
    }

    pub(crate) fn contacts_of(&self, party: Party) -> impl Iterator<Item = &Contact> {
        self.tables.contacts.iter(self.contact_list(party))
    }
}
