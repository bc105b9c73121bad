//! The table of exchanges, row by row, and what follows from it.

use recado_core::limits::{DAY, QUESTION_PATIENCE, RESUMES};
use recado_core::wire::{Caller, Ending, Order};
use recado_core::{
    Activity, Call, Checkout, Delegation, Effect, Inbound, Input, Life, Need, Refusal, Span,
    Status, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair};

#[test]
fn a_delegation_goes_from_brief_to_verdict() {
    for (verdict, end) in
        [(Verdict::Accepted, Status::Accepted), (Verdict::Rejected, Status::Rejected)]
    {
        let (mut scene, ann, _) = pair();
        let (id, child) = &scene.open(ann, delegate("port it"));
        assert_eq!(scene.status(id), Status::Starting);
        scene.becomes(*child, Activity::Busy);
        assert_eq!(scene.read(*child), ["brief: port it"]);
        assert_eq!(scene.status(id), Status::Working);

        let asking = scene.does(*child, ask("which?"));
        let question = &scene.last_message().to_string();
        assert_eq!(scene.status(id), Status::Asking);
        scene.does(ann, answer(question, "both"));
        assert_eq!(scene.take(asking), ["answer: both"]);
        assert_eq!(scene.status(id), Status::Working);
        assert_eq!(scene.refused(ann, answer(question, "no, one")), Refusal::QuestionClosed);
        assert!(matches!(scene.refused(ann, close(id, verdict)), Refusal::WrongState(..)));

        scene.does(*child, deliver("ported"));
        assert_eq!(scene.status(id), Status::Delivered);
        scene.does(ann, steer(id, "and test it"));
        assert_eq!(scene.status(id), Status::Working);
        assert_eq!(scene.refused(*child, deliver("ported, really")), Refusal::SteerUnread);
        assert_eq!(scene.read(*child), ["steer: and test it"]);
        scene.does(*child, deliver("tested"));

        scene.does(ann, close(id, verdict));
        assert_eq!((scene.status(id), scene.session(*child).life), (end, Life::Archived));
        assert_eq!(
            scene.count(|it| matches!(it, Effect::Order(_, to, Order::End) if to == child)),
            1
        );
        assert_eq!(scene.unread(ann), ["deliver: ported", "deliver: tested"]);
        assert!(matches!(scene.refused(ann, cancel(id)), Refusal::WrongState(_, it) if it == end));
    }
}

#[test]
fn the_last_answer_leads_back_to_the_state_before_or_to_work_after_a_steer() {
    for (is_steered, after) in [(false, Status::Delivered), (true, Status::Working)] {
        let (mut scene, ann, bob) = pair();
        let (id, _) = &scene.engage(ann, request("bob", "schema?"));
        scene.does(bob, deliver("here"));
        let questions = ["more?", "less?"].map(|text| {
            scene.does(bob, ask(text));
            scene.last_message().to_string()
        });
        scene.does(ann, answer(&questions[1], "no"));
        if is_steered {
            scene.does(ann, steer(id, "by the way"));
        }
        assert_eq!(scene.status(id), Status::Asking);
        scene.does(ann, answer(&questions[0], "no"));
        assert_eq!(scene.status(id), after);
    }
}

#[test]
fn a_delivery_lets_open_questions_lapse() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    let asking = scene.does(bob, ask("which?"));
    let question = &scene.last_message().to_string();
    scene.does(bob, deliver("all of them"));
    assert_eq!(scene.status(id), Status::Delivered);
    assert_eq!(scene.take(asking), NOTHING);
    assert_eq!(scene.unread(ann), ["deliver: all of them"]);
    assert_eq!(scene.refused(ann, answer(question, "v2")), Refusal::QuestionClosed);
}

#[test]
fn a_held_opening_is_unseen_and_takes_only_cancel() {
    type Outcome = fn(&mut Scene, &str);
    let outcomes: [(Outcome, Status, &[&str]); 4] = [
        (
            |it, id| it.happen(Input::Approve { message: it.exchange(id).opening, always: false }),
            Status::Starting,
            &["note: relayed"],
        ),
        (
            |it, id| it.happen(Input::Deny(it.exchange(id).opening)),
            Status::Failed,
            &["note: not sent, Operator"],
        ),
        (|it, _| it.pass(Span::minutes(5)), Status::Failed, &["note: not sent, Expired"]),
        (|it, id| _ = it.does(it.exchange(id).asker, cancel(id)), Status::Cancelled, &[]),
    ];
    for (outcome, status, told) in outcomes {
        let (mut scene, ann, bob) = pair();
        scene.config.user.inbound = Some(Inbound::Hold);
        scene.configure();
        let (id, _) = &scene.open(ann, request("bob", "schema?"));
        assert_eq!((scene.status(id), scene.needs(bob)), (Status::Held, vec![Need::Held]));
        assert_eq!(scene.refused(bob, wait(Some(id))), Refusal::UnknownExchange);
        assert!(matches!(scene.refused(ann, steer(id, "v2")), Refusal::WrongState(..)));
        outcome(&mut scene, id);
        assert_eq!(scene.status(id), status);
        assert_eq!(scene.unread(ann), told);
        assert_eq!(scene.unread(bob).len(), usize::from(status == Status::Starting));
    }
}

