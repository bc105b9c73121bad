//! The commands. A `session` field takes a session's name, its id, or any other address. A `work`
//! field takes that, or the id of a delegation or of a landing.

use std::path::PathBuf;

use recado_core::{MessageId, ObjectId, SessionId, Verdict, as_name};
use serde::{Deserialize, Serialize};

use crate::{CommandFile, Shell};

/// Asks for the host's status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ping;

/// Makes the host look for ONNX Runtime and read its model again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReloadScanner;

/// Makes the host finish its commit and exit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop;

/// Asks how forwarding of the timeline is going.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Audit;

/// Starts a session. The host answers once its agent runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub agent: String,
    pub nickname: Option<String>,
    pub title: Option<String>,
    /// An absolute path on the local machine. Another machine makes a new folder if this is unset.
    pub folder: Option<PathBuf>,
    pub machine: Option<String>,
    pub prompt: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The name of one of the profile's permission modes.
    pub mode: Option<String>,
    pub args: Vec<String>,
    /// Whether to work in a new worktree of `folder`.
    pub worktree: bool,
    /// The branch or commit that the worktree starts at.
    pub base: Option<String>,
    /// The environment of the command that asks. It is never stored.
    pub env: Vec<(String, String)>,
}

/// Lists the sessions of this host and of mirrored ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListSessions {
    /// Whether to include archived sessions.
    pub all: bool,
}

/// Finds one session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetSession {
    pub session: String,
}

/// Sets or clears a session's nickname.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetNickname {
    pub session: String,
    pub nickname: Option<String>,
}

/// Asks whether [`SetNickname`] would succeed, and changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckNickname {
    pub session: String,
    pub nickname: String,
}

/// Resumes sessions. The host answers once their agents are up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// If this is unset, every lost session is resumed.
    pub session: Option<String>,
    /// Whether to resume, instead, every session whose shim is too old. Their agents are ended
    /// first.
    pub outdated: bool,
    /// The folder to work in from now on. On the local machine it is an absolute path.
    pub folder: Option<PathBuf>,
    /// Whether to answer as soon as the process runs, so that its screen can be shown.
    pub attaching: bool,
    pub shell: Shell,
}

/// Archives a session, which ends its open exchanges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub session: String,
}

/// Asks what [`Archive`] would end, and changes nothing.
///
/// It is a command of its own because an older host would ignore a flag, and archive the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckArchive {
    pub session: String,
}

/// Brings an archived session back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Restore {
    pub session: String,
}

/// Sets one `[messages]` key for a session, or its `class`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Set {
    pub session: String,
    pub key: String,
    pub value: String,
}

/// Lists the open exchanges and the latest finished ones, of one session or of all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListExchanges {
    pub session: Option<String>,
}

/// Cancels an exchange.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cancel {
    pub id: String,
    pub reason: Option<String>,
}

/// Corrects a worker, or sends its delivery back, in its asker's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    pub id: String,
    pub text: String,
}

/// Accepts or rejects a delivery in its asker's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Close {
    pub id: String,
    #[serde(with = "as_name")]
    pub verdict: Verdict,
    pub note: Option<String>,
}

/// Answers a worker's question in its asker's place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The question's id.
    pub ask: String,
    pub text: String,
}

/// Sends a message from the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendMessage {
    pub to: String,
    pub text: String,
}

/// Sends a message from the operator to each of several sessions or groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendToGroup {
    pub to: Vec<String>,
    pub text: String,
}

/// Lists the messages of an exchange or a session, oldest first, or finds one message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Show {
    pub id: String,
}

/// Lists the held messages, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListHeld {
    /// Whether to include the latest expired and withheld messages.
    pub all: bool,
}

/// Counts the expired and withheld messages that can still be approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountUndecided;

/// Lists what needs the operator, the most urgent first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListNeeds {
    /// If this is set, only the need with this whole id.
    pub id: Option<String>,
}

/// Asks what has happened since the operator last looked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetDigest {
    /// Another time to begin at, in milliseconds since the Unix epoch.
    pub since: Option<u64>,
    /// Whether what is listed stays unseen.
    pub keep: bool,
}

/// Records that the operator is about to look at a session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarkSeen {
    pub session: String,
}

