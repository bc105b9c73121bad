//! The main page.
//!
//! ```text
//! ╭ Needs you ───────────────────────╮
//! ╭ Sessions ╮╭ @name ───────────────╮
//! │          │╭ Delegations ─────────╮
//! ```
//!
//! | module | job |
//! |---|---|
//! | `needs`, `sidebar`, `session`, `delegations` | the four panels |
//! | `tree` | the sidebar's rows |
//! | `cursor` | a selection that follows an id, and the rows that are in sight |
//! | `transcript` | messages to read, in a panel or a dialog |
//! | `bindings` | the keys: one table for acting, the footer and `?` |
//! | `actions` | what they do |
//! | `archive` | the question before a session is archived |

mod actions;
mod archive;
mod bindings;
mod cursor;
mod delegations;
mod needs;
mod session;
mod sidebar;
#[cfg(test)]
mod tests;
mod transcript;
mod tree;

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Constraint, Layout, Position, Rect};
use recado_api::{Command, Response, Screen, request};

use self::bindings::Situation;
use self::delegations::Delegations;
use self::needs::Needs;
use self::session::SessionView;
use self::sidebar::Sidebar;
use super::keys::{self, Hint};
use super::layer::{Context, Layer};

/// Rows that one notch of the wheel scrolls a text by.
const NOTCH: isize = 3;

/// The panel that has the keys.
#[derive(Clone, Copy, Default, PartialEq)]
enum Focus {
    Needs,
    #[default]
    Sidebar,
    Delegations,
}

#[derive(Default)]
pub struct Sessions {
    focus: Focus,
    needs: Needs,
    sidebar: Sidebar,
    view: SessionView,
    delegations: Delegations,
    /// As of the last change.
    situation: Situation,
}

impl Sessions {
    pub fn preview(&mut self, session: String, screen: Screen) {
        self.view.preview(&session, screen);
    }

    pub fn previewed(&self) -> Option<&str> {
        self.view.previewed()
    }

    /// Brings the other panels in line with the sidebar's selection.
    fn settle(&mut self, cx: &mut Context) {
        let session = self.sidebar.session(cx.snapshot);
        self.view.show(session, cx);
        self.delegations.show(session, cx);
        let is_gone = match self.focus {
            Focus::Needs => cx.snapshot.needs.is_empty(),
            Focus::Sidebar => false,
            Focus::Delegations => !self.delegations.has_rows(),
        };
        if is_gone {
            self.focus = Focus::Sidebar;
        }
        self.situation = self.assess(cx.snapshot);
    }

    fn step(&mut self, panel: Focus, rows: isize, cx: &mut Context) {
        match panel {
            Focus::Needs => {
                self.needs.cursor.step(rows);
                self.follow_need(cx);
            }
            Focus::Sidebar => self.sidebar.cursor.step(rows),
            Focus::Delegations => self.delegations.cursor.step(rows),
        }
    }

    fn key(&mut self, name: &str, cx: &mut Context) {
        let page = self.sidebar.cursor.area.height;
        if let Some(action) = bindings::action(name, &self.situation) {
            self.act(action, cx);
        } else if let Some(rows) = keys::motion(name, page) {
            self.step(self.focus, rows, cx);
        }
    }

    fn mouse(&mut self, mouse: &MouseEvent, cx: &mut Context) {
        let at = Position::new(mouse.column, mouse.row);
        let cursors = [
            (Focus::Needs, &mut self.needs.cursor),
            (Focus::Sidebar, &mut self.sidebar.cursor),
            (Focus::Delegations, &mut self.delegations.cursor),
        ];
        let under = cursors.into_iter().find(|(_, cursor)| cursor.area.contains(at));
        let direction = if mouse.kind == MouseEventKind::ScrollUp { -1 } else { 1 };
        match (mouse.kind, under) {
            (MouseEventKind::Down(MouseButton::Left), Some((panel, cursor))) => {
                let hit = cursor.click(at);
                self.focus = panel;
                match panel {
                    Focus::Needs => self.follow_need(cx),
                    Focus::Sidebar if hit && self.sidebar.is_on_archive() => {
                        self.sidebar.fold(cx.snapshot);
                    }
                    _ => {}
                }
            }
            (MouseEventKind::Down(MouseButton::Left), None) => {
                if self.delegations.header.contains(at) {
                    self.delegations.folded ^= true;
                } else if let Some(asker) = self.view.asker_at(at) {
                    cx.select(asker);
                }
            }
            (MouseEventKind::Down(_), _) => {}
            (_, Some((panel, _))) => self.step(panel, direction, cx),
            (_, None) => self.view.transcript.scroll(direction * NOTCH),
        }
    }
}

impl Layer for Sessions {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let snapshot = cx.snapshot;
        let needs = Constraint::Length(self.needs.height(snapshot, area));
        let [needs, rest] = Layout::vertical([needs, Constraint::Fill(1)]).areas(area);
        let sidebar = Constraint::Length((area.width * 3 / 8).min(56));
        let [sidebar, right] = Layout::horizontal([sidebar, Constraint::Fill(1)]).areas(rest);
        let focused = self.focus == Focus::Delegations;
        let delegations = Constraint::Length(self.delegations.height(snapshot, right, focused));
        let [view, delegations] = Layout::vertical([Constraint::Fill(1), delegations]).areas(right);

        self.needs.draw(frame, needs, snapshot, self.focus == Focus::Needs);
        self.sidebar.draw(frame, sidebar, snapshot, self.focus == Focus::Sidebar);
        self.view.draw(frame, view, self.sidebar.session(snapshot), snapshot);
        self.delegations.draw(frame, delegations, snapshot, focused);
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        match input {
            _ if self.delegations.is_answering() => self.delegations.write(input, cx),
            Event::Mouse(mouse) => self.mouse(mouse, cx),
            _ if self.sidebar.searching => self.sidebar.search(input, cx.snapshot),
            Event::Key(key) => self.key(&keys::name(key), cx),
            _ => {}
        }
        self.settle(cx);
    }

    fn keys(&self) -> Vec<Hint> {
        match (self.delegations.is_answering(), self.sidebar.searching) {
            (true, _) => delegations::ANSWER_KEYS.into(),
            (_, true) => sidebar::SEARCH_KEYS.into(),
            _ => bindings::footer(&self.situation),
        }
    }

    fn all_keys(&self) -> Vec<Hint> {
        bindings::manual()
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.view.transcript.retry();
        self.needs.refresh(cx.snapshot);
        self.sidebar.refresh(cx.snapshot);
        self.settle(cx);
    }

    fn reveal(&mut self, id: &str, cx: &mut Context) {
        self.focus = Focus::Sidebar;
        if !self.sidebar.reveal(id, cx.snapshot) {
            cx.fail(format!("that session was archived long ago; `recado show {id}` prints it"));
        }
        self.settle(cx);
    }

    fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        match (command, response) {
            (Command::Show(request::Show { id }), response) => {
                self.view.transcript.fill(id, response)
            }
            (Command::Answer(request::Answer { ask, .. }), response) => {
                self.delegations.answered(ask, response, cx)
            }
            (_, Err(failure)) => cx.fail(failure.message),
            (Command::Restore(_), Ok(_)) => cx.say("Restored. Enter or r resumes it."),
            (_, Ok(_)) => {}
        }
        self.settle(cx);
    }

    fn is_typing(&self) -> bool {
        self.delegations.is_answering() || self.sidebar.searching
    }
}
