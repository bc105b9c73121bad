//! Many agents start at once, and the guest goes on answering.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::kit::{Team, assert_has, stdout_of, until};

const AGENTS: usize = 24;
/// The guest's bound on launches.
const AT_ONCE: usize = 4;

/// An agent that costs next to nothing.
const STAND_IN: &str = r#"
[agents.cheap]
command = ["sh", "-c", "recado hook idle; exec sleep 600"]
resume = ["sh", "-c", "recado hook idle; exec sleep 600"]
"#;

/// Puts a tmux on the `PATH` that is as slow as a swamped one. While the folder `slow` is there,
/// each attempt to open or list panes leaves a file in it, and waits.
fn install_slow_tmux(team: &Team) {
    let real = stdout_of(team.command("sh").args(["-c", "command -v tmux"]));
    let slow = team.path("slow").display().to_string();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *new-session*|*list-sessions*)\n\
         touch {slow}/$$ 2>/dev/null; while [ -d {slow} ]; do sleep 0.05; done;;\nesac\n\
         exec {real} \"$@\"\n"
    );
    fs::set_permissions(team.write("bin/tmux", &script), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn a_crowd_is_resumed_a_few_at_a_time_and_status_does_not_wait_for_it() {
    let team = Team::with(STAND_IN);
    install_slow_tmux(&team);
    (0..AGENTS).for_each(|_| drop(team.recado(&["run", "cheap"])));
    team.recado(&["stop", "--all"]);
    team.recado(&["restart"]);

    let slow = team.folder("slow");
    let waiting = || fs::read_dir(&slow).unwrap().count();
    let mut resume = team.command("recado");
    let mut resume = resume.args(["resume", "--all"]).stdout(Stdio::null()).spawn().unwrap();
    until("the first launches to reach tmux", || waiting() >= AT_ONCE);
    assert_has!(team.recado(&["status"]), {"live": true, "problems": []});
    assert_eq!(waiting(), AT_ONCE);

    fs::rename(&slow, team.path("quick")).unwrap();
    assert!(resume.wait().unwrap().success());
    assert_eq!(team.tmux(&["list-panes", "-a"]).lines().count(), AGENTS);
}

#[test]
fn status_says_that_the_guest_has_no_host_when_that_is_so() {
    let team = Team::new();
    team.start("web");
    team.recado(&["stop"]);
    fs::remove_file(team.home.stop_marker()).unwrap();
    let problems = team.recado(&["status"])["problems"].to_string();
    assert!(problems.contains("the guest has no host;"), "{problems}");
}
