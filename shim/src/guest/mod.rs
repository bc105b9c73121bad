//! The guest: one process on each machine, which serves its shims and manages tmux, git and files.
//!
//! The guest makes no decisions about who may do what. It reports who is calling and what each
//! agent is doing, and carries out the host's orders. It runs on one thread, and yields only at
//! `await`.
//!
//! Each module imports only those below it:
//!
//! | module | job |
//! |---|---|
//! | `link` | the connections to the host and from shims, commands and hooks |
//! | `identity` | which session a calling process belongs to |
//! | `cleanup` | removing archived delegates' folders and old messages' files |
//! | `work` | reviewing, committing and landing the branches that were made for sessions |
//! | `sessions` | starting, watching and ending agents |
//! | `driver` | one interface for watching, waking and answering an agent |
//! | `state` | a session's record and presence, and the queues that report them |

mod cleanup;
mod driver;
mod identity;
mod link;
mod sessions;
mod state;
mod work;

use std::fs;
use std::rc::Rc;

use anyhow::{Context, Result};
use recado_ipc::Endpoint;
use recado_ipc::home::{self, Home};
use recado_ipc::lock::Lock;
use recado_sys::process::{ProcessMark, raise_open_file_limit};
use tokio::net::UnixListener;
use tokio::task::{LocalSet, spawn_local};

use self::cleanup::staging;
use self::link::{host, listener};
use self::sessions::context::Guest;
use self::sessions::{launch, project_watch, viewers};

pub(crate) use self::sessions::spec::enter;

/// Serves this machine until the Recado folder is removed. Fails if another guest is already
/// running.
pub async fn run(home: Home, endpoint: Endpoint) -> Result<()> {
    home.create()?;
    let lock = lock(&home)?;
    // A delegate may have started this guest, but the guest serves every session.
    ProcessMark::clear();
    if endpoint != Endpoint::Unix(home.local_socket())
        && let Err(error) =
            home::replace_file(&home.remote_host_marker(), endpoint.to_string().as_bytes())
    {
        tracing::warn!("cannot record the host's address: {error}");
    }
    raise_open_file_limit(2 * listener::CONNECTIONS as u64);
    let guest = Rc::new(Guest::new(home, lock, endpoint.clone())?);

    let socket = guest.home.guest_socket();
    let _ = fs::remove_file(&socket);
    let socket_listener = UnixListener::bind(&socket).with_context(|| {
        format!(
            "cannot listen at {}; set RECADO_HOME to a short path that you can write",
            socket.display()
        )
    })?;
    home::make_private(&socket).context("cannot close the guest's socket to other users")?;

    let serve = async {
        staging::remove_partial(&guest.home.inbox());
        recado_transfer::remove(&guest.home.git_temporaries());
        launch::recover(&guest).await;
        let shared = guest.clone();
        spawn_local(async move { work::checks::remove_abandoned(&shared).await });
        // As a spawned task, it is scheduled with the links' tasks, without an extra poll of the
        // kernel in between.
        let shared = guest.clone();
        let uplink = spawn_local(async move { host::stay_connected(&shared, &endpoint).await });
        tokio::select! {
            result = uplink => result?,
            never = listener::listen(&guest, socket_listener) => match never {},
            never = project_watch::run(&guest) => match never {},
            never = viewers::run(&guest) => match never {},
        }
    };
    LocalSet::new().run_until(serve).await
}

/// Takes the folder's guest lock.
fn lock(home: &Home) -> Result<Lock> {
    let path = home.guest_lock();
    Lock::try_acquire(&path)?.with_context(|| {
        let pid = fs::read_to_string(&path).unwrap_or_default();
        let (folder, pid) = (home.path().display(), pid.trim());
        format!("a guest already serves {folder} (process {pid}); one is enough")
    })
}
