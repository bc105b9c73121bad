//! Each status that a peer can report for a message, and what the sender is then told.

use recado_core::hosts::{DeliveryStatus, PeerEvent, UnreadReason};
use recado_core::limits::{FORWARD_RETRIES, MAX_FORWARD_DELAY, MIN_FORWARD_DELAY};
use recado_core::wire::{Ending, Report};
use recado_core::{
    Activity, Call, Cause, Code, Effect, Input, MessageState, Obstacle, Presence, Refusal,
    SessionId, Span,
};
use recado_proptests::tool::*;
use recado_proptests::{HOST, Mirror, TestHost};

use crate::{INSTANT, almost};

/// A near host whose `ann` has made a call and stopped waiting. The far host never receives it.
fn forwarded(call: Call<'_>) -> (TestHost, SessionId) {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    let sent = mirror.near.call_ok(ann, call);
    mirror.near.apply(Input::Abandon(sent.machine, sent.caller, sent.id));
    (mirror.near, ann)
}

/// Has the far host report a status for the first message. Returns the message's new state.
fn receives_status(host: &mut TestHost, status_report: DeliveryStatus) -> MessageState {
    let id = *host.store.records.envelopes.keys().next().unwrap();
    host.apply(Input::FromPeer(HOST, &PeerEvent::DeliveryStatus(id, status_report), None));
    host.store.records.envelopes[&id].state
}

fn forwards(host: &TestHost) -> usize {
    host.count(|effect| matches!(effect, Effect::Forward(..)))
}

#[test]
fn every_order_of_statuses_ends_with_a_note_to_the_sender() {
    use DeliveryStatus::*;
    let not_sent = |cause: Cause<'_>| format!("not sent, {cause:?}");
    let unread = |cause: Cause<'_>| format!("unread, {cause:?}");
    let [held, relayed, idle, ended] = ["held there", "relayed", "idle", "ended"].map(String::from);
    let refused = not_sent(Cause::Refused(Refusal::OnPeer(HOST, Code::Unavailable)));
    let (lost, busy) = (Cause::Forgotten(HOST), StillUnread(UnreadReason::Busy));
    let cases: [(&[DeliveryStatus], MessageState, &[&String]); _] = [
        (&[Unknown], MessageState::Forwarding, &[]),
        (&[Held, Held], MessageState::HeldOnPeer, &[&held]),
        (&[Held, RateLimited(INSTANT)], MessageState::HeldOnPeer, &[&held]),
        (&[Held, Denied], MessageState::Denied, &[&held, &not_sent(Cause::Operator)]),
        (&[Held, Expired], MessageState::Expired, &[&held, &not_sent(Cause::Expired)]),
        (&[Held, Unknown], MessageState::Refused, &[&held, &not_sent(lost)]),
        (&[Held, Refused(Code::Unavailable)], MessageState::Refused, &[&held, &refused]),
        (&[Unread, Held, Denied], MessageState::Unread, &[&relayed]),
        (&[busy, busy], MessageState::Unread, &[&relayed, &unread(Cause::Busy)]),
        (&[Unread, Unknown], MessageState::Withdrawn, &[&relayed, &unread(lost)]),
        (&[Withdrawn], MessageState::Withdrawn, &[&relayed, &unread(Cause::Archived)]),
        (&[Read(true)], MessageState::Read, &[&relayed]),
        (&[Read(false)], MessageState::Read, &[&relayed, &idle]),
        (&[Idle(true)], MessageState::Read, &[&relayed, &ended]),
        (&[Read(true), Idle(false)], MessageState::Read, &[&relayed, &idle]),
        (&[Read(true), Withdrawn], MessageState::Read, &[&relayed, &ended]),
        (&[Read(true), Unknown], MessageState::Read, &[&relayed, &ended]),
    ];
    for (delivery_statuses, state, notes) in cases {
        let (mut host, ann) = forwarded(send_watched("bob", "hello"));
        let states = Vec::from_iter(
            delivery_statuses
                .iter()
                .map(|&status_report| receives_status(&mut host, status_report)),
        );
        let notes = Vec::from_iter(notes.iter().map(|note| format!("note: {note}")));
        assert_eq!((states.last(), host.read(ann)), (Some(&state), notes), "{delivery_statuses:?}");
    }
}

#[test]
fn a_host_that_cannot_take_a_message_is_tried_three_times_more() {
    let (mut host, _) = forwarded(send("bob", "hello"));
    for tries in 1..=usize::from(FORWARD_RETRIES) {
        assert_eq!(
            receives_status(&mut host, DeliveryStatus::Refused(Code::Unavailable)),
            MessageState::Ready
        );
        host.pass(almost(MIN_FORWARD_DELAY));
        assert_eq!(forwards(&host), tries);
        host.pass(INSTANT);
    }
    assert_eq!(
        receives_status(&mut host, DeliveryStatus::Refused(Code::Unavailable)),
        MessageState::Refused
    );
}

#[test]
fn no_peer_can_ask_for_a_pause_over_a_minute() {
    let (mut host, _) = forwarded(send("bob", "hello"));
    receives_status(&mut host, DeliveryStatus::RateLimited(Span::FOREVER));
    host.pass(almost(MAX_FORWARD_DELAY));
    assert_eq!(forwards(&host), 1);
    host.pass(INSTANT);
    assert_eq!(forwards(&host), 2);
}

#[test]
fn the_reason_for_unread_mail_reaches_the_senders_host() {
    type Setback = fn(&mut TestHost, SessionId);
    let cases: [(Setback, Cause<'_>); _] = [
        (|far, bob| far.set_activity(bob, Activity::Busy), Cause::Busy),
        (|far, bob| far.set_activity(bob, Activity::Starting), Cause::Starting),
        (|far, bob| far.set_activity(bob, Activity::Dialog), Cause::Dialog),
        (|far, bob| far.apply(Input::Disconnected(far.session(bob).machine)), Cause::Unreachable),
        (
            |far, bob| {
                let (activity, obstacle) = (Activity::Idle, Some(Obstacle::Draft));
                far.set_presence(
                    bob,
                    Presence { activity, obstacle, class: None, shim: true, ..Presence::default() },
                );
            },
            Cause::Obstacle(Obstacle::Draft),
        ),
        (
            |far, bob| {
                while let Some(notice) = far.owed_notice(bob) {
                    far.report(bob, Report::Noticed(notice));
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
        mirror.near.call_ok(ann, send("bob", "hello"));
        mirror.flow();
        setback(&mut mirror.far, bob);
        mirror.far.pass(Span::minutes(10));
        mirror.flow();
        assert_eq!(mirror.near.read(ann), [format!("note: unread, {cause:?}")]);
    }
}
