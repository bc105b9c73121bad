//! Fixed limits, full tables, and floods.

use recado_core::limits::{DAY, FLOOD_WINDOW, TEXT_BYTES};
use recado_core::wire::Caller;
use recado_core::{
    Access, Brakes, Call, Code, Delegation, Input, Limit, NewSession, Party, Refusal, Reply,
    SessionId, Span, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Size, TestHost, TimelineEntry};

use crate::pair;

/// Makes a call that must be refused, and must change nothing but the timeline.
#[track_caller]
fn refused_cleanly(host: &mut TestHost, from: SessionId, call: Call<'_>) -> Refusal {
    let (records, rows) = (host.store.records.clone(), host.store.timeline.len());
    let refusal = host.refused(from, call);
    assert_eq!(host.store.records, records);
    assert_eq!(host.store.timeline[rows..], [TimelineEntry::Refusal(from.into(), refusal.code())]);
    refusal
}

/// Has `from` write to `to` until that is refused.
fn fill(host: &mut TestHost, from: SessionId, to: &str) -> (usize, Refusal) {
    host.config.brakes = Brakes { burst: 0, duplicate_window: Span::ZERO, ..Brakes::default() };
    host.configure();
    let refusal = |sent| {
        let handle = host.call(from, send(to, "more"));
        if let Reply::Refused(it) = host.reply(handle)? { Some((sent, *it)) } else { None }
    };
    (0..1000).find_map(refusal).expect("there is a limit")
}

#[test]
fn texts_and_titles_are_limited_in_size() {
    let (mut host, ann, _) = pair();
    let (text, title) = ("x".repeat(TEXT_BYTES + 1), "é".repeat(201));
    let titled = |title| Call::Delegate(Delegation { title, brief: "b", ..Delegation::default() });
    assert_eq!(refused_cleanly(&mut host, ann, send("bob", &text)).code(), Code::TooLarge);
    assert_eq!(refused_cleanly(&mut host, ann, titled(&title)).code(), Code::TooLarge);
    assert_eq!(refused_cleanly(&mut host, ann, send("bob", " \n")), Refusal::Empty("text"));
    assert_eq!(refused_cleanly(&mut host, ann, request("ann", "x")), Refusal::SelfRequest);
    host.call_ok(ann, send("bob", &text[1..]));
    host.call_ok(ann, titled(&title[2..]));
}

#[test]
fn delegations_nest_three_deep() {
    let (mut host, ann, _) = pair();
    let deepest = (0..3).fold(ann, |asker, _| host.open_and_read(asker, delegate("pass it on")).1);
    assert_eq!(refused_cleanly(&mut host, deepest, delegate("again")), Limit::Depth.into());
}

#[test]
fn an_asker_has_eight_exchanges_open_besides_those_it_has_its_reply_to() {
    let (mut host, ann, bob) = pair();
    let (answered, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, deliver("here"));
    for _ in 0..7 {
        host.open(ann, delegate("port it"));
    }
    assert_eq!(refused_cleanly(&mut host, ann, delegate("more")), Limit::OpenExchanges(8).into());
    host.read(ann);
    host.open(ann, delegate("more"));
    let reopen = steer(answered, "and v2?");
    assert_eq!(refused_cleanly(&mut host, ann, reopen.clone()), Limit::OpenExchanges(8).into());
    // A second delivery is no way around the limit either.
    host.call_ok(bob, deliver("here, mended"));
    assert_eq!(refused_cleanly(&mut host, ann, reopen), Limit::OpenExchanges(8).into());
}

#[test]
fn max_exchanges_sets_the_limit_and_is_never_more_than_64() {
    for (max_exchanges, limit) in [(1, 1), (12, 12), (65, 64), (0, 64)] {
        let (mut host, ann, _) = pair();
        // One inbox would be full before the limit is reached.
        host.run("eve");
        host.config.brakes =
            Brakes { burst: 0, duplicate_window: Span::ZERO, max_exchanges, ..Brakes::default() };
        host.configure();
        for to in ["bob", "eve"].into_iter().cycle().take(limit as usize) {
            host.open(ann, request(to, "schema?"));
        }
        let refusal = refused_cleanly(&mut host, ann, request("bob", "one more?"));
        assert_eq!(refusal, Limit::OpenExchanges(limit).into());
    }
}

