//! The brakes, where they take time.

use recado_core::limits::PING_PONG_WINDOW;
use recado_core::{Hold, Input, Progress, Refusal, SessionId, Span};
use recado_proptests::Scene;
use recado_proptests::tool::*;

use crate::{INSTANT, almost, pair};

/// Has two sessions answer each other, `pause` apart. Gives the turns that pass before one is
/// held, if one of the first `most` is.
fn rally(scene: &mut Scene, pair: [SessionId; 2], pause: Span, most: usize) -> Option<usize> {
    (0..most).find(|turn| {
        let (from, to) = (pair[turn % 2], pair[1 - turn % 2].to_string());
        scene.pass(pause);
        scene.read(from);
        let sent = scene.does(from, send(&to, &format!("thanks at {}", scene.now.0)));
        scene.progress(sent) == Some(Progress::Held)
    })
}

#[test]
fn a_loop_stops_however_slow_and_goes_on_after_one_approval() {
    for pause in [2, 20, 44].map(Span::seconds) {
        let (mut scene, ann, bob) = pair();
        assert_eq!(rally(&mut scene, [ann, bob], pause, 100), Some(40));
        let held = *scene.broker().held().next().unwrap();
        assert_eq!(held.hold, Some(Hold::PingPong));
        scene.happen(Input::Approve { message: held.id, always: false });
        assert_eq!(rally(&mut scene, [bob, ann], pause, 100), Some(40));
    }
}

#[test]
fn a_loop_stops_as_soon_wherever_in_the_window_it_begins() {
    for minutes in 15..30 {
        let (mut scene, ann, bob) = pair();
        rally(&mut scene, [ann, bob], INSTANT, 2);
        scene.pass(Span::minutes(minutes));
        // By its end the two early turns no longer count.
        assert_eq!(rally(&mut scene, [ann, bob], Span::seconds(40), 100), Some(40));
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
fn a_long_conversation_is_no_loop() {
    let (mut scene, ann, bob) = pair();
    assert_eq!(rally(&mut scene, [ann, bob], Span::minutes(1), 100), None);
    scene.pass(PING_PONG_WINDOW);
    scene.pass(Span::minutes(3));
    assert_eq!(rally(&mut scene, [ann, bob], Span::seconds(2), 100), Some(40));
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
