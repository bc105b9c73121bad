//! The engine's part in forwarding the timeline: it starts and wakes the exporter, and stores its
//! cursor.

use recado_core::{Decision, MachineId, Party};
use recado_store::{AUDIT_KIND, Entry, Result};
use recado_sys::clock::now;

use super::{Engine, Event};
use crate::audit::{ExporterHandle, Forwarded, Rejection};

impl Engine<'_> {
    /// Starts, replaces or stops the exporter to match the settings, and wakes it if rows are
    /// waiting.
    pub(super) fn drive_exporter(&mut self) -> Result<()> {
        let Some(settings) = &self.world.settings.audit else {
            self.world.exporter = None;
            return Ok(());
        };
        let cursor = self.world.store.forwarded()?;
        self.world.exporter.take_if(|running| running.settings != *settings);
        let exporter = self.world.exporter.get_or_insert_with(|| {
            let engine = self.services.engine.clone();
            let report = move |forwarded| engine.send(Event::Forwarded(forwarded));
            ExporterHandle::start(settings.clone(), self.services.store.clone(), cursor, report)
        });
        if self.world.store.last_seq()? > cursor {
            let wakeup = exporter.wakeup();
            self.after_commit.run(move |_| wakeup.wake());
        }
        Ok(())
    }

    /// Advances the cursor, and adds a timeline row if the collector rejected any rows.
    pub(super) fn record_forwarded(&mut self, forwarded: &Forwarded) -> Result<()> {
        let (store, (first, last)) = (&self.world.store, forwarded.rows);
        let Some(Rejection { count, cause }) = &forwarded.rejection else {
            return store.mark_forwarded(last, 0);
        };
        let count = (*count).min(last - first + 1);
        store.mark_forwarded(last, count)?;
        store.add_entry(&Entry {
            reason: Some(format!("the collector: {cause}")),
            text: Some(format!("{count} of the rows {first} to {last} were rejected")),
            ..store.entry(now(), AUDIT_KIND, Decision::Refused, Party::Recado, MachineId::LOCAL)?
        })
    }
}
