//! Core's [`World`]: what is to be stored goes into the open transaction, and facts come out of it.

use std::sync::Arc;

use recado_core::hosts::{Crossing, Tidings};
use recado_core::wire::{Caller, Order};
use recado_core::{
    AgentRange, Body, Call, CallId, Digest, Effect, Envelope, Exchange, Hold, Lookup, MachineId,
    MessageId, Need, Notice, Party, Prefix, Reply, Route, Session, SessionId, Time, World,
};

use super::{Mirrors, launch};
use crate::audit::Forwarder;
use crate::scanner::Scanner;
use crate::screening::{self, Screened};
use crate::settings::Settings;
use crate::store::{Details, Error, Result, Store};
use crate::wording;

/// About what a record takes on disk besides its text, with its indexes.
pub const RECORD_BYTES: usize = 256;

pub struct Ledger {
    pub store: Store,
    pub settings: Arc<Settings>,
    /// It outlives a failure of the store, or a full disk would have it send the same for ever.
    pub forwarder: Option<Forwarder>,
    pub scanner: Scanner,
    pub mirrors: Mirrors,
    /// The time of the current input.
    pub now: Time,
    /// What screening made of the current call, if that came with it.
    pub verdict: Option<std::result::Result<Screened, screening::Error>>,
    /// About how many bytes the current input has added to the store.
    pub added: usize,
    /// Effects that need the broker's state to be put into words, so they wait until its step ends.
    deferred: Vec<Deferred>,
    /// The store's first failure in this transaction. Core goes on, and all of it is undone.
    fault: Option<Error>,
}

