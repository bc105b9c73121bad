//! A list that scrolls to keep its selected row in view, and knows where it was drawn.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::buttons::{click_in, wheel_in};
use crate::{keys, theme};

#[derive(Default)]
pub struct Rows {
    area: Rect,
    top: usize,
    count: usize,
}

impl Rows {
    /// Draws `count` rows, and makes the `line` of only those in view.
    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        count: usize,
        selected: Option<usize>,
        line: impl Fn(usize) -> Line<'static>,
    ) {
        let height = usize::from(area.height).max(1);
        let top = self.top.min(count.saturating_sub(height));
        let top = selected.map_or(top, |row| top.clamp((row + 1).saturating_sub(height), row));
        *self = Self { area, top, count };
        for (index, place) in (top..count).zip(area.rows()) {
            let mut line = line(index);
            if selected == Some(index) {
                // Reversed, each colour would be a patch of its own.
                let plain = line.spans.into_iter().map(|span| Span::raw(span.content));
                line = Line::from_iter(plain).style(theme::SELECTED);
            }
            frame.render_widget(line, place);
        }
    }

    /// The row that was clicked.
    pub fn clicked(&self, event: &Event) -> Option<usize> {
        click_in(self.area, event).map(|row| self.top + row).filter(|&row| row < self.count)
    }

    /// The row that a key, the wheel or a click leads to from `selected`, among `count` rows.
    pub fn moved(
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
        let step = keys::motion(key, self.area.height).or_else(|| wheel_in(self.area, event))?;
        Some(selected.map_or(0, |row| row.saturating_add_signed(step).min(last)))
    }
}
