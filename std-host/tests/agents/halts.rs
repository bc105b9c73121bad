//! The truth about a session that has stopped short: suspended, interrupted, or failed by its API.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::dialect::Program::{self, Claude, Codex, Gemini};
use crate::kit::{Fields, assert_has, eventually, until, within};
use crate::reaching::engage;
use crate::stage::Stage;

/// Waits until the session needs the operator, and gives the reason.
#[track_caller]
fn need(stage: &Stage, agent: &Agent) -> String {
    eventually("a need", || {
        stage.sandbox.session(&agent.id)["needs_you"].as_str().map(str::to_owned)
    })
}

/// The asker is woken by a note that has `text`, and its turn goes on.
#[track_caller]
fn is_told_that(lead: &mut Agent, text: &str) {
    let note = lead.is_woken();
    assert!(note["kind"] == "note" && note.text("text").contains(text), "{note}");
}

/// The worker delivers, and both come to rest.
fn finish(mut lead: Agent, mut worker: Agent) {
    worker.call("deliver", json!({"summary": "Done."}));
    worker.says("Delivered.");
    assert_has!(lead.is_woken(), {"kind": "deliver"});
    lead.says("Good.");
}

/// With no shell above it, Claude Code would wait for `fg` for ever.
pub fn ctrl_z(stage: &Stage) {
    let mut web = stage.run(Claude, "web");
    web.is("idle");
    let is_suspended = |web: &Agent| web.screen().contains("is suspended");
    // It may be continued before this has seen it stop.
    let suspends = |web: &Agent| {
        web.presses("C-z");
        within(Duration::from_secs(3), || is_suspended(web).then_some(()))
    };
    eventually("Ctrl-Z to show", || suspends(&web));
    until("it to go on with no mail waiting", || !is_suspended(&web));

    eventually("Ctrl-Z to show", || suspends(&web));
    stage.send(&web, "Are you there?");
    web.receives("Are you there?");
}

/// A screen that no rule knows is shown as that. Claude Code's status file and socket still serve.
pub fn unknown_screen(stage: &Stage) {
    let mut web = stage.run(Claude, "web");
    web.is_told("say something");
    web.says("Something.");
    web.is("idle");
    web.presses("C-o");
    web.is("unknown");
    assert_has!(stage.sandbox.session(&web.id), {"wakeable": false});
    stage.send(&web, "Are you there?");
    web.receives("Are you there?");
    web.presses("C-o");
}

/// An error needs the operator at once, and the asker learns its cause.
pub fn api_error(stage: &Stage, program: Program) {
    // Otherwise it tries again for minutes.
    stage.set(Claude, json!({"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}));
    let (mut lead, mut worker, id) = engage(stage, program);
    lead.says("Asked.");
    let (status, cause) =
        if program == Gemini { (401, "key or login") } else { (429, "rate limit") };
    worker.takes_turn().refuse(status, json!({"type": "error", "code": status, "message": "no"}));
    is_told_that(&mut lead, cause);
    assert!(need(stage, &worker).contains(cause));

    lead.call("steer", json!({"delegation_id": id, "text": "Try again."}));
    lead.says("Steered.");
    assert_has!(worker.is_woken(), {"kind": "steer"});
    finish(lead, worker);
}

/// Codex names the time of the reset, and does nothing about it.
pub fn usage_limit(stage: &Stage) {
    let (mut lead, mut worker, _) = engage(stage, Codex);
    lead.says("Asked.");
    // It names only the minute, and this one is over.
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 60;
    let limit = json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset});
    worker.takes_turn().refuse(429, limit);
    is_told_that(&mut lead, "usage limit. Its work goes on at");
    lead.says("I will wait.");
    is_told_that(&mut worker, "Go on where you left off");
    finish(lead, worker);
}

/// Gemini CLI reports a usage limit in a dialog.
pub fn usage_limit_dialog(stage: &Stage) {
    let (mut lead, mut worker, id) = engage(stage, Gemini);
    lead.says("Asked.");
    let message = "Quota exceeded. Please retry in 4000s";
    worker
        .takes_turn()
        .refuse(429, json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message}));
    is_told_that(&mut lead, "usage limit");
    worker.is("dialog");
    worker.moves_to("● 2. Stop");
    worker.answers("2. Stop", "Enter");
    worker.is("idle");
    until("the reset to be known", || need(stage, &worker).contains("until 20"));
    // Gemini CLI names the reset only after its dialog, so the asker gets that in a second note.
    let note = only_message(&lead.call("read_inbox", json!({})));
    assert!(note.text("text").contains("Its work goes on at"), "{note}");
    lead.call("cancel", json!({"delegation_id": id}));
    lead.says("Cancelled.");
    stage.sandbox.recado(&["archive", &worker.id]);
}

/// The person's Esc is not undone by a reminder.
pub fn interruption(stage: &Stage, program: Program) {
    let (mut lead, mut worker, id) = engage(stage, program);
    lead.says("Asked.");
    worker.wants_to_run("rm -rf build");
    worker.is("dialog");
    worker.answers(if program == Gemini { "1. Allow" } else { "1. Yes" }, "Escape");
    is_told_that(&mut lead, "the operator interrupted it");

    // The need comes when the reminder would have.
    stage.sandbox.configure("[messages]\nrenotify_after = '1s'");
    assert!(need(stage, &worker).contains("you interrupted it"));
    assert_has!(stage.sandbox.session(&worker.id), {"state": "idle", "unread": 0});
    stage.sandbox.configure("");
    until("the setting to be taken back", || {
        stage.sandbox.session(&worker.id)["needs_you"].is_null()
    });

    lead.call("steer", json!({"delegation_id": id, "text": "Leave that folder."}));
    lead.says("Steered.");
    assert_has!(worker.is_woken(), {"kind": "steer"});
    finish(lead, worker);
}
