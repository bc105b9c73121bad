//! What a new session takes from the process that asks for it.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_shim::guest::as_text;

use super::{Run, Shell};
use crate::settings::LOCAL;

impl Run {
    pub fn is_local(&self) -> bool {
        self.machine.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(LOCAL))
    }

    /// Gives a local session this process's environment, and a folder that is known to exist.
    pub fn placed(mut self) -> Result<Self> {
        if self.is_local() {
            self.folder = Some(folder(self.folder.as_deref().unwrap_or(Path::new(".")))?);
            self.env = environment();
        }
        Ok(self)
    }
}

impl Shell {
    /// That of this process.
    pub fn own() -> Self {
        Self { env: environment(), new_credentials: false }
    }
}

/// The absolute path of a folder on this machine that a session is to work in.
pub fn folder(typed: &Path) -> Result<PathBuf> {
    let shown = typed.display();
    let folder = typed.canonicalize().with_context(|| format!("cannot work in {shown}"))?;
    ensure!(folder.is_dir(), "cannot work in {shown}: it is not a folder");
    ensure!(folder.to_str().is_some(), "cannot work in {shown}: its path is not UTF-8");
    Ok(folder)
}

/// This process's variables, as far as they are text.
pub fn environment() -> Vec<(String, String)> {
    as_text(env::vars_os()).into_iter().collect()
}
