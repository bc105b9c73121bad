//! Machines: starting them, their links, and their share of the tables.

use recado_core::limits::{DAY, RECONNECT_GRACE};
use recado_core::wire::{Caller, Ending, Order, Report};
use recado_core::{
    Access, Activity, Call, Connection, Delegation, Effect, Input, Life, Limit, Opening, Presence,
    Reach, Refusal, Reply, SessionId, Span, State, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LAB, LOCAL, Scene, Size, VM};

use crate::{INSTANT, NOTHING, almost, apart, pair};

fn delegate_to<'a>(machine: &'a str, brief: &'a str) -> Call<'a> {
    let machine = Some(machine);
    Call::Delegate(Delegation { title: "work", brief, machine, ..Delegation::default() })
}

fn starts(scene: &Scene) -> usize {
    scene.count(|it| matches!(it, Effect::Start(VM)))
}

fn launches(scene: &Scene, id: SessionId) -> usize {
    scene.count(|it| matches!(*it, Effect::Launch { session, .. } if session == id))
}

#[test]
fn a_machine_is_started_once_however_many_ask() {
    let (mut scene, ann, bob) = pair();
    let jobs = [(ann, "one"), (ann, "two"), (bob, "three")];
    let workers = jobs.map(|(asker, brief)| scene.open(asker, delegate_to("vm", brief)).1);
    scene.pass(Span::minutes(2));
    assert_eq!((starts(&scene), scene.broker().connection(VM)), (1, Connection::Starting));

    scene.happen(Input::Connected(VM));
    assert_eq!(workers.map(|id| launches(&scene, id)), [0; 3]);
    scene.happen(Input::RollCalled(VM));
    // Its command may fail long after the guest is there.
    scene.happen(Input::StartFailed(VM, "exit status: 1"));
    assert_eq!((starts(&scene), workers.map(|id| launches(&scene, id))), (1, [1; 3]));
    assert_eq!(scene.broker().exchanges().count(), 3);
}

