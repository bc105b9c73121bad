//! The stages of a message with files.

use recado_core::limits::{NOTICE_TIMEOUT, SEND_TIMEOUT};
use recado_core::{
    Call, Code, Delegation, Effect, Envelope, Inbound, Input, MessageId, Progress, Reach, Refusal,
    Reply, Route, SessionId, Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{CallHandle, LOCAL, TestHost, VM};

use crate::{NOTHING, pair_on_two_machines};

/// Makes a call with files, whose names pass screening.
fn screened(host: &mut TestHost, from: SessionId, call: Call<'_>) -> (CallHandle, Envelope) {
    let handle = host.call_ok(from, call);
    let envelope = host.screenings().pop().expect("a screening");
    host.screened(envelope, false);
    (handle, envelope)
}

fn copied(host: &mut TestHost, envelope: Envelope) {
    host.apply(Input::Copied(envelope.to.session().unwrap(), envelope.id));
}

fn fails(host: &mut TestHost, envelope: Envelope) {
    host.apply(Input::Failed(envelope.to.session().unwrap(), envelope.id, Code::NoSpace));
}

fn routes(host: &TestHost) -> Vec<Route> {
    let route = |it: &Effect<'_>| if let Effect::Copy(_, route) = *it { Some(route) } else { None };
    host.store.effects.iter().filter_map(route).collect()
}

fn discards(host: &TestHost, id: MessageId) -> usize {
    host.count(|it| matches!(it, Effect::Discard(envelope) if envelope.id == id))
}

fn hold_everything(host: &mut TestHost) {
    host.config.user.inbound = Some(Inbound::Hold);
    host.configure();
}

fn delegate_file() -> Call<'static> {
    let (machine, files) = (Some("vm"), ["log.txt"].into());
    Call::Delegate(Delegation {
        title: "work",
        brief: "see",
        machine,
        files,
        ..Delegation::default()
    })
}

#[test]
fn a_copy_holds_up_only_its_senders_later_messages() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let eve = host.run("eve");
    let [large, small] =
        ["large", "small"].map(|it| screened(&mut host, ann, send_file("bob", it)).1);
    host.call_ok(ann, send("bob", "after"));
    host.call_ok(eve, send("bob", "from another"));
    copied(&mut host, small);
    assert_eq!(host.read(bob), ["message: from another"]);

    copied(&mut host, large);
    assert_eq!(host.read(bob), ["message: large", "message: small", "message: after"]);
    assert_eq!((routes(&host), discards(&host, large.id)), (vec![Route::Direct; 2], 0));
}

#[test]
fn a_failed_copy_lets_the_next_message_through() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (sending, envelope) = screened(&mut host, ann, send_file("bob", "large"));
    host.call_ok(ann, send("bob", "after"));
    fails(&mut host, envelope);
    let refused = Reply::Refused(Refusal::Failed(envelope.id, Code::NoSpace));
    assert_eq!(host.reply(sending), Some(&refused));
    assert_eq!(host.read(bob), ["message: after"]);
    // The retry does not count as a duplicate.
    host.call_ok(ann, send_file("bob", "large"));
}

#[test]
fn a_cancel_overtakes_a_copy() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let (id, _) = &host.open_and_read(ann, request("bob", "schema?"));
    let steer = Call::Steer { exchange: id, text: "see", files: ["log.txt"].into() };
    let (_, envelope) = screened(&mut host, ann, steer);
    host.call_ok(ann, cancel(id));
    copied(&mut host, envelope);
    assert_eq!((host.read(bob), discards(&host, envelope.id)), (vec!["cancel: ".into()], 1));
}

