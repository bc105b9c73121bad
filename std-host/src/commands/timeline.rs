//! `recado timeline`. It prints a page at a time, so a long timeline takes no more memory.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Result, ensure};
use comfy_table::{ColumnConstraint, Width};
use recado_api::{TimelineRow, local_time, request};
use recado_ipc::home::Home;
use recado_supervisor::Client;
use recado_sys::clock;
use recado_sys::stdio::{self, terminal_width};
use recado_text::printable_line;

use crate::connection;
use crate::output::{Closed, Output, to_json};
use crate::table::lay_out;
use crate::time::parse_time;

/// Print the record of messages and decisions
#[derive(clap::Args)]
pub struct Args {
    /// Keep printing rows as they come, until --until if that is given
    #[arg(long, short)]
    follow: bool,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Only rows from or to this session
    #[arg(long)]
    session: Option<String>,
    /// Only rows of this machine
    #[arg(long)]
    machine: Option<String>,
    /// Only this decision: relayed, withheld, held, approved, denied, expired, refused, landed or failed
    #[arg(long)]
    decision: Option<String>,
    /// Only this kind, such as message, request or deliver
    #[arg(long)]
    kind: Option<String>,
    /// Only rows of this exchange
    #[arg(long, value_name = "ID")]
    delegation: Option<String>,
    /// From this age (2h), date (2026-03-01) or time (2026-03-01T09:30); local, unless it has Z or an offset (+09:00)
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<u64>,
    /// Before this age, date or time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<u64>,
    /// Only rows whose text contains this, in any letter case
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Only the last N rows
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<u32>,
}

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
    /// One JSON array.
    Array,
    /// JSON Lines, because an array that is followed would never end.
    Lines,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect(home)?;
    let Args {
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
    } = args;
    let is_backwards = since.zip(until).is_some_and(|(since, until)| since >= until);
    ensure!(!is_backwards, "--since is not before --until, so no row can match; swap them");
    // Filter by id, because the session may be renamed while its rows are printed.
    let session = session.map(|session| host.call(request::GetSession { session })).transpose()?;
    let session = session.map(|session| session.id);
    let mut filter = request::Timeline {
        session,
        machine,
        decision,
        kind,
        delegation,
        since,
        until,
        text,
        last,
        ..request::Timeline::default()
    };
    let format = match (out.json, follow) {
        _ if csv => Format::Csv,
        (true, true) => Format::Lines,
        (true, false) => Format::Array,
        (false, _) => Format::Table,
    };
    let if_empty = if filter == request::Timeline::default() {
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
            // `--until` has passed. One more query finds the rows that were stored just before it.
            (follow, filter.wait) = (false, false);
            continue;
        };
        if std::mem::take(&mut lacks_header) {
            out.line(&CSV_COLUMNS.join(","))?;
        }
        out.text(&render(&page, format, printed == 0)?)?;
        printed += page.len();
        if page.is_empty() && !follow {
            break;
        }
        filter.wait = follow;
    }
    match format {
        Format::Array => out.line(if printed == 0 { "[]" } else { "]" }),
        Format::Table if printed == 0 => out.line(if_empty),
        _ => Ok(()),
    }
}

/// Fetches a page, and moves the filter past it. Returns `None` if `until` passes while it waits.
fn next_page(
    host: &mut Client,
    filter: &mut request::Timeline,
) -> Result<Option<Vec<TimelineRow>>> {
    let until = filter.until.filter(|_| filter.wait);
    let Some(page) =
        host.call_or_abandon(filter.clone(), |socket| await_response(socket, until))?
    else {
        return Ok(None);
    };
    if let Some(row) = page.last() {
        filter.after = row.seq;
    }
    filter.last = None;
    Ok(Some(page))
}

