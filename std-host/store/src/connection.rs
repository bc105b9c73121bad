//! The [`Store`] type, and the query helpers that each table's module uses.

use std::cell::RefCell;
use std::collections::HashMap;

use recado_core::{MachineId, Session, SessionId};
use rusqlite::{Connection, Error, OptionalExtension, Params, Result, Row};

use super::maintenance::Maintenance;

/// A database connection: either the engine's, which is the only writer, or a
/// [`reader`](Self::reader).
pub struct Store {
    pub(crate) db: Connection,
    /// `None` on a read-only connection.
    pub(crate) maintenance: Option<RefCell<Maintenance>>,
    /// A cache of the `machines` table.
    pub(crate) machines: HashMap<MachineId, MachineRecord>,
    /// A cache of each live session's label and machine, which every timeline row needs.
    pub(crate) labels: RefCell<HashMap<SessionId, (String, MachineId)>>,
    /// Each live session as this connection last wrote it.
    pub(crate) written: RefCell<HashMap<SessionId, Session>>,
}

/// A row of the `machines` table.
pub(crate) struct MachineRecord {
    pub(crate) name: String,
    /// A machine's name, or for a host `far:` or `near:` and its key. The prefix keeps a host from
    /// taking over the sessions of a machine that once had its name.
    pub(crate) key: String,
}

impl Store {
    pub(crate) fn new(db: Connection, maintenance: Option<Maintenance>) -> Self {
        let (machines, labels, written) = Default::default();
        Self { db, maintenance: maintenance.map(RefCell::new), machines, labels, written }
    }

    /// Executes a statement.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params).map(drop)
    }

    /// Returns the first row of a query, if there is one.
    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db.prepare_cached(sql)?.query_row(params, read).optional()
    }

    /// Returns every row of a query.
    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

/// Turns a missing row into an error, for rows that must exist.
pub(crate) fn required<T>(found: Option<T>) -> Result<T> {
    found.ok_or(Error::QueryReturnedNoRows)
}
