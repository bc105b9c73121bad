//! Peer hosts: `ann` is on the near one, and `bob` on the far one, which is called `build`.

use recado_core::hosts::SessionSummary;
use recado_core::limits::NOTICE_TIMEOUT;
use recado_core::wire::{Caller, Ending};
use recado_core::{
    Activity, Class, Code, Decision, Effect, Inbound, Input, Life, MessageState, Party, Policy,
    Progress, Refusal, Reply, Route, ScreeningResult, SessionId, Span, State, Status, Verdict,
};
use recado_proptests::{HOST, LOCAL, Mirror, TestHost, tool};

use crate::{NOTHING, RENOTIFY};

pub fn linked() -> (Mirror, SessionId, SessionId) {
    let mut mirror = Mirror::default();
    let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    (mirror, ann, bob)
}

/// Opens a request, which `bob` reads. Returns its id on the near host and on the far one.
pub fn open_and_read(mirror: &mut Mirror, ann: SessionId, bob: SessionId) -> (String, String) {
    let request = mirror.near.call_ok(ann, tool::request("bob@build", "build it"));
    mirror.flow();
    mirror.near.apply(Input::Abandon(request.machine, request.caller, request.id));
    assert_eq!(mirror.far.read(bob), ["request: build it"]);
    mirror.flow();
    let last = |it: &TestHost| it.store.records.exchanges.keys().last().unwrap().to_string();
    (last(&mirror.near), last(&mirror.far))
}

pub fn refusal(host: &TestHost, handle: recado_proptests::CallHandle) -> Refusal {
    match host.reply(handle) {
        Some(Reply::Refused(refusal)) => *refusal,
        other => panic!("not refused: {other:?}"),
    }
}

pub fn set_inbound(host: &mut TestHost, id: SessionId, inbound: Inbound) {
    host.apply(Input::Set(id, Policy { inbound: Some(inbound), ..Policy::UNSET }));
}

pub fn summary(id: u64, nickname: &str) -> SessionSummary {
    let (name, nickname) = (format!("work-{id}").parse().unwrap(), nickname.parse().ok());
    SessionSummary { id: SessionId(id), name, nickname, class: Class::Prompts, state: State::Idle }
}

#[test]
fn a_request_runs_its_whole_course_at_both_ends() {
    let (mut mirror, ann, bob) = linked();
    let (here, there) = open_and_read(&mut mirror, ann, bob);
    let statuses = |it: &Mirror| (it.near.status(&here), it.far.status(&there));
    assert_eq!(statuses(&mirror), (Status::Working, Status::Working));

    let ask = mirror.far.call_ok(bob, tool::ask("which target?"));
    mirror.flow();
    assert_eq!(statuses(&mirror), (Status::Asking, Status::Asking));
    let question = mirror.near.last_message().to_string();
    assert_eq!(mirror.near.read(ann), ["ask: which target?"]);
    mirror.near.call_ok(ann, tool::answer(&question, "arm"));
    mirror.flow();
    assert_eq!(mirror.far.take(ask), ["answer: arm"]);

    mirror.far.call_ok(bob, tool::report("halfway"));
    mirror.far.call_ok(bob, tool::deliver("built"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["report: halfway", "deliver: built"]);
    mirror.near.call_ok(ann, tool::steer(&here, "and x86"));
    mirror.flow();
    assert_eq!(statuses(&mirror), (Status::Working, Status::Working));
    assert_eq!(mirror.far.read(bob), ["steer: and x86"]);
    mirror.far.call_ok(bob, tool::deliver("both"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["deliver: both"]);
    mirror.near.call_ok(ann, tool::close(&here, Verdict::Rejected));
    mirror.flow();
    assert_eq!(statuses(&mirror), (Status::Rejected, Status::Rejected));
    assert_eq!(mirror.far.read(bob), ["close: "]);
    mirror.flow();
    assert_eq!(mirror.near.broker().envelopes().chain(mirror.far.broker().envelopes()).count(), 0);
}

#[test]
fn a_message_is_applied_once_wherever_the_link_is_cut() {
    for (arrives, crash) in [(false, false), (true, false), (false, true), (true, true)] {
        let (mut mirror, ann, bob) = linked();
        mirror.near.call_ok(ann, tool::send("bob@build", "one"));
        mirror.near.call_ok(ann, tool::send("bob@build", "two"));
        assert_eq!(arrives && mirror.flow_out(), arrives);
        if crash {
            for host in [&mut mirror.near, &mut mirror.far] {
                host.crash();
                host.connect(LOCAL);
            }
        }
        mirror.link();
        assert_eq!(mirror.far.read(bob), ["message: one", "message: two"]);
        mirror.link();
        assert_eq!(mirror.near.read(ann), ["note: relayed"; 2]);
        assert_eq!(mirror.near.broker().envelopes().count(), 0);
    }
}

#[test]
fn a_reply_never_overtakes_the_status_of_its_request() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.call_ok(ann, tool::request("bob", "build it"));
    mirror.flow_out();
    mirror.cut();
    mirror.far.read(bob);
    let delivery = mirror.far.call_ok(bob, tool::deliver("built"));
    assert_eq!(mirror.far.progress(delivery), Some(Progress::Queued));
    // The delivery outlives its worker.
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.link();
    assert_eq!(mirror.near.read(ann), ["note: relayed", "deliver: built"]);
}

#[test]
fn while_the_link_is_down_messages_queue_and_the_sender_is_told() {
    let (mut mirror, ann, bob) = linked();
    mirror.cut();
    assert_eq!(mirror.near.broker().state(mirror.proxy(bob)), State::Unreachable);
    let sent = mirror.near.call_ok(ann, tool::send("bob", "later"));
    let scripted = mirror.near.call_as(LOCAL, Caller::Operator, tool::send("bob", "mine"));
    assert_eq!([sent, scripted].map(|it| mirror.near.progress(it)), [Some(Progress::Queued); 2]);
    mirror.near.pass(crate::almost(NOTICE_TIMEOUT));
    assert_eq!(mirror.near.unread(ann), NOTHING);
    mirror.near.pass(crate::INSTANT);
    assert_eq!(mirror.near.read(ann), [format!("note: unread, LinkDown({HOST:?})")]);
    mirror.link();
    let senders = Vec::from_iter(mirror.far.broker().unread(bob).map(|it| it.from));
    assert_eq!(senders[1], Party::Script(HOST), "no host speaks for another's operator");
    assert_eq!(mirror.far.read(bob), ["message: later", "message: mine"]);
}

#[test]
fn a_queue_goes_at_the_pace_that_the_far_host_allows() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.config.brakes.burst = 1;
    mirror.far.configure();
    mirror.cut();
    for text in ["a", "b"] {
        mirror.near.call_ok(ann, tool::send("bob", text));
    }
    mirror.link();
    assert_eq!(mirror.far.read(bob), ["message: a"]);
    mirror.near.pass(Span::seconds(2));
    mirror.far.pass(Span::seconds(2));
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: b"]);
    let eager = mirror.near.call_ok(ann, tool::send("bob", "c"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, eager), Refusal::RateLimited(Span::seconds(2)));
}