/// Waits for the host's response, and returns false if `until` passes first. It also notices when
/// standard output is closed, because otherwise `| head` would never end.
fn await_response(socket: BorrowedFd<'_>, until: Option<u64>) -> Result<bool> {
    let timeout = until.map(|until| Duration::from_millis(until.saturating_sub(clock::now().0)));
    match stdio::wait_readable_while_stdout_is_open(socket, timeout) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
        ready => Ok(ready?),
    }
}

fn render(page: &[TimelineRow], format: Format, is_first: bool) -> Result<String> {
    match format {
        _ if page.is_empty() => Ok(String::new()),
        Format::Lines => page.iter().map(|row| Ok(to_json(row)? + "\n")).collect(),
        Format::Array => {
            let rows = page.iter().map(to_json).collect::<Result<Vec<_>>>()?;
            Ok(format!("{}{}", if is_first { '[' } else { ',' }, rows.join(",")))
        }
        Format::Csv => {
            // Text is always quoted: a spreadsheet that splits at semicolons would read `a;=1` as
            // two cells, the second a formula.
            let mut csv = csv::WriterBuilder::new();
            let mut csv = csv.quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
            for row in page {
                csv.write_record(csv_fields(row).map(csv_cell))?;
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

fn line(row: &TimelineRow) -> Vec<String> {
    let TimelineRow { time, decision, kind, from, to, .. } = row;
    let time = local_time(time, "%F %T");
    let mut text = row.text.clone();
    if let Some(reason) = &row.reason {
        text = format!("({reason}) {text}");
    }
    // These rows wait for `recado approve`, which takes the id.
    if let ("held" | "withheld", Some(id)) = (decision.as_str(), &row.message_id) {
        text = format!("{id} {text}");
    }
    // Fixed widths keep the pages aligned with each other. Only the text is ever cut short.
    let route = format!("{from} → {to}");
    vec![format!("{time}  {decision:8}  {kind:7}  {:22}", printable_line(&route)), text]
}

/// A row's fields, in the order of [`CSV_COLUMNS`].
fn csv_fields(row: &TimelineRow) -> [String; 12] {
    let row = row.clone();
    [
        row.seq.to_string(),
        row.time,
        row.engine,
        row.kind,
        row.from,
        row.to,
        row.machine,
        row.message_id.unwrap_or_default(),
        row.delegation_id.unwrap_or_default(),
        row.decision,
        row.reason.unwrap_or_default(),
        row.text,
    ]
}

/// Escapes a field so that a spreadsheet takes it as text, and never as a formula.
fn csv_cell(field: String) -> String {
    let text = field.replace("\r\n", "\n");
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}');
    let rest = text.trim_start_matches(is_blank);
    // Some spreadsheets take the full-width signs too. A lone carriage return is escaped on output.
    let is_formula = text[..text.len() - rest.len()].contains('\t')
        || rest.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(fields: serde_json::Value) -> TimelineRow {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn no_cell_is_a_formula() {
        for text in ["=cmd(\"a,b\")\nx", "+1", " -1", "@web", "\tx", "  \tx", "\n=1", "\u{feff}＝1"]
        {
            let row = row(CSV_COLUMNS[1..].iter().map(|&column| (column, text)).collect());
            let csv = render(&[row], Format::Csv, true).unwrap();
            let mut cells =
                csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
            let cells = cells.records().next().unwrap().unwrap();
            assert_eq!(Vec::from_iter(cells.iter().skip(1)), vec![format!("'{text}"); 11]);
        }
        let csv = render(&[row(json!({ "seq": 7, "text": "a;=1" }))], Format::Csv, true).unwrap();
        assert!(csv.starts_with("7,") && csv.ends_with(",\"a;=1\"\n"), "{csv}");
    }

    #[test]
    fn pages_join_into_one_array() {
        let page =
            |seq, is_first| render(&[row(json!({ "seq": seq }))], Format::Array, is_first).unwrap();
        let rows: Vec<TimelineRow> =
            serde_json::from_str(&(page(1, true) + &page(2, false) + "]")).unwrap();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.seq)), [1, 2]);
    }
}