#[test]
fn the_number_of_live_delegates_is_limited() {
    let (mut host, ann, bob) = pair();
    host.config.brakes.max_delegates = 1;
    host.configure();
    let (id, _) = &host.open(ann, delegate("first"));
    assert_eq!(refused_cleanly(&mut host, bob, delegate("second")), Limit::Delegates(1).into());
    host.call_ok(ann, cancel(id));
    host.call_ok(bob, delegate("second"));
}

#[test]
fn a_full_inbox_still_takes_reports_and_a_delivery() {
    let (mut host, ann, bob) = pair();
    host.open_and_read(ann, request("bob", "schema?"));
    assert_eq!(fill(&mut host, bob, "ann"), (50, Refusal::InboxFull(ann)));
    host.call_ok(bob, report("looking"));
    host.call_ok(bob, deliver("here"));
    assert_eq!(refused_cleanly(&mut host, bob, deliver("again")), Refusal::InboxFull(ann));
}

#[test]
fn a_result_that_was_not_seen_comes_back_to_a_full_inbox() {
    for call in [send("bob", "hello"), send_watched("bob", "hello")] {
        let (mut host, ann, bob) = pair();
        host.call_ok(ann, call);
        let id = host.last_message();
        host.read(bob);
        fill(&mut host, ann, "bob");
        host.call_ok(bob, Call::Unread([id].into()));
        assert_eq!(host.read(bob)[0], "message: hello");
    }
}

#[test]
fn a_full_table_of_sessions_refuses_and_evicts_nobody() {
    let mut host = TestHost::new(Size::Small);
    let sessions = ["a", "b", "c", "d", "e", "f"].map(|name| host.run(name));
    let opening =
        NewSession { machine: LOCAL, folder: "", nickname: None, access: Access::Prompts };
    assert_eq!(host.input(Input::Run(opening)), Err(Limit::Sessions.into()));
    assert_eq!(refused_cleanly(&mut host, sessions[0], delegate("x")), Limit::Sessions.into());
    host.apply(Input::Archive(sessions[5]));
    host.call_ok(sessions[0], delegate("x"));
}

#[test]
fn a_full_message_table_still_takes_notes_and_the_rest_of_an_exchange() {
    let mut host = TestHost::new(Size::Small);
    let [ann, bob, eve, _] = ["ann", "bob", "eve", "deaf"].map(|name| host.run(name));
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    host.call_ok(bob, ask("which?"));
    let question = &host.last_message().to_string();
    let (sent, refusal) = fill(&mut host, eve, "deaf");
    assert_eq!(refusal, Limit::Capacity.into());
    assert_eq!(refused_cleanly(&mut host, eve, request("bob", "x")), Limit::Capacity.into());

    host.pass(DAY);
    assert_eq!(host.unread(eve).len(), sent);
    host.call_ok(ann, answer(question, "v2"));
    host.call_ok(bob, deliver("here"));
    host.call_ok(ann, close(id, Verdict::Accepted));
}

#[test]
fn a_flood_of_refusals_with_one_code_adds_one_summary_row() {
    let (mut host, ann, _) = pair();
    for (caller, party) in
        [(Caller::Session(ann), ann.into()), (Caller::Script, Party::Script(LOCAL))]
    {
        host.store.timeline.clear();
        for _ in 0..100 {
            host.call_as(LOCAL, caller, send("nobody", "hello"));
        }
        host.pass(FLOOD_WINDOW);
        assert_eq!(host.store.timeline[..5], [TimelineEntry::Refusal(party, Code::NotFound); 5]);
        assert_eq!(host.store.timeline[5..], [TimelineEntry::Refusals(party, Code::NotFound, 95)]);
    }
}
