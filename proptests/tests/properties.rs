//! What holds for any sequence of inputs, beside the promises that a `Scene` checks at each step.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use recado_core::limits::RECONNECT_GRACE;
use recado_core::wire::Caller;
use recado_core::{Code, Decision, Effect, Input, Record, Span, Standing, Status};
use recado_proptests::{LAB, LOCAL, Move, Scene, Size, VM};

/// Up to so many moves.
fn moves(most: usize) -> impl Strategy<Value = Vec<Move>> {
    prop::collection::vec(any::<u128>().no_shrink().prop_map(Move::from), 0..most)
}

/// The cases are the same on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` give more, or others.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 48;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(0);
    }
    config
}

fn size() -> impl Strategy<Value = Size> {
    prop_oneof![Just(Size::Small), Just(Size::Roomy)]
}

fn played(size: Size, story: &[Move]) -> Scene {
    let mut scene = Scene::new(size);
    scene.run("ann");
    scene.run_in(LOCAL, "/src/api", None);
    story.iter().for_each(|&it| scene.play(it));
    scene
}

/// Fails the copies that are under way, as a host does when their link is lost.
fn without_copies(mut scene: Scene) -> Scene {
    for envelope in Vec::from_iter(scene.broker().envelopes().filter(|it| it.files).copied()) {
        let to = envelope.to.session().expect("it is in a mailbox");
        scene.happen(Input::Failed(to, envelope.id, Code::Unavailable));
    }
    scene
}

/// The effects from the `mark`th on.
fn effects(scene: &Scene, mark: usize) -> Vec<String> {
    scene.store.effects[mark..].iter().map(|effect| format!("{effect:?}")).collect()
}

/// A property says nothing of states that the stories never reach.
#[test]
fn the_stories_reach_every_status_and_standing() {
    let mut runner = TestRunner::deterministic();
    let (mut statuses, mut standings) = (BTreeSet::new(), BTreeSet::new());
    // These stories have one host.
    let local = Vec::from_iter(Standing::ALL.iter().copied().filter(|it| !it.is_abroad()));
    for _ in 0..512 {
        if (statuses.len(), standings.len()) == (Status::ALL.len(), local.len()) {
            break;
        }
        let story = moves(500).new_tree(&mut runner).expect("a story").current();
        for effect in played(Size::Roomy, &story).store.effects {
            match effect {
                Effect::Store(Record::Exchange(it)) => statuses.extend([it.phase, it.status()]),
                Effect::Store(Record::Envelope(it)) => standings.extend([it.standing]),
                _ => {}
            }
        }
    }
    assert_eq!(Vec::from_iter(statuses), Status::ALL);
    assert_eq!(Vec::from_iter(standings), local);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_call_is_answered_and_every_message_recorded(size in size(), story in moves(500)) {
        let (before, after) = story.split_at(story.len() / 2);
        let mut scene = played(size, before);
        // Somebody sets the clock back.
        scene.now = scene.now - Span::minutes(5);
        after.iter().for_each(|&it| scene.play(it));
        scene.pass(Span::minutes(5));
        scene.calm();
        prop_assert_eq!(&scene.waiting, &[]);
        for envelope in scene.store.records.envelopes.values() {
            let decisions: &[Decision] = match envelope.standing {
                Standing::Unread | Standing::Read => &[Decision::Relayed],
                Standing::Withdrawn => &[Decision::Relayed, Decision::Expired],
                standing => &[standing.as_str().parse().expect("nothing is on its way")],
            };
            let recorded = decisions.iter().any(|&it| scene.store.has_row(envelope.id, it));
            prop_assert!(recorded, "no row for {:?}", envelope);
        }
    }

    #[test]
    fn the_same_inputs_give_the_same_effects(size in size(), story in moves(200)) {
        let (one, other) = (played(size, &story), played(size, &story));
        prop_assert_eq!(effects(&one, 0), effects(&other, 0));
        prop_assert_eq!(one.store.timeline, other.store.timeline);
    }

    /// Fails if a change does not reach a session that it concerns, or a deadline is not named.
    #[test]
    fn nothing_is_left_for_a_second_look(size in size(), story in moves(300)) {
        let mut scene = played(size, &[]);
        for &it in &story {
            scene.play(it);
            let mark = scene.store.effects.len();
            let soon = scene.broker().deadline().is_some_and(|at| at <= scene.now + RECONNECT_GRACE);
            let sessions = scene.broker().sessions().map(|it| (it.machine, Caller::Session(it.id)));
            for (machine, caller) in Vec::from_iter(sessions) {
                scene.happen(Input::Closed(machine, caller, u64::MAX));
            }
            for effect in &scene.store.effects[mark..] {
                // A start may sit out a guest's time to reconnect, though its last session has gone.
                prop_assert!(soon && matches!(effect, Effect::Start(_)), "{:?} was left", effect);
            }
        }
    }

    #[test]
    fn a_reopened_broker_is_like_one_that_lost_its_links(
        size in size(),
        before in moves(200),
        after in moves(100),
    ) {
        let [mut reopened, mut cut_off] = [(); 2].map(|()| without_copies(played(size, &before)));
        reopened.crash();
        cut_off.happen(Input::Closed(LOCAL, Caller::Operator, 1));
        for machine in [LOCAL, VM, LAB] {
            cut_off.happen(Input::Disconnected(machine));
        }
        cut_off.configure();
        let marks = (reopened.store.effects.len(), cut_off.store.effects.len());
        for &it in &after {
            reopened.play(it);
            cut_off.play(it);
            let (one, other) = (reopened.store.records.live(), cut_off.store.records.live());
            prop_assert_eq!(one.iter().zip(&other).find(|(one, other)| one != other), None);
        }
        prop_assert_eq!(&reopened.store.records, &cut_off.store.records);
        prop_assert_eq!(effects(&reopened, marks.0), effects(&cut_off, marks.1));
    }
}
