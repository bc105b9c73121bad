//! Reach, over random rules, live changes and traffic, judged by a model that shares no code with it.

#[path = "../cases/mod.rs"]
mod cases;
mod model;
mod steps;

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use recado_core::wire::Caller;
use recado_core::{
    Activity, Address, Brakes, Call, Code, Decision, Delegation, Envelope, Exchange, Files, Input,
    Kind, Life, MachineId, MessageId, Party, Reach, Reply, Screened, Session, Span, Standing,
    Status, Time,
};
use recado_proptests::{Entry, LAB, Scene, Ticket, VM, tool};

use self::model::Model;
use self::steps::{Form, MACHINES, Step, Way, stories};

struct Trial {
    scene: Scene,
    model: Model,
    /// When each message was first seen.
    sent: BTreeMap<MessageId, Time>,
    /// The cases that the story has met.
    met: Vec<&'static str>,
}

fn pick<T>(index: Index, choices: impl Iterator<Item = T>) -> Option<T> {
    let mut choices = Vec::from_iter(choices);
    (!choices.is_empty()).then(|| choices.swap_remove(index.index(choices.len())))
}

/// The name of the folder that a session was run in.
fn folder(session: &Session) -> &str {
    session.name.as_str().split('-').next().unwrap()
}

impl Trial {
    fn of((machines, steps): &(Vec<MachineId>, Vec<Step>)) -> Self {
        let mut scene = Scene::default();
        let brakes = Brakes { burst: 0, ping_pong: 0, ..Brakes::default() };
        scene.config.brakes = Brakes { duplicate_window: Span::ZERO, ..brakes };
        scene.config.user.hold_expiry = Some(Span::FOREVER);
        scene.configure();
        [VM, LAB].into_iter().for_each(|machine| scene.connect(machine));
        for (number, &machine) in machines.iter().enumerate() {
            scene.run_in(machine, &format!("/src/project{number}"), None);
        }
        let mut trial = Self { scene, model: Model::default(), sent: BTreeMap::new(), met: vec![] };
        for step in steps {
            let rows = trial.scene.store.timeline.len();
            trial.take(step);
            trial.check_relayed(rows);
            trial.check_listings();
            trial.read_everything();
        }
        trial
    }

    fn take(&mut self, step: &Step) -> Option<()> {
        let scene = &mut self.scene;
        let known = scene.store.records.sessions.values().filter(|it| it.life != Life::Planned);
        let live = known.clone().filter(|it| it.life != Life::Archived);
        match *step {
            Step::Rule(machine, ref named) => self.change(machine, named.clone()),
            Step::Open(kind, from, to, form, way) => {
                let (from, to) = (pick(from, live)?.clone(), pick(to, known)?.clone());
                self.open(kind, &from, &to, form, way);
            }
            Step::Script(machine, to) => {
                let to = pick(to, live)?.clone();
                scene.verdict = Some(Screened::default());
                let call =
                    scene.call_as(machine, Caller::Script, tool::send(to.name.as_str(), "x"));
                self.check_outcome(call, self.model.reaches(machine, to.machine), &[]);
            }
            Step::Speak(kind, exchange, way) => {
                let exchange = pick(exchange, scene.broker().exchanges())?.clone();
                self.speak(kind, &exchange, way);
            }
            Step::Arrive => self.arrive(),
            Step::Archive(who) => scene.happen(Input::Archive(pick(who, live)?.id)),
            Step::Restore(who) => {
                let archived = known.filter(|it| it.life == Life::Archived);
                scene.happen(Input::Restore(pick(who, archived)?.id));
            }
            Step::Hours(hours) => scene.pass(Span::minutes(60 * hours)),
            Step::Crash => {
                scene.crash();
                MACHINES.into_iter().for_each(|machine| scene.connect(machine));
            }
        }
        Some(())
    }

