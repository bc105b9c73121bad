//! The ignored files of a worktree, and which of them exist only there.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::excerpt::clip;
use crate::files::manifest::{Manifest, walk};

/// Names that only a package manager or a tool's cache uses. `build`, `dist`, `out`, `target` and
/// `vendor` are not among them, since people keep results and sources under those too.
const NAMES: &[&str] = &[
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
const EXTENSIONS: &[&str] = &["egg-info", "pyc", "tsbuildinfo"];
/// Files that show their whole folder to be dependencies or a build cache: of Cargo and conda.
const MARKS: &[&str] = &[".rustc_info.json", "conda-meta/history"];
/// The same for a folder called `vendor`: of Go and Composer.
const VENDOR_MARKS: &[&str] = &["modules.txt", "composer/installed.json"];
/// How a `CACHEDIR.TAG` begins, by the Cache Directory Tagging Specification.
const SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// What a Python virtual environment consists of. It can be made in a folder that holds more.
const IN_VENV: &[&str] =
    &[".gitignore", "bin", "etc", "include", "lib", "lib64", "pyvenv.cfg", "share"];
/// The most files or folders that a reason names.
const NAMED: usize = 8;

/// Records what is in a new worktree, so that it does not keep that worktree unless it is changed.
/// Whatever adds files before the agent starts can call this again.
pub fn record(manifest: &Path, root: &Path) -> Result<()> {
    Manifest::record(manifest, root, has_disposable_name)
}

/// Fails with their names if a clean worktree holds ignored files that cannot be had again.
/// `tracked` is what `git ls-files -z` prints.
pub fn check(manifest: &Path, root: &Path, tracked: &str) -> Result<()> {
    let manifest = Manifest::load(manifest);
    // With their folders. One that holds a tracked file is no cache, whatever else is in it.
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
            || has_mark(&root.join(path))
            || path.parent().is_some_and(in_venv)
    };
    let skip = |path: &Path| path == Path::new(".git") || !is_tracked(path) && is_disposable(path);

    let mut unique = Names::default();
    let searched = walk(root, skip, |path, found| {
        let is_recorded = || manifest.as_ref().is_some_and(|it| it.has(path, found));
        // A socket or a pipe holds nothing.
        if (found.is_file() || found.is_symlink()) && !is_tracked(path) && !is_recorded() {
            unique.add(
                path.ancestors().take_while(|it| !is_tracked(it)).last().unwrap_or(path),
                path,
            );
        }
        Ok(())
    });
    searched.context("cannot look through its ignored files")?;
    ensure!(unique.is_empty(), "it has ignored files that exist only there: {}", unique.list());
    Ok(())
}

fn has_disposable_name(path: &Path) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
        || path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
}

fn has_mark(folder: &Path) -> bool {
    let has = |mark: &&str| folder.join(mark).is_file();
    let is_tagged = || {
        let mut beginning = [0; SIGNATURE.len()];
        let read = File::open(folder.join("CACHEDIR.TAG"))
            .and_then(|mut it| it.read_exact(&mut beginning));
        read.is_ok() && beginning == *SIGNATURE
    };
    MARKS.iter().any(has)
        || folder.ends_with("vendor") && VENDOR_MARKS.iter().any(has)
        || has(&"CACHEDIR.TAG") && is_tagged()
}

/// Files to name in a reason. If they are many, their folders are named and counted instead.
#[derive(Default)]
pub struct Names {
    first: Vec<PathBuf>,
    /// For each folder, one of its files and their number.
    folders: BTreeMap<PathBuf, (PathBuf, usize)>,
}

impl Names {
    pub fn add(&mut self, folder: &Path, file: &Path) {
        if self.first.len() <= NAMED {
            self.first.push(file.into());
        }
        self.folders.entry(folder.into()).or_insert_with(|| (file.into(), 0)).1 += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_empty()
    }

    pub fn list(&self) -> String {
        let show = |path: &PathBuf| clip(&path.to_string_lossy(), 100);
        let summary = |(folder, (file, count)): (_, &(_, usize))| match count {
            1 => show(file),
            _ => format!("{}/ ({count} files)", show(folder)),
        };
        let mut names: Vec<_> = match self.first.len() {
            ..=NAMED => self.first.iter().map(show).collect(),
            _ => self.folders.iter().take(NAMED).map(summary).collect(),
        };
        names.sort();
        if self.folders.len() > NAMED {
            names.push(format!("and {} more", self.folders.len() - NAMED));
        }
        names.join(", ")
    }
}
