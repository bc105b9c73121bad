//! Identity, names, addresses, and a session's lifecycle.

use recado_core::limits::DAY;
use recado_core::wire::{Caller, Ending, Order, Report};
use recado_core::{
    Access, Activity, Class, Code, Effect, Input, InvalidName, Life, NewSession, Party, Presence,
    Refusal, Reply, SessionId, State,
};
use recado_proptests::tool::*;
use recado_proptests::{LAB, LOCAL, TimelineEntry};

use crate::{INSTANT, almost, pair};

const BY_HAND: NewSession<'_> =
    NewSession { machine: LOCAL, folder: "/src/api", nickname: None, access: Access::Prompts };

#[test]
fn a_guest_speaks_only_for_its_own_machine() {
    let (mut host, ann, bob) = pair();
    host.connect(LAB);
    let forged = host.call_as(LAB, Caller::Session(ann), send("bob", "it is me"));
    assert_eq!(host.reply(forged), Some(&Reply::Refused(Refusal::NoIdentity)));
    let ended = Report::Ended { launch: 1, ending: Ending::Lost };
    assert_eq!(host.input(Input::Report(LAB, ann, ended)), Err(Refusal::NoIdentity));
    host.call_as(LAB, Caller::Operator, send("bob", "go ahead"));
    assert!(host.broker().unread(bob).map(|it| it.from).eq([Party::Script(LAB)]));
    assert_eq!(host.broker().state(ann), State::Idle);
}

#[test]
fn a_lost_link_is_not_an_ending() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Disconnected(LOCAL));
    host.pass(DAY);
    assert_eq!(host.broker().state(ann), State::Unreachable);
    host.apply(Input::Connected(LOCAL));
    host.set_activity(ann, Activity::Dialog);
    host.apply(Input::Synced(LOCAL));
    assert_eq!([ann, bob].map(|id| host.broker().state(id)), [State::Dialog, State::Ended]);
}

#[test]
fn a_session_has_many_addresses() {
    let (mut host, ann, _) = pair();
    let api = host.run_in(LOCAL, "/src/Api/", Some("Payments"));
    let (id, name) = (api.to_string(), host.session(api).name.to_string());
    assert_eq!(name, format!("Api-{}", &id[..2]));
    let addresses = [" @PAYMENTS ", &name.to_lowercase(), &id, &id[..6].to_uppercase(), "@api"];
    for address in addresses {
        host.call_ok(ann, send(address, address));
    }
    assert_eq!(host.unread(api).len(), addresses.len());
    assert_eq!(host.refused(ann, send(&id[..5], "x")), Refusal::UnknownSession);

    let twin = host.run_in(LOCAL, "/other/api", None);
    assert_eq!(host.refused(ann, send("api", "x")), Refusal::AmbiguousSession);
    host.ends(twin, Ending::Exited(""));
    host.call_ok(ann, send("api", "only one is live"));
}

#[test]
fn a_nickname_means_one_session() {
    let (mut host, ann, bob) = pair();
    for taken in ["ANN".into(), host.session(ann).name.to_string(), ann.to_string()] {
        assert_eq!(host.input(Input::Name(bob, Some(&taken))), Err(Refusal::NameTaken(ann)));
    }
    assert_eq!(
        host.input(Input::Name(bob, Some("Recado"))).map_err(Refusal::code),
        Err(Code::Invalid)
    );
    host.apply(Input::Name(ann, None));
    host.apply(Input::Name(bob, Some("Ann")));
    host.call_ok(ann, send("ann", "hello"));
    assert_eq!(host.unread(bob), ["message: hello"]);
}

