//! The branches that were made for sessions: their changes, their landings, and their projects.

use std::fmt;
use std::path::PathBuf;

use recado_core::{LandingStatus, ObjectId, Status, as_name};
pub use recado_ipc::requests::{ChangeSize, FileChange};
use serde::{Deserialize, Serialize};

/// One exact commit on its way into one branch, as `recado landings --json` prints it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Landing {
    pub landing_id: String,
    /// `None` for the branch of a session that the operator started.
    pub delegation_id: Option<String>,
    /// The session whose branch it is.
    pub session_id: String,
    pub branch: String,
    pub into: String,
    pub head: ObjectId,
    #[serde(with = "as_name")]
    pub status: LandingStatus,
    /// Why it is held, blocked or over without having landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Who asked for it: `operator`, or a session's name with its `@`.
    pub requested_by: String,
    pub squash: bool,
    /// The commit message that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The files in the worktree whose changes the commit lacks, such as secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The commit that the target has moved to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<ObjectId>,
    /// What became of the worktree and the branch after it landed, once that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<String>,
    /// When its status last changed, in milliseconds since the Unix epoch.
    pub since: u64,
}

/// A landing, with the end of its checks' output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LandingProgress {
    pub landing: Landing,
    /// What the checks have printed so far, or had printed when they failed.
    pub output: String,
}

/// What a branch would change in its target: the result of `review`, and of `recado diff --json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub branch: String,
    /// `None` if the work started from no branch, or that branch is gone.
    pub into: Option<String>,
    pub base: ObjectId,
    pub head: ObjectId,
    pub ahead: u64,
    pub behind: u64,
    /// Whether changes that are not committed yet are included.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
    /// The size of the whole change, even if `files` is cut short.
    pub changed: ChangeSize,
    pub files: Vec<FileChange>,
    pub conflicts: Vec<String>,
    pub out_of_scope: Vec<String>,
    pub protected: Vec<String>,
    /// The paths that gain a secret.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The files in the worktree whose changes the branch lacks, such as secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// The branch's latest landing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landing: Option<Landing>,
}

impl Review {
    /// The warnings that apply to one of the files, such as `conflict` or `protected`.
    pub fn marks(&self, file: &FileChange) -> Vec<&'static str> {
        let applies = |(_, paths): &(_, &[String])| file.paths().any(|it| paths.contains(it));
        self.marked_paths().into_iter().filter(applies).map(|(mark, _)| mark).collect()
    }

    /// Each of those warnings, with its paths.
    pub fn marked_paths(&self) -> [(&'static str, &[String]); 5] {
        [
            ("conflict", &self.conflicts),
            ("secret", &self.secrets),
            ("protected", &self.protected),
            ("out of scope", &self.out_of_scope),
            ("left out", &self.left_out),
        ]
    }

    /// The size of the change and its distance from the target, as in `2 files, +12 -3, 1 behind`.
    pub fn summary(&self) -> String {
        let Self { changed, behind, .. } = *self;
        let files = if changed.files == 1 { "file" } else { "files" };
        let behind = if behind > 0 { format!(", {behind} behind") } else { String::new() };
        let uncommitted = if self.uncommitted { ", with uncommitted changes" } else { "" };
        format!("{} {files}, {}{behind}{uncommitted}", changed.files, LineCounts(changed))
    }
}

/// A [`Review`], and what a client needs in order to show its diff and to act on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewedWork {
    pub review: Review,
    /// The session whose branch it is.
    pub session_id: String,
    /// The two sides of the diff.
    pub range: (ObjectId, ObjectId),
    /// The tree that was reviewed. A merge can be made to depend on it.
    pub tree: ObjectId,
    /// Whether the operator has looked at an earlier version of the branch.
    pub has_earlier: bool,
}

/// A unified diff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    pub diff: String,
    /// Whether it was cut short.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// What a delivery says about its branch, besides its name and its commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeliveredChanges {
    /// The latest commit that the branch and its target share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<ObjectId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<ChangeSize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub out_of_scope: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protected: Vec<String>,
    /// Why the worktree's changes could not be committed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// A session's branch, as the console lists it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct WorkRow {
    pub session_id: String,
    /// The session's name, without the leading `@`.
    pub name: String,
    pub title: String,
    pub branch: String,
    pub delegation_id: Option<String>,
    /// The status of that delegation.
    #[serde(default, with = "optional_status")]
    pub status: Option<Status>,
    /// The branch's commit when Recado last looked.
    pub head: Option<ObjectId>,
    /// The size of the change at that commit.
    pub changed: Option<ChangeSize>,
    /// Its latest landing, unless the branch has moved on since that ended.
    pub landing: Option<Landing>,
}

mod optional_status {
    use serde::{Deserializer, Serializer, de};

    use super::*;

    pub fn serialize<S: Serializer>(status: &Option<Status>, to: S) -> Result<S::Ok, S::Error> {
        status.map(Status::as_str).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Status>, D::Error> {
        Option::<String>::deserialize(from)?
            .map(|it| it.parse().map_err(de::Error::custom))
            .transpose()
    }
}

/// Displays a [`ChangeSize`] briefly, as `+12 -3`.
pub struct LineCounts(pub ChangeSize);

impl fmt::Display for LineCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "+{} -{}", self.0.added, self.0.removed)
    }
}

/// The result of discarding a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Discarded {
    pub session_id: String,
    pub branch: String,
    /// A commit with all of the work. No branch points to it.
    pub commit: ObjectId,
    /// The command that gets the work back.
    pub restore: String,
    /// The files that the commit lacks, such as ignored ones, as a list for a sentence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<String>,
}

/// The commands that a `.recado.toml` sets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectCommands {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree_setup: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Vec<Vec<String>>>,
}

/// A `.recado.toml` that has commands, or had some that were trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandFile {
    pub file: PathBuf,
    #[serde(flatten)]
    pub commands: ProjectCommands,
    /// Whether these are the commands that the operator has trusted.
    pub trusted: bool,
}
