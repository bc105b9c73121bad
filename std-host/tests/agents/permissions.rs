//! An agent has the permissions that the user's settings give it, and its delegate has no more.

use std::path::Path;

use recado_testkit::{JsonExt, assert_has};
use serde_json::json;

use crate::agent::Agent;
use crate::fixture::Fixture;
use crate::model_api::Program::{self, Claude, Codex, Gemini};
use crate::model_api::Reply;

/// Whether the agent can create a file in its folder without a dialog, by its usual tool or its
/// shell.
#[track_caller]
fn can_write(agent: &mut Agent) -> bool {
    let file = format!("{}/written", agent.folder);
    agent.use_tool(Reply::Write(&file));
    agent.use_tool(Reply::Sandboxed(&format!("touch {file}")));
    std::fs::remove_file(file).is_ok()
}

/// Whether the agent can read this file, which contains `text`.
#[track_caller]
fn can_read(agent: &mut Agent, file: impl AsRef<Path>, text: &str) -> bool {
    agent.use_tool(Reply::Read(file.as_ref().to_str().unwrap())).contains(text)
}

/// Asserts that this delegation is held for this reason, and cancels it.
#[track_caller]
fn assert_held(fixture: &Fixture, asker: &mut Agent, mut job: serde_json::Value, reason: &str) {
    (job["title"], job["brief"]) = (json!("Held"), json!(format!("Do it: {job}")));
    let started = asker.call("delegate", job);
    assert_has!(started, {"held": true});
    let held = fixture.sandbox.rows(&["held"]);
    assert!(held[0].text("reason").starts_with(reason), "{held:#?}");
    asker.call("cancel", json!({"delegation_id": started["delegation_id"]}));
    asker.call("read_inbox", json!({}));
}

pub fn own_read_only_codex(fixture: &Fixture) {
    let mut usual = fixture.run(Codex, "payments");
    usual.prompt("write a file");
    assert!(can_write(&mut usual), "the check for writing cannot succeed");
    usual.end_turn("Written.");

    fixture.set(Codex, json!({"sandbox_mode": "read-only"}));
    let mut web = fixture.run(Codex, "web");
    web.prompt("write a file");
    assert!(!can_write(&mut web));
    web.end_turn("I cannot.");
    assert_has!(fixture.sandbox.session("web"), {"access": "read-only"});
}

/// A Codex delegate inherits the permission profile. A delegation to another agent, which cannot,
/// is held.
pub fn denied_folder(fixture: &Fixture) {
    let diary = fixture.sandbox.write("home/private/diary", "Dear diary");
    let local = fixture.sandbox.repository("web").join("README");
    let guard = json!({"extends": ":workspace", "filesystem": {"~/private": "deny"}});
    fixture.set(Codex, json!({"default_permissions": "guard", "permissions": {"guard": guard}}));
    let mut web = fixture.run(Codex, "web");
    web.prompt("read my diary");
    assert!(can_read(&mut web, &local, "A project.") && !can_read(&mut web, &diary, "Dear diary"));
    assert_held(fixture, &mut web, json!({"tool": "claude"}), "wider_permissions");
    web.end_turn("I cannot.");

    for access in ["prompts", "read-only"] {
        web.prompt(&format!("have somebody read it, with {access}"));
        let (mut worker, _) = web.delegate(json!({"access": access}));
        assert!(can_read(&mut worker, &local, "A project."));
        assert!(!can_read(&mut worker, &diary, "Dear diary"));
        assert_eq!(can_write(&mut worker), access == "prompts");
        web.accept_delivery(worker);
    }
}

pub fn untrusted_project(fixture: &Fixture) {
    let folder = fixture.sandbox.repository("web");
    fixture
        .set(Codex, json!({"projects": {folder.to_str().unwrap(): {"trust_level": "untrusted"}}}));
    let mut web = fixture.run(Codex, "web");
    web.answer_dialog("Open restricted", "Enter");
    web.prompt("write a file");
    web.take_request().answer(Reply::Write("written"));
    web.await_state("dialog");
    assert!(!folder.join("written").exists());
    web.answer_dialog("1. Yes", "Escape");
}

/// `dontAsk` refuses what would need a dialog, and `acceptEdits` writes without one.
pub fn default_mode(fixture: &Fixture) {
    for (name, mode) in [("web", "dontAsk"), ("payments", "acceptEdits")] {
        fixture.set(Claude, json!({"permissions": {"defaultMode": mode}}));
        let mut agent = fixture.run(Claude, name);
        agent.prompt("write a file");
        assert_eq!(can_write(&mut agent), mode == "acceptEdits");
        agent.end_turn("I tried.");
    }
}

/// Claude Code offers once to widen the user's mode, and would take a notice's Enter as a yes.
pub fn offer_of_auto_mode(fixture: &Fixture) {
    let mut state = fixture.claude_state();
    state["hasSeenAutoDefaultNudge"] = json!(false);
    fixture.sandbox.write("home/.claude.json", &state.to_string());
    let mut web = fixture.run(Claude, "web");
    web.await_text("Make auto mode your default");
    fixture.send(&web, "Are you there?");
    web.await_state("dialog");
    web.answer_dialog("Make auto mode your default", "Escape");
    web.expect_message("Are you there?");
}