#[test]
fn an_agent_resumed_by_hand_gets_its_old_session_back() {
    let (mut host, ann, bob) = pair();
    for (id, conversation) in [(ann, "first"), (bob, "second")] {
        host.report(id, Report::Conversation(conversation));
        host.ends(id, Ending::Exited(""));
    }
    host.apply(Input::Archive(ann));
    assert_eq!(host.input(Input::Join(BY_HAND, Some("first"))), Ok(Some(ann)));

    // An agent's hooks may name the conversation only after it has joined.
    let new = host.input(Input::Join(BY_HAND, None)).unwrap().unwrap();
    host.report(new, Report::Conversation("second"));
    assert_eq!(
        host.count(|it| matches!(*it, Effect::Order(_, _, Order::Become(id)) if id == bob)),
        1
    );
    let lives = [ann, bob, new].map(|id| host.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Running, Life::Archived]);
}

#[test]
fn a_live_conversation_is_never_resumed_a_second_time() {
    let (mut host, ann, bob) = pair();
    host.report(ann, Report::Conversation("first"));
    host.report(bob, Report::Conversation("second"));
    host.ends(bob, Ending::Exited(""));
    host.report(ann, Report::Conversation("second"));
    assert_eq!(host.input(Input::Resume(bob)), Err(Refusal::Live(ann)));
    host.call_ok(ann, send("bob", "hello"));
    assert_eq!(host.session(bob).life, Life::Ended);
    assert_eq!(host.unread(ann), [format!("note: unread, OpenElsewhere({ann:?})")]);
}

#[test]
fn an_archived_session_takes_nothing_until_it_is_restored() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Archive(bob));
    assert_eq!(host.refused(ann, send("bob", "hello")), Refusal::Archived(bob));
    assert_eq!(host.refused(bob, send("ann", "hello")), Refusal::CallerArchived);
    host.run("bob");
    host.apply(Input::Restore(bob));
    assert_eq!(host.session(bob).nickname, None);
    host.call_ok(ann, send(&bob.to_string(), "hello"));
    assert_eq!(host.session(bob).life, Life::Starting);
}

#[test]
fn an_ended_session_that_nothing_refers_to_is_archived_after_a_day() {
    let (mut host, named, _) = pair();
    let [unused, asker] = [(); 2].map(|()| host.run_in(LOCAL, "/src/api", None));
    host.open_and_read(asker, request("bob", "schema?"));
    let all = [named, unused, asker];
    all.into_iter().for_each(|id| host.ends(id, Ending::Exited("")));
    host.pass(almost(DAY));
    assert_eq!(all.map(|id| host.session(id).life), [Life::Ended; 3]);
    host.pass(INSTANT);
    assert_eq!(all.map(|id| host.session(id).life), [Life::Ended, Life::Archived, Life::Ended]);
}

#[test]
fn a_change_of_class_is_one_row() {
    let (mut host, ann, _) = pair();
    for class in [Some(Class::Bypass), None, Some(Class::Bypass)] {
        host.set_presence(ann, Presence { class, ..Presence::default() });
    }
    assert_eq!(host.store.timeline, [TimelineEntry::Class(ann, Class::Bypass)]);
}

#[test]
fn a_nickname_cannot_take_the_id_of_a_later_or_an_archived_session() {
    let (mut host, ann, bob) = pair();
    host.apply(Input::Archive(bob));
    for id in [bob, SessionId(host.broker().next_id() + 1000)] {
        let named = host.input(Input::Name(ann, Some(&id.to_string())));
        assert_eq!(named, Err(Refusal::BadName(InvalidName::Id)));
    }
    host.apply(Input::Name(ann, Some("deadbeefcafe")));
}

#[test]
fn a_stored_counter_at_its_greatest_stops_nothing() {
    let (mut host, ann, bob) = pair();
    host.call_ok(ann, send("bob", "one"));
    let records = &mut host.store.records;
    records.sessions.values_mut().for_each(|it| it.launches = u32::MAX);
    host.crash();
    host.connect(LOCAL);
    host.ends(bob, Ending::Exited(""));
    assert_eq!((host.session(bob).life, host.session(bob).launches), (Life::Starting, 0));
}
