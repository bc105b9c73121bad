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
//! | `needs`, `sidebar`, `session_view`, `delegations` | the four panels |
//! | `detail` | the whole of a prompt or a question, in place of the middle two |
//! | `tree` | the sidebar's rows |
//! | `cursor` | a list's selection and scroll position |
//! | `transcript` | a list of messages, in a panel or a dialog |
//! | `bindings` | the table of key bindings |
//! | `actions` | what the keys do |
//! | `archive` | the confirmation before a session is archived |

mod actions;
mod archive;
mod bindings;
mod cursor;
mod delegations;
mod detail;
mod needs;
mod session_view;
mod sidebar;
#[cfg(test)]
mod tests;
mod transcript;
mod tree;

use ratatui::Frame;
use ratatui::crossterm::event::{Event, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Constraint, Layout, Position, Rect};
use recado_api::{Command, Request, Response, Screen, request};

use recado_core::Need;

use self::bindings::BindingState;
pub use self::cursor::Cursor;
use self::delegations::Delegations;
use self::detail::{Detail, Subject};
use self::needs::Needs;
use self::session_view::SessionView;
use self::sidebar::Sidebar;
use super::keys::{self, Hint};
use super::layer::{Context, Layer};

/// The number of lines that one notch of the mouse wheel scrolls a text by.
const WHEEL_LINES: isize = 3;

/// The panel that receives keys.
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
    detail: Option<Detail>,
    /// Whether the operator is working through prompts. The needs panel then keeps the focus while it
    /// is empty.
    awaits_prompts: bool,
    /// Recomputed by [`update_panels`](Self::update_panels) after every change.
    binding_state: BindingState,
}

impl Sessions {
    pub fn set_preview(&mut self, session: String, screen: Screen) {
        self.view.set_preview(&session, screen);
    }

    pub fn previewed(&self) -> Option<&str> {
        self.view.previewed().filter(|_| self.detail.is_none())
    }

    /// Updates the other panels, the focus and the bindings to match the sidebar's selection.
    fn update_panels(&mut self, cx: &mut Context) {
        let session = self.sidebar.session(cx.snapshot);
        self.view.set_session(session, cx);
        self.delegations.set_session(session, cx);
        let need = self.needs.selected(cx.snapshot).filter(|_| self.focus == Focus::Needs);
        self.awaits_prompts = self.focus == Focus::Needs
            && need.map_or(self.awaits_prompts, |it| it.need == Need::Prompt);
        let subject =
            need.and_then(Subject::of_need).or_else(|| self.delegations.long_question(cx.snapshot));
        Detail::update(&mut self.detail, subject, cx);
        let is_gone = match self.focus {
            Focus::Needs => cx.snapshot.needs.is_empty() && !self.awaits_prompts,
            Focus::Sidebar => false,
            Focus::Delegations => !self.delegations.has_rows(),
        };
        if is_gone {
            self.focus = Focus::Sidebar;
        }
        self.binding_state = self.compute_binding_state(cx.snapshot);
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

    fn handle_key(&mut self, name: &str, cx: &mut Context) {
        let page = self.sidebar.cursor.area.height;
        if let Some(action) = bindings::action(name, &self.binding_state) {
            self.act(action, cx);
        } else if let Some(rows) = keys::motion(name, page) {
            self.step(self.focus, rows, cx);
        }
    }

    fn handle_mouse(&mut self, mouse: &MouseEvent, cx: &mut Context) {
        let at = Position::new(mouse.column, mouse.row);
        let cursors = [
            (Focus::Needs, &mut self.needs.cursor),
            (Focus::Sidebar, &mut self.sidebar.cursor),
            (Focus::Delegations, &mut self.delegations.cursor),
        ];
        // The other panels are hidden behind the detail.
        let shown = if self.detail.is_some() { 1 } else { cursors.len() };
        let under = cursors.into_iter().take(shown).find(|(_, cursor)| cursor.area.contains(at));
        let direction = if mouse.kind == MouseEventKind::ScrollUp { -1 } else { 1 };
        match (mouse.kind, under) {
            (MouseEventKind::Down(MouseButton::Left), Some((panel, cursor))) => {
                let hit = cursor.click(at);
                self.focus = panel;
                match panel {
                    Focus::Needs => self.follow_need(cx),
                    Focus::Sidebar if hit && self.sidebar.is_on_archive() => {
                        self.sidebar.toggle_archive(cx.snapshot);
                    }
                    _ => {}
                }
            }
            (_, None) if self.detail.is_some() => {}
            (MouseEventKind::Down(MouseButton::Left), None) => {
                if self.delegations.header.contains(at) {
                    self.delegations.folded ^= true;
                } else if let Some(asker) = self.view.asker_at(at) {
                    cx.select(asker);
                }
            }
            (MouseEventKind::Down(_), _) => {}
            (_, Some((panel, _))) => self.step(panel, direction, cx),
            (_, None) => self.view.transcript.scroll(direction * WHEEL_LINES),
        }
    }
}

impl Layer for Sessions {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let snapshot = cx.snapshot;
        let needs =
            Constraint::Length(self.needs.height(snapshot, area, self.focus == Focus::Needs));
        let [needs, rest] = Layout::vertical([needs, Constraint::Fill(1)]).areas(area);
        self.needs.draw(frame, needs, cx, self.focus == Focus::Needs);
        if let Some(detail) = &mut self.detail {
            let field = Constraint::Length(self.delegations.is_answering().into());
            let [text, field] = Layout::vertical([Constraint::Fill(1), field]).areas(rest);
            detail.draw(frame, text, cx);
            return self.delegations.draw_answer(frame, field);
        }
        let sidebar = Constraint::Length((area.width * 3 / 8).min(56));
        let [sidebar, right] = Layout::horizontal([sidebar, Constraint::Fill(1)]).areas(rest);
        let focused = self.focus == Focus::Delegations;
        let delegations = Constraint::Length(self.delegations.height(snapshot, right, focused));
        let [view, delegations] = Layout::vertical([Constraint::Fill(1), delegations]).areas(right);

