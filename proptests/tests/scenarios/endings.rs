//! The edges of an exchange: who has seen what when it ends, and which delivery counts.

use recado_core::limits::DAY;
use recado_core::wire::{Caller, Ending};
use recado_core::{
    Activity, Call, Decision, Input, Need, Refusal, Reply, Screened, Span, Standing, Status,
    Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Mirror};

use crate::{INSTANT, NOTHING, RENOTIFY, almost, apart, pair};

#[test]
fn only_a_worker_that_may_have_seen_the_opening_hears_of_a_cancel() {
    for lent in [false, true] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, send("bob", "aside"));
        scene.does(bob, read_inbox());
        let (id, _) = &scene.open(ann, request("bob", "build it"));
        if lent {
            scene.does(bob, read_inbox());
        }
        scene.does(ann, cancel(id));
        assert_eq!(scene.unread(bob)[1..], ["cancel: "][..usize::from(lent)]);
    }
}

#[test]
fn a_worker_on_another_host_hears_of_a_cancel_once_the_opening_has_left() {
    type Way = fn(&mut Mirror);
    let cases: [(Way, bool); _] =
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
        mirror.near.does(ann, cancel(id));
        mirror.link();
        let there = Vec::from_iter(mirror.far.store.records.exchanges.values().map(|it| it.phase));
        assert_eq!(there, [Status::Cancelled][..usize::from(left)]);
        assert_eq!(mirror.far.unread(bob), NOTHING);
        assert_eq!(mirror.near.broker().mailbox(mirror.stand_in(bob)).count(), 0);
    }
}

#[test]
fn the_reason_for_a_cancel_goes_along_or_is_set_aside() {
    let flagged = Some(Screened { flagged: true, hidden_path: false, secret: false });
    for (verdict, isolated, seen, reason, aside) in [
        (Some(Screened::default()), false, true, "why", None),
        (flagged, true, true, "", None),
        (flagged, false, true, "why", Some(Standing::Withheld)),
        (None, false, true, "why", Some(Standing::Refused)),
        (Some(Screened::default()), true, true, "why", Some(Standing::Held)),
        (Some(Screened::default()), true, false, "why", Some(Standing::Withdrawn)),
    ] {
        let (mut scene, ann, bob) = apart();
        let (exchange, _) = &scene.open(ann, request("bob", "build it"));
        if seen {
            scene.read(bob);
        }
        (scene.verdict, scene.config.user.isolate_machines) = (verdict, Some(isolated));
        scene.configure();
        let sent = scene.does(ann, Call::Cancel { exchange, reason: Some(reason) });
        let Some(&Reply::Concluded { set_aside, .. }) = scene.reply(sent) else { panic!() };
        assert_eq!(set_aside.map(|id| scene.store.records.envelopes[&id].standing), aside);
        assert!(scene.broker().unread(bob).all(|it| it.hold.is_none()));
        assert!(aside.is_none() || scene.broker().unread(bob).all(|it| !it.flagged));
        assert_eq!(scene.unread(ann), NOTHING);
    }
}

#[test]
fn an_asker_is_told_when_the_operator_cancels_in_its_place() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "build it"));
    scene.call_as(LOCAL, Caller::Operator, cancel(id));
    assert_eq!([scene.read(ann), scene.read(bob)], [["note: cancelled, Operator"], ["cancel: "]]);
}

#[test]
fn a_request_lapses_only_once_its_latest_delivery_was_read() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "build it"));
    scene.does(bob, deliver("first"));
    let reading = scene.does(ann, read_inbox());
    scene.does(bob, deliver("second"));
    scene.does(bob, report("and a word"));
    let word = scene.last_message();
    scene.take(reading);
    scene.call(ann, Call::Read([word].into()));
    assert_eq!(scene.exchange(id).reply_read, None);

    scene.does(bob, send("ann", "aside"));
    scene.read(ann);
    scene.pass(almost(DAY));
    assert_eq!(scene.status(id), Status::Delivered);
    scene.pass(INSTANT);
    assert_eq!(scene.status(id), Status::Lapsed);
}

