//! Identity, names, addresses, and a session's life.

use recado_core::limits::DAY;
use recado_core::wire::{Caller, Ending, Order, Report};
use recado_core::{
    Access, Activity, Class, Code, Effect, Input, InvalidName, Life, Opening, Party, Presence,
    Refusal, Reply, SessionId, State,
};
use recado_proptests::tool::*;
use recado_proptests::{Entry, LAB, LOCAL};

use crate::{INSTANT, almost, pair};

const BY_HAND: Opening<'_> =
    Opening { machine: LOCAL, folder: "/src/api", nickname: None, access: Access::Prompts };

#[test]
fn a_guest_speaks_only_for_its_own_machine() {
    let (mut scene, ann, bob) = pair();
    scene.connect(LAB);
    let forged = scene.call_as(LAB, Caller::Session(ann), send("bob", "it is me"));
    assert_eq!(scene.reply(forged), Some(&Reply::Refused(Refusal::NoIdentity)));
    let ended = Report::Ended { launch: 1, ending: Ending::Lost };
    assert_eq!(scene.input(Input::Report(LAB, ann, ended)), Err(Refusal::NoIdentity));
    scene.call_as(LAB, Caller::Operator, send("bob", "go ahead"));
    assert!(scene.broker().unread(bob).map(|it| it.from).eq([Party::Script(LAB)]));
    assert_eq!(scene.broker().state(ann), State::Idle);
}

#[test]
fn a_lost_link_is_not_an_ending() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Disconnected(LOCAL));
    scene.pass(DAY);
    assert_eq!(scene.broker().state(ann), State::Unreachable);
    scene.happen(Input::Connected(LOCAL));
    scene.becomes(ann, Activity::Dialog);
    scene.happen(Input::RollCalled(LOCAL));
    assert_eq!([ann, bob].map(|id| scene.broker().state(id)), [State::Dialog, State::Ended]);
}

#[test]
fn a_session_has_many_addresses() {
    let (mut scene, ann, _) = pair();
    let api = scene.run_in(LOCAL, "/src/Api/", Some("Payments"));
    let (id, name) = (api.to_string(), scene.session(api).name.to_string());
    assert_eq!(name, format!("Api-{}", &id[..2]));
    let addresses = [" @PAYMENTS ", &name.to_lowercase(), &id, &id[..6].to_uppercase(), "@api"];
    for address in addresses {
        scene.does(ann, send(address, address));
    }
    assert_eq!(scene.unread(api).len(), addresses.len());
    assert_eq!(scene.refused(ann, send(&id[..5], "x")), Refusal::UnknownSession);

    let twin = scene.run_in(LOCAL, "/other/api", None);
    assert_eq!(scene.refused(ann, send("api", "x")), Refusal::AmbiguousSession);
    scene.ends(twin, Ending::Exited(""));
    scene.does(ann, send("api", "only one is live"));
}

#[test]
fn a_nickname_means_one_session() {
    let (mut scene, ann, bob) = pair();
    for taken in ["ANN".into(), scene.session(ann).name.to_string(), ann.to_string()] {
        assert_eq!(scene.input(Input::Name(bob, Some(&taken))), Err(Refusal::NameTaken(ann)));
    }
    assert_eq!(
        scene.input(Input::Name(bob, Some("Recado"))).map_err(Refusal::code),
        Err(Code::Invalid)
    );
    scene.happen(Input::Name(ann, None));
    scene.happen(Input::Name(bob, Some("Ann")));
    scene.does(ann, send("ann", "hello"));
    assert_eq!(scene.unread(bob), ["message: hello"]);
}

