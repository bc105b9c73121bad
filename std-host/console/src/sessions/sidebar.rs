//! The sidebar, which lists and searches the sessions.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use recado_api::{Session, Snapshot};
use recado_core::{Connection, State};

use super::cursor::Cursor;
use super::tree::{self, Row};
use crate::forms::TextField;
use crate::keys::{self, Hint, hint};
use crate::{text, theme};

pub const SEARCH_HINTS: &[Hint] =
    &[hint("enter", "keep"), hint("esc", "clear"), hint("↑↓", "move")];
/// The id of the archive's heading row. No session has this id.
const ARCHIVE: &str = "archive";
/// The width from which a row spells out the session's state, in addition to its mark.
const WIDE: usize = 44;

#[derive(Default)]
pub struct Sidebar {
    pub cursor: Cursor,
    /// Whether keys go to the search field.
    pub searching: bool,
    query: TextField,
    archive_open: bool,
    rows: Vec<Row>,
}

impl Sidebar {
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        self.rows = tree::rows(snapshot, self.query.text(), self.archive_open);
        let ids = self.rows.iter().map(|row| match row {
            Row::Session(index, _) => Some(snapshot.sessions[*index].id.clone()),
            Row::Archive(_) if !self.is_filtered() => Some(ARCHIVE.to_owned()),
            _ => None,
        });
        self.cursor.set_ids(ids.collect());
    }

    pub fn session<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Session> {
        match self.rows[self.cursor.index()?] {
            Row::Session(index, _) => snapshot.sessions.get(index),
            _ => None,
        }
    }

    pub fn is_on_archive(&self) -> bool {
        self.cursor.id() == Some(ARCHIVE)
    }

    pub fn is_filtered(&self) -> bool {
        !self.query.text().is_empty()
    }

    /// Expands or collapses the archive.
    pub fn toggle_archive(&mut self, snapshot: &Snapshot) {
        self.archive_open ^= true;
        self.refresh(snapshot);
    }

    /// Selects a session, clearing the search or expanding the archive if either hides it. Returns
    /// whether the snapshot has the session.
    pub fn reveal(&mut self, id: &str, snapshot: &Snapshot) -> bool {
        if let Some(session) = snapshot.session(id).filter(|_| !self.cursor.select(id)) {
            self.archive_open |= session.state == State::Archived;
            self.clear_search(snapshot);
        }
        self.cursor.select(id)
    }

    /// Ends the search, and keeps the current selection.
    pub fn clear_search(&mut self, snapshot: &Snapshot) {
        let selected = self.cursor.id().and_then(|id| snapshot.session(id));
        self.archive_open |= selected.is_some_and(|it| it.state == State::Archived);
        self.searching = false;
        self.query.set("");
        self.refresh(snapshot);
    }

    pub fn search(&mut self, input: &Event, snapshot: &Snapshot) {
        match keys::pressed(input).as_str() {
            "enter" => self.searching = false,
            "esc" => self.clear_search(snapshot),
            "down" => self.cursor.step(1),
            "up" => self.cursor.step(-1),
            _ => {
                self.query.input(input);
                self.refresh(snapshot);
            }
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot, focused: bool) {
        let live = snapshot.sessions.iter().take_while(|it| it.state != State::Archived).count();
        let block = theme::panel(format!("Sessions · {live}"), focused);
        let mut inside = block.inner(area);
        frame.render_widget(block, area);
        if (self.searching || self.is_filtered()) && inside.height > 1 {
            let line = Rect { height: 1, ..inside };
            frame.render_widget(Line::styled(" /", theme::ACCENT), line);
            let field = Rect { x: line.x + 2, width: line.width - 2, ..line };
            self.query.draw(frame, field, self.searching);
            inside = Rect { y: inside.y + 1, height: inside.height - 1, ..inside };
        }
        if self.rows.is_empty() {
            let message = if self.is_filtered() { " Nothing matches." } else { " None yet." };
            frame.render_widget(Line::styled(message, theme::DIM), inside);
        }
        let available = usize::from(inside.width).saturating_sub(2);
        let open = self.archive_open || self.is_filtered();
        // The selection stays marked without the focus, because the other panels describe it.
        let selection = if focused { theme::SELECTED } else { theme::BOLD };
        self.cursor.draw(frame, inside, Some(selection), |index| {
            let line = match &self.rows[index] {
                Row::Machine(name) => machine_line(name, snapshot),
                Row::Session(index, prefix) => {
                    session_line(&snapshot.sessions[*index], prefix, snapshot, available)
                }
                Row::Archive(count) => {
                    let mark = if open { "▾" } else { "▸" };
                    let more = if snapshot.more_archived { "+" } else { "" };
                    Line::styled(format!("{mark} Archived ({count}{more})"), theme::DIM)
                }
            };
            line.into()
        });
    }
}

