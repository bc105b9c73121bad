//! Who may say what, and the settings that decide it.
//!
//! - [`inbound`]: what a session takes, and from which class
//! - [`access`]: what a session may do, whatever it claims
//! - [`places`]: where a delegate may be started
//! - [`holds`]: what becomes of a held message
//! - [`flagged`]: what becomes of a hit
//! - [`isolation`]: what may leave a machine
//! - [`brakes`]: what stops a runaway sender
//! - [`scopes`]: the four scopes, and their files

mod access;
mod brakes;
mod flagged;
mod holds;
mod inbound;
mod isolation;
mod late;
mod places;
mod scopes;

use serde_json::{Value, json};

use crate::kit::*;

const HOLD: &str = "[messages]\ninbound = 'hold'\n";

/// Starts an agent that skips permission prompts.
#[track_caller]
fn reckless(team: &Team, name: &str) -> Agent {
    team.run(&["reckless", "--name", name])
}

/// Checks that this result's message is the newest held one, for this reason. Gives its id.
#[track_caller]
fn held(team: &Team, result: &Value, reason: &str) -> String {
    assert_has!(result, {"held": true});
    let rows = team.rows(&["held"]);
    let newest = rows.iter().max_by_key(|row| last_row(team, row.text("id"))["seq"].as_u64());
    let newest = newest.expect("a held message");
    assert!(newest.text("reason").starts_with(reason), "not held for {reason}: {newest}");
    newest.text("id").to_owned()
}

/// Sends a message that has to be held for this reason, and gives its id.
#[track_caller]
fn send_held(team: &Team, from: &Agent, to: &str, text: &str, reason: &str) -> String {
    let sent = from.call("send_message", message(to, text));
    let id = held(team, &sent, reason);
    assert_has!(sent, {"status": "held", "message_id": id});
    id
}

fn rows_of(team: &Team, message: &str) -> Vec<Value> {
    team.rows(&["timeline"]).into_iter().filter(|row| row["message_id"] == message).collect()
}

fn last_row(team: &Team, message: &str) -> Value {
    rows_of(team, message).pop().unwrap_or_default()
}

/// What the timeline says was decided about a message, in order.
fn decisions(team: &Team, message: &str) -> Vec<String> {
    rows_of(team, message).iter().map(|row| row.text("decision").to_owned()).collect()
}

/// The code of each refusal in the timeline.
fn refusals(team: &Team) -> Vec<String> {
    let rows = team.rows(&["timeline", "--decision", "refused"]);
    rows.iter().map(|row| row.text("reason").split(':').next().unwrap().to_owned()).collect()
}

/// Waits for the one note that tells a sender this of its message.
#[track_caller]
fn assert_told(sender: &Agent, message: &str, outcome: &str) {
    let note = sender.receive();
    assert_has!(note, {"kind": "note", "from": "recado"});
    let text = note.text("text");
    assert!(text.contains(message) && text.contains(outcome), "not `{outcome}`: {text}");
}

/// Waits until `recado status` under an agent shows a setting with this value and source.
#[track_caller]
fn await_setting(agent: &Agent, key: &str, value: impl Into<Value>, source: &str) {
    let wanted = json!({"value": value.into(), "source": source});
    until(&format!("{key} to be {wanted}"), || {
        agent.recado(&["status"])["settings"][key] == wanted
    });
}
