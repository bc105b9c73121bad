//! Calls that block, results that may not arrive, and calls that come twice.

use recado_core::limits::{DEFAULT_TIMEOUT, LOAN, MAX_TIMEOUT, MESSAGE_BYTES};
use recado_core::wire::Report;
use recado_core::{Activity, Call, Input, Span, State, Status, Verdict};
use recado_proptests::LOCAL;
use recado_proptests::tool::*;

use crate::{INSTANT, NOTHING, almost, pair};

#[test]
fn a_blocked_session_gets_its_mail_at_once_and_no_notice() {
    let (mut scene, ann, bob) = pair();
    let waiting = scene.does(bob, wait(None));
    assert_eq!(scene.broker().state(bob), State::Waiting);
    let asking = scene.does(ann, request("bob", "schema?"));
    assert_eq!(scene.take(waiting), ["request: schema?"]);
    scene.does(bob, deliver("here"));
    assert_eq!(scene.mail(asking).reply, Some(scene.last_message()));
    assert_eq!((scene.owed(ann), scene.owed(bob)), (None, None));
}

#[test]
fn a_wait_runs_out_empty_after_ten_minutes_at_most() {
    let (mut scene, ann, _) = pair();
    let waiting = scene.does(ann, Call::Wait { exchange: None, timeout: Span::FOREVER });
    scene.pass(almost(MAX_TIMEOUT));
    assert_eq!(scene.reply(waiting), None);
    scene.pass(INSTANT);
    assert_eq!(scene.take(waiting), NOTHING);
}

#[test]
fn a_call_on_one_exchange_leaves_reports_and_other_mail_waiting() {
    let (mut scene, ann, bob) = pair();
    let asking = scene.does(ann, request("bob", "schema?"));
    scene.read(bob);
    scene.does(bob, send("ann", "by the way"));
    scene.does(bob, report("looking"));
    assert_eq!(scene.reply(asking), None);
    scene.does(bob, ask("which?"));
    assert_eq!(scene.mail(asking).reply, None);
    assert_eq!(scene.take(asking), ["report: looking", "ask: which?"]);
    assert_eq!(scene.unread(ann), ["message: by the way"]);
}

#[test]
fn two_agents_that_ask_each_other_do_not_deadlock() {
    let (mut scene, ann, bob) = pair();
    let first = scene.does(ann, request("bob", "yours?"));
    let second = scene.does(bob, request("ann", "and yours?"));
    assert_eq!(scene.take(first), ["request: and yours?"]);
    assert_eq!(scene.take(second), ["request: yours?"]);
}

#[test]
fn a_reply_goes_to_its_request_before_a_wider_wait() {
    let (mut scene, ann, bob) = pair();
    let waiting = scene.does(ann, wait(None));
    let asking = scene.does(ann, request("bob", "schema?"));
    scene.read(bob);
    scene.does(bob, deliver("here"));
    assert_eq!((scene.take(asking), scene.reply(waiting)), (vec!["deliver: here".into()], None));
}

#[test]
fn the_end_of_a_turn_releases_its_calls_empty() {
    let (mut scene, ann, bob) = pair();
    let waiting = scene.does(bob, wait(None));
    scene.tell(bob, Report::TurnEnded);
    scene.does(ann, send("bob", "hello"));
    assert_eq!(scene.take(waiting), NOTHING);
    assert!(scene.notice(bob));
}

#[test]
fn in_doubt_a_message_is_shown_again_under_its_id() {
    for doubt in ["silence", "abandoned", "closed", "crash", "cancelled late"] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, send("bob", "hello"));
        let first = scene.does(bob, read_inbox());
        let lent = scene.mail(first).messages.clone();
        scene.pass(almost(LOAN));
        assert_eq!(scene.read(bob), NOTHING);
        match doubt {
            "silence" => scene.pass(INSTANT),
            "abandoned" => scene.happen(Input::Abandon(LOCAL, first.caller, first.id)),
            "closed" => scene.happen(Input::Closed(LOCAL, first.caller, first.id.link)),
            "crash" => {
                scene.crash();
                scene.connect(LOCAL);
            }
            _ => {
                scene.take(first);
                scene.does(bob, Call::Unread(lent.clone()));
            }
        }
        assert!(scene.notice(bob), "{doubt}");
        let second = scene.does(bob, read_inbox());
        assert_eq!((lent.len(), &scene.mail(second).messages), (1, &lent), "{doubt}");
    }
}

#[test]
fn only_its_recipient_can_call_a_message_read_or_unread() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "hello"));
    let id = scene.last_message();
    scene.does(ann, Call::Read([id].into()));
    assert_eq!(scene.read(bob), ["message: hello"]);
    scene.does(ann, Call::Unread([id].into()));
    assert_eq!((scene.unread(ann), scene.unread(bob)), (vec![], vec![]));
}

#[test]
fn a_result_holds_what_fits_and_always_something() {
    let (mut scene, ann, bob) = pair();
    for text in ["x".repeat(MESSAGE_BYTES + 1), "y".repeat(MESSAGE_BYTES - 1), "z".into()] {
        scene.does(ann, send("bob", &text));
    }
    for (count, more) in [(1, true), (2, false)] {
        let reading = scene.does(bob, read_inbox());
        assert_eq!((scene.mail(reading).more, scene.take(reading).len()), (more, count));
    }
}

#[test]
fn a_repeated_call_is_applied_once_and_answered_alike() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    for (from, call) in
        [(ann, send("bob", "hello")), (bob, deliver("here")), (ann, close(id, Verdict::Accepted))]
    {
        let ticket = scene.does(from, call.clone());
        let (reply, rows) = (scene.reply(ticket).cloned(), scene.store.timeline.len());
        scene.crash();
        scene.connect(LOCAL);
        scene.repeat(ticket, call, Span::ZERO);
        assert_eq!((scene.reply(ticket), scene.store.timeline.len()), (reply.as_ref(), rows));
    }
    assert_eq!(scene.status(id), Status::Accepted);
}

#[test]
fn a_repeated_delegate_starts_one_session() {
    let (mut scene, ann, _) = pair();
    let ticket = scene.does(ann, delegate("port it"));
    scene.crash();
    scene.connect(LOCAL);
    scene.repeat(ticket, delegate("port it"), Span::ZERO);
    let children = Vec::from_iter(scene.broker().exchanges().map(|it| it.worker));
    assert_eq!((children.len(), scene.reply(ticket)), (1, None));
    scene.becomes(children[0], Activity::Busy);
    assert_eq!((scene.take(ticket), scene.unread(ann)), (vec![], vec![]));
}

#[test]
fn a_repeated_request_waits_out_what_is_left_of_its_time() {
    let (mut scene, ann, bob) = pair();
    let ticket = scene.does(ann, request("bob", "schema?"));
    scene.crash();
    scene.connect(LOCAL);
    scene.repeat(ticket, request("bob", "schema?"), almost(DEFAULT_TIMEOUT));
    assert_eq!(scene.reply(ticket), None);
    scene.pass(INSTANT);
    assert_eq!((scene.take(ticket), scene.unread(bob).len()), (vec![], 1));
}

#[test]
fn a_repeat_of_a_call_that_never_arrived_is_applied() {
    let (mut scene, ann, bob) = pair();
    let ticket = scene.ticket(LOCAL, recado_core::wire::Caller::Session(ann));
    scene.repeat(ticket, send("bob", "hello"), Span::ZERO);
    assert_eq!(scene.unread(bob), ["message: hello"]);
}
