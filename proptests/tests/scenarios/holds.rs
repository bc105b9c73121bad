//! What waits for the operator, and every way out of that.

use recado_core::limits::HELD;
use recado_core::wire::Caller;
use recado_core::{
    Access, Activity, Brakes, Call, Class, Decision, Delegation, Hold, Inbound, Input, Need,
    Policy, Presence, Progress, Refusal, Screened, Screening, SessionId, Span, Standing,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene};

use crate::{INSTANT, NOTHING, almost, apart, pair};

const HOLD: Policy = Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET };

fn bypasses(scene: &mut Scene, id: SessionId) {
    let (activity, class) = (Activity::Idle, Some(Class::Bypass));
    scene
        .shows(id, Presence { activity, class, shim: true, obstacle: None, ..Presence::default() });
}

/// Sends a message, and gives the reason for which it is held.
fn hold_of(scene: &mut Scene, from: SessionId, to: &str, text: &str) -> Option<Hold> {
    let sent = scene.does(from, send(to, text));
    let hold = scene.store.records.envelopes[&scene.last_message()].hold;
    assert_eq!(scene.progress(sent) == Some(Progress::Held), hold.is_some());
    hold
}

#[test]
fn different_classes_are_held_unless_inbound_says_otherwise() {
    let (mut scene, ann, bob) = pair();
    bypasses(&mut scene, ann);
    assert_eq!(hold_of(&mut scene, ann, "bob", "down"), Some(Hold::Class));
    assert_eq!(hold_of(&mut scene, bob, "ann", "up"), Some(Hold::Class));
    assert_eq!(scene.needs(bob), [Need::Held]);
    assert_eq!(scene.unread(bob), NOTHING);

    scene.happen(Input::Set(bob, Policy { inbound: Some(Inbound::Accept), ..Policy::UNSET }));
    assert_eq!(scene.read(bob), ["message: down"]);
    assert_eq!(scene.read(ann), ["note: relayed"]);
    bypasses(&mut scene, bob);
    assert_eq!(hold_of(&mut scene, bob, "ann", "claimed"), Some(Hold::Class));
    scene.happen(Input::SetAccess(ann, Access::Bypass));
    assert_eq!(scene.unread(ann), NOTHING);
    scene.happen(Input::SetAccess(bob, Access::Bypass));
    assert_eq!(scene.read(ann), ["message: up", "message: claimed"]);
    assert_eq!(hold_of(&mut scene, bob, "ann", "level"), None);
}

#[test]
fn the_operator_and_a_session_itself_pass_any_inbound() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Set(bob, Policy { inbound: Some(Inbound::Refuse), ..Policy::UNSET }));
    assert_eq!(scene.refused(ann, send("bob", "a peer")), Refusal::Refused(bob));
    scene.does(bob, send(".", "itself"));
    scene.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    scene.call_as(LOCAL, Caller::Operator, send("bob", "the person"));
    assert_eq!(scene.read(bob), ["message: itself", "message: the person"]);
}

#[test]
fn isolation_holds_only_what_leaves_a_machine() {
    let (mut scene, ann, bob) = apart();
    scene.run("cat");
    scene.config.user.isolate_machines = Some(true);
    scene.configure();
    assert_eq!(hold_of(&mut scene, ann, "cat", "stays"), None);
    assert_eq!(hold_of(&mut scene, ann, "bob", "leaves"), Some(Hold::Isolated));
    assert_eq!(hold_of(&mut scene, bob, "ann", "leaves"), Some(Hold::Isolated));
}

#[test]
fn a_flagged_text_is_held_or_only_marked_as_its_recipient_says() {
    for (screening, hold) in [(Screening::Hold, Some(Hold::Flagged)), (Screening::Log, None)] {
        let (mut scene, ann, bob) = pair();
        scene.happen(Input::Set(bob, Policy { screening: Some(screening), ..Policy::UNSET }));
        assert_eq!(hold_of(&mut scene, ann, "bob", "plain"), None);
        scene.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
        assert_eq!(hold_of(&mut scene, ann, "bob", "doubtful"), hold);
    }
}

