//! Pruning by `keep`: the store's history, and the files that landed with it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use recado_core::{Envelope, MessageId, Party, Time};
use recado_shim::os::now;
use serde_json::{Value, json};

use super::actions::Action;
use super::ledger::Ledger;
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
        let pruned = self.ledger.store.prune(self.cutoff()?, |it| self.awaits_machine(it))?;
        let mut litter = BTreeMap::<_, Vec<_>>::new();
        for envelope in pruned.messages.iter().filter(|it| has_files(it)) {
            if envelope.awaits_late_decision() {
                self.actions.push(Action::Discard(envelope.id));
            }
            if let Party::Session(to) = envelope.to
                && let Some(machine) = self.ledger.store.add_litter(envelope.id, to)?
            {
                litter.entry(machine).or_default().push((envelope.id, to));
            }
        }
        for (machine, messages) in litter {
            self.order_discards(machine, messages)?;
        }
        let mut counts = json!({ "rows": pruned.rows, "exchanges": pruned.exchanges, "messages": pruned.messages.len() });
        if let pages @ 1.. = self.ledger.store.shrink()? {
            counts["pages"] = pages.into();
        }
        Ok(counts)
    }

    /// Counts one page of what pruning would remove.
    pub(super) fn check_prune(&self, after: Option<MessageId>) -> Result<Value> {
        let (store, cutoff) = (&self.ledger.store, self.cutoff()?);
        let (rows, exchanges) =
            if after.is_none() { store.count_prunable(cutoff)? } else { (0, 0) };
        let (old, next) = store.prunable_messages(cutoff, after)?;
        let going = old.iter().map(|it| self.awaits_machine(it).map(|stays| u64::from(!stays)));
        let messages = going.sum::<Result<u64>>()?;
        Ok(json!({ "rows": rows, "exchanges": exchanges, "messages": messages, "next": next }))
    }

    /// What was over before this time may go.
    pub(super) fn cutoff(&self) -> Result<Time> {
        let Ledger { store, settings, .. } = &*self.ledger;
        // What is still to be forwarded stays, and so do the messages that its text is read from.
        let owed = if settings.audit.is_some() { store.owed_since()? } else { None };
        let cutoff = now() - settings.keep;
        Ok(owed.map_or(cutoff, |owed| owed.min(cutoff)))
    }

    /// A message with files is pruned together with those, so it waits until their machine is there.
    fn awaits_machine(&self, message: &Envelope) -> Result<bool> {
        let machine = self.ledger.store.locate(message.to)?.1;
        Ok(has_files(message)
            && self.broker.machines().any(|it| it.id == machine)
            && !self.links.contains_key(&machine))
    }
}

/// Whether a message may have left something in its recipient's inbox.
pub fn has_files(message: &Envelope) -> bool {
    message.files || wording::may_overflow(message)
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
