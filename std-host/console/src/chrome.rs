//! The lines around a page: tabs and troubles above it, a caption and the keys below.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use recado_api::Snapshot;

use super::keys::{Hint, hint};
use super::layer::Flash;
use super::link::Outage;
use super::screens::Page;
use super::{text, theme};

/// The least columns and rows that a page can be drawn in.
const LEAST: (u16, u16) = (60, 14);
/// The most lines that one sentence gets.
const SENTENCE_LINES: usize = 3;
const NAME: &str = " recado ";

pub struct Chrome<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub page: Page,
    pub outage: Option<&'a Outage>,
    pub caption: Option<&'a str>,
    pub flash: Option<&'a Flash>,
    pub hints: &'a [Hint],
    /// Whether `?` would be text.
    pub typing: bool,
}

impl Chrome<'_> {
    /// Gives the room that is left for the page, if there is enough.
    pub fn draw(&self, frame: &mut Frame) -> Option<Rect> {
        let area = frame.area();
        if area.width < LEAST.0 || area.height < LEAST.1 {
            let words = format!("The window is too small: {}x{} is the least.", LEAST.0, LEAST.1);
            frame.render_widget(sentence(&words, theme::PLAIN, area), area);
            return None;
        }
        let trouble = self.trouble().map(|it| sentence(&it, theme::WARN, area)).unwrap_or_default();
        let caption = self.caption.map(|it| sentence(it, theme::ACCENT.bold(), area));
        let caption = caption.unwrap_or_default();
        let heights = [1, trouble.height(), 0, caption.height(), 1];
        let mut heights = heights.map(|rows| Constraint::Length(rows as u16));
        heights[2] = Constraint::Fill(1);
        let [header, above, body, below, footer] = Layout::vertical(heights).areas(area);

        self.header(frame, header);
        frame.render_widget(trouble, above);
        frame.render_widget(caption, below);
        let Some(Flash { text, failed }) = self.flash else {
            frame.render_widget(self.keys(footer.width), footer);
            return Some(body);
        };
        let (mark, style) = if *failed { ("✗", theme::BAD) } else { ("✓", theme::GOOD) };
        let flash = sentence(&format!("{mark} {text}"), style, area);
        let more = if below.is_empty() { flash.height() as u16 - 1 } else { 0 };
        frame.render_widget(flash, Rect { y: footer.y - more, height: 1 + more, ..footer });
        Some(Rect { height: body.height - more, ..body })
    }

    fn trouble(&self) -> Option<String> {
        match self.outage {
            Some(Outage::Stopped) => Some("The host is stopped. S starts it.".to_owned()),
            Some(Outage::Lost) => Some("The host is away. Waiting for it; S starts it.".to_owned()),
            Some(Outage::Refused(why)) => Some(format!("The host says: {why}")),
            None => self.snapshot?.problems.first().cloned(),
        }
    }

    fn header(&self, frame: &mut Frame, area: Rect) {
        let mut line = Line::from(Span::styled(NAME, theme::ACCENT.bold()));
        if let Some(snapshot) = self.snapshot {
            line.extend(Page::ALL.map(|page| {
                let style = match page {
                    _ if page == self.page => theme::SELECTED.bold(),
                    Page::Approvals if !snapshot.approvals.is_empty() => theme::WARN,
                    _ => theme::DIM,
                };
                Span::styled(tab(snapshot, page), style)
            }));
            let summary = match snapshot.needs.len() {
                _ if self.outage.is_some() => Span::styled("not live ", theme::BAD),
                0 => Span::styled("all quiet ", theme::DIM),
                count => Span::styled(format!("! {count} for you "), theme::WARN),
            };
            if line.width() + summary.width() < area.width.into() {
                frame.render_widget(summary.into_right_aligned_line(), area);
            }
        }
        frame.render_widget(line, area);
    }

    /// As many keys as fit, and always the one that shows the rest.
    fn keys(&self, width: u16) -> Line<'static> {
        let last = (!self.typing).then_some(hint("?", "keys"));
        let size = |hint: &Hint| text::width(hint.keys) + text::width(hint.does) + 3;
        let mut room = usize::from(width).saturating_sub(last.as_ref().map_or(0, size));
        let fitting = self
            .hints
            .iter()
            .take_while(|hint| room.checked_sub(size(hint)).map(|left| room = left).is_some());
        let spans = fitting.chain(&last).flat_map(|Hint { keys, does }| {
            [Span::styled(format!(" {keys}"), theme::ACCENT.bold()), format!(" {does} ").into()]
        });
        spans.collect()
    }
}

fn sentence(words: &str, style: Style, area: Rect) -> Text<'static> {
    let lines = text::wrap(words, area.width.saturating_sub(2).into());
    let lines = lines.into_iter().take(SENTENCE_LINES);
    lines.map(|line| Line::styled(format!(" {line}"), style)).collect()
}

fn tab(snapshot: &Snapshot, page: Page) -> String {
    let (key, title) = (page as usize + 1, page.title());
    match snapshot.approvals.len() {
        count @ 1.. if page == Page::Approvals => format!(" {key} {title} ({count}) "),
        _ => format!(" {key} {title} "),
    }
}

/// The page whose tab is in this column.
pub fn tab_at(snapshot: &Snapshot, column: u16) -> Option<Page> {
    let (column, mut end) = (usize::from(column).checked_sub(NAME.len())?, 0);
    Page::ALL.into_iter().find(|&page| {
        end += tab(snapshot, page).len();
        column < end
    })
}

/// Pushes what is drawn into the background, for a dialog to stand out.
pub fn fade(frame: &mut Frame, area: Rect) {
    frame.buffer_mut().set_style(area, theme::DIM.not_bold());
}
