//! The operator's `archive`, and what ends with an archived session.

use std::collections::BTreeSet;

use recado_core::wire::{HostToGuest, Order};
use recado_core::{ExchangeId, Input, Life, MachineId, SessionId};
use serde_json::Value;

use super::Engine;
use super::commands::Met;
use crate::store::Result;

impl Engine<'_> {
    /// Gives the session's row with the `delegations` that have ended. With `dry_run` it changes
    /// nothing, and gives those that would end.
    pub(super) fn archive(&mut self, address: &str, dry_run: bool) -> Met<Value> {
        let session = self.resolve(address)?;
        let mut exchanges = BTreeSet::new();
        self.broker.ended_by_archiving(session, &mut |id| _ = exchanges.insert(id));
        if !dry_run {
            self.demand(Input::Archive(session))?;
        }
        Ok(self.row_with(session, exchanges)?)
    }

    /// Repeats the order to end a session, which its guest misses if it is away at the time.
    pub(super) fn end_if_archived(&mut self, machine: MachineId, id: SessionId) -> Result<()> {
        // A guest can name any number, and SQLite's are signed.
        let stored = i64::try_from(id.0).ok().map(|_| self.ledger.store.session(id)).transpose()?;
        if stored.flatten().is_some_and(|it| it.machine == machine && it.life == Life::Archived) {
            self.send(machine, &HostToGuest::Order(id, Order::End));
        }
        Ok(())
    }

    fn row_with(&self, session: SessionId, exchanges: BTreeSet<ExchangeId>) -> Result<Value> {
        let describe = |id| self.view().delegation(&self.ledger.store.exchange(id)?);
        let mut row = self.row(session)?;
        if row.is_object() {
            row["delegations"] = exchanges.into_iter().map(describe).collect::<Result<_>>()?;
        }
        Ok(row)
    }
}
