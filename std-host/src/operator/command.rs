//! What the operator can ask of the host.
//!
//! This is JSON, so that a new `recado` can still stop an old host.

use std::path::PathBuf;

use recado_core::{Code, MessageId, SessionId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The most finished exchanges that `Delegations` gives, and messages of a session that `Show` does.
pub const LISTED: u32 = 1000;

/// One command. Each result is the value that `--json` prints. A `session` is any address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    /// Gives the host's `version` and `pid`, whether the local `guest` is connected, and the
    /// `scanner`'s state.
    Ping,
    /// Has the host look for ONNX Runtime and read its model again. Gives what `Ping` does.
    ReloadScanner,
    /// Makes the host finish its commit and exit.
    Stop,
    /// Starts a session. Answers once it runs, with its row of `Sessions`.
    Run(Run),
    /// Rows of `session_id`, `name`, `title`, `machine`, `agent`, `state`, `folder`, `nickname`,
    /// `parent`, `unread`, `needs_you` (null, or the most urgent reason in words), `wakeable` and
    /// `shim` (whether one is connected; null unless it runs). Another host's has `host` and
    /// `address` too.
    Sessions { all: bool },
    /// The row of one session.
    Session { session: String },
    /// Sets or clears a nickname, and gives the session's row.
    Name { session: String, nickname: Option<String> },
    /// Resumes sessions, and gives their rows once their agents are up.
    Resume(Resume),
    /// Archives a session. Gives its row, with the rows of the `delegations` that this has ended.
    Archive { session: String },
    /// Gives the session's row, with the `delegations` that `Archive` would end. It changes nothing.
    CheckArchive { session: String },
    /// Brings an archived session back, and gives its row.
    Restore { session: String },
    /// Sets one `[messages]` key for a session, or its `class`, and gives its effective `settings`.
    Set { session: String, key: String, value: String },
    /// Rows of `delegation_id`, `title`, `request`, `status`, `asker`, `worker`, `machine`, `last`,
    /// `branch?`, `pending_ask?` (`ask_id`, `question`), `host?` and `read_only?`.
    Delegations { session: Option<String> },
    /// The messages of an exchange or a session, oldest first: as tools show them, plus `to` and
    /// `status`.
    Show { id: String },
    /// Cancels an exchange, and gives its `delegation_id` and `status`.
    Cancel { id: String, reason: Option<String> },
    /// Answers a question in its asker's place, and gives the answer's `message_id`.
    Answer { ask: String, text: String },
    /// Rows of `id`, `status`, `from`, `to`, `preview`, `reason` and `expires`. With `all`, also for
    /// the latest expired and withheld messages.
    Held {
        #[serde(default)]
        all: bool,
    },
    /// Counts the `expired` and the `withheld` messages that can still be approved.
    Undecided,
    /// Lets a held message through, and gives its `id` and `status`.
    Approve { id: String, always: bool },
    /// Turns a held message down, and gives its `id` and `status`.
    Deny { id: String },
    /// Removes some of the folders of a machine's archived delegates, where that loses no work.
    /// Gives `folders` (`session_id`, `name`, `machine`, `folder`, `branch`, and the `reason` if it
    /// is kept) and `next`, which is null or the `before` to go on with.
    Sweep { machine: String, before: Option<SessionId> },
    /// Gives what `Sweep` would, and removes nothing. An older host would ignore a flag for that.
    CheckSweep { machine: String, before: Option<SessionId> },
    /// As `Sweep`, for the files of a machine's old messages. Each row has a `message_id` too.
    SweepInbox { machine: String, after: Option<MessageId>, dry_run: bool },
    /// Counts some of what `Prune` would remove. Its `next` is null or the `after` to go on with.
    CheckPrune { after: Option<MessageId> },
    /// Timeline rows, oldest first.
    Timeline(Filter),
    /// How forwarding goes, or null: its `endpoint`, `include_text`, the rows `waiting` and
    /// `rejected`, and the last `error`.
    Audit,
    /// Removes what is older than `keep`, and counts the `rows`, `exchanges` and `messages`.
    Prune,
    /// Rows of `name`, `state`, `listen`, `startable`, `attach`, `sessions`, `reach` and its
    /// guest's `version`. Then each [`Host`](super::view::Host), with `host` set to true.
    Machines,
    /// Saves the machines that one may reach besides itself, or `None` for all, in the settings.
    /// Answers once that applies, with its row of `Machines`.
    Reach { machine: String, reach: Option<Vec<String>> },
    /// Sends a message as the operator, and gives its `message_id` and `status`.
    Send { to: String, text: String },
    /// Gives the `nickname` that `Name` would set, or its failure. It changes nothing.
    CheckName { session: String, nickname: String },
    /// Gives a [`Snapshot`](super::view::Snapshot), once its version is not the one that was `seen`.
    Watch { seen: Option<u64> },
    /// Gives a session's [`Screen`](super::view::Screen), on the same terms.
    Screen { session: String, seen: Option<u64> },
}

/// The arguments of `recado run`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub agent: String,
    pub nickname: Option<String>,
    pub title: Option<String>,
    /// Absolute on the local machine. Unset, another machine makes a new one.
    pub folder: Option<PathBuf>,
    pub machine: Option<String>,
    pub prompt: Option<String>,
    pub args: Vec<String>,
    /// The command's own environment. It is never stored.
    pub env: Vec<(String, String)>,
}

/// The arguments of `recado resume`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// Unset, all that were lost.
    pub session: Option<String>,
    /// In place of those, all whose shim is too old. Their agents are ended first.
    pub outdated: bool,
    /// The folder to work in from now on. Absolute on the local machine.
    pub folder: Option<PathBuf>,
    /// Answer as soon as the process runs, so that its screen can be shown.
    pub attaching: bool,
    pub shell: Shell,
}

/// What a launch on the local machine may take from the shell that asked for it. It is never stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shell {
    pub env: Vec<(String, String)>,
    /// Whether its credentials replace those that the session had.
    pub new_credentials: bool,
}

/// Which timeline rows to give. All conditions must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// From or to this session.
    pub session: Option<String>,
    pub machine: Option<String>,
    pub decision: Option<String>,
    pub kind: Option<String>,
    /// An exchange's id, or a prefix of it.
    pub delegation: Option<String>,
    /// At or after this time, in milliseconds since the Unix epoch.
    pub since: Option<u64>,
    /// Before this time.
    pub until: Option<u64>,
    /// Containing this, in any letter case.
    pub text: Option<String>,
    /// After this `seq`. A result is one page: ask again from its last row until none come.
    pub after: u64,
    /// Begin at the so-manieth row from the end.
    pub last: Option<u32>,
    /// If there is no such row yet, answer when there is.
    pub wait: bool,
}

/// The host's answer to a [`Command`].
pub type Response = Result<Value, Failure>;

/// Why a command or a tool call did nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The word of a [`Code`].
    pub error: String,
    /// The cause, and what to do.
    pub message: String,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { error: code.to_string(), message: message.into() }
    }

    /// For a command whose host was lost after it was sent.
    pub fn unanswered() -> Self {
        let message = "the host went away before it answered; \
                       see whether the command took effect before you give it again";
        Self::new(Code::OutcomeUnknown, message)
    }
}
