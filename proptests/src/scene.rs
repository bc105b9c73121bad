//! A broker, its world and a clock.

use std::collections::BTreeMap;

use recado_core::wire::{Caller, Request};
use recado_core::{
    Broker, CallId, Config, Effect, Incoming, Input, Machine, MachineId, Reach, Refusal, Reply,
    Role, Screened, SessionId, Setup, Span, Storage, Time,
};
use self_cell::{MutBorrow, self_cell};

use crate::{Store, promises};

/// The host's own machine.
pub const LOCAL: MachineId = MachineId::LOCAL;
/// A machine that has a `start` command.
pub const VM: MachineId = MachineId(1);
/// A machine that has none.
pub const LAB: MachineId = MachineId(2);

/// How much storage the broker has.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// So little that every table fills.
    Small,
    /// Enough to meet the fixed limits first.
    Roomy,
}

enum Memory {
    Small(Box<Storage<4, 6, 3, 48, 4, 6>>),
    Roomy(Box<Storage<4, 48, 64, 1024, 64, 128>>),
}

self_cell! {
    struct Core {
        owner: MutBorrow<Memory>,
        #[covariant]
        dependent: Broker,
    }
}

impl Core {
    fn blank(size: Size, next_id: u64) -> Self {
        let memory = match size {
            Size::Small => Memory::Small(Box::new(Storage::new())),
            Size::Roomy => Memory::Roomy(Box::new(Storage::new())),
        };
        Self::new(MutBorrow::new(memory), |memory| match memory.borrow_mut() {
            Memory::Small(storage) => storage.broker(next_id),
            Memory::Roomy(storage) => storage.broker(next_id),
        })
    }
}

/// Names a call, to ask for its reply or to repeat it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    pub machine: MachineId,
    pub caller: Caller,
    pub id: CallId,
}

/// A host under test. Every input is checked against the `promises`.
pub struct Scene {
    core: Core,
    size: Size,
    pub store: Store,
    pub now: Time,
    /// The settings, as of the next [`configure`](Self::configure).
    pub config: Config,
    /// The machines, likewise.
    pub machines: Vec<Machine>,
    /// The verdict that comes along with each call. `None` takes the slow path.
    pub verdict: Option<Screened>,
    /// The calls whose callers wait for a reply.
    pub waiting: Vec<Ticket>,
    pub(crate) calls: u32,
    /// Where each reply is among the effects.
    replies: BTreeMap<CallId, usize>,
}

impl Default for Scene {
    fn default() -> Self {
        Self::new(Size::Roomy)
    }
}

impl Scene {
    /// A host with no sessions, whose local guest is connected.
    pub fn new(size: Size) -> Self {
        let machine = |(id, name): (MachineId, &str)| Machine {
            id,
            name: name.parse().expect("a name"),
            role: Role::Guest,
            reach: Reach::All,
            startable: id == VM,
        };
        let mut scene = Self {
            core: Core::blank(size, 1),
            size,
            store: Store::default(),
            now: Time(1_800_000_000_000),
            config: Config::default(),
            machines: [(LOCAL, "local"), (VM, "vm"), (LAB, "lab")].map(machine).into(),
            verdict: Some(Screened::default()),
            waiting: Vec::new(),
            calls: 0,
            replies: BTreeMap::new(),
        };
        scene.configure();
        scene.connect(LOCAL);
        scene
    }

