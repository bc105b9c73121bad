//! The number that each machine's name has been given. It keeps it when it leaves the settings.

use recado_core::MachineId;

use super::{Result, Store, expected};

impl Store {
    /// The id of the machine with this name, which gets one if it is new.
    pub fn machine_id(&mut self, name: &str) -> Result<MachineId> {
        if let Some((&id, _)) = self.machines.iter().find(|(_, known)| *known == name) {
            return Ok(id);
        }
        let sql = "INSERT INTO machines (name) VALUES (?)
                   ON CONFLICT DO UPDATE SET name = excluded.name RETURNING n";
        let id = MachineId(expected(self.one(sql, [name], |row| row.get(0))?)?);
        self.machines.insert(id, name.to_owned());
        Ok(id)
    }

    /// The name of a machine.
    pub fn machine_name(&self, id: MachineId) -> &str {
        self.machines.get(&id).map_or("unknown", String::as_str)
    }

    /// The name of each machine that there ever was, in order.
    pub fn machine_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.machines.values().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    pub(super) fn load_machines(&mut self) -> Result<()> {
        let rows = self.all("SELECT n, name FROM machines", [], |row| {
            Ok((MachineId(row.get(0)?), row.get(1)?))
        })?;
        self.machines = rows.into_iter().collect();
        Ok(())
    }
}
