//! Messages that screening withheld, and the operator's decision on them.

use recado_core::limits::UNREAD;
use recado_core::{
    Call, Code, Decision, Input, MessageId, Refusal, Reply, ScreeningResult, SessionId, Span,
    Status,
};
use recado_proptests::TestHost;
use recado_proptests::tool::*;

use crate::pair;

const FLAGGED: Option<ScreeningResult> =
    Some(ScreeningResult { flagged: true, flagged_file: false, hidden_path: false, secret: false });

#[track_caller]
fn withhold(host: &mut TestHost, from: SessionId, call: Call<'_>) -> MessageId {
    host.screening = FLAGGED;
    let refusal = host.refused(from, call);
    host.screening = Some(ScreeningResult::default());
    let Refusal::Withheld(id) = refusal else { panic!("not withheld: {refusal:?}") };
    id
}

fn approve_late(host: &mut TestHost, message: MessageId, call: &Call<'_>) -> Result<(), Code> {
    host.input(Input::ApproveLate { message, call, always: false }).map(drop).map_err(Refusal::code)
}

#[test]
fn a_message_stays_withheld_while_the_inbox_is_full_and_is_then_relayed_once() {
    let (mut host, ann, bob) = pair();
    let call = send("bob", "bad");
    let id = withhold(&mut host, ann, call.clone());
    for number in 0..UNREAD {
        host.pass(Span::seconds(2));
        host.call_ok(ann, send("bob", &number.to_string()));
    }
    assert_eq!(approve_late(&mut host, id, &call), Err(Code::InboxFull));
    assert!(!host.store.has_row(id, Decision::Approved));

    while !host.read(bob).is_empty() {}
    host.crash();
    assert_eq!(approve_late(&mut host, id, &call), Ok(()));
    assert_eq!(approve_late(&mut host, id, &call), Err(Code::NotFound));
    assert_eq!(host.unread(bob), ["message: bad"]);
    assert_eq!(host.unread(ann), ["note: relayed"]);
}

#[test]
fn a_request_that_failed_after_its_call_was_answered_opens_a_new_exchange() {
    let (mut host, ann, bob) = pair();
    let call = request("bob", "bad");
    host.screening = None;
    host.call_ok(ann, call.clone());
    host.pass(Span::seconds(30));
    let opening = host.screenings()[0];
    host.screened(opening, true);

    assert_eq!(approve_late(&mut host, opening.id, &call), Ok(()));
    let statuses: Vec<_> = host.store.records.exchanges.values().map(|it| it.status()).collect();
    assert_eq!(statuses, [Status::Failed, Status::Starting]);
    assert_eq!(host.unread(bob), ["request: bad"]);
}

#[test]
fn a_late_approval_checks_the_state_again() {
    let (mut host, ann, bob) = pair();
    let (exchange, _) = &host.open_and_read(ann, request("bob", "schema?"));
    let delivery = withhold(&mut host, bob, deliver("bad"));
    let opening = withhold(&mut host, ann, request("bob", "bad"));
    let message = withhold(&mut host, bob, send("ann", "bad"));

    host.call_ok(ann, cancel(exchange));
    assert_eq!(approve_late(&mut host, delivery, &deliver("bad")), Err(Code::WrongState));
    host.apply(Input::Archive(ann));
    assert_eq!(approve_late(&mut host, opening, &request("bob", "bad")), Err(Code::Archived));
    assert_eq!(approve_late(&mut host, message, &send("ann", "bad")), Err(Code::Archived));
}

#[test]
fn a_repeat_of_a_withheld_call_leaves_nothing_more_to_approve() {
    let (mut host, ann, bob) = pair();
    let (exchange, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.screening = FLAGGED;
    let handle = host.call(bob, report("bad"));
    let (refusal, stored) = (host.reply(handle).cloned(), host.store.records.envelopes.len());
    host.repeat(handle, report("bad"), Span::seconds(1));
    assert!(matches!(refusal, Some(Reply::Refused(Refusal::Withheld(_)))));
    assert_eq!(host.reply(handle), refusal.as_ref());
    assert_eq!(host.store.records.envelopes.len(), stored);
    assert_eq!(host.status(exchange), Status::Working);
}

#[test]
fn a_repeat_of_a_brief_that_was_withheld_and_denied_is_refused() {
    let (mut host, ann, _) = pair();
    host.screening = FLAGGED;
    let handle = host.call(ann, delegate("bad"));
    let Some(&Reply::Refused(Refusal::Withheld(id))) = host.reply(handle) else { panic!() };
    host.apply(Input::Deny(id));
    host.repeat(handle, delegate("bad"), Span::seconds(1));
    assert_eq!(host.reply(handle), Some(&Reply::Refused(Refusal::TurnedDown(id))));
}

#[test]
fn every_kind_of_withheld_send_spends_the_rate_and_a_plain_delivery_still_passes() {
    for call in [send("ann", "bad"), request("ann", "bad"), deliver("bad"), delegate("bad")] {
        let (mut host, ann, bob) = pair();
        host.open_and_read(ann, request("bob", "schema?"));
        for _ in 0..recado_core::Brakes::default().burst {
            withhold(&mut host, bob, call.clone());
        }
        for verdict in [FLAGGED, None] {
            host.screening = verdict;
            assert_eq!(host.refused(bob, call.clone()).code(), Code::RateLimited);
        }

        host.screening = Some(ScreeningResult::default());
        host.call_ok(bob, deliver("plain"));
        let mut mail = host.unread(ann);
        mail.retain(|it| it != "note: halted, withheld");
        assert_eq!(mail, ["deliver: plain"]);
    }
}
