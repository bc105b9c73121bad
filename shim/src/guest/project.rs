//! A session's project settings file, which the guest fetches and the host reads.

use std::convert::Infallible;
use std::fs::File;
use std::future;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use recado_core::wire::ProjectFile;
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use super::Guest;
use super::session::Session;
use crate::saves::{Contents, Saves};

/// The file's name in a session's folder.
const NAME: &str = ".recado.toml";
/// Far more than its handful of keys need, and little enough to send for every session at once.
pub const BYTES: usize = 16 * 1024;

/// What the file held when it was read.
#[derive(Clone, PartialEq)]
pub struct Project(Result<Option<Vec<u8>>, String>);

impl Project {
    /// Reads the file in `folder`.
    pub fn of(folder: &Path) -> Self {
        Self::new(read(&folder.join(NAME)))
    }

    fn new(contents: Contents) -> Self {
        Self(contents.map_err(|error| error.to_string()))
    }

    pub fn on_wire(&self) -> ProjectFile<'_> {
        match &self.0 {
            Ok(None) => ProjectFile::Absent,
            Ok(Some(bytes)) => ProjectFile::Present(bytes),
            Err(cause) => ProjectFile::Unreadable(cause),
        }
    }
}

/// Gives each running session its file anew whenever that is saved.
pub async fn watch(guest: &Guest) -> Infallible {
    let Err(error) = follow(guest).await;
    tracing::error!("{NAME} cannot be watched, and is read only when a session starts: {error}");
    future::pending().await
}

async fn follow(guest: &Guest) -> io::Result<Infallible> {
    #[expect(
        deprecated,
        reason = "its hazard is a descriptor that closes, and `Saves` keeps its own"
    )]
    let mut saves = AsyncFd::with_interest(Saves::new()?, Interest::READABLE)?;
    loop {
        let due = saves.get_ref().due().unwrap_or(Duration::MAX);
        let turnover = tokio::select! {
            () = guest.turnover.notified() => true,
            ready = timeout(due, saves.readable()) => {
                if let Ok(ready) = ready {
                    ready?.clear_ready();
                }
                false
            }
        };
        if turnover {
            saves.get_mut().watch(guest.sessions().iter().filter_map(|it| path_of(it)).collect());
        }
        for (path, contents) in saves.get_mut().take(read)? {
            let project = Project::new(contents);
            for session in guest.sessions().iter().filter(|it| path_of(it).as_ref() == Some(&path))
            {
                session.set_project(&project);
            }
        }
    }
}

/// The file of a session that runs.
fn path_of(session: &Session) -> Option<PathBuf> {
    let record = session.record();
    let folder = record.folder.as_ref().filter(|_| session.is_running())?;
    Some(Path::new(&folder.path).join(NAME))
}

fn read(path: &Path) -> Contents {
    // Opening a pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::NOENT) if path.is_symlink() => {
            return Err(io::Error::other("it is a link to nothing"));
        }
        Err(Errno::NOENT) => return Ok(None),
        file => File::from(file?),
    };
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if file.take(BYTES as u64 + 1).read_to_end(&mut bytes)? > BYTES {
        return Err(io::Error::other(format!("it is larger than {} KiB", BYTES / 1024)));
    }
    Ok(Some(bytes))
}
