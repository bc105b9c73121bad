//! Noticing that the store was removed or replaced while it is open.
//!
//! SQLite would go on writing to the files that it has open, and no later host would see that. So
//! their paths are looked up around each transaction, which takes a `stat` for each.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use recado_sys::fs::file_id;
use rusqlite::ffi;

use super::{Error, LOG, beside};

/// The files that the connection has open.
pub struct OpenFiles {
    database: (PathBuf, Option<(u64, u64)>),
    log: (PathBuf, Option<(u64, u64)>),
    /// The database's length when this connection last wrote.
    length: u64,
}

/// What has become of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    Removed,
    Replaced,
    /// The database is the same file, and something else has cut it short or copied over it.
    Overwritten,
}

impl OpenFiles {
    /// Notes the files of a database that has been read, and so has a log.
    pub fn at(path: &Path) -> Self {
        let [database, log] = [path.into(), beside(path, LOG)].map(|it| (it.clone(), file_id(&it)));
        Self { database, log, length: 0 }
    }

    /// Checks that the files are in place. After `own_write` the database may have any length.
    pub fn check(&mut self, own_write: bool) -> Result<(), Removal> {
        let [database, log] = [&self.database, &self.log].map(|(path, id)| {
            let found = fs::metadata(path).map_err(|_| Removal::Removed)?;
            (Some((found.dev(), found.ino())) == *id)
                .then_some(found.len())
                .ok_or(Removal::Replaced)
        });
        let length = database?;
        if length < self.length && !own_write {
            return Err(Removal::Overwritten);
        }
        self.length = length;
        log.map(drop)
    }
}

impl From<Removal> for Error {
    fn from(removal: Removal) -> Self {
        let what = match removal {
            Removal::Removed => "removed",
            Removal::Replaced => "replaced",
            Removal::Overwritten => "overwritten",
        };
        let cause = format!("the host's store, recado.db, was {what} while the host ran");
        Self::SqliteFailure(ffi::Error::new(ffi::SQLITE_READONLY_DBMOVED), Some(cause))
    }
}

/// Whether the store is no longer where the next host would look for it.
pub fn is_gone(error: &Error) -> bool {
    error.sqlite_error().is_some_and(|it| it.extended_code == ffi::SQLITE_READONLY_DBMOVED)
}
