//! Getting a message read: notices, resumes, and the note when neither works.

use recado_core::limits::{DAY, NOTICE_PATIENCE, RECONNECT_GRACE, SHIM_PATIENCE};
use recado_core::wire::{Ending, Report};
use recado_core::{Activity, Call, Effect, Input, Life, Need, Obstacle, Presence, Verdict};
use recado_proptests::LOCAL;
use recado_proptests::tool::*;

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair};

#[test]
fn one_notice_covers_all_and_consumes_nothing() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "one"));
    scene.does(ann, send("bob", "two"));
    assert!(scene.notice(bob));
    assert!(!scene.notice(bob));
    assert_eq!(scene.read(bob), ["message: one", "message: two"]);
    scene.pass(DAY);
    assert_eq!((scene.owed(bob), scene.unread(ann)), (None, vec![]));
}

#[test]
fn a_notice_is_called_off_when_the_mail_is_read_without_it() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "hello"));
    assert!(scene.owed(bob).is_some());
    scene.read(bob);
    assert_eq!(scene.owed(bob), None);
}

#[test]
fn four_notices_are_followed_by_one_note_whatever_crashes() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "hello"));
    for _ in 0..4 {
        let notice = scene.owed(bob).expect("a notice is due");
        scene.tell(bob, Report::Noticed(notice));
        scene.crash();
        scene.connect(LOCAL);
        scene.tell(bob, Report::Noticed(notice));
        scene.pass(almost(RENOTIFY));
        assert_eq!((scene.owed(bob), scene.unread(ann)), (None, vec![]));
        scene.pass(INSTANT);
    }
    assert_eq!(scene.needs(bob), [Need::Unread]);
    scene.crash();
    scene.connect(LOCAL);
    scene.pass(DAY);
    assert_eq!(scene.owed(bob), None);
    // Ann has not read that for a day, and there is no note about a note.
    assert_eq!(scene.unread(ann), ["note: unread, Ignored"]);
    assert_eq!(scene.read(bob), ["message: hello"]);
    assert_eq!(scene.needs(bob), []);
}

#[test]
fn ten_minutes_without_a_notice_are_told_with_their_cause() {
    let present = |activity, obstacle| {
        Some(Presence { activity, obstacle, class: None, shim: true, ..Presence::default() })
    };
    for (presence, cause, needs) in [
        (present(Activity::Busy, None), "Busy", &[][..]),
        (present(Activity::Dialog, None), "Dialog", &[Need::Dialog, Need::Unread]),
        (present(Activity::Idle, Some(Obstacle::Draft)), "Obstacle(Draft)", &[Need::Unread]),
        (None, "Unreachable", &[Need::Unread]),
    ] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, send("bob", "hello"));
        match presence {
            Some(presence) => scene.shows(bob, presence),
            None => scene.happen(Input::Disconnected(LOCAL)),
        }
        scene.pass(almost(NOTICE_PATIENCE));
        assert_eq!(scene.unread(ann), NOTHING);
        scene.pass(INSTANT);
        assert_eq!(scene.unread(ann), [format!("note: unread, {cause}")]);
        scene.pass(DAY);
        assert_eq!((scene.unread(ann).len(), &scene.needs(bob)[..]), (1, needs));
    }
}

#[test]
fn an_ended_session_is_resumed_three_times_for_a_message() {
    let (mut scene, ann, bob) = pair();
    scene.ends(bob, Ending::Exited(""));
    scene.does(ann, send("bob", "hello"));
    for launch in 2..=4 {
        assert_eq!((scene.session(bob).launches, scene.unread(ann)), (launch, vec![]));
        assert!(scene.notice(bob), "its first prompt is a notice");
        scene.ends(bob, Ending::Exited(""));
    }
    assert_eq!((scene.session(bob).life, scene.needs(bob)), (Life::Ended, vec![Need::Unread]));
    assert_eq!(scene.unread(ann), ["note: unread, ResumedInVain"]);
    scene.does(ann, send("bob", "hello again"));
    assert_eq!(scene.read(bob), ["message: hello", "message: hello again"]);
    assert_eq!(scene.session(bob).launches, 5);
}

#[test]
fn a_launch_that_a_crash_swallowed_is_ordered_again_under_its_number() {
    let (mut scene, ann, bob) = pair();
    scene.ends(bob, Ending::Exited(""));
    scene.does(ann, send("bob", "hello"));
    scene.crash();
    scene.connect(LOCAL);
    assert_eq!(scene.count(|it| matches!(it, Effect::Launch { number: 2, .. })), 2);
    assert_eq!(scene.session(bob).launches, 2);
}

