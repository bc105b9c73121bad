//! Reading a settings file, and replacing it so that its agent never sees half of one.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// As many links as Linux follows.
const LINKS: usize = 40;

/// The file's text, or `None` if there is no file.
pub fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read?)),
    }
}

pub fn is_read_only(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|it| it.permissions().readonly())
}

/// Replaces the file or removes it. A link to it stays one, and it keeps its mode and owner. A
/// new file is for this user alone.
pub fn write(file: &Path, text: Option<&str>) -> Result<()> {
    let target = &resolve(file);
    let replace = || {
        let Some(text) = text else { return fs::remove_file(target) };
        let folder = target.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(target) {
            // Only root can give a file away, and only root has need to.
            let _ = fchown(draft.as_file(), Some(old.uid()), Some(old.gid()));
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(target).map(drop).map_err(|failure| failure.error)
    };
    replace().with_context(|| format!("cannot write {}", target.display()))
}

/// The folders that writing this file would make, innermost first.
pub fn missing_folders(file: &Path) -> Vec<PathBuf> {
    resolve(file).ancestors().skip(1).take_while(|it| !it.exists()).map(Into::into).collect()
}

pub fn remove_if_empty(folders: &[PathBuf]) {
    folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
}

/// Where the links at `file` lead, whether or not anything is there.
fn resolve(file: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(file.into()), follow).take(LINKS).last().unwrap_or_default()
}
