//! The broker: its tables, and the shape of one step.

use heapless::Vec;

use crate::blocked::Blocked;
use crate::directory::Entry;
use crate::machine::Berth;
use crate::mailbox::Slip;
use crate::refusal::require;
use crate::room::Load;
use crate::session::Seat;
use crate::table::{Node, Pool, Table};
use crate::time::Alarm;
use crate::{
    Config, Contact, Effect, Exchange, ExchangeId, Input, Limit, Record, Refusal, SessionId, Setup,
    Time, World,
};

/// The memory of a [`Broker`], at the size that its owner chooses. What is not used is not touched.
///
/// `MESSAGES` also covers the room that is set aside for notes and replies: count four for each
/// message that is to wait at once, and twelve for each exchange. `CALLS` bounds the calls that are
/// blocked at once, and `CONTACTS` the pairs of sender and recipient whose brakes have not run out.
/// `SESSIONS` also covers the [stand-ins](crate::hosts) for other hosts' sessions.
pub struct Storage<
    const MACHINES: usize,
    const SESSIONS: usize,
    const EXCHANGES: usize,
    const MESSAGES: usize,
    const CALLS: usize,
    const CONTACTS: usize,
> {
    berths: Vec<Berth, MACHINES>,
    seats: Vec<Seat, SESSIONS>,
    names: Vec<Entry, SESSIONS>,
    nicknames: Vec<Entry, SESSIONS>,
    originals: Vec<Entry, SESSIONS>,
    exchanges: Vec<Exchange, EXCHANGES>,
    asking: Vec<Node<ExchangeId>, EXCHANGES>,
    working: Vec<Node<ExchangeId>, EXCHANGES>,
    slips: Vec<Node<Slip>, MESSAGES>,
    calls: Vec<Node<Blocked>, CALLS>,
    contacts: Vec<Node<Contact>, CONTACTS>,
}

impl<const A: usize, const B: usize, const C: usize, const D: usize, const E: usize, const F: usize>
    Storage<A, B, C, D, E, F>
{
    /// Empty storage.
    #[expect(
        clippy::new_without_default,
        reason = "it is large, and best built in place as a constant"
    )]
    pub const fn new() -> Self {
        Self {
            berths: Vec::new(),
            seats: Vec::new(),
            names: Vec::new(),
            nicknames: Vec::new(),
            originals: Vec::new(),
            exchanges: Vec::new(),
            asking: Vec::new(),
            working: Vec::new(),
            slips: Vec::new(),
            calls: Vec::new(),
            contacts: Vec::new(),
        }
    }

    /// A broker that knows nothing yet, in this storage. Its ids begin at `next_id`, which must lie
    /// above every id that was ever used and below 2^48.
    pub fn broker(&mut self, next_id: u64) -> Broker<'_> {
        Broker {
            config: Config::default(),
            berths: Table::new(&mut self.berths),
            seats: Table::new(&mut self.seats),
            names: Table::new(&mut self.names),
            nicknames: Table::new(&mut self.nicknames),
            originals: Table::new(&mut self.originals),
            exchanges: Table::new(&mut self.exchanges),
            asking: Pool::new(&mut self.asking),
            working: Pool::new(&mut self.working),
            slips: Pool::new(&mut self.slips),
            calls: Pool::new(&mut self.calls),
            contacts: Pool::new(&mut self.contacts),
            load: Load::default(),
            next_id,
            unsettled: None,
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
/// An input changes records, and marks the sessions that it touched. Each of those is then
/// *settled*: whatever its state now calls for is done, be it an answer to a blocked call, a notice
/// or a resume. Nothing depends on how the state came about, so a broker that is opened after a
/// crash settles every session and carries on.
pub struct Broker<'a> {
    pub(crate) config: Config,
    pub(crate) berths: Table<'a, Berth>,
    pub(crate) seats: Table<'a, Seat>,
    pub(crate) names: Table<'a, Entry>,
    pub(crate) nicknames: Table<'a, Entry>,
    pub(crate) originals: Table<'a, Entry>,
    pub(crate) exchanges: Table<'a, Exchange>,
    pub(crate) asking: Pool<'a, ExchangeId>,
    pub(crate) working: Pool<'a, ExchangeId>,
    pub(crate) slips: Pool<'a, Slip>,
    pub(crate) calls: Pool<'a, Blocked>,
    pub(crate) contacts: Pool<'a, Contact>,
    pub(crate) load: Load,
    pub(crate) next_id: u64,
    /// The top of the stack of sessions that wait to be settled.
    pub(crate) unsettled: Option<SessionId>,
    deadline: Time,
}

