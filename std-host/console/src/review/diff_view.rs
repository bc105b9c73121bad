//! One file's diff, with line numbers, a cursor, and the comments under their lines.
//!
//! Long lines are wrapped, so that nothing can hide beyond the edge.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use recado_api::Diff;
use recado_text::diff::{self, DiffLine, LineKind};

use super::comments::{Anchor, Comments};
use crate::forms::ListView;
use crate::{text, theme};

/// The header lines that only repeat the file's name and its object ids.
const REDUNDANT: [&str; 4] = ["diff --git ", "index ", "--- ", "+++ "];

pub struct DiffView {
    path: String,
    diff: Diff,
    /// The rows, and the width that they were wrapped to.
    rows: Vec<Row>,
    width: u16,
    cursor: usize,
    list: ListView,
}

/// One row on the screen.
struct Row {
    gutter: String,
    text: String,
    style: Style,
    line: Option<u64>,
    is_removed: bool,
}

impl DiffView {
    pub fn new(path: String, diff: Diff) -> Self {
        Self { path, diff, rows: Vec::new(), width: 0, cursor: 0, list: ListView::default() }
    }

    /// What a comment at the cursor would be about.
    pub fn anchor(&self) -> Anchor {
        let row = self.rows.get(self.cursor);
        Anchor {
            path: self.path.clone(),
            line: row.and_then(|it| it.line),
            is_removed: row.is_some_and(|it| it.is_removed),
        }
    }

    /// Has the next frame lay the rows out again, because the comments have changed.
    pub fn invalidate(&mut self) {
        self.width = 0;
    }

    /// Moves the cursor for a key, the wheel or a click. Returns whether the event was one of those.
    pub fn input(&mut self, key: &str, event: &Event) -> bool {
        let next = self.list.next_selection(key, event, Some(self.cursor), self.rows.len());
        next.map(|row| self.cursor = row).is_some()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, comments: &Comments, focused: bool) {
        if self.width != area.width {
            let at = self
                .rows
                .get(self.cursor)
                .map(|it| (it.line, it.is_removed))
                .filter(|it| it.0.is_some());
            (self.rows, self.width) = (self.lay_out(area.width.into(), comments), area.width);
            let same_line = self.rows.iter().position(|it| Some((it.line, it.is_removed)) == at);
            self.cursor = same_line.unwrap_or(self.cursor).min(self.rows.len().saturating_sub(1));
        }
        if !focused {
            self.list.scroll_to(self.cursor, area);
        }
        self.list.draw(frame, area, self.rows.len(), focused.then_some(self.cursor), |index| {
            let Row { gutter, text, style, .. } = &self.rows[index];
            Line::from(vec![
                Span::styled(gutter.clone(), theme::DIM),
                Span::styled(text.clone(), *style),
            ])
        });
    }

    fn lay_out(&self, width: usize, comments: &Comments) -> Vec<Row> {
        let lines = || diff::lines(&self.diff.diff);
        let digits = lines().filter_map(|it| it.number).max().unwrap_or(0).to_string().len();
        let mut rows = Vec::new();
        // Each row repeats its line's sign, so a wrapped line cannot pass for one of another kind.
        let mut push = |sign: &str, body: &str, style, line: Option<u64>, is_removed| {
            let mut wrapped =
                text::wrap(body, width.saturating_sub(digits + 1 + text::width(sign)));
            wrapped.resize(wrapped.len().max(1), String::new());
            let mut number = line.filter(|_| style != theme::WARN);
            for part in wrapped {
                let gutter = format!(
                    "{:>digits$} ",
                    number.take().map(|it| it.to_string()).unwrap_or_default()
                );
                rows.push(Row { gutter, text: format!("{sign}{part}"), style, line, is_removed });
            }
        };
        let comment =
            |line, is_removed| comments.get(&Anchor { path: self.path.clone(), line, is_removed });
        comment(None, false).into_iter().for_each(|it| push("» ", it, theme::WARN, None, false));

        // A change of type is two diffs, and a name with wildcards may match other files too.
        let has_one_file = lines()
            .filter(|it| it.kind == LineKind::Header && it.text.starts_with(REDUNDANT[0]))
            .count()
            == 1;
        let redundant = if has_one_file { &REDUNDANT[..] } else { &REDUNDANT[1..] };
        for DiffLine { kind, number, text } in lines() {
            let (sign, style) = match kind {
                LineKind::Header if redundant.iter().any(|it| text.starts_with(it)) => continue,
                LineKind::Header => ("", theme::BOLD),
                LineKind::Hunk => ("", theme::ACCENT),
                LineKind::Added => ("+", theme::GOOD),
                LineKind::Removed => ("-", theme::BAD),
                LineKind::Context => (" ", theme::PLAIN),
            };
            let is_removed = kind == LineKind::Removed;
            push(sign, text.strip_prefix(sign).unwrap_or(text), style, number, is_removed);
            let said = comment(number, is_removed).filter(|_| number.is_some());
            said.into_iter().for_each(|it| push("» ", it, theme::WARN, number, is_removed));
        }
        if self.diff.truncated {
            push(
                "",
                "This diff is too long to show here. `recado diff` has the rest.",
                theme::WARN,
                None,
                false,
            );
        }
        rows
    }
}
