//! Mail arrives whole and in time, whatever the agent is doing and however it is set up.

use recado_core::Notice;
use recado_testkit::{JsonExt, assert_has};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::fixture::Fixture;
use crate::gemini;
use crate::model_api::Program::{self, Claude, Codex, Gemini};
use crate::model_api::Reply;

/// Starts `program` as a worker on a request from Claude Code. Returns the asker, the worker in the
/// middle of its turn, and the request's id.
pub fn start_request<'a>(fixture: &'a Fixture, program: Program) -> (Agent<'a>, Agent<'a>, String) {
    fixture.set_up(program);
    let (mut lead, mut worker) = (fixture.run(Claude, "web"), fixture.run(program, "payments"));
    worker.await_state("idle");
    lead.prompt("have it done");
    let job = json!({"to": "payments", "text": "Do nine steps.", "timeout_seconds": 1});
    let id = lead.call("request", job).text("request_id").to_owned();
    assert_has!(worker.read_after_notice(), {"kind": "request"});
    (lead, worker, id)
}

/// A steer is announced once, after the tool call that is in progress.
pub fn steer(fixture: &Fixture, program: Program) {
    let (mut lead, mut worker, id) = start_request(fixture, program);
    let file = format!("{}/README", worker.folder);
    let has_sandbox = matches!(program, Claude | Codex);
    let step = || if has_sandbox { Reply::Sandboxed("echo step") } else { Reply::Read(&file) };
    assert!(!worker.use_tool(step()).contains("[recado]"));
    fixture.send(&worker, "By the way.");
    assert!(
        !worker.use_tool(step()).contains("[recado]"),
        "a plain message waits for the turn's end"
    );

    lead.call("steer", json!({"delegation_id": id, "text": "Stop, wrong approach."}));
    let new_text = worker.use_tool(step());
    assert!(
        new_text.contains(Notice::URGENT) && !new_text.contains("wrong approach"),
        "{new_text}"
    );
    assert!(!worker.use_tool(step()).contains("[recado]"));
    let inbox = worker.call("read_inbox", json!({}));
    assert_has!(inbox, {"messages": [{"text": "By the way."}, {"text": "Stop, wrong approach."}]});

    // Claude Code fires a different hook for a tool call that fails.
    lead.call("cancel", json!({"delegation_id": id}));
    let missing = format!("{}/missing", worker.folder);
    let last = if has_sandbox { Reply::Read(&missing) } else { step() };
    assert!(worker.use_tool(last).contains(Notice::URGENT));
    assert_has!(only_message(&worker.call("read_inbox", json!({}))), {"kind": "cancel"});
    worker.end_turn("Stopped.");
    lead.end_turn("Cancelled.");
}

/// Codex removes the middle of a tool result that has too many bytes.
pub fn long_inbox(fixture: &Fixture) {
    let mut web = fixture.run(Codex, "web");
    web.prompt("look at your mail");
    let texts: Vec<_> =
        (0..20).map(|number| format!("{number}{}", "請檢查這個檔案。".repeat(160))).collect();
    texts.iter().for_each(|text| fixture.send(&web, text));
    let mut seen = Vec::new();
    while seen.len() < texts.len() {
        let inbox = web.call("read_inbox", json!({}));
        assert!(!inbox.list("messages").is_empty(), "only {} arrived", seen.len());
        seen.extend(inbox.list("messages").iter().map(|it| it.text("text").to_owned()));
    }
    assert_eq!(seen, texts);
    web.end_turn("Read.");
}

/// Claude Code's inbox socket drops a prompt that repeats the previous one.
pub fn notices_in_a_row(fixture: &Fixture) {
    let mut web = fixture.run(Claude, "web");
    web.prompt("wait for news");
    web.end_turn("I will.");
    for text in ["One.", "Two.", "Three."] {
        web.await_state("idle");
        fixture.send(&web, text);
        let new_text = web.next_request().join("\n");
        assert!(new_text.contains("Another Claude session"), "{text} had to be typed: {new_text}");
        assert_has!(only_message(&web.call("read_inbox", json!({}))), {"text": text});
        web.end_turn("Noted.");
    }
}

/// In plan mode, Claude Code asks before using any tool that is not marked as read-only.
pub fn plan_mode(fixture: &Fixture) {
    fixture
        .set(Claude, json!({"permissions": {"defaultMode": "plan", "disableAutoMode": "disable"}}));
    let mut web = fixture.run(Claude, "web");
    web.await_text("plan mode");
    fixture.send(&web, "One.");
    assert_has!(web.read_after_notice(), {"text": "One."});
    web.begin("wait", json!({"timeout_seconds": 600}));
    web.await_state("waiting");
    fixture.send(&web, "Two.");
    assert_has!(only_message(&web.result()), {"text": "Two."});
    web.end_turn("Noted.");
}

/// The user's settings change how the prompt looks on the screen.
pub fn other_prompt(fixture: &Fixture, program: Program) {
    let marker = if program == Codex {
        fixture.set(Codex, json!({"model_reasoning_effort": "ultra"}));
        "»"
    } else {
        gemini::set_up(fixture);
        gemini::set(fixture, "general", "vimMode", json!(true));
        "[INSERT]"
    };
    let mut agent = fixture.run(program, "payments");
    agent.await_text(marker);
    fixture.send(&agent, "One.");
    agent.expect_message("One.");
    agent.await_state("idle");
    if program == Gemini {
        agent.press("Escape");
        agent.await_text("[NORMAL]");
    }
    fixture.send(&agent, "Two.");
    agent.expect_message("Two.");
}
