//! Requests that copy commits between two machines, as a git pack.
//!
//! The receiver lists the commits that it has, the sender packs what those lack, the host carries the
//! pack over two file connections, and the receiver reads it. Unlike a whole bundle, a pack names no
//! refs, so the sender has no say in which ref is written.

use std::path::PathBuf;

use recado_core::{ObjectId, SessionId};
use serde::{Deserialize, Serialize};

/// Where a new worktree's branch starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StartPoint {
    /// At the source folder's commit.
    #[default]
    Head,
    /// At a snapshot of the source folder's files.
    Uncommitted,
    /// At this branch or commit.
    Revision(String),
    /// At the branch of this session.
    Work(SessionId),
}

/// Asks the asker's machine to record a branch for a delegate that works on another machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportWork {
    /// The delegate.
    pub session: SessionId,
    /// Its asker.
    pub asker: SessionId,
    /// The asker's folder.
    pub source: PathBuf,
    /// The name for the branch.
    pub branch: String,
    /// Where the branch starts.
    pub start: StartPoint,
}

/// What another machine needs in order to make a worktree from its copy of a repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Export {
    /// The name of the repository's folder.
    pub name: String,
    /// Tells the repository from others of the same name.
    pub key: String,
    /// The name of the branch.
    pub branch: String,
    /// The commit to start at.
    pub base: ObjectId,
    /// The asker's folder, relative to the top of its checkout.
    pub subfolder: PathBuf,
    /// Whether the asker has uncommitted changes that the commit lacks.
    pub left_behind: bool,
    /// The commits at which a shallow repository's history ends.
    pub shallow: Vec<ObjectId>,
}

/// The repository at one end of a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PackEnd {
    /// The asker's own repository. A commit that it receives goes onto this session's branch.
    Original(SessionId),
    /// The copy that this session works on, which is created if it does not exist.
    Copy(SessionId, Box<Export>),
}

/// Asks for commits that a repository has, so that their history need not be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListCommits(pub PackEnd);

/// Asks for a pack to be written. The response is its size.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WritePack {
    /// The number of the pack's file.
    pub pack: u64,
    /// The repository to read.
    pub from: PackEnd,
    /// The commit to pack.
    pub commit: ObjectId,
    /// The commits whose history to leave out.
    pub known: Vec<ObjectId>,
}

/// Asks for a pack that was received to be verified, and added to a repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPack {
    /// The number of the pack's file.
    pub pack: u64,
    /// The repository to write.
    pub to: PackEnd,
    /// The commit that has to be complete afterwards.
    pub commit: ObjectId,
}
