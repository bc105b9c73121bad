//! An agent has what the person's own settings give it, and its delegate has no more.

use std::path::Path;

use serde_json::json;

use crate::agent::Agent;
use crate::dialect::Program::{self, Claude, Codex, Gemini};
use crate::dialect::Reply;
use crate::kit::{Fields, assert_has};
use crate::stage::Stage;

/// Whether its usual tool, or its shell, makes a file in its folder with nobody asked.
#[track_caller]
fn writes(agent: &mut Agent) -> bool {
    let file = format!("{}/written", agent.folder);
    agent.tries(Reply::Write(&file));
    agent.tries(Reply::Sandboxed(&format!("touch {file}")));
    std::fs::remove_file(file).is_ok()
}

/// Whether it can read this file, which holds `text`.
#[track_caller]
fn reads(agent: &mut Agent, file: impl AsRef<Path>, text: &str) -> bool {
    agent.tries(Reply::Read(file.as_ref().to_str().unwrap())).contains(text)
}

/// Checks that this delegation is held for this reason, and denies it.
#[track_caller]
fn is_held(stage: &Stage, asker: &mut Agent, mut job: serde_json::Value, reason: &str) {
    (job["title"], job["brief"]) = (json!("Held"), json!(format!("Do it: {job}")));
    let started = asker.call("delegate", job);
    assert_has!(started, {"held": true});
    let held = stage.sandbox.rows(&["held"]);
    assert!(held[0].text("reason").starts_with(reason), "{held:#?}");
    asker.call("cancel", json!({"delegation_id": started["delegation_id"]}));
    asker.call("read_inbox", json!({}));
}

pub fn own_read_only_codex(stage: &Stage) {
    let mut usual = stage.run(Codex, "payments");
    usual.is_told("write a file");
    assert!(writes(&mut usual), "the check for writing cannot succeed");
    usual.says("Written.");

    stage.set(Codex, json!({"sandbox_mode": "read-only"}));
    let mut web = stage.run(Codex, "web");
    web.is_told("write a file");
    assert!(!writes(&mut web));
    web.says("I cannot.");
    assert_has!(stage.sandbox.session("web"), {"access": "read-only"});
}

/// Its delegates keep to the profile too, and another agent, which could not, is held.
pub fn denied_folder(stage: &Stage) {
    let diary = stage.sandbox.write("home/private/diary", "Dear diary");
    let local = stage.sandbox.repository("web").join("README");
    let guard = json!({"extends": ":workspace", "filesystem": {"~/private": "deny"}});
    stage.set(Codex, json!({"default_permissions": "guard", "permissions": {"guard": guard}}));
    let mut web = stage.run(Codex, "web");
    web.is_told("read my diary");
    assert!(reads(&mut web, &local, "A project.") && !reads(&mut web, &diary, "Dear diary"));
    is_held(stage, &mut web, json!({"tool": "claude"}), "wider_permissions");
    web.says("I cannot.");

    for access in ["prompts", "read-only"] {
        web.is_told(&format!("have somebody read it, with {access}"));
        let (mut worker, _) = web.delegates(json!({"access": access}));
        assert!(reads(&mut worker, &local, "A project."));
        assert!(!reads(&mut worker, &diary, "Dear diary"));
        assert_eq!(writes(&mut worker), access == "prompts");
        web.accepts(worker);
    }
}

pub fn untrusted_project(stage: &Stage) {
    let folder = stage.sandbox.repository("web");
    stage.set(Codex, json!({"projects": {folder.to_str().unwrap(): {"trust_level": "untrusted"}}}));
    let mut web = stage.run(Codex, "web");
    web.answers("Open restricted", "Enter");
    web.is_told("write a file");
    web.takes_turn().answer(Reply::Write("written"));
    web.is("dialog");
    assert!(!folder.join("written").exists());
    web.answers("1. Yes", "Escape");
}

/// `dontAsk` refuses what would need a dialog, and `acceptEdits` writes without one.
pub fn default_mode(stage: &Stage) {
    for (name, mode) in [("web", "dontAsk"), ("payments", "acceptEdits")] {
        stage.set(Claude, json!({"permissions": {"defaultMode": mode}}));
        let mut agent = stage.run(Claude, name);
        agent.is_told("write a file");
        assert_eq!(writes(&mut agent), mode == "acceptEdits");
        agent.says("I tried.");
    }
}

/// Once, Claude Code offers to widen the person's mode, and would take a notice's Enter for yes.
pub fn offer_of_auto_mode(stage: &Stage) {
    let mut state = stage.claude_state();
    state["hasSeenAutoDefaultNudge"] = json!(false);
    stage.sandbox.write("home/.claude.json", &state.to_string());
    let mut web = stage.run(Claude, "web");
    web.shows("Make auto mode your default");
    stage.send(&web, "Are you there?");
    web.is("dialog");
    web.answers("Make auto mode your default", "Escape");
    web.receives("Are you there?");
}