/// An [`Effect`] on the world outside the store.
pub enum Deferred {
    Reply(MachineId, Caller, CallId, Box<Reply>),
    Screen(Envelope),
    Copy(Envelope, Route),
    Discard(Envelope),
    Launch { machine: MachineId, session: SessionId, number: u32, notice: Option<Notice> },
    Order(MachineId, SessionId, Order<'static>),
    Cross(MachineId, Box<Crossing<'static>>),
    Tell(MachineId, Box<Tidings<'static>>),
    Start(MachineId),
    Needs(SessionId, Need),
}

impl Ledger {
    pub fn new(store: Store, settings: Arc<Settings>, scanner: Scanner) -> Self {
        Self {
            store,
            settings,
            forwarder: None,
            scanner,
            mirrors: Mirrors::default(),
            now: Time::default(),
            verdict: None,
            added: 0,
            deferred: Vec::new(),
            fault: None,
        }
    }

    /// Takes new settings, and gives the old.
    pub fn configure(&mut self, settings: Arc<Settings>) -> Arc<Settings> {
        self.scanner.configure(&settings.scanner);
        std::mem::replace(&mut self.settings, settings)
    }

    /// The effects of the step that has just ended, unless the store failed in it.
    pub fn take_deferred(&mut self) -> Result<Vec<Deferred>> {
        let deferred = std::mem::take(&mut self.deferred);
        self.check().map(|()| deferred)
    }

    /// Fails if the store has, so that a lookup which failed does not pass for one that found nothing.
    pub fn check(&mut self) -> Result<()> {
        self.fault.take().map_or(Ok(()), Err)
    }

    pub fn roll_back(&mut self) -> Result<()> {
        (self.deferred, self.fault) = (Vec::new(), None);
        self.mirrors.unlink_all();
        self.store.roll_back()
    }

    fn attempt<T: Default>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> T {
        // SQLite may have ended the transaction, and what came now would commit by itself.
        if self.fault.is_some() {
            return T::default();
        }
        work(self).map_err(|error| self.fault = Some(error)).unwrap_or_default()
    }

    fn add_message(&self, envelope: &Envelope, body: Body<'_>) -> Result<u32> {
        if let Body::Call(_, Call::Delegate(delegation)) | Body::Again(Call::Delegate(delegation)) =
            body
        {
            launch::plan_delegate(self, envelope, delegation)?;
        }
        let note;
        let (call, text, details) = match body {
            Body::Call(id, call) => {
                let (snippet, failure) = match &self.verdict {
                    Some(Ok(verdict)) => (verdict.snippet.clone(), None),
                    Some(Err(error)) => (None, Some(error.to_string())),
                    None => (None, None),
                };
                let verdict = self.verdict.iter().flatten().next();
                let secret = verdict.and_then(|it| wording::secrets(&it.secrets, &[], &[]));
                (Some(id), call.text().1, Details { snippet, secret, failure, ..Details::of(call) })
            }
            Body::Bare(id, call) => (Some(id), "", Details::of(call)),
            Body::Again(_) => return self.store.readdress(envelope).map(|()| envelope.size),
            Body::Note(substance) => {
                note = wording::note(&self.store, substance)?;
                (None, note.as_str(), Details::default())
            }
        };
        self.store.add_message(envelope, call, text, &details)?;
        Ok(wording::size(text, &details))
    }
}

impl World for Ledger {
    fn apply(&mut self, effect: Effect<'_>) {
        let deferred = match effect {
            Effect::Store(record) => return self.attempt(|it| it.store.put(&record)),
            Effect::ForgetSession(id) => return self.attempt(|it| it.store.forget_session(id)),
            Effect::ForgetExchange(id) => return self.attempt(|it| it.store.forget_exchange(id)),
            Effect::ForgetContact(from, to) => {
                return self.attempt(|it| it.store.forget_contact(from, to));
            }
            Effect::Trust(from, to) => return self.attempt(|it| it.store.trust(from, to)),
            Effect::Allow(brief, hold) => return self.attempt(|it| it.store.allow(brief, hold)),
            Effect::Row(row) => {
                let text = self.attempt(|it| {
                    let entry = wording::entry(&it.store, &it.scanner, it.now, row)?;
                    it.store.add_entry(&entry).map(|()| entry.text.map_or(0, |text| text.len()))
                });
                self.added += RECORD_BYTES + text;
                return;
            }
            Effect::Reply(machine, caller, call, reply) => {
                Deferred::Reply(machine, caller, call, Box::new(reply))
            }
            Effect::Screen(envelope) => Deferred::Screen(envelope),
            Effect::Copy(envelope, route) => Deferred::Copy(envelope, route),
            Effect::Discard(envelope) => Deferred::Discard(envelope),
            Effect::Launch { machine, session, number, notice } => {
                Deferred::Launch { machine, session, number, notice }
            }
            Effect::Order(machine, session, order) => Deferred::Order(machine, session, order),
            Effect::Cross(host, crossing) => Deferred::Cross(host, Box::new(crossing)),
            Effect::Tell(host, tidings) => Deferred::Tell(host, Box::new(tidings)),
            Effect::Start(machine) => Deferred::Start(machine),
            Effect::Needs(session, need) => Deferred::Needs(session, need),
        };
        self.deferred.push(deferred);
    }

    fn keep(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        let size = self.attempt(|it| it.add_message(envelope, body));
        self.added += RECORD_BYTES + size as usize;
        size
    }

    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope> {
        self.attempt(|it| it.store.receipt(from, call))
    }

    fn call_of(&mut self, id: MessageId) -> Option<CallId> {
        self.attempt(|it| it.store.call_of(id))
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.attempt(|it| it.store.envelope(id))
    }

    fn stopped_there(&mut self, to: SessionId, after: MessageId) -> Option<Envelope> {
        self.attempt(|it| it.store.stopped_there(to, after))
    }

    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool {
        self.attempt(|it| it.store.wrote(from, to, since, digest))
    }

    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session> {
        self.attempt(|it| it.store.archived(lookup))
    }

    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange> {
        self.attempt(|it| it.store.finished(id, party))
    }

    fn trusts(&mut self, from: Party, to: SessionId) -> bool {
        self.attempt(|it| it.store.trusts(from, to))
    }

    fn is_full(&mut self) -> bool {
        self.store.is_full()
    }

    fn allows(&mut self, asker: SessionId, hold: Hold, machine: MachineId, subject: &str) -> bool {
        self.attempt(|it| it.store.allows(asker, hold, machine, subject))
    }

    fn operator_started_in(&mut self, machine: MachineId, folder: &str) -> bool {
        self.attempt(|it| it.store.operator_started_in(machine, folder))
    }

    fn agent(
        &mut self,
        asker: SessionId,
        name: Option<&str>,
        machine: MachineId,
    ) -> Option<AgentRange> {
        let own = self.attempt(|it| it.store.dossier(asker)).agent;
        let profile = |name| self.settings.agent(name).map(|(_, profile)| profile);
        Some(profile(name.unwrap_or(&own))?.range(profile(&own), machine))
    }
}
