//! The record of a branch that Recado made for a session.
//!
//! It is kept on the repository's machine, whether the session works there or on a copy. It outlives
//! the branch, so that landed work can still be reviewed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_core::{ObjectId, SessionId};
use recado_ipc::home::{self, Home};
use recado_profile::BRANCH_PREFIX;
use serde::{Deserialize, Serialize};

use crate::records::{Worktree, save};
use crate::repository::Repository;
use crate::runner::Git;
use crate::writable::OsVariables;

/// A session's branch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Branch {
    /// The session.
    pub session: SessionId,
    /// The branch's name.
    pub name: String,
    /// The repository's common folder.
    pub common_dir: PathBuf,
    /// The commit that the branch started at.
    pub base: ObjectId,
    /// The branch that it lands in by default.
    pub into: Option<String>,
    /// The top of the asker's checkout.
    pub source: PathBuf,
    /// The asker's folder, relative to that.
    pub subfolder: PathBuf,
    /// The top of the checkout that the first delegation in the chain came from. Its project
    /// settings apply.
    pub project: PathBuf,
    /// The asker, if the session works on another machine.
    pub exported_by: Option<SessionId>,
    /// The last two commits that came back from that machine. The branch is at one of them, unless
    /// someone has changed it here.
    pub received: Vec<ObjectId>,
    /// Whether the repository is this machine's copy of another's.
    pub is_copy: bool,
    /// If it began with the asker's uncommitted files, those that it lacks, as a list for a sentence.
    pub left_out: Option<String>,
}

impl Branch {
    /// Loads the record of a session's branch, even if the branch has been removed.
    pub fn of(home: &Home, session: SessionId) -> Option<Self> {
        Self::unremoved(home, session).or_else(|| load(&file(&removed_folder(home), session)))
    }

    /// Like [`of`](Self::of), but fails if there is no record.
    pub fn require(home: &Home, session: SessionId) -> Result<Self> {
        Self::of(home, session)
            .context("that session has no branch; it shared a folder, or its branch was discarded")
    }

    /// Loads the record of a session's branch, unless the branch has been removed.
    pub fn unremoved(home: &Home, session: SessionId) -> Option<Self> {
        load(&file(&home.branch_records(), session)).or_else(|| Self::from_worktree(home, session))
    }

    /// Loads the record of the branch whose worktree has this top folder.
    pub fn checked_out_at(home: &Home, top: &Path) -> Option<Self> {
        Self::of(home, Worktree::at(home, top)?.session()?)
    }

    /// Release 0.1 recorded only the worktree.
    fn from_worktree(home: &Home, session: SessionId) -> Option<Self> {
        let worktree = Worktree::of(home, session)?;
        let Repository { top, common_dir, .. } =
            Repository::of_common_dir(home, &worktree.repository().common_dir);
        Some(Self {
            session,
            base: worktree.base.parse().ok()?,
            name: worktree.branch,
            common_dir,
            into: None,
            source: top.clone(),
            subfolder: PathBuf::new(),
            project: top,
            exported_by: None,
            received: Vec::new(),
            is_copy: false,
            left_out: None,
        })
    }

    /// Saves the record.
    pub fn save(&self, home: &Home) -> Result<()> {
        home::make_folder(&home.branch_records())?;
        save(&file(&home.branch_records(), self.session), self)
    }

    /// Records that the branch and its worktree are gone. The record is kept if the work `is_merged`.
    pub(crate) fn retire(&self, home: &Home, is_merged: bool) {
        let [current, removed] =
            [home.branch_records(), removed_folder(home)].map(|it| file(&it, self.session));
        if is_merged && home::make_folder(&removed_folder(home)).is_ok() {
            let _ = save(&removed, self);
        }
        for file in
            [home.worktree_manifest(self.session), home.worktree_record(self.session), current]
        {
            let _ = fs::remove_file(file);
        }
    }

    /// Fails if the branch's repository has been moved or removed.
    pub(crate) fn check_repository_exists(&self) -> Result<()> {
        let is_there = self.common_dir.try_exists()?;
        ensure!(is_there, "its repository is no longer at {}", self.common_dir.display());
        Ok(())
    }

    /// Opens the branch's repository, in a checkout that is not the session's own.
    pub async fn open(&self, home: &Home, variables: &OsVariables) -> Result<Git> {
        self.check_repository_exists()?;
        let project =
            Repository::at(home, &self.project).filter(|it| it.common_dir == self.common_dir);
        let repository =
            project.unwrap_or_else(|| Repository::of_common_dir(home, &self.common_dir));
        Git::open(home, &repository, variables).await
    }

    /// The session's worktree, if it has one on this machine.
    pub fn checkout(&self, home: &Home) -> Option<Repository> {
        Worktree::of(home, self.session).filter(|it| it.root.exists()).map(|it| it.repository())
    }

    /// Opens the session's worktree.
    pub async fn open_worktree(&self, home: &Home, variables: &OsVariables) -> Result<Git> {
        Git::open(home, &self.checkout(home).context("its worktree is gone")?, variables).await
    }

    /// The branch's full name.
    pub(crate) fn reference(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}

/// The names of the branches that Recado has made in one repository.
pub(crate) struct SessionBranches(pub Vec<String>);

impl SessionBranches {
    pub fn of(home: &Home, common_dir: &Path) -> Self {
        let files = fs::read_dir(home.branch_records()).into_iter().flatten().flatten();
        let records = files.filter_map(|file| load(&file.path()));
        Self(records.filter(|it| it.common_dir == common_dir).map(|it| it.name).collect())
    }

    /// Whether a branch is one of these, or is named as they are by default.
    pub fn contains(&self, name: &str) -> bool {
        name.starts_with(BRANCH_PREFIX) || self.0.iter().any(|it| it == name)
    }
}

fn removed_folder(home: &Home) -> PathBuf {
    home.branch_records().join("removed")
}

fn file(folder: &Path, session: SessionId) -> PathBuf {
    folder.join(format!("{session}.json"))
}

fn load(file: &Path) -> Option<Branch> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}
