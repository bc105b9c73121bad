//! The messages of a session or an exchange, whole and kept current.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseEventKind};
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use recado_api::{Command, LIST_LIMIT, Message, Request, Response, request};
use recado_text::secrets::mask;

use super::NOTCH;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::{text, theme};

/// Wider lines are hard to read.
const DIALOG_WIDTH: u16 = 110;
/// Stands above a transcript that is long enough to have been cut.
const EARLIER: &str = "Any earlier messages are in the timeline.";

#[derive(Default)]
pub struct Transcript {
    id: String,
    /// The version of the snapshot at which it was last asked for.
    asked_at: Option<u64>,
    /// One request at a time, so that responses cannot overtake each other.
    asking: bool,
    /// Whether the last request failed.
    failed: bool,
    messages: Option<Result<Vec<Message>, String>>,
    /// The messages as wrapped for this width.
    wrapped: Option<(u16, Vec<Line<'static>>)>,
    /// The first line in sight. None keeps to the end.
    top: Option<usize>,
    /// The first line in sight at the end.
    last_top: usize,
}

impl Transcript {
    /// Asks for the messages of `id`, unless nothing has happened since it last did.
    pub fn follow(&mut self, id: &str, cx: &mut Context) {
        if self.id != id {
            *self = Self { id: id.to_owned(), ..Self::default() };
        }
        if !self.asking && self.asked_at != Some(cx.snapshot.version) {
            (self.asking, self.asked_at) = (true, Some(cx.snapshot.version));
            cx.ask(request::Show { id: id.to_owned() });
        }
    }

    /// Has a failed request made again. A host that is back may give the very same snapshot.
    pub fn retry(&mut self) {
        self.asked_at.take_if(|_| self.failed);
    }

    pub fn fill(&mut self, id: &str, response: Response) {
        if id != self.id {
            return;
        }
        (self.asking, self.failed) = (false, response.is_err());
        let messages = request::Show::decode(response).map_err(|failure| failure.message);
        // What was read stays readable while the host is away.
        let keeps = messages.is_err() && matches!(self.messages, Some(Ok(_)));
        if !keeps && self.messages.as_ref() != Some(&messages) {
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
            let note = |words| -> Vec<_> {
                let lines = text::wrap(words, area.width.into()).into_iter();
                lines.map(|line| Line::styled(line, theme::DIM)).collect()
            };
            let lines = match &self.messages {
                None => Vec::new(),
                Some(Err(why)) => note(why),
                Some(Ok(messages)) if messages.is_empty() => note("No messages."),
                Some(Ok(all)) => {
                    let lines = all.iter().flat_map(|it| lines(it, area.width.into()));
                    match all.len() < LIST_LIMIT as usize {
                        true => lines.skip(1).collect(),
                        false => [note(EARLIER), lines.collect()].concat(),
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

/// A bar runs beside the text, so that no text can pass for the head of another message.
fn lines(message: &Message, room: usize) -> Vec<Line<'static>> {
    let Message { kind, from, to, time, status, text, title, contract, scope, .. } = message;
    let time = time.get(5..16).map(|it| format!(" {} UTC", it.replace('T', " ")));
    let mut head = Line::from(vec![
        Span::styled(text::line(&format!("{from} → {to}")), theme::BOLD),
        Span::styled(text::line(&format!(" {kind}")), theme::ACCENT),
    ]);
    if status != "read" {
        head.push_span(Span::styled(text::line(&format!(" {status}")), theme::WARN));
    }
    let time = Span::styled(text::line(&time.unwrap_or_default()), theme::DIM);
    if head.width() + time.width() <= room {
        head.push_span(time);
    }
    let parts = [
        title.as_ref().map(|title| format!("Title: {title}")),
        Some(text.clone()),
        contract.as_ref().map(|contract| format!("Contract: {contract}")),
        scope.as_ref().map(|scope| format!("Scope: {}", scope.join(", "))),
    ];
    let body =
        parts.into_iter().flatten().flat_map(|it| text::wrap(&mask(&it), room.saturating_sub(2)));
    let body = body.map(|line| Line::from(vec![Span::styled("▏ ", theme::DIM), line.into()]));
    [Line::default(), head].into_iter().chain(body).collect()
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
                self.transcript.scroll(-NOTCH)
            }
            Event::Mouse(it) if it.kind == MouseEventKind::ScrollDown => {
                self.transcript.scroll(NOTCH)
            }
            _ => {}
        }
    }

    fn keys(&self) -> Vec<Hint> {
        vec![hint("esc", "close"), hint("↑↓", "scroll"), hint("g G", "first, last")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.transcript.retry();
        self.transcript.follow(&self.id, cx);
    }

    fn answered(&mut self, _: &Command, response: Response, cx: &mut Context) {
        self.transcript.fill(&self.id, response);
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
        transcript.fill("", Ok(json!(vec![json!({"text": "Hello."}); messages as usize])));
        let mut terminal = Terminal::new(TestBackend::new(60, 5)).unwrap();
        terminal.draw(|frame| transcript.draw(frame, frame.area())).unwrap();
        terminal.backend().to_string()
    }

    #[test]
    fn a_transcript_that_may_have_been_cut_says_so() {
        assert!(first_page(LIST_LIMIT).contains(EARLIER));
        assert!(!first_page(LIST_LIMIT - 1).contains(EARLIER));
    }
}
