//! The record, printed a page at a time, so that its length costs no memory.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use comfy_table::{ColumnConstraint, Width};
use serde_json::Value;

use super::arguments::Timeline;
use super::output::{Output, json, plain, rows};
use super::table::{lay_out, terminal_width};
use crate::operator::{Client, Command, Filter};

const CSV_COLUMNS: [&str; 12] = [
    "seq",
    "time",
    "engine",
    "kind",
    "from",
    "to",
    "machine",
    "message_id",
    "delegation_id",
    "decision",
    "reason",
    "text",
];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Table,
    Csv,
    Array,
    Lines,
}

pub fn run(host: &mut Client, typed: Timeline, out: Output) -> Result<()> {
    let Timeline {
        follow,
        csv,
        session,
        machine,
        decision,
        kind,
        delegation,
        since,
        until,
        text,
        last,
    } = typed;
    let mut filter = Filter {
        session,
        machine,
        decision,
        kind,
        delegation,
        since,
        until,
        text,
        last,
        ..Filter::default()
    };
    let format = match (out.json, follow) {
        _ if csv => Format::Csv,
        (true, true) => Format::Lines,
        (true, false) => Format::Array,
        (false, _) => Format::Table,
    };
    let none = if filter == Filter::default() {
        "Nothing has been sent yet. `recado timeline --follow` shows messages as they come."
    } else {
        "No row matches. Leave out a filter to see more."
    };
    if last == Some(0) {
        filter.last = Some(1);
        next_page(host, &mut filter)?;
    }
    let mut printed = 0;
    loop {
        let page = next_page(host, &mut filter)?;
        if format == Format::Csv && printed == 0 && !filter.wait {
            out.line(&CSV_COLUMNS.join(","))?;
        }
        out.text(&render(rows(&page), format, printed == 0)?)?;
        printed += rows(&page).len();
        if rows(&page).is_empty() && !follow {
            break;
        }
        filter.wait = follow;
    }
    match format {
        Format::Array => out.line(if printed == 0 { "[]" } else { "]" }),
        Format::Table if printed == 0 => out.line(none),
        _ => Ok(()),
    }
}

/// Asks for a page, and moves the filter past it.
fn next_page(host: &mut Client, filter: &mut Filter) -> Result<Value> {
    let page = host.call(&Command::Timeline(filter.clone()))?;
    if let Some(row) = rows(&page).last() {
        filter.after = row["seq"].as_u64().context("the host sent a row without its number")?;
    }
    filter.last = None;
    Ok(page)
}

fn render(page: &[Value], format: Format, is_first: bool) -> Result<String> {
    match format {
        _ if page.is_empty() => Ok(String::new()),
        Format::Lines => page.iter().map(|row| Ok(json(row)? + "\n")).collect(),
        Format::Array => {
            let rows = page.iter().map(json).collect::<Result<Vec<_>>>()?;
            Ok(format!("{}{}", if is_first { '[' } else { ',' }, rows.join(",")))
        }
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(Vec::new());
            for row in page {
                csv.write_record(CSV_COLUMNS.map(|column| cell(&row[column])))?;
            }
            Ok(String::from_utf8(csv.into_inner()?)?)
        }
        Format::Table => {
            let lines = page.iter().map(line);
            let text = ColumnConstraint::LowerBoundary(Width::Fixed(12));
            let constraints = [ColumnConstraint::ContentWidth, text];
            Ok(lay_out(terminal_width(), lines, constraints) + "\n")
        }
    }
}

fn line(row: &Value) -> Vec<String> {
    let [time, decision, kind, from, to, mut text] =
        ["time", "decision", "kind", "from", "to", "text"].map(|key| plain(&row[key]));
    let time = time.split_once('.').map_or(time.clone(), |(seconds, _)| format!("{seconds}Z"));
    if !row["reason"].is_null() {
        text = format!("({}) {text}", plain(&row["reason"]));
    }
    // These wait for `recado approve`, which takes the id.
    if matches!(decision.as_str(), "held" | "withheld") {
        text = format!("{} {text}", plain(&row["message_id"]));
    }
    // Fixed widths keep the pages in line with each other. Only the text is ever cut.
    vec![format!("{time}  {decision:8}  {kind:7}  {:22}", format!("{from} → {to}")), text]
}

/// A field that a spreadsheet takes as text, never as a formula.
fn cell(field: &Value) -> String {
    let text = field.as_str().map_or_else(|| plain(field), |text| text.replace("\r\n", "\n"));
    let is_formula = text.starts_with('\t') || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text }
}

/// Reads an age, or a date or time in UTC, as milliseconds since the Unix epoch.
pub fn moment(text: &str) -> Result<u64, String> {
    moment_at(text, SystemTime::now())
}

fn moment_at(text: &str, now: SystemTime) -> Result<u64, String> {
    let age = text.trim().to_lowercase();
    let age = humantime::parse_duration(age.trim_end_matches("ago").trim_end());
    let date = text.trim().to_uppercase();
    let dates =
        ["", ":00", "T00:00:00"].map(|rest| format!("{}{rest}", date.trim_end_matches('Z')));
    let time = match age {
        Ok(age) => now.checked_sub(age).unwrap_or(UNIX_EPOCH),
        Err(_) => (dates.iter().find_map(|date| humantime::parse_rfc3339_weak(date).ok())).ok_or(
            "write an age like 90m or 2d, or a UTC date or time like 2026-03-01 or 2026-03-01T09:30",
        )?,
    };
    Ok(recado_core::Span::from(time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_millis())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn ages_and_dates_are_read_and_nothing_is_guessed() {
        let now = UNIX_EPOCH + Duration::from_secs(100_000);
        for (text, seconds) in [
            ("90m", 94_600),
            ("1H 30M ago", 94_600),
            ("400y", 0),
            ("1970-01-02", 86_400),
            ("1970-01-02 00:01", 86_460),
            ("1970-01-02T00:01:05.000Z", 86_465),
        ] {
            assert_eq!(moment_at(text, now), Ok(seconds * 1000), "{text}");
        }
        for text in ["01/02/2026", "12", "", "2026-02-30", "2026-03-01T09:30:00+02:00"] {
            assert!(moment_at(text, now).is_err(), "{text}");
        }
    }

    #[test]
    fn no_cell_is_a_formula() {
        let row = json!({ "seq": 7, "from": "@web", "reason": " -1", "text": "=cmd(\"a,b\")\nx" });
        let csv = render(&[row], Format::Csv, true).unwrap();
        assert_eq!(csv, "7,,,,'@web,,,,,,' -1,\"'=cmd(\"\"a,b\"\")\nx\"\n");
    }

    #[test]
    fn pages_join_into_one_array() {
        let page =
            |seq, is_first| render(&[json!({ "seq": seq })], Format::Array, is_first).unwrap();
        assert_eq!(page(1, true) + &page(2, false), r#"[{"seq":1},{"seq":2}"#);
    }
}
