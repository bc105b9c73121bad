//! Properties of any sequence of inputs, besides the promises that a `TestHost` checks at each
//! step.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use recado_core::limits::RECONNECT_GRACE;
use recado_core::wire::Caller;
use recado_core::{Code, Decision, Effect, Input, Kind, MessageState, Record, Span, Status};
use recado_proptests::{LAB, LOCAL, SeededRng, Size, TestHost, VM};

/// Up to `most` random actions.
fn actions(most: usize) -> impl Strategy<Value = Vec<SeededRng>> {
    prop::collection::vec(any::<u128>().no_shrink().prop_map(SeededRng::from), 0..most)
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
    prop_oneof![Just(Size::Small), Just(Size::Large)]
}

fn played(size: Size, inputs: &[SeededRng]) -> TestHost {
    let mut host = TestHost::new(size);
    host.run("ann");
    host.run_in(LOCAL, "/src/api", None);
    inputs.iter().for_each(|&it| host.play(it));
    host
}

/// Fails the copies that are in progress, as a host does when their link is lost.
fn without_copies(mut host: TestHost) -> TestHost {
    for envelope in Vec::from_iter(host.broker().envelopes().filter(|it| it.files).copied()) {
        let to = envelope.to.session().expect("it is in a mailbox");
        host.apply(Input::Failed(to, envelope.id, Code::Unavailable));
    }
    host
}

/// The effects from index `mark` on.
fn effects(host: &TestHost, mark: usize) -> Vec<String> {
    host.store.effects[mark..].iter().map(|effect| format!("{effect:?}")).collect()
}

/// A property proves nothing about states that the inputs never reach.
#[test]
fn random_inputs_reach_every_status_and_message_state() {
    let mut runner = TestRunner::deterministic();
    let (mut statuses, mut states) = (BTreeSet::new(), BTreeSet::new());
    // These inputs involve no peer host.
    let local = Vec::from_iter(MessageState::ALL.iter().copied().filter(|it| !it.is_on_peer()));
    for _ in 0..512 {
        if (statuses.len(), states.len()) == (Status::ALL.len(), local.len()) {
            break;
        }
        let inputs = actions(500).new_tree(&mut runner).expect("a list of actions").current();
        for effect in played(Size::Large, &inputs).store.effects {
            match effect {
                Effect::Store(Record::Exchange(it)) => statuses.extend([it.phase, it.status()]),
                Effect::Store(Record::Envelope(it)) => states.extend([it.state]),
                _ => {}
            }
        }
    }
    assert_eq!(Vec::from_iter(statuses), Status::ALL);
    assert_eq!(Vec::from_iter(states), local);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_call_is_answered_and_every_message_recorded(size in size(), inputs in actions(500)) {
        let (before, after) = inputs.split_at(inputs.len() / 2);
        let mut host = played(size, before);
        // Somebody sets the clock back.
        host.now = host.now - Span::minutes(5);
        after.iter().for_each(|&it| host.play(it));
        host.pass(Span::minutes(5));
        host.finish_all_work();
        prop_assert_eq!(&host.waiting, &[]);
        for envelope in host.store.records.envelopes.values() {
            let decisions: &[Decision] = match envelope.state {
                MessageState::Unread | MessageState::Read => &[Decision::Relayed],
                MessageState::Withdrawn => &[Decision::Relayed, Decision::Expired],
                // A brief can wait for other work for any length of time.
MessageState::Ready if envelope.kind == Kind::Brief => continue,
state => &[state.as_str().parse().expect("nothing is on its way")],
            };
            let recorded = decisions.iter().any(|&it| host.store.has_row(envelope.id, it));
            prop_assert!(recorded, "no row for {:?}", envelope);
        }
    }

    #[test]
    fn the_same_inputs_give_the_same_effects(size in size(), inputs in actions(200)) {
        let (one, other) = (played(size, &inputs), played(size, &inputs));
        prop_assert_eq!(effects(&one, 0), effects(&other, 0));
        prop_assert_eq!(one.store.timeline, other.store.timeline);
    }

    /// Fails if a change does not mark a session that it concerns as dirty, or a deadline is
    /// missing.
    #[test]
    fn settling_again_has_no_effect(size in size(), inputs in actions(300)) {
        let mut host = played(size, &[]);
        for &it in &inputs {
            host.play(it);
            let mark = host.store.effects.len();
            let soon = host.broker().deadline().is_some_and(|at| at <= host.now + RECONNECT_GRACE);
            let sessions = host.broker().sessions().map(|it| (it.machine, Caller::Session(it.id)));
            for (machine, caller) in Vec::from_iter(sessions) {
                host.apply(Input::Closed(machine, caller, u64::MAX));
            }
            for effect in &host.store.effects[mark..] {
                // Starting a machine may wait out its guest's time to reconnect, even though its
                // last session has gone.
                prop_assert!(soon && matches!(effect, Effect::Start(_)), "{:?} was left", effect);
            }
        }
    }

    #[test]
    fn a_reopened_broker_is_like_one_that_lost_its_links(
        size in size(),
        before in actions(200),
        after in actions(100),
    ) {
        let [mut reopened, mut cut_off] = [(); 2].map(|()| without_copies(played(size, &before)));
        reopened.crash();
        cut_off.apply(Input::Closed(LOCAL, Caller::Operator, 1));
        for machine in [LOCAL, VM, LAB] {
            cut_off.apply(Input::Disconnected(machine));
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
