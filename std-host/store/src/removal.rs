//! Detects that the store was removed or replaced while it is open.
//!
//! SQLite would keep writing to its open files, and the next host would not see those writes. So
//! the paths are checked before and after each transaction, at the cost of one `stat` each.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use recado_sys::fs::file_id;
use rusqlite::{Error, ffi};

use super::files::{WAL_SUFFIX, with_suffix};

/// The path and the device and inode numbers of each file that the connection has open.
pub struct OpenFiles {
    database: (PathBuf, Option<(u64, u64)>),
    log: (PathBuf, Option<(u64, u64)>),
    /// The database's length and modification time when this connection last wrote. Other programs write
    /// only to the log.
    version: Option<(u64, i64, i64)>,
}

/// What happened to the store's files.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Removal {
    Removed,
    Replaced,
    /// The database is still the same file, but another program truncated it or copied over it.
    Overwritten,
}

impl OpenFiles {
    /// Records the files' identities. The database must have been read, so that its WAL exists.
    pub fn at(path: &Path) -> Self {
        let [database, log] =
            [path.into(), with_suffix(path, WAL_SUFFIX)].map(|it| (it.clone(), file_id(&it)));
        Self { database, log, version: None }
    }

    /// Checks that the files are still at their paths. The database may change only by our
    /// `own_write`.
    pub fn check(&mut self, own_write: bool) -> Result<(), Removal> {
        let [database, log] = [&self.database, &self.log].map(|(path, id)| {
            let found = fs::metadata(path).map_err(|_| Removal::Removed)?;
            (Some((found.dev(), found.ino())) == *id)
                .then_some((found.len(), found.mtime(), found.mtime_nsec()))
                .ok_or(Removal::Replaced)
        });
        let version = database?;
        if self.version.is_some_and(|it| it != version) && !own_write {
            return Err(Removal::Overwritten);
        }
        self.version = Some(version);
        log.map(drop)
    }
}

impl From<Removal> for Error {
    fn from(removal: Removal) -> Self {
        let cause = format!("the host's store, recado.db, was {removal} while the host ran");
        Self::SqliteFailure(ffi::Error::new(ffi::SQLITE_READONLY_DBMOVED), Some(cause))
    }
}

/// Whether the error means that the store was removed, replaced or overwritten while open.
pub fn is_removal_error(error: &Error) -> bool {
    error.sqlite_error().is_some_and(|it| it.extended_code == ffi::SQLITE_READONLY_DBMOVED)
}
