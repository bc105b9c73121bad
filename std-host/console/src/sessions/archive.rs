//! The question before a session is archived, which names the exchanges that would end.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use recado_api::{Command, ExchangeRow, Request, Response, request};
use recado_text::excerpt::clip;
use recado_text::printable_line;

use crate::confirm::Confirm;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer, dialog};

/// The exchanges that fit a small terminal. The others are counted.
const SHOWN: usize = 10;

/// Asks the host what would end, and then puts a [`Confirm`] in its own place.
pub struct ConfirmArchive {
    session: String,
    name: String,
    asked: bool,
}

impl ConfirmArchive {
    pub fn new(session: String, name: String) -> Self {
        Self { session, name, asked: false }
    }

    fn question(&self, open: &[ExchangeRow]) -> String {
        let mut lines = vec![
            format!("Archive {}?", self.name),
            "It takes no more messages. It stays readable, and can be restored.".to_owned(),
        ];
        if !open.is_empty() {
            lines.push("These delegations and requests end:".to_owned());
        }
        lines.extend(open.iter().take(SHOWN).map(|ExchangeRow { worker, title, .. }| {
            clip(&printable_line(&format!("· {worker}: {title}")), 58)
        }));
        if open.len() > SHOWN {
            lines.push(format!("· and {} more", open.len() - SHOWN));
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

    fn keys(&self) -> Vec<Hint> {
        vec![hint("n", "no")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.asked, true) {
            cx.ask(request::CheckArchive { session: self.session.clone() });
        }
    }

    fn answered(&mut self, _: &Command, response: Response, cx: &mut Context) {
        cx.close();
        match request::CheckArchive::decode(response) {
            Ok(preview) => {
                let archive = request::Archive { session: self.session.clone() };
                cx.open(Confirm::new("Archive", self.question(&preview.delegations), archive));
            }
            Err(failure) => cx.fail(failure.message),
        }
    }
}
