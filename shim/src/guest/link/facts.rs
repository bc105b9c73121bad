//! The facts that the guest adds to a call, because the host cannot see them and a shim is not
//! trusted to report them.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use recado_core::{
    Access, Call, Context, Delegation, Group, NoWorktree, Recipient, Recipients, ResolvedFolder,
};
use recado_ipc::home::Home;
use recado_sys::fs::real_path;
use recado_sys::process::working_folder_of;

use crate::guest::sessions::context::Guest;
use crate::guest::sessions::folder::from_home;
use crate::guest::sessions::session::{Session, repository_of};
use crate::guest::sessions::spec::find_program;
use crate::guest::sessions::{access, environment};
use recado_git::{self as git, Repository, Source, WorktreeImpossible};

/// The facts for one call. Most calls need none.
#[derive(Default)]
pub struct CallFacts {
    /// For `list_peers`, the profiles whose program the caller does not have.
    missing: Option<String>,
    /// For a group send from under no session, `to` with the project of the sender's folder filled in.
    to: Option<String>,
    /// For a delivery, the state of the worker's checkout.
    checkout: Option<git::CheckoutStatus>,
    /// For a delegation, this and the following fields make up its [`Context`].
    access: Option<Access>,
    restricted: bool,
    folder: Option<Resolved>,
    no_worktree: Option<NoWorktree>,
}

/// An owned [`ResolvedFolder`].
struct Resolved {
    path: PathBuf,
    repository: Option<PathBuf>,
    own: bool,
}

impl CallFacts {
    pub async fn about(guest: &Guest, pid: u32, caller: Option<&Session>, call: &Call<'_>) -> Self {
        if let (None, Some(recipients)) = (caller, call.recipients()) {
            return Self { to: with_own_project(guest, pid, recipients), ..Self::default() };
        }
        if let (Some(session), Call::ListPeers { .. }) = (caller, call) {
            return Self { missing: missing_agents(guest, session), ..Self::default() };
        }
        let Some(session) = caller.filter(|_| call.kind().is_some()) else {
            return Self::default();
        };
        // Report a renamed folder before the call, because the call's paths are relative to that
        // folder.
        guest.follow_folder(session);
        let own = || Some(PathBuf::from(&session.record().folder.as_ref()?.path));
        match call {
            Call::Deliver { .. } => {
                let Some(own) = own() else { return Self::default() };
                let checkout = git::status(&guest.home, &own, &variables_of(session)).await;
                Self { checkout, ..Self::default() }
            }
            Call::Delegate(delegation) => {
                let folder = delegation
                    .folder
                    .zip(own())
                    .map(|(named, own)| resolve(&guest.home, named, &own));
                let no_worktree = match folder.as_ref().map(|it| it.path.clone()).or_else(own) {
                    Some(source) => {
                        why_no_worktree(&guest.home, session, delegation, &source).await
                    }
                    None => None,
                };
                Self {
                    access: matches!(session.record().mode.as_deref(), Some("plan" | "read-only"))
                        .then_some(Access::ReadOnly),
                    restricted: access::current(guest, session.id).is_none_or(|it| it.restricted),
                    folder,
                    no_worktree,
                    ..Self::default()
                }
            }
            _ => Self::default(),
        }
    }

    /// Overwrites what the shim put in the call with these facts. Only a lower access from the shim
    /// is kept.
    pub fn add_to<'a>(&'a self, mut call: Call<'a>) -> Call<'a> {
        match &mut call {
            Call::SendMessage { to, .. } => *to = self.to.as_deref().unwrap_or(to),
            Call::ListPeers { missing, .. } => *missing = self.missing.as_deref(),
            Call::Deliver { checkout, .. } => {
                *checkout = self.checkout.as_ref().map(git::CheckoutStatus::as_checkout)
            }
            Call::Delegate(delegation) => {
                let access = self.access.into_iter().chain(delegation.context.access).min();
                let folder = self.folder.as_ref().and_then(|Resolved { path, repository, own }| {
                    let repository = repository.as_deref().and_then(Path::to_str);
                    Some(ResolvedFolder { path: path.to_str()?, repository, own: *own })
                });
                delegation.context = Context {
                    access,
                    restricted: self.restricted,
                    folder,
                    no_worktree: self.no_worktree,
                };
            }
            _ => {}
        }
        call
    }
}

