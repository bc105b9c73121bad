//! `?`: the keys of what is on show, those that work everywhere, and what the marks mean.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseEventKind};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use recado_core::State;

use super::keys::{self, Hint, hint};
use super::layer::{Context, Layer, dialog};
use super::{text, theme};

const COLUMN: u16 = 37;

pub struct Help {
    here: Vec<Line<'static>>,
    everywhere: Vec<Line<'static>>,
    scroll: usize,
}

impl Help {
    pub fn new(here: &[Hint], everywhere: &[Hint]) -> Self {
        let mut everywhere = section("Everywhere", everywhere);
        everywhere.extend([Line::default(), Line::styled("Marks", theme::BOLD)]);
        let states = State::ALL.iter().map(|&state| (theme::state(state), state.as_str()));
        let badges = [(("!", theme::WARN), "needs you"), (("?", theme::WARN), "asks")];
        let marks: Vec<_> =
            states.chain(badges).chain([(("2", theme::ACCENT), "unread")]).collect();
        everywhere.extend(marks.chunks(2).map(|pair| {
            let spans = pair.iter().flat_map(|&((mark, style), word)| {
                [Span::styled(mark, style), Span::raw(format!(" {word:<14}"))]
            });
            spans.collect::<Line>()
        }));
        Self { here: section("Here", here), everywhere, scroll: 0 }
    }
}

fn section(title: &'static str, hints: &[Hint]) -> Vec<Line<'static>> {
    let room = hints.iter().map(|hint| text::width(hint.keys)).max().unwrap_or_default() + 2;
    let rows = hints.iter().map(|hint| {
        Line::from(vec![Span::styled(text::pad(hint.keys, room), theme::ACCENT), hint.does.into()])
    });
    [Line::styled(title, theme::BOLD)].into_iter().chain(rows).collect()
}

impl Layer for Help {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let rows = self.here.len().max(self.everywhere.len());
        let inside = dialog(frame, area, "Keys", 2 * COLUMN + 4, rows as u16 + 2);
        self.scroll = self.scroll.min(rows.saturating_sub(inside.height.into()));
        let columns = Layout::horizontal([Constraint::Fill(1); 2]).spacing(1).areas::<2>(inside);
        for (lines, column) in [&self.here, &self.everywhere].into_iter().zip(columns) {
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

    fn keys(&self) -> Vec<Hint> {
        vec![hint("esc", "close"), hint("↑↓", "scroll")]
    }

    /// So that `?` closes it too.
    fn is_typing(&self) -> bool {
        true
    }
}
