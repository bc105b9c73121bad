//! Requests about the branch that was made for a session.
//!
//! Paths in a repository are relative to its top. Bytes that are not UTF-8 are replaced by U+FFFD.

use std::path::PathBuf;

use recado_core::{Checked, ObjectId, SessionId};
use serde::{Deserialize, Serialize};

/// Asks which repository something belongs to, and for that project's settings files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadProject {
    /// The project that contains this folder.
    Folder(PathBuf),
    /// The project of this session's branch.
    Work(SessionId),
}

/// A project, as the operator's own checkout has it. A delegate's copy of a file never counts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Project {
    /// The folders whose `[projects]` tables apply, with the repository's common git folder last.
    /// This is empty outside a repository.
    pub folders: Vec<PathBuf>,
    /// Each place where a `.recado.toml` would apply, outermost first.
    pub files: Vec<ProjectFile>,
}

/// A `.recado.toml` that may not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProjectFile {
    /// The file's absolute path.
    pub path: PathBuf,
    /// Its bytes if it exists, or why it cannot be read.
    pub contents: Result<Option<Vec<u8>>, String>,
}

/// Asks for what is uncommitted in a session's worktree to be committed to its branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitWork {
    /// The session.
    pub session: SessionId,
    /// The commit's message.
    pub message: String,
}

/// The result of a [`CommitWork`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Committed {
    /// The branch has the work.
    Done {
        /// The branch's commit.
        head: ObjectId,
        /// The files that stay uncommitted: secrets, caches and other repositories.
        left_out: Vec<String>,
        /// Whether any work stays uncommitted.
        dirty: bool,
    },
    /// Nothing was committed, for a cause that the worker can mend.
    Refused(String),
}

/// Asks what a session's branch would change in its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewWork {
    /// The session.
    pub session: SessionId,
    /// The target; by default, the branch that the work started from.
    pub into: Option<String>,
    /// The delegation's scope, as its asker wrote it.
    pub scope: Vec<String>,
    /// The patterns that the project adds to the protected paths.
    pub protected: Vec<String>,
    /// Whether to include the worktree's uncommitted changes.
    pub uncommitted: bool,
    /// An earlier commit of the branch. If this is set, only the changes since then are listed.
    pub since: Option<ObjectId>,
    /// The branch's last commit that has landed, and what that landing did. It is shown if the
    /// branch has nothing newer.
    pub landed: Option<(ObjectId, Checked)>,
}

/// What a branch would change in its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    /// The repository's common git folder.
    pub repository: PathBuf,
    /// The target, unless the work started from no branch, or that branch is gone.
    pub into: Option<String>,
    /// The latest commit that the branch and its target share.
    pub base: ObjectId,
    /// The branch's commit.
    pub head: ObjectId,
    /// The tree of the work. It differs from that of `head` if the work is `uncommitted`.
    pub tree: ObjectId,
    /// Whether uncommitted changes are included.
    pub uncommitted: bool,
    /// The commits that only the branch has.
    pub ahead: u64,
    /// The commits that only the target has.
    pub behind: u64,
    /// The two sides of the diff.
    pub range: (ObjectId, ObjectId),
    /// The size of the whole change.
    pub changed: ChangeSize,
    /// The changed files. Like the following lists, it is cut short if it is very long.
    pub files: Vec<FileChange>,
    /// The paths that conflict with the target, or have conflict markers left in them.
    pub conflicts: Vec<String>,
    /// The changed paths outside the scope.
    pub out_of_scope: Vec<String>,
    /// The changed paths that are protected.
    pub protected: Vec<String>,
    /// The paths that gain a secret.
    pub secrets: Vec<String>,
    /// If uncommitted changes are included, the files whose changes no commit would take.
    pub left_out: Vec<String>,
}

/// The size of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeSize {
    /// The number of files.
    pub files: u64,
    /// The number of lines added.
    pub added: u64,
    /// The number of lines removed.
    pub removed: u64,
}

/// The change to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileChange {
    /// The file's path.
    pub path: String,
    /// The number of lines added.
    pub added: u64,
    /// The number of lines removed.
    pub removed: u64,
    /// git's letter for the change: `A`dded, `D`eleted, `M`odified, `R`enamed, or `T` for its type.
    pub status: String,
    /// The path that the file had before it was renamed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// Whether the file is not text, so that it has no lines.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub binary: bool,
}

impl FileChange {
    /// The file's path, and its old one if it was renamed.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(&self.renamed_from)
    }

    /// The file's path, after its old one if it was renamed.
    pub fn name(&self) -> String {
        self.renamed_from.as_ref().map_or(self.path.clone(), |old| format!("{old} → {}", self.path))
    }

    /// The counts of lines, as in `+12 -3`, or `binary`.
    pub fn counts(&self) -> String {
        if self.binary { "binary".into() } else { format!("+{} -{}", self.added, self.removed) }
    }
}

/// Asks for a part of a diff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadDiff {
    /// The session whose repository has the two sides.
    pub session: SessionId,
    /// See [`Changes::range`].
    pub range: (ObjectId, ObjectId),
    /// The files or folders to show, or none for all.
    pub paths: Vec<String>,
    /// Where in the diff to begin: zero, or the previous part's `next`.
    pub offset: usize,
}

/// A part of a diff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiffChunk {
    /// The text, as a unified diff.
    pub text: String,
    /// The offset of the next part, if there is one.
    pub next: Option<usize>,
}

/// Asks how many commits of a session's branch have not reached its target in any form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountUnmerged {
    /// The session.
    pub session: SessionId,
}

/// Asks which of these sessions have changes that would conflict with each other's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FindConflicts {
    /// The sessions, which may work in different repositories.
    pub sessions: Vec<SessionId>,
}

/// Two sessions whose changes would conflict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComingConflict {
    /// The two sessions.
    pub sessions: [SessionId; 2],
    /// The first few files that would conflict.
    pub files: Vec<String>,
}

/// Asks for an archived session's worktree and branch to be removed, merged or not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DiscardWork {
    /// The session.
    pub session: SessionId,
    /// See [`Cleanup::in_use`](super::Cleanup::in_use).
    pub in_use: Vec<(String, PathBuf)>,
    /// Whether to remove nothing, and only find out what would be lost.
    pub dry_run: bool,
}

/// The result of a [`DiscardWork`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Discarded {
    /// The repository's common git folder.
    pub repository: PathBuf,
    /// A commit that has all of the work, including what was uncommitted. No branch points to it.
    pub commit: ObjectId,
    /// The files that existed only in the worktree and are not in that commit, as a list for a sentence.
    pub lost: Option<String>,
}
