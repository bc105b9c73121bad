//! A line to type in.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::widgets::Paragraph;
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::console::text;

#[derive(Default)]
pub struct Field(Input);

impl Field {
    pub fn input(&mut self, input: &Event) -> bool {
        let Event::Paste(pasted) = input else { return self.0.handle_event(input).is_some() };
        self.set(&[self.text(), &text::line(pasted)].concat());
        true
    }

    pub fn text(&self) -> &str {
        self.0.value()
    }

    pub fn set(&mut self, text: &str) {
        self.0 = text.into();
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, focused: bool) {
        let scroll = self.0.visual_scroll(area.width.saturating_sub(1).into());
        let line = Paragraph::new(text::line(self.text())).scroll((0, scroll as u16));
        frame.render_widget(line, area);
        if focused {
            let column = self.0.visual_cursor().saturating_sub(scroll) as u16;
            frame.set_cursor_position((area.x + column, area.y));
        }
    }
}
