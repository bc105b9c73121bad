//! One session: its record, what is only in memory, and the reports that follow from them.

use std::cell::{Cell, Ref, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use recado_core::wire::{self, GuestToHost, Report};
use recado_core::{Activity, Class, Notice, Obstacle, Presence, SessionId, Span};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::Instant;

use super::doorbell::Doorbell;
use super::folder::Folder;
use super::project::{Project, ProjectFiles};
use super::roster::{Ending, Record, Roster};
use super::uplink::Uplink;
use crate::home::Home;
use crate::os::{self, Process, now};

/// A session on this machine, from its launch or joining until the host has it forgotten.
pub struct Session {
    pub id: SessionId,
    /// Whether a task is launching it.
    pub launching: Cell<bool>,
    /// Notified when the host wants its agent ended.
    pub called_off: Notify,
    /// Whether its present conversation is known to have had a prompt.
    pub prompted: Cell<bool>,
    record: RefCell<Record>,
    /// Whether several changes to the record are under way, which will be saved together.
    batching: Cell<bool>,
    /// The settings files that cover its folder, once they have been read.
    project: RefCell<Option<ProjectFiles>>,
    owed: Cell<Option<Notice>>,
    /// The last urgent notice that it was shown in the middle of a turn.
    pub urged: Cell<Option<Notice>>,
    /// Whether the operator has prompted it while the host was away.
    prompt_untold: Cell<bool>,
    /// What kept the notice that it is owed from being given.
    obstacle: Cell<Option<Obstacle>>,
    /// What would keep any notice from being given.
    condition: Cell<Option<Obstacle>>,
    /// What the host is told in place of `idle`, until the prompt has been seen.
    shown_until_seen: Cell<Option<Activity>>,
    /// The processes between its shim and its own.
    inner: RefCell<Vec<Process>>,
    shims: Cell<usize>,
    doorbell: RefCell<Option<Doorbell>>,
    /// What the host was last told.
    told: Cell<Option<Presence>>,
    /// When a hook last ran, or something else happened that calls for a fresh look.
    since: Cell<Instant>,
    stirred: Notify,
    dismissed: Cell<bool>,
    dismissal: Notify,
    home: Home,
    uplink: Rc<Uplink>,
}

impl Session {
    pub fn new(id: SessionId, record: Record, home: Home, uplink: Rc<Uplink>) -> Self {
        Self {
            id,
            launching: Cell::new(false),
            called_off: Notify::new(),
            prompted: Cell::new(false),
            record: RefCell::new(record),
            project: RefCell::new(None),
            owed: Cell::new(None),
            urged: Cell::new(None),
            prompt_untold: Cell::new(false),
            obstacle: Cell::new(None),
            condition: Cell::new(None),
            shown_until_seen: Cell::new(None),
            inner: RefCell::default(),
            shims: Cell::new(0),
            doorbell: RefCell::new(None),
            told: Cell::new(None),
            since: Cell::new(Instant::now()),
            stirred: Notify::new(),
            dismissed: Cell::new(false),
            batching: Cell::new(false),
            dismissal: Notify::new(),
            home,
            uplink,
        }
    }

    pub fn record(&self) -> Ref<'_, Record> {
        self.record.borrow()
    }

    pub fn is_running(&self) -> bool {
        let record = self.record();
        !record.is_pending() && record.ending.is_none()
    }

    /// Changes the record, on disk too.
    pub fn amend(&self, change: impl FnOnce(&mut Record)) {
        self.batch(|| change(&mut self.record.borrow_mut()));
    }

    /// Runs `changes`, and saves the record once for all that they amend.
    pub fn batch<T>(&self, changes: impl FnOnce() -> T) -> T {
        if self.batching.replace(true) {
            return changes();
        }
        let before = self.record().clone();
        let result = changes();
        self.batching.set(false);
        if before != *self.record() {
            self.save();
        }
        result
    }

    /// On a full disk the session goes on, and only a restart of the guest would lose the change.
    pub fn save(&self) {
        if !self.dismissed.get()
            && let Err(error) = Roster::of(&self.home).save(self.id, &self.record())
        {
            tracing::warn!("cannot save session {}: {error}", self.id);
        }
    }

    /// Runs a task until it is done, or the session is dismissed.
    pub fn spawn(self: &Rc<Self>, task: impl Future<Output = ()> + 'static) {
        let session = self.clone();
        spawn_local(async move {
            let dismissal = session.dismissal.notified();
            if !session.dismissed.get() {
                tokio::select! {
                    biased;
                    () = dismissal => {}
                    () = task => {}
                }
            }
        });
    }

    /// Stops its tasks and its reports, and removes its record.
    pub fn dismiss(&self) {
        self.dismissed.set(true);
        self.dismissal.notify_waiters();
        Roster::of(&self.home).remove(self.id);
    }

    pub fn report(&self, report: Report) {
        if !self.dismissed.get() {
            self.uplink.send(&GuestToHost::Report(self.id, report));
        }
    }

    /// Reports all that is known of it. Of a launch under way that is nothing yet.
    pub fn introduce(&self) {
        let record = self.record();
        if record.is_pending() {
            return;
        }
        self.report_folder();
        self.told.set(None);
        self.publish();
        if let Some(id) = &record.conversation {
            self.report(Report::Conversation(id));
        }
        if let Some(mode) = &record.mode {
            self.report(Report::Mode(mode));
        }
        if self.prompt_untold.get() {
            self.report_prompt();
        }
        if let Some(ending) = &record.ending {
            self.report(Report::Ended { launch: record.launch, ending: ending.on_wire() });
        }
    }

    /// Tells the host that the operator has prompted it, now or at the next roll call.
    pub fn report_prompt(&self) {
        self.prompt_untold.set(self.uplink.current().is_none());
        self.report(Report::Prompted);
    }

    /// Its own process, then those between that and its shim.
    pub fn processes(&self) -> Vec<Process> {
        self.record().process.into_iter().chain(self.inner.borrow().iter().rev().copied()).collect()
    }

    fn report_folder(&self) {
        let record = self.record();
        let Some(folder) = &record.folder else { return };
        let Folder { left_behind, setup_skipped, .. } = *folder;
        self.report(Report::Placed {
            folder: &folder.path,
            branch: folder.branch.as_deref(),
            left_behind,
            setup_skipped,
        });
        if record.ending.is_none() {
            self.with_project(|files| self.report(Report::Project(files.on_wire())));
        }
    }

    /// If its folder has been renamed, finds it under its new name, and reports that. Its agent's
    /// working folder has moved along, so that is where to look. `true` if it has moved.
    pub fn follow_folder(&self) -> bool {
        let (folder, id, process) = {
            let record = self.record();
            (record.folder.clone(), record.folder_id, record.process)
        };
        let (Some(folder), Some(process)) = (folder, process) else { return false };
        if id.is_none() || id == os::file_id(folder.path.as_ref()) {
            return false;
        }
        let working = os::folder(process.pid).unwrap_or_default();
        let moved = working.ancestors().find(|it| os::file_id(it) == id).and_then(Path::to_str);
        if let Some(path) = moved {
            self.amend(|record| record.folder = Some(Folder { path: path.into(), ..folder }));
            self.project.take();
            self.report_folder();
        }
        moved.is_some()
    }

    /// After the first time the files are not read here, where one might be half written.
    fn with_project<R>(&self, then: impl FnOnce(&mut ProjectFiles) -> R) -> Option<R> {
        let folder = self.record().folder.as_ref()?.path.clone();
        let find = || ProjectFiles::of(&self.home, folder.as_ref());
        Some(then(self.project.borrow_mut().get_or_insert_with(find)))
    }

    /// Where its project files are, or would be.
    pub fn project_paths(&self) -> Vec<PathBuf> {
        let paths = self.is_running().then(|| self.with_project(|files| files.paths()));
        paths.flatten().unwrap_or_default()
    }

    /// Takes a project file as that was saved, if it is one of its own, and reports a change.
    pub fn set_project(&self, path: &Path, project: &Project) {
        self.with_project(|files| {
            if files.replace(path, project) {
                self.report(Report::Project(files.on_wire()));
            }
        });
    }

    pub fn end(&self, ending: Ending) {
        self.amend(|record| record.ending = Some(ending.clone()));
        let launch = self.record().launch;
        self.report(Report::Ended { launch, ending: ending.on_wire() });
    }

    pub fn presence(&self) -> Presence {
        let record = self.record();
        let has_route = record.pane.is_some() || self.answering_doorbell().is_some();
        let obstacle = if has_route { self.obstacle.get() } else { Some(Obstacle::NoRoute) };
        let obstacle = self.condition.get().or(obstacle);
        let Record { activity, class, access, protocol, halt, resets, .. } = *record;
        let activity = self.shown_until_seen.get().unwrap_or(activity);
        let (shim, outdated) = (self.shims.get() > 0, protocol < wire::OLDEST_VERSION);
        Presence { activity, obstacle, class, shim, access, outdated, halt, resets }
    }

    /// Reports its presence, if that has changed.
    pub fn publish(&self) {
        let presence = self.presence();
        if self.is_running() && self.told.replace(Some(presence)) != Some(presence) {
            self.report(Report::Alive { launch: self.record().launch, presence });
        }
    }

    /// Notes what it is doing, and whether that ends a turn.
    pub fn shift(&self, activity: Activity, ends_turn: bool) {
        self.amend(|record| {
            record.activity = activity;
            record.in_turn &= activity != Activity::Idle;
            if ends_turn {
                record.turn_ended = now();
            }
            if activity == Activity::Busy {
                (record.halt, record.resets) = (None, None);
            }
        });
        self.shown_until_seen.update(|shown| shown.filter(|_| activity == Activity::Idle));
        self.condition.set(None);
        if ends_turn {
            self.report(Report::TurnEnded);
        }
        self.obstruct(None);
        self.refresh();
    }

    /// Whether a call that has waited so long was made in a turn that is over.
    pub fn turn_ended_within(&self, waited: Span) -> bool {
        let (now, ended) = (now(), self.record().turn_ended);
        // After the clock is set back, an ending in the future must not orphan every call.
        now - waited < ended && ended <= now
    }

    pub fn obstruct(&self, obstacle: Option<Obstacle>) {
        self.obstacle.set(obstacle);
        self.publish();
    }

    pub fn condition(&self) -> Option<Obstacle> {
        self.condition.get()
    }

    pub fn set_condition(&self, condition: Option<Obstacle>) {
        self.condition.set(condition);
        self.publish();
    }

    /// Forgets how its prompt looked. It is not reported as idle before that has been seen again, so
    /// nobody takes it for ready and types a draft that would pass for a part of the prompt.
    pub fn await_prompt(&self) {
        self.shown_until_seen.set(Some(self.presence().activity));
        self.amend(|record| record.prompt = None);
    }

    /// Its prompt has been seen, or cannot be.
    pub fn end_awaiting_prompt(&self) {
        self.shown_until_seen.set(None);
        self.publish();
    }

    /// Counts a shim in. Where nothing else will tell, an agent that has one is at work.
    pub fn shim_connected(&self, pid: u32, reads_screen: bool) {
        self.shims.update(|shims| shims + 1);
        self.amend(|record| record.protocol = wire::VERSION);
        let process = self.record().process;
        let above = os::ancestors(pid).skip(1).map(|status| status.process);
        self.inner.replace(above.take_while(|&it| process.is_some_and(|own| own != it)).collect());
        if let Some(doorbell) = process.and_then(|agent| Doorbell::of(pid, agent)) {
            self.doorbell.replace(Some(doorbell));
            self.stir();
        }
        if !reads_screen && self.record().activity == Activity::Starting {
            self.shift(Activity::Busy, false);
        }
        self.publish();
    }

    pub fn shim_left(&self) {
        self.shims.update(|shims| shims - 1);
        self.publish();
    }

    pub fn doorbell(&self) -> Option<Doorbell> {
        self.doorbell.borrow().clone()
    }

    /// Its doorbell, unless it skips prompts: it then holds what comes that way for its operator.
    pub fn answering_doorbell(&self) -> Option<Doorbell> {
        self.doorbell().filter(|_| self.class() != Some(Class::Bypass))
    }

    fn class(&self) -> Option<Class> {
        self.record().class.or(self.record().access.map(|access| access.class()))
    }

    /// Gives up on a doorbell that nobody answered.
    pub fn drop_doorbell(&self) {
        self.doorbell.take();
        self.publish();
    }

    pub fn owed(&self) -> Option<Notice> {
        self.owed.get()
    }

    /// Sets the notice that it is owed. One that it has had is reported again instead.
    pub fn owe(&self, notice: Option<Notice>) {
        let given = notice.and_then(|notice| self.given(notice));
        if let Some(given) = given {
            self.report(Report::Noticed(given));
        }
        let owed = notice.filter(|_| given.is_none());
        match (self.owed.replace(owed), owed) {
            (_, None) => {
                self.obstruct(None);
                self.stir();
            }
            (None, Some(_)) if self.record().activity == Activity::Idle => self.refresh(),
            (None, Some(_)) => self.stir(),
            (Some(_), Some(_)) => {}
        }
    }

    /// The notice that it was given under this one's number, if it was.
    pub fn given(&self, notice: Notice) -> Option<Notice> {
        self.record().noticed.filter(|given| self.is_running() && given.number == notice.number)
    }

    /// Notes that it has been given a notice.
    pub fn noticed(&self, notice: Notice) {
        let notice = self.given(notice).unwrap_or(notice);
        self.amend(|record| record.noticed = Some(notice));
        self.report(Report::Noticed(notice));
        if self.owed().is_some_and(|owed| owed.number == notice.number) {
            self.owe(None);
        }
    }

    /// When the last [`Session::refresh`] was. A look that began before that is stale.
    pub fn since(&self) -> Instant {
        self.since.get()
    }

    /// Makes every look so far stale, and starts the back-off between looks over.
    pub fn refresh(&self) {
        self.since.set(Instant::now());
        self.stir();
    }

    /// Has its watcher think again about when to look.
    pub fn stir(&self) {
        self.stirred.notify_one();
    }

    pub async fn stirred(&self) {
        self.stirred.notified().await;
    }
}