#[test]
fn a_failed_start_fails_all_that_waited_and_the_next_ask_tries_again() {
    let (mut scene, ann, bob) = pair();
    let jobs = [ann, bob].map(|asker| scene.open(asker, delegate_to("vm", "port it")));
    scene.happen(Input::StartFailed(VM, "no such domain"));
    scene.pass(Span::minutes(1));
    for (asker, (id, worker)) in [ann, bob].into_iter().zip(jobs) {
        assert_eq!(scene.unread(asker), [r#"note: failed, NotStarted("no such domain")"#]);
        assert_eq!(
            (scene.status(&id), scene.session(worker).life),
            (Status::Failed, Life::Archived)
        );
    }
    assert_eq!(starts(&scene), 1);
    scene.open(ann, delegate_to("vm", "once more"));
    assert_eq!(starts(&scene), 2);
}

#[test]
fn a_message_starts_a_machine_once_its_guest_has_had_time_to_reconnect() {
    let (mut scene, ann, bob) = apart();
    scene.happen(Input::Disconnected(VM));
    scene.does(ann, send("bob", "hello"));
    scene.pass(almost(RECONNECT_GRACE));
    assert_eq!(starts(&scene), 0);
    scene.pass(INSTANT);
    assert_eq!(starts(&scene), 1);

    scene.happen(Input::StartFailed(VM, "no such domain"));
    scene.pass(DAY);
    assert_eq!(scene.unread(ann), [r#"note: unread, NotStarted("no such domain")"#]);
    assert_eq!((starts(&scene), scene.unread(bob)), (1, vec!["message: hello".into()]));
}

#[test]
fn nothing_that_is_refused_or_held_starts_a_machine() {
    let (mut scene, ann, _) = pair();
    assert_eq!(scene.refused(ann, delegate_to("lab", "port it")), Refusal::MachineOff(LAB));
    scene.config.user.isolate_machines = Some(true);
    scene.configure();
    scene.open(ann, delegate_to("vm", "port it"));
    scene.machines[0].reach = Reach::Only([LAB].into_iter().collect());
    scene.configure();
    assert_eq!(scene.refused(ann, delegate_to("vm", "again")), Refusal::OutOfReach);
    assert_eq!(scene.count(|it| matches!(it, Effect::Start(_))), 0);
}

#[test]
fn a_lost_link_is_not_an_ending() {
    let (mut scene, ann, bob) = apart();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.happen(Input::Disconnected(VM));
    scene.pass(DAY);
    assert_eq!(
        (scene.broker().state(bob), scene.status(id)),
        (State::Unreachable, Status::Working)
    );
    assert_eq!((starts(&scene), scene.unread(ann)), (0, vec!["note: halted, unreachable".into()]));

    scene.connect(VM);
    scene.does(bob, deliver("here"));
    assert_eq!((launches(&scene, bob), scene.status(id)), (1, Status::Delivered));
}

#[test]
fn a_roll_call_settles_which_sessions_live() {
    let (mut scene, ann, bob) = apart();
    let [exited, missing, archived] = ["a", "b", "c"].map(|it| scene.run_in(VM, "/src", Some(it)));
    let jobs = ["bob", "a", "b"].map(|name| scene.engage(ann, request(name, "schema?")).0);
    scene.happen(Input::Disconnected(VM));
    scene.happen(Input::Archive(archived));

    scene.happen(Input::Connected(VM));
    scene.becomes(bob, Activity::Busy);
    let alive = Report::Alive { launch: 1, presence: Presence::default() };
    assert_eq!(scene.input(Input::Report(VM, archived, alive)), Err(Refusal::NoIdentity));
    scene.ends(exited, Ending::Exited(""));
    assert_eq!(scene.session(missing).life, Life::Running);
    scene.happen(Input::RollCalled(VM));
    let lives = [bob, exited, missing].map(|id| scene.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Ended, Life::Lost]);
    assert_eq!(
        jobs.map(|id| scene.status(&id)),
        [Status::Working, Status::Failed, Status::Working]
    );
    assert_eq!(
        scene.count(|it| matches!(*it, Effect::Order(VM, id, Order::End) if id == archived)),
        1
    );

    scene.does(ann, send("b", "still there?"));
    assert_eq!(launches(&scene, missing), 2);
}

#[test]
fn a_guest_speaks_only_for_its_own_sessions() {
    let (mut scene, ann, bob) = apart();
    let _ = scene.input(Input::Report(VM, ann, Report::Ended { launch: 1, ending: Ending::Lost }));
    let forged = scene.call_as(VM, Caller::Session(ann), send("bob", "hello"));
    assert_eq!(scene.reply(forged), Some(&Reply::Refused(Refusal::NoIdentity)));
    assert_eq!((scene.session(ann).life, scene.unread(bob)), (Life::Running, vec![]));
}

#[test]
fn a_machine_has_its_share_of_the_sessions() {
    let mut scene = Scene::new(Size::Small);
    [VM, LAB].into_iter().for_each(|machine| scene.connect(machine));
    let mut fill = |machine| {
        let opening = Opening { machine, folder: "", nickname: None, access: Access::Prompts };
        (0..).find_map(|joined| Some((joined, scene.input(Input::Join(opening, None)).err()?)))
    };
    assert_eq!(
        [VM, LAB, LOCAL].map(&mut fill),
        [3, 2, 1].map(|it| Some((it, Limit::Sessions.into())))
    );
}

#[test]
fn a_machine_has_its_share_of_the_messages_and_exchanges() {
    for (call, most) in [(send as for<'a> fn(&'a str, &'a str) -> Call<'a>, 12), (request, 2)] {
        let mut scene = Scene::new(Size::Small);
        scene.connect(VM);
        let (greedy, ann, _) = (scene.run_in(VM, "/src", None), scene.run("ann"), scene.run("bob"));
        let refusal = (0..=most).find_map(|count| {
            let ticket = scene.call(greedy, call("bob", &count.to_string()));
            if let Reply::Refused(it) = scene.reply(ticket)? { Some(*it) } else { None }
        });
        assert_eq!(refusal, Some(Limit::Room.into()));
        scene.does(ann, send("bob", "still room"));
    }
}

#[test]
fn a_cut_cancels_an_exchange_whose_worker_is_archived() {
    let (mut scene, ann, bob) = apart();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, deliver("here"));
    scene.happen(Input::Archive(bob));
    scene.machines[0].reach = Reach::Only([].into_iter().collect());
    scene.configure();
    scene.happen(Input::Restore(bob));
    assert_eq!(
        scene.refused(ann, steer(id, "more")),
        Refusal::WrongState(scene.exchange(id).id, Status::Cancelled)
    );
    assert_eq!(scene.unread(bob), NOTHING);
}
