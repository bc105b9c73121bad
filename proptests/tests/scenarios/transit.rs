//! The slow path: messages that wait to be screened or copied.

use recado_core::limits::{SENDING, UNREAD};
use recado_core::wire::Ending;
use recado_core::{
    Activity, Call, Class, Code, Effect, Input, Need, Presence, Progress, Refusal, Reply, Screened,
    Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::{INSTANT, NOTHING, almost, pair};

const FLAGGED: Option<Screened> =
    Some(Screened { flagged: true, hidden_path: false, secret: false });

#[test]
fn order_holds_per_sender_and_recipient() {
    let (mut scene, ann, bob) = pair();
    let eve = scene.run("eve");
    scene.verdict = None;
    let slow = scene.does(ann, send("bob", "slow"));
    scene.verdict = Some(Screened::default());
    let quick = scene.does(ann, send("bob", "quick"));
    scene.does(ann, send("eve", "elsewhere"));
    scene.does(eve, send("bob", "from another"));
    assert_eq!(scene.read(eve), ["message: elsewhere"]);
    assert_eq!(scene.read(bob), ["message: from another"]);
    assert_eq!([slow, quick].map(|it| scene.progress(it)), [None; 2]);

    scene.screened(scene.screenings()[0], false);
    assert_eq!(scene.read(bob), ["message: slow", "message: quick"]);
    assert_eq!([slow, quick].map(|it| scene.progress(it)), [Some(Progress::Relayed); 2]);
    assert_eq!(scene.unread(ann), NOTHING);
}

#[test]
fn a_cancel_overtakes() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.verdict = None;
    scene.does(ann, send("bob", "slow"));
    let steering = scene.does(ann, steer(id, "slow too"));
    scene.does(ann, cancel(id));
    assert_eq!(scene.read(bob), ["cancel: "]);
    assert_eq!(scene.reply(steering), Some(&Reply::Refused(Refusal::Withdrawn)));
    scene.screenings().into_iter().for_each(|it| scene.screened(it, false));
    assert_eq!(scene.read(bob), ["message: slow"]);
}

#[test]
fn after_twenty_seconds_a_send_returns_and_a_note_gives_the_outcome() {
    for (flagged, note) in [(false, "note: relayed"), (true, "note: not sent, Refused(Withheld")] {
        let (mut scene, ann, bob) = pair();
        scene.verdict = None;
        let sending = scene.does(ann, send("bob", "slow"));
        scene.pass(almost(SENDING));
        assert_eq!(scene.reply(sending), None);
        scene.pass(INSTANT);
        assert_eq!(scene.progress(sending), Some(Progress::Sending));
        scene.crash();
        scene.screened(scene.screenings()[1], flagged);
        assert!(matches!(&scene.unread(ann)[..], [only] if only.starts_with(note)));
        assert_eq!(scene.unread(bob).is_empty(), flagged);
    }
}

#[test]
fn a_delegate_that_is_slow_to_start_is_announced() {
    let (mut scene, ann, _) = pair();
    let sending = scene.does(ann, delegate("port it"));
    scene.pass(SENDING);
    assert_eq!(scene.progress(sending), Some(Progress::Sending));
    let child = scene.broker().exchanges().next().unwrap().worker;
    scene.becomes(child, Activity::Busy);
    assert_eq!(scene.unread(ann), ["note: started"]);
}

#[test]
fn a_delegate_call_does_not_wait_on_for_a_session_that_is_lost() {
    let (mut scene, ann, _) = pair();
    let sending = scene.does(ann, delegate("port it"));
    let child = scene.broker().exchanges().next().unwrap().worker;
    scene.read(child);
    scene.ends(child, Ending::Lost);
    assert_eq!(scene.progress(sending), Some(Progress::Relayed));
}

