//! The confirmation before a session is archived, which lists the exchanges that would end.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use recado_api::{Command, ExchangeRow, Request, Response, request};
use recado_text::excerpt::clip;
use recado_text::printable_line;

use crate::confirm::Confirm;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer, dialog};

/// The most exchanges to list, so that the dialog fits a small terminal. The rest are counted.
const MAX_LISTED: usize = 10;

/// Asks the host which exchanges would end, and then replaces itself with a [`Confirm`].
pub struct ConfirmArchive {
    session: String,
    name: String,
    requested: bool,
}

impl ConfirmArchive {
    pub fn new(session: String, name: String) -> Self {
        Self { session, name, requested: false }
    }

    fn question(&self, open: &[ExchangeRow]) -> String {
        let mut lines = vec![
            format!("Archive {}?", self.name),
            "It takes no more messages. It stays readable, and can be restored.".to_owned(),
        ];
        if !open.is_empty() {
            lines.push("These delegations and requests end:".to_owned());
        }
        lines.extend(open.iter().take(MAX_LISTED).map(|ExchangeRow { worker, title, .. }| {
            clip(&printable_line(&format!("· {worker}: {title}")), 58)
        }));
        if open.len() > MAX_LISTED {
            lines.push(format!("· and {} more", open.len() - MAX_LISTED));
        }
        lines.join("\n")
    }
}

impl Layer for ConfirmArchive {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let inside = dialog(frame, area, "Archive", 24, 3);
        frame.render_widget("Asking the host…", inside);
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        if matches!(input, Event::Key(key) if matches!(&*keys::name(key), "n" | "N" | "esc" | "q"))
        {
            cx.close();
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![hint("n", "no")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.requested, true) {
            cx.send(request::CheckArchive { session: self.session.clone() });
        }
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        cx.close();
        match request::CheckArchive::decode(response) {
            Ok(preview) => {
                let archive = request::Archive { session: self.session.clone() };
                cx.open(Confirm::new("Archive", self.question(&preview.delegations), archive));
            }
            Err(failure) => cx.show_error(failure.message),
        }
    }
}
