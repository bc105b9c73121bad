//! The Recado folder of a machine, and the paths inside it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::{env, process};

use anyhow::{Context, Result, ensure};
use recado_core::{MessageId, SessionId};
use recado_sys::fs::sync_each;
use recado_sys::process::{effective_user, variable_of, working_folder_of};

/// The permission bits for the group and for other users.
const GROUP_AND_OTHER: u32 = 0o077;
/// The sticky bit, which marks a folder that many users share, such as `/tmp`.
const STICKY: u32 = 0o1000;

/// The environment variable that names the Recado folder. Every session inherits it.
pub const HOME_VARIABLE: &str = "RECADO_HOME";
/// The environment variable that Recado sets in every session it starts. It can deny a process the
/// operator's commands, but never proves an identity.
pub const SESSION_VARIABLE: &str = "RECADO_SESSION";

/// The Recado folder: `$RECADO_HOME`, by default `~/.recado`.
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
        let named = variable_of(pid, HOME_VARIABLE).filter(|path| !path.is_empty());
        let default = || Some(Self::of_user(variable_of(pid, "HOME")?.as_ref()).0);
        let path = named.map(PathBuf::from).or_else(default)?;
        Some(Self(working_folder_of(pid).ok()?.join(path)))
    }

    /// The default Recado folder of the user whose home folder is `home`.
    pub fn of_user(home: &Path) -> Self {
        Self(home.join(".recado"))
    }

    /// The folder at an absolute path.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Creates the folder if needed, and removes other users' access to it and to its entries.
    pub fn create(&self) -> Result<()> {
        let path = self.0.display();
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0).with_context(|| {
            format!("cannot make {path}; set RECADO_HOME to a folder that you can write")
        })?;
        self.check_can_be_private()?;
        make_private(&self.0).with_context(|| {
            format!("cannot close {path} to other users; set RECADO_HOME to a folder on a file system that keeps modes")
        })?;
        // This does not recurse, because received files and worktrees keep their own modes. Unknown
        // folders and sockets are skipped: the operator may have made them for a container that
        // runs as another user.
        let folders = [
            self.roster(),
            self.repositories(),
            self.inbox(),
            self.spool(),
            self.work(),
            self.installs(),
            self.plugins(),
            self.scanner(),
            self.last_good_settings(),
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
                // A failure is harmless, because the folder's own mode protects the entry.
                let _ = make_private(&path);
            }
        }
        Ok(())
    }

    /// Fails if the folder belongs to another user, or is shared between users.
    pub fn check_can_be_private(&self) -> Result<()> {
        let path = self.0.display();
        let folder = fs::metadata(&self.0).with_context(|| format!("cannot read {path}"))?;
        let advice = "set RECADO_HOME to a folder of your own";
        let is_own = folder.uid() == effective_user();
        ensure!(is_own, "{path} is another user's, who could read your messages; {advice}");
        let is_shared = folder.mode() & STICKY != 0 && folder.mode() & GROUP_AND_OTHER != 0;
        ensure!(!is_shared, "{path} is shared between users; {advice}");
        Ok(())
    }

    /// The path of the folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The socket on which shims, hooks and `send` reach the guest.
    pub fn guest_socket(&self) -> PathBuf {
        self.0.join("guest.sock")
    }

    /// The lock file of the running guest, which holds its process id.
    pub fn guest_lock(&self) -> PathBuf {
        self.0.join("guest.lock")
    }

    /// A hook touches this file after it times out waiting for the guest, so that later hooks do
    /// not wait.
    pub fn guest_missed_marker(&self) -> PathBuf {
        self.0.join("guest.missed")
    }

    /// This file exists once the folder has served a host on another machine, and holds that host's
    /// address. No local host is started in such a folder.
    pub fn remote_host_marker(&self) -> PathBuf {
        self.0.join("host.elsewhere")
    }

    /// The folder in which the guest keeps its session records.
    pub fn roster(&self) -> PathBuf {
        self.0.join("roster")
    }

    /// The record of the worktree that was made for a session. It is removed with the worktree.
    pub fn worktree_record(&self, session: SessionId) -> PathBuf {
        self.roster().join(format!("{session}.worktree"))
    }

    /// The folder of records about the branches that were made for sessions.
    pub fn branch_records(&self) -> PathBuf {
        self.roster().join("branches")
    }

    /// The manifest of the files that Recado added to a session's worktree, apart from git's.
    pub fn worktree_manifest(&self, session: SessionId) -> PathBuf {
        self.roster().join(format!("manifests/{session}.worktree"))
    }

    /// The manifest of the files that were received with a message.
    pub fn inbox_manifest(&self, message: MessageId) -> PathBuf {
        self.roster().join(format!("manifests/{message}.inbox"))
    }

    /// The folder of records about repositories that git was run in, or that the operator works in.
    pub fn repositories(&self) -> PathBuf {
        self.0.join("repositories")
    }

    /// The socket of Recado's own tmux server.
    pub fn tmux_socket(&self) -> PathBuf {
        self.0.join("tmux.sock")
    }

    /// The folder that holds received files and long message texts.
    pub fn inbox(&self) -> PathBuf {
        self.0.join("inbox")
    }

    /// One session's folder in the inbox.
    pub fn inbox_of(&self, session: SessionId) -> PathBuf {
        self.inbox().join(session.to_string())
    }

    /// The folder in which the host keeps the files of held messages, and of messages for other
    /// hosts.
    pub fn spool(&self) -> PathBuf {
        self.0.join("spool")
    }

    /// The folder in which delegates' worktrees and fresh folders are made.
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    /// The folder in which landings are checked out for their checks.
    pub fn checks(&self) -> PathBuf {
        self.work().join("checks")
    }

    /// The folder for git packs on their way to or from another machine, and for temporary indexes.
    /// A new guest empties it.
    pub fn git_temporaries(&self) -> PathBuf {
        self.repositories().join("temporary")
    }

    /// The file of the git pack with this number.
    pub fn pack(&self, number: u64) -> PathBuf {
        self.git_temporaries().join(format!("{number:016x}.pack"))
    }

    /// The socket on which the local guest reaches the host.
    pub fn local_socket(&self) -> PathBuf {
        self.0.join("local.sock")
    }

    /// The socket on which the operator's commands reach the host.
    pub fn operator_socket(&self) -> PathBuf {
        self.0.join("host.sock")
    }

    /// The socket to which `recado link` forwards another host's connection.
    pub fn link_socket(&self) -> PathBuf {
        self.0.join("link.sock")
    }

    /// The lock file of the running host, which holds its process id.
    pub fn host_lock(&self) -> PathBuf {
        self.0.join("host.lock")
    }

    /// This file exists from the operator's `stop` until the host next starts.
    pub fn stop_marker(&self) -> PathBuf {
        self.0.join("stopped")
    }

    /// The host's SQLite database.
    pub fn store(&self) -> PathBuf {
        self.0.join("recado.db")
    }

    /// The folder that records what `recado install` changed in agents' settings. It does not exist
    /// if nothing was changed.
    pub fn installs(&self) -> PathBuf {
        self.0.join("installs")
    }

    /// The folder that holds the model and the runtime of screening's second stage.
    pub fn scanner(&self) -> PathBuf {
        self.0.join("scanner")
    }

    /// The folder in which the host keeps a copy of the last valid settings.
    pub fn last_good_settings(&self) -> PathBuf {
        self.0.join("last-good")
    }

    /// The operator's settings file.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// The folder with a folder for each agent's plugin.
    pub fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }
}

