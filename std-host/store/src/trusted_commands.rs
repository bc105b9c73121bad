//! The `trusted_commands` table: what `recado trust` has allowed in each `.recado.toml`.

use std::path::Path;

use recado_api::ProjectCommands;
use recado_core::MachineId;
use rusqlite::Result;

use super::columns::Json;
use super::connection::Store;

impl Store {
    /// Returns the commands that were last trusted in a file.
    pub fn trusted_commands(
        &self,
        machine: MachineId,
        file: &Path,
    ) -> Result<Option<ProjectCommands>> {
        let sql = "SELECT commands FROM trusted_commands WHERE machine = ? AND file = ?";
        self.one(sql, (machine.0, file.to_string_lossy()), |row| row.get(0).map(|Json(it)| it))
    }

    /// Trusts these commands in a file, in place of any earlier ones.
    pub fn trust_commands(
        &self,
        machine: MachineId,
        file: &Path,
        commands: &ProjectCommands,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO trusted_commands VALUES (?, ?, ?)";
        self.run(sql, (machine.0, file.to_string_lossy(), Json(commands)))
    }
}
