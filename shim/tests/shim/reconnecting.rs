//! A shim survives the loss of its guest and its host.

use recado_core::Call;
use recado_core::wire::{Answer, GuestToShim};
use serde_json::json;

use crate::fixture::{Fixture, batch};

#[test]
fn a_call_waits_for_a_guest_that_starts_later() {
    let fixture = Fixture::new();
    let mut agent = fixture.agent();
    agent.call("report", json!({"text": "hi"}));
    agent.ask("ping", json!({}));
    let link = fixture.guest().welcome();
    let request = link.request();
    assert!(!request.again);
    assert_eq!(request.call, Call::Report { text: "hi", exchange: None });
}

#[test]
fn unanswered_calls_and_confirmations_are_repeated_in_order_under_their_ids() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let mut agent = fixture.agent();
    let old = guest.welcome();
    agent.call("read_inbox", json!({}));
    old.serve_with(Answer { json: "{}", unread: batch(&[1]), ..Answer::default() });
    agent.result();
    agent.call("request", json!({"to": "api", "text": "hi"}));
    let (hello, sent) = (old.hello(), [old.request(), old.request()]);
    drop(old);

    // This guest has no host either.
    drop(guest.accept());
    let new = guest.welcome();
    assert_eq!(new.hello(), hello);
    for first in sent {
        let second = new.request();
        assert_eq!((second.number, &second.call), (first.number, &first.call));
        assert!(second.again && !first.again);
        assert!(second.waited > first.waited);
        new.send(&GuestToShim::Answer(second.number, Answer { json: "{}", ..Answer::default() }));
    }
    assert_eq!(agent.result(), "{}");
}

#[test]
fn each_shim_has_its_own_link_id() {
    let fixture = Fixture::new();
    assert_ne!(fixture.connected().1.hello(), fixture.connected().1.hello());
}

#[test]
fn a_rejection_refuses_the_call_and_the_next_one_tries_again() {
    let fixture = Fixture::new();
    let guest = fixture.guest();
    let mut agent = fixture.agent();
    for message in ["first cause", "second cause"] {
        agent.call("report", json!({"text": "refused"}));
        agent.ask("ping", json!({}));
        guest.accept().send(&GuestToShim::Rejected { code: "no_identity", message });
        assert_eq!(agent.refusal(), ("no_identity".into(), message.into()));
    }
    agent.call("list_delegations", json!({}));
    assert_eq!(guest.welcome().serve("{}"), Call::ListDelegations);
    assert_eq!(agent.result(), "{}");
}

/// This test takes 20 seconds, which is how long a shim tries to reconnect.
#[test]
fn a_call_that_is_given_up_says_whether_it_may_have_happened_and_is_not_repeated() {
    let fixture = Fixture::new();
    let (mut sender, link) = fixture.connected();
    sender.call("report", json!({"text": "left"}));
    link.request();
    drop(link);
    let other = Fixture::new();
    let (mut reader, link) = other.connected();
    reader.call("wait", json!({"timeout_seconds": 600}));
    link.request();
    drop(link);
    let guestless = Fixture::new();
    let mut early = guestless.agent();
    early.call("deliver", json!({"summary": "never left"}));
    early.call("report", json!({"text": "never left"}));

    assert_eq!(sender.refusal().0, "outcome_unknown");
    assert_eq!(reader.refusal().0, "unavailable");
    for (code, message) in [early.refusal(), early.refusal()] {
        assert!(code == "unavailable" && message.contains("no guest listens"), "{message}");
    }

    for (fixture, mut agent) in [(fixture, sender), (guestless, early)] {
        let guest = fixture.guest();
        agent.call("list_delegations", json!({}));
        assert_eq!(guest.welcome().serve("{}"), Call::ListDelegations);
    }
}
