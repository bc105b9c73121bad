//! Manages a session's process, from the order to start it to the report of its end.
//!
//! The record is saved before each step that has an effect, and the pane is tagged with the launch.
//! So after a guest is killed at any point, the next one finds what was done and continues.

use std::fs;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use recado_core::wire::{self, Caller};
use recado_core::{Notice, SessionId};
use recado_ipc::home;
use recado_profile::{LaunchSite, NO_SERVER, Place, Plan, add_variables};
use recado_roster::{Ending, SessionRecord};
use recado_sys::fs::file_id;
use recado_sys::process::ProcessStatus;
use recado_sys::socket::listener_pid;
use recado_tmux as tmux;
use recado_tmux::Pane;
use tokio::sync::SemaphorePermit;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::access::{self, ProjectFolders};
use super::context::Guest;
use super::folder::FolderBuilder;
use super::session::Session;
use super::snapshot::NoCredentials;
use super::spec::LaunchSpec;
use super::{ending, environment, shim_check, watch, worktree};

/// Attempts to open a pane. The first fails if the tmux server is shutting down.
const ATTEMPTS: u32 = 3;

/// Carries out an `Order::Launch`, unless that launch is already done or in progress.
pub fn order(guest: &Rc<Guest>, id: SessionId, number: u32, notice: Option<Notice>, plan: &str) {
    let session = match guest.session(id) {
        // The session was restored before its process had ended. The host confirms that ending with
        // `Order::Forget`, which then starts this launch.
        Some(session) if session.record().ending.is_none() && session.is_ending.get() => {
            return drop(session.next_launch.replace(Some((number, notice, plan.into()))));
        }
        // A host that lost track of a launch may order the next one. The current launch then stands
        // in for it.
        Some(session) if session.record().ending.is_none() => {
            session.update(|record| record.launch = record.launch.max(number));
            session.report_all();
            session
        }
        Some(session) if session.record().launch >= number => return session.report_all(),
        _ => {
            let tag = format!("{id}-{number}");
            guest.add_session(
                id,
                SessionRecord {
                    launch: number,
                    tag,
                    protocol: wire::VERSION,
                    ..SessionRecord::default()
                },
            )
        }
    };
    if notice.is_some() {
        session.set_pending_notice(notice);
    }
    if session.is_running() || session.launching.replace(true) {
        return;
    }
    let plan = serde_json::from_str(plan).context("the guest cannot read the host's plan");
    let (guest, launched) = (guest.clone(), session.clone());
    session.spawn(async move {
        let outcome = async { start(&guest, &launched, plan?, notice).await }.await;
        if outcome.is_err() && number == 1 && launched.record().is_pending() {
            worktree::abandon(&guest, id).await;
        }
        launched.launching.set(false);
        if let Err(cause) = outcome
            && launched.record().is_pending()
        {
            launched.end(match cause.downcast() {
                Ok(NoCredentials(cause)) => Ending::NoCredentials(cause),
                Err(cause) => Ending::NotStarted(format!("{cause:#}")),
            });
        }
    });
}

