//! Detects a damaged store without writing to it.
//!
//! SQLite treats an empty file as a new database, and a corrupt write-ahead log (WAL) as one that
//! ends early. Either would lose messages silently, so the number of the newest timeline row is
//! also kept in a separate file, the commit marker.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};

use super::files::{WAL_SUFFIX, with_suffix};

/// The largest store that is fully checked at every start. To keep starts quick, a larger one is
/// checked only after [`request_full_check`].
const ALWAYS_CHECKED_BYTES: u64 = 16 << 20;

const MARKER_SUFFIX: &str = "-seq";
const FULL_CHECK_SUFFIX: &str = "-suspect";

/// Selects the highest `seq` that a timeline row ever had.
pub(super) const LAST_SEQ: &str = "SELECT max(value, ifnull((SELECT max(seq) FROM timeline), 0))
                                   FROM counters WHERE name = 'seq_floor'";

/// A file with the `seq` of the newest committed row. It is not synced, so it can lag behind the
/// database, but is never ahead.
pub struct CommitMarker(File);

impl CommitMarker {
    pub fn open(store: &Path) -> std::io::Result<Self> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false).mode(0o600);
        options.open(with_suffix(store, MARKER_SUFFIX)).map(Self)
    }

    pub fn set(&self, seq: u64) {
        let _ = self.0.write_all_at(format!("{seq:020}\n").as_bytes(), 0);
    }
}

/// Whether the error means that the database is corrupt.
pub fn is_damage_error(error: &Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// Returns the message that tells the operator how to recover from a damaged store.
pub fn damage_advice(path: &Path) -> String {
    let file = path.display();
    format!(
        "the store {file} is damaged, and was left untouched; move {file}* away, and then put a \
         backup in its place, or begin with an empty one"
    )
}

/// Makes each later start check the whole store, until one check passes.
pub fn request_full_check(path: &Path) {
    let _ = recado_ipc::home::create_file(&with_suffix(path, FULL_CHECK_SUFFIX));
}

/// Whether a store exists. Fails if it is empty, or only its WAL is left. Call this before opening
/// it, because SQLite deletes the WAL of an empty database.
pub fn exists(path: &Path) -> Result<bool> {
    let size = |path: &Path| fs::metadata(path).ok().map(|file| file.len());
    match (size(path), size(&with_suffix(path, WAL_SUFFIX))) {
        (Some(0), _) => bail!("{}: the file is empty", damage_advice(path)),
        (None, Some(1..)) => {
            bail!("{}: the file is gone, and only its log is left", damage_advice(path))
        }
        (size, _) => Ok(size.is_some()),
    }
}

/// Removes the marker files that an earlier store at this path left behind.
pub fn remove_markers(path: &Path) {
    [MARKER_SUFFIX, FULL_CHECK_SUFFIX]
        .iter()
        .for_each(|suffix| drop(fs::remove_file(with_suffix(path, suffix))));
}

/// Runs the checks that precede every start.
pub fn check(db: &Connection, path: &Path) -> Result<()> {
    let request = with_suffix(path, FULL_CHECK_SUFFIX);
    if request.exists() || fs::metadata(path)?.len() <= ALWAYS_CHECKED_BYTES {
        check_pages(db, path)?;
        let _ = fs::remove_file(request);
    }
    check_marker(db, path)
}

/// Checks the whole store, if one exists. This is safe while a host is running.
pub fn check_integrity(path: &Path) -> Result<()> {
    if !exists(path)? {
        return Ok(());
    }
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let db = with_advice(path, db)?;
    check_pages(&db, path)?;
    check_marker(&db, path)
}

/// Adds the operator's next step to an error from opening the store.
pub fn with_advice<T>(path: &Path, result: super::Result<T>) -> Result<T> {
    let damaged = result.as_ref().is_err_and(is_damage_error);
    result.with_context(|| match damaged {
        true => damage_advice(path),
        false => format!("cannot open the store {}, which is as it was", path.display()),
    })
}

fn check_pages(db: &Connection, path: &Path) -> Result<()> {
    let report = db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    let report = with_advice(path, report)?;
    ensure!(
        report == "ok",
        "{}: {}",
        damage_advice(path),
        report.lines().last().unwrap_or_default()
    );
    Ok(())
}

fn check_marker(db: &Connection, path: &Path) -> Result<()> {
    let marker = with_suffix(path, MARKER_SUFFIX);
    let committed =
        fs::read_to_string(&marker).ok().and_then(|text| text.trim().parse::<u64>().ok());
    let Some(committed) = committed else { return Ok(()) };
    let last: u64 = with_advice(path, db.query_row(LAST_SEQ, [], |row| row.get(0)))?;
    ensure!(
        last >= committed,
        "{}: its timeline ends at row {last}, and {committed} were written, so its log is lost or it \
         is an older copy; to go on without those rows, remove {}",
        damage_advice(path),
        marker.display(),
    );
    Ok(())
}