#[test]
fn held_files_are_spooled_at_once_and_arrive_on_approval_without_their_sender() {
    let (mut host, ann, bob) = pair_on_two_machines();
    hold_everything(&mut host);
    let (sending, envelope) = screened(&mut host, bob, send_file("ann", "log.txt"));
    assert_eq!((routes(&host), host.broker().held().count()), (vec![Route::ToSpool], 0));
    copied(&mut host, envelope);
    assert_eq!(host.progress(sending), Some(Progress::Held));

    host.apply(Input::Disconnected(VM));
    host.apply(Input::Approve { message: envelope.id, always: false });
    assert_eq!((routes(&host), host.unread(ann)), (vec![Route::ToSpool, Route::FromSpool], vec![]));
    host.crash();
    host.connect(LOCAL);
    assert_eq!(routes(&host)[2..], [Route::FromSpool]);
    copied(&mut host, envelope);
    assert_eq!(host.read(ann), ["message: log.txt"]);
}

#[test]
fn files_are_discarded_in_every_final_state_except_read() {
    type End = fn(&mut TestHost, Envelope);
    let archive: End = |host, it| host.apply(Input::Archive(it.to.session().unwrap()));
    let cut: End = |host, _| {
        host.machines[0].reach = Reach::Only([].into_iter().collect());
        host.configure();
    };
    let deny: End = |host, it| host.apply(Input::Deny(it.id));
    let expire: End = |host, it| {
        host.pass(Span::minutes(5));
        assert_eq!(discards(host, it.id), 0, "it can still be approved");
        host.apply(Input::Deny(it.id));
    };
    let lose_machine: End = |host, _| {
        host.crash();
        host.connect(LOCAL);
        host.pass(NOTICE_TIMEOUT);
    };
    // For each stage: whether the message is held, and whether its first copy is done.
    let ends = [
        (false, false, &[fails, archive, cut, lose_machine][..]),
        (false, true, &[archive]),
        (true, false, &[fails, archive, cut]),
        (true, true, &[deny, expire, archive, cut]),
    ];
    for (held, done, ends) in ends {
        for (number, end) in ends.iter().enumerate() {
            let (mut host, ann, bob) = pair_on_two_machines();
            held.then(|| hold_everything(&mut host));
            let (_, envelope) = screened(&mut host, ann, send_file("bob", "log.txt"));
            done.then(|| copied(&mut host, envelope));
            end(&mut host, envelope);
            copied(&mut host, envelope);
            assert_eq!(discards(&host, envelope.id), 1, "end {number}, held {held}, done {done}");
            assert_eq!(host.unread(bob), NOTHING);
        }
    }
}

#[test]
fn a_brief_whose_copy_fails_leaves_no_exchange_and_no_delegate() {
    let (mut host, ann, _) = pair_on_two_machines();
    let (_, brief) = screened(&mut host, ann, delegate_file());
    fails(&mut host, brief);
    assert_eq!((host.store.records.sessions.len(), host.store.records.exchanges.len()), (2, 0));

    // Once the asker has been given the exchange's id, the record stays.
    let (_, brief) = screened(&mut host, ann, delegate_file());
    host.pass(SEND_TIMEOUT);
    fails(&mut host, brief);
    assert_eq!(host.status(&brief.exchange.unwrap().to_string()), Status::Failed);
    assert!(matches!(&host.unread(ann)[..], [note] if note.contains("NoSpace")));
    assert_eq!(host.broker().sessions().count(), 2);
    assert_eq!(host.count(|it| matches!(it, Effect::Launch { .. })), 2);
}

#[test]
fn a_brief_with_files_starts_the_machine_and_is_copied_before_the_launch() {
    let mut host = TestHost::default();
    let ann = host.run("ann");
    let (_, brief) = screened(&mut host, ann, delegate_file());
    assert_eq!((host.count(|it| matches!(it, Effect::Start(VM))), routes(&host)), (1, vec![]));
    host.connect(VM);
    let launches =
        |host: &TestHost| host.count(|it| matches!(it, Effect::Launch { machine: VM, .. }));
    assert_eq!((routes(&host), launches(&host)), (vec![Route::Direct], 0));
    copied(&mut host, brief);
    assert_eq!(launches(&host), 1);
}
