//! Parses what git prints with `-z`. Agents choose the names of files, which may hold any byte but NUL.

use std::ffi::OsStr;
use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use recado_core::ObjectId;
use recado_ipc::requests::FileChange;

use crate::diff::lossy;

/// The mode of a submodule's entry.
pub(crate) const SUBMODULE_MODE: &str = "160000";

/// The fields of output that git has ended with NULs.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split_inclusive(|&byte| byte == 0)
        .map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// A path whose entry differs between two trees.
#[derive(Debug, PartialEq)]
pub struct ChangedEntry {
    /// The path, which for a rename is the new one.
    pub path: PathBuf,
    /// The old path of a rename.
    pub renamed_from: Option<PathBuf>,
    /// git's letter for the change, such as `A` for an addition.
    pub status: char,
    /// The id in the first tree, which is null if that lacks the path.
    pub old: ObjectId,
    /// The id in the second tree, likewise.
    pub new: ObjectId,
    /// Whether it is a submodule in either tree.
    pub is_submodule: bool,
}

/// Parses the `--raw` entries at the start of `fields`.
fn parse_raw<'a>(
    fields: &mut Peekable<impl Iterator<Item = &'a [u8]>>,
) -> Option<Vec<ChangedEntry>> {
    let mut entries = Vec::new();
    while let Some(header) = fields.next_if(|field| field.starts_with(b":")) {
        let words: Vec<_> = str::from_utf8(&header[1..]).ok()?.split(' ').collect();
        let [old_mode, new_mode, old, new, status] = words[..] else { return None };
        let status = status.chars().next()?;
        let renamed_from = if status == 'R' { Some(path_of(fields.next()?)) } else { None };
        entries.push(ChangedEntry {
            path: path_of(fields.next()?),
            renamed_from,
            status,
            old: old.parse().ok()?,
            new: new.parse().ok()?,
            is_submodule: [old_mode, new_mode].contains(&SUBMODULE_MODE),
        });
    }
    Some(entries)
}

/// Parses the output of `diff-tree --raw`.
pub fn parse_changed_entries(output: &[u8]) -> Option<Vec<ChangedEntry>> {
    parse_raw(&mut fields(output).peekable())
}

/// Parses the output of `diff-tree --raw --numstat`, which lists the same files twice.
pub fn parse_file_changes(output: &[u8]) -> Option<Vec<FileChange>> {
    let mut fields = fields(output).peekable();
    let entries = parse_raw(&mut fields)?;
    let describe = |entry: ChangedEntry| {
        let mut counts = fields
            .next()?
            .split(|&byte| byte == b'\t')
            .map(|it| str::from_utf8(it).ok()?.parse().ok());
        let (added, removed) = (counts.next()?, counts.next()?);
        if entry.renamed_from.is_some() {
            fields.nth(1)?;
        }
        Some(FileChange {
            path: lossy(entry.path),
            added: added.unwrap_or(0),
            removed: removed.unwrap_or(0),
            status: entry.status.into(),
            renamed_from: entry.renamed_from.map(lossy),
            binary: added.is_none(),
        })
    };
    entries.into_iter().map(describe).collect()
}

/// What `git status` says of a checkout.
#[derive(Debug, Default)]
pub struct Status {
    /// The current commit, if there is one.
    pub head: Option<ObjectId>,
    /// The current branch, unless the head is detached.
    pub branch: Option<String>,
    /// The uncommitted changes.
    pub changes: Vec<Change>,
}

/// A path that differs from the current commit, in the index or on the disk.
#[derive(Debug, Default, PartialEq)]
pub struct Change {
    /// The path, from the checkout's top folder.
    pub path: PathBuf,
    /// For a tracked path, its mode and id in the current commit. The id is null if it is new.
    pub committed: Option<(String, ObjectId)>,
    /// Its id in the index, if that differs from the commit.
    pub staged: Option<ObjectId>,
    /// Whether it has an unresolved conflict.
    pub is_unmerged: bool,
    /// Whether it is missing from the disk.
    pub is_deleted: bool,
    /// Whether it is a submodule on the disk.
    pub is_submodule: bool,
    /// Whether it is an untracked repository, which git does not look into.
    pub is_repository: bool,
}

