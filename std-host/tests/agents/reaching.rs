//! Mail arrives whole and in time, whatever the agent is doing and however it is set up.

use std::os::unix::fs::symlink;

use recado_core::Notice;
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::dialect::Program::{self, Claude, Codex, Gemini};
use crate::dialect::Reply;
use crate::gemini;
use crate::kit::{Fields, assert_has};
use crate::stage::{Stage, installed_as};

/// Has a new session of `program` set to work on a request of Claude Code's. Gives the asker, the
/// worker in its turn, and the request's id.
pub fn engage<'a>(stage: &'a Stage, program: Program) -> (Agent<'a>, Agent<'a>, String) {
    if program == Gemini {
        gemini::set_up(stage);
    }
    let (mut lead, mut worker) = (stage.run(Claude, "web"), stage.run(program, "payments"));
    worker.is("idle");
    lead.is_told("have it done");
    let job = json!({"to": "payments", "text": "Do nine steps.", "timeout_seconds": 1});
    let id = lead.call("request", job).text("request_id").to_owned();
    assert_has!(worker.is_woken(), {"kind": "request"});
    (lead, worker, id)
}

/// A steer is seen after the step that is under way, and only then.
pub fn steer(stage: &Stage, program: Program) {
    let (mut lead, mut worker, id) = engage(stage, program);
    let file = format!("{}/README", worker.folder);
    let step =
        || if program == Gemini { Reply::Read(&file) } else { Reply::Sandboxed("echo step") };
    assert!(!worker.tries(step()).contains("[recado]"));
    stage.send(&worker, "By the way.");
    assert!(!worker.tries(step()).contains("[recado]"), "a plain message waits for the turn's end");

    lead.call("steer", json!({"delegation_id": id, "text": "Stop, wrong approach."}));
    let news = worker.tries(step());
    assert!(news.contains(Notice::URGENT) && !news.contains("wrong approach"), "{news}");
    assert!(!worker.tries(step()).contains("[recado]"));
    let inbox = worker.call("read_inbox", json!({}));
    assert_has!(inbox, {"messages": [{"text": "By the way."}, {"text": "Stop, wrong approach."}]});

    // A step that fails has a hook of its own in Claude Code.
    lead.call("cancel", json!({"delegation_id": id}));
    let missing = format!("{}/missing", worker.folder);
    let last = if program == Gemini { step() } else { Reply::Read(&missing) };
    assert!(worker.tries(last).contains(Notice::URGENT));
    assert_has!(only_message(&worker.call("read_inbox", json!({}))), {"kind": "cancel"});
    worker.says("Stopped.");
    lead.says("Cancelled.");
}

/// Codex cuts the middle out of a result that has too many bytes.
pub fn long_inbox(stage: &Stage) {
    let mut web = stage.run(Codex, "web");
    web.is_told("look at your mail");
    let texts: Vec<_> =
        (0..20).map(|number| format!("{number}{}", "請檢查這個檔案。".repeat(160))).collect();
    texts.iter().for_each(|text| stage.send(&web, text));
    let mut seen = Vec::new();
    while seen.len() < texts.len() {
        let inbox = web.call("read_inbox", json!({}));
        assert!(!inbox.list("messages").is_empty(), "only {} arrived", seen.len());
        seen.extend(inbox.list("messages").iter().map(|it| it.text("text").to_owned()));
    }
    assert_eq!(seen, texts);
    web.says("Read.");
}

/// Claude Code drops a prompt at its inbox socket that repeats the last one.
pub fn notices_in_a_row(stage: &Stage) {
    let mut web = stage.run(Claude, "web");
    web.is_told("wait for news");
    web.says("I will.");
    for text in ["One.", "Two.", "Three."] {
        web.is("idle");
        stage.send(&web, text);
        let news = web.listens().join("\n");
        assert!(news.contains("Another Claude session"), "{text} had to be typed: {news}");
        assert_has!(only_message(&web.call("read_inbox", json!({}))), {"text": text});
        web.says("Noted.");
    }
}

/// In plan mode Claude Code asks before any tool that is not marked as only reading.
pub fn plan_mode(stage: &Stage) {
    stage
        .set(Claude, json!({"permissions": {"defaultMode": "plan", "disableAutoMode": "disable"}}));
    let mut web = stage.run(Claude, "web");
    web.shows("plan mode");
    stage.send(&web, "One.");
    assert_has!(web.is_woken(), {"text": "One."});
    web.starts("wait", json!({"timeout_seconds": 600}));
    web.is("waiting");
    stage.send(&web, "Two.");
    assert_has!(only_message(&web.result()), {"text": "Two."});
    web.says("Noted.");
}

/// The person's own settings change the prompt.
pub fn other_prompt(stage: &Stage, program: Program) {
    let sign = if program == Codex {
        stage.set(Codex, json!({"model_reasoning_effort": "ultra"}));
        "»"
    } else {
        gemini::set_up(stage);
        gemini::set(stage, "general", "vimMode", json!(true));
        "[INSERT]"
    };
    let mut agent = stage.run(program, "payments");
    agent.shows(sign);
    stage.send(&agent, "One.");
    agent.receives("One.");
    agent.is("idle");
    if program == Gemini {
        agent.presses("Escape");
        agent.shows("[NORMAL]");
    }
    stage.send(&agent, "Two.");
    agent.receives("Two.");
}

/// OpenCode cancels each call just after it has taken the result.
///
/// It is set up to look like Claude Code to the scripted model: by its API, by its tools' names, and
/// by the way that its prompt names its folder.
pub fn opencode(stage: &Stage) {
    let sandbox = &stage.sandbox;
    symlink(installed_as("opencode"), sandbox.path("bin/opencode")).unwrap();
    let api = json!({"baseURL": format!("{}/v1", stage.model.url), "apiKey": "dummy"});
    let settings = json!({
        "model": "scripted/m",
        "provider": {"scripted": {"npm": "@ai-sdk/anthropic", "options": api, "models": {"m": {}}}},
        "mcp": {"mcp__recado_": {"type": "local", "command": ["recado", "mcp"]}},
    });
    sandbox.write("home/.config/opencode/opencode.json", &settings.to_string());
    sandbox.configure(
        "[agents.opencode]\ncommand = ['opencode', '--prompt', '{prompt}']\n\
         env = { npm_config_offline = 'true', OPENCODE_DISABLE_MODELS_FETCH = '1', \
         OPENCODE_DISABLE_AUTOUPDATE = '1', OPENCODE_DISABLE_DEFAULT_PLUGINS = '1' }",
    );
    let folder = sandbox.repository("notes");
    let folder = folder.to_str().unwrap();
    let prompt = format!("Primary working directory: {folder}");
    sandbox.recado(&[
        "run", "opencode", "--detach", "--name", "notes", "--dir", folder, "--prompt", &prompt,
    ]);
    let mut notes = Agent::new(stage, sandbox.session("notes").text("session_id"));
    notes.listens();

    stage.send(&notes, "Once.");
    assert_has!(only_message(&notes.call("read_inbox", json!({}))), {"text": "Once."});
    assert_has!(notes.call("wait", json!({"timeout_seconds": 3})), {"messages": []});
    assert_has!(notes.call("read_inbox", json!({})), {"messages": []});
    notes.says("Read.");
    sandbox.recado(&["archive", "notes"]);
}
