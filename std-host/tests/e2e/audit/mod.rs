//! Forwarding the timeline to an OTLP collector.
//!
//! | module | job |
//! |---|---|
//! | `collector` | a mock collector |
//! | `connection` | the URL, proxy and headers that the exporter uses |
//! | `forwarding` | what is sent, and what happens to rows when sending fails |
//! | `official_decoder` | the same requests, decoded by the official protocol package |

mod collector;
mod connection;
mod forwarding;
mod official_decoder;

use recado_testkit::{NO_BRAKES, Team, eventually, until};
use serde_json::Value;

const SECRET: &str = "s3cret-k3y";

fn settings(port: u16, more: &str) -> String {
    format!(
        "{NO_BRAKES}\n[audit]\notlp_endpoint = 'http://127.0.0.1:{port}'\n\
         headers = {{ Authorization = 'Bearer {SECRET}' }}\n{more}"
    )
}

fn audit_status(team: &Team) -> Value {
    team.recado(&["status"])["audit"].take()
}

#[track_caller]
fn await_forwarded(team: &Team) {
    until("every row to be forwarded", || audit_status(team)["waiting"] == 0);
}

#[track_caller]
fn await_error(team: &Team, words: &str) -> Value {
    eventually(&format!("an error with {words}"), || {
        Some(audit_status(team))
            .filter(|it| it["error"].as_str().is_some_and(|it| it.contains(words)))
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
