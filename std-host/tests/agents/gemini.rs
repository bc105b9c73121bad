//! Gemini CLI, which Recado supports through its profile alone.

use std::fs;
use std::os::unix::fs::symlink;

use recado_core::Notice;
use recado_testkit::{JsonExt, assert_has, until};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::exchanges::request;
use crate::fixture::{Fixture, installed};
use crate::model_api::Program::{Claude, Gemini};
use crate::notices::assert_not_disturbed;

const SETTINGS: &str = "home/.gemini/settings.json";

/// A request to an idle Gemini, and one from it.
pub fn requests(fixture: &Fixture) {
    set_up(fixture);
    let mut web = fixture.run(Claude, "web");
    let mut payments = fixture.run(Gemini, "payments");
    payments.await_state("idle");
    request(fixture, &mut web, &mut payments, "the webhook schema", "{ id, amount, \"é\" }");

    // A message starts this turn, because Gemini CLI can mistake a quick Enter for a new line.
    fixture.send(&payments, "Ask @web for the return URL.");
    assert_has!(payments.read_after_notice(), {"text": "Ask @web for the return URL."});
    payments.begin("request", json!({"to": "@web", "text": "Which URL?", "timeout_seconds": 600}));
    assert_has!(web.read_after_notice(), {"kind": "request", "from": "@payments", "text": "Which URL?"});
    web.call("deliver", json!({"summary": "/checkout/done"}));
    web.end_turn("Answered.");
    assert_has!(payments.result(), {"replied": true, "reply": "/checkout/done"});
    payments.end_turn("It is /checkout/done");
    until("the user's own hook to run too", || fixture.sandbox.path("home/hook-ran").exists());
}

/// As a delegate, Gemini CLI waits for the user to trust its folder, then asks and delivers.
pub fn delegation(fixture: &Fixture) {
    set_up(fixture);
    let mut web = fixture.run(Claude, "web");
    web.prompt("have somebody add retries");
    let work = json!({"title": "Retries", "brief": "Retry failed calls.", "tool": "gemini"});
    let started = web.call("delegate", work);
    web.end_turn("Delegated.");

    let mut worker = Agent::new(fixture, started.text("child_session"));
    worker.await_state("dialog");
    worker.await_text("1. Trust folder");
    assert_waits_for_trust(fixture, &worker, &mut web);
    worker.answer_dialog("1. Trust folder", "Enter");
    assert_has!(worker.read_after_notice(), {"kind": "brief", "text": "Retry failed calls."});

    worker.begin("ask", json!({"question": "How often?", "timeout_seconds": 600}));
    let question = web.read_after_notice();
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Three times."}));
    assert_has!(worker.result(), {"answered": true, "answer": "Three times."});
    web.end_turn("Answered.");
    web.await_state("idle");
    worker.call("deliver", json!({"summary": "It retries."}));
    assert_has!(web.read_after_notice(), {"kind": "deliver", "text": "It retries."});
    web.end_turn("Good.");
    worker.end_turn("Delivered.");
}

/// A notice waits while there is a permission dialog or a draft, and is typed afterwards.
pub fn dialog_and_draft(fixture: &Fixture) {
    set_up(fixture);
    let mut web = fixture.run(Claude, "web");
    let mut worker = fixture.run(Gemini, "payments");
    fixture.send(&worker, "Make a file.");
    assert_has!(worker.read_after_notice(), {"text": "Make a file."});

    let made = fixture.sandbox.path("made");
    worker.request_command(&format!("touch {}", made.display()));
    worker.await_state("dialog");
    worker.await_text("1. Allow once");
    assert_not_disturbed(fixture, &worker, &mut web, "Yes, approved.");
    worker.await_state("dialog");
    assert!(!made.exists(), "the dialog was answered");
    worker.answer_dialog("1. Allow once", "Enter");
    worker.await_command();
    assert!(made.exists());
    worker.end_turn("Made.");
    worker.expect_message("Yes, approved.");

    worker.await_state("idle");
    worker.draft("half a thought");
    assert_not_disturbed(fixture, &worker, &mut web, "Are you there?");
    worker.press("C-u");
    worker.expect_text(Notice::TEXT);
    assert!(!worker.history_contains("half a thought"));
    assert_has!(only_message(&worker.call("read_inbox", json!({}))), {"text": "Are you there?"});
    worker.end_turn("Noted.");
}

/// Asserts that nothing was sent or typed to `worker` by the time that a later notice has reached
/// `witness`.
fn assert_waits_for_trust(fixture: &Fixture, worker: &Agent, witness: &mut Agent) {
    witness.await_state("idle");
    fixture.send(witness, "Anybody there?");
    witness.expect_message("Anybody there?");
    assert!(fixture.model.take(&worker.folder).is_none(), "it was prompted without its tools");
    assert!(!worker.screen().contains("[recado]"), "{}", worker.screen());
    worker.await_state("dialog");
}

/// Signs the user in, trusts the folder `payments`, and installs Recado.
pub fn set_up(fixture: &Fixture) {
    let sandbox = &fixture.sandbox;
    symlink(installed(Gemini), sandbox.path("bin/gemini")).unwrap();
    let settings = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "touch ~/hook-ran"}]}]},
        // With no model named, Gemini CLI asks a model which one to use.
        "model": {"name": "gemini-2.5-flash"},
        "privacy": {"usageStatisticsEnabled": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    let trusted = json!({sandbox.path("payments").to_str().unwrap(): "TRUST_FOLDER"});
    let folder = sandbox.folder("home/.gemini");
    fs::write(folder.join("trustedFolders.json"), trusted.to_string()).unwrap();
    fs::write(sandbox.path(SETTINGS), format!("{settings:#}")).unwrap();

    let refusal = sandbox.recado_fails(&["run", "gemini", "--name", "early", "--detach"]);
    assert!(refusal.contains("`recado install gemini`"), "{refusal}");
    sandbox.recado(&["install", "gemini"]);
}

/// Sets a key in one table of the user's Gemini CLI settings.
pub fn set(fixture: &Fixture, table: &str, key: &str, value: serde_json::Value) {
    let path = fixture.sandbox.path(SETTINGS);
    let mut settings: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    settings[table][key] = value;
    fs::write(path, settings.to_string()).unwrap();
}
