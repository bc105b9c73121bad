//! The interface between the [`App`](crate::App) and its pages and dialogs.

use std::collections::HashMap;
use std::time::Duration;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::{Clear, Padding};
use recado_api::{Command, Response, Snapshot};

use super::keys::Hint;
use super::pages::Page;
use super::theme;

/// How long a success message stays in the footer.
const STATUS_DURATION: Duration = Duration::from_secs(4);

/// A page or a dialog. A page fills the body of the screen. A dialog is drawn over it, and receives
/// input in its place.
pub trait Layer {
    /// Draws the layer. `area` is the whole body, so a dialog centres itself with [`dialog`].
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context);

    /// Handles a key press, a paste or a mouse event.
    fn input(&mut self, input: &Event, cx: &mut Context);

    /// The keys that work now, most useful first.
    fn hints(&self) -> Vec<Hint>;

    /// The keys that the help dialog lists.
    fn help_hints(&self) -> Vec<Hint> {
        self.hints()
    }

    /// Called when the layer becomes visible, before [`refresh`](Self::refresh).
    fn on_show(&mut self) {}

    /// Called when a new snapshot arrives, and when the layer becomes visible.
    fn refresh(&mut self, _cx: &mut Context) {}

    /// Selects the item with this id, because the operator has jumped to it.
    fn reveal(&mut self, _id: &str, _cx: &mut Context) {}

    /// Handles the host's response to a command that this layer [sent](Context::send). A page
    /// receives responses even while it is hidden.
    fn on_response(&mut self, _command: &Command, response: Response, cx: &mut Context) {
        if let Err(failure) = response {
            cx.show_error(failure.message);
        }
    }

    /// Whether the layer is taking text. If so, the only global keys are Ctrl-C, Ctrl-L and Ctrl-Z.
    fn is_taking_text(&self) -> bool {
        false
    }
}

/// What a layer can read, and a queue of [`UiAction`]s that are applied after the layer returns.
pub struct Context<'a> {
    pub snapshot: &'a Snapshot,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    pub(super) drafts: &'a mut HashMap<String, String>,
    pub(super) actions: Vec<UiAction>,
}

/// A request from a layer to the [`App`](crate::App). [`Context`] has a method for each.
pub(super) enum UiAction {
    Send(Box<Command>),
    Open(Box<dyn Layer>),
    Close,
    Reveal(Page, String),
    Attach(String),
    /// Shows a message for this long, or else until the next key press.
    ShowStatus(StatusMessage, Option<Duration>),
    ScheduleRedraw(Duration),
}

/// A message that temporarily replaces the hints in the footer.
pub(super) struct StatusMessage {
    pub text: String,
    pub failed: bool,
}

impl Context<'_> {
    /// Sends a command to the host. The response goes to [`Layer::on_response`].
    pub fn send(&mut self, request: impl Into<Command>) {
        self.actions.push(UiAction::Send(Box::new(request.into())));
    }

    pub fn open(&mut self, dialog: impl Layer + 'static) {
        self.actions.push(UiAction::Open(Box::new(dialog)));
    }

    /// Closes this dialog, or returns from this page to the main page.
    pub fn close(&mut self) {
        self.actions.push(UiAction::Close);
    }

    /// Switches to the main page, and selects a session.
    pub fn select(&mut self, session: &str) {
        self.reveal(Page::Sessions, session);
    }

    /// Switches to a page, and selects the item with this id.
    pub fn reveal(&mut self, page: Page, id: &str) {
        self.actions.push(UiAction::Reveal(page, id.to_owned()));
    }

    /// Hands the terminal to a session until the operator detaches.
    pub fn attach(&mut self, session: &str) {
        self.actions.push(UiAction::Attach(session.to_owned()));
    }

    /// Shows a success message in the footer for a few seconds.
    pub fn show_success(&mut self, text: impl Into<String>) {
        self.actions.push(UiAction::ShowStatus(
            StatusMessage { text: text.into(), failed: false },
            Some(STATUS_DURATION),
        ));
    }

    /// Shows a success message in the footer until the next key press.
    pub fn show_lasting(&mut self, text: String) {
        self.actions.push(UiAction::ShowStatus(StatusMessage { text, failed: false }, None));
    }

    /// Shows an error in the footer until the next key press.
    pub fn show_error(&mut self, text: impl Into<String>) {
        self.actions
            .push(UiAction::ShowStatus(StatusMessage { text: text.into(), failed: true }, None));
    }

    /// Schedules another frame in one second. Call this while drawing.
    pub fn schedule_redraw(&mut self) {
        self.redraw_after(Duration::from_secs(1));
    }

    /// Schedules another frame after at most this long. Call this while drawing.
    pub fn redraw_after(&mut self, delay: Duration) {
        self.actions.push(UiAction::ScheduleRedraw(delay));
    }

    /// Unsent text, which is kept after its dialog closes.
    pub fn drafts(&mut self) -> &mut HashMap<String, String> {
        self.drafts
    }
}

/// Draws an empty dialog of at most this size in the centre of `area`, and returns its inner area.
pub fn dialog(
    frame: &mut Frame,
    area: Rect,
    title: impl AsRef<str>,
    width: u16,
    height: u16,
) -> Rect {
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    if area.x > 0 {
        // A wide character just left of the dialog would overlap the border.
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
