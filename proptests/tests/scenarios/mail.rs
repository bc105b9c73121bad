//! What a mailbox takes back, what a notice stands for, and what a session is seen to be doing.

use recado_core::limits::{DAY, MESSAGE_BYTES};
use recado_core::wire::{Ending, Order, Report};
use recado_core::{Activity, Call, Effect, Input, Life, Span, State};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, apart, pair};

#[test]
fn a_result_is_filled_to_the_character() {
    for (over, together) in [(0, 2), (1, 1)] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, send("bob", &"x".repeat(MESSAGE_BYTES - 3 + over)));
        scene.does(ann, send("bob", "end"));
        let reading = scene.does(bob, read_inbox());
        let mail = scene.mail(reading);
        assert_eq!((mail.messages.len(), mail.more), (together, together == 1));
    }
}

#[test]
fn of_a_finished_exchange_only_what_asks_for_nothing_is_unread_again() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "build it"));
    let opening = scene.last_message();
    scene.call(bob, Call::Unread([opening].into()));
    assert_eq!(scene.read(bob), ["request: build it"]);
    scene.does(ann, cancel(id));
    let cancelled = scene.last_message();
    scene.read(bob);
    scene.call(bob, Call::Unread([opening, cancelled].into()));
    assert_eq!(scene.unread(bob), ["cancel: "]);
}

#[test]
fn each_sender_that_watches_gets_one_note_for_all_its_messages() {
    let (mut scene, ann, bob) = pair();
    let cat = scene.run("cat");
    scene.becomes(bob, Activity::Busy);
    for (from, text) in [(ann, "one"), (ann, "two"), (cat, "three")] {
        scene.does(from, send_watched("bob", text));
    }
    scene.read(bob);
    scene.becomes(bob, Activity::Dialog);
    assert_eq!(scene.unread(ann), NOTHING);
    scene.tell(bob, Report::TurnEnded);
    assert_eq!([scene.unread(ann), scene.unread(cat)], [["note: idle"]; 2]);
}

#[test]
fn a_notice_counts_once_and_only_for_what_it_stood_for() {
    let (mut scene, ann, bob) = pair();
    scene.engage(bob, request("ann", "build it"));
    scene.does(ann, report("wakes nobody"));
    scene.does(ann, send("bob", "before"));
    let notice = scene.owed(bob).unwrap();
    scene.does(ann, send("bob", "after"));
    for _ in 0..2 {
        scene.tell(bob, Report::Noticed(notice));
    }
    assert_eq!(Vec::from_iter(scene.broker().unread(bob).map(|it| it.notices)), [0, 1, 0]);
}

#[test]
fn a_new_process_is_owed_a_notice_at_once_unless_those_have_run_out() {
    for (given, owed) in [(1, true), (4, false)] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, send("bob", "hello"));
        for _ in 0..given {
            scene.pass(RENOTIFY);
            assert!(scene.notice(bob));
        }
        scene.pass(INSTANT);
        scene.ends(bob, Ending::Lost);
        let mark = scene.store.effects.len();
        scene.becomes(bob, Activity::Idle);
        let orders = |it: &Effect<'_>| matches!(it, Effect::Order(_, _, Order::Notice(Some(_))));
        assert_eq!(scene.store.effects[mark..].iter().any(orders), owed);
        assert_eq!(scene.unread(ann), NOTHING);
    }
}

#[test]
fn a_session_s_state_follows_its_guest_and_its_calls() {
    let (mut scene, _, bob) = apart();
    for (activity, state, blocked) in [
        (Activity::Starting, State::Starting, State::Waiting),
        (Activity::Idle, State::Idle, State::Waiting),
        (Activity::Busy, State::Busy, State::Waiting),
        (Activity::Dialog, State::Dialog, State::Dialog),
    ] {
        scene.becomes(bob, activity);
        assert_eq!(scene.broker().state(bob), state);
        scene.does(bob, wait(None));
        assert_eq!(scene.broker().state(bob), blocked);
        scene.pass(Span::minutes(1));
    }
}

#[test]
fn news_of_an_archived_session_ends_it_only_on_its_own_machine() {
    let (mut scene, _, bob) = apart();
    scene.happen(Input::Archive(bob));
    let alive = Report::Alive { launch: 1, presence: Default::default() };
    let ended = Report::Ended { launch: 1, ending: Ending::Lost };
    for (machine, report, order) in
        [(VM, alive, Order::End), (LOCAL, alive, Order::Forget), (VM, ended, Order::Forget)]
    {
        let mark = scene.store.effects.len();
        assert!(scene.input(Input::Report(machine, bob, report)).is_err());
        let told = &scene.store.effects[mark..];
        assert!(matches!(told, [Effect::Order(on, _, it)] if (*on, *it) == (machine, order)));
    }
}

#[test]
fn an_ended_session_stays_while_it_is_either_end_of_an_exchange() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "build it"));
    let spare = scene.run_in(LOCAL, "/src/web", None);
    for id in [ann, bob, spare] {
        scene.happen(Input::Name(id, None));
        scene.ends(id, Ending::Lost);
    }
    scene.pass(almost(DAY));
    assert_eq!(scene.session(spare).life, Life::Lost);
    scene.pass(INSTANT);
    let lives = [ann, bob, spare].map(|id| scene.session(id).life);
    assert_eq!(lives, [Life::Lost, Life::Lost, Life::Archived]);
}
