//! A conformance suite for implementations of [`World`], by differential testing.
//!
//! A real broker runs on random inputs. Each of its calls to the world goes both to a
//! [`MemoryWorld`] and to the world under test, and the two must give the same answers.

use recado_core::{
    Address, AgentRange, Body, CallId, Digest, Effect, Envelope, Exchange, Hold, LandingId, Lookup,
    Machine, MachineId, MessageId, Party, Prefix, Record, Session, SessionId, Span, Time,
    WorkState, World,
};

use crate::sim::Run;
use crate::{MemoryWorld, SeededRng, Size, TestHost};

/// The random actions that one host gets for each seed.
const ACTIONS: usize = 400;

/// A [`World`], with the hooks that a real host runs around each step of its broker.
pub trait WorldUnderTest: World {
    /// Called before the first step, and whenever the settings' machines change. The world has to
    /// use these ids, which count up from [`MachineId::LOCAL`].
    fn set_machines(&mut self, _machines: &[Machine]) {}

    /// Called before each step, for example to set the time and begin a transaction.
    fn begin_step(&mut self, _now: Time) {}

    /// Called after each step, for example to commit, and to panic if the store has failed.
    fn end_step(&mut self) {}

    /// The records that the world would open a broker with, in any order.
    fn live_records(&mut self) -> Vec<Record>;
}

/// Checks that worlds made by `new` answer every query as a [`MemoryWorld`] does, and panics if not.
///
/// Each seed takes three empty worlds: one for random inputs to a single host, and two for a
/// simulation of linked hosts. The clocks never go back.
///
/// [`World::agent`], [`World::operator_started_in`], [`World::project`], [`World::work_state`],
/// [`World::is_full`] and the size from [`World::store_body`] depend on more than the effects. They are not compared, and the broker
/// gets the [`MemoryWorld`]'s answers, so the world under test needs no agent profiles.
pub fn check_world<W: WorldUnderTest + 'static>(
    seeds: impl IntoIterator<Item = u64>,
    mut new: impl FnMut() -> W,
) {
    for seed in seeds {
        println!("checking a world with seed {seed}");
        let (mut host, mut rng) = (TestHost::new(Size::Large), SeededRng::from(u128::from(seed)));
        host.shadow = Some(Shadow::new(new()));
        for _ in 0..ACTIONS {
            host.play(rng.fork());
        }
        host.compare_history();
        Run::new(seed).play_with_shadows([(); 2].map(|()| Shadow::new(new())));
    }
}

/// A world under test, which receives a copy of everything that a [`TestHost`]'s own world does.
pub(crate) struct Shadow {
    world: Box<dyn WorldUnderTest>,
    machines: Vec<Machine>,
}

impl Shadow {
    fn new(world: impl WorldUnderTest + 'static) -> Self {
        Self { world: Box::new(world), machines: Vec::new() }
    }

    /// Runs one step against both worlds.
    pub fn step<T>(
        &mut self,
        reference: &mut MemoryWorld,
        machines: &[Machine],
        now: Time,
        run: impl FnOnce(&mut dyn World) -> T,
    ) -> T {
        if self.machines != machines {
            self.world.set_machines(machines);
            self.machines = machines.to_vec();
        }
        self.world.begin_step(now);
        let result = run(&mut Compared { reference, subject: &mut *self.world });
        self.world.end_step();
        result
    }
}

impl TestHost {
    /// Asks both worlds about every record, since the broker itself asks about only a few.
    pub(crate) fn compare_history(&mut self) {
        let Some(shadow) = &mut self.shadow else { return };
        let (records, now) = (self.store.records.clone(), self.now);
        let (live, expected) = (shadow.world.live_records(), records.live());
        assert_eq!(expected.iter().find(|it| !live.contains(it)), None, "a live record is missing");
        assert_eq!(live.len(), expected.len(), "there are too many live records");
        shadow.step(&mut self.store, &self.machines, now, |world| {
            records.sessions.values().for_each(|it| query_session(world, it));
            records.envelopes.values().for_each(|it| query_message(world, it, now));
            for it in records.exchanges.values() {
                for party in [None, Some(it.asker), Some(it.worker), Some(SessionId(0))] {
                    world.finished(it.id.into(), party);
                }
            }
            for it in records.landings.values() {
                world.landing_of_call(it.requester, it.call);
            }
            for (asker, _, machine, subject) in &records.allowed {
                for &hold in Hold::ALL {
                    world.allows(*asker, hold, *machine, subject);
                }
            }
        });
    }
}

