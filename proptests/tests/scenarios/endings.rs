//! The end of an exchange: who has seen what, and which delivery counts.

use recado_core::limits::DAY;
use recado_core::wire::{Caller, Ending, Order};
use recado_core::{
    Activity, Call, Decision, Effect, Input, MessageState, Need, Refusal, Reply, ScreeningResult,
    Span, Status, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Mirror};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, pair, pair_on_two_machines};

#[test]
fn only_a_worker_that_may_have_seen_the_opening_hears_of_a_cancel() {
    for leased in [false, true] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, send("bob", "aside"));
        host.call_ok(bob, read_inbox());
        let (id, _) = &host.open(ann, request("bob", "build it"));
        if leased {
            host.call_ok(bob, read_inbox());
        }
        host.call_ok(ann, cancel(id));
        assert_eq!(host.unread(bob)[1..], ["cancel: "][..usize::from(leased)]);
    }
}

#[test]
fn a_worker_on_another_host_hears_of_a_cancel_once_the_opening_has_left() {
    type Direction = fn(&mut Mirror);
    let cases: [(Direction, bool); _] =
        [(Mirror::cut, false), (|it| _ = it.flow_out(), true), (Mirror::flow, true)];
    for (way, left) in cases {
        let mut mirror = Mirror::default();
        let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
        mirror.link();
        if !left {
            way(&mut mirror);
        }
        let (id, _) = &mirror.near.open(ann, request("bob", "build it"));
        way(&mut mirror);
        mirror.near.call_ok(ann, cancel(id));
        mirror.link();
        let there = Vec::from_iter(mirror.far.store.records.exchanges.values().map(|it| it.phase));
        assert_eq!(there, [Status::Cancelled][..usize::from(left)]);
        assert_eq!(mirror.far.unread(bob), NOTHING);
        assert_eq!(mirror.near.broker().mailbox(mirror.proxy(bob)).count(), 0);
    }
}

#[test]
fn the_reason_for_a_cancel_goes_along_or_is_set_aside() {
    let flagged = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    for (verdict, isolated, seen, reason, aside) in [
        (Some(ScreeningResult::default()), false, true, "why", None),
        (flagged, true, true, "", None),
        (flagged, false, true, "why", Some(MessageState::Withheld)),
        (None, false, true, "why", Some(MessageState::Refused)),
        (Some(ScreeningResult::default()), true, true, "why", Some(MessageState::Held)),
        (Some(ScreeningResult::default()), true, false, "why", Some(MessageState::Withdrawn)),
    ] {
        let (mut host, ann, bob) = pair_on_two_machines();
        let (exchange, _) = &host.open(ann, request("bob", "build it"));
        if seen {
            host.read(bob);
        }
        (host.screening, host.config.user.isolate_machines) = (verdict, Some(isolated));
        host.configure();
        let sent = host.call_ok(ann, Call::Cancel { exchange, reason: Some(reason) });
        let Some(&Reply::Concluded { set_aside, .. }) = host.reply(sent) else { panic!() };
        assert_eq!(set_aside.map(|id| host.store.records.envelopes[&id].state), aside);
        assert!(host.broker().unread(bob).all(|it| it.hold.is_none()));
        assert!(aside.is_none() || host.broker().unread(bob).all(|it| !it.flagged));
        assert_eq!(host.unread(ann), NOTHING);
    }
}

#[test]
fn an_asker_is_told_when_the_operator_cancels_in_its_place() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    host.call_as(LOCAL, Caller::Operator, cancel(id));
    assert_eq!([host.read(ann), host.read(bob)], [["note: cancelled, Operator"], ["cancel: "]]);
}

#[test]
fn a_request_lapses_only_once_its_latest_delivery_was_read() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(bob, deliver("first"));
    let reading = host.call_ok(ann, read_inbox());
    host.call_ok(bob, deliver("second"));
    host.call_ok(bob, report("and a word"));
    let progress_report = host.last_message();
    host.take(reading);
    host.call(ann, Call::Read([progress_report].into()));
    assert_eq!(host.exchange(id).reply_read, None);

    host.call_ok(bob, send("ann", "aside"));
    host.read(ann);
    host.pass(almost(DAY));
    assert_eq!(host.status(id), Status::Delivered);
    host.pass(INSTANT);
    assert_eq!(host.status(id), Status::Lapsed);
}

