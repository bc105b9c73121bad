//! Reads a settings file, and replaces it atomically so that no reader sees half of one.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_sys::MAX_LINKS;
use tempfile::NamedTempFile;

/// Returns the file's text, or `None` if it does not exist.
pub fn read(file: &Path) -> Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read?)),
    }
}

/// Whether the file exists and has no write permission.
pub fn is_read_only(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|it| it.permissions().readonly())
}

/// Replaces the file, or removes it if `text` is `None`. Symbolic links are followed, and the mode
/// and owner are kept. A new file is private to this user.
pub fn write(file: &Path, text: Option<&str>) -> Result<()> {
    let target = &resolve(file);
    let replace = || {
        let Some(text) = text else { return fs::remove_file(target) };
        let folder = target.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let mut temporary = NamedTempFile::new_in(folder)?;
        temporary.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(target) {
            // Only root can change the owner, and only root needs to, so failure is ignored.
            let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.as_file().sync_all()?;
        temporary.persist(target).map(drop).map_err(|failure| failure.error)
    };
    replace().with_context(|| format!("cannot write {}", target.display()))
}

/// Returns the folders that writing this file would create, innermost first.
pub fn missing_folders(file: &Path) -> Vec<PathBuf> {
    resolve(file).ancestors().skip(1).take_while(|it| !it.exists()).map(Into::into).collect()
}

/// Removes those of the folders that are empty, in order.
pub fn remove_if_empty(folders: &[PathBuf]) {
    folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
}

/// Follows symbolic links. Unlike `canonicalize`, this works when the target does not exist.
fn resolve(file: &Path) -> PathBuf {
    let follow = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(file.into()), follow).take(MAX_LINKS).last().unwrap_or_default()
}
