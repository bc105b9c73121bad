//! Machines: starting them, their links, and their share of the tables.

use recado_core::limits::{DAY, RECONNECT_GRACE};
use recado_core::wire::{Caller, Ending, Order, Report};
use recado_core::{
    Access, Activity, Call, Connection, Delegation, Effect, Input, Life, Limit, NewSession,
    Presence, Reach, Refusal, Reply, SessionId, Span, State, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LAB, LOCAL, Size, TestHost, VM};

use crate::{INSTANT, NOTHING, almost, pair, pair_on_two_machines};

fn delegate_to<'a>(machine: &'a str, brief: &'a str) -> Call<'a> {
    let machine = Some(machine);
    Call::Delegate(Delegation { title: "work", brief, machine, ..Delegation::default() })
}

fn starts(host: &TestHost) -> usize {
    host.count(|it| matches!(it, Effect::Start(VM)))
}

fn launches(host: &TestHost, id: SessionId) -> usize {
    host.count(|it| matches!(*it, Effect::Launch { session, .. } if session == id))
}

#[test]
fn a_machine_is_started_once_however_many_ask() {
    let (mut host, ann, bob) = pair();
    let jobs = [(ann, "one"), (ann, "two"), (bob, "three")];
    let workers = jobs.map(|(asker, brief)| host.open(asker, delegate_to("vm", brief)).1);
    host.pass(Span::minutes(2));
    assert_eq!((starts(&host), host.broker().connection(VM)), (1, Connection::Starting));

    host.apply(Input::Connected(VM));
    assert_eq!(workers.map(|id| launches(&host, id)), [0; 3]);
    host.apply(Input::Synced(VM));
    // The `start` command may fail long after the guest has connected.
    host.apply(Input::StartFailed(VM, "exit status: 1"));
    assert_eq!((starts(&host), workers.map(|id| launches(&host, id))), (1, [1; 3]));
    assert_eq!(host.broker().exchanges().count(), 3);
}

