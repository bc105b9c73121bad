//! Exactly how many slots each thing takes in the tables. A small host has 48 for messages.

use recado_core::limits::{
    BLOCKED_CALLS, FLOOD_ROWS, FLOOD_WINDOW, IN_TRANSIT, QUESTIONS, UNREAD, UNREAD_NOTES,
};
use recado_core::wire::Caller;
use recado_core::{
    Activity, Brakes, Class, Code, Inbound, Input, Limit, Party, Policy, Presence, Refusal, Reply,
    SessionId, Span,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Size, TestHost, TimelineEntry, VM};

const HOLD: Policy = Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET };

fn unbraked(size: Size) -> (TestHost, SessionId, SessionId) {
    let mut host = TestHost::new(size);
    host.config.brakes = Brakes { burst: 0, duplicate_window: Span::ZERO, ..Brakes::default() };
    host.configure();
    let (ann, bob) = (host.run("ann"), host.run("bob"));
    (host, ann, bob)
}

/// How many messages to `bob` are accepted, and why the next is refused.
fn fill(host: &mut TestHost, from: Party) -> (usize, Refusal) {
    let machine = host.broker().machine_of(from).unwrap();
    let caller = from.session().map_or(Caller::Script, Caller::Session);
    let refusal = |sent| {
        let handle = host.call_as(machine, caller, send("bob", "more"));
        let reply = host.reply(handle).cloned();
        host.apply(Input::Abandon(machine, caller, handle.id));
        if let Reply::Refused(it) = reply? { Some((sent, it)) } else { None }
    };
    (0..1000).find_map(refusal).expect("there is a limit")
}

#[test]
fn a_message_reserves_a_slot_for_each_note_that_it_may_still_cause() {
    type Setting = fn(&mut TestHost, SessionId, SessionId);
    let cases: [(Setting, usize); _] = [
        // A message takes two slots while unread, and needs four to be accepted.
        (|_, _, _| {}, 23),
        (|host, _, bob| host.apply(Input::Set(bob, HOLD)), 15),
        (|host, _, _| host.screening = None, 12),
        // An exchange reserves twelve slots.
        (|host, ann, _| _ = host.open_and_read(ann, request("bob", "build it")), 17),
        // A question reserves four slots, and is itself an unread message.
        (
            |host, ann, bob| {
                host.open_and_read(bob, request("ann", "build it"));
                host.call_ok(ann, ask("which?"));
            },
            14,
        ),
    ];
    for (setting, fits) in cases {
        let (mut host, ann, bob) = unbraked(Size::Small);
        setting(&mut host, ann, bob);
        assert_eq!(fill(&mut host, ann.into()), (fits, Limit::Capacity.into()));
    }
}

#[test]
fn a_scripts_message_takes_one_slot_and_a_vm_gets_half_of_the_table() {
    for (machine, fits) in [(LOCAL, 48), (VM, 24)] {
        let (mut host, ..) = unbraked(Size::Small);
        host.connect(VM);
        assert_eq!(fill(&mut host, Party::Script(machine)), (fits, Limit::Capacity.into()));
    }
}

#[test]
fn messages_in_transit_are_limited_and_count_against_the_inbox() {
    let (mut host, ann, bob) = unbraked(Size::Large);
    host.screening = None;
    assert_eq!(fill(&mut host, ann.into()), (IN_TRANSIT, Limit::InTransit.into()));
    let rest = fill(&mut host, Party::Script(LOCAL));
    assert_eq!(rest, (UNREAD - IN_TRANSIT, Refusal::InboxFull(bob)));
}

#[test]
fn a_sender_that_leaves_its_notes_unread_has_to_read_first() {
    let (mut host, ann, bob) = unbraked(Size::Large);
    host.apply(Input::Set(bob, HOLD));
    for _ in 0..UNREAD_NOTES {
        host.call_ok(ann, send("bob", "again"));
        host.apply(Input::Deny(host.last_message()));
    }
    assert_eq!(host.refused(ann, send("bob", "again")), Limit::Notes.into());
    host.read(ann);
    host.call_ok(ann, send("bob", "again"));
}

#[test]
fn a_session_blocks_sixteen_calls_or_its_share() {
    for (size, calls) in [(Size::Large, BLOCKED_CALLS), (Size::Small, 2)] {
        let (mut host, ann, bob) = unbraked(size);
        for _ in 0..calls {
            host.call_ok(ann, wait(None));
        }
        assert_eq!(host.refused(ann, wait(None)), Limit::Calls.into());
        host.call_ok(bob, wait(None));
    }
}

#[test]
fn an_exchange_has_eight_questions_open() {
    let (mut host, ann, bob) = unbraked(Size::Large);
    host.open_and_read(ann, request("bob", "build it"));
    for _ in 0..QUESTIONS {
        host.call_ok(bob, ask("which?"));
    }
    assert_eq!(host.refused(bob, ask("and?")), Limit::Questions.into());
}

#[test]
fn only_refusals_beyond_five_rows_are_summarised() {
    for beyond in [0, 1, 3] {
        let (mut host, ann, _) = unbraked(Size::Large);
        let (mut class, script) = (Class::Prompts, Party::Script(LOCAL));
        for _ in 0..FLOOD_ROWS + beyond {
            host.call_as(LOCAL, Caller::Script, send("nobody", "hello"));
            class = if class == Class::Prompts { Class::Bypass } else { Class::Prompts };
            let (activity, class) = (Activity::Idle, Some(class));
            host.set_presence(
                ann,
                Presence { activity, class, shim: true, obstacle: None, ..Presence::default() },
            );
        }
        let own_rows = 2 * usize::from(FLOOD_ROWS);
        assert_eq!(host.store.timeline.len(), own_rows);
        host.pass(FLOOD_WINDOW);
        let sums = [
            TimelineEntry::Refusals(script, Code::NotFound, beyond),
            TimelineEntry::ClassChanges(ann, beyond, class),
        ];
        assert_eq!(host.store.timeline[own_rows..], sums[..if beyond == 0 { 0 } else { 2 }]);
    }
}
