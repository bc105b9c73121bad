//! Finds the ignored files of a worktree that exist nowhere else.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_text::excerpt::clip;
use recado_transfer::manifest::{Manifest, walk};

/// Names that only package managers and tool caches use. `build`, `dist`, `out`, `target` and
/// `vendor` are not listed, because people also keep results and sources there.
const DISPOSABLE_NAMES: &[&str] = &[
    ".DS_Store",
    ".angular",
    ".dart_tool",
    ".eggs",
    ".eslintcache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".pytest_cache",
    ".ruff_cache",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".zig-cache",
    "__pycache__",
    "bower_components",
    "dist-newstyle",
    "node_modules",
];
const DISPOSABLE_EXTENSIONS: &[&str] = &["egg-info", "pyc", "tsbuildinfo"];
/// Files that mark their whole folder as dependencies or a build cache, for Cargo and conda.
const MARKER_FILES: &[&str] = &[".rustc_info.json", "conda-meta/history"];
/// Files that mark a folder called `vendor` as dependencies, for Go and Composer.
const VENDOR_MARKER_FILES: &[&str] = &["modules.txt", "composer/installed.json"];
/// The first bytes of a `CACHEDIR.TAG`, from the Cache Directory Tagging Specification.
const SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// The entries of a Python virtual environment, which can be made in a folder that holds other
/// files too.
const IN_VENV: &[&str] =
    &[".gitignore", "bin", "etc", "include", "lib", "lib64", "pyvenv.cfg", "share"];
/// The most files or folders that an error message names.
const MAX_NAMED: usize = 8;

/// Records the files in a new worktree, so that they do not prevent its removal unless they change.
/// Call it again after adding files, until the agent starts.
pub fn record(manifest: &Path, root: &Path) -> Result<()> {
    Manifest::record(manifest, root, has_disposable_name)
}

/// Fails with their names if a clean worktree holds ignored files that cannot be recreated.
/// `tracked` is the output of `git ls-files -z`.
pub fn check(manifest: &Path, root: &Path, tracked: &str) -> Result<()> {
    let unique = find(manifest, root, tracked)?;
    ensure!(unique.is_empty(), "it has ignored files that exist only there: {}", unique.list());
    Ok(())
}

/// Lists the files that are not `tracked` and cannot be recreated.
pub(crate) fn find(manifest: &Path, root: &Path, tracked: &str) -> Result<FileList> {
    let manifest = Manifest::load(manifest);
    // Parent folders count as tracked too. A folder with a tracked file is never treated as a
    // cache.
    let tracked: HashSet<_> =
        tracked.split('\0').flat_map(|it| Path::new(it).ancestors()).collect();
    let is_tracked = |path: &Path| tracked.contains(Path::new(&*path.to_string_lossy()));
    let is_disposable = |path: &Path| {
        let in_venv = |folder: &Path| {
            !is_tracked(folder)
                && IN_VENV.iter().any(|name| path.ends_with(name))
                && root.join(folder).join("pyvenv.cfg").is_file()
        };
        has_disposable_name(path)
            || has_marker_file(&root.join(path))
            || path.parent().is_some_and(in_venv)
    };
    let skip = |path: &Path| path == Path::new(".git") || !is_tracked(path) && is_disposable(path);

    let mut unique = FileList::default();
    let searched = walk(root, skip, |path, found| {
        let is_recorded = || manifest.as_ref().is_some_and(|it| it.has(path, found));
        // A socket or a pipe holds no data.
        if (found.is_file() || found.is_symlink()) && !is_tracked(path) && !is_recorded() {
            unique.add(
                path.ancestors().take_while(|it| !is_tracked(it)).last().unwrap_or(path),
                path,
            );
        }
        Ok(())
    });
    searched.context("cannot look through its ignored files")?;
    Ok(unique)
}

pub(crate) fn has_disposable_name(path: &Path) -> bool {
    DISPOSABLE_NAMES.iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|it| DISPOSABLE_EXTENSIONS.iter().any(|known| it == *known))
}

fn has_marker_file(folder: &Path) -> bool {
    let has = |mark: &&str| folder.join(mark).is_file();
    let is_tagged = || {
        let mut beginning = [0; SIGNATURE.len()];
        let read = File::open(folder.join("CACHEDIR.TAG"))
            .and_then(|mut it| it.read_exact(&mut beginning));
        read.is_ok() && beginning == *SIGNATURE
    };
    MARKER_FILES.iter().any(has)
        || folder.ends_with("vendor") && VENDOR_MARKER_FILES.iter().any(has)
        || has(&"CACHEDIR.TAG") && is_tagged()
}

/// Names files for a message, as a [`FileList`] does.
pub(crate) fn list_files<'a>(files: impl IntoIterator<Item = &'a Path>) -> String {
    let mut list = FileList::default();
    for file in files {
        list.add(file.iter().next().map_or(file, Path::new), file);
    }
    list.list()
}

/// A list of files for an error message. If there are many, it names their folders with counts
/// instead.
#[derive(Default)]
pub struct FileList {
    first: Vec<PathBuf>,
    /// For each folder, one of its files and the number of files.
    folders: BTreeMap<PathBuf, (PathBuf, usize)>,
}

impl FileList {
    /// Adds a file, with the folder that it is counted under.
    pub fn add(&mut self, folder: &Path, file: &Path) {
        if self.first.len() <= MAX_NAMED {
            self.first.push(file.into());
        }
        self.folders.entry(folder.into()).or_insert_with(|| (file.into(), 0)).1 += 1;
    }

    /// Whether no file was added.
    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    /// The names, separated by commas.
    pub fn list(&self) -> String {
        let show = |path: &PathBuf| clip(&path.to_string_lossy(), 100);
        let summary = |(folder, (file, count)): (_, &(_, usize))| match count {
            1 => show(file),
            _ => format!("{}/ ({count} files)", show(folder)),
        };
        let mut names: Vec<_> = match self.first.len() {
            ..=MAX_NAMED => self.first.iter().map(show).collect(),
            _ => self.folders.iter().take(MAX_NAMED).map(summary).collect(),
        };
        names.sort();
        if self.folders.len() > MAX_NAMED {
            names.push(format!("and {} more", self.folders.len() - MAX_NAMED));
        }
        names.join(", ")
    }
}
