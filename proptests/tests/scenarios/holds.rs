//! Which messages are held, and every way in which a hold ends.

use recado_core::limits::HELD;
use recado_core::wire::Caller;
use recado_core::{
    Access, Activity, Brakes, Call, Class, Context, Decision, Delegation, Hold, Inbound, Input,
    MessageState, Need, Policy, Presence, Progress, Refusal, Screening, ScreeningResult, SessionId,
    Span,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, TestHost};

use crate::{INSTANT, NOTHING, almost, pair, pair_on_two_machines};

const HOLD: Policy = Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET };

fn bypasses(host: &mut TestHost, id: SessionId) {
    let (activity, class) = (Activity::Idle, Some(Class::Bypass));
    host.set_presence(
        id,
        Presence { activity, class, shim: true, obstacle: None, ..Presence::default() },
    );
}

/// Sends a message, and returns the reason why it is held.
fn hold_of(host: &mut TestHost, from: SessionId, to: &str, text: &str) -> Option<Hold> {
    let sent = host.call_ok(from, send(to, text));
    let hold = host.store.records.envelopes[&host.last_message()].hold;
    assert_eq!(host.progress(sent) == Some(Progress::Held), hold.is_some());
    hold
}

#[test]
fn different_classes_are_held_unless_inbound_says_otherwise() {
    let (mut host, ann, bob) = pair();
    bypasses(&mut host, ann);
    assert_eq!(hold_of(&mut host, ann, "bob", "down"), Some(Hold::Class));
    assert_eq!(hold_of(&mut host, bob, "ann", "up"), Some(Hold::Class));
    assert_eq!(host.needs(bob), [Need::Held]);
    assert_eq!(host.unread(bob), NOTHING);

    host.apply(Input::Set(bob, Policy { inbound: Some(Inbound::Accept), ..Policy::UNSET }));
    assert_eq!(host.read(bob), ["message: down"]);
    assert_eq!(host.read(ann), ["note: relayed"]);
    bypasses(&mut host, bob);
    assert_eq!(hold_of(&mut host, bob, "ann", "claimed"), Some(Hold::Class));
    host.apply(Input::SetAccess(ann, Access::Bypass));
    assert_eq!(host.unread(ann), NOTHING);
    host.apply(Input::SetAccess(bob, Access::Bypass));
    assert_eq!(host.read(ann), ["message: up", "message: claimed"]);
    assert_eq!(hold_of(&mut host, bob, "ann", "level"), None);
}

#[test]
fn the_operator_and_a_session_itself_pass_any_inbound() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Set(bob, Policy { inbound: Some(Inbound::Refuse), ..Policy::UNSET }));
    assert_eq!(host.refused(ann, send("bob", "a peer")), Refusal::Refused(bob));
    host.call_ok(bob, send(".", "itself"));
    host.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    host.call_as(LOCAL, Caller::Operator, send("bob", "the person"));
    assert_eq!(host.read(bob), ["message: itself", "message: the person"]);
}

#[test]
fn isolation_holds_only_what_leaves_a_machine() {
    let (mut host, ann, bob) = pair_on_two_machines();
    host.run("cat");
    host.config.user.isolate_machines = Some(true);
    host.configure();
    assert_eq!(hold_of(&mut host, ann, "cat", "stays"), None);
    assert_eq!(hold_of(&mut host, ann, "bob", "leaves"), Some(Hold::Isolated));
    assert_eq!(hold_of(&mut host, bob, "ann", "leaves"), Some(Hold::Isolated));
}

#[test]
fn a_flagged_text_is_held_or_only_marked_as_its_recipient_says() {
    for (screening, hold) in [(Screening::Hold, Some(Hold::Flagged)), (Screening::Log, None)] {
        let (mut host, ann, bob) = pair();
        host.apply(Input::Set(bob, Policy { screening: Some(screening), ..Policy::UNSET }));
        assert_eq!(hold_of(&mut host, ann, "bob", "plain"), None);
        host.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
        assert_eq!(hold_of(&mut host, ann, "bob", "doubtful"), hold);
    }
}

#[test]
fn an_approval_is_for_one_message_or_for_one_sender_from_now_on() {
    let (mut host, ann, bob) = pair();
    let cat = host.run("cat");
    host.apply(Input::Set(bob, HOLD));
    let [once, always, ..] =
        [(ann, "1"), (ann, "2"), (ann, "3"), (cat, "4")].map(|(from, text)| {
            assert_eq!(hold_of(&mut host, from, "bob", text), Some(Hold::Inbound));
            host.last_message()
        });
    host.apply(Input::Approve { message: once, always: false });
    assert_eq!(host.read(bob), ["message: 1"]);
    assert!(host.store.has_row(once, Decision::Approved));
    assert_eq!(host.input(Input::Approve { message: once, always: false }), Err(Refusal::NotHeld));

    host.apply(Input::Approve { message: always, always: true });
    assert_eq!(host.read(bob), ["message: 2", "message: 3"]);
    assert!(host.store.records.envelopes.values().all(|it| it.approved == (it.from == ann.into())));
    assert_eq!(hold_of(&mut host, ann, "bob", "5"), None);
    assert_eq!(hold_of(&mut host, cat, "bob", "6"), Some(Hold::Inbound));
}

