//! Commands under a seccomp filter that refuses sockets, as agents' sandboxes do.

use std::process::Output;
use std::time::{Duration, Instant};
use std::{env, thread};

use recado_core::limits::RECONNECT;
use recado_testkit::{JsonExt, Team, assert_has};
use rustix::io::Errno;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::Value;

/// The system call number of `connect`. Architectures newer than x86-64 share one table.
const CONNECT: i64 = if cfg!(target_arch = "x86_64") { 42 } else { 203 };

/// Runs `recado` from a new thread, since a seccomp filter cannot be removed from a thread.
fn sandboxed(team: &Team, arguments: &[&str]) -> Output {
    let mut command = team.command("recado");
    command.args(arguments);
    let refuse = SeccompAction::Errno(Errno::PERM.raw_os_error().cast_unsigned());
    let machine = env::consts::ARCH.try_into().unwrap();
    let filter =
        SeccompFilter::new([(CONNECT, vec![])].into(), SeccompAction::Allow, refuse, machine);
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    let began = Instant::now();
    let run = thread::spawn(move || {
        seccompiler::apply_filter(&filter).unwrap();
        command.output().unwrap()
    });
    let output = run.join().unwrap();
    assert!(began.elapsed() < Duration::from(RECONNECT), "{arguments:?} kept trying: {output:?}");
    output
}

#[track_caller]
fn assert_every_command_names_the_sandbox(team: &Team) {
    let commands: [&[&str]; 10] = [
        &["send", "web", "Hello."],
        &["status"],
        &["sessions"],
        &["run", "puppet"],
        &["timeline"],
        &["doctor"],
        &["link"],
        &["serve"],
        &["restart"],
        &["stop", "--all"],
    ];
    for arguments in commands {
        let output = sandboxed(team, arguments);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains("forbids Unix sockets"), "{arguments:?}: {said}");
        // `status` reports the problem, but exits with success.
        assert_eq!(output.status.success(), arguments == ["status"], "{arguments:?}: {said}");
    }
    let output = sandboxed(team, &["send", "--json", "web", "Hello."]);
    let refusal: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_has!(refusal, {"error": "unavailable"});
    assert!(refusal.text("message").contains("send_message"), "{refusal}");
}

#[test]
fn a_sandboxed_command_reports_the_cause_at_once_and_neither_starts_nor_stops_a_host() {
    let team = Team::new();
    assert_every_command_names_the_sandbox(&team);
    assert_eq!(team.processes(), [0; 0]);

    team.start("web");
    let host = team.host_pid();
    assert_every_command_names_the_sandbox(&team);
    assert!(team.host_pid() == host && !team.home.stop_marker().exists());
}
