//! A row of buttons. Each is a key's twin, for the mouse.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::{keys, theme};

#[derive(Default)]
pub struct Buttons(Vec<(Rect, &'static str)>);

impl Buttons {
    /// Draws each key, by its name, with what it does.
    pub fn draw(&mut self, frame: &mut Frame, mut area: Rect, buttons: &[(&'static str, &str)]) {
        self.0.clear();
        for &(key, does) in buttons {
            let line = Line::from(vec![
                Span::styled("[", theme::DIM),
                Span::styled(key, theme::ACCENT),
                Span::raw(format!(" {does}")),
                Span::styled("]", theme::DIM),
            ]);
            let place = Rect { width: area.width.min(line.width() as u16), ..area };
            frame.render_widget(line, place);
            self.0.push((place, key));
            let taken = area.width.min(place.width + 1);
            (area.x, area.width) = (area.x + taken, area.width - taken);
        }
    }

    /// The name of the key that was pressed or whose button was clicked. Otherwise it is empty.
    pub fn key(&self, event: &Event) -> String {
        if let Event::Key(key) = event {
            return keys::name(key);
        }
        let clicked = self.0.iter().find(|(place, _)| click_in(*place, event).is_some());
        clicked.map(|(_, key)| key.to_string()).unwrap_or_default()
    }
}

/// The row of `area` that was clicked.
pub fn click_in(area: Rect, event: &Event) -> Option<usize> {
    let mouse = event.as_mouse_event()?;
    let is_inside = area.contains(Position::new(mouse.column, mouse.row));
    (is_inside && mouse.kind == MouseEventKind::Down(MouseButton::Left))
        .then(|| usize::from(mouse.row - area.y))
}

/// Which way the wheel was turned over `area`: down is 1.
pub fn wheel_in(area: Rect, event: &Event) -> Option<isize> {
    let mouse = event.as_mouse_event().filter(|it| area.contains((it.column, it.row).into()))?;
    match mouse.kind {
        MouseEventKind::ScrollUp => Some(-1),
        MouseEventKind::ScrollDown => Some(1),
        _ => None,
    }
}
