//! The help dialog that `?` opens: the current layer's keys, the global keys, and a legend of
//! marks.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseEventKind};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use recado_core::State;

use super::keys::{self, Hint, hint};
use super::layer::{Context, Layer, dialog};
use super::{text, theme};

const COLUMN_WIDTH: u16 = 37;

pub struct Help {
    local: Vec<Line<'static>>,
    global: Vec<Line<'static>>,
    scroll: usize,
}

impl Help {
    pub fn new(local: &[Hint], global: &[Hint]) -> Self {
        let mut global = section("Everywhere", global);
        global.extend([Line::default(), Line::styled("Marks", theme::BOLD)]);
        let states = State::ALL.iter().map(|&state| (theme::state(state), state.as_str()));
        let badges = [
            (("!", theme::WARN), "needs you"),
            (("?", theme::WARN), "asks"),
            (("*", theme::WARN), "finished, unseen"),
        ];
        let marks: Vec<_> =
            states.chain(badges).chain([(("2", theme::ACCENT), "unread")]).collect();
        global.extend(marks.chunks(2).map(|pair| {
            let spans = pair.iter().flat_map(|&((mark, style), meaning)| {
                [Span::styled(mark, style), Span::raw(format!(" {meaning:<14}"))]
            });
            spans.collect::<Line>()
        }));
        Self { local: section("Here", local), global, scroll: 0 }
    }
}

fn section(title: &'static str, hints: &[Hint]) -> Vec<Line<'static>> {
    let key_width = hints.iter().map(|hint| text::width(hint.keys)).max().unwrap_or_default() + 2;
    let rows = hints.iter().map(|hint| {
        Line::from(vec![
            Span::styled(text::pad(hint.keys, key_width), theme::ACCENT),
            hint.description.into(),
        ])
    });
    [Line::styled(title, theme::BOLD)].into_iter().chain(rows).collect()
}

impl Layer for Help {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let rows = self.local.len().max(self.global.len());
        let inside = dialog(frame, area, "Keys", 2 * COLUMN_WIDTH + 4, rows as u16 + 2);
        self.scroll = self.scroll.min(rows.saturating_sub(inside.height.into()));
        let columns = Layout::horizontal([Constraint::Fill(1); 2]).spacing(1).areas::<2>(inside);
        for (lines, column) in [&self.local, &self.global].into_iter().zip(columns) {
            let lines = Paragraph::new(lines.clone()).scroll((self.scroll as u16, 0));
            frame.render_widget(lines, column);
        }
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        let motion = match input {
            Event::Key(key) => keys::motion(&keys::name(key), 10),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Some(1),
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Some(-1),
            _ => None,
        };
        match motion {
            Some(rows) => self.scroll = self.scroll.saturating_add_signed(rows),
            None => cx.close(),
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![hint("esc", "close"), hint("↑↓", "scroll")]
    }

    /// Claims every key, so that `?` closes the dialog instead of opening another.
    fn is_taking_text(&self) -> bool {
        true
    }
}