#[test]
fn neither_a_delegation_nor_a_request_with_a_steer_on_its_way_lapses() {
    let (mut host, ann, bob) = pair();
    let (delegation, worker) = &host.open_and_read(ann, delegate("port it"));
    let (asked, _) = &host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(*worker, deliver("ported"));
    host.call_ok(bob, deliver("built"));
    host.read(ann);
    host.screening = None;
    host.call_ok(ann, steer(asked, "and x86"));
    host.pass(DAY);
    assert_eq!([host.status(delegation), host.status(asked)], [Status::Delivered; 2]);
}

#[test]
fn a_worker_must_read_first_and_neither_end_can_use_the_others_tools() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open(ann, request("bob", "build it"));
    let exchange = id.parse().unwrap();
    for call in [ask("which?"), report("halfway"), deliver("built")] {
        assert_eq!(host.refused(bob, call), Refusal::WrongState(exchange, Status::Starting));
    }
    for call in [steer(id, "faster"), close(id, Verdict::Accepted), cancel(id)] {
        assert_eq!(host.refused(bob, call), Refusal::WrongRole(exchange));
    }
    let own_report = Call::Report { text: "halfway", exchange: Some(id) };
    assert_eq!(host.refused(ann, own_report), Refusal::WrongRole(exchange));
}

#[test]
fn a_close_ends_an_exchange_at_both_ends_though_the_link_was_cut_after_the_delivery() {
    let mut mirror = Mirror::default();
    let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    let (id, _) = &mirror.near.open(ann, request("bob", "build it"));
    mirror.flow();
    mirror.far.read(bob);
    mirror.far.call_ok(bob, deliver("built"));
    // The far end has yet to hear that its delivery arrived.
    mirror.flow_back();
    mirror.cut();
    mirror.near.call_ok(ann, close(id, Verdict::Accepted));
    mirror.link();
    let there = mirror.far.store.records.exchanges.values().next().unwrap();
    assert_eq!(
        (there.phase, mirror.far.read(bob).pop()),
        (Status::Accepted, Some("close: ".into()))
    );
}

#[test]
fn a_stalled_worker_needs_the_operator_only_while_it_sits_idle() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "build it"));
    host.set_activity(bob, Activity::Idle);
    host.pass(RENOTIFY);
    assert_eq!(host.read(bob), ["note: reminder"]);
    assert_eq!(host.needs(bob), []);
    host.pass(RENOTIFY);
    assert_eq!(host.needs(bob), [Need::Stalled]);
    host.set_activity(bob, Activity::Busy);
    assert_eq!(host.needs(bob), []);
}

#[test]
fn a_denial_of_what_was_withheld_is_final_and_is_told() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "build it"));
    host.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let Refusal::Withheld(id) = host.refused(bob, deliver("bad")) else { panic!() };
    assert_eq!(host.needs(bob), [Need::Withheld]);
    host.apply(Input::Deny(id));
    assert_eq!((host.needs(bob), host.store.has_row(id, Decision::Denied)), (vec![], true));
    assert_eq!(host.read(bob), ["note: not sent, Operator"]);
    assert_eq!(host.input(Input::Deny(id)), Err(Refusal::NotHeld));
}

#[test]
fn an_exit_spares_only_the_exchange_whose_own_delivery_is_on_its_way() {
    let (mut host, ann, bob) = pair();
    let [(delivered, _), (reported, _)] =
        &["one", "two"].map(|text| host.open_and_read(ann, request("bob", text)));
    host.screening = None;
    let (files, checkout) = (Default::default(), None);
    host.call_ok(
        bob,
        Call::Deliver {
            commit: None,
            summary: "built",
            files,
            exchange: Some(delivered),
            checkout,
        },
    );
    host.call_ok(bob, Call::Report { text: "halfway", exchange: Some(reported) });
    host.pass(Span::seconds(1));
    host.ends(bob, Ending::Exited(""));
    assert_eq!([host.status(delivered), host.status(reported)], [Status::Working, Status::Failed]);
}

#[test]
fn archiving_ends_a_live_agent_and_whatever_a_delegate_left_running() {
    let (mut host, ann, bob) = pair();
    let (_, exited) = host.open_and_read(ann, delegate("first"));
    let (running, _) = host.open_and_read(ann, delegate("second"));
    let (_, unstarted) = host.open(ann, delegate_after("third", &[&running]));
    host.ends(exited, Ending::Exited(""));
    host.ends(bob, Ending::Exited(""));
    for (id, orders) in [(exited, 1), (unstarted, 0), (bob, 0), (ann, 1)] {
        host.apply(Input::Archive(id));
        let is_end = |it: &Effect<'_>| matches!(*it, Effect::Order(_, to, Order::End) if to == id);
        assert_eq!(host.count(is_end), orders, "{id}");
    }
}
