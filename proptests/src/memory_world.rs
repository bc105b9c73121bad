//! A world in memory. Like the host's store, it keeps the records that have left the broker's
//! tables.

use std::collections::{BTreeMap, BTreeSet};

use recado_core::{
    Access, AgentRange, Body, Call, CallId, Class, Code, Contact, Decision, Digest, Effect,
    Envelope, Exchange, ExchangeId, Hold, Landing, LandingId, LandingStatus, Life, Lookup,
    MachineId, MessageId, MessageState, Note, Party, PermissionPrompt, Prefix, Record, Row,
    Session, SessionId, Time, WorkState, World,
};

use crate::promises;

/// The latest state of everything that was ever stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    pub sessions: BTreeMap<SessionId, Session>,
    pub exchanges: BTreeMap<ExchangeId, Exchange>,
    pub envelopes: BTreeMap<MessageId, Envelope>,
    pub contacts: BTreeMap<(Party, SessionId), Contact>,
    pub landings: BTreeMap<LandingId, Landing>,
    pub trusted: BTreeSet<(Party, SessionId)>,
    /// The asker, hold, machine and subject of each `Effect::Allow`.
    pub allowed: BTreeSet<(SessionId, Hold, MachineId, String)>,
}

impl Records {
    /// The records that a broker is opened with.
    pub fn live(&self) -> Vec<Record> {
        let sessions = self.sessions.values().cloned().map(Record::Session);
        let exchanges = self.exchanges.values().cloned().map(Record::Exchange);
        let envelopes = self.envelopes.values().copied().map(Record::Envelope);
        let contacts = self.contacts.values().copied().map(Record::Contact);
        let landings = self.landings.values().copied().map(Record::Landing);
        sessions
            .chain(exchanges)
            .chain(envelopes)
            .chain(contacts)
            .chain(landings)
            .filter(Record::is_live)
            .collect()
    }
}

/// A row of the timeline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimelineEntry {
    Message(MessageId, Decision),
    Landing(LandingId, Decision),
    Prompt(SessionId, PermissionPrompt, Decision),
    Refusal(Party, Code),
    Refusals(Party, Code, u16),
    Class(SessionId, Class),
    ClassChanges(SessionId, u16, Class),
}

/// Everything that survives a crash, and a log of the broker's effects.
#[derive(Default)]
pub struct MemoryWorld {
    pub records: Records,
    pub timeline: Vec<TimelineEntry>,
    /// Every effect but the rows, in order.
    pub effects: Vec<Effect<'static>>,
    /// What git would say of each accepted delegation that has not landed. By default it is merged.
    pub work: BTreeMap<ExchangeId, WorkState>,
    /// The highest value of [`Effect::ReserveIds`].
    pub id_floor: u64,
    /// The unarchived sessions. This and the next two counts save each step a scan of all history.
    pub(crate) live_sessions: BTreeSet<SessionId>,
    pub(crate) open_exchanges: usize,
    pub(crate) live_messages: usize,
    /// For a message, the latest note which said that it was not sent or not read.
    pub(crate) failure_notes: BTreeMap<MessageId, MessageId>,
    /// The deliveries that were kept with the state of their worker's repository.
    pub checkouts: BTreeSet<MessageId>,
    /// The [subject](recado_core::Delegation::subject) of each brief, for each hold that has one.
    subjects: BTreeMap<(MessageId, Hold), String>,
    bodies: BTreeMap<MessageId, String>,
    /// The messages from each sender to each recipient, with the time of each.
    written: BTreeMap<(Party, Party), Vec<(Time, MessageId)>>,
    /// The messages that were readable at some time.
    relayed: BTreeSet<MessageId>,
    /// The exchanges that their workers could know of while they were open.
    seen_exchanges: BTreeSet<ExchangeId>,
    /// The messages that each call has made, oldest first.
    receipts: BTreeMap<(Party, CallId), Vec<MessageId>>,
    calls: BTreeMap<MessageId, CallId>,
}

