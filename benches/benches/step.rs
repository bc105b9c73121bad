//! The broker's three steps for one message: it is sent, lent to `read_inbox`, and confirmed as
//! read. Settings are the defaults, and the sessions take turns. An element is one step.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recado_benches::Void;
use recado_core::limits::SESSIONS;
use recado_core::wire::{Caller, Report, Request};
use recado_core::{
    Activity, Broker, Call, Class, Config, Files, Incoming, Input, Machine, MachineId, Opening,
    Presence, Reach, Role, Screened, SessionId, Setup, Span, Storage, Time,
};

const LOCAL: MachineId = MachineId::LOCAL;
const TEXT: &str = "The webhook schema has changed; please regenerate the client.";

struct Host<'a> {
    broker: Broker<'a>,
    world: Void,
    now: Time,
}

impl Host<'_> {
    fn step(&mut self, input: Input<'_>) -> Option<SessionId> {
        self.broker.handle(self.now, input, &mut self.world).expect("the input is taken")
    }

    fn connect(&mut self) {
        let name = "local".parse().expect("a name");
        let machines =
            &[Machine { id: LOCAL, name, role: Role::Guest, reach: Reach::All, startable: false }];
        self.step(Input::Configure(Setup { config: Config::default(), machines }));
        self.step(Input::Connected(LOCAL));
        self.step(Input::RollCalled(LOCAL));
    }

    fn run(&mut self, nickname: &str) -> SessionId {
        let nickname = Some(nickname);
        let opening = Opening { machine: LOCAL, folder: "/src", nickname, class: Class::Prompts };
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
            screened: Some(Screened::default()),
        }));
    }
}

fn send_lend_read(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("send, lend, read");
    group.throughput(Throughput::Elements(3));
    for count in [10, 1000] {
        let mut storage = Box::new(Storage::<1, SESSIONS, 1, 64, 16, { 2 * SESSIONS }>::new());
        let mut host = Host { broker: storage.broker(1), world: Void::default(), now: Time(0) };
        host.connect();
        let names = (0..count).map(|index| format!("agent{index}"));
        let sessions = Vec::from_iter(names.map(|name| (host.run(&name), name)));
        let mut turns = sessions.iter().cycle().zip(sessions.iter().cycle().skip(count / 2));

        group.bench_function(BenchmarkId::new("sessions", count), |bencher| {
            bencher.iter(|| {
                let ((sender, _), (reader, to)) = turns.next().expect("they never run out");
                // Slowly enough for the brakes, which stay on.
                host.now = host.now + Span::minutes(10);
                let files = Files::new();
                host.call(
                    *sender,
                    Call::SendMessage { to, text: TEXT, files, notify_when_idle: false },
                );
                host.call(*reader, Call::ReadInbox { exchange: None, history: false });
                let message = host.world.lent.take().expect("the message arrived");
                host.call(*reader, Call::Read([message].into()));
            });
        });
    }
    group.finish();
}

criterion_group!(benches, send_lend_read);
criterion_main!(benches);
