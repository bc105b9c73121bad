//! The panel that shows the whole of a permission prompt or a question, across the page.
//!
//! A key can decide a prompt only once that has been on screen for a moment, so that a key meant for
//! the one before cannot. The buttons appear then. To allow it, its end must have been on screen too.

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use recado_api::{Command, NeedRow, Request, Response, request};
use recado_core::Need;
use recado_text::reveal;
use recado_text::secrets::mask;

use crate::forms::Buttons;
use crate::layer::Context;
use crate::pages::{MessageView, panel};
use crate::{text, theme};

/// How long a prompt has to be on screen before a key can decide it.
const ARMING_TIME: Duration = Duration::from_millis(400);

/// What the panel is to show.
#[derive(Clone, PartialEq)]
pub struct Subject {
    pub id: String,
    title: String,
    is_prompt: bool,
    decidable: bool,
}

impl Subject {
    pub fn of_need(need: &NeedRow) -> Option<Self> {
        let NeedRow { id, session, reason, decidable, .. } = need;
        match need.need {
            Need::Prompt => Some(Self {
                id: id.clone(),
                title: format!("@{}: {reason}", session.name),
                is_prompt: true,
                decidable: *decidable,
            }),
            Need::Question => Some(Self::of_question(need.message.as_ref()?, &session.name)),
            _ => None,
        }
    }

    pub fn of_question(id: &str, worker: &str) -> Self {
        Self { id: id.into(), title: format!("@{worker} asks"), is_prompt: false, decidable: false }
    }
}

pub struct Detail {
    pub subject: Subject,
    pub view: MessageView,
    pub buttons: Buttons,
    is_loaded: bool,
    first_drawn: Option<Instant>,
    has_shown_end: bool,
}

impl Detail {
    /// Shows a subject, and asks for its text unless that is already shown.
    pub fn update(this: &mut Option<Self>, subject: Option<Subject>, cx: &mut Context) {
        match (this.as_mut(), subject) {
            (Some(detail), Some(subject)) if detail.subject.id == subject.id => {
                detail.subject = subject
            }
            (_, subject) => *this = subject.map(|subject| Self::open(subject, cx)),
        }
    }

    fn open(subject: Subject, cx: &mut Context) -> Self {
        match subject.is_prompt {
            true => cx.send(request::ListNeeds { id: Some(subject.id.clone()) }),
            false => cx.send(request::Show { id: subject.id.clone() }),
        }
        let (view, buttons) = Default::default();
        Self { subject, view, buttons, is_loaded: false, first_drawn: None, has_shown_end: false }
    }

    /// Whether this command has asked for the text.
    pub fn has_sent(&self, command: &Command) -> bool {
        matches!(command, Command::ListNeeds(request::ListNeeds { id: Some(id) }) | Command::Show(request::Show { id }) if *id == self.subject.id)
    }

    pub fn on_response(&mut self, response: Response) {
        let text = match self.subject.is_prompt {
            true => request::ListNeeds::decode(response)
                .map(|it| it.first().map(|it| reveal(&it.detail))),
            false => {
                request::Show::decode(response).map(|it| it.first().map(|it| mask(&it.text).into()))
            }
        };
        self.is_loaded = matches!(text, Ok(Some(_)));
        self.view.set_text(&text.map_or_else(|failure| failure.message, Option::unwrap_or_default));
    }

    fn is_armed(&self) -> bool {
        self.first_drawn.is_some_and(|since| since.elapsed() >= ARMING_TIME)
    }

    /// The id of the prompt that a key may decide now, or why it may not.
    pub fn to_decide(&self, allow: bool) -> Result<String, &'static str> {
        if !self.is_armed() {
            Err("Nothing was decided: this prompt has only just appeared.")
        } else if allow && !self.has_shown_end {
            Err("Nothing was allowed: there is more below. Space shows it.")
        } else {
            Ok(self.subject.id.clone())
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let Subject { title, is_prompt, decidable, .. } = &self.subject;
        let inner = panel(frame, area, &text::fit(title, usize::from(area.width) - 4), false);
        let [body, footer] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        self.view.draw(frame, body);
        if self.is_loaded && !body.is_empty() {
            self.first_drawn.get_or_insert_with(Instant::now);
            self.has_shown_end |= self.view.is_at_end();
        }
        frame.render_widget(self.view.overflow_note(), footer);
        if *decidable && self.is_armed() {
            return self.buttons.draw(
                frame,
                footer,
                &[("a", "allow"), ("d", "deny"), ("D", "say why")],
            );
        }
        self.buttons = Buttons::default();
        if *decidable {
            cx.redraw_after(
                self.first_drawn.map_or(ARMING_TIME, |it| ARMING_TIME.saturating_sub(it.elapsed())),
            );
        } else if *is_prompt {
            frame.render_widget(Line::styled("Only its terminal can answer.", theme::WARN), footer);
        }
    }
}
