//! The slow path: messages that wait to be screened or copied.

use recado_core::limits::{SEND_TIMEOUT, UNREAD};
use recado_core::wire::Ending;
use recado_core::{
    Activity, Call, Class, Code, Effect, Input, Need, Presence, Progress, Refusal, Reply,
    ScreeningResult, Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::{INSTANT, NOTHING, almost, pair};

const FLAGGED: Option<ScreeningResult> =
    Some(ScreeningResult { flagged: true, flagged_file: false, hidden_path: false, secret: false });

#[test]
fn order_holds_per_sender_and_recipient() {
    let (mut host, ann, bob) = pair();
    let eve = host.run("eve");
    host.screening = None;
    let slow = host.call_ok(ann, send("bob", "slow"));
    host.screening = Some(ScreeningResult::default());
    let quick = host.call_ok(ann, send("bob", "quick"));
    host.call_ok(ann, send("eve", "elsewhere"));
    host.call_ok(eve, send("bob", "from another"));
    assert_eq!(host.read(eve), ["message: elsewhere"]);
    assert_eq!(host.read(bob), ["message: from another"]);
    assert_eq!([slow, quick].map(|it| host.progress(it)), [None; 2]);

    host.screened(host.screenings()[0], false);
    assert_eq!(host.read(bob), ["message: slow", "message: quick"]);
    assert_eq!([slow, quick].map(|it| host.progress(it)), [Some(Progress::Relayed); 2]);
    assert_eq!(host.unread(ann), NOTHING);
}

#[test]
fn a_cancel_overtakes_messages_in_transit() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.screening = None;
    host.call_ok(ann, send("bob", "slow"));
    let steering = host.call_ok(ann, steer(id, "slow too"));
    host.call_ok(ann, cancel(id));
    assert_eq!(host.read(bob), ["cancel: "]);
    assert_eq!(host.reply(steering), Some(&Reply::Refused(Refusal::Withdrawn)));
    host.screenings().into_iter().for_each(|it| host.screened(it, false));
    assert_eq!(host.read(bob), ["message: slow"]);
}

#[test]
fn after_twenty_seconds_a_send_returns_and_a_note_gives_the_outcome() {
    for (flagged, note) in [(false, "note: relayed"), (true, "note: not sent, Refused(Withheld")] {
        let (mut host, ann, bob) = pair();
        host.screening = None;
        let sending = host.call_ok(ann, send("bob", "slow"));
        host.pass(almost(SEND_TIMEOUT));
        assert_eq!(host.reply(sending), None);
        host.pass(INSTANT);
        assert_eq!(host.progress(sending), Some(Progress::Sending));
        host.crash();
        host.screened(host.screenings()[1], flagged);
        assert!(matches!(&host.unread(ann)[..], [only] if only.starts_with(note)));
        assert_eq!(host.unread(bob).is_empty(), flagged);
    }
}

#[test]
fn a_delegate_that_is_slow_to_start_is_announced() {
    let (mut host, ann, _) = pair();
    let sending = host.call_ok(ann, delegate("port it"));
    host.pass(SEND_TIMEOUT);
    assert_eq!(host.progress(sending), Some(Progress::Sending));
    let child = host.broker().exchanges().next().unwrap().worker;
    host.set_activity(child, Activity::Busy);
    assert_eq!(host.unread(ann), ["note: started"]);
}

#[test]
fn a_delegate_call_does_not_wait_on_for_a_session_that_is_lost() {
    let (mut host, ann, _) = pair();
    let sending = host.call_ok(ann, delegate("port it"));
    let child = host.broker().exchanges().next().unwrap().worker;
    host.read(child);
    host.ends(child, Ending::Lost);
    assert_eq!(host.progress(sending), Some(Progress::Relayed));
}

