//! Passing the settings on to the broker and to the guests.

use std::sync::Arc;

use recado_config::Settings;
use recado_core::wire::HostToGuest;
use recado_core::{Input, Machine, MachineId, MachineRole, Reach, Record, Setup};
use recado_store::{Error, Result};
use recado_sys::clock::now;
use recado_text::secrets;

use super::Engine;

impl Engine<'_> {
    pub(super) fn open(&mut self, records: Vec<Record>) -> Result<()> {
        let setup = Setup { config: self.world.settings.config, machines: &self.machines()? };
        self.world.now = now();
        let opened = self.broker.open(self.world.now, setup, records, self.world);
        opened.map_err(|refusal| {
            Error::ToSqlConversionFailure(format!("its records do not fit: {refusal:?}").into())
        })?;
        self.pending.watchers.mark_dirty();
        self.clean_spool()?;
        self.take_effects(None)
    }

    pub(super) fn configure(&mut self, settings: Arc<Settings>) -> Result<()> {
        let before = self.world.configure(settings);
        let is_gone = |name: &&String| !self.world.settings.machines.contains_key(*name);
        for name in before.machines.keys().filter(is_gone).collect::<Vec<_>>() {
            self.stop_starting(name);
        }
        self.set_up()?;
        for machine in self.links.keys().copied().collect::<Vec<_>>() {
            self.send_settings(machine);
        }
        Ok(())
    }

    /// Gives the broker the current settings, machines and hosts.
    pub(super) fn set_up(&mut self) -> Result<()> {
        let setup = Setup { config: self.world.settings.config, machines: &self.machines()? };
        self.notify_broker(Input::Configure(setup))?;
        self.drop_hosts();
        Ok(())
    }

    pub(super) fn send_settings(&mut self, machine: MachineId) {
        let Settings { agents, worktree_setup, .. } = &*self.world.settings;
        let name = self.world.store.machine_name(machine);
        let agents =
            agents.iter().filter_map(|(key, it)| Some((key.clone(), it.for_machine(name)?)));
        let shown = |word: &String| match machine {
            MachineId::LOCAL => word.clone(),
            _ => secrets::mask(word).into(),
        };
        let worktree_setup = worktree_setup.iter().map(shown).collect();
        let settings = recado_profile::GuestSettings { agents: agents.collect(), worktree_setup };
        self.send(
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
