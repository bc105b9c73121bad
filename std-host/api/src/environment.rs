//! What a new session takes from the process that asks for it: its variables and its folder.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_profile::utf8_variables;
use serde::{Deserialize, Serialize};

use crate::LOCAL;
use crate::request::Run;

/// What a launch on the local machine may take from the shell that asked. It is never stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shell {
    pub env: Vec<(String, String)>,
    /// Whether the shell's credentials replace those that the session had.
    pub new_credentials: bool,
}

impl Shell {
    /// The environment of this process.
    pub fn current() -> Self {
        Self { env: environment(), new_credentials: false }
    }
}

impl Run {
    /// Whether the session is to run on the local machine.
    pub fn is_local(&self) -> bool {
        self.machine.as_ref().is_none_or(|name| name.trim().eq_ignore_ascii_case(LOCAL))
    }

    /// For a local session, resolves the folder and adds this process's environment.
    pub fn with_local_context(mut self) -> Result<Self> {
        if self.is_local() {
            self.folder = Some(working_folder(self.folder.as_deref().unwrap_or(Path::new(".")))?);
            self.env = environment();
        }
        Ok(self)
    }
}

/// Checks that a session can work in a folder on this machine, and returns its absolute path.
pub fn working_folder(path: &Path) -> Result<PathBuf> {
    let shown = path.display();
    let folder = path.canonicalize().with_context(|| format!("cannot work in {shown}"))?;
    ensure!(folder.is_dir(), "cannot work in {shown}: it is not a folder");
    ensure!(folder.to_str().is_some(), "cannot work in {shown}: its path is not UTF-8");
    Ok(folder)
}

/// This process's variables, without those that are not valid UTF-8.
pub fn environment() -> Vec<(String, String)> {
    utf8_variables(env::vars_os()).into_iter().collect()
}
