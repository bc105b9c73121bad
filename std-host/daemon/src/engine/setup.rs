//! Passing the settings on to the broker and to the guests.

use std::sync::Arc;

use recado_config::Settings;
use recado_core::wire::HostToGuest;
use recado_core::{Input, Machine, MachineId, MachineRole, Reach, Record, Setup};
use recado_store::{Error, Result};
use recado_sys::clock::now;

use super::Engine;

impl Engine<'_> {
    /// Loads the stored records into a new broker.
    pub(super) fn open_broker(&mut self, records: Vec<Record>) -> Result<()> {
        let setup = Setup { config: self.world.settings.config, machines: &self.machines()? };
        self.world.now = now();
        let opened = self.broker.open(self.world.now, setup, records, self.world);
        opened.map_err(|refusal| {
            Error::ToSqlConversionFailure(format!("its records do not fit: {refusal:?}").into())
        })?;
        self.pending.watchers.mark_dirty();
        self.clean_spool()?;
        self.run_effects(None)
    }

    pub(super) fn apply_settings(&mut self, settings: Arc<Settings>) -> Result<()> {
        let before = self.world.configure(settings);
        let is_gone = |name: &&String| !self.world.settings.machines.contains_key(*name);
        for name in before.machines.keys().filter(is_gone).collect::<Vec<_>>() {
            self.stop_starting(name);
        }
        self.configure_broker()?;
        for machine in self.links.keys().copied().collect::<Vec<_>>() {
            self.send_settings(machine);
        }
        Ok(())
    }

    /// Gives the broker the current settings, machines and hosts.
    pub(super) fn configure_broker(&mut self) -> Result<()> {
        let setup = Setup { config: self.world.settings.config, machines: &self.machines()? };
        self.apply_input(Input::Configure(setup))?;
        self.close_removed_hosts();
        Ok(())
    }

    /// Sends a guest the profiles that it may have.
    pub(super) fn send_settings(&mut self, machine: MachineId) {
        let agents = &self.world.settings.agents;
        let name = self.world.store.machine_name(machine);
        let agents =
            agents.iter().filter_map(|(key, it)| Some((key.clone(), it.for_machine(name)?)));
        let settings = recado_profile::GuestSettings { agents: agents.collect() };
        self.send_to_guest(
            machine,
            &HostToGuest::Settings(&serde_json::to_string(&settings).unwrap_or_default()),
        );
    }

    /// The machines in the settings, followed by the other hosts. The settings have already checked
    /// their names and their number.
    pub(super) fn machines(&mut self) -> Result<Vec<Machine>> {
        let (settings, store) = (&self.world.settings, &mut self.world.store);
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
                role: MachineRole::Guest,
                reach,
                startable: !machine.start.is_empty(),
            });
        }
        self.add_hosts(&mut machines)?;
        Ok(machines)
    }
}
