//! A session's permissions on this machine, which are set at its launch or read from an agent that
//! was opened by hand.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use recado_core::{Access, SessionId};
use recado_ipc::home::Home;
use recado_profile::permissions::{self, Invocation, Permissions};
use recado_profile::{
    LaunchCommand, LaunchSite, Plan, Profile, Program, Variables, utf8_variables,
};
use recado_sys::process::{Process, arguments_of, environment_of, working_folder_of};

use super::context::Guest;
use super::environment;
use super::known_files::KnownFiles;
use super::session::Session;
use super::snapshot::Snapshot;
use recado_git::{Git, Repository, Worktree};

/// A folder, and the checkouts whose settings may apply in it.
pub struct ProjectFolders {
    folder: PathBuf,
    top: Option<PathBuf>,
    main: Option<PathBuf>,
}

impl ProjectFolders {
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

/// Builds the command line for a plan, with the flags that keep the agent within its access. It
/// records the resulting permissions in `snapshot`. `bare` is the command line without those flags.
pub fn launch(
    profile: &Profile,
    plan: &Plan,
    site: &LaunchSite,
    bare: &LaunchCommand,
    (project, variables): (&ProjectFolders, &Variables),
    snapshot: &mut Snapshot,
) -> Result<LaunchCommand> {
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
    let mode = profile.mode_in(&plan.args).or(profile.mode_in(&flags));
    let mut found = match profile.program() {
        Some(program) => program.read(Invocation { arguments: &launch.argv[1..], ..invocation }),
        None => {
            Permissions::of_level(mode.map(|it| it.class).or(profile.class).unwrap_or_default())
        }
    };
    if mode.is_some_and(|mode| mode.class == Access::ReadOnly) && found.access == Access::Prompts {
        found.access = Access::ReadOnly;
    }
    // If a profile cannot be started with less access, the host has already asked the operator.
    let allowed = plan.access.unwrap_or_default().max(profile.least_access());
    ensure!(
        !plan.delegate || found.access <= allowed,
        "{0} would start with the access `{1}`, and may have only `{allowed}`; give [agents.{0}] \
         `class = \"{1}\"`, or `modes` by which it can be limited",
        plan.agent,
        found.access,
    );
    if plan.delegate {
        // Flags that Recado added for the access level are not restrictions that its own delegates
        // would lose.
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

/// The flags that make an agent ignore settings files which another agent may have written.
fn avoid_unknown_files(
    profile: &Profile,
    plan: &Plan,
    invocation: Invocation<'_>,
    snapshot: &mut Snapshot,
) -> Result<Vec<String>> {
    match (profile.program(), snapshot.known_files.as_mut().filter(|_| !plan.attended)) {
        (_, None) => snapshot.known_files = Some(KnownFiles::in_project(invocation)),
        (None, Some(_)) => {}
        // An agent asks before it writes its own settings, and every asker ran the same program.
        (Some(program), Some(known))
            if plan.resume.is_none() && snapshot.askers.iter().all(|&it| it == Some(program)) =>
        {
            known.add(program, invocation, Path::new("/"));
        }
        (Some(program), Some(known)) => return known.avoid_unknown(program, invocation),
    }
    Ok(Vec::new())
}

/// Trusts the settings files in a delegate's new worktree, if its commit is the operator's.
pub async fn trust_committed_files(
    home: &Home,
    id: SessionId,
    project: &ProjectFolders,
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
    let Ok(base) = worktree.base.parse() else { return };
    if git.is_operator_commit(base).await.unwrap_or(false) {
        Program::ALL.into_iter().for_each(|program| known.add(program, invocation, &worktree.root));
    }
}

/// Trusts an agent's own settings files after it has ended, since it has already run with them.
pub fn trust_own_files(guest: &Guest, id: SessionId, folder: &Path) {
    let Some(mut snapshot) = guest.snapshots.load(id) else { return };
    let (Some(known), Some(program)) = (&mut snapshot.known_files, snapshot.permissions.program)
    else {
        return;
    };
    // An agent that was told to ignore a file has not run with it.
    if !snapshot.permissions.flags.iter().any(|flag| flag.starts_with("--setting-sources")) {
        known.add(
            program,
            ProjectFolders::at(&guest.home, folder).invocation(&[], &Variables::new()),
            Path::new("/"),
        );
        if let Err(error) = guest.snapshots.save(id, &snapshot) {
            tracing::warn!("session {id} may need the operator to resume it: {error:#}");
        }
    }
}

/// Reads the permissions of a running agent from its command line, environment and settings.
pub fn of_process(home: &Home, profile: Option<&Profile>, process: Process) -> Permissions {
    let Some(program) = profile.and_then(Profile::program) else {
        return Permissions::of_level(profile.and_then(|it| it.class).unwrap_or_default());
    };
    let project = ProjectFolders::at(home, &working_folder_of(process.pid).unwrap_or_default());
    program.read(project.invocation(&arguments_of(process.pid), &variables_of(process)))
}

/// The UTF-8 variables that a process was started with.
pub fn variables_of(process: Process) -> Variables {
    utf8_variables(environment_of(process.pid).unwrap_or_default())
}

/// Saves the environment and permissions of an agent that Recado did not start, so that its resumes
/// and its delegates get the same.
pub fn take_snapshot(guest: &Guest, id: SessionId, process: Process, permissions: Permissions) {
    let variables = environment::inheritable(variables_of(process), &guest.settings().agents);
    let environment = Some(guest.snapshots.keep(id, variables));
    let project =
        ProjectFolders::at(&guest.home, &working_folder_of(process.pid).unwrap_or_default());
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

/// Takes over a running session from an earlier guest, which kept the credentials only in memory.
pub fn recover(guest: &Guest, session: &Session, process: Process) {
    match guest.snapshots.load(session.id) {
        Some(Snapshot { environment: Some(environment), .. }) => {
            guest.snapshots.recover(session.id, &environment, &variables_of(process));
        }
        Some(_) => {}
        // Release 0.1 saved no snapshots.
        None => {
            let permissions = session.with_profile(|it| of_process(&guest.home, Some(it), process));
            take_snapshot(guest, session.id, process, permissions);
        }
    }
}

/// A session's permissions, including any restriction added to its settings since it started.
/// Returns `None` if its snapshot is lost.
pub fn current(guest: &Guest, id: SessionId) -> Option<Permissions> {
    let mut snapshot = guest.snapshots.load(id)?;
    let record = guest.session(id).map(|session| session.record().clone()).unwrap_or_default();
    if let Some((process, folder)) = record.process.zip(record.folder) {
        let (project, before) =
            (ProjectFolders::at(&guest.home, folder.path.as_ref()), snapshot.clone());
        snapshot.permissions.add_current_rules(project.invocation(&[], &variables_of(process)));
        if snapshot != before {
            guest.snapshots.save(id, &snapshot).ok()?;
        }
    }
    Some(snapshot.permissions)
}

/// Returns a test of whether a session's own agent settings forbid it to read an absolute path. If
/// those settings are unknown, every path is denied, so that the operator decides.
pub fn denied_to(guest: &Guest, sender: SessionId) -> impl Fn(&Path) -> bool + Send + use<> {
    let matcher = current(guest, sender).map(|it| it.unreadable.matcher());
    move |path| matcher.as_ref().is_none_or(|is_denied| is_denied(path))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use recado_core::Access::{Bypass, Prompts, ReadOnly};

    use super::*;

    fn profile(name: &str, table: &str) -> Profile {
        Profile::define(name, table.parse().unwrap()).unwrap()
    }

    fn delegate(access: Access) -> Plan {
        Plan { delegate: true, access: Some(access), ..Plan::default() }
    }

    /// Launches in `folder`, which is also the home folder, and returns the recorded permissions.
    fn start(
        folder: &Path,
        profile: &Profile,
        plan: &Plan,
        from: &Snapshot,
    ) -> Result<Permissions> {
        let site = LaunchSite { binary: folder, home: folder, inbox: folder, session: "s1" };
        let project = ProjectFolders { folder: folder.into(), top: None, main: None };
        let variables = Variables::from([("HOME".into(), folder.display().to_string())]);
        let (bare, mut snapshot) = (profile.launch(plan, &site, &[])?, from.clone());
        launch(profile, plan, &site, &bare, (&project, &variables), &mut snapshot)?;
        Ok(snapshot.permissions)
    }

    #[test]
    fn a_delegate_is_restricted_only_by_an_asker_of_its_own_program() {
        let folder = tempfile::tempdir().unwrap();
        for (program, restricted, expected) in [
            (Program::Copilot, true, true),
            (Program::Copilot, false, false),
            (Program::Pi, true, false),
        ] {
            let mut asker = Permissions::default();
            (asker.program, asker.restricted) = (Some(program), restricted);
            let snapshot = Snapshot { inherited: Some(asker), ..Snapshot::default() };
            let found =
                start(folder.path(), &profile("copilot", ""), &delegate(ReadOnly), &snapshot);
            assert_eq!(found.unwrap().restricted, expected, "{program:?} {restricted}");
        }
    }

    #[test]
    fn a_mode_that_the_profile_calls_read_only_counts_as_that() {
        let (folder, gemini) = (tempfile::tempdir().unwrap(), profile("gemini", ""));
        for access in [ReadOnly, Prompts] {
            let found = start(folder.path(), &gemini, &delegate(access), &Snapshot::default());
            assert_eq!(found.unwrap().access, access);
        }
    }

    #[test]
    fn a_command_that_gives_a_delegate_too_much_is_not_started() {
        let folder = tempfile::tempdir().unwrap();
        let skips = profile("claude", "command = ['claude', '--dangerously-skip-permissions']");
        let start = |plan| start(folder.path(), &skips, &plan, &Snapshot::default());
        assert!(start(delegate(Prompts)).unwrap_err().to_string().contains("may have only"));
        assert_eq!(start(delegate(Bypass)).unwrap().access, Bypass);
        assert_eq!(start(Plan::default()).unwrap().access, Bypass);
    }

    #[test]
    fn a_changed_settings_file_is_trusted_only_from_its_own_program_or_the_operator() {
        let (folder, claude) = (tempfile::tempdir().unwrap(), profile("claude", ""));
        fs::write(folder.path().join(".mcp.json"), "{}").unwrap();
        let (same, other) = (Some(Program::Claude), Some(Program::Codex));
        let resume = Some(recado_profile::Resume { conversation: Some("c1".into()) });
        let resumed = Plan { resume, ..delegate(Prompts) };
        for (askers, plan, starts) in [
            (vec![same], delegate(Prompts), true),
            (vec![same, other], delegate(Prompts), false),
            (vec![same], resumed, false),
            (vec![other], Plan { attended: true, ..delegate(Prompts) }, true),
        ] {
            let known_files = Some(KnownFiles::default());
            let snapshot = Snapshot { askers, known_files, ..Snapshot::default() };
            let error = start(folder.path(), &claude, &plan, &snapshot).err();
            let is_refused = error.is_some_and(|it| it.to_string().contains("has changed"));
            assert_eq!(is_refused, !starts, "{:?} {plan:?}", snapshot.askers);
        }
    }
}
