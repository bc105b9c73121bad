//! A repeated call, by what became of the first.

use recado_core::wire::Caller;
use recado_core::{Code, Inbound, Input, Policy, Progress, Refusal, Reply, Screened, Span, Status};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Mirror, Scene, Ticket};

use crate::{INSTANT, NOTHING, pair};

fn refusal(scene: &Scene, ticket: Ticket) -> Option<Refusal> {
    if let Reply::Refused(refusal) = scene.reply(ticket)? { Some(*refusal) } else { None }
}

#[test]
fn a_key_that_is_used_again_with_another_text_is_refused() {
    let (mut scene, _, bob) = pair();
    let sent = scene.call_as(LOCAL, Caller::Script, send("bob", "failed"));
    let first = scene.last_message();
    scene.repeat(sent, send("bob", "passed"), Span::ZERO);
    assert_eq!(refusal(&scene, sent), Some(Refusal::KeyUsed(first)));
    assert_eq!(scene.read(bob), ["message: failed"]);
}

#[test]
fn of_a_denial_a_script_hears_in_its_repeat_and_a_session_in_its_note() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Set(bob, Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET }));
    for caller in [Caller::Script, Caller::Session(ann)] {
        let sent = scene.call_as(LOCAL, caller, send("bob", "deploy"));
        let message = scene.last_message();
        scene.repeat(sent, send("bob", "deploy"), Span::ZERO);
        assert_eq!(scene.progress(sent), Some(Progress::Held));
        scene.happen(Input::Deny(message));
        scene.repeat(sent, send("bob", "deploy"), Span::ZERO);
        match caller {
            Caller::Script => assert_eq!(refusal(&scene, sent), Some(Refusal::TurnedDown(message))),
            _ => assert_eq!(scene.progress(sent), Some(Progress::Held)),
        }
    }
    assert_eq!(scene.broker().mailbox(bob).count(), 0);
}

#[test]
fn a_copy_that_failed_during_a_call_is_refused_and_one_before_it_is_tried_again() {
    for (waited, again) in [(Span::millis(1001), false), (Span::millis(1000), true)] {
        let (mut scene, ann, bob) = pair();
        let sent = scene.does(ann, send_file("bob", "log"));
        let first = scene.last_message();
        scene.happen(Input::Failed(bob, first, Code::NoSpace));
        scene.pass(Span::seconds(1));
        scene.repeat(sent, send_file("bob", "log"), waited);
        let refused = (!again).then_some(Refusal::Failed(first, Code::Unavailable));
        assert_eq!((refusal(&scene, sent), scene.last_message() != first), (refused, again));
    }
}

#[test]
fn withheld_files_are_screened_again_only_for_a_later_call() {
    for (waited, again) in [(INSTANT, false), (Span::ZERO, true)] {
        let (mut scene, ann, _) = pair();
        let sent = scene.does(ann, send_file("bob", "folder"));
        scene.screened(scene.screenings()[0], true);
        scene.pass(INSTANT);
        scene.repeat(sent, send_file("bob", "folder"), waited);
        assert_eq!(scene.screenings().len(), 1 + usize::from(again));
    }
}

#[test]
fn a_withheld_call_that_is_repeated_with_a_plain_text_is_sent() {
    let (mut scene, _, bob) = pair();
    scene.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    let sent = scene.call_as(LOCAL, Caller::Script, send("bob", "doubtful"));
    scene.verdict = Some(Screened::default());
    scene.repeat(sent, send("bob", "plain"), Span::ZERO);
    assert_eq!(scene.read(bob), ["message: plain"]);
}

#[test]
fn a_repeated_cancel_is_answered_as_done() {
    let (mut scene, ann, _) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "build it"));
    let sent = scene.does(ann, cancel(id));
    let first = scene.reply(sent).cloned();
    scene.repeat(sent, cancel(id), Span::ZERO);
    assert_eq!((scene.reply(sent).cloned(), scene.status(id)), (first, Status::Cancelled));
}

#[test]
fn a_repeat_waits_for_a_message_that_is_still_on_its_way() {
    let (mut scene, ann, bob) = pair();
    scene.verdict = None;
    let sent = scene.does(ann, send("bob", "slow"));
    scene.repeat(sent, send("bob", "slow"), Span::ZERO);
    assert_eq!(scene.reply(sent), None);
    scene.screened(scene.screenings()[0], false);
    assert_eq!(scene.progress(sent), Some(Progress::Relayed));
    assert_eq!(scene.read(bob), ["message: slow"]);
    assert_eq!(scene.unread(ann), NOTHING);
}

#[test]
fn a_repeat_of_a_message_that_waits_for_a_link_hears_so_at_once() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    mirror.cut();
    let sent = mirror.near.does(ann, send("bob", "later"));
    mirror.near.repeat(sent, send("bob", "later"), Span::ZERO);
    assert_eq!(mirror.near.progress(sent), Some(Progress::Queued));
}

#[test]
fn a_call_says_which_of_its_messages_is_the_reply() {
    let (mut scene, ann, bob) = pair();
    let asking = scene.does(ann, request("bob", "build it"));
    scene.read(bob);
    scene.does(bob, report("halfway"));
    scene.does(bob, deliver("built"));
    assert_eq!(scene.mail(asking).reply, Some(scene.last_message()));

    let [(first, one), (second, other)] = ["which?", "when?"].map(|question| {
        let ticket = scene.does(bob, ask(question));
        (ticket, scene.last_message().to_string())
    });
    scene.does(ann, answer(&other, "now"));
    assert_eq!(scene.mail(second).reply, Some(scene.last_message()));
    assert_eq!(scene.reply(first), None);
    scene.does(ann, answer(&one, "arm"));
    assert_eq!(scene.mail(first).reply, Some(scene.last_message()));
}
