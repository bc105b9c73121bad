//! The page on which the operator reads a branch, and lands it, sends it back or discards it.
//!
//! A key lands only the version that is on the screen. The request names that version, and the host
//! refuses it if the branch has moved on.
//!
//! | module | job |
//! |---|---|
//! | this one | the page's state and its keys |
//! | `draw`, `rows` | its layout, and the text of its lists |
//! | `selection` | fetching the selected branch and file |
//! | `diff_view`, `comments` | one file's diff, and the comments on its lines |
//! | `check_output` | the output of a landing's checks |

mod check_output;
mod comments;
mod diff_view;
mod draw;
mod rows;
mod selection;

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use recado_api::{Command, Request, Response, WorkRow, request};

use self::check_output::CheckOutput;
use self::comments::{Anchor, Comments};
use self::selection::Selection;
use crate::confirm::Confirm;
use crate::forms::{ListView, TextField};
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer};

const HINTS: &[Hint] = &[
    hint("a", "land"),
    hint("s", "squash"),
    hint("c", "comment"),
    hint("b", "send back"),
    hint("x", "discard"),
    hint("enter", "open"),
    hint("d", "deny the landing"),
    hint("tab", "next panel"),
    hint("[ ]", "previous, next file"),
    hint("n", "only what is new"),
    hint("r", "load it again"),
    hint("o", "enlarge the checks"),
];

#[derive(Clone, Copy, Default, PartialEq)]
enum Focus {
    #[default]
    Work,
    Files,
    Diff,
}

#[derive(Default)]
pub struct ReviewPage {
    focus: Focus,
    selection: Option<Selection>,
    /// The comments that have not been sent, by the session whose branch they are about.
    comments: HashMap<String, Comments>,
    editor: Option<Editor>,
    output: CheckOutput,
    is_output_large: bool,
    /// Whether a request to send work back awaits its response.
    is_sending: bool,
    work_list: ListView,
    file_list: ListView,
}

/// A text that is being typed.
struct Editor {
    session: String,
    /// What it comments on, or `None` if it sends the work back.
    anchor: Option<Anchor>,
    field: TextField,
}

impl ReviewPage {
    fn position(&self, cx: &Context) -> Option<usize> {
        let session = self.selection.as_ref()?.session();
        cx.snapshot.work.iter().position(|it| it.session_id == session)
    }

    fn act(&mut self, key: &str, row: &WorkRow, cx: &mut Context) -> Option<()> {
        let (selection, work) = (self.selection.as_mut()?, row.session_id.clone());
        let comments = self.comments.entry(work.clone()).or_default();
        match (key, self.focus) {
            ("esc", Focus::Work) => cx.close(),
            ("enter" | "tab" | "right", Focus::Work)
            | ("esc" | "backtab" | "left", Focus::Diff) => self.focus = Focus::Files,
            ("enter" | "tab" | "right", Focus::Files) | ("backtab", Focus::Work) => {
                self.focus = Focus::Diff
            }
            ("esc" | "backtab" | "left", Focus::Files) | ("tab", Focus::Diff) => {
                self.focus = Focus::Work
            }
            ("[", _) => selection.select_file(selection.file.saturating_sub(1), cx),
            ("]", _) => selection.select_file(selection.file + 1, cx),
            ("n" | "r", _) => {
                *selection = Selection::open(&work, selection.request.only_new ^ (key == "n"), cx)
            }
            ("o", _) => self.is_output_large ^= true,
            ("a" | "s", _) => match selection.reviewed().filter(|_| selection.is_drawn) {
                Some(it) => cx.send(request::Merge {
                    work,
                    squash: key == "s",
                    reviewed: Some(it.tree),
                    ..Default::default()
                }),
                None => cx.show_error("Nothing lands: its changes were not on screen yet."),
            },
            ("d", _) => match row.landing.as_ref().filter(|it| !it.status.is_final()) {
                Some(landing) => {
                    cx.send(request::Deny { id: landing.landing_id.clone(), reason: None })
                }
                None => cx.show_error("No landing of this branch is under way."),
            },
            ("x", _) => {
                let question = format!(
                    "Discard \"{}\"?\n@{} is archived, and its worktree and branch are removed.\nIts ignored files and uncommitted secrets are lost for good.",
                    row.title, row.name
                );
                let restore = |response| {
                    Some(format!(
                        "Discarded. To get it back: {}",
                        request::Discard::decode(response).ok()?.restore
                    ))
                };
                cx.open(
                    Confirm::new("Discard", question, request::Discard { work, dry_run: false })
                        .with_outcome(restore),
                );
            }
            ("b", _) if comments.count() > 0 => {
                let text = comments.to_message();
                self.send_back(work, text, cx)
            }
            ("b", _) => {
                self.editor =
                    Some(Editor { session: work, anchor: None, field: TextField::default() })
            }
            ("c", focus) => {
                let at_cursor = selection.diff_view()?.anchor();
                let anchor = if focus == Focus::Diff {
                    at_cursor
                } else {
                    Anchor { line: None, is_removed: false, ..at_cursor }
                };
                let mut field = TextField::default();
                field.set(comments.get(&anchor).unwrap_or_default());
                self.editor = Some(Editor { session: work, anchor: Some(anchor), field });
            }
            _ => return None,
        }
        Some(())
    }