    pub fn broker(&self) -> &Broker<'_> {
        self.core.borrow_dependent()
    }

    /// Gives the broker one input.
    pub fn input(&mut self, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        self.waiting.retain(|&ticket| !gives_up(ticket, input));
        if let Input::Call(Incoming { machine, caller, link, request, .. }) = input {
            let id = CallId { link, number: request.number };
            self.replies.remove(&id);
            self.waiting.push(Ticket { machine, caller, id });
        }
        self.step(|broker, now, store| broker.handle(now, input, store))
    }

    fn step<T>(&mut self, act: impl FnOnce(&mut Broker<'_>, Time, &mut Store) -> T) -> T {
        let mark = self.store.effects.len();
        let outcome = self.core.with_dependent_mut(|_, it| act(it, self.now, &mut self.store));
        promises::check_step(self.broker(), &self.store);
        for (index, effect) in self.store.effects[mark..].iter().enumerate() {
            if let Effect::Reply(machine, _, id, _) = effect {
                let awaited =
                    self.waiting.iter().position(|it| (it.machine, it.id) == (*machine, *id));
                self.waiting.remove(awaited.expect("a reply is to a call that waits for one"));
                self.replies.insert(*id, mark + index);
            }
        }
        outcome
    }

    /// Carries a call to the broker, as a guest would.
    pub fn carry(&mut self, ticket: Ticket, request: &Request<'_>, orphaned: bool) {
        let Ticket { machine, caller, id: CallId { link, .. } } = ticket;
        let incoming =
            Incoming { machine, caller, link, orphaned, request, screened: self.verdict };
        self.input(Input::Call(incoming)).expect("a call's refusal is its reply");
    }

    /// The reply to a call, once it has one.
    pub fn reply(&self, ticket: Ticket) -> Option<&Reply> {
        let effect = &self.store.effects[*self.replies.get(&ticket.id)?];
        if let Effect::Reply(.., reply) = effect { Some(reply) } else { None }
    }

    /// Forgets the effects, replies and rows so far, so that a long story does not slow down.
    pub(crate) fn turn_page(&mut self) {
        self.store.effects.clear();
        self.store.timeline.clear();
        self.replies.clear();
    }

    /// Puts [`config`](Self::config) and [`machines`](Self::machines) into force.
    pub fn configure(&mut self) {
        let machines = self.machines.clone();
        let setup = Setup { config: self.config, machines: &machines };
        self.input(Input::Configure(setup)).expect("the machines fit");
    }

    /// Lets time pass. The broker hears of it only at the deadlines that it names.
    pub fn pass(&mut self, span: Span) {
        let until = self.now + span;
        while let Some(deadline) = self.broker().deadline().filter(|&at| at <= until) {
            self.now = self.now.max(deadline);
            self.input(Input::Tick).expect("a tick is never refused");
            assert!(self.broker().deadline().is_none_or(|at| at > self.now), "the host would spin");
        }
        self.now = until;
    }

    /// Kills the host, and opens a new broker from the stored records. No guest is connected.
    pub fn crash(&mut self) {
        self.reopen(self.broker().next_id());
    }

    /// Has ids go on from here, so that they differ from another host's.
    pub(crate) fn skip_ids(&mut self, next_id: u64) {
        self.reopen(next_id);
        self.connect(LOCAL);
    }

    fn reopen(&mut self, next_id: u64) {
        self.core = Core::blank(self.size, next_id);
        self.waiting.clear();
        let (config, machines) = (self.config, self.machines.clone());
        self.step(|broker, now, store| {
            broker.open(now, Setup { config, machines: &machines }, store.records.live(), store)
        })
        .expect("what fitted before fits again");
    }
}

/// Whether this input means that nobody waits for a call any more. The operator's direct calls
/// outlast the guest's link.
fn gives_up(ticket: Ticket, input: Input<'_>) -> bool {
    match input {
        Input::Call(it) => ticket.id == CallId { link: it.link, number: it.request.number },
        Input::Abandon(machine, caller, id) => ticket == Ticket { machine, caller, id },
        Input::Closed(machine, caller, link) => {
            (ticket.machine, ticket.caller, ticket.id.link) == (machine, caller, link)
        }
        Input::Connected(machine) | Input::Disconnected(machine) => {
            ticket.machine == machine
                && (machine, ticket.caller, ticket.id.link)
                    != (LOCAL, Caller::Operator, CallId::DIRECT)
        }
        Input::Configure(setup) => setup.machines.iter().all(|it| it.id != ticket.machine),
        _ => false,
    }
}
