//! Machines that stay off, copies that never begin, and links that stay down.

use recado_core::limits::NOTICE_PATIENCE;
use recado_core::wire::Ending;
use recado_core::{
    Cause, Effect, Input, Life, Limit, Machine, MachineId, Refusal, Reply, Setup, Span, Standing,
    State, parcel,
};
use recado_proptests::tool::*;
use recado_proptests::{HOST, LAB, Mirror, VM};

use crate::{INSTANT, NOTHING, almost, apart, pair};

#[test]
fn files_wait_ten_minutes_for_their_machine() {
    let (mut scene, ann, _) = apart();
    scene.does(ann, send_file("bob", "log"));
    scene.happen(Input::Disconnected(VM));
    scene.screened(scene.screenings()[0], false);
    scene.pass(almost(NOTICE_PATIENCE));
    assert_eq!(scene.unread(ann), NOTHING);
    scene.pass(INSTANT);
    let cause = Cause::Refused(Refusal::MachineOff(VM));
    assert_eq!(scene.read(ann), [format!("note: not sent, {cause:?}")]);
}

#[test]
fn a_failed_start_spares_what_does_not_need_that_machine_yet() {
    let (mut scene, ann, bob) = apart();
    let cat = scene.run_in(VM, "/src/web", Some("cat"));
    scene.verdict = None;
    scene.does(ann, send_file("bob", "from here"));
    scene.does(cat, send("bob", "no files"));
    scene.does(cat, send_file("bob", "from there"));
    scene.ends(cat, Ending::Exited(""));
    scene.happen(Input::Disconnected(VM));
    scene.happen(Input::Resume(cat));
    scene.pass(Span::seconds(3));
    scene.happen(Input::StartFailed(VM, "no disk"));
    let left = Vec::from_iter(scene.broker().mailbox(bob).map(|it| scene.store.text(it.id)));
    assert_eq!(left, ["from here", "no files"]);
}

#[test]
fn the_operator_resumes_a_session_only_where_it_can_run() {
    let (mut scene, ann, bob) = pair();
    scene.connect(LAB);
    let cat = scene.run_in(LAB, "/src/web", Some("cat"));
    for id in [bob, cat] {
        scene.ends(id, Ending::Exited(""));
    }
    scene.happen(Input::Disconnected(LAB));
    assert_eq!(scene.input(Input::Resume(cat)), Err(Refusal::MachineOff(LAB)));
    for id in [ann, bob] {
        scene.happen(Input::Resume(id));
    }
    let lives = [ann, bob, cat].map(|id| scene.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Starting, Life::Ended]);
}

#[test]
fn one_machine_too_many_is_refused_and_changes_nothing() {
    let (mut scene, ..) = pair();
    let mut machines = scene.machines.clone();
    machines.extend([3, 4].map(|id| Machine { id: MachineId(id), ..scene.machines[1].clone() }));
    let setup = Setup { config: scene.config, machines: &machines };
    assert_eq!(scene.input(Input::Configure(setup)), Err(Limit::Machines.into()));
    assert!(scene.broker().machines().eq(&scene.machines));
}

#[test]
fn a_link_that_stays_down_is_told_of_for_each_message_however_far_it_had_come() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    for text in ["unread", "crossing", "ready"] {
        mirror.near.does(ann, send("bob", text));
        if text == "unread" {
            mirror.flow();
        }
    }
    mirror.near.pass(Span::minutes(1));
    mirror.cut();
    let standings = Vec::from_iter(mirror.near.broker().envelopes().map(|it| it.standing));
    assert_eq!(standings, [Standing::Unread, Standing::Crossing, Standing::Ready]);
    mirror.near.pass(almost(NOTICE_PATIENCE));
    assert_eq!(mirror.near.unread(ann), NOTHING);
    mirror.near.pass(NOTICE_PATIENCE);
    assert_eq!(mirror.near.read(ann), vec![format!("note: unread, LinkDown({HOST:?})"); 3]);
}

#[test]
fn a_sender_that_still_waits_hears_of_the_far_host_s_rate() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.far.config.brakes.burst = 1;
    mirror.far.configure();
    mirror.link();
    let [_, second] = ["a", "b"].map(|text| mirror.near.does(ann, send("bob", text)));
    mirror.flow();
    let refusal = Reply::Refused(Refusal::RateLimited(Span::seconds(2)));
    assert_eq!(mirror.near.reply(second), Some(&refusal));
}

#[test]
fn a_new_link_drops_only_the_sessions_that_the_far_host_no_longer_lists() {
    let mut mirror = Mirror::default();
    let ann = mirror.near.run("ann");
    let [bob, cat] = ["bob", "cat"].map(|name| mirror.far.run(name));
    mirror.link();
    mirror.near.does(ann, send("bob", "hello"));
    mirror.flow();
    mirror.cut();
    mirror.far.happen(Input::Archive(cat));
    mirror.link();
    let listed = Vec::from_iter(mirror.near.broker().peers(ann.into()).map(|it| it.original));
    assert_eq!(listed, [Some(bob)]);
    let sender = mirror.far.broker().by_original(HOST, ann).unwrap().id;
    assert_ne!(mirror.far.broker().state(sender), State::Archived);

    // Its own host gives it notices, and tells its own operator.
    mirror.near.pass(NOTICE_PATIENCE);
    assert_eq!(mirror.near.count(|it| matches!(it, Effect::Needs(..))), 0);
}

#[test]
fn a_file_s_name_cannot_lead_out_of_its_folder() {
    for name in [&b""[..], b".", b"..", b"a/b", b"a\0", &[b'x'; 256]] {
        assert!(!parcel::is_name(name), "{name:?}");
    }
    for name in [&b"..."[..], b".ssh", &[b'x'; 255]] {
        assert!(parcel::is_name(name), "{name:?}");
    }
}
