//! One run of the simulation: generating its actions from a seed, and shrinking a failure.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Coverage, FAR, NEAR, Side, Simulation};
use crate::conformance::Shadow;
use crate::{SeededRng, Size};

/// The number of actions in a run, and the most that are added for landings and again for teams.
const RUN_LENGTH: usize = 600;
const MOST_ADDED: usize = 150;

type Action = fn(&mut Simulation<'_>, Side) -> Option<()>;

/// Each kind of action, with its weight.
const ACTIONS: [(usize, Action); 17] = [
    (300, |it, side| it.frames_flow(side)),
    (60, |it, side| it.finish_job(side)),
    (60, |it, side| it.links_return(side)),
    (120, |it, side| it.opens_contact(side)),
    (160, |it, side| it.speaks_in_exchange(side)),
    (100, |it, side| it.listens(side)),
    (3, |it, side| it.floods(side)),
    (60, |it, side| it.screen_changes(side)),
    (60, |it, side| it.notice_is_given(side)),
    (40, |it, side| it.operator_decides(side)),
    (15, |it, side| it.operator_manages(side)),
    (15, |it, side| it.settings_change(side)),
    (40, |it, _| it.time_passes()),
    (20, |it, side| it.process_dies(side)),
    (20, |it, side| it.link_drops(side)),
    (6, |it, side| it.host_crashes(side)),
    (3, |it, side| it.clock_jumps(side)),
];

const LANDING_ACTIONS: [(usize, Action); 3] = [
    (2, |it, side| it.asks_to_land(side)),
    (3, |it, side| it.repository_changes(side)),
    (4, |it, side| it.git_works(side)),
];

const TEAM_ACTIONS: [(usize, Action); 5] = [
    (2, |it, side| it.writes_to_group(side)),
    (2, |it, side| it.delegates_after(side)),
    (5, |it, side| it.awaited_work_advances(side)),
    (2, |it, side| it.prompt_changes(side)),
    (1, |it, side| it.operator_answers(side)),
];

/// Draws actions by swarm testing: each call omits some kinds of action, and favours others. An even
/// mix would seldom fill an inbox, or leave a link alone for long enough to finish an exchange.
fn draw<const N: usize>(
    kinds: [(usize, Action); N],
    count: usize,
    rng: &mut SeededRng,
) -> Vec<(Action, SeededRng)> {
    let weights = kinds.map(|(weight, action)| (weight * rng.of([0, 1, 1, 1, 1, 2, 5]), action));
    let total = weights.iter().map(|(weight, _)| weight).sum();
    let draw_one = |_| {
        let mut roll = rng.below(total);
        let hit = |it: &&(usize, Action)| roll.checked_sub(it.0).map(|left| roll = left).is_none();
        Some((weights.iter().find(hit)?.1, rng.fork()))
    };
    (0..count).filter_map(draw_one).collect()
}

/// Everything that happens for one seed.
#[derive(Clone)]
pub struct Run {
    /// Decides the hosts' sizes and first sessions, and what happens once faults stop.
    setup: SeededRng,
    actions: Vec<(Action, SeededRng)>,
}

impl Run {
    /// Generates a run.
    pub fn new(seed: u64) -> Self {
        let mut run = Self::basic(seed);
        let rng = &mut run.setup.fork();
        let landings = draw(LANDING_ACTIONS, rng.below(MOST_ADDED), rng);
        for action in landings.into_iter().chain(draw(TEAM_ACTIONS, rng.below(MOST_ADDED), rng)) {
            run.actions.insert(rng.below(run.actions.len() + 1), action);
        }
        run
    }

    /// The same run without its landings and teams, so that a change to those leaves a rare run as it is.
    pub fn basic(seed: u64) -> Self {
        let mut rng = SeededRng::from(u128::from(seed)).fork();
        Self { actions: draw(ACTIONS, RUN_LENGTH, &mut rng), setup: rng }
    }

    /// Plays the run. If it breaks a promise, returns the panic's message.
    pub fn play(&self, coverage: &mut Coverage) -> Result<(), String> {
        self.attempt(coverage, false)
    }

    /// Plays the run with steady clocks, and with a world under test beside each host's own.
    pub(crate) fn play_with_shadows(&self, shadows: [Shadow; 2]) {
        self.execute(&mut Coverage::default(), |it| {
            it.steady_clocks = true;
            for (node, shadow) in it.nodes.iter_mut().zip(shadows) {
                node.host.shadow = Some(shadow);
            }
        });
    }

    /// Plays the run, and prints each step.
    pub fn trace(&self) {
        println!("{} actions:", self.actions.len());
        _ = self.attempt(&mut Coverage::default(), true);
    }

    /// Shrinks a failing run by delta debugging: removes actions for as long as the failure's
    /// message stays the same, up to its colon.
    pub fn shrink(mut self) -> Self {
        let failure = |run: &Self| {
            let failure = run.play(&mut Coverage::default()).err()?;
            failure.split(':').next().map(str::to_owned)
        };
        let wanted = failure(&self);
        let mut stride = self.actions.len() / 2;
        while stride > 0 {
            let before = self.actions.len();
            for start in (0..before).step_by(stride).rev() {
                let mut shorter = self.clone();
                shorter.actions.drain(start..self.actions.len().min(start + stride));
                if failure(&shorter) == wanted {
                    self = shorter;
                }
            }
            if self.actions.len() == before {
                stride /= 2;
            }
        }
        self
    }

    fn attempt(&self, coverage: &mut Coverage, traced: bool) -> Result<(), String> {
        catch_unwind(AssertUnwindSafe(|| self.execute(coverage, |it| it.traced = traced))).map_err(
            |panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                text.or(panic.downcast_ref().copied()).unwrap_or_default().to_owned()
            },
        )
    }

    fn execute(&self, coverage: &mut Coverage, prepare: impl FnOnce(&mut Simulation<'_>)) {
        let mut rng = self.setup;
        let mut size = || rng.of([Size::Small, Size::Large, Size::Large]);
        let mut it = Simulation::new([size(), size()], rng, coverage);
        prepare(&mut it);
        it.begin();
        it.faults_off = false;
        for &(action, rng) in &self.actions {
            it.rng = rng;
            let side = it.rng.of([NEAR, FAR]);
            action(&mut it, side);
        }
        (it.faults_off, it.rng) = (true, rng);
        it.quiesce();
        it.check_final_state();
        it.nodes.iter_mut().for_each(|node| node.host.compare_history());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_shrinks_to_the_actions_that_it_needs() {
        let cut: Action = |it, _| it.tunnel.open.then(|| it.cut_tunnel());
        let fail: Action = |it, _| it.tunnel.open.then_some(()).or_else(|| panic!("it is cut"));
        let noise =
            (0..16).map(|rng| ((|it, side| it.listens(side)) as Action, SeededRng::from(rng)));
        let mut run = Run { actions: noise.collect(), ..Run::new(0) };
        run.actions[3].0 = cut;
        run.actions[11].0 = fail;
        let shortest = run.shrink();
        assert_eq!(shortest.actions.len(), 2);
        assert_eq!(shortest.play(&mut Coverage::default()), Err("it is cut".into()));
    }
}
