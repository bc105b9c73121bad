//! The host's implementation of core's [`World`]. Effects that store something go into the open
//! transaction, and queries are answered from it.

use std::sync::Arc;

use recado_config::Settings;
use recado_core::{
    AgentRange, Body, Call, CallId, Cause, Digest, Effect, Envelope, Exchange, Hold, Kind,
    LandingId, Lookup, MachineId, MessageId, Note, Party, Prefix, Record, Session, SessionId, Time,
    WorkState, World,
};
use recado_scanner::Scanner;
use recado_screening::ScreeningResult;
use recado_store::{Details, Error, LandingDetails, Result, Store};

use super::launch;
use super::work::{DELIVERY_BYTES, work_state};
use crate::audit::ExporterHandle;
use crate::hosts::Mirrors;
use crate::render::{self, PromptTexts};

/// Roughly what a record and its index entries take on disk, without its text.
pub const RECORD_BYTES: usize = 256;

/// The store, and the rest of the host's state that outlives a broker.
pub struct HostWorld {
    pub store: Store,
    pub settings: Arc<Settings>,
    /// The exporter survives a failure of the store. Otherwise a full disk would make it send the
    /// same rows for ever.
    pub exporter: Option<ExporterHandle>,
    pub scanner: Scanner,
    pub mirrors: Mirrors,
    /// The time of the current input.
    pub now: Time,
    /// The result of screening the current call, if that arrived with the call.
    pub screening_result: Option<std::result::Result<ScreeningResult, recado_screening::Error>>,
    /// The details of the landing that the current input asks for.
    pub landing_details: LandingDetails,
    /// What the note about the current denial adds: the operator's reason.
    pub denial_reason: Option<String>,
    pub prompts: PromptTexts,
    /// Roughly how many bytes the current input has added to the store.
    pub bytes_added: usize,
    /// The effects that the engine carries out. They wait for the end of the broker's step, because
    /// rendering them needs to read the broker.
    deferred: Vec<Effect<'static>>,
    /// The store's first error in this transaction. Core cannot be interrupted, so it carries on,
    /// and the whole transaction is rolled back afterwards.
    first_error: Option<Error>,
}

impl HostWorld {
    pub fn new(store: Store, settings: Arc<Settings>, scanner: Scanner) -> Self {
        Self {
            store,
            settings,
            exporter: None,
            scanner,
            mirrors: Mirrors::default(),
            now: Time::default(),
            screening_result: None,
            landing_details: LandingDetails::default(),
            denial_reason: None,
            prompts: PromptTexts::new(),
            bytes_added: 0,
            deferred: Vec::new(),
            first_error: None,
        }
    }

    /// Replaces the settings, and returns the old ones.
    pub fn configure(&mut self, settings: Arc<Settings>) -> Arc<Settings> {
        self.scanner.configure(&settings.scanner);
        std::mem::replace(&mut self.settings, settings)
    }

