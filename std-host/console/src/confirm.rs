//! A dialog that asks for confirmation before it sends a command that cannot be undone.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Text};
use recado_api::{Command, Response};

use super::keys::{self, Hint, hint};
use super::layer::{Context, Layer, dialog};
use super::{text, theme};

const WIDTH: u16 = 64;

pub struct Confirm {
    title: String,
    question: String,
    /// `None` once the command has been sent.
    command: Option<Command>,
    /// Makes a message of the command's result.
    outcome: fn(Response) -> Option<String>,
}

impl Confirm {
    pub fn new(
        title: impl Into<String>,
        question: impl Into<String>,
        request: impl Into<Command>,
    ) -> Self {
        let command = request.into();
        Self {
            title: title.into(),
            question: question.into(),
            command: Some(command),
            outcome: |_| None,
        }
    }

    /// Shows a message about the command's result, until the next key press.
    pub fn with_outcome(self, outcome: fn(Response) -> Option<String>) -> Self {
        Self { outcome, ..self }
    }
}

impl Layer for Confirm {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let available = WIDTH.min(area.width).saturating_sub(4);
        let mut lines: Text = text::wrap(&self.question, available.into()).into_iter().collect();
        let choice = if self.command.is_some() { "y yes   n no" } else { "…" };
        lines.extend([Line::default(), Line::styled(choice, theme::BOLD).right_aligned()]);
        let inside = dialog(frame, area, &self.title, WIDTH, lines.height() as u16 + 2);
        frame.render_widget(lines, inside);
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        let Event::Key(key) = input else { return };
        match keys::name(key).as_str() {
            "y" | "Y" => self.command.take().into_iter().for_each(|command| cx.send(command)),
            "n" | "N" | "esc" | "q" => cx.close(),
            _ => {}
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![hint("y", "yes"), hint("n", "no")]
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        cx.close();
        match response {
            Err(failure) => cx.show_error(failure.message),
            result => (self.outcome)(result).into_iter().for_each(|text| cx.show_lasting(text)),
        }
    }
}
