//! Which other hosts the broker knows: those in the settings, and those that mirror this one for as
//! long as they are connected or have anything open here.

use std::collections::BTreeMap;

use recado_core::limits::{MACHINES, NAME_BYTES};
use recado_core::{Machine, MachineId, MachineRole, Name, Reach};
use recado_store::Result;
use recado_text::excerpt::bounded;

use crate::engine::Engine;

impl Engine<'_> {
    /// Appends the other hosts to this host's machines. A near host never gets a name that the
    /// settings use.
    pub(in crate::engine) fn add_hosts(&mut self, machines: &mut Vec<Machine>) -> Result<()> {
        let host = |id, name, role| Machine { id, name, role, reach: Reach::All, startable: false };
        let store = &mut self.world.store;
        for name in self.world.settings.hosts.keys() {
            let Ok(parsed) = name.parse() else { continue };
            machines.push(host(store.far_id(name)?, parsed, MachineRole::Far));
        }
        let mut near: BTreeMap<_, _> = store.near_hosts()?.into_iter().collect();
        near.extend(self.hosts.near.clone());
        for (key, name) in near.into_iter().take(MACHINES.saturating_sub(machines.len())) {
            let Some(name) = unique_name(&name, machines) else { continue };
            self.hosts.near.entry(key.clone()).and_modify(|known| *known = name.to_string());
            machines.push(host(store.near_id(&key, name.as_str())?, name, MachineRole::Near));
        }
        Ok(())
    }

    /// Closes the links of the hosts that the broker no longer knows.
    pub(in crate::engine) fn close_removed_hosts(&mut self) {
        let is_gone =
            |id| self.world.store.host_name(id).is_some() && self.broker.machine(id).is_none();
        let gone: Vec<_> = self.links.extract_if(|&id, _| is_gone(id)).collect();
        for (host, link) in gone {
            self.forget_near_host(host);
            self.after_commit.close(link);
        }
        self.world.mirrors.retain(|id| self.broker.machine(id).is_some());
    }

    pub(super) fn far_host(&self, name: &str) -> Option<MachineId> {
        self.broker
            .hosts()
            .find(|it| it.role == MachineRole::Far && it.name.is(name))
            .map(|it| it.id)
    }

    /// Registers a host that has connected to mirror this one, and returns its id. Returns `None`
    /// if there are too many hosts.
    pub(super) fn register_near_host(
        &mut self,
        key: &str,
        claimed: &str,
    ) -> Result<Option<MachineId>> {
        let known = self.world.store.find_near_id(key).and_then(|id| self.broker.machine(id));
        if let Some(known) = known {
            self.hosts.near.insert(key.to_owned(), known.name.to_string());
            return Ok(Some(known.id));
        }
        let others = self.machines()?;
        let Some(name) = unique_name(claimed, &others).filter(|_| others.len() < MACHINES) else {
            tracing::warn!(
                "host {claimed} was rejected: there are already {MACHINES} machines and hosts"
            );
            return Ok(None);
        };
        self.hosts.near.insert(key.to_owned(), name.to_string());
        self.configure_broker()?;
        Ok(self.world.store.find_near_id(key).filter(|&id| self.broker.machine(id).is_some()))
    }

    /// Forgets that a near host is connected. It stays registered only while it has something open
    /// here.
    pub(super) fn forget_near_host(&mut self, host: MachineId) {
        self.hosts.near.retain(|key, _| self.world.store.find_near_id(key) != Some(host));
    }
}

/// Returns this name, or else the first of `name-2`, `name-3` and so on that no machine has.
fn unique_name(name: &str, machines: &[Machine]) -> Option<Name> {
    let numbered = (2..MACHINES + 2).map(|n| format!("{}-{n}", bounded(name, NAME_BYTES - 3)));
    let mut names = [name.to_owned()].into_iter().chain(numbered);
    names.find(|name| machines.iter().all(|machine| !machine.name.is(name)))?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_near_host_never_gets_a_name_that_is_taken() {
        let long = "x".repeat(NAME_BYTES);
        let machines = ["local", "Build", "build-2", &long].map(|name| Machine {
            id: MachineId::LOCAL,
            name: name.parse().unwrap(),
            role: MachineRole::Guest,
            reach: Reach::All,
            startable: false,
        });
        let named = |name| unique_name(name, &machines).unwrap().to_string();
        assert_eq!(named("laptop"), "laptop");
        assert_eq!(named("local"), "local-2");
        assert_eq!(named("build"), "build-3");
        assert_eq!(named(&long), format!("{}-2", &long[3..]));
    }
}
