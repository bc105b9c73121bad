//! Messages whose files a machine must delete. A row stays until the guest confirms the deletion.
//!
//! The table's stored name is `litter`.

use recado_core::{MachineId, MessageId, SessionId};
use rusqlite::Result;

use super::connection::Store;

impl Store {
    /// Records that a message may have left files on its recipient's machine, and returns that
    /// machine. Returns `None` for a proxy session, because its own host cleans up.
    pub fn add_pending_delete(
        &self,
        message: MessageId,
        to: SessionId,
    ) -> Result<Option<MachineId>> {
        let sql = "INSERT OR REPLACE INTO litter SELECT machine, ?, n FROM sessions WHERE n = ?
                   AND original IS NULL RETURNING machine";
        self.one(sql, (message.0, to.0), |row| row.get(0).map(MachineId))
    }

    /// The messages whose files a machine may still have, and their recipients.
    pub fn pending_deletes(&self, machine: MachineId) -> Result<Vec<(MessageId, SessionId)>> {
        let sql = "SELECT message, session FROM litter WHERE machine = ?";
        self.all(sql, [machine.0], |row| Ok((MessageId(row.get(0)?), SessionId(row.get(1)?))))
    }

    /// Records that a machine has deleted a message's files.
    pub fn forget_pending_delete(&self, machine: MachineId, message: MessageId) -> Result<()> {
        // A guest can send any `u64`, and SQLite's integers are signed.
        let values = (machine.0, message.0.cast_signed());
        self.run("DELETE FROM litter WHERE machine = ? AND message = ?", values)
    }
}