    /// Takes the deferred effects of the step that has just ended. Fails if the store failed during
    /// it.
    pub fn take_deferred(&mut self) -> Result<Vec<Effect<'static>>> {
        let deferred = std::mem::take(&mut self.deferred);
        self.check().map(|()| deferred)
    }

    /// Fails if the store has failed, so that a failed lookup is not mistaken for one that found
    /// nothing.
    pub fn check(&mut self) -> Result<()> {
        self.first_error.take().map_or(Ok(()), Err)
    }

    /// Rolls the transaction back, and forgets everything that depended on it or on a link.
    pub fn roll_back(&mut self) -> Result<()> {
        (self.deferred, self.first_error) = (Vec::new(), None);
        self.mirrors.unlink_all();
        self.store.roll_back()
    }

    /// Runs a query or a write for core. On an error it records that, and returns a default.
    fn try_store<T: Default>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> T {
        // After an error SQLite may have ended the transaction, and a further write would commit on
        // its own.
        if self.first_error.is_some() {
            return T::default();
        }
        work(self).map_err(|error| self.first_error = Some(error)).unwrap_or_default()
    }

    /// Stores a message with its body, and returns the bytes that it takes in a result.
    fn add_message(&self, envelope: &Envelope, body: Body<'_>) -> Result<u32> {
        if let Body::Call(_, Call::Delegate(delegation)) | Body::Again(Call::Delegate(delegation)) =
            body
        {
            launch::plan_delegate(self, envelope, delegation)?;
        }
        let rendered;
        let (call, text, details) = match body {
            Body::Call(id, call) => {
                let (snippet, failure) = match &self.screening_result {
                    Some(Ok(screening_result)) => (screening_result.suspect_part(), None),
                    Some(Err(error)) => (None, Some(error.to_string())),
                    None => (None, None),
                };
                let screening_result = self.screening_result.iter().flatten().next();
                let secret = screening_result.and_then(|it| render::secrets(&it.secrets, &[], &[]));
                (Some(id), call.text().1, Details { snippet, secret, failure, ..Details::of(call) })
            }
            Body::Bare(id, call) => (Some(id), "", Details::of(call)),
            Body::Again(_) => return self.store.readdress(envelope).map(|()| envelope.size),
            Body::Note(note) => {
                let is_denial =
                    matches!(note, Note::NotSent(_, Cause::Operator) | Note::Landing(..));
                let reason = self.denial_reason.as_deref().filter(|_| is_denial);
                rendered = render::note(&self.store, note)? + reason.unwrap_or_default();
                (None, rendered.as_str(), Details::default())
            }
        };
        self.store.add_message(envelope, call, text, &details)?;
        // What a delivered branch changes is added once git has been asked.
        let has_branch = self.delivered_branch(envelope)?.is_some();
        let delivery = if has_branch { DELIVERY_BYTES } else { 0 };
        let may_be_marked = call.is_some()
            && (self.screening_result.is_none()
                || details.snippet.is_some()
                || has_branch
                || envelope.files);
        let marks = if may_be_marked { render::marks_size(envelope.files, has_branch) } else { 0 };
        Ok(render::size(text, &details).saturating_add(delivery + marks))
    }

    /// A delegate that works on a copy of its asker's repository is in its asker's project.
    fn project_of(&self, id: SessionId) -> Result<Option<Digest>> {
        let Some(session) = self.store.session(id)? else { return Ok(None) };
        let details = self.store.session_details(id)?;
        if let Some(asker) = session.parent.filter(|_| details.work.origin.is_some()) {
            return self.project_of(asker);
        }
        Ok(details.repository.map(|path| Digest::of([&*session.machine.0.to_string(), &path])))
    }

    /// The delegation whose branch a message delivers, if it delivers one.
    pub fn delivered_branch(&self, envelope: &Envelope) -> Result<Option<Exchange>> {
        let (Kind::Deliver, Some(id)) = (envelope.kind, envelope.exchange) else { return Ok(None) };
        let exchange = self.store.exchange(id)?;
        let has_branch =
            !exchange.request && self.store.session_details(exchange.worker)?.branch.is_some();
        Ok(has_branch.then_some(exchange))
    }
}

impl World for HostWorld {
    fn apply(&mut self, effect: Effect<'_>) {
        match effect {
            Effect::Store(Record::Landing(landing)) => {
                self.try_store(|it| it.store.put_landing(&landing, &it.landing_details))
            }
            Effect::Store(record) => self.try_store(|it| it.store.put(&record)),
            Effect::ForgetSession(id) => self.try_store(|it| it.store.forget_session(id)),
            Effect::ForgetExchange(id) => self.try_store(|it| it.store.forget_exchange(id)),
            Effect::ForgetContact(from, to) => {
                self.try_store(|it| it.store.forget_contact(from, to))
            }
            Effect::ReserveIds(next) => self.try_store(|it| it.store.reserve_ids(next)),
            Effect::Trust(from, to) => self.try_store(|it| it.store.trust(from, to)),
            Effect::Allow(brief, hold) => self.try_store(|it| it.store.allow(brief, hold)),
            Effect::Row(row) => {
                let text = self.try_store(|it| {
                    let entry = render::entry(&it.store, &it.prompts, it.now, row)?;
                    it.store.add_entry(&entry).map(|()| entry.text.map_or(0, |text| text.len()))
                });
                self.bytes_added += RECORD_BYTES + text;
            }
            other => self.deferred.extend(other.into_static()),
        }
    }

