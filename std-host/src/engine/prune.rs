//! Pruning by `keep`: the store's history, and the files that landed with it.

use std::convert::Infallible;
use std::time::Duration;

use recado_core::wire::{HostToGuest, Order};
use recado_core::{Envelope, Party};
use recado_shim::os::now;
use serde_json::{Value, json};

use super::{Engine, Handle};
use crate::operator::{Command, Response};
use crate::store::Result;
use crate::wording;

/// How long after its start the host first prunes by itself, and how often from then on.
const FIRST: Duration = Duration::from_secs(60);
const EVERY: Duration = Duration::from_secs(60 * 60);

impl Engine<'_> {
    /// Prunes for one round, and gives the counts.
    pub(super) fn prune(&mut self) -> Result<Value> {
        let store = &self.ledger.store;
        let has_files = |it: &Envelope| it.files || wording::may_overflow(it);
        // Only the message says which files to remove, so it waits until their machine is there.
        let awaits_machine = |it: &Envelope| {
            let machine = store.locate(it.to)?.1;
            Ok(has_files(it)
                && self.broker.machines().any(|it| it.id == machine)
                && !self.links.contains_key(&machine))
        };
        // What is still to be forwarded stays, and so do the messages that its text is read from.
        let owed = if self.ledger.settings.audit.is_some() { store.owed_since()? } else { None };
        let cutoff = now() - self.ledger.settings.keep;
        let pruned = store.prune(owed.map_or(cutoff, |owed| owed.min(cutoff)), awaits_machine)?;
        for envelope in pruned.messages.iter().filter(|it| has_files(it)) {
            if let Party::Session(to) = envelope.to {
                let machine = self.ledger.store.locate(envelope.to)?.1;
                self.send(machine, &HostToGuest::Order(to, Order::Discard(envelope.id)));
            }
        }
        let mut counts = json!({ "rows": pruned.rows, "exchanges": pruned.exchanges, "messages": pruned.messages.len() });
        if let pages @ 1.. = self.ledger.store.shrink()? {
            counts["pages"] = pages.into();
        }
        Ok(counts)
    }
}

impl Handle {
    /// Prunes until nothing is left to, with other work between the rounds. Gives the sums.
    pub(super) async fn prune(&self) -> Response {
        let mut sums = json!({});
        loop {
            let round = self.ask(Command::Prune).await?;
            let mut removed = 0;
            for (what, count) in round.as_object().into_iter().flatten() {
                let count = count.as_u64().unwrap_or(0);
                sums[what] = json!(sums[what].as_u64().unwrap_or(0) + count);
                removed += count;
            }
            if removed == 0 {
                return Ok(sums);
            }
        }
    }

    /// Prunes now and then, for ever.
    pub async fn keep_pruning(self) -> Infallible {
        tokio::time::sleep(FIRST).await;
        loop {
            if let Err(failure) = self.prune().await {
                tracing::warn!("cannot prune: {failure}");
            }
            tokio::time::sleep(EVERY).await;
        }
    }
}
