//! The stages of a message with files.

use recado_core::limits::{NOTICE_PATIENCE, SENDING};
use recado_core::{
    Call, Code, Delegation, Effect, Envelope, Inbound, Input, MessageId, Progress, Reach, Refusal,
    Reply, Route, SessionId, Span, Status,
};
use recado_proptests::tool::*;
use recado_proptests::{LOCAL, Scene, Ticket, VM};

use crate::{NOTHING, apart};

/// Makes a call with files, whose names pass screening.
fn screened(scene: &mut Scene, from: SessionId, call: Call<'_>) -> (Ticket, Envelope) {
    let ticket = scene.does(from, call);
    let envelope = scene.screenings().pop().expect("a screening");
    scene.screened(envelope, false);
    (ticket, envelope)
}

fn copied(scene: &mut Scene, envelope: Envelope) {
    scene.happen(Input::Copied(envelope.to.session().unwrap(), envelope.id));
}

fn fails(scene: &mut Scene, envelope: Envelope) {
    scene.happen(Input::Failed(envelope.to.session().unwrap(), envelope.id, Code::NoSpace));
}

fn routes(scene: &Scene) -> Vec<Route> {
    let route = |it: &Effect<'_>| if let Effect::Copy(_, route) = *it { Some(route) } else { None };
    scene.store.effects.iter().filter_map(route).collect()
}

fn discards(scene: &Scene, id: MessageId) -> usize {
    scene.count(|it| matches!(it, Effect::Discard(envelope) if envelope.id == id))
}

fn hold_everything(scene: &mut Scene) {
    scene.config.user.inbound = Some(Inbound::Hold);
    scene.configure();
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
    let (mut scene, ann, bob) = apart();
    let eve = scene.run("eve");
    let [large, small] =
        ["large", "small"].map(|it| screened(&mut scene, ann, send_file("bob", it)).1);
    scene.does(ann, send("bob", "after"));
    scene.does(eve, send("bob", "from another"));
    copied(&mut scene, small);
    assert_eq!(scene.read(bob), ["message: from another"]);

    copied(&mut scene, large);
    assert_eq!(scene.read(bob), ["message: large", "message: small", "message: after"]);
    assert_eq!((routes(&scene), discards(&scene, large.id)), (vec![Route::Direct; 2], 0));
}

#[test]
fn a_failed_copy_lets_the_next_message_through() {
    let (mut scene, ann, bob) = apart();
    let (sending, envelope) = screened(&mut scene, ann, send_file("bob", "large"));
    scene.does(ann, send("bob", "after"));
    fails(&mut scene, envelope);
    let refused = Reply::Refused(Refusal::Failed(envelope.id, Code::NoSpace));
    assert_eq!(scene.reply(sending), Some(&refused));
    assert_eq!(scene.read(bob), ["message: after"]);
    // It is no duplicate.
    scene.does(ann, send_file("bob", "large"));
}

#[test]
fn a_cancel_overtakes_a_copy() {
    let (mut scene, ann, bob) = apart();
    let (id, _) = &scene.engage(ann, request("bob", "schema?"));
    let steer = Call::Steer { exchange: id, text: "see", files: ["log.txt"].into() };
    let (_, envelope) = screened(&mut scene, ann, steer);
    scene.does(ann, cancel(id));
    copied(&mut scene, envelope);
    assert_eq!((scene.read(bob), discards(&scene, envelope.id)), (vec!["cancel: ".into()], 1));
}

