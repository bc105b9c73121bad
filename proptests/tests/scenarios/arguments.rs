//! Who may make which call, with what, and what of it is screened.

use recado_core::limits::{PATH_BYTES, TEXT_BYTES};
use recado_core::wire::Caller;
use recado_core::{
    Call, Checkout, Code, Delegation, Files, Input, InvalidName, Party, Refusal, Reply, Verdict,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, VM};

use crate::{NOTHING, pair, pair_on_two_machines};

fn work<'a>(change: impl FnOnce(&mut Delegation<'a>)) -> Call<'a> {
    let mut delegation = Delegation { title: "title", brief: "brief", ..Delegation::default() };
    change(&mut delegation);
    Call::Delegate(delegation)
}

fn delivery<'a>(head: &'a str, branch: &'a str) -> Call<'a> {
    let checkout = Some(Checkout { branch: Some(branch), head, dirty: false });
    Call::Deliver {
        commit: None,
        summary: "summary",
        files: ["file"].into(),
        exchange: None,
        checkout,
    }
}

#[test]
fn each_argument_that_is_too_long_or_empty_is_named() {
    let (mut host, ann, _) = pair();
    let (path, text) = (&"x".repeat(PATH_BYTES + 1), &"x".repeat(TEXT_BYTES + 1));
    let long = |name| Refusal::TooLong(name, PATH_BYTES);
    for (call, refusal) in [
        (send(path, "hi"), long("to")),
        (request(" ", "hi"), Refusal::Empty("to")),
        (send_file("bob", path), long("files")),
        (send_file("bob", " "), Refusal::Empty("files")),
        (delivery(path, "main"), long("head")),
        (delivery("1a2b", path), long("branch")),
        (work(|it| it.title = " "), Refusal::Empty("title")),
        (work(|it| it.contract = Some(text)), Refusal::TooLong("contract", TEXT_BYTES)),
        (work(|it| it.scope = [path.as_str()].into()), long("scope")),
        (work(|it| it.folder = Some(path)), long("folder")),
        (work(|it| it.nickname = Some("recado")), Refusal::BadName(InvalidName::Reserved)),
        (work(|it| it.machine = Some("moon")), Refusal::UnknownMachine),
        (work(|it| it.agent = Some("nobody")), Refusal::UnknownAgent),
        (delegate(""), Refusal::Empty("brief")),
        (ask(""), Refusal::Empty("question")),
        (deliver(""), Refusal::Empty("summary")),
    ] {
        assert_eq!(host.refused(ann, call), refusal);
    }
    host.call_ok(ann, send_file("bob", &path[1..]));
}

#[test]
fn every_text_that_another_agent_sees_is_given_to_screening() {
    let files = || Files::from(["file"]);
    let everything = work(|it| {
        (it.contract, it.folder, it.nickname) = (Some("contract"), Some("folder"), Some("nick"));
        (it.scope, it.files) = (["scope"].into(), files());
    });
    let (exchange, verdict) = ("id", Verdict::Accepted);
    for (call, texts) in [
        (everything, "brief title contract folder nick scope file"),
        (delivery("head", "branch"), "summary head branch file"),
        (Call::Steer { exchange, text: "text", files: files() }, "text file"),
        (Call::Close { exchange, verdict, note: Some("note") }, "note"),
        (Call::Cancel { exchange, reason: Some("reason") }, "reason"),
    ] {
        assert_eq!(Vec::from_iter(call.texts()).join(" "), texts);
    }
}

#[test]
fn a_script_only_sends_messages_and_a_vm_has_no_operator() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    for (machine, caller) in [(LOCAL, Caller::Script), (VM, Caller::Operator)] {
        for call in [request("bob", "x"), cancel(id), read_inbox(), wait(None)] {
            let handle = host.call_as(machine, caller, call);
            assert_eq!(host.reply(handle), Some(&Reply::Refused(Refusal::NoIdentity)));
        }
        host.call_as(machine, caller, send("bob", "hello"));
        assert_eq!(host.broker().unread(bob).last().unwrap().from, Party::Script(machine));
    }
}

#[test]
fn the_calls_that_send_nothing_have_their_own_replies() {
    let (mut host, ann, _) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    for (call, reply) in [
        (Call::Status, Reply::Status),
        (Call::ListPeers { query: None, missing: None }, Reply::Peers),
        (Call::ListDelegations, Reply::Exchanges),
        (Call::ReadInbox { exchange: None, history: true }, Reply::History(None)),
        (Call::ReadInbox { exchange: Some(id), history: true }, Reply::History(id.parse().ok())),
    ] {
        let handle = host.call(ann, call);
        assert_eq!(host.reply(handle), Some(&reply));
    }
}

#[test]
fn an_inbox_can_be_read_for_one_exchange() {
    let (mut host, ann, bob) = pair();
    let (id, _) = &host.open_and_read(ann, request("bob", "build it"));
    host.call_ok(bob, send("ann", "aside"));
    host.call_ok(bob, report("halfway"));
    let reading = host.call_ok(ann, Call::ReadInbox { exchange: Some(id), history: false });
    assert_eq!(host.take(reading), ["report: halfway"]);
    assert_eq!(host.read(ann), ["message: aside"]);
    assert_eq!(host.unread(ann), NOTHING);
}

#[test]
fn an_archived_caller_may_only_confirm_and_only_from_its_own_machine() {
    let (mut host, ann, _) = pair_on_two_machines();
    host.apply(Input::Archive(ann));
    let confirm = || Call::Read(Default::default());
    for (machine, call, code) in [
        (LOCAL, confirm(), None),
        (LOCAL, read_inbox(), Some(Code::Archived)),
        (VM, confirm(), Some(Code::NoIdentity)),
    ] {
        let handle = host.call_as(machine, Caller::Session(ann), call);
        let refused = match host.reply(handle).unwrap() {
            Reply::Refused(refusal) => Some(refusal.code()),
            _ => None,
        };
        assert_eq!(refused, code);
    }
}