#[test]
fn an_approval_is_for_one_message_or_for_one_sender_from_now_on() {
    let (mut scene, ann, bob) = pair();
    let cat = scene.run("cat");
    scene.happen(Input::Set(bob, HOLD));
    let [once, always, ..] =
        [(ann, "1"), (ann, "2"), (ann, "3"), (cat, "4")].map(|(from, text)| {
            assert_eq!(hold_of(&mut scene, from, "bob", text), Some(Hold::Inbound));
            scene.last_message()
        });
    scene.happen(Input::Approve { message: once, always: false });
    assert_eq!(scene.read(bob), ["message: 1"]);
    assert!(scene.store.has_row(once, Decision::Approved));
    assert_eq!(scene.input(Input::Approve { message: once, always: false }), Err(Refusal::NotHeld));

    scene.happen(Input::Approve { message: always, always: true });
    assert_eq!(scene.read(bob), ["message: 2", "message: 3"]);
    assert!(
        scene.store.records.envelopes.values().all(|it| it.approved == (it.from == ann.into()))
    );
    assert_eq!(hold_of(&mut scene, ann, "bob", "5"), None);
    assert_eq!(hold_of(&mut scene, cat, "bob", "6"), Some(Hold::Inbound));
}

#[test]
fn a_held_message_that_is_denied_or_expires_is_told_to_its_sender() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Set(bob, HOLD));
    let [denied, expired] = ["one", "two"].map(|text| {
        scene.does(ann, send("bob", text));
        scene.last_message()
    });
    scene.happen(Input::Deny(denied));
    assert_eq!(scene.read(ann), ["note: not sent, Operator"]);
    scene.pass(almost(Span::minutes(5)));
    assert_eq!(scene.unread(ann), NOTHING);
    scene.pass(INSTANT);
    assert_eq!(scene.read(ann), ["note: not sent, Expired"]);
    let standings = [denied, expired].map(|id| scene.store.records.envelopes[&id].standing);
    assert_eq!(standings, [Standing::Denied, Standing::Expired]);
    assert_eq!((scene.needs(bob), scene.unread(bob).len()), (vec![], 0));
}

#[test]
fn one_held_message_too_many_displaces_the_oldest() {
    let (mut scene, ann, bob) = pair();
    scene.config.brakes = Brakes { burst: 0, ..Brakes::default() };
    scene.configure();
    scene.happen(Input::Set(bob, Policy { hold_expiry: Some(Span::FOREVER), ..HOLD }));
    for count in 0..HELD {
        scene.does(ann, send("bob", &count.to_string()));
    }
    let oldest = *scene.broker().held().next().unwrap();
    assert_eq!((scene.broker().expiry(&oldest), scene.unread(ann).len()), (None, 0));
    scene.does(ann, send("bob", "one more"));
    assert_eq!(scene.read(ann), ["note: not sent, Displaced"]);
    assert!(scene.store.has_row(oldest.id, Decision::Expired));
}

#[test]
fn the_text_of_a_cancel_is_held_and_the_cancel_is_not() {
    let (mut scene, ann, bob) = apart();
    let (exchange, _) = &scene.engage(ann, request("bob", "build it"));
    scene.config.user.isolate_machines = Some(true);
    scene.configure();
    scene.does(ann, recado_core::Call::Cancel { exchange, reason: Some("no need") });
    let message = scene.last_message();
    let bare = *scene.broker().unread(bob).next().unwrap();
    assert_eq!((bare.hold, scene.read(bob)), (None, vec!["cancel: ".to_owned()]));
    scene.happen(Input::Approve { message, always: false });
    assert_eq!(scene.read(bob), ["cancel: no need"]);
}

#[test]
fn a_delegate_that_was_denied_cannot_be_restored_and_so_started() {
    let (mut scene, ann, _) = pair();
    let Call::Delegate(job) = delegate("look around") else { unreachable!() };
    scene.does(ann, Call::Delegate(Delegation { folder: Some("/etc"), ..job }));
    let brief = *scene.broker().held().next().unwrap();
    assert_eq!(brief.hold, Some(Hold::OtherFolder));
    scene.happen(Input::Deny(brief.id));

    let delegate = brief.to.session().unwrap();
    assert_eq!(scene.input(Input::Restore(delegate)), Err(Refusal::NeverStarted(delegate)));
}

#[test]
fn the_access_that_a_call_asks_for_holds_also_after_its_asker_is_given_more() {
    let (mut scene, ann, _) = pair();
    let Call::Delegate(job) = delegate("careful work") else { unreachable!() };
    let job = Delegation { agent: Some("bypass"), access: Some(Access::Prompts), ..job };
    scene.does(ann, Call::Delegate(job));
    scene.happen(Input::SetAccess(ann, Access::Bypass));
    let held: Vec<_> = scene.broker().held().map(|it| it.hold).collect();
    assert_eq!(held, [Some(Hold::Wider)]);
}
