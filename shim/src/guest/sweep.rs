//! This machine's part of `recado gc`: removing the folders that were made for archived delegates,
//! and the files of old messages.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use recado_core::wire::GuestToHost;
use recado_core::{MessageId, SessionId};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_local;

use super::folder::from_home;
use super::{Guest, environment, received};
use crate::git::Worktree;
use crate::os;

/// The JSON of [`HostToGuest::Sweep`](recado_core::wire::HostToGuest::Sweep).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sweep {
    /// The archived delegates whose folders may go, newest first.
    pub sessions: Vec<SessionId>,
    /// Each unarchived session's name, and the folder that it works in or is to start from.
    pub in_use: Vec<(String, PathBuf)>,
    /// The messages whose files may go, each with its recipient.
    pub messages: Vec<(MessageId, SessionId)>,
    /// Whether to remove nothing, and only say what would go.
    pub dry_run: bool,
}

/// What became of one folder. [`GuestToHost::Swept`] holds a list of these.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Swept {
    /// The delegate that it was made for, or the session that received it.
    pub session: SessionId,
    /// The message that it came with, if it was received. It may then be a single file.
    pub message: Option<MessageId>,
    /// Where it is, or was.
    pub folder: PathBuf,
    /// Its branch, if it is a worktree.
    pub branch: Option<String>,
    /// Why it is still there, if it is.
    pub kept: Option<String>,
}

/// Carries out a sweep after any that is under way, and answers it.
pub fn order(guest: &Rc<Guest>, token: u64, json: &str) {
    let sweep: Sweep = serde_json::from_str(json).unwrap_or_else(|error| {
        tracing::error!("cannot read the host's sweep: {error}");
        Sweep::default()
    });
    let (guest, link) = (guest.clone(), guest.uplink.current());
    spawn_local(async move {
        let _turn = guest.sweeping.lock().await;
        // Once the link is lost, nobody would hear what was removed.
        let Some(link) = link else { return };
        let mut swept = Vec::new();
        for &session in sweep.sessions.iter().take_while(|_| !link.is_closed()) {
            swept.extend(sweep.one(&guest, session).await);
        }
        for &(message, session) in sweep.messages.iter().take_while(|_| !link.is_closed()) {
            for (folder, outcome) in received::remove(&guest, &sweep, session, message).await {
                let kept = outcome.err().map(|reason| format!("{reason:#}"));
                swept.push(Swept { session, message: Some(message), folder, branch: None, kept });
            }
        }
        let json = serde_json::to_string(&swept).unwrap_or_default();
        if let Err(error) = link.send(&GuestToHost::Swept(token, &json)) {
            tracing::error!("cannot tell the host what was swept: {error}");
        }
    });
}

impl Sweep {
    /// `None` if nothing was made for this session, or nothing of it is left.
    async fn one(&self, guest: &Guest, session: SessionId) -> Option<Swept> {
        let (folder, branch, outcome) = match Worktree::of(&guest.home, session) {
            Some(worktree) => {
                let variables = environment::as_os(&environment::own(&guest.settings().agents));
                let unused = || self.check_unused(&worktree.root);
                let manifest = guest.home.worktree_manifest(session);
                let outcome =
                    worktree.remove(&guest.home, &variables, &manifest, self.dry_run, unused).await;
                if outcome.is_ok() && !self.dry_run {
                    let _ = fs::remove_file(manifest);
                    let _ = fs::remove_file(guest.home.worktree_record(session));
                }
                (worktree.root, Some(worktree.branch), outcome)
            }
            None => {
                let folder = guest.home.work().join(session.to_string()).canonicalize().ok()?;
                let outcome =
                    self.check_unused(&folder).and_then(|()| remove_empty(&folder, self.dry_run));
                (folder, None, outcome)
            }
        };
        let kept = outcome.err().map(|reason| format!("{reason:#}"));
        Some(Swept { session, message: None, folder, branch, kept })
    }

    /// Fails if a session or a process works in `folder`, whose path has no link in it.
    pub(super) fn check_unused(&self, folder: &Path) -> Result<()> {
        let is_inside = |path: &Path| {
            let path = from_home(path);
            path.canonicalize().unwrap_or(path).starts_with(folder)
        };
        if let Some((name, _)) = self.in_use.iter().find(|(_, path)| is_inside(path)) {
            bail!("{name} works in it");
        }
        // A shell of the operator's, an agent on its way out, or one that was resumed just now.
        match os::working_in(folder) {
            Some(status) => bail!("process {} ({}) runs in it", status.process.pid, status.name),
            None => Ok(()),
        }
    }
}

fn remove_empty(folder: &Path, dry_run: bool) -> Result<()> {
    ensure!(fs::read_dir(folder)?.next().is_none(), "it holds files, and is no worktree");
    if !dry_run {
        fs::remove_dir(folder)?;
    }
    Ok(())
}
