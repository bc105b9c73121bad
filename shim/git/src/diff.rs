//! The differences between two trees, and the conflict markers and secrets that one of them adds.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_core::ObjectId;
use recado_ipc::requests::{DiffChunk, FileChange};
use recado_text::diff::{self, DiffLine, LineKind};
use recado_text::secrets::FileScanner;
use tokio::task::spawn_blocking;

use crate::output::{ChangedEntry, parse_changed_entries, parse_file_changes};
use crate::runner::Git;

/// The bytes in one part of a diff. As JSON it may take six times that, and still fits in a frame.
const CHUNK_BYTES: usize = 128 << 10;

/// The most bytes of a diff that are searched for secrets.
const SEARCHED_BYTES: usize = 64 << 20;

/// The most files that are searched for conflict markers. One is enough to stop a landing.
const MARKED_FILES: usize = 100;

/// The lines with which git begins and ends a conflict.
const MARKERS: [&str; 2] = ["<<<<<<< ", ">>>>>>> "];

/// Paths as input for git, each ended with a NUL.
pub(crate) fn path_list<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat())
        .collect()
}

pub(crate) fn lossy(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// The files to which a patch adds a secret. A name that git has quoted stays so.
fn files_with_secrets(patch: &str) -> BTreeSet<String> {
    let mut files: Vec<(&str, String)> = Vec::new();
    for DiffLine { kind, text, .. } in diff::lines(patch) {
        match (kind, text.strip_prefix("+++ "), files.last_mut()) {
            (LineKind::Header, Some(name), _) => files.push((name, String::new())),
            (LineKind::Added, _, Some((_, added))) => added.extend([&text[1..], "\n"]),
            _ => {}
        }
    }
    let mut scanner = FileScanner::default();
    files.retain(|(_, added)| scanner.scan(added.as_bytes()).is_ok_and(|it| it.is_some()));
    // git ends a name that has a space with a tab.
    files
        .iter()
        .map(|(name, _)| name.strip_prefix("b/").unwrap_or(name).trim_end_matches('\t').into())
        .collect()
}

impl Git {
    async fn diff_tree(&self, options: &[&str], from: ObjectId, to: ObjectId) -> Result<Vec<u8>> {
        let trees = [&*from.to_string(), &to.to_string(), "--"];
        self.output(
            &[&["diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none"], options, &trees]
                .concat(),
            &[],
        )
        .await
    }

    async fn entries_with(
        &self,
        options: &[&str],
        from: ObjectId,
        to: ObjectId,
    ) -> Result<Vec<ChangedEntry>> {
        let output = self.diff_tree(options, from, to).await?;
        parse_changed_entries(&output).context("cannot parse git's list of changes")
    }

    /// The paths that differ between two commits or trees. A rename is a removal and an addition.
    pub(crate) async fn changed_entries(
        &self,
        from: ObjectId,
        to: ObjectId,
    ) -> Result<Vec<ChangedEntry>> {
        self.entries_with(&[], from, to).await
    }

    /// The files that differ between two commits or trees, with their counts of lines.
    pub(crate) async fn changed_files(
        &self,
        from: ObjectId,
        to: ObjectId,
    ) -> Result<Vec<FileChange>> {
        let output = self.diff_tree(&["--numstat", "--find-renames"], from, to).await?;
        parse_file_changes(&output).context("cannot parse git's list of changes")
    }

    /// A part of the unified diff between two commits or trees.
    pub async fn diff(
        &self,
        (from, to): (ObjectId, ObjectId),
        paths: &[String],
        offset: usize,
    ) -> Result<DiffChunk> {
        // A name that is not UTF-8 was listed with replacement characters.
        let pathspec = |path: &String| {
            format!(":(top){}", path.trim_start_matches("./").replace('\u{fffd}', "*"))
        };
        let given: Vec<_> = [from.to_string(), to.to_string(), "--".into()]
            .into_iter()
            .chain(paths.iter().map(pathspec))
            .collect();
        let mut arguments =
            vec!["diff-tree", "-r", "--patch", "--find-renames", "--ignore-submodules=none"];
        arguments.extend(given.iter().map(String::as_str));

        let finished = self.finish(&arguments, &[], offset.saturating_add(CHUNK_BYTES)).await?;
        let is_cut = finished.is_cut;
        let output = if is_cut { finished.stdout } else { finished.success("diff-tree")? };
        let mut chunk = output.get(offset..).unwrap_or_default();
        if is_cut {
            // End before the last character, which may not be whole.
            let is_first_byte = |byte: &u8| byte & 0b1100_0000 != 0b1000_0000;
            chunk = &chunk[..chunk
                .iter()
                .rposition(is_first_byte)
                .filter(|&at| at > 0)
                .unwrap_or(chunk.len())];
        }
        Ok(DiffChunk {
            text: String::from_utf8_lossy(chunk).into(),
            next: is_cut.then(|| offset + chunk.len()),
        })
    }

    /// The files whose added lines hold a secret. An agent that commits by itself passes no other check.
    pub(crate) async fn files_with_new_secrets(
        &self,
        from: ObjectId,
        to: ObjectId,
    ) -> Result<BTreeSet<String>> {
        let trees = [&*from.to_string(), &to.to_string(), "--"];
        let arguments =
            [&["diff-tree", "-r", "--unified=0", "--find-renames"][..], &trees].concat();
        let finished = self.finish(&arguments, &[], SEARCHED_BYTES).await?;
        let patch =
            if finished.is_cut { finished.stdout } else { finished.success("diff-tree")? };
        Ok(spawn_blocking(move || files_with_secrets(&String::from_utf8_lossy(&patch))).await?)
    }

    /// The files that have more conflict markers in `to` than in `from`.
    ///
    /// A file with the attribute `conflict-marker-size` is skipped. That is git's way to say that
    /// such lines are part of its text.
    pub(crate) async fn marked_files(&self, from: ObjectId, to: ObjectId) -> Result<Vec<PathBuf>> {
        let search = format!("-S^({})", MARKERS.join("|"));
        let candidates =
            self.entries_with(&["--find-renames", "--pickaxe-regex", &search], from, to).await?;
        let mut marked = Vec::new();
        for entry in candidates.into_iter().filter(|it| !it.is_submodule) {
            if marked.len() < MARKED_FILES
                && self.count_markers(entry.new).await? > self.count_markers(entry.old).await?
            {
                let arguments = ["check-attr", "-z", "--stdin", "conflict-marker-size"];
                let attribute = self.output(&arguments, &path_list([&entry.path])).await?;
                marked.extend(attribute.ends_with(b"\0unspecified\0").then_some(entry.path));
            }
        }
        Ok(marked)
    }

    async fn count_markers(&self, blob: ObjectId) -> Result<usize> {
        if blob.is_null() {
            return Ok(0);
        }
        let contents = self.output(&["cat-file", "blob", &blob.to_string()], &[]).await?;
        let is_marker =
            |line: &&[u8]| MARKERS.iter().any(|marker| line.starts_with(marker.as_bytes()));
        Ok(contents.split(|&byte| byte == b'\n').filter(is_marker).count())
    }
}