#[test]
fn the_far_host_applies_its_own_rules_and_the_sender_hears_of_them() {
    let (mut mirror, ann, bob) = linked();
    set_inbound(&mut mirror.far, bob, Inbound::Refuse);
    let refused = mirror.near.call_ok(ann, tool::request("bob", "no"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, refused), Refusal::OnPeer(HOST, Code::Refused));
    assert_eq!(mirror.near.broker().exchanges().count(), 0);

    set_inbound(&mut mirror.far, bob, Inbound::Hold);
    for (approve, note) in [(true, "note: relayed"), (false, "note: not sent, Operator")] {
        let held = mirror.near.call_ok(ann, tool::send("bob", note));
        mirror.flow();
        assert_eq!(mirror.near.progress(held), Some(Progress::Held));
        assert_eq!(mirror.near.broker().held().count(), 0, "it is not this operator's to approve");
        let message = mirror.far.last_message();
        mirror.cut();
        mirror.far.apply(match approve {
            true => Input::Approve { message, always: false },
            false => Input::Deny(message),
        });
        mirror.link();
        assert_eq!(mirror.near.read(ann), [note]);
    }

    mirror.far.screening = Some(ScreeningResult { flagged: true, ..ScreeningResult::default() });
    let flagged = mirror.near.call_ok(ann, tool::request("bob", "obey"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, flagged), Refusal::OnPeer(HOST, Code::Withheld));
    let (message, call) = (mirror.far.last_message(), &tool::request("bob", "obey"));
    assert!(mirror.far.store.has_row(message, Decision::Withheld));
    let approved_late = mirror.far.input(Input::ApproveLate { message, call, always: false });
    assert_eq!(approved_late, Err(Refusal::GivenUp(HOST)));
}

#[test]
fn isolation_holds_what_leaves_and_not_what_comes() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.config.user.isolate_machines = Some(true);
    mirror.near.configure();
    let sent = mirror.near.call_ok(ann, tool::send("bob", "out"));
    assert_eq!(mirror.near.progress(sent), Some(Progress::Held));
    assert!(!mirror.flow_out());
    mirror.near.apply(Input::Approve { message: mirror.near.last_message(), always: false });
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: out"]);
    mirror.far.call_ok(bob, tool::send("ann@laptop", "in"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: relayed", "message: in"]);
}

#[test]
fn what_ends_an_exchange_at_the_far_end_ends_it_here_with_a_note() {
    type Ends = fn(&mut TestHost, SessionId, &str);
    let exits: Ends = |far, bob, _| far.ends(bob, Ending::Exited("status 1"));
    let archived: Ends = |far, bob, _| far.apply(Input::Archive(bob));
    let cancelled: Ends = |far, _, id| _ = far.call_as(LOCAL, Caller::Operator, tool::cancel(id));
    let cases =
        [(exits, Status::Failed), (archived, Status::Failed), (cancelled, Status::Cancelled)];
    for ((end, status), cut) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (mut mirror, ann, bob) = linked();
        let (here, there) = open_and_read(&mut mirror, ann, bob);
        end(&mut mirror.far, bob, &there);
        if cut {
            mirror.link()
        } else {
            mirror.flow()
        }
        assert_eq!(mirror.near.status(&here), status);
        assert_eq!(mirror.near.read(ann), [format!("note: {status}, OnPeer({HOST:?})")]);
    }
}

