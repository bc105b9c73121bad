//! A list that scrolls to keep its selected row visible, and maps clicks to rows.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::buttons::{clicked_row, wheel_direction};
use crate::{keys, theme};

#[derive(Default)]
pub struct ListView {
    area: Rect,
    top: usize,
    count: usize,
}

impl ListView {
    /// Draws a list of `count` rows, calling `line` only for the visible ones.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        count: usize,
        selected: Option<usize>,
        line: impl Fn(usize) -> Line<'static>,
    ) {
        self.top = self.top.min(count.saturating_sub(usize::from(area.height).max(1)));
        selected.into_iter().for_each(|row| self.scroll_to(row, area));
        let top = self.top;
        *self = Self { area, top, count };
        for (index, row_area) in (top..count).zip(area.rows()) {
            let mut line = line(index);
            if selected == Some(index) {
                // Drop the spans' colours, which reverse video would turn into patches of
                // background.
                let plain = line.spans.into_iter().map(|span| Span::raw(span.content));
                line = Line::from_iter(plain).style(theme::SELECTED);
            }
            frame.render_widget(line, row_area);
        }
    }

    /// Scrolls just far enough for a row to be visible in `area`.
    pub fn scroll_to(&mut self, row: usize, area: Rect) {
        self.top = self.top.clamp((row + 1).saturating_sub(usize::from(area.height).max(1)), row);
    }

    /// The index of the row that was clicked.
    pub fn clicked(&self, event: &Event) -> Option<usize> {
        clicked_row(self.area, event).map(|row| self.top + row).filter(|&row| row < self.count)
    }

    /// The row to select after a key, a turn of the wheel or a click. `None` for any other event.
    pub fn next_selection(
        &self,
        key: &str,
        event: &Event,
        selected: Option<usize>,
        count: usize,
    ) -> Option<usize> {
        let last = count.checked_sub(1)?;
        if let Some(row) = self.clicked(event) {
            return Some(row.min(last));
        }
        let step =
            keys::motion(key, self.area.height).or_else(|| wheel_direction(self.area, event))?;
        Some(selected.map_or(0, |row| row.saturating_add_signed(step).min(last)))
    }
}
