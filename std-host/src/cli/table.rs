//! Lists as tables: a line a row, aligned whatever the script, and no wider than the terminal.

use std::io;
use std::time::{Duration, SystemTime};

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, Width, presets};
use recado_shim::excerpt::clip;
use serde_json::Value;

use super::output::plain;

/// The most of a text that a cell shows. `--json` has the whole.
const CELL_CHARS: usize = 200;

pub struct Column {
    header: &'static str,
    cell: fn(&Value) -> String,
    /// Whether it may be cut. Ids and names may not: people copy them.
    is_prose: bool,
}

impl Column {
    pub const fn exact(header: &'static str, cell: fn(&Value) -> String) -> Self {
        Self { header, cell, is_prose: false }
    }

    pub const fn prose(header: &'static str, cell: fn(&Value) -> String) -> Self {
        Self { header, cell, is_prose: true }
    }
}

/// The table of `rows`, without the columns that are empty throughout.
pub fn table(columns: &[Column], rows: &[Value]) -> String {
    within(terminal_width(), columns, rows)
}

/// The width of the terminal that standard output is, if it is one.
pub fn terminal_width() -> Option<u16> {
    rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| size.ws_col).filter(|&it| it > 0)
}

fn within(width: Option<u16>, columns: &[Column], rows: &[Value]) -> String {
    let is_used = |column: &&Column| rows.iter().any(|row| !(column.cell)(row).is_empty());
    let columns: Vec<_> = columns.iter().filter(is_used).collect();
    let header = columns.iter().map(|column| column.header.to_owned()).collect();
    let body = rows.iter().map(|row| columns.iter().map(|column| (column.cell)(row)).collect());
    let constraints = columns.iter().map(|column| match column.is_prose {
        true => ColumnConstraint::LowerBoundary(Width::Fixed(6)),
        false => ColumnConstraint::ContentWidth,
    });
    lay_out(width, [header].into_iter().chain(body), constraints)
}

/// Aligns cells in columns. What does not fit in `width` is cut, and marked so.
pub fn lay_out(
    width: Option<u16>,
    rows: impl IntoIterator<Item = Vec<String>>,
    constraints: impl IntoIterator<Item = ColumnConstraint>,
) -> String {
    let mut table = Table::new();
    // No cell has a newline, so a cell is cut where it must be and not at an earlier space.
    table.load_preset(presets::NOTHING).set_truncation_indicator("…").set_delimiter('\n');
    for cells in rows {
        let mut row = Row::from(cells.iter().map(|cell| clip(cell, CELL_CHARS)));
        row.max_height(1);
        table.add_row(row);
    }
    if let Some(width) = width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width);
    }
    table.set_constraints(constraints);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A time as its distance from now: `5m ago`, `in 2h`. Any other value as it is.
pub fn relative(time: &Value) -> String {
    let rough = |span: Duration| {
        let units = [(86_400, "d"), (3600, "h"), (60, "m")];
        let (size, unit) = units.into_iter().find(|it| span.as_secs() >= it.0).unwrap_or((1, "s"));
        format!("{}{unit}", span.as_secs() / size)
    };
    match time.as_str().and_then(|time| humantime::parse_rfc3339(time).ok()) {
        Some(time) => match SystemTime::now().duration_since(time) {
            Ok(age) => format!("{} ago", rough(age)),
            Err(ahead) => format!("in {}", rough(ahead.duration())),
        },
        None => plain(time),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const COLUMNS: &[Column] = &[
        Column::exact("NAME", |row| plain(&row[0])),
        Column::exact("UNUSED", |row| plain(&row[9])),
        Column::prose("TITLE", |row| plain(&row[1])),
        Column::exact("ID", |row| plain(&row[2])),
    ];

    #[test]
    fn wide_characters_align_and_no_text_forges_a_row() {
        let rows = [json!(["web", "決済の修正", "a1"]), json!(["api", "x\n\x1b[A", "b2"])];
        let lines = ["NAME  TITLE        ID", "web   決済の修正   a1", r"api   x\n\u{1b}[A  b2"];
        assert_eq!(within(None, COLUMNS, &rows), lines.join("\n"));
    }

    #[test]
    fn prose_gives_way_to_the_terminal_and_ids_do_not() {
        let rows = [json!(["web", "a title that goes on and on", "0123456789ab"])];
        let lines = ["NAME  TITLE       ID", "web   a title t…  0123456789ab"];
        assert_eq!(within(Some(32), COLUMNS, &rows), lines.join("\n"));
    }

    #[test]
    fn times_read_as_distances() {
        let at = |time| relative(&json!(humantime::format_rfc3339_millis(time).to_string()));
        let span = Duration::from_secs(9000);
        assert_eq!(at(SystemTime::now() - span), "2h ago");
        assert_eq!(at(SystemTime::now() + span), "in 2h");
    }
}
