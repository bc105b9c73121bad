//! From a seed to moves, and from a failure to the fewest moves that show it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{FAR, NEAR, Side, Simulation, Tally};
use crate::{Move, Size};

/// The moves in a story.
const MOVES: usize = 600;

type Act = fn(&mut Simulation<'_>, Side) -> Option<()>;

/// What can happen, and how often.
const ACTS: [(usize, Act); 17] = [
    (300, |it, side| it.frames_flow(side)),
    (60, |it, side| it.work_ends(side)),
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

/// All that happens for one seed.
#[derive(Clone)]
pub struct Story {
    /// Decides the hosts' sizes and first sessions, and what happens once faults stop.
    setting: Move,
    moves: Vec<(Act, Move)>,
}

impl Story {
    /// Each seed leaves some kinds of move out and has a glut of others. An even mix would seldom
    /// fill an inbox, or leave a link alone for long enough to finish an exchange.
    pub fn new(seed: u64) -> Self {
        let mut dice = Move::from(u128::from(seed)).fork();
        let climate = ACTS.map(|(weight, act)| (weight * dice.of([0, 1, 1, 1, 1, 2, 5]), act));
        let total = climate.iter().map(|(weight, _)| weight).sum();
        let draw = |_| {
            let mut roll = dice.below(total);
            let hit = |it: &&(usize, Act)| roll.checked_sub(it.0).map(|left| roll = left).is_none();
            Some((climate.iter().find(hit)?.1, dice.fork()))
        };
        Self { moves: (0..MOVES).filter_map(draw).collect(), setting: dice }
    }

    /// Plays it. If that breaks a promise, gives the complaint.
    pub fn play(&self, tally: &mut Tally) -> Result<(), String> {
        self.attempt(tally, false)
    }

    /// Plays it, and prints each step.
    pub fn trace(&self) {
        println!("{} moves:", self.moves.len());
        _ = self.attempt(&mut Tally::default(), true);
    }

    /// Leaves out moves for as long as what is left makes the same complaint, up to its colon.
    pub fn shrink(mut self) -> Self {
        let complaint = |story: &Self| {
            let complaint = story.play(&mut Tally::default()).err()?;
            complaint.split(':').next().map(str::to_owned)
        };
        let wanted = complaint(&self);
        let mut stride = self.moves.len() / 2;
        while stride > 0 {
            let before = self.moves.len();
            for start in (0..before).step_by(stride).rev() {
                let mut shorter = self.clone();
                shorter.moves.drain(start..self.moves.len().min(start + stride));
                if complaint(&shorter) == wanted {
                    self = shorter;
                }
            }
            if self.moves.len() == before {
                stride /= 2;
            }
        }
        self
    }

    fn attempt(&self, tally: &mut Tally, traced: bool) -> Result<(), String> {
        catch_unwind(AssertUnwindSafe(|| self.enact(tally, traced))).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            text.or(panic.downcast_ref().copied()).unwrap_or_default().to_owned()
        })
    }

    fn enact(&self, tally: &mut Tally, traced: bool) {
        let mut dice = self.setting;
        let mut size = || dice.of([Size::Small, Size::Roomy, Size::Roomy]);
        let mut it = Simulation::new([size(), size()], dice, tally);
        it.traced = traced;
        it.begin();
        it.calm = false;
        for &(act, dice) in &self.moves {
            it.dice = dice;
            let side = it.dice.of([NEAR, FAR]);
            act(&mut it, side);
        }
        (it.calm, it.dice) = (true, dice);
        it.calm_down();
        it.reckon();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_shrinks_to_the_moves_that_it_takes() {
        let cut: Act = |it, _| it.tunnel.open.then(|| it.cut_tunnel());
        let complain: Act = |it, _| it.tunnel.open.then_some(()).or_else(|| panic!("it is cut"));
        let noise = (0..16).map(|dice| ((|it, side| it.listens(side)) as Act, Move::from(dice)));
        let mut story = Story { moves: noise.collect(), ..Story::new(0) };
        story.moves[3].0 = cut;
        story.moves[11].0 = complain;
        let shortest = story.shrink();
        assert_eq!(shortest.moves.len(), 2);
        assert_eq!(shortest.play(&mut Tally::default()), Err("it is cut".into()));
    }
}