impl MemoryWorld {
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
        self.timeline.iter().rev().any(|&entry| entry == TimelineEntry::Message(id, decision))
    }

    /// The call that made a message.
    pub(crate) fn call(&self, id: MessageId) -> Option<CallId> {
        self.calls.get(&id).copied()
    }

    /// The last message that a call made.
    pub(crate) fn made_by(&self, from: Party, call: CallId) -> Option<&Envelope> {
        self.all_made_by(from, call).next_back()
    }

    fn all_made_by(&self, from: Party, call: CallId) -> impl DoubleEndedIterator<Item = &Envelope> {
        self.receipts
            .get(&(from, call))
            .into_iter()
            .flatten()
            .filter_map(|id| self.records.envelopes.get(id))
    }

    /// Whether an accepted delegation's work has reached its target.
    pub(crate) fn state_of_work(&self, id: ExchangeId) -> WorkState {
        let has_landed =
            |it: &Landing| it.work.exchange == Some(id) && it.status == LandingStatus::Landed;
        let said = self.work.get(&id).filter(|_| !self.records.landings.values().any(has_landed));
        said.copied().unwrap_or(WorkState::Merged)
    }

    /// The messages from `from` to `to` after `since`.
    pub(crate) fn written(
        &self,
        from: Party,
        to: SessionId,
        since: Time,
    ) -> impl Iterator<Item = &Envelope> {
        let all = self.written.get(&(from, to.into())).into_iter().flatten();
        all.filter(move |it| it.0 > since).filter_map(|it| self.records.envelopes.get(&it.1))
    }

    pub(crate) fn was_relayed(&self, id: MessageId) -> bool {
        self.relayed.contains(&id)
    }

    pub(crate) fn was_seen_by_worker(&self, id: ExchangeId) -> bool {
        self.seen_exchanges.contains(&id)
    }

    fn allow(&mut self, brief: MessageId, hold: Hold) -> Option<()> {
        let Envelope { from, to, .. } = self.records.envelopes[&brief];
        let subject = self.subjects.get(&(brief, hold))?.clone();
        let machine = self.records.sessions[&to.session()?].machine;
        self.records.allowed.insert((from.session()?, hold, machine, subject));
        Some(())
    }

    /// Moves a brief that is approved late to its new delegate.
    fn readdress(&mut self, &Envelope { id, from, to, .. }: &Envelope) {
        let before = self.written.entry((from, self.records.envelopes[&id].to)).or_default();
        let moved = Vec::from_iter(before.extract_if(.., |it| it.1 == id));
        self.written.entry((from, to)).or_default().extend(moved);
    }

    fn store(&mut self, record: Record) {
        let (live, records) = (record.is_live(), &mut self.records);
        match record {
            Record::Session(it) => {
                _ = if live {
                    self.live_sessions.insert(it.id)
                } else {
                    self.live_sessions.remove(&it.id)
                };
                records.sessions.insert(it.id, it);
            }
            Record::Exchange(it) => {
                if live && it.is_known_to(it.worker) {
                    self.seen_exchanges.insert(it.id);
                }
                let was =
                    records.exchanges.insert(it.id, it).is_some_and(|it| !it.phase.is_final());
                self.open_exchanges = self.open_exchanges + usize::from(live) - usize::from(was);
            }
            Record::Envelope(it) => {
                if it.state == MessageState::Unread {
                    self.relayed.insert(it.id);
                }
                let was = records.envelopes.insert(it.id, it).is_some_and(|it| it.is_live());
                self.live_messages = self.live_messages + usize::from(live) - usize::from(was);
            }
            Record::Landing(it) => _ = records.landings.insert(it.id, it),
            Record::Contact(it) => _ = records.contacts.insert((it.from, it.to), it),
        }
    }
}

fn was_accepted(envelope: &Envelope) -> bool {
    !matches!(envelope.state, MessageState::Refused | MessageState::Withheld)
}

fn entry(row: Row<'_>) -> TimelineEntry {
    match row {
        Row::Message(envelope, decision, _) => TimelineEntry::Message(envelope.id, decision),
        Row::Landing(landing, decision) => TimelineEntry::Landing(landing.id, decision),
        Row::Prompt(id, prompt, decision) => TimelineEntry::Prompt(id, prompt, decision),
        Row::Refusal(from, .., refusal) => TimelineEntry::Refusal(from, refusal.code()),
        Row::Refusals(from, _, code, count) => TimelineEntry::Refusals(from, code, count),
        Row::Class(id, _, _, class) => TimelineEntry::Class(id, class),
        Row::ClassChanges(id, _, count, class) => TimelineEntry::ClassChanges(id, count, class),
    }
}

/// A short form of a note, for assertions.
fn summarize(note: Note<'_>) -> String {
    match note {
        Note::Relayed(_) => "relayed".into(),
        Note::Held(_, hold) => format!("held for {hold}"),
        Note::HeldOnPeer(..) => "held there".into(),
        Note::AnsweredOnPeer(..) => "answered there".into(),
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
        Note::Closed(verdict) => format!("closed, {verdict}"),
        Note::Steered(_) => "steered".into(),
        Note::Landing(landing, None) => format!("landing {}", landing.status),
        Note::Landing(landing, Some(returned)) => {
            format!("landing {}, {returned:?}", landing.status)
        }
        Note::Returned(landing, _) => format!("returned, {}", landing.status),
        Note::ComingConflict { files, .. } => format!("coming conflict in {files}"),
    }
}

