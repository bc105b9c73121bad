//! What is kept for a sender and a recipient: their brakes, and the operator's trust.

use recado_core::{Call, Contact, Hold, MachineId, MessageId, Party, SessionId};

use super::columns::{Columns, Text, Who};
use super::{Result, Store};

impl Store {
    pub(super) fn put_contact(&self, contact: &Contact) -> Result<()> {
        let Contact { from, to, refilled_at } = *contact;
        self.run("REPLACE INTO contacts VALUES (?, ?, ?)", (Who(from), Text(to), refilled_at.0))
    }

    pub fn forget_contact(&self, from: Party, to: SessionId) -> Result<()> {
        self.run("DELETE FROM contacts WHERE sender = ? AND recipient = ?", (Who(from), Text(to)))
    }

    pub(super) fn contacts(&self) -> Result<Vec<Contact>> {
        self.all("SELECT * FROM contacts", [], |row| {
            Ok(Contact {
                from: row.party("sender")?,
                to: row.text("recipient")?,
                refilled_at: row.time("rested")?,
            })
        })
    }

    pub fn trust(&self, from: Party, to: SessionId) -> Result<()> {
        self.run("REPLACE INTO trust VALUES (?, ?)", (Who(from), Text(to)))
    }

    /// See [`Effect::Allow`](recado_core::Effect::Allow).
    pub fn allow(&self, brief: MessageId, hold: Hold) -> Result<()> {
        let message = self.message(brief)?;
        let Some(Call::Delegate(delegation)) = message.call() else { return Ok(()) };
        let Some(subject) = delegation.subject(hold) else { return Ok(()) };
        let machine = self.locate(message.envelope.to)?.1;
        let values = (Who(message.envelope.from), Text(hold), machine.0, subject);
        self.run("REPLACE INTO allowed_delegations VALUES (?, ?, ?, ?)", values)
    }

    pub fn allows(
        &self,
        asker: SessionId,
        hold: Hold,
        machine: MachineId,
        subject: &str,
    ) -> Result<bool> {
        let sql = "SELECT 1 FROM allowed_delegations
                   WHERE asker = ? AND hold = ? AND machine = ? AND subject = ?";
        Ok(self.one(sql, (Text(asker), Text(hold), machine.0, subject), |_| Ok(()))?.is_some())
    }

    pub fn trusts(&self, from: Party, to: SessionId) -> Result<bool> {
        let sql = "SELECT 1 FROM trust WHERE sender = ? AND recipient = ?";
        Ok(self.one(sql, (Who(from), Text(to)), |_| Ok(()))?.is_some())
    }
}
