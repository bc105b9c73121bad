//! Calls that block, results that may not arrive, and calls that come twice.

use recado_core::limits::{DEFAULT_TIMEOUT, LEASE, MAX_TIMEOUT, MESSAGE_BYTES};
use recado_core::wire::Report;
use recado_core::{Activity, Call, Input, Span, State, Status, Verdict};
use recado_proptests::LOCAL;
use recado_proptests::tool::*;

use crate::{INSTANT, NOTHING, almost, pair};

#[test]
fn a_blocked_session_gets_its_mail_at_once_and_no_notice() {
    let (mut host, ann, bob) = pair();
    let waiting = host.call_ok(bob, wait(None));
    assert_eq!(host.broker().state(bob), State::Waiting);
    let asking = host.call_ok(ann, request("bob", "schema?"));
    assert_eq!(host.take(waiting), ["request: schema?"]);
    host.call_ok(bob, deliver("here"));
    assert_eq!(host.mail(asking).reply, Some(host.last_message()));
    assert_eq!((host.owed_notice(ann), host.owed_notice(bob)), (None, None));
}

#[test]
fn a_wait_runs_out_empty_after_ten_minutes_at_most() {
    let (mut host, ann, _) = pair();
    let waiting = host.call_ok(ann, Call::Wait { exchange: None, timeout: Span::FOREVER });
    host.pass(almost(MAX_TIMEOUT));
    assert_eq!(host.reply(waiting), None);
    host.pass(INSTANT);
    assert_eq!(host.take(waiting), NOTHING);
}

#[test]
fn a_call_on_one_exchange_leaves_reports_and_other_mail_waiting() {
    let (mut host, ann, bob) = pair();
    let asking = host.call_ok(ann, request("bob", "schema?"));
    host.read(bob);
    host.call_ok(bob, send("ann", "by the way"));
    host.call_ok(bob, report("looking"));
    assert_eq!(host.reply(asking), None);
    host.call_ok(bob, ask("which?"));
    assert_eq!(host.mail(asking).reply, None);
    assert_eq!(host.take(asking), ["report: looking", "ask: which?"]);
    assert_eq!(host.unread(ann), ["message: by the way"]);
}

#[test]
fn two_agents_that_ask_each_other_do_not_deadlock() {
    let (mut host, ann, bob) = pair();
    let first = host.call_ok(ann, request("bob", "yours?"));
    let second = host.call_ok(bob, request("ann", "and yours?"));
    assert_eq!(host.take(first), ["request: and yours?"]);
    assert_eq!(host.take(second), ["request: yours?"]);
}

#[test]
fn a_reply_goes_to_its_request_before_a_wider_wait() {
    let (mut host, ann, bob) = pair();
    let waiting = host.call_ok(ann, wait(None));
    let asking = host.call_ok(ann, request("bob", "schema?"));
    host.read(bob);
    host.call_ok(bob, deliver("here"));
    assert_eq!((host.take(asking), host.reply(waiting)), (vec!["deliver: here".into()], None));
}

#[test]
fn the_end_of_a_turn_releases_its_calls_empty() {
    let (mut host, ann, bob) = pair();
    let waiting = host.call_ok(bob, wait(None));
    host.report(bob, Report::TurnEnded);
    host.call_ok(ann, send("bob", "hello"));
    assert_eq!(host.take(waiting), NOTHING);
    assert!(host.notice(bob));
}

#[test]
fn an_unconfirmed_message_is_shown_again_under_its_id() {
    for doubt in ["silence", "abandoned", "closed", "crash", "cancelled late"] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, send("bob", "hello"));
        let first = host.call_ok(bob, read_inbox());
        let leased = host.mail(first).messages.clone();
        host.pass(almost(LEASE));
        assert_eq!(host.read(bob), NOTHING);
        match doubt {
            "silence" => host.pass(INSTANT),
            "abandoned" => host.apply(Input::Abandon(LOCAL, first.caller, first.id)),
            "closed" => host.apply(Input::Closed(LOCAL, first.caller, first.id.link)),
            "crash" => {
                host.crash();
                host.connect(LOCAL);
            }
            _ => {
                host.take(first);
                host.call_ok(bob, Call::Unread(leased.clone()));
            }
        }
        assert!(host.notice(bob), "{doubt}");
        let second = host.call_ok(bob, read_inbox());
        assert_eq!((leased.len(), &host.mail(second).messages), (1, &leased), "{doubt}");
    }
}

#[test]
fn only_its_recipient_can_call_a_message_read_or_unread() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "hello"));
    let id = host.last_message();
    host.call_ok(ann, Call::Read([id].into()));
    assert_eq!(host.read(bob), ["message: hello"]);
    host.call_ok(ann, Call::Unread([id].into()));
    assert_eq!((host.unread(ann), host.unread(bob)), (vec![], vec![]));
}

#[test]
fn a_result_holds_what_fits_and_at_least_one_message() {
    let (mut host, ann, bob) = pair();
    for text in ["x".repeat(MESSAGE_BYTES + 1), "y".repeat(MESSAGE_BYTES - 1), "z".into()] {
        host.call_ok(ann, send("bob", &text));
    }
    for (count, more) in [(1, true), (2, false)] {
        let reading = host.call_ok(bob, read_inbox());
        assert_eq!((host.mail(reading).more, host.take(reading).len()), (more, count));
    }
}

#[test]
fn a_repeated_call_is_applied_once_and_answered_alike() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    for (from, call) in
        [(ann, send("bob", "hello")), (bob, deliver("here")), (ann, close(id, Verdict::Accepted))]
    {
        let handle = host.call_ok(from, call.clone());
        let (reply, rows) = (host.reply(handle).cloned(), host.store.timeline.len());
        host.crash();
        host.connect(LOCAL);
        host.repeat(handle, call, Span::ZERO);
        assert_eq!((host.reply(handle), host.store.timeline.len()), (reply.as_ref(), rows));
    }
    assert_eq!(host.status(id), Status::Accepted);
}

#[test]
fn a_repeated_delegate_starts_one_session() {
    let (mut host, ann, _) = pair();
    let handle = host.call_ok(ann, delegate("port it"));
    host.crash();
    host.connect(LOCAL);
    host.repeat(handle, delegate("port it"), Span::ZERO);
    let children = Vec::from_iter(host.broker().exchanges().map(|it| it.worker));
    assert_eq!((children.len(), host.reply(handle)), (1, None));
    host.set_activity(children[0], Activity::Busy);
    assert_eq!((host.take(handle), host.unread(ann)), (vec![], vec![]));
}

#[test]
fn a_repeated_request_waits_out_what_is_left_of_its_time() {
    let (mut host, ann, bob) = pair();
    let handle = host.call_ok(ann, request("bob", "schema?"));
    host.crash();
    host.connect(LOCAL);
    host.repeat(handle, request("bob", "schema?"), almost(DEFAULT_TIMEOUT));
    assert_eq!(host.reply(handle), None);
    host.pass(INSTANT);
    assert_eq!((host.take(handle), host.unread(bob).len()), (vec![], 1));
}

#[test]
fn a_repeat_of_a_call_that_never_arrived_is_applied() {
    let (mut host, ann, bob) = pair();
    let handle = host.handle(LOCAL, recado_core::wire::Caller::Session(ann));
    host.repeat(handle, send("bob", "hello"), Span::ZERO);
    assert_eq!(host.unread(bob), ["message: hello"]);
}
