//! Recado's folder on a machine, and what lies where in it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, path, process};

use anyhow::{Context, Result, ensure};
use recado_core::{MessageId, SessionId};

use crate::os;

/// The bits of a mode that let in the group and other users.
const OPEN: u32 = 0o077;
/// The bit that marks a folder which many users share, as `/tmp` is.
const STICKY: u32 = 0o1000;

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
            .or_else(|| env::home_dir().map(|home| Self::of_user(&home).0))
            .context("there is no home folder; set RECADO_HOME to a folder for Recado's state")?;
        Ok(Self(path::absolute(path)?))
    }

    /// The folder that another process's environment names.
    pub fn of_process(pid: u32) -> Option<Self> {
        let named = os::variable(pid, HOME_VARIABLE).filter(|path| !path.is_empty());
        let default = || Some(Self::of_user(os::variable(pid, "HOME")?.as_ref()).0);
        let path = named.map(PathBuf::from).or_else(default)?;
        Some(Self(os::folder(pid).ok()?.join(path)))
    }

    /// The default folder of the user with this home folder.
    pub fn of_user(home: &Path) -> Self {
        Self(home.join(".recado"))
    }

    /// The folder at an absolute path.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Makes the folder unless it is there, and closes it and its entries to other users.
    pub fn create(&self) -> Result<()> {
        let path = self.0.display();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).with_context(|| {
            format!("cannot make {path}; set RECADO_HOME to a folder that you can write")
        })?;
        self.check_closable()?;
        tighten(&self.0).with_context(|| {
            format!("cannot close {path} to other users; set RECADO_HOME to a folder on a file system that keeps modes")
        })?;
        // Not deeper: received files and worktrees' files keep their modes. Other folders and
        // sockets may be the operator's, for a container whose user is somebody else.
        let folders = [
            self.roster(),
            self.repositories(),
            self.inbox(),
            self.spool(),
            self.work(),
            self.installs(),
            self.scanner(),
            self.last_good(),
        ];
        let sockets = [
            self.guest_socket(),
            self.tmux_socket(),
            self.local_socket(),
            self.operator_socket(),
            self.link_socket(),
        ];
        for entry in fs::read_dir(&self.0).with_context(|| format!("cannot read {path}"))?.flatten()
        {
            let (Ok(kind), path) = (entry.file_type(), entry.path()) else { continue };
            if kind.is_file()
                || !kind.is_symlink() && (folders.contains(&path) || sockets.contains(&path))
            {
                // The folder's own mode already covers an entry that cannot be changed.
                let _ = tighten(&path);
            }
        }
        Ok(())
    }

    /// Fails if the folder is not one that Recado can keep to this user.
    pub fn check_closable(&self) -> Result<()> {
        let path = self.0.display();
        let folder = fs::metadata(&self.0).with_context(|| format!("cannot read {path}"))?;
        let advice = "set RECADO_HOME to a folder of your own";
        let is_own = folder.uid() == rustix::process::geteuid().as_raw();
        ensure!(is_own, "{path} is another user's, who could read your messages; {advice}");
        let is_shared = folder.mode() & STICKY != 0 && folder.mode() & OPEN != 0;
        ensure!(!is_shared, "{path} is shared between users; {advice}");
        Ok(())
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

    /// Where the worktree that was made for a session is written down, until that is removed.
    pub fn worktree_record(&self, session: SessionId) -> PathBuf {
        self.roster().join(format!("{session}.worktree"))
    }

    /// The record of the files that Recado has put in that worktree, besides git's.
    pub fn worktree_manifest(&self, session: SessionId) -> PathBuf {
        self.roster().join(format!("manifests/{session}.worktree"))
    }

    /// The record of the files that have landed with a message.
    pub fn inbox_manifest(&self, message: MessageId) -> PathBuf {
        self.roster().join(format!("manifests/{message}.inbox"))
    }

    /// What is kept about each repository that git was run in, or that the operator works in.
    pub fn repositories(&self) -> PathBuf {
        self.0.join("repositories")
    }

    /// The socket of Recado's own tmux server.
    pub fn tmux_socket(&self) -> PathBuf {
        self.0.join("tmux.sock")
    }

    /// Where files and long texts land.
    pub fn inbox(&self) -> PathBuf {
        self.0.join("inbox")
    }

    /// Where those for one session do.
    pub fn inbox_of(&self, session: SessionId) -> PathBuf {
        self.inbox().join(session.to_string())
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

    /// Where the model and the runtime of screening's second stage are installed.
    pub fn scanner(&self) -> PathBuf {
        self.0.join("scanner")
    }

    /// Where the host keeps a copy of the last settings that it could read.
    pub fn last_good(&self) -> PathBuf {
        self.0.join("last-good")
    }

    /// The operator's settings.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }
}

/// Takes from a file or folder every permission but its owner's.
pub fn tighten(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.mode();
    if mode & OPEN == 0 {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode & !OPEN))?;
    // Some file systems accept a new mode and keep the old one.
    match fs::metadata(path)?.mode() & OPEN {
        0 => Ok(()),
        _ => Err(io::Error::other("its mode does not change")),
    }
}

/// Makes a folder and those above it, for this user alone, unless it is there.
pub fn make_folder(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot make {}", path.display()))
}

/// As [`File::create`], but a new file is this user's alone.
pub fn create_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Replaces a private file in one step, whichever other process does so at the same time.
/// Nothing is synced, so a power cut may lose the change.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.new", process::id()));
    let written = create_file(&draft)?.write_all(bytes).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
