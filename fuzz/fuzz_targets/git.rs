//! Parses any bytes as each kind of git's output. Then it takes the bytes as the names of files, prints
//! those as git would, and checks that each parser gives them back.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use recado_git::output::{
    Merged, Status, parse_changed_entries, parse_file_changes, parse_worktrees,
};
use recado_text::diff::{self, LineKind};

const OLD: &str = "1111111111111111111111111111111111111111";
const NEW: &str = "2222222222222222222222222222222222222222";

fuzz_target!(|bytes: &[u8]| {
    parse_changed_entries(bytes);
    parse_file_changes(bytes);
    parse_worktrees(bytes);
    Status::parse(bytes);
    Merged::parse(bytes, false);

    let mut names: Vec<_> = bytes.split(|&byte| byte == 0).filter(|it| !it.is_empty()).collect();
    names.dedup_by_key(|name| path(name));
    check_changes(&names);
    check_status(&names);
    check_conflicts(&names);
    check_worktrees(&names);
    check_patch(&String::from_utf8_lossy(bytes));
});

fn path(name: &[u8]) -> &Path {
    OsStr::from_bytes(name).as_ref()
}

/// One field of output: a text, then a name, then a NUL.
fn field(text: &str, name: &[u8]) -> Vec<u8> {
    [text.as_bytes(), name, b"\0"].concat()
}

/// A name of odd length is renamed from the first name, and one of three bytes or fewer is binary.
fn check_changes(names: &[&[u8]]) {
    let old_name = |name: &[u8]| (name.len() % 2 == 1).then(|| names[0]);
    let (mut raw, mut counts) = (Vec::new(), Vec::new());
    for (index, name) in names.iter().enumerate() {
        let status = if old_name(name).is_some() { "R087" } else { "M" };
        raw.extend(field(&format!(":100644 100755 {OLD} {NEW} {status}"), b""));
        let numbers = if name.len() > 3 { format!("{index}\t7\t") } else { "-\t-\t".into() };
        counts.extend(numbers.bytes());
        if let Some(old) = old_name(name) {
            raw.extend(field("", old));
            counts.extend(field("\0", old));
        }
        raw.extend(field("", name));
        counts.extend(field("", name));
    }
    let entries = parse_changed_entries(&raw).expect("entries");
    let files = parse_file_changes(&[raw, counts].concat()).expect("files");
    assert_eq!([entries.len(), files.len()], [names.len(); 2]);
    for (index, ((name, entry), file)) in names.iter().zip(entries).zip(files).enumerate() {
        assert_eq!(
            (&*entry.path, entry.renamed_from.as_deref()),
            (path(name), old_name(name).map(path))
        );
        assert_eq!(file.path, String::from_utf8_lossy(name));
        let expected = if name.len() > 3 { (index as u64, 7, false) } else { (0, 0, true) };
        assert_eq!((file.added, file.removed, file.binary), expected);
    }
}

fn check_status(names: &[&[u8]]) {
    let kinds = [
        "? ".to_owned(),
        format!("1 M. N... 100644 100644 100644 {OLD} {NEW} "),
        format!("u UU N... 100644 100644 100644 100644 {OLD} {OLD} {NEW} "),
    ];
    let mut output =
        [field("# branch.oid ", OLD.as_bytes()), field("# branch.head ", b"main")].concat();
    output.extend(names.iter().flat_map(|name| field(&kinds[name.len() % 3], name)));
    let Status { head, branch, changes } = Status::parse(&output).expect("a status");
    assert_eq!(
        (head, branch.as_deref(), changes.len()),
        (OLD.parse().ok(), Some("main"), names.len())
    );
    for (name, change) in names.iter().zip(changes) {
        let kind = name.len() % 3;
        assert_eq!(
            (&*change.path, change.staged.is_some(), change.is_unmerged),
            (path(name), kind == 1, kind == 2)
        );
    }
}

fn check_conflicts(names: &[&[u8]]) {
    let sides = |name| [2, 3].map(|stage| field(&format!("100644 {NEW} {stage}\t"), name)).concat();
    let stages: Vec<_> = names.iter().flat_map(|name| sides(name)).collect();
    let merged =
        Merged::parse(&[field(OLD, b""), stages.clone()].concat(), false).expect("a merge");
    assert!(merged.conflicts.iter().eq(names.iter().map(|name| path(name))));
    assert_eq!((Some(merged.tree), merged.stages), (OLD.parse().ok(), stages));
}

/// The reason for a lock is any text too, and must not be taken for a branch.
fn check_worktrees(names: &[&[u8]]) {
    let entry = |name| {
        let head = format!("HEAD {OLD}\0detached\0locked ");
        [field("worktree ", name), field(&head, name), field("", b"")].concat()
    };
    let listed = parse_worktrees(&Vec::from_iter(names.iter().flat_map(|name| entry(name))));
    assert!(listed.iter().map(|it| &*it.root).eq(names.iter().map(|name| path(name))));
    assert!(listed.iter().all(|it| it.head == OLD.parse().ok() && it.branch.is_none()));
}

/// Whatever a file holds, its lines are read as added ones and never as headers.
fn check_patch(text: &str) {
    assert_eq!(diff::lines(text).count(), text.split_terminator('\n').count());
    let added = String::from_iter(text.split('\n').map(|line| format!("+{line}\n")));
    let patch = format!("--- /dev/null\n+++ b/file\n@@ -0,0 +1,9 @@\n{added}");
    for (number, line) in (1..).zip(diff::lines(&patch).skip(3)) {
        assert_eq!((line.kind, line.number), (LineKind::Added, Some(number)));
    }
}
