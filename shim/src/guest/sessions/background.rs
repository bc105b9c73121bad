//! Ends a delegate's background processes once the delegate is archived.
//!
//! Each delegate has a file that says how to recognise its processes. The file outlives the agent
//! and the guest, and is removed only after those processes have ended.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_ipc::home::{self, Home};
use recado_sys::process::{ProcessMark, Signal};
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::{Instant, sleep};

use super::origin::DelegateOrigin;

/// How long a process has between `TERM` and `KILL`.
const GRACE: Duration = Duration::from_secs(5);
/// The delay between two searches. A process may start others as it exits.
const SEARCH_DELAY: Duration = Duration::from_millis(200);

/// The delegates that were launched on this machine and whose processes have not been ended yet.
pub struct BackgroundProcesses {
    folder: PathBuf,
    /// The marks whose processes are being ended.
    ending: RefCell<HashSet<ProcessMark>>,
}

impl BackgroundProcesses {
    pub fn of(home: &Home) -> Self {
        Self { folder: home.roster().join("delegates"), ending: RefCell::default() }
    }

    pub fn delegates(&self) -> impl Iterator<Item = SessionId> + use<> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        files.filter_map(|file| file.file_name().to_str()?.parse().ok())
    }

    /// Prepares for a launch, and returns the mark if the session is a delegate. The mark stays the
    /// same across resumes.
    pub fn begin(&self, id: SessionId, is_delegate: bool) -> Result<Option<ProcessMark>> {
        if !is_delegate {
            return Ok(None);
        }
        // A delegate that is restored while its old processes are being ended needs a new mark.
        if let Some(origin) = self.load(id).filter(|it| !self.ending.borrow().contains(&it.mark)) {
            return Ok(Some(origin.mark));
        }
        let (origin, file) = (DelegateOrigin::new(id), self.file(id));
        home::make_folder(&self.folder)?;
        home::replace_file_unsynced(&file, &serde_json::to_vec(&origin)?)
            .with_context(|| format!("cannot write {}", file.display()))?;
        Ok(Some(origin.mark))
    }

    /// Ends the processes that a delegate has left running, once `agent_ended` completes. It does
    /// nothing if the session is not a delegate, or its processes are already being ended.
    pub fn end(
        self: &Rc<Self>,
        home: &Home,
        id: SessionId,
        agent_ended: impl Future<Output = ()> + 'static,
    ) {
        let Some(origin) = self.load(id).filter(|it| self.ending.borrow_mut().insert(it.mark))
        else {
            return;
        };
        let (this, home) = (self.clone(), home.clone());
        spawn_local(async move {
            agent_ended.await;
            let is_latest = || this.load(id) == Some(origin);
            terminate(&home, origin, is_latest).await;
            if is_latest() {
                let _ = fs::remove_file(this.file(id));
            }
            this.ending.borrow_mut().remove(&origin.mark);
        });
    }

    fn load(&self, id: SessionId) -> Option<DelegateOrigin> {
        serde_json::from_slice(&fs::read(self.file(id)).ok()?).ok()
    }

    fn file(&self, id: SessionId) -> PathBuf {
        self.folder.join(id.to_string())
    }
}

/// Signals the delegate's processes until none is left.
async fn terminate(home: &Home, origin: DelegateOrigin, is_latest: impl Fn() -> bool) {
    let (began, mut asked) = (Instant::now(), HashMap::new());
    while began.elapsed() < 3 * GRACE {
        let (home, by_variable) = (home.clone(), is_latest());
        let Ok(found) = spawn_blocking(move || origin.find(&home, by_variable)).await else {
            break;
        };
        // A terminal that the agent opened closes shortly after it exits, and its processes are
        // found only then.
        if found.own.is_empty() && (!found.any_shared || began.elapsed() > GRACE) {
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
        sleep(SEARCH_DELAY).await;
    }
    tracing::warn!("some processes of delegate {} could not be ended", origin.session);
}