#[test]
fn an_agent_resumed_by_hand_gets_its_old_session_back() {
    let (mut scene, ann, bob) = pair();
    for (id, conversation) in [(ann, "first"), (bob, "second")] {
        scene.tell(id, Report::Conversation(conversation));
        scene.ends(id, Ending::Exited(""));
    }
    scene.happen(Input::Archive(ann));
    assert_eq!(scene.input(Input::Join(BY_HAND, Some("first"))), Ok(Some(ann)));

    // Its hooks may name the conversation only after it has joined.
    let new = scene.input(Input::Join(BY_HAND, None)).unwrap().unwrap();
    scene.tell(new, Report::Conversation("second"));
    assert_eq!(
        scene.count(|it| matches!(*it, Effect::Order(_, _, Order::Become(id)) if id == bob)),
        1
    );
    let lives = [ann, bob, new].map(|id| scene.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Running, Life::Archived]);
}

#[test]
fn a_live_conversation_is_never_resumed_a_second_time() {
    let (mut scene, ann, bob) = pair();
    scene.tell(ann, Report::Conversation("first"));
    scene.tell(bob, Report::Conversation("second"));
    scene.ends(bob, Ending::Exited(""));
    scene.tell(ann, Report::Conversation("second"));
    assert_eq!(scene.input(Input::Resume(bob)), Err(Refusal::Live(ann)));
    scene.does(ann, send("bob", "hello"));
    assert_eq!(scene.session(bob).life, Life::Ended);
    assert_eq!(scene.unread(ann), [format!("note: unread, OpenElsewhere({ann:?})")]);
}

#[test]
fn an_archived_session_takes_nothing_until_it_is_restored() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Archive(bob));
    assert_eq!(scene.refused(ann, send("bob", "hello")), Refusal::Archived(bob));
    assert_eq!(scene.refused(bob, send("ann", "hello")), Refusal::CallerArchived);
    scene.run("bob");
    scene.happen(Input::Restore(bob));
    assert_eq!(scene.session(bob).nickname, None);
    scene.does(ann, send(&bob.to_string(), "hello"));
    assert_eq!(scene.session(bob).life, Life::Starting);
}

#[test]
fn an_ended_session_that_nothing_refers_to_is_archived_after_a_day() {
    let (mut scene, named, _) = pair();
    let [unused, asker] = [(); 2].map(|()| scene.run_in(LOCAL, "/src/api", None));
    scene.engage(asker, request("bob", "schema?"));
    let all = [named, unused, asker];
    all.into_iter().for_each(|id| scene.ends(id, Ending::Exited("")));
    scene.pass(almost(DAY));
    assert_eq!(all.map(|id| scene.session(id).life), [Life::Ended; 3]);
    scene.pass(INSTANT);
    assert_eq!(all.map(|id| scene.session(id).life), [Life::Ended, Life::Archived, Life::Ended]);
}

#[test]
fn a_change_of_class_is_one_row() {
    let (mut scene, ann, _) = pair();
    for class in [Some(Class::Bypass), None, Some(Class::Bypass)] {
        scene.shows(ann, Presence { class, ..Presence::default() });
    }
    assert_eq!(scene.store.timeline, [Entry::Class(ann, Class::Bypass)]);
}

#[test]
fn a_nickname_cannot_take_the_id_of_a_later_or_an_archived_session() {
    let (mut scene, ann, bob) = pair();
    scene.happen(Input::Archive(bob));
    for id in [bob, SessionId(scene.broker().next_id() + 1000)] {
        let named = scene.input(Input::Name(ann, Some(&id.to_string())));
        assert_eq!(named, Err(Refusal::BadName(InvalidName::Id)));
    }
    scene.happen(Input::Name(ann, Some("deadbeefcafe")));
}

#[test]
fn a_stored_counter_at_its_greatest_stops_nothing() {
    let (mut scene, ann, bob) = pair();
    scene.does(ann, send("bob", "one"));
    let records = &mut scene.store.records;
    records.sessions.values_mut().for_each(|it| it.launches = u32::MAX);
    scene.crash();
    scene.connect(LOCAL);
    scene.ends(bob, Ending::Exited(""));
    assert_eq!((scene.session(bob).life, scene.session(bob).launches), (Life::Starting, 0));
}
