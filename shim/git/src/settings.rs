//! The allowlist of settings that are passed on to git. All others are dropped.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use recado_sys::process::effective_user;

use crate::repository::Repository;
use crate::writable::{OsVariables, WritableFolders, value};

/// Settings for how files are stored and compared, which any repository may set.
const FILE_SETTINGS: &[&str] = &[
    "core.attributesfile",
    "core.autocrlf",
    "core.checkroundtripencoding",
    "core.checkstat",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.trustctime",
    "index.sparse",
];

/// Settings that, like filters, are passed on only if the operator set them.
const OPERATOR_SETTINGS: &[&str] = &[
    "checkout.workers",
    "core.logallrefupdates",
    "core.sharedrepository",
    "lfs.fetchexclude",
    "lfs.fetchinclude",
    "lfs.storage",
    "user.email",
    "user.name",
];

/// The author of Recado's commits for an operator who has told git no name.
const DEFAULTS: &[(&str, &str)] = &[("user.name", "Recado"), ("user.email", "recado@localhost")];

/// Settings that are always passed.
const FIXED: &[(&str, &str)] = &[
    ("core.hookspath", "/dev/null"),
    // A commit, its ref and the index must be on the disk before the store says that it has landed.
    ("core.fsync", "added,reference"),
    ("core.fsyncmethod", "batch"),
    ("core.quotepath", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    // A `.lfsconfig` in the tree may name any server, so Git LFS is limited to the objects it
    // already has.
    ("lfs.url", "file:///dev/null"),
    ("lfs.skipdownloaderrors", "true"),
];

/// One entry of git's settings.
struct Entry<'a> {
    /// `system`, `global`, `local` or `worktree`. An included file has the scope of the file that
    /// includes it.
    scope: &'a str,
    file: &'a Path,
    key: &'a str,
    value: &'a str,
}

/// All the settings that plain git would have in one checkout.
pub struct Settings<'a>(Vec<Entry<'a>>);

/// The facts that decide whether the operator set a setting.
pub struct Sources<'a> {
    pub repository: &'a Repository,
    /// Whether the operator works in the repository.
    pub is_trusted: bool,
    pub writable: &'a WritableFolders,
    pub variables: &'a OsVariables,
}

impl Sources<'_> {
    fn is_set_by_operator(&self, entry: &Entry) -> bool {
        match entry.scope {
            "local" if entry.file == self.repository.common_dir.join("config") => self.is_trusted,
            "local" => self.is_trusted && !self.writable.contains(entry.file),
            "system" | "global" => !self.writable.contains(entry.file),
            _ => false,
        }
    }
}