#[test]
fn reports_and_verdicts_wake_nobody() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, report("looking"));
    assert_eq!(scene.owed(ann), None);
    scene.ends(ann, Ending::Exited(""));
    assert_eq!(scene.session(ann).life, Life::Ended);
    scene.does(bob, deliver("here"));
    assert_eq!(scene.session(ann).life, Life::Starting);
    scene.does(ann, close(id, Verdict::Accepted));
    assert_eq!((scene.unread(bob).len(), scene.owed(bob)), (1, None));
    scene.ends(bob, Ending::Exited(""));
    assert_eq!(scene.session(bob).life, Life::Ended);
}

#[test]
fn a_cancel_resumes_only_a_session_with_another_exchange_open() {
    for (others, life) in [(0, Life::Ended), (1, Life::Starting)] {
        let (mut scene, ann, bob) = pair();
        for _ in 0..others {
            scene.engage(ann, request("bob", "other"));
        }
        let (id, _) = &scene.engage(ann, request("bob", "schema?"));
        scene.ends(bob, Ending::Lost);
        scene.does(ann, cancel(id));
        assert_eq!(scene.session(bob).life.is_over(), life.is_over());
    }
}

#[test]
fn archiving_tells_the_senders_of_unread_mail() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "hello"));
    scene.happen(Input::Archive(bob));
    assert_eq!(scene.unread(ann), ["note: unread, Archived"]);
}

#[test]
fn a_watcher_hears_once_when_the_reader_next_goes_idle_or_ends() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send_watched("bob", "one"));
    scene.becomes(bob, Activity::Busy);
    scene.becomes(bob, Activity::Idle);
    scene.becomes(bob, Activity::Busy);
    scene.read(bob);
    assert_eq!(scene.unread(ann), NOTHING);
    scene.tell(bob, Report::TurnEnded);
    scene.becomes(bob, Activity::Idle);
    assert_eq!(scene.read(ann), ["note: idle"]);

    scene.does(ann, send_watched("bob", "two"));
    scene.read(bob);
    scene.ends(bob, Ending::Exited(""));
    assert_eq!(scene.read(ann), ["note: ended"]);
}

#[test]
fn a_watcher_hears_though_the_turn_s_end_overtakes_the_confirmation() {
    for case in ["idle", "turn ended", "host restarted", "exited"] {
        let (mut scene, ann, bob) = pair();
        scene.becomes(bob, Activity::Busy);
        scene.does(ann, send_watched("bob", "one"));
        scene.does(ann, send_watched("bob", "two"));
        let ticket = scene.does(bob, read_inbox());
        let shown = scene.mail(ticket).messages.clone();
        match case {
            "idle" => scene.becomes(bob, Activity::Idle),
            "turn ended" => scene.tell(bob, Report::TurnEnded),
            "exited" => scene.ends(bob, Ending::Exited("")),
            _ => {
                scene.crash();
                scene.connect(LOCAL);
                scene.becomes(bob, Activity::Idle);
            }
        }
        assert_eq!(scene.unread(ann), NOTHING, "{case}");
        scene.does(bob, Call::Read(shown));
        let note = if case == "exited" { "note: ended" } else { "note: idle" };
        assert_eq!(scene.unread(ann), [note], "{case}");
    }
}

#[test]
fn the_operator_is_needed_for_a_shim_that_died_or_never_came() {
    let shimless = Presence { activity: Activity::Idle, ..Presence::default() };
    let (mut scene, ann, bob) = pair();
    scene.ends(bob, Ending::Lost);
    scene.happen(Input::Resume(bob));
    for (id, patience) in [(ann, RECONNECT_GRACE), (bob, SHIM_PATIENCE)] {
        scene.shows(id, shimless);
        scene.pass(almost(patience));
        assert_eq!(scene.needs(id), []);
        scene.pass(INSTANT);
        assert_eq!(scene.needs(id), [Need::Shim]);
        scene.becomes(id, Activity::Idle);
        assert_eq!(scene.needs(id), []);
    }
    assert_eq!(scene.count(|it| matches!(it, Effect::Needs(..))), 2);
}

#[test]
fn a_shim_has_its_whole_time_after_a_dialog_that_kept_it_from_starting() {
    let (mut scene, _, bob) = pair();
    scene.ends(bob, Ending::Lost);
    scene.happen(Input::Resume(bob));
    scene.shows(bob, Presence { activity: Activity::Dialog, ..Presence::default() });
    scene.pass(NOTICE_PATIENCE);
    scene.shows(bob, Presence { activity: Activity::Idle, ..Presence::default() });
    scene.pass(almost(SHIM_PATIENCE));
    assert_eq!(scene.needs(bob), []);
    scene.pass(INSTANT);
    assert_eq!(scene.needs(bob), [Need::Shim]);
}
