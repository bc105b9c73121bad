//! What each session was started with, which its delegates and its own resumes inherit.
//!
//! A snapshot is a file that outlives the session's process, the guest and a reboot. The values of
//! credentials are not in it. They are kept only in the guest's memory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_ipc::home::{self, Home};
use recado_profile::permissions::Permissions;
use recado_profile::{Inherit, Plan, Program, Variables};
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::known_files::KnownFiles;

/// What one session was started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// The environment, without the variables that the profile sets. `None` means the machine's
    /// own.
    pub environment: Option<Environment>,
    /// The permissions that the session had when it last started.
    pub permissions: Permissions,
    /// The restrictions applied to each launch: the asker's, or the agent's own if it was opened by
    /// hand.
    pub inherited: Option<Permissions>,
    /// The agents' settings files that are known to be the operator's. `None` until the first
    /// launch.
    pub known_files: Option<KnownFiles>,
    /// The program of each asker in the chain that led to this session, where it is known.
    pub askers: Vec<Option<Program>>,
}

/// A session cannot be started because its credentials are missing. Only the operator can fix that.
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
        // A resume seldom changes the snapshot, and replacing a file blocks the guest's thread on
        // the disk.
        if fs::read(&file).is_ok_and(|saved| saved == bytes) {
            return Ok(());
        }
        home::make_folder(&self.folder)?;
        home::replace_file(&file, &bytes)
            .with_context(|| format!("cannot write {}", file.display()))
    }

    /// Keeps a session's credentials in memory, and returns the part of its environment that may be
    /// saved.
    pub fn keep(&self, id: SessionId, variables: Variables) -> Environment {
        let (environment, credentials) = Environment::split(variables);
        self.credentials.borrow_mut().insert(id, credentials);
        environment
    }

    /// Recovers a running session's credentials from its process's environment, after the guest
    /// restarts.
    pub fn recover(&self, id: SessionId, environment: &Environment, running: &Variables) {
        self.credentials.borrow_mut().insert(id, environment.credentials_in(&[running]));
    }

    /// The environment that a session was started with, unless that was the machine's own. It has the
    /// credentials that are still known, if they are wanted.
    pub fn environment_of(&self, id: SessionId, with_credentials: bool) -> Option<Variables> {
        let mut variables = self.load(id)?.environment?.plain;
        variables.extend(
            self.credentials
                .borrow()
                .get(&id)
                .filter(|_| with_credentials)
                .cloned()
                .unwrap_or_default(),
        );
        Some(variables)
    }

    /// Moves a snapshot to the session that has taken over its process.
    pub fn reassign(&self, from: SessionId, to: SessionId) {
        if let Err(error) = fs::rename(self.file(from), self.file(to)) {
            tracing::warn!("cannot move the snapshot to session {to}: {error}");
        }
        let mut credentials = self.credentials.borrow_mut();
        let taken = credentials.remove(&from).unwrap_or_default();
        credentials.insert(to, taken);
    }

    /// Returns and saves the snapshot for a launch: the session's own, or else one derived from its
    /// asker's.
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

    /// The environment for a launch. A credential is used only if it has its original value. It may
    /// come from this guest's memory of the session or its asker, from the operator's `shell`, from
    /// the host, or from `machine`.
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
        let asker = plan.local_asker().and_then(|asker| known.get(&asker));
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
