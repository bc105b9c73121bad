//! Recado's folder on a machine, and what lies where in it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, path};

use anyhow::{Context, Result};

/// Names the folder. Every session inherits it.
pub const HOME_VARIABLE: &str = "RECADO_HOME";
/// Set in every session that Recado starts. It can deny the operator's commands, and proves nothing.
pub const SESSION_VARIABLE: &str = "RECADO_SESSION";

/// `$RECADO_HOME`, by default `~/.recado`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// The folder that this process's environment names. It need not exist.
    pub fn from_env() -> Result<Self> {
        let named = env::var_os(HOME_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = named
            .or_else(|| env::home_dir().map(|home| home.join(".recado")))
            .context("there is no home folder; set RECADO_HOME to a folder for Recado's state")?;
        Ok(Self(path::absolute(path)?))
    }

    /// The folder at an absolute path.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Makes the folder, for this user alone, unless it is there.
    pub fn create(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).with_context(|| {
            format!(
                "cannot make {}; set RECADO_HOME to a folder that you can write",
                self.0.display()
            )
        })
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Where shims, hooks and `send` reach the guest.
    pub fn guest_socket(&self) -> PathBuf {
        self.0.join("guest.sock")
    }

    /// Locked by the running guest, and holds its process id.
    pub fn guest_lock(&self) -> PathBuf {
        self.0.join("guest.lock")
    }

    /// Touched by a hook that waited for the guest in vain, so that later ones do not.
    pub fn guest_missed(&self) -> PathBuf {
        self.0.join("guest.missed")
    }

    /// There once the folder has served a host on another machine, and holds that host's address.
    /// No host of its own is started in it then.
    pub fn host_elsewhere(&self) -> PathBuf {
        self.0.join("host.elsewhere")
    }

    /// What the guest remembers of its sessions.
    pub fn roster(&self) -> PathBuf {
        self.0.join("roster")
    }

    /// The socket of Recado's own tmux server.
    pub fn tmux_socket(&self) -> PathBuf {
        self.0.join("tmux.sock")
    }

    /// Where files and long texts land.
    pub fn inbox(&self) -> PathBuf {
        self.0.join("inbox")
    }

    /// Where the host keeps the files of held messages, and of those for other hosts.
    pub fn spool(&self) -> PathBuf {
        self.0.join("spool")
    }

    /// Where delegates' worktrees and new folders are made.
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    /// Where the local guest reaches the host.
    pub fn local_socket(&self) -> PathBuf {
        self.0.join("local.sock")
    }

    /// Where the operator's commands reach the host.
    pub fn operator_socket(&self) -> PathBuf {
        self.0.join("host.sock")
    }

    /// Where `recado link` brings another host's connection to the host.
    pub fn link_socket(&self) -> PathBuf {
        self.0.join("link.sock")
    }

    /// Locked by the running host, and holds its process id.
    pub fn host_lock(&self) -> PathBuf {
        self.0.join("host.lock")
    }

    /// There from the operator's `stop` until the host next starts.
    pub fn stop_marker(&self) -> PathBuf {
        self.0.join("stopped")
    }

    /// The host's SQLite database.
    pub fn store(&self) -> PathBuf {
        self.0.join("recado.db")
    }

    /// What `recado install` has done to agents' own settings. Not there if it has done nothing.
    pub fn installs(&self) -> PathBuf {
        self.0.join("installs")
    }

    /// The operator's settings.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }
}
