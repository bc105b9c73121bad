//! Machines that stay off, copies that never begin, and links that stay down.

use recado_core::limits::NOTICE_TIMEOUT;
use recado_core::wire::Ending;
use recado_core::{
    Cause, Effect, Input, Life, Limit, Machine, MachineId, MessageState, Refusal, Reply, Setup,
    Span, State, transfer,
};
use recado_proptests::tool::*;
use recado_proptests::{HOST, LAB, Mirror, VM};

use crate::{INSTANT, NOTHING, almost, pair, pair_on_two_machines};

#[test]
fn files_wait_ten_minutes_for_their_machine() {
    let (mut host, ann, _) = pair_on_two_machines();
    host.call_ok(ann, send_file("bob", "log"));
    host.apply(Input::Disconnected(VM));
    host.screened(host.screenings()[0], false);
    host.pass(almost(NOTICE_TIMEOUT));
    assert_eq!(host.unread(ann), NOTHING);
    host.pass(INSTANT);
    let cause = Cause::Refused(Refusal::MachineOff(VM));
    assert_eq!(host.read(ann), [format!("note: not sent, {cause:?}")]);
}

#[test]
fn a_failed_start_spares_what_does_not_need_that_machine_yet() {
    let (mut host, ann, bob) = pair_on_two_machines();
    let cat = host.run_in(VM, "/src/web", Some("cat"));
    host.screening = None;
    host.call_ok(ann, send_file("bob", "from here"));
    host.call_ok(cat, send("bob", "no files"));
    host.call_ok(cat, send_file("bob", "from there"));
    host.ends(cat, Ending::Exited(""));
    host.apply(Input::Disconnected(VM));
    host.apply(Input::Resume(cat));
    host.pass(Span::seconds(3));
    host.apply(Input::StartFailed(VM, "no disk"));
    let left = Vec::from_iter(host.broker().mailbox(bob).map(|it| host.store.text(it.id)));
    assert_eq!(left, ["from here", "no files"]);
}

#[test]
fn the_operator_resumes_a_session_only_where_it_can_run() {
    let (mut host, ann, bob) = pair();
    host.connect(LAB);
    let cat = host.run_in(LAB, "/src/web", Some("cat"));
    for id in [bob, cat] {
        host.ends(id, Ending::Exited(""));
    }
    host.apply(Input::Disconnected(LAB));
    assert_eq!(host.input(Input::Resume(cat)), Err(Refusal::MachineOff(LAB)));
    for id in [ann, bob] {
        host.apply(Input::Resume(id));
    }
    let lives = [ann, bob, cat].map(|id| host.session(id).life);
    assert_eq!(lives, [Life::Running, Life::Starting, Life::Ended]);
}

#[test]
fn one_machine_too_many_is_refused_and_changes_nothing() {
    let (mut host, ..) = pair();
    let mut machines = host.machines.clone();
    machines.extend([3, 4].map(|id| Machine { id: MachineId(id), ..host.machines[1].clone() }));
    let setup = Setup { config: host.config, machines: &machines };
    assert_eq!(host.input(Input::Configure(setup)), Err(Limit::Machines.into()));
    assert!(host.broker().machines().eq(&host.machines));
}

#[test]
fn a_link_that_stays_down_is_reported_for_each_message_in_any_state() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.link();
    for text in ["unread", "crossing", "ready"] {
        mirror.near.call_ok(ann, send("bob", text));
        if text == "unread" {
            mirror.flow();
        }
    }
    mirror.near.pass(Span::minutes(1));
    mirror.cut();
    let states = Vec::from_iter(mirror.near.broker().envelopes().map(|it| it.state));
    assert_eq!(states, [MessageState::Unread, MessageState::Forwarding, MessageState::Ready]);
    mirror.near.pass(almost(NOTICE_TIMEOUT));
    assert_eq!(mirror.near.unread(ann), NOTHING);
    mirror.near.pass(NOTICE_TIMEOUT);
    assert_eq!(mirror.near.read(ann), vec![format!("note: unread, LinkDown({HOST:?})"); 3]);
}

#[test]
fn a_sender_that_still_waits_hears_of_the_far_hosts_rate() {
    let mut mirror = Mirror::default();
    let (ann, _) = (mirror.near.run("ann"), mirror.far.run("bob"));
    mirror.far.config.brakes.burst = 1;
    mirror.far.configure();
    mirror.link();
    let [_, second] = ["a", "b"].map(|text| mirror.near.call_ok(ann, send("bob", text)));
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
    mirror.near.call_ok(ann, send("bob", "hello"));
    mirror.flow();
    mirror.cut();
    mirror.far.apply(Input::Archive(cat));
    mirror.link();
    let listed = Vec::from_iter(mirror.near.broker().peers(ann.into()).map(|it| it.remote_id));
    assert_eq!(listed, [Some(bob)]);
    let sender = mirror.far.broker().proxy_of(HOST, ann).unwrap().id;
    assert_ne!(mirror.far.broker().state(sender), State::Archived);

    // A proxy's own host gives it notices, and tells its own operator.
    mirror.near.pass(NOTICE_TIMEOUT);
    assert_eq!(mirror.near.count(|it| matches!(it, Effect::Needs(..))), 0);
}

#[test]
fn a_files_name_cannot_lead_out_of_its_folder() {
    for name in [&b""[..], b".", b"..", b"a/b", b"a\0", &[b'x'; 256]] {
        assert!(!transfer::is_name(name), "{name:?}");
    }
    for name in [&b"..."[..], b".ssh", &[b'x'; 255]] {
        assert!(transfer::is_name(name), "{name:?}");
    }
}