#[test]
fn a_failed_start_fails_all_that_waited_and_the_next_ask_tries_again() {
    let (mut host, ann, bob) = pair();
    let jobs = [ann, bob].map(|asker| host.open(asker, delegate_to("vm", "port it")));
    host.apply(Input::StartFailed(VM, "no such domain"));
    host.pass(Span::minutes(1));
    for (asker, (id, worker)) in [ann, bob].into_iter().zip(jobs) {
        assert_eq!(host.unread(asker), [r#"note: failed, NotStarted("no such domain")"#]);
        assert_eq!((host.status(&id), host.session(worker).life), (Status::Failed, Life::Archived));
    }
    assert_eq!(starts(&host), 1);
    host.open(ann, delegate_to("vm", "once more"));
    assert_eq!(starts(&host), 2);
}

#[test]
fn a_message_starts_a_machine_once_its_guest_has_had_time_to_reconnect() {
    let (mut host, ann, bob) = pair_on_two_machines();
    host.apply(Input::Disconnected(VM));
    host.call_ok(ann, send("bob", "hello"));
    host.pass(almost(RECONNECT_GRACE));
    assert_eq!(starts(&host), 0);
    host.pass(INSTANT);
    assert_eq!(starts(&host), 1);

    host.apply(Input::StartFailed(VM, "no such domain"));
    host.pass(DAY);
    assert_eq!(host.unread(ann), [r#"note: unread, NotStarted("no such domain")"#]);
    assert_eq!((starts(&host), host.unread(bob)), (1, vec!["message: hello".into()]));
}

#[test]
fn nothing_that_is_refused_or_held_starts_a_machine() {
    let (mut host, ann, _) = pair();
    assert_eq!(host.refused(ann, delegate_to("lab", "port it")), Refusal::MachineOff(LAB));
    host.config.user.isolate_machines = Some(true);
    host.configure();
    host.open(ann, delegate_to("vm", "port it"));
    host.machines[0].reach = Reach::Only([LAB].into_iter().collect());
    host.configure();
    assert_eq!(host.refused(ann, delegate_to("vm", "again")), Refusal::OutOfReach);
    assert_eq!(host.count(|it| matches!(it, Effect::Start(_))), 0);
}

#[test]
fn a_lost_link_is_not_an_ending() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.apply(Input::Disconnected(VM));
    host.pass(DAY);
    assert_eq!((host.broker().state(bob), host.status(id)), (State::Unreachable, Status::Working));
    assert_eq!((starts(&host), host.unread(ann)), (0, vec!["note: halted, unreachable".into()]));

    host.connect(VM);
    host.call_ok(bob, deliver("here"));
    assert_eq!((launches(&host, bob), host.status(id)), (1, Status::Delivered));
}

#[test]
fn a_sync_decides_which_sessions_are_alive() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let [exited, missing, archived] = ["a", "b", "c"].map(|it| host.run_in(VM, "/src", Some(it)));
    let jobs = ["bob", "a", "b"].map(|name| host.open_and_read(ann, request(name, "schema?")).0);
    host.apply(Input::Disconnected(VM));
    host.apply(Input::Archive(archived));

    host.apply(Input::Connected(VM));
    host.set_activity(bob, Activity::Busy);
    let alive = Report::Alive { launch: 1, presence: Presence::default() };
    assert_eq!(host.input(Input::Report(VM, archived, alive)), Err(Refusal::NoIdentity));
    host.ends(exited, Ending::Exited(""));
    assert_eq!(host.session(missing).life, Life::Running);
    host.apply(Input::Synced(VM));
    let lives = [bob, exited, missing].map(|id| host.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Ended, Life::Lost]);
    assert_eq!(jobs.map(|id| host.status(&id)), [Status::Working, Status::Failed, Status::Working]);
    assert_eq!(
        host.count(|it| matches!(*it, Effect::Order(VM, id, Order::End) if id == archived)),
        1
    );

    host.call_ok(ann, send("b", "still there?"));
    assert_eq!(launches(&host, missing), 2);
}

#[test]
fn a_guest_speaks_only_for_its_own_sessions() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let _ = host.input(Input::Report(VM, ann, Report::Ended { launch: 1, ending: Ending::Lost }));
    let forged = host.call_as(VM, Caller::Session(ann), send("bob", "hello"));
    assert_eq!(host.reply(forged), Some(&Reply::Refused(Refusal::NoIdentity)));
    assert_eq!((host.session(ann).life, host.unread(bob)), (Life::Running, vec![]));
}

#[test]
fn a_machine_has_its_share_of_the_sessions() {
    let mut host = TestHost::new(Size::Small);
    [VM, LAB].into_iter().for_each(|machine| host.connect(machine));
    let mut fill = |machine| {
        let opening = NewSession { machine, folder: "", nickname: None, access: Access::Prompts };
        (0..).find_map(|joined| Some((joined, host.input(Input::Join(opening, None)).err()?)))
    };
    assert_eq!(
        [VM, LAB, LOCAL].map(&mut fill),
        [3, 2, 1].map(|it| Some((it, Limit::Sessions.into())))
    );
}

#[test]
fn a_machine_has_its_share_of_the_messages_and_exchanges() {
    for (call, most) in [(send as for<'a> fn(&'a str, &'a str) -> Call<'a>, 12), (request, 2)] {
        let mut host = TestHost::new(Size::Small);
        host.connect(VM);
        let (greedy, ann, _) = (host.run_in(VM, "/src", None), host.run("ann"), host.run("bob"));
        let refusal = (0..=most).find_map(|count| {
            let handle = host.call(greedy, call("bob", &count.to_string()));
            if let Reply::Refused(it) = host.reply(handle)? { Some(*it) } else { None }
        });
        assert_eq!(refusal, Some(Limit::Capacity.into()));
        host.call_ok(ann, send("bob", "still room"));
    }
}

#[test]
fn removing_reach_cancels_an_exchange_whose_worker_is_archived() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, deliver("here"));
    host.apply(Input::Archive(bob));
    host.machines[0].reach = Reach::Only([].into_iter().collect());
    host.configure();
    host.apply(Input::Restore(bob));
    assert_eq!(
        host.refused(ann, steer(id, "more")),
        Refusal::WrongState(host.exchange(id).id, Status::Cancelled)
    );
    assert_eq!(host.unread(bob), NOTHING);
}
