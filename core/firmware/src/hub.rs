//! Host and guest in one: frames from shims go to the broker, and its replies come back as frames.

use core::cell::RefCell;
use core::fmt::{self, Write};
use core::hint::black_box;

use heapless::{String, Vec};
use recado_core::wire::{self, Answer, Caller, GuestToShim, Report, ShimToGuest};
use recado_core::{
    Access, Activity, Broker, Code, Config, Incoming, Input, Machine, MachineId, MachineRole, Mail,
    NewSession, Presence, Reach, Refusal, Reply, ScreeningResult, SessionId, Setup, Span, Storage,
    Time,
};

use crate::shim::{Error, Port};
use crate::store::{MESSAGES, Messages, Store, TEXT_BYTES};

pub const SESSIONS: usize = 8;
/// Bytes in a frame: an answer with one message, all of whose text needs escapes.
pub const FRAME: usize = 96 + 6 * TEXT_BYTES;

/// One machine, one open exchange, two blocked calls, and one contact for each session.
pub type Tables = Storage<1, SESSIONS, 1, MESSAGES, 2, SESSIONS>;

const LOCAL: MachineId = MachineId::LOCAL;

pub struct Hub<'a> {
    pub broker: Broker<'a>,
    pub store: Store<'a>,
    now: Time,
    /// Fault injection: breaks the connection after the next call is applied, and before its answer
    /// is read.
    pub lose_next_answer: bool,
}

impl<'a> Hub<'a> {
    #[inline(never)]
    pub fn open(tables: &'a mut Tables, messages: &'a mut Messages) -> Option<Self> {
        let (mut broker, mut store, now) = (tables.broker(1), Store::new(messages), Time(1));
        let name = "board".parse().ok()?;
        let machines = &[Machine {
            id: LOCAL,
            name,
            role: MachineRole::Guest,
            reach: Reach::All,
            startable: false,
        }];
        let setup = Setup { config: Config::default(), machines };
        broker.open(now, setup, black_box(None), &mut store).ok()?;

        let mut hub = Self { broker, store, now, lose_next_answer: false };
        hub.handle(Input::Connected(LOCAL)).ok()?;
        hub.handle(Input::Synced(LOCAL)).ok()?;
        Some(hub)
    }

    /// Creates a session for an idle agent.
    pub fn join(&mut self, nickname: &str) -> Option<SessionId> {
        let nickname = Some(nickname);
        let opening = NewSession { machine: LOCAL, folder: "/", nickname, access: Access::Prompts };
        let id = self.handle(Input::Join(opening, None)).ok()??;
        let presence = Presence { activity: Activity::Idle, shim: true, ..Presence::default() };
        self.handle(Input::Report(LOCAL, id, Report::Alive { launch: 0, presence })).ok()?;
        Some(id)
    }

    /// Advances the clock. A real board would sleep until the broker's deadline.
    pub fn pass(&mut self, span: Span) {
        let until = self.now + span;
        while let Some(deadline) = self.broker.deadline().filter(|&at| at <= until) {
            self.now = self.now.max(deadline);
            _ = self.handle(Input::Tick);
        }
        self.now = until;
    }

    /// `black_box` hides from the compiler which inputs occur, so that the image keeps every rule.
    fn handle(&mut self, input: Input<'_>) -> Result<Option<SessionId>, Refusal> {
        self.broker.handle(self.now, black_box(input), &mut self.store)
    }
}

/// A session's connection to the hub. The connection identifies the caller; frames cannot.
pub struct Connection<'h, 'a> {
    hub: &'h RefCell<Hub<'a>>,
    caller: Caller,
    link: u64,
    /// The frame that the shim wrote, until the shim reads; after that, the unread part of the
    /// answer.
    bytes: Vec<u8, FRAME>,
    answered: bool,
}

impl<'h, 'a> Connection<'h, 'a> {
    pub fn new(hub: &'h RefCell<Hub<'a>>, session: SessionId) -> Self {
        Self { hub, caller: Caller::Session(session), link: 0, bytes: Vec::new(), answered: false }
    }

