//! `recado doctor` reports each fault with its fix, and starts nothing.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::thread;

use recado_core::wire::{GuestToHost, Report};
use recado_core::{Activity, Obstacle, Presence};
use recado_testkit::{JsonExt, Sandbox, Team, assert_has, eventually, stdout_of, until};
use serde_json::{Value, json};

/// Runs `doctor` and returns its findings. Asserts that it fails exactly when a finding has the
/// level `wrong`.
#[track_caller]
fn findings(doctor: &mut Command) -> Vec<Value> {
    let output = doctor.args(["doctor", "--json"]).output().unwrap();
    let all: Vec<Value> = serde_json::from_slice(&output.stdout).expect("a list");
    assert_eq!(output.status.success(), all.iter().all(|it| it["level"] != "wrong"), "{all:#?}");
    assert!(all.iter().all(|it| (it["level"] == "ok") == it["fix"].is_null()), "{all:#?}");
    all
}

fn has_finding(all: &[Value], level: &str, check: &str, finding: &str, fix: &str) -> bool {
    let mut matching = all.iter().filter(|it| it["level"] == level && it["check"] == check);
    matching.any(|it| it.text("finding").contains(finding) && it.text("fix").contains(fix))
}

#[track_caller]
fn assert_wrong(doctor: &mut Command, check: &str, finding: &str, fix: &str) {
    let all = findings(doctor);
    assert!(has_finding(&all, "wrong", check, finding, fix), "{all:#?}");
}

fn write_script(sandbox: &Sandbox, name: &str, line: &str) {
    // A child process writes the file. If this process did, a concurrent fork could hold it open,
    // and running it would fail with ETXTBSY.
    let write = r#"printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod +x "$1""#;
    stdout_of(sandbox.command("sh").args(["-c", write, "sh"]).arg(sandbox.path(name)).arg(line));
}

#[test]
fn a_healthy_installation_passes_and_nothing_is_started() {
    let team = Team::new();
    let printed = stdout_of(team.command("recado").arg("doctor"));
    assert!(printed.contains("it is not running") && printed.contains("stage one"), "{printed}");
    assert!(team.processes().is_empty() && !team.home.store().exists());

    let web = team.start("web");
    web.idle();
    team.await_state("web", "idle");
    let all = findings(&mut team.command("recado"));
    assert!(all.iter().all(|it| it["level"] != "wrong" && it["check"] != "session"), "{all:#?}");
    assert!(web.try_run(&["recado", "doctor"]).stderr.contains("the operator's"));
}

#[test]
fn a_missing_or_old_tmux_and_a_missing_git_are_found() {
    let sandbox = Sandbox::new();
    let bare = || {
        let mut doctor = sandbox.command("recado");
        doctor.env("PATH", sandbox.path("bin"));
        doctor
    };
    assert_wrong(&mut bare(), "tmux", "not on the PATH", "install tmux 3.2");
    assert_wrong(&mut bare(), "git", "not on the PATH", "install git");
    write_script(&sandbox, "bin/tmux", "echo tmux 3.1c");
    assert_wrong(&mut bare(), "tmux", "3.1c is too old", "install tmux 3.2");
    write_script(&sandbox, "bin/git", "echo git version 2.30.2");
    assert_wrong(&mut bare(), "git", "2.30.2 is too old", "install git");
}

#[test]
fn a_long_folder_path_loose_permissions_and_bad_settings_are_found() {
    let sandbox = Sandbox::new();
    let long = sandbox.path("x".repeat(100));
    assert_wrong(
        sandbox.command("recado").env("RECADO_HOME", &long),
        "folder",
        "too long",
        "shorter",
    );
    assert!(!long.exists());

    fs::set_permissions(sandbox.home.path(), Permissions::from_mode(0o755)).unwrap();
    assert_wrong(&mut sandbox.command("recado"), "folder", "755", "chmod 700");
    sandbox.configure("[messages]\n\ninbond = \"hold\"\n");
    assert_wrong(&mut sandbox.command("recado"), "settings", "line 3", "correct");
}

#[test]
fn a_host_that_cannot_start_is_found_with_its_cause() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.home.store(), "Not a database. ".repeat(100)).unwrap();
    sandbox.recado_fails(&["sessions"]);
    assert_wrong(&mut sandbox.command("recado"), "host", "not a database", "recado restart");

    fs::remove_file(sandbox.home.store()).unwrap();
    sandbox.recado(&["restart"]);
    sandbox.recado(&["stop"]);
    assert!(has_finding(
        &findings(&mut sandbox.command("recado")),
        "advice",
        "host",
        "stopped",
        "restart"
    ));
}

#[test]
fn a_host_of_another_version_is_found() {
    let sandbox = Sandbox::new();
    let listener = UnixListener::bind(sandbox.home.operator_socket()).unwrap();
    let host = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).read_line(&mut String::new()).unwrap();
        writeln!(stream, "{}", json!({"Ok": {"version": "0.0.1", "pid": 0}})).unwrap();
    });
    assert_wrong(&mut sandbox.command("recado"), "version", "host is 0.0.1", "recado restart");
    host.join().unwrap();
}

