//! What a near host keeps of a far host's listing. None of it is trusted.

use recado_core::limits::{NAME_BYTES, PATH_BYTES, QUESTIONS, TITLE_CHARS};
use recado_core::{ExchangeId, MachineId, MessageId, Name, SessionId};
use recado_store::Result;
use recado_text::excerpt::bounded;

use super::listing::{ExchangeChange, LISTED_EXCHANGES, ListedDetails};
use crate::engine::Engine;
use crate::screening::ClearedStrings;

/// The most bytes that a title of the greatest allowed length can take in UTF-8.
const TITLE_BYTES: usize = 4 * TITLE_CHARS;

/// Returns a text if it passed screening. An empty text is never screened, so it is returned as it
/// is.
fn cleared_text<'t>(cleared: &ClearedStrings, text: &'t str) -> &'t str {
    if text.is_empty() { text } else { cleared.text_or_withheld(text) }
}

impl Engine<'_> {
    /// Stores the details of a proxy session, bounded and screened.
    pub(super) fn store_listed_details(
        &mut self,
        proxy: SessionId,
        json: &str,
        cleared: &ClearedStrings,
    ) -> Result<()> {
        let ListedDetails { title, machine, agent, folder } =
            serde_json::from_str(json).unwrap_or_default();
        let shown = |text: &str, bytes| {
            bounded(if text.is_empty() { text } else { cleared.line_or_withheld(text) }, bytes)
                .to_owned()
        };
        let mut added = 0;
        self.world.store.update_session_details(proxy, |details| {
            let before = details.clone();
            details.title =
                title.map(|title| bounded(cleared_text(cleared, &title), TITLE_BYTES).to_owned());
            details.machine = machine.map(|machine| shown(&machine, NAME_BYTES));
            details.agent = shown(&agent, NAME_BYTES);
            details.folder = folder.map(|folder| shown(&folder, PATH_BYTES));
            added = if *details == before { 0 } else { json.len() };
        })?;
        self.world.bytes_added += added;
        Ok(())
    }

    /// Applies one [`ExchangeChange`] from a far host.
    pub(super) fn store_mirrored_exchange(
        &mut self,
        host: MachineId,
        json: &str,
        cleared: &ClearedStrings,
    ) {
        let Ok(ExchangeChange { id, exchange }) = serde_json::from_str(json) else { return };
        let row = exchange.map(|row| self.sanitise_exchange(host, id, row, cleared));
        let mirrored = self.world.mirrors.exchanges_of(host);
        mirrored.remove(&id);
        if let Some(row) = row.filter(|_| mirrored.len() < LISTED_EXCHANGES) {
            mirrored.insert(id, row);
        }
        self.pending.watchers.mark_dirty();
    }

    /// Rebuilds a far host's exchange field by field, so that nothing in it is taken on trust.
    fn sanitise_exchange(
        &self,
        host: MachineId,
        id: ExchangeId,
        row: recado_api::Exchange,
        cleared: &ClearedStrings,
    ) -> recado_api::Exchange {
        let host_name = self.world.store.machine_name(host);
        let screened = |text: &str| cleared_text(cleared, text).to_owned();
        let party = |party: recado_api::Party| {
            let remote_id = party.id.and_then(|id| id.parse().ok());
            let proxy = remote_id.and_then(|id| self.broker.proxy_of(host, id));
            let name = party.name.parse::<Name>().ok();
            recado_api::Party {
                id: proxy.map(|session| session.id.to_string()),
                name: format!("{}@{host_name}", name.as_ref().map_or("unknown", Name::as_str)),
                machine: host_name.to_owned(),
            }
        };
        let questions = row.questions.iter().take(QUESTIONS).filter_map(|question| {
            let id = question.id.parse::<MessageId>().ok()?.to_string();
            Some(recado_api::Question { id, text: screened(&question.text), asked: question.asked })
        });
        recado_api::Exchange {
            id: id.to_string(),
            title: screened(&row.title),
            request: row.request,
            status: row.status,
            questions: questions.collect(),
            asker: party(row.asker),
            worker: party(row.worker),
            host: Some(host_name.to_owned()),
            read_only: true,
            branch: row.branch.map(|branch| cleared.line_or_withheld(&branch).to_owned()),
            changed: row.changed,
            landed: row.landed,
            after: Vec::new(),
            last: screened(&row.last),
            since: row.since,
        }
    }
}
