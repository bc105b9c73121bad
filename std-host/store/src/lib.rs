//! The store: current records in SQLite, in tables that a person can query.
//!
//! | module | job |
//! |---|---|
//! | `connection` | the [`Store`] type, and its query helpers |
//! | `files` | the names of the files next to the database |
//! | `schema` | opening a database, and its numbered migrations |
//! | `integrity` | detecting a damaged database |
//! | `removal` | detecting that its files were removed or replaced |
//! | `reserve` | disk space that is set aside for when the disk is full |
//! | `maintenance` | the reserve, the commit marker and WAL checkpoints |
//! | `transaction` | begin, commit and rollback |
//! | `columns` | converting core's types to and from SQL values |
//! | `sessions`, `exchanges`, `messages`, `landings`, `contacts`, `machines`, `pending_deletes`, `trusted_commands` | one table each |
//! | `body` | a message's text and details |
//! | `timeline` | the append-only timeline, and its filters |
//! | `digest` | what has happened since the operator last looked |
//! | `forwarding` | how much of the timeline was forwarded |
//! | `prune` | removing history older than `keep` |

mod body;
mod columns;
mod connection;
mod contacts;
mod digest;
mod exchanges;
mod files;
mod forwarding;
mod integrity;
mod landings;
mod machines;
mod maintenance;
mod messages;
mod pending_deletes;
mod prune;
mod removal;
mod reserve;
mod schema;
mod session_details;
mod sessions;
#[cfg(test)]
mod tests;
mod timeline;
mod transaction;
mod trusted_commands;

use std::path::Path;

use recado_core::Record;
use rusqlite::{Connection, OpenFlags};

pub use body::{Content, Details, FileFindings, LaunchOptions, Message, OwnedResolvedFolder};
pub use connection::Store;
pub use digest::Outcome;
pub use integrity::{check_integrity, damage_advice, is_damage_error, request_full_check};
pub use landings::{Finding, LandingDetails, StoredLanding};
pub use prune::Pruned;
pub use removal::is_removal_error;
pub use rusqlite::{Error, Result};
pub use session_details::{LastTurn, ModelDetails, SessionDetails, Usage, WITHHELD, WorkDetails};
pub use timeline::{AUDIT_KIND, Entry, LANDING_KIND, PROMPT_KIND, Query, SYSTEM_KINDS};

impl Store {
    /// Opens the database, creating or migrating it as needed. A damaged database, or one from a
    /// newer release, is refused and left unchanged.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let (db, maintenance) = maintenance::Maintenance::open(path)?;
        let mut store = Self::new(db, Some(maintenance));
        integrity::with_advice(path, store.load_machines())?;
        Ok(store)
    }

    /// Opens a read-only connection, on which another thread reads the timeline without blocking
    /// commits.
    pub fn reader(path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self::new(db, None))
    }

    /// How many rows this connection has written.
    pub fn changes(&self) -> u64 {
        self.db.total_changes()
    }

    /// Inserts or updates a record.
    pub fn put(&self, record: &Record) -> Result<()> {
        match record {
            Record::Session(session) => self.put_session(session),
            Record::Exchange(exchange) => self.put_exchange(exchange),
            Record::Envelope(envelope) => self.put_envelope(envelope),
            Record::Contact(contact) => self.put_contact(contact),
            Record::Landing(landing) => self.put_landing(landing, &LandingDetails::default()),
        }
    }

    /// Loads the records that a broker is opened with. The cost does not grow with the history.
    pub fn live_records(&self) -> Result<Vec<Record>> {
        let sessions = self.live_sessions()?.into_iter().map(Record::Session);
        let exchanges = self.open_exchanges()?.into_iter().map(Record::Exchange);
        let envelopes = self.live_envelopes()?.into_iter().map(Record::Envelope);
        let contacts = self.contacts()?.into_iter().map(Record::Contact);
        let landings = self.landings(0)?.into_iter().map(|it| Record::Landing(it.landing));
        Ok(sessions.chain(exchanges).chain(envelopes).chain(contacts).chain(landings).collect())
    }

    /// Returns the lowest id that was never used. Exchanges need no look-up, because an exchange's
    /// id is below that of its opening message.
    pub fn next_id(&self) -> Result<u64> {
        let sql = "SELECT max(value,
                              1 + ifnull((SELECT max(n) FROM sessions), 0),
                              1 + ifnull((SELECT max(n) FROM landings), 0),
                              1 + ifnull((SELECT max(n) FROM messages), 0))
                   FROM counters WHERE name = 'id_floor'";
        self.db.query_row(sql, [], |row| row.get(0))
    }

    /// Keeps every id below `next` from being used again.
    pub fn reserve_ids(&self, next: u64) -> Result<()> {
        self.raise_counter("id_floor", next)
    }
}
