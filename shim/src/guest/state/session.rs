//! The state of one session that its driver reads and changes, and the reports that follow from it.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::sync::LazyLock;

use recado_core::wire::{self, GuestToHost, Report};
use recado_core::{Activity, Notice, Obstacle, Presence, SessionId, Span};
use recado_ipc::home::Home;
use recado_profile::{GuestSettings, Profile};
use recado_roster::{Ending, LastTurn, Roster, SessionRecord};
use recado_sys::clock::now;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::listener::Listener;
use super::prompts::Prompts;
use super::uplink::Uplink;

/// The host's settings, shared by the guest and every session.
pub type SharedSettings = Rc<RefCell<Rc<GuestSettings>>>;

/// Tests whether a driver's way of waking an agent without a pane is usable at the moment.
pub type Route = fn(&SessionRecord) -> bool;

/// A session's record, presence and pending notice. Changes are saved and reported to the host.
pub struct SessionState {
    pub id: SessionId,
    pub home: Home,
    /// Whether the current conversation is known to have had a prompt.
    pub has_had_prompt: Cell<bool>,
    /// The last urgent notice that was shown in the middle of a turn.
    pub urgent_shown: Cell<Option<Notice>>,
    /// How the driver can wake the agent without a pane, if it can.
    pub route: Cell<Option<Route>>,
    pub(super) prompts: Prompts,
    pub(super) listener: Listener,
    /// The conversation's tokens, and the model of its last reply, as they were last reported.
    usage: RefCell<Option<(u64, Option<String>)>>,
    record: RefCell<SessionRecord>,
    /// Whether a batch of changes to the record is in progress, to be saved together.
    batching: Cell<bool>,
    pending_notice: Cell<Option<Notice>>,
    /// Whether the operator prompted the agent while the host was away.
    has_unreported_prompt: Cell<bool>,
    /// What kept the pending notice from being given.
    obstacle: Cell<Option<Obstacle>>,
    /// What would keep any notice from being given, whether or not one is pending.
    lasting_obstacle: Cell<Option<Obstacle>>,
    /// The activity that is reported instead of `idle`, until the driver has seen the prompt.
    instead_of_idle: Cell<Option<Activity>>,
    shims: Cell<usize>,
    /// The presence that was last reported to the host.
    reported_presence: Cell<Option<Presence>>,
    /// When a hook last ran, or something else made earlier observations stale.
    last_change: Cell<Instant>,
    watcher_woken: Notify,
    is_removed: Cell<bool>,
    settings: SharedSettings,
    uplink: Rc<Uplink>,
}

impl SessionState {
    pub fn new(
        id: SessionId,
        record: SessionRecord,
        home: Home,
        settings: SharedSettings,
        uplink: Rc<Uplink>,
    ) -> Self {
        Self {
            id,
            home,
            has_had_prompt: Cell::new(false),
            urgent_shown: Cell::new(None),
            route: Cell::new(None),
            prompts: Prompts::default(),
            listener: Listener::default(),
            usage: RefCell::default(),
            record: RefCell::new(record),
            batching: Cell::new(false),
            pending_notice: Cell::new(None),
            has_unreported_prompt: Cell::new(false),
            obstacle: Cell::new(None),
            lasting_obstacle: Cell::new(None),
            instead_of_idle: Cell::new(None),
            shims: Cell::new(0),
            reported_presence: Cell::new(None),
            last_change: Cell::new(Instant::now()),
            watcher_woken: Notify::new(),
            is_removed: Cell::new(false),
            settings,
            uplink,
        }
    }

    /// Calls `ask` with the session's profile, or with the default profile if its agent has none.
    pub fn with_profile<R>(&self, ask: impl FnOnce(&Profile) -> R) -> R {
        static DEFAULT: LazyLock<Profile> = LazyLock::new(Profile::default);
        let settings = self.settings.borrow().clone();
        let profile = settings.agents.get(&self.record().agent);
        ask(profile.unwrap_or(&DEFAULT))
    }

