//! The dialog in which the operator writes a message, a steer or the reason for a denial.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders};
use recado_api::{Command, Response, Session, Snapshot, request};

use super::palette::{Palette, mention_start};
use super::{Audience, Buttons, TextField, error_text};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::mentions::Mentions;
use crate::theme;

const WIDTH: u16 = 100;
const PALETTE_ROWS: usize = 7;

pub struct Composer {
    to: Audience,
    field: TextField,
    /// Open only while a mention is being typed, so that Enter after a paste sends the message.
    palette: Option<Palette>,
    /// How many `SetNickname` commands for mentioned sessions are still in flight.
    pending_nicknames: usize,
    /// Whether Enter was pressed. The message is sent once every mentioned nickname is set.
    sending: bool,
    error: Option<String>,
    buttons: Buttons,
}

impl Composer {
    pub fn new(to: Audience) -> Self {
        Self {
            to,
            field: TextField::multiline(),
            palette: None,
            pending_nicknames: 0,
            sending: false,
            error: None,
            buttons: Buttons::default(),
        }
    }

    fn candidates<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Session> {
        let typed = self.field.before_cursor();
        let at = mention_start(typed).filter(|_| self.palette.is_some());
        at.map(|at| snapshot.mentions(&typed[at + 1..], Some(&self.to.key()))).unwrap_or_default()
    }

    /// Offers an event to the palette, and returns whether the palette consumed it.
    fn palette_input(&mut self, key: &str, event: &Event, cx: &mut Context) -> bool {
        let candidates = self.candidates(cx.snapshot);
        let Some(palette) = self.palette.as_mut().filter(|_| !candidates.is_empty()) else {
            return false;
        };
        let moved = palette.input(key, event, &candidates);
        let picks = matches!(key, "tab" | "enter") || palette.is_clicked(event);
        if let Some(session) = palette.selected(&candidates).filter(|_| picks) {
            self.mention(session, cx);
        }
        if picks || key == "esc" {
            self.palette = None;
        }
        moved || self.palette.is_none()
    }

    fn mention(&mut self, session: &Session, cx: &mut Context) {
        let typed = self.field.before_cursor();
        let Some(at) = mention_start(typed) else { return };
        self.field.replace(at..typed.len(), &format!("@{} ", session.mention()));
        if session.proposal.is_some() {
            self.pending_nicknames += 1;
            cx.send(request::SetNickname {
                session: session.id.clone(),
                nickname: session.proposal.clone(),
            });
        }
    }

    fn edit(&mut self, key: &str, event: &Event) {
        if self.field.input(event) {
            let continues_mention =
                self.palette.is_some() && (key.chars().count() == 1 || key == "backspace");
            let is_open = (key == "@" || continues_mention)
                && mention_start(self.field.before_cursor()).is_some();
            self.palette = is_open.then(Palette::default);
            self.error = None;
        }
    }

    fn send_if_ready(&mut self, cx: &mut Context) {
        if self.sending && self.pending_nicknames == 0 {
            cx.send(self.to.command(self.field.text().to_owned()));
        }
    }

    /// Rewrites mentions of a refused nickname to the session's current name, because the nickname
    /// may belong to another session by now.
    fn revert_mention(&mut self, session: &str, proposal: &str, snapshot: &Snapshot) {
        let name = snapshot.session(session).map_or(session.to_owned(), Session::name);
        let text = self.field.text().replace(&format!("@{proposal} "), &format!("@{name} "));
        self.field.set(&text);
    }

    fn save_draft(&self, cx: &mut Context) {
        cx.drafts().insert(self.to.key(), self.field.text().to_owned());
    }
}

