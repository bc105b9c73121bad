//! Forwarding the timeline to a collector.
//!
//! | module | job |
//! |---|---|
//! | `collector` | a collector whose answers a test decides |
//! | `connecting` | the address, the proxy and the headers that a request gets |
//! | `forwarding` | what is sent, and what becomes of rows when that fails |
//! | `official` | the same bytes, read by the official protocol package |

mod collector;
mod connecting;
mod forwarding;
mod official;

use serde_json::Value;

use crate::kit::{NO_BRAKES, Team, eventually, until};

const SECRET: &str = "s3cret-k3y";

fn settings(port: u16, more: &str) -> String {
    format!(
        "{NO_BRAKES}\n[audit]\notlp_endpoint = 'http://127.0.0.1:{port}'\n\
         headers = {{ Authorization = 'Bearer {SECRET}' }}\n{more}"
    )
}

fn state(team: &Team) -> Value {
    team.recado(&["status"])["audit"].take()
}

#[track_caller]
fn await_forwarded(team: &Team) {
    until("every row to be forwarded", || state(team)["waiting"] == 0);
}

#[track_caller]
fn await_error(team: &Team, words: &str) -> Value {
    eventually(&format!("an error with {words}"), || {
        Some(state(team)).filter(|it| it["error"].as_str().is_some_and(|it| it.contains(words)))
    })
}

/// Asserts that each row of the timeline is among `records`, with its fields.
#[track_caller]
fn assert_complete(team: &Team, records: &[Value]) {
    let rows = team.rows(&["timeline"]);
    assert!(!rows.is_empty());
    for row in rows {
        let record = records.iter().find(|record| record["recado.seq"] == row["seq"]);
        let Some(record) = record else { panic!("{row} is not in {records:#?}") };
        for key in ["time", "engine", "kind", "from", "machine", "message_id", "decision"] {
            assert_eq!(record[format!("recado.{key}")], row[key], "{key} of {row}");
        }
    }
}
