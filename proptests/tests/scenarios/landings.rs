//! Landings: approval, the queue, crashes, and what goes back to the author.

use recado_core::LandingStatus::*;
use recado_core::LandingStep::{Advance, Check, Probe};
use recado_core::limits::{DEPTH, LANDING_RETRIES, PROBE_INTERVAL};
use recado_core::wire::Caller;
use recado_core::{
    Access, Activity, Checked, Digest, Effect, Input, LandingId, LandingMode, LandingReason, Life,
    Need, Party, Proposal, Refusal, Reply, SessionId, Span, Status, StepOutcome, Verdict, Work,
};
use recado_proptests::{LAB, LOCAL, TestHost, VM, commit, tool};

use crate::{NOTHING, pair, pair_on_two_machines};

const LANDED: StepOutcome = StepOutcome::Landed { is_latest: true };

fn passed() -> StepOutcome {
    StepOutcome::Passed(Checked { onto: commit(8), commit: commit(9) })
}

/// A delegation whose delivery its asker has read.
fn delivered(host: &mut TestHost, asker: SessionId, brief: &str) -> (String, Work) {
    let (exchange, worker) = host.open_and_read(asker, tool::delegate(brief));
    host.call_ok(worker, tool::deliver("done"));
    host.set_activity(worker, Activity::Idle);
    host.read(asker);
    let work = Work::from(host.exchange(&exchange));
    (exchange, work)
}

fn ask_to_land(host: &mut TestHost, requester: impl Into<Party>, work: Work) -> LandingId {
    let proposal = host.proposal(requester, work);
    host.propose(proposal)
}

#[test]
fn nothing_runs_before_approval_and_landing_accepts_the_delegation() {
    let (mut host, ann, _) = pair();
    let (exchange, work) = delivered(&mut host, ann, "job");
    let id = ask_to_land(&mut host, ann, work);
    host.pass(Span::minutes(30 * 24 * 60));
    assert_eq!(
        (host.landing(id).status, host.steps(id), host.needs(ann)),
        (Held, vec![], vec![Need::Landing])
    );

    host.apply(Input::ApproveLanding(id));
    host.finish_step(id, passed());
    host.finish_step(id, LANDED);
    assert_eq!(host.steps(id), [Check, Advance]);
    assert_eq!(
        (host.status(&exchange), host.session(work.author).life),
        (Status::Accepted, Life::Archived)
    );
    assert_eq!(host.unread(ann), ["note: landing landed"]);
}

#[test]
fn with_auto_only_these_landings_are_held() {
    type Change = fn(&mut TestHost, &mut Proposal);
    let cases: [(Change, _); 5] = [
        (|_, _| {}, None),
        (|_, it| it.protected = true, Some(LandingReason::Protected)),
        (|_, it| it.secret = true, Some(LandingReason::Secret)),
        (|_, it| it.out_of_scope = true, Some(LandingReason::OutOfScope)),
        (
            |host, it| host.apply(Input::SetAccess(it.work.asker.unwrap(), Access::ReadOnly)),
            Some(LandingReason::ReadOnly),
        ),
    ];
    for (change, reason) in cases {
        let (mut host, ann, _) = pair();
        let (_, work) = delivered(&mut host, ann, "job");
        let mut proposal = Proposal { mode: LandingMode::Auto, ..host.proposal(ann, work) };
        change(&mut host, &mut proposal);
        let id = host.propose(proposal);
        assert_eq!(
            (host.landing(id).reason, host.steps(id).is_empty()),
            (reason, reason.is_some())
        );
    }
    let (mut host, _, bob) = pair_on_two_machines();
    let proposal = Proposal { mode: LandingMode::Auto, ..host.proposal(bob, Work::alone(bob)) };
    let id = host.propose(proposal);
    assert_eq!(host.landing(id).reason, Some(LandingReason::OntoLocal));
}

#[test]
fn only_a_delegate_merges_into_its_own_branch_unasked_and_unchecked() {
    let (mut host, ann, _) = pair();
    let (_, outer) = delivered(&mut host, ann, "outer");
    let (_, inner) = delivered(&mut host, outer.author, "inner");
    for (requester, work, expected) in
        [(outer.author, inner, (Checking, false)), (ann, outer, (Held, true))]
    {
        let proposal =
            Proposal { into_own_branch: true, protected: true, ..host.proposal(requester, work) };
        let id = host.propose(proposal);
        assert_eq!((host.landing(id).status, host.landing(id).runs_checks), expected);
    }
}

