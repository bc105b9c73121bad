//! A world in memory. Like the host's, it keeps history that the broker has let go of.

use std::collections::{BTreeMap, BTreeSet};

use recado_core::{
    Access, AgentRange, Body, Call, CallId, Class, Code, Contact, Decision, Digest, Effect,
    Envelope, Exchange, ExchangeId, Hold, Life, Lookup, MachineId, MessageId, Note, Party, Prefix,
    Record, Row, Session, SessionId, Standing, Time, World,
};

use crate::promises;

/// The latest state of everything that was ever stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    pub sessions: BTreeMap<SessionId, Session>,
    pub exchanges: BTreeMap<ExchangeId, Exchange>,
    pub envelopes: BTreeMap<MessageId, Envelope>,
    pub contacts: BTreeMap<(Party, SessionId), Contact>,
    pub trusted: BTreeSet<(Party, SessionId)>,
    /// The asker, hold, machine and subject of each `Effect::Allow`.
    pub allowed: BTreeSet<(SessionId, Hold, MachineId, String)>,
}

impl Records {
    /// What a broker is opened with.
    pub fn live(&self) -> Vec<Record> {
        let sessions = self.sessions.values().cloned().map(Record::Session);
        let exchanges = self.exchanges.values().cloned().map(Record::Exchange);
        let envelopes = self.envelopes.values().copied().map(Record::Envelope);
        let contacts = self.contacts.values().copied().map(Record::Contact);
        sessions.chain(exchanges).chain(envelopes).chain(contacts).filter(Record::is_live).collect()
    }
}

/// A row of the timeline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Message(MessageId, Decision),
    Refusal(Party, Code),
    Flood(Party, Code, u16),
    Class(SessionId, Class),
    Flips(SessionId, u16, Class),
}

/// All that outlives a crash, and a log of what the broker had the world do.
#[derive(Default)]
pub struct Store {
    pub records: Records,
    pub timeline: Vec<Entry>,
    /// Every effect but the rows, in order.
    pub effects: Vec<Effect<'static>>,
    /// The unarchived sessions. With the next two, it spares each step a look at all history.
    pub(crate) seated: BTreeSet<SessionId>,
    pub(crate) open_exchanges: usize,
    pub(crate) live_messages: usize,
    /// For a message, the latest note which said that it was not sent or not read.
    pub(crate) bad_news: BTreeMap<MessageId, MessageId>,
    /// The deliveries that were kept with the state of their worker's repository.
    pub checkouts: BTreeSet<MessageId>,
    /// The subject of each brief, for each hold that has one.
    subjects: BTreeMap<(MessageId, Hold), String>,
    bodies: BTreeMap<MessageId, String>,
    /// What each sender has written to each recipient, and when.
    written: BTreeMap<(Party, Party), Vec<(Time, MessageId)>>,
    relayed: BTreeSet<MessageId>,
    receipts: BTreeMap<(Party, CallId), MessageId>,
    calls: BTreeMap<MessageId, CallId>,
}

impl Store {
    /// A message as its reader would quote it: `kind: text`.
    pub fn quote(&self, id: MessageId) -> String {
        format!("{}: {}", self.records.envelopes[&id].kind, self.bodies[&id])
    }

    /// A message's text.
    pub fn text(&self, id: MessageId) -> &str {
        &self.bodies[&id]
    }

    /// Whether a decision on this message is on the timeline.
    pub fn has_row(&self, id: MessageId, decision: Decision) -> bool {
        self.timeline.iter().rev().any(|&entry| entry == Entry::Message(id, decision))
    }

    /// The call that made a message.
    pub(crate) fn call(&self, id: MessageId) -> Option<CallId> {
        self.calls.get(&id).copied()
    }

    /// The last message that a call made.
    pub(crate) fn made_by(&self, from: Party, call: CallId) -> Option<&Envelope> {
        self.records.envelopes.get(self.receipts.get(&(from, call))?)
    }

    /// What `from` has written to `to` since then, newest first.
    pub(crate) fn written(
        &self,
        from: Party,
        to: SessionId,
        since: Time,
    ) -> impl Iterator<Item = &Envelope> {
        let all = self.written.get(&(from, to.into())).into_iter().flatten().rev();
        all.filter(move |it| it.0 > since).filter_map(|it| self.records.envelopes.get(&it.1))
    }

    pub(crate) fn was_relayed(&self, id: MessageId) -> bool {
        self.relayed.contains(&id)
    }

