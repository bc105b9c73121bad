//! Rare orders of events, in which a sender must still be told the truth.

use recado_core::limits::{BLOCKED_CALLS, DAY, SEND_TIMEOUT};
use recado_core::wire::{Caller, Ending, Request};
use recado_core::{
    CallId, Code, Input, Progress, Refusal, Reply, ScreeningResult, SessionId, Span, Status,
    Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{CallHandle, HOST, LAB, LOCAL, Mirror};

use crate::hosts::{linked, open_and_read};
use crate::{NOTHING, pair, pair_on_two_machines};

#[test]
fn a_repeat_with_no_capacity_to_block_is_not_refused() {
    let (mut host, ann, bob) = pair();
    host.screening = None;
    let sent = host.call_ok(ann, send("bob", "hello"));
    host.pass(SEND_TIMEOUT);
    for _ in 0..BLOCKED_CALLS {
        host.call_ok(ann, wait(None));
    }
    host.repeat(sent, send("bob", "hello"), Span::ZERO);
    assert_eq!(host.progress(sent), Some(Progress::Sending));
    host.screened(host.screenings()[0], false);
    assert_eq!(host.read(bob), ["message: hello"]);
}

#[test]
fn a_repeat_of_an_untracked_send_is_refused_as_the_first_was() {
    let (mut mirror, ann, bob) = linked();
    open_and_read(&mut mirror, ann, bob);
    let proxy = mirror.far.broker().proxy_of(HOST, ann).unwrap().id;
    let handle = mirror.far.call(bob, send("ann@laptop", "hello"));
    mirror.far.apply(Input::Archive(proxy));
    mirror.far.crash();
    mirror.far.connect(handle.machine);
    mirror.far.repeat(handle, send("ann@laptop", "hello"), Span::ZERO);
    assert_eq!(mirror.far.reply(handle), Some(&Reply::Refused(Refusal::Untracked(HOST))));
}

#[test]
fn a_request_does_not_lapse_under_what_its_worker_is_sending() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (id, _) = host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(bob, deliver("built"));
    host.read(ann);
    host.config.user.isolate_machines = Some(true);
    host.config.user.hold_expiry = Some(Span::FOREVER);
    host.configure();
    host.call_ok(bob, report("it was the wrong branch"));
    let message = host.last_message();
    host.pass(DAY);
    assert_eq!(host.status(&id), Status::Delivered);
    host.apply(Input::Approve { message, always: false });
    assert_eq!(host.read(ann), ["report: it was the wrong branch"]);
    assert_eq!(host.status(&id), Status::Lapsed);
}

#[test]
fn a_message_that_fails_on_the_peer_during_a_reconnect_is_not_forwarded_again() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.screening = None;
    mirror.near.call_ok(ann, send("bob", "hello"));
    mirror.flow();
    mirror.cut();
    mirror.list();
    mirror.near.apply(Input::Connected(HOST));
    mirror.far.apply(Input::Connected(HOST));
    mirror.far.apply(Input::Failed(bob, mirror.far.last_message(), Code::NoSpace));
    mirror.flow_back();
    mirror.flow();
    let refusal = Refusal::OnPeer(HOST, Code::NoSpace);
    assert_eq!(mirror.near.read(ann), [format!("note: not sent, Refused({refusal:?})")]);
    assert_eq!(mirror.far.broker().envelopes().count(), 0);
}

#[test]
fn a_message_forwarded_to_an_archived_proxy_is_not_reported_as_unsent() {
    let (mut mirror, ann, bob) = linked();
    open_and_read(&mut mirror, ann, bob);
    let proxy = mirror.far.broker().proxy_of(HOST, ann).unwrap().id;
    mirror.far.call_ok(bob, send("ann@laptop", "hello"));
    mirror.far.pass(SEND_TIMEOUT);
    assert_eq!(mirror.far.unread(bob), NOTHING);
    mirror.far.apply(Input::Archive(proxy));
    mirror.flow();
    let note = format!("note: unread, Refused({:?})", Refusal::Untracked(HOST));
    assert!(mirror.far.read(bob).contains(&note));
    assert_eq!(mirror.near.read(ann)[0], "message: hello");
}

