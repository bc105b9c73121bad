//! The brakes over time: loops and rates.

use recado_core::wire::{Caller, Report};
use recado_core::{Hold, Input, Progress, Refusal, SessionId, Span};
use recado_proptests::TestHost;
use recado_proptests::tool::*;

use crate::{INSTANT, almost, pair};

/// Has each session of a ring write to the next, `pause` apart. Gives the turns that pass before one is
/// held, if one of the first `most` is.
fn run_ring(host: &mut TestHost, ring: &[SessionId], pause: Span, most: usize) -> Option<usize> {
    (0..most).find(|turn| {
        let (from, to) = (ring[turn % ring.len()], ring[(turn + 1) % ring.len()].to_string());
        host.pass(pause);
        host.read(from);
        let sent = host.call_ok(from, send(&to, &format!("thanks at {}", host.now.0)));
        host.progress(sent) == Some(Progress::Held)
    })
}

#[test]
fn a_loop_stops_however_slow_and_goes_on_after_one_approval() {
    for pause in [2, 44, 7200].map(Span::seconds) {
        let (mut host, ann, bob) = pair();
        assert_eq!(run_ring(&mut host, &[ann, bob], pause, 100), Some(40));
        let held = *host.broker().held().next().unwrap();
        assert_eq!(held.hold, Some(Hold::PingPong));
        host.apply(Input::Approve { message: held.id, always: false });
        assert_eq!(run_ring(&mut host, &[bob, ann], pause, 100), Some(40));
    }
}

#[test]
fn a_ring_stops_as_a_pair_does_and_one_approval_restarts_all_of_it() {
    for size in [1, 3, 7] {
        let mut host = TestHost::default();
        let mut ring: Vec<_> = (0..size).map(|index| host.run(&format!("agent{index}"))).collect();
        for _ in 0..2 {
            assert_eq!(run_ring(&mut host, &ring, Span::seconds(2), 100), Some(40));
            let held = host.broker().held().next().unwrap().id;
            host.apply(Input::Approve { message: held, always: false });
            ring.rotate_left(41 % size);
        }
    }
}

#[test]
fn a_slow_loop_of_steers_stops_through_a_crash() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "polish it"));
    let held = (1..100).find(|&round| {
        host.pass(Span::seconds(40));
        if round == 20 {
            host.crash();
            host.connect(recado_proptests::LOCAL);
        }
        host.read(bob);
        host.call_ok(bob, deliver("done"));
        host.read(ann);
        let sent = host.call_ok(ann, steer(id, "again"));
        host.progress(sent) == Some(Progress::Held)
    });
    assert_eq!(held, Some(40));
}

#[test]
fn the_operators_prompts_and_messages_start_the_count_again() {
    let (mut host, ann, bob) = pair();
    for _ in 0..3 {
        assert_eq!(run_ring(&mut host, &[ann, bob], Span::seconds(2), 30), None);
        host.report(ann, Report::Prompted);
        host.call_as(recado_proptests::LOCAL, Caller::Operator, send("bob", "go on"));
    }
    assert_eq!(run_ring(&mut host, &[ann, bob], Span::seconds(2), 100), Some(40));
}

#[test]
fn a_loop_between_hosts_stops_and_goes_on_after_one_approval() {
    let (mut mirror, ann, bob) = crate::hosts::linked();
    for turns in [40, 41] {
        let relayed = (0..100).find(|turn| {
            // After the approval it is the other's turn.
            let (host, from, to) = match (turn + turns) % 2 {
                0 => (&mut mirror.near, ann, "bob@build"),
                _ => (&mut mirror.far, bob, "ann@laptop"),
            };
            host.pass(Span::seconds(40));
            host.read(from);
            host.call_ok(from, send(to, "thanks"));
            let is_held = host.broker().held().next().is_some();
            mirror.flow();
            is_held
        });
        assert_eq!(relayed, Some(40));
        let host = if turns == 40 { &mut mirror.near } else { &mut mirror.far };
        let message = host.broker().held().next().unwrap().id;
        host.apply(Input::Approve { message, always: false });
        mirror.flow();
    }
}

#[test]
fn the_rate_refills_in_the_time_that_it_names() {
    let (mut host, ann, _) = pair();
    for count in 0..20 {
        host.call_ok(ann, send("bob", &count.to_string()));
    }
    let wait = Span::seconds(2);
    assert_eq!(host.refused(ann, send("bob", "more")), Refusal::RateLimited(wait));
    host.pass(almost(wait));
    assert_eq!(host.refused(ann, send("bob", "more")), Refusal::RateLimited(INSTANT));
    host.pass(INSTANT);
    host.call_ok(ann, send("bob", "more"));
}