    fn store(&mut self, record: Record) {
        let (live, records) = (record.is_live(), &mut self.records);
        match record {
            Record::Session(it) => {
                _ = if live { self.seated.insert(it.id) } else { self.seated.remove(&it.id) };
                records.sessions.insert(it.id, it);
            }
            Record::Exchange(it) => {
                let was =
                    records.exchanges.insert(it.id, it).is_some_and(|it| !it.phase.is_final());
                self.open_exchanges = self.open_exchanges + usize::from(live) - usize::from(was);
            }
            Record::Envelope(it) => {
                let was = records.envelopes.insert(it.id, it).is_some_and(|it| it.is_live());
                self.live_messages = self.live_messages + usize::from(live) - usize::from(was);
            }
            Record::Contact(it) => _ = records.contacts.insert((it.from, it.to), it),
        }
    }
}

fn was_accepted(envelope: &Envelope) -> bool {
    !matches!(envelope.standing, Standing::Refused | Standing::Withheld)
}

fn entry(row: Row<'_>) -> Entry {
    match row {
        Row::Message(envelope, decision, _) => Entry::Message(envelope.id, decision),
        Row::Refusal(from, .., refusal) => Entry::Refusal(from, refusal.code()),
        Row::Flood(from, _, code, count) => Entry::Flood(from, code, count),
        Row::Class(id, _, _, class) => Entry::Class(id, class),
        Row::Flips(id, _, count, class) => Entry::Flips(id, count, class),
    }
}

/// A note's substance, short enough to compare with.
fn gist(note: Note<'_>) -> String {
    match note {
        Note::Relayed(_) => "relayed".into(),
        Note::Held(_, hold) => format!("held for {hold}"),
        Note::HeldThere(..) => "held there".into(),
        Note::AnsweredThere(..) => "answered there".into(),
        Note::NotSent(_, cause) => format!("not sent, {cause:?}"),
        Note::Unread(_, cause) => format!("unread, {cause:?}"),
        Note::Idle { ended, .. } => if ended { "ended" } else { "idle" }.into(),
        Note::Started(_) => "started".into(),
        Note::Failed(_, cause) => format!("failed, {cause:?}"),
        Note::Cancelled(cause) => format!("cancelled, {cause:?}"),
        Note::Reminder(_) => "reminder".into(),
        Note::Stalled(_) => "stalled".into(),
        Note::Halted(_, halt, _) => format!("halted, {halt}"),
        Note::Reset => "reset".into(),
        Note::Resumed(_) => "resumed".into(),
        Note::Answered { .. } => "answered".into(),
    }
}

impl World for Store {
    fn apply(&mut self, effect: Effect<'_>) {
        promises::check_effect(&self.records, &effect);
        // Only a row borrows, but each variant has to be built anew to show that.
        let effect = match effect {
            Effect::Row(row) => {
                if let Row::Message(envelope, Decision::Relayed, _) = row {
                    self.relayed.insert(envelope.id);
                }
                return self.timeline.push(entry(row));
            }
            Effect::Store(record) => {
                self.store(record.clone());
                Effect::Store(record)
            }
            Effect::ForgetSession(id) => {
                self.records.sessions.remove(&id);
                self.seated.remove(&id);
                Effect::ForgetSession(id)
            }
            Effect::ForgetExchange(id) => {
                self.records.exchanges.remove(&id);
                self.open_exchanges -= 1;
                Effect::ForgetExchange(id)
            }
            Effect::ForgetContact(from, to) => {
                self.records.contacts.remove(&(from, to));
                Effect::ForgetContact(from, to)
            }
            Effect::Trust(from, to) => {
                self.records.trusted.insert((from, to));
                Effect::Trust(from, to)
            }
            Effect::Allow(brief, hold) => {
                let Envelope { from, to, .. } = self.records.envelopes[&brief];
                if let (Some(asker), Some(to), Some(subject)) =
                    (from.session(), to.session(), self.subjects.get(&(brief, hold)))
                {
                    self.records.allowed.insert((
                        asker,
                        hold,
                        self.records.sessions[&to].machine,
                        subject.clone(),
                    ));
                }
                Effect::Allow(brief, hold)
            }
            Effect::Reply(machine, caller, id, reply) => Effect::Reply(machine, caller, id, reply),
            Effect::Screen(envelope) => Effect::Screen(envelope),
            Effect::Copy(envelope, route) => Effect::Copy(envelope, route),
            Effect::Discard(envelope) => Effect::Discard(envelope),
            Effect::Launch { machine, session, number, notice } => {
                Effect::Launch { machine, session, number, notice }
            }
            Effect::Order(machine, session, order) => Effect::Order(machine, session, order),
            Effect::Cross(host, crossing) => Effect::Cross(host, crossing),
            Effect::Tell(host, tidings) => Effect::Tell(host, tidings),
            Effect::Start(machine) => Effect::Start(machine),
            Effect::Needs(session, need) => Effect::Needs(session, need),
        };
        self.effects.push(effect);
    }

