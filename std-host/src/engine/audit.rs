//! The engine's part in forwarding: starting it, saying that rows wait, and storing its cursor.

use recado_core::{Decision, MachineId, Party};
use recado_shim::os::now;

use super::actions::Action;
use super::{Engine, Event};
use crate::audit::{Forwarded, Forwarder, KIND, Rejection};
use crate::store::{Entry, Result};

impl Engine<'_> {
    /// Keeps the forwarder in step with the settings, and has it woken if rows wait.
    pub(super) fn forward(&mut self) -> Result<()> {
        let Some(settings) = &self.ledger.settings.audit else {
            self.ledger.forwarder = None;
            return Ok(());
        };
        let cursor = self.ledger.store.forwarded()?;
        self.ledger.forwarder.take_if(|running| running.settings != *settings);
        let forwarder = self.ledger.forwarder.get_or_insert_with(|| {
            let engine = self.services.engine.clone();
            let report = move |forwarded| engine.send(Event::Forwarded(forwarded));
            Forwarder::start(settings.clone(), self.services.store.clone(), cursor, report)
        });
        if self.ledger.store.last_seq()? > cursor {
            self.actions.push(Action::Forward(forwarder.bell()));
        }
        Ok(())
    }

    pub(super) fn forwarded(&mut self, forwarded: &Forwarded) -> Result<()> {
        let (store, (first, last)) = (&self.ledger.store, forwarded.rows);
        let Some(Rejection { count, cause }) = &forwarded.rejection else {
            return store.mark_forwarded(last, 0);
        };
        let count = (*count).min(last - first + 1);
        store.mark_forwarded(last, count)?;
        store.add_entry(&Entry {
            reason: Some(format!("the collector: {cause}")),
            text: Some(format!("{count} of the rows {first} to {last} were rejected")),
            ..store.entry(now(), KIND, Decision::Refused, Party::Recado, MachineId::LOCAL)?
        })
    }
}
