//! Gemini CLI, of which Recado knows only its profile.

use std::fs;
use std::os::unix::fs::symlink;

use recado_core::Notice;
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::dialect::Program::{Claude, Gemini};
use crate::exchanges::request;
use crate::kit::{Fields, assert_has, until};
use crate::stage::{Stage, installed};
use crate::waking::is_left_alone;

const SETTINGS: &str = "home/.gemini/settings.json";

/// A request to an idle Gemini, and one from it.
pub fn requests(stage: &Stage) {
    set_up(stage);
    let mut web = stage.run(Claude, "web");
    let mut payments = stage.run(Gemini, "payments");
    payments.is("idle");
    request(stage, &mut web, &mut payments, "the webhook schema", "{ id, amount, \"é\" }");

    // A message starts this turn, because Gemini can take a person's quick Enter for a new line.
    stage.send(&payments, "Ask @web for the return URL.");
    assert_has!(payments.is_woken(), {"text": "Ask @web for the return URL."});
    payments.starts("request", json!({"to": "@web", "text": "Which URL?", "timeout_seconds": 600}));
    assert_has!(web.is_woken(), {"kind": "request", "from": "@payments", "text": "Which URL?"});
    web.call("deliver", json!({"summary": "/checkout/done"}));
    web.says("Answered.");
    assert_has!(payments.result(), {"replied": true, "reply": "/checkout/done"});
    payments.says("It is /checkout/done");
    until("the person's own hook to run too", || stage.sandbox.path("home/hook-ran").exists());
}

/// As a delegate it waits for the person's trust, asks and delivers.
pub fn delegation(stage: &Stage) {
    set_up(stage);
    let mut web = stage.run(Claude, "web");
    web.is_told("have somebody add retries");
    let work = json!({"title": "Retries", "brief": "Retry failed calls.", "tool": "gemini"});
    let started = web.call("delegate", work);
    web.says("Delegated.");

    let mut worker = Agent::new(stage, started.text("child_session"));
    worker.is("dialog");
    worker.shows("1. Trust folder");
    is_waiting_for_trust(stage, &worker, &mut web);
    worker.answers("1. Trust folder", "Enter");
    assert_has!(worker.is_woken(), {"kind": "brief", "text": "Retry failed calls."});

    worker.starts("ask", json!({"question": "How often?", "timeout_seconds": 600}));
    let question = web.is_woken();
    web.call("answer", json!({"ask_id": question["ask_id"], "text": "Three times."}));
    assert_has!(worker.result(), {"answered": true, "answer": "Three times."});
    web.says("Answered.");
    web.is("idle");
    worker.call("deliver", json!({"summary": "It retries."}));
    assert_has!(web.is_woken(), {"kind": "deliver", "text": "It retries."});
    web.says("Good.");
    worker.says("Delivered.");
}

/// A notice waits for a permission dialog and for a draft, and comes afterwards.
pub fn dialog_and_draft(stage: &Stage) {
    set_up(stage);
    let mut web = stage.run(Claude, "web");
    let mut worker = stage.run(Gemini, "payments");
    stage.send(&worker, "Make a file.");
    assert_has!(worker.is_woken(), {"text": "Make a file."});

    let made = stage.sandbox.path("made");
    worker.wants_to_run(&format!("touch {}", made.display()));
    worker.is("dialog");
    worker.shows("1. Allow once");
    is_left_alone(stage, &worker, &mut web, "Yes, approved.");
    worker.is("dialog");
    assert!(!made.exists(), "the dialog was answered");
    worker.answers("1. Allow once", "Enter");
    worker.has_run_it();
    assert!(made.exists());
    worker.says("Made.");
    worker.receives("Yes, approved.");

    worker.is("idle");
    worker.drafts("half a thought");
    is_left_alone(stage, &worker, &mut web, "Are you there?");
    worker.presses("C-u");
    worker.hears(Notice::TEXT);
    assert!(!worker.remembers("half a thought"));
    assert_has!(only_message(&worker.call("read_inbox", json!({}))), {"text": "Are you there?"});
    worker.says("Noted.");
}

/// A message brings it back with its history after its pane was closed.
pub fn resume(stage: &Stage) {
    set_up(stage);
    let mut payments = stage.run(Gemini, "payments");
    stage.send(&payments, "The password is quince.");
    payments.receives("The password is quince.");
    payments.is("idle");
    stage.sandbox.tmux(&["kill-pane", "-t", &stage.sandbox.pane("payments")]);
    payments.is("ended");

    stage.send(&payments, "What was the password?");
    assert_has!(payments.is_woken(), {"text": "What was the password?"});
    assert!(payments.remembers("The password is quince."));
    payments.says("Quince.");
}

/// By the time that a later notice has reached `witness`, nothing was sent or typed to `worker`.
fn is_waiting_for_trust(stage: &Stage, worker: &Agent, witness: &mut Agent) {
    witness.is("idle");
    stage.send(witness, "Anybody there?");
    witness.receives("Anybody there?");
    assert!(stage.model.take(&worker.folder).is_none(), "it was prompted without its tools");
    assert!(!worker.screen().contains("[recado]"), "{}", worker.screen());
    worker.is("dialog");
}

/// Signs the person in, trusts `payments`, and installs Recado.
pub fn set_up(stage: &Stage) {
    let sandbox = &stage.sandbox;
    symlink(installed(Gemini), sandbox.path("bin/gemini")).unwrap();
    let settings = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "touch ~/hook-ran"}]}]},
        // With none named, it asks a model which model to use.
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

/// The person sets a key in one table of its settings.
pub fn set(stage: &Stage, table: &str, key: &str, value: serde_json::Value) {
    let path = stage.sandbox.path(SETTINGS);
    let mut settings: serde_json::Value =
        serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    settings[table][key] = value;
    fs::write(path, settings.to_string()).unwrap();
}
