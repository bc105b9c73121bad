//! Fills a store with a long history, by copying a real message's rows.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::Connection;

/// A column, and the SQL expression that replaces it in a copy.
type Change = (&'static str, &'static str);

/// For each table: the condition that selects the row to copy, and the columns that differ in copy
/// `k`. `:n` is a message that has been read, and `:id` and `:seq` are the highest numbers in use.
const COPIES: [(&str, &str, &[Change]); 3] = [
    (
        "messages",
        "n = :n",
        &[
            ("n", ":id + k"),
            ("id", "printf('%012x', :id + k)"),
            ("call", "substr(call, 1, 17) || printf('%08x', (1 << 30) + k)"),
        ],
    ),
    ("bodies", "n = :n", &[("n", ":id + k")]),
    ("timeline", "message = :n", &[("seq", ":seq + k"), ("message", ":id + k")]),
];

/// Adds `messages` messages to a store. No host may have it open.
pub fn add_messages(store: &Path, messages: u32) -> Result<()> {
    let db = Connection::open(store)?;
    let number = |sql| db.query_row(sql, [], |row| row.get::<_, i64>(0)).map(|it| it.to_string());
    let n = number("SELECT max(n) FROM messages WHERE standing = 'read' AND NOT live")?;
    let id = number("SELECT max(n) FROM (SELECT n FROM messages UNION SELECT n FROM sessions)")?;
    let seq = number("SELECT max(seq) FROM timeline")?;

    // With a journal, everything would be written twice.
    db.execute_batch("PRAGMA journal_mode = OFF; BEGIN")?;
    for (table, original, changes) in COPIES {
        let sql = format!("SELECT * FROM {table}");
        let statement = db.prepare(&sql)?;
        let changed = |name| changes.iter().find(|it| it.0 == name).map_or(name, |it| it.1);
        let columns = Vec::from_iter(statement.column_names().into_iter().map(changed)).join(", ");
        let sql = format!(
            "WITH RECURSIVE copies (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM copies LIMIT {messages}),
                 original AS MATERIALIZED (SELECT * FROM {table} WHERE {original})
             INSERT INTO {table} SELECT {columns} FROM copies CROSS JOIN original"
        );
        let added =
            db.execute(&sql.replace(":id", &id).replace(":seq", &seq).replace(":n", &n), [])?;
        ensure!(added == messages as usize, "{table} got {added} rows");
    }
    Ok(db.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?)
}
