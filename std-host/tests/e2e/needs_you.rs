//! How the operator learns that a session needs them: `recado needs`, the tmux status line and
//! `notify_command`.

use std::fs;
use std::process::Command;
use std::time::Duration;

use recado_core::limits::QUESTION_TIMEOUT;
use recado_ipc::home::Home;
use recado_testkit::{JsonExt, Team, assert_has, assert_says, poll_for, stdout_of, until};
use serde_json::{Value, json};

use crate::landing::Project;
use crate::stopped_workers::{HOOKS, fail_turn};

/// Waits until the status line of a machine's tmux server lists exactly these names.
#[track_caller]
fn await_line(tmux: impl Fn() -> Command, home: &Home, names: &str) {
    until(&format!("the status line to name {names:?}"), || {
        let mut tmux = tmux();
        tmux.arg("-S").arg(home.tmux_socket()).args(["display", "-p", "#{E:status-right}"]);
        let line = stdout_of(&mut tmux);
        let shown = line.split_once("needs you: ").and_then(|(_, rest)| rest.split_once(" #["));
        shown.map_or("", |(names, _)| names) == names
    });
}

#[track_caller]
fn await_local(team: &Team, names: &str) {
    await_line(|| team.command("tmux"), &team.home, names);
}

#[test]
fn the_status_line_follows_needs_names_and_archiving() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    team.attach(&web);
    api.hook("dialog");
    until("the terminal to show it", || {
        team.user_tmux(&["capture-pane", "-p"]).contains("needs you: @api")
    });
    web.hook("dialog");
    await_local(&team, "@web @api");
    team.recado(&["name", "web", "front"]);
    await_local(&team, "@front @api");
    team.recado(&["archive", "api"]);
    await_local(&team, "@front");
    web.hook("busy");
    await_local(&team, "");
}

#[test]
fn the_status_line_is_right_after_a_restart_of_host_guest_or_tmux() {
    let team = Team::with("[messages]\ninbound = \"hold\"");
    let web = team.start("web");
    let held = team.recado(&["send", "web", "Deploy."]);
    assert_eq!(team.session("web")["needs_you"], "a message is held");
    await_local(&team, "@web");

    for kill in [|team: &Team| team.kill_host(), |team: &Team| team.kill_guest()] {
        team.tmux(&["set", "-g", "@needs", "@stale"]);
        kill(&team);
        await_local(&team, "@web");
        team.await_state("web", "busy");
    }

    team.tmux(&["kill-server"]);
    team.await_state("web", "ended");
    team.recado(&["resume", "--all"]);
    assert_eq!(team.next_agent().id, web.id);
    await_local(&team, "@web");
    team.recado(&["deny", held.text("message_id")]);
    await_local(&team, "");
}

#[test]
fn another_machines_status_line_shows_only_its_own_sessions() {
    let team = Team::new();
    let [lab] = team.machines(["lab"]);
    let (web, api) = (team.start("web"), lab.start("api"));
    web.hook("dialog");
    api.hook("dialog");
    await_local(&team, "@web @api");
    await_line(|| lab.command("tmux"), &lab.home, "@api");
}

#[test]
fn notify_command_gets_plain_arguments_once_for_each_need() {
    let team = Team::new();
    let file = team.path("alerts");
    let script = r#"printf '%s|%s\n' "$1" "$2" >> "$0""#;
    let command = json!(["sh", "-c", script, file, "{session}", "$(id); {reason}"]);
    team.configure(&format!("notify_command = {command}\n[messages]\ninbound = \"hold\""));
    let mut expected = String::new();
    let mut await_alert = |session: &str, reason: &str| {
        expected += &format!("{session}|$(id); {reason}\n");
        let alerts = || fs::read_to_string(&file).unwrap_or_default();
        until("an alert", || alerts().lines().count() >= expected.lines().count());
        assert_eq!(alerts(), expected);
    };
    let [web, api] = team.start_all(["web", "api"]);
    web.hook("dialog");
    await_alert("web", "a dialog is up");
    team.recado(&["send", "api", "Deploy."]);
    await_alert("api", "a message is held");

    // After a restart, old needs are not announced again, but one that arose during the downtime
    // is.
    team.recado(&["stop"]);
    api.hook("dialog");
    team.recado(&["restart"]);
    await_alert("api", "a dialog is up");

    web.hook("busy");
    team.await_state("web", "busy");
    web.hook("dialog");
    await_alert("web", "a dialog is up");
}

#[test]
fn needs_lists_holds_and_landings_and_a_denial_tells_the_agent_why() {
    let project = Project::new("");
    let landing = project.ask(&project.delivered("Add left", "touch left"));
    project.start("api");
    project.recado(&["set", "api", "inbound", "hold"]);
    let held = project.lead.call("send_message", json!({"to": "api", "text": "Deploy."}));
    let held = held.text("message_id");
    assert_has!(project.rows(&["needs"]), [
        {"id": held, "kind": "held", "session": "@api", "detail": "Deploy.", "decidable": true},
        {"id": landing, "kind": "landing", "session": "@lead", "detail": "Add left → main"},
    ]);

    for (id, reason) in [(held, "Not on a Friday."), (&landing, "It has no test.")] {
        project.recado(&["deny", id, "--reason", reason]);
        assert_says(project.lead.receive().text("text"), &[id, reason]);
    }
    assert_has!(project.rows(&["needs"]), []);
}

/// Waits until `recado needs` lists this kind, and returns its row. A question takes the longest.
#[track_caller]
fn await_need(team: &Team, kind: &str) -> Value {
    let find = || team.rows(&["needs"]).into_iter().find(|row| row["kind"] == kind);
    poll_for(2 * Duration::from(QUESTION_TIMEOUT), find).expect("the need to be listed")
}

#[test]
fn needs_lists_a_question_that_has_waited_for_a_minute() {
    let team = Team::new();
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the job");
    let asked = worker.call("ask", json!({"question": "How often?", "timeout_seconds": 0}));
    assert_has!(await_need(&team, "question"), {
        "id": asked["ask_id"], "session_id": worker.id, "detail": "How often?", "decidable": false,
    });

    team.recado(&["answer", asked.text("ask_id"), "Twice."]);
    assert!(team.rows(&["needs"]).iter().all(|row| row["kind"] != "question"));
}

#[test]
fn needs_lists_a_worker_that_an_api_error_has_stopped() {
    let team = Team::with(HOOKS);
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the job");
    fail_turn(&worker, "429 Too Many Requests");
    assert_has!(await_need(&team, "error"), {"session_id": worker.id, "decidable": false});
}

#[test]
fn needs_lists_a_worker_that_stays_idle_after_its_reminder() {
    let team = Team::with("[messages]\nrenotify_after = \"1s\"");
    let lead = team.start("lead");
    let (id, worker) = team.delegate(&lead, "the chore");
    worker.idle();
    worker.await_notices(1);
    worker.inbox();
    team.await_unread(&worker, 0);
    worker.idle();
    assert_has!(await_need(&team, "stalled"), {"id": id, "session_id": worker.id, "detail": "the chore"});
}
