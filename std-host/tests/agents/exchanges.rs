//! Requests and delegations, from the person's prompt to the end of the exchange.

use std::fs;
use std::path::Path;

use recado_core::Notice;
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::dialect::Program;
use crate::kit::{Fields, assert_has, until};
use crate::stage::Stage;

/// The person types one prompt, and the answer comes back with no further keystroke.
pub fn requests(stage: &Stage) {
    let mut web = stage.run(Program::Claude, "web");
    let mut payments = stage.run(Program::Codex, "payments");
    payments.is("idle");
    request(stage, &mut web, &mut payments, "the webhook schema", "{ id, amount, \"é\" }");
    request(stage, &mut payments, &mut web, "the return URL", "/checkout/done");
    for sign in ["home/claude-hook-ran", "home/codex-hook-ran"] {
        until("the person's own hooks to run too", || stage.sandbox.path(sign).exists());
    }
}

pub fn request(stage: &Stage, asker: &mut Agent, worker: &mut Agent, subject: &str, reply: &str) {
    let (to, text) = (format!("@{}", worker.name), format!("What is {subject}?"));
    asker.is_told(&format!("ask {to} for {subject}"));
    asker.starts("request", json!({"to": to, "text": text, "timeout_seconds": 600}));
    asker.is("waiting");
    stage.crash();

    let from = format!("@{}", asker.name);
    assert_has!(worker.is_woken(), {"kind": "request", "from": from, "text": text});
    stage.crash();
    worker.call("deliver", json!({"summary": reply}));
    worker.says("Answered.");

    assert_has!(asker.result(), {"replied": true, "reply": reply});
    stage.crash();
    assert_has!(asker.call("read_inbox", json!({})), {"messages": []});
    asker.says(&format!("It is {reply}"));
    asker.shows(&format!("It is {reply}"));
    worker.is("idle");
}

/// Work in a worktree, with a question, a report, a delivery, a steer and a second delivery.
pub fn delegation(stage: &Stage, asker: Program, delegate: Program) {
    let sandbox = &stage.sandbox;
    let mut web = stage.run(asker, "web");
    web.is_told("have somebody add retries");
    let work = json!({"title": "Retries", "brief": "Retry failed calls.", "tool": delegate.name()});
    let started = web.call("delegate", work);
    let (id, branch) = (started.text("delegation_id"), started.text("branch"));
    web.says("Delegated.");
    stage.crash();

    let mut worker = Agent::new(stage, started.text("child_session"));
    assert_ne!(worker.folder, web.folder);
    assert_eq!(sandbox.git(&worker.folder, &["branch", "--show-current"]), branch);
    worker.hears(Notice::BRIEFING);
    let brief = only_message(&worker.call("read_inbox", json!({})));
    assert_has!(brief, {"kind": "brief", "from": "@web", "text": "Retry failed calls."});

    worker.starts("ask", json!({"question": "How often?", "timeout_seconds": 600}));
    let question = web.is_woken();
    assert_has!(question, {"kind": "ask", "text": "How often?", "delegation_id": id});
    stage.crash();
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Three times."}));
    assert_has!(worker.result(), {"answered": true, "answer": "Three times."});
    web.says("Answered.");
    web.is("idle");

    // A report wakes nobody, so one notice brings it and the delivery.
    worker.call("report", json!({"text": "Half way."}));
    fs::write(Path::new(&worker.folder).join("README"), "Calls are retried.\n").unwrap();
    sandbox.git(&worker.folder, &["commit", "--quiet", "--all", "--message=Retry"]);
    worker.call("deliver", json!({"summary": "It retries."}));
    worker.says("Delivered.");
    stage.crash();
    web.hears(Notice::TEXT);
    assert_has!(web.call("read_inbox", json!({})), {"messages": [
        {"kind": "report", "text": "Half way."},
        {"kind": "deliver", "text": "It retries.", "branch": branch, "dirty": false},
    ]});

    web.call("steer", json!({"delegation_id": id, "text": "Add jitter."}));
    web.starts("wait", json!({"delegation_id": id, "timeout_seconds": 600}));
    web.is("waiting");
    assert_has!(worker.is_woken(), {"kind": "steer", "text": "Add jitter."});
    stage.crash();
    worker.call("deliver", json!({"summary": "With jitter."}));
    worker.says("Delivered again.");
    assert_has!(only_message(&web.result()), {"kind": "deliver", "text": "With jitter."});

    let closed = web.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
    assert_has!(closed, {"status": "accepted"});
    web.says("Accepted.");
    worker.is("archived");
    until("the delegate's program to end", || {
        let works_there = |pid| fs::read_link(format!("/proc/{pid}/cwd")).ok();
        sandbox.processes().into_iter().filter_map(works_there).all(|cwd| cwd != worker.folder)
    });
    assert_eq!(sandbox.git(&web.folder, &["log", "-1", "--format=%s", branch]), "Retry");
    assert_eq!(sandbox.rows(&["sessions", "--all"]).len(), 2, "one delegate was started");
}