#[test]
fn held_files_are_taken_at_once_and_land_on_approval_without_their_sender() {
    let (mut scene, ann, bob) = apart();
    hold_everything(&mut scene);
    let (sending, envelope) = screened(&mut scene, bob, send_file("ann", "log.txt"));
    assert_eq!((routes(&scene), scene.broker().held().count()), (vec![Route::ToSpool], 0));
    copied(&mut scene, envelope);
    assert_eq!(scene.progress(sending), Some(Progress::Held));

    scene.happen(Input::Disconnected(VM));
    scene.happen(Input::Approve { message: envelope.id, always: false });
    assert_eq!(
        (routes(&scene), scene.unread(ann)),
        (vec![Route::ToSpool, Route::FromSpool], vec![])
    );
    scene.crash();
    scene.connect(LOCAL);
    assert_eq!(routes(&scene)[2..], [Route::FromSpool]);
    copied(&mut scene, envelope);
    assert_eq!(scene.read(ann), ["message: log.txt"]);
}

#[test]
fn files_are_discarded_at_every_end_but_being_read() {
    type End = fn(&mut Scene, Envelope);
    let archive: End = |scene, it| scene.happen(Input::Archive(it.to.session().unwrap()));
    let cut: End = |scene, _| {
        scene.machines[0].reach = Reach::Only([].into_iter().collect());
        scene.configure();
    };
    let deny: End = |scene, it| scene.happen(Input::Deny(it.id));
    let expire: End = |scene, it| {
        scene.pass(Span::minutes(5));
        assert_eq!(discards(scene, it.id), 0, "it can still be approved");
        scene.happen(Input::Deny(it.id));
    };
    let lose_machine: End = |scene, _| {
        scene.crash();
        scene.connect(LOCAL);
        scene.pass(NOTICE_PATIENCE);
    };
    // By stage: whether it is held, and whether its first copy is done.
    let ends = [
        (false, false, &[fails, archive, cut, lose_machine][..]),
        (false, true, &[archive]),
        (true, false, &[fails, archive, cut]),
        (true, true, &[deny, expire, archive, cut]),
    ];
    for (held, done, ends) in ends {
        for (number, end) in ends.iter().enumerate() {
            let (mut scene, ann, bob) = apart();
            held.then(|| hold_everything(&mut scene));
            let (_, envelope) = screened(&mut scene, ann, send_file("bob", "log.txt"));
            done.then(|| copied(&mut scene, envelope));
            end(&mut scene, envelope);
            copied(&mut scene, envelope);
            assert_eq!(discards(&scene, envelope.id), 1, "end {number}, held {held}, done {done}");
            assert_eq!(scene.unread(bob), NOTHING);
        }
    }
}

#[test]
fn a_brief_whose_copy_fails_leaves_no_exchange_and_no_delegate() {
    let (mut scene, ann, _) = apart();
    let (_, brief) = screened(&mut scene, ann, delegate_file());
    fails(&mut scene, brief);
    assert_eq!((scene.store.records.sessions.len(), scene.store.records.exchanges.len()), (2, 0));

    // Once its asker has been given the id, that stays on the record.
    let (_, brief) = screened(&mut scene, ann, delegate_file());
    scene.pass(SENDING);
    fails(&mut scene, brief);
    assert_eq!(scene.status(&brief.exchange.unwrap().to_string()), Status::Failed);
    assert!(matches!(&scene.unread(ann)[..], [note] if note.contains("NoSpace")));
    assert_eq!(scene.broker().sessions().count(), 2);
    assert_eq!(scene.count(|it| matches!(it, Effect::Launch { .. })), 2);
}

#[test]
fn a_brief_with_files_starts_the_machine_and_then_lands_before_the_launch() {
    let mut scene = Scene::default();
    let ann = scene.run("ann");
    let (_, brief) = screened(&mut scene, ann, delegate_file());
    assert_eq!((scene.count(|it| matches!(it, Effect::Start(VM))), routes(&scene)), (1, vec![]));
    scene.connect(VM);
    let launches =
        |scene: &Scene| scene.count(|it| matches!(it, Effect::Launch { machine: VM, .. }));
    assert_eq!((routes(&scene), launches(&scene)), (vec![Route::Direct], 0));
    copied(&mut scene, brief);
    assert_eq!(launches(&scene), 1);
}
