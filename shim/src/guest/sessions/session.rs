//! One session: its state, its driver, its tasks and its folder.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use recado_core::Notice;
use recado_core::wire::Report;
use recado_git::Repository;
use recado_ipc::home::Home;
use recado_roster::SessionFolder;
use recado_sys::fs::file_id;
use recado_sys::process::working_folder_of;
use tokio::sync::Notify;
use tokio::task::spawn_local;

use super::project::{ProjectContents, ProjectFiles};
use super::transcript::Transcript;
use crate::guest::driver::{Driver, Drivers};
use crate::guest::state::session::SessionState;

/// A session on this machine, from its launch or join until the host orders it forgotten.
///
/// It dereferences to its [`SessionState`], which is the part that drivers see.
pub struct Session {
    state: SessionState,
    drivers: Drivers,
    pub transcript: Transcript,
    /// Whether a task is launching the session.
    pub launching: Cell<bool>,
    /// Notified when the host wants the agent stopped.
    pub stop_requested: Notify,
    /// Whether the host has archived the session, so that its process is about to end.
    pub is_ending: Cell<bool>,
    /// A launch that waits for that process to end: its number, its notice and its plan.
    pub next_launch: RefCell<Option<(u32, Option<Notice>, String)>>,
    /// The project files that apply to the session's folder, once they have been read.
    project: RefCell<Option<ProjectFiles>>,
    removed: Notify,
}

impl Deref for Session {
    type Target = SessionState;

    fn deref(&self) -> &SessionState {
        &self.state
    }
}

impl Session {
    pub fn new(state: SessionState) -> Self {
        Self {
            state,
            drivers: Drivers::default(),
            transcript: Transcript::default(),
            launching: Cell::new(false),
            stop_requested: Notify::new(),
            is_ending: Cell::new(false),
            next_launch: RefCell::new(None),
            project: RefCell::new(None),
            removed: Notify::new(),
        }
    }

    /// The driver for the agent. The choice can change with the settings, so do not keep it.
    pub fn driver(&self) -> Box<dyn Driver + '_> {
        self.drivers.select(&self.state)
    }

    /// Counts a newly connected shim.
    pub fn shim_connected(&self, pid: u32) {
        self.count_shim();
        self.driver().shim_connected(pid);
        self.report_presence();
    }

    /// Stops the session's tasks and reports, and deletes its record.
    pub fn remove(&self) {
        self.delete_record();
        self.removed.notify_waiters();
    }

    /// Reports everything known about the session. A pending launch has nothing to report yet.
    pub fn report_all(&self) {
        if !self.record().is_pending() {
            self.report_folder();
            self.report_state();
        }
    }

    /// Runs a task until it finishes, or the session is removed.
    pub fn spawn(self: &Rc<Self>, task: impl Future<Output = ()> + 'static) {
        let session = self.clone();
        spawn_local(async move {
            let removed = session.removed.notified();
            if !session.is_removed() {
                tokio::select! {
                    biased;
                    () = removed => {}
                    () = task => {}
                }
            }
        });
    }

    fn report_folder(&self) {
        let record = self.record();
        let Some(folder) = &record.folder else { return };
        let SessionFolder { left_behind, setup_skipped, .. } = *folder;
        self.report(Report::Placed {
            folder: &folder.path,
            branch: folder.branch.as_deref(),
            left_behind,
            setup_skipped,
            warning: folder.warning.as_deref(),
        });
        self.report(Report::Repository(&repository_of(&self.home, folder.path.as_ref())));
        if record.ending.is_none() {
            self.with_project(|files| self.report(Report::Project(files.on_wire())));
        }
    }

    /// If the session's folder was renamed, finds its new path, reports it and returns `true`. The
    /// agent's working folder moved with it, so the search starts there.
    pub fn follow_folder(&self) -> bool {
        let (folder, id, process) = {
            let record = self.record();
            (record.folder.clone(), record.folder_id, record.process)
        };
        let (Some(folder), Some(process)) = (folder, process) else { return false };
        if id.is_none() || id == file_id(folder.path.as_ref()) {
            return false;
        }
        let working = working_folder_of(process.pid).unwrap_or_default();
        let moved = working.ancestors().find(|it| file_id(it) == id).and_then(Path::to_str);
        if let Some(path) = moved {
            self.update(|record| {
                record.folder = Some(SessionFolder { path: path.into(), ..folder })
            });
            self.project.take();
            self.report_folder();
        }
        moved.is_some()
    }

    /// The files are read here only the first time. Later changes come from the file watcher, which
    /// never reads a half-written file.
    fn with_project<R>(&self, then: impl FnOnce(&mut ProjectFiles) -> R) -> Option<R> {
        let folder = self.record().folder.as_ref()?.path.clone();
        let find = || ProjectFiles::of(&self.home, folder.as_ref());
        Some(then(self.project.borrow_mut().get_or_insert_with(find)))
    }

    /// The paths of the session's project files, whether or not they exist.
    pub fn project_paths(&self) -> Vec<PathBuf> {
        let paths = self.is_running().then(|| self.with_project(|files| files.paths()));
        paths.flatten().unwrap_or_default()
    }

    /// Applies the saved contents of a file if it is one of the session's project files, and
    /// reports any change.
    pub fn set_project(&self, path: &Path, project: &ProjectContents) {
        self.with_project(|files| {
            if files.replace(path, project) {
                self.report(Report::Project(files.on_wire()));
            }
        });
    }
}

/// What the project in a folder is known by: the git folder that its worktrees share, or else itself.
pub fn repository_of(home: &Home, folder: &Path) -> String {
    let path = Repository::find(home, folder).map_or(folder.into(), |it| it.common_dir);
    path.to_string_lossy().into_owned()
}
