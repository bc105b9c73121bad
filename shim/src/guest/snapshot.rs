//! What each session was started with, which its delegates and its own next start inherit.
//!
//! A snapshot is a file that outlives the session's process, the guest and a reboot. The values of
//! credentials are not in it: only this guest's memory has those.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use recado_core::SessionId;
use serde::{Deserialize, Serialize};

use super::environment::{Environment, Variables};
use super::known_files::KnownFiles;
use super::plan::{Inherit, Plan};
use crate::home::{self, Home};
use crate::permissions::{Permissions, Program};

/// What one session was started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// Its variables, less those that its profile sets. `None` if it has the machine's own.
    pub environment: Option<Environment>,
    /// What it could do when it last started.
    pub permissions: Permissions,
    /// The restrictions that each of its launches gets: its asker's, or for an agent that was opened
    /// by hand, its own.
    pub inherited: Option<Permissions>,
    /// The agents' settings files that are the operator's. `None` until it has first been started.
    pub known_files: Option<KnownFiles>,
    /// The program of each session that it comes from, where Recado knows that.
    pub askers: Vec<Option<Program>>,
}

/// Why a session is not started. Only the operator can mend it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoCredentials(pub String);

/// The snapshots of this machine's sessions.
pub struct Snapshots {
    folder: PathBuf,
    credentials: RefCell<HashMap<SessionId, Variables>>,
}

impl Snapshots {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.roster().join("snapshots"), credentials: RefCell::default() }
    }

    pub fn load(&self, id: SessionId) -> Option<Snapshot> {
        serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()
    }

    pub fn save(&self, id: SessionId, snapshot: &Snapshot) -> Result<()> {
        let (file, bytes) = (self.file(id), serde_json::to_vec(snapshot)?);
        // A resume seldom changes it, and replacing a file makes the guest's thread wait for the disk.
        if fs::read(&file).is_ok_and(|saved| saved == bytes) {
            return Ok(());
        }
        home::make_folder(&self.folder)?;
        home::replace(&file, &bytes).with_context(|| format!("cannot write {}", file.display()))
    }

    /// Keeps the credentials among a session's variables, and gives what may be written of them all.
    pub fn keep(&self, id: SessionId, variables: Variables) -> Environment {
        let (environment, credentials) = Environment::split(variables);
        self.credentials.borrow_mut().insert(id, credentials);
        environment
    }

    /// Takes a running session's credentials back from its process, for a guest that has just started.
    pub fn recover(&self, id: SessionId, environment: &Environment, running: &Variables) {
        self.credentials.borrow_mut().insert(id, environment.credentials_in(&[running]));
    }

    /// Has one session go on with the snapshot of another, whose process it has taken over.
    pub fn transfer(&self, from: SessionId, to: SessionId) {
        if let Err(error) = fs::rename(self.file(from), self.file(to)) {
            tracing::warn!("cannot keep what session {to} was started with: {error}");
        }
        let mut credentials = self.credentials.borrow_mut();
        let taken = credentials.remove(&from).unwrap_or_default();
        credentials.insert(to, taken);
    }

    /// The snapshot for a launch, which is saved: the session's own, or else one made from its asker's.
    pub fn for_launch(
        &self,
        id: SessionId,
        plan: &Plan,
        shell: Option<&Variables>,
    ) -> Result<Snapshot> {
        let inherited = || match plan.inherit {
            Inherit::Asker(asker) if plan.resume.is_none() => {
                let mut snapshot = self.load(asker)?;
                snapshot.askers.push(snapshot.permissions.program);
                Some(Snapshot {
                    inherited: Some(std::mem::take(&mut snapshot.permissions)),
                    ..snapshot
                })
            }
            Inherit::Machine => Some(Snapshot::default()),
            _ => None,
        };
        let of_shell = || {
            Some(Snapshot {
                environment: Some(self.keep(id, shell?.clone())),
                ..Snapshot::default()
            })
        };
        let unknown =
            "its environment is not known; run `recado resume` in a shell that has the right one";
        let snapshot = self.load(id).or_else(inherited).or_else(of_shell);
        let snapshot = snapshot.ok_or_else(|| NoCredentials(unknown.into()))?;
        self.save(id, &snapshot).map(|()| snapshot)
    }

    /// The variables for a launch. A credential is taken only with the value that it had: from this
    /// guest's memory of the session or its asker, from the operator's `shell`, from the host, or
    /// from `machine`.
    pub fn variables(
        &self,
        id: SessionId,
        snapshot: &mut Snapshot,
        plan: &Plan,
        shell: Option<&Variables>,
        machine: Variables,
    ) -> Result<Variables, NoCredentials> {
        let Some(environment) = &mut snapshot.environment else { return Ok(machine) };
        if let Some(shell) = shell {
            environment.renew_login(shell);
        }
        if plan.new_credentials {
            let mut variables = environment.plain.clone();
            variables.extend(Environment::split(shell.cloned().unwrap_or(machine)).1);
            *environment = self.keep(id, variables.clone());
            return Ok(variables);
        }
        let mut known = self.credentials.borrow_mut();
        let asker = if let Inherit::Asker(asker) = plan.inherit { known.get(&asker) } else { None };
        let host = plan.host_variables.iter().cloned().collect();
        let sources = [known.get(&id), asker, shell, Some(&host), Some(&machine)];
        let sources: Vec<_> = sources.into_iter().flatten().collect();
        let found = environment.credentials_in(&sources);
        let missing =
            environment.missing(&found).filter(|name| !plan.profile_env.contains_key(*name));
        let missing = missing.map(String::as_str).collect::<Vec<_>>().join(", ");
        if !missing.is_empty() {
            let place = if shell.is_some() {
                "this shell has another value, or none"
            } else {
                "Recado has no value"
            };
            return Err(NoCredentials(format!(
                "{place} for {missing}, which the session had. Run `recado resume` in a shell that \
                 has the same, or add --new-credentials to go on with that shell's"
            )));
        }
        known.insert(id, found.clone());
        Ok(environment.plain.clone().into_iter().chain(found).collect())
    }

    fn file(&self, id: SessionId) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }
}