fn query_session(world: &mut dyn World, session: &Session) {
    let Session { id, machine, remote_id, conversation, .. } = *session;
    let (id_text, upper_case) = (id.to_string(), session.name.as_str().to_uppercase());
    for address in [&id_text, &id_text[..6], &upper_case, session.label().as_str()] {
        world.archived(Lookup::Address(Address::new(address)));
    }
    world.archived(Lookup::Id(id));
    world.archived(Lookup::Proxy(machine, remote_id.unwrap_or(id)));
    world.archived(Lookup::Conversation(machine, conversation.unwrap_or_default()));
    world.stopped_on_peer(id, MessageId(0));
}

fn query_message(world: &mut dyn World, envelope: &Envelope, now: Time) {
    let Envelope { id, from, to, digest, since, .. } = *envelope;
    world.message(id);
    if let Some(call) = world.call_of(id) {
        world.receipt(from, call);
    }
    // The broker never asks these about its own messages.
    let Some(to) = to.session().filter(|_| from != Party::Recado) else { return };
    world.trusts(from, to);
    world.stopped_on_peer(to, id);
    for since in [Time(0), since - Span::millis(1), since, now] {
        world.wrote(from, to, since, None);
        world.wrote(from, to, since, Some(digest));
    }
}

/// Forwards each call to both worlds, and returns the reference's answer.
struct Compared<'a> {
    reference: &'a mut MemoryWorld,
    subject: &'a mut dyn WorldUnderTest,
}

/// Implements queries by asking both worlds, and asserting that they agree.
macro_rules! compared {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&mut self, $($argument: $type),*) -> $answer {
            let expected = self.reference.$name($($argument),*);
            let found = self.subject.$name($($argument),*);
            assert_eq!(found, expected, "{}{:?}", stringify!($name), ($($argument,)*));
            expected
        }
    )*};
}

impl World for Compared<'_> {
    compared! {
        fn call_of(id: MessageId) -> Option<CallId>;
        fn message(id: MessageId) -> Option<Envelope>;
        fn stopped_on_peer(to: SessionId, after: MessageId) -> Option<Envelope>;
        fn wrote(from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool;
        fn archived(lookup: Lookup<'_>) -> Option<Session>;
        fn finished(id: Prefix, party: Option<SessionId>) -> Option<Exchange>;
        fn landing_of_call(from: Party, call: CallId) -> Option<LandingId>;
        fn trusts(from: Party, to: SessionId) -> bool;
        fn allows(asker: SessionId, hold: Hold, machine: MachineId, subject: &str) -> bool;
        fn receipt(from: Party, call: CallId) -> Option<Envelope>;
        fn receipt_for(from: Party, call: CallId, to: SessionId) -> Option<Envelope>;
    }

    fn apply(&mut self, effect: Effect<'_>) {
        self.subject.apply(effect.clone());
        self.reference.apply(effect);
    }

    fn store_body(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        self.subject.store_body(envelope, body);
        self.reference.store_body(envelope, body)
    }

    fn project(&mut self, id: SessionId) -> Option<Digest> {
        self.reference.project(id)
    }

    fn work_state(&mut self, exchange: &Exchange) -> WorkState {
        self.reference.work_state(exchange)
    }

    fn operator_started_in(&mut self, machine: MachineId, folder: &str) -> bool {
        self.reference.operator_started_in(machine, folder)
    }

    fn agent(
        &mut self,
        asker: SessionId,
        name: Option<&str>,
        machine: MachineId,
    ) -> Option<AgentRange> {
        self.reference.agent(asker, name, machine)
    }
}

impl WorldUnderTest for MemoryWorld {
    fn live_records(&mut self) -> Vec<Record> {
        self.records.live()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_conforms_to_itself() {
        check_world(0..2, MemoryWorld::default);
    }

    #[test]
    #[should_panic = "trusts("]
    fn a_world_that_answers_differently_fails() {
        check_world([0], || {
            let mut world = MemoryWorld::default();
            let sessions = || (0..200).map(SessionId);
            world
                .records
                .trusted
                .extend(sessions().flat_map(|from| sessions().map(move |to| (from.into(), to))));
            world
        });
    }
}