    fn send_back(&mut self, work: String, text: String, cx: &mut Context) {
        if !std::mem::replace(&mut self.is_sending, true) {
            cx.send(request::SendBack { work, text });
        }
    }

    /// Moves in the focused panel for a key, or in the one under the pointer for the mouse.
    fn navigate(&mut self, key: &str, event: &Event, cx: &mut Context) {
        let (work, selected, focus) = (&cx.snapshot.work, self.position(cx), self.focus);
        let key_for = |panel| if focus == panel { key } else { "" };
        let Some(selection) = &mut self.selection else { return };
        let (file, files) = (Some(selection.file), selection.files().len());
        if let Some(row) =
            self.work_list.next_selection(key_for(Focus::Work), event, selected, work.len())
        {
            self.focus = Focus::Work;
            if Some(row) != selected {
                *selection = Selection::open(&work[row].session_id, false, cx);
            }
        } else if let Some(file) =
            self.file_list.next_selection(key_for(Focus::Files), event, file, files)
        {
            self.focus = Focus::Files;
            selection.select_file(file, cx);
        } else if selection.diff_view().is_some_and(|view| view.input(key_for(Focus::Diff), event))
        {
            self.focus = Focus::Diff;
        }
    }

    fn edit(&mut self, key: &str, event: &Event, cx: &mut Context) {
        let Some(Editor { session, anchor, field }) = &mut self.editor else { return };
        match (key, anchor) {
            ("esc", _) => self.editor = None,
            ("enter", Some(anchor)) => {
                self.comments.entry(session.clone()).or_default().set(anchor.clone(), field.text());
                self.editor = None;
                self.show_comments();
            }
            // The field stays open until the host has the text.
            ("enter", None) => {
                let (work, text) = (session.clone(), field.text().to_owned());
                self.send_back(work, text, cx)
            }
            _ => _ = field.input(event),
        }
    }

    fn show_comments(&mut self) {
        self.selection
            .iter_mut()
            .filter_map(Selection::diff_view)
            .for_each(|view| view.invalidate());
    }
}

impl Layer for ReviewPage {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        self.draw_page(frame, area, cx);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let key = keys::pressed(event);
        match self.position(cx).map(|index| &cx.snapshot.work[index]) {
            _ if self.editor.is_some() => self.edit(&key, event, cx),
            Some(row) if self.act(&key, row, cx).is_none() => self.navigate(&key, event, cx),
            None if key == "esc" => cx.close(),
            _ => {}
        }
    }

    fn hints(&self) -> Vec<Hint> {
        match &self.editor {
            Some(Editor { anchor: Some(_), .. }) => {
                vec![hint("enter", "keep; b then sends all comments"), hint("esc", "cancel")]
            }
            Some(_) => vec![hint("enter", "send"), hint("esc", "cancel")],
            None => HINTS.to_vec(),
        }
    }

    fn on_show(&mut self) {
        (self.selection, self.focus) = (None, Focus::Work);
    }

    fn refresh(&mut self, cx: &mut Context) {
        if self.position(cx).is_none() {
            self.selection =
                cx.snapshot.work.first().map(|it| Selection::open(&it.session_id, false, cx));
            self.focus = Focus::Work;
        }
    }

    fn reveal(&mut self, session: &str, cx: &mut Context) {
        let is_selected = self.selection.as_ref().is_some_and(|it| it.session() == session);
        if !is_selected && cx.snapshot.work.iter().any(|it| it.session_id == session) {
            self.selection = Some(Selection::open(session, false, cx));
        }
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        self.is_sending &= !matches!(command, Command::SendBack(_));
        match (command, &mut self.selection, response) {
            (Command::Review(request), Some(selection), response) => {
                selection.on_review(request, response, cx)
            }
            (Command::ReadDiff(request), Some(selection), response) => {
                selection.on_diff(request, response)
            }
            (Command::GetLanding(_), _, response) => {
                request::GetLanding::decode(response).into_iter().for_each(|it| self.output.set(it))
            }
            (_, _, Err(failure)) => cx.show_error(failure.message),
            (Command::Merge(_), ..) => {
                self.focus = Focus::Work;
                cx.show_success("Approved. It lands once its checks have passed.");
            }
            (Command::Deny(_), ..) => cx.show_success("Denied."),
            (Command::SendBack(request), ..) => {
                self.comments.remove(&request.work);
                self.editor.take_if(|it| it.anchor.is_none());
                self.show_comments();
                cx.show_success("Sent back to its author.");
            }
            _ => {}
        }
    }

    fn is_taking_text(&self) -> bool {
        self.editor.is_some()
    }
}
