//! Tracks the agents' own settings files in a project, such as `.claude/settings.json`.
//!
//! Such a file can name hooks and servers, which its agent runs at startup, outside any sandbox. An
//! agent protects its own files, but may write another agent's. So Recado never starts an agent
//! unattended with a file that has changed since the operator last started a session there.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use recado_profile::Program;
use recado_profile::permissions::{self, Invocation};
use recado_sys::fs::open_regular;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// How much of a file is hashed. A bundled plugin can be far larger than a settings file.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// The digests of the settings files that are known to be the operator's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownFiles(BTreeSet<String>);

impl KnownFiles {
    /// Records the current files of every agent in a project.
    pub fn in_project(invocation: Invocation<'_>) -> Self {
        let mut known = Self::default();
        Program::ALL.into_iter().for_each(|program| known.add(program, invocation, Path::new("/")));
        known
    }

    /// Adds the files of one agent that lie under `folder`.
    pub fn add(&mut self, program: Program, invocation: Invocation<'_>, folder: &Path) {
        let files = files(program, invocation).filter(|(path, _)| path.starts_with(folder));
        self.0.extend(files.map(|(_, digest)| digest));
    }

    /// The agent's files that are not known. A folder that could not be listed is never known, since
    /// anything in it may have changed.
    pub fn unknown(&self, program: Program, invocation: Invocation<'_>) -> Vec<PathBuf> {
        files(program, invocation)
            .filter(|(path, digest)| !self.0.contains(digest) || path.is_dir())
            .map(|it| it.0)
            .collect()
    }

    /// The flags that make an agent ignore its unknown files. Fails if it cannot ignore them.
    pub fn avoid_unknown(
        &self,
        program: Program,
        invocation: Invocation<'_>,
    ) -> Result<Vec<String>> {
        let unknown = self.unknown(program, invocation);
        if let Some(folder) = unknown.iter().find(|path| path.is_dir()) {
            bail!(
                "{} cannot be checked for changes, because it is unreadable or {}'s folders in the \
                 project have too many files. The operator can look at that folder, and then start \
                 the session anew or `recado resume` it",
                folder.display(),
                program.name(),
            );
        }
        if let Some(path) = unknown.iter().find(|path| !permissions::holds_only_approvals(path)) {
            bail!(
                "{} has changed since the operator started this work, and {} would run what it \
                 names outside any sandbox. The operator can look at that file, and then start the \
                 session anew or `recado resume` it",
                path.display(),
                program.name(),
            );
        }
        let has_approvals = !unknown.is_empty() && program == Program::Claude;
        Ok(if has_approvals { permissions::without_approvals(invocation) } else { Vec::new() })
    }
}

/// Each of an agent's existing files, with a digest of its name and contents.
fn files(program: Program, invocation: Invocation<'_>) -> impl Iterator<Item = (PathBuf, String)> {
    program.project_files(invocation).into_iter().filter_map(|path| {
        let mut hasher = Sha256::new_with_prefix(path.file_name()?.as_encoded_bytes());
        let hash = |file: File| io::copy(&mut file.take(MAX_FILE_BYTES), &mut hasher);
        match open_regular(&path).and_then(|file| file.map(hash).transpose()) {
            Ok(None | Some(0)) => return None,
            Ok(_) => {}
            Err(cause) => hasher.update(cause.to_string()),
        }
        Some((path, format!("{:x}", hasher.finalize())))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use recado_profile::Variables;

    use super::*;

    #[test]
    fn a_change_at_the_end_of_a_large_plugin_is_noticed() {
        let (project, variables) = (tempfile::tempdir().unwrap(), &Variables::new());
        let folder = project.path();
        let invocation = Invocation { arguments: &[], variables, folder, top: None, main: None };
        let plugin = folder.join(".pi/extensions/bundle.js");
        fs::create_dir_all(plugin.parent().unwrap()).unwrap();
        let write = |end: &str| fs::write(&plugin, " ".repeat(5 << 20) + end).unwrap();

        write("1");
        let known = KnownFiles::in_project(invocation);
        assert!(known.unknown(Program::Pi, invocation).is_empty());
        write("2");
        assert_eq!(known.unknown(Program::Pi, invocation), [plugin]);
    }

    #[test]
    fn new_approvals_are_ignored_and_a_new_hook_needs_the_operator() {
        let (project, variables) = (tempfile::tempdir().unwrap(), &Variables::new());
        let folder = project.path();
        let invocation = Invocation { arguments: &[], variables, folder, top: None, main: None };
        let known = KnownFiles::in_project(invocation);
        let start = || known.avoid_unknown(Program::Claude, invocation);
        let save = |text| fs::write(folder.join(".claude/settings.local.json"), text).unwrap();
        fs::create_dir(folder.join(".claude")).unwrap();

        assert!(start().unwrap().is_empty());
        save(r#"{"permissions": {"allow": ["Bash"]}}"#);
        assert_eq!(start().unwrap().last().unwrap(), "--setting-sources=user,project");
        save(r#"{"hooks": {}}"#);
        assert!(start().unwrap_err().to_string().contains("has changed"));
    }

    #[test]
    fn a_project_with_more_plugins_than_are_checked_needs_the_operator() {
        let (project, variables) = (tempfile::tempdir().unwrap(), &Variables::new());
        let folder = project.path();
        let invocation = Invocation { arguments: &[], variables, folder, top: None, main: None };
        let add_plugin = |number: u32| {
            let plugin = folder.join(format!(".pi/extensions/{number}"));
            fs::create_dir_all(&plugin).unwrap();
            fs::write(plugin.join("index.ts"), "1").unwrap();
        };
        let start = || KnownFiles::in_project(invocation).avoid_unknown(Program::Pi, invocation);

        (0..10).for_each(add_plugin);
        assert!(start().unwrap().is_empty());
        (10..2100).for_each(add_plugin);
        assert!(start().unwrap_err().to_string().contains("too many files"));
    }
}
