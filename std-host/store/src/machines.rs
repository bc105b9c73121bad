//! The `machines` table, which gives each machine and other host an id. The id is kept even after
//! the machine is removed from the settings.

use recado_core::MachineId;
use rusqlite::Result;

use super::connection::{MachineRecord, Store, required};

const FAR: &str = "far:";
const NEAR: &str = "near:";

impl Store {
    /// Returns the id of the machine with this name, assigning one if it is new.
    pub fn machine_id(&mut self, name: &str) -> Result<MachineId> {
        self.assign_id(name, name)
    }

    /// Returns the id of a host that this one mirrors, assigning one if it is new.
    pub fn far_id(&mut self, name: &str) -> Result<MachineId> {
        self.assign_id(&format!("{FAR}{name}"), name)
    }

    /// Returns the id of a host that mirrors this one, assigning one if it is new, and updates its
    /// name.
    pub fn near_id(&mut self, key: &str, name: &str) -> Result<MachineId> {
        self.assign_id(&format!("{NEAR}{key}"), name)
    }

    /// Returns the id of a host that mirrors this one, without assigning one.
    pub fn find_near_id(&self, key: &str) -> Option<MachineId> {
        let key = format!("{NEAR}{key}");
        self.machines.iter().find(|(_, it)| it.key.eq_ignore_ascii_case(&key)).map(|(&id, _)| id)
    }

    /// Returns the key and name of each host that mirrors this one and has live sessions or
    /// messages here.
    pub fn near_hosts(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT machine FROM sessions WHERE life <> 'archived'
                   UNION ALL SELECT DISTINCT origin FROM messages WHERE live";
        let in_use = self.all(sql, [], |row| row.get(0).map(MachineId))?;
        let near = |MachineRecord { name, key }: &MachineRecord| {
            Some((key.strip_prefix(NEAR)?.into(), name.clone()))
        };
        Ok(in_use.iter().filter_map(|id| near(self.machines.get(id)?)).collect())
    }

    /// Returns the name of a machine or another host.
    pub fn machine_name(&self, id: MachineId) -> &str {
        self.machines.get(&id).map_or("unknown", |record| &record.name)
    }

    /// Returns the name of another host, or `None` if `id` is a machine.
    pub fn host_name(&self, id: MachineId) -> Option<&str> {
        self.machines.get(&id).filter(|record| record.key.contains(':')).map(|record| &*record.name)
    }

    /// Returns the sorted names of all machines and hosts that ever had an id.
    pub fn machine_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.machines.values().map(|record| &*record.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn assign_id(&mut self, key: &str, name: &str) -> Result<MachineId> {
        if let Some((&id, _)) =
            self.machines.iter().find(|(_, it)| it.key == key && it.name == name)
        {
            return Ok(id);
        }
        let sql = "INSERT INTO machines (key, name) VALUES (?, ?)
                   ON CONFLICT DO UPDATE SET key = excluded.key, name = excluded.name RETURNING n";
        let id = MachineId(required(self.one(sql, [key, name], |row| row.get(0))?)?);
        self.machines.insert(id, MachineRecord { name: name.to_owned(), key: key.to_owned() });
        self.labels.take();
        Ok(id)
    }

    pub(super) fn load_machines(&mut self) -> Result<()> {
        let rows = self.all("SELECT n, name, key FROM machines", [], |row| {
            Ok((MachineId(row.get(0)?), MachineRecord { name: row.get(1)?, key: row.get(2)? }))
        })?;
        self.machines = rows.into_iter().collect();
        Ok(())
    }
}
