//! The messages of a session or an exchange, in full and kept up to date.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseEventKind};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use recado_api::{Command, LIST_LIMIT, Message, Request, Response, local_time, request};
use recado_text::secrets::mask;

use super::WHEEL_LINES;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::{text, theme};

/// The dialog's greatest width. Wider lines are hard to read.
const DIALOG_WIDTH: u16 = 110;
/// Shown above a transcript that is long enough for the host to have truncated it.
const TRUNCATION_NOTE: &str = "Any earlier messages are in the timeline.";

#[derive(Default)]
pub struct Transcript {
    id: String,
    /// The snapshot's version when the messages were last requested.
    requested_version: Option<u64>,
    /// Only one request is in flight at a time, so that responses cannot arrive out of order.
    in_flight: bool,
    /// Whether the last request failed.
    failed: bool,
    messages: Option<Result<Vec<Message>, String>>,
    /// The messages' lines, and the width that they were wrapped to.
    wrapped: Option<(u16, Vec<Line<'static>>)>,
    /// The first visible line. With `None`, the view follows the end.
    top: Option<usize>,
    /// The first visible line when the view is scrolled to the end.
    last_top: usize,
}

impl Transcript {
    /// Requests the messages of `id`, unless the snapshot is unchanged since the last request.
    pub fn follow(&mut self, id: &str, cx: &mut Context) {
        if self.id != id {
            *self = Self { id: id.to_owned(), ..Self::default() };
        }
        if !self.in_flight && self.requested_version != Some(cx.snapshot.version) {
            (self.in_flight, self.requested_version) = (true, Some(cx.snapshot.version));
            cx.send(request::Show { id: id.to_owned() });
        }
    }

    /// Lets [`follow`](Self::follow) repeat a failed request, because a host that has restarted may
    /// send a snapshot of the same version.
    pub fn retry(&mut self) {
        self.requested_version.take_if(|_| self.failed);
    }

    pub fn on_response(&mut self, id: &str, response: Response) {
        if id != self.id {
            return;
        }
        (self.in_flight, self.failed) = (false, response.is_err());
        let messages = request::Show::decode(response).map_err(|failure| failure.message);
        // Keep the messages that were already loaded while the host is unreachable.
        let keeps_old = messages.is_err() && matches!(self.messages, Some(Ok(_)));
        if !keeps_old && self.messages.as_ref() != Some(&messages) {
            (self.messages, self.wrapped) = (Some(messages), None);
        }
    }

    pub fn scroll(&mut self, lines: isize) {
        let top = self.top.unwrap_or(self.last_top).saturating_add_signed(lines);
        self.top = (top < self.last_top).then_some(top);
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        self.wrapped.take_if(|(width, _)| *width != area.width);
        let (_, lines) = self.wrapped.get_or_insert_with(|| {
            let note = |note| -> Vec<_> {
                let lines = text::wrap(note, area.width.into()).into_iter();
                lines.map(|line| Line::styled(line, theme::DIM)).collect()
            };
            let lines = match &self.messages {
                None => Vec::new(),
                Some(Err(why)) => note(why),
                Some(Ok(messages)) if messages.is_empty() => note("No messages."),
                Some(Ok(all)) => {
                    let lines = all.iter().flat_map(|it| message_lines(it, area.width.into()));
                    match all.len() < LIST_LIMIT as usize {
                        true => lines.skip(1).collect(),
                        false => [note(TRUNCATION_NOTE), lines.collect()].concat(),
                    }
                }
            };
            (area.width, lines)
        });
        self.last_top = lines.len().saturating_sub(area.height.into());
        let top = self.top.unwrap_or(self.last_top).min(self.last_top);
        let shown: Text = lines[top..].iter().take(area.height.into()).cloned().collect();
        frame.render_widget(shown, area);
    }
}

/// Formats a message. A bar precedes each line of its text, so that no text can be mistaken for the
/// heading of another message.
fn message_lines(message: &Message, available: usize) -> Vec<Line<'static>> {
    let Message { kind, from, to, time, status, text, title, contract, scope, .. } = message;

    let mut heading = Line::from(vec![
        Span::styled(text::line(&format!("{from} → {to}")), theme::BOLD),
        Span::styled(text::line(&format!(" {kind}")), theme::ACCENT),
    ]);
    if status != "read" {
        heading.push_span(Span::styled(text::line(&format!(" {status}")), theme::WARN));
    }
    let time = Span::styled(text::line(&local_time(time, " %m-%d %R")), theme::DIM);
    if heading.width() + time.width() <= available {
        heading.push_span(time);
    }
    let parts = [
        title.as_ref().map(|title| format!("Title: {title}")),
        Some(text.clone()),
        contract.as_ref().map(|contract| format!("Contract: {contract}")),
        scope.as_ref().map(|scope| format!("Scope: {}", scope.join(", "))),
    ];
    let body = parts
        .into_iter()
        .flatten()
        .flat_map(|it| text::wrap(&mask(&it), available.saturating_sub(2)));
    let body = body.map(|line| Line::from(vec![Span::styled("▏ ", theme::DIM), line.into()]));
    [Line::default(), heading].into_iter().chain(body).collect()
}

/// A transcript in a dialog.
pub struct Conversation {
    id: String,
    title: String,
    transcript: Transcript,
    height: u16,
}

impl Conversation {
    pub fn new(id: &str, title: String) -> Self {
        Self { id: id.to_owned(), title, transcript: Transcript::default(), height: 0 }
    }
}

impl Layer for Conversation {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let title = text::fit(&self.title, DIALOG_WIDTH.min(area.width).saturating_sub(4).into());
        let inside = dialog(frame, area, title, DIALOG_WIDTH, area.height);
        self.height = inside.height;
        self.transcript.draw(frame, inside);
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        match input {
            Event::Key(key) => match keys::name(key).as_str() {
                "esc" | "q" | "enter" => cx.close(),
                name => self.transcript.scroll(keys::motion(name, self.height).unwrap_or(0)),
            },
            Event::Mouse(it) if it.kind == MouseEventKind::ScrollUp => {
                self.transcript.scroll(-WHEEL_LINES)
            }
            Event::Mouse(it) if it.kind == MouseEventKind::ScrollDown => {
                self.transcript.scroll(WHEEL_LINES)
            }
            _ => {}
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![hint("esc", "close"), hint("↑↓", "scroll"), hint("g G", "first, last")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.transcript.retry();
        self.transcript.follow(&self.id, cx);
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        self.transcript.on_response(&self.id, response);
        self.transcript.follow(&self.id, cx);
    }
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use serde_json::json;

    use super::*;

    fn first_page(messages: u32) -> String {
        let mut transcript = Transcript { top: Some(0), ..Transcript::default() };
        transcript.on_response("", Ok(json!(vec![json!({"text": "Hello."}); messages as usize])));
        let mut terminal = Terminal::new(TestBackend::new(60, 5)).unwrap();
        terminal.draw(|frame| transcript.draw(frame, frame.area())).unwrap();
        terminal.backend().to_string()
    }

    #[test]
    fn a_transcript_that_may_be_truncated_says_so() {
        assert!(first_page(LIST_LIMIT).contains(TRUNCATION_NOTE));
        assert!(!first_page(LIST_LIMIT - 1).contains(TRUNCATION_NOTE));
    }
}
