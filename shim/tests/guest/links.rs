//! How the guest forwards calls.

use std::io::Write;
use std::os::unix::net::UnixStream;

use recado_core::wire::{
    self, Answer, Caller, GuestToHost, GuestToShim, HostToGuest, Request, Role, ShimToGuest,
};
use recado_core::{Call, CallId, Span};

use crate::rig::{FrameStream, ONE, Rig, has, waiting_shim};

fn dial(rig: &Rig) -> FrameStream {
    FrameStream::new(UnixStream::connect(rig.home.guest_socket()).unwrap())
}

fn script(rig: &Rig, link: u64) -> FrameStream {
    let mut script = dial(rig);
    let role = Role::Command { terminal: false };
    script.send(&ShimToGuest::Hello { version: wire::VERSION, role, link });
    let welcome = script.next().unwrap();
    assert!(matches!(wire::decode(&welcome).unwrap(), GuestToShim::Welcome { .. }));
    script
}

fn status(number: u32) -> ShimToGuest<'static> {
    ShimToGuest::Call(Request { number, again: false, waited: Span::ZERO, call: Call::Status })
}

fn answer(rig: &mut Rig, link: u64, json: &str) {
    let answer = Answer { json, ..Answer::default() };
    rig.send(&HostToGuest::Answer(Caller::Script, CallId { link, number: 0 }, answer));
}

fn answered(script: &mut FrameStream) -> String {
    match wire::decode(&script.next().unwrap()).unwrap() {
        GuestToShim::Answer(0, answer) => answer.json.into(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_second_guest_names_the_first() {
    let mut rig = Rig::new();
    let second = rig.guest_command().output().unwrap();
    let first = format!("process {}", rig.guest.as_ref().unwrap().id());
    assert!(!second.status.success() && String::from_utf8_lossy(&second.stderr).contains(&first));
    script(&rig, 1).send(&status(0));
    rig.expect(|frame| matches!(frame, GuestToHost::Call { link: 1, .. }).then_some(()));
}

#[test]
fn a_link_that_reconnects_early_is_closed_once_and_before_its_replay() {
    let mut rig = Rig::new();
    let mut old = script(&rig, 7);
    let mut new = script(&rig, 7);
    new.send(&status(0));
    let before = rig.frames_until(|frame| matches!(frame, GuestToHost::Call { .. }));
    assert_eq!(before, ["Closed(Script, 7)"]);
    assert_eq!(old.next(), None);
    answer(&mut rig, 7, "{}");
    assert_eq!(answered(&mut new), "{}");
    assert_eq!(rig.drain(), [""; 0]);

    // A call that is sent just before the connection closes is still forwarded.
    new.send(&status(1));
    drop(new);
    let last = rig.frames_until(|frame| *frame == GuestToHost::Closed(Caller::Script, 7));
    assert!(has(&last, &["Call", "number: 1"]));
}

#[test]
fn a_broken_silent_or_stalled_connection_affects_only_itself() {
    let mut rig = Rig::new();
    let mut silent = dial(&rig);
    let mut broken = dial(&rig);
    broken.0.write_all(&u32::MAX.to_le_bytes()).unwrap();
    let (_deaf, mut good) = (script(&rig, 1), script(&rig, 2));
    let large = "x".repeat(1_000_000);
    (0..40).for_each(|_| answer(&mut rig, 1, &large));
    answer(&mut rig, 2, "mine");
    assert_eq!(answered(&mut good), "mine");
    rig.expect(|frame| (frame == GuestToHost::Closed(Caller::Script, 1)).then_some(()));
    assert_eq!((broken.next(), silent.next()), (None, None));
}

#[test]
fn a_replay_is_orphaned_if_its_turn_ended_while_the_host_was_away() {
    let mut rig = Rig::new();
    rig.start(ONE, "plain");
    rig.inside(ONE, "recado-shim hook idle; recado-shim hook busy");
    rig.inside(ONE, &waiting_shim("/dev/null"));
    let wait = |rig: &mut Rig| {
        rig.expect(|frame| match frame {
            GuestToHost::Call { orphaned, request, .. } => Some((request.again, orphaned)),
            _ => None,
        })
    };
    assert_eq!(wait(&mut rig), (false, false));
    rig.host = None;
    rig.accept();
    assert_eq!(wait(&mut rig), (true, false));

    rig.host = None;
    rig.inside(ONE, "recado-shim hook idle");
    rig.kill_guest();
    assert!(has(&rig.start_guest(), &["Alive", "Idle"]));
    assert_eq!(wait(&mut rig), (true, true));
}
