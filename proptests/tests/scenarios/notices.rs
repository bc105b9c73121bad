//! Getting a message read: notices, resumes, and the note when neither works.

use recado_core::limits::{DAY, NOTICE_TIMEOUT, RECONNECT_GRACE, SHIM_TIMEOUT};
use recado_core::wire::{Ending, Report};
use recado_core::{Activity, Call, Effect, Input, Life, Need, Obstacle, Presence, Verdict};
use recado_proptests::LOCAL;
use recado_proptests::tool::*;

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair};

#[test]
fn one_notice_covers_all_and_consumes_nothing() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "one"));
    host.call_ok(ann, send("bob", "two"));
    assert!(host.notice(bob));
    assert!(!host.notice(bob));
    assert_eq!(host.read(bob), ["message: one", "message: two"]);
    host.pass(DAY);
    assert_eq!((host.owed_notice(bob), host.unread(ann)), (None, vec![]));
}

#[test]
fn a_notice_is_called_off_when_the_mail_is_read_without_it() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "hello"));
    assert!(host.owed_notice(bob).is_some());
    host.read(bob);
    assert_eq!(host.owed_notice(bob), None);
}

#[test]
fn four_notices_are_followed_by_one_note_whatever_crashes() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "hello"));
    for _ in 0..4 {
        let notice = host.owed_notice(bob).expect("a notice is due");
        host.report(bob, Report::Noticed(notice));
        host.crash();
        host.connect(LOCAL);
        host.report(bob, Report::Noticed(notice));
        host.pass(almost(RENOTIFY));
        assert_eq!((host.owed_notice(bob), host.unread(ann)), (None, vec![]));
        host.pass(INSTANT);
    }
    assert_eq!(host.needs(bob), [Need::Unread]);
    host.crash();
    host.connect(LOCAL);
    host.pass(DAY);
    assert_eq!(host.owed_notice(bob), None);
    // Ann has not read that for a day, and there is no note about a note.
    assert_eq!(host.unread(ann), ["note: unread, Ignored"]);
    assert_eq!(host.read(bob), ["message: hello"]);
    assert_eq!(host.needs(bob), []);
}

#[test]
fn the_sender_learns_why_no_notice_was_given_for_ten_minutes() {
    let present = |activity, obstacle| {
        Some(Presence { activity, obstacle, class: None, shim: true, ..Presence::default() })
    };
    for (presence, cause, needs) in [
        (present(Activity::Busy, None), "Busy", &[][..]),
        (present(Activity::Dialog, None), "Dialog", &[Need::Dialog, Need::Unread]),
        (present(Activity::Idle, Some(Obstacle::Draft)), "Obstacle(Draft)", &[Need::Unread]),
        (None, "Unreachable", &[Need::Unread]),
    ] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, send("bob", "hello"));
        match presence {
            Some(presence) => host.set_presence(bob, presence),
            None => host.apply(Input::Disconnected(LOCAL)),
        }
        host.pass(almost(NOTICE_TIMEOUT));
        assert_eq!(host.unread(ann), NOTHING);
        host.pass(INSTANT);
        assert_eq!(host.unread(ann), [format!("note: unread, {cause}")]);
        host.pass(DAY);
        assert_eq!((host.unread(ann).len(), &host.needs(bob)[..]), (1, needs));
    }
}

#[test]
fn an_ended_session_is_resumed_three_times_for_a_message() {
    let (mut host, ann, bob) = pair();
    host.ends(bob, Ending::Exited(""));
    host.call_ok(ann, send("bob", "hello"));
    for launch in 2..=4 {
        assert_eq!((host.session(bob).launches, host.unread(ann)), (launch, vec![]));
        assert!(host.notice(bob), "its first prompt is a notice");
        host.ends(bob, Ending::Exited(""));
    }
    assert_eq!((host.session(bob).life, host.needs(bob)), (Life::Ended, vec![Need::Unread]));
    assert_eq!(host.unread(ann), ["note: unread, ResumedInVain"]);
    host.call_ok(ann, send("bob", "hello again"));
    assert_eq!(host.read(bob), ["message: hello", "message: hello again"]);
    assert_eq!(host.session(bob).launches, 5);
}

#[test]
fn a_launch_lost_in_a_crash_is_ordered_again_under_its_number() {
    let (mut host, ann, bob) = pair();
    host.ends(bob, Ending::Exited(""));
    host.call_ok(ann, send("bob", "hello"));
    host.crash();
    host.connect(LOCAL);
    assert_eq!(host.count(|it| matches!(it, Effect::Launch { number: 2, .. })), 2);
    assert_eq!(host.session(bob).launches, 2);
}

