//! The record, printed a page at a time, so that its length costs no memory.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use comfy_table::{ColumnConstraint, Width};
use recado_shim::os;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use serde_json::Value;

use super::arguments::Timeline;
use super::output::{Closed, Output, json, plain, rows};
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
        mut follow,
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
    let is_backwards = since.zip(until).is_some_and(|(since, until)| since >= until);
    ensure!(!is_backwards, "--since is not before --until, so no row can fit; swap them");
    // By its id, so that a change of name meanwhile changes nothing.
    let session = session.map(|session| host.call(&Command::Session { session })).transpose()?;
    let session = session.map(|row| plain(&row["session_id"]));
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
    let (mut printed, mut lacks_header) = (0, format == Format::Csv);
    loop {
        let Some(page) = next_page(host, &mut filter)? else {
            // `--until` has come. One more look finds what was stored just before it.
            (follow, filter.wait) = (false, false);
            continue;
        };
        if std::mem::take(&mut lacks_header) {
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

/// Asks for a page, and moves the filter past it. Nothing if `until` comes while it waits.
fn next_page(host: &mut Client, filter: &mut Filter) -> Result<Option<Value>> {
    let until = filter.until.filter(|_| filter.wait);
    let command = Command::Timeline(filter.clone());
    let Some(page) = host.call_or_leave(&command, |socket| await_answer(socket, until))? else {
        return Ok(None);
    };
    if let Some(row) = rows(&page).last() {
        filter.after = row["seq"].as_u64().context("the host sent a row without its number")?;
    }
    filter.last = None;
    Ok(Some(page))
}

/// False if `until` comes first. A reader that leaves is noticed too, or `| head` would not end.
fn await_answer(socket: BorrowedFd<'_>, until: Option<u64>) -> Result<bool> {
    let stdout = io::stdout();
    let mut both = [PollFd::new(&socket, PollFlags::IN), PollFd::new(&stdout, PollFlags::empty())];
    let ready = retry_on_intr(|| {
        let left = until.map(|until| Duration::from_millis(until.saturating_sub(os::now().0)));
        poll(&mut both, left.and_then(|left| Timespec::try_from(left).ok()).as_ref())
    })?;
    ensure!(both[1].revents().is_empty(), Closed);
    Ok(ready > 0)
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
            // Unquoted, `a;=1` is two cells to a spreadsheet that splits at semicolons too.
            let mut csv = csv::WriterBuilder::new();
            let mut csv = csv.quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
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
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    let rest = text.trim_start_matches(is_blank);
    // Some spreadsheets take the full-width signs as well. A return is spelled out as it is printed.
    let is_formula = text[..text.len() - rest.len()].contains('\t')
        || rest.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        for text in ["=cmd(\"a,b\")\nx", "+1", " -1", "@web", "\tx", "  \tx", "\n=1", "\u{feff}＝1"]
        {
            let row = CSV_COLUMNS.iter().map(|&column| (column, text)).collect();
            let csv = render(&[row], Format::Csv, true).unwrap();
            let mut cells =
                csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
            assert_eq!(cells.records().next().unwrap().unwrap(), vec![format!("'{text}"); 12]);
        }
        let csv = render(&[json!({ "seq": 7, "text": "a;=1" })], Format::Csv, true).unwrap();
        assert!(csv.starts_with("7,") && csv.ends_with(",\"a;=1\"\n"), "{csv}");
    }

    #[test]
    fn pages_join_into_one_array() {
        let page =
            |seq, is_first| render(&[json!({ "seq": seq })], Format::Array, is_first).unwrap();
        assert_eq!(page(1, true) + &page(2, false), r#"[{"seq":1},{"seq":2}"#);
    }
}
