//! Delegations that come after others.

use recado_core::limits::MERGE_CHECK_INTERVAL;
use recado_core::wire::{Caller, Ending};
use recado_core::{
    Access, Activity, Effect, Input, Life, Limit, Refusal, SessionId, Status, Verdict, WorkState,
};
use recado_proptests::{LOCAL, TestHost, tool};

use crate::pair;

/// Has a delegation's worker deliver, and its asker give a verdict.
fn finish(host: &mut TestHost, id: &str, verdict: Verdict) {
    let (asker, worker) = (host.exchange(id).asker, host.exchange(id).worker);
    host.set_activity(worker, Activity::Busy);
    host.read(worker);
    host.call_ok(worker, tool::deliver("done"));
    host.read(asker);
    host.call_ok(asker, tool::close(id, verdict));
}

fn chain(host: &mut TestHost, asker: SessionId) -> [String; 4] {
    let mut last = host.open(asker, tool::delegate("first")).0;
    [0, 1, 2, 3].map(|index| {
        if index > 0 {
            last = host.open(asker, tool::delegate_after(&format!("next {index}"), &[&last])).0;
        }
        last.clone()
    })
}

#[test]
fn a_chain_starts_one_at_a_time_across_crashes() {
    let (mut host, ann, _) = pair();
    let ids = chain(&mut host, ann);
    for (index, id) in ids.iter().enumerate() {
        host.crash();
        host.connect(LOCAL);
        assert_eq!(host.status(id), Status::Starting);
        for later in &ids[index + 1..] {
            let worker = host.exchange(later).worker;
            assert_eq!(
                (host.status(later), host.session(worker).life),
                (Status::Waiting, Life::Planned)
            );
        }
        finish(&mut host, id, Verdict::Accepted);
    }
}

#[test]
fn when_one_is_rejected_all_after_it_fail_with_a_note() {
    let (mut host, ann, _) = pair();
    let ids = chain(&mut host, ann);
    finish(&mut host, &ids[0], Verdict::Rejected);
    assert!(ids[1..].iter().all(|id| host.status(id) == Status::Failed));
    let notes = host.read(ann);
    assert!(notes.len() == 3 && notes.iter().all(|it| it.contains("Unlanded")), "{notes:?}");
    let refusal = Refusal::Unlanded(host.exchange(&ids[0]).id, Status::Rejected);
    assert_eq!(host.refused(ann, tool::delegate_after("late", &[&ids[0]])), refusal);
}

#[test]
fn accepted_work_is_waited_for_until_it_is_merged_or_dropped() {
    for (outcome, status) in
        [(WorkState::Merged, Status::Starting), (WorkState::Dropped, Status::Failed)]
    {
        let (mut host, ann, _) = pair();
        let ids = chain(&mut host, ann);
        let first = host.exchange(&ids[0]).id;
        host.store.work.insert(first, WorkState::Unmerged);
        finish(&mut host, &ids[0], Verdict::Accepted);
        host.pass(MERGE_CHECK_INTERVAL);
        assert_eq!(host.status(&ids[1]), Status::Waiting);
        assert_eq!(host.count(|it| matches!(it, Effect::CheckMerged(id) if *id == first)), 2);
        host.store.work.insert(first, outcome);
        host.apply(Input::WorkChanged);
        assert_eq!(host.status(&ids[1]), status);
    }
}

#[test]
fn waiting_ones_take_no_place_among_the_running_until_they_start() {
    let (mut host, ann, bob) = pair();
    host.config.brakes.max_delegates = 2;
    host.configure();
    let ids = chain(&mut host, ann);
    let (_, other) = host.open_and_read(bob, tool::delegate("takes the second place"));
    assert_eq!(host.refused(bob, tool::delegate("more")), Limit::Delegates(2).into());
    let (twin, _) = host.open(ann, tool::delegate_after("twin", &[&ids[0]]));
    finish(&mut host, &ids[0], Verdict::Accepted);
    let started = |host: &TestHost| [&ids[1], &twin].map(|id| host.status(id) == Status::Starting);
    assert_eq!(started(&host).iter().filter(|&&it| it).count(), 1);
    host.ends(other, Ending::Exited(""));
    assert_eq!(started(&host), [true; 2]);
}

#[test]
fn archiving_a_delegate_that_has_delivered_makes_room_too() {
    let (mut host, ann, bob) = pair();
    let ids = chain(&mut host, ann);
    let (_, other) = host.open_and_read(bob, tool::delegate("takes the only place"));
    host.config.brakes.max_delegates = 1;
    host.configure();
    host.call_ok(other, tool::deliver("done"));
    finish(&mut host, &ids[0], Verdict::Accepted);
    assert_eq!(host.status(&ids[1]), Status::Waiting);
    host.apply(Input::Archive(other));
    assert_eq!(host.status(&ids[1]), Status::Starting);
}

#[test]
fn only_ones_own_delegations_can_be_waited_for() {
    let (mut host, ann, bob) = pair();
    let (theirs, _) = host.open(bob, tool::delegate("theirs"));
    let (request, _) = host.open(ann, tool::request("bob", "what?"));
    assert_eq!(host.refused(ann, tool::delegate_after("x", &[&theirs])), Refusal::UnknownExchange);
    let refusal = Refusal::NotDelegation(host.exchange(&request).id);
    assert_eq!(host.refused(ann, tool::delegate_after("x", &[&request])), refusal);
}

#[test]
fn one_whose_asker_has_lost_access_meanwhile_does_not_start() {
    let (mut host, ann, _) = pair();
    let ids = chain(&mut host, ann);
    host.apply(Input::SetAccess(ann, Access::ReadOnly));
    finish(&mut host, &ids[0], Verdict::Accepted);
    assert_eq!(host.status(&ids[1]), Status::Failed);
    assert_eq!(host.read(ann)[0], "note: not sent, AccessLowered");
}

#[test]
fn the_operators_verdict_counts_as_the_askers_and_the_asker_is_told() {
    let (mut host, ann, _) = pair();
    let (first, worker) = host.open_and_read(ann, tool::delegate("first"));
    let (second, _) = host.open(ann, tool::delegate_after("second", &[&first]));
    host.call_ok(worker, tool::deliver("done"));
    host.call_as(LOCAL, Caller::Operator, tool::close(&first, Verdict::Accepted));
    assert_eq!([host.status(&first), host.status(&second)], [Status::Accepted, Status::Starting]);
    assert_eq!(host.read(ann), ["deliver: done", "note: closed, accepted"]);
}