#[test]
fn a_worker_may_review_its_branch_but_not_merge_it_and_a_stranger_may_do_neither() {
    let (mut host, ann, bob) = pair();
    let (exchange, work) = delivered(&mut host, ann, "job");
    let review = host.call_ok(work.author, tool::review(None));
    assert_eq!(host.reply(review), Some(&Reply::Work(work)));
    for named in [None, Some(&*exchange)] {
        assert_eq!(
            host.refused(work.author, tool::merge(named)),
            Refusal::WrongRole(work.exchange.unwrap())
        );
    }
    for call in [tool::review, tool::merge] {
        assert_eq!(host.refused(bob, call(Some(&exchange))), Refusal::UnknownExchange);
    }
    let script = host.call_as(LOCAL, Caller::Script, tool::merge(Some(&exchange)));
    assert_eq!(host.reply(script), Some(&Reply::Refused(Refusal::NoIdentity)));
}

#[test]
fn an_approval_covers_one_commit() {
    let (mut host, ann, _) = pair();
    let (_, work) = delivered(&mut host, ann, "job");
    let first = ask_to_land(&mut host, ann, work);
    assert_eq!(ask_to_land(&mut host, ann, work), first);
    host.apply(Input::ApproveLanding(first));

    let newer = Proposal { head: commit(2), ..host.proposal(ann, work) };
    let second = host.propose(newer);
    assert_eq!([first, second].map(|id| host.landing(id).status), [Stale, Held]);
    assert_eq!(host.count(|it| matches!(*it, Effect::StopChecks(LOCAL, id) if id == first)), 1);
    host.finish_step(first, passed());
    assert_eq!((host.steps(first), host.steps(second)), (vec![Check], vec![]));

    host.apply(Input::BranchAt(work.author, commit(3)));
    assert_eq!(host.input(Input::ApproveLanding(second)), Err(Refusal::UnknownLanding));
    assert_eq!(host.unread(ann), ["note: landing stale"]);
}

#[test]
fn a_blocked_landing_keeps_its_turn_and_another_target_does_not_wait() {
    let (mut host, ann, bob) = pair();
    let (_, work) = delivered(&mut host, ann, "job");
    let [first, second] =
        [work, Work::alone(ann)].map(|it| ask_to_land(&mut host, Party::Operator, it));
    let elsewhere = Proposal {
        target: Digest::of(["release"]),
        ..host.proposal(Party::Operator, Work::alone(bob))
    };
    let elsewhere = host.propose(elsewhere);
    host.finish_step(first, passed());
    host.finish_step(first, StepOutcome::Blocked);
    assert_eq!(
        [first, second, elsewhere].map(|id| host.landing(id).status),
        [Blocked, Queued, Checking]
    );
    assert_eq!(host.needs(ann), [Need::Landing]);

    host.pass(PROBE_INTERVAL);
    host.finish_step(first, StepOutcome::Clear);
    host.finish_step(first, LANDED);
    assert_eq!(
        (host.steps(first), host.steps(second)),
        (vec![Check, Advance, Probe, Advance], vec![Check])
    );
}

#[test]
fn after_a_crash_the_current_step_is_ordered_again_and_an_advance_cannot_be_stopped() {
    let (mut host, ann, _) = pair();
    let (exchange, work) = delivered(&mut host, ann, "job");
    let id = ask_to_land(&mut host, Party::Operator, work);
    for outcome in [passed(), LANDED] {
        host.crash();
        host.connect(LOCAL);
        if outcome == LANDED {
            assert_eq!(host.input(Input::DenyLanding(id)), Err(Refusal::Advancing(id)));
            host.apply(Input::BranchAt(work.author, commit(2)));
        }
        host.finish_step(id, outcome);
    }
    assert_eq!(
        (host.steps(id), host.status(&exchange)),
        (vec![Check, Check, Advance, Advance], Status::Accepted)
    );
}

