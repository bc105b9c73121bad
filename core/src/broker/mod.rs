//! The broker: its storage, its tables, and the step that it runs for each input.

mod effect;
mod input;
mod invariants;
mod queries;
mod step;
pub(crate) mod tables;
mod updates;
mod world;

pub use self::effect::{Effect, Mail, Progress, Record, Reply, Route};
pub use self::input::{Incoming, Input, NewSession, ScreeningResult, Setup};
pub(crate) use self::step::Step;
pub use self::world::{Body, Lookup, World};

use self::tables::{
    BlockedStorage, BlockedTable, ContactStorage, ContactTable, ExchangeStorage, ExchangeTable,
    LandingStorage, LandingTable, MachineStorage, MachineTable, MailboxStorage, MailboxTable,
    SessionStorage, SessionTable, Tables,
};
use crate::model::{Config, Limit, Refusal, SessionId, Time, require};

/// The memory of a [`Broker`], at the size that its owner chooses. Unused slots are never touched,
/// so they cost no resident memory.
///
/// `MESSAGES` also covers the slots that are reserved for notes and replies: count four for each
/// message that is to wait at once, and twelve for each exchange. `CALLS` bounds the calls that are
/// blocked at once, and `CONTACTS` the pairs of sender and recipient whose burst has not refilled.
/// `SESSIONS` also covers the [proxies](crate::hosts) for other hosts' sessions.
/// With no `LANDINGS`, every `merge` is refused.
pub struct Storage<
    const MACHINES: usize,
    const SESSIONS: usize,
    const EXCHANGES: usize,
    const MESSAGES: usize,
    const CALLS: usize,
    const CONTACTS: usize,
    const LANDINGS: usize = 0,
> {
    machines: MachineStorage<MACHINES>,
    sessions: SessionStorage<SESSIONS>,
    exchanges: ExchangeStorage<EXCHANGES>,
    mailboxes: MailboxStorage<MESSAGES>,
    blocked: BlockedStorage<CALLS>,
    contacts: ContactStorage<CONTACTS>,
    landings: LandingStorage<LANDINGS>,
}

impl<
    const MACHINES: usize,
    const SESSIONS: usize,
    const EXCHANGES: usize,
    const MESSAGES: usize,
    const CALLS: usize,
    const CONTACTS: usize,
    const LANDINGS: usize,
> Storage<MACHINES, SESSIONS, EXCHANGES, MESSAGES, CALLS, CONTACTS, LANDINGS>
{
    /// Empty storage.
    #[expect(
        clippy::new_without_default,
        reason = "it is large, and best built in place as a constant"
    )]
    pub const fn new() -> Self {
        Self {
            machines: MachineStorage::new(),
            sessions: SessionStorage::new(),
            exchanges: ExchangeStorage::new(),
            mailboxes: MailboxStorage::new(),
            blocked: BlockedStorage::new(),
            contacts: ContactStorage::new(),
            landings: LandingStorage::new(),
        }
    }

    /// Creates an empty broker in this storage. Its ids begin at `next_id`, which must be above
    /// every id that was ever used, and below 2^48.
    pub fn broker(&mut self, next_id: u64) -> Broker<'_> {
        Broker {
            config: Config::default(),
            tables: Tables {
                machines: MachineTable::new(&mut self.machines),
                sessions: SessionTable::new(&mut self.sessions),
                exchanges: ExchangeTable::new(&mut self.exchanges),
                mailboxes: MailboxTable::new(&mut self.mailboxes),
                blocked: BlockedTable::new(&mut self.blocked),
                contacts: ContactTable::new(&mut self.contacts),
                landings: LandingTable::new(&mut self.landings),
            },
            next_id,
            deadline: Time::NEVER,
        }
    }
}

/// Every rule, and the live state that the rules need.
///
/// 1. Get one from [`Storage::broker`], and [`open`](Self::open) it with the stored records.
/// 2. Give it each [`Input`] with [`handle`](Self::handle). Commit what that stored before any of
///    its other effects gets out. If the commit fails, drop the broker and begin again.
/// 3. At its [`deadline`](Self::deadline), give it [`Input::Tick`].
///
/// An input changes records, and marks the sessions that it concerns as *dirty*. Each of those is
/// then *settled*: whatever its state now calls for is done, be it an answer to a blocked call, a
/// notice or a resume. This is level-triggered reconciliation: nothing depends on how the state
/// came about, so a broker that is opened after a crash settles every session and carries on.
pub struct Broker<'a> {
    config: Config,
    tables: Tables<'a>,
    next_id: u64,
    deadline: Time,
}

impl Broker<'_> {
    /// Loads the settings and the [live](Record::is_live) records, which must list sessions first.
    /// Fails if they do not fit the storage.
    pub fn open(
        &mut self,
        now: Time,
        setup: Setup<'_>,
        records: impl IntoIterator<Item = Record>,
        world: &mut dyn World,
    ) -> Result<(), Refusal> {
        let mut step = Step { broker: self, world, now };
        step.set_machines(setup.machines)?;
        for record in records {
            let fits = match record {
                Record::Session(session) => self.add_session(session, now),
                Record::Exchange(exchange) => self.add_exchange(exchange),
                Record::Envelope(envelope) => self.add_message(envelope),
                Record::Contact(contact) => self.set_contact(contact),
                Record::Landing(landing) => self.put_landing(landing),
            };
            require(fits, Limit::Capacity)?;
        }
        self.handle(now, Input::Configure(setup), world).map(drop)
    }

    /// Applies one input. `Run`, `Join` and a peer's listing return their session.
    ///
    /// A refused input has changed nothing, with one exception: approving a held message that may
    /// no longer pass rejects it. A call is never refused here, because its refusal is its reply.
    pub fn handle(
        &mut self,
        now: Time,
        input: Input<'_>,
        world: &mut dyn World,
    ) -> Result<Option<SessionId>, Refusal> {
        let mut step = Step { broker: self, world, now };
        let outcome = step.apply(input);
        while let Some(id) = step.broker.tables.sessions.pop_dirty() {
            step.settle(id);
        }
        outcome
    }

    /// The latest time for the next [`Input::Tick`]. An earlier one does no harm.
    pub fn deadline(&self) -> Option<Time> {
        Some(self.deadline).filter(|&deadline| deadline != Time::NEVER)
    }

    /// The lowest id that has not been used.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub(crate) fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    pub(crate) fn wake_at(&mut self, time: Time) {
        self.deadline = self.deadline.min(time);
    }
}
