//! Telling a damaged store from a sound one, without writing to it.
//!
//! SQLite takes an empty file for a new database, and a log that it cannot read for one that ends
//! there. Either would lose messages in silence, so the newest row is also noted outside them.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::timeline::LAST_SEQ;
use super::{Error, LOG, beside};

/// A larger store is read whole only once it is suspect, so that a start stays quick.
const CHECKED_BYTES: u64 = 16 << 20;

const MARK: &str = "-seq";
const SUSPECT: &str = "-suspect";

/// The `seq` of the newest row that was committed. It is not synced, so it can lag, but never lead.
pub struct Mark(File);

impl Mark {
    pub fn open(store: &Path) -> std::io::Result<Self> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false).mode(0o600);
        options.open(beside(store, MARK)).map(Self)
    }

    pub fn set(&self, seq: u64) {
        let _ = self.0.write_all_at(format!("{seq:020}\n").as_bytes(), 0);
    }
}

/// Whether SQLite has met something that it did not write.
pub fn is_damage(error: &Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// What to tell the operator of a damaged store.
pub fn advice(path: &Path) -> String {
    let file = path.display();
    format!(
        "the store {file} is damaged, and was left untouched; move {file}* away, and then put a \
         backup in its place, or begin with an empty one"
    )
}

/// Has every later start read the whole store, until one finds it sound.
pub fn suspect(path: &Path) {
    let _ = recado_ipc::home::create_file(&beside(path, SUSPECT));
}

/// Whether there is a store. This comes before SQLite, which deletes the log of an empty database.
pub fn exists(path: &Path) -> Result<bool> {
    let size = |path: &Path| fs::metadata(path).ok().map(|file| file.len());
    match (size(path), size(&beside(path, LOG))) {
        (Some(0), _) => bail!("{}: the file is empty", advice(path)),
        (None, Some(1..)) => bail!("{}: the file is gone, and only its log is left", advice(path)),
        (size, _) => Ok(size.is_some()),
    }
}

/// Forgets what was noted of an earlier store at this path.
pub fn forget(path: &Path) {
    [MARK, SUSPECT].iter().for_each(|suffix| drop(fs::remove_file(beside(path, suffix))));
}

/// The checks of a start.
pub fn check(db: &Connection, path: &Path) -> Result<()> {
    let suspect = beside(path, SUSPECT);
    if suspect.exists() || fs::metadata(path)?.len() <= CHECKED_BYTES {
        check_pages(db, path)?;
        let _ = fs::remove_file(suspect);
    }
    check_mark(db, path)
}

/// Reads the whole store, if there is one, beside a host or without.
pub fn examine(path: &Path) -> Result<()> {
    if !exists(path)? {
        return Ok(());
    }
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let db = explained(path, db)?;
    check_pages(&db, path)?;
    check_mark(&db, path)
}

/// Gives an error in opening the store its next step.
pub fn explained<T>(path: &Path, result: super::Result<T>) -> Result<T> {
    let damaged = result.as_ref().is_err_and(is_damage);
    result.with_context(|| match damaged {
        true => advice(path),
        false => format!("cannot open the store {}, which is as it was", path.display()),
    })
}

fn check_pages(db: &Connection, path: &Path) -> Result<()> {
    let verdict = db.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
    let verdict = explained(path, verdict)?;
    ensure!(verdict == "ok", "{}: {}", advice(path), verdict.lines().last().unwrap_or_default());
    Ok(())
}

fn check_mark(db: &Connection, path: &Path) -> Result<()> {
    let mark = beside(path, MARK);
    let marked = fs::read_to_string(&mark).ok().and_then(|text| text.trim().parse::<u64>().ok());
    let Some(marked) = marked else { return Ok(()) };
    let last: u64 = explained(path, db.query_row(LAST_SEQ, [], |row| row.get(0)))?;
    ensure!(
        last >= marked,
        "{}: its timeline ends at row {last}, and {marked} were written, so its log is lost or it \
         is an older copy; to go on without those rows, remove {}",
        advice(path),
        mark.display(),
    );
    Ok(())
}