impl World for MemoryWorld {
    fn apply(&mut self, effect: Effect<'_>) {
        promises::check_effect(&self.records, &effect);
        match effect {
            Effect::Row(row) => self.timeline.push(entry(row)),
            Effect::Store(ref record) => self.store(record.clone()),
            Effect::ForgetSession(id) => {
                self.records.sessions.remove(&id);
                self.live_sessions.remove(&id);
            }
            Effect::ForgetExchange(id) => {
                self.records.exchanges.remove(&id);
                self.open_exchanges -= 1;
            }
            Effect::ForgetContact(from, to) => _ = self.records.contacts.remove(&(from, to)),
            Effect::ReserveIds(next) => self.id_floor = next,
            Effect::Trust(from, to) => _ = self.records.trusted.insert((from, to)),
            Effect::Allow(brief, hold) => _ = self.allow(brief, hold),
            _ => {}
        }
        self.effects.extend(effect.into_static());
    }

    fn store_body(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        if let Body::Call(call, made) | Body::Bare(call, made) = body {
            // Only a `close` or `cancel` makes two messages, if its text is separated.
            let is_same = |it: &&Envelope| made.recipients().is_none() || it.to == envelope.to;
            let earlier =
                self.all_made_by(envelope.from, call).rfind(is_same).copied().filter(was_accepted);
            assert!(earlier.is_none_or(|it| it.kind.ends_exchange()), "{call:?} applied twice");
            self.calls.insert(envelope.id, call);
            self.receipts.entry((envelope.from, call)).or_default().push(envelope.id);
        }
        if let Body::Note(Note::NotSent(about, _) | Note::Unread(about, _)) = body {
            self.failure_notes.insert(about.id, envelope.id);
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
            Body::Again(_) => {
                self.readdress(envelope);
                return envelope.size;
            }
            Body::Note(note) => summarize(note),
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

    fn receipt_for(&mut self, from: Party, call: CallId, to: SessionId) -> Option<Envelope> {
        self.all_made_by(from, call).rfind(|it| it.to == to.into()).copied()
    }

    /// Sessions of this host are in one project if they share a machine and a folder's name.
    fn project(&mut self, id: SessionId) -> Option<Digest> {
        let session = self.records.sessions.get(&id).filter(|it| it.remote_id.is_none())?;
        Some(Digest(session.folder.0 ^ u64::from(session.machine.0)))
    }

    fn work_state(&mut self, exchange: &Exchange) -> WorkState {
        self.state_of_work(exchange.id)
    }

    fn call_of(&mut self, id: MessageId) -> Option<CallId> {
        self.call(id)
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.records.envelopes.get(&id).copied()
    }

    fn stopped_on_peer(&mut self, to: SessionId, after: MessageId) -> Option<Envelope> {
        let mut later = self.records.envelopes.range(MessageId(after.0 + 1)..).map(|it| *it.1);
        later.find(|it| it.to == to.into() && it.awaits_peer_decision())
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
            Lookup::Proxy(peer, id) => (it.machine, it.remote_id) == (peer, Some(id)),
            Lookup::Address(_) if it.remote_id.is_some() => false,
            Lookup::Address(address) => {
                let text = address.as_str();
                it.is_called(text)
                    || Prefix::parse(text).is_some_and(|prefix| it.id.starts_with(prefix))
            }
            Lookup::Conversation(machine, digest) => {
                (it.machine, it.conversation) == (machine, Some(digest))
            }
        };
        let archived = self.records.sessions.values().filter(|it| it.life == Life::Archived);
        archived.filter(fits).max_by_key(|it| (it.since, it.id)).cloned()
    }

    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange> {
        let mut finished = self.records.exchanges.values().filter(|it| it.phase.is_final());
        let own = |it: &Exchange| {
            party.is_none_or(|party| {
                party == it.asker || (party == it.worker && self.was_seen_by_worker(it.id))
            })
        };
        finished.rfind(|it| it.id.starts_with(id) && own(it)).cloned()
    }

    fn landing_of_call(&mut self, from: Party, call: CallId) -> Option<LandingId> {
        self.records
            .landings
            .values()
            .rfind(|it| (it.requester, it.call) == (from, call))
            .map(|it| it.id)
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

    /// The asker's own agent can be given any access. Every other agent is named after the one
    /// access that it has.
    fn agent(&mut self, _: SessionId, name: Option<&str>, _: MachineId) -> Option<AgentRange> {
        let own = AgentRange {
            least: Access::ReadOnly,
            most: Access::Bypass,
            same_program: true,
            takes_model: true,
            takes_effort: true,
        };
        name.map_or(Some(own), |name| name.parse().ok().map(AgentRange::fixed))
    }
}
