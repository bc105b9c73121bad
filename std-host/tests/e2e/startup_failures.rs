//! Agents that exit at start-up, such as by rejecting Recado's MCP server. The `agents` suite tests
//! this with the real programs.

use recado_testkit::{JsonExt, Team};
use serde_json::json;

/// Creates a team with the agent profile `picky`, which runs this script.
fn team(script: &str) -> Team {
    Team::with(&format!(
        "[agents.picky]\ncommand = ['sh', '-c', '{script}']\n\
         refusals = [{{ output = 'no servers', advice = 'Ask for an exception.' }}]"
    ))
}

#[test]
fn the_operator_and_the_asker_get_the_cause_and_the_next_step() {
    let team = team("echo Policy: no servers; exit 1");
    let operators = team.recado_fails(&["run", "picky", "--name", "picky"]);
    let web = team.start("web");
    let job = web.call("delegate", json!({"title": "Job", "brief": "Do it.", "tool": "picky"}));
    team.await_status(job.text("delegation_id"), "failed");
    for said in [&operators, web.receive().text("text")] {
        assert!(
            said.contains("Policy: no servers") && said.contains("Ask for an exception."),
            "{said}"
        );
    }
}

#[test]
fn run_fails_for_any_startup_error_but_not_for_a_clean_exit() {
    let said = team("echo No such flag; exit 2").recado_fails(&["run", "picky"]);
    assert!(said.contains("No such flag") && !said.contains("exception"), "{said}");
    team("echo 1.0").recado(&["run", "picky"]);
}

#[test]
fn run_returns_even_if_the_agent_never_reports() {
    assert_eq!(team("sleep 600").recado(&["run", "picky"])["state"], "starting");
}
