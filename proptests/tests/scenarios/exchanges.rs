//! Every transition of an exchange, and what follows from it.

use recado_core::limits::{DAY, QUESTION_TIMEOUT, RESUMES};
use recado_core::wire::{Caller, Ending, Order};
use recado_core::{
    Activity, Call, Checkout, Delegation, Effect, Inbound, Input, Life, Need, Refusal, Span,
    Status, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, TestHost};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair};

#[test]
fn a_delegation_goes_from_brief_to_verdict() {
    for (verdict, end) in
        [(Verdict::Accepted, Status::Accepted), (Verdict::Rejected, Status::Rejected)]
    {
        let (mut host, ann, _) = pair();
        let (id, child) = &host.open(ann, delegate("port it"));
        assert_eq!(host.status(id), Status::Starting);
        host.set_activity(*child, Activity::Busy);
        assert_eq!(host.read(*child), ["brief: port it"]);
        assert_eq!(host.status(id), Status::Working);

        let asking = host.call_ok(*child, ask("which?"));
        let question = &host.last_message().to_string();
        assert_eq!(host.status(id), Status::Asking);
        host.call_ok(ann, answer(question, "both"));
        assert_eq!(host.take(asking), ["answer: both"]);
        assert_eq!(host.status(id), Status::Working);
        assert_eq!(host.refused(ann, answer(question, "no, one")), Refusal::QuestionClosed);
        assert!(matches!(host.refused(ann, close(id, verdict)), Refusal::WrongState(..)));

        host.call_ok(*child, deliver("ported"));
        assert_eq!(host.status(id), Status::Delivered);
        host.call_ok(ann, steer(id, "and test it"));
        assert_eq!(host.status(id), Status::Working);
        assert_eq!(host.refused(*child, deliver("ported, really")), Refusal::SteerUnread);
        assert_eq!(host.read(*child), ["steer: and test it"]);
        host.call_ok(*child, deliver("tested"));

        host.call_ok(ann, close(id, verdict));
        assert_eq!((host.status(id), host.session(*child).life), (end, Life::Archived));
        assert_eq!(
            host.count(|it| matches!(it, Effect::Order(_, to, Order::End) if to == child)),
            1
        );
        assert_eq!(host.unread(ann), ["deliver: ported", "deliver: tested"]);
        assert!(matches!(host.refused(ann, cancel(id)), Refusal::WrongState(_, it) if it == end));
    }
}

#[test]
fn the_last_answer_restores_the_status_unless_a_steer_came() {
    for (is_steered, after) in [(false, Status::Delivered), (true, Status::Working)] {
        let (mut host, ann, bob) = pair();
        let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
        host.call_ok(bob, deliver("here"));
        let questions = ["more?", "less?"].map(|text| {
            host.call_ok(bob, ask(text));
            host.last_message().to_string()
        });
        host.call_ok(ann, answer(&questions[1], "no"));
        if is_steered {
            host.call_ok(ann, steer(id, "by the way"));
        }
        assert_eq!(host.status(id), Status::Asking);
        host.call_ok(ann, answer(&questions[0], "no"));
        assert_eq!(host.status(id), after);
    }
}

#[test]
fn a_delivery_lets_open_questions_lapse() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    let asking = host.call_ok(bob, ask("which?"));
    let question = &host.last_message().to_string();
    host.call_ok(bob, deliver("all of them"));
    assert_eq!(host.status(id), Status::Delivered);
    assert_eq!(host.take(asking), NOTHING);
    assert_eq!(host.unread(ann), ["deliver: all of them"]);
    assert_eq!(host.refused(ann, answer(question, "v2")), Refusal::QuestionClosed);
}

#[test]
fn a_held_opening_is_unseen_and_takes_only_cancel() {
    type ExchangeUpdate = fn(&mut TestHost, &str);
    let outcomes: [(ExchangeUpdate, Status, &[&str]); 4] = [
        (
            |it, id| it.apply(Input::Approve { message: it.exchange(id).opening, always: false }),
            Status::Starting,
            &["note: relayed"],
        ),
        (
            |it, id| it.apply(Input::Deny(it.exchange(id).opening)),
            Status::Failed,
            &["note: not sent, Operator"],
        ),
        (|it, _| it.pass(Span::minutes(5)), Status::Failed, &["note: not sent, Expired"]),
        (|it, id| _ = it.call_ok(it.exchange(id).asker, cancel(id)), Status::Cancelled, &[]),
    ];
    for (outcome, status, told) in outcomes {
        let (mut host, ann, bob) = pair();
        host.config.user.inbound = Some(Inbound::Hold);
        host.configure();
        let (id, _) = &host.open(ann, request("bob", "schema?"));
        assert_eq!((host.status(id), host.needs(bob)), (Status::Held, vec![Need::Held]));
        assert_eq!(host.refused(bob, wait(Some(id))), Refusal::UnknownExchange);
        assert!(matches!(host.refused(ann, steer(id, "v2")), Refusal::WrongState(..)));
        outcome(&mut host, id);
        assert_eq!(host.status(id), status);
        assert_eq!(host.unread(ann), told);
        assert_eq!(host.unread(bob).len(), usize::from(status == Status::Starting));
    }
}

