//! Pruning: removing history that is older than `keep` from the store, with the files that came
//! with it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use recado_api::{Failure, PrunablePage, Pruned, request};
use recado_core::{Envelope, Party, Time};
use recado_store::Result;
use recado_sys::clock::now;

use super::commands::CommandResult;
use super::world::HostWorld;
use super::{Engine, Handle};
use crate::render;

/// How long after its start the host first prunes by itself, and how often it does so afterwards.
const FIRST_PRUNE_DELAY: Duration = Duration::from_secs(60);
const PRUNE_INTERVAL: Duration = Duration::from_secs(60 * 60);

impl Engine<'_> {
    /// Prunes one batch, and returns how much that removed.
    pub(super) fn prune(&mut self, _: &request::Prune) -> CommandResult<Pruned> {
        let pruned = self.world.store.prune(self.cutoff()?, |it| self.awaits_machine(it))?;
        let mut pending_deletes = BTreeMap::<_, Vec<_>>::new();
        for envelope in pruned.messages.iter().filter(|it| has_files(it)) {
            if envelope.awaits_late_decision() {
                self.drop_from_spool(envelope.id);
            }
            if let Party::Session(to) = envelope.to
                && let Some(machine) = self.world.store.add_pending_delete(envelope.id, to)?
            {
                pending_deletes.entry(machine).or_default().push((envelope.id, to));
            }
        }
        for (machine, messages) in pending_deletes {
            self.order_discards(machine, messages)?;
        }
        Ok(Pruned {
            rows: pruned.rows as u64,
            exchanges: pruned.exchanges as u64,
            messages: pruned.messages.len() as u64,
            pages: self.world.store.shrink()?,
        })
    }

    /// Counts one page of what pruning would remove.
    pub(super) fn check_prune(
        &mut self,
        &request::CheckPrune { after }: &request::CheckPrune,
    ) -> CommandResult<PrunablePage> {
        let (store, cutoff) = (&self.world.store, self.cutoff()?);
        let (rows, exchanges) =
            if after.is_none() { store.count_prunable(cutoff)? } else { (0, 0) };
        let (old, next) = store.prunable_messages(cutoff, after)?;
        let removable = old.iter().map(|it| self.awaits_machine(it).map(|stays| u64::from(!stays)));
        let messages = removable.sum::<Result<u64>>()?;
        Ok(PrunablePage { counts: Pruned { rows, exchanges, messages, pages: 0 }, next })
    }

    /// Whatever was finished before this time may be pruned.
    pub(super) fn cutoff(&self) -> Result<Time> {
        let HostWorld { store, settings, .. } = &*self.world;
        // Rows that have yet to be forwarded stay, and so do the messages that their text is read
        // from.
        let unforwarded =
            if settings.audit.is_some() { store.oldest_unforwarded_time()? } else { None };
        let cutoff = now() - settings.keep;
        Ok(unforwarded.map_or(cutoff, |unforwarded| unforwarded.min(cutoff)))
    }

    /// Whether pruning a message has to wait for its recipient's machine to connect. A message and
    /// its files are removed together.
    fn awaits_machine(&self, message: &Envelope) -> Result<bool> {
        let machine = self.world.store.locate(message.to)?.1;
        Ok(has_files(message)
            && self.broker.machines().any(|it| it.id == machine)
            && !self.links.contains_key(&machine))
    }
}

/// Whether a message may have left files in its recipient's inbox.
pub fn has_files(message: &Envelope) -> bool {
    message.files || render::may_overflow(message)
}

impl Handle {
    /// Prunes in batches until nothing is left, so that the engine can do other work in between.
    pub(super) async fn prune(&self) -> std::result::Result<Pruned, Failure> {
        let mut total = Pruned::default();
        loop {
            let batch = self.call(request::Prune).await?;
            if batch == Pruned::default() {
                return Ok(total);
            }
            total += batch;
        }
    }

    /// Prunes periodically, for ever.
    pub async fn keep_pruning(self) -> Infallible {
        tokio::time::sleep(FIRST_PRUNE_DELAY).await;
        loop {
            if let Err(failure) = self.prune().await {
                tracing::warn!("cannot prune: {failure}");
            }
            tokio::time::sleep(PRUNE_INTERVAL).await;
        }
    }
}
