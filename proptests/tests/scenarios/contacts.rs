//! What the brakes count, whom they spare, and the room that they take.

use recado_core::wire::Caller;
use recado_core::{Brakes, Limit, Progress, Refusal, Span};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene, Size};

use crate::{INSTANT, almost, pair};

fn set(scene: &mut Scene, brakes: Brakes) {
    scene.config.brakes = brakes;
    scene.configure();
}

#[test]
fn the_same_text_is_refused_for_thirty_seconds_but_as_a_delivery() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "again"));
    scene.pass(almost(Span::seconds(30)));
    assert_eq!(scene.refused(ann, send("bob", "again")), Refusal::Duplicate);
    scene.pass(INSTANT);
    scene.does(ann, send("bob", "again"));

    scene.engage(ann, request("bob", "build it"));
    for _ in 0..3 {
        scene.does(bob, deliver("built"));
    }
}

#[test]
fn no_brake_stops_the_operator_or_anyone_while_it_is_zero() {
    let zero = Brakes { duplicate_window: Span::ZERO, ping_pong: 0, ..Brakes::default() };
    for (brakes, operator) in [
        (Brakes::default(), true),
        (Brakes { burst: 0, ..zero }, false),
        (Brakes { rate_per_minute: 0, ..zero }, false),
    ] {
        let (mut scene, ann, _) = pair();
        set(&mut scene, brakes);
        let caller = if operator { Caller::Operator } else { Caller::Session(ann) };
        for _ in 0..25 {
            let sent = scene.call_as(LOCAL, caller, send("bob", "again"));
            assert_eq!(scene.progress(sent), Some(Progress::Relayed));
        }
        assert_eq!(scene.store.records.contacts.len(), 0);
    }
}

#[test]
fn only_a_message_that_follows_another_is_a_hop_further() {
    let (mut scene, ann, bob) = pair();
    set(&mut scene, Brakes { ping_pong: 2, ..Brakes::default() });
    let mut progress = |from, to, text| {
        let sent = scene.does(from, send(to, text));
        scene.progress(sent).unwrap()
    };
    for text in ["a", "b", "c", "d"] {
        assert_eq!(progress(ann, "bob", text), Progress::Relayed);
    }
    assert_eq!([progress(bob, "ann", "e"), progress(bob, "ann", "f")], [Progress::Relayed; 2]);
    assert_eq!(progress(ann, "bob", "g"), Progress::Held);
}

#[test]
fn a_sender_has_its_share_of_the_contacts_until_those_run_out() {
    let mut scene = Scene::new(Size::Small);
    let [ann, bob, ..] = ["ann", "bob", "cat", "dan", "eve"].map(|name| scene.run(name));
    for to in ["bob", "cat", "dan"] {
        scene.does(ann, send(to, "hello"));
    }
    assert_eq!(scene.refused(ann, send("eve", "hello")), Limit::Contacts.into());
    scene.does(ann, send("bob", "one that it has"));
    for to in ["cat", "dan"] {
        scene.does(bob, send(to, "hello"));
    }
    assert_eq!(scene.refused(bob, send("eve", "hello")), Limit::Contacts.into());

    // Another's contacts that have run out make room too.
    scene.pass(Span::minutes(1));
    let fay = scene.run("fay");
    for to in ["ann", "bob", "eve"] {
        scene.does(fay, send(to, "hello"));
    }
}

#[test]
fn contacts_that_have_run_out_make_room_for_another_sender() {
    let mut scene = Scene::new(Size::Small);
    let names = ["ann", "bob", "eve", "dan"];
    let [ann, bob, eve, dan] = names.map(|name| scene.run(name));
    for (from, count) in [(ann, 3), (bob, 2), (eve, 1)] {
        names[..count].iter().for_each(|to| _ = scene.does(from, send(to, "hello")));
    }
    assert_eq!(scene.refused(dan, send("ann", "hello")), Refusal::Limit(Limit::Contacts));
    scene.pass(Span::minutes(1));
    scene.does(dan, send("ann", "hello"));
}