impl Layer for Composer {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let candidates = self.candidates(cx.snapshot);
        let width = WIDTH.min(area.width.saturating_sub(4));
        let inside = width.saturating_sub(4);
        let error = error_text(self.error.as_deref(), inside);
        // The palette takes its rows from the text field, so that the dialog keeps its size.
        let rows = (self.field.height(inside) + error.height()).clamp(PALETTE_ROWS + 3, 24) as u16;
        let title = self.to.title(cx.snapshot);
        let inner = dialog(frame, area, title, width, rows + 3);
        let palette_rows =
            if candidates.is_empty() { 0 } else { candidates.len().min(PALETTE_ROWS) + 1 };
        let free_rows =
            usize::from(inner.height).saturating_sub(palette_rows + error.height() + 1).max(1);
        let field_rows = if palette_rows == 0 {
            free_rows
        } else {
            self.field.height(inner.width).min(free_rows)
        };
        let [field, palette, _, error_area, buttons] = inner.layout(&Layout::vertical([
            Constraint::Length(field_rows as u16),
            Constraint::Length(palette_rows as u16),
            Constraint::Fill(1),
            Constraint::Length(error.height() as u16),
            Constraint::Length(1),
        ]));
        self.field.draw(frame, field, true);
        if self.field.text().is_empty() {
            frame.render_widget(Line::styled(self.to.help(), theme::DIM), field);
        }
        frame.render_widget(error, error_area);
        let choices: &[_] = match self.palette.as_mut().filter(|_| palette_rows > 0) {
            Some(list) => {
                let title = format!("Mention ({}) ", candidates.len());
                let rule = Block::new().borders(Borders::TOP).border_style(theme::DIM).title(title);
                list.draw(frame, rule.inner(palette), &candidates);
                frame.render_widget(rule, palette);
                &[("tab", "complete"), ("esc", "close the list")]
            }
            None if self.sending => &[("enter", "sending…"), ("esc", "close")],
            None => &[("enter", "send"), ("esc", "keep as a draft")],
        };
        self.buttons.draw(frame, buttons, choices);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let key = self.buttons.key(event);
        match key.as_str() {
            _ if self.palette_input(&key, event, cx) => {}
            "esc" => cx.close(),
            _ if self.sending => {}
            "tab" if let Audience::Group(groups) = &mut self.to => {
                groups.rotate_left(1);
                self.error = None;
            }
            "enter" => {
                (self.sending, self.palette) = (!self.field.text().trim().is_empty(), None);
                self.send_if_ready(cx);
            }
            _ => self.edit(&key, event),
        }
        self.save_draft(cx);
    }

    fn hints(&self) -> Vec<Hint> {
        let group = matches!(self.to, Audience::Group(_)).then_some(hint("tab", "group"));
        let others = [
            hint("enter", "send"),
            hint("alt-enter", "new line"),
            hint("@", "mention"),
            hint("ctrl-u", "clear"),
            hint("esc", "close"),
        ];
        group.into_iter().chain(others).collect()
    }

    fn refresh(&mut self, cx: &mut Context) {
        if let Some(draft) = cx.drafts().get(&self.to.key()).filter(|it| *it != self.field.text()) {
            self.field.set(draft);
        }
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        if let Command::SetNickname(request::SetNickname { session, nickname: Some(proposal) }) =
            command
        {
            self.pending_nicknames = self.pending_nicknames.saturating_sub(1);
            if response.is_err() {
                self.revert_mention(session, proposal, cx.snapshot);
                self.save_draft(cx);
            }
        }
        let outcome = match command {
            Command::SetNickname(_) => response.map(|_| None),
            _ => self.to.outcome(response, cx.snapshot).map(Some),
        };
        match outcome {
            Err(failure) => (self.sending, self.error) = (false, Some(failure.message)),
            Ok(None) => self.send_if_ready(cx),
            Ok(Some(outcome)) => {
                cx.drafts().remove(&self.to.key());
                match outcome {
                    Ok(text) => cx.show_success(text),
                    Err(text) => cx.show_error(text),
                }
                cx.close();
            }
        }
    }

    fn is_taking_text(&self) -> bool {
        true
    }
}