    /// Applies the frame that the shim wrote. For a call, returns its number and whether it fits
    /// the store.
    #[inline(never)]
    fn apply(&mut self) -> Result<Option<(u32, bool)>, Error> {
        match wire::decode(self.bytes.get(wire::PREFIX_BYTES..).ok_or(Error::Lost)?) {
            Ok(ShimToGuest::Hello { link, .. }) => {
                self.link = link;
                Ok(None)
            }
            Ok(ShimToGuest::Call(ref request)) => {
                let fits =
                    request.call.text().1.len() <= TEXT_BYTES && request.call.files().is_empty();
                if fits {
                    let Self { caller, link, .. } = *self;
                    // Screening is the host's job, not core's, so here every text passes.
                    let (machine, screened) = (LOCAL, Some(ScreeningResult::default()));
                    let call =
                        Incoming { machine, caller, link, orphaned: false, request, screened };
                    _ = self.hub.borrow_mut().handle(Input::Call(call));
                }
                Ok(Some((request.number, fits)))
            }
            _ => Err(Error::Rejected),
        }
    }

    #[inline(never)]
    fn answer(&mut self, number: u32, fits: bool) -> Result<(), Error> {
        let hub = &mut *self.hub.borrow_mut();
        let mut json = String::<FRAME>::new();
        let mut answer = Answer::default();
        let written = match &hub.store.reply {
            _ if !fits => render_refusal(Code::TooLarge, &mut answer, &mut json),
            Some(Reply::Refused(refusal)) => render_refusal(refusal.code(), &mut answer, &mut json),
            Some(Reply::Inbox(_, mail)) => render_mail(&hub.store, mail, &mut answer, &mut json),
            Some(_) => json.write_str("{}"),
            // There is only one thread, so nothing could ever answer a blocked call.
            None => return Err(Error::Rejected),
        };
        written.map_err(|_| wire::Error::TooLarge)?;
        hub.store.reply = None;
        if core::mem::take(&mut hub.lose_next_answer) {
            return Err(Error::Lost);
        }
        self.queue(&GuestToShim::Answer(number, Answer { json: &json, ..answer }))
    }

    fn queue(&mut self, frame: &GuestToShim<'_>) -> Result<(), Error> {
        _ = self.bytes.resize_default(FRAME);
        let length = wire::encode(frame, &mut self.bytes)?.len();
        self.bytes.truncate(length);
        Ok(())
    }

    #[inline(never)]
    fn welcome(&mut self) -> Result<(), Error> {
        self.queue(&GuestToShim::Welcome { version: wire::VERSION })
    }
}

impl Port for Connection<'_, '_> {
    fn dial(&mut self) -> Result<(), Error> {
        _ = self.hub.borrow_mut().handle(Input::Closed(LOCAL, self.caller, self.link));
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.bytes.clear();
        self.bytes.extend_from_slice(bytes).map_err(|_| wire::Error::TooLarge)?;
        self.answered = false;
        Ok(())
    }

    /// The hub runs when the shim waits for its answer.
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        if !core::mem::replace(&mut self.answered, true) {
            match self.apply()? {
                Some((number, fits)) => self.answer(number, fits)?,
                None => self.welcome()?,
            }
        }
        bytes.copy_from_slice(self.bytes.get(..bytes.len()).ok_or(Error::Lost)?);
        self.bytes.drain(..bytes.len());
        Ok(())
    }
}

fn render_refusal(code: Code, answer: &mut Answer<'_>, json: &mut dyn Write) -> fmt::Result {
    answer.refused = true;
    write!(json, r#"{{"error":"{}"}}"#, code.as_str())
}

fn render_mail(
    store: &Store<'_>,
    mail: &Mail,
    answer: &mut Answer<'_>,
    json: &mut dyn Write,
) -> fmt::Result {
    answer.unread.clone_from(&mail.messages);
    let Some(stored) = mail.messages.first().and_then(|&id| store.get(id)) else {
        return json.write_str(r#"{"messages":[]}"#);
    };
    write!(json, r#"{{"messages":[{{"kind":"{}","text":""#, stored.envelope.kind.as_str())?;
    for c in stored.text.chars() {
        match c {
            '"' | '\\' | ..' ' => write!(json, "\\u{:04x}", u32::from(c))?,
            _ => json.write_char(c)?,
        }
    }
    json.write_str(r#""}]}"#)
}
