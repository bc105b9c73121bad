//! The whole system from one seed: two real brokers, real links and real frames, among simulated
//! agents, guests, disks and clocks.
//!
//! ```text
//! agent ─ Link ─ guest ═══ near host ═══ far host ═══ guest ─ Link ─ agent
//! ```
//!
//! A *step* is one input to a broker, and each is judged. A broken promise is a panic.
//!
//! | module | its part |
//! |---|---|
//! | this one | the parts, and what a step is |
//! | `story` | from a seed to moves, and from a failure to the fewest moves that show it |
//! | `agents`, `operator` | what agents and people do |
//! | `shim`, `guest`, `tunnel`, `work` | what carries it out |
//! | `faults` | crashes, cuts and clocks, and the calm after them |
//! | `model` | the manual's rules, in code that shares nothing with core |
//! | `judge`, `reckoning` | the promises after each step, and at the end |
//! | `limits` | that no session gets more than the operator gave |
//! | `loops` | teams that never stop by themselves, and a lead that must never be stopped |
//! | `tally` | what the stories have met |

mod agents;
mod faults;
mod guest;
mod judge;
mod limits;
mod loops;
mod model;
mod operator;
mod reckoning;
mod shim;
mod story;
mod tally;
mod tunnel;
mod work;

use recado_core::{Effect, Input, Machine, MachineId, Reach, Refusal, Role, SessionId, Span, Time};

use self::guest::Guest;
use self::judge::Judge;
pub use self::loops::{honest_lead, runaway_team};
pub use self::story::Story;
pub use self::tally::Tally;
use self::tunnel::Tunnel;
use self::work::Job;
use crate::{LAB, LOCAL, Move, Scene, Size, VM};

/// One of the two hosts.
type Side = usize;
const NEAR: Side = 0;
const FAR: Side = 1;

/// Each host's own machines.
const MACHINES: [MachineId; 3] = [LOCAL, VM, LAB];
/// The other host, at either end.
const PEER: MachineId = MachineId(3);

/// A host and its machines.
struct Site {
    scene: Scene,
    guests: [Guest; 3],
    /// The screenings and copies that are under way.
    jobs: Vec<Job>,
    judge: Judge,
}

impl Site {
    fn new(side: Side, size: Size) -> Self {
        let mut scene = Scene::new(size);
        let (name, role) = [("build", Role::Far), ("laptop", Role::Near)][side];
        let name = name.parse().expect("a name");
        scene.machines.push(Machine { id: PEER, name, role, reach: Reach::All, startable: false });
        scene.crash();
        let guests = MACHINES.map(Guest::new);
        Self { scene, guests, jobs: Vec::new(), judge: Judge::new(side) }
    }

    fn guest(&mut self, machine: MachineId) -> &mut Guest {
        &mut self.guests[usize::from(machine.0)]
    }
}

struct Simulation<'t> {
    sites: [Site; 2],
    tunnel: Tunnel,
    /// The current move's.
    dice: Move,
    /// The time that has really passed, whatever the hosts' clocks say.
    clock: Time,
    /// Counts the shims, which gives each its link.
    shims: u64,
    /// Whether faults have stopped.
    calm: bool,
    /// Whether each step is printed.
    traced: bool,
    tally: &'t mut Tally,
}

impl<'t> Simulation<'t> {
    fn new(sizes: [Size; 2], dice: Move, tally: &'t mut Tally) -> Self {
        let sites = [NEAR, FAR].map(|side| Site::new(side, sizes[side]));
        let (tunnel, clock) = Default::default();
        Self { sites, tunnel, dice, clock, shims: 0, calm: true, traced: false, tally }
    }

    /// Whether something goes wrong, as it does one time in so many until faults stop.
    fn mishap(&mut self, one_in: usize) -> bool {
        !self.calm && self.dice.one_in(one_in)
    }

    /// One step.
    fn give(&mut self, side: Side, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        self.trace(side, format_args!("{input:?}"));
        let Site { scene, judge, .. } = &mut self.sites[side];
        scene.turn_page();
        judge.before(scene, input);
        let outcome = scene.input(input);
        self.commit(side, input);
        outcome
    }

    /// Judges what the broker has just done, and sets its effects on their way.
    fn commit(&mut self, side: Side, input: Input<'_>) {
        for effect in self.sites[side].scene.store.effects.iter().filter(|_| self.traced) {
            self.trace(side, format_args!("    {effect:?}"));
        }
        let [site, other] = self.sites.get_disjoint_mut([side, 1 - side]).expect("two sides");
        let Site { scene, guests, jobs, judge } = site;
        judge.after(scene, input, (&other.scene, &mut other.judge));
        self.tally.step(&scene.store.effects);
        for effect in &scene.store.effects {
            match *effect {
                Effect::Reply(machine, ..)
                | Effect::Launch { machine, .. }
                | Effect::Order(machine, ..)
                | Effect::Start(machine) => guests[usize::from(machine.0)].pass_on(effect),
                Effect::Cross(..) | Effect::Tell(..) => {
                    self.tunnel.pass_on(side, effect, &scene.store)
                }
                Effect::Screen(envelope) => jobs.push(Job { envelope, route: None }),
                Effect::Copy(envelope, route) => jobs.push(Job { envelope, route: Some(route) }),
                Effect::Discard(envelope) => jobs.retain(|job| job.envelope.id != envelope.id),
                _ => {}
            }
        }
    }

    /// Lets time pass, and ticks at each deadline on the way.
    fn pass(&mut self, span: Span) {
        let until = self.clock + span;
        loop {
            let pause = self.next_deadline().min(until - self.clock);
            self.clock = self.clock + pause;
            self.sites.iter_mut().for_each(|site| site.scene.now = site.scene.now + pause);
            for side in [NEAR, FAR] {
                let due = |it: &Scene| it.broker().deadline().is_some_and(|at| at <= it.now);
                if due(&self.sites[side].scene) {
                    _ = self.give(side, Input::Tick);
                    assert!(!due(&self.sites[side].scene), "the host would spin");
                }
            }
            if self.clock == until {
                return;
            }
        }
    }

    /// How long until either broker wants a tick.
    fn next_deadline(&self) -> Span {
        let wait = |site: &Site| Some(site.scene.broker().deadline()? - site.scene.now);
        self.sites.iter().filter_map(wait).min().unwrap_or(Span::FOREVER)
    }

    fn trace(&self, side: Side, what: std::fmt::Arguments<'_>) {
        if self.traced {
            println!("{:>9} {} {what}", self.clock.0, ["near", "far "][side]);
        }
    }
}
