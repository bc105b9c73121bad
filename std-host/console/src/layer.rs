//! A page or a dialog, and what it may ask of the console.

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::{Clear, Padding};
use recado_api::{Command, Response, Snapshot};

use super::keys::Hint;
use super::screens::Page;
use super::theme;

/// A page fills the body. A dialog is drawn over one, and takes its keys.
pub trait Layer {
    /// `area` is the whole body, in which a [`dialog`] finds its own place.
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context);

    /// A key that was pressed, a paste or the mouse.
    fn input(&mut self, input: &Event, cx: &mut Context);

    /// The keys that work now, the most useful first.
    fn keys(&self) -> Vec<Hint>;

    /// All its keys, for `?`.
    fn all_keys(&self) -> Vec<Hint> {
        self.keys()
    }

    /// It comes on show. [`refresh`](Self::refresh) follows.
    fn enter(&mut self) {}

    /// There is a new snapshot, or it has come on show.
    fn refresh(&mut self, _cx: &mut Context) {}

    /// The operator has come for the thing with this id.
    fn reveal(&mut self, _id: &str, _cx: &mut Context) {}

    /// The host's response to what it [asked](Context::ask). A page gets it on show or not.
    fn answered(&mut self, _command: &Command, response: Response, cx: &mut Context) {
        if let Err(failure) = response {
            cx.fail(failure.message);
        }
    }

    /// Whether keys are text just now, so that the console takes none but Ctrl-C and Ctrl-Z.
    fn is_typing(&self) -> bool {
        false
    }
}

/// What a layer sees, and how it asks for things. Those happen when it has returned.
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    pub(super) drafts: &'a mut HashMap<String, String>,
    pub(super) wishes: Vec<Wish>,
}

pub(super) enum Wish {
    Ask(Command),
    Open(Box<dyn Layer>),
    Close,
    Reveal(Page, String),
    Attach(String),
    Flash(Flash),
    Tick,
}

/// A sentence in the footer.
pub(super) struct Flash {
    pub text: String,
    pub failed: bool,
}

impl Context<'_> {
    /// Sends a command. The response comes to [`Layer::answered`].
    pub fn ask(&mut self, request: impl Into<Command>) {
        self.wishes.push(Wish::Ask(request.into()));
    }

    pub fn open(&mut self, dialog: impl Layer + 'static) {
        self.wishes.push(Wish::Open(Box::new(dialog)));
    }

    /// Closes this dialog, or leaves this page for the main one.
    pub fn close(&mut self) {
        self.wishes.push(Wish::Close);
    }

    /// Goes to a session on the main page.
    pub fn select(&mut self, session: &str) {
        self.reveal(Page::Sessions, session);
    }

    /// Goes to the thing with this id on a page.
    pub fn reveal(&mut self, page: Page, id: &str) {
        self.wishes.push(Wish::Reveal(page, id.to_owned()));
    }

    /// Gives the terminal to a session, until the operator leaves that.
    pub fn attach(&mut self, session: &str) {
        self.wishes.push(Wish::Attach(session.to_owned()));
    }

    /// Says that something is done, for a few seconds.
    pub fn say(&mut self, text: impl Into<String>) {
        self.wishes.push(Wish::Flash(Flash { text: text.into(), failed: false }));
    }

    /// Says why something was not done, until the next key.
    pub fn fail(&mut self, text: impl Into<String>) {
        self.wishes.push(Wish::Flash(Flash { text: text.into(), failed: true }));
    }

    /// Asks, while drawing, for another frame in a second.
    pub fn tick(&mut self) {
        self.wishes.push(Wish::Tick);
    }

    /// Unsent texts, which outlive their dialogs.
    pub fn drafts(&mut self) -> &mut HashMap<String, String> {
        self.drafts
    }
}

/// Draws an empty dialog of at most this size in the middle of `area`, and gives its inside.
pub fn dialog(
    frame: &mut Frame,
    area: Rect,
    title: impl AsRef<str>,
    width: u16,
    height: u16,
) -> Rect {
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    if area.x > 0 {
        // Half of a wide character would cover the border.
        for y in area.top()..area.bottom() {
            let cell = &mut frame.buffer_mut()[(area.x - 1, y)];
            if super::text::width(cell.symbol()) > 1 {
                cell.set_symbol(" ");
            }
        }
    }
    let block = theme::panel(title, true).padding(Padding::horizontal(1));
    let inside = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    inside
}
