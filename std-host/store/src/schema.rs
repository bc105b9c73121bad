//! Opens a database, and applies its numbered migrations.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::files::with_suffix;
use super::integrity::{self, with_advice};

/// Migration `k` takes a database from version `k - 1` to `k`. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    include_str!("migrations/2.sql"),
    include_str!("migrations/3.sql"),
];
/// The page size of a new store. It is small because a message touches six pages or more, and each
/// is written whole to the WAL.
const PAGE_BYTES: u32 = 2048;

/// The WAL's size limit. It is checkpointed at half of this, and grows larger only while a reader
/// prevents its reset.
pub const WAL_BYTES: u64 = 8 << 20;
/// How long the writer waits for a reader that blocks a checkpoint, or for another writing program.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);
pub fn open(path: &Path) -> Result<Connection> {
    open_with(path, MIGRATIONS)
}

pub(super) fn open_with(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let file = path.display();
    if !integrity::exists(path)? {
        create(path, migrations).with_context(|| format!("cannot make the store {file}"))?;
    }
    let mut db = with_advice(path, Connection::open(path))?;
    // Closing a refused database must not checkpoint its WAL, which would change the file.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version: usize =
        with_advice(path, db.pragma_query_value(None, "user_version", |row| row.get(0)))?;
    ensure!(version > 0, "{}: it is not a Recado database", integrity::damage_advice(path));
    ensure!(
        version <= migrations.len(),
        "the store {file} has version {version}, from a newer Recado than this one, which knows \
         version {}; it was left untouched, so upgrade Recado",
        migrations.len(),
    );
    integrity::check(&db, path)?;
    // If SQLite cannot switch to WAL mode, it returns the current mode instead of an error.
    let mode = db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0));
    ensure!(
        with_advice(path, mode)? == "wal",
        "the store {file} cannot use a write-ahead log on its file system; set RECADO_HOME to a local folder"
    );
    db.pragma_update(None, "synchronous", "FULL")?;
    // On macOS a plain `fsync` leaves the data in the drive's cache. Elsewhere this changes nothing.
    db.pragma_update(None, "fullfsync", true)?;
    db.pragma_update(None, "journal_size_limit", WAL_BYTES)?;
    let page: u64 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    db.pragma_update(None, "wal_autocheckpoint", WAL_BYTES / 2 / page)?;
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(64);
    if version < migrations.len() {
        migrate(&mut db, path, version, migrations).with_context(|| {
            format!("cannot bring the store {file} up to date; it is as it was")
        })?;
    }
    Ok(db)
}

/// Creates the store under a temporary name and renames it, so an empty file can only mean damage.
fn create(path: &Path, migrations: &[&str]) -> Result<()> {
    integrity::remove_markers(path);
    let temporary = with_suffix(path, "-new");
    // SQLite gives the WAL the database's permissions, so the file is created private first.
    recado_ipc::home::create_file(&temporary)?;
    let mut db = Connection::open(&temporary)?;
    db.pragma_update(None, "page_size", PAGE_BYTES)?;
    db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY")?;
    migrate(&mut db, &temporary, 0, migrations)?;
    db.close().map_err(|(_, error)| error)?;
    Ok(fs::rename(temporary, path)?)
}

fn migrate(db: &mut Connection, path: &Path, version: usize, migrations: &[&str]) -> Result<()> {
    if version > 0 {
        let backup = path.with_extension(format!("v{version}.db"));
        // This truncates any incomplete backup from a failed attempt.
        recado_ipc::home::create_file(&backup).context("making a backup")?;
        db.execute("VACUUM INTO ?", [backup.to_string_lossy()]).context("making a backup")?;
    }
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    migrations[version..].iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", migrations.len())?;
    Ok(transaction.commit()?)
}