#[test]
fn a_held_message_that_is_denied_or_expires_is_told_to_its_sender() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Set(bob, HOLD));
    let [denied, expired] = ["one", "two"].map(|text| {
        host.call_ok(ann, send("bob", text));
        host.last_message()
    });
    host.apply(Input::Deny(denied));
    assert_eq!(host.read(ann), ["note: not sent, Operator"]);
    host.pass(almost(Span::minutes(5)));
    assert_eq!(host.unread(ann), NOTHING);
    host.pass(INSTANT);
    assert_eq!(host.read(ann), ["note: not sent, Expired"]);
    let states = [denied, expired].map(|id| host.store.records.envelopes[&id].state);
    assert_eq!(states, [MessageState::Denied, MessageState::Expired]);
    assert_eq!((host.needs(bob), host.unread(bob).len()), (vec![], 0));
}

#[test]
fn one_held_message_too_many_displaces_the_oldest() {
    let (mut host, ann, bob) = pair();
    host.config.brakes = Brakes { burst: 0, ..Brakes::default() };
    host.configure();
    host.apply(Input::Set(bob, Policy { hold_expiry: Some(Span::FOREVER), ..HOLD }));
    for count in 0..HELD {
        host.call_ok(ann, send("bob", &count.to_string()));
    }
    let oldest = *host.broker().held().next().unwrap();
    assert_eq!((host.broker().expiry(&oldest), host.unread(ann).len()), (None, 0));
    host.call_ok(ann, send("bob", "one more"));
    assert_eq!(host.read(ann), ["note: not sent, Displaced"]);
    assert!(host.store.has_row(oldest.id, Decision::Expired));
}

#[test]
fn the_text_of_a_cancel_is_held_and_the_cancel_is_not() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (exchange, _) = &host.open_and_read(ann, request("bob", "build it"));
    host.config.user.isolate_machines = Some(true);
    host.configure();
    host.call_ok(ann, recado_core::Call::Cancel { exchange, reason: Some("no need") });
    let message = host.last_message();
    let bare = *host.broker().unread(bob).next().unwrap();
    assert_eq!((bare.hold, host.read(bob)), (None, vec!["cancel: ".to_owned()]));
    host.apply(Input::Approve { message, always: false });
    assert_eq!(host.read(bob), ["cancel: no need"]);
}

#[test]
fn a_delegate_that_was_denied_cannot_be_restored_and_so_started() {
    let (mut host, ann, _) = pair();
    let Call::Delegate(job) = delegate("look around") else { unreachable!() };
    host.call_ok(ann, Call::Delegate(Delegation { folder: Some("/etc"), ..job }));
    let brief = *host.broker().held().next().unwrap();
    assert_eq!(brief.hold, Some(Hold::OtherFolder));
    host.apply(Input::Deny(brief.id));

    let delegate = brief.to.session().unwrap();
    assert_eq!(host.input(Input::Restore(delegate)), Err(Refusal::NeverStarted(delegate)));
}

#[test]
fn the_access_that_a_call_asks_for_holds_also_after_its_asker_is_given_more() {
    let (mut host, ann, _) = pair();
    let Call::Delegate(job) = delegate("careful work") else { unreachable!() };
    let job = Delegation { agent: Some("bypass"), access: Some(Access::Prompts), ..job };
    host.call_ok(ann, Call::Delegate(job));
    host.apply(Input::SetAccess(ann, Access::Bypass));
    let held: Vec<_> = host.broker().held().map(|it| it.hold).collect();
    assert_eq!(held, [Some(Hold::Wider)]);
}

#[test]
fn approving_lost_restrictions_for_good_covers_only_that_agent() {
    let (mut host, ann, _) = pair();
    let hold_for = |host: &mut TestHost, agent, brief| {
        let Call::Delegate(job) = delegate(brief) else { unreachable!() };
        let context = Context { restricted: true, ..job.context };
        host.call_ok(ann, Call::Delegate(Delegation { agent: Some(agent), context, ..job }));
        host.broker().held().next().and_then(|it| it.hold)
    };
    assert_eq!(hold_for(&mut host, "prompts", "first"), Some(Hold::Wider));
    host.apply(Input::Approve { message: host.last_message(), always: true });
    assert_eq!(hold_for(&mut host, "prompts", "second"), None);
    assert_eq!(hold_for(&mut host, "read-only", "third"), Some(Hold::Wider));
}
