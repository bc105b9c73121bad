//! A session's process, from the order to start it to the report of its end.
//!
//! The record is saved before each step that changes the world, and the pane is tagged with the
//! launch. So a guest that is killed at any point finds what the last one did, and goes on.

use std::fs;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use recado_core::wire::{self, Caller};
use recado_core::{Notice, SessionId};
use tokio::net::UnixStream;
use tokio::sync::SemaphorePermit;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::entry::Entry;
use super::folder::Maker;
use super::limits::{self, Project};
use super::roster::{Ending, Record};
use super::session::Session;
use super::snapshot::NoCredentials;
use super::tmux::{self, Pane};
use super::{Guest, Inherit, Place, Plan, attachment, ending, environment, watch};
use crate::profile::{NO_SERVER, Site};
use crate::{home, os};

/// Times that tmux is asked for a pane. A server that is on its way out fails the first.
const TRIES: u32 = 3;
/// Launches that are under way together. Each writes files and starts programs on the guest's one
/// thread, and keeps tmux busy, so a crowd of them would hold up every caller.
pub const AT_ONCE: usize = 4;

/// Carries out an `Order::Launch`, unless that was done or is being done.
pub fn order(guest: &Rc<Guest>, id: SessionId, number: u32, notice: Option<Notice>, plan: &str) {
    let session = match guest.session(id) {
        // A host that lost track of a launch may order the next. The one under way serves for it.
        Some(session) if session.record().ending.is_none() => {
            session.amend(|record| record.launch = record.launch.max(number));
            session.introduce();
            session
        }
        Some(session) if session.record().launch >= number => return session.introduce(),
        _ => {
            let tag = format!("{id}-{number}");
            guest.enrol(
                id,
                Record { launch: number, tag, protocol: wire::VERSION, ..Record::default() },
            )
        }
    };
    if notice.is_some() {
        session.owe(notice);
    }
    if session.is_running() || session.launching.replace(true) {
        return;
    }
    let plan = serde_json::from_str(plan).context("the guest cannot read the host's plan");
    let (guest, launched) = (guest.clone(), session.clone());
    session.spawn(async move {
        let outcome = async { start(&guest, &launched, plan?, notice).await }.await;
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
    let mut slot = Some(await_slot(guest, session).await?);
    let (home, settings) = (&guest.home, guest.settings());
    let profile = settings.agents.get(&plan.agent).with_context(|| {
        format!("there is no agent {:?}; describe it under [agents] in config.toml, or if it is there, name this machine in its `machines`, or upgrade this machine's guest", plan.agent)
    })?;
    if profile.prompts_early && notice.is_some() {
        // The notice stays owed, and is typed.
        plan.prompt = None;
    }
    let (id, inbox) = (session.id, home.inbox_of(session.id));
    let site =
        Site { binary: &guest.binary, home: home.path(), inbox: &inbox, session: &id.to_string() };
    let bare = profile.launch(&plan, &site, &[])?;

    // A guest that was killed may have got this far, and its pane may have appeared since.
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
            let (setup, variables) = (&settings.worktree_setup, &environment::as_os(&variables));
            let maker = Maker { home, session: id, setup, variables };
            // A checkout and its setup can take minutes, which no other launch should wait for.
            slot.take_if(|_| matches!(plan.place, Place::Worktree { .. }));
            tokio::select! {
                folder = maker.make(&plan) => folder?,
                () = session.called_off.notified() => anyhow::bail!("it was archived first"),
            }
        }
    };

    let _slot = match slot {
        Some(slot) => slot,
        None => await_slot(guest, session).await?,
    };
    variables.extend(bare.env.clone());
    let project = Project::at(home, folder.path.as_ref());
    if plan.resume.is_none() {
        limits::know_committed_files(home, id, &project, &variables, &mut snapshot).await;
    }
    let mut launch =
        limits::launch(profile, &plan, &site, &bare, (&project, &variables), &mut snapshot)?;
    guest.snapshots.save(id, &snapshot)?;
    // An agent is given a folder only if that is there when it starts.
    home::make_folder(&inbox)?;

    let program = launch.argv.remove(0);
    let entry =
        Entry { program, arguments: launch.argv, folder: folder.path.clone(), variables, mark };
    entry.check()?;
    entry.check_installed(&plan.agent, profile, home)?;
    let entry = serde_json::to_vec(&entry)?;
    session.amend(|record| {
        record.agent = plan.agent;
        record.folder_id = os::file_id(folder.path.as_ref());
        record.folder = Some(folder);
        record.access = Some(snapshot.permissions.access);
        record.first_mode = snapshot.permissions.mode;
        record.noticed = notice.filter(|_| launch.prompted);
    });

    let (tag, mut tries) = (session.record().tag.clone(), 1);
    while session.record().is_pending() {
        match tmux::open(home, &tag, &plan.name, &guest.binary, &entry, machine.clone()).await {
            Ok(listed) => started(guest, session, listed.pane),
            Err(error) if tries == TRIES => return Err(error),
            Err(_) => {
                sleep(Duration::from_millis(100) * tries).await;
                find_panes(guest, std::slice::from_ref(session)).await;
                tries += 1;
            }
        }
    }
    guest.status_line.restore();
    let is_new_delegate = matches!(plan.inherit, Inherit::Asker(_)) && plan.resume.is_none();
    if is_new_delegate && profile.advice(NO_SERVER).is_some() {
        session.spawn(attachment::require_shim(session.clone()));
    }
    Ok(())
}

