//! The console's state: which page and dialogs are visible, and which of them receives input.
//!
//! This module does no I/O. It queues an [`Effect`] for the event loop to carry out instead.

use std::collections::HashMap;
use std::mem;
use std::time::Instant;

use ratatui::Frame;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use recado_api::{Command, Response, Screen, Snapshot};
use recado_sys::clock;

use super::bars::{self, Bars, Tabs};
use super::help::Help;
use super::host::Outage;
use super::keys::{self, Hint, hint};
use super::layer::{Context, Layer, StatusMessage, UiAction};
use super::pages::{self, Page};
use super::sessions::Sessions;

const GLOBAL_HINTS: &[Hint] = &[
    hint("!", "the next that needs you"),
    hint("1-6", "pages"),
    hint("↑↓ j k", "move"),
    hint("pgup pgdn", "by a page"),
    hint("g G", "first, last"),
    hint("S", "start a stopped host"),
    hint("ctrl-l", "draw again"),
    hint("ctrl-z", "suspend"),
    hint("q ctrl-c", "quit; agents go on"),
];

/// Identifies a layer, so that a response can be routed to the layer that sent the command.
#[derive(Clone, Copy, PartialEq)]
pub enum LayerId {
    Page(Page),
    Dialog(u64),
}

/// An operation that needs I/O, which the [`App`] leaves to the event loop.
pub enum Effect {
    Send(LayerId, Box<Command>),
    Attach(String),
    StartHost,
    Redraw,
    Suspend,
    Quit,
}

/// The whole user interface as a state machine, without a terminal or a connection to the host.
pub struct App {
    /// `None` until the first snapshot arrives.
    snapshot: Option<Snapshot>,
    outage: Option<Outage>,
    sessions: Sessions,
    secondary_pages: Vec<Box<dyn Layer>>,
    page: Page,
    /// The open dialogs. The last one is on top.
    dialogs: Vec<(LayerId, Box<dyn Layer>)>,
    dialogs_opened: u64,
    drafts: HashMap<String, String>,
    /// The footer's message, and when it expires. An error stays until the next key press.
    status: Option<(StatusMessage, Option<Instant>)>,
    caption: Option<String>,
    /// The name of a session that a caption wants selected, until a snapshot contains it.
    pending_selection: Option<String>,
    /// When a layer wants its next frame.
    next_redraw: Option<Instant>,
    /// The width of the last frame.
    width: u16,
    effects: Vec<Effect>,
}

impl Default for App {
    fn default() -> Self {
        Self {
            snapshot: None,
            outage: None,
            sessions: Sessions::default(),
            secondary_pages: pages::secondary_pages(),
            page: Page::Sessions,
            dialogs: Vec::new(),
            dialogs_opened: 0,
            drafts: HashMap::new(),
            status: None,
            caption: None,
            pending_selection: None,
            next_redraw: None,
            width: 0,
            effects: Vec::new(),
        }
    }
}

impl App {
    /// Replaces the snapshot, and refreshes the layers that depend on it.
    pub fn update(&mut self, snapshot: Snapshot) {
        let opens_on_digest = self.snapshot.is_none() && snapshot.unseen > 0;
        (self.snapshot, self.outage) = (Some(snapshot), None);
        if opens_on_digest {
            self.switch_to(Page::Digest);
        }
        // The main page is refreshed even while hidden, because any other page can jump to it.
        let hidden = (self.page != Page::Sessions).then_some(LayerId::Page(Page::Sessions));
        for layer_id in hidden.into_iter().chain(self.visible_layers()) {
            self.with_layer(layer_id, |layer, cx| layer.refresh(cx));
        }
        self.apply_pending_selection();
    }

    pub(super) fn set_outage(&mut self, outage: Outage) {
        self.outage = Some(outage);
    }

    pub(super) fn set_preview(&mut self, session: String, screen: Screen) {
        self.sessions.set_preview(session, screen);
    }

    /// The session whose terminal preview is visible.
    pub(super) fn previewed(&self) -> Option<&str> {
        self.sessions.previewed().filter(|_| self.page == Page::Sessions && self.outage.is_none())
    }