    /// A change cancels the exchanges and stops the messages that it puts out of reach, and no others.
    fn change(&mut self, machine: MachineId, named: Option<Vec<MachineId>>) {
        let (exchanges, pending) =
            (Vec::from_iter(self.scene.broker().exchanges().cloned()), self.pending());
        self.scene.machines[usize::from(machine.0)].reach =
            named.clone().map_or(Reach::All, |named| Reach::Only(named.into_iter().collect()));
        self.scene.configure();
        self.model.only.remove(&machine);
        self.model.only.extend(named.map(|named| (machine, named)));

        for exchange in exchanges {
            let status = self.scene.status(&exchange.id.to_string());
            let ends = [exchange.asker, exchange.worker].map(|id| self.scene.session(id));
            if !self.model.reaches(ends[0].machine, ends[1].machine) {
                // A worker that was a delegate may be archived first, by another cancel.
                let failed = status == Status::Failed && ends[1].life == Life::Archived;
                assert!(status == Status::Cancelled || failed, "{exchange:?} is {status}");
                self.met.push("an exchange is cancelled");
            } else if ends.iter().all(|it| it.life != Life::Archived) {
                assert!(!status.is_final(), "{exchange:?} relied on nothing that was cut");
            }
        }
        for before in pending.iter().filter(|it| it.kind == Kind::Message) {
            let after = self.scene.store.records.envelopes[&before.id].standing;
            if !self.allows(before) {
                assert_eq!(after, Standing::Refused, "{before:?} goes on");
                let held = before.standing == Standing::Held;
                self.met.push(if held {
                    "a held one is stopped"
                } else {
                    "one in transit is stopped"
                });
            } else if self.scene.broker().machine_of(before.to).is_some() {
                assert_ne!(after, Standing::Refused, "{before:?} is stopped");
            }
        }
    }

    fn open(&mut self, kind: Kind, from: &Session, to: &Session, form: Form, way: Way) {
        let (id, archived) = (to.id.to_string(), to.life == Life::Archived);
        let address = match form {
            Form::Name => to.name.as_str(),
            Form::Prefix => &id[..8],
            Form::Folder if to.life.is_alive() && to.parent.is_none() => folder(to),
            _ => &id,
        };
        // An archived session's name is free for another.
        let shared = |it: &Session| it.id != to.id && it.name.is(address);
        let address =
            if self.scene.store.records.sessions.values().any(shared) { &id } else { address };
        let (text, files) = ("hello", self.prepare(way));
        let machine = self.scene.machines[usize::from(to.machine.0)].name.clone();
        let reaches = self.model.reaches(from.machine, to.machine);
        let (call, allowed) = match kind {
            Kind::Message => (
                Call::SendMessage { to: address, text, files, notify_when_idle: false },
                self.model.may_send(from, to, self.scene.now),
            ),
            Kind::Request => {
                (Call::Request { to: address, text, files, timeout: Span::ZERO }, reaches)
            }
            _ => {
                let machine = Some(machine.as_str());
                let job = Delegation {
                    title: text,
                    brief: text,
                    machine,
                    files,
                    ..Delegation::default()
                };
                (Call::Delegate(job), reaches)
            }
        };
        let other_causes: &[Code] = match kind {
            Kind::Brief => &[Code::Limit],
            _ if archived => &[Code::Archived],
            Kind::Request if from.id == to.id => &[Code::Invalid],
            Kind::Request => &[Code::Limit],
            _ => &[],
        };
        let call = self.scene.call(from.id, call);
        self.check_outcome(call, allowed, other_causes);
        self.met.extend(match (allowed, reaches) {
            (true, false) => Some("a reply passes"),
            (false, _) if archived => Some("an archived one is out of reach"),
            (false, _) if self.model.wrote.contains_key(&(to.id, from.id)) => {
                Some("replies have ended")
            }
            _ => None,
        });
    }

    fn speak(&mut self, kind: Kind, exchange: &Exchange, way: Way) {
        let (id, text, files) = (&*exchange.id.to_string(), "more", self.prepare(way));
        let Exchange { asker, worker, .. } = *exchange;
        let (from, call) = match kind {
            Kind::Steer => (asker, Call::Steer { exchange: id, text, files }),
            _ if exchange.phase.is_unseen() => return,
            Kind::Report => (worker, Call::Report { text, exchange: Some(id) }),
            _ => {
                (worker, Call::Deliver { summary: text, files, exchange: Some(id), checkout: None })
            }
        };
        let call = self.scene.call(from, call);
        self.check_outcome(call, true, &[Code::WrongState, Code::Archived]);
        if !self.model.reaches(self.scene.session(from).machine, self.scene.session(asker).machine)
        {
            self.met.push("a worker answers against the rule");
        }
    }

