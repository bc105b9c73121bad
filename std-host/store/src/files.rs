//! The names of the files that are kept next to the database.

use std::path::{Path, PathBuf};

/// The suffix that SQLite adds to a database's name for its write-ahead log.
pub(crate) const WAL_SUFFIX: &str = "-wal";

/// Returns the database's path with `suffix` appended.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
