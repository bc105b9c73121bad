//! The table of sessions, and everything else that the guest's tasks share.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_core::wire::Caller;
use recado_git::ConflictCache;
use recado_ipc::Endpoint;
use recado_ipc::home::{self, Home};
use recado_ipc::lock::Lock;
use recado_ipc::programs;
use recado_profile::GuestSettings;
use recado_roster::{Roster, SessionRecord};
use tokio::sync::{Mutex, Notify, Semaphore};

use super::background::BackgroundProcesses;
use super::joins::Joins;
use super::session::Session;
use super::snapshot::Snapshots;
use super::status_line::StatusLine;
use super::viewers::Viewers;
use crate::guest::driver::HookCall;
use crate::guest::state::checks::CheckRuns;
use crate::guest::state::links::Links;
use crate::guest::state::session::{SessionState, SharedSettings};
use crate::guest::state::uplink::Uplink;

/// The maximum number of concurrent launches. Each writes files and starts programs on the guest's
/// only thread, and keeps tmux busy, so too many would delay every caller.
const MAX_CONCURRENT_LAUNCHES: usize = 4;

/// The state that the guest's tasks share.
pub struct Guest {
    pub home: Home,
    pub lock: Lock,
    pub endpoint: Endpoint,
    /// The path of this program at startup. An upgrade replaces the file at that path.
    pub binary: PathBuf,
    pub roster: Roster,
    pub snapshots: Snapshots,
    pub background: Rc<BackgroundProcesses>,
    settings: SharedSettings,
    pub sessions: RefCell<BTreeMap<SessionId, Rc<Session>>>,
    /// Notified when a session starts or stops running, or its folder moves.
    pub sessions_changed: Notify,
    pub uplink: Rc<Uplink>,
    pub links: Links,
    pub joins: Joins,
    pub viewers: Viewers,
    pub status_line: Rc<StatusLine>,
    /// Limits the number of concurrent launches.
    pub launch_slots: Semaphore,
    /// Held during a cleanup.
    pub cleanup_lock: Mutex<()>,
    /// Held while a message's files are checked and removed.
    pub discard_lock: Mutex<()>,
    pub checks: CheckRuns,
    /// The conflicts that were last found in each repository, by its common folder.
    pub conflicts: Mutex<HashMap<PathBuf, ConflictCache>>,
    repository_locks: RefCell<HashMap<PathBuf, Rc<Mutex<()>>>>,
}

impl Guest {
    pub fn new(home: Home, lock: Lock, endpoint: Endpoint) -> Result<Self> {
        home::make_folder(&home.roster())?;
        let roster = Roster::of(&home);
        let settings = serde_json::from_slice(&fs::read(roster.settings()).unwrap_or_default());
        Ok(Self {
            status_line: StatusLine::new(home.tmux_socket()),
            snapshots: Snapshots::of(&home),
            background: Rc::new(BackgroundProcesses::of(&home)),
            home,
            lock,
            endpoint,
            binary: programs::for_agents().context("cannot find this program's own file")?,
            roster,
            settings: Rc::new(RefCell::new(Rc::new(settings.unwrap_or_default()))),
            sessions: RefCell::default(),
            sessions_changed: Notify::new(),
            uplink: Rc::default(),
            links: Links::default(),
            joins: Joins::default(),
            viewers: Viewers::default(),
            launch_slots: Semaphore::new(MAX_CONCURRENT_LAUNCHES),
            cleanup_lock: Mutex::default(),
            discard_lock: Mutex::default(),
            checks: CheckRuns::default(),
            conflicts: Mutex::default(),
            repository_locks: RefCell::default(),
        })
    }

    /// The lock to hold while moving a branch or a checkout of the repository with this common folder.
    pub fn repository_lock(&self, common_dir: &Path) -> Rc<Mutex<()>> {
        self.repository_locks.borrow_mut().entry(common_dir.into()).or_default().clone()
    }

    pub fn settings(&self) -> Rc<GuestSettings> {
        self.settings.borrow().clone()
    }

    /// Applies the host's settings. If they cannot be parsed, the last good ones stay in effect.
    pub fn configure(&self, json: &str) {
        match serde_json::from_str(json) {
            Ok(settings) if settings == *self.settings() => {}
            Ok(settings) => {
                self.settings.replace(Rc::new(settings));
                self.sessions().iter().for_each(|session| session.wake_watcher());
                if let Err(error) =
                    home::replace_file_unsynced(&self.roster.settings(), json.as_bytes())
                {
                    tracing::warn!("cannot save the host's settings: {error}");
                }
            }
            Err(error) => tracing::error!("cannot read the host's settings: {error}"),
        }
        self.refresh_plugins();
    }

    /// Rewrites the plugins that are in use. After an upgrade, an agent that is opened by hand would
    /// otherwise load the old one.
    fn refresh_plugins(&self) {
        for (name, profile) in &self.settings().agents {
            if profile.extends.is_none()
                && profile.plugin_folder(name, &self.home).exists()
                && let Err(error) = profile.write_plugin(name, &self.home, &self.binary)
            {
                tracing::warn!("the plugin of {name} may be out of date: {error:#}");
            }
        }
    }

    /// If a session's folder was renamed, finds it again and watches the project files at the new
    /// path.
    pub fn follow_folder(&self, session: &Session) {
        if session.follow_folder() {
            self.sessions_changed.notify_one();
        }
    }

    /// Passes a hook to a session's driver, and returns what the hook should print.
    pub fn answer_hook(&self, session: &Session, hook: HookCall) -> String {
        self.follow_folder(session);
        let output = session.driver().answer_hook(hook);
        session.transcript.may_have_grown.notify_one();
        if session.record().last_turn.as_ref().is_some_and(|turn| turn.seen.is_none()) {
            self.viewers.turn_ended.notify_one();
        }
        output
    }

    pub fn session(&self, id: SessionId) -> Option<Rc<Session>> {
        self.sessions.borrow().get(&id).cloned()
    }

    pub fn sessions(&self) -> Vec<Rc<Session>> {
        self.sessions.borrow().values().cloned().collect()
    }

    /// Adds a session, replacing any that has the same id.
    pub fn add_session(&self, id: SessionId, record: SessionRecord) -> Rc<Session> {
        self.remove_session(id);
        let state = SessionState::new(
            id,
            record,
            self.home.clone(),
            self.settings.clone(),
            self.uplink.clone(),
        );
        let session = Rc::new(Session::new(state));
        self.sessions.borrow_mut().insert(id, session.clone());
        session
    }

    /// Removes a session. Its process keeps running, and its shims are identified again when they
    /// reconnect.
    pub fn remove_session(&self, id: SessionId) {
        if let Some(session) = self.sessions.borrow_mut().remove(&id) {
            session.remove();
            self.sessions_changed.notify_one();
            self.links.close(Caller::Session(id));
        }
    }

    /// Drops the state that depends on the host. After reconnecting, the host orders pending
    /// notices and checks again.
    pub fn host_lost(&self) {
        self.links.close_all();
        self.joins.abandon();
        self.checks.stop_all();
        self.status_line.show("");
        self.sessions().iter().for_each(|session| session.set_pending_notice(None));
    }
}
