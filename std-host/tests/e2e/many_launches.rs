//! The guest stays responsive while many agents start at once.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use recado_testkit::{Team, assert_has, stdout_of, until};

const AGENTS: usize = 24;
/// The guest's limit on concurrent launches.
const CONCURRENT_LAUNCHES: usize = 4;

/// The profile of an agent that uses almost no resources.
const CHEAP_AGENT: &str = r#"
[agents.cheap]
command = ["sh", "-c", "recado hook idle; exec sleep 600"]
resume = ["sh", "-c", "recado hook idle; exec sleep 600"]
"#;

/// Puts a wrapper on the `PATH` that simulates an overloaded tmux. While the folder `slow` exists,
/// each command that opens or lists panes creates a file in it, and blocks.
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
fn many_agents_are_resumed_a_few_at_a_time_without_blocking_status() {
    let team = Team::with(CHEAP_AGENT);
    install_slow_tmux(&team);
    (0..AGENTS).for_each(|_| drop(team.recado(&["run", "cheap"])));
    team.recado(&["stop", "--all"]);
    team.recado(&["restart"]);

    let slow = team.folder("slow");
    let waiting = || fs::read_dir(&slow).unwrap().count();
    let mut resume = team.command("recado");
    let mut resume = resume.args(["resume", "--all"]).stdout(Stdio::null()).spawn().unwrap();
    until("the first launches to reach tmux", || waiting() >= CONCURRENT_LAUNCHES);
    assert_has!(team.recado(&["status"]), {"live": true, "problems": []});
    assert_eq!(waiting(), CONCURRENT_LAUNCHES);

    fs::rename(&slow, team.path("quick")).unwrap();
    assert!(resume.wait().unwrap().success());
    assert_eq!(team.tmux(&["list-panes", "-a"]).lines().count(), AGENTS);
}

#[test]
fn status_reports_a_guest_without_a_host() {
    let team = Team::new();
    team.start("web");
    team.recado(&["stop"]);
    fs::remove_file(team.home.stop_marker()).unwrap();
    let problems = team.recado(&["status"])["problems"].to_string();
    assert!(problems.contains("the guest has no host;"), "{problems}");
}
