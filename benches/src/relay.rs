//! Passes messages through the broker alone, with the brakes on. The sessions take turns to send.

use recado_core::limits::SESSIONS;
use recado_core::wire::{Caller, Report, Request};
use recado_core::{
    Access, Activity, Broker, Call, Config, Files, Incoming, Input, Machine, MachineId,
    MachineRole, NewSession, Presence, Reach, ScreeningResult, SessionId, Setup, Span, Storage,
    Time,
};

use crate::null_world::NullWorld;

const LOCAL: MachineId = MachineId::LOCAL;
const TEXT: &str = "The webhook schema has changed; please regenerate the client.";

pub struct Relay<'a> {
    host: Host<'a>,
    sessions: Vec<(SessionId, String)>,
    turn: usize,
}

impl Relay<'_> {
    /// The broker's steps for one message: it is sent, leased to `read_inbox`, and confirmed as
    /// read.
    pub const STEPS: u32 = 3;

    /// Runs `work` with a broker that has `count` sessions.
    pub fn with<T>(count: usize, work: impl FnOnce(&mut Relay<'_>) -> T) -> T {
        let mut storage = Box::new(Storage::<1, SESSIONS, 1, 64, 16, { 2 * SESSIONS }>::new());
        let mut host =
            Host { broker: storage.broker(1), world: NullWorld::default(), now: Time(0) };
        host.connect();
        let names = (0..count).map(|index| format!("agent{index}"));
        let sessions = names.map(|name| (host.run(&name), name)).collect();
        work(&mut Relay { host, sessions, turn: 0 })
    }

    /// Passes one message.
    pub fn pass(&mut self) {
        let Self { host, sessions, turn } = self;
        *turn = (*turn + 1) % sessions.len();
        let (reader, to) = &sessions[(*turn + sessions.len() / 2) % sessions.len()];
        // The brakes stay on, so the clock advances enough not to trigger them.
        host.now = host.now + Span::minutes(10);
        let send = Call::SendMessage {
            to,
            text: TEXT,
            files: Files::new(),
            notify_when_idle: false,
            urgent: false,
        };
        host.call(sessions[*turn].0, send);
        host.call(*reader, Call::ReadInbox { exchange: None, history: false });
        let message = host.world.leased.take().expect("the message arrived");
        host.call(*reader, Call::Read([message].into()));
    }
}

struct Host<'a> {
    broker: Broker<'a>,
    world: NullWorld,
    now: Time,
}

impl Host<'_> {
    fn step(&mut self, input: Input<'_>) -> Option<SessionId> {
        self.broker.handle(self.now, input, &mut self.world).expect("the input is taken")
    }

    fn connect(&mut self) {
        let name = "local".parse().expect("a name");
        let machines = &[Machine {
            id: LOCAL,
            name,
            role: MachineRole::Guest,
            reach: Reach::All,
            startable: false,
        }];
        let mut config = Config::default();
        // The sessions answer each other for ever, which the hop limit would stop.
        config.brakes.ping_pong = u32::MAX;
        self.step(Input::Configure(Setup { config, machines }));
        self.step(Input::Connected(LOCAL));
        self.step(Input::Synced(LOCAL));
    }

    fn run(&mut self, nickname: &str) -> SessionId {
        let nickname = Some(nickname);
        let opening =
            NewSession { machine: LOCAL, folder: "/src", nickname, access: Access::Prompts };
        let id = self.step(Input::Run(opening)).expect("its id");
        let presence = Presence { activity: Activity::Idle, shim: true, ..Presence::default() };
        self.step(Input::Report(LOCAL, id, Report::Alive { launch: 1, presence }));
        id
    }

    fn call(&mut self, from: SessionId, call: Call<'_>) {
        self.step(Input::Call(Incoming {
            machine: LOCAL,
            caller: Caller::Session(from),
            link: from.0,
            orphaned: false,
            request: &Request { number: 0, again: false, waited: Span::ZERO, call },
            screened: Some(ScreeningResult::default()),
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_message_of_a_long_run_arrives() {
        // `pass` panics for a message that is refused or held.
        let run = || Relay::with(10, |relay| (0..2000).for_each(|_| relay.pass()));
        // An unoptimised build makes the broker's storage on the stack before it boxes it.
        std::thread::Builder::new().stack_size(64 << 20).spawn(run).unwrap().join().unwrap();
    }
}
