//! How much of each table a thing takes, to the place. A small scene has 48 for messages.

use recado_core::limits::{
    BLOCKED_CALLS, FLOOD_ROWS, FLOOD_WINDOW, IN_TRANSIT, QUESTIONS, UNREAD, UNREAD_NOTES,
};
use recado_core::wire::Caller;
use recado_core::{
    Activity, Brakes, Class, Code, Inbound, Input, Limit, Party, Policy, Presence, Refusal, Reply,
    SessionId, Span,
};
use recado_proptests::tool::*;
use recado_proptests::{Entry, LOCAL, Scene, Size, VM};

const HOLD: Policy = Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET };

fn unbraked(size: Size) -> (Scene, SessionId, SessionId) {
    let mut scene = Scene::new(size);
    scene.config.brakes = Brakes { burst: 0, duplicate_window: Span::ZERO, ..Brakes::default() };
    scene.configure();
    let (ann, bob) = (scene.run("ann"), scene.run("bob"));
    (scene, ann, bob)
}

/// How many messages to `bob` are taken, and why the next is not.
fn fill(scene: &mut Scene, from: Party) -> (usize, Refusal) {
    let machine = scene.broker().machine_of(from).unwrap();
    let caller = from.session().map_or(Caller::Script, Caller::Session);
    let refusal = |sent| {
        let ticket = scene.call_as(machine, caller, send("bob", "more"));
        let reply = scene.reply(ticket).cloned();
        scene.happen(Input::Abandon(machine, caller, ticket.id));
        if let Reply::Refused(it) = reply? { Some((sent, it)) } else { None }
    };
    (0..1000).find_map(refusal).expect("there is a limit")
}

#[test]
fn a_message_takes_a_place_for_each_note_that_it_may_still_cause() {
    type Setting = fn(&mut Scene, SessionId, SessionId);
    let cases: [(Setting, usize); _] = [
        // Unread it takes two, and it needs four to be accepted.
        (|_, _, _| {}, 23),
        (|scene, _, bob| scene.happen(Input::Set(bob, HOLD)), 15),
        (|scene, _, _| scene.verdict = None, 12),
        // An exchange is promised twelve.
        (|scene, ann, _| _ = scene.engage(ann, request("bob", "build it")), 17),
        // A question is promised four, and is itself unread.
        (
            |scene, ann, bob| {
                scene.engage(bob, request("ann", "build it"));
                scene.does(ann, ask("which?"));
            },
            14,
        ),
    ];
    for (setting, fits) in cases {
        let (mut scene, ann, bob) = unbraked(Size::Small);
        setting(&mut scene, ann, bob);
        assert_eq!(fill(&mut scene, ann.into()), (fits, Limit::Room.into()));
    }
}

#[test]
fn a_script_s_message_takes_one_place_and_a_vm_has_half() {
    for (machine, fits) in [(LOCAL, 48), (VM, 24)] {
        let (mut scene, ..) = unbraked(Size::Small);
        scene.connect(VM);
        assert_eq!(fill(&mut scene, Party::Script(machine)), (fits, Limit::Room.into()));
    }
}

#[test]
fn a_sender_has_so_many_messages_on_their_way_and_they_count_for_the_inbox() {
    let (mut scene, ann, bob) = unbraked(Size::Roomy);
    scene.verdict = None;
    assert_eq!(fill(&mut scene, ann.into()), (IN_TRANSIT, Limit::InTransit.into()));
    let rest = fill(&mut scene, Party::Script(LOCAL));
    assert_eq!(rest, (UNREAD - IN_TRANSIT, Refusal::InboxFull(bob)));
}

#[test]
fn a_sender_that_leaves_its_notes_unread_has_to_read_first() {
    let (mut scene, ann, bob) = unbraked(Size::Roomy);
    scene.happen(Input::Set(bob, HOLD));
    for _ in 0..UNREAD_NOTES {
        scene.does(ann, send("bob", "again"));
        scene.happen(Input::Deny(scene.last_message()));
    }
    assert_eq!(scene.refused(ann, send("bob", "again")), Limit::Notes.into());
    scene.read(ann);
    scene.does(ann, send("bob", "again"));
}

#[test]
fn a_session_blocks_sixteen_calls_or_its_share() {
    for (size, calls) in [(Size::Roomy, BLOCKED_CALLS), (Size::Small, 2)] {
        let (mut scene, ann, bob) = unbraked(size);
        for _ in 0..calls {
            scene.does(ann, wait(None));
        }
        assert_eq!(scene.refused(ann, wait(None)), Limit::Calls.into());
        scene.does(bob, wait(None));
    }
}

#[test]
fn an_exchange_has_eight_questions_open() {
    let (mut scene, ann, bob) = unbraked(Size::Roomy);
    scene.engage(ann, request("bob", "build it"));
    for _ in 0..QUESTIONS {
        scene.does(bob, ask("which?"));
    }
    assert_eq!(scene.refused(bob, ask("and?")), Limit::Questions.into());
}

#[test]
fn only_what_goes_beyond_five_rows_is_summed_up() {
    for beyond in [0, 1, 3] {
        let (mut scene, ann, _) = unbraked(Size::Roomy);
        let (mut class, script) = (Class::Prompts, Party::Script(LOCAL));
        for _ in 0..FLOOD_ROWS + beyond {
            scene.call_as(LOCAL, Caller::Script, send("nobody", "hello"));
            class = if class == Class::Prompts { Class::Bypass } else { Class::Prompts };
            let (activity, class) = (Activity::Idle, Some(class));
            scene.shows(
                ann,
                Presence { activity, class, shim: true, obstacle: None, ..Presence::default() },
            );
        }
        let own_rows = 2 * usize::from(FLOOD_ROWS);
        assert_eq!(scene.store.timeline.len(), own_rows);
        scene.pass(FLOOD_WINDOW);
        let sums = [Entry::Flood(script, Code::NotFound, beyond), Entry::Flips(ann, beyond, class)];
        assert_eq!(scene.store.timeline[own_rows..], sums[..if beyond == 0 { 0 } else { 2 }]);
    }
}
