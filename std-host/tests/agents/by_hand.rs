//! After `recado install`, an agent that the person opens is a session like any other.

use std::fs;

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::dialect::Program;
use crate::kit::{Fields, assert_has, eventually, until};
use crate::stage::Stage;

/// It joins and is woken, and is itself again when the person resumes it.
pub fn in_own_tmux(stage: &Stage, program: Program) {
    let sandbox = &stage.sandbox;
    sandbox.recado(&["install", program.name()]);
    let mut web = open(stage, program.name());
    assert!(web.name.starts_with("web-"), "{}", web.name);
    web.is("idle");
    stage.send(&web, "The password is quince.");
    web.receives("The password is quince.");
    sandbox.recado(&["name", &web.id, "front"]);
    let conversation = conversation_of(stage, &web);
    web.quits();

    let resume = if program == Program::Claude { "claude --resume" } else { "codex resume" };
    let mut again = open(stage, &format!("{resume} {conversation}"));
    // It has had no prompt yet, and so Codex has named no conversation.
    assert_eq!((&*again.id, &*again.name), (&*web.id, "front"));
    again.is("idle");
    stage.send(&again, "What was the password?");
    assert_has!(again.is_woken(), {"text": "What was the password?"});
    assert!(again.remembers("The password is quince."));
    again.says("Quince.");
    assert_eq!(sandbox.rows(&["sessions", "--all"]).len(), 1);
    again.is("idle");
    uninstall(stage, &again, program);
}

/// Claude Code's inbox socket and turn-end hook need no keys.
pub fn outside_tmux(stage: &Stage) {
    stage.sandbox.recado(&["install", "claude"]);
    // The pane is then only a terminal: nothing tells Recado of it.
    let mut web = open(stage, "env -u TMUX -u TMUX_PANE claude");
    web.is_told("think of a fruit");
    web.says("A quince.");
    web.is("idle");
    assert_has!(stage.sandbox.session(&web.id), {"wakeable": true});
    stage.send(&web, "Think of another.");
    assert_has!(web.is_woken(), {"text": "Think of another."});
    stage.send(&web, "And a third.");
    web.says("A medlar.");
    web.receives("And a third.");
    web.is("idle");
    uninstall(stage, &web, Program::Claude);
}

/// `recado run` brings its own hooks and server, and the installed ones stay out of the way.
pub fn launched_too(stage: &Stage, program: Program) {
    stage.sandbox.recado(&["install", program.name()]);
    let mut web = stage.run(program, "web");
    web.is_told("think of a fruit");
    stage.send(&web, "Think of another.");
    web.says("A quince.");
    assert_has!(web.is_woken(), {"text": "Think of another."});
    assert_has!(stage.sandbox.session(&web.id), {"state": "busy"});
    assert_has!(web.call("list_peers", json!({})), {"peers": []});
    web.says("A medlar.");

    let runs = |pid: &u32| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    until("one shim to be left", || {
        stage.sandbox.processes().iter().filter(|pid| runs(pid).ends_with(b"\0mcp\0")).count() == 1
    });
    web.is("idle");
    uninstall(stage, &web, program);
}

/// A running Claude Code rewrites `.claude.json` now and then, which can undo a change made just then.
pub fn uninstall(stage: &Stage, agent: &Agent, program: Program) {
    if program == Program::Claude {
        agent.quits();
        stage.sandbox.recado(&["archive", &agent.id]);
    }
    stage.sandbox.recado(&["uninstall", program.name()]);
}

/// Types `line` at a shell in the person's own tmux, and gives the session that comes of it.
pub fn open<'a>(stage: &'a Stage, line: &str) -> Agent<'a> {
    let sandbox = &stage.sandbox;
    let folder = Some(sandbox.path("web")).filter(|folder| folder.exists());
    let folder = folder.unwrap_or_else(|| sandbox.repository("web"));
    let place = ["-x", "120", "-y", "40", "-c", folder.to_str().unwrap(), "sh"];
    let pane =
        sandbox.own_tmux(&[&["new-session", "-dP", "-F", "#{pane_id}"], &place[..]].concat());
    sandbox.own_tmux(&["send-keys", "-t", pane.trim(), line, "Enter"]);
    let row = eventually("the agent to join", || {
        sandbox.rows(&["sessions"]).into_iter().find(|row| row["state"] != "ended")
    });
    Agent::new(stage, row.text("session_id")).in_own_pane(pane.trim())
}

fn conversation_of(stage: &Stage, agent: &Agent) -> String {
    eventually("the conversation's id", || {
        let mut files = fs::read_dir(stage.sandbox.path("recado/roster")).ok()?.flatten();
        let file = files.find(|it| it.file_name().to_string_lossy().starts_with(&agent.id))?;
        let record: Value = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
        record["conversation"].as_str().map(str::to_owned)
    })
}
