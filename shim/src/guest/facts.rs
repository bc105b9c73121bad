//! What the guest adds to a call, because the host cannot see it and a shim's word would not do.

use std::fs;
use std::path::{Component, Path, PathBuf};

use recado_core::{Access, Call, Context, ResolvedFolder};

use super::folder::from_home;
use super::session::Session;
use super::{Guest, environment, limits};
use crate::git::{self, Repository};
use crate::home::Home;
use crate::os::real_path;

/// The facts for one call. Most calls need none.
#[derive(Default)]
pub struct Facts {
    /// For a delivery, the state of the worker's checkout.
    checkout: Option<git::Status>,
    /// For a delegation, the parts of its [`Context`].
    access: Option<Access>,
    restricted: bool,
    folder: Option<Resolved>,
}

/// A [`ResolvedFolder`] that owns its text.
struct Resolved {
    path: PathBuf,
    repository: Option<PathBuf>,
    own: bool,
}

impl Facts {
    pub async fn about(guest: &Guest, caller: Option<&Session>, call: &Call<'_>) -> Self {
        let Some(session) = caller.filter(|_| call.kind().is_some()) else {
            return Self::default();
        };
        // The host hears of a rename before it gets the call, whose paths start at that folder.
        guest.follow_folder(session);
        let own = || Some(PathBuf::from(&session.record().folder.as_ref()?.path));
        match call {
            Call::Deliver { .. } => {
                let Some(own) = own() else { return Self::default() };
                let agent = session.record().process.map(limits::variables_of).unwrap_or_default();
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
                restricted: limits::current(guest, session.id).is_none_or(|it| it.restricted),
                folder: delegation
                    .folder
                    .zip(own())
                    .map(|(named, own)| resolve(&guest.home, named, &own)),
            },
            _ => Self::default(),
        }
    }

    /// Puts them in place of whatever the shim has said. Of that only a lower access stays.
    pub fn add_to<'a>(&'a self, mut call: Call<'a>) -> Call<'a> {
        match &mut call {
            Call::Deliver { checkout, .. } => {
                *checkout = self.checkout.as_ref().map(git::Status::as_checkout)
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

/// Where the folder leads that a session in the folder `own` has named.
fn resolve(home: &Home, named: &str, own: &Path) -> Resolved {
    let written = if named.starts_with('~') { from_home(named.as_ref()) } else { own.join(named) };
    // If it is not there, the launch says so. Until then it is judged as its nearest parent that is.
    let path: PathBuf = real_path(&written).components().collect();
    let [repository, askers] = [&*path, own].map(|it| Repository::find(home, it));
    let is_own = match (&repository, askers) {
        (Some(repository), Some(askers)) => repository.common_dir == askers.common_dir,
        (None, None) => path.starts_with(own),
        _ => false,
    };
    let top = repository.map(|it| it.top);
    // An asker in the home folder has Recado's folder in its own, with all that was sent to anyone.
    let [recado, work] =
        [home.path(), &home.work()].map(|it| fs::canonicalize(it).unwrap_or(it.into()));
    let is_a_delegates =
        path.starts_with(&work) && top.as_deref().unwrap_or(own).starts_with(&work);
    let is_foreign = path.starts_with(recado) && !is_a_delegates
        || path.components().any(|it| it == Component::ParentDir);
    Resolved { path, repository: top.filter(|_| !is_foreign), own: is_own && !is_foreign }
}