#[test]
fn a_delegate_with_wider_permissions_is_not_started_unasked() {
    let (mut scene, ann, _) = pair();
    let wider = Delegation { title: "t", brief: "b", agent: Some("bypass"), ..Default::default() };
    let (id, child) = &scene.open(ann, Call::Delegate(wider));
    assert_eq!((scene.status(id), scene.session(*child).launches), (Status::Held, 0));
    assert_eq!(scene.needs(ann), [Need::Held]);
    scene.happen(Input::Approve { message: scene.last_message(), always: false });
    assert_eq!((scene.status(id), scene.session(*child).launches), (Status::Starting, 1));
}

#[test]
fn a_request_lapses_a_day_after_its_reply_was_read() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, deliver("here"));
    scene.pass(DAY);
    scene.read(ann);
    scene.pass(almost(DAY));
    assert_eq!(scene.status(id), Status::Delivered);
    scene.pass(INSTANT);
    assert_eq!((scene.status(id), scene.session(bob).life), (Status::Lapsed, Life::Running));
}

#[test]
fn a_request_lapses_after_32_newer_ones() {
    let (mut scene, ann, bob) = pair();
    let mut ids = Vec::<String>::new();
    for round in 0..33 {
        assert!(ids.iter().all(|id| scene.status(id) == Status::Delivered));
        ids.push(scene.engage(ann, request("bob", &format!("part {round}"))).0);
        scene.does(bob, deliver("here"));
        scene.read(ann);
        scene.pass(Span::minutes(1));
    }
    assert_eq!([scene.status(&ids[0]), scene.status(&ids[1])], [Status::Lapsed, Status::Delivered]);
}

#[test]
fn a_cancel_withdraws_what_is_unread_and_spares_a_peer() {
    let (mut scene, ann, bob) = pair();
    let (unseen, _) = &scene.open(ann, request("bob", "first"));
    scene.does(ann, cancel(unseen));
    assert_eq!((scene.status(unseen), scene.unread(bob)), (Status::Cancelled, vec![]));

    let (id, _) = &scene.engage(ann, request("bob", "second"));
    scene.does(ann, steer(id, "faster"));
    scene.open(bob, ask("why?"));
    scene.does(ann, Call::Cancel { exchange: id, reason: Some("too late") });
    assert_eq!(scene.unread(bob), ["cancel: too late"]);
    assert_eq!((scene.unread(ann), scene.session(bob).life), (vec![], Life::Running));
}

#[test]
fn archiving_an_asker_cancels_all_the_way_down() {
    let (mut scene, ann, bob) = pair();
    let (first, child) = scene.engage(ann, delegate("a"));
    let (second, grandchild) = scene.engage(child, delegate("b"));
    let (third, _) = scene.engage(grandchild, request("bob", "c"));
    scene.happen(Input::Archive(ann));
    assert_eq!([first, second, third].map(|id| scene.status(&id)), [Status::Cancelled; 3]);
    assert!(scene.broker().sessions().map(|it| it.id).eq([bob]));
    assert_eq!(scene.unread(bob), ["cancel: cancelled, Archived"]);
}

#[test]
fn a_worker_that_will_not_deliver_fails_its_exchange() {
    for (ending, note) in [
        (Some(Ending::Exited("code 1")), r#"note: failed, Exited("code 1")"#),
        (Some(Ending::NotStarted("no git")), r#"note: failed, NotStarted("no git")"#),
        (None, "note: failed, Archived"),
    ] {
        let (mut scene, ann, _) = pair();
        let (id, child) = &scene.open(ann, delegate("port it"));
        match ending {
            Some(ending) => scene.ends(*child, ending),
            None => scene.happen(Input::Archive(*child)),
        }
        assert_eq!(
            (scene.status(id), scene.session(*child).life),
            (Status::Failed, Life::Archived)
        );
        assert_eq!(scene.unread(ann), [note]);
    }
}

#[test]
fn a_worker_that_has_delivered_may_go() {
    let (mut scene, ann, _) = pair();
    let (id, child) = &scene.engage(ann, delegate("port it"));
    scene.does(*child, deliver("ported"));
    scene.ends(*child, Ending::Exited(""));
    scene.happen(Input::Archive(*child));
    scene.does(ann, close(id, Verdict::Accepted));
    assert_eq!(scene.status(id), Status::Accepted);
}

#[test]
fn a_worker_resumed_three_times_without_reading_fails() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.open(ann, request("bob", "schema?"));
    for _ in 0..RESUMES {
        scene.ends(bob, Ending::Lost);
        assert_eq!((scene.status(id), scene.session(bob).life), (Status::Starting, Life::Starting));
    }
    scene.ends(bob, Ending::Lost);
    assert_eq!(scene.status(id), Status::Failed);
    assert_eq!(scene.unread(ann), ["note: failed, ResumedInVain"]);
}

#[test]
fn a_reboot_fails_nothing() {
    let (mut scene, ann, _) = pair();
    let (id, child) = &scene.engage(ann, delegate("port it"));
    scene.crash();
    scene.happen(Input::Connected(LOCAL));
    scene.happen(Input::RollCalled(LOCAL));
    scene.pass(Span::minutes(3000));
    assert_eq!((scene.status(id), scene.session(*child).life), (Status::Working, Life::Lost));
    scene.happen(Input::Resume(ann));
    scene.does(ann, steer(id, "go on"));
    assert_eq!(scene.session(*child).life, Life::Starting);
}

#[test]
fn an_idle_worker_is_reminded_once_and_then_reported() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "schema?"));
    scene.pass(Span::minutes(60));
    scene.becomes(bob, Activity::Idle);
    scene.pass(almost(RENOTIFY));
    assert_eq!(scene.unread(bob), NOTHING);
    scene.pass(INSTANT);
    assert_eq!(scene.read(bob), ["note: reminder"]);
    scene.pass(almost(RENOTIFY));
    assert_eq!(scene.unread(ann), NOTHING);
    scene.pass(INSTANT);
    assert_eq!(scene.needs(bob), [Need::Stalled]);
    scene.pass(DAY);
    assert_eq!((scene.unread(ann), scene.unread(bob)), (vec!["note: stalled".into()], vec![]));
}

