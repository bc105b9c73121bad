//! A session stays itself through an exit, `/clear` and Esc.

use recado_core::Notice;
use serde_json::json;

use crate::agent::{Agent, only_message};
use crate::dialect::Program;
use crate::kit::{assert_has, until};
use crate::stage::Stage;

/// A message brings an ended agent back: afresh if it never spoke, and then with its history.
pub fn resume(stage: &Stage, program: Program) {
    let mut web = stage.run(program, "web");
    web.quits();
    stage.send(&web, "The password is quince.");
    stage.crash();
    web.receives("The password is quince.");

    web.quits();
    stage.crash();
    stage.send(&web, "What was the password?");
    stage.crash();
    assert_has!(web.is_woken(), {"text": "What was the password?"});
    assert!(web.remembers("The password is quince."));
    is_still_itself(&mut web);
    web.says("Quince.");
    assert_eq!(stage.sandbox.rows(&["sessions", "--all"]).len(), 1);
}

/// After `/clear` it has the same name and inbox, and is resumed in the new conversation.
pub fn clear(stage: &Stage, program: Program) {
    let mut web = stage.run(program, "web");
    web.is_told("think of a quince");
    web.says("A yellow fruit.");
    web.shows("A yellow fruit.");
    web.types("/clear");
    until("the screen to be cleared", || !web.screen().contains("A yellow fruit."));

    stage.send(&web, "Think of a medlar.");
    assert_has!(web.is_woken(), {"text": "Think of a medlar."});
    is_still_itself(&mut web);
    web.says("A brown fruit.");

    web.quits();
    stage.send(&web, "Which fruit was it?");
    assert_has!(web.is_woken(), {"text": "Which fruit was it?"});
    assert!(web.remembers("medlar") && !web.remembers("quince"));
    web.says("The brown one.");
    assert_eq!(stage.sandbox.rows(&["sessions", "--all"]).len(), 1);
}

/// Each program has ways to end a turn that fire no hook.
pub fn interruptions(stage: &Stage, program: Program) {
    let mut web = stage.run(program, "web");

    // Esc on a blocked call, which must not swallow the next message.
    web.is_told("wait for news");
    web.starts("wait", json!({"timeout_seconds": 600}));
    web.is("waiting");
    web.presses("Escape");
    web.is("idle");
    stage.send(&web, "Here is news.");
    assert_has!(web.is_woken(), {"text": "Here is news."});
    let needed_no_keys = web.remembers("Another Claude session sent a message");
    assert_eq!(needed_no_keys, program == Program::Claude, "the inbox socket comes first");
    web.says("Noted.");

    // Esc while the model thinks.
    web.is_told("look around");
    web.call("list_peers", json!({}));
    let _unanswered = web.takes_turn();
    web.is("busy");
    web.presses("Escape");
    web.is("idle");

    // Esc on a dialog.
    web.is_told("make a file");
    web.wants_to_run("touch made");
    web.is("dialog");
    web.answers("1. Yes", "Escape");
    web.is("idle");

    // An error from the model, with a message that came during that turn.
    web.is_told("try once more");
    web.is("busy");
    stage.send(&web, "Here is more.");
    web.fails_until(Notice::TEXT);
    assert_has!(only_message(&web.call("read_inbox", json!({}))), {"text": "Here is more."});
    web.says("Noted.");
}

#[track_caller]
fn is_still_itself(agent: &mut Agent) {
    let you = json!({"session_id": agent.id, "name": agent.name});
    assert_has!(agent.call("list_peers", json!({})), {"you": you});
}
