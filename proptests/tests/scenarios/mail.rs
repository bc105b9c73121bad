//! Returning messages to a mailbox, what a notice covers, and a session's visible state.

use recado_core::limits::{DAY, MESSAGE_BYTES};
use recado_core::wire::{Ending, Order, Report};
use recado_core::{Activity, Call, Effect, Input, Life, Span, State};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair, pair_on_two_machines};

#[test]
fn a_result_is_filled_to_the_character() {
    for (over, together) in [(0, 2), (1, 1)] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, send("bob", &"x".repeat(MESSAGE_BYTES - 3 + over)));
        host.call_ok(ann, send("bob", "end"));
        let reading = host.call_ok(bob, read_inbox());
        let mail = host.mail(reading);
        assert_eq!((mail.messages.len(), mail.more), (together, together == 1));
    }
}

#[test]
fn after_an_exchange_ends_only_messages_that_need_no_reply_become_unread_again() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    let opening = host.last_message();
    host.call(bob, Call::Unread([opening].into()));
    assert_eq!(host.read(bob), ["request: build it"]);
    host.call_ok(ann, cancel(id));
    let cancelled = host.last_message();
    host.read(bob);
    host.call(bob, Call::Unread([opening, cancelled].into()));
    assert_eq!(host.unread(bob), ["cancel: "]);
}

#[test]
fn each_sender_that_watches_gets_one_note_for_all_its_messages() {
    let (mut host, ann, bob) = pair();
    let cat = host.run("cat");
    host.set_activity(bob, Activity::Busy);
    for (from, text) in [(ann, "one"), (ann, "two"), (cat, "three")] {
        host.call_ok(from, send_watched("bob", text));
    }
    host.read(bob);
    host.set_activity(bob, Activity::Dialog);
    assert_eq!(host.unread(ann), NOTHING);
    host.report(bob, Report::TurnEnded);
    assert_eq!([host.unread(ann), host.unread(cat)], [["note: idle"]; 2]);
}

#[test]
fn a_notice_counts_once_and_only_for_the_messages_that_it_covers() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(bob, request("ann", "build it"));
    host.call_ok(ann, report("wakes nobody"));
    host.call_ok(ann, send("bob", "before"));
    let notice = host.owed_notice(bob).unwrap();
    host.call_ok(ann, send("bob", "after"));
    for _ in 0..2 {
        host.report(bob, Report::Noticed(notice));
    }
    assert_eq!(Vec::from_iter(host.broker().unread(bob).map(|it| it.notices)), [0, 1, 0]);
}

#[test]
fn a_new_process_is_owed_a_notice_at_once_unless_those_have_run_out() {
    for (given, owed) in [(1, true), (4, false)] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, send("bob", "hello"));
        for _ in 0..given {
            host.pass(RENOTIFY);
            assert!(host.notice(bob));
        }
        host.pass(INSTANT);
        host.ends(bob, Ending::Lost);
        let mark = host.store.effects.len();
        host.set_activity(bob, Activity::Idle);
        let orders = |it: &Effect<'_>| matches!(it, Effect::Order(_, _, Order::Notice(Some(_))));
        assert_eq!(host.store.effects[mark..].iter().any(orders), owed);
        assert_eq!(host.unread(ann), NOTHING);
    }
}

#[test]
fn a_sessions_state_follows_its_guest_and_its_calls() {
    let (mut host, _, bob) = pair_on_two_machines();
    for (activity, state, blocked) in [
        (Activity::Starting, State::Starting, State::Waiting),
        (Activity::Idle, State::Idle, State::Waiting),
        (Activity::Busy, State::Busy, State::Waiting),
        (Activity::Dialog, State::Dialog, State::Dialog),
    ] {
        host.set_activity(bob, activity);
        assert_eq!(host.broker().state(bob), state);
        host.call_ok(bob, wait(None));
        assert_eq!(host.broker().state(bob), blocked);
        host.pass(Span::minutes(1));
    }
}

#[test]
fn a_report_of_an_archived_session_ends_it_only_on_its_own_machine() {
    let (mut host, _, bob) = pair_on_two_machines();
    host.apply(Input::Archive(bob));
    let alive = Report::Alive { launch: 1, presence: Default::default() };
    let ended = Report::Ended { launch: 1, ending: Ending::Lost };
    for (machine, report, order) in
        [(VM, alive, Order::End), (LOCAL, alive, Order::Forget), (VM, ended, Order::Forget)]
    {
        let mark = host.store.effects.len();
        assert!(host.input(Input::Report(machine, bob, report)).is_err());
        let told = &host.store.effects[mark..];
        assert!(matches!(told, [Effect::Order(on, _, it)] if (*on, *it) == (machine, order)));
    }
}

#[test]
fn an_ended_session_stays_while_it_is_either_end_of_an_exchange() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "build it"));
    let spare = host.run_in(LOCAL, "/src/web", None);
    for id in [ann, bob, spare] {
        host.apply(Input::Name(id, None));
        host.ends(id, Ending::Lost);
    }
    host.pass(almost(DAY));
    assert_eq!(host.session(spare).life, Life::Lost);
    host.pass(INSTANT);
    let lives = [ann, bob, spare].map(|id| host.session(id).life);
    assert_eq!(lives, [Life::Lost, Life::Lost, Life::Archived]);
}
