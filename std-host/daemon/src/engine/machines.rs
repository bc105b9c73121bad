//! Starting machines, and recording the VMs that were rejected.

use recado_core::{Connection, Decision, Input, Life, MachineId, Party};
use recado_store::{Entry, Result};
use recado_sys::clock::now;

use super::Engine;
use crate::machines::UnknownVms;

impl Engine<'_> {
    pub(super) fn start_machine(&mut self, id: MachineId) {
        let name = self.world.store.machine_name(id);
        if let Some(machine) = self.world.settings.machines.get(name).cloned() {
            let name = name.to_owned();
            self.after_commit.run(|services| services.starter.start(name, machine));
        }
    }

    /// Stops waiting for a machine to start, because it has connected or was removed.
    pub(super) fn stop_starting(&mut self, name: &str) {
        let name = name.to_owned();
        self.after_commit.run(|services| services.starter.done(name));
    }

    pub(super) fn start_failed(&mut self, name: &str, cause: &str) -> Result<()> {
        let starting = |&id: &MachineId| self.broker.connection(id) == Connection::Starting;
        let Some(machine) = self.broker.machine_named(name).ok().filter(starting) else {
            return Ok(());
        };
        tracing::warn!("{}", recado_text::printable_line(cause));
        let on_machine = self.broker.sessions().filter(|it| it.machine == machine);
        for session in on_machine.filter(|it| it.life == Life::Starting) {
            self.world
                .store
                .update_session_details(session.id, |it| it.not_started = Some(cause.to_owned()))?;
        }
        self.apply_input(Input::StartFailed(machine, cause))
    }

    pub(super) fn record_unknown_vms(&mut self, unknown_vms: &UnknownVms) -> Result<()> {
        let (from, text) = match unknown_vms {
            UnknownVms::One(cid) => (
                format!("vsock:{cid}"),
                format!(
                    "a VM was turned away; to let it in, add a machine with listen = \"vsock:{cid}\""
                ),
            ),
            UnknownVms::Many(count, cids) => {
                let cids: Vec<_> = cids.iter().map(|cid| format!("vsock:{cid}")).collect();
                let text =
                    format!("{count} more connections were turned away: {}", cids.join(", "));
                ("vsock".to_owned(), text)
            }
        };
        let store = &self.world.store;
        store.add_entry(&Entry {
            from_name: from.clone(),
            machine: from,
            reason: Some("no machine has this context id".to_owned()),
            text: Some(text),
            ..store.entry(now(), "machine", Decision::Refused, Party::Recado, MachineId::LOCAL)?
        })
    }
}
