//! The table of machines and peer hosts that the settings name.

use heapless::Vec;

use super::CallerState;
use super::collections::{Keyed, SortedTable};
use crate::model::{Connection, Machine, MachineId, Time};

struct MachineEntry {
    machine: Machine,
    connection: Connection,
    /// When `connection` was last set.
    since: Time,
    /// Shared by the machine's scripts, and on the local machine by the operator too.
    caller: CallerState,
    /// The total [`weight`](super::weight) of the live messages from this machine.
    load: usize,
}

impl Keyed for MachineEntry {
    type Key = MachineId;

    fn key(&self) -> MachineId {
        self.machine.id
    }
}

pub(crate) struct MachineStorage<const N: usize>(Vec<MachineEntry, N>);

impl<const N: usize> MachineStorage<N> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

/// Machines sorted by id. A machine that is not in the table counts as off, with no load.
pub(crate) struct MachineTable<'a>(SortedTable<'a, MachineEntry>);

impl<'a> MachineTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut MachineStorage<N>) -> Self {
        Self(SortedTable::new(&mut storage.0))
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn get(&self, id: MachineId) -> Option<&Machine> {
        self.0.get(id).map(|entry| &entry.machine)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Machine> {
        self.0.rows().iter().map(|entry| &entry.machine)
    }

    /// Adds a machine that is off. The caller has checked the capacity.
    pub fn insert(&mut self, machine: Machine, load: usize, now: Time) {
        let (connection, caller) = (Connection::Off, CallerState::new());
        self.0.insert(MachineEntry { machine, connection, since: now, caller, load });
    }

    /// Replaces a machine's settings and keeps its state. Returns `false` if it is not in the table.
    pub fn update(&mut self, machine: &Machine) -> bool {
        self.0.get_mut(machine.id).map(|entry| entry.machine.clone_from(machine)).is_some()
    }

    pub fn remove(&mut self, id: MachineId) {
        self.0.remove(id);
    }

    pub fn connection(&self, id: MachineId) -> Connection {
        self.0.get(id).map_or(Connection::Off, |entry| entry.connection)
    }

    /// When the link last changed, unless it is fully connected.
    pub fn disconnected_since(&self, id: MachineId) -> Option<Time> {
        self.0.get(id).filter(|it| it.connection != Connection::Connected).map(|it| it.since)
    }

    pub fn set_connection(&mut self, id: MachineId, connection: Connection, now: Time) {
        if let Some(entry) = self.0.get_mut(id) {
            (entry.connection, entry.since) = (connection, now);
        }
    }

    pub fn load(&self, id: MachineId) -> usize {
        self.0.get(id).map_or(0, |entry| entry.load)
    }

    /// Accounts for a message from this machine whose weight has changed.
    pub fn adjust_load(&mut self, id: MachineId, before: usize, after: usize) {
        if let Some(entry) = self.0.get_mut(id) {
            entry.load = entry.load + after - before;
        }
    }

    pub fn caller(&self, id: MachineId) -> Option<&CallerState> {
        self.0.get(id).map(|entry| &entry.caller)
    }

    pub fn caller_mut(&mut self, id: MachineId) -> Option<&mut CallerState> {
        self.0.get_mut(id).map(|entry| &mut entry.caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{MachineRole, Reach};

    const VM: MachineId = MachineId(1);

    fn vm(startable: bool) -> Machine {
        Machine {
            id: VM,
            name: "vm".parse().unwrap(),
            role: MachineRole::Guest,
            reach: Reach::All,
            startable,
        }
    }

    #[test]
    fn new_settings_keep_the_link_and_the_load() {
        let storage = &mut MachineStorage::<1>::new();
        let mut table = MachineTable::new(storage);
        assert!(!table.update(&vm(false)));
        table.insert(vm(false), 4, Time(1));
        table.set_connection(VM, Connection::Connected, Time(2));
        table.adjust_load(VM, 4, 2);
        assert!(table.update(&vm(true)));
        assert_eq!(table.get(VM), Some(&vm(true)));
        assert_eq!((table.connection(VM), table.load(VM)), (Connection::Connected, 2));
    }

    #[test]
    fn a_machine_counts_as_disconnected_until_its_sync_ends() {
        let storage = &mut MachineStorage::<1>::new();
        let mut table = MachineTable::new(storage);
        table.insert(vm(false), 0, Time(1));
        table.set_connection(VM, Connection::Connecting, Time(2));
        assert_eq!(table.disconnected_since(VM), Some(Time(2)));
        table.set_connection(VM, Connection::Connected, Time(3));
        assert_eq!(table.disconnected_since(VM), None);
        table.remove(VM);
        assert_eq!(table.connection(VM), Connection::Off);
    }
}
