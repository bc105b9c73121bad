//! The rules on who may send what, and the settings behind them.
//!
//! - [`inbound`]: which messages a session accepts, by permission class
//! - [`access`]: what a session may do, whatever class it claims
//! - [`delegate_folders`]: where a delegate may be started
//! - [`holds`]: what happens to a held message
//! - [`late_approval`]: approving an expired or withheld message
//! - [`flagged`]: what happens to a text that screening flags
//! - [`isolation`]: what may leave a machine
//! - [`brakes`]: what stops a runaway sender
//! - [`scopes`]: the four scopes of settings, and their files

mod access;
mod brakes;
mod delegate_folders;
mod flagged;
mod holds;
mod inbound;
mod isolation;
mod late_approval;
mod scopes;

use recado_testkit::*;
use serde_json::{Value, json};

const HOLD: &str = "[messages]\ninbound = 'hold'\n";

/// Starts an agent that skips permission prompts.
#[track_caller]
fn start_reckless(team: &Team, name: &str) -> Agent {
    team.run(&["reckless", "--name", name])
}

/// Asserts that this result's message is the newest held one, for this reason, and returns its id.
#[track_caller]
fn assert_held(team: &Team, result: &Value, reason: &str) -> String {
    assert_has!(result, {"held": true});
    let rows = team.rows(&["held"]);
    let newest = rows.iter().max_by_key(|row| last_row(team, row.text("id"))["seq"].as_u64());
    let newest = newest.expect("a held message");
    assert!(newest.text("reason").starts_with(reason), "not held for {reason}: {newest}");
    newest.text("id").to_owned()
}

/// Sends a message, asserts that it is held for this reason, and returns its id.
#[track_caller]
fn send_held(team: &Team, from: &Agent, to: &str, text: &str, reason: &str) -> String {
    let sent = from.call("send_message", message(to, text));
    let id = assert_held(team, &sent, reason);
    assert_has!(sent, {"status": "held", "message_id": id});
    id
}

fn rows_of(team: &Team, message: &str) -> Vec<Value> {
    team.rows(&["timeline"]).into_iter().filter(|row| row["message_id"] == message).collect()
}

fn last_row(team: &Team, message: &str) -> Value {
    rows_of(team, message).pop().unwrap_or_default()
}

/// Returns the timeline's decisions about a message, in order.
fn decisions(team: &Team, message: &str) -> Vec<String> {
    rows_of(team, message).iter().map(|row| row.text("decision").to_owned()).collect()
}

/// Returns the code of each refusal in the timeline.
fn refusals(team: &Team) -> Vec<String> {
    let rows = team.rows(&["timeline", "--decision", "refused"]);
    rows.iter().map(|row| row.text("reason").split(':').next().unwrap().to_owned()).collect()
}

/// Waits for one note, and asserts that it tells the sender this outcome of its message.
#[track_caller]
fn assert_told(sender: &Agent, message: &str, outcome: &str) {
    let note = sender.receive();
    assert_has!(note, {"kind": "note", "from": "recado"});
    let text = note.text("text");
    assert!(text.contains(message) && text.contains(outcome), "not `{outcome}`: {text}");
}

/// Waits until `recado status`, run by this agent, shows a setting with this value and source.
#[track_caller]
fn await_setting(agent: &Agent, key: &str, value: impl Into<Value>, source: &str) {
    let wanted = json!({"value": value.into(), "source": source});
    until(&format!("{key} to be {wanted}"), || {
        agent.recado(&["status"])["settings"][key] == wanted
    });
}
