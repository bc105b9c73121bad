//! A row of buttons. Clicking one has the same effect as pressing the key that it names.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::{keys, theme};

#[derive(Default)]
pub struct Buttons(Vec<(Rect, &'static str)>);

impl Buttons {
    /// Draws a button for each pair of a key name and a label.
    pub fn draw(&mut self, frame: &mut Frame, mut area: Rect, buttons: &[(&'static str, &str)]) {
        self.0.clear();
        for &(key, label) in buttons {
            let line = Line::from(vec![
                Span::styled("[", theme::DIM),
                Span::styled(key, theme::ACCENT),
                Span::raw(format!(" {label}")),
                Span::styled("]", theme::DIM),
            ]);
            let button_area = Rect { width: area.width.min(line.width() as u16), ..area };
            frame.render_widget(line, button_area);
            self.0.push((button_area, key));
            let taken = area.width.min(button_area.width + 1);
            (area.x, area.width) = (area.x + taken, area.width - taken);
        }
    }

    /// The name of the key that was pressed or whose button was clicked. Empty for any other event.
    pub fn key(&self, event: &Event) -> String {
        if let Event::Key(key) = event {
            return keys::name(key);
        }
        let clicked =
            self.0.iter().find(|(button_area, _)| clicked_row(*button_area, event).is_some());
        clicked.map(|(_, key)| key.to_string()).unwrap_or_default()
    }
}

/// The row within `area` that a left click hit.
pub fn clicked_row(area: Rect, event: &Event) -> Option<usize> {
    let mouse = event.as_mouse_event()?;
    let is_inside = area.contains(Position::new(mouse.column, mouse.row));
    (is_inside && mouse.kind == MouseEventKind::Down(MouseButton::Left))
        .then(|| usize::from(mouse.row - area.y))
}

/// The direction in which the wheel was turned over `area`: 1 for down, -1 for up.
pub fn wheel_direction(area: Rect, event: &Event) -> Option<isize> {
    let mouse = event.as_mouse_event().filter(|it| area.contains((it.column, it.row).into()))?;
    match mouse.kind {
        MouseEventKind::ScrollUp => Some(-1),
        MouseEventKind::ScrollDown => Some(1),
        _ => None,
    }
}