        self.sidebar.draw(frame, sidebar, snapshot, self.focus == Focus::Sidebar);
        self.view.draw(frame, view, self.sidebar.session(snapshot), snapshot);
        self.delegations.draw(frame, delegations, snapshot, focused);
    }

    fn input(&mut self, input: &Event, cx: &mut Context) {
        let key = self.detail.as_ref().map(|it| it.buttons.key(input)).unwrap_or_default();
        let is_typed = self.delegations.is_answering() && !matches!(&*key, "" | "pgup" | "pgdn");
        match input {
            _ if !is_typed && self.detail.as_mut().is_some_and(|it| it.view.input(&key, input)) => {
            }
            _ if self.delegations.is_answering() => self.delegations.edit_answer(input, cx),
            Event::Mouse(_) if !key.is_empty() => self.handle_key(&key, cx),
            Event::Mouse(mouse) => self.handle_mouse(mouse, cx),
            _ if self.sidebar.searching => self.sidebar.search(input, cx.snapshot),
            Event::Key(key) => self.handle_key(&keys::name(key), cx),
            _ => {}
        }
        self.update_panels(cx);
    }

    fn hints(&self) -> Vec<Hint> {
        match (self.delegations.is_answering(), self.sidebar.searching) {
            (true, _) => delegations::ANSWER_HINTS.into(),
            (_, true) => sidebar::SEARCH_HINTS.into(),
            _ => bindings::footer(&self.binding_state),
        }
    }

    fn help_hints(&self) -> Vec<Hint> {
        bindings::help()
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.view.transcript.retry();
        self.needs.refresh(cx.snapshot);
        self.sidebar.refresh(cx.snapshot);
        self.update_panels(cx);
    }

    fn reveal(&mut self, id: &str, cx: &mut Context) {
        self.focus = Focus::Sidebar;
        if !self.sidebar.reveal(id, cx.snapshot) {
            cx.show_error(format!(
                "that session was archived long ago; `recado show {id}` prints it"
            ));
        }
        self.update_panels(cx);
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        match (command, response) {
            (_, response)
                if let Some(detail) = self.detail.as_mut().filter(|it| it.has_sent(command)) =>
            {
                detail.on_response(response)
            }
            (Command::Show(request::Show { id }), response) => {
                self.view.transcript.on_response(id, response)
            }
            (Command::Answer(request::Answer { ask, .. }), response) => {
                self.delegations.on_response(ask, response, cx)
            }
            (_, Err(failure)) => cx.show_error(failure.message),
            (Command::Approve(_) | Command::Deny(_), response) => {
                request::Approve::decode(response)
                    .iter()
                    .for_each(|it| cx.show_success(it.describe()))
            }
            (Command::Restore(_), Ok(_)) => cx.show_success("Restored. Enter or r resumes it."),
            (_, Ok(_)) => {}
        }
        self.update_panels(cx);
    }

    fn is_taking_text(&self) -> bool {
        self.delegations.is_answering() || self.sidebar.searching
    }
}
