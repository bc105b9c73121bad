//! What is written down about repositories, in the Recado folder, where no sandbox reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use recado_core::SessionId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Repository;
use crate::home::{self, Home};

/// A worktree that Recado made, as it was then. This outlasts its folder and its asker's.
#[derive(Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// Its top folder, whose name ends with `-` and its session's id.
    pub root: PathBuf,
    /// The branch that was made for it.
    pub branch: String,
    /// git's own folder for it: `worktrees/NAME` in the repository.
    pub git_dir: PathBuf,
    /// The commit that it began at.
    pub base: String,
}

impl Worktree {
    /// The worktree that was made for a session.
    pub fn of(home: &Home, session: SessionId) -> Option<Self> {
        serde_json::from_slice(&fs::read(home.worktree_record(session)).ok()?).ok()
    }

    /// The worktree whose top folder this is.
    pub(super) fn at(home: &Home, root: &Path) -> Option<Self> {
        let (_, session) = root.file_name()?.to_str()?.rsplit_once('-')?;
        Self::of(home, session.parse().ok()?).filter(|worktree| worktree.root == root)
    }

    /// Writes it down as this session's.
    pub fn save(&self, home: &Home, session: SessionId) -> Result<()> {
        save(&home.worktree_record(session), self)
    }

    /// Its folders, whatever its `.git` file says by now.
    pub fn repository(&self) -> Repository {
        let common_dir = self.git_dir.ancestors().nth(2).unwrap_or(&self.git_dir).into();
        Repository { top: self.root.clone(), git_dir: self.git_dir.clone(), common_dir }
    }
}

/// A repository that the operator works in.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trusted {
    /// The common folder's inode and time of birth. A new repository at its path has others.
    identity: (u64, Option<SystemTime>),
    /// The checkouts in which the operator has started a session.
    pub checkouts: BTreeSet<PathBuf>,
    /// The checkouts in which a delegate has worked since, each with the branch that it found there.
    pub shared: BTreeMap<PathBuf, Option<String>>,
}

impl Trusted {
    /// A first record of the repository with this common folder.
    pub fn new(common_dir: &Path) -> Option<Self> {
        Some(Self { identity: identity(common_dir)?, ..Self::default() })
    }

    /// The record of the repository with this common folder, if the operator works in it.
    pub fn load(home: &Home, common_dir: &Path) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(file(home, common_dir)).ok()?).ok()?;
        (record.identity == identity(common_dir)?).then_some(record)
    }

    pub fn save(&self, home: &Home, common_dir: &Path) -> Result<()> {
        home::make_folder(&folder_of(home, common_dir))?;
        save(&file(home, common_dir), self)
    }
}

/// Where Recado keeps what it has about the repository with this common folder.
pub(super) fn folder_of(home: &Home, common_dir: &Path) -> PathBuf {
    home.repositories().join(digest(common_dir.as_os_str().as_bytes()))
}

/// A file name that stands for these bytes.
pub(super) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

fn file(home: &Home, common_dir: &Path) -> PathBuf {
    folder_of(home, common_dir).join("trusted.json")
}

fn identity(folder: &Path) -> Option<(u64, Option<SystemTime>)> {
    fs::metadata(folder).ok().map(|folder| (folder.ino(), folder.created().ok()))
}

fn save(file: &Path, record: &impl Serialize) -> Result<()> {
    home::replace(file, &serde_json::to_vec(record)?)
        .with_context(|| format!("cannot write {}", file.display()))
}
