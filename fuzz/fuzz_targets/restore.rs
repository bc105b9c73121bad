//! A broker that is opened from the records of any run, of which some may be missing or corrupt.
//!
//! Valid records that fit give a valid broker. Any others are refused, or give a broker that does
//! not panic, does not spin, and drops no message without storing its final state.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::{
    Access, AgentRange, Body, Broker, CallId, Config, Digest, Effect, Envelope, Exchange, Hold,
    Input, Kind, Life, Lookup, Machine, MachineId, MessageId, MessageState, Party, Prefix, Record,
    Session, SessionId, Setup, Span, Status, Storage, Time, World,
};
use recado_fuzz::{ByteSource, Player, Target, new_host, trace};
use recado_proptests::Records;

/// More effects than any one input can have on tables of this size.
const MAX_EFFECTS: usize = 10_000;

fuzz_target!(|bytes: &[u8]| {
    let source = &mut ByteSource::new(bytes);
    let (mut host, mut player) = (new_host(source), Player::default());
    while !source.is_exhausted() && source.byte() < 240 {
        player.play(&mut host, source);
    }
    let mut records = host.store.records.clone();
    source.prefer_ids_in(&records);
    for _ in 0..source.byte() % 4 {
        damage(&mut records, source);
    }
    let (intact, live) = (records == host.store.records, records.live());
    let now = if source.one_in(2) { host.now - source.arbitrary::<Span>() } else { host.now };

    trace(&live);
    let mut storage = Box::new(Storage::<3, 8, 8, 256, 8, 16, 8>::new());
    let mut target = Reopened {
        broker: storage.broker(host.broker().next_id()),
        world: RecordsOnly { records, effects: 0 },
        now,
        config: host.config,
        machines: host.machines.clone(),
    };
    let setup = Setup { config: host.config, machines: &host.machines };
    if let Err(refusal) = target.broker.open(now, setup, live.iter().cloned(), &mut target.world) {
        assert!(!intact || live.len() > 8, "intact records are refused: {refusal:?}");
        return assert_eq!(target.world.effects, 0, "records that are refused are left alone");
    }
    target.check();
    if intact {
        assert_eq!(target.broker.check_invariants(), Ok(()));
    }
    while !source.is_exhausted() {
        player.play(&mut target, source);
    }
    target.pass(Span::minutes(25 * 60));
});

/// Removes a record, or changes one of its fields to another value that the store could hold.
fn damage(records: &mut Records, source: &mut ByteSource) -> Option<()> {
    let party = |source: &mut ByteSource| {
        let parties = [Party::Session(source.arbitrary()), Party::Script(source.arbitrary())];
        source.of(&[parties[0], parties[1], Party::Operator, Party::Recado])
    };
    match source.byte() % 6 {
        0 => _ = records.sessions.remove(&source.arbitrary()),
        1 => _ = records.exchanges.remove(&source.arbitrary()),
        2 => _ = records.envelopes.remove(&source.arbitrary()),
        3 => {
            let it = records.sessions.get_mut(&source.arbitrary())?;
            match source.byte() % 9 {
                0 => it.life = source.of(Life::ALL),
                1 => it.machine = source.arbitrary(),
                2 => it.remote_id = source.arbitrary(),
                3 => it.parent = source.arbitrary(),
                4 => it.depth = source.arbitrary(),
                5 => it.launches = source.arbitrary(),
                6 => it.notices = source.arbitrary(),
                7 => it.nickname = "ann".parse().ok(),
                _ => it.since = source.arbitrary(),
            }
        }
        4 => {
            let it = records.exchanges.get_mut(&source.arbitrary())?;
            match source.byte() % 7 {
                0 => it.phase = source.of(Status::ALL),
                1 => it.asker = source.arbitrary(),
                2 => it.worker = source.arbitrary(),
                3 => it.opening = source.arbitrary(),
                4 => it.request ^= true,
                5 => it.reply_read = source.arbitrary(),
                _ => it.since = source.arbitrary(),
            }
        }
        _ => {
            let it = records.envelopes.get_mut(&source.arbitrary())?;
            match source.byte() % 12 {
                0 => it.state = source.of(MessageState::ALL),
                1 => it.kind = source.of(Kind::ALL),
                2 => it.from = party(source),
                3 => it.to = party(source),
                4 => it.origin = source.arbitrary(),
                5 => it.exchange = source.arbitrary(),
                6 => it.ask = source.arbitrary(),
                7 => it.size = source.arbitrary(),
                8 => it.hold = source.maybe(Hold::ALL),
                9 => (it.notices, it.resumes) = (source.arbitrary(), source.arbitrary()),
                10 => {
                    (it.files, it.reserved, it.watched) =
                        (source.arbitrary(), source.arbitrary(), source.arbitrary())
                }
                _ => it.since = source.arbitrary(),
            }
        }
    }
    Some(())
}

