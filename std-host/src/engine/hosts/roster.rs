//! Which hosts the broker knows: those in the settings, and those that mirror this one for as long
//! as they are connected or have anything open here.

use std::collections::BTreeMap;

use recado_core::limits::{MACHINES, NAME_BYTES};
use recado_core::{Machine, MachineId, Name, Reach, Role};
use recado_shim::excerpt::bounded;

use crate::engine::Engine;
use crate::engine::actions::Action;
use crate::store::Result;

impl Engine<'_> {
    /// Adds the other hosts to this one's machines. A name in the settings is never a near host's.
    pub(in crate::engine) fn add_hosts(&mut self, machines: &mut Vec<Machine>) -> Result<()> {
        let host = |id, name, role| Machine { id, name, role, reach: Reach::All, startable: false };
        let store = &mut self.ledger.store;
        for name in self.ledger.settings.hosts.keys() {
            let Ok(parsed) = name.parse() else { continue };
            machines.push(host(store.far_id(name)?, parsed, Role::Far));
        }
        let mut near: BTreeMap<_, _> = store.near_hosts()?.into_iter().collect();
        near.extend(self.hosts.near.clone());
        for (key, name) in near.into_iter().take(MACHINES.saturating_sub(machines.len())) {
            let Some(name) = unique(&name, machines) else { continue };
            self.hosts.near.entry(key.clone()).and_modify(|known| *known = name.to_string());
            machines.push(host(store.near_id(&key, name.as_str())?, name, Role::Near));
        }
        Ok(())
    }

    /// Lets go of the hosts that the broker knows no longer.
    pub(in crate::engine) fn drop_hosts(&mut self) {
        let is_gone =
            |id| self.ledger.store.host_name(id).is_some() && self.broker.machine(id).is_none();
        let gone: Vec<_> = self.links.extract_if(|&id, _| is_gone(id)).collect();
        for (host, link) in gone {
            self.dismiss(host);
            self.actions.push(Action::Close(link));
        }
        self.ledger.mirrors.retain(|id| self.broker.machine(id).is_some());
    }

    pub(super) fn far_host(&self, name: &str) -> Option<MachineId> {
        self.broker.hosts().find(|it| it.role == Role::Far && it.name.is(name)).map(|it| it.id)
    }

    /// The id of a host that has come to mirror this one, if there is room for it.
    pub(super) fn admit(&mut self, key: &str, claimed: &str) -> Result<Option<MachineId>> {
        let known = self.ledger.store.known_near(key).and_then(|id| self.broker.machine(id));
        if let Some(known) = known {
            self.hosts.near.insert(key.to_owned(), known.name.to_string());
            return Ok(Some(known.id));
        }
        let others = self.machines()?;
        let Some(name) = unique(claimed, &others).filter(|_| others.len() < MACHINES) else {
            tracing::warn!(
                "host {claimed} was turned away: there are {MACHINES} machines and hosts"
            );
            return Ok(None);
        };
        self.hosts.near.insert(key.to_owned(), name.to_string());
        self.set_up()?;
        Ok(self.ledger.store.known_near(key).filter(|&id| self.broker.machine(id).is_some()))
    }

    /// A host has lost its link. If it mirrors this one, it stays only for what it has open here.
    pub(super) fn dismiss(&mut self, host: MachineId) {
        self.hosts.near.retain(|key, _| self.ledger.store.known_near(key) != Some(host));
    }
}

/// This name, or the first of `name-2`, `name-3`… that no machine has.
fn unique(name: &str, machines: &[Machine]) -> Option<Name> {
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
            role: Role::Guest,
            reach: Reach::All,
            startable: false,
        });
        let named = |name| unique(name, &machines).unwrap().to_string();
        assert_eq!(named("laptop"), "laptop");
        assert_eq!(named("local"), "local-2");
        assert_eq!(named("build"), "build-3");
        assert_eq!(named(&long), format!("{}-2", &long[3..]));
    }
}
