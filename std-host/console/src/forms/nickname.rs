//! The dialog that sets a session's nickname. The host validates the nickname as it is typed.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Text};
use recado_api::{Command, Request, Response, Session, Snapshot, request};

use super::{Buttons, TextField, error_text};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::{text, theme};

pub struct NicknameForm {
    session: String,
    field: TextField,
    /// The host's last verdict: the nickname that the text would become, or why it is refused.
    preview: Option<Result<String, String>>,
    buttons: Buttons,
}

impl NicknameForm {
    /// Fills the field with the session's nickname, or else with the one proposed from its title.
    pub fn new(session: impl Into<String>, snapshot: &Snapshot) -> Self {
        let (session, mut field) = (session.into(), TextField::default());
        field.set(&snapshot.session(&session).map(Session::mention).unwrap_or_default());
        Self { session, field, preview: None, buttons: Buttons::default() }
    }

    fn nickname(&self) -> Option<String> {
        Some(self.field.text().to_owned()).filter(|text| !text.trim().is_empty())
    }

    fn check(&mut self, cx: &mut Context) {
        match self.nickname() {
            Some(nickname) => {
                cx.send(request::CheckNickname { session: self.session.clone(), nickname })
            }
            None => self.preview = None,
        }
    }
}

impl Layer for NicknameForm {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let session = cx.snapshot.session(&self.session);
        let title =
            format!("Nickname for @{}", session.map_or(self.session.clone(), Session::name));
        let inner = dialog(frame, area, title, 64, 9);
        let [about, field, _, preview_area, buttons] =
            inner.layout(&Layout::vertical([1, 1, 1, 3, 1].map(Constraint::Length)));
        let summary =
            session.map_or("", |it| if it.title.is_empty() { &it.folder } else { &it.title });
        frame
            .render_widget(Line::styled(text::fit(summary, about.width.into()), theme::DIM), about);
        let [sign, field] =
            field.layout(&Layout::horizontal([Constraint::Length(1), Constraint::Fill(1)]));
        frame.render_widget(Line::styled("@", theme::ACCENT), sign);
        self.field.draw(frame, field, true);
        let preview = match &self.preview {
            Some(Ok(name)) => {
                Text::styled(text::line(&format!("Agents will reach it as @{name}")), theme::GOOD)
            }
            Some(Err(why)) => error_text(Some(why), preview_area.width),
            None if self.nickname().is_some() => Text::default(),
            None => Text::styled("With no nickname it goes by its automatic name.", theme::DIM),
        };
        frame.render_widget(preview, preview_area);
        let choices = [("enter", "set"), ("ctrl-x", "clear the nickname"), ("esc", "cancel")];
        self.buttons.draw(frame, buttons, &choices);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let session = self.session.clone();
        match self.buttons.key(event).as_str() {
            "esc" => cx.close(),
            "enter" => cx.send(request::SetNickname { session, nickname: self.nickname() }),
            "ctrl-x" => cx.send(request::SetNickname { session, nickname: None }),
            _ if self.field.input(event) => self.check(cx),
            _ => {}
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            hint("enter", "set"),
            hint("ctrl-u", "empty the field"),
            hint("ctrl-x", "clear"),
            hint("esc", "cancel"),
        ]
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.check(cx);
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        if let Command::CheckNickname(checked) = command {
            // The text may have changed since this check was sent.
            if checked.nickname == self.field.text() {
                let checked_name = request::CheckNickname::decode(response);
                self.preview =
                    Some(checked_name.map(|it| it.nickname).map_err(|failure| failure.message));
            }
            return;
        }
        match request::SetNickname::decode(response) {
            Ok(session) => {
                cx.show_success(format!("It is @{} now.", session.name()));
                cx.close();
            }
            Err(failure) => self.preview = Some(Err(failure.message)),
        }
    }

    fn is_taking_text(&self) -> bool {
        true
    }
}
