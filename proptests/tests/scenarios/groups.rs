//! Group sends: who is in each group, and the usual rules for each recipient.

use std::collections::BTreeMap;

use recado_core::wire::{Caller, Ending};
use recado_core::{
    Effect, Hold, Inbound, Input, Member, Policy, Reach, Refusal, Reply, SessionId, Span,
};
use recado_proptests::{CallHandle, LOCAL, TestHost, VM, tool};

use crate::{NOTHING, pair, pair_on_two_machines};

/// Each recipient's latest result in a call that has been answered.
fn results(host: &TestHost, handle: CallHandle) -> BTreeMap<SessionId, Option<Refusal>> {
    assert_eq!(host.reply(handle), Some(&Reply::Group));
    let result = |effect: &Effect<'_>| match *effect {
        Effect::GroupResult(_, call, Member::Session(to), result) if call == handle.id => {
            Some((to, result.err()))
        }
        _ => None,
    };
    host.store.effects.iter().filter_map(result).collect()
}

fn recipients(host: &mut TestHost, from: SessionId, to: &str) -> Vec<SessionId> {
    let handle = host.call(from, tool::send(to, to));
    results(host, handle).into_keys().collect()
}

#[test]
fn each_group_has_its_members_without_the_sender_or_those_who_have_ended() {
    let (mut host, ann, bob) = pair();
    let (elsewhere, ended) = (host.run_in(LOCAL, "/src/other", None), host.run("ended"));
    host.ends(ended, Ending::Exited(""));
    let (_, own) = host.open_and_read(ann, tool::delegate("mine"));
    let (_, other) = host.open_and_read(bob, tool::delegate("theirs"));
    assert_eq!(recipients(&mut host, ann, ":delegates"), [own]);
    assert_eq!(recipients(&mut host, ann, ":delegates:bob"), [other]);
    assert_eq!(recipients(&mut host, ann, ":project"), [bob]);
    assert_eq!(recipients(&mut host, ann, ":all"), [bob, elsewhere, own, other]);
    assert_eq!(recipients(&mut host, ann, "bob, @bob, :project, ended"), [bob, ended]);
    assert_eq!(host.refused(ann, tool::send(":everyone", "hi")), Refusal::UnknownGroup);
}

#[test]
fn a_repeated_call_sends_to_each_recipient_once_even_after_a_crash() {
    let (mut host, ann, bob) = pair();
    let cat = host.run("cat");
    let call = tool::send(":all", "main moved");
    let handle = host.call(ann, call.clone());
    host.crash();
    host.connect(LOCAL);
    host.repeat(handle, call.clone(), Span::seconds(1));
    assert_eq!(results(&host, handle), [(bob, None), (cat, None)].into());
    assert_eq!([host.unread(bob), host.unread(cat)], [["message: main moved"]; 2]);

    host.apply(Input::Set(ann, Policy { send: Some(false), ..Policy::UNSET }));
    host.repeat(handle, call, Span::seconds(2));
    assert_eq!(host.reply(handle), Some(&Reply::Refused(Refusal::PartlySent)));
}

#[test]
fn reach_holds_and_brakes_apply_to_each_recipient() {
    let (mut host, ann, far) = pair_on_two_machines();
    let [held, refusing, told, plain] =
        ["held", "refusing", "told", "plain"].map(|it| host.run(it));
    for (id, inbound) in [(held, Inbound::Hold), (refusing, Inbound::Refuse)] {
        host.apply(Input::Set(id, Policy { inbound: Some(inbound), ..Policy::UNSET }));
    }
    host.machines[0].reach = Reach::Only([LOCAL].into());
    host.configure();
    host.call_ok(ann, tool::send("told", "news"));
    let handle = host.call(ann, tool::send(":all,bob", "news"));
    let expected = [
        (far, Some(Refusal::OutOfReach)),
        (held, None),
        (refusing, Some(Refusal::Refused(refusing))),
        (told, Some(Refusal::Duplicate)),
        (plain, None),
    ];
    assert_eq!(results(&host, handle), expected.into());
    assert!(
        host.broker().held().map(|it| (it.to, it.hold)).eq([(held.into(), Some(Hold::Inbound))])
    );
    assert_eq!(host.unread(plain), ["message: news"]);
    assert_eq!(host.unread(far), NOTHING);
}

#[test]
fn a_denial_while_the_call_still_waits_is_told_in_a_note_too() {
    let (mut host, ann, bob) = pair();
    host.run("slow");
    host.apply(Input::Set(bob, Policy { inbound: Some(Inbound::Hold), ..Policy::UNSET }));
    let screened = host.screening.take().unwrap();
    let handle = host.call(ann, tool::send(":all", "news"));
    let message = host.broker().envelopes().find(|it| it.to == bob.into()).unwrap().id;
    host.apply(Input::Screened(bob, message, screened));
    host.apply(Input::Deny(message));
    assert_eq!(host.reply(handle), None);

    // The result that was being collected is lost with the host.
    host.crash();
    assert_eq!(host.unread(ann), ["note: not sent, Operator"]);
}

#[test]
fn group_sends_share_one_rate_whoever_they_go_to() {
    let (mut host, ann, _) = pair();
    host.run("cat");
    host.config.brakes.burst = 2;
    host.configure();
    recipients(&mut host, ann, "bob,");
    recipients(&mut host, ann, "cat,");
    assert!(matches!(host.refused(ann, tool::send(":all", "more")), Refusal::RateLimited(_)));
    host.call_ok(ann, tool::send("bob", "one alone has its own rate"));
}

#[test]
fn a_group_names_nobody_to_a_sender_that_may_not_list() {
    let (mut host, ann, _) = pair();
    host.apply(Input::Set(ann, Policy { list: Some(false), ..Policy::UNSET }));
    let (_, own) = host.open_and_read(ann, tool::delegate("mine"));
    assert_eq!(host.refused(ann, tool::send(":all", "hi")), Refusal::Disabled("list"));
    assert_eq!(recipients(&mut host, ann, ":delegates"), [own]);
}

#[test]
fn the_operator_reaches_every_machine_but_no_session_whose_guest_is_away() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let first = host.call_as(LOCAL, Caller::Operator, tool::send(":all", "one"));
    host.apply(Input::Disconnected(VM));
    let second = host.call_as(LOCAL, Caller::Operator, tool::send(":all", "two"));
    assert_eq!(results(&host, first), [(ann, None), (bob, None)].into());
    assert_eq!(results(&host, second), [(ann, None)].into());
}
