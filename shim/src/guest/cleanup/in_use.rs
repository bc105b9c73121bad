//! Checks that nothing works in a folder before it is removed.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use recado_sys::process::find_working_in;

use crate::guest::sessions::folder::from_home;

/// Fails if one of the sessions `in_use`, or any process, works in `folder`, whose path must be canonical.
pub fn check_unused(in_use: &[(String, PathBuf)], folder: &Path) -> Result<()> {
    let is_inside = |path: &Path| {
        let path = from_home(path);
        path.canonicalize().unwrap_or(path).starts_with(folder)
    };
    if let Some((name, _)) = in_use.iter().find(|(_, path)| is_inside(path)) {
        bail!("{name} works in it");
    }
    // This finds a shell of the operator's, an agent that is exiting, or one that was just
    // resumed.
    match find_working_in(folder) {
        Some(status) => bail!("process {} ({}) runs in it", status.process.pid, status.name),
        None => Ok(()),
    }
}
