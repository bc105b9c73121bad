//! The folders that agents can write to, from which no program may be run.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use recado_ipc::home::Home;
use recado_sys::fs::real_path;

use crate::repository::Repository;

/// The names and values of an environment.
pub type OsVariables = [(OsString, OsString)];

/// Variables that name code for a shell or the dynamic loader to run first.
const PRELOADS: [&str; 4] = ["BASH_ENV", "ENV", "LD_AUDIT", "LD_PRELOAD"];

/// The variables of git's that are passed on.
const HARMLESS: [&str; 5] = [
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_LFS_SKIP_SMUDGE",
];

/// The folders that the agents working in one checkout can write to.
#[derive(Default)]
pub struct WritableFolders {
    roots: Vec<PathBuf>,
    /// The user's home folder.
    user: PathBuf,
    /// The repository's common folder, which agents' sandboxes keep read-only.
    common_dir: Option<PathBuf>,
}

impl WritableFolders {
    /// Collects the checkout, the main checkout, enclosing checkouts, delegates' folders and the
    /// inbox.
    pub fn around(home: &Home, repository: &Repository, variables: &OsVariables) -> Self {
        let user = PathBuf::from(value(variables, "HOME").unwrap_or_default());
        let outer = repository.top.ancestors().filter(|it| it.join(".git").exists());
        let roots = outer.map(Path::to_owned).chain(repository.main_checkout());
        let roots = roots.chain([repository.top.clone(), home.work(), home.inbox()]);
        // Some people keep their home folder in git. It is excluded, because an agent that can
        // write there has no sandbox anyway.
        let real_user = real_path(&user);
        let roots =
            roots.map(|it| real_path(&it)).filter(|it| !real_user.starts_with(it)).collect();
        Self { roots, user, common_dir: Some(repository.common_dir.clone()) }
    }

    /// Whether a path lies in one of the folders, or links into one. A relative path always counts.
    pub fn contains(&self, path: &Path) -> bool {
        let is_inside = |path: &Path| {
            self.roots.iter().any(|root| path.starts_with(root))
                && !self.common_dir.as_ref().is_some_and(|it| path.starts_with(it))
        };
        path.is_relative() || is_inside(path) || is_inside(&real_path(path))
    }

    /// Whether a shell command names a file in one of the folders, by its full path or through a
    /// link on the `PATH`, or asks git where the checkout is.
    pub fn is_named_in(&self, command: &str, variables: &OsVariables) -> bool {
        let user = self.user.to_string_lossy();
        let command = command.replace(['"', '\'', '\\'], "").replace("~/", &format!("{user}/"));
        let command = command.replace("${HOME}", &user).replace("$HOME", &user);
        if ["--show-toplevel", "--show-cdup", "GIT_WORK_TREE", "GIT_DIR", "--git-dir"]
            .iter()
            .any(|it| command.contains(it))
        {
            return true;
        }
        // A path may contain spaces, so each root is also searched for in the whole text.
        let roots = self.roots.iter().filter_map(|root| root.to_str());
        let mut rests =
            roots.flat_map(|root| command.match_indices(root).map(|(at, _)| &command[at..]));
        let mut words = command.split(|it: char| it.is_whitespace() || ";&|()<>=`".contains(it));
        let path = value(variables, "PATH").unwrap_or_default();
        let leads_in = |word: &str| match word.contains('/') {
            true => word.starts_with('/') && self.contains(word.as_ref()),
            false => env::split_paths(path)
                .map(|it| it.join(word))
                .any(|it| it.is_file() && self.contains(&it)),
        };
        rests.any(|rest| self.contains(rest.as_ref())) || words.any(leads_in)
    }

    /// Removes git's own variables, and any search path entry that would load code from one of the
    /// folders.
    pub fn clean(&self, variables: &OsVariables) -> Vec<(OsString, OsString)> {
        let clean = |(name, value): &(OsString, OsString)| {
            let text = name.to_string_lossy();
            if text.starts_with("GIT_") && !HARMLESS.contains(&&*text) {
                return None;
            }
            if !text.ends_with("PATH") && !PRELOADS.contains(&&*text) {
                return Some((name.clone(), value.clone()));
            }
            let kept =
                env::join_paths(env::split_paths(value).filter(|it| !self.contains(it))).ok()?;
            // An empty search path would mean the current folder.
            (!kept.as_bytes().is_empty()).then(|| (name.clone(), kept))
        };
        variables.iter().filter_map(clean).collect()
    }
}

/// Looks up a variable. If a name occurs twice, the later value wins.
pub fn value<'a>(variables: &'a OsVariables, name: &str) -> Option<&'a OsStr> {
    variables.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
}
