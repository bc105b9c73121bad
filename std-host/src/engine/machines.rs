//! Machines, as the engine sees them: starting one, listing them, and those that were turned away.

use recado_core::{Connection, Decision, Input, Life, MachineId, Party};
use recado_shim::os::now;
use serde_json::{Value, json};

use super::Engine;
use super::actions::Action;
use crate::machines::{Link, Strangers};
use crate::store::{Entry, Result};

impl Engine<'_> {
    pub(super) fn start_machine(&mut self, id: MachineId) {
        let name = self.ledger.store.machine_name(id);
        let machine = self.ledger.settings.machines.get(name).cloned();
        self.actions.extend(machine.map(|machine| Action::Start(name.to_owned(), machine)));
    }

    pub(super) fn start_failed(&mut self, name: &str, cause: &str) -> Result<()> {
        let starting = |&id: &MachineId| self.broker.connection(id) == Connection::Starting;
        let Some(machine) = self.broker.machine_named(name).ok().filter(starting) else {
            return Ok(());
        };
        tracing::warn!("{}", recado_shim::printable_line(cause));
        let waiting = self.broker.sessions().filter(|it| it.machine == machine);
        for session in waiting.filter(|it| it.life == Life::Starting) {
            self.ledger
                .store
                .amend_dossier(session.id, |it| it.not_started = Some(cause.to_owned()))?;
        }
        self.tell(Input::StartFailed(machine, cause))
    }

    /// The rows of `recado machines`.
    pub(super) fn machine_rows(&self) -> Value {
        let rows = self.broker.machines().chain(self.broker.hosts()).map(|machine| {
            let mut row = self.view().machine(machine);
            row["version"] = json!(self.links.get(&machine.id).map(Link::release));
            row
        });
        rows.collect()
    }

    pub(super) fn record_strangers(&mut self, strangers: &Strangers) -> Result<()> {
        let (from, text) = match strangers {
            Strangers::One(cid) => (
                format!("vsock:{cid}"),
                format!(
                    "a VM was turned away; to let it in, add a machine with listen = \"vsock:{cid}\""
                ),
            ),
            Strangers::Flood(count, cids) => {
                let cids: Vec<_> = cids.iter().map(|cid| format!("vsock:{cid}")).collect();
                let text =
                    format!("{count} more connections were turned away: {}", cids.join(", "));
                ("vsock".to_owned(), text)
            }
        };
        let store = &self.ledger.store;
        store.add_entry(&Entry {
            from_name: from.clone(),
            machine: from,
            reason: Some("no machine has this context id".to_owned()),
            text: Some(text),
            ..store.entry(now(), "machine", Decision::Refused, Party::Recado, MachineId::LOCAL)?
        })
    }
}
