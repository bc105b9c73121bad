//! The selected session: whom it works for, and its terminal or else its messages.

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
use crate::layer::Context;
use crate::{text, theme};

/// The most askers that get a strip. The panel below has them all.
const STRIPS: usize = 2;

#[derive(Default)]
pub struct SessionView {
    /// The id of the session, if it runs on this host.
    running: Option<String>,
    screen: Option<Screen>,
    pub transcript: Transcript,
    /// Where each strip was last drawn, and whom it names.
    strips: Vec<(Rect, String)>,
}

/// The exchanges that a session works in; or the last one, for a delegate that has finished.
pub fn jobs<'a>(session: &Session, snapshot: &'a Snapshot) -> Vec<&'a Exchange> {
    let own = snapshot.exchanges.iter().filter(|it| it.worker.id.as_ref() == Some(&session.id));
    own.filter(|it| !it.status.is_final() || !it.request).take(STRIPS).collect()
}

impl SessionView {
    pub fn show(&mut self, session: Option<&Session>, cx: &mut Context) {
        let is_away = |it: &&Session| {
            it.host.is_some()
                || matches!(it.state, State::Ended | State::Archived | State::Unreachable)
        };
        let running = session.filter(|it| !is_away(it)).map(|it| it.id.clone());
        if running != self.running {
            (self.running, self.screen) = (running, None);
        }
        if let Some(session) = session.filter(is_away) {
            self.transcript.follow(&session.id, cx);
        }
    }

    pub fn previewed(&self) -> Option<&str> {
        self.running.as_deref()
    }

    pub fn preview(&mut self, session: &str, screen: Screen) {
        if self.previewed() == Some(session) {
            self.screen = Some(screen);
        }
    }

    pub fn asker_at(&self, at: Position) -> Option<&str> {
        self.strips.iter().find(|(strip, _)| strip.contains(at)).map(|(_, id)| id.as_str())
    }

    pub fn draw(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        session: Option<&Session>,
        snapshot: &Snapshot,
    ) {
        self.strips.clear();
        let Some(session) = session else {
            let block = theme::panel("Session", false).padding(Padding::horizontal(1));
            let words = match snapshot.sessions.is_empty() {
                true => {
                    "Press n to start an agent.\n\nAgents that you open by hand join too, after \
                    `recado install claude`. `recado demo` gives a tour."
                }
                false => "None is selected.",
            };
            note(frame, block.inner(area), words);
            return frame.render_widget(block, area);
        };
        let room = usize::from(area.width).saturating_sub(4);
        let (mark, style) = theme::state(session.state);
        let state = Span::styled(format!(" {mark} {} ", session.state), style.not_dim());
        let title = [sidebar::label(session), session.title.clone()];
        let title = text::fit(
            title.join(" · ").trim_end_matches(" · "),
            room.saturating_sub(state.width() + 2),
        );
        let block = theme::panel(title, false)
            .padding(Padding::horizontal(1))
            .title(Line::from(state).right_aligned())
            .title_bottom(format!(" {} ", text::fit(&whereabouts(session), room)));
        let mut inside = block.inner(area);
        frame.render_widget(block, area);

        for job in jobs(session, snapshot).into_iter().take(inside.height.into()) {
            let place = Rect { height: 1, ..inside };
            frame.render_widget(strip(job, inside.width.into()), place);
            self.strips.extend(job.asker.id.clone().map(|id| (place, id)));
            inside = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        }
        if let Some(host) = session.host.as_ref().filter(|_| inside.height > 1) {
            let words = format!("Its terminal is on {host}. Messages with this host:");
            let words = Line::styled(text::fit(&words, inside.width.into()), theme::DIM);
            frame.render_widget(words, inside);
            inside = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        }
        match &self.screen {
            _ if self.running.is_none() => self.transcript.draw(frame, inside),
            Some(Screen { absent: Some(why), .. }) => note(frame, inside, why),
            Some(screen) => frame.render_widget(terminal(screen, inside.height.into()), inside),
            None => {}
        }
    }
}

fn note(frame: &mut Frame, area: Rect, words: &str) {
    let lines: Text = text::wrap(words, area.width.into()).into_iter().collect();
    frame.render_widget(lines.style(theme::DIM), area);
}

fn whereabouts(session: &Session) -> String {
    let home = env::home_dir().unwrap_or_default();
    let folder = match Path::new(&session.folder).strip_prefix(home) {
        Ok(rest) if rest.is_relative() && !session.folder.is_empty() && session.host.is_none() => {
            format!("~/{}", rest.display())
        }
        _ => session.folder.clone(),
    };
    let branch = session.branch.clone().unwrap_or_default();
    let facts = [session.agent.clone(), session.place(), branch, folder];
    facts.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" · ")
}

fn strip(job: &Exchange, room: usize) -> Line<'static> {
    let lead = if job.request { "Request from" } else { "Delegated by" };
    let status = Span::styled(format!(" {} ", job.status), theme::status(job.status));
    let jump = Span::styled("(b goes there)", theme::DIM);
    let lead =
        text::fit(&format!("↰ {lead} @{} ·", job.asker.name), room.saturating_sub(status.width()));
    let fits = job.asker.id.is_some() && text::width(&lead) + status.width() + jump.width() <= room;
    [Span::styled(lead, theme::ACCENT), status].into_iter().chain(fits.then_some(jump)).collect()
}

/// The last rows of a terminal, where an agent has its prompt and its dialogs.
fn terminal(screen: &Screen, height: usize) -> Text<'static> {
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
