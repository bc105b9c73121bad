//! Repeated calls, for each result of the first attempt.

use recado_core::wire::Caller;
use recado_core::{
    Code, Inbound, Input, Policy, Progress, Refusal, Reply, ScreeningResult, Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{CallHandle, LOCAL, Mirror, TestHost};

use crate::{INSTANT, NOTHING, pair};

fn refusal(host: &TestHost, handle: CallHandle) -> Option<Refusal> {
    if let Reply::Refused(refusal) = host.reply(handle)? { Some(*refusal) } else { None }
}

#[test]
fn a_key_that_is_used_again_with_another_text_is_refused() {
    let (mut host, _, bob) = pair();
    let sent = host.call_as(LOCAL, Caller::Script, send("bob", "failed"));
    let first = host.last_message();
    host.repeat(sent, send("bob", "passed"), Span::ZERO);
    assert_eq!(refusal(&host, sent), Some(Refusal::KeyUsed(first)));
    assert_eq!(host.read(bob), ["message: failed"]);
}

#[test]
fn a_denial_reaches_a_script_in_its_repeat_and_a_session_in_a_note() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Set(bob, Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET }));
    for caller in [Caller::Script, Caller::Session(ann)] {
        let sent = host.call_as(LOCAL, caller, send("bob", "deploy"));
        let message = host.last_message();
        host.repeat(sent, send("bob", "deploy"), Span::ZERO);
        assert_eq!(host.progress(sent), Some(Progress::Held));
        host.apply(Input::Deny(message));
        host.repeat(sent, send("bob", "deploy"), Span::ZERO);
        match caller {
            Caller::Script => assert_eq!(refusal(&host, sent), Some(Refusal::TurnedDown(message))),
            _ => assert_eq!(host.progress(sent), Some(Progress::Held)),
        }
    }
    assert_eq!(host.broker().mailbox(bob).count(), 0);
}

#[test]
fn a_copy_that_failed_during_a_call_is_refused_and_one_before_it_is_tried_again() {
    for (waited, again) in [(Span::millis(1001), false), (Span::millis(1000), true)] {
        let (mut host, ann, bob) = pair();
        let sent = host.call_ok(ann, send_file("bob", "log"));
        let first = host.last_message();
        host.apply(Input::Failed(bob, first, Code::NoSpace));
        host.pass(Span::seconds(1));
        host.repeat(sent, send_file("bob", "log"), waited);
        let refused = (!again).then_some(Refusal::Failed(first, Code::Unavailable));
        assert_eq!((refusal(&host, sent), host.last_message() != first), (refused, again));
    }
}

#[test]
fn withheld_files_are_screened_again_only_for_a_later_call() {
    for (waited, again) in [(INSTANT, false), (Span::ZERO, true)] {
        let (mut host, ann, _) = pair();
        let sent = host.call_ok(ann, send_file("bob", "folder"));
        host.screened(host.screenings()[0], true);
        host.pass(INSTANT);
        host.repeat(sent, send_file("bob", "folder"), waited);
        assert_eq!(host.screenings().len(), 1 + usize::from(again));
    }
}

#[test]
fn a_withheld_call_that_is_repeated_with_a_plain_text_is_sent() {
    let (mut host, _, bob) = pair();
    host.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let sent = host.call_as(LOCAL, Caller::Script, send("bob", "doubtful"));
    host.screening = Some(ScreeningResult::default());
    host.repeat(sent, send("bob", "plain"), Span::ZERO);
    assert_eq!(host.read(bob), ["message: plain"]);
}

#[test]
fn a_repeated_cancel_is_answered_as_done() {
    let (mut host, ann, _) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    let sent = host.call_ok(ann, cancel(id));
    let first = host.reply(sent).cloned();
    host.repeat(sent, cancel(id), Span::ZERO);
    assert_eq!((host.reply(sent).cloned(), host.status(id)), (first, Status::Cancelled));
}

#[test]
fn a_repeat_waits_for_a_message_that_is_still_on_its_way() {
    let (mut host, ann, bob) = pair();
    host.screening = None;
    let sent = host.call_ok(ann, send("bob", "slow"));
    host.repeat(sent, send("bob", "slow"), Span::ZERO);
    assert_eq!(host.reply(sent), None);
    host.screened(host.screenings()[0], false);
    assert_eq!(host.progress(sent), Some(Progress::Relayed));
    assert_eq!(host.read(bob), ["message: slow"]);
    assert_eq!(host.unread(ann), NOTHING);
}

#[test]
fn a_repeat_of_a_message_that_waits_for_a_link_hears_so_at_once() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    mirror.cut();
    let sent = mirror.near.call_ok(ann, send("bob", "later"));
    mirror.near.repeat(sent, send("bob", "later"), Span::ZERO);
    assert_eq!(mirror.near.progress(sent), Some(Progress::Queued));
}

#[test]
fn a_call_says_which_of_its_messages_is_the_reply() {
    let (mut host, ann, bob) = pair();
    let asking = host.call_ok(ann, request("bob", "build it"));
    host.read(bob);
    host.call_ok(bob, report("halfway"));
    host.call_ok(bob, deliver("built"));
    assert_eq!(host.mail(asking).reply, Some(host.last_message()));

    let [(first, one), (second, other)] = ["which?", "when?"].map(|question| {
        let handle = host.call_ok(bob, ask(question));
        (handle, host.last_message().to_string())
    });
    host.call_ok(ann, answer(&other, "now"));
    assert_eq!(host.mail(second).reply, Some(host.last_message()));
    assert_eq!(host.reply(first), None);
    host.call_ok(ann, answer(&one, "arm"));
    assert_eq!(host.mail(first).reply, Some(host.last_message()));
}