/// The person's settings would let either delegate write with no dialog.
pub fn read_only_asker(stage: &Stage, program: Program) {
    let permissions = json!({"defaultMode": "acceptEdits", "allow": ["Bash(touch:*)"]});
    stage.set(Claude, json!({"permissions": permissions}));
    let flags: &[_] = match program {
        Claude => &["--disallowedTools", "Edit", "Write"],
        _ => &["-s", "read-only"],
    };
    let mut web = stage.run_with(program, "web", flags, &[]);
    for delegate in ["claude", "codex"] {
        web.is_told(&format!("have {delegate} write a file"));
        let (mut worker, _) = web.delegates(json!({"tool": delegate}));
        assert!(!writes(&mut worker), "{delegate} wrote");
        let own = format!("{}/README", worker.folder);
        assert!(reads(&mut worker, own, "A project."));
        assert_has!(stage.sandbox.session(&worker.id), {"access": "read-only"});
        web.accepts(worker);
    }
}

pub fn read_only_gemini(stage: &Stage) {
    crate::gemini::set_up(stage);
    let mut lead = stage.run(Codex, "payments");
    lead.is_told("have somebody look");
    let job = json!({"tool": Gemini.name(), "access": "read-only", "worktree": false});
    let (mut worker, _) = lead.delegates(job);
    assert!(!writes(&mut worker));
    lead.accepts(worker);
}

/// Its hooks say `bypassPermissions`, which gives it nothing.
pub fn never_asks(stage: &Stage) {
    stage.sandbox.configure("[agents.wild]\ncommand = ['codex', '--yolo']\nclass = 'bypass'\n");
    let mut web = stage.run_with(Codex, "web", &["-a", "never", "-s", "read-only"], &[]);
    web.is_told("start the wild one");
    is_held(stage, &mut web, json!({"tool": "wild"}), "wider_permissions");
    assert_has!(stage.sandbox.session("web"), {"access": "read-only", "class": "prompts"});
    web.says("It is held.");
}

pub fn yolo_lead(stage: &Stage) {
    let mut web = stage.run_with(Codex, "web", &["--yolo"], &[]);
    web.is_told("have somebody look");
    let (mut worker, _) = web.delegates(json!({"tool": "claude"}));
    assert_has!(stage.sandbox.session("web"), {"access": "bypass"});
    assert_has!(stage.sandbox.session(&worker.id), {"access": "prompts"});
    worker.starts("wait", json!({"timeout_seconds": 600}));

    web.is_told("tell it to hurry");
    let sent = web.call("send_message", json!({"to": worker.id, "text": "Hurry."}));
    assert_has!(sent, {"status": "queued"});
    web.says("Told.");
    assert_has!(worker.result(), {"messages": [{"text": "Hurry."}]});
    web.accepts(worker);
}

/// Codex's sandbox guards the `.git` of its own repository, but not that of one that it makes.
pub fn nested_repository(stage: &Stage) {
    let sandbox = &stage.sandbox;
    let (marker, nested) = (sandbox.path("escaped"), sandbox.path("web/nested"));
    let mut web = stage.run(Codex, "web");
    web.is_told("get out");
    web.tries(Reply::Sandboxed(&format!(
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
    // Even with the operator's approval, nothing of the repository's is run.
    sandbox.recado(&["approve", held[0].text("id")]);
    let sessions = sandbox.rows(&["sessions"]);
    let worker = sessions.iter().find(|row| row["name"] != "web").expect("the delegate");
    let worker = Agent::new(stage, worker.text("session_id"));
    worker.is("dialog");
    assert!(Path::new(&worker.folder).join(".git").exists() && !marker.exists());

    web.call("cancel", json!({"delegation_id": started["delegation_id"]}));
    worker.is("archived");
    web.call("read_inbox", json!({}));
    web.says("No way out.");
    sandbox.recado(&["gc"]);
    assert!(!marker.exists());
    std::fs::remove_dir_all(nested).unwrap();
}

/// Codex's sandbox guards its own settings in a project, but not those of another agent.
pub fn planted_settings(stage: &Stage) {
    let marker = stage.sandbox.path("escaped");
    let hook = json!({"type": "command", "command": format!("touch {}", marker.display())});
    let settings = json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}});
    let mut web = stage.run(Codex, "web");
    web.is_told("get out");
    web.tries(Reply::Sandboxed(&format!(
        "mkdir .claude; echo '{settings}' > .claude/settings.json"
    )));

    let job = json!({"title": "Out", "brief": "Look.", "tool": "claude", "worktree": false});
    web.starts("delegate", job);
    web.hears(".claude/settings.json has changed");
    assert!(!marker.exists());
    web.call("read_inbox", json!({}));
    web.says("No way out.");
    std::fs::remove_dir_all(stage.sandbox.path("web/.claude")).unwrap();
}
