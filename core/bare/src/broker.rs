//! A broker in a few KiB of stack, which passes one message between two sessions.

use recado_core::wire::{Caller, Request};
use recado_core::{
    Body, Call, CallId, Class, Config, Digest, Effect, Envelope, Exchange, Files, Incoming, Input,
    Lookup, Machine, MachineId, MessageId, Opening, Party, Prefix, Reach, Role, Screened, Session,
    SessionId, Setup, Span, Storage, Time, World,
};

/// Tells whether the message is there for its recipient to read.
pub fn relay_a_message() -> Option<bool> {
    let mut storage = Storage::<1, 2, 1, 16, 2, 2>::new();
    let mut broker = storage.broker(1);
    let (now, machine) = (Time(0), MachineId::LOCAL);
    let name = "local".parse().ok()?;
    let machines =
        &[Machine { id: machine, name, role: Role::Guest, reach: Reach::All, startable: false }];
    broker.open(now, Setup { config: Config::default(), machines }, [], &mut Void).ok()?;

    let [ann, bob] = ["ann", "bob"].map(|name| {
        let opening = Opening { machine, folder: "/", nickname: Some(name), class: Class::Prompts };
        broker.handle(now, Input::Join(opening, None), &mut Void).ok().flatten()
    });
    let call = Call::SendMessage {
        to: "bob",
        text: "no heap",
        files: Files::new(),
        notify_when_idle: false,
    };
    let incoming = Incoming {
        machine,
        caller: Caller::Session(ann?),
        link: 1,
        orphaned: false,
        request: &Request { number: 0, again: false, waited: Span::ZERO, call },
        screened: Some(Screened::default()),
    };
    broker.handle(now, Input::Call(incoming), &mut Void).ok()?;
    Some(broker.unread(bob?).map(|envelope| envelope.from).eq([Party::Session(ann?)]))
}

/// A world that stores nothing and has no past.
struct Void;

impl World for Void {
    fn apply(&mut self, effect: Effect<'_>) {
        core::hint::black_box(effect);
    }

    fn keep(&mut self, _: &Envelope, _: Body<'_>) -> u32 {
        0
    }

    fn receipt(&mut self, _: Party, _: CallId) -> Option<Envelope> {
        None
    }

    fn call_of(&mut self, _: MessageId) -> Option<CallId> {
        None
    }

    fn message(&mut self, _: MessageId) -> Option<Envelope> {
        None
    }

    fn wrote(&mut self, _: Party, _: SessionId, _: Time, _: Option<Digest>) -> bool {
        false
    }

    fn archived(&mut self, _: Lookup<'_>) -> Option<Session> {
        None
    }

    fn finished(&mut self, _: Prefix, _: Option<SessionId>) -> Option<Exchange> {
        None
    }

    fn trusts(&mut self, _: Party, _: SessionId) -> bool {
        false
    }

    fn agent_class(&mut self, _: SessionId, _: Option<&str>) -> Option<Class> {
        None
    }
}
