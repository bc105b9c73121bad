//! What a user sees at a terminal, which a private tmux server simulates.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use recado_testkit::{Team, eventually, stdout_of, until};
use serde_json::Value;

fn terminal(team: &Team, arguments: &[&str]) -> String {
    stdout_of(team.command("tmux").arg("-S").arg(team.path("terminal.sock")).args(arguments))
}

/// Types a line at a new shell, 60 columns wide.
fn enter(team: &Team, line: &str) {
    terminal(team, &["new-session", "-d", "-x", "60", "-y", "24", &format!("{line}; cat")]);
}

/// Waits until the one attached terminal shows this session's window.
fn await_shown(team: &Team, name: &str) {
    until(name, || team.tmux(&["list-clients", "-F", "#{window_name}"]) == name);
}

#[test]
fn run_attaches_at_a_terminal() {
    let team = Team::new();
    team.start("first");
    enter(&team, "recado run puppet --name web");
    team.next_agent();
    await_shown(&team, "web");
}

#[test]
fn attach_resumes_an_ended_session() {
    let team = Team::new();
    let web = team.start("web");
    web.exit(0);
    team.await_state("web", "ended");
    assert!(team.recado_fails(&["attach", "web"]).contains("needs a terminal"));

    enter(&team, "recado attach @Web");
    assert_eq!(team.next_agent().id, web.id);
    await_shown(&team, "web");
}

#[test]
fn attach_resumes_a_lost_session_though_it_has_to_start_the_host() {
    let team = Team::new();
    let web = team.start("web");
    team.recado(&["stop", "--all"]);

    enter(&team, "recado attach web");
    assert_eq!(team.next_agent().id, web.id);
    await_shown(&team, "web");
}

#[test]
fn attach_next_goes_to_the_session_that_needs_the_operator() {
    let team = Team::new();
    let [_, api, _] = team.start_all(["web", "api", "docs"]);
    assert!(team.recado_fails(&["attach", "--next"]).contains("no session needs you"));
    api.hook("dialog");
    team.await_state("api", "dialog");
    assert!(stdout_of(team.command("recado").arg("sessions")).contains("@api needs you: "));

    enter(&team, "recado attach --next");
    await_shown(&team, "api");
}

#[test]
fn a_table_fits_the_terminal_and_escapes_a_title() {
    let team = Team::new();
    let title = format!("\x1b[2J{}", "決済".repeat(40));
    team.run(&["puppet", "--name", "web", "--title", &title]);
    enter(&team, "recado sessions");
    let screen = eventually("the table", || {
        Some(terminal(&team, &["capture-pane", "-p"])).filter(|screen| screen.contains("web"))
    });
    let lines: Vec<_> = screen.trim_end().lines().collect();
    assert!(lines.len() == 2 && lines[0].starts_with("NAME"), "{screen}");
    assert!(lines[1].contains(r"\u{1b}[2J決") && lines[1].contains('…'), "{screen}");
}

#[test]
fn follow_survives_a_killed_and_a_restarted_host() {
    let team = Team::new();
    team.start("web");
    let mut follow = team.command("recado");
    follow.args(["timeline", "--follow", "--json", "--kind", "message"]).stdout(Stdio::piped());
    let mut follow = follow.spawn().unwrap();
    let mut rows = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut relay = |text| {
        team.recado(&["send", "web", text]);
        let row: Value = serde_json::from_str(&rows.next().unwrap().unwrap()).unwrap();
        assert_eq!(row["text"], text);
    };

    relay("one");
    team.kill_host();
    relay("two");
    team.recado(&["restart"]);
    relay("three");
    follow.kill().unwrap();
    follow.wait().unwrap();
}
