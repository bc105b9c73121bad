//! `recado gc`: sweep each machine's folders, prune the store, and say what went and what stayed.

use anyhow::{Result, anyhow};
use recado_core::Connection;
use serde_json::{Value, json};

use super::output::{Output, address, plain, rows};
use crate::operator::{Client, Command};

pub fn run(host: &mut Client, out: Output) -> Result<()> {
    let (mut folders, mut skipped) = (Vec::new(), Vec::new());
    let machines = host.call(&Command::Machines)?;
    for machine in rows(&machines).iter().filter(|row| row["host"] != true) {
        let name = plain(&machine["name"]);
        let swept = match machine["state"] == Connection::Connected.as_str() {
            true => sweep(host, &name, &mut folders),
            false => Err(anyhow!("it is not connected")),
        };
        skipped
            .extend(swept.err().map(|why| json!({ "machine": name, "reason": why.to_string() })));
    }
    // Last, because on a full disk it needs the room that the folders took.
    let pruned = host.call(&Command::Prune);
    let (removed, kept): (Vec<_>, Vec<_>) =
        folders.into_iter().partition(|folder| folder["reason"].is_null());
    let result = json!({ "removed": removed, "kept": kept, "skipped": skipped, "pruned": pruned.as_ref().ok() });
    out.result(&result, words)?;
    pruned.map(drop).map_err(|error| anyhow!("cannot prune the store: {error:#}"))
}

fn sweep(host: &mut Client, machine: &str, folders: &mut Vec<Value>) -> Result<()> {
    let mut before = None;
    loop {
        let mut round = host.call(&Command::Sweep { machine: machine.to_owned(), before })?;
        folders.extend_from_slice(rows(&round["folders"]));
        before = serde_json::from_value(round["next"].take())?;
        if before.is_none() {
            return Ok(());
        }
    }
}

fn words(result: &Value) -> String {
    let folder = |it: &Value| {
        let branch = it["branch"].as_str().map(|_| format!(", branch {}", plain(&it["branch"])));
        let (path, machine) = (plain(&it["folder"]), plain(&it["machine"]));
        format!("{path} ({} on {machine}{})", address(it), branch.unwrap_or_default())
    };
    let removed = rows(&result["removed"]).iter().map(|it| format!("Removed {}.", folder(it)));
    let kept = rows(&result["kept"]).iter();
    let kept = kept.map(|it| format!("Kept {}: {}.", folder(it), plain(&it["reason"])));
    let mut lines: Vec<_> = removed.chain(kept).collect();
    if lines.is_empty() {
        lines.push("Found no folder of an archived delegate.".into());
    }
    for it in rows(&result["skipped"]) {
        let (machine, reason) = (plain(&it["machine"]), plain(&it["reason"]));
        lines.push(format!("Skipped the machine {machine}: {reason}."));
    }
    if let Some(counts) = result["pruned"].as_object() {
        let counts: Vec<_> = counts.iter().map(|(what, count)| format!("{what} {count}")).collect();
        lines.push(format!("Pruned from the store: {}.", counts.join(", ")));
    }
    lines.join("\n")
}