    fn store_body(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        let size = self.try_store(|it| it.add_message(envelope, body));
        self.bytes_added += RECORD_BYTES + size as usize;
        size
    }

    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope> {
        self.try_store(|it| it.store.receipt(from, call))
    }

    fn receipt_for(&mut self, from: Party, call: CallId, to: SessionId) -> Option<Envelope> {
        self.try_store(|it| it.store.receipt_for(from, call, to))
    }

    fn project(&mut self, id: SessionId) -> Option<Digest> {
        self.try_store(|it| it.project_of(id))
    }

    fn work_state(&mut self, exchange: &Exchange) -> WorkState {
        let state = self.try_store(|it| work_state(&it.store, exchange.worker).map(Some));
        state.unwrap_or(WorkState::Unmerged)
    }

    fn call_of(&mut self, id: MessageId) -> Option<CallId> {
        self.try_store(|it| it.store.call_of(id))
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.try_store(|it| it.store.envelope(id))
    }

    fn stopped_on_peer(&mut self, to: SessionId, after: MessageId) -> Option<Envelope> {
        self.try_store(|it| it.store.stopped_on_peer(to, after))
    }

    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool {
        self.try_store(|it| it.store.wrote(from, to, since, digest))
    }

    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session> {
        self.try_store(|it| it.store.archived(lookup))
    }

    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange> {
        self.try_store(|it| it.store.finished(id, party))
    }

    fn landing_of_call(&mut self, from: Party, call: CallId) -> Option<LandingId> {
        self.try_store(|it| it.store.landing_of_call(from, call))
    }

    fn trusts(&mut self, from: Party, to: SessionId) -> bool {
        self.try_store(|it| it.store.trusts(from, to))
    }

    fn is_full(&mut self) -> bool {
        self.store.is_full()
    }

    fn allows(&mut self, asker: SessionId, hold: Hold, machine: MachineId, subject: &str) -> bool {
        self.try_store(|it| it.store.allows(asker, hold, machine, subject))
    }

    fn operator_started_in(&mut self, machine: MachineId, folder: &str) -> bool {
        self.try_store(|it| it.store.operator_started_in(machine, folder))
    }

    fn agent(
        &mut self,
        asker: SessionId,
        name: Option<&str>,
        machine: MachineId,
    ) -> Option<AgentRange> {
        let own = self.try_store(|it| it.store.session_details(asker)).agent;
        let profile = |name| self.settings.agent(name).map(|(_, profile)| profile);
        Some(profile(name.unwrap_or(&own))?.access_range(profile(&own), machine))
    }
}

#[cfg(test)]
mod tests {
    use recado_config::{Runtime, ScannerSettings};
    use recado_core::{Machine, MachineRole, Record};
    use recado_ipc::home::Home;
    use recado_proptests::{WorldUnderTest, check_world};

    use super::*;

    impl WorldUnderTest for HostWorld {
        fn set_machines(&mut self, machines: &[Machine]) {
            for Machine { id, name, role, .. } in machines {
                let (store, name) = (&mut self.store, name.as_str());
                let assigned = match role {
                    MachineRole::Guest => store.machine_id(name),
                    MachineRole::Far => store.far_id(name),
                    MachineRole::Near => store.near_id(name, name),
                };
                assert_eq!(assigned.unwrap(), *id);
            }
        }

        fn begin_step(&mut self, now: Time) {
            self.now = now;
        }

        fn end_step(&mut self) {
            self.take_deferred().unwrap();
        }

        fn live_records(&mut self) -> Vec<Record> {
            self.store.live_records().unwrap()
        }
    }

    #[test]
    fn sqlite_answers_as_the_simulated_world_does() {
        let (folder, mut count) = (tempfile::TempDir::new().unwrap(), 0);
        check_world(0..8, || {
            count += 1;
            let store = Store::open(&folder.path().join(format!("{count}.db"))).unwrap();
            // One open transaction spares a sync for each step.
            store.begin().unwrap();
            let off = ScannerSettings { runtime: Runtime::Off, ..Default::default() };
            let scanner = Scanner::start(Home::of_user(folder.path()), Arc::default(), off);
            HostWorld::new(store, Arc::default(), scanner)
        });
    }
}
