//! Rare orders of events, each of which once told a sender something untrue, or nothing.

use recado_core::limits::{BLOCKED_CALLS, DAY, SENDING};
use recado_core::wire::{Caller, Ending, Request};
use recado_core::{
    CallId, Code, Input, Progress, Refusal, Reply, Screened, SessionId, Span, Status, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{HOST, LAB, LOCAL, Mirror, Ticket};

use crate::hosts::{engage, linked};
use crate::{NOTHING, apart, pair};

#[test]
fn a_repeat_with_no_room_to_wait_is_not_refused() {
    let (mut scene, ann, bob) = pair();
    scene.verdict = None;
    let sent = scene.does(ann, send("bob", "hello"));
    scene.pass(SENDING);
    for _ in 0..BLOCKED_CALLS {
        scene.does(ann, wait(None));
    }
    scene.repeat(sent, send("bob", "hello"), Span::ZERO);
    assert_eq!(scene.progress(sent), Some(Progress::Sending));
    scene.screened(scene.screenings()[0], false);
    assert_eq!(scene.read(bob), ["message: hello"]);
}

#[test]
fn a_repeat_of_such_a_send_is_refused_as_the_first_was() {
    let (mut mirror, ann, bob) = linked();
    engage(&mut mirror, ann, bob);
    let stand_in = mirror.far.broker().by_original(HOST, ann).unwrap().id;
    let ticket = mirror.far.call(bob, send("ann@laptop", "hello"));
    mirror.far.happen(Input::Archive(stand_in));
    mirror.far.crash();
    mirror.far.connect(ticket.machine);
    mirror.far.repeat(ticket, send("ann@laptop", "hello"), Span::ZERO);
    assert_eq!(mirror.far.reply(ticket), Some(&Reply::Refused(Refusal::Untracked(HOST))));
}

#[test]
fn a_request_does_not_lapse_under_what_its_worker_is_sending() {
    let (mut scene, ann, bob) = apart();
    let (id, _) = scene.engage(ann, request("bob", "build it"));
    scene.does(bob, deliver("built"));
    scene.read(ann);
    scene.config.user.isolate_machines = Some(true);
    scene.config.user.hold_expiry = Some(Span::FOREVER);
    scene.configure();
    scene.does(bob, report("it was the wrong branch"));
    let message = scene.last_message();
    scene.pass(DAY);
    assert_eq!(scene.status(&id), Status::Delivered);
    scene.happen(Input::Approve { message, always: false });
    assert_eq!(scene.read(ann), ["report: it was the wrong branch"]);
    assert_eq!(scene.status(&id), Status::Lapsed);
}

#[test]
fn a_message_that_fails_there_as_the_link_returns_does_not_cross_again() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.verdict = None;
    mirror.near.does(ann, send("bob", "hello"));
    mirror.flow();
    mirror.cut();
    mirror.list();
    mirror.near.happen(Input::Connected(HOST));
    mirror.far.happen(Input::Connected(HOST));
    mirror.far.happen(Input::Failed(bob, mirror.far.last_message(), Code::NoSpace));
    mirror.flow_back();
    mirror.flow();
    let refusal = Refusal::There(HOST, Code::NoSpace);
    assert_eq!(mirror.near.read(ann), [format!("note: not sent, Refused({refusal:?})")]);
    assert_eq!(mirror.far.broker().envelopes().count(), 0);
}

#[test]
fn what_has_left_for_a_stand_in_that_is_archived_is_not_said_to_be_unsent() {
    let (mut mirror, ann, bob) = linked();
    engage(&mut mirror, ann, bob);
    let stand_in = mirror.far.broker().by_original(HOST, ann).unwrap().id;
    mirror.far.does(bob, send("ann@laptop", "hello"));
    mirror.far.pass(SENDING);
    assert_eq!(mirror.far.unread(bob), NOTHING);
    mirror.far.happen(Input::Archive(stand_in));
    mirror.flow();
    let note = format!("note: unread, Refused({:?})", Refusal::Untracked(HOST));
    assert!(mirror.far.read(bob).contains(&note));
    assert_eq!(mirror.near.read(ann)[0], "message: hello");
}

