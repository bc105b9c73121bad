//! A scrollable view of one message: its header fields, followed by its text.

use std::borrow::Cow;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use recado_api::Message;

use crate::forms::wheel_direction;
use crate::keys::{Hint, hint};
use crate::{text, theme};

/// The view's keys, other than PgUp and PgDn.
pub const SCROLL_HINTS: &[Hint] = &[
    hint("space b", "scroll a page"),
    hint("J K", "scroll a line"),
    hint("home end", "the text's top, end"),
];
const LABEL_WIDTH: usize = 10;
const WHEEL_LINES: isize = 3;

#[derive(Default)]
pub struct MessageView {
    headers: Vec<(&'static str, String, Style)>,
    text: String,
    /// The headers and the text, wrapped to `area`. Cached between frames, because a text can be
    /// 256 KiB.
    lines: Vec<Line<'static>>,
    area: Rect,
    top: usize,
}

impl MessageView {
    /// Adds a header field, unless its value is empty.
    pub fn add_header(&mut self, label: &'static str, value: &str, style: Style) {
        if !value.is_empty() {
            self.headers.push((label, value.to_owned(), style));
            self.lines.clear();
        }
    }

    pub fn set_text(&mut self, text: &str) {
        text.clone_into(&mut self.text);
        self.lines.clear();
    }

    /// Adds everything that the recipient would be told, from a result of `Show`. Each text passes
    /// through `transform`, which may mask secrets.
    pub fn set_message(&mut self, message: &Message, transform: impl Fn(&str) -> Cow<'_, str>) {
        let Message { title, contract, branch, scope, text, .. } = message;
        for (label, value) in [("Title", title), ("Contract", contract), ("Branch", branch)] {
            self.add_header(label, &transform(value.as_deref().unwrap_or_default()), theme::PLAIN);
        }
        for path in scope.iter().flatten() {
            self.add_header("Scope", &transform(path), theme::PLAIN);
        }
        self.set_text(&transform(text));
    }

    /// Scrolls, and returns whether the event was a scrolling key or the wheel.
    pub fn input(&mut self, key: &str, event: &Event) -> bool {
        let page = (self.area.height as isize - 1).max(1);
        let step = match key {
            "pgdn" | "space" => Some(page),
            "pgup" | "b" => Some(-page),
            "J" => Some(1),
            "K" => Some(-1),
            "end" => Some(self.lines.len() as isize),
            "home" => Some(isize::MIN),
            _ => wheel_direction(self.area, event).map(|direction| direction * WHEEL_LINES),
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

    /// Whether the last line was in view when it was last drawn.
    pub fn is_at_end(&self) -> bool {
        self.top + usize::from(self.area.height) >= self.lines.len()
    }

    /// A note of how many lines were below the view when it was last drawn.
    pub fn overflow_note(&self) -> Line<'static> {
        let rest = match self.lines.len().saturating_sub(self.top + usize::from(self.area.height)) {
            0 => String::new(),
            1 => "↓ 1 more line".to_owned(),
            more => format!("↓ {more} more lines"),
        };
        Line::from(Span::styled(rest, theme::WARN)).right_aligned()
    }

    /// Every line of the sender's text is indented, so that none can be mistaken for a header
    /// field.
    fn wrap(&mut self, width: usize) {
        let row = |margin, line, style| {
            Line::from(vec![Span::styled(margin, theme::DIM), Span::styled(line, style)])
        };
        self.lines.clear();
        for (label, value, style) in &self.headers {
            let lines = text::wrap(value, width.saturating_sub(LABEL_WIDTH).max(2));
            self.lines.extend(lines.into_iter().enumerate().map(|(index, line)| {
                row(text::pad(if index == 0 { label } else { "" }, LABEL_WIDTH), line, *style)
            }));
        }
        self.lines.extend((!self.headers.is_empty()).then(Line::default));
        let lines = text::wrap(&self.text, width.saturating_sub(2).max(2));
        self.lines.extend(lines.into_iter().map(|line| row("│ ".to_owned(), line, theme::PLAIN)));
    }
}