impl Status {
    /// Parses the output of `status --porcelain=v2 --branch --no-renames`.
    pub fn parse(output: &[u8]) -> Option<Self> {
        let mut status = Self::default();
        for line in fields(output) {
            let count = match line.first()? {
                b'#' => 2,
                b'?' => 1,
                b'1' => 8,
                b'u' => 10,
                _ => return None,
            };
            let mut parts = line.splitn(count + 1, |&byte| byte == b' ');
            let words: Vec<_> = parts
                .by_ref()
                .take(count)
                .map(|it| str::from_utf8(it).ok())
                .collect::<Option<_>>()?;
            let last = parts.next()?;
            let change = Change { path: path_of(last), ..Change::default() };
            match words[..] {
                ["#", "branch.oid"] => status.head = parse_id(last),
                ["#", "branch.head"] if last != b"(detached)" => {
                    status.branch = Some(String::from_utf8_lossy(last).into())
                }
                ["?"] => {
                    status.changes.push(Change { is_repository: last.ends_with(b"/"), ..change })
                }
                ["1", states, _, head_mode, _, disk_mode, head, index] => {
                    status.changes.push(Change {
                        committed: Some((head_mode.into(), head.parse().ok()?)),
                        staged: index.parse().ok().filter(|_| !states.starts_with('.')),
                        is_deleted: disk_mode == "000000",
                        is_submodule: disk_mode == SUBMODULE_MODE,
                        ..change
                    })
                }
                ["u", _, _, _, our_mode, _, disk_mode, _, ours, _] => status.changes.push(Change {
                    committed: Some((our_mode.into(), ours.parse().ok()?)),
                    is_unmerged: true,
                    is_deleted: disk_mode == "000000",
                    is_submodule: disk_mode == SUBMODULE_MODE,
                    ..change
                }),
                _ => {}
            }
        }
        Some(status)
    }
}

/// The result of merging two commits, without any checkout.
#[derive(Debug)]
pub struct Merged {
    /// The merged files, with markers where they conflict.
    pub tree: ObjectId,
    /// Some conflicts, such as those between renamed folders, have no path.
    pub is_clean: bool,
    /// The paths that conflict.
    pub conflicts: Vec<PathBuf>,
    /// Each side of each conflict, in the form that `git update-index --index-info` reads.
    pub stages: Vec<u8>,
}

impl Merged {
    /// Parses the output of `merge-tree --write-tree --no-messages`, whose exit code says whether the merge
    /// `is_clean`.
    pub fn parse(output: &[u8], is_clean: bool) -> Option<Self> {
        let mut entries = fields(output);
        let tree = entries.next()?;
        let path = |entry: &[u8]| entry.splitn(2, |&byte| byte == b'\t').nth(1).map(path_of);
        let mut conflicts: Vec<_> = entries.filter_map(path).collect();
        conflicts.dedup();
        let stages = output.get(tree.len() + 1..).unwrap_or_default().to_vec();
        Some(Self { tree: parse_id(tree)?, is_clean, conflicts, stages })
    }
}

/// An entry of `git worktree list`.
#[derive(Debug, PartialEq)]
pub struct ListedWorktree {
    /// The worktree's top folder.
    pub root: PathBuf,
    /// The commit that is checked out, if there is one.
    pub head: Option<ObjectId>,
    /// The branch, unless the head is detached.
    pub branch: Option<String>,
}

/// Parses the output of `worktree list --porcelain`.
pub fn parse_worktrees(output: &[u8]) -> Vec<ListedWorktree> {
    let lines: Vec<_> = fields(output).collect();
    let parse = |entry: &[&[u8]]| {
        let field = |name: &str| entry.iter().find_map(|line| line.strip_prefix(name.as_bytes()));
        Some(ListedWorktree {
            root: path_of(field("worktree ")?),
            // An id of all zeros means that the branch has no commit yet.
            head: field("HEAD ").and_then(parse_id).filter(|it| !it.is_null()),
            branch: field("branch refs/heads/").map(|it| String::from_utf8_lossy(it).into()),
        })
    };
    lines.split(|line| line.is_empty()).filter_map(parse).collect()
}

fn parse_id(bytes: &[u8]) -> Option<ObjectId> {
    str::from_utf8(bytes).ok()?.parse().ok()
}
