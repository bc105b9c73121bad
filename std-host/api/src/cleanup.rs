//! What `recado gc` removes.

use std::ops::AddAssign;

use recado_core::MessageId;
use recado_text::printable_line;
use serde::{Deserialize, Serialize};

/// One page of the folders that a cleanup looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CleanupPage<Id> {
    pub folders: Vec<CleanedFolder>,
    /// Where the next page begins, if there is one.
    pub next: Option<Id>,
}

/// A delegate's folder or a message's files, and what became of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CleanedFolder {
    pub session_id: String,
    /// The session's name, without the leading `@`.
    pub name: String,
    pub message_id: Option<String>,
    pub machine: String,
    /// Empty for the branch of a delegate that worked on another machine.
    pub folder: String,
    pub branch: Option<String>,
    /// Why the folder was kept. `None` if it was removed.
    pub reason: Option<String>,
}

/// How much was pruned from the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pruned {
    /// Rows of the timeline.
    pub rows: u64,
    pub exchanges: u64,
    pub messages: u64,
    /// Database pages that were returned to the file system.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pages: u64,
}

impl AddAssign for Pruned {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.exchanges += more.exchanges;
        self.messages += more.messages;
        self.pages += more.pages;
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One page of what pruning would remove.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrunablePage {
    #[serde(flatten)]
    pub counts: Pruned,
    /// Where the next page begins, if there is one.
    pub next: Option<MessageId>,
}

/// What `recado gc` did, or would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GcReport {
    pub removed: Vec<CleanedFolder>,
    pub kept: Vec<CleanedFolder>,
    pub skipped: Vec<SkippedMachine>,
    /// `None` if pruning failed.
    pub pruned: Option<Pruned>,
    pub dry_run: bool,
    /// Why pruning failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune_error: Option<String>,
}

/// A machine that was not cleaned up, or not all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SkippedMachine {
    pub machine: String,
    pub reason: String,
}

impl GcReport {
    /// A line for each folder and each skipped machine, and one for the store.
    pub fn describe(&self) -> String {
        let [removed, kept, pruned] = match self.dry_run {
            true => ["Would remove", "Would keep", "Would prune"],
            false => ["Removed", "Kept", "Pruned"],
        };
        let folders = self.removed.iter().chain(&self.kept).map(|it| {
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
        for SkippedMachine { machine, reason } in &self.skipped {
            lines.push(format!("Skipped the machine {machine}: {reason}."));
        }
        if let Some(Pruned { rows, exchanges, messages, pages }) = self.pruned {
            let pages = if pages > 0 { format!(", pages {pages}") } else { String::new() };
            lines.push(format!("{pruned} from the store: rows {rows}, exchanges {exchanges}, messages {messages}{pages}."));
        }
        lines.iter().map(|line| printable_line(line)).collect::<Vec<_>>().join("\n")
    }
}