    pub(super) fn on_response(&mut self, layer_id: LayerId, command: &Command, response: Response) {
        let failure = response.as_ref().err().map(|failure| failure.message.clone());
        if self.with_layer(layer_id, |layer, cx| layer.on_response(command, response, cx)).is_none()
            && let Some(failure) = failure
        {
            self.show_error(failure);
        }
    }

    pub(super) fn show_error(&mut self, text: String) {
        self.status = Some((StatusMessage { text, failed: true }, None));
    }

    pub(super) fn set_caption(&mut self, text: String, select: Option<String>) {
        (self.caption, self.pending_selection) = (Some(text), select);
        self.apply_pending_selection();
    }

    fn apply_pending_selection(&mut self) {
        let mut sessions = self.snapshot.iter().flat_map(|snapshot| &snapshot.sessions);
        if let Some(session) = sessions.find(|it| Some(it.name()) == self.pending_selection) {
            let id = session.id.clone();
            self.pending_selection = None;
            self.with_layer(LayerId::Page(Page::Sessions), |layer, cx| layer.reveal(&id, cx));
        }
    }

    pub(super) fn take_effects(&mut self) -> Vec<Effect> {
        mem::take(&mut self.effects)
    }

    /// When the last frame must be redrawn even if no event arrives.
    pub(super) fn redraw_deadline(&self) -> Option<Instant> {
        self.next_redraw
            .into_iter()
            .chain(self.status.as_ref().and_then(|(_, expiry)| *expiry))
            .min()
    }

