//! The bars around a page: tabs and a warning banner above it, a caption and the footer below it.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use recado_api::Snapshot;
use recado_core::Need;

use super::host::Outage;
use super::keys::{Hint, hint};
use super::layer::StatusMessage;
use super::pages::Page;
use super::{text, theme};

/// The smallest terminal, in columns and rows, that a page can be drawn in.
const MIN_SIZE: (u16, u16) = (60, 14);
/// The most lines that a banner, caption or status message may take.
const MAX_MESSAGE_LINES: usize = 3;
const NAME: &str = " recado ";

/// The width from which the header has the program's name.
const WIDTH_FOR_NAME: u16 = 100;

pub struct Bars<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub page: Page,
    pub outage: Option<&'a Outage>,
    pub caption: Option<&'a str>,
    pub status: Option<&'a StatusMessage>,
    pub hints: &'a [Hint],
    /// Whether `?` would be typed as text. If so, the footer does not offer it.
    pub typing: bool,
}

impl Bars<'_> {
    /// Draws the bars, and returns the area left for the page, or `None` if the terminal is too
    /// small.
    pub fn draw(&self, frame: &mut Frame) -> Option<Rect> {
        let area = frame.area();
        if area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1 {
            let message =
                format!("The window is too small: {}x{} is the least.", MIN_SIZE.0, MIN_SIZE.1);
            frame.render_widget(wrapped(&message, theme::PLAIN, area), area);
            return None;
        }
        let banner = self.banner().map(|it| wrapped(&it, theme::WARN, area)).unwrap_or_default();
        let caption = self.caption.map(|it| wrapped(it, theme::ACCENT.bold(), area));
        let caption = caption.unwrap_or_default();
        let heights = [1, banner.height(), 0, caption.height(), 1];
        let mut heights = heights.map(|rows| Constraint::Length(rows as u16));
        heights[2] = Constraint::Fill(1);
        let [header, above, body, below, footer] = Layout::vertical(heights).areas(area);

        self.header(frame, header);
        frame.render_widget(banner, above);
        frame.render_widget(caption, below);
        let Some(StatusMessage { text, failed }) = self.status else {
            frame.render_widget(self.hints(footer.width), footer);
            return Some(body);
        };
        let (mark, style) = if *failed { ("✗", theme::BAD) } else { ("✓", theme::GOOD) };
        let status = wrapped(&format!("{mark} {text}"), style, area);
        let extra_rows = if below.is_empty() { status.height() as u16 - 1 } else { 0 };
        frame.render_widget(
            status,
            Rect { y: footer.y - extra_rows, height: 1 + extra_rows, ..footer },
        );
        Some(Rect { height: body.height - extra_rows, ..body })
    }

    fn banner(&self) -> Option<String> {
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
            line = Tabs::new(snapshot, self.page, area.width).line();
            let summary = if self.outage.is_some() {
                Span::styled("not live ", theme::BAD)
            } else {
                summary(snapshot)
            };
            if line.width() + summary.width() < area.width.into() {
                frame.render_widget(summary.into_right_aligned_line(), area);
            }
        }
        frame.render_widget(line, area);
    }

    /// The footer's hints: as many as fit, with space reserved for `?`, which lists the rest.
    fn hints(&self, width: u16) -> Line<'static> {
        let help_hint = (!self.typing).then_some(hint("?", "keys"));
        let size = |hint: &Hint| text::width(hint.keys) + text::width(hint.description) + 3;
        let mut available = usize::from(width).saturating_sub(help_hint.as_ref().map_or(0, size));
        let fitting = self.hints.iter().take_while(|hint| {
            available.checked_sub(size(hint)).map(|left| available = left).is_some()
        });
        let spans = fitting.chain(&help_hint).flat_map(|Hint { keys, description }| {
            [
                Span::styled(format!(" {keys}"), theme::ACCENT.bold()),
                format!(" {description} ").into(),
            ]
        });
        spans.collect()
    }
}

/// What the header says at its right edge.
fn summary(snapshot: &Snapshot) -> Span<'static> {
    match (snapshot.needs.len(), snapshot.unseen) {
        (0, 0) => Span::styled("all quiet ", theme::DIM),
        (0, unseen) => Span::styled(format!("{unseen} new "), theme::WARN),
        (count, _) => Span::styled(format!("! {count} for you "), theme::WARN),
    }
}

fn wrapped(message: &str, style: Style, area: Rect) -> Text<'static> {
    let lines = text::wrap(message, area.width.saturating_sub(2).into());
    let lines = lines.into_iter().take(MAX_MESSAGE_LINES);
    lines.map(|line| Line::styled(format!(" {line}"), style)).collect()
}

/// The program's name and a tab for each page, as far as the header has room for them.
pub struct Tabs(Vec<(Option<Page>, Span<'static>)>);

impl Tabs {
    /// The other pages go without their titles if those would leave no room for the summary.
    pub fn new(snapshot: &Snapshot, current: Page, width: u16) -> Self {
        let titled = Self::with_titles(snapshot, current, width, |_| true);
        let needed = titled.0.iter().map(|(_, span)| span.width()).sum::<usize>()
            + summary(snapshot).width();
        if needed < width.into() {
            titled
        } else {
            Self::with_titles(snapshot, current, width, |waiting| waiting > 0 && width >= 80)
        }
    }

    fn with_titles(
        snapshot: &Snapshot,
        current: Page,
        width: u16,
        has_title: impl Fn(usize) -> bool,
    ) -> Self {
        let name =
            (width >= WIDTH_FOR_NAME).then(|| (None, Span::styled(NAME, theme::ACCENT.bold())));
        let tabs = Page::ALL.map(|page| {
            let waiting = match page {
                Page::Approvals => snapshot.approvals.len(),
                Page::Digest => snapshot.unseen,
                Page::Review => snapshot.needs.iter().filter(|it| it.need == Need::Landing).count(),
                _ => 0,
            };
            let style = match waiting {
                _ if page == current => theme::SELECTED.bold(),
                0 => theme::DIM,
                _ => theme::WARN,
            };
            let title = if has_title(waiting) || page == current {
                format!("{} ", page.title())
            } else {
                String::new()
            };
            let count = if waiting > 0 { format!("({waiting}) ") } else { String::new() };
            (Some(page), Span::styled(format!(" {} {title}{count}", page as usize + 1), style))
        });
        Self(name.into_iter().chain(tabs).collect())
    }

    fn line(self) -> Line<'static> {
        self.0.into_iter().map(|(_, span)| span).collect()
    }

    /// The page whose tab covers this column.
    pub fn at(&self, column: u16) -> Option<Page> {
        let mut end = 0;
        let covers = |(_, span): &&(_, Span)| {
            end += span.width();
            usize::from(column) < end
        };
        self.0.iter().find(covers)?.0
    }
}

/// Dims what has been drawn in `area`, so that a dialog on top of it stands out.
pub fn dim(frame: &mut Frame, area: Rect) {
    frame.buffer_mut().set_style(area, theme::DIM.not_bold());
}
