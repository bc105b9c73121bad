//! `recado gc`: sweep each machine's folders, prune the store, and say what went and what stayed.

use anyhow::{Result, anyhow};
use recado_core::Connection;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::output::{Output, address, plain, rows};
use crate::operator::{Client, Command};

pub fn run(host: &mut Client, dry_run: bool, out: Output) -> Result<()> {
    let (mut folders, mut skipped) = (Vec::new(), Vec::new());
    let machines = host.call(&Command::Machines)?;
    for machine in rows(&machines).iter().filter(|row| row["host"] != true) {
        let name = plain(&machine["name"]);
        let swept = match machine["state"] == Connection::Connected.as_str() {
            true => sweep(host, &name, dry_run, &mut folders),
            false => Err(anyhow!("it is not connected")),
        };
        skipped
            .extend(swept.err().map(|why| json!({ "machine": name, "reason": why.to_string() })));
    }
    // Last, because on a full disk it needs the room that the folders took.
    let pruned = if dry_run { count_prunable(host) } else { host.call(&Command::Prune) };
    let (removed, kept): (Vec<_>, Vec<_>) =
        folders.into_iter().partition(|folder| folder["reason"].is_null());
    let result = json!({ "removed": removed, "kept": kept, "skipped": skipped, "pruned": pruned.as_ref().ok(), "dry_run": dry_run });
    out.result(&result, words)?;
    pruned.map(drop).map_err(|error| anyhow!("cannot prune the store: {error:#}"))
}

fn sweep(host: &mut Client, name: &str, dry_run: bool, folders: &mut Vec<Value>) -> Result<()> {
    let machine = || name.to_owned();
    let mut take = |round: &Value| folders.extend_from_slice(rows(&round["folders"]));
    let delegates = |before| match dry_run {
        true => Command::CheckSweep { machine: machine(), before },
        false => Command::Sweep { machine: machine(), before },
    };
    each_round(host, delegates, &mut take)?;
    each_round(host, |after| Command::SweepInbox { machine: machine(), after, dry_run }, take)
}

fn count_prunable(host: &mut Client) -> Result<Value> {
    let mut sums = [("rows", 0), ("exchanges", 0), ("messages", 0)];
    let add = |round: &Value| {
        sums.iter_mut().for_each(|(what, sum)| *sum += round[*what].as_u64().unwrap_or(0));
    };
    each_round(host, |after| Command::CheckPrune { after }, add)?;
    Ok(sums.into_iter().collect())
}

/// Gives a command again from each result's `next`, until that is null.
fn each_round<T: DeserializeOwned>(
    host: &mut Client,
    command: impl Fn(Option<T>) -> Command,
    mut take: impl FnMut(&Value),
) -> Result<()> {
    let mut from = None;
    loop {
        let mut round = host.call(&command(from))?;
        take(&round);
        from = serde_json::from_value(round["next"].take())?;
        if from.is_none() {
            return Ok(());
        }
    }
}

fn words(result: &Value) -> String {
    let [removed, kept, pruned] = match result["dry_run"] == true {
        true => ["Would remove", "Would keep", "Would prune"],
        false => ["Removed", "Kept", "Pruned"],
    };
    let folder = |it: &Value| {
        let detail =
            |key, label| it[key].as_str().map(|_| format!(", {label} {}", plain(&it[key])));
        let detail = detail("branch", "branch").or(detail("message_id", "message"));
        let (path, machine) = (plain(&it["folder"]), plain(&it["machine"]));
        format!("{path} ({} on {machine}{})", address(it), detail.unwrap_or_default())
    };
    let removed = rows(&result["removed"]).iter().map(|it| format!("{removed} {}.", folder(it)));
    let kept = rows(&result["kept"])
        .iter()
        .map(|it| format!("{kept} {}: {}.", folder(it), plain(&it["reason"])));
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
        lines.push(format!("{pruned} from the store: {}.", counts.join(", ")));
    }
    lines.join("\n")
}