    pub fn record(&self) -> Ref<'_, SessionRecord> {
        self.record.borrow()
    }

    pub fn is_running(&self) -> bool {
        let record = self.record();
        !record.is_pending() && record.ending.is_none()
    }

    /// Changes the record, and saves it.
    pub fn update(&self, change: impl FnOnce(&mut SessionRecord)) {
        self.batch(|| change(&mut self.record.borrow_mut()));
    }

    /// Runs `changes`, and saves the record once for all of its updates.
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

    /// Saves the record. On a full disk the session continues, and only a restart of the guest
    /// would lose the change.
    pub fn save(&self) {
        if !self.is_removed.get()
            && let Err(error) = Roster::of(&self.home).save(self.id, &self.record())
        {
            tracing::warn!("cannot save session {}: {error}", self.id);
        }
    }

    /// Deletes the record, and stops all further saves and reports.
    pub fn delete_record(&self) {
        self.is_removed.set(true);
        Roster::of(&self.home).remove(self.id);
    }

    pub fn is_removed(&self) -> bool {
        self.is_removed.get()
    }

    pub fn report(&self, report: Report) {
        if !self.is_removed.get() {
            self.uplink.send(&GuestToHost::Report(self.id, report));
        }
    }

    /// Reports the whole state again, as a host that has just connected needs.
    pub fn report_state(&self) {
        let record = self.record();

        self.reported_presence.set(None);
        self.report_prompts();
        self.report_presence();
        if let Some(id) = &record.conversation {
            self.report(Report::Conversation(id));
        }
        if let Some(mode) = &record.mode {
            self.report(Report::Mode(mode));
        }
        self.report_model();
        if self.has_unreported_prompt.get() {
            self.report_prompt();
        }
        self.report_last_turn();
        self.report_usage();
        if let Some(ending) = &record.ending {
            self.report(Report::Ended { launch: record.launch, ending: ending.on_wire() });
        }
    }

    /// Reports the model and the effort, if either is known.
    pub fn report_model(&self) {
        let SessionRecord { model, effort, .. } = &*self.record();
        if model.is_some() || effort.is_some() {
            self.report(Report::Model(model.as_deref(), effort.as_deref()));
        }
    }

    /// Reports how the last turn ended, once it is known whether the operator saw that.
    pub fn report_last_turn(&self) {
        if let Some(LastTurn { ended, words, seen: Some(seen) }) = &self.record().last_turn {
            self.report(Report::LastTurn {
                token: ended.0,
                ago: now() - *ended,
                seen: *seen,
                words,
            });
        }
    }

    /// Records that the operator has, or has not, looked at the agent since its last turn.
    pub fn set_seen(&self, seen: bool) {
        if self.record().last_turn.as_ref().is_some_and(|turn| turn.seen < Some(seen)) {
            self.update(|record| record.last_turn.iter_mut().for_each(|it| it.seen = Some(seen)));
            self.report_last_turn();
        }
    }

    /// Records the conversation's tokens and model, and reports a change.
    pub fn set_usage(&self, usage: Option<(u64, Option<String>)>) {
        if self.usage.replace(usage.clone()) != usage {
            self.report_usage();
        }
    }

    fn report_usage(&self) {
        if let Some((tokens, model)) = &*self.usage.borrow() {
            self.report(Report::Usage(*tokens, model.as_deref()));
        }
    }

    /// Tells the host that the operator has prompted the agent, now or at the next sync.
    pub fn report_prompt(&self) {
        self.has_unreported_prompt.set(self.uplink.current().is_none());
        self.report(Report::Prompted);
    }

    pub fn end(&self, ending: Ending) {
        self.update(|record| record.ending = Some(ending.clone()));
        let launch = self.record().launch;
        self.take_listener();
        self.report_closed(self.remove_prompts(|_, _| true));
        self.report(Report::Ended { launch, ending: ending.on_wire() });
    }

    pub fn presence(&self) -> Presence {
        let record = self.record();
        let has_route =
            record.pane.is_some() || self.route.get().is_some_and(|is_open| is_open(&record));
        let obstacle = if has_route { self.obstacle.get() } else { Some(Obstacle::NoRoute) };
        let obstacle = self.lasting_obstacle.get().or(obstacle);
        let SessionRecord { activity, class, access, protocol, halt, resets, .. } = *record;
        let activity = self.instead_of_idle.get().unwrap_or(activity);
        let (shim, outdated) = (self.shims.get() > 0, protocol < wire::OLDEST_VERSION);
        Presence { activity, obstacle, class, shim, access, outdated, halt, resets }
    }

    /// Reports the session's presence if it has changed.
    pub fn report_presence(&self) {
        let presence = self.presence();
        if self.is_running() && self.reported_presence.replace(Some(presence)) != Some(presence) {
            self.report(Report::Alive { launch: self.record().launch, presence });
        }
    }

    /// Records what the agent is doing, and whether a turn has ended. Without a dialog, no prompt is
    /// open.
    pub fn set_activity(&self, activity: Activity, ends_turn: bool) {
        self.update(|record| {
            record.activity = activity;
            record.in_turn &= activity != Activity::Idle;
            if ends_turn {
                record.turn_ended = now();
            }
            if activity == Activity::Busy {
                (record.halt, record.resets) = (None, None);
            }
        });
        self.instead_of_idle.update(|shown| shown.filter(|_| activity == Activity::Idle));
        self.lasting_obstacle.set(None);
        if ends_turn {
            self.report(Report::TurnEnded);
        }
        self.set_obstacle(None);
        if activity != Activity::Dialog {
            self.report_closed(self.remove_prompts(|_, _| true));
        }
        self.mark_changed();
    }

    /// Whether a call that has been waiting for `waited` was made in a turn that has since ended.
    pub fn turn_ended_within(&self, waited: Span) -> bool {
        let (now, ended) = (now(), self.record().turn_ended);
        // If the clock was set back, a turn end in the future must not orphan every call.
        now - waited < ended && ended <= now
    }

    pub fn set_obstacle(&self, obstacle: Option<Obstacle>) {
        self.obstacle.set(obstacle);
        self.report_presence();
    }

    pub fn lasting_obstacle(&self) -> Option<Obstacle> {
        self.lasting_obstacle.get()
    }

    pub fn set_lasting_obstacle(&self, obstacle: Option<Obstacle>) {
        self.lasting_obstacle.set(obstacle);
        self.report_presence();
    }

    /// Keeps reporting the previous activity until [`end_deferred_idle`](Self::end_deferred_idle)
    /// is called.
    pub fn defer_idle(&self) {
        self.instead_of_idle.set(Some(self.presence().activity));
    }

    /// Reports an idle agent as idle again, once its prompt has been seen or cannot be.
    pub fn end_deferred_idle(&self) {
        self.instead_of_idle.set(None);
        self.report_presence();
    }

    pub fn count_shim(&self) {
        self.shims.update(|shims| shims + 1);
        self.update(|record| record.protocol = wire::VERSION);
    }

    pub fn shim_left(&self) {
        self.shims.update(|shims| shims - 1);
        self.report_presence();
    }

    pub fn pending_notice(&self) -> Option<Notice> {
        self.pending_notice.get()
    }

    /// Sets the pending notice. If the agent has already been given it, that is reported again
    /// instead.
    pub fn set_pending_notice(&self, notice: Option<Notice>) {
        let given = notice.and_then(|notice| self.already_given(notice));
        if let Some(given) = given {
            self.report(Report::Noticed(given));
        }
        let pending = notice.filter(|_| given.is_none());
        match (self.pending_notice.replace(pending), pending) {
            (_, None) => {
                self.set_obstacle(None);
                self.wake_watcher();
            }
            (None, Some(_)) if self.record().activity == Activity::Idle => self.mark_changed(),
            (None, Some(_)) => self.wake_watcher(),
            (Some(_), Some(_)) => {}
        }
    }

    /// The notice with the same number that the agent has already been given, if any.
    pub fn already_given(&self, notice: Notice) -> Option<Notice> {
        self.record().noticed.filter(|given| self.is_running() && given.number == notice.number)
    }

    /// Records and reports that the agent has been given a notice.
    pub fn mark_notice_given(&self, notice: Notice) {
        let notice = self.already_given(notice).unwrap_or(notice);
        self.update(|record| record.noticed = Some(notice));
        self.report(Report::Noticed(notice));
        if self.pending_notice().is_some_and(|pending| pending.number == notice.number) {
            self.set_pending_notice(None);
        }
    }

    /// When [`mark_changed`](Self::mark_changed) was last called. An observation that began earlier
    /// is stale.
    pub fn last_change(&self) -> Instant {
        self.last_change.get()
    }

    /// Makes every earlier observation stale, and restarts the back-off between polls.
    pub fn mark_changed(&self) {
        self.last_change.set(Instant::now());
        self.wake_watcher();
    }

    /// Makes the watcher recalculate when to poll next.
    pub fn wake_watcher(&self) {
        self.watcher_woken.notify_one();
    }

    /// Waits until `holds` is true. Only the watcher's own task may call this.
    pub async fn wait_until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.watcher_woken().await;
        }
    }

    pub async fn watcher_woken(&self) {
        self.watcher_woken.notified().await;
    }
}
