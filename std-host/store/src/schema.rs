//! Opening a database, and its numbered migrations.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use super::beside;
use super::damage::{self, explained};
use super::upkeep::{LOG_BYTES, PATIENCE};

/// Migration `k` takes a database from version `k - 1` to `k`. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
/// For a new store. A message changes a little of six pages or more, and each is logged whole.
const PAGE_BYTES: u32 = 2048;

pub fn open(path: &Path) -> Result<Connection> {
    open_with(path, MIGRATIONS)
}

pub(super) fn open_with(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let file = path.display();
    if !damage::exists(path)? {
        create(path, migrations).with_context(|| format!("cannot make the store {file}"))?;
    }
    let mut db = explained(path, Connection::open(path))?;
    // Closing a database that is refused must not fold its log into it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version: usize =
        explained(path, db.pragma_query_value(None, "user_version", |row| row.get(0)))?;
    ensure!(version > 0, "{}: it is no database of Recado's", damage::advice(path));
    ensure!(
        version <= migrations.len(),
        "the store {file} has version {version}, from a newer Recado than this one, which knows \
         version {}; it was left untouched, so upgrade Recado",
        migrations.len(),
    );
    damage::check(&db, path)?;
    // Where SQLite cannot have that mode, it answers with the one that it keeps.
    let mode = db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0));
    ensure!(
        explained(path, mode)? == "wal",
        "the store {file} can have no log on its file system; set RECADO_HOME to a local folder"
    );
    db.pragma_update(None, "synchronous", "FULL")?;
    db.pragma_update(None, "journal_size_limit", LOG_BYTES)?;
    let page: u64 = db.pragma_query_value(None, "page_size", |row| row.get(0))?;
    db.pragma_update(None, "wal_autocheckpoint", LOG_BYTES / 2 / page)?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(64);
    if version < migrations.len() {
        migrate(&mut db, path, version, migrations).with_context(|| {
            format!("cannot bring the store {file} up to date; it is as it was")
        })?;
    }
    Ok(db)
}

/// A store appears whole or not at all, so that an empty file can only be damage.
fn create(path: &Path, migrations: &[&str]) -> Result<()> {
    damage::forget(path);
    let draft = beside(path, "-new");
    // SQLite gives its log the mode of the database.
    recado_ipc::home::create_file(&draft)?;
    let mut db = Connection::open(&draft)?;
    db.pragma_update(None, "page_size", PAGE_BYTES)?;
    db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY")?;
    migrate(&mut db, &draft, 0, migrations)?;
    db.close().map_err(|(_, error)| error)?;
    Ok(fs::rename(draft, path)?)
}

fn migrate(db: &mut Connection, path: &Path, version: usize, migrations: &[&str]) -> Result<()> {
    if version > 0 {
        let backup = path.with_extension(format!("v{version}.db"));
        // One from an attempt that failed may be incomplete.
        recado_ipc::home::create_file(&backup).context("making a backup")?;
        db.execute("VACUUM INTO ?", [backup.to_string_lossy()]).context("making a backup")?;
    }
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    migrations[version..].iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", migrations.len())?;
    Ok(transaction.commit()?)
}