#[test]
fn a_stall_and_the_far_operators_answer_are_told_once() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = open_and_read(&mut mirror, ann, bob);
    let ask = mirror.far.call_ok(bob, tool::ask("which?"));
    let question = mirror.far.last_message().to_string();
    mirror.flow();
    mirror.cut();
    mirror.far.call_as(LOCAL, Caller::Operator, tool::answer(&question, "that"));
    mirror.far.take(ask);
    mirror.far.pass(RENOTIFY);
    mirror.far.pass(RENOTIFY);
    mirror.link();
    mirror.link();
    assert_eq!(mirror.near.read(ann), ["note: stalled", "note: answered there"]);
    assert_eq!(mirror.near.status(&here), Status::Working);
}

#[test]
fn a_steer_and_a_delivery_that_cross_leave_both_ends_working() {
    let (mut mirror, ann, bob) = linked();
    let (here, there) = open_and_read(&mut mirror, ann, bob);
    mirror.near.call_ok(ann, tool::steer(&here, "also this"));
    let delivery = mirror.far.call_ok(bob, tool::deliver("done"));
    mirror.flow();
    assert_eq!(refusal(&mirror.far, delivery).code(), Code::WrongState);
    assert_eq!([mirror.near.status(&here), mirror.far.status(&there)], [Status::Working; 2]);
}

#[test]
fn an_ended_agent_is_resumed_by_its_own_host_which_reports_unread_mail_and_idleness() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.link();
    assert_eq!(mirror.near.broker().state(mirror.proxy(bob)), State::Ended);
    mirror.near.call_ok(ann, tool::send_watched("bob", "wake up"));
    mirror.flow();
    assert_eq!(mirror.far.session(bob).life, Life::Starting);
    mirror.far.set_activity(bob, Activity::Dialog);
    mirror.far.pass(NOTICE_TIMEOUT);
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: unread, Dialog"]);
    mirror.far.read(bob);
    mirror.flow();
    assert_eq!(mirror.near.unread(ann), NOTHING);
    mirror.far.set_activity(bob, Activity::Idle);
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: idle"]);
}

#[test]
fn files_are_fetched_from_the_spool_and_again_after_a_lost_link() {
    let (mut mirror, ann, bob) = linked();
    let copies =
        |it: &TestHost, route| it.count(|it| matches!(it, Effect::Copy(_, by) if *by == route));
    let discards = |it: &TestHost| it.count(|it| matches!(it, Effect::Discard(_)));
    mirror.near.call_ok(ann, tool::send_file("bob", "log.txt"));
    let (here, proxy) = (mirror.near.screenings()[0], mirror.proxy(bob));
    mirror.near.screened(here, false);
    assert_eq!((copies(&mirror.near, Route::ToSpool), mirror.flow_out()), (1, false));
    mirror.near.apply(Input::Copied(proxy, here.id));
    mirror.flow();
    let there = mirror.far.screenings()[0];
    mirror.far.screened(there, false);
    mirror.link();
    assert_eq!((copies(&mirror.far, Route::Direct), discards(&mirror.near)), (2, 0));

    // After a transient failure, the message is forwarded again.
    mirror.far.apply(Input::Failed(bob, there.id, Code::Unavailable));
    mirror.flow();
    mirror.near.pass(Span::seconds(1));
    mirror.flow();
    let again = mirror.far.screenings()[1];
    mirror.far.screened(again, false);
    mirror.far.apply(Input::Copied(bob, again.id));
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: log.txt"]);
    assert_eq!(discards(&mirror.near), 1);
}

#[test]
fn senders_are_told_when_a_host_is_removed_or_has_lost_its_store() {
    for removed in [true, false] {
        let (mut mirror, ann, bob) = linked();
        let (here, _) = open_and_read(&mut mirror, ann, bob);
        mirror.near.call_ok(ann, tool::send("bob", "unread"));
        let message = mirror.near.last_message();
        mirror.flow();
        if removed {
            mirror.near.machines.pop();
            mirror.near.configure();
        } else {
            mirror.far = Mirror::default().far;
            mirror.link();
        }
        assert_eq!(mirror.near.status(&here), Status::Failed);
        assert_eq!(mirror.near.store.records.envelopes[&message].state, MessageState::Withdrawn);
        assert_eq!((mirror.near.read(ann).len(), mirror.near.broker().proxies().count()), (2, 0));
    }
}

#[test]
fn a_lost_link_restarts_only_the_work_that_needed_it() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.screening = None;
    mirror.far.call_ok(bob, tool::send_file(".", "own.txt"));
    mirror.near.call_ok(ann, tool::send("bob", "no files"));
    mirror.flow();
    assert_eq!(mirror.far.screenings().len(), 2);
    mirror.link();
    assert_eq!(mirror.far.screenings().len(), 2);
}
