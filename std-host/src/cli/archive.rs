//! `recado archive`, which names the exchanges that it ends, and at a terminal asks first.

use std::io;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::output::{Output, address, plain, rows};
use super::sessions::at_terminal;
use crate::operator::{Client, Command};

pub fn run(host: &mut Client, mut session: String, yes: bool, out: Output) -> Result<()> {
    if !yes && !out.json && at_terminal() {
        let preview = host.call(&Command::CheckArchive { session })?;
        confirm(&preview, out)?;
        // Its name may be another session's by the time that the person has answered.
        session = plain(&preview["session_id"]);
    }
    out.result(&host.call(&Command::Archive { session })?, |it| {
        let (name, id) = (address(it), plain(&it["session_id"]));
        match delegations(it).as_str() {
            "" => format!("Archived {name}. `recado restore {id}` brings it back."),
            ended => format!(
                "Archived {name}, which ended these delegations and requests:\n{ended}\
                 `recado restore {id}` brings the session back, but not those."
            ),
        }
    })
}

/// Fails unless the person agrees, or no exchange would end.
fn confirm(preview: &Value, out: Output) -> Result<()> {
    let (name, open) = (address(preview), delegations(preview));
    if open.is_empty() {
        return Ok(());
    }
    out.text(&format!(
        "Archiving {name} ends these delegations and requests:\n{open}Archive it? [y/N] "
    ))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read your answer; add --yes")?;
    ensure!(matches!(&*answer.trim().to_lowercase(), "y" | "yes"), "{name} was not archived");
    Ok(())
}

/// A line for each of the result's exchanges.
fn delegations(result: &Value) -> String {
    let line = |row: &Value| {
        let [id, title, asker, worker, status] =
            ["delegation_id", "title", "asker", "worker", "status"].map(|key| plain(&row[key]));
        format!("  {id}  {title} ({worker} for {asker}, {status})\n")
    };
    rows(&result["delegations"]).iter().map(line).collect()
}
