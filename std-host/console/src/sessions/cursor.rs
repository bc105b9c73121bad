//! A list's selection and scroll position. The selection follows its id when the list changes.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Text};

#[derive(Default)]
pub struct Cursor {
    /// Each row's id. `None` marks a row that cannot be selected, such as a heading.
    ids: Vec<Option<String>>,
    index: usize,
    /// The first visible row.
    top: usize,
    /// The area that the list was last drawn in.
    pub area: Rect,
    /// The index and area of each row that was last drawn.
    drawn: Vec<(usize, Rect)>,
}

impl Cursor {
    /// Replaces the list. If the selected id is gone, the row now at its position is selected.
    pub fn set_ids(&mut self, ids: Vec<Option<String>>) {
        let selected = self.id().map(str::to_owned);
        self.ids = ids;
        self.drawn.clear();
        if !selected.is_some_and(|id| self.select(&id)) {
            self.step(0);
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.ids.get(self.index)?.as_deref()
    }

    pub fn index(&self) -> Option<usize> {
        self.id().map(|_| self.index)
    }

    /// Selects the row with this id, and returns whether there is one.
    pub fn select(&mut self, id: &str) -> bool {
        let found = self.ids.iter().position(|it| it.as_deref() == Some(id));
        found.map(|index| self.index = index).is_some()
    }

    /// Moves by `rows`, and then on to the nearest row that can be selected.
    pub fn step(&mut self, rows: isize) {
        let count = self.ids.len();
        let target = self.index.saturating_add_signed(rows).min(count.saturating_sub(1));
        let below = (target..count).find(|&row| self.ids[row].is_some());
        let above = (0..count.min(target + 1)).rfind(|&row| self.ids[row].is_some());
        self.index = if rows < 0 { above.or(below) } else { below.or(above) }.unwrap_or_default();
    }

    /// Selects the row at this position, and returns whether there is one.
    pub fn click(&mut self, at: Position) -> bool {
        let hit = self.drawn.iter().find(|(row, it)| it.contains(at) && self.ids[*row].is_some());
        hit.map(|&(row, _)| self.index = row).is_some()
    }

    /// The area that the selected row was last drawn in.
    pub fn selected_area(&self) -> Option<Rect> {
        self.drawn.iter().find(|(row, _)| *row == self.index).map(|&(_, row_area)| row_area)
    }

    /// Draws the visible rows, calling `row` only for them and a few others. If `selection` is
    /// given, the selected row gets that style and a marker.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        selection: Option<Style>,
        row: impl Fn(usize) -> Text<'static>,
    ) {
        self.area = area;
        self.drawn.clear();
        let Some(last) = self.ids.len().checked_sub(1).filter(|_| !area.is_empty()) else { return };
        // Returns the first visible row when `end` is the last visible one.
        let top_for = |end: usize| {
            let mut used = 0;
            let fitting = (0..=end).rev().take_while(|&index| {
                used += row(index).height();
                used <= area.height.into()
            });
            fitting.last().unwrap_or(end)
        };
        // Keep one row above the selection visible, because it may be its heading.
        let highest = self.index.saturating_sub(1).min(top_for(last));
        self.top = self.top.min(highest).max(top_for(self.index));

        let mut rest = area;
        for index in (self.top..=last).take(area.height.into()) {
            let text = row(index);
            let row_area = Rect { height: rest.height.min(text.height() as u16), ..rest };
            if row_area.is_empty() {
                break;
            }
            frame.render_widget(
                text,
                Rect { x: row_area.x + 1, width: row_area.width - 1, ..row_area },
            );
            if let Some(style) = selection.filter(|_| Some(index) == self.index()) {
                let first = Rect { height: 1, ..row_area };
                frame.render_widget(Line::raw("›"), first);
                frame.buffer_mut().set_style(first, style);
            }
            self.drawn.push((index, row_area));
            rest = Rect { y: row_area.bottom(), height: rest.height - row_area.height, ..rest };
        }
        let below = self.drawn.last().map_or(0, |(index, _)| last - index);
        let more = [("↑", self.top), ("↓", below)].into_iter().filter(|&(_, count)| count > 0);
        let more: String = more.map(|(arrow, count)| format!(" {arrow}{count} ")).collect();
        // The counts of hidden rows go on the panel's bottom border.
        frame.render_widget(
            Line::raw(more).right_aligned(),
            Rect { y: area.bottom(), height: 1, ..area },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(ids: &str) -> Vec<Option<String>> {
        ids.chars().map(|id| (id != '-').then(|| id.to_string())).collect()
    }

    #[test]
    fn the_selection_follows_its_id_and_skips_headings() {
        let mut cursor = Cursor::default();
        cursor.set_ids(list("-a-b"));
        assert_eq!(cursor.id(), Some("a"));
        cursor.step(1);
        cursor.set_ids(list("-axy-b"));
        assert_eq!(cursor.id(), Some("b"));
        cursor.set_ids(list("-axy"));
        assert_eq!(cursor.id(), Some("y"));
        cursor.step(-isize::MAX);
        assert_eq!(cursor.id(), Some("a"));
        cursor.set_ids(list(""));
        assert_eq!(cursor.id(), None);
    }
}
