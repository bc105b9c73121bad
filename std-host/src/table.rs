//! Tables with one line for each row. They align wide characters, and fit the terminal.

use std::time::{Duration, SystemTime};

use comfy_table::{ColumnConstraint, ContentArrangement, Row, Table, Width, presets};
use recado_console::text;
use recado_core::Span;
use recado_sys::stdio::terminal_width;
use recado_text::excerpt::clip;
use recado_text::printable_line;

/// The most characters in a cell. `--json` always has the whole text.
const CELL_CHARS: usize = 200;

/// A column of a table whose rows are `T`s.
pub struct Column<T> {
    header: &'static str,
    cell: fn(&T) -> String,
    is_prose: bool,
}

impl<T> Column<T> {
    /// A column that is never cut short, as for the ids and names that people copy.
    pub const fn exact(header: &'static str, cell: fn(&T) -> String) -> Self {
        Self { header, cell, is_prose: false }
    }

    /// A column that is cut short to fit the terminal.
    pub const fn prose(header: &'static str, cell: fn(&T) -> String) -> Self {
        Self { header, cell, is_prose: true }
    }
}

/// The table of `rows`, without the columns that are empty throughout.
pub fn table<T>(columns: &[Column<T>], rows: &[T]) -> String {
    table_within(terminal_width(), columns, rows)
}

fn table_within<T>(width: Option<u16>, columns: &[Column<T>], rows: &[T]) -> String {
    let is_used = |column: &&Column<T>| rows.iter().any(|row| !(column.cell)(row).is_empty());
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
    // No cell has a newline, so with that delimiter a cell is cut at its edge and not at a space.
    table.load_preset(presets::NOTHING).set_truncation_indicator("…").set_delimiter('\n');
    for cells in rows {
        let mut row = Row::from(cells.iter().map(|cell| clip(&printable_line(cell), CELL_CHARS)));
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

/// Writes an RFC 3339 time as its distance from now, such as `5m ago` or `in 2h`.
pub fn relative_time(time: &str) -> String {
    let rough = |span: Duration| text::duration(Span::from(span).as_millis());
    match humantime::parse_rfc3339(time).ok() {
        Some(time) => match SystemTime::now().duration_since(time) {
            Ok(age) => format!("{} ago", rough(age)),
            Err(ahead) => format!("in {}", rough(ahead.duration())),
        },
        None => time.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: &[Column<[&str; 3]>] = &[
        Column::exact("NAME", |row| row[0].to_owned()),
        Column::exact("UNUSED", |_| String::new()),
        Column::prose("TITLE", |row| row[1].to_owned()),
        Column::exact("ID", |row| row[2].to_owned()),
    ];

    #[test]
    fn wide_characters_align_and_no_text_forges_a_row() {
        let rows = [["web", "決済の修正", "a1"], ["api", "x\n\x1b[A", "b2"]];
        let lines = ["NAME  TITLE        ID", "web   決済の修正   a1", r"api   x\n\u{1b}[A  b2"];
        assert_eq!(table_within(None, COLUMNS, &rows), lines.join("\n"));
    }

    #[test]
    fn prose_is_cut_to_fit_the_terminal_and_ids_are_not() {
        let rows = [["web", "a title that goes on and on", "0123456789ab"]];
        let lines = ["NAME  TITLE       ID", "web   a title t…  0123456789ab"];
        assert_eq!(table_within(Some(32), COLUMNS, &rows), lines.join("\n"));
    }

    #[test]
    fn times_read_as_distances() {
        let at = |time| relative_time(&humantime::format_rfc3339_millis(time).to_string());
        let span = Duration::from_secs(9000);
        assert_eq!(at(SystemTime::now() - span), "2h ago");
        assert_eq!(at(SystemTime::now() + span), "in 2h");
    }
}
