//! Ending a delegate's background processes, once it is archived.
//!
//! Each delegate has a file that says what its processes are known by. The file outlasts the agent
//! and the guest, and goes only when those processes have.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::SessionId;
use rustix::process::Signal;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::{Instant, sleep};

use super::Guest;
use super::origin::Origin;
use crate::home::{self, Home};
use crate::mark::Mark;

/// How long a process has between `TERM` and `KILL`.
const GRACE: Duration = Duration::from_secs(5);
/// The pause between two searches. A process may start others as it ends.
const PAUSE: Duration = Duration::from_millis(200);

/// The delegates that have been launched on this machine, and whose processes have not been ended.
pub struct Background {
    folder: PathBuf,
    /// The marks whose processes are being ended.
    ending: RefCell<HashSet<Mark>>,
}

impl Background {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.roster().join("delegates"), ending: RefCell::default() }
    }

    pub fn delegates(&self) -> impl Iterator<Item = SessionId> + use<> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.parse().ok())
    }

    /// Prepares for a launch, and gives a delegate's mark. That stays the same through its resumes.
    pub fn begin(&self, id: SessionId, is_delegate: bool) -> Result<Option<Mark>> {
        if !is_delegate {
            return Ok(None);
        }
        // One that is restored at once must not be taken for what it left behind.
        if let Some(origin) = self.load(id).filter(|it| !self.ending.borrow().contains(&it.mark)) {
            return Ok(Some(origin.mark));
        }
        let (origin, file) = (Origin::new(id), self.file(id));
        home::make_folder(&self.folder)?;
        home::replace(&file, &serde_json::to_vec(&origin)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(Some(origin.mark))
    }

    fn load(&self, id: SessionId) -> Option<Origin> {
        serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()
    }

    fn file(&self, id: SessionId) -> PathBuf {
        self.folder.join(id.to_string())
    }
}

/// Ends what a session has left running, if it is a delegate. Its agent ends first.
pub fn end(guest: &Rc<Guest>, id: SessionId) {
    let origin = guest.background.load(id);
    let Some(origin) = origin.filter(|it| guest.background.ending.borrow_mut().insert(it.mark))
    else {
        return;
    };
    let (guest, session) = (guest.clone(), guest.session(id).filter(|it| !it.record().by_hand));
    spawn_local(async move {
        if let Some(session) = session {
            let is_enrolled = || guest.session(id).is_some_and(|it| Rc::ptr_eq(&it, &session));
            while session.record().ending.is_none() && is_enrolled() {
                sleep(PAUSE / 4).await;
            }
        }
        let is_latest = || guest.background.load(id) == Some(origin);
        terminate(&guest.home, origin, is_latest).await;
        if is_latest() {
            let _ = fs::remove_file(guest.background.file(id));
        }
        guest.background.ending.borrow_mut().remove(&origin.mark);
    });
}

/// Signals the delegate's processes until none is left.
async fn terminate(home: &Home, origin: Origin, is_latest: impl Fn() -> bool) {
    let (began, mut asked) = (Instant::now(), HashMap::new());
    while began.elapsed() < 3 * GRACE {
        let (home, by_variable) = (home.clone(), is_latest());
        let Ok(found) = spawn_blocking(move || origin.find(&home, by_variable)).await else {
            break;
        };
        // A terminal of the agent's own closes a moment after it, and what ran there is then found.
        if found.own.is_empty() && (!found.any_spared || began.elapsed() > GRACE) {
            return;
        }
        for status in found.own {
            let process = status.process;
            let since = asked.entry(process).or_insert_with(|| {
                let (pid, name, session) = (process.pid, &status.name, origin.session);
                tracing::info!("ending process {pid} ({name:?}), which delegate {session} left");
                process.signal(Signal::TERM);
                process.signal(Signal::CONT);
                Instant::now()
            });
            if since.elapsed() > GRACE || began.elapsed() > 2 * GRACE {
                process.signal(Signal::KILL);
            }
        }
        sleep(PAUSE).await;
    }
    tracing::warn!("some processes of delegate {} could not be ended", origin.session);
}
