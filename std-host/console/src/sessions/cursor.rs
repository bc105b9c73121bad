//! A selection that follows an id through changes to its list, and the rows that are in sight.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Text};

#[derive(Default)]
pub struct Cursor {
    /// None for a row that cannot be selected.
    ids: Vec<Option<String>>,
    index: usize,
    /// The first row in sight.
    top: usize,
    /// Where the list was last drawn, and each of its rows.
    pub area: Rect,
    drawn: Vec<(usize, Rect)>,
}

impl Cursor {
    /// Takes a new list. If the selected id is not in it, the row in its place is selected.
    pub fn relist(&mut self, ids: Vec<Option<String>>) {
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

    /// Tells whether it is in the list.
    pub fn select(&mut self, id: &str) -> bool {
        let found = self.ids.iter().position(|it| it.as_deref() == Some(id));
        found.map(|index| self.index = index).is_some()
    }

    /// Moves by so many rows, and on to the nearest that can be selected.
    pub fn step(&mut self, rows: isize) {
        let count = self.ids.len();
        let goal = self.index.saturating_add_signed(rows).min(count.saturating_sub(1));
        let below = (goal..count).find(|&row| self.ids[row].is_some());
        let above = (0..count.min(goal + 1)).rfind(|&row| self.ids[row].is_some());
        self.index = if rows < 0 { above.or(below) } else { below.or(above) }.unwrap_or_default();
    }

    /// Selects the row at this place, and tells whether there is one.
    pub fn click(&mut self, at: Position) -> bool {
        let hit = self.drawn.iter().find(|(row, it)| it.contains(at) && self.ids[*row].is_some());
        hit.map(|&(row, _)| self.index = row).is_some()
    }

    /// Where the selected row was last drawn.
    pub fn place(&self) -> Option<Rect> {
        self.drawn.iter().find(|(row, _)| *row == self.index).map(|&(_, place)| place)
    }

    /// Draws the rows in sight, and asks `row` for hardly any others. The selected one gets a mark
    /// and the style `selection`, if there is one.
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
        // The first row in sight when `end` is at the bottom.
        let top_for = |end: usize| {
            let mut used = 0;
            let fitting = (0..=end).rev().take_while(|&index| {
                used += row(index).height();
                used <= area.height.into()
            });
            fitting.last().unwrap_or(end)
        };
        // A row of context above the selection, which may be its heading.
        let highest = self.index.saturating_sub(1).min(top_for(last));
        self.top = self.top.min(highest).max(top_for(self.index));

        let mut rest = area;
        for index in (self.top..=last).take(area.height.into()) {
            let text = row(index);
            let place = Rect { height: rest.height.min(text.height() as u16), ..rest };
            if place.is_empty() {
                break;
            }
            frame.render_widget(text, Rect { x: place.x + 1, width: place.width - 1, ..place });
            if let Some(style) = selection.filter(|_| Some(index) == self.index()) {
                let first = Rect { height: 1, ..place };
                frame.render_widget(Line::raw("›"), first);
                frame.buffer_mut().set_style(first, style);
            }
            self.drawn.push((index, place));
            rest = Rect { y: place.bottom(), height: rest.height - place.height, ..rest };
        }
        let below = self.drawn.last().map_or(0, |(index, _)| last - index);
        let more = [("↑", self.top), ("↓", below)].into_iter().filter(|&(_, count)| count > 0);
        let more: String = more.map(|(arrow, count)| format!(" {arrow}{count} ")).collect();
        // On the panel's lower border.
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
    fn it_follows_its_id_and_skips_headings() {
        let mut cursor = Cursor::default();
        cursor.relist(list("-a-b"));
        assert_eq!(cursor.id(), Some("a"));
        cursor.step(1);
        cursor.relist(list("-axy-b"));
        assert_eq!(cursor.id(), Some("b"));
        cursor.relist(list("-axy"));
        assert_eq!(cursor.id(), Some("y"));
        cursor.step(-isize::MAX);
        assert_eq!(cursor.id(), Some("a"));
        cursor.relist(list(""));
        assert_eq!(cursor.id(), None);
    }
}
