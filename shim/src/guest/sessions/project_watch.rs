//! Watches the project settings files of every running session.

use std::convert::Infallible;
use std::time::Duration;
use std::{future, io};

use recado_sys::watch::FileWatcher;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::timeout;

use super::context::Guest;
use super::project::{NAME, ProjectContents, read};

/// Reports a running session's project files again whenever one is saved.
pub async fn run(guest: &Guest) -> Infallible {
    let Err(error) = follow(guest).await;
    tracing::error!("{NAME} cannot be watched, and is read only when a session starts: {error}");
    future::pending().await
}

async fn follow(guest: &Guest) -> io::Result<Infallible> {
    #[expect(deprecated, reason = "the watcher owns its descriptor, so it cannot be closed early")]
    let mut watcher = AsyncFd::with_interest(FileWatcher::new()?, Interest::READABLE)?;
    loop {
        let due = watcher.get_ref().next_due().unwrap_or(Duration::MAX);
        let sessions_changed = tokio::select! {
            () = guest.sessions_changed.notified() => true,
            ready = timeout(due, watcher.readable()) => {
                if let Ok(ready) = ready {
                    ready?.clear_ready();
                }
                false
            }
        };
        if sessions_changed {
            watcher
                .get_mut()
                .watch(guest.sessions().iter().flat_map(|it| it.project_paths()).collect());
        }
        for (path, contents) in watcher.get_mut().take_saved(read)? {
            let project = ProjectContents::new(contents);
            for session in guest.sessions().iter().filter(|session| session.is_running()) {
                // A missing file may only have moved with its folder.
                if session.project_paths().contains(&path) {
                    guest.follow_folder(session);
                }
                session.set_project(&path, &project);
            }
        }
    }
}