impl<'a> Settings<'a> {
    /// The arguments that make git list its settings, which runs no other program.
    pub const LIST: [&'static str; 5] = ["config", "--list", "-z", "--show-scope", "--show-origin"];

    /// Parses the output of [`LIST`](Self::LIST).
    pub fn parse(listing: &'a str) -> Self {
        let fields: Vec<_> = listing.split('\0').collect();
        let entries = fields.as_chunks().0.iter().filter_map(|&[scope, origin, pair]| {
            let (key, value) = pair.split_once('\n').unwrap_or((pair, "true"));
            Some(Entry { scope, file: origin.strip_prefix("file:")?.as_ref(), key, value })
        });
        Self(entries.collect())
    }

    /// A `config` file that holds only the repository's object and ref formats. Returns `None` if
    /// git did not read the repository's own `config`.
    pub fn format(&self, common_dir: &Path) -> Option<String> {
        let file = common_dir.join("config");
        let own: Vec<_> = self.0.iter().filter(|it| it.file == file).collect();
        let extension = |name: &str| {
            let entry = own.iter().rfind(|it| it.key.strip_prefix("extensions.") == Some(name))?;
            let is_word = entry.value.bytes().all(|it| it.is_ascii_alphanumeric());
            is_word.then(|| format!("\t{name} = {}\n", entry.value))
        };
        let extensions: String =
            ["objectformat", "refstorage"].into_iter().filter_map(extension).collect();
        (!own.is_empty())
            .then(|| format!("[core]\n\trepositoryformatversion = 1\n[extensions]\n{extensions}"))
    }

    /// Applies git's `safe.directory` check for another user's repository, which git skips when it
    /// is told its folders.
    pub fn is_owner_trusted(&self, repository: &Repository, variables: &OsVariables) -> bool {
        let user = effective_user();
        let sudoer = value(variables, "SUDO_UID").filter(|_| user == 0);
        let sudoer = sudoer.and_then(|it| it.to_str()?.parse().ok());
        let is_foreign = |path: &&Path| {
            path.metadata().is_ok_and(|it| it.uid() != user && Some(it.uid()) != sudoer)
        };
        let Repository { top, git_dir, common_dir } = repository;
        if ![top.as_path(), git_dir, common_dir].iter().any(is_foreign) {
            return true;
        }
        let places: Vec<_> = [top.clone(), common_dir.clone()]
            .into_iter()
            .chain(repository.main_checkout())
            .collect();
        let home = Path::new(value(variables, "HOME").unwrap_or_default());
        let expand =
            |path: &str| path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest));
        let safe = self
            .0
            .iter()
            .filter(|it| it.key == "safe.directory" && matches!(it.scope, "system" | "global"));
        // An empty value clears the list.
        safe.rev().take_while(|it| !it.value.is_empty()).any(|entry| {
            match entry.value.strip_suffix('*') {
                Some(prefix) => places.iter().any(|it| it.starts_with(expand(prefix))),
                None => places.contains(&expand(entry.value)),
            }
        })
    }

    /// The file settings that belong to this checkout alone, such as those of a sparse checkout.
    pub fn of_checkout(&self) -> Vec<(String, String)> {
        let own =
            self.0.iter().filter(|it| it.scope == "worktree" && FILE_SETTINGS.contains(&it.key));
        own.map(|it| (it.key.into(), it.value.into())).collect()
    }

    /// The names of the filters that would clean a file with these settings, but not with the `allowed` ones.
    pub fn dropped_filters(&self, allowed: &[(String, String)]) -> Vec<String> {
        let all = cleaning_filters(self.0.iter().map(|it| (it.key, it.value)));
        let kept = cleaning_filters(allowed.iter().map(|(key, value)| (&**key, &**value)));
        all.difference(&kept).map(|&name| name.into()).collect()
    }

    /// The settings to pass to git, in order.
    pub fn allowed(&self, sources: &Sources) -> Vec<(String, String)> {
        let pass = |entry: &Entry| {
            let filter = entry.key.strip_prefix("filter.").and_then(|it| it.rsplit_once('.'));
            match filter.map(|(_, part)| part) {
                _ if FILE_SETTINGS.contains(&entry.key) => Some(entry.value.into()),
                None if !OPERATOR_SETTINGS.contains(&entry.key) => None,
                _ if !sources.is_set_by_operator(entry) => None,
                None | Some("required") => Some(entry.value.into()),
                Some("clean" | "smudge" | "process") => Some(confine_filter(entry.value, sources)),
                Some(_) => None,
            }
        };
        let passed = self.0.iter().filter_map(|entry| Some((entry.key.into(), pass(entry)?)));
        let owned = |&(key, value): &(&str, &str)| (key.into(), value.into());
        DEFAULTS.iter().map(owned).chain(passed).chain(FIXED.iter().map(owned)).collect()
    }
}

/// The names of the filters that have a command for storing a file. A later setting overrides an earlier one.
fn cleaning_filters<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> BTreeSet<&'a str> {
    let commands = BTreeMap::from_iter(settings).into_iter().filter(|(_, value)| !value.is_empty());
    let parts = commands.filter_map(|(key, _)| key.strip_prefix("filter.")?.rsplit_once('.'));
    parts.filter(|(_, part)| matches!(*part, "clean" | "process")).map(|(name, _)| name).collect()
}

/// Rewrites a filter command so that it runs no file from the checkout. An empty result disables
/// the filter.
///
/// git starts a filter in the checkout, where `./filter.sh` and `python -m filter` would both find
/// an agent's file. So the command first changes to the overlay folder.
fn confine_filter(command: &str, sources: &Sources) -> String {
    if command.is_empty() || sources.writable.is_named_in(command, sources.variables) {
        return String::new();
    }
    format!("cd \"$GIT_COMMON_DIR\" || exit; {command}")
}
