//! What is on show, and who gets a key. Whatever needs the world is left as an [`Order`].

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind,
};
use recado_api::{Command, Response, Screen, Snapshot};
use recado_sys::clock;

use super::chrome::{self, Chrome};
use super::help::Help;
use super::keys::{self, Hint, hint};
use super::layer::{Context, Flash, Layer, Wish};
use super::link::Outage;
use super::screens::{self, Page};
use super::sessions::Sessions;

/// How long good news stays in the footer.
const FLASH: Duration = Duration::from_secs(4);
const EVERYWHERE: &[Hint] = &[
    hint("!", "the next that needs you"),
    hint("1-4", "pages"),
    hint("↑↓ j k", "move"),
    hint("pgup pgdn", "by a page"),
    hint("g G", "first, last"),
    hint("S", "start a stopped host"),
    hint("ctrl-l", "draw again"),
    hint("ctrl-z", "suspend"),
    hint("q ctrl-c", "quit; agents go on"),
];

/// Names a layer, for a response that comes later.
#[derive(Clone, Copy, PartialEq)]
pub enum Address {
    Page(Page),
    Dialog(u64),
}

pub enum Order {
    Ask(Address, Box<Command>),
    Attach(String),
    StartHost,
    Redraw,
    Suspend,
    Quit,
}

/// The console, less its terminal and its host.
pub struct App {
    /// None until the host has spoken.
    snapshot: Option<Snapshot>,
    outage: Option<Outage>,
    sessions: Sessions,
    others: Vec<Box<dyn Layer>>,
    page: Page,
    /// The last is on top.
    dialogs: Vec<(Address, Box<dyn Layer>)>,
    dialogs_opened: u64,
    drafts: HashMap<String, String>,
    /// With its end, if it has one.
    flash: Option<(Flash, Option<Instant>)>,
    caption: Option<String>,
    /// The name of a session that a caption asked for before it was in a snapshot.
    awaited: Option<String>,
    tick: Option<Instant>,
    orders: Vec<Order>,
}

impl Default for App {
    fn default() -> Self {
        Self {
            snapshot: None,
            outage: None,
            sessions: Sessions::default(),
            others: screens::others(),
            page: Page::Sessions,
            dialogs: Vec::new(),
            dialogs_opened: 0,
            drafts: HashMap::new(),
            flash: None,
            caption: None,
            awaited: None,
            tick: None,
            orders: Vec::new(),
        }
    }
}

impl App {
    pub fn update(&mut self, snapshot: Snapshot) {
        (self.snapshot, self.outage) = (Some(snapshot), None);
        // The main page has to be ready for a jump from any other.
        let hidden = (self.page != Page::Sessions).then_some(Address::Page(Page::Sessions));
        for address in hidden.into_iter().chain(self.shown()) {
            self.with(address, |layer, cx| layer.refresh(cx));
        }
        self.select_awaited();
    }

    pub(super) fn lose(&mut self, outage: Outage) {
        self.outage = Some(outage);
    }

    pub(super) fn preview(&mut self, session: String, screen: Screen) {
        self.sessions.preview(session, screen);
    }

    /// The session whose terminal is on show.
    pub(super) fn previewed(&self) -> Option<&str> {
        self.sessions.previewed().filter(|_| self.page == Page::Sessions && self.outage.is_none())
    }

    pub(super) fn answer(&mut self, asker: Address, command: &Command, response: Response) {
        let failure = response.as_ref().err().map(|failure| failure.message.clone());
        if self.with(asker, |layer, cx| layer.answered(command, response, cx)).is_none()
            && let Some(failure) = failure
        {
            self.fail(failure);
        }
    }

    pub(super) fn fail(&mut self, text: String) {
        self.flash = Some((Flash { text, failed: true }, None));
    }

    pub(super) fn caption(&mut self, text: String, select: Option<String>) {
        (self.caption, self.awaited) = (Some(text), select);
        self.select_awaited();
    }

    fn select_awaited(&mut self) {
        let mut sessions = self.snapshot.iter().flat_map(|snapshot| &snapshot.sessions);
        if let Some(session) = sessions.find(|it| Some(it.name()) == self.awaited) {
            let id = session.id.clone();
            self.awaited = None;
            self.with(Address::Page(Page::Sessions), |layer, cx| layer.reveal(&id, cx));
        }
    }

    pub(super) fn take_orders(&mut self) -> Vec<Order> {
        mem::take(&mut self.orders)
    }

    /// When the last frame goes out of date by itself.
    pub(super) fn alarm(&self) -> Option<Instant> {
        self.tick.into_iter().chain(self.flash.as_ref().and_then(|(_, end)| *end)).min()
    }

