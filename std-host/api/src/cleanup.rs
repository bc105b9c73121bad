//! What `recado gc` removes.

use std::ops::AddAssign;

use recado_core::MessageId;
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
