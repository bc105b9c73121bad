//! One message, whole: its facts, then its text, scrolled together.

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use recado_api::Message;

use crate::forms::wheel_in;
use crate::keys::{Hint, hint};
use crate::{text, theme};

/// Its keys besides PgUp and PgDn.
pub const SCROLLING: &[Hint] = &[
    hint("space b", "scroll a page"),
    hint("J K", "scroll a line"),
    hint("home end", "the text's top, end"),
];
const LABEL_WIDTH: usize = 10;
const WHEEL_LINES: isize = 3;

#[derive(Default)]
pub struct Reader {
    facts: Vec<(&'static str, String, Style)>,
    text: String,
    /// The two, wrapped to `area`. A text may be 256 KiB, so this outlasts a frame.
    lines: Vec<Line<'static>>,
    area: Rect,
    top: usize,
}

impl Reader {
    /// Adds a fact, unless it is empty.
    pub fn note(&mut self, label: &'static str, fact: &str, style: Style) {
        if !fact.is_empty() {
            self.facts.push((label, fact.to_owned(), style));
            self.lines.clear();
        }
    }

    pub fn set_text(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.lines.clear();
    }

    /// Takes in all that a recipient would be told, from a message of `Show`'s. Each text goes
    /// through `shown`.
    pub fn complete(&mut self, message: &Message, shown: impl Fn(&str) -> Cow<'_, str>) {
        let Message { title, contract, branch, scope, text, .. } = message;
        for (label, fact) in [("Title", title), ("Contract", contract), ("Branch", branch)] {
            self.note(label, &shown(fact.as_deref().unwrap_or_default()), theme::PLAIN);
        }
        for path in scope.iter().flatten() {
            self.note("Scope", &shown(path), theme::PLAIN);
        }
        self.set_text(&shown(text));
    }

    /// Scrolls, and says whether the event did so.
    pub fn input(&mut self, key: &str, event: &Event) -> bool {
        let page = (self.area.height as isize - 1).max(1);
        let step = match key {
            "pgdn" | "space" => Some(page),
            "pgup" | "b" => Some(-page),
            "J" => Some(1),
            "K" => Some(-1),
            "end" => Some(self.lines.len() as isize),
            "home" => Some(isize::MIN),
            _ => wheel_in(self.area, event).map(|way| way * WHEEL_LINES),
        };
        step.map(|step| self.top = self.top.saturating_add_signed(step)).is_some()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        if self.lines.is_empty() || area.width != self.area.width {
            self.wrap(area.width.into());
        }
        self.area = area;
        self.top = self.top.min(self.lines.len().saturating_sub(area.height.into()));
        for (line, row) in self.lines[self.top..].iter().zip(area.rows()) {
            frame.render_widget(line, row);
        }
    }

    /// Says how much was out of sight below, when it was last drawn.
    pub fn rest(&self) -> Line<'static> {
        let rest = match self.lines.len().saturating_sub(self.top + usize::from(self.area.height)) {
            0 => String::new(),
            1 => "↓ 1 more line".to_owned(),
            more => format!("↓ {more} more lines"),
        };
        Line::from(Span::styled(rest, theme::WARN)).right_aligned()
    }

    /// No line of a sender's begins at the margin, so none can pass for a fact.
    fn wrap(&mut self, width: usize) {
        let row = |margin, line, style| {
            Line::from(vec![Span::styled(margin, theme::DIM), Span::styled(line, style)])
        };
        self.lines.clear();
        for (label, fact, style) in &self.facts {
            let lines = text::wrap(fact, width.saturating_sub(LABEL_WIDTH).max(2));
            self.lines.extend(lines.into_iter().enumerate().map(|(index, line)| {
                row(text::pad(if index == 0 { label } else { "" }, LABEL_WIDTH), line, *style)
            }));
        }
        self.lines.push(Line::default());
        let lines = text::wrap(&self.text, width.saturating_sub(2).max(2));
        self.lines.extend(lines.into_iter().map(|line| row("│ ".to_owned(), line, theme::PLAIN)));
    }
}
