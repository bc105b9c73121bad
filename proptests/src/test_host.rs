//! A host for tests: a broker, its world and a clock.

use std::collections::BTreeMap;

use recado_core::wire::{Caller, Request};
use recado_core::{
    Broker, CallId, Config, Effect, Incoming, Input, Machine, MachineId, MachineRole, Reach,
    Refusal, Reply, ScreeningResult, SessionId, Setup, Span, Storage, Time, World,
};
use self_cell::{MutBorrow, self_cell};

use crate::conformance::Shadow;
use crate::{MemoryWorld, promises};

/// The host's own machine.
pub const LOCAL: MachineId = MachineId::LOCAL;
/// A machine that has a `start` command.
pub const VM: MachineId = MachineId(1);
/// A machine that has no `start` command.
pub const LAB: MachineId = MachineId(2);

/// How much storage the broker has.
#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// So little that every table fills.
    Small,
    /// Enough that the fixed limits are reached first.
    Large,
}

enum AnyStorage {
    Small(Box<Storage<4, 6, 3, 48, 4, 6, 2>>),
    Large(Box<Storage<4, 48, 64, 1024, 64, 128, 16>>),
}

self_cell! {
    struct OwnedBroker {
        owner: MutBorrow<AnyStorage>,
        #[covariant]
        dependent: Broker,
    }
}

impl OwnedBroker {
    fn blank(size: Size, next_id: u64) -> Self {
        let memory = match size {
            Size::Small => AnyStorage::Small(Box::new(Storage::new())),
            Size::Large => AnyStorage::Large(Box::new(Storage::new())),
        };
        Self::new(MutBorrow::new(memory), |memory| match memory.borrow_mut() {
            AnyStorage::Small(storage) => storage.broker(next_id),
            AnyStorage::Large(storage) => storage.broker(next_id),
        })
    }
}

/// Identifies a call, so that a test can ask for its reply or repeat it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallHandle {
    pub machine: MachineId,
    pub caller: Caller,
    pub id: CallId,
}

/// A host under test. Every input is checked against the `promises`.
pub struct TestHost {
    core: OwnedBroker,
    size: Size,
    pub store: MemoryWorld,
    pub now: Time,
    /// The settings, as of the next [`configure`](Self::configure).
    pub config: Config,
    /// The machines, as of the next [`configure`](Self::configure).
    pub machines: Vec<Machine>,
    /// The screening result that comes with each call. `None` makes the broker ask for screening.
    pub screening: Option<ScreeningResult>,
    /// The calls whose callers wait for a reply.
    pub waiting: Vec<CallHandle>,
    pub(crate) calls: u32,
    /// A second world, whose answers are compared with those of `store`.
    pub(crate) shadow: Option<Shadow>,
    /// The index of each reply among the effects.
    replies: BTreeMap<CallId, usize>,
}

impl Default for TestHost {
    fn default() -> Self {
        Self::new(Size::Large)
    }
}

impl TestHost {
    /// A host with no sessions, whose local guest is connected.
    pub fn new(size: Size) -> Self {
        let machine = |(id, name): (MachineId, &str)| Machine {
            id,
            name: name.parse().expect("a name"),
            role: MachineRole::Guest,
            reach: Reach::All,
            startable: id == VM,
        };
        let mut host = Self {
            core: OwnedBroker::blank(size, 1),
            size,
            store: MemoryWorld::default(),
            now: Time(1_800_000_000_000),
            config: Config::default(),
            machines: [(LOCAL, "local"), (VM, "vm"), (LAB, "lab")].map(machine).into(),
            screening: Some(ScreeningResult::default()),
            waiting: Vec::new(),
            calls: 0,
            shadow: None,
            replies: BTreeMap::new(),
        };
        host.configure();
        host.connect(LOCAL);
        host
    }

    pub fn broker(&self) -> &Broker<'_> {
        self.core.borrow_dependent()
    }

    /// Gives the broker one input.
    pub fn input(&mut self, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        self.waiting.retain(|&handle| !gives_up(handle, input));
        if let Input::Call(Incoming { machine, caller, link, request, .. }) = input {
            let id = CallId { link, number: request.number };
            self.replies.remove(&id);
            self.waiting.push(CallHandle { machine, caller, id });
        }
        self.step(|broker, now, store| broker.handle(now, input, store))
    }

    fn step<T>(&mut self, act: impl FnOnce(&mut Broker<'_>, Time, &mut dyn World) -> T) -> T {
        let mark = self.store.effects.len();
        let run =
            |world: &mut dyn World| self.core.with_dependent_mut(|_, it| act(it, self.now, world));
        let outcome = match &mut self.shadow {
            Some(shadow) => shadow.step(&mut self.store, &self.machines, self.now, run),
            None => run(&mut self.store),
        };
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

    /// Passes a call to the broker, as a guest would.
    pub fn send_call(&mut self, handle: CallHandle, request: &Request<'_>, orphaned: bool) {
        let CallHandle { machine, caller, id: CallId { link, .. } } = handle;
        let incoming =
            Incoming { machine, caller, link, orphaned, request, screened: self.screening };
        self.input(Input::Call(incoming)).expect("a call's refusal is its reply");
    }

    /// The reply to a call, once it has one.
    pub fn reply(&self, handle: CallHandle) -> Option<&Reply> {
        let effect = &self.store.effects[*self.replies.get(&handle.id)?];
        if let Effect::Reply(.., reply) = effect { Some(reply) } else { None }
    }

    /// Clears the effects, replies and rows so far, so that a long run does not slow down.
    pub(crate) fn clear_logs(&mut self) {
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

    /// Advances the clock. The broker gets a tick only at the deadlines that it names.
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

    /// Makes ids continue from `next_id`, so that they differ from another host's.
    pub(crate) fn skip_ids(&mut self, next_id: u64) {
        self.reopen(next_id);
        self.connect(LOCAL);
    }

    fn reopen(&mut self, next_id: u64) {
        self.core = OwnedBroker::blank(self.size, next_id);
        self.waiting.clear();
        let (config, machines, records) =
            (self.config, self.machines.clone(), self.store.records.live());
        self.step(|broker, now, store| {
            broker.open(now, Setup { config, machines: &machines }, records, store)
        })
        .expect("what fitted before fits again");
    }
}

/// Whether this input means that nobody waits for a call any more. The operator's direct calls
/// outlive the guest's link.
fn gives_up(handle: CallHandle, input: Input<'_>) -> bool {
    match input {
        Input::Call(it) => handle.id == CallId { link: it.link, number: it.request.number },
        Input::Abandon(machine, caller, id) => handle == CallHandle { machine, caller, id },
        Input::Closed(machine, caller, link) => {
            (handle.machine, handle.caller, handle.id.link) == (machine, caller, link)
        }
        Input::Connected(machine) | Input::Disconnected(machine) => {
            handle.machine == machine
                && (machine, handle.caller, handle.id.link)
                    != (LOCAL, Caller::Operator, CallId::DIRECT)
        }
        Input::Configure(setup) => setup.machines.iter().all(|it| it.id != handle.machine),
        _ => false,
    }
}
