//! A session keeps its identity through an exit, `/clear` and Esc.

use recado_core::Notice;
use recado_testkit::{assert_has, until};
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::fixture::Fixture;
use crate::model_api::Program;

/// A message resumes an ended agent: in a new conversation if it had none, and otherwise with its
/// history.
pub fn resume(fixture: &Fixture, program: Program) {
    let mut web = fixture.run(program, "web");
    web.quit();
    fixture.send(&web, "The password is quince.");
    fixture.crash_point();
    web.expect_message("The password is quince.");

    web.quit();
    fixture.crash_point();
    fixture.send(&web, "What was the password?");
    fixture.crash_point();
    assert_has!(web.read_after_notice(), {"text": "What was the password?"});
    assert!(web.history_contains("The password is quince."));
    assert_same_session(&mut web);
    web.end_turn("Quince.");
    assert_eq!(fixture.sandbox.rows(&["sessions", "--all"]).len(), 1);
}

/// After `/clear`, the session has the same name and inbox, and is resumed in the new conversation.
pub fn clear(fixture: &Fixture, program: Program) {
    let mut web = fixture.run(program, "web");
    web.prompt("think of a quince");
    web.end_turn("A yellow fruit.");
    web.await_text("A yellow fruit.");
    web.submit("/clear");
    until("the screen to be cleared", || !web.screen().contains("A yellow fruit."));

    fixture.send(&web, "Think of a medlar.");
    assert_has!(web.read_after_notice(), {"text": "Think of a medlar."});
    assert_same_session(&mut web);
    web.end_turn("A brown fruit.");

    web.quit();
    fixture.send(&web, "Which fruit was it?");
    assert_has!(web.read_after_notice(), {"text": "Which fruit was it?"});
    assert!(web.history_contains("medlar") && !web.history_contains("quince"));
    web.end_turn("The brown one.");
    assert_eq!(fixture.sandbox.rows(&["sessions", "--all"]).len(), 1);
}

/// Each program has ways to end a turn that fire no hook.
pub fn interruptions(fixture: &Fixture, program: Program) {
    let mut web = fixture.run(program, "web");

    // Esc on a blocked call, which must not swallow the next message.
    web.prompt("wait for news");
    web.begin("wait", json!({"timeout_seconds": 600}));
    web.await_state("waiting");
    web.press("Escape");
    web.await_state("idle");
    fixture.send(&web, "Here is news.");
    assert_has!(web.read_after_notice(), {"text": "Here is news."});
    let needed_no_keys = web.history_contains("Another Claude session sent a message");
    assert_eq!(needed_no_keys, program == Program::Claude, "the inbox socket comes first");
    web.end_turn("Noted.");

    // Esc while the model thinks.
    web.prompt("look around");
    web.call("list_peers", json!({}));
    let _unanswered = web.take_request();
    web.await_state("busy");
    web.press("Escape");
    web.await_state("idle");

    // Esc on a dialog.
    web.prompt("make a file");
    web.request_command("touch made");
    web.await_state("dialog");
    web.answer_dialog("1. Yes", "Escape");
    web.await_state("idle");

    // An error from the model, with a message that came during that turn.
    web.prompt("try once more");
    web.await_state("busy");
    fixture.send(&web, "Here is more.");
    web.fail_until(Notice::TEXT);
    assert_has!(only_message(&web.call("read_inbox", json!({}))), {"text": "Here is more."});
    web.end_turn("Noted.");
}

#[track_caller]
fn assert_same_session(agent: &mut Agent) {
    let you = json!({"session_id": agent.id, "name": agent.name});
    assert_has!(agent.call("list_peers", json!({})), {"you": you});
}
