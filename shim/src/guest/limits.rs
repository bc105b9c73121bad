//! A session's permissions on this machine: set at its launch, or read off an agent that was opened
//! by hand.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use recado_core::{Access, SessionId};

use super::environment::{self, Variables};
use super::known_files::KnownFiles;
use super::session::Session;
use super::snapshot::Snapshot;
use super::{BRANCH_PREFIX, Guest, Plan};
use crate::git::{Git, Repository, Worktree};
use crate::home::Home;
use crate::os::{self, Process};
use crate::permissions::{self, Invocation, Permissions, Program};
use crate::profile::{Launch, Profile, Site};

/// A folder, and the checkouts whose settings may apply in it.
pub struct Project {
    folder: PathBuf,
    top: Option<PathBuf>,
    main: Option<PathBuf>,
}

impl Project {
    pub fn at(home: &Home, folder: &Path) -> Self {
        let repository = Repository::find(home, folder);
        let main = repository.as_ref().and_then(Repository::main_checkout);
        Self { folder: folder.into(), top: repository.map(|it| it.top), main }
    }

    fn invocation<'a>(
        &'a self,
        arguments: &'a [String],
        variables: &'a Variables,
    ) -> Invocation<'a> {
        let (top, main) = (self.top.as_deref(), self.main.as_deref());
        Invocation { arguments, variables, folder: &self.folder, top, main }
    }
}

/// The command line for a plan, with the flags that keep the agent within its access. It notes in
/// `snapshot` what the agent can then do. `bare` is that command line without those flags.
pub fn launch(
    profile: &Profile,
    plan: &Plan,
    site: &Site,
    bare: &Launch,
    (project, variables): (&Project, &Variables),
    snapshot: &mut Snapshot,
) -> Result<Launch> {
    let invocation = project.invocation(&bare.argv[1..], variables);
    let mut flags =
        permissions::mode_arguments(profile, plan, invocation, snapshot.inherited.as_ref());
    let avoiding = avoid_unknown_files(profile, plan, invocation, snapshot)?;
    flags.extend_from_slice(&avoiding);
    let launch = profile.launch(plan, site, &flags)?;
    ensure!(
        avoiding.iter().all(|flag| launch.argv.contains(flag)),
        "its project's .claude/settings.local.json has changed; the operator can look at that file, \
         and `recado resume` the session"
    );
    let mode =
        profile.modes.iter().find(|mode| !mode.args.is_empty() && flags.starts_with(&mode.args));
    let mut found = match profile.program() {
        Some(program) => program.read(Invocation { arguments: &launch.argv[1..], ..invocation }),
        None => {
            Permissions::of_level(mode.map(|it| it.class).or(profile.class).unwrap_or_default())
        }
    };
    if mode.is_some_and(|mode| mode.class == Access::ReadOnly) && found.access == Access::Prompts {
        found.access = Access::ReadOnly;
    }
    // The host has asked the operator about a profile that cannot be started with less.
    let allowed = plan.access.unwrap_or_default().max(profile.least_access());
    ensure!(
        !plan.delegate || found.access <= allowed,
        "{0} would start with the access `{1}`, and may have only `{allowed}`; give [agents.{0}] \
         `class = \"{1}\"`, or `modes` by which it can be limited",
        plan.agent,
        found.access,
    );
    if plan.delegate {
        // What Recado has added for its level is no restriction that a delegate of its own would lose.
        let own = profile.program().is_some_and(|program| program.read(invocation).restricted);
        found.restricted = own
            || snapshot
                .inherited
                .as_ref()
                .is_some_and(|it| it.restricted && it.program == found.program);
    }
    snapshot.permissions = found;
    Ok(launch)
}

/// The flags that keep an agent from settings files which another agent may have written.
fn avoid_unknown_files(
    profile: &Profile,
    plan: &Plan,
    invocation: Invocation<'_>,
    snapshot: &mut Snapshot,
) -> Result<Vec<String>> {
    match (profile.program(), snapshot.known_files.as_mut().filter(|_| !plan.attended)) {
        (_, None) => snapshot.known_files = Some(KnownFiles::in_project(invocation)),
        (None, Some(_)) => {}
        // An agent asks before it writes its own settings, and its asker has these already.
        (Some(program), Some(known))
            if plan.resume.is_none() && snapshot.askers.iter().all(|&it| it == Some(program)) =>
        {
            known.add(program, invocation, Path::new("/"));
        }
        (Some(program), Some(known)) => return known.avoid_unknown(program, invocation),
    }
    Ok(Vec::new())
}

