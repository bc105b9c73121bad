//! What the host can ask of a guest.
//!
//! A request travels as JSON in a [`HostToGuest::Request`](recado_core::wire::HostToGuest::Request).
//! Its response is a JSON `Result<Response, String>`, whose error says why the guest could not carry
//! it out. To add a request, define its type, add it to the table below, handle it in the guest,
//! and give it a line in `version2.jsonl`.

mod landing;
mod packs;
#[cfg(test)]
mod tests;
mod work;

use std::path::PathBuf;

use recado_core::{MessageId, ObjectId, SessionId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::landing::*;
pub use self::packs::*;
pub use self::work::*;

/// A request, together with the type of its result.
pub trait GuestRequest: Into<AnyRequest> + Send + 'static {
    /// What the guest returns when it has carried the request out.
    type Response: Serialize + DeserializeOwned + Send + 'static;
}

/// Declares [`AnyRequest`], and implements [`GuestRequest`] for each of its variants' types.
macro_rules! requests {
    ($($name:ident => $response:ty;)+) => {
        /// Any [`GuestRequest`], in the form that is sent.
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum AnyRequest {
            $($name($name),)+
        }

        $(
            impl From<$name> for AnyRequest {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl GuestRequest for $name {
                type Response = $response;
            }
        )+

        #[cfg(test)]
        impl AnyRequest {
            const COUNT: usize = [$(stringify!($name)),+].len();

            /// Reads a response to this request, and writes it again.
            fn round_trip(&self, response: &serde_json::Value) -> serde_json::Result<serde_json::Value> {
                match self {
                    $(Self::$name(_) => serde_json::to_value(<$response>::deserialize(response)?),)+
                }
            }
        }
    };
}

requests! {
    CaptureScreen => String;
    AnswerPrompt => bool;
    Cleanup => Vec<CleanupResult>;

    ReadProject => Project;
    CommitWork => Committed;
    ReviewWork => Changes;
    ReadDiff => DiffChunk;
    CountUnmerged => u64;
    FindConflicts => Vec<ComingConflict>;
    DiscardWork => Discarded;

    CheckLanding => CheckResult;
    ReadCheckOutput => String;
    StopChecks => ();
    AdvanceTarget => AdvanceResult;
    MergeTarget => ();

    ExportWork => Export;
    ListCommits => Vec<ObjectId>;
    WritePack => u64;
    ReadPack => ();
}

/// Asks for the text of a session's pane with its styles, as `tmux capture-pane` prints it.
#[derive(Debug, Serialize, Deserialize)]
pub struct CaptureScreen {
    /// The session whose pane is captured.
    pub session: SessionId,
}

/// Passes the operator's answer to the hook that waits for it. The response is `false` if none does
/// any more.
#[derive(Debug, Serialize, Deserialize)]
pub struct AnswerPrompt {
    /// The session that asks.
    pub session: SessionId,
    /// The [token](recado_core::OpenPrompt::token) of its permission prompt.
    pub token: u64,
    /// What to tell the agent if the prompt is denied, or `None` to allow it.
    pub denial: Option<String>,
}

/// Asks a guest to remove folders, where that loses no work. This is its part of `recado gc`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cleanup {
    /// The archived delegates whose folders may be removed, newest first.
    pub sessions: Vec<SessionId>,
    /// The name of each unarchived session, with the folder that it works in or will start from.
    pub in_use: Vec<(String, PathBuf)>,
    /// The messages whose files may be removed, each with its recipient.
    pub messages: Vec<(MessageId, SessionId)>,
    /// Whether to remove nothing, and only report what would be removed.
    pub dry_run: bool,
    /// For each of the `sessions` that worked on a copy of another machine's repository, the commit
    /// that has gone back to that machine.
    pub returned: Vec<(SessionId, ObjectId)>,
    /// Whether the `sessions` have only just been archived, so that their processes may need a
    /// moment to end.
    pub wait_for_exit: bool,
}

/// What a [`Cleanup`] did with one folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CleanupResult {
    /// The delegate that the folder was made for, or the session that received it.
    pub session: SessionId,
    /// The message that the folder came with, if it was received. It may then be a single file.
    pub message: Option<MessageId>,
    /// The path of the folder.
    pub folder: PathBuf,
    /// The folder's branch, if it is a worktree.
    pub branch: Option<String>,
    /// Why the folder was kept, or `None` if it was removed.
    pub kept: Option<String>,
}