#[test]
fn a_delegate_with_wider_permissions_is_not_started_unasked() {
    let (mut host, ann, _) = pair();
    let wider = Delegation { title: "t", brief: "b", agent: Some("bypass"), ..Default::default() };
    let (id, child) = &host.open(ann, Call::Delegate(wider));
    assert_eq!((host.status(id), host.session(*child).launches), (Status::Held, 0));
    assert_eq!(host.needs(ann), [Need::Held]);
    host.apply(Input::Approve { message: host.last_message(), always: false });
    assert_eq!((host.status(id), host.session(*child).launches), (Status::Starting, 1));
}

#[test]
fn a_request_lapses_a_day_after_its_reply_was_read() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, deliver("here"));
    host.pass(DAY);
    host.read(ann);
    host.pass(almost(DAY));
    assert_eq!(host.status(id), Status::Delivered);
    host.pass(INSTANT);
    assert_eq!((host.status(id), host.session(bob).life), (Status::Lapsed, Life::Running));
}

#[test]
fn a_request_lapses_after_32_newer_ones() {
    let (mut host, ann, bob) = pair();
    let mut ids = Vec::<String>::new();
    for round in 0..33 {
        assert!(ids.iter().all(|id| host.status(id) == Status::Delivered));
        ids.push(host.open_and_read(ann, request("bob", &format!("part {round}"))).0);
        host.call_ok(bob, deliver("here"));
        host.read(ann);
        host.pass(Span::minutes(1));
    }
    assert_eq!([host.status(&ids[0]), host.status(&ids[1])], [Status::Lapsed, Status::Delivered]);
}

#[test]
fn a_cancel_withdraws_what_is_unread_and_spares_a_peer() {
    let (mut host, ann, bob) = pair();
    let (unseen, _) = &host.open(ann, request("bob", "first"));
    host.call_ok(ann, cancel(unseen));
    assert_eq!((host.status(unseen), host.unread(bob)), (Status::Cancelled, vec![]));

    let (id, _) = &host.open_and_read(ann, request("bob", "second"));
    host.call_ok(ann, steer(id, "faster"));
    host.open(bob, ask("why?"));
    host.call_ok(ann, Call::Cancel { exchange: id, reason: Some("too late") });
    assert_eq!(host.unread(bob), ["cancel: too late"]);
    assert_eq!((host.unread(ann), host.session(bob).life), (vec![], Life::Running));
}

#[test]
fn archiving_an_asker_cancels_all_the_way_down() {
    let (mut host, ann, bob) = pair();
    let (first, child) = host.open_and_read(ann, delegate("a"));
    let (second, grandchild) = host.open_and_read(child, delegate("b"));
    let (third, _) = host.open_and_read(grandchild, request("bob", "c"));
    host.apply(Input::Archive(ann));
    assert_eq!([first, second, third].map(|id| host.status(&id)), [Status::Cancelled; 3]);
    assert!(host.broker().sessions().map(|it| it.id).eq([bob]));
    assert_eq!(host.unread(bob), ["cancel: cancelled, Archived"]);
}

#[test]
fn a_worker_that_will_not_deliver_fails_its_exchange() {
    for (ending, note) in [
        (Some(Ending::Exited("code 1")), r#"note: failed, Exited("code 1")"#),
        (Some(Ending::NotStarted("no git")), r#"note: failed, NotStarted("no git")"#),
        (None, "note: failed, Archived"),
    ] {
        let (mut host, ann, _) = pair();
        let (id, child) = &host.open(ann, delegate("port it"));
        match ending {
            Some(ending) => host.ends(*child, ending),
            None => host.apply(Input::Archive(*child)),
        }
        assert_eq!((host.status(id), host.session(*child).life), (Status::Failed, Life::Archived));
        assert_eq!(host.unread(ann), [note]);
    }
}

#[test]
fn a_worker_may_exit_after_delivering() {
    let (mut host, ann, _) = pair();
    let (id, child) = &host.open_and_read(ann, delegate("port it"));
    host.call_ok(*child, deliver("ported"));
    host.ends(*child, Ending::Exited(""));
    host.apply(Input::Archive(*child));
    host.call_ok(ann, close(id, Verdict::Accepted));
    assert_eq!(host.status(id), Status::Accepted);
}

#[test]
fn a_worker_resumed_three_times_without_reading_fails() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open(ann, request("bob", "schema?"));
    for _ in 0..RESUMES {
        host.ends(bob, Ending::Lost);
        assert_eq!((host.status(id), host.session(bob).life), (Status::Starting, Life::Starting));
    }
    host.ends(bob, Ending::Lost);
    assert_eq!(host.status(id), Status::Failed);
    assert_eq!(host.unread(ann), ["note: failed, ResumedInVain"]);
}

#[test]
fn a_reboot_fails_nothing() {
    let (mut host, ann, _) = pair();
    let (id, child) = &host.open_and_read(ann, delegate("port it"));
    host.crash();
    host.apply(Input::Connected(LOCAL));
    host.apply(Input::Synced(LOCAL));
    host.pass(Span::minutes(3000));
    assert_eq!((host.status(id), host.session(*child).life), (Status::Working, Life::Lost));
    host.apply(Input::Resume(ann));
    host.call_ok(ann, steer(id, "go on"));
    assert_eq!(host.session(*child).life, Life::Starting);
}

#[test]
fn an_idle_worker_is_reminded_once_and_then_reported() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "schema?"));
    host.pass(Span::minutes(60));
    host.set_activity(bob, Activity::Idle);
    host.pass(almost(RENOTIFY));
    assert_eq!(host.unread(bob), NOTHING);
    host.pass(INSTANT);
    assert_eq!(host.read(bob), ["note: reminder"]);
    host.pass(almost(RENOTIFY));
    assert_eq!(host.unread(ann), NOTHING);
    host.pass(INSTANT);
    assert_eq!(host.needs(bob), [Need::Stalled]);
    host.pass(DAY);
    assert_eq!((host.unread(ann), host.unread(bob)), (vec!["note: stalled".into()], vec![]));
}