async fn start(
    guest: &Rc<Guest>,
    session: &Rc<Session>,
    mut plan: Plan,
    notice: Option<Notice>,
) -> Result<()> {
    let mut slot = Some(wait_for_slot(guest, session).await?);
    let (home, settings) = (&guest.home, guest.settings());
    let profile = settings.agents.get(&plan.agent).with_context(|| {
        format!("there is no agent {:?}; describe it under [agents] in config.toml, or if it is there, name this machine in its `machines`, or upgrade this machine's guest", plan.agent)
    })?;
    if profile.prompts_early && notice.is_some() {
        // The notice stays pending, and is typed later.
        plan.prompt = None;
    }
    let (id, inbox) = (session.id, home.inbox_of(session.id));
    let site = LaunchSite {
        binary: &guest.binary,
        home: home.path(),
        inbox: &inbox,
        session: &id.to_string(),
    };
    let bare = profile.launch(&plan, &site, &[])?;

    // A killed guest may have got this far, and its pane may have appeared since.
    if session.record().folder.is_some() {
        find_panes(guest, std::slice::from_ref(session)).await;
    }
    if !session.record().is_pending() {
        return Ok(());
    }
    let shell = plan
        .shell
        .take()
        .map(|shell| environment::inheritable(shell.into_iter().collect(), &settings.agents));
    let machine = environment::own(&settings.agents);
    let mut snapshot = guest.snapshots.for_launch(id, &plan, shell.as_ref())?;
    let mut variables =
        guest.snapshots.variables(id, &mut snapshot, &plan, shell.as_ref(), machine.clone())?;

    let mark = guest.background.begin(id, plan.delegate)?;
    let ready = session.record().folder.clone();
    let folder = match ready {
        Some(folder) => folder,
        None => {
            check_not_redirected(&plan)?;
            let denied = plan.local_asker().map(|asker| access::denied_to(guest, asker));
            let is_denied = &|path: &Path| denied.as_ref().is_some_and(|denied| denied(path));
            let variables = &environment::as_os(&variables);
            let builder = FolderBuilder { home, session: id, plan: &plan, variables, is_denied };
            // A checkout and its setup can take minutes, so they do not hold a launch slot.
            slot.take_if(|_| matches!(plan.place, Place::Worktree { .. } | Place::Copy(_)));
            tokio::select! {
                folder = builder.make() => folder?,
                () = session.stop_requested.notified() => anyhow::bail!("it was archived first"),
            }
        }
    };

    let _slot = match slot {
        Some(slot) => slot,
        None => wait_for_slot(guest, session).await?,
    };
    add_variables(&mut variables, &bare.env);
    let project = ProjectFolders::at(home, folder.path.as_ref());
    if plan.resume.is_none() {
        access::trust_committed_files(home, id, &project, &variables, &mut snapshot).await;
    }
    let mut launch =
        access::launch(profile, &plan, &site, &bare, (&project, &variables), &mut snapshot)?;
    guest.snapshots.save(id, &snapshot)?;
    // An agent is granted access to a folder only if it exists when the agent starts.
    home::make_folder(&inbox)?;

    profile.write_plugin(&plan.agent, home, &guest.binary)?;

    profile.keep_own_tools(&mut launch.argv);
    variables.extend(profile.take_flag_variables(&mut launch.argv));
    let [model, effort] = profile.unreported_choice(&launch.argv);
    let program = launch.argv.remove(0);
    let spec = LaunchSpec {
        program,
        arguments: launch.argv,
        folder: folder.path.clone(),
        variables,
        mark,
    };
    spec.check()?;
    spec.check_installed(&plan.agent, profile, home)?;
    let spec = serde_json::to_vec(&spec)?;
    let is_new_delegate = plan.is_new_local_delegate();
    session.update(|record| {
        (record.agent, record.model, record.effort) = (plan.agent, model, effort);
        record.folder_id = file_id(folder.path.as_ref());
        record.folder = Some(folder);
        record.access = Some(snapshot.permissions.access);
        record.first_mode = snapshot.permissions.mode;
        record.noticed = notice.filter(|_| launch.prompted);
    });

    let (tag, mut attempts) = (session.record().tag.clone(), 1);
    while session.record().is_pending() {
        match tmux::open(home, &tag, &plan.name, &guest.binary, &spec, machine.clone()).await {
            Ok(listed) => on_pane_opened(guest, session, listed.pane),
            Err(error) if attempts == ATTEMPTS => return Err(error),
            Err(_) => {
                sleep(Duration::from_millis(100) * attempts).await;
                find_panes(guest, std::slice::from_ref(session)).await;
                attempts += 1;
            }
        }
    }
    guest.status_line.restore();
    if is_new_delegate && profile.refusal_advice(NO_SERVER).is_some() {
        session.spawn(shim_check::require_shim(session.clone()));
    }
    Ok(())
}

/// Waits for a launch slot.
async fn wait_for_slot<'g>(guest: &'g Guest, session: &Session) -> Result<SemaphorePermit<'g>> {
    tokio::select! {
        biased;
        slot = guest.launch_slots.acquire() => Ok(slot?),
        // Once the folder is ready a pane may already be open, so the launch must go on and stop
        // that agent.
        () = session.stop_requested.notified(), if session.record().folder.is_none() => {
            anyhow::bail!("it was archived first")
        }
    }
}

/// Fails if a delegate's folder has become a symbolic link. The host approved a path without links,
/// and a new link would lead somewhere that nobody has approved.
fn check_not_redirected(plan: &Plan) -> Result<()> {
    let (Place::Folder(path) | Place::Worktree { source: path, .. }) = &plan.place else {
        return Ok(());
    };
    let was_approved = plan.is_new_local_delegate();
    ensure!(
        !was_approved || path.canonicalize().map_or(true, |real| real == *path),
        "{} has become a link since it was named; delegate again",
        path.display()
    );
    Ok(())
}

