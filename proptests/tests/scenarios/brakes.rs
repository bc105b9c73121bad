//! The brakes, where they take time.

use recado_core::wire::{Caller, Report};
use recado_core::{Hold, Input, Progress, Refusal, SessionId, Span};
use recado_proptests::Scene;
use recado_proptests::tool::*;

use crate::{INSTANT, almost, pair};

/// Has each session of a ring write to the next, `pause` apart. Gives the turns that pass before one is
/// held, if one of the first `most` is.
fn rally(scene: &mut Scene, ring: &[SessionId], pause: Span, most: usize) -> Option<usize> {
    (0..most).find(|turn| {
        let (from, to) = (ring[turn % ring.len()], ring[(turn + 1) % ring.len()].to_string());
        scene.pass(pause);
        scene.read(from);
        let sent = scene.does(from, send(&to, &format!("thanks at {}", scene.now.0)));
        scene.progress(sent) == Some(Progress::Held)
    })
}

#[test]
fn a_loop_stops_however_slow_and_goes_on_after_one_approval() {
    for pause in [2, 44, 7200].map(Span::seconds) {
        let (mut scene, ann, bob) = pair();
        assert_eq!(rally(&mut scene, &[ann, bob], pause, 100), Some(40));
        let held = *scene.broker().held().next().unwrap();
        assert_eq!(held.hold, Some(Hold::PingPong));
        scene.happen(Input::Approve { message: held.id, always: false });
        assert_eq!(rally(&mut scene, &[bob, ann], pause, 100), Some(40));
    }
}

#[test]
fn a_ring_stops_as_a_pair_does_and_one_approval_restarts_all_of_it() {
    for size in [1, 3, 7] {
        let mut scene = Scene::default();
        let mut ring: Vec<_> = (0..size).map(|index| scene.run(&format!("agent{index}"))).collect();
        for _ in 0..2 {
            assert_eq!(rally(&mut scene, &ring, Span::seconds(2), 100), Some(40));
            let held = scene.broker().held().next().unwrap().id;
            scene.happen(Input::Approve { message: held, always: false });
            ring.rotate_left(41 % size);
        }
    }
}

#[test]
fn a_slow_loop_of_steers_stops_through_a_crash() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "polish it"));
    let held = (1..100).find(|&round| {
        scene.pass(Span::seconds(40));
        if round == 20 {
            scene.crash();
            scene.connect(recado_proptests::LOCAL);
        }
        scene.read(bob);
        scene.does(bob, deliver("done"));
        scene.read(ann);
        let sent = scene.does(ann, steer(id, "again"));
        scene.progress(sent) == Some(Progress::Held)
    });
    assert_eq!(held, Some(40));
}

#[test]
fn the_operators_prompts_and_messages_start_the_count_again() {
    let (mut scene, ann, bob) = pair();
    for _ in 0..3 {
        assert_eq!(rally(&mut scene, &[ann, bob], Span::seconds(2), 30), None);
        scene.tell(ann, Report::Prompted);
        scene.call_as(recado_proptests::LOCAL, Caller::Operator, send("bob", "go on"));
    }
    assert_eq!(rally(&mut scene, &[ann, bob], Span::seconds(2), 100), Some(40));
}

#[test]
fn a_loop_between_hosts_stops_and_goes_on_after_one_approval() {
    let (mut mirror, ann, bob) = crate::hosts::linked();
    for turns in [40, 41] {
        let relayed = (0..100).find(|turn| {
            // After the approval it is the other's turn.
            let (scene, from, to) = match (turn + turns) % 2 {
                0 => (&mut mirror.near, ann, "bob@build"),
                _ => (&mut mirror.far, bob, "ann@laptop"),
            };
            scene.pass(Span::seconds(40));
            scene.read(from);
            scene.does(from, send(to, "thanks"));
            let is_held = scene.broker().held().next().is_some();
            mirror.flow();
            is_held
        });
        assert_eq!(relayed, Some(40));
        let scene = if turns == 40 { &mut mirror.near } else { &mut mirror.far };
        let message = scene.broker().held().next().unwrap().id;
        scene.happen(Input::Approve { message, always: false });
        mirror.flow();
    }
}

#[test]
fn the_rate_refills_in_the_time_that_it_names() {
    let (mut scene, ann, _) = pair();
    for count in 0..20 {
        scene.does(ann, send("bob", &count.to_string()));
    }
    let wait = Span::seconds(2);
    assert_eq!(scene.refused(ann, send("bob", "more")), Refusal::RateLimited(wait));
    scene.pass(almost(wait));
    assert_eq!(scene.refused(ann, send("bob", "more")), Refusal::RateLimited(INSTANT));
    scene.pass(INSTANT);
    scene.does(ann, send("bob", "more"));
}
