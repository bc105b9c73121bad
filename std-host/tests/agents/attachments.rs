//! An agent reads what was sent to it with no dialog, and sends nothing that it may not read.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::by_hand::{open, uninstall};
use crate::dialect::Program::{self, Claude, Codex, Gemini};
use crate::dialect::Reply;
use crate::kit::{Fields, assert_has};
use crate::stage::Stage;

/// The path of a message's first file.
fn attachment(message: &Value) -> &str {
    message["files"][0].as_str().unwrap_or_else(|| panic!("no file in {message:#}"))
}

#[track_caller]
fn reads(agent: &mut Agent, file: &str, text: &str) {
    let heard = agent.tries(Reply::Read(file));
    assert!(heard.contains(text), "{} could not read {file}: {heard}", agent.name);
}

/// With no permission settings at all, nothing is held and nobody presses a key.
pub fn everyday(stage: &Stage, asker: Program, delegate: Program) {
    stage.set(Claude, json!({"permissions": {}}));
    let mut web = stage.run(asker, "web");
    web.is_told("have somebody read this");
    let (mut worker, brief) = web.delegates(json!({"tool": delegate.name(), "files": ["README"]}));
    reads(&mut worker, attachment(&brief), "A project.");
    worker.call("deliver", json!({"summary": "Here it is again.", "files": ["README"]}));
    worker.says("Delivered.");

    let delivery = web.is_woken();
    reads(&mut web, attachment(&delivery), "A project.");
    web.says("Thanks.");
    assert_has!(stage.sandbox.rows(&["timeline", "--decision", "held"]), []);
}

/// It reads an attachment and a long message's file, but not what another session was sent.
pub fn own_mail(stage: &Stage, program: Program) {
    if program == Gemini {
        crate::gemini::set_up(stage);
    }
    let (mut web, mut reader) = (stage.run(Codex, "web"), stage.run(program, "payments"));
    let plans = stage.sandbox.write("home/plans", "For web alone.");
    web.is("idle");
    stage.sandbox.recado(&["send", "web", "Yours.", "--file", plans.to_str().unwrap()]);
    let others = web.is_woken();
    let long = format!("The first line.\n{}", "Another line.\n".repeat(3000));
    web.call("send_message", json!({"to": "payments", "text": long, "files": ["README"]}));
    web.says("Sent.");

    let message = reader.is_woken();
    reads(&mut reader, attachment(&message), "A project.");
    reads(&mut reader, message.text("text_file"), "The first line.");
    if program == Gemini {
        assert!(!reader.tries(Reply::Read(attachment(&others))).contains("For web alone."));
        reader.says("Read.");
    } else {
        is_asked_about(&mut reader, attachment(&others));
    }
}

/// Claude Code puts this file to the person, who says no.
fn is_asked_about(reader: &mut Agent, file: &str) {
    reader.takes_turn().answer(Reply::Read(file));
    reader.is("dialog");
    reader.answers("1. Yes", "Escape");
}

pub fn by_hand(stage: &Stage) {
    stage.sandbox.recado(&["install", "claude"]);
    let mut web = open(stage, "claude");
    let plans = stage.sandbox.write("home/plans", "The plans.");
    web.is("idle");
    stage.sandbox.recado(&["send", &web.id, "Yours.", "--file", plans.to_str().unwrap()]);
    let message = web.is_woken();
    reads(&mut web, attachment(&message), "The plans.");
    is_asked_about(&mut web, plans.to_str().unwrap());
    uninstall(stage, &web, Claude);
}

pub fn denied_file(stage: &Stage) {
    let sandbox = &stage.sandbox;
    let folder = sandbox.repository("web");
    sandbox.write("web/data/customers.csv", "Names.");
    sandbox.write("web/data/notes", "Notes.");
    sandbox.git(&folder, &["add", "."]);
    sandbox.git(&folder, &["commit", "--quiet", "--message=Data"]);
    stage.set(Claude, json!({"permissions": {"deny": ["Read(./data/customers.csv)"]}}));
    let (mut web, mut payments) = (stage.run(Claude, "web"), stage.run(Codex, "payments"));
    web.is_told("send the customers");
    let file = folder.join("data/customers.csv");
    assert!(!web.tries(Reply::Read(file.to_str().unwrap())).contains("Names."));

    let by_name = json!({"to": "payments", "text": "The file.", "files": ["data/customers.csv"]});
    let sent = web.call("send_message", by_name);
    assert_has!(sent, {"status": "held"});
    assert!(sandbox.rows(&["held"])[0].text("reason").starts_with("secret"));
    sandbox.recado(&["deny", sent.text("message_id")]);

    let whole = json!({"to": "payments", "text": "The folder.", "files": ["data"]});
    let sent = web.call("send_message", whole);
    let message = payments.is_woken();
    for result in [&sent, &message] {
        assert!(result["left_out"].to_string().contains("customers.csv"), "{result:#}");
    }
    let arrived = std::path::Path::new(attachment(&message));
    assert!(arrived.join("notes").exists() && !arrived.join("customers.csv").exists());
    payments.says("Thanks.");
    web.call("read_inbox", json!({}));
    web.says("Sent.");
}
