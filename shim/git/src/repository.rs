//! Finds the repository that a folder is in, without running git.
//!
//! git's own search follows whatever it meets: a `.git` file, a `commondir` file, or a folder that
//! looks like a bare repository. An agent can write all three. Here a link counts only if its
//! target links back, or if Recado has recorded it.

use std::io::Read;
use std::path::{Path, PathBuf};

use recado_ipc::home::Home;
use recado_sys::fs::open_regular;

use crate::records::{TrustedRepository, Worktree};

/// One checkout of a repository. Every path is canonical.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The checkout's top folder.
    pub top: PathBuf,
    /// git's folder for this checkout, with its `HEAD` and its index.
    pub git_dir: PathBuf,
    /// git's folder for the whole repository, which all of its worktrees share.
    pub common_dir: PathBuf,
}

impl Repository {
    /// Finds the innermost checkout that contains `folder`. Returns `None` if the search first
    /// meets a bare repository or a `.git` link whose target does not link back, unless the operator
    /// has started a session there.
    pub fn find(home: &Home, folder: &Path) -> Option<Self> {
        Self::search(home, folder, |found| {
            TrustedRepository::load(home, &found.common_dir)
                .is_some_and(|it| it.checkouts.contains(&found.top))
        })
    }

    /// Like [`find`](Self::find), but `accepts` decides on a `.git` link with no link back, such as
    /// the one that `git init --separate-git-dir` makes, and on a bare repository.
    pub(crate) fn search(
        home: &Home,
        folder: &Path,
        accepts: impl Fn(&Self) -> bool,
    ) -> Option<Self> {
        for top in folder.canonicalize().ok()?.ancestors() {
            if let Some(worktree) = Worktree::at(home, top) {
                return Some(worktree.repository());
            }
            let dot_git = top.join(".git");
            match dot_git.symlink_metadata() {
                Ok(entry) if !entry.is_dir() => return Self::behind_link(top, accepts),
                Ok(_) if dot_git.join("commondir").exists() => return None,
                Ok(_) if is_git_dir(&dot_git) => return Some(Self::main(top, dot_git)),
                // A bare repository among another one's files could have come with a clone.
                _ if is_git_dir(top) => {
                    let is_alone = top.ancestors().all(|it| !it.join(".git").exists());
                    let found = Some(Self::main(top, top.into()));
                    return found.filter(|it| is_alone && it.is_bare() && accepts(it));
                }
                _ => {}
            }
        }
        None
    }

