//! What reaches an agent within its turn, and what a late cancellation brings back.

use recado_core::wire::Caller;
use recado_core::{Call, Files, SessionId};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene};

use crate::{NOTHING, pair};

/// Whether the notice that a session is owed is urgent. The session then reads.
fn is_urgent(scene: &mut Scene, id: SessionId) -> bool {
    let notice = scene.owed(id).expect("a notice");
    scene.read(id);
    notice.urgent
}

#[test]
fn only_what_changes_the_work_at_hand_is_urgent() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "work"));
    scene.does(ann, send("bob", "by the way"));
    assert!(!is_urgent(&mut scene, bob));
    scene.call_as(LOCAL, Caller::Script, send("bob", "the build is green"));
    assert!(!is_urgent(&mut scene, bob));

    scene.open(bob, ask("which?"));
    let question = &scene.last_message().to_string();
    assert!(!is_urgent(&mut scene, ann));
    let files = Files::new();
    let urgent =
        Call::SendMessage { to: "bob", text: "stop", files, notify_when_idle: false, urgent: true };
    for call in [urgent, answer(question, "that"), steer(id, "otherwise"), cancel(id)] {
        scene.does(ann, call.clone());
        assert!(is_urgent(&mut scene, bob), "{call:?}");
    }
    scene.call_as(LOCAL, Caller::Operator, send("bob", "stop"));
    assert!(is_urgent(&mut scene, bob));
}

#[test]
fn a_steer_ends_a_wait_for_another_exchange() {
    let (mut scene, ann, bob) = pair();
    let (id, _) = &scene.engage(ann, request("bob", "work"));
    let (own, _) = &scene.engage(bob, delegate("a part"));
    let waiting = scene.does(bob, wait(Some(own)));
    scene.does(ann, steer(id, "stop"));
    assert_eq!(scene.take(waiting), ["steer: stop"]);
}

#[test]
fn a_client_that_cancels_every_call_sees_a_message_twice_at_most() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "hello"));
    let batch = [scene.last_message()].into_iter().collect();
    let cancellation = Call::Unread(batch);
    for _ in 0..2 {
        assert_eq!(scene.read(bob), ["message: hello"]);
        scene.does(bob, cancellation.clone());
        scene.crash();
        scene.connect(LOCAL);
    }
    assert_eq!(scene.read(bob), NOTHING);
}
