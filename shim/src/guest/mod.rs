//! The guest: one process on each machine, which serves its shims, tmux, git and files.
//!
//! It decides nothing about who may do what. It says who is calling and what each agent is doing,
//! and carries out the host's orders. All of it runs on one thread, and waits only in `await`.
//!
//! | job | modules |
//! |---|---|
//! | Carry calls between shims and the host | `door`, `links`, `facts`, `uplink`, `endpoint`, `outbox` |
//! | Say who is calling | `identity`, `join` |
//! | Remember sessions, through a `kill -9` | `session`, `roster` |
//! | Start and end agents | `orders`, `plan`, `launch`, `folder`, `entry`, `attachment`, `ending` |
//! | End what a delegate left running | `background`, `origin` |
//! | Give them their own variables, and no more access | `snapshot`, `environment`, `limits`, `known_files` |
//! | Know what they are doing | `hooks`, `watch`, `vitals`, `sight`, `plain_prompt` |
//! | Know why a turn ended early | `halt`, `api_error` |
//! | Get a message read | `notice`, `doorbell` |
//! | Show the operator who needs them, and a pane | `status_line`, `glance` |
//! | Remove archived delegates' folders, and old messages' files | `sweep`, `worktree`, `ignored`, `received` |
//! | Reach the machine | `tmux`, `inbox`, `project` |

mod api_error;
mod attachment;
mod background;
mod door;
mod doorbell;
mod ending;
mod endpoint;
mod entry;
mod environment;
mod facts;
mod folder;
mod glance;
mod halt;
mod hooks;
mod identity;
mod ignored;
mod inbox;
mod join;
mod known_files;
mod launch;
mod limits;
mod links;
mod notice;
mod orders;
mod origin;
mod outbox;
mod plain_prompt;
mod plan;
mod project;
mod received;
mod roster;
mod session;
mod sight;
mod snapshot;
mod status_line;
mod sweep;
mod tmux;
mod uplink;
mod vitals;
mod watch;
mod worktree;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_core::wire::Caller;
use tokio::net::UnixListener;
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::task::{LocalSet, spawn_local};

pub use endpoint::{Duplex, Endpoint, InvalidEndpoint, Stream};
pub use entry::enter;
pub use environment::{Variables, as_text};
pub use identity::session_of;
pub(crate) use identity::{Agent, agents, profiles};
pub use plan::{BRANCH_PREFIX, Inherit, Place, Plan, Resume, Settings};
pub use roster::is_unheard;
pub use sweep::{Sweep, Swept};
pub use tmux::{attach_command, kill_server};

use self::background::Background;
use self::join::Joins;
use self::links::Links;
use self::roster::{Record, Roster};
use self::session::Session;
use self::snapshot::Snapshots;
use self::status_line::StatusLine;
use self::uplink::Uplink;
use crate::home::Home;
use crate::lock::Lock;
use crate::mark::Mark;
use crate::os;
use crate::profile::Profile;

/// Serves this machine for as long as its folder is there, unless another guest does already.
pub async fn run(home: Home, endpoint: Endpoint) -> Result<()> {
    home.create()?;
    let lock = lock(&home)?;
    // A delegate may have started this guest, which serves every session.
    Mark::clear();
    if endpoint != Endpoint::Unix(home.local_socket())
        && let Err(error) =
            crate::home::replace(&home.host_elsewhere(), endpoint.to_string().as_bytes())
    {
        tracing::warn!("cannot note where the host is: {error}");
    }
    os::allow_open_files(2 * door::CONNECTIONS as u64);
    let guest = Rc::new(Guest::new(home, lock, endpoint.clone())?);

    let socket = guest.home.guest_socket();
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket).with_context(|| {
        format!(
            "cannot listen at {}; set RECADO_HOME to a short path that you can write",
            socket.display()
        )
    })?;
    crate::home::tighten(&socket).context("cannot close the guest's socket to other users")?;

    let serve = async {
        inbox::sweep(&guest.home.inbox());
        launch::recover(&guest).await;
        // As a task, it takes its turns with the links' tasks without asking the kernel for news.
        let keeper = guest.clone();
        let uplink = spawn_local(async move { uplink::keep(&keeper, &endpoint).await });
        tokio::select! {
            left = uplink => left?,
            never = door::listen(&guest, listener) => match never {},
            never = project::watch(&guest) => match never {},
        }
    };
    LocalSet::new().run_until(serve).await
}

/// Takes the folder's guest lock.
fn lock(home: &Home) -> Result<Lock> {
    let path = home.guest_lock();
    Lock::take(&path)?.with_context(|| {
        let pid = fs::read_to_string(&path).unwrap_or_default();
        let (folder, pid) = (home.path().display(), pid.trim());
        format!("a guest already serves {folder} (process {pid}); one is enough")
    })
}

