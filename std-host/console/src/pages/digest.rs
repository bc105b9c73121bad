//! The page that shows what has happened since the operator last looked.
//!
//! Opening the page counts as looking. What happens while it stays open is shown too, and stays unseen,
//! since nobody may be at the screen.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::layout::Rect;
use recado_api::{Command, Digest, Request, Response, parse_timestamp, request};

use super::{draw_empty_state, panel};
use crate::digest::{Entry, entries};
use crate::forms::wheel_direction;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer};
use crate::sessions::Cursor;
use crate::theme;

#[derive(Default)]
pub struct DigestPage {
    digest: Option<Digest>,
    /// The snapshot's version when the digest was last requested.
    requested_version: Option<u64>,
    in_flight: bool,
    cursor: Cursor,
    entries: Vec<Entry>,
}

impl Layer for DigestPage {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let inner = panel(frame, area, "Digest", true);
        let Some(digest) = &self.digest else {
            return draw_empty_state(frame, inner, "Loading…");
        };
        cx.schedule_redraw();
        self.entries = entries(digest, cx.now, usize::from(inner.width) - 1, "! goes there");
        // A session can have several entries, so each is known by its place too.
        let ids = self
            .entries
            .iter()
            .enumerate()
            .map(|(index, it)| it.session.as_ref().map(|id| format!("{id} {index}")));
        self.cursor.set_ids(ids.collect());
        let entries = &self.entries;
        self.cursor
            .draw(frame, inner, Some(theme::SELECTED), |index| entries[index].lines.clone().into());
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        if let Some(click) =
            event.as_mouse_event().filter(|it| it.kind == MouseEventKind::Down(MouseButton::Left))
        {
            self.cursor.click((click.column, click.row).into());
        }
        let key = keys::pressed(event);
        let selected = self.cursor.index().and_then(|index| self.entries[index].session.as_ref());
        match (key.as_str(), selected) {
            ("enter", Some(session)) => cx.select(session),
            ("enter" | "esc", _) => cx.close(),
            _ => {
                let rows = keys::motion(&key, self.cursor.area.height / 3);
                self.cursor.step(rows.or(wheel_direction(self.cursor.area, event)).unwrap_or(0))
            }
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            hint("enter", "go to it"),
            hint("↑↓", "select"),
            hint("esc", "sessions"),
            hint("q", "quit"),
        ]
    }

    fn on_show(&mut self) {
        *self = Self::default();
    }

    fn refresh(&mut self, cx: &mut Context) {
        if !self.in_flight && self.requested_version != Some(cx.snapshot.version) {
            (self.in_flight, self.requested_version) = (true, Some(cx.snapshot.version));
            let since =
                self.digest.as_ref().and_then(|it| parse_timestamp(&it.since)).map(|time| time.0);
            cx.send(request::GetDigest { since, keep: since.is_some() });
        }
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        self.in_flight = false;
        let mut digest = match request::GetDigest::decode(response) {
            Ok(digest) => digest,
            Err(failure) => {
                self.requested_version = None;
                return cx.show_error(failure.message);
            }
        };
        // The first request has cleared the marks, which stay on the page while it is open.
        let earlier = self.digest.take().unwrap_or_default().sessions;
        for session in &mut digest.sessions {
            session.unseen |= earlier.iter().any(|it| it.id == session.id && it.unseen);
        }
        self.digest = Some(digest);
        self.refresh(cx);
    }
}
