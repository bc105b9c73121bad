//! A broker that is opened from the records of any story, of which some may be missing or wrong.
//!
//! Sound records that fit give a sound broker. Any others are refused, or give a broker that does
//! not panic, does not spin, and lets go of no message without storing what became of it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::{
    Access, AgentRange, Body, Broker, CallId, Config, Digest, Effect, Envelope, Exchange, Hold,
    Input, Kind, Life, Lookup, Machine, MachineId, MessageId, Party, Prefix, Record, Session,
    SessionId, Setup, Span, Standing, Status, Storage, Time, World,
};
use recado_fuzz::{Dice, Host, Player, scene, trace};
use recado_proptests::Records;

/// More effects than any one input can have on tables of this size.
const EFFECTS: usize = 10_000;

fuzz_target!(|bytes: &[u8]| {
    let dice = &mut Dice::new(bytes);
    let (mut scene, mut player) = (scene(dice), Player::default());
    while !dice.is_spent() && dice.byte() < 240 {
        player.play(&mut scene, dice);
    }
    let mut records = scene.store.records.clone();
    dice.look_at(&records);
    for _ in 0..dice.byte() % 4 {
        damage(&mut records, dice);
    }
    let (sound, live) = (records == scene.store.records, records.live());
    let now = if dice.one_in(2) { scene.now - dice.roll::<Span>() } else { scene.now };

    trace(&live);
    let mut storage = Box::new(Storage::<3, 8, 8, 256, 8, 16>::new());
    let mut host = Reopened {
        broker: storage.broker(scene.broker().next_id()),
        world: Forgetful { records, effects: 0 },
        now,
        config: scene.config,
        machines: scene.machines.clone(),
    };
    let setup = Setup { config: scene.config, machines: &scene.machines };
    if let Err(refusal) = host.broker.open(now, setup, live.iter().cloned(), &mut host.world) {
        assert!(!sound || live.len() > 8, "sound records are refused: {refusal:?}");
        return assert_eq!(host.world.effects, 0, "records that are refused are left alone");
    }
    host.check();
    if sound {
        assert_eq!(host.broker.check_invariants(), Ok(()));
    }
    while !dice.is_spent() {
        player.play(&mut host, dice);
    }
    host.pass(Span::minutes(25 * 60));
});

/// Removes a record, or changes one of its fields to another value that the store could hold.
fn damage(records: &mut Records, dice: &mut Dice) -> Option<()> {
    let party = |dice: &mut Dice| {
        let parties = [Party::Session(dice.roll()), Party::Script(dice.roll())];
        dice.of(&[parties[0], parties[1], Party::Operator, Party::Recado])
    };
    match dice.byte() % 6 {
        0 => _ = records.sessions.remove(&dice.roll()),
        1 => _ = records.exchanges.remove(&dice.roll()),
        2 => _ = records.envelopes.remove(&dice.roll()),
        3 => {
            let it = records.sessions.get_mut(&dice.roll())?;
            match dice.byte() % 9 {
                0 => it.life = dice.of(Life::ALL),
                1 => it.machine = dice.roll(),
                2 => it.original = dice.roll(),
                3 => it.parent = dice.roll(),
                4 => it.depth = dice.roll(),
                5 => it.launches = dice.roll(),
                6 => it.notices = dice.roll(),
                7 => it.nickname = "ann".parse().ok(),
                _ => it.since = dice.roll(),
            }
        }
        4 => {
            let it = records.exchanges.get_mut(&dice.roll())?;
            match dice.byte() % 7 {
                0 => it.phase = dice.of(Status::ALL),
                1 => it.asker = dice.roll(),
                2 => it.worker = dice.roll(),
                3 => it.opening = dice.roll(),
                4 => it.request ^= true,
                5 => it.reply_read = dice.roll(),
                _ => it.since = dice.roll(),
            }
        }
        _ => {
            let it = records.envelopes.get_mut(&dice.roll())?;
            match dice.byte() % 12 {
                0 => it.standing = dice.of(Standing::ALL),
                1 => it.kind = dice.of(Kind::ALL),
                2 => it.from = party(dice),
                3 => it.to = party(dice),
                4 => it.origin = dice.roll(),
                5 => it.exchange = dice.roll(),
                6 => it.ask = dice.roll(),
                7 => it.size = dice.roll(),
                8 => it.hold = dice.maybe(Hold::ALL),
                9 => (it.notices, it.resumes) = (dice.roll(), dice.roll()),
                10 => (it.files, it.reserved, it.watched) = (dice.roll(), dice.roll(), dice.roll()),
                _ => it.since = dice.roll(),
            }
        }
    }
    Some(())
}

struct Reopened<'a> {
    broker: Broker<'a>,
    world: Forgetful,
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

impl Host for Reopened<'_> {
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

    /// One opening is what this target is about.
    fn crash(&mut self) {}

    fn configure(&mut self, change: impl FnOnce(&mut Config, &mut [Machine])) {
        change(&mut self.config, &mut self.machines);
        let (config, machines) = (self.config, &self.machines.clone());
        self.give(Input::Configure(Setup { config, machines }));
    }
}

/// A world that has the records, and has lost all else. It takes any effect.
struct Forgetful {
    records: Records,
    effects: usize,
}

impl World for Forgetful {
    fn apply(&mut self, effect: Effect<'_>) {
        self.effects += 1;
        assert!(self.effects < EFFECTS, "the step does not end: {effect:?}");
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

    fn keep(&mut self, _: &Envelope, _: Body<'_>) -> u32 {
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