#[test]
fn a_guest_of_another_version_is_found() {
    let team = Team::new();
    let lab = team.machine("lab");
    team.configure(&lab.settings(""));
    let _guest = lab.fake_guest();
    assert_wrong(&mut team.command("recado"), "version", "lab is 0.0.1", "recado-shim");
}

#[test]
fn a_host_whose_executable_was_replaced_is_found_until_a_restart() {
    let sandbox = Sandbox::new();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("recado");
    let install = || fs::hard_link(env!("CARGO_BIN_EXE_recado"), &program).unwrap();
    install();
    stdout_of(sandbox.command(&program).arg("restart"));
    // The portable back end compares times, and knows a process's start only to a second or two.
    until("the replacement to be noticed", || {
        fs::remove_file(&program).unwrap();
        install();
        findings(&mut sandbox.command(&program))
            .iter()
            .any(|it| it.to_string().contains("replaced"))
    });
    assert_wrong(&mut sandbox.command(&program), "version", "replaced", "recado restart");

    stdout_of(sandbox.command(&program).arg("restart"));
    let all = findings(&mut sandbox.command(&program));
    assert_has!(all.iter().find(|it| it["check"] == "version"), {"level": "ok"});
}

#[test]
fn a_session_without_hooks_or_without_a_shim_is_found() {
    let team = Team::with(
        r#"[agents.deaf]
command = ["sleep", "600"]
[agents.toolless]
command = ["sh", "-c", "recado hook idle; sleep 600"]"#,
    );
    team.recado(&["run", "deaf", "--name", "deaf"]);
    team.recado(&["run", "toolless", "--name", "toolless"]);
    let all = eventually("both findings", || {
        let all = findings(&mut team.command("recado"));
        let has_no_hooks =
            has_finding(&all, "advice", "session", "no hook of @deaf", "recado hook idle");
        (has_no_hooks
            && has_finding(&all, "wrong", "session", "@toolless has no shim", "recado mcp"))
        .then_some(all)
    });
    assert!(!has_finding(&all, "advice", "session", "no hook of @toolless", ""), "{all:#?}");
}

#[test]
fn a_session_that_cannot_be_woken_is_found() {
    let team = Team::new();
    let lab = team.machine("lab");
    team.configure(&lab.settings(""));
    let mut guest = lab.fake_guest();
    let session = guest.join("puppet", "/web").unwrap();
    let obstacle = Some(Obstacle::NoRoute);
    let presence = Presence {
        activity: Activity::Idle,
        obstacle,
        class: None,
        shim: true,
        ..Presence::default()
    };
    guest.send(&GuestToHost::Report(session, Report::Alive { launch: 0, presence }));
    until("the finding", || {
        guest.send(&GuestToHost::Pong);
        has_finding(
            &findings(&mut team.command("recado")),
            "advice",
            "session",
            "cannot be woken",
            "tmux",
        )
    });
}

#[test]
fn an_agent_without_recado_in_its_settings_is_found_until_it_is_installed() {
    let sandbox = Sandbox::new();
    let agents = || {
        let mut all = findings(sandbox.command("recado").env("PATH", sandbox.path("bin")));
        all.retain(|it| it["check"] == "agent");
        all
    };
    assert_has!(agents(), []);
    write_script(&sandbox, "bin/claude", "echo 1.0.0");
    assert_has!(agents(), [{"level": "advice", "fix": "run `recado install claude`"}]);
    stdout_of(sandbox.command("recado").args(["install", "claude"]));
    assert_has!(agents(), [{"level": "ok"}]);
}

#[test]
fn an_agent_that_is_newer_than_the_tested_one_or_does_not_answer_gets_advice() {
    let sandbox = Sandbox::new();
    let profiles = recado_profile::built_in();
    let tested = |name: &str| profiles[name].tested_version.clone().unwrap();
    let advice = || {
        let mut all = findings(&mut sandbox.command("recado"));
        assert!(all.iter().all(|it| it["level"] != "wrong"), "{all:#?}");
        all.retain(|it| it.text("finding").contains("tested with"));
        all
    };
    write_script(&sandbox, "bin/claude", &format!("echo '{} (Claude Code)'", tested("claude")));
    // Compared as text, this older version would sort after the tested one.
    write_script(&sandbox, "bin/codex", "echo codex-cli 0.99.0");
    write_script(&sandbox, "bin/gemini", &format!("echo {}", tested("gemini")));
    assert_has!(advice(), []);

    write_script(&sandbox, "bin/claude", "echo '100.0.1-beta.2 (Claude Code)'");
    write_script(&sandbox, "bin/gemini", "sleep 600 & sleep 600");
    let all = advice();
    assert_eq!(all.len(), 2, "{all:#?}");
    let newer = format!("claude 100.0.1 is newer than {}", tested("claude"));
    assert!(has_finding(&all, "advice", "agent", &newer, "upgrade Recado"), "{all:#?}");
    assert!(
        has_finding(&all, "advice", "agent", "does not answer", "gemini --version"),
        "{all:#?}"
    );
    until("all that it started to be ended", || sandbox.processes().is_empty());
}