/// Takes the settings files in a delegate's new worktree as known, if its commit is the operator's.
pub async fn know_committed_files(
    home: &Home,
    id: SessionId,
    project: &Project,
    variables: &Variables,
    snapshot: &mut Snapshot,
) {
    let (Some(known), Some(worktree)) = (&mut snapshot.known_files, Worktree::of(home, id)) else {
        return;
    };
    let invocation = project.invocation(&[], variables);
    if Program::ALL.into_iter().all(|program| known.unknown(program, invocation).is_empty()) {
        return;
    }
    let Ok(git) = Git::open(home, &worktree.repository(), &environment::as_os(variables)).await
    else {
        return;
    };
    if git.is_operators(home, &worktree.base, BRANCH_PREFIX).await.unwrap_or(false) {
        Program::ALL.into_iter().for_each(|program| known.add(program, invocation, &worktree.root));
    }
}

/// Takes an agent's own settings files as known, now that it has ended: it has run with them.
pub fn know_own_files(guest: &Guest, id: SessionId, folder: &Path) {
    let Some(mut snapshot) = guest.snapshots.load(id) else { return };
    let (Some(known), Some(program)) = (&mut snapshot.known_files, snapshot.permissions.program)
    else {
        return;
    };
    // One that had to do without a file has not run with it.
    if !snapshot.permissions.flags.iter().any(|flag| flag.starts_with("--setting-sources")) {
        known.add(
            program,
            Project::at(&guest.home, folder).invocation(&[], &Variables::new()),
            Path::new("/"),
        );
        if let Err(error) = guest.snapshots.save(id, &snapshot) {
            tracing::warn!("session {id} may need the operator to resume it: {error:#}");
        }
    }
}

/// What the kernel's record of an agent's process, and its settings, let it do.
pub fn of_process(home: &Home, profile: Option<&Profile>, process: Process) -> Permissions {
    let Some(program) = profile.and_then(Profile::program) else {
        return Permissions::of_level(profile.and_then(|it| it.class).unwrap_or_default());
    };
    let project = Project::at(home, &os::folder(process.pid).unwrap_or_default());
    program.read(project.invocation(&os::arguments(process.pid), &variables_of(process)))
}

/// The variables that a process was started with.
pub fn variables_of(process: Process) -> Variables {
    environment::as_text(os::environment(process.pid).unwrap_or_default())
}

/// Writes down what an agent that Recado did not start was opened with, so that it is resumed with
/// the same, and its delegates get the same.
pub fn take_snapshot(guest: &Guest, id: SessionId, process: Process, permissions: Permissions) {
    let variables = environment::inheritable(variables_of(process), &guest.settings().agents);
    let environment = Some(guest.snapshots.keep(id, variables));
    let project = Project::at(&guest.home, &os::folder(process.pid).unwrap_or_default());
    let known_files = Some(KnownFiles::in_project(project.invocation(&[], &Variables::new())));
    let snapshot = Snapshot {
        environment,
        inherited: Some(permissions.clone()),
        permissions,
        known_files,
        askers: Vec::new(),
    };
    if let Err(error) = guest.snapshots.save(id, &snapshot) {
        tracing::warn!("session {id} cannot be resumed without the operator: {error:#}");
    }
}

/// Takes over a running session from an earlier guest, whose memory alone had its credentials.
pub fn recover(guest: &Guest, session: &Session, process: Process) {
    match guest.snapshots.load(session.id) {
        Some(Snapshot { environment: Some(environment), .. }) => {
            guest.snapshots.recover(session.id, &environment, &variables_of(process));
        }
        Some(_) => {}
        // Release 0.1 wrote none.
        None => {
            let permissions =
                guest.with_profile(session, |it| of_process(&guest.home, Some(it), process));
            take_snapshot(guest, session.id, process, permissions);
        }
    }
}

/// A session's permissions, with any restriction that its settings have gained since it started.
/// `None` if its snapshot is lost.
pub fn current(guest: &Guest, id: SessionId) -> Option<Permissions> {
    let mut snapshot = guest.snapshots.load(id)?;
    let record = guest.session(id).map(|session| session.record().clone()).unwrap_or_default();
    if let Some((process, folder)) = record.process.zip(record.folder) {
        let (project, before) = (Project::at(&guest.home, folder.path.as_ref()), snapshot.clone());
        snapshot.permissions.add_current_rules(project.invocation(&[], &variables_of(process)));
        if snapshot != before {
            guest.snapshots.save(id, &snapshot).ok()?;
        }
    }
    Some(snapshot.permissions)
}
