//! After `recado install`, an agent that the user opens by hand is a session like any other.

use std::fs;

use recado_testkit::{JsonExt, assert_has, eventually, until};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program;

/// The agent joins and is woken, and keeps its session when the user resumes it.
pub fn in_own_tmux(fixture: &Fixture, program: Program) {
    let sandbox = &fixture.sandbox;
    sandbox.recado(&["install", program.name()]);
    let mut web = open(fixture, program.name());
    assert!(web.name.starts_with("web-"), "{}", web.name);
    web.await_state("idle");
    fixture.send(&web, "The password is quince.");
    web.expect_message("The password is quince.");
    sandbox.recado(&["name", &web.id, "front"]);
    let conversation = conversation_of(fixture, &web);
    web.quit();

    let resume = if program == Program::Claude { "claude --resume" } else { "codex resume" };
    let mut again = open(fixture, &format!("{resume} {conversation}"));
    // Codex reports its conversation only at the first prompt, which has not come yet.
    assert_eq!((&*again.id, &*again.name), (&*web.id, "front"));
    again.await_state("idle");
    fixture.send(&again, "What was the password?");
    assert_has!(again.read_after_notice(), {"text": "What was the password?"});
    assert!(again.history_contains("The password is quince."));
    again.end_turn("Quince.");
    assert_eq!(sandbox.rows(&["sessions", "--all"]).len(), 1);
    again.await_state("idle");
    uninstall(fixture, &again, program);
}

/// Claude Code can be woken without typing, through its inbox socket and its turn-end hook.
pub fn outside_tmux(fixture: &Fixture) {
    fixture.sandbox.recado(&["install", "claude"]);
    // Without these variables, Recado does not know that the terminal is a tmux pane.
    let mut web = open(fixture, "env -u TMUX -u TMUX_PANE claude");
    web.prompt("think of a fruit");
    web.end_turn("A quince.");
    web.await_state("idle");
    assert_has!(fixture.sandbox.session(&web.id), {"wakeable": true});
    fixture.send(&web, "Think of another.");
    assert_has!(web.read_after_notice(), {"text": "Think of another."});
    fixture.send(&web, "And a third.");
    web.end_turn("A medlar.");
    web.expect_message("And a third.");
    web.await_state("idle");
    uninstall(fixture, &web, Program::Claude);
}

/// `recado run` passes its own hooks and server, and the installed ones do not interfere.
pub fn launched_too(fixture: &Fixture, program: Program) {
    fixture.sandbox.recado(&["install", program.name()]);
    let mut web = fixture.run(program, "web");
    web.prompt("think of a fruit");
    fixture.send(&web, "Think of another.");
    web.end_turn("A quince.");
    assert_has!(web.read_after_notice(), {"text": "Think of another."});
    assert_has!(fixture.sandbox.session(&web.id), {"state": "busy"});
    assert_has!(web.call("list_peers", json!({})), {"peers": []});
    web.end_turn("A medlar.");

    let runs = |pid: &u32| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    until("one shim to be left", || {
        fixture.sandbox.processes().iter().filter(|pid| runs(pid).ends_with(b"\0mcp\0")).count()
            == 1
    });
    web.await_state("idle");
    uninstall(fixture, &web, program);
}

/// Uninstalls Recado from the agent. Claude Code is stopped first, because it rewrites
/// `.claude.json` now and then, which could undo the change.
pub fn uninstall(fixture: &Fixture, agent: &Agent, program: Program) {
    if program == Program::Claude {
        agent.quit();
        fixture.sandbox.recado(&["archive", &agent.id]);
    }
    fixture.sandbox.recado(&["uninstall", program.name()]);
}

/// Types `line` at a shell in the user's tmux server, and returns the session that joins.
pub fn open<'a>(fixture: &'a Fixture, line: &str) -> Agent<'a> {
    let sandbox = &fixture.sandbox;
    let folder = Some(sandbox.path("web")).filter(|folder| folder.exists());
    let folder = folder.unwrap_or_else(|| sandbox.repository("web"));
    let place = ["-x", "120", "-y", "40", "-c", folder.to_str().unwrap(), "sh"];
    let pane =
        sandbox.user_tmux(&[&["new-session", "-dP", "-F", "#{pane_id}"], &place[..]].concat());
    sandbox.user_tmux(&["send-keys", "-t", pane.trim(), line, "Enter"]);
    let row = eventually("the agent to join", || {
        sandbox.rows(&["sessions"]).into_iter().find(|row| row["state"] != "ended")
    });
    Agent::new(fixture, row.text("session_id")).in_user_pane(pane.trim())
}

pub fn conversation_of(fixture: &Fixture, agent: &Agent) -> String {
    eventually("the conversation's id", || {
        let mut files = fs::read_dir(fixture.sandbox.path("recado/roster")).ok()?.flatten();
        let file = files.find(|it| it.file_name().to_string_lossy().starts_with(&agent.id))?;
        let record: Value = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
        record["conversation"].as_str().map(str::to_owned)
    })
}
