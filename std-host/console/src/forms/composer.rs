//! A message to one session, as the operator's.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, Borders};
use recado_api::{Command, Request, Response, Session, Snapshot, request};

use super::palette::{Palette, mention_at};
use super::{Buttons, Field, complaint};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::mentions::Mentions;
use crate::theme;

const WIDTH: u16 = 100;
const PALETTE_ROWS: usize = 7;

pub struct Composer {
    to: String,
    field: Field,
    /// Open only while a mention is being typed, so that Enter after a paste sends.
    palette: Option<Palette>,
    /// How many mentioned sessions are still being given their names.
    naming: usize,
    /// Enter was pressed. The text goes once those names mean what it says.
    sending: bool,
    refusal: Option<String>,
    buttons: Buttons,
}

impl Composer {
    pub fn new(to: impl Into<String>) -> Self {
        Self {
            to: to.into(),
            field: Field::lines(),
            palette: None,
            naming: 0,
            sending: false,
            refusal: None,
            buttons: Buttons::default(),
        }
    }

    fn recipient(&self, snapshot: &Snapshot) -> String {
        format!("@{}", snapshot.session(&self.to).map_or(self.to.clone(), Session::name))
    }

    fn offered<'a>(&self, snapshot: &'a Snapshot) -> Vec<&'a Session> {
        let typed = self.field.before_cursor();
        let at = mention_at(typed).filter(|_| self.palette.is_some());
        at.map(|at| snapshot.mentions(&typed[at + 1..], Some(&self.to))).unwrap_or_default()
    }

    /// Gives the palette its turn at an event, and says whether it took it.
    fn choose(&mut self, key: &str, event: &Event, cx: &mut Context) -> bool {
        let offered = self.offered(cx.snapshot);
        let Some(palette) = self.palette.as_mut().filter(|_| !offered.is_empty()) else {
            return false;
        };
        let moved = palette.input(key, event, &offered);
        let picks = matches!(key, "tab" | "enter") || palette.is_clicked(event);
        if let Some(session) = palette.selected(&offered).filter(|_| picks) {
            self.mention(session, cx);
        }
        if picks || key == "esc" {
            self.palette = None;
        }
        moved || self.palette.is_none()
    }

    fn mention(&mut self, session: &Session, cx: &mut Context) {
        let typed = self.field.before_cursor();
        let Some(at) = mention_at(typed) else { return };
        self.field.replace(at..typed.len(), &format!("@{} ", session.mention()));
        if session.proposal.is_some() {
            self.naming += 1;
            cx.ask(request::SetNickname {
                session: session.id.clone(),
                nickname: session.proposal.clone(),
            });
        }
    }

    fn edit(&mut self, key: &str, event: &Event) {
        if self.field.input(event) {
            let goes_on =
                self.palette.is_some() && (key.chars().count() == 1 || key == "backspace");
            let is_open =
                (key == "@" || goes_on) && mention_at(self.field.before_cursor()).is_some();
            self.palette = is_open.then(Palette::default);
            self.refusal = None;
        }
    }

    fn send_if_ready(&mut self, cx: &mut Context) {
        if self.sending && self.naming == 0 {
            cx.ask(request::SendMessage {
                to: self.to.clone(),
                text: self.field.text().to_owned(),
            });
        }
    }

    /// A name that was refused may be another's by now, so the mention takes the one it has.
    fn unname(&mut self, session: &str, proposal: &str, snapshot: &Snapshot) {
        let name = snapshot.session(session).map_or(session.to_owned(), Session::name);
        let text = self.field.text().replace(&format!("@{proposal} "), &format!("@{name} "));
        self.field.set(&text);
    }

    fn keep_draft(&self, cx: &mut Context) {
        cx.drafts().insert(self.to.clone(), self.field.text().to_owned());
    }
}

impl Layer for Composer {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let offered = self.offered(cx.snapshot);
        let width = WIDTH.min(area.width.saturating_sub(4));
        let inside = width.saturating_sub(4);
        let refusal = complaint(self.refusal.as_deref(), inside);
        // The palette takes its rows from the text's, so that the dialog stands still.
        let rows =
            (self.field.height(inside) + refusal.height()).clamp(PALETTE_ROWS + 3, 24) as u16;
        let title = format!("Message to {}", self.recipient(cx.snapshot));
        let inner = dialog(frame, area, title, width, rows + 3);
        let listed = if offered.is_empty() { 0 } else { offered.len().min(PALETTE_ROWS) + 1 };
        let free = usize::from(inner.height).saturating_sub(listed + refusal.height() + 1).max(1);
        let typed = if listed == 0 { free } else { self.field.height(inner.width).min(free) };
        let [field, palette, _, remark, buttons] = inner.layout(&Layout::vertical([
            Constraint::Length(typed as u16),
            Constraint::Length(listed as u16),
            Constraint::Fill(1),
            Constraint::Length(refusal.height() as u16),
            Constraint::Length(1),
        ]));
        self.field.draw(frame, field, true);
        if self.field.text().is_empty() {
            let help = "It arrives as the operator's. Type @ to mention another session.";
            frame.render_widget(Line::styled(help, theme::DIM), field);
        }
        frame.render_widget(refusal, remark);
        let choices: &[_] = match self.palette.as_mut().filter(|_| listed > 0) {
            Some(list) => {
                let title = format!("Mention ({}) ", offered.len());
                let rule = Block::new().borders(Borders::TOP).border_style(theme::DIM).title(title);
                list.draw(frame, rule.inner(palette), &offered);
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
            _ if self.choose(&key, event, cx) => {}
            "esc" => cx.close(),
            _ if self.sending => {}
            "enter" => {
                (self.sending, self.palette) = (!self.field.text().trim().is_empty(), None);
                self.send_if_ready(cx);
            }
            _ => self.edit(&key, event),
        }
        self.keep_draft(cx);
    }

    fn keys(&self) -> Vec<Hint> {
        vec![
            hint("enter", "send"),
            hint("alt-enter", "new line"),
            hint("@", "mention"),
            hint("ctrl-u", "clear"),
            hint("esc", "close"),
        ]
    }

    fn refresh(&mut self, cx: &mut Context) {
        if let Some(draft) = cx.drafts().get(&self.to).filter(|it| *it != self.field.text()) {
            self.field.set(draft);
        }
    }

    fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        if let Command::SetNickname(request::SetNickname { session, nickname: Some(proposal) }) =
            command
        {
            self.naming = self.naming.saturating_sub(1);
            if response.is_err() {
                self.unname(session, proposal, cx.snapshot);
                self.keep_draft(cx);
            }
        }
        match (command, response) {
            (_, Err(failure)) => (self.sending, self.refusal) = (false, Some(failure.message)),
            (Command::SendMessage(_), sent) => {
                cx.drafts().remove(&self.to);
                let to = self.recipient(cx.snapshot);
                cx.say(
                    match request::SendMessage::decode(sent)
                        .is_ok_and(|it| it.is_waiting_for_link())
                    {
                        true => format!("Queued for {to}. It goes when the link is back."),
                        false => format!("Sent to {to}."),
                    },
                );
                cx.close();
            }
            _ => self.send_if_ready(cx),
        }
    }

    fn is_typing(&self) -> bool {
        true
    }
}
