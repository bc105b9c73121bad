//! Each thing that another host can say of a message, and what its sender then hears.

use recado_core::hosts::{Fate, Neglect, Tidings};
use recado_core::limits::{CROSSING_PAUSE, CROSSING_RETRIES, LONGEST_CROSSING_PAUSE};
use recado_core::wire::{Ending, Report};
use recado_core::{
    Activity, Call, Cause, Code, Effect, Input, Obstacle, Presence, Refusal, SessionId, Span,
    Standing,
};
use recado_proptests::tool::*;
use recado_proptests::{HOST, Mirror, Scene};

use crate::{INSTANT, almost};

/// A near host whose `ann` has made a call and stopped waiting. The far host never hears of it.
fn crossed(call: Call<'_>) -> (Scene, SessionId) {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    let sent = mirror.near.does(ann, call);
    mirror.near.happen(Input::Abandon(sent.machine, sent.caller, sent.id));
    (mirror.near, ann)
}

/// The far host tells the fate of the first message. Gives where that then stands.
fn hears(scene: &mut Scene, fate: Fate) -> Standing {
    let id = *scene.store.records.envelopes.keys().next().unwrap();
    scene.happen(Input::Heard(HOST, &Tidings::Fate(id, fate), None));
    scene.store.records.envelopes[&id].standing
}

fn crossings(scene: &Scene) -> usize {
    scene.count(|effect| matches!(effect, Effect::Cross(..)))
}

#[test]
fn every_order_of_fates_ends_with_a_word_to_the_sender() {
    use Fate::*;
    let not_sent = |cause: Cause<'_>| format!("not sent, {cause:?}");
    let unread = |cause: Cause<'_>| format!("unread, {cause:?}");
    let [held, relayed, idle, ended] = ["held there", "relayed", "idle", "ended"].map(String::from);
    let refused = not_sent(Cause::Refused(Refusal::There(HOST, Code::Unavailable)));
    let (lost, busy) = (Cause::Forgotten(HOST), Neglected(Neglect::Busy));
    let cases: [(&[Fate], Standing, &[&String]); _] = [
        (&[Unknown], Standing::Crossing, &[]),
        (&[Held, Held], Standing::HeldThere, &[&held]),
        (&[Held, Braked(INSTANT)], Standing::HeldThere, &[&held]),
        (&[Held, Denied], Standing::Denied, &[&held, &not_sent(Cause::Operator)]),
        (&[Held, Expired], Standing::Expired, &[&held, &not_sent(Cause::Expired)]),
        (&[Held, Unknown], Standing::Refused, &[&held, &not_sent(lost)]),
        (&[Held, Refused(Code::Unavailable)], Standing::Refused, &[&held, &refused]),
        (&[Unread, Held, Denied], Standing::Unread, &[&relayed]),
        (&[busy, busy], Standing::Unread, &[&relayed, &unread(Cause::Busy)]),
        (&[Unread, Unknown], Standing::Withdrawn, &[&relayed, &unread(lost)]),
        (&[Withdrawn], Standing::Withdrawn, &[&relayed, &unread(Cause::Archived)]),
        (&[Read(true)], Standing::Read, &[&relayed]),
        (&[Read(false)], Standing::Read, &[&relayed, &idle]),
        (&[Idle(true)], Standing::Read, &[&relayed, &ended]),
        (&[Read(true), Idle(false)], Standing::Read, &[&relayed, &idle]),
        (&[Read(true), Withdrawn], Standing::Read, &[&relayed, &ended]),
        (&[Read(true), Unknown], Standing::Read, &[&relayed, &ended]),
    ];
    for (fates, standing, notes) in cases {
        let (mut scene, ann) = crossed(send_watched("bob", "hello"));
        let standings = Vec::from_iter(fates.iter().map(|&fate| hears(&mut scene, fate)));
        let notes = Vec::from_iter(notes.iter().map(|note| format!("note: {note}")));
        assert_eq!((standings.last(), scene.read(ann)), (Some(&standing), notes), "{fates:?}");
    }
}

#[test]
fn a_host_that_cannot_take_a_message_is_tried_three_times_more() {
    let (mut scene, _) = crossed(send("bob", "hello"));
    for tries in 1..=usize::from(CROSSING_RETRIES) {
        assert_eq!(hears(&mut scene, Fate::Refused(Code::Unavailable)), Standing::Ready);
        scene.pass(almost(CROSSING_PAUSE));
        assert_eq!(crossings(&scene), tries);
        scene.pass(INSTANT);
    }
    assert_eq!(hears(&mut scene, Fate::Refused(Code::Unavailable)), Standing::Refused);
}

#[test]
fn no_host_can_ask_for_more_than_a_minute_s_pause() {
    let (mut scene, _) = crossed(send("bob", "hello"));
    hears(&mut scene, Fate::Braked(Span::FOREVER));
    scene.pass(almost(LONGEST_CROSSING_PAUSE));
    assert_eq!(crossings(&scene), 1);
    scene.pass(INSTANT);
    assert_eq!(crossings(&scene), 2);
}

#[test]
fn the_cause_of_neglect_crosses_as_it_is() {
    type Setback = fn(&mut Scene, SessionId);
    let cases: [(Setback, Cause<'_>); _] = [
        (|far, bob| far.becomes(bob, Activity::Busy), Cause::Busy),
        (|far, bob| far.becomes(bob, Activity::Starting), Cause::Starting),
        (|far, bob| far.becomes(bob, Activity::Dialog), Cause::Dialog),
        (|far, bob| far.happen(Input::Disconnected(far.session(bob).machine)), Cause::Unreachable),
        (
            |far, bob| {
                let (activity, obstacle) = (Activity::Idle, Some(Obstacle::Draft));
                far.shows(
                    bob,
                    Presence { activity, obstacle, class: None, shim: true, ..Presence::default() },
                );
            },
            Cause::Obstacle(Obstacle::Draft),
        ),
        (
            |far, bob| {
                while let Some(notice) = far.owed(bob) {
                    far.tell(bob, Report::Noticed(notice));
                    far.pass(crate::RENOTIFY);
                }
            },
            Cause::Ignored,
        ),
        (|far, bob| (0..4).for_each(|_| far.ends(bob, Ending::Exited(""))), Cause::ResumedInVain),
    ];
    for (setback, cause) in cases {
        let mut mirror = Mirror::default();
        let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
        mirror.link();
        mirror.near.does(ann, send("bob", "hello"));
        mirror.flow();
        setback(&mut mirror.far, bob);
        mirror.far.pass(Span::minutes(10));
        mirror.flow();
        assert_eq!(mirror.near.read(ann), [format!("note: unread, {cause:?}")]);
    }
}
