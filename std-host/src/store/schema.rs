//! Opening a database, and its numbered migrations.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

/// Migration `k` takes a database from version `k - 1` to `k`. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

pub fn open(path: &Path) -> Result<Connection> {
    open_with(path, MIGRATIONS)
}

pub(super) fn open_with(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let file = path.display();
    let unreadable = || {
        format!(
            "cannot open the store {file}; mend the cause, or move the file away to begin an empty one"
        )
    };
    let mut db = Connection::open(path).with_context(unreadable)?;
    // Closing a database that is refused must not fold its log into it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version: usize =
        db.pragma_query_value(None, "user_version", |row| row.get(0)).with_context(unreadable)?;
    ensure!(
        version <= migrations.len(),
        "the store {file} has version {version}, from a newer Recado than this one, which knows \
         version {}; it was left untouched, so upgrade Recado",
        migrations.len(),
    );
    db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        .with_context(unreadable)?;
    db.set_prepared_statement_cache_capacity(64);
    if version < migrations.len() {
        migrate(&mut db, path, version, migrations).with_context(|| {
            format!("cannot bring the store {file} up to date; it is as it was")
        })?;
    }
    Ok(db)
}

fn migrate(db: &mut Connection, path: &Path, version: usize, migrations: &[&str]) -> Result<()> {
    if version > 0 {
        let backup = path.with_extension(format!("v{version}.db"));
        // One from an attempt that failed may be incomplete.
        let _ = fs::remove_file(&backup);
        db.execute("VACUUM INTO ?", [backup.to_string_lossy()]).context("making a backup")?;
    }
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    migrations[version..].iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", migrations.len())?;
    Ok(transaction.commit()?)
}