fn machine_line(name: &str, snapshot: &Snapshot) -> Line<'static> {
    let host = snapshot.hosts.iter().find(|it| name.rsplit('@').next() == Some(&it.name));
    let machine = snapshot.machines.iter().find(|it| it.name == name);
    let state = machine.map(|it| it.state).or(host.map(|it| it.state));
    let kind = host.map(|_| Span::styled(" host", theme::DIM));
    let disconnected = state.filter(|&state| state != Connection::Connected);
    let disconnected = disconnected.map(|state| Span::styled(format!(" {state}"), theme::BAD));
    [Span::styled(text::line(name), theme::BOLD)]
        .into_iter()
        .chain(kind)
        .chain(disconnected)
        .collect()
}

/// A session's display name. Only a nickname gets an `@`, to set it apart from an automatic name.
pub fn label(session: &Session) -> String {
    let at = if session.nickname.is_some() { "@" } else { "" };
    format!("{at}{}", text::line(&session.name()))
}

fn session_line(
    session: &Session,
    prefix: &str,
    snapshot: &Snapshot,
    available: usize,
) -> Line<'static> {
    let is_this_session = |id: &Option<String>| id.as_ref() == Some(&session.id);
    let (mark, style) = theme::state(session.state);
    let mut right = Vec::new();
    let asker = session.parent.as_deref().filter(|_| !prefix.is_empty());
    let place = session.place();
    if asker.and_then(|id| snapshot.session(id)).is_some_and(|it| it.place() != place) {
        right.push(Span::styled(format!(" [{}]", text::fit(&place, 8)), theme::DIM));
    }
    if session.unread > 0 {
        right.push(Span::styled(format!(" {}", session.unread), theme::ACCENT));
    }
    if session.unseen {
        right.push(Span::styled(" *", theme::WARN));
    }
    if snapshot.needs.iter().any(|it| is_this_session(&it.session.id)) {
        right.push(Span::styled(" !", theme::WARN));
    } else if snapshot
        .exchanges
        .iter()
        .any(|it| !it.questions.is_empty() && is_this_session(&it.worker.id))
    {
        right.push(Span::styled(" ?", theme::WARN));
    }
    if available >= WIDE {
        right.push(Span::styled(format!(" {:>8}", session.state), style));
    }

    let taken = text::width(prefix) + 2 + right.iter().map(Span::width).sum::<usize>();
    let available = available.saturating_sub(taken);
    let name = text::fit(&label(session), available);
    let available = available - text::width(&name);
    let title = if available > 3 { format!(" {}", session.title) } else { String::new() };
    let has_ended = matches!(session.state, State::Ended | State::Archived);
    let left = [
        Span::styled(prefix.to_owned(), theme::DIM),
        Span::styled(format!("{mark} "), style),
        Span::styled(name, if has_ended { theme::DIM } else { theme::PLAIN }),
        Span::styled(text::pad(&title, available), theme::DIM),
    ];
    left.into_iter().chain(right).collect()
}
