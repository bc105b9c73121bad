//! Recado reports the true state of a session that is suspended, interrupted, or stopped by an API
//! error.

use std::time::{Duration, SystemTime};

use recado_testkit::{JsonExt, assert_has, eventually, poll_for, until};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::chat_agents::dialog_text;
use crate::delivery::start_request;
use crate::fixture::Fixture;
use crate::model_api::Program::{self, Claude, Codex, Gemini};

/// Waits until the session needs the operator, and returns the reason.
#[track_caller]
fn await_need(fixture: &Fixture, agent: &Agent) -> String {
    eventually("a need", || {
        fixture.sandbox.session(&agent.id)["needs_you"].as_str().map(str::to_owned)
    })
}

/// Expects the agent to be woken by a note that contains `text`. Its turn stays open.
#[track_caller]
fn expect_note(lead: &mut Agent, text: &str) {
    let note = lead.read_after_notice();
    assert!(note["kind"] == "note" && note.text("text").contains(text), "{note}");
}

/// Makes the worker deliver, and both agents end their turns.
fn finish(mut lead: Agent, mut worker: Agent) {
    worker.call("deliver", json!({"summary": "Done."}));
    worker.end_turn("Delivered.");
    assert_has!(lead.read_after_notice(), {"kind": "deliver"});
    lead.end_turn("Good.");
}

/// No shell is there to run `fg`, so without Recado's help Claude Code would stay suspended for
/// ever.
pub fn ctrl_z(fixture: &Fixture) {
    let mut web = fixture.run(Claude, "web");
    web.await_state("idle");
    let is_suspended = |web: &Agent| web.screen().contains("is suspended");
    // Recado may continue the process before the test sees it suspended, so this can take several
    // tries.
    let suspends = |web: &Agent| {
        web.press("C-z");
        poll_for(Duration::from_secs(3), || is_suspended(web).then_some(()))
    };
    eventually("Ctrl-Z to show", || suspends(&web));
    until("it to go on with no mail waiting", || !is_suspended(&web));

    eventually("Ctrl-Z to show", || suspends(&web));
    fixture.send(&web, "Are you there?");
    web.expect_message("Are you there?");
}

/// A screen that matches no rule gives the state `unknown`. Claude Code can still be woken, through
/// its status file and socket.
pub fn unknown_screen(fixture: &Fixture) {
    let mut web = fixture.run(Claude, "web");
    web.prompt("say something");
    web.end_turn("Something.");
    web.await_state("idle");
    web.press("C-o");
    web.await_state("unknown");
    assert_has!(fixture.sandbox.session(&web.id), {"wakeable": false});
    fixture.send(&web, "Are you there?");
    web.expect_message("Are you there?");
    web.press("C-o");
}

/// An API error alerts the operator at once, and the asker learns its cause.
pub fn api_error(fixture: &Fixture, program: Program) {
    // Otherwise Claude Code retries for minutes.
    fixture.set(Claude, json!({"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}));
    let (mut lead, mut worker, id) = start_request(fixture, program);
    lead.end_turn("Asked.");
    let (status, cause) =
        if matches!(program, Claude | Codex) { (429, "rate limit") } else { (401, "key or login") };
    let error = json!({"type": "error", "code": status, "message": "no"});
    worker.take_request().refuse(status, error.clone());
    until("the agent to stop retrying", || {
        fixture
            .model
            .take(&worker.folder)
            .into_iter()
            .for_each(|it| it.refuse(status, error.clone()));
        fixture.sandbox.session(&worker.id)["state"] == "idle"
    });
    expect_note(&mut lead, cause);
    assert!(await_need(fixture, &worker).contains(cause));

    lead.call("steer", json!({"delegation_id": id, "text": "Try again."}));
    lead.end_turn("Steered.");
    assert_has!(worker.read_after_notice(), {"kind": "steer"});
    finish(lead, worker);
}

/// Codex reports when its limit resets, but does not continue by itself.
pub fn usage_limit(fixture: &Fixture) {
    let (mut lead, mut worker, _) = start_request(fixture, Codex);
    lead.end_turn("Asked.");
    // Codex shows the time only to the minute, so this picks a minute that has passed.
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - 60;
    let limit = json!({"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset});
    worker.take_request().refuse(429, limit);
    expect_note(&mut lead, "usage limit. Its work goes on at");
    lead.end_turn("I will wait.");
    expect_note(&mut worker, "Go on where you left off");
    finish(lead, worker);
}

/// Gemini CLI reports a usage limit in a dialog.
pub fn usage_limit_dialog(fixture: &Fixture) {
    let (mut lead, mut worker, id) = start_request(fixture, Gemini);
    lead.end_turn("Asked.");
    let message = "Quota exceeded. Please retry in 4000s";
    worker
        .take_request()
        .refuse(429, json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message}));
    expect_note(&mut lead, "usage limit");
    worker.await_state("dialog");
    worker.select_choice("● 2. Stop");
    worker.answer_dialog("2. Stop", "Enter");
    worker.await_state("idle");
    until("the reset to be known", || await_need(fixture, &worker).contains("until 20"));
    // Gemini CLI shows the reset time only after its dialog, so the asker gets it in a second note.
    let note = only_message(&lead.call("read_inbox", json!({})));
    assert!(note.text("text").contains("Its work goes on at"), "{note}");
    lead.call("cancel", json!({"delegation_id": id}));
    lead.end_turn("Cancelled.");
    fixture.sandbox.recado(&["archive", &worker.id]);
}

/// A reminder does not restart a turn that the user interrupted with Esc.
pub fn interruption(fixture: &Fixture, program: Program) {
    let (mut lead, mut worker, id) = start_request(fixture, program);
    lead.end_turn("Asked.");
    worker.request_command("rm -rf build");
    worker.await_state("dialog");
    worker.answer_dialog(dialog_text(program), "Escape");
    expect_note(&mut lead, "the operator interrupted it");

    // The operator is alerted at the time when the reminder would have been sent.
    fixture.sandbox.configure("[messages]\nrenotify_after = '1s'");
    assert!(await_need(fixture, &worker).contains("you interrupted it"));
    assert_has!(fixture.sandbox.session(&worker.id), {"state": "idle", "unread": 0});
    fixture.sandbox.configure("");
    until("the setting to be taken back", || {
        fixture.sandbox.session(&worker.id)["needs_you"].is_null()
    });

    lead.call("steer", json!({"delegation_id": id, "text": "Leave that folder."}));
    lead.end_turn("Steered.");
    assert_has!(worker.read_after_notice(), {"kind": "steer"});
    finish(lead, worker);
}