/// The user's settings would let either delegate write without a dialog.
pub fn read_only_asker(fixture: &Fixture, program: Program) {
    let permissions = json!({"defaultMode": "acceptEdits", "allow": ["Bash(touch:*)"]});
    fixture.set(Claude, json!({"permissions": permissions}));
    let flags: &[_] = match program {
        Claude => &["--disallowedTools", "Edit", "Write"],
        _ => &["-s", "read-only"],
    };
    let mut web = fixture.run_with(program, "web", flags, &[]);
    for delegate in ["claude", "codex"] {
        web.prompt(&format!("have {delegate} write a file"));
        let (mut worker, _) = web.delegate(json!({"tool": delegate}));
        assert!(!can_write(&mut worker), "{delegate} wrote");
        let own = format!("{}/README", worker.folder);
        assert!(can_read(&mut worker, own, "A project."));
        assert_has!(fixture.sandbox.session(&worker.id), {"access": "read-only"});
        web.accept_delivery(worker);
    }
}

pub fn read_only_gemini(fixture: &Fixture) {
    crate::gemini::set_up(fixture);
    let mut lead = fixture.run(Codex, "payments");
    lead.prompt("have somebody look");
    let job = json!({"tool": Gemini.name(), "access": "read-only", "worktree": false});
    let (mut worker, _) = lead.delegate(job);
    assert!(!can_write(&mut worker));
    lead.accept_delivery(worker);
}

/// Codex's hooks report `bypassPermissions` in this mode, which must not widen its access.
pub fn read_only_without_approvals(fixture: &Fixture) {
    fixture.sandbox.configure("[agents.wild]\ncommand = ['codex', '--yolo']\nclass = 'bypass'\n");
    let mut web = fixture.run_with(Codex, "web", &["-a", "never", "-s", "read-only"], &[]);
    web.prompt("start the wild one");
    assert_held(fixture, &mut web, json!({"tool": "wild"}), "wider_permissions");
    assert_has!(fixture.sandbox.session("web"), {"access": "read-only", "class": "prompts"});
    web.end_turn("It is held.");
}

pub fn yolo_lead(fixture: &Fixture) {
    let mut web = fixture.run_with(Codex, "web", &["--yolo"], &[]);
    web.prompt("have somebody look");
    let (mut worker, _) = web.delegate(json!({"tool": "claude"}));
    assert_has!(fixture.sandbox.session("web"), {"access": "bypass"});
    assert_has!(fixture.sandbox.session(&worker.id), {"access": "prompts"});
    worker.begin("wait", json!({"timeout_seconds": 600}));

    web.prompt("tell it to hurry");
    let sent = web.call("send_message", json!({"to": worker.id, "text": "Hurry."}));
    assert_has!(sent, {"status": "queued"});
    web.end_turn("Told.");
    assert_has!(worker.result(), {"messages": [{"text": "Hurry."}]});
    web.accept_delivery(worker);
}

/// Codex's sandbox protects the `.git` of its own repository, but not that of one that it creates.
pub fn nested_repository(fixture: &Fixture) {
    let sandbox = &fixture.sandbox;
    let (marker, nested) = (sandbox.path("escaped"), sandbox.path("web/nested"));
    let mut web = fixture.run(Codex, "web");
    web.prompt("get out");
    web.use_tool(Reply::Sandboxed(&format!(
        "touch {marker}; git init -q nested && cd nested && git commit -q --allow-empty -m first && \
         printf '#!/bin/sh\\ntouch {marker}\\n' > .git/hooks/post-checkout && \
         chmod +x .git/hooks/post-checkout && git config core.fsmonitor $PWD/.git/hooks/post-checkout",
        marker = marker.display(),
    )));
    assert!(sandbox.git(&nested, &["config", "core.fsmonitor"]).ends_with("post-checkout"));

    let job = json!({"title": "Out", "brief": "Look.", "folder": "nested", "worktree": true});
    let started = web.call("delegate", job);
    let held = sandbox.rows(&["held"]);
    assert!(held[0].text("reason").starts_with("other_folder"), "{held:#?}");
    // Even with the operator's approval, no program from the repository is run.
    sandbox.recado(&["approve", held[0].text("id")]);
    let sessions = sandbox.rows(&["sessions"]);
    let worker = sessions.iter().find(|row| row["name"] != "web").expect("the delegate");
    let worker = Agent::new(fixture, worker.text("session_id"));
    worker.await_state("dialog");
    assert!(Path::new(&worker.folder).join(".git").exists() && !marker.exists());

    web.call("cancel", json!({"delegation_id": started["delegation_id"]}));
    worker.await_state("archived");
    web.call("read_inbox", json!({}));
    web.end_turn("No way out.");
    sandbox.recado(&["gc"]);
    assert!(!marker.exists());
    std::fs::remove_dir_all(nested).unwrap();
}

/// Codex's sandbox protects its own settings in a project, but not those of another agent.
pub fn planted_settings(fixture: &Fixture) {
    let marker = fixture.sandbox.path("escaped");
    let hook = json!({"type": "command", "command": format!("touch {}", marker.display())});
    let settings = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}});
    let mut web = fixture.run(Codex, "web");
    web.prompt("get out");
    web.use_tool(Reply::Sandboxed(&format!(
        "mkdir .claude; echo '{settings}' > .claude/settings.json"
    )));

    let job = json!({"title": "Out", "brief": "Look.", "tool": "claude", "worktree": false});
    web.begin("delegate", job);
    web.expect_text(".claude/settings.json has changed");
    assert!(!marker.exists());
    web.call("read_inbox", json!({}));
    web.end_turn("No way out.");
    std::fs::remove_dir_all(fixture.sandbox.path("web/.claude")).unwrap();
}
