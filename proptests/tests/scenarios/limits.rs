//! Fixed limits, full tables, and floods.

use recado_core::limits::{DAY, FLOOD_WINDOW, TEXT_BYTES};
use recado_core::wire::Caller;
use recado_core::{
    Access, Brakes, Call, Code, Delegation, Input, Limit, Opening, Party, Refusal, Reply,
    SessionId, Span, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{Entry, LOCAL, Scene, Size};

use crate::pair;

/// Makes a call that is to be refused, and to change nothing but the timeline.
#[track_caller]
fn refused_cleanly(scene: &mut Scene, from: SessionId, call: Call<'_>) -> Refusal {
    let (records, rows) = (scene.store.records.clone(), scene.store.timeline.len());
    let refusal = scene.refused(from, call);
    assert_eq!(scene.store.records, records);
    assert_eq!(scene.store.timeline[rows..], [Entry::Refusal(from.into(), refusal.code())]);
    refusal
}

/// Has `from` write to `to` until that is refused.
fn fill(scene: &mut Scene, from: SessionId, to: &str) -> (usize, Refusal) {
    scene.config.brakes = Brakes { burst: 0, duplicate_window: Span::ZERO, ..Brakes::default() };
    scene.configure();
    let refusal = |sent| {
        let ticket = scene.call(from, send(to, "more"));
        if let Reply::Refused(it) = scene.reply(ticket)? { Some((sent, *it)) } else { None }
    };
    (0..1000).find_map(refusal).expect("there is a limit")
}

#[test]
fn texts_and_titles_have_their_sizes() {
    let (mut scene, ann, _) = pair();
    let (text, title) = ("x".repeat(TEXT_BYTES + 1), "é".repeat(201));
    let titled = |title| Call::Delegate(Delegation { title, brief: "b", ..Delegation::default() });
    assert_eq!(refused_cleanly(&mut scene, ann, send("bob", &text)).code(), Code::TooLarge);
    assert_eq!(refused_cleanly(&mut scene, ann, titled(&title)).code(), Code::TooLarge);
    assert_eq!(refused_cleanly(&mut scene, ann, send("bob", " \n")), Refusal::Empty("text"));
    assert_eq!(refused_cleanly(&mut scene, ann, request("ann", "x")), Refusal::SelfRequest);
    scene.does(ann, send("bob", &text[1..]));
    scene.does(ann, titled(&title[2..]));
}

#[test]
fn delegations_nest_three_deep() {
    let (mut scene, ann, _) = pair();
    let deepest = (0..3).fold(ann, |asker, _| scene.engage(asker, delegate("pass it on")).1);
    assert_eq!(refused_cleanly(&mut scene, deepest, delegate("again")), Limit::Depth.into());
}

#[test]
fn an_asker_has_eight_exchanges_open_besides_those_it_has_its_reply_to() {
    let (mut scene, ann, bob) = pair();
    let (answered, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, deliver("here"));
    for _ in 0..7 {
        scene.open(ann, delegate("port it"));
    }
    assert_eq!(refused_cleanly(&mut scene, ann, delegate("more")), Limit::OpenExchanges.into());
    scene.read(ann);
    scene.open(ann, delegate("more"));
    let reopen = steer(answered, "and v2?");
    assert_eq!(refused_cleanly(&mut scene, ann, reopen.clone()), Limit::OpenExchanges.into());
    // Nor does a second delivery open a way round.
    scene.does(bob, deliver("here, mended"));
    assert_eq!(refused_cleanly(&mut scene, ann, reopen), Limit::OpenExchanges.into());
}

#[test]
fn the_host_has_so_many_delegates_alive() {
    let (mut scene, ann, bob) = pair();
    scene.config.brakes.max_delegates = 1;
    scene.configure();
    let (id, _) = &scene.open(ann, delegate("first"));
    assert_eq!(refused_cleanly(&mut scene, bob, delegate("second")), Limit::Delegates(1).into());
    scene.does(ann, cancel(id));
    scene.does(bob, delegate("second"));
}

#[test]
fn a_full_inbox_still_takes_reports_and_a_delivery() {
    let (mut scene, ann, bob) = pair();
    scene.engage(ann, request("bob", "schema?"));
    assert_eq!(fill(&mut scene, bob, "ann"), (50, Refusal::InboxFull(ann)));
    scene.does(bob, report("looking"));
    scene.does(bob, deliver("here"));
    assert_eq!(refused_cleanly(&mut scene, bob, deliver("again")), Refusal::InboxFull(ann));
}

#[test]
fn a_result_that_was_not_seen_comes_back_to_a_full_inbox() {
    for call in [send("bob", "hello"), send_watched("bob", "hello")] {
        let (mut scene, ann, bob) = pair();
        scene.does(ann, call);
        let id = scene.last_message();
        scene.read(bob);
        fill(&mut scene, ann, "bob");
        scene.does(bob, Call::Unread([id].into()));
        assert_eq!(scene.read(bob)[0], "message: hello");
    }
}

#[test]
fn a_full_table_of_sessions_refuses_and_evicts_nobody() {
    let mut scene = Scene::new(Size::Small);
    let sessions = ["a", "b", "c", "d", "e", "f"].map(|name| scene.run(name));
    let opening = Opening { machine: LOCAL, folder: "", nickname: None, access: Access::Prompts };
    assert_eq!(scene.input(Input::Run(opening)), Err(Limit::Sessions.into()));
    assert_eq!(refused_cleanly(&mut scene, sessions[0], delegate("x")), Limit::Sessions.into());
    scene.happen(Input::Archive(sessions[5]));
    scene.does(sessions[0], delegate("x"));
}

#[test]
fn a_full_table_of_messages_has_room_for_notes_and_for_the_rest_of_an_exchange() {
    let mut scene = Scene::new(Size::Small);
    let [ann, bob, eve, _] = ["ann", "bob", "eve", "deaf"].map(|name| scene.run(name));
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    scene.does(bob, ask("which?"));
    let question = &scene.last_message().to_string();
    let (sent, refusal) = fill(&mut scene, eve, "deaf");
    assert_eq!(refusal, Limit::Room.into());
    assert_eq!(refused_cleanly(&mut scene, eve, request("bob", "x")), Limit::Room.into());

    scene.pass(DAY);
    assert_eq!(scene.unread(eve).len(), sent);
    scene.does(ann, answer(question, "v2"));
    scene.does(bob, deliver("here"));
    scene.does(ann, close(id, Verdict::Accepted));
}

#[test]
fn a_flood_of_like_refusals_adds_one_summary_row() {
    let (mut scene, ann, _) = pair();
    for (caller, party) in
        [(Caller::Session(ann), ann.into()), (Caller::Script, Party::Script(LOCAL))]
    {
        scene.store.timeline.clear();
        for _ in 0..100 {
            scene.call_as(LOCAL, caller, send("nobody", "hello"));
        }
        scene.pass(FLOOD_WINDOW);
        assert_eq!(scene.store.timeline[..5], [Entry::Refusal(party, Code::NotFound); 5]);
        assert_eq!(scene.store.timeline[5..], [Entry::Flood(party, Code::NotFound, 95)]);
    }
}