#[test]
fn a_worker_that_waits_on_somebody_has_not_stalled() {
    for waiting in [ask("which?"), delegate("part of it")] {
        let (mut host, ann, bob) = pair();
        host.open_and_read(ann, request("bob", "schema?"));
        host.open(bob, waiting);
        host.set_activity(bob, Activity::Idle);
        host.pass(Span::minutes(9));
        assert_eq!(host.unread(bob), NOTHING);
    }
}

#[test]
fn the_operator_is_needed_for_an_open_question_and_may_answer_it() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, ask("which?"));
    let question = &host.last_message().to_string();
    host.pass(almost(QUESTION_TIMEOUT));
    assert_eq!(host.needs(bob), []);
    host.pass(INSTANT);
    assert_eq!(host.needs(bob), [Need::Question]);
    host.call_as(LOCAL, Caller::Operator, answer(question, "v2"));
    assert_eq!((host.unread(bob), host.needs(bob)), (vec!["answer: v2".into()], vec![]));
    assert_eq!(host.unread(ann), ["note: answered"]);
    assert_eq!(host.refused(ann, answer(question, "v1")), Refusal::QuestionClosed);
}

#[test]
fn another_sessions_exchange_is_like_one_that_does_not_exist() {
    let (mut host, ann, bob) = pair();
    let eve = host.run("eve");
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, ask("which?"));
    let question = &host.last_message().to_string();
    for _ in ["open", "finished"] {
        for call in [wait(Some(id)), steer(id, "x"), cancel(id), close(id, Verdict::Rejected)] {
            assert_eq!(host.refused(eve, call), Refusal::UnknownExchange);
        }
        assert_eq!(host.refused(eve, answer(question, "x")), Refusal::UnknownQuestion);
        host.call(ann, cancel(&id[..6]));
        assert_eq!(host.status(id), Status::Cancelled);
    }
}

#[test]
fn a_worker_names_its_exchange_only_when_it_has_to() {
    let (mut host, ann, bob) = pair();
    assert_eq!(host.refused(bob, deliver("x")), Refusal::NoExchange);
    let (first, _) = &host.open_and_read(ann, request("bob", "first"));
    let (second, _) = &host.open_and_read(ann, request("bob", "second"));
    assert_eq!(host.refused(bob, deliver("x")), Refusal::AmbiguousExchange);
    let exchange = Some(first.as_str());
    host.call_ok(
        bob,
        Call::Deliver { summary: "one", files: [].into(), exchange, checkout: None, commit: None },
    );
    host.call_ok(bob, deliver("two"));
    assert_eq!(host.status(second), Status::Delivered);
    assert_eq!(host.refused(bob, report("x")), Refusal::AmbiguousExchange);
}

#[test]
fn only_a_delegates_delivery_tells_of_its_repository() {
    let checkout = Some(Checkout { branch: Some("main"), head: "c0ffee", dirty: true });
    let delivery =
        Call::Deliver { commit: None, summary: "done", files: [].into(), exchange: None, checkout };
    for (opening, told) in [(delegate("port it"), true), (request("bob", "schema?"), false)] {
        let (mut host, ann, _) = pair();
        let (_, worker) = host.open_and_read(ann, opening);
        let handle = host.call_ok(worker, delivery.clone());
        assert_eq!(host.store.checkouts.contains(&host.last_message()), told);
        host.repeat(handle, delivery.clone(), Span::ZERO);
        assert_eq!(host.read(ann), ["deliver: done"]);
    }
}