#[test]
fn a_worker_that_waits_on_somebody_has_not_stalled() {
    for waiting in [ask("which?"), delegate("part of it")] {
        let (mut scene, ann, bob) = pair();
        scene.engage(ann, request("bob", "schema?"));
        scene.open(bob, waiting);
        scene.becomes(bob, Activity::Idle);
        scene.pass(Span::minutes(9));
        assert_eq!(scene.unread(bob), NOTHING);
    }
}

#[test]
fn the_operator_is_needed_for_an_open_question_and_may_answer_it() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, ask("which?"));
    let question = &scene.last_message().to_string();
    scene.pass(almost(QUESTION_PATIENCE));
    assert_eq!(scene.needs(bob), []);
    scene.pass(INSTANT);
    assert_eq!(scene.needs(bob), [Need::Question]);
    scene.call_as(LOCAL, Caller::Operator, answer(question, "v2"));
    assert_eq!((scene.unread(bob), scene.needs(bob)), (vec!["answer: v2".into()], vec![]));
    assert_eq!(scene.unread(ann), ["note: answered"]);
    assert_eq!(scene.refused(ann, answer(question, "v1")), Refusal::QuestionClosed);
}

#[test]
fn another_session_s_exchange_is_like_one_that_does_not_exist() {
    let (mut scene, ann, bob) = pair();
    let eve = scene.run("eve");
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, ask("which?"));
    let question = &scene.last_message().to_string();
    for _ in ["open", "finished"] {
        for call in [wait(Some(id)), steer(id, "x"), cancel(id), close(id, Verdict::Rejected)] {
            assert_eq!(scene.refused(eve, call), Refusal::UnknownExchange);
        }
        assert_eq!(scene.refused(eve, answer(question, "x")), Refusal::UnknownQuestion);
        scene.call(ann, cancel(&id[..6]));
        assert_eq!(scene.status(id), Status::Cancelled);
    }
}

#[test]
fn a_worker_names_its_exchange_only_when_it_has_to() {
    let (mut scene, ann, bob) = pair();
    assert_eq!(scene.refused(bob, deliver("x")), Refusal::NoExchange);
    let (first, _) = &scene.engage(ann, request("bob", "first"));
    let (second, _) = &scene.engage(ann, request("bob", "second"));
    assert_eq!(scene.refused(bob, deliver("x")), Refusal::AmbiguousExchange);
    let exchange = Some(first.as_str());
    scene.does(bob, Call::Deliver { summary: "one", files: [].into(), exchange, checkout: None });
    scene.does(bob, deliver("two"));
    assert_eq!(scene.status(second), Status::Delivered);
    assert_eq!(scene.refused(bob, report("x")), Refusal::AmbiguousExchange);
}

#[test]
fn only_a_delegate_s_delivery_tells_of_its_repository() {
    let checkout = Some(Checkout { branch: Some("main"), head: "c0ffee", dirty: true });
    let delivery = Call::Deliver { summary: "done", files: [].into(), exchange: None, checkout };
    for (opening, told) in [(delegate("port it"), true), (request("bob", "schema?"), false)] {
        let (mut scene, ann, _) = pair();
        let (_, worker) = scene.engage(ann, opening);
        let ticket = scene.does(worker, delivery.clone());
        assert_eq!(scene.store.checkouts.contains(&scene.last_message()), told);
        scene.repeat(ticket, delivery.clone(), Span::ZERO);
        assert_eq!(scene.read(ann), ["deliver: done"]);
    }
}
