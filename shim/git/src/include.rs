//! Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a new checkout.
//!
//! The file is written as `.gitignore` is. A file is copied if it matches, and git ignores it too.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use recado_sys::fs::read_regular;
use tokio::task::spawn_blocking;

use crate::diff::path_list;
use crate::ignored::list_files;
use crate::output::{fields, path_of};
use crate::repository::Repository;
use crate::runner::Git;
use crate::snapshot::IsDenied;
use crate::worktrees::Populated;

const NAME: &str = ".worktreeinclude";
const MAX_BYTES: usize = 256 << 10;

impl Git {
    /// Copies the included files of the checkout at `source`, except those that are denied.
    pub(crate) async fn copy_included(
        &self,
        source: &Path,
        is_denied: IsDenied<'_>,
        populated: &mut Populated,
    ) -> Result<()> {
        let Some(checkout) = Repository::at(&self.home, source) else { return Ok(()) };
        let Some(patterns) = read_regular(&source.join(NAME), MAX_BYTES)? else { return Ok(()) };
        let has_only_returns = patterns.contains(&b'\r') && !patterns.contains(&b'\n');
        if patterns.contains(&0) || has_only_returns {
            populated
                .warnings
                .push(format!("Nothing was copied for {NAME}, which has to be saved as UTF-8, with LF or CRLF line ends."));
            return Ok(());
        }
        let git = self.open_other(&checkout).await?;
        let matching = git
            .output(
                &["ls-files", "-z", "--others", "--ignored", &format!("--exclude-from={NAME}")],
                &[],
            )
            .await?;
        // git lists a repository as a folder.
        let matching = path_list(fields(&matching).filter(|it| !it.ends_with(b"/")).map(path_of));
        let finished =
            git.finish(&["check-ignore", "-z", "--stdin"], &matching, usize::MAX).await?;
        let ignored =
            if finished.code == Some(1) { Vec::new() } else { finished.success("check-ignore")? };

        let (denied, files): (Vec<_>, Vec<_>) =
            fields(&ignored).map(path_of).partition(|it| is_denied(&source.join(it)));
        if !denied.is_empty() {
            let names = list_files(denied.iter().map(PathBuf::as_path));
            populated.warnings.push(format!("These were not copied, because the asker's settings forbid it to read them: {names}."));
        }
        populated.copied = files.len();
        let (source, root) = (source.to_owned(), self.repository.top.clone());
        let copy_one = move |file: &PathBuf| {
            copy(&source, &root, file).with_context(|| file.display().to_string())
        };
        spawn_blocking(move || files.iter().try_for_each(copy_one)).await?
    }
}

/// Copies one file or link, unless the commit has something at its path. A link in the commit is
/// never followed, since it could lead anywhere.
fn copy(source: &Path, root: &Path, file: &Path) -> io::Result<()> {
    let is_taken = |path: &Path| {
        root.join(path).symlink_metadata().is_ok_and(|it| path == file || !it.is_dir())
    };
    if file.ancestors().any(is_taken) {
        return Ok(());
    }
    let (from, to) = (source.join(file), root.join(file));
    to.parent().map(fs::create_dir_all).transpose()?;
    match from.symlink_metadata()? {
        found if found.is_symlink() => symlink(fs::read_link(from)?, to),
        found if found.is_file() => fs::copy(from, to).map(drop),
        _ => Ok(()),
    }
}
