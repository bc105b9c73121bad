//! The number that each machine and other host has been given. It keeps it when it leaves the
//! settings.

use recado_core::MachineId;

use super::{Result, Store, expected};

/// What a number stands for.
pub(super) struct Known {
    name: String,
    /// A guest's name, or [`FAR`] or [`NEAR`] and what that host is known by. So a host never takes
    /// over the sessions of a machine that once had its name.
    key: String,
}

const FAR: &str = "far:";
const NEAR: &str = "near:";

impl Store {
    /// The id of the machine with this name, which gets one if it is new.
    pub fn machine_id(&mut self, name: &str) -> Result<MachineId> {
        self.number(name, name)
    }

    /// Likewise of a host that this one mirrors.
    pub fn far_id(&mut self, name: &str) -> Result<MachineId> {
        self.number(&format!("{FAR}{name}"), name)
    }

    /// Likewise of a host that mirrors this one, which has this name from now on.
    pub fn near_id(&mut self, key: &str, name: &str) -> Result<MachineId> {
        self.number(&format!("{NEAR}{key}"), name)
    }

    /// That id, if it has one already.
    pub fn known_near(&self, key: &str) -> Option<MachineId> {
        let key = format!("{NEAR}{key}");
        self.machines.iter().find(|(_, it)| it.key.eq_ignore_ascii_case(&key)).map(|(&id, _)| id)
    }

    /// The hosts that mirror this one and have live sessions or messages here: their keys and names.
    pub fn near_hosts(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT machine FROM sessions WHERE life <> 'archived'
                   UNION ALL SELECT DISTINCT origin FROM messages WHERE live";
        let in_use = self.all(sql, [], |row| row.get(0).map(MachineId))?;
        let near =
            |Known { name, key }: &Known| Some((key.strip_prefix(NEAR)?.into(), name.clone()));
        Ok(in_use.iter().filter_map(|id| near(self.machines.get(id)?)).collect())
    }

    /// The name of a machine.
    pub fn machine_name(&self, id: MachineId) -> &str {
        self.machines.get(&id).map_or("unknown", |known| &known.name)
    }

    /// The same, if it is another host.
    pub fn host_name(&self, id: MachineId) -> Option<&str> {
        self.machines.get(&id).filter(|known| known.key.contains(':')).map(|known| &*known.name)
    }

    /// The name of each machine that there ever was, in order.
    pub fn machine_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.machines.values().map(|known| &*known.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn number(&mut self, key: &str, name: &str) -> Result<MachineId> {
        if let Some((&id, _)) =
            self.machines.iter().find(|(_, it)| it.key == key && it.name == name)
        {
            return Ok(id);
        }
        let sql = "INSERT INTO machines (key, name) VALUES (?, ?)
                   ON CONFLICT DO UPDATE SET key = excluded.key, name = excluded.name RETURNING n";
        let id = MachineId(expected(self.one(sql, [key, name], |row| row.get(0))?)?);
        self.machines.insert(id, Known { name: name.to_owned(), key: key.to_owned() });
        self.labels.take();
        Ok(id)
    }

    pub(super) fn load_machines(&mut self) -> Result<()> {
        let rows = self.all("SELECT n, name, key FROM machines", [], |row| {
            Ok((MachineId(row.get(0)?), Known { name: row.get(1)?, key: row.get(2)? }))
        })?;
        self.machines = rows.into_iter().collect();
        Ok(())
    }
}
