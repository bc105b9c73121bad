//! `recado gc`

use anyhow::{Result, anyhow};
use recado_api::{CleanedFolder, CleanupPage, MachineRow, Pruned, request};
use recado_core::Connection;
use recado_ipc::home::Home;
use recado_supervisor::Client;
use recado_text::printable_line;
use serde::Serialize;

use crate::connection;
use crate::output::Output;

/// Prune the store now, and remove archived delegates' worktrees that are clean and merged
#[derive(clap::Args)]
pub struct Args {
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Report {
    removed: Vec<CleanedFolder>,
    kept: Vec<CleanedFolder>,
    skipped: Vec<SkippedMachine>,
    /// `None` if pruning failed.
    pruned: Option<Pruned>,
    dry_run: bool,
}

#[derive(Serialize)]
struct SkippedMachine {
    machine: String,
    reason: String,
}

pub fn run(Args { dry_run }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let (mut folders, mut skipped) = (Vec::new(), Vec::new());
    for machine in host.call(request::ListMachines)?.iter().filter_map(MachineRow::machine) {
        let cleaned = match machine.state {
            Connection::Connected => clean_machine(host, &machine.name, dry_run, &mut folders),
            _ => Err(anyhow!("it is not connected")),
        };
        if let Err(error) = cleaned {
            skipped
                .push(SkippedMachine { machine: machine.name.clone(), reason: error.to_string() });
        }
    }
    // Pruning comes last, because on a full disk it needs the space that the folders took.
    let pruned = if dry_run { count_prunable(host) } else { host.call(request::Prune) };
    let (removed, kept) = folders.into_iter().partition(|folder| folder.reason.is_none());
    let report = Report { removed, kept, skipped, pruned: pruned.as_ref().ok().copied(), dry_run };
    out.result(&report, describe)?;
    pruned.map(drop).map_err(|error| anyhow!("cannot prune the store: {error:#}"))
}

/// Cleans up a machine's delegates and inbox. After a failure, `folders` has what was done so far.
fn clean_machine(
    host: &mut Client,
    name: &str,
    dry_run: bool,
    folders: &mut Vec<CleanedFolder>,
) -> Result<()> {
    let machine = || name.to_owned();
    collect_pages(folders, |before| match dry_run {
        true => host.call(request::CheckCleanDelegates { machine: machine(), before }),
        false => host.call(request::CleanDelegates { machine: machine(), before }),
    })?;
    collect_pages(folders, |after| {
        host.call(request::CleanInbox { machine: machine(), after, dry_run })
    })
}

fn collect_pages<Id>(
    folders: &mut Vec<CleanedFolder>,
    mut fetch: impl FnMut(Option<Id>) -> Result<CleanupPage<Id>>,
) -> Result<()> {
    let mut cursor = None;
    loop {
        let page = fetch(cursor)?;
        folders.extend(page.folders);
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
    }
}

fn count_prunable(host: &mut Client) -> Result<Pruned> {
    let (mut total, mut after) = (Pruned::default(), None);
    loop {
        let page = host.call(request::CheckPrune { after })?;
        total += page.counts;
        after = page.next;
        if after.is_none() {
            return Ok(total);
        }
    }
}

fn describe(report: &Report) -> String {
    let [removed, kept, pruned] = match report.dry_run {
        true => ["Would remove", "Would keep", "Would prune"],
        false => ["Removed", "Kept", "Pruned"],
    };
    let folders = report.removed.iter().chain(&report.kept).map(|it| {
        let detail = match (&it.branch, &it.message_id) {
            (Some(branch), _) => format!(", branch {branch}"),
            (None, Some(id)) => format!(", message {id}"),
            (None, None) => String::new(),
        };
        let what = if it.folder.is_empty() { "a branch" } else { &it.folder };
        let folder = format!("{what} (@{} on {}{detail})", it.name, it.machine);
        match &it.reason {
            None => format!("{removed} {folder}."),
            Some(reason) => format!("{kept} {folder}: {reason}."),
        }
    });
    let mut lines: Vec<_> = folders.collect();
    if lines.is_empty() {
        lines.push("Found no folder of an archived delegate.".into());
    }
    for SkippedMachine { machine, reason } in &report.skipped {
        lines.push(format!("Skipped the machine {machine}: {reason}."));
    }
    if let Some(Pruned { rows, exchanges, messages, pages }) = report.pruned {
        let pages = if pages > 0 { format!(", pages {pages}") } else { String::new() };
        lines.push(format!("{pruned} from the store: rows {rows}, exchanges {exchanges}, messages {messages}{pages}."));
    }
    lines.iter().map(|line| printable_line(line)).collect::<Vec<_>>().join("\n")
}