#[test]
fn a_target_that_moves_is_checked_again_but_not_for_ever() {
    let (mut host, ann, _) = pair();
    let id = ask_to_land(&mut host, Party::Operator, Work::alone(ann));
    for _ in 0..=LANDING_RETRIES {
        assert_eq!(host.steps(id).pop(), Some(Check));
        host.finish_step(id, passed());
        host.finish_step(id, StepOutcome::TargetMoved);
    }
    assert_eq!(
        (host.landing(id).status, host.landing(id).reason),
        (Failed, Some(LandingReason::TargetKeptMoving))
    );
}

#[test]
fn a_conflict_brings_a_closed_delegation_back() {
    let (mut host, ann, _) = pair();
    let (exchange, work) = delivered(&mut host, ann, "job");
    host.call_ok(ann, tool::close(&exchange, Verdict::Accepted));
    let id = ask_to_land(&mut host, Party::Operator, work);
    host.finish_step(id, StepOutcome::Conflict);
    assert_eq!(
        (host.status(&exchange), host.session(work.author).life),
        (Status::Working, Life::Starting)
    );
    assert!(host.unread(work.author).contains(&"note: returned, conflict".into()));
    assert_eq!(host.unread(ann), ["note: landing conflict, InDelegation"]);
}

#[test]
fn a_conflict_brings_back_even_the_deepest_delegate() {
    let (mut host, mut asker, _) = pair();
    for _ in 1..DEPTH {
        asker = host.open_and_read(asker, tool::delegate("pass it on")).1;
    }
    let (exchange, work) = delivered(&mut host, asker, "job");
    host.call_ok(asker, tool::close(&exchange, Verdict::Accepted));
    let id = ask_to_land(&mut host, Party::Operator, work);
    host.finish_step(id, StepOutcome::Conflict);
    assert_eq!((host.status(&exchange), host.session(work.author).depth), (Status::Working, DEPTH));
}

#[test]
fn a_landing_accepts_nothing_while_the_worker_owes_more() {
    let (mut host, ann, _) = pair();
    let (exchange, work) = delivered(&mut host, ann, "job");
    let id = ask_to_land(&mut host, Party::Operator, work);
    host.call_ok(ann, tool::steer(&exchange, "and the docs"));
    host.finish_step(id, passed());
    host.finish_step(id, LANDED);
    assert_eq!(host.status(&exchange), Status::Working);
}

#[test]
fn rejecting_withdraws_the_askers_landing_but_not_the_operators() {
    let (mut host, ann, _) = pair();
    for (requester, expected) in [(ann.into(), Stale), (Party::Operator, Checking)] {
        let (exchange, work) = delivered(&mut host, ann, &format!("{requester:?}"));
        let id = ask_to_land(&mut host, requester, work);
        host.call_ok(ann, tool::close(&exchange, Verdict::Rejected));
        assert_eq!(host.landing(id).status, expected);
    }
}

#[test]
fn a_landing_waits_for_its_machine_and_fails_if_that_is_removed() {
    let (mut host, ann, bob) = pair();
    let [on_vm, on_lab] = [(VM, ann), (LAB, bob)].map(|(machine, author)| {
        let proposal = Proposal { machine, ..host.proposal(Party::Operator, Work::alone(author)) };
        host.propose(proposal)
    });
    assert_eq!(host.landing(on_vm).status, Queued);
    host.connect(VM);
    host.machines.retain(|it| it.id != LAB);
    host.configure();
    assert_eq!(
        (host.steps(on_vm), host.landing(on_lab).reason),
        (vec![Check], Some(LandingReason::MachineRemoved))
    );
}

#[test]
fn a_coming_conflict_tells_each_session_once_and_wakes_nobody() {
    let (mut host, ann, bob) = pair();
    let [one, other] = ["one", "other"].map(|brief| delivered(&mut host, ann, brief).1);
    host.apply(Input::ComingConflict([one, other].map(|it| it.exchange.unwrap()), "a.rs"));
    for id in [ann, one.author, other.author] {
        assert_eq!(
            (host.unread(id), host.owed_notice(id)),
            (vec!["note: coming conflict in a.rs".into()], None)
        );
    }
    assert_eq!(host.unread(bob), NOTHING);
}
