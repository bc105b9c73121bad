//! Copies commits between the asker's repository and another machine's copy of it.
//!
//! What arrives is not trusted. It is verified in a quarantine folder, as git does for a push, and
//! can move only the one ref that belongs to its session.

use std::fs::{self, File};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use recado_core::{ObjectId, SessionId};
use recado_ipc::home::{self, Home};
use recado_ipc::requests::{Export, PackEnd};
use tokio::io::AsyncWriteExt;

use crate::branches::Branch;
use crate::program::output_of;
use crate::records::digest;
use crate::repository::{Repository, read};
use crate::runner::Git;
use crate::submodules::create_git_dir;
use crate::writable::OsVariables;

/// How many of a copy's latest commits are offered as known.
const KNOWN_COMMITS: &str = "--count=64";

/// The size of a pack with no objects, with the longer of the two checksums.
const EMPTY_PACK_BYTES: u64 = 12 + 32;

impl Branch {
    /// Describes the branch for the machine that will work on it.
    pub fn export(&self, left_behind: bool) -> Export {
        let name = self.project.file_name().unwrap_or_default().to_string_lossy();
        let shallow = read(&self.common_dir.join("shallow")).unwrap_or_default();
        Export {
            name: name.into(),
            key: digest(self.common_dir.as_os_str().as_encoded_bytes()),
            branch: self.name.clone(),
            base: self.base,
            subfolder: self.subfolder.clone(),
            left_behind: left_behind || self.left_out.is_some(),
            shallow: shallow.lines().filter_map(|it| it.parse().ok()).collect(),
        }
    }
}

/// Opens this machine's copy of an exported repository, creating an empty one if there is none.
/// Returns it with the record for the session's branch in it.
pub async fn open_copy(
    home: &Home,
    session: SessionId,
    export: &Export,
    variables: &OsVariables,
) -> Result<(Git, Branch)> {
    // The other machine chose these names.
    let is_inside = export.subfolder.components().all(|it| matches!(it, Component::Normal(_)));
    ensure!(is_inside, "the asker's folder is not inside its repository");
    let name: String = export
        .name
        .chars()
        .filter(|it| it.is_alphanumeric() || "-_".contains(*it))
        .take(40)
        .collect();
    home::make_folder(&home.work())?;
    let folder = home.work().canonicalize()?.join(format!("{:.12}", digest(export.key.as_bytes())));
    let project = folder.join(if name.is_empty() { "repository" } else { &name });
    let git_dir = project.with_extension("git");
    if !git_dir.join("HEAD").exists() {
        create_git_dir(&git_dir, export.base)?;
        let config = fs::read_to_string(git_dir.join("config"))? + "\tbare = true\n";
        fs::write(git_dir.join("config"), config)?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/main\n")?;
    }
    let git = Git::open(home, &Repository::main(&git_dir, git_dir.clone()), variables).await?;
    let branch = Branch {
        session,
        name: export.branch.clone(),
        common_dir: git_dir,
        base: export.base,
        into: None,
        source: project.clone(),
        subfolder: export.subfolder.clone(),
        project,
        exported_by: None,
        received: Vec::new(),
        is_copy: true,
        left_out: None,
    };
    Ok((git, branch))
}

/// The repository at one end of a copy.
pub struct PackRepository {
    git: Git,
    branch: Branch,
    /// The commits at which the history that is sent to a copy ends.
    shallow: Vec<ObjectId>,
}

impl PackRepository {
    /// Opens the repository.
    pub async fn open(home: &Home, end: &PackEnd, variables: &OsVariables) -> Result<Self> {
        Ok(match end {
            PackEnd::Original(session) => {
                let branch = Branch::require(home, *session)?;
                ensure!(branch.exported_by.is_some(), "that session works on this machine");
                Self { git: branch.open(home, variables).await?, branch, shallow: Vec::new() }
            }
            PackEnd::Copy(session, export) => {
                let (git, branch) = open_copy(home, *session, export, variables).await?;
                Self { git, branch, shallow: export.shallow.clone() }
            }
        })
    }

    /// Commits that the repository has with all of their history. The original names only those that
    /// the other machine has been sent, or is about to get.
    pub async fn known_commits(&self) -> Result<Vec<ObjectId>> {
        let Self { git, branch, .. } = self;
        if branch.is_copy {
            let tips = git
                .run(&[
                    "for-each-ref",
                    "--sort=-committerdate",
                    KNOWN_COMMITS,
                    "--format=%(objectname)",
                    "refs/recado/",
                ])
                .await?;
            return Ok(tips.lines().filter_map(|it| it.parse().ok()).collect());
        }
        let tips = git.tips([&branch.name, branch.into.as_deref().unwrap_or_default()]).await?;
        self.existing(&Vec::from_iter(
            tips.into_iter().flatten().map(|it| it.commit).chain([branch.base]),
        ))
        .await
    }

