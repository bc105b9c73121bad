//! What the brakes count, who is exempt, and the slots that contacts take.

use recado_core::wire::Caller;
use recado_core::{Brakes, Limit, Progress, Refusal, Span};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Size, TestHost};

use crate::{INSTANT, almost, pair};

fn set(host: &mut TestHost, brakes: Brakes) {
    host.config.brakes = brakes;
    host.configure();
}

#[test]
fn a_duplicate_is_refused_for_thirty_seconds_unless_it_is_a_delivery() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "again"));
    host.pass(almost(Span::seconds(30)));
    assert_eq!(host.refused(ann, send("bob", "again")), Refusal::Duplicate);
    host.pass(INSTANT);
    host.call_ok(ann, send("bob", "again"));

    host.open_and_read(ann, request("bob", "build it"));
    for _ in 0..3 {
        host.call_ok(bob, deliver("built"));
    }
}

#[test]
fn brakes_spare_the_operator_and_zero_turns_each_off() {
    let zero = Brakes { duplicate_window: Span::ZERO, ping_pong: 0, ..Brakes::default() };
    for (brakes, operator) in [
        (Brakes::default(), true),
        (Brakes { burst: 0, ..zero }, false),
        (Brakes { rate_per_minute: 0, ..zero }, false),
    ] {
        let (mut host, ann, _) = pair();
        set(&mut host, brakes);
        let caller = if operator { Caller::Operator } else { Caller::Session(ann) };
        for _ in 0..25 {
            let sent = host.call_as(LOCAL, caller, send("bob", "again"));
            assert_eq!(host.progress(sent), Some(Progress::Relayed));
        }
        assert_eq!(host.store.records.contacts.len(), 0);
    }
}

#[test]
fn only_a_message_that_follows_another_is_a_hop_further() {
    let (mut host, ann, bob) = pair();
    set(&mut host, Brakes { ping_pong: 2, ..Brakes::default() });
    let mut progress = |from, to, text| {
        let sent = host.call_ok(from, send(to, text));
        host.progress(sent).unwrap()
    };
    for text in ["a", "b", "c", "d"] {
        assert_eq!(progress(ann, "bob", text), Progress::Relayed);
    }
    assert_eq!([progress(bob, "ann", "e"), progress(bob, "ann", "f")], [Progress::Relayed; 2]);
    assert_eq!(progress(ann, "bob", "g"), Progress::Held);
}

#[test]
fn a_sender_is_limited_to_its_share_of_contacts_until_they_refill() {
    let mut host = TestHost::new(Size::Small);
    let [ann, bob, ..] = ["ann", "bob", "cat", "dan", "eve"].map(|name| host.run(name));
    for to in ["bob", "cat", "dan"] {
        host.call_ok(ann, send(to, "hello"));
    }
    assert_eq!(host.refused(ann, send("eve", "hello")), Limit::Contacts.into());
    host.call_ok(ann, send("bob", "one that it has"));
    for to in ["cat", "dan"] {
        host.call_ok(bob, send(to, "hello"));
    }
    assert_eq!(host.refused(bob, send("eve", "hello")), Limit::Contacts.into());

    // Another sender's refilled contacts free their slots too.
    host.pass(Span::minutes(1));
    let fay = host.run("fay");
    for to in ["ann", "bob", "eve"] {
        host.call_ok(fay, send(to, "hello"));
    }
}

#[test]
fn refilled_contacts_free_their_slots_for_another_sender() {
    let mut host = TestHost::new(Size::Small);
    let names = ["ann", "bob", "eve", "dan"];
    let [ann, bob, eve, dan] = names.map(|name| host.run(name));
    for (from, count) in [(ann, 3), (bob, 2), (eve, 1)] {
        names[..count].iter().for_each(|to| _ = host.call_ok(from, send(to, "hello")));
    }
    assert_eq!(host.refused(dan, send("ann", "hello")), Refusal::Limit(Limit::Contacts));
    host.pass(Span::minutes(1));
    host.call_ok(dan, send("ann", "hello"));
}
