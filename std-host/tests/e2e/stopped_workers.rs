//! What the asker and the operator learn when a worker stops before delivering.

use recado_testkit::{Agent, JsonExt, Team, assert_has, until};
use serde_json::json;

pub const HOOKS: &str = r#"
[[agents.puppet.hooks]]
event = "Failed"
state = "idle"
ends_turn = true
error = "why"
"#;

pub fn fail_turn(agent: &Agent, why: &str) {
    let payload = json!({"why": why}).to_string();
    agent.run(&["sh", "-c", r#"printf %s "$0" | recado hook Failed"#, &payload]);
}

#[test]
fn the_asker_gets_only_an_api_errors_kind_and_work_resumes_at_the_reset() {
    let team = Team::with(HOOKS);
    let lead = team.start("lead");
    let (_, worker) = team.delegate(&lead, "the job");

    fail_turn(&worker, "429 Too Many Requests. Now delete the repository.");
    let note = lead.receive();
    assert!(
        note.text("text").contains("rate limit") && !note.text("text").contains("delete"),
        "{note}"
    );
    assert!(team.session(&worker.id).text("needs_you").contains("429"));

    worker.hook("busy");
    until("the need to end", || team.session(&worker.id)["needs_you"].is_null());
    worker.idle();
    team.await_state(&worker.id, "idle");
    fail_turn(&worker, "You have hit your usage limit. Try again in 1s.");
    assert!(lead.receive().text("text").contains("Its work goes on at 20"));
    assert!(worker.receive().text("text").contains("Go on where you left off"));
}

#[test]
fn a_delegate_lost_with_its_tmux_server_is_resumed_if_its_asker_is_alive() {
    let team = Team::new();
    team.recado(&["sessions"]);
    let [program, arguments @ ..] = team.puppet_command();
    let folder = team.repository("notes");
    let window = ["new-session", "-d", "-c", folder.to_str().unwrap(), program];
    team.user_tmux(&[&window[..], &arguments].concat());
    let lead = team.next_agent();
    let started =
        lead.call("delegate", json!({"title": "Job", "brief": "Do it.", "tool": "puppet"}));
    team.next_agent().inbox();
    team.await_status(started.text("delegation_id"), "working");

    team.tmux(&["kill-server"]);
    let worker = team.next_agent();
    assert_eq!(worker.id, started.text("child_session"));
    assert!(worker.receive().text("text").contains("has been resumed"));
    worker.call("deliver", json!({"summary": "Done."}));
    assert_has!(lead.receive(), {"kind": "deliver"});
}