/// Allows a permission prompt, or lets a held, expired or withheld message through, or a held landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approve {
    pub id: String,
    /// Whether the approval also covers the sender's later messages to that recipient.
    pub always: bool,
}

/// Denies a permission prompt, a held, expired or withheld message, or a landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deny {
    pub id: String,
    /// What to tell the agent that asked.
    pub reason: Option<String>,
}

/// Asks what a branch would change in its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub work: String,
    /// Whether the operator is going to read this version of the branch.
    pub looking: bool,
    /// Whether to list only what has changed since the version that the operator read before it.
    pub only_new: bool,
}

/// Asks for the diff of a [`Review`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadDiff {
    pub work: String,
    pub range: (ObjectId, ObjectId),
    /// The files or folders to show, or none for all.
    pub paths: Vec<String>,
    /// The size after which the diff is cut short.
    pub max_bytes: usize,
}

/// Lands a branch as the operator. The host answers once the landing is queued.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Merge {
    pub work: String,
    /// This, `squash` and `message` default to those of the branch's unfinished landing.
    pub into: Option<String>,
    pub squash: bool,
    pub message: Option<String>,
    /// The tree that the operator has reviewed. If the work has another one now, nothing lands.
    pub reviewed: Option<ObjectId>,
}

/// Lists the unfinished landings and the latest finished ones, oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListLandings;

/// Finds one landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GetLanding {
    pub id: String,
}

/// Sends work back to its author with the operator's comments. This denies any unfinished landing,
/// and reopens a closed delegation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SendBack {
    pub work: String,
    pub text: String,
}

/// Archives a session, and removes its worktree and branch, merged or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discard {
    pub work: String,
    /// Whether to change nothing, and only find out what would be lost.
    pub dry_run: bool,
}

/// Lists the commands in the `.recado.toml` files that cover a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListProjectCommands {
    pub machine: Option<String>,
    pub folder: PathBuf,
}

/// Trusts exactly these commands, which [`ListProjectCommands`] has listed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    pub machine: Option<String>,
    pub files: Vec<CommandFile>,
}

/// Asks for one page of the timeline rows that meet all of these conditions, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Timeline {
    /// Rows from or to this session.
    pub session: Option<String>,
    pub machine: Option<String>,
    pub decision: Option<String>,
    pub kind: Option<String>,
    /// An exchange's id, or a prefix of it.
    pub delegation: Option<String>,
    /// Rows at or after this time, in milliseconds since the Unix epoch.
    pub since: Option<u64>,
    /// Rows before this time.
    pub until: Option<u64>,
    /// Rows that contain this text, in any letter case.
    pub text: Option<String>,
    /// Rows after this `seq`. For the next page, ask again with the last row's.
    pub after: u64,
    /// If this is set, only the last so many rows.
    pub last: Option<u32>,
    /// Whether to wait for a row if none matches yet.
    pub wait: bool,
}

/// Lists the machines, and then the other hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListMachines;

/// Saves a machine's reach in the settings. The host answers once the change applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetReach {
    pub machine: String,
    /// The machines that it may reach besides itself, or `None` for all.
    pub reach: Option<Vec<String>>,
}

/// Cleans up every connected machine, and then prunes the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectGarbage {
    pub dry_run: bool,
}

/// Removes one page of the folders of a machine's archived delegates, where that loses no work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CleanDelegates {
    pub machine: String,
    /// The previous page's `next`.
    pub before: Option<SessionId>,
    pub dry_run: bool,
}

/// Removes one page of the files that came with a machine's old messages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CleanInbox {
    pub machine: String,
    /// The previous page's `next`.
    pub after: Option<MessageId>,
    pub dry_run: bool,
}

/// Removes everything older than `keep` from the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prune;

/// Counts one page of what [`Prune`] would remove.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckPrune {
    /// The previous page's `next`.
    pub after: Option<MessageId>,
}

/// Waits for a snapshot whose version differs from the one that was `seen` (long polling).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchSnapshot {
    pub seen: Option<u64>,
}

/// Waits until a session's terminal differs from the version that was `seen`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatchScreen {
    pub session: String,
    pub seen: Option<u64>,
}
