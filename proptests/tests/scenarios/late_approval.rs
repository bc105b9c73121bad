//! The operator's decision on a message that has expired, or that a peer has stopped.

use recado_core::limits::DAY;
use recado_core::wire::Caller;
use recado_core::{
    Call, Effect, Hold, Inbound, Input, MessageId, Policy, Refusal, Route, ScreeningResult,
    SessionId, Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, TestHost};

use crate::hosts::{linked, open_and_read};
use crate::{NOTHING, pair};

const EXPIRY: Span = Span::minutes(5);

fn holds_all(host: &mut TestHost, id: SessionId) {
    host.apply(Input::Set(id, Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET }));
}

fn held(host: &TestHost) -> MessageId {
    host.broker().held().next().expect("a held message").id
}

fn approve(host: &mut TestHost, message: MessageId, call: &Call<'_>) -> Result<(), Refusal> {
    host.input(Input::ApproveLate { message, call, always: false }).map(drop)
}

#[test]
fn an_expired_message_can_be_approved_once_until_it_is_denied() {
    let (mut host, ann, bob) = pair();
    holds_all(&mut host, bob);
    let call = &send("bob", "the build is red");
    host.call_as(LOCAL, Caller::Script, call.clone());
    let first = held(&host);
    host.pass(EXPIRY);
    host.call_ok(ann, call.clone());
    let second = held(&host);
    host.pass(EXPIRY);
    host.crash();

    assert_eq!([0, 1].map(|_| approve(&mut host, first, call)), [Ok(()), Err(Refusal::NotHeld)]);
    host.apply(Input::Deny(second));
    assert_eq!(approve(&mut host, second, call), Err(Refusal::NotHeld));
    assert_eq!(host.unread(bob), ["message: the build is red"]);
    assert_eq!(host.unread(ann), ["note: not sent, Expired", "note: not sent, Operator"]);
}

#[test]
fn an_expired_message_keeps_the_files_that_it_had_when_it_was_sent() {
    let (mut host, ann, bob) = pair();
    holds_all(&mut host, bob);
    let call = &send_file("bob", "log.txt");
    host.call_ok(ann, call.clone());
    let envelope = host.screenings()[0];
    host.screened(envelope, false);
    host.apply(Input::Copied(bob, envelope.id));
    host.pass(EXPIRY);

    approve(&mut host, envelope.id, call).unwrap();
    assert_eq!(host.count(|it| matches!(it, Effect::Discard(_))), 0);
    assert_eq!(host.count(|it| matches!(it, Effect::Copy(_, Route::FromSpool))), 1);
}

#[test]
fn an_expired_delegation_starts_anew_with_no_second_hold_for_what_the_operator_saw() {
    let (mut host, ann, _) = pair();
    host.screening = Some(ScreeningResult { secret: true, ..ScreeningResult::default() });
    let call = &delegate("use this key");
    let (first, _) = host.open(ann, call.clone());
    let brief = *host.broker().held().next().unwrap();
    assert_eq!(brief.hold, Some(Hold::Secret));
    host.pass(EXPIRY);
    assert_eq!(host.status(&first), Status::Failed);

    approve(&mut host, brief.id, call).unwrap();
    let exchange = host.broker().exchanges().next().unwrap();
    assert_eq!(host.unread(exchange.worker), ["brief: use this key"]);
    assert_eq!(host.unread(ann), ["note: not sent, Expired", "note: relayed"]);
}

#[test]
fn a_sender_hears_that_another_hosts_operator_has_let_its_message_through() {
    for (expires, is_linked) in [(false, true), (false, false), (true, true), (true, false)] {
        let (mut mirror, ann, bob) = linked();
        holds_all(&mut mirror.far, bob);
        mirror.far.screening =
            Some(ScreeningResult { flagged: !expires, ..ScreeningResult::default() });
        let call = &send("bob@build", "hello");
        mirror.near.call_ok(ann, call.clone());
        let here = mirror.near.last_message();
        mirror.flow();
        let there = mirror.far.last_message();
        mirror.far.pass(EXPIRY);
        mirror.flow();
        mirror.near.read(ann);
        assert_eq!(approve(&mut mirror.near, here, call), Err(Refusal::NotHeld));

        if !is_linked {
            mirror.cut();
        }
        approve(&mut mirror.far, there, call).unwrap();
        assert_eq!(mirror.far.read(bob), ["message: hello"]);
        if is_linked {
            mirror.flow()
        } else {
            mirror.link()
        }
        assert_eq!(mirror.near.read(ann), ["note: relayed"]);
        mirror.link();
        assert_eq!(mirror.near.read(ann), NOTHING);
    }
}

#[test]
fn both_hosts_agree_on_a_steer_that_is_approved_while_a_delivery_crosses() {
    let (mut mirror, ann, bob) = linked();
    let (near, far) = open_and_read(&mut mirror, ann, bob);
    let clear = mirror
        .far
        .screening
        .replace(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let call = &steer(&near, "also this");
    mirror.near.call_ok(ann, call.clone());
    mirror.flow();
    let steer = mirror.far.last_message();
    mirror.far.screening = clear;

    mirror.far.call_ok(bob, deliver("done"));
    approve(&mut mirror.far, steer, call).unwrap();
    mirror.flow();
    assert_eq!([mirror.near.status(&near), mirror.far.status(&far)], [Status::Working; 2]);
}

#[test]
fn a_steer_that_is_approved_while_its_request_lapses_reopens_the_request() {
    let (mut mirror, ann, bob) = linked();
    let (near, far) = open_and_read(&mut mirror, ann, bob);
    mirror.far.call_ok(bob, deliver("done"));
    mirror.flow();
    mirror.near.read(ann);
    let flagged = ScreeningResult { flagged: true, ..ScreeningResult::default() };
    let clear = mirror.far.screening.replace(flagged);
    let call = &steer(&near, "also this");
    mirror.near.call_ok(ann, call.clone());
    mirror.flow();
    let steer = mirror.far.last_message();
    mirror.far.screening = clear;

    approve(&mut mirror.far, steer, call).unwrap();
    mirror.near.pass(DAY);
    assert_eq!(mirror.near.status(&near), Status::Lapsed);
    mirror.flow();
    assert_eq!([mirror.near.status(&near), mirror.far.status(&far)], [Status::Working; 2]);

    mirror.far.read(bob);
    mirror.far.call_ok(bob, deliver("that too"));
    mirror.flow();
    assert!(mirror.near.unread(ann).contains(&"deliver: that too".into()));
}

#[test]
fn a_late_delivery_closes_a_question_on_both_hosts_even_if_the_link_drops() {
    let (mut mirror, ann, bob) = linked();
    let (near, far) = open_and_read(&mut mirror, ann, bob);
    let clear = mirror
        .near
        .screening
        .replace(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let call = &deliver("done");
    mirror.far.call(bob, call.clone());
    mirror.flow_back();
    let mut stored = mirror.near.store.records.envelopes.values();
    let delivery = stored.find(|it| it.awaits_late_decision()).unwrap().id;
    mirror.near.screening = clear;
    mirror.flow();

    // The worker's host hears of neither the question's arrival nor the approval.
    mirror.far.call(bob, ask("and now?"));
    mirror.flow_back();
    mirror.near.read(ann);
    approve(&mut mirror.near, delivery, call).unwrap();
    mirror.link();
    assert_eq!([mirror.near.status(&near), mirror.far.status(&far)], [Status::Delivered; 2]);
}
