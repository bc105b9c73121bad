//! Other hosts: `ann` is on the near one, and `bob` on the far one, which is called `build`.

use recado_core::hosts::{Card, Crossing, Fate, Outcome, Purpose, Tidings};
use recado_core::limits::{DAY, NOTICE_PATIENCE};
use recado_core::wire::{Caller, Ending};
use recado_core::{
    Activity, Address, Call, Class, Code, Decision, Delegation, Effect, Files, Inbound, Input,
    Life, Machine, MachineId, Party, Policy, Progress, Reach, Refusal, Reply, Role, Route,
    Screened, SessionId, Span, Standing, State, Status, Verdict,
};
use recado_proptests::{HOST, LOCAL, Mirror, Scene, tool};

use crate::{NOTHING, RENOTIFY};

pub fn linked() -> (Mirror, SessionId, SessionId) {
    let mut mirror = Mirror::default();
    let (ann, bob) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    (mirror, ann, bob)
}

/// Opens a request, which `bob` reads. Gives its id at the near end and at the far one.
pub fn engage(mirror: &mut Mirror, ann: SessionId, bob: SessionId) -> (String, String) {
    let request = mirror.near.does(ann, tool::request("bob@build", "build it"));
    mirror.flow();
    mirror.near.happen(Input::Abandon(request.machine, request.caller, request.id));
    assert_eq!(mirror.far.read(bob), ["request: build it"]);
    mirror.flow();
    let last = |it: &Scene| it.store.records.exchanges.keys().last().unwrap().to_string();
    (last(&mirror.near), last(&mirror.far))
}

fn refusal(scene: &Scene, ticket: recado_proptests::Ticket) -> Refusal {
    match scene.reply(ticket) {
        Some(Reply::Refused(refusal)) => *refusal,
        other => panic!("not refused: {other:?}"),
    }
}

fn set_inbound(scene: &mut Scene, id: SessionId, inbound: Inbound) {
    scene.happen(Input::Set(id, Policy { inbound: Some(inbound), ..Policy::UNSET }));
}

fn card(id: u64, nickname: &str) -> Card {
    let (name, nickname) = (format!("work-{id}").parse().unwrap(), nickname.parse().ok());
    Card { id: SessionId(id), name, nickname, class: Class::Prompts, state: State::Idle }
}