/// Finds a caller's pane if tmux has opened it but the guest has not heard so yet. A caller whose
/// `chain` of ancestors does not include the tmux server is in no pane, and does not wait for tmux.
pub async fn adopt_for(guest: &Rc<Guest>, chain: &[ProcessStatus]) {
    if !guest.sessions().iter().any(|session| session.record().is_pending()) {
        return;
    }
    let server = listener_pid(&guest.home.tmux_socket()).await;
    if server.ok().is_none_or(|server| chain.iter().any(|it| it.process.pid == server)) {
        adopt(guest).await;
    }
}

/// Finds the panes of pending launches that tmux has already opened.
async fn adopt(guest: &Rc<Guest>) {
    let mut sessions = guest.sessions();
    sessions.retain(|session| session.record().is_pending() && session.record().folder.is_some());
    if !sessions.is_empty() {
        find_panes(guest, &sessions).await;
    }
}

async fn find_panes(guest: &Rc<Guest>, sessions: &[Rc<Session>]) {
    let panes = tmux::panes(&guest.home.tmux_socket()).await.unwrap_or_default();
    for session in sessions {
        let tag = session.record().tag.clone();
        if let Some(listed) = panes.iter().find(|listed| listed.tag == tag) {
            on_pane_opened(guest, session, listed.pane.clone());
        }
    }
}

fn on_pane_opened(guest: &Rc<Guest>, session: &Rc<Session>, pane: Pane) {
    if !session.record().is_pending() {
        return;
    }
    // If the process has already exited, its id may have been reused.
    let status = ProcessStatus::of(pane.pid).filter(|status| status.parent == pane.server.pid);
    session.update(|record| {
        record.process = status.map(|status| status.process);
        record.pane = Some(pane);
    });
    session.report_all();
    let prompted = session.record().noticed;
    if let Some(notice) = prompted {
        session.mark_notice_given(notice);
    }
    session.mark_changed();
    supervise(guest, session);
}

/// Creates a session for a process that is already running.
pub fn adopt_running(guest: &Rc<Guest>, id: SessionId, record: SessionRecord) {
    let session = guest.add_session(id, record);
    session.save();
    session.report_all();
    supervise(guest, &session);
}

/// Restores the previous guest's sessions, so that the first sync with the host is correct.
pub async fn recover(guest: &Rc<Guest>) {
    for (id, record) in guest.roster.records().collect::<Vec<_>>() {
        let session = guest.add_session(id, record.clone());
        if let Some(process) = record.process.filter(|process| process.is_running()) {
            access::recover(guest, &session, process);
            supervise(guest, &session);
        } else if !record.is_pending() {
            finish(guest, &session).await;
        }
    }
    adopt(guest).await;
}

/// Supervises a session until its process is gone.
fn supervise(guest: &Rc<Guest>, session: &Rc<Session>) {
    guest.sessions_changed.notify_one();
    let (guest, supervised) = (guest.clone(), session.clone());
    session.spawn(async move {
        let SessionRecord { process, pane, by_hand, .. } = supervised.record().clone();
        if let Some(process) = process {
            tokio::select! {
                biased;
                () = process.exited() => {}
                () = supervised.stop_requested.notified() => ending::stop_agent(pane.as_ref().filter(|_| !by_hand), process).await,
                never = watch::run(&supervised) => match never {},
                never = supervised.transcript.follow(&supervised) => match never {},
            }
        }
        finish(&guest, &supervised).await;
    });
}

async fn finish(guest: &Guest, session: &Session) {
    let record = session.record().clone();
    if record.ending.is_none() {
        if let Some(folder) = &record.folder {
            access::trust_own_files(guest, session.id, folder.path.as_ref());
        }
        session.end(ending::determine(&record).await);
    }
    guest.sessions_changed.notify_one();
    // An empty inbox folder is removed. The next launch or transfer creates it again.
    let _ = fs::remove_dir(guest.home.inbox_of(session.id));
    // A shim that outlives its agent must not take any more of the session's messages.
    guest.links.close(Caller::Session(session.id));
    if let Some(pane) = record.pane.filter(|_| !record.by_hand) {
        spawn_local(async move { pane.close().await });
    }
}