/// What the guest's tasks share.
struct Guest {
    home: Home,
    lock: Lock,
    endpoint: Endpoint,
    /// This program, as it was found at the start. An upgrade replaces the file under that name.
    binary: PathBuf,
    roster: Roster,
    snapshots: Snapshots,
    background: Background,
    settings: RefCell<Rc<Settings>>,
    sessions: RefCell<BTreeMap<SessionId, Rc<Session>>>,
    /// Notified when a session begins or ceases to run.
    turnover: Notify,
    uplink: Rc<Uplink>,
    links: Links,
    joins: Joins,
    status_line: Rc<StatusLine>,
    /// Bounds the launches that are under way.
    launch_slots: Semaphore,
    /// Held during a sweep.
    sweeping: Mutex<()>,
    /// Held while a message's files are judged and removed.
    discarding: Mutex<()>,
}

impl Guest {
    fn new(home: Home, lock: Lock, endpoint: Endpoint) -> Result<Self> {
        let roster = Roster::of(&home);
        roster.create().with_context(|| format!("cannot make {}", home.roster().display()))?;
        let settings = serde_json::from_slice(&fs::read(roster.settings()).unwrap_or_default());
        Ok(Self {
            status_line: StatusLine::new(home.tmux_socket()),
            snapshots: Snapshots::of(&home),
            background: Background::of(&home),
            home,
            lock,
            endpoint,
            binary: os::own_program().context("cannot find this program's own file")?,
            roster,
            settings: RefCell::new(Rc::new(settings.unwrap_or_default())),
            sessions: RefCell::default(),
            turnover: Notify::new(),
            uplink: Rc::default(),
            links: Links::default(),
            joins: Joins::default(),
            launch_slots: Semaphore::new(launch::AT_ONCE),
            sweeping: Mutex::default(),
            discarding: Mutex::default(),
        })
    }

    fn settings(&self) -> Rc<Settings> {
        self.settings.borrow().clone()
    }

    /// Takes the host's settings. If they cannot be read, the last good ones stay.
    fn configure(&self, json: &str) {
        match serde_json::from_str(json) {
            Ok(settings) if settings == *self.settings() => {}
            Ok(settings) => {
                self.settings.replace(Rc::new(settings));
                self.sessions().iter().for_each(|session| session.stir());
                if let Err(error) = crate::home::replace(&self.roster.settings(), json.as_bytes()) {
                    tracing::warn!("cannot keep the host's settings: {error}");
                }
            }
            Err(error) => tracing::error!("cannot read the host's settings: {error}"),
        }
    }

    /// Asks a session's profile. An agent that has none gets the plain one.
    fn with_profile<R>(&self, session: &Session, ask: impl FnOnce(&Profile) -> R) -> R {
        static PLAIN: LazyLock<Profile> = LazyLock::new(Profile::default);
        let settings = self.settings();
        let profile = settings.agents.get(&session.record().agent);
        ask(profile.unwrap_or(&PLAIN))
    }

    /// Finds a session's folder again if that was renamed, and then watches its project files there.
    fn follow_folder(&self, session: &Session) {
        if session.follow_folder() {
            self.turnover.notify_one();
        }
    }

    fn reads_screen(&self, session: &Session) -> bool {
        self.with_profile(session, |profile| profile.screen.is_some())
    }

    fn session(&self, id: SessionId) -> Option<Rc<Session>> {
        self.sessions.borrow().get(&id).cloned()
    }

    fn sessions(&self) -> Vec<Rc<Session>> {
        self.sessions.borrow().values().cloned().collect()
    }

    /// Enters a session, in place of any that has this id.
    fn enrol(&self, id: SessionId, record: Record) -> Rc<Session> {
        self.dismiss(id);
        let session = Rc::new(Session::new(id, record, self.home.clone(), self.uplink.clone()));
        self.sessions.borrow_mut().insert(id, session.clone());
        session
    }

    /// Drops a session. Its process is left alone, and its shims find out anew who they are.
    fn dismiss(&self, id: SessionId) {
        if let Some(session) = self.sessions.borrow_mut().remove(&id) {
            session.dismiss();
            self.turnover.notify_one();
            self.links.close(Caller::Session(id));
        }
    }

    /// Drops what stood only while the host was there. It orders again what is still owed.
    fn host_lost(&self) {
        self.links.close_all();
        self.joins.abandon();
        self.status_line.show("");
        self.sessions().iter().for_each(|session| session.owe(None));
    }
}