#[test]
fn neither_a_delegation_nor_a_request_with_a_steer_on_its_way_lapses() {
    let (mut scene, ann, bob) = pair();
    let (delegation, worker) = &scene.engage(ann, delegate("port it"));
    let (asked, _) = &scene.engage(ann, request("bob", "build it"));
    scene.does(*worker, deliver("ported"));
    scene.does(bob, deliver("built"));
    scene.read(ann);
    scene.verdict = None;
    scene.does(ann, steer(asked, "and x86"));
    scene.pass(DAY);
    assert_eq!([scene.status(delegation), scene.status(asked)], [Status::Delivered; 2]);
}

#[test]
fn a_worker_can_do_nothing_before_it_has_read_and_nobody_plays_the_other_s_part() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.open(ann, request("bob", "build it"));
    let exchange = id.parse().unwrap();
    for call in [ask("which?"), report("halfway"), deliver("built")] {
        assert_eq!(scene.refused(bob, call), Refusal::WrongState(exchange, Status::Starting));
    }
    for call in [steer(id, "faster"), close(id, Verdict::Accepted), cancel(id)] {
        assert_eq!(scene.refused(bob, call), Refusal::WrongRole(exchange));
    }
    let own_report = Call::Report { text: "halfway", exchange: Some(id) };
    assert_eq!(scene.refused(ann, own_report), Refusal::WrongRole(exchange));
}

#[test]
fn a_close_ends_an_exchange_at_both_ends_though_the_link_was_cut_after_the_delivery() {
    let mut mirror = Mirror::default();
    let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    let (id, _) = &mirror.near.open(ann, request("bob", "build it"));
    mirror.flow();
    mirror.far.read(bob);
    mirror.far.does(bob, deliver("built"));
    // The far end has yet to hear that its delivery arrived.
    mirror.flow_back();
    mirror.cut();
    mirror.near.does(ann, close(id, Verdict::Accepted));
    mirror.link();
    let there = mirror.far.store.records.exchanges.values().next().unwrap();
    assert_eq!(
        (there.phase, mirror.far.read(bob).pop()),
        (Status::Accepted, Some("close: ".into()))
    );
}

#[test]
fn a_stalled_worker_needs_the_operator_only_while_it_sits_idle() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "build it"));
    scene.becomes(bob, Activity::Idle);
    scene.pass(RENOTIFY);
    assert_eq!(scene.read(bob), ["note: reminder"]);
    assert_eq!(scene.needs(bob), []);
    scene.pass(RENOTIFY);
    assert_eq!(scene.needs(bob), [Need::Stalled]);
    scene.becomes(bob, Activity::Busy);
    assert_eq!(scene.needs(bob), []);
}

#[test]
fn a_denial_of_what_was_withheld_is_final_and_is_told() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "build it"));
    scene.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    let Refusal::Withheld(id) = scene.refused(bob, deliver("bad")) else { panic!() };
    assert_eq!(scene.needs(bob), [Need::Withheld]);
    scene.happen(Input::Deny(id));
    assert_eq!((scene.needs(bob), scene.store.has_row(id, Decision::Denied)), (vec![], true));
    assert_eq!(scene.read(bob), ["note: not sent, Operator"]);
    assert_eq!(scene.input(Input::Deny(id)), Err(Refusal::NotHeld));
}

#[test]
fn an_exit_spares_only_the_exchange_whose_own_delivery_is_on_its_way() {
    let (mut scene, ann, bob) = pair();
    let [(delivered, _), (reported, _)] =
        &["one", "two"].map(|text| scene.engage(ann, request("bob", text)));
    scene.verdict = None;
    let (files, checkout) = (Default::default(), None);
    scene.does(bob, Call::Deliver { summary: "built", files, exchange: Some(delivered), checkout });
    scene.does(bob, Call::Report { text: "halfway", exchange: Some(reported) });
    scene.pass(Span::seconds(1));
    scene.ends(bob, Ending::Exited(""));
    assert_eq!(
        [scene.status(delivered), scene.status(reported)],
        [Status::Working, Status::Failed]
    );
}
