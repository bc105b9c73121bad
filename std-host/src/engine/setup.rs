//! The settings, as core and guests need them.

use std::sync::Arc;

use recado_core::wire::HostToGuest;
use recado_core::{Input, Machine, MachineId, Reach, Record, Role, Setup};
use recado_shim::os::now;
use recado_shim::{guest, secrets};

use super::Engine;
use super::actions::Action;
use crate::settings::Settings;
use crate::store::{Error, Result};

impl Engine<'_> {
    pub(super) fn open(&mut self, records: Vec<Record>) -> Result<()> {
        let setup = Setup { config: self.ledger.settings.config, machines: &self.machines()? };
        self.ledger.now = now();
        let opened = self.broker.open(self.ledger.now, setup, records, self.ledger);
        opened.map_err(|refusal| {
            Error::ToSqlConversionFailure(format!("its records do not fit: {refusal:?}").into())
        })?;
        self.waiting.feed.stir();
        self.sweep_spool()?;
        self.take_effects(None)
    }

    pub(super) fn configure(&mut self, settings: Arc<Settings>) -> Result<()> {
        let before = self.ledger.configure(settings);
        let is_gone = |name: &&String| !self.ledger.settings.machines.contains_key(*name);
        self.actions.extend(before.machines.keys().filter(is_gone).cloned().map(Action::Started));
        self.set_up()?;
        for machine in self.links.keys().copied().collect::<Vec<_>>() {
            self.send_settings(machine);
        }
        Ok(())
    }

    /// Gives the broker the settings, machines and hosts as they now are.
    pub(super) fn set_up(&mut self) -> Result<()> {
        let setup = Setup { config: self.ledger.settings.config, machines: &self.machines()? };
        self.tell(Input::Configure(setup))?;
        self.drop_hosts();
        Ok(())
    }

    pub(super) fn send_settings(&mut self, machine: MachineId) {
        let Settings { agents, worktree_setup, .. } = &*self.ledger.settings;
        let name = self.ledger.store.machine_name(machine);
        let agents = agents.iter().filter_map(|(key, it)| Some((key.clone(), it.shown_to(name)?)));
        let shown = |word: &String| match machine {
            MachineId::LOCAL => word.clone(),
            _ => secrets::mask(word).into(),
        };
        let worktree_setup = worktree_setup.iter().map(shown).collect();
        let settings = guest::Settings { agents: agents.collect(), worktree_setup };
        self.send(
            machine,
            &HostToGuest::Settings(&serde_json::to_string(&settings).unwrap_or_default()),
        );
    }

    /// The machines of the settings, which have checked their names and their number; then hosts.
    pub(super) fn machines(&mut self) -> Result<Vec<Machine>> {
        let (settings, store) = (&self.ledger.settings, &mut self.ledger.store);
        let mut machines = Vec::new();
        for (name, machine) in &settings.machines {
            let Ok(parsed) = name.parse() else { continue };
            let named = machine.reach.as_ref().map(|names| {
                let known = settings.machines.keys().filter(|name| names.contains(name));
                known.map(|name| store.machine_id(name)).collect::<Result<_>>()
            });
            let reach = named.transpose()?.map_or(Reach::All, Reach::Only);
            machines.push(Machine {
                id: store.machine_id(name)?,
                name: parsed,
                role: Role::Guest,
                reach,
                startable: !machine.start.is_empty(),
            });
        }
        self.add_hosts(&mut machines)?;
        Ok(machines)
    }
}
