//! Checks out a new worktree's submodules from those of the asker's checkout.
//!
//! Each becomes a repository of its own under the worktree's git folder, as `git submodule update`
//! would make it, with hard links to the asker's objects. A linked worktree of the asker's submodule
//! would be simpler, but `git submodule update` in it redirects the asker's own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use recado_core::ObjectId;
use recado_ipc::home::Home;
use recado_transfer::manifest::walk;
use tokio::task::spawn_blocking;

use crate::output::{SUBMODULE_MODE, fields, path_of};
use crate::records::{Worktree, folder_of};
use crate::repository::{Repository, is_git_dir};
use crate::runner::Git;
use crate::worktrees::Populated;

impl Git {
    /// The path and the commit of each submodule in the index.
    pub(crate) async fn submodules(&self) -> Result<Vec<(PathBuf, ObjectId)>> {
        if !self.repository.top.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let index = self.output(&["ls-files", "--stage", "-z"], &[]).await?;
        let parse = |entry: &[u8]| {
            let mut parts =
                entry.strip_prefix(SUBMODULE_MODE.as_bytes())?.splitn(2, |&byte| byte == b'\t');
            let commit =
                str::from_utf8(parts.next()?).ok()?.split_whitespace().next()?.parse().ok()?;
            Some((path_of(parts.next()?), commit))
        };
        Ok(fields(&index).filter_map(parse).collect())
    }

    /// Checks out, at any depth, each submodule that is checked out below `source` too.
    pub(crate) async fn add_submodules(
        &self,
        source: &Path,
        populated: &mut Populated,
    ) -> Result<()> {
        let mut parents = vec![(self.clone(), PathBuf::new())];
        while let Some((parent, prefix)) = parents.pop() {
            for (name, commit) in parent.submodules().await? {
                let (path, top) = (prefix.join(&name), parent.repository.top.join(&name));
                // A sparse checkout has no folder for a submodule that it leaves out.
                let has_folder = top.canonicalize().is_ok_and(|real| real == top);
                let Some(original) =
                    Repository::at(&self.home, &source.join(&path)).filter(|_| has_folder)
                else {
                    continue;
                };
                let original = self.open_other(&original).await?;
                if original.resolve(&commit.to_string()).await?.is_none() {
                    populated.warnings.push(format!(
                        "The submodule {} is empty, because the asker's copy lacks its commit {commit:.12}.",
                        path.display()
                    ));
                    continue;
                }
                let git_dir = parent.repository.git_dir.join("modules").join(&name);
                parents.push((
                    original.clone_into(&Repository::main(&top, git_dir), commit).await?,
                    path.clone(),
                ));
                populated.submodules.push((path, commit));
            }
        }
        Ok(())
    }

    /// Makes `copy` a repository with this one's objects, and checks `commit` out in it.
    async fn clone_into(&self, copy: &Repository, commit: ObjectId) -> Result<Self> {
        let (original, Repository { top, git_dir, .. }) =
            (self.repository.common_dir.clone(), copy);
        recado_transfer::remove(git_dir);
        create_git_dir(git_dir, commit)?;
        fs::write(git_dir.join("HEAD"), format!("{commit}\n"))?;
        let (from, to) = (original.clone(), git_dir.clone());
        spawn_blocking(move || link_objects(&from, &to)).await??;

        let config = git_dir.join("config");
        self.write_setting(&config, "core.worktree", &top.to_string_lossy()).await?;
        let original_config = original.join("config");
        let url =
            ["config", "--file", &original_config.to_string_lossy(), "--get", "remote.origin.url"];
        if let Ok(url) = self.run_unchecked(&url).await {
            self.write_setting(&config, "remote.origin.url", &url).await?;
            self.write_setting(
                &config,
                "remote.origin.fetch",
                "+refs/heads/*:refs/remotes/origin/*",
            )
            .await?;
        }
        fs::write(top.join(".git"), format!("gitdir: {}\n", git_dir.display()))?;
        let git = self.open_other(copy).await?;
        git.run(&["read-tree", "--reset", "-u", &commit.to_string()]).await?;
        Ok(git)
    }

    /// Fails unless the submodules of this `worktree` are as Recado checked them out, so that they
    /// hold nothing that exists only there.
    pub(crate) async fn check_submodules_unchanged(&self, worktree: &Worktree) -> Result<()> {
        for (path, commit) in &worktree.submodules {
            let Some(submodule) = Repository::at(&self.home, &worktree.root.join(path)) else {
                bail!("its submodule {} has been moved", path.display());
            };
            let own = [
                "rev-list",
                "--max-count=1",
                "--all",
                "--reflog",
                "--not",
                &commit.to_string(),
                "--remotes",
                "--",
            ];
            let has_none = self.open_other(&submodule).await?.run(&own).await?.is_empty();
            ensure!(has_none, "its submodule {} has commits that would go with it", path.display());
        }
        ensure!(
            worktree.submodules.is_empty() || !self.has_dirty_submodule().await?,
            "a submodule has uncommitted changes"
        );
        Ok(())
    }
}

/// Deletes Recado's records of the repositories in `git_dirs`, which are being removed.
pub(crate) fn forget_repositories(home: &Home, git_dirs: &[PathBuf]) {
    git_dirs.iter().for_each(|git_dir| _ = recado_transfer::remove(&folder_of(home, git_dir)));
}

/// Creates an empty git folder for objects whose ids are like `sample`. Its `HEAD` is missing.
pub(crate) fn create_git_dir(git_dir: &Path, sample: ObjectId) -> Result<()> {
    for folder in ["objects/pack", "objects/info", "refs/heads", "refs/tags"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    let format = match sample.as_bytes().len() {
        20 => "[core]\n\trepositoryformatversion = 0\n",
        _ => "[extensions]\n\tobjectformat = sha256\n[core]\n\trepositoryformatversion = 1\n",
    };
    Ok(fs::write(git_dir.join("config"), format)?)
}

/// Shares the objects of one git folder with another, as `git clone --local` does.
fn link_objects(from: &Path, to: &Path) -> Result<()> {
    let [source, target] = [from, to].map(|it| it.join("objects"));
    ensure!(!source.is_symlink(), "{} is a link; make it a folder", source.display());
    walk(
        &source,
        |_| false,
        |path, found| {
            // A link could lead to any file of the user's.
            if found.is_file() {
                let (file, link) = (source.join(path), target.join(path));
                link.parent().map(fs::create_dir_all).transpose()?;
                fs::hard_link(&file, &link).or_else(|_| fs::copy(&file, &link).map(drop))?;
            }
            Ok(())
        },
    )?;
    if from.join("shallow").symlink_metadata().is_ok_and(|it| it.is_file()) {
        fs::copy(from.join("shallow"), to.join("shallow"))?;
    }
    if let Ok(large_files) = from.join("lfs").canonicalize() {
        symlink(large_files, to.join("lfs"))?;
    }
    Ok(())
}

/// The git folders of the submodules, at any depth, of the checkout with this git folder.
pub(crate) fn module_git_dirs(git_dir: &Path) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![git_dir.join("modules")]);
    while let Some(folder) = folders.pop() {
        if is_git_dir(&folder) {
            folders.push(folder.join("modules"));
            found.push(folder);
        } else {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            folders.extend(
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()),
            );
        }
    }
    found
}