/// Removes all group and other permissions from a file or folder.
pub fn make_private(path: &Path) -> io::Result<()> {
    let mode = fs::metadata(path)?.mode();
    if mode & GROUP_AND_OTHER == 0 {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode & !GROUP_AND_OTHER))?;
    // Some file systems accept a new mode and keep the old one.
    match fs::metadata(path)?.mode() & GROUP_AND_OTHER {
        0 => Ok(()),
        _ => Err(io::Error::other("its mode does not change")),
    }
}

/// Creates a folder and its missing parents, accessible only to this user.
pub fn make_folder(path: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot make {}", path.display()))
}

/// Like [`File::create`], but a new file is accessible only to this user.
pub fn create_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Atomically and durably replaces a private file by renaming a temporary one over it, so concurrent
/// writers are safe.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |mut file| file.write_all(bytes).and_then(|()| file.sync_data()))?;
    sync_each(path.parent())
}

/// Like [`replace_file`], but a power cut may lose or empty the file. It is for files that describe
/// running processes, or that are written again before they are needed.
pub fn replace_file_unsynced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |mut file| file.write_all(bytes))
}

fn replace_with(path: &Path, write: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    let temporary = path.with_added_extension(format!("{}.new", process::id()));
    let written = write(create_file(&temporary)?).and_then(|()| fs::rename(&temporary, path));
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