/// Rewrites `:project` as the project of a session that works where the process `pid` does.
fn with_own_project(guest: &Guest, pid: u32, recipients: Recipients<'_>) -> Option<String> {
    let own = repository_of(&guest.home, &working_folder_of(pid).ok()?);
    let session = guest.sessions().into_iter().filter(|it| it.is_running()).find(|session| {
        let folder = &session.record().folder;
        folder.as_ref().is_some_and(|it| repository_of(&guest.home, it.path.as_ref()) == own)
    })?;
    let item = |(text, recipient)| match recipient {
        Ok(Recipient::Group(Group::Project, None)) => format!("{text}:{},", session.id),
        _ => format!("{text},"),
    };
    Some(recipients.texts().zip(recipients.iter()).map(item).collect())
}

/// The profiles that a delegate of this session could not be started with, one on each line.
fn missing_agents(guest: &Guest, session: &Session) -> Option<String> {
    let variables = access::variables_of(session.record().process?);
    let (settings, folder) = (guest.settings(), session.record().folder.clone()?.path);
    let missing = settings.agents.iter().filter(|(_, profile)| {
        profile.fixed_program().is_some_and(|it| find_program(it, &folder, &variables).is_err())
    });
    Some(missing.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join("\n"))
}

fn variables_of(session: &Session) -> Vec<(OsString, OsString)> {
    environment::as_os(&session.record().process.map(access::variables_of).unwrap_or_default())
}

/// Why a delegation that requires a worktree cannot have one. Any other failure is left for the
/// launch to report.
async fn why_no_worktree(
    home: &Home,
    asker: &Session,
    delegation: &Delegation<'_>,
    folder: &Path,
) -> Option<NoWorktree> {
    if !delegation.requires_worktree() || !folder.is_dir() {
        return None;
    }
    let check = async {
        let source = Source::open(home, folder, &variables_of(asker)).await?;
        let starts_at_head = delegation.base.is_none() && !delegation.uncommitted;
        if starts_at_head { source.check_tracked().await } else { Ok(()) }
    };
    Some(check.await.err()?.downcast::<WorktreeImpossible>().ok()?.0)
}

/// Resolves a folder that was named by a session working in `own`.
fn resolve(home: &Home, named: &str, own: &Path) -> Resolved {
    let written = if named.starts_with('~') { from_home(named.as_ref()) } else { own.join(named) };
    // A missing folder is judged by its nearest existing parent, and the launch reports that it is
    // missing.
    let path: PathBuf = real_path(&written).components().collect();
    let [repository, askers] = [&*path, own].map(|it| Repository::find(home, it));
    let is_own = match (&repository, askers) {
        (Some(repository), Some(askers)) => repository.common_dir == askers.common_dir,
        (None, None) => path.starts_with(own),
        _ => false,
    };
    let top = repository.map(|it| it.top);
    // An asker that works in the home folder must not count Recado's folder as its own, because
    // that holds everyone's received files.
    let [recado, work] =
        [home.path(), &home.work()].map(|it| fs::canonicalize(it).unwrap_or(it.into()));
    let is_delegate_folder =
        path.starts_with(&work) && top.as_deref().unwrap_or(own).starts_with(&work);
    let is_foreign = path.starts_with(recado) && !is_delegate_folder
        || path.components().any(|it| it == Component::ParentDir);
    Resolved { path, repository: top.filter(|_| !is_foreign), own: is_own && !is_foreign }
}