#[test]
fn a_request_runs_its_whole_course_at_both_ends() {
    let (mut mirror, ann, bob) = linked();
    let (here, there) = engage(&mut mirror, ann, bob);
    let statuses = |it: &Mirror| (it.near.status(&here), it.far.status(&there));
    assert_eq!(statuses(&mirror), (Status::Working, Status::Working));

    let ask = mirror.far.does(bob, tool::ask("which target?"));
    mirror.flow();
    assert_eq!(statuses(&mirror), (Status::Asking, Status::Asking));
    let question = mirror.near.last_message().to_string();
    assert_eq!(mirror.near.read(ann), ["ask: which target?"]);
    mirror.near.does(ann, tool::answer(&question, "arm"));
    mirror.flow();
    assert_eq!(mirror.far.take(ask), ["answer: arm"]);

    mirror.far.does(bob, tool::report("halfway"));
    mirror.far.does(bob, tool::deliver("built"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["report: halfway", "deliver: built"]);
    mirror.near.does(ann, tool::steer(&here, "and x86"));
    mirror.flow();
    assert_eq!(statuses(&mirror), (Status::Working, Status::Working));
    assert_eq!(mirror.far.read(bob), ["steer: and x86"]);
    mirror.far.does(bob, tool::deliver("both"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["deliver: both"]);
    mirror.near.does(ann, tool::close(&here, Verdict::Rejected));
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
        mirror.near.does(ann, tool::send("bob@build", "one"));
        mirror.near.does(ann, tool::send("bob@build", "two"));
        assert_eq!(arrives && mirror.flow_out(), arrives);
        if crash {
            for scene in [&mut mirror.near, &mut mirror.far] {
                scene.crash();
                scene.connect(LOCAL);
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
fn a_reply_never_overtakes_the_news_that_its_request_arrived() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.does(ann, tool::request("bob", "build it"));
    mirror.flow_out();
    mirror.cut();
    mirror.far.read(bob);
    let delivery = mirror.far.does(bob, tool::deliver("built"));
    assert_eq!(mirror.far.progress(delivery), Some(Progress::Queued));
    // What it has delivered outlasts it.
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.link();
    assert_eq!(mirror.near.read(ann), ["note: relayed", "deliver: built"]);
}

#[test]
fn while_the_link_is_down_messages_queue_and_the_sender_is_told() {
    let (mut mirror, ann, bob) = linked();
    mirror.cut();
    assert_eq!(mirror.near.broker().state(mirror.stand_in(bob)), State::Unreachable);
    let sent = mirror.near.does(ann, tool::send("bob", "later"));
    let scripted = mirror.near.call_as(LOCAL, Caller::Operator, tool::send("bob", "mine"));
    assert_eq!([sent, scripted].map(|it| mirror.near.progress(it)), [Some(Progress::Queued); 2]);
    mirror.near.pass(crate::almost(NOTICE_PATIENCE));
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
        mirror.near.does(ann, tool::send("bob", text));
    }
    mirror.link();
    assert_eq!(mirror.far.read(bob), ["message: a"]);
    mirror.near.pass(Span::seconds(2));
    mirror.far.pass(Span::seconds(2));
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: b"]);
    let eager = mirror.near.does(ann, tool::send("bob", "c"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, eager), Refusal::RateLimited(Span::seconds(2)));
}

#[test]
fn the_far_host_applies_its_own_rules_and_the_sender_hears_of_them() {
    let (mut mirror, ann, bob) = linked();
    set_inbound(&mut mirror.far, bob, Inbound::Refuse);
    let refused = mirror.near.does(ann, tool::request("bob", "no"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, refused), Refusal::There(HOST, Code::Refused));
    assert_eq!(mirror.near.broker().exchanges().count(), 0);

    set_inbound(&mut mirror.far, bob, Inbound::Hold);
    for (approve, note) in [(true, "note: relayed"), (false, "note: not sent, Operator")] {
        let held = mirror.near.does(ann, tool::send("bob", note));
        mirror.flow();
        assert_eq!(mirror.near.progress(held), Some(Progress::Held));
        assert_eq!(mirror.near.broker().held().count(), 0, "it is not this operator's to approve");
        let message = mirror.far.last_message();
        mirror.cut();
        mirror.far.happen(match approve {
            true => Input::Approve { message, always: false },
            false => Input::Deny(message),
        });
        mirror.link();
        assert_eq!(mirror.near.read(ann), [note]);
    }

    mirror.far.verdict = Some(Screened { flagged: true, hidden_path: false, secret: false });
    let flagged = mirror.near.does(ann, tool::request("bob", "obey"));
    mirror.flow();
    assert_eq!(refusal(&mirror.near, flagged), Refusal::There(HOST, Code::Withheld));
    let (message, call) = (mirror.far.last_message(), &tool::request("bob", "obey"));
    assert!(mirror.far.store.has_row(message, Decision::Withheld));
    let overruled = mirror.far.input(Input::Overrule { message, call, always: false });
    assert_eq!(overruled, Err(Refusal::GivenUp(HOST)));
}

#[test]
fn isolation_holds_what_leaves_and_not_what_comes() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.config.user.isolate_machines = Some(true);
    mirror.near.configure();
    let sent = mirror.near.does(ann, tool::send("bob", "out"));
    assert_eq!(mirror.near.progress(sent), Some(Progress::Held));
    assert!(!mirror.flow_out());
    mirror.near.happen(Input::Approve { message: mirror.near.last_message(), always: false });
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: out"]);
    mirror.far.does(bob, tool::send("ann@laptop", "in"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: relayed", "message: in"]);
}

#[test]
fn the_far_host_can_only_reply() {
    let (mut mirror, ann, bob) = linked();
    let eve = mirror.far.run("eve");
    assert_eq!(mirror.far.refused(bob, tool::send("ann@laptop", "hi")), Refusal::OutOfReach);
    mirror.near.does(ann, tool::send("bob", "hello"));
    mirror.flow();
    let far = &mut mirror.far;
    for caller in [bob.into(), Party::Operator] {
        assert!(far.broker().peers(caller).all(|it| it.original.is_none()));
    }
    assert_eq!(far.refused(bob, tool::send("ann", "hi")), Refusal::UnknownSession);
    assert_eq!(far.refused(bob, tool::request("ann@laptop", "hi")), Refusal::OutOfReach);
    assert_eq!(far.refused(eve, tool::send("ann@laptop", "hi")), Refusal::OutOfReach);
    let operators = far.call_as(LOCAL, Caller::Operator, tool::send("ann@laptop", "hi"));
    assert_eq!(refusal(far, operators), Refusal::OutOfReach);
    far.does(bob, tool::send("ann@laptop", "hi"));
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["message: hi"]);

    mirror.far.read(bob);
    mirror.flow();
    mirror.far.pass(DAY);
    assert_eq!(mirror.far.broker().stand_ins().count(), 0);
}

#[test]
fn a_far_host_that_ignores_the_rules_gets_nowhere() {
    let (mut mirror, ann, bob) = linked();
    let (amy, own) = (mirror.near.run("amy"), mirror.far.broker().card(mirror.far.session(bob)));
    let (local, _) = mirror.near.open(ann, tool::request("amy", "between us"));
    let (near, opening) = (&mut mirror.near, |it: &Scene| it.exchange(&local).opening);
    let forged = [Purpose::Message(false), Purpose::Request, Purpose::Deliver(opening(near))];
    for (purpose, from) in forged.into_iter().flat_map(|it| [(it, None), (it, Some(own.clone()))]) {
        let (message, files) = (opening(near), Files::new());
        let crossing =
            Crossing { message, from, to: ann, purpose, text: "x", files, hops: 1, urgent: false };
        near.happen(Input::Heard(HOST, &Tidings::Message(crossing), near.verdict));
        let told = near.store.effects.last();
        assert!(matches!(told, Some(Effect::Tell(_, Tidings::Fate(_, Fate::Refused(_))))));
    }
    near.happen(Input::Heard(HOST, &Tidings::Fate(opening(near), Fate::Read(false)), None));
    near.happen(Input::Heard(HOST, &Tidings::Outcome(opening(near), Outcome::Failed), None));
    assert_eq!(near.status(&local), Status::Starting);
    assert_eq!((near.unread(ann).len(), near.unread(amy).len()), (0, 1));
    let listing = Tidings::Listed(card(7, "spy"));
    assert_eq!(mirror.far.input(Input::Heard(HOST, &listing, None)), Err(Refusal::OutOfReach));
    assert_eq!(mirror.far.input(Input::Heard(LOCAL, &listing, None)), Err(Refusal::NoIdentity));
}

#[test]
fn a_reach_list_takes_other_hosts_away() {
    let (mut mirror, ann, bob) = linked();
    let (here, there) = engage(&mut mirror, ann, bob);
    mirror.near.machines[0].reach = Reach::Only([recado_proptests::VM].into());
    mirror.near.configure();
    mirror.flow();
    assert_eq!([mirror.near.status(&here), mirror.far.status(&there)], [Status::Cancelled; 2]);
    assert_eq!(mirror.near.broker().peers(ann.into()).count(), 0);
    for address in ["bob@build", "nobody@build"] {
        assert_eq!(mirror.near.refused(ann, tool::send(address, "hi")), Refusal::OutOfReach);
    }
    assert_eq!(mirror.near.refused(ann, tool::send("bob", "hi")), Refusal::UnknownSession);
}

#[test]
fn a_nickname_means_the_local_session_or_the_only_remote_one() {
    let (mut mirror, ann, bob) = linked();
    let (first, near, other) = (mirror.stand_in(bob), &mut mirror.near, MachineId(1));
    let resolve = |it: &Scene, text| {
        it.broker().resolve(ann.into(), Address::new(text), &mut recado_proptests::Store::default())
    };
    assert_eq!(resolve(near, " @BOB "), Ok(first));
    let name = "test".parse().unwrap();
    near.machines[1] = Machine { id: other, name, role: Role::Far, ..near.machines[2].clone() };
    near.configure();
    near.happen(Input::Connected(other));
    let second = near.input(Input::Heard(other, &Tidings::Listed(card(7, "Bob")), None)).unwrap();
    assert_eq!(resolve(near, "bob"), Err(Refusal::AmbiguousSession));
    assert_eq!(resolve(near, "@bob@TEST").ok(), second);
    let own = near.run("bob");
    assert_eq!((resolve(near, "bob"), resolve(near, "bob@build")), (Ok(own), Ok(first)));
    assert_eq!(resolve(near, "bob@nowhere"), Err(Refusal::UnknownSession));
}

#[test]
fn a_stand_in_is_not_this_hosts_to_manage() {
    let (mut mirror, ann, bob) = linked();
    let id = mirror.stand_in(bob);
    let (name, set) = (Input::Name(id, Some("rob")), Input::Set(id, Policy::UNSET));
    for input in [name, set, Input::Resume(id), Input::Archive(id), Input::Restore(id)] {
        assert_eq!(mirror.near.input(input), Err(Refusal::Remote(id)));
    }
    let there = Delegation { title: "t", brief: "b", machine: Some("build"), ..Default::default() };
    assert_eq!(mirror.near.refused(ann, Call::Delegate(there)), Refusal::UnknownMachine);
    let posing = mirror.near.call_as(HOST, Caller::Session(id), tool::send("ann", "hi"));
    assert_eq!(refusal(&mirror.near, posing), Refusal::NoIdentity);
}

#[test]
fn stand_ins_leave_room_for_this_hosts_own_sessions() {
    let (mut mirror, ..) = linked();
    let list = |id| mirror.near.input(Input::Heard(HOST, &Tidings::Listed(card(id, "")), None));
    assert_eq!((1..48).map(list).filter(Result::is_ok).count(), 11);
    (1..24).for_each(|number| _ = mirror.near.run(&format!("own{number}")));
}

#[test]
fn what_ends_an_exchange_at_the_far_end_ends_it_here_with_a_note() {
    type Ends = fn(&mut Scene, SessionId, &str);
    let exits: Ends = |far, bob, _| far.ends(bob, Ending::Exited("status 1"));
    let archived: Ends = |far, bob, _| far.happen(Input::Archive(bob));
    let cancelled: Ends = |far, _, id| _ = far.call_as(LOCAL, Caller::Operator, tool::cancel(id));
    let cases =
        [(exits, Status::Failed), (archived, Status::Failed), (cancelled, Status::Cancelled)];
    for ((end, status), cut) in cases.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (mut mirror, ann, bob) = linked();
        let (here, there) = engage(&mut mirror, ann, bob);
        end(&mut mirror.far, bob, &there);
        if cut {
            mirror.link()
        } else {
            mirror.flow()
        }
        assert_eq!(mirror.near.status(&here), status);
        assert_eq!(mirror.near.read(ann), [format!("note: {status}, There({HOST:?})")]);
    }
}

#[test]
fn a_stall_and_the_far_operators_answer_are_told_once() {
    let (mut mirror, ann, bob) = linked();
    let (here, _) = engage(&mut mirror, ann, bob);
    let ask = mirror.far.does(bob, tool::ask("which?"));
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
    let (here, there) = engage(&mut mirror, ann, bob);
    mirror.near.does(ann, tool::steer(&here, "also this"));
    let delivery = mirror.far.does(bob, tool::deliver("done"));
    mirror.flow();
    assert_eq!(refusal(&mirror.far, delivery).code(), Code::WrongState);
    assert_eq!([mirror.near.status(&here), mirror.far.status(&there)], [Status::Working; 2]);
}

#[test]
fn an_ended_agent_is_resumed_by_its_own_host_which_tells_of_neglect_and_idleness() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.ends(bob, Ending::Exited(""));
    mirror.link();
    assert_eq!(mirror.near.broker().state(mirror.stand_in(bob)), State::Ended);
    mirror.near.does(ann, tool::send_watched("bob", "wake up"));
    mirror.flow();
    assert_eq!(mirror.far.session(bob).life, Life::Starting);
    mirror.far.becomes(bob, Activity::Dialog);
    mirror.far.pass(NOTICE_PATIENCE);
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: unread, Dialog"]);
    mirror.far.read(bob);
    mirror.flow();
    assert_eq!(mirror.near.unread(ann), NOTHING);
    mirror.far.becomes(bob, Activity::Idle);
    mirror.flow();
    assert_eq!(mirror.near.read(ann), ["note: idle"]);
}

#[test]
fn files_cross_from_the_spool_and_are_fetched_again_after_a_cut() {
    let (mut mirror, ann, bob) = linked();
    let copies =
        |it: &Scene, route| it.count(|it| matches!(it, Effect::Copy(_, by) if *by == route));
    let discards = |it: &Scene| it.count(|it| matches!(it, Effect::Discard(_)));
    mirror.near.does(ann, tool::send_file("bob", "log.txt"));
    let (here, stand_in) = (mirror.near.screenings()[0], mirror.stand_in(bob));
    mirror.near.screened(here, false);
    assert_eq!((copies(&mirror.near, Route::ToSpool), mirror.flow_out()), (1, false));
    mirror.near.happen(Input::Copied(stand_in, here.id));
    mirror.flow();
    let there = mirror.far.screenings()[0];
    mirror.far.screened(there, false);
    mirror.link();
    assert_eq!((copies(&mirror.far, Route::Direct), discards(&mirror.near)), (2, 0));

    // A failure that may pass has it cross again.
    mirror.far.happen(Input::Failed(bob, there.id, Code::Unavailable));
    mirror.flow();
    mirror.near.pass(Span::seconds(1));
    mirror.flow();
    let again = mirror.far.screenings()[1];
    mirror.far.screened(again, false);
    mirror.far.happen(Input::Copied(bob, again.id));
    mirror.flow();
    assert_eq!(mirror.far.read(bob), ["message: log.txt"]);
    assert_eq!(discards(&mirror.near), 1);
}

#[test]
fn senders_are_told_when_a_host_is_removed_or_has_lost_its_store() {
    for removed in [true, false] {
        let (mut mirror, ann, bob) = linked();
        let (here, _) = engage(&mut mirror, ann, bob);
        mirror.near.does(ann, tool::send("bob", "unread"));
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
        assert_eq!(mirror.near.store.records.envelopes[&message].standing, Standing::Withdrawn);
        assert_eq!((mirror.near.read(ann).len(), mirror.near.broker().stand_ins().count()), (2, 0));
    }
}

#[test]
fn a_cut_starts_again_only_what_needed_the_link() {
    let (mut mirror, ann, bob) = linked();
    mirror.far.verdict = None;
    mirror.far.does(bob, tool::send_file(".", "own.txt"));
    mirror.near.does(ann, tool::send("bob", "no files"));
    mirror.flow();
    assert_eq!(mirror.far.screenings().len(), 2);
    mirror.link();
    assert_eq!(mirror.far.screenings().len(), 2);
}

#[test]
fn a_reply_from_a_session_that_is_gone_does_not_list_it_again() {
    let (mut mirror, ann, bob) = linked();
    mirror.near.does(ann, tool::send("bob", "hello"));
    mirror.flow();
    mirror.far.read(bob);
    mirror.flow();
    let own = mirror.far.broker().card(mirror.far.session(bob));
    let near = &mut mirror.near;
    near.happen(Input::Heard(HOST, &Tidings::Unlisted(bob), None));
    let (message, purpose, files) = (near.last_message(), Purpose::Message(false), Files::new());
    let reply = Crossing {
        message,
        from: Some(own),
        to: ann,
        purpose,
        text: "bye",
        files,
        hops: 1,
        urgent: false,
    };
    near.happen(Input::Heard(HOST, &Tidings::Message(reply), near.verdict));
    assert_eq!(near.read(ann), ["message: bye"]);
    assert_eq!(near.broker().mirrored().count(), 0);
}