impl Broker<'_> {
    /// Takes the settings and the [live](Record::is_live) records, sessions first. It fails if they
    /// do not fit the storage.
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
                Record::Session(session) => self.seat(session, now),
                Record::Exchange(exchange) => self.add_exchange(exchange),
                Record::Envelope(envelope) => self.file(envelope),
                Record::Contact(contact) => self.set_contact(contact),
            };
            require(fits, Limit::Room)?;
        }
        self.handle(now, Input::Configure(setup), world).map(drop)
    }

    /// Applies one input. `Run`, `Join` and a listing give their session. A refused input has changed
    /// nothing, except that a held message which may no longer pass is turned down when it is approved. A
    /// call is never refused here: its refusal is its reply.
    pub fn handle(
        &mut self,
        now: Time,
        input: Input<'_>,
        world: &mut dyn World,
    ) -> Result<Option<SessionId>, Refusal> {
        let mut step = Step { broker: self, world, now };
        let outcome = step.apply(input);
        while let Some(id) = step.broker.next_unsettled() {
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

    /// Has a session settled before this step ends.
    pub(crate) fn touch(&mut self, id: SessionId) {
        if let Some(seat) = self.seats.get_mut(id).filter(|seat| seat.unsettled.is_none()) {
            seat.unsettled = Some(self.unsettled.replace(id));
        }
    }

    /// Takes a session that is about to go off the stack of those that wait.
    pub(crate) fn untouch(&mut self, id: SessionId) {
        let Some(behind) = self.seats.get_mut(id).and_then(|seat| seat.unsettled.take()) else {
            return;
        };
        match self.seats.rows_mut().iter_mut().find(|seat| seat.unsettled == Some(Some(id))) {
            Some(ahead) => ahead.unsettled = Some(behind),
            None => self.unsettled = behind,
        }
    }

    fn next_unsettled(&mut self) -> Option<SessionId> {
        let id = self.unsettled?;
        self.unsettled = self.seats.get_mut(id)?.unsettled.take()?;
        Some(id)
    }

    pub(crate) fn wake_at(&mut self, time: Time) {
        self.deadline = self.deadline.min(time);
    }
}

/// A broker at work on one input. Each module adds its rules to this.
pub(crate) struct Step<'s, 'a> {
    pub broker: &'s mut Broker<'a>,
    pub world: &'s mut dyn World,
    pub now: Time,
}

impl Step<'_, '_> {
    fn apply(&mut self, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        match input {
            Input::Tick => self.tick(),
            Input::Configure(setup) => self.configure(setup)?,
            Input::Call(incoming) => self.call(incoming),
            Input::Abandon(machine, caller, id) => self.hang_up(machine, caller, |call| call == id),
            Input::Closed(machine, caller, link) => {
                self.hang_up(machine, caller, |call| call.link == link)
            }
            Input::Screened(to, id, verdict) => self.on_screened(to, id, verdict),
            Input::Copied(to, id) => self.on_copied(to, id),
            Input::Failed(to, id, code) => self.on_failed(to, id, code),
            Input::Connected(machine) => self.connected(machine),
            Input::RollCalled(machine) => self.roll_called(machine),
            Input::Disconnected(machine) => self.disconnected(machine),
            Input::StartFailed(machine, cause) => self.start_failed(machine, cause),
            Input::Heard(host, tidings, screened) => return self.heard(host, tidings, screened),
            Input::Report(machine, id, report) => self.report(machine, id, report)?,
            Input::Project(machine, id, policy) => self.set_project(machine, id, policy)?,
            Input::Join(opening, conversation) => {
                return self.join(opening, conversation).map(Some);
            }
            Input::Run(opening) => return self.run(opening).map(Some),
            Input::Name(id, nickname) => self.rename(id, nickname)?,
            Input::Resume(id) => self.resume(id)?,
            Input::Archive(id) => self.archive_by_hand(id)?,
            Input::Restore(id) => self.restore(id)?,
            Input::Set(id, policy) => self.set_policy(id, policy)?,
            Input::SetAccess(id, access) => self.set_access(id, access)?,
            Input::Approve { message, always } => self.approve(message, always)?,
            Input::Overrule { message, call, always } => self.overrule(message, call, always)?,
            Input::Deny(message) => self.deny(message)?,
        }
        Ok(None)
    }

    fn configure(&mut self, setup: Setup<'_>) -> Result<(), Refusal> {
        self.set_machines(setup.machines)?;
        self.broker.config = setup.config;
        self.archive_strays();
        self.enforce_reach();
        self.review_holds();
        self.touch_all();
        Ok(())
    }

    fn tick(&mut self) {
        let mut alarm = Alarm::new(self.now);
        self.each_seat(|seat| alarm.rings(seat.due), |step, id| step.broker.touch(id));
        self.sum_up_scripts(&mut alarm);
        self.broker.deadline = alarm.next;
    }

    /// Does all that a session's state calls for, and notes when time alone will change that.
    fn settle(&mut self, id: SessionId) {
        let mut alarm = Alarm::new(self.now);
        self.advance_transit(id, &mut alarm);
        let own = self.broker.host_of(id.into()).is_none();
        if own {
            self.recall_loans(id, &mut alarm);
            self.serve_blocked(id, &mut alarm);
            self.lapse_requests(id, &mut alarm);
            self.chase_deliveries(id, &mut alarm);
            self.wake(id, &mut alarm);
            self.continue_work(id, &mut alarm);
        } else {
            self.lapse_requests(id, &mut alarm);
            self.tell_of_lost_link(id, &mut alarm);
            self.inquire_again(id, &mut alarm);
        }
        self.tell_of_halts(id, &mut alarm);
        self.update_needs(id, &mut alarm);
        self.sum_up_refusals(id.into(), &mut alarm);
        if own {
            self.archive_if_stale(id, &mut alarm);
        } else {
            self.archive_if_spent(id, &mut alarm);
        }
        if let Some(seat) = self.broker.seats.get_mut(id) {
            seat.due = alarm.next;
            self.broker.wake_at(alarm.next);
        }
    }

    /// Visits the sessions that fit, oldest first. A visit may add and remove sessions.
    pub fn each_seat(
        &mut self,
        mut fits: impl FnMut(&Seat) -> bool,
        mut visit: impl FnMut(&mut Self, SessionId),
    ) {
        let mut next = SessionId(0);
        while let Some(seat) = self.broker.seats.from(next).iter().find(|seat| fits(seat)) {
            let id = seat.session.id;
            visit(self, id);
            next = SessionId(id.0 + 1);
        }
    }

    pub fn touch_all(&mut self) {
        self.each_seat(|_| true, |step, id| step.broker.touch(id));
    }

    pub fn emit(&mut self, effect: Effect<'_>) {
        self.world.apply(effect);
    }
}