/// Waits until few enough launches are under way.
async fn await_slot<'g>(guest: &'g Guest, session: &Session) -> Result<SemaphorePermit<'g>> {
    tokio::select! {
        biased;
        slot = guest.launch_slots.acquire() => Ok(slot?),
        // A pane may be open already if the folder is ready, and its agent then has to be ended.
        () = session.called_off.notified(), if session.record().folder.is_none() => {
            anyhow::bail!("it was archived first")
        }
    }
}

/// The host has judged a delegate's folder by a path that had no link in it. One that has a link by
/// now would lead the delegate to a place that nobody has judged.
fn check_not_redirected(plan: &Plan) -> Result<()> {
    let (Place::Folder(path) | Place::Worktree { source: path, .. }) = &plan.place else {
        return Ok(());
    };
    let is_judged = matches!(plan.inherit, Inherit::Asker(_)) && plan.resume.is_none();
    ensure!(
        !is_judged || path.canonicalize().map_or(true, |real| real == *path),
        "{} has become a link since it was named; delegate again",
        path.display()
    );
    Ok(())
}

/// Finds a caller's pane, if tmux has opened that without the guest hearing of it yet. A caller
/// whose `chain` of parents does not pass the server is in no pane, and need not wait for tmux.
pub async fn adopt_for(guest: &Rc<Guest>, chain: &[os::Status]) {
    if !guest.sessions().iter().any(|session| session.record().is_pending()) {
        return;
    }
    let server = UnixStream::connect(guest.home.tmux_socket()).await.and_then(os::peer_pid);
    if server.ok().is_none_or(|server| chain.iter().any(|it| it.process.pid == server)) {
        adopt(guest).await;
    }
}

/// Finds the panes that tmux may have opened without the guest hearing of it yet.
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
            started(guest, session, listed.pane.clone());
        }
    }
}

fn started(guest: &Rc<Guest>, session: &Rc<Session>, pane: Pane) {
    if !session.record().is_pending() {
        return;
    }
    // If it has exited already, its id may be another process's by now.
    let status = os::Status::of(pane.pid).filter(|status| status.parent == pane.server.pid);
    session.amend(|record| {
        record.process = status.map(|status| status.process);
        record.pane = Some(pane);
    });
    session.introduce();
    let prompted = session.record().noticed;
    if let Some(notice) = prompted {
        session.noticed(notice);
    }
    session.refresh();
    keep(guest, session);
}

/// Makes a session of a process that runs already.
pub fn take_in(guest: &Rc<Guest>, id: SessionId, record: Record) {
    let session = guest.enrol(id, record);
    session.save();
    session.introduce();
    keep(guest, &session);
}

/// Picks up the last guest's sessions, so that the first roll call is true.
pub async fn recover(guest: &Rc<Guest>) {
    for (id, record) in guest.roster.records().collect::<Vec<_>>() {
        let session = guest.enrol(id, record.clone());
        if let Some(process) = record.process.filter(|process| process.runs()) {
            limits::recover(guest, &session, process);
            keep(guest, &session);
        } else if !record.is_pending() {
            conclude(guest, &session).await;
        }
    }
    adopt(guest).await;
}

/// Watches over a session until its process is gone.
fn keep(guest: &Rc<Guest>, session: &Rc<Session>) {
    guest.turnover.notify_one();
    let (guest, kept) = (guest.clone(), session.clone());
    session.spawn(async move {
        let Record { process, pane, by_hand, .. } = kept.record().clone();
        if let Some(process) = process {
            tokio::select! {
                biased;
                () = process.exited() => {}
                () = kept.called_off.notified() => ending::bring_about(pane.as_ref().filter(|_| !by_hand), process).await,
                never = watch::over(&guest, &kept) => match never {},
            }
        }
        conclude(&guest, &kept).await;
    });
}

async fn conclude(guest: &Guest, session: &Session) {
    let record = session.record().clone();
    if record.ending.is_none() {
        if let Some(folder) = &record.folder {
            limits::know_own_files(guest, session.id, folder.path.as_ref());
        }
        session.end(ending::find(&record).await);
    }
    guest.turnover.notify_one();
    // It is made again for the next launch or the next file.
    let _ = fs::remove_dir(guest.home.inbox_of(session.id));
    // A shim that has outlived its agent must take no more of its mail.
    guest.links.close(Caller::Session(session.id));
    if let Some(pane) = record.pane.filter(|_| !record.by_hand) {
        spawn_local(async move { pane.close().await });
    }
}
