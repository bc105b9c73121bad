//! What reaches an agent within its turn, and what a late cancellation brings back.

use recado_core::wire::Caller;
use recado_core::{Call, Files, SessionId};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, TestHost};

use crate::{NOTHING, pair};

/// Whether the notice that a session is owed is urgent. The session then reads.
fn is_urgent(host: &mut TestHost, id: SessionId) -> bool {
    let notice = host.owed_notice(id).expect("a notice");
    host.read(id);
    notice.urgent
}

#[test]
fn only_what_changes_the_work_at_hand_is_urgent() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "work"));
    host.call_ok(ann, send("bob", "by the way"));
    assert!(!is_urgent(&mut host, bob));
    host.call_as(LOCAL, Caller::Script, send("bob", "the build is green"));
    assert!(!is_urgent(&mut host, bob));

    host.open(bob, ask("which?"));
    let question = &host.last_message().to_string();
    assert!(!is_urgent(&mut host, ann));
    let files = Files::new();
    let urgent =
        Call::SendMessage { to: "bob", text: "stop", files, notify_when_idle: false, urgent: true };
    for call in [urgent, answer(question, "that"), steer(id, "otherwise"), cancel(id)] {
        host.call_ok(ann, call.clone());
        assert!(is_urgent(&mut host, bob), "{call:?}");
    }
    host.call_as(LOCAL, Caller::Operator, send("bob", "stop"));
    assert!(is_urgent(&mut host, bob));
}

#[test]
fn a_steer_ends_a_wait_for_another_exchange() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "work"));
    let (own, _) = &host.open_and_read(bob, delegate("a part"));
    let waiting = host.call_ok(bob, wait(Some(own)));
    host.call_ok(ann, steer(id, "stop"));
    assert_eq!(host.take(waiting), ["steer: stop"]);
}

#[test]
fn a_client_that_cancels_every_call_sees_a_message_twice_at_most() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "hello"));
    let batch = [host.last_message()].into_iter().collect();
    let cancellation = Call::Unread(batch);
    for _ in 0..2 {
        assert_eq!(host.read(bob), ["message: hello"]);
        host.call_ok(bob, cancellation.clone());
        host.crash();
        host.connect(LOCAL);
    }
    assert_eq!(host.read(bob), NOTHING);
}