    /// Handles an event from the terminal.
    pub fn input(&mut self, input: &Event) {
        let is_handled = match input {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.status = None;
                self.handle_key(&keys::name(key))
            }
            Event::Mouse(mouse) => self.handle_mouse(mouse),
            Event::Paste(_) => false,
            _ => true,
        };
        if !is_handled {
            self.with_layer(self.top(), |layer, cx| layer.input(input, cx));
        }
    }

    /// Handles a global key. Returns `false` if the key should go to the top layer instead.
    fn handle_key(&mut self, name: &str) -> bool {
        let top = self.top();
        let typing = self.with_layer(top, |layer, _| layer.is_taking_text()) == Some(true);
        match name {
            "ctrl-z" => self.effects.push(Effect::Suspend),
            "ctrl-l" => self.effects.push(Effect::Redraw),
            // In a text field Ctrl-C cancels like Esc, because quitting would lose the drafts.
            "ctrl-c" if typing => self.input(&Event::Key(KeyCode::Esc.into())),
            "ctrl-c" => self.effects.push(Effect::Quit),
            _ if typing => return false,
            "?" => {
                let local_hints =
                    self.with_layer(top, |layer, _| layer.help_hints()).unwrap_or_default();
                self.open(Box::new(Help::new(&local_hints, GLOBAL_HINTS)));
            }
            _ if !self.dialogs.is_empty() => return false,
            "q" => self.effects.push(Effect::Quit),
            "S" if self.outage.is_some() => self.effects.push(Effect::StartHost),
            "!" => {
                self.switch_to(Page::Sessions);
                return false;
            }
            _ => {
                match name.parse::<usize>().ok().and_then(|it| Page::ALL.get(it.checked_sub(1)?)) {
                    Some(&page) => self.switch_to(page),
                    None => return false,
                }
            }
        }
        true
    }

    /// Handles a click on a tab, and discards mouse events that no layer uses. Returns `false` if
    /// the event should go to the top layer instead.
    fn handle_mouse(&mut self, mouse: &MouseEvent) -> bool {
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left)
                if mouse.row == 0 && self.dialogs.is_empty() =>
            {
                let tabs = self.snapshot.as_ref().map(|it| Tabs::new(it, self.page, self.width));
                if let Some(page) = tabs.and_then(|it| it.at(mouse.column)) {
                    self.switch_to(page);
                }
                true
            }
            MouseEventKind::Down(_) | MouseEventKind::ScrollUp | MouseEventKind::ScrollDown => {
                false
            }
            _ => true,
        }
    }

    /// Draws the bars, the current page and any open dialogs.
    pub fn draw(&mut self, frame: &mut Frame) {
        (self.next_redraw, self.width) = (None, frame.area().width);
        self.status.take_if(|(_, expiry)| expiry.is_some_and(|expiry| expiry <= Instant::now()));
        let top = self.with_layer(self.top(), |layer, _| (layer.hints(), layer.is_taking_text()));
        let (hints, typing) = top.unwrap_or_default();
        let bars = Bars {
            snapshot: self.snapshot.as_ref(),
            page: self.page,
            outage: self.outage.as_ref(),
            caption: self.caption.as_deref(),
            status: self.status.as_ref().map(|(status, _)| status),
            hints: &hints,
            typing,
        };
        let Some(body) = bars.draw(frame) else { return };
        for layer_id in self.visible_layers() {
            if layer_id != LayerId::Page(self.page) {
                bars::dim(frame, body);
            }
            self.with_layer(layer_id, |layer, cx| layer.draw(frame, body, cx));
        }
    }

    /// The visible layers, from bottom to top.
    fn visible_layers(&self) -> Vec<LayerId> {
        let dialogs = self.dialogs.iter().map(|(layer_id, _)| *layer_id);
        [LayerId::Page(self.page)].into_iter().chain(dialogs).collect()
    }

    fn top(&self) -> LayerId {
        self.dialogs.last().map_or(LayerId::Page(self.page), |(layer_id, _)| *layer_id)
    }

    fn switch_to(&mut self, page: Page) {
        if mem::replace(&mut self.page, page) != page {
            self.activate(LayerId::Page(page));
        }
    }

    fn open(&mut self, dialog: Box<dyn Layer>) {
        self.dialogs_opened += 1;
        self.dialogs.push((LayerId::Dialog(self.dialogs_opened), dialog));
        self.activate(self.top());
    }

    fn activate(&mut self, layer_id: LayerId) {
        self.with_layer(layer_id, |layer, cx| {
            layer.on_show();
            layer.refresh(cx);
        });
    }

    /// Calls `act` on a layer, and then applies the [`UiAction`]s that it queued. Returns `None` if
    /// the layer was closed or there is no snapshot yet.
    fn with_layer<T>(
        &mut self,
        layer_id: LayerId,
        act: impl FnOnce(&mut dyn Layer, &mut Context) -> T,
    ) -> Option<T> {
        let layer: &mut dyn Layer = match layer_id {
            LayerId::Page(Page::Sessions) => &mut self.sessions,
            LayerId::Page(page) => self.secondary_pages.get_mut(page as usize - 1)?.as_mut(),
            LayerId::Dialog(_) => self.dialogs.iter_mut().find(|it| it.0 == layer_id)?.1.as_mut(),
        };
        let mut cx = Context {
            snapshot: self.snapshot.as_ref()?,
            now: clock::now().0,
            drafts: &mut self.drafts,
            actions: Vec::new(),
        };
        let result = act(layer, &mut cx);
        cx.actions.into_iter().for_each(|action| self.apply(layer_id, action));
        Some(result)
    }

    fn apply(&mut self, layer_id: LayerId, action: UiAction) {
        match action {
            UiAction::Send(command) => self.effects.push(Effect::Send(layer_id, command)),
            UiAction::Open(dialog) => self.open(dialog),
            UiAction::Close if layer_id == LayerId::Page(self.page) => {
                self.switch_to(Page::Sessions)
            }
            UiAction::Close => self.dialogs.retain(|(open, _)| *open != layer_id),
            UiAction::Reveal(page, id) => {
                self.switch_to(page);
                self.with_layer(LayerId::Page(page), |layer, cx| layer.reveal(&id, cx));
            }
            // `recado attach` would start the host, which the console does only on request.
            UiAction::Attach(_) if self.outage.is_some() => {
                self.show_error("attaching needs the host; S starts it".to_owned());
            }
            UiAction::Attach(session) => self.effects.push(Effect::Attach(session)),
            UiAction::ShowStatus(status, duration) => {
                self.status = Some((status, duration.map(|it| Instant::now() + it)));
            }
            UiAction::ScheduleRedraw(delay) => {
                self.next_redraw =
                    self.next_redraw.into_iter().chain([Instant::now() + delay]).min()
            }
        }
    }
}