struct Reopened<'a> {
    broker: Broker<'a>,
    world: RecordsOnly,
    now: Time,
    config: Config,
    machines: Vec<Machine>,
}

impl Reopened<'_> {
    fn check(&mut self) {
        let mut held = Vec::from_iter(self.broker.envelopes());
        held.sort_by_key(|it| it.id);
        let stored = self.world.records.envelopes.values().filter(|it| it.is_live());
        assert_eq!(held, Vec::from_iter(stored), "the broker holds the stored messages");
        self.world.effects = 0;
    }
}

impl Target for Reopened<'_> {
    fn broker(&self) -> &Broker<'_> {
        &self.broker
    }

    fn records(&self) -> &Records {
        &self.world.records
    }

    fn give(&mut self, input: Input<'_>) {
        trace(&input);
        let _ = self.broker.handle(self.now, input, &mut self.world);
        self.check();
    }

    fn pass(&mut self, span: Span) {
        let until = self.now + span;
        while let Some(deadline) = self.broker.deadline().filter(|&at| at <= until) {
            self.now = self.now.max(deadline);
            self.give(Input::Tick);
            assert!(self.broker.deadline().is_none_or(|at| at > self.now), "the host would spin");
        }
        self.now = until;
    }

    /// This target tests a single opening, so it never crashes again.
    fn crash(&mut self) {}

    fn configure(&mut self, change: impl FnOnce(&mut Config, &mut [Machine])) {
        change(&mut self.config, &mut self.machines);
        let (config, machines) = (self.config, &self.machines.clone());
        self.give(Input::Configure(Setup { config, machines }));
    }
}

/// A world that has only the records, and accepts any effect.
struct RecordsOnly {
    records: Records,
    effects: usize,
}

impl World for RecordsOnly {
    fn apply(&mut self, effect: Effect<'_>) {
        self.effects += 1;
        assert!(self.effects < MAX_EFFECTS, "the step does not end: {effect:?}");
        let records = &mut self.records;
        match effect {
            Effect::Store(Record::Session(it)) => _ = records.sessions.insert(it.id, it),
            Effect::Store(Record::Exchange(it)) => _ = records.exchanges.insert(it.id, it),
            Effect::Store(Record::Envelope(it)) => _ = records.envelopes.insert(it.id, it),
            Effect::ForgetSession(id) => _ = records.sessions.remove(&id),
            Effect::ForgetExchange(id) => _ = records.exchanges.remove(&id),
            _ => {}
        }
    }

    fn store_body(&mut self, _: &Envelope, _: Body<'_>) -> u32 {
        1
    }

    fn receipt(&mut self, _: Party, _: CallId) -> Option<Envelope> {
        None
    }

    fn call_of(&mut self, _: MessageId) -> Option<CallId> {
        None
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.records.envelopes.get(&id).copied()
    }

    fn wrote(&mut self, _: Party, _: SessionId, _: Time, _: Option<Digest>) -> bool {
        false
    }

    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session> {
        let Lookup::Id(id) = lookup else { return None };
        self.records.sessions.get(&id).filter(|it| it.life == Life::Archived).cloned()
    }

    fn finished(&mut self, id: Prefix, _: Option<SessionId>) -> Option<Exchange> {
        let mut exchanges = self.records.exchanges.values();
        exchanges.rfind(|it| it.phase.is_final() && it.id.starts_with(id)).cloned()
    }

    fn trusts(&mut self, _: Party, _: SessionId) -> bool {
        false
    }

    fn agent(&mut self, _: SessionId, _: Option<&str>, _: MachineId) -> Option<AgentRange> {
        Some(AgentRange::fixed(Access::Prompts))
    }
}