#[test]
fn a_request_does_not_lapse_under_an_unread_steer() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = scene.engage(ann, request("bob", "build it"));
    scene.does(bob, deliver("built"));
    scene.read(ann);
    scene.does(bob, ask("for arm too?"));
    let question = scene.last_message().to_string();
    scene.read(ann);
    scene.pass(DAY);
    scene.does(ann, steer(&id, "and x86"));
    scene.does(ann, answer(&question, "yes"));
    assert_eq!(scene.read(bob), ["steer: and x86", "answer: yes"]);
}

/// The near host withholds a delivery, tells the far one so, and then has its operator let it through.
fn deliver_late(mirror: &mut Mirror, worker: SessionId) {
    mirror.near.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    mirror.far.does(worker, deliver("built"));
    mirror.flow();
    let mut messages = mirror.near.store.records.envelopes.values();
    let message = messages.rfind(|it| it.awaits_late_decision()).unwrap().id;
    let call = &deliver("built");
    mirror.near.happen(Input::Overrule { message, call, always: false });
    mirror.near.verdict = Some(Screened::default());
}

#[test]
fn a_delivery_that_was_let_through_late_outlasts_its_worker() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = engage(&mut mirror, ann, bob);
    deliver_late(&mut mirror, bob);
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.flow();
    assert_eq!(mirror.near.status(&here), Status::Delivered);
}

#[test]
fn a_steer_that_the_far_host_withdraws_is_not_lost_in_silence() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = engage(&mut mirror, ann, bob);
    deliver_late(&mut mirror, bob);
    mirror.far.does(bob, ask("for arm too?"));
    mirror.flow();
    mirror.near.read(ann);
    mirror.near.does(ann, steer(&here, "and x86"));
    mirror.flow();
    mirror.far.happen(Input::Archive(bob));
    mirror.flow();
    assert_eq!(mirror.near.status(&here), Status::Failed);
    assert_eq!(mirror.near.read(ann), ["note: failed, There(MachineId(2))"]);
}

#[test]
fn a_call_that_will_be_repeated_is_not_answered_on_the_next_link() {
    for (link, answered) in [(1, false), (CallId::DIRECT, true)] {
        let (mut scene, _, bob) = pair();
        scene.verdict = None;
        let id = CallId { link, number: 1 };
        let (ticket, call) =
            (Ticket { machine: LOCAL, caller: Caller::Operator, id }, send("bob", "hi"));
        scene.carry(ticket, &Request { number: 1, again: false, waited: Span::ZERO, call }, false);
        scene.connect(LOCAL);
        scene.happen(Input::Failed(bob, scene.last_message(), Code::NoSpace));
        assert_eq!(scene.reply(ticket).is_some(), answered);
    }
}

#[test]
fn an_archived_worker_takes_a_verdict_but_no_steer() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = scene.engage(ann, request("bob", "build it"));
    scene.does(bob, deliver("built"));
    scene.happen(Input::Archive(bob));
    assert_eq!(scene.refused(ann, steer(&id, "and x86")), Refusal::Archived(bob));
    scene.does(ann, close(&id, Verdict::Accepted));
}

#[test]
fn a_withheld_text_is_let_through_to_a_machine_that_is_off() {
    let (mut scene, ann, _) = pair();
    scene.connect(LAB);
    let eve = scene.run_in(LAB, "/src", Some("eve"));
    scene.happen(Input::Disconnected(LAB));
    scene.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    let call = &send("eve", "obey");
    scene.refused(ann, call.clone());
    scene.happen(Input::Overrule { message: scene.last_message(), call, always: false });
    assert_eq!(scene.unread(eve), ["message: obey"]);
}