    fn keep(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        if let Body::Call(call, _) | Body::Bare(call, _) = body {
            // The text that a `close` or `cancel` sets aside is not its call's receipt.
            let earlier = self.receipt(envelope.from, call).filter(was_accepted);
            assert!(earlier.is_none_or(|it| it.kind.ends_exchange()), "{call:?} applied twice");
            self.calls.insert(envelope.id, call);
            self.receipts.insert((envelope.from, call), earlier.map_or(envelope.id, |it| it.id));
        }
        if let Body::Note(Note::NotSent(about, _) | Note::Unread(about, _)) = body {
            self.bad_news.insert(about.id, envelope.id);
        }
        if let Body::Call(_, Call::Deliver { checkout: Some(_), .. }) = body {
            self.checkouts.insert(envelope.id);
        }
        if let Body::Call(_, Call::Delegate(delegation)) = body {
            let subjects = Hold::ALL
                .iter()
                .filter_map(|&hold| Some(((envelope.id, hold), delegation.subject(hold)?.into())));
            self.subjects.extend(subjects);
        }
        let text = match body {
            Body::Call(_, call) => call.text().1.to_owned(),
            Body::Bare(..) => String::new(),
            Body::Again(_) => return envelope.size,
            Body::Note(note) => gist(note),
        };
        let size = text.len() as u32;
        let earlier = self.bodies.insert(envelope.id, text);
        assert_eq!(earlier, None, "an id is used once");
        let written = self.written.entry((envelope.from, envelope.to)).or_default();
        written.push((envelope.since, envelope.id));
        size
    }

    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope> {
        self.made_by(from, call).copied()
    }

    fn call_of(&mut self, id: MessageId) -> Option<CallId> {
        self.call(id)
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.records.envelopes.get(&id).copied()
    }

    fn stopped_there(&mut self, to: SessionId, after: MessageId) -> Option<Envelope> {
        let mut later = self.records.envelopes.range(MessageId(after.0 + 1)..).map(|it| *it.1);
        later.find(|it| it.to == to.into() && it.awaits_other_host())
    }

    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool {
        self.written(from, to, since).any(|it| match digest {
            Some(digest) => it.digest == digest && was_accepted(it),
            None => self.was_relayed(it.id),
        })
    }

    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session> {
        let fits = |it: &&Session| match lookup {
            Lookup::Id(id) => it.id == id,
            Lookup::Original(host, id) => (it.machine, it.original) == (host, Some(id)),
            Lookup::Address(_) if it.original.is_some() => false,
            Lookup::Address(address) => {
                let text = address.as_str();
                it.is_called(text)
                    || Prefix::parse(text).is_some_and(|prefix| it.id.starts_with(prefix))
            }
            Lookup::Conversation(machine, digest) => {
                (it.machine, it.conversation) == (machine, Some(digest))
            }
        };
        self.records.sessions.values().filter(|it| it.life == Life::Archived).rfind(fits).cloned()
    }

    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange> {
        let mut finished = self.records.exchanges.values().filter(|it| it.phase.is_final());
        let own = |it: &Exchange| party.is_none_or(|party| it.is_known_to(party));
        finished.rfind(|it| it.id.starts_with(id) && own(it)).cloned()
    }

    fn trusts(&mut self, from: Party, to: SessionId) -> bool {
        self.records.trusted.contains(&(from, to))
    }

    fn allows(&mut self, asker: SessionId, hold: Hold, machine: MachineId, subject: &str) -> bool {
        self.records.allowed.contains(&(asker, hold, machine, subject.to_owned()))
    }

    fn operator_started_in(&mut self, machine: MachineId, folder: &str) -> bool {
        let name = Digest::caseless(folder.rsplit('/').next().unwrap_or_default());
        self.records
            .sessions
            .values()
            .any(|it| (it.machine, it.parent, it.folder) == (machine, None, name))
    }

    /// The asker's own agent can be given any access. Each other one is named for the one that it has.
    fn agent(&mut self, _: SessionId, name: Option<&str>, _: MachineId) -> Option<AgentRange> {
        let own = AgentRange { least: Access::ReadOnly, most: Access::Bypass, same_program: true };
        name.map_or(Some(own), |name| name.parse().ok().map(AgentRange::fixed))
    }
}
