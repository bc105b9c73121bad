//! The near end: what it keeps of a far host's listing. All of it is hearsay.

use std::collections::{BTreeMap, HashMap};

use recado_core::limits::{NAME_BYTES, PATH_BYTES, QUESTIONS, TITLE_CHARS};
use recado_core::{ExchangeId, MachineId, MessageId, Name, SessionId};
use recado_shim::excerpt::bounded;

use super::listing::{Change, EXCHANGES, Particulars};
use crate::engine::Engine;
use crate::operator::view;
use crate::store::Result;
use crate::verdicts::Hearsay;

/// Bytes in a title of the most characters.
const TITLE_BYTES: usize = 4 * TITLE_CHARS;

/// What is known of other hosts only while this one runs.
#[derive(Default)]
pub struct Mirrors {
    /// Why a far host cannot be reached.
    problems: HashMap<MachineId, String>,
    /// The version of a connected host's program, by its own word.
    releases: HashMap<MachineId, String>,
    /// Connected far hosts' own exchanges, by their ids there.
    exchanges: BTreeMap<MachineId, BTreeMap<ExchangeId, view::Exchange>>,
}

impl Mirrors {
    pub fn problem(&self, host: MachineId) -> Option<&str> {
        self.problems.get(&host).map(String::as_str)
    }

    pub fn release(&self, host: MachineId) -> Option<&str> {
        self.releases.get(&host).map(String::as_str)
    }

    /// The exchanges of the hosts that this one mirrors, ready to be shown.
    pub fn exchanges(&self) -> impl Iterator<Item = &view::Exchange> {
        self.exchanges.values().flat_map(BTreeMap::values)
    }

    pub(super) fn linked(&mut self, host: MachineId, release: &str) {
        self.retain(|other| other != host);
        self.releases.insert(host, release.to_owned());
    }

    pub(super) fn unlinked(&mut self, host: MachineId) {
        self.releases.remove(&host);
        self.exchanges.remove(&host);
    }

    /// Every link is lost.
    pub fn unlink_all(&mut self) {
        self.releases.clear();
        self.exchanges.clear();
    }

    pub(super) fn failed(&mut self, host: MachineId, cause: &str) {
        self.problems.insert(host, cause.to_owned());
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(MachineId) -> bool) {
        self.problems.retain(|&host, _| is_kept(host));
        self.releases.retain(|&host, _| is_kept(host));
        self.exchanges.retain(|&host, _| is_kept(host));
    }
}

/// A text as it may be shown. An empty one was not screened, and needs no mark.
fn quoted<'t>(hearsay: &Hearsay, text: &'t str) -> &'t str {
    if text.is_empty() { text } else { hearsay.quotable(text) }
}

impl Engine<'_> {
    pub(super) fn take_particulars(
        &mut self,
        stand_in: SessionId,
        json: &str,
        hearsay: &Hearsay,
    ) -> Result<()> {
        let Particulars { title, machine, agent, folder } =
            serde_json::from_str(json).unwrap_or_default();
        let shown = |text: &str, bytes| {
            bounded(if text.is_empty() { text } else { hearsay.listable(text) }, bytes).to_owned()
        };
        let mut added = 0;
        self.ledger.store.amend_dossier(stand_in, |dossier| {
            let before = dossier.clone();
            dossier.title =
                title.map(|title| bounded(quoted(hearsay, &title), TITLE_BYTES).to_owned());
            dossier.machine = machine.map(|machine| shown(&machine, NAME_BYTES));
            dossier.agent = shown(&agent, NAME_BYTES);
            dossier.folder = folder.map(|folder| shown(&folder, PATH_BYTES));
            added = if *dossier == before { 0 } else { json.len() };
        })?;
        self.ledger.added += added;
        Ok(())
    }

    pub(super) fn take_exchange(&mut self, host: MachineId, json: &str, hearsay: &Hearsay) {
        let Ok(Change { id, exchange }) = serde_json::from_str(json) else { return };
        let row = exchange.map(|row| self.as_seen_here(host, id, row, hearsay));
        let shown = self.ledger.mirrors.exchanges.entry(host).or_default();
        shown.remove(&id);
        if let Some(row) = row.filter(|_| shown.len() < EXCHANGES) {
            shown.insert(id, row);
        }
        self.waiting.feed.stir();
    }

    /// Every field is made anew, so none is taken on trust.
    fn as_seen_here(
        &self,
        host: MachineId,
        id: ExchangeId,
        row: view::Exchange,
        hearsay: &Hearsay,
    ) -> view::Exchange {
        let host_name = self.ledger.store.machine_name(host);
        let quoted = |text: &str| quoted(hearsay, text).to_owned();
        let party = |party: view::Party| {
            let original = party.id.and_then(|id| id.parse().ok());
            let stand_in = original.and_then(|id| self.broker.by_original(host, id));
            let name = party.name.parse::<Name>().ok();
            view::Party {
                id: stand_in.map(|session| session.id.to_string()),
                name: format!("{}@{host_name}", name.as_ref().map_or("unknown", Name::as_str)),
                machine: host_name.to_owned(),
            }
        };
        let questions = row.questions.iter().take(QUESTIONS).filter_map(|question| {
            let id = question.id.parse::<MessageId>().ok()?.to_string();
            Some(view::Question { id, text: quoted(&question.text), asked: question.asked })
        });
        view::Exchange {
            id: id.to_string(),
            title: quoted(&row.title),
            request: row.request,
            status: row.status,
            questions: questions.collect(),
            asker: party(row.asker),
            worker: party(row.worker),
            host: Some(host_name.to_owned()),
            read_only: true,
            branch: row.branch.map(|branch| hearsay.listable(&branch).to_owned()),
            last: quoted(&row.last),
            since: row.since,
        }
    }
}
