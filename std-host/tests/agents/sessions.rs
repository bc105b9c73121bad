//! A session keeps its identity through an exit, `/clear` and Esc, and its last turn is recorded.

use recado_core::Notice;
use recado_testkit::{Terminal, assert_has, json_has, until};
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

/// The user writes two lines in an attached terminal, and leaves before the turn ends.
pub fn missed_turn(fixture: &Fixture, program: Program) {
    fixture.set_up(program);
    let (sandbox, mut agent) = (&fixture.sandbox, fixture.run(program, "payments"));
    agent.await_state("idle");
    let terminal = Terminal::attach(sandbox, "payments");
    for (keys, shown) in [("which one", "which one"), ("\x1b[27;2;13~is better", "is better")] {
        terminal.send(keys);
        agent.await_text(shown);
    }
    // Gemini CLI takes an Enter that follows other keys at once for a line break.
    agent.press_until("Enter", || sandbox.session("payments")["state"] == "busy");
    agent.expect_text("which one\nis better");
    terminal.send("\x11");
    until("the terminal to leave", || sandbox.tmux(&["list-clients"]).is_empty());

    agent.call("list_peers", json!({}));
    agent.end_turn("Shall I use Postgres or SQLite?");
    until("the mark and the tokens of two replies", || {
        json_has(&sandbox.session("payments"), &json!({"unseen": true, "tokens": 4}))
    });
    let digest = sandbox.recado(&["digest"]);
    assert_has!(digest["sessions"], [{"agent": program.name(), "last_words": "Shall I use Postgres or SQLite?"}]);
    assert!(digest["sessions"][0]["model"].is_string(), "{digest:#}");
}