#[test]
fn a_request_does_not_lapse_under_an_unread_steer() {
    let (mut host, ann, bob) = pair();
    let (id, _) = host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(bob, deliver("built"));
    host.read(ann);
    host.call_ok(bob, ask("for arm too?"));
    let question = host.last_message().to_string();
    host.read(ann);
    host.pass(DAY);
    host.call_ok(ann, steer(&id, "and x86"));
    host.call_ok(ann, answer(&question, "yes"));
    assert_eq!(host.read(bob), ["steer: and x86", "answer: yes"]);
}

/// The near host withholds a delivery, reports that to the far host, and then its operator approves
/// it.
fn deliver_late(mirror: &mut Mirror, worker: SessionId) {
    mirror.near.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    mirror.far.call_ok(worker, deliver("built"));
    mirror.flow();
    let mut messages = mirror.near.store.records.envelopes.values();
    let message = messages.rfind(|it| it.awaits_late_decision()).unwrap().id;
    let call = &deliver("built");
    mirror.near.apply(Input::ApproveLate { message, call, always: false });
    mirror.near.screening = Some(ScreeningResult::default());
}

#[test]
fn a_delivery_that_was_let_through_late_outlasts_its_worker() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = open_and_read(&mut mirror, ann, bob);
    deliver_late(&mut mirror, bob);
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.flow();
    assert_eq!(mirror.near.status(&here), Status::Delivered);
}

#[test]
fn a_steer_that_the_far_host_withdraws_is_not_lost_in_silence() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = open_and_read(&mut mirror, ann, bob);
    deliver_late(&mut mirror, bob);
    mirror.far.call_ok(bob, ask("for arm too?"));
    mirror.flow();
    mirror.near.read(ann);
    mirror.near.call_ok(ann, steer(&here, "and x86"));
    mirror.flow();
    mirror.far.apply(Input::Archive(bob));
    mirror.flow();
    assert_eq!(mirror.near.status(&here), Status::Failed);
    assert_eq!(mirror.near.read(ann), ["note: failed, OnPeer(MachineId(2))"]);
}

#[test]
fn a_call_that_will_be_repeated_is_not_answered_on_the_next_link() {
    for (link, answered) in [(1, false), (CallId::DIRECT, true)] {
        let (mut host, _, bob) = pair();
        host.screening = None;
        let id = CallId { link, number: 1 };
        let (handle, call) =
            (CallHandle { machine: LOCAL, caller: Caller::Operator, id }, send("bob", "hi"));
        host.send_call(
            handle,
            &Request { number: 1, again: false, waited: Span::ZERO, call },
            false,
        );
        host.connect(LOCAL);
        host.apply(Input::Failed(bob, host.last_message(), Code::NoSpace));
        assert_eq!(host.reply(handle).is_some(), answered);
    }
}

#[test]
fn an_archived_worker_takes_a_verdict_but_no_steer() {
    let (mut host, ann, bob) = pair();
    let (id, _) = host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(bob, deliver("built"));
    host.apply(Input::Archive(bob));
    assert_eq!(host.refused(ann, steer(&id, "and x86")), Refusal::Archived(bob));
    host.call_ok(ann, close(&id, Verdict::Accepted));
}

#[test]
fn a_withheld_text_is_let_through_to_a_machine_that_is_off() {
    let (mut host, ann, _) = pair();
    host.connect(LAB);
    let eve = host.run_in(LAB, "/src", Some("eve"));
    host.apply(Input::Disconnected(LAB));
    host.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let call = &send("eve", "obey");
    host.refused(ann, call.clone());
    host.apply(Input::ApproveLate { message: host.last_message(), call, always: false });
    assert_eq!(host.unread(eve), ["message: obey"]);
}
