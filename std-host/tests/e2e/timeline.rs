//! The record, and its command.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::kit::{Fields, NO_BRAKES, Team, assert_has, stdout_of};

fn texts(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(|row| row.text("text")).collect()
}

#[test]
fn each_message_is_a_row_and_rows_never_change() {
    let team = Team::new();
    let [web, api] = team.start_all(["web", "api"]);
    let id = web.send("api", "First.");

    let before = team.rows(&["timeline"]);
    let row = before.last().unwrap();
    assert_has!(row, {
        "engine": "delegation", "kind": "message", "machine": "local", "message_id": id,
        "text": "First.", "decision": "relayed",
    });
    assert!(row.text("from").contains("web") && row.text("to").contains("api"), "{row}");
    humantime::parse_rfc3339(row.text("time")).unwrap();

    api.inbox();
    team.recado(&["name", "web", "shop"]);
    api.send("shop", "Second.");
    team.kill_host();
    let after = team.rows(&["timeline"]);
    assert_eq!(after[..before.len()], before);
    assert_has!(after.last(), {"text": "Second."});
    assert!(after.is_sorted_by(|a, b| a["seq"].as_u64() < b["seq"].as_u64()));
}

#[test]
fn filters_narrow_it() {
    let team = Team::new();
    let [web, api, docs] = team.start_all(["web", "api", "docs"]);
    web.send("docs", "100% done");
    let id = team.request(&web, &api, "Port?");
    api.call("deliver", json!({"summary": "8080"}));
    docs.refused("not_found", "send_message", json!({"to": "nobody", "text": "Lost."}));
    let filtered = |filter: &[&str]| team.rows(&[&["timeline"], filter].concat());

    assert_eq!(texts(&filtered(&["--delegation", &id[..6]])), ["Port?", "8080"]);
    assert_eq!(texts(&filtered(&["--session", "api"])), ["Port?", "8080"]);
    assert_eq!(texts(&filtered(&["--session", "api", "--kind", "deliver"])), ["8080"]);
    assert_eq!(texts(&filtered(&["--text", "0% DONE"])), ["100% done"]);
    assert_eq!(texts(&filtered(&["--text", "%"])), ["100% done"]);
    assert_eq!(filtered(&["--since", "1h"]), filtered(&[]));
    assert_has!(filtered(&["--until", "1h"]), []);

    let refused = filtered(&["--decision", "refused"]);
    assert_has!(refused, [{"kind": "message"}]);
    assert!(refused[0].text("reason").contains("not_found"), "{refused:?}");
    assert!(team.recado_fails(&["timeline", "--decision", "maybe"]).contains("relayed"));
}

#[test]
fn text_stays_text_in_csv_and_on_a_terminal() {
    let team = Team::with("[messages]\nscreening = \"log\"");
    let [web, _api] = team.start_all(["web", "api"]);
    web.send("api", "a, \"b\"\nc");
    web.send("api", "=1+1");
    web.send("api", "\u{1b}]0;title\u{7}\u{1b}[2J");

    let csv = stdout_of(team.command("recado").args(["timeline", "--kind", "message", "--csv"]));
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let column = reader.headers().unwrap().iter().position(|name| name == "text").unwrap();
    let cells: Vec<_> = reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
    assert_eq!(cells.len(), 3);
    assert_eq!(cells[0], "a, \"b\"\nc");
    assert!(cells[1].ends_with("=1+1") && !cells[1].starts_with('='), "a formula: {}", cells[1]);

    for command in [&["timeline"][..], &["show", "api"]] {
        let printed = stdout_of(team.command("recado").args(command));
        assert!(printed.contains("title") && !printed.contains(['\u{1b}', '\u{7}']), "{printed:?}");
    }
}

#[test]
fn follow_prints_rows_as_they_come() {
    let team = Team::new();
    let [web, _api] = team.start_all(["web", "api"]);
    web.send("api", "Earlier.");

    // `timeout` ends the reading if a row never comes.
    let mut follow = team.command("timeout");
    follow.args(["40", "recado", "timeline", "--follow"]).stdout(Stdio::piped());
    let mut follow = follow.spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines().map(Result::unwrap);

    assert!(lines.any(|line| line.contains("Earlier.")));
    web.send("api", "Later.");
    assert!(lines.next().unwrap().contains("Later."));
    crate::kit::signal(follow.id(), rustix::process::Signal::TERM);
    follow.wait().unwrap();
}

#[test]
fn a_flood_of_like_refusals_does_not_flood_it() {
    let team = Team::with(NO_BRAKES);
    let web = team.start("web");

    let arguments = json!({"to": "nobody", "text": "Hello?"});
    let calls: Vec<_> = (0..60).map(|_| web.begin("send_message", arguments.clone())).collect();
    assert!(calls.into_iter().all(|call| call.outcome().refused));
    let rows = team.rows(&["timeline", "--decision", "refused"]).len();
    assert!((1..30).contains(&rows), "{rows} rows");
}

#[test]
fn a_change_of_permission_class_is_a_row() {
    let team = Team::new();
    let web = team.start("web");

    web.run(&["recado", "hook", "idle", "--class", "bypass"]);
    team.await_state("web", "idle");
    let rows = team.rows(&["timeline", "--session", "web"]);
    assert!(rows.last().is_some_and(|row| row.to_string().contains("bypass")), "{rows:?}");
}