#[test]
fn a_brief_that_is_stopped_leaves_no_session_and_no_exchange() {
    let (mut scene, ann, _) = pair();
    scene.verdict = FLAGGED;
    assert_eq!(scene.refused(ann, delegate("bad")).code(), Code::Withheld);
    scene.verdict = None;
    let sending = scene.does(ann, delegate("unscreened"));
    let brief = scene.screenings()[0];
    scene.happen(Input::Failed(brief.to.session().unwrap(), brief.id, Code::Unavailable));
    let failed = Reply::Refused(Refusal::Failed(brief.id, Code::Unavailable));
    assert_eq!(scene.reply(sending), Some(&failed));
    assert_eq!((scene.store.records.sessions.len(), scene.store.records.exchanges.len()), (2, 0));
}

#[test]
fn a_withheld_delivery_needs_the_operator_until_a_plain_one_comes() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.verdict = FLAGGED;
    assert_eq!(scene.refused(bob, deliver("bad")).code(), Code::Withheld);
    assert_eq!((scene.status(id), scene.needs(bob)), (Status::Working, vec![Need::Withheld]));
    scene.verdict = Some(Screened::default());
    scene.does(bob, deliver("plain"));
    assert_eq!(
        (scene.unread(ann), scene.needs(bob)),
        (vec!["note: halted, withheld".into(), "deliver: plain".into()], vec![])
    );
}

#[test]
fn a_flagged_reason_is_dropped_and_still_cancels() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.verdict = FLAGGED;
    scene.does(ann, Call::Cancel { exchange: id, reason: Some("bad") });
    assert_eq!((scene.status(id), scene.unread(bob)), (Status::Cancelled, vec!["cancel: ".into()]));
}

#[test]
fn only_one_delivery_at_a_time_has_reserved_room() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "schema?"));
    for count in 0..UNREAD {
        scene.does(bob, send("ann", &count.to_string()));
        scene.pass(Span::seconds(2));
    }
    scene.verdict = None;
    scene.does(bob, deliver("here"));
    assert_eq!(scene.refused(bob, deliver("and here")), Refusal::InboxFull(ann));
}

#[test]
fn a_sender_s_class_counts_after_it_is_archived() {
    for verdict in [Some(Screened::default()), None] {
        let (mut scene, ann, bob) = pair();
        scene.shows(ann, Presence { class: Some(Class::Bypass), ..Presence::default() });
        scene.verdict = verdict;
        scene.does(ann, send("bob", "hello"));
        scene.happen(Input::Archive(ann));
        scene.screenings().into_iter().for_each(|it| scene.screened(it, false));
        scene.configure();
        assert_eq!((scene.unread(bob), scene.needs(bob)), (vec![], vec![Need::Held]));
    }
}

#[test]
fn a_start_that_failed_is_not_tried_again_for_the_same_files() {
    let (mut scene, _, _) = pair();
    scene.connect(VM);
    let [sender, recipient] = ["from", "to"].map(|name| scene.run_in(VM, "/src", Some(name)));
    scene.does(sender, send_file("to", "log.txt"));
    [sender, recipient].into_iter().for_each(|id| scene.ends(id, Ending::Lost));
    scene.happen(Input::Disconnected(VM));
    scene.crash();
    scene.connect(LOCAL);
    scene.happen(Input::StartFailed(VM, "no such domain"));
    assert_eq!(scene.count(|it| matches!(it, Effect::Start(_))), 1);
    assert_eq!(scene.unread(sender), [r#"note: not sent, NotStarted("no such domain")"#]);
}

#[test]
fn a_delivery_on_its_way_outlives_its_worker() {
    for (flagged, status) in [(false, Status::Delivered), (true, Status::Working)] {
        let (mut scene, ann, bob) = pair();
        let (id, _) = &scene.engage(ann, request("bob", "schema?"));
        scene.verdict = None;
        scene.does(bob, deliver("slow"));
        scene.ends(bob, Ending::Exited(""));
        assert_eq!(scene.status(id), Status::Working);

        scene.screened(scene.screenings()[0], flagged);
        assert_eq!(scene.status(id), status);
        // The note with the outcome resumes it, so it can deliver again if it has to.
        assert!(scene.session(bob).life.is_alive());
    }
}