    /// Those of these ids that are commits in the repository.
    async fn existing(&self, commits: &[ObjectId]) -> Result<Vec<ObjectId>> {
        let ids: String = commits.iter().map(|id| format!("{id}\n")).collect();
        let found = self
            .git
            .output(&["cat-file", "--batch-check=%(objectname) %(objecttype)"], ids.as_bytes())
            .await?;
        Ok(String::from_utf8(found)?
            .lines()
            .filter_map(|it| it.strip_suffix(" commit")?.parse().ok())
            .collect())
    }

    /// Writes a thin pack of `commit`, without the history of the `known` commits. Returns its size.
    pub async fn write_pack(
        &self,
        file: &Path,
        commit: ObjectId,
        known: &[ObjectId],
    ) -> Result<u64> {
        let known = self.existing(known).await?.into_iter().map(|id| format!("^{id}\n"));
        let revisions: String = [format!("{commit}\n")].into_iter().chain(known).collect();
        file.parent().map(home::make_folder).transpose()?;
        let pack =
            home::create_file(file).with_context(|| format!("cannot write {}", file.display()))?;
        let mut command = self.git.command(&[
            "pack-objects",
            "--quiet",
            "--revs",
            "--thin",
            "--delta-base-offset",
            "--stdout",
        ])?;
        command.stdin(Stdio::piped()).stdout(pack).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git")?;
        child.stdin.take().context("git has no pipes")?.write_all(revisions.as_bytes()).await?;
        output_of("pack-objects", child.wait_with_output().await)?;
        Ok(file.metadata()?.len())
    }

    /// Adds a pack's objects, if they are well formed and complete `commit`, and points the session's
    /// ref at that commit.
    pub async fn read_pack(mut self, file: &Path, commit: ObjectId) -> Result<()> {
        let objects = self.git.repository.common_dir.join("objects");
        // `git prune` removes a folder of this name if a crash has left it.
        let quarantine = objects.join(format!("tmp_objdir-recado-{:016x}", fastrand::u64(..)));
        let added = self.add_objects(file, commit, &objects, &quarantine).await;
        recado_transfer::remove(&quarantine);
        added?;

        let Self { git, branch, .. } = &mut self;
        if branch.is_copy {
            let name = format!("refs/recado/{}", branch.session);
            return git
                .run(&["update-ref", "--no-deref", &name, &commit.to_string()])
                .await
                .map(drop);
        }
        let tip = git.tip(&branch.name).await?;
        if tip == Some(commit) {
            return Ok(());
        }
        let name = &branch.name;
        let is_untouched = tip.is_none_or(|tip| branch.received.contains(&tip));
        ensure!(
            is_untouched,
            "someone has changed {name} in the asker's repository; ask your asker to rename that branch"
        );
        if git.worktrees().await?.iter().any(|it| it.branch.as_ref() == Some(name)) {
            bail!(
                "{name} is checked out in the asker's repository; ask your asker to switch away from it"
            );
        }
        branch.received = tip.into_iter().chain([commit]).collect();
        branch.save(&git.home)?;
        git.move_ref(&branch.reference(), tip, commit, "recado: deliver").await
    }

    async fn add_objects(
        &self,
        file: &Path,
        commit: ObjectId,
        objects: &Path,
        quarantine: &Path,
    ) -> Result<()> {
        fs::create_dir_all(quarantine.join("pack"))?;
        fs::create_dir(quarantine.join("info"))?;
        fs::write(quarantine.join("info/alternates"), "..\n")?;
        self.extend_shallow()?;
        let git = self.git.redirected("GIT_OBJECT_DIRECTORY", quarantine);
        let pack = File::open(file).context("the pack has not arrived")?;
        if pack.metadata()?.len() > EMPTY_PACK_BYTES {
            // Old histories often have harmless flaws, and a copy is only ever checked out.
            let strict = if self.branch.is_copy { &[][..] } else { &["--strict"] };
            let mut command =
                git.command(&[&["index-pack", "--stdin", "--fix-thin"], strict].concat())?;
            output_of("index-pack", command.stdin(pack).output().await)?;
        }
        let complete = [
            "rev-list",
            "--objects",
            "--quiet",
            &format!("{commit}^{{commit}}"),
            "--not",
            "--all",
            "--",
        ];
        git.run(&complete).await.context("the commit has not arrived whole")?;

        let mut files: Vec<PathBuf> =
            fs::read_dir(quarantine.join("pack"))?.flatten().map(|it| it.path()).collect();
        // git uses a pack as soon as it sees its index.
        files.sort_by_key(|file| file.extension() == Some("idx".as_ref()));
        for file in files {
            let target = objects.join("pack").join(file.file_name().unwrap_or_default());
            if !target.exists() {
                fs::rename(file, target)?;
            }
        }
        Ok(())
    }

    /// Tells a copy where the history of a shallow original ends.
    fn extend_shallow(&self) -> Result<()> {
        let file = self.git.repository.common_dir.join("shallow");
        let known = read(&file).unwrap_or_default();
        let new =
            self.shallow.iter().map(|id| format!("{id}\n")).filter(|line| !known.contains(line));
        let new: String = new.collect();
        Ok(if new.is_empty() {
            Ok(())
        } else {
            home::replace_file(&file, (known + &new).as_bytes())
        }?)
    }
}