#[test]
fn a_brief_that_is_stopped_leaves_no_session_and_no_exchange() {
    let (mut host, ann, _) = pair();
    host.screening = FLAGGED;
    assert_eq!(host.refused(ann, delegate("bad")).code(), Code::Withheld);
    host.screening = None;
    let sending = host.call_ok(ann, delegate("unscreened"));
    let brief = host.screenings()[0];
    host.apply(Input::Failed(brief.to.session().unwrap(), brief.id, Code::Unavailable));
    let failed = Reply::Refused(Refusal::Failed(brief.id, Code::Unavailable));
    assert_eq!(host.reply(sending), Some(&failed));
    assert_eq!((host.store.records.sessions.len(), host.store.records.exchanges.len()), (2, 0));
}

#[test]
fn a_withheld_delivery_needs_the_operator_until_a_plain_one_comes() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.screening = FLAGGED;
    assert_eq!(host.refused(bob, deliver("bad")).code(), Code::Withheld);
    assert_eq!((host.status(id), host.needs(bob)), (Status::Working, vec![Need::Withheld]));
    host.screening = Some(ScreeningResult::default());
    host.call_ok(bob, deliver("plain"));
    assert_eq!(
        (host.unread(ann), host.needs(bob)),
        (vec!["note: halted, withheld".into(), "deliver: plain".into()], vec![])
    );
}

#[test]
fn a_flagged_reason_is_dropped_and_still_cancels() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.screening = FLAGGED;
    host.call_ok(ann, Call::Cancel { exchange: id, reason: Some("bad") });
    assert_eq!((host.status(id), host.unread(bob)), (Status::Cancelled, vec!["cancel: ".into()]));
}

#[test]
fn only_one_delivery_at_a_time_has_reserved_capacity() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "schema?"));
    for count in 0..UNREAD {
        host.call_ok(bob, send("ann", &count.to_string()));
        host.pass(Span::seconds(2));
    }
    host.screening = None;
    host.call_ok(bob, deliver("here"));
    assert_eq!(host.refused(bob, deliver("and here")), Refusal::InboxFull(ann));
}

#[test]
fn a_senders_class_counts_after_it_is_archived() {
    for verdict in [Some(ScreeningResult::default()), None] {
        let (mut host, ann, bob) = pair();
        host.set_presence(ann, Presence { class: Some(Class::Bypass), ..Presence::default() });
        host.screening = verdict;
        host.call_ok(ann, send("bob", "hello"));
        host.apply(Input::Archive(ann));
        host.screenings().into_iter().for_each(|it| host.screened(it, false));
        host.configure();
        assert_eq!((host.unread(bob), host.needs(bob)), (vec![], vec![Need::Held]));
    }
}

#[test]
fn a_start_that_failed_is_not_tried_again_for_the_same_files() {
    let (mut host, _, _) = pair();
    host.connect(VM);
    let [sender, recipient] = ["from", "to"].map(|name| host.run_in(VM, "/src", Some(name)));
    host.call_ok(sender, send_file("to", "log.txt"));
    [sender, recipient].into_iter().for_each(|id| host.ends(id, Ending::Lost));
    host.apply(Input::Disconnected(VM));
    host.crash();
    host.connect(LOCAL);
    host.apply(Input::StartFailed(VM, "no such domain"));
    assert_eq!(host.count(|it| matches!(it, Effect::Start(_))), 1);
    assert_eq!(host.unread(sender), [r#"note: not sent, NotStarted("no such domain")"#]);
}

#[test]
fn a_delivery_on_its_way_outlives_its_worker() {
    for (flagged, status) in [(false, Status::Delivered), (true, Status::Working)] {
        let (mut host, ann, bob) = pair();
        let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
        host.screening = None;
        host.call_ok(bob, deliver("slow"));
        host.ends(bob, Ending::Exited(""));
        assert_eq!(host.status(id), Status::Working);

        host.screened(host.screenings()[0], flagged);
        assert_eq!(host.status(id), status);
        // The note about the result resumes the worker, so it can deliver again if it has to.
        assert!(host.session(bob).life.is_alive());
    }
}
