//! A session's project settings files, which the guest fetches and the host reads.

use std::convert::Infallible;
use std::future;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use recado_core::limits::PROJECT_FILES;
use recado_core::wire::ProjectFile;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use super::Guest;
use crate::git::Repository;
use crate::home::Home;
use crate::saves::{self, Contents, Saves};

/// The file's name.
const NAME: &str = ".recado.toml";
/// Far more than its handful of keys need, and little enough to send for every session at once.
pub const BYTES: usize = 16 * 1024;

/// What the file held when it was read.
#[derive(Clone, PartialEq)]
pub struct Project(Result<Option<Vec<u8>>, String>);

/// The files that can cover one folder, the outermost first.
pub struct ProjectFiles(Vec<(PathBuf, Project)>);

impl ProjectFiles {
    /// Reads the files in `folder` and above it, and for a worktree those of the main checkout.
    pub fn of(home: &Home, folder: &Path) -> Self {
        let repository = Repository::find(home, folder);
        let top = repository.as_ref().map_or(folder, |it| &it.top);
        let main = repository.as_ref().and_then(Repository::main_checkout).unwrap_or(top.into());
        let in_main = main.join(folder.strip_prefix(top).unwrap_or(Path::new("")));
        let mut files: Vec<(PathBuf, Project)> = Vec::new();
        for (top, folder) in [(top, folder), (&main, &in_main)] {
            for above in folder.ancestors() {
                let (path, is_inside) = (above.join(NAME), above.starts_with(top));
                let project = Project::new(read(&path));
                // Above the project, a file that is made later is not waited for.
                if (is_inside || project.exists()) && files.iter().all(|it| it.0 != path) {
                    files.push((path, project));
                }
            }
        }
        files.sort_by_key(|(path, _)| path.components().count());
        Self(files)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.0.iter().map(|(path, _)| path.clone()).collect()
    }

    /// Takes what a file holds now. `true` if it is one of these, and has changed.
    pub fn replace(&mut self, path: &Path, project: &Project) -> bool {
        let changed = self.0.iter_mut().find(|(own, before)| own == path && before != project);
        changed.map(|(_, own)| own.clone_from(project)).is_some()
    }

    /// The outermost of those that exist, so that no file in a subfolder can push one out.
    pub fn on_wire(&self) -> [ProjectFile<'_>; PROJECT_FILES] {
        let mut existing = self.0.iter().map(|(_, project)| project).filter(|it| it.exists());
        std::array::from_fn(|_| existing.next().map_or(ProjectFile::Absent, Project::on_wire))
    }
}

impl Project {
    fn exists(&self) -> bool {
        self.0 != Ok(None)
    }

    fn new(contents: Contents) -> Self {
        Self(contents.map_err(|error| error.to_string()))
    }

    fn on_wire(&self) -> ProjectFile<'_> {
        match &self.0 {
            Ok(None) => ProjectFile::Absent,
            Ok(Some(bytes)) => ProjectFile::Present(bytes),
            Err(cause) => ProjectFile::Unreadable(cause),
        }
    }
}

/// Gives each running session its files anew whenever one is saved.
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
            saves
                .get_mut()
                .watch(guest.sessions().iter().flat_map(|it| it.project_paths()).collect());
        }
        for (path, contents) in saves.get_mut().take(read)? {
            let project = Project::new(contents);
            for session in guest.sessions().iter().filter(|session| session.is_running()) {
                // A file that has gone may only have moved with its folder.
                if session.project_paths().contains(&path) {
                    guest.follow_folder(session);
                }
                session.set_project(&path, &project);
            }
        }
    }
}

fn read(path: &Path) -> Contents {
    saves::read_regular(path, BYTES)
}
