//! What screening stopped, and the operator's word on it.

use recado_core::limits::UNREAD;
use recado_core::{
    Call, Code, Decision, Input, MessageId, Refusal, Reply, Screened, SessionId, Span, Status,
};
use recado_proptests::Scene;
use recado_proptests::tool::*;

use crate::pair;

const FLAGGED: Option<Screened> =
    Some(Screened { flagged: true, hidden_path: false, secret: false });

#[track_caller]
fn withhold(scene: &mut Scene, from: SessionId, call: Call<'_>) -> MessageId {
    scene.verdict = FLAGGED;
    let refusal = scene.refused(from, call);
    scene.verdict = Some(Screened::default());
    let Refusal::Withheld(id) = refusal else { panic!("not withheld: {refusal:?}") };
    id
}

fn overrule(scene: &mut Scene, message: MessageId, call: &Call<'_>) -> Result<(), Code> {
    scene.input(Input::Overrule { message, call, always: false }).map(drop).map_err(Refusal::code)
}

#[test]
fn it_stays_withheld_while_there_is_no_room_and_is_then_relayed_once() {
    let (mut scene, ann, bob) = pair();
    let call = send("bob", "bad");
    let id = withhold(&mut scene, ann, call.clone());
    for number in 0..UNREAD {
        scene.pass(Span::seconds(2));
        scene.does(ann, send("bob", &number.to_string()));
    }
    assert_eq!(overrule(&mut scene, id, &call), Err(Code::InboxFull));
    assert!(!scene.store.has_row(id, Decision::Approved));

    while !scene.read(bob).is_empty() {}
    scene.crash();
    assert_eq!(overrule(&mut scene, id, &call), Ok(()));
    assert_eq!(overrule(&mut scene, id, &call), Err(Code::NotFound));
    assert_eq!(scene.unread(bob), ["message: bad"]);
    assert_eq!(scene.unread(ann), ["note: relayed"]);
}

#[test]
fn a_request_that_failed_after_its_call_was_answered_opens_a_new_exchange() {
    let (mut scene, ann, bob) = pair();
    let call = request("bob", "bad");
    scene.verdict = None;
    scene.does(ann, call.clone());
    scene.pass(Span::seconds(30));
    let opening = scene.screenings()[0];
    scene.screened(opening, true);

    assert_eq!(overrule(&mut scene, opening.id, &call), Ok(()));
    let statuses: Vec<_> = scene.store.records.exchanges.values().map(|it| it.status()).collect();
    assert_eq!(statuses, [Status::Failed, Status::Starting]);
    assert_eq!(scene.unread(bob), ["request: bad"]);
}

#[test]
fn state_is_checked_again() {
    let (mut scene, ann, bob) = pair();
    let (exchange, _) = &scene.engage(ann, request("bob", "schema?"));
    let delivery = withhold(&mut scene, bob, deliver("bad"));
    let opening = withhold(&mut scene, ann, request("bob", "bad"));
    let message = withhold(&mut scene, bob, send("ann", "bad"));

    scene.does(ann, cancel(exchange));
    assert_eq!(overrule(&mut scene, delivery, &deliver("bad")), Err(Code::WrongState));
    scene.happen(Input::Archive(ann));
    assert_eq!(overrule(&mut scene, opening, &request("bob", "bad")), Err(Code::Archived));
    assert_eq!(overrule(&mut scene, message, &send("ann", "bad")), Err(Code::Archived));
}

#[test]
fn a_repeat_of_a_withheld_call_leaves_nothing_more_to_approve() {
    let (mut scene, ann, bob) = pair();
    let (exchange, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.verdict = FLAGGED;
    let ticket = scene.call(bob, report("bad"));
    let (refusal, stored) = (scene.reply(ticket).cloned(), scene.store.records.envelopes.len());
    scene.repeat(ticket, report("bad"), Span::seconds(1));
    assert!(matches!(refusal, Some(Reply::Refused(Refusal::Withheld(_)))));
    assert_eq!(scene.reply(ticket), refusal.as_ref());
    assert_eq!(scene.store.records.envelopes.len(), stored);
    assert_eq!(scene.status(exchange), Status::Working);
}

#[test]
fn a_repeat_of_a_brief_that_was_withheld_and_denied_is_refused() {
    let (mut scene, ann, _) = pair();
    scene.verdict = FLAGGED;
    let ticket = scene.call(ann, delegate("bad"));
    let Some(&Reply::Refused(Refusal::Withheld(id))) = scene.reply(ticket) else { panic!() };
    scene.happen(Input::Deny(id));
    scene.repeat(ticket, delegate("bad"), Span::seconds(1));
    assert_eq!(scene.reply(ticket), Some(&Reply::Refused(Refusal::TurnedDown(id))));
}

#[test]
fn every_kind_of_withheld_send_spends_the_rate_and_a_plain_delivery_still_passes() {
    for call in [send("ann", "bad"), request("ann", "bad"), deliver("bad"), delegate("bad")] {
        let (mut scene, ann, bob) = pair();
        scene.engage(ann, request("bob", "schema?"));
        for _ in 0..recado_core::Brakes::default().burst {
            withhold(&mut scene, bob, call.clone());
        }
        for verdict in [FLAGGED, None] {
            scene.verdict = verdict;
            assert_eq!(scene.refused(bob, call.clone()).code(), Code::RateLimited);
        }

        scene.verdict = Some(Screened::default());
        scene.does(bob, deliver("plain"));
        let mut mail = scene.unread(ann);
        mail.retain(|it| it != "note: halted, withheld");
        assert_eq!(mail, ["deliver: plain"]);
    }
}
