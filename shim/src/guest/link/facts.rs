//! The facts that the guest adds to a call, because the host cannot see them and a shim is not
//! trusted to report them.

use std::fs;
use std::path::{Component, Path, PathBuf};

use recado_core::{Access, Call, Context, ResolvedFolder};
use recado_ipc::home::Home;
use recado_sys::fs::real_path;

use crate::guest::git::{self, Repository};
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::folder::from_home;
use crate::guest::sessions::session::Session;
use crate::guest::sessions::{access, environment};

/// The facts for one call. Most calls need none.
#[derive(Default)]
pub struct CallFacts {
    /// For a delivery, the state of the worker's checkout.
    checkout: Option<git::CheckoutStatus>,
    /// For a delegation, this and the following fields make up its [`Context`].
    access: Option<Access>,
    restricted: bool,
    folder: Option<Resolved>,
}

/// An owned [`ResolvedFolder`].
struct Resolved {
    path: PathBuf,
    repository: Option<PathBuf>,
    own: bool,
}

impl CallFacts {
    pub async fn about(guest: &Guest, caller: Option<&Session>, call: &Call<'_>) -> Self {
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
                let agent = session.record().process.map(access::variables_of).unwrap_or_default();
                let variables = environment::as_os(&agent);
                Self {
                    checkout: git::status(&guest.home, &own, &variables).await,
                    ..Self::default()
                }
            }
            Call::Delegate(delegation) => Self {
                checkout: None,
                access: (session.record().mode.as_deref() == Some("plan"))
                    .then_some(Access::ReadOnly),
                restricted: access::current(guest, session.id).is_none_or(|it| it.restricted),
                folder: delegation
                    .folder
                    .zip(own())
                    .map(|(named, own)| resolve(&guest.home, named, &own)),
            },
            _ => Self::default(),
        }
    }

    /// Overwrites what the shim put in the call with these facts. Only a lower access from the shim
    /// is kept.
    pub fn add_to<'a>(&'a self, mut call: Call<'a>) -> Call<'a> {
        match &mut call {
            Call::Deliver { checkout, .. } => {
                *checkout = self.checkout.as_ref().map(git::CheckoutStatus::as_checkout)
            }
            Call::Delegate(delegation) => {
                let access = self.access.into_iter().chain(delegation.context.access).min();
                let folder = self.folder.as_ref().and_then(|Resolved { path, repository, own }| {
                    let repository = repository.as_deref().and_then(Path::to_str);
                    Some(ResolvedFolder { path: path.to_str()?, repository, own: *own })
                });
                delegation.context = Context { access, restricted: self.restricted, folder };
            }
            _ => {}
        }
        call
    }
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
