//! State kept for each pair of sender and recipient: their brakes, and standing approvals.

use recado_core::{Call, Contact, Hold, MachineId, MessageId, Party, SessionId};
use rusqlite::Result;

use super::columns::{Columns, PartyText, Text};
use super::connection::Store;

impl Store {
    pub(super) fn put_contact(&self, contact: &Contact) -> Result<()> {
        let Contact { from, to, refilled_at } = *contact;
        self.run(
            "REPLACE INTO contacts VALUES (?, ?, ?)",
            (PartyText(from), Text(to), refilled_at.0),
        )
    }

    /// Deletes a pair's brakes.
    pub fn forget_contact(&self, from: Party, to: SessionId) -> Result<()> {
        self.run(
            "DELETE FROM contacts WHERE sender = ? AND recipient = ?",
            (PartyText(from), Text(to)),
        )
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

    /// Records that the operator always approves messages from `from` to `to`.
    pub fn trust(&self, from: Party, to: SessionId) -> Result<()> {
        self.run("REPLACE INTO trust VALUES (?, ?)", (PartyText(from), Text(to)))
    }

    /// Lets the brief's asker delegate in the same way again without this hold. See
    /// [`Effect::Allow`](recado_core::Effect::Allow).
    pub fn allow(&self, brief: MessageId, hold: Hold) -> Result<()> {
        let message = self.message(brief)?;
        let Some(Call::Delegate(delegation)) = message.call() else { return Ok(()) };
        let Some(subject) = delegation.subject(hold) else { return Ok(()) };
        let machine = self.locate(message.envelope.to)?.1;
        let values = (PartyText(message.envelope.from), Text(hold), machine.0, subject);
        self.run("REPLACE INTO allowed_delegations VALUES (?, ?, ?, ?)", values)
    }

    /// Whether [`allow`](Self::allow) was called for such a delegation.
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

    /// Whether [`trust`](Self::trust) was called for this pair.
    pub fn trusts(&self, from: Party, to: SessionId) -> Result<bool> {
        let sql = "SELECT 1 FROM trust WHERE sender = ? AND recipient = ?";
        Ok(self.one(sql, (PartyText(from), Text(to)), |_| Ok(()))?.is_some())
    }
}
