//! Records about repositories. They are kept in the Recado folder, which no agent's sandbox can
//! write to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use recado_core::{ObjectId, SessionId};
use recado_ipc::home::{self, Home};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The record of a worktree that Recado made. It outlives both the worktree's folder and the
/// asker's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// The worktree's top folder, whose name ends with `-` and the session's id.
    pub root: PathBuf,
    /// The branch that was made for the worktree.
    pub branch: String,
    /// git's folder for the worktree: `worktrees/NAME` in the repository.
    pub git_dir: PathBuf,
    /// The commit that the worktree started at.
    pub base: String,
    /// The path and the commit of each submodule that Recado checked out.
    #[serde(default)]
    pub submodules: Vec<(PathBuf, ObjectId)>,
}

impl Worktree {
    /// Loads the record of the worktree that was made for a session.
    pub fn of(home: &Home, session: SessionId) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.worktree_record(session)).ok()?).ok()
    }

    /// Loads the record of the worktree whose top folder is `root`.
    pub(crate) fn at(home: &Home, root: &Path) -> Option<Self> {
        Self::of(home, session_of(root)?).filter(|worktree| worktree.root == root)
    }

    /// The session that the worktree was made for.
    pub(crate) fn session(&self) -> Option<SessionId> {
        session_of(&self.root)
    }

    /// Saves the record for a session.
    pub fn save(&self, home: &Home, session: SessionId) -> Result<()> {
        save(&home.worktree_record(session), self)
    }
}

fn session_of(root: &Path) -> Option<SessionId> {
    root.file_name()?.to_str()?.rsplit_once('-')?.1.parse().ok()
}

/// A repository that the operator works in.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TrustedRepository {
    /// The inode and creation time of the common folder. A new repository at the same path has
    /// different ones.
    identity: (u64, Option<SystemTime>),
    /// The checkouts in which the operator has started a session.
    pub checkouts: BTreeSet<PathBuf>,
    /// The checkouts in which a delegate has worked since then, each with the branch that it was on
    /// before.
    pub shared: BTreeMap<PathBuf, Option<String>>,
}

impl TrustedRepository {
    /// Creates an empty record for the repository with this common folder.
    pub fn new(common_dir: &Path) -> Option<Self> {
        Some(Self { identity: identity(common_dir)?, ..Self::default() })
    }

    /// Loads the record of the repository with this common folder, if the operator works in it.
    pub fn load(home: &Home, common_dir: &Path) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(file(home, common_dir)).ok()?).ok()?;
        (record.identity == identity(common_dir)?).then_some(record)
    }

    pub fn save(&self, home: &Home, common_dir: &Path) -> Result<()> {
        home::make_folder(&folder_of(home, common_dir))?;
        save(&file(home, common_dir), self)
    }
}

/// The folder that holds Recado's records of the repository with this common folder.
pub(crate) fn folder_of(home: &Home, common_dir: &Path) -> PathBuf {
    home.repositories().join(digest(common_dir.as_os_str().as_bytes()))
}

/// Hashes bytes into a file name.
pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

fn file(home: &Home, common_dir: &Path) -> PathBuf {
    folder_of(home, common_dir).join("trusted.json")
}

fn identity(folder: &Path) -> Option<(u64, Option<SystemTime>)> {
    fs::metadata(folder).ok().map(|folder| (folder.ino(), folder.created().ok()))
}

pub(crate) fn save(file: &Path, record: &impl Serialize) -> Result<()> {
    home::replace_file(file, &serde_json::to_vec(record)?)
        .with_context(|| format!("cannot write {}", file.display()))
}