    pub fn input(&mut self, input: &Event) {
        let taken = match input {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.flash = None;
                self.key(&keys::name(key))
            }
            Event::Mouse(mouse) => self.mouse(mouse),
            Event::Paste(_) => false,
            _ => true,
        };
        if !taken {
            self.with(self.top(), |layer, cx| layer.input(input, cx));
        }
    }

    /// Tells whether the key was the console's own.
    fn key(&mut self, name: &str) -> bool {
        let top = self.top();
        let typing = self.with(top, |layer, _| layer.is_typing()) == Some(true);
        match name {
            "ctrl-z" => self.orders.push(Order::Suspend),
            "ctrl-l" => self.orders.push(Order::Redraw),
            // In a field it means "not this", and must not take the drafts with it.
            "ctrl-c" if typing => self.input(&Event::Key(KeyCode::Esc.into())),
            "ctrl-c" => self.orders.push(Order::Quit),
            _ if typing => return false,
            "?" => {
                let here = self.with(top, |layer, _| layer.all_keys()).unwrap_or_default();
                self.open(Box::new(Help::new(&here, EVERYWHERE)));
            }
            _ if !self.dialogs.is_empty() => return false,
            "q" => self.orders.push(Order::Quit),
            "S" if self.outage.is_some() => self.orders.push(Order::StartHost),
            "!" => {
                self.turn_to(Page::Sessions);
                return false;
            }
            _ => {
                match name.parse::<usize>().ok().and_then(|it| Page::ALL.get(it.checked_sub(1)?)) {
                    Some(&page) => self.turn_to(page),
                    None => return false,
                }
            }
        }
        true
    }

    /// Tells whether the event was the console's own, or is of no use to anyone.
    fn mouse(&mut self, mouse: &MouseEvent) -> bool {
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left)
                if mouse.row == 0 && self.dialogs.is_empty() =>
            {
                let page = self.snapshot.as_ref().and_then(|it| chrome::tab_at(it, mouse.column));
                if let Some(page) = page {
                    self.turn_to(page);
                }
                true
            }
            MouseEventKind::Down(_) | MouseEventKind::ScrollUp | MouseEventKind::ScrollDown => {
                false
            }
            _ => true,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        self.tick = None;
        self.flash.take_if(|(_, end)| end.is_some_and(|end| end <= Instant::now()));
        let top = self.with(self.top(), |layer, _| (layer.keys(), layer.is_typing()));
        let (hints, typing) = top.unwrap_or_default();
        let chrome = Chrome {
            snapshot: self.snapshot.as_ref(),
            page: self.page,
            outage: self.outage.as_ref(),
            caption: self.caption.as_deref(),
            flash: self.flash.as_ref().map(|(flash, _)| flash),
            hints: &hints,
            typing,
        };
        let Some(body) = chrome.draw(frame) else { return };
        for address in self.shown() {
            if address != Address::Page(self.page) {
                chrome::fade(frame, body);
            }
            self.with(address, |layer, cx| layer.draw(frame, body, cx));
        }
    }

    /// The layers on show, from the bottom.
    fn shown(&self) -> Vec<Address> {
        let dialogs = self.dialogs.iter().map(|(address, _)| *address);
        [Address::Page(self.page)].into_iter().chain(dialogs).collect()
    }

    fn top(&self) -> Address {
        self.dialogs.last().map_or(Address::Page(self.page), |(address, _)| *address)
    }

    fn turn_to(&mut self, page: Page) {
        if mem::replace(&mut self.page, page) != page {
            self.enter(Address::Page(page));
        }
    }

    fn open(&mut self, dialog: Box<dyn Layer>) {
        self.dialogs_opened += 1;
        self.dialogs.push((Address::Dialog(self.dialogs_opened), dialog));
        self.enter(self.top());
    }

    fn enter(&mut self, address: Address) {
        self.with(address, |layer, cx| {
            layer.enter();
            layer.refresh(cx);
        });
    }

    /// Lets a layer act, if it is still there, and then grants its wishes.
    fn with<T>(
        &mut self,
        address: Address,
        act: impl FnOnce(&mut dyn Layer, &mut Context) -> T,
    ) -> Option<T> {
        let layer: &mut dyn Layer = match address {
            Address::Page(Page::Sessions) => &mut self.sessions,
            Address::Page(page) => self.others.get_mut(page as usize - 1)?.as_mut(),
            Address::Dialog(_) => self.dialogs.iter_mut().find(|it| it.0 == address)?.1.as_mut(),
        };
        let mut cx = Context {
            snapshot: self.snapshot.as_ref()?,
            now: clock::now().0,
            drafts: &mut self.drafts,
            wishes: Vec::new(),
        };
        let outcome = act(layer, &mut cx);
        cx.wishes.into_iter().for_each(|wish| self.grant(address, wish));
        Some(outcome)
    }

    fn grant(&mut self, address: Address, wish: Wish) {
        match wish {
            Wish::Ask(command) => self.orders.push(Order::Ask(address, Box::new(command))),
            Wish::Open(dialog) => self.open(dialog),
            Wish::Close if address == Address::Page(self.page) => self.turn_to(Page::Sessions),
            Wish::Close => self.dialogs.retain(|(open, _)| *open != address),
            Wish::Reveal(page, id) => {
                self.turn_to(page);
                self.with(Address::Page(page), |layer, cx| layer.reveal(&id, cx));
            }
            // `recado attach` would start it.
            Wish::Attach(_) if self.outage.is_some() => {
                self.fail("attaching needs the host; S starts it".to_owned());
            }
            Wish::Attach(session) => self.orders.push(Order::Attach(session)),
            Wish::Flash(flash) => {
                let end = (!flash.failed).then(|| Instant::now() + FLASH);
                self.flash = Some((flash, end));
            }
            Wish::Tick => self.tick = Some(Instant::now() + Duration::from_secs(1)),
        }
    }
}