    /// Sets the next call on its way, and gives its files.
    fn prepare(&mut self, way: Way) -> Files<'static> {
        let verdict = Screened { flagged: false, hidden_path: way == Way::Hold };
        self.scene.verdict = Some(verdict).filter(|_| way != Way::Screening);
        (way == Way::Copy).then_some("log.txt").into_iter().collect()
    }

    /// What is allowed arrives, and what no longer is does not.
    fn arrive(&mut self) {
        for envelope in self.pending() {
            let (to, id, allowed) =
                (envelope.to.session().unwrap(), envelope.id, self.allows(&envelope));
            let rows = self.scene.store.timeline.len();
            self.scene.happen(Input::Screened(to, id, Screened::default()));
            let _ = self.scene.input(Input::Approve { message: id, always: false });
            self.scene.happen(Input::Copied(to, id));
            self.check_relayed(rows);
            if envelope.kind == Kind::Message && envelope.standing != Standing::Ready {
                assert_eq!(
                    self.scene.store.has_row(id, Decision::Relayed),
                    allowed,
                    "{envelope:?}"
                );
            }
        }
    }

    fn pending(&self) -> Vec<Envelope> {
        let envelopes = self.scene.store.records.envelopes.values();
        envelopes.filter(|it| it.standing.is_pending()).copied().collect()
    }

    fn allows(&self, envelope: &Envelope) -> bool {
        let session = |id| self.scene.session(id);
        let to = session(envelope.to.session().unwrap());
        match (envelope.from, envelope.exchange) {
            (Party::Script(machine), _) => self.model.reaches(machine, to.machine),
            (Party::Session(_), Some(id)) => {
                let Exchange { asker, worker, .. } = self.scene.store.records.exchanges[&id];
                self.model.reaches(session(asker).machine, session(worker).machine)
            }
            (Party::Session(from), None) => self.model.may_send(session(from), to, self.scene.now),
            (Party::Operator | Party::Recado, _) => true,
        }
    }

    /// A call is `out_of_reach` just if the model says so, whatever else is wrong with it.
    #[track_caller]
    fn check_outcome(&mut self, call: Ticket, allowed: bool, other_causes: &[Code]) {
        match self.scene.reply(call) {
            Some(Reply::Refused(it)) if allowed => {
                assert!(other_causes.contains(&it.code()), "{it:?}")
            }
            Some(Reply::Refused(it)) => assert_eq!(it.code(), Code::OutOfReach),
            _ => assert!(allowed, "it was accepted against the rule"),
        }
        // From here on a note tells the outcome, and the exchange stays on the record.
        self.scene.happen(Input::Abandon(call.machine, call.caller, call.id));
    }

    /// Checks all that was relayed from the timeline's `rows`th row on.
    fn check_relayed(&mut self, rows: usize) {
        for (&id, envelope) in &self.scene.store.records.envelopes {
            self.sent.entry(id).or_insert(envelope.since);
        }
        for &entry in &self.scene.store.timeline[rows..] {
            let Entry::Message(id, Decision::Relayed) = entry else { continue };
            let envelope = &self.scene.store.records.envelopes[&id];
            let Party::Session(to) = envelope.to else { continue };
            assert!(self.allows(envelope), "{envelope:?} was relayed against the rule");
            if let Party::Session(from) = envelope.from {
                let latest = self.model.wrote.entry((from, to)).or_default();
                *latest = self.sent[&id].max(*latest);
            }
        }
    }

    fn check_listings(&self) {
        let broker = self.scene.broker();
        for caller in broker.sessions() {
            let reached = |machine| self.model.reaches(caller.machine, machine);
            let machines = broker.reachable(caller.id.into()).map(|it| it.id);
            assert!(machines.eq(MACHINES.into_iter().filter(|&it| reached(it))));
            let peers = broker.sessions().filter(|it| it.id != caller.id && reached(it.machine));
            assert!(broker.peers(caller.id.into()).eq(peers));
            for hidden in broker.sessions().filter(|it| !reached(it.machine)) {
                for address in [&hidden.id.to_string()[..6], folder(hidden)] {
                    let mut suggested = broker.candidates(caller.id.into(), Address::new(address));
                    assert!(suggested.all(|it| reached(it.machine)), "{address} is suggested");
                }
            }
        }
    }

    /// Keeps the inboxes from filling, and has workers set to work.
    fn read_everything(&mut self) {
        for session in Vec::from_iter(self.scene.broker().sessions().cloned()) {
            if session.life == Life::Starting {
                self.scene.becomes(session.id, Activity::Busy);
            }
            if !self.scene.unread(session.id).is_empty() {
                self.scene.read(session.id);
            }
        }
    }
}

/// The property says nothing of cases that the stories never meet.
#[test]
fn the_stories_meet_every_case() {
    let mut runner = TestRunner::deterministic();
    let trials = (0..48).map(|_| Trial::of(&stories().new_tree(&mut runner).unwrap().current()));
    let mut met: Vec<_> = trials.flat_map(|trial| trial.met).collect();
    met.sort_unstable();
    met.dedup();
    assert_eq!(met.len(), 7, "only {met:#?}");
}

proptest! {
    #![proptest_config(cases::config())]

    #[test]
    fn nothing_is_listed_opened_or_delivered_against_the_rules_and_replies_pass(story in stories()) {
        Trial::of(&story);
    }
}
