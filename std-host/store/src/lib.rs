//! The store: current records in SQLite, in tables that a person can query.
//!
//! | module | job |
//! |---|---|
//! | `schema` | opening a database, and its numbered migrations |
//! | `damage` | telling a damaged one, without writing to it |
//! | `upkeep` | transactions, and the size of the log |
//! | `removal` | noticing that its files were removed or replaced |
//! | `reserve` | room that is set aside for a full disk |
//! | `columns` | how core's types are spelt in columns |
//! | `sessions`, `exchanges`, `messages`, `contacts`, `machines`, `litter` | one table each |
//! | `body` | what is kept of a message besides its envelope |
//! | `timeline` | the record, and its filters |
//! | `forwarding` | how far it has been forwarded |
//! | `prune` | removing what is older than `keep` |

mod body;
mod columns;
mod contacts;
mod damage;
mod exchanges;
mod forwarding;
mod litter;
mod machines;
mod messages;
mod prune;
mod removal;
mod reserve;
mod schema;
mod sessions;
#[cfg(test)]
mod tests;
mod timeline;
mod upkeep;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use recado_core::{MachineId, Record, SessionId};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

pub use body::{Content, Details, Message};
pub use damage::{advice, examine, is_damage, suspect};
pub use removal::is_gone;
pub use rusqlite::{Error, Result};
pub use sessions::{SessionDetails, WITHHELD};
pub use timeline::{AUDIT_KIND, Entry, Query, SYSTEM_KINDS};

/// What SQLite adds to a database's name for its write-ahead log.
const LOG: &str = "-wal";

/// A connection: the engine's, which alone writes, or a [`reader`](Self::reader).
pub struct Store {
    db: Connection,
    upkeep: Option<RefCell<upkeep::Upkeep>>,
    machines: HashMap<MachineId, machines::Known>,
    /// The name and machine of live sessions, which every timeline row needs.
    labels: RefCell<HashMap<SessionId, (String, MachineId)>>,
}

impl Store {
    /// Opens the database, making or migrating it as needed. A newer or a damaged one is refused
    /// untouched.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let (db, upkeep) = upkeep::Upkeep::open(path)?;
        let upkeep = Some(upkeep.into());
        let mut store = Self { db, upkeep, machines: HashMap::new(), labels: RefCell::default() };
        damage::explained(path, store.load_machines())?;
        Ok(store)
    }

    /// A connection for another thread to read the timeline on. It holds up no writer.
    pub fn reader(path: &Path) -> Result<Self> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        Ok(Self { db, upkeep: None, machines: HashMap::new(), labels: RefCell::default() })
    }

    /// How many rows this connection has written.
    pub fn changes(&self) -> u64 {
        self.db.total_changes()
    }

    /// Stores a record in place of its earlier state.
    pub fn put(&self, record: &Record) -> Result<()> {
        match record {
            Record::Session(session) => self.put_session(session),
            Record::Exchange(exchange) => self.put_exchange(exchange),
            Record::Envelope(envelope) => self.put_envelope(envelope),
            Record::Contact(contact) => self.put_contact(contact),
        }
    }

    /// All that a broker is opened with. It takes no longer for a longer history.
    pub fn live_records(&self) -> Result<Vec<Record>> {
        let sessions = self.live_sessions()?.into_iter().map(Record::Session);
        let exchanges = self.open_exchanges()?.into_iter().map(Record::Exchange);
        let envelopes = self.live_envelopes()?.into_iter().map(Record::Envelope);
        let contacts = self.contacts()?.into_iter().map(Record::Contact);
        Ok(sessions.chain(exchanges).chain(envelopes).chain(contacts).collect())
    }

    /// The lowest id that was never used. An exchange's id is below its opening's.
    pub fn next_id(&self) -> Result<u64> {
        let sql = "SELECT max(value,
                              1 + ifnull((SELECT max(n) FROM sessions), 0),
                              1 + ifnull((SELECT max(n) FROM messages), 0))
                   FROM counters WHERE name = 'id_floor'";
        self.db.query_row(sql, [], |row| row.get(0))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params).map(drop)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_row(params, read).optional()
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// The file whose name is the database's, and then `suffix`.
fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// A row that another row refers to is there.
fn expected<T>(found: Option<T>) -> Result<T> {
    found.ok_or(Error::QueryReturnedNoRows)
}
