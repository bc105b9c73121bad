//! A deterministic simulation of the whole system from one seed: two real brokers, real links and
//! real frames, among simulated agents, guests, disks and clocks.
//!
//! ```text
//! agent ─ Link ─ guest ═══ near host ═══ far host ═══ guest ─ Link ─ agent
//! ```
//!
//! A *step* is one input to a broker, and each step is checked. A broken promise is a panic.
//!
//! | module | its part |
//! |---|---|
//! | `run` | from a seed to actions, and from a failure to the fewest actions that show it |
//! | `agents`, `operator` | what agents and people do |
//! | `shim`, `guest`, `tunnel`, `jobs` | the simulated processes and connections |
//! | `landings` | repositories, and the steps that git carries out in them |
//! | `teams`, `prompts` | groups, delegations that wait for others, and permission prompts |
//! | `faults` | crashes, lost links and clock jumps, and the quiet period after them |
//! | `model` | the documented rules, in code that shares nothing with core |
//! | `checker`, `final_checks` | the promises after each step, and at the end |
//! | `privileges` | the promise that no session gets more than the operator gave |
//! | `loops` | teams that never stop by themselves, and a lead that must never be stopped |
//! | `coverage` | which states the runs have reached |

mod agents;
mod checker;
mod coverage;
mod faults;
mod final_checks;
mod guest;
mod jobs;
mod landings;
mod loops;
mod model;
mod operator;
mod privileges;
mod prompts;
mod run;
mod shim;
mod teams;
mod tunnel;

use recado_core::{
    Effect, Input, Machine, MachineId, MachineRole, Reach, Refusal, SessionId, Span, Time,
};

use self::checker::Checker;
pub use self::coverage::Coverage;
use self::guest::Guest;
use self::jobs::Job;
use self::landings::Repositories;
pub use self::loops::{honest_lead, runaway_team};
pub use self::prompts::prompt_opened;
pub use self::run::Run;
use self::tunnel::Tunnel;
use crate::{LAB, LOCAL, SeededRng, Size, TestHost, VM};

/// One of the two hosts.
type Side = usize;
const NEAR: Side = 0;
const FAR: Side = 1;

/// Each host's own machines.
const MACHINES: [MachineId; 3] = [LOCAL, VM, LAB];
/// The peer's machine id, at either end.
const PEER: MachineId = MachineId(3);

/// A host and its machines.
struct SimHost {
    host: TestHost,
    guests: [Guest; 3],
    /// The screening and copy jobs that are in progress.
    jobs: Vec<Job>,
    repositories: Repositories,
    checker: Checker,
}

impl SimHost {
    fn new(side: Side, size: Size) -> Self {
        let mut host = TestHost::new(size);
        let (name, role) = [("build", MachineRole::Far), ("laptop", MachineRole::Near)][side];
        let name = name.parse().expect("a name");
        host.machines.push(Machine { id: PEER, name, role, reach: Reach::All, startable: false });
        host.crash();
        let guests = MACHINES.map(Guest::new);
        Self {
            host,
            guests,
            jobs: Vec::new(),
            repositories: Repositories::default(),
            checker: Checker::new(side),
        }
    }

    fn guest(&mut self, machine: MachineId) -> &mut Guest {
        &mut self.guests[usize::from(machine.0)]
    }
}

struct Simulation<'t> {
    nodes: [SimHost; 2],
    tunnel: Tunnel,
    /// The current action's generator.
    rng: SeededRng,
    /// The time that has really passed, whatever the hosts' clocks say.
    clock: Time,
    /// A counter for the link ids of shims, and the tokens of prompts.
    shims: u64,
    /// Whether faults have stopped.
    faults_off: bool,
    /// Whether each step is printed.
    traced: bool,
    /// Whether clock jumps are left out.
    steady_clocks: bool,
    coverage: &'t mut Coverage,
}

impl<'t> Simulation<'t> {
    fn new(sizes: [Size; 2], rng: SeededRng, coverage: &'t mut Coverage) -> Self {
        let nodes = [NEAR, FAR].map(|side| SimHost::new(side, sizes[side]));
        let (tunnel, clock) = Default::default();
        Self {
            nodes,
            tunnel,
            rng,
            clock,
            shims: 0,
            faults_off: true,
            traced: false,
            steady_clocks: false,
            coverage,
        }
    }

    /// Decides whether to inject a fault: one time in `one_in`, until faults are turned off.
    fn fault(&mut self, one_in: usize) -> bool {
        !self.faults_off && self.rng.one_in(one_in)
    }

    /// Gives a host one input, and checks the step.
    fn step(&mut self, side: Side, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        self.trace(side, format_args!("{input:?}"));
        let SimHost { host, checker, .. } = &mut self.nodes[side];
        host.clear_logs();
        checker.before(host, input);
        let outcome = host.input(input);
        self.commit(side, input);
        outcome
    }

    /// Checks the step that a broker has just run, and routes its effects.
    fn commit(&mut self, side: Side, input: Input<'_>) {
        for effect in self.nodes[side].host.store.effects.iter().filter(|_| self.traced) {
            self.trace(side, format_args!("    {effect:?}"));
        }
        let [node, other] = self.nodes.get_disjoint_mut([side, 1 - side]).expect("two sides");
        let SimHost { host, guests, jobs, repositories, checker } = node;
        repositories.follow(host, input);
        checker.after(host, input, (&other.host, &mut other.checker));
        self.coverage.step(&host.store.effects);
        for effect in &host.store.effects {
            match *effect {
                Effect::Reply(machine, ..)
                | Effect::Launch { machine, .. }
                | Effect::Order(machine, ..)
                | Effect::Start(machine) => guests[usize::from(machine.0)].pass_on(effect),
                Effect::Forward(..) | Effect::TellPeer(..) => {
                    self.tunnel.pass_on(side, effect, &host.store)
                }
                Effect::Screen(envelope) => jobs.push(Job { envelope, route: None }),
                Effect::Copy(envelope, route) => jobs.push(Job { envelope, route: Some(route) }),
                Effect::Discard(envelope) => jobs.retain(|job| job.envelope.id != envelope.id),
                _ => {}
            }
        }
    }

    /// Advances time, with a tick at each deadline on the way.
    fn pass(&mut self, span: Span) {
        let until = self.clock + span;
        loop {
            let pause = self.next_deadline().min(until - self.clock);
            self.clock = self.clock + pause;
            self.nodes.iter_mut().for_each(|node| node.host.now = node.host.now + pause);
            for side in [NEAR, FAR] {
                let due = |it: &TestHost| it.broker().deadline().is_some_and(|at| at <= it.now);
                if due(&self.nodes[side].host) {
                    _ = self.step(side, Input::Tick);
                    assert!(!due(&self.nodes[side].host), "the host would spin");
                }
            }
            if self.clock == until {
                return;
            }
        }
    }

    /// How long until either broker wants a tick.
    fn next_deadline(&self) -> Span {
        let wait = |node: &SimHost| Some(node.host.broker().deadline()? - node.host.now);
        self.nodes.iter().filter_map(wait).min().unwrap_or(Span::FOREVER)
    }

    fn trace(&self, side: Side, what: std::fmt::Arguments<'_>) {
        if self.traced {
            println!("{:>9} {} {what}", self.clock.0, ["near", "far "][side]);
        }
    }
}
