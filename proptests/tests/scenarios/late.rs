//! The operator's word on a message that has expired, or that another host has stopped.

use recado_core::wire::Caller;
use recado_core::{
    Call, Effect, Hold, Inbound, Input, MessageId, Policy, Refusal, Route, Screened, SessionId,
    Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene};

use crate::hosts::{engage, linked};
use crate::{NOTHING, pair};

const EXPIRY: Span = Span::minutes(5);

fn holds_all(scene: &mut Scene, id: SessionId) {
    scene.happen(Input::Set(id, Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET }));
}

fn held(scene: &Scene) -> MessageId {
    scene.broker().held().next().expect("a held message").id
}

fn approve(scene: &mut Scene, message: MessageId, call: &Call<'_>) -> Result<(), Refusal> {
    scene.input(Input::Overrule { message, call, always: false }).map(drop)
}

#[test]
fn an_expired_message_can_be_approved_once_until_it_is_denied() {
    let (mut scene, ann, bob) = pair();
    holds_all(&mut scene, bob);
    let call = &send("bob", "the build is red");
    scene.call_as(LOCAL, Caller::Script, call.clone());
    let first = held(&scene);
    scene.pass(EXPIRY);
    scene.does(ann, call.clone());
    let second = held(&scene);
    scene.pass(EXPIRY);
    scene.crash();

    assert_eq!([0, 1].map(|_| approve(&mut scene, first, call)), [Ok(()), Err(Refusal::NotHeld)]);
    scene.happen(Input::Deny(second));
    assert_eq!(approve(&mut scene, second, call), Err(Refusal::NotHeld));
    assert_eq!(scene.unread(bob), ["message: the build is red"]);
    assert_eq!(scene.unread(ann), ["note: not sent, Expired", "note: not sent, Operator"]);
}

#[test]
fn an_expired_message_keeps_the_files_that_it_had_when_it_was_sent() {
    let (mut scene, ann, bob) = pair();
    holds_all(&mut scene, bob);
    let call = &send_file("bob", "log.txt");
    scene.does(ann, call.clone());
    let envelope = scene.screenings()[0];
    scene.screened(envelope, false);
    scene.happen(Input::Copied(bob, envelope.id));
    scene.pass(EXPIRY);

    approve(&mut scene, envelope.id, call).unwrap();
    assert_eq!(scene.count(|it| matches!(it, Effect::Discard(_))), 0);
    assert_eq!(scene.count(|it| matches!(it, Effect::Copy(_, Route::FromSpool))), 1);
}

#[test]
fn an_expired_delegation_starts_anew_with_no_second_hold_for_what_the_operator_saw() {
    let (mut scene, ann, _) = pair();
    scene.verdict = Some(Screened { secret: true, ..Screened::default() });
    let call = &delegate("use this key");
    let (first, _) = scene.open(ann, call.clone());
    let brief = *scene.broker().held().next().unwrap();
    assert_eq!(brief.hold, Some(Hold::Secret));
    scene.pass(EXPIRY);
    assert_eq!(scene.status(&first), Status::Failed);

    approve(&mut scene, brief.id, call).unwrap();
    let exchange = scene.broker().exchanges().next().unwrap();
    assert_eq!(scene.unread(exchange.worker), ["brief: use this key"]);
    assert_eq!(scene.unread(ann), ["note: not sent, Expired", "note: relayed"]);
}

#[test]
fn a_sender_hears_that_another_hosts_operator_has_let_its_message_through() {
    for (expires, is_linked) in [(false, true), (false, false), (true, true), (true, false)] {
        let (mut mirror, ann, bob) = linked();
        holds_all(&mut mirror.far, bob);
        mirror.far.verdict = Some(Screened { flagged: !expires, ..Screened::default() });
        let call = &send("bob@build", "hello");
        mirror.near.does(ann, call.clone());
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
    let (near, far) = engage(&mut mirror, ann, bob);
    let clear = mirror.far.verdict.replace(Screened { flagged: true, ..Screened::default() });
    let call = &steer(&near, "also this");
    mirror.near.does(ann, call.clone());
    mirror.flow();
    let steer = mirror.far.last_message();
    mirror.far.verdict = clear;

    mirror.far.does(bob, deliver("done"));
    approve(&mut mirror.far, steer, call).unwrap();
    mirror.flow();
    assert_eq!([mirror.near.status(&near), mirror.far.status(&far)], [Status::Working; 2]);
}