#[test]
fn reports_and_verdicts_wake_nobody() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, report("looking"));
    assert_eq!(host.owed_notice(ann), None);
    host.ends(ann, Ending::Exited(""));
    assert_eq!(host.session(ann).life, Life::Ended);
    host.call_ok(bob, deliver("here"));
    assert_eq!(host.session(ann).life, Life::Starting);
    host.call_ok(ann, close(id, Verdict::Accepted));
    assert_eq!((host.unread(bob).len(), host.owed_notice(bob)), (1, None));
    host.ends(bob, Ending::Exited(""));
    assert_eq!(host.session(bob).life, Life::Ended);
}

#[test]
fn a_cancel_resumes_only_a_session_with_another_exchange_open() {
    for (others, life) in [(0, Life::Ended), (1, Life::Starting)] {
        let (mut host, ann, bob) = pair();
        for _ in 0..others {
            host.open_and_read(ann, request("bob", "other"));
        }
        let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
        host.ends(bob, Ending::Lost);
        host.call_ok(ann, cancel(id));
        assert_eq!(host.session(bob).life.is_over(), life.is_over());
    }
}

#[test]
fn archiving_tells_the_senders_of_unread_mail() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "hello"));
    host.apply(Input::Archive(bob));
    assert_eq!(host.unread(ann), ["note: unread, Archived"]);
}

#[test]
fn a_watcher_hears_once_when_the_reader_next_goes_idle_or_ends() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send_watched("bob", "one"));
    host.set_activity(bob, Activity::Busy);
    host.set_activity(bob, Activity::Idle);
    host.set_activity(bob, Activity::Busy);
    host.read(bob);
    assert_eq!(host.unread(ann), NOTHING);
    host.report(bob, Report::TurnEnded);
    host.set_activity(bob, Activity::Idle);
    assert_eq!(host.read(ann), ["note: idle"]);

    host.call_ok(ann, send_watched("bob", "two"));
    host.read(bob);
    host.ends(bob, Ending::Exited(""));
    assert_eq!(host.read(ann), ["note: ended"]);
}

#[test]
fn a_watcher_hears_though_the_turns_end_overtakes_the_confirmation() {
    for case in ["idle", "turn ended", "host restarted", "exited"] {
        let (mut host, ann, bob) = pair();
        host.set_activity(bob, Activity::Busy);
        host.call_ok(ann, send_watched("bob", "one"));
        host.call_ok(ann, send_watched("bob", "two"));
        let handle = host.call_ok(bob, read_inbox());
        let shown = host.mail(handle).messages.clone();
        match case {
            "idle" => host.set_activity(bob, Activity::Idle),
            "turn ended" => host.report(bob, Report::TurnEnded),
            "exited" => host.ends(bob, Ending::Exited("")),
            _ => {
                host.crash();
                host.connect(LOCAL);
                host.set_activity(bob, Activity::Idle);
            }
        }
        assert_eq!(host.unread(ann), NOTHING, "{case}");
        host.call_ok(bob, Call::Read(shown));
        let note = if case == "exited" { "note: ended" } else { "note: idle" };
        assert_eq!(host.unread(ann), [note], "{case}");
    }
}

#[test]
fn the_operator_is_needed_for_a_shim_that_died_or_never_came() {
    let shimless = Presence { activity: Activity::Idle, ..Presence::default() };
    let (mut host, ann, bob) = pair();
    host.ends(bob, Ending::Lost);
    host.apply(Input::Resume(bob));
    for (id, timeout) in [(ann, RECONNECT_GRACE), (bob, SHIM_TIMEOUT)] {
        host.set_presence(id, shimless);
        host.pass(almost(timeout));
        assert_eq!(host.needs(id), []);
        host.pass(INSTANT);
        assert_eq!(host.needs(id), [Need::Shim]);
        host.set_activity(id, Activity::Idle);
        assert_eq!(host.needs(id), []);
    }
    assert_eq!(host.count(|it| matches!(it, Effect::Needs(..))), 2);
}

#[test]
fn a_shim_has_its_whole_time_after_a_dialog_that_kept_it_from_starting() {
    let (mut host, _, bob) = pair();
    host.ends(bob, Ending::Lost);
    host.apply(Input::Resume(bob));
    host.set_presence(bob, Presence { activity: Activity::Dialog, ..Presence::default() });
    host.pass(NOTICE_TIMEOUT);
    host.set_presence(bob, Presence { activity: Activity::Idle, ..Presence::default() });
    host.pass(almost(SHIM_TIMEOUT));
    assert_eq!(host.needs(bob), []);
    host.pass(INSTANT);
    assert_eq!(host.needs(bob), [Need::Shim]);
}
