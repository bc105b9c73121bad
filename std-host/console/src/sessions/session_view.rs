//! The panel for the selected session: whom it works for, and a preview of its terminal or else its
//! messages.

use std::env;
use std::path::Path;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Padding;
use recado_api::{Exchange, Screen, Session, Snapshot};
use recado_core::State;
use recado_text::ansi::{self, Colour};

use super::sidebar;
use super::transcript::Transcript;
use crate::digest::usage_summary;
use crate::layer::Context;
use crate::{text, theme};

/// The most askers that get a line above the preview. The delegations panel lists all of them.
const MAX_ASKER_LINES: usize = 2;

#[derive(Default)]
pub struct SessionView {
    /// The session's id, if it is running on this host.
    running: Option<String>,
    screen: Option<Screen>,
    pub transcript: Transcript,
    /// The area that each asker's line was last drawn in, and the asker's id.
    asker_lines: Vec<(Rect, String)>,
}

/// The first few exchanges in which a session is the worker. A finished delegation counts, but a
/// finished request does not.
pub fn assignments<'a>(session: &Session, snapshot: &'a Snapshot) -> Vec<&'a Exchange> {
    let own = snapshot.exchanges.iter().filter(|it| it.worker.id.as_ref() == Some(&session.id));
    own.filter(|it| !it.status.is_final() || !it.request).take(MAX_ASKER_LINES).collect()
}

impl SessionView {
    pub fn set_session(&mut self, session: Option<&Session>, cx: &mut Context) {
        let has_no_terminal = |it: &&Session| {
            it.host.is_some()
                || matches!(it.state, State::Ended | State::Archived | State::Unreachable)
        };
        let running = session.filter(|it| !has_no_terminal(it)).map(|it| it.id.clone());
        if running != self.running {
            (self.running, self.screen) = (running, None);
        }
        if let Some(session) = session.filter(has_no_terminal) {
            self.transcript.follow(&session.id, cx);
        }
    }

    pub fn previewed(&self) -> Option<&str> {
        self.running.as_deref()
    }

    pub fn set_preview(&mut self, session: &str, screen: Screen) {
        if self.previewed() == Some(session) {
            self.screen = Some(screen);
        }
    }

    pub fn asker_at(&self, at: Position) -> Option<&str> {
        self.asker_lines.iter().find(|(area, _)| area.contains(at)).map(|(_, id)| id.as_str())
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        session: Option<&Session>,
        snapshot: &Snapshot,
    ) {
        self.asker_lines.clear();
        let Some(session) = session else {
            let block = theme::panel("Session", false).padding(Padding::horizontal(1));
            let message = match snapshot.sessions.is_empty() {
                true => {
                    "Press n to start an agent.\n\nAgents that you open by hand join too, after \
                    `recado install claude`. `recado demo` gives a tour."
                }
                false => "None is selected.",
            };
            draw_note(frame, block.inner(area), message);
            return frame.render_widget(block, area);
        };
        let available = usize::from(area.width).saturating_sub(4);
        let (mark, style) = theme::state(session.state);
        let state = Span::styled(format!(" {mark} {} ", session.state), style.not_dim());
        let title = [sidebar::label(session), session.title.clone()];
        let title = text::fit(
            title.join(" · ").trim_end_matches(" · "),
            available.saturating_sub(state.width() + 2),
        );
        let block = theme::panel(title, false)
            .padding(Padding::horizontal(1))
            .title(Line::from(state).right_aligned())
            .title_bottom(format!(" {} ", text::fit(&location_summary(session), available)));
        let mut inside = block.inner(area);
        frame.render_widget(block, area);

        for exchange in assignments(session, snapshot).into_iter().take(inside.height.into()) {
            let line_area = Rect { height: 1, ..inside };
            frame.render_widget(asker_line(exchange, inside.width.into()), line_area);
            self.asker_lines.extend(exchange.asker.id.clone().map(|id| (line_area, id)));
            inside = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        }
        if let Some(host) = session.host.as_ref().filter(|_| inside.height > 1) {
            let message = format!("Its terminal is on {host}. Messages with this host:");
            let message = Line::styled(text::fit(&message, inside.width.into()), theme::DIM);
            frame.render_widget(message, inside);
            inside = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        }
        match &self.screen {
            _ if self.running.is_none() => self.transcript.draw(frame, inside),
            Some(Screen { absent: Some(why), .. }) => draw_note(frame, inside, why),
            Some(screen) => frame.render_widget(screen_text(screen, inside.height.into()), inside),
            None => {}
        }
    }
}

fn draw_note(frame: &mut Frame, area: Rect, message: &str) {
    let lines: Text = text::wrap(message, area.width.into()).into_iter().collect();
    frame.render_widget(lines.style(theme::DIM), area);
}

fn location_summary(session: &Session) -> String {
    let home = env::home_dir().unwrap_or_default();
    let folder = match Path::new(&session.folder).strip_prefix(home) {
        Ok(rest) if rest.is_relative() && !session.folder.is_empty() && session.host.is_none() => {
            format!("~/{}", rest.display())
        }
        _ => session.folder.clone(),
    };
    let branch = session.branch.clone().unwrap_or_default();
    let parts = usage_summary(session).into_iter().chain([session.place(), branch, folder]);
    parts.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn asker_line(exchange: &Exchange, available: usize) -> Line<'static> {
    let prefix = if exchange.request { "Request from" } else { "Delegated by" };
    let status = Span::styled(format!(" {} ", exchange.status), theme::status(exchange.status));
    let jump = Span::styled("(b goes there)", theme::DIM);
    let prefix = text::fit(
        &format!("↰ {prefix} @{} ·", exchange.asker.name),
        available.saturating_sub(status.width()),
    );
    let fits = exchange.asker.id.is_some()
        && text::width(&prefix) + status.width() + jump.width() <= available;
    [Span::styled(prefix, theme::ACCENT), status].into_iter().chain(fits.then_some(jump)).collect()
}

/// The last rows of a terminal's screen, where an agent shows its prompt and its dialogs.
fn screen_text(screen: &Screen, height: usize) -> Text<'static> {
    let rows = screen.rows[screen.rows.len().saturating_sub(height)..].iter();
    rows.map(|row| {
        row.iter().map(|it| Span::styled(text::line(&it.text), style(it.style))).collect::<Line>()
    })
    .collect()
}

fn style(captured: ansi::Style) -> Style {
    let colour = |colour| match colour {
        Colour::Indexed(index) => Color::Indexed(index),
        Colour::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    };
    let modifiers = [
        (captured.bold, Modifier::BOLD),
        (captured.dim, Modifier::DIM),
        (captured.italic, Modifier::ITALIC),
        (captured.underline, Modifier::UNDERLINED),
        (captured.reverse, Modifier::REVERSED),
    ];
    Style {
        fg: captured.foreground.map(colour),
        bg: captured.background.map(colour),
        add_modifier: modifiers.into_iter().filter(|(on, _)| *on).map(|(_, it)| it).collect(),
        ..Style::new()
    }
}
