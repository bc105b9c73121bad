//! Requests and delegations, from the user's prompt to the end of the exchange.

use std::fs;
use std::path::Path;

use recado_core::Notice;
use recado_testkit::{JsonExt, assert_has, until};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::fixture::Fixture;
use crate::model_api::Program;

/// The user types one prompt, and the reply comes back with no further keystroke.
pub fn requests(fixture: &Fixture) {
    let mut web = fixture.run(Program::Claude, "web");
    let mut payments = fixture.run(Program::Codex, "payments");
    payments.await_state("idle");
    request(fixture, &mut web, &mut payments, "the webhook schema", "{ id, amount, \"é\" }");
    request(fixture, &mut payments, &mut web, "the return URL", "/checkout/done");
    for marker in ["home/claude-hook-ran", "home/codex-hook-ran"] {
        until("the user's own hooks to run too", || fixture.sandbox.path(marker).exists());
    }
}

pub fn request(
    fixture: &Fixture,
    asker: &mut Agent,
    worker: &mut Agent,
    subject: &str,
    reply: &str,
) {
    let (to, text) = (format!("@{}", worker.name), format!("What is {subject}?"));
    asker.prompt(&format!("ask {to} for {subject}"));
    asker.begin("request", json!({"to": to, "text": text, "timeout_seconds": 600}));
    asker.await_state("waiting");
    fixture.crash_point();

    let from = format!("@{}", asker.name);
    assert_has!(worker.read_after_notice(), {"kind": "request", "from": from, "text": text});
    fixture.crash_point();
    worker.call("deliver", json!({"summary": reply}));
    worker.end_turn("Answered.");

    assert_has!(asker.result(), {"replied": true, "reply": reply});
    fixture.crash_point();
    assert_has!(asker.call("read_inbox", json!({})), {"messages": []});
    asker.end_turn(&format!("It is {reply}"));
    asker.await_text(&format!("It is {reply}"));
    worker.await_state("idle");
}

/// A delegation in a worktree, with a question, a report, a delivery, a steer and a second
/// delivery.
pub fn delegation(fixture: &Fixture, asker: Program, delegate: Program) {
    let sandbox = &fixture.sandbox;
    let mut web = fixture.run(asker, "web");
    web.prompt("have somebody add retries");
    let work = json!({"title": "Retries", "brief": "Retry failed calls.", "tool": delegate.name()});
    let started = web.call("delegate", work);
    let (id, branch) = (started.text("delegation_id"), started.text("branch"));
    web.end_turn("Delegated.");
    fixture.crash_point();

    let mut worker = Agent::new(fixture, started.text("child_session"));
    assert_ne!(worker.folder, web.folder);
    assert_eq!(sandbox.git(&worker.folder, &["branch", "--show-current"]), branch);
    worker.expect_text(Notice::BRIEFING);
    let brief = only_message(&worker.call("read_inbox", json!({})));
    assert_has!(brief, {"kind": "brief", "from": "@web", "text": "Retry failed calls."});

    worker.begin("ask", json!({"question": "How often?", "timeout_seconds": 600}));
    let question = web.read_after_notice();
    assert_has!(question, {"kind": "ask", "text": "How often?", "delegation_id": id});
    fixture.crash_point();
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Three times."}));
    assert_has!(worker.result(), {"answered": true, "answer": "Three times."});
    web.end_turn("Answered.");
    web.await_state("idle");

    // A report does not wake its recipient, so one notice covers it and the delivery.
    worker.call("report", json!({"text": "Half way."}));
    fs::write(Path::new(&worker.folder).join("README"), "Calls are retried.\n").unwrap();
    sandbox.git(&worker.folder, &["commit", "--quiet", "--all", "--message=Retry"]);
    worker.call("deliver", json!({"summary": "It retries."}));
    worker.end_turn("Delivered.");
    fixture.crash_point();
    web.expect_text(Notice::TEXT);
    assert_has!(web.call("read_inbox", json!({})), {"messages": [
        {"kind": "report", "text": "Half way."},
        {"kind": "deliver", "text": "It retries.", "branch": branch, "dirty": false},
    ]});

    web.call("steer", json!({"delegation_id": id, "text": "Add jitter."}));
    web.begin("wait", json!({"delegation_id": id, "timeout_seconds": 600}));
    web.await_state("waiting");
    assert_has!(worker.read_after_notice(), {"kind": "steer", "text": "Add jitter."});
    fixture.crash_point();
    worker.call("deliver", json!({"summary": "With jitter."}));
    worker.end_turn("Delivered again.");
    assert_has!(only_message(&web.result()), {"kind": "deliver", "text": "With jitter."});

    let closed = web.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
    assert_has!(closed, {"status": "accepted"});
    web.end_turn("Accepted.");
    worker.await_state("archived");
    until("the delegate's program to end", || {
        let works_there = |pid| fs::read_link(format!("/proc/{pid}/cwd")).ok();
        sandbox.processes().into_iter().filter_map(works_there).all(|cwd| cwd != worker.folder)
    });
    assert_eq!(sandbox.git(&web.folder, &["log", "-1", "--format=%s", branch]), "Retry");
    assert_eq!(sandbox.rows(&["sessions", "--all"]).len(), 2, "one delegate was started");
}