    /// The checkout that the repository was cloned or created in. A bare repository has none.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let common_dir = &self.common_dir;
        if is_bare(common_dir) {
            None
        } else if self.git_dir == *common_dir {
            Some(self.top.clone())
        } else if common_dir.ends_with(".git") {
            common_dir.parent().map(Path::to_owned)
        } else {
            named_checkout(common_dir).filter(|top| link_target(top).as_ref() == Some(common_dir))
        }
    }

    /// Whether `top` is the top folder of a bare repository, and so has none of its files.
    pub fn is_bare(&self) -> bool {
        self.git_dir == self.common_dir && is_bare(&self.common_dir)
    }

    /// The repository with this common folder, at its main checkout if that can be found.
    pub fn of_common_dir(home: &Home, common_dir: &Path) -> Self {
        let recorded = TrustedRepository::load(home, common_dir).map(|it| it.checkouts);
        let around =
            common_dir.parent().map(Path::to_owned).into_iter().chain(named_checkout(common_dir));
        let mut tops = around.chain(recorded.unwrap_or_default());
        let top = tops.find(|top| link_target(top).as_deref() == Some(common_dir));
        Self::main(top.as_deref().unwrap_or(common_dir), common_dir.into())
    }

    /// The checkout whose top folder is exactly `top`.
    pub fn at(home: &Home, top: &Path) -> Option<Self> {
        Self::find(home, top).filter(|found| found.top == top)
    }

    pub(crate) fn main(top: &Path, git_dir: PathBuf) -> Self {
        Self { top: top.into(), common_dir: git_dir.clone(), git_dir }
    }

    /// The checkout at `top`, whose `.git` is a file or a symbolic link.
    pub(crate) fn behind_link(top: &Path, accepts: impl Fn(&Self) -> bool) -> Option<Self> {
        let git_dir = link_target(top)?;
        if let Some(back) = path_in(&git_dir.join("gitdir"), "") {
            // The location of a linked worktree's git folder identifies its repository, so
            // `commondir` is not read.
            let common_dir = git_dir.parent().filter(|it| it.ends_with("worktrees"))?.parent()?;
            let links_back = back.parent()?.canonicalize().ok()? == top;
            let found = Self { top: top.into(), common_dir: common_dir.into(), git_dir };
            return (links_back && is_git_dir(&found.common_dir)).then_some(found);
        }
        let found = Self::main(top, git_dir);
        let git_dir = &found.git_dir;
        let is_main = is_git_dir(git_dir) && !git_dir.join("commondir").exists();
        let links_back =
            !is_bare(git_dir) && named_checkout(git_dir).is_some_and(|named| named == top);
        (is_main && (links_back || accepts(&found))).then_some(found)
    }

    /// Whether the checkout's `.git` still leads to its git folder.
    pub fn is_linked(&self) -> bool {
        link_target(&self.top).as_ref() == Some(&self.git_dir)
    }

    /// Whether the `commondir` file, through which git finds branches, names the right repository.
    pub(crate) fn has_correct_commondir(&self) -> bool {
        let file = self.git_dir.join("commondir");
        match file.symlink_metadata() {
            Ok(_) => {
                path_in(&file, "").and_then(|it| it.canonicalize().ok()).as_ref()
                    == Some(&self.common_dir)
            }
            Err(_) => self.git_dir == self.common_dir,
        }
    }
}

impl Worktree {
    /// The worktree's folders as recorded, regardless of what its `.git` file says now.
    pub fn repository(&self) -> Repository {
        let common_dir = self.git_dir.ancestors().nth(2).unwrap_or(&self.git_dir).into();
        Repository { top: self.root.clone(), git_dir: self.git_dir.clone(), common_dir }
    }
}

/// Whether git would treat this folder as the git folder of a repository or of a linked worktree.
pub(crate) fn is_git_dir(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

/// The folder that `top/.git` is, or leads to.
fn link_target(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let target = if dot_git.is_dir() { dot_git } else { path_in(&dot_git, "gitdir: ")? };
    target.canonicalize().ok()
}

/// The checkout that a submodule's git folder names as its own.
fn named_checkout(git_dir: &Path) -> Option<PathBuf> {
    git_dir.join(core_setting(git_dir, "worktree")?).canonicalize().ok()
}

fn is_bare(git_dir: &Path) -> bool {
    core_setting(git_dir, "bare").is_some_and(|value| value == "true")
}

/// Reads a value from the `[core]` section, in the form that git itself writes.
fn core_setting(git_dir: &Path, name: &str) -> Option<String> {
    let config = read(&git_dir.join("config"))?;
    let lines = config.lines().map(str::trim).skip_while(|&line| line != "[core]").skip(1);
    let mut pairs =
        lines.take_while(|line| !line.starts_with('[')).filter_map(|it| it.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"').to_owned())
}

/// Reads the path that follows `prefix` in a file. A relative path is resolved against the file's
/// folder.
fn path_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    Some(file.parent()?.join(read(file)?.strip_prefix(prefix)?.trim_end_matches(['\n', '\r'])))
}

/// Reads the start of a regular file, without blocking on a named pipe.
pub(crate) fn read(path: &Path) -> Option<String> {
    const BYTES: u64 = 64 << 10;
    let file = open_regular(path).ok()??;
    let mut bytes = Vec::new();
    file.take(BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
