//! Polls a session's driver, to keep the session's state correct between hooks and to give it its
//! notices.
//!
//! Hooks miss Esc, some API errors, approved dialogs, and everything before the first hook. The
//! driver's observations correct those. Observations lag, so they are debounced: they apply only
//! after they have disagreed with the hooks for a while.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use recado_core::{Activity, Halt, Obstacle, Time};
use recado_ipc::Backoff;
use recado_roster::SessionRecord;
use tokio::time::{Instant, timeout_at};

use super::session::Session;
use crate::guest::driver::{Observation, halt};

/// How long an observation must disagree with the hooks before it applies.
pub const SETTLE: Duration = Duration::from_millis(300);
/// The longer delay for the end of a turn, where a mistake would release the agent's blocked calls,
/// and for an obstacle.
const SETTLE_TURN: Duration = Duration::from_millis(1000);
/// The delay for an obstacle while the agent is starting.
const SETTLE_START: Duration = Duration::from_secs(7);
/// The number of consecutive failures after which they are reported, and polling slows down.
const ATTEMPTS: u32 = 3;
const DELAY_AFTER_FAILURES: Duration = Duration::from_secs(15);
/// The delays between polls when no change is expected: after a change, and from then on.
const FIRST_ROUTINE_DELAY: Duration = Duration::from_secs(1);
const ROUTINE_DELAY: Duration = Duration::from_secs(5);
/// The shortest delay between two polls.
const MIN_DELAY: Duration = Duration::from_millis(25);

/// Keeps a running session's state correct, and gives it its notices.
pub async fn run(session: &Session) -> Infallible {
    let mut watcher =
        Watcher { session, polled: None, mismatch: None, obstacle_since: None, failures: 0 };
    loop {
        match watcher.next_poll() {
            at if at > Instant::now() => drop(timeout_at(at, session.watcher_woken()).await),
            _ => watcher.step().await,
        }
    }
}

struct Watcher<'a> {
    session: &'a Session,
    /// When the last poll began.
    polled: Option<Instant>,
    /// The observed activity that disagrees with the hooks, and when it was first seen.
    mismatch: Option<(Activity, Instant)>,
    /// When the current obstacle was first observed.
    obstacle_since: Option<Instant>,
    failures: u32,
}

impl Watcher<'_> {
    /// The range of delays between polls, or `None` if no change is expected.
    fn interval(&self) -> Option<Backoff> {
        let (session, driver) = (self.session, self.session.driver());
        let SessionRecord { activity, pasted, .. } = *session.record();
        if activity == Activity::Idle
            && let Some(interval) = driver.idle_interval()
        {
            return Some(interval);
        }
        let (first, longest) = match activity {
            _ if !driver.can_observe() => return None,
            _ if self.mismatch.is_some_and(|(_, from)| from >= session.last_change()) => (150, 150),
            Activity::Starting => (100, 2_000),
            _ if self.obstacle_since.is_some() && session.lasting_obstacle().is_none() => {
                (500, 500)
            }
            Activity::Idle if pasted => (100, 1_000),
            Activity::Idle => return None,
            Activity::Dialog => (250, 2_000),
            Activity::Busy if session.pending_notice().is_some() => (500, 2_000),
            Activity::Busy => (1_000, 5_000),
        };
        Some(Backoff::millis(first, longest))
    }

    fn next_poll(&self) -> Instant {
        let (changed, interval) = (self.session.last_change(), self.interval());
        let Some(last) = self.polled.filter(|&polled| polled >= changed) else {
            return changed + interval.map_or(FIRST_ROUTINE_DELAY, |interval| interval.first);
        };
        let delay =
            interval.map_or(ROUTINE_DELAY, |it| it.delay_after(last - changed).max(MIN_DELAY));
        last + if self.failures >= ATTEMPTS { DELAY_AFTER_FAILURES } else { delay }
    }

    async fn step(&mut self) {
        self.polled = Some(Instant::now());
        let Err(error) = self.poll().await else { return self.failures = 0 };
        self.failures = self.failures.saturating_add(1);
        if self.failures == ATTEMPTS {
            tracing::warn!("cannot reach session {}: {error:#}", self.session.id);
        }
        if self.failures >= ATTEMPTS {
            self.session.end_deferred_idle();
            self.session.set_obstacle(self.session.pending_notice().map(|_| Obstacle::Failed));
        }
    }

    async fn poll(&mut self) -> Result<()> {
        let (session, is_routine) = (self.session, self.interval().is_none());
        let Some(observation) = session.driver().observe(is_routine).await? else { return Ok(()) };
        self.correct_activity(&observation);
        if observation.covers_obstacles() {
            self.report_obstacle(&observation);
        }
        session.driver().give_notice(&observation).await
    }

    /// Corrects the activity that the hooks reported, and records an API error that they missed.
    fn correct_activity(&mut self, observation: &Observation) {
        let session = self.session;
        let SessionRecord { activity: believed, in_turn, .. } = *session.record();
        let earlier = self.mismatch.take().filter(|&(_, from)| from >= session.last_change());
        let observed = observation.activity(believed).filter(|_| !session.is_dialog_hidden());
        let Some(observed) = observed.filter(|&it| it != believed) else {
            self.record_error(believed, observation);
            return session.report_presence();
        };
        let from = earlier.filter(|&(was, _)| was == observed).map_or_else(Instant::now, |it| it.1);
        let ends_turn = observed == Activity::Idle && believed != Activity::Starting;
        if from.elapsed() < if ends_turn { SETTLE_TURN } else { SETTLE } {
            self.mismatch = Some((observed, from));
            return;
        }
        if ends_turn && in_turn && session.with_profile(|it| it.is_silent_on_interrupt()) {
            halt::interrupted(session);
        }
        self.record_error(observed, observation);
        session.set_activity(observed, ends_turn);
    }

    fn record_error(&self, activity: Activity, observation: &Observation) {
        let SessionRecord { halt, in_turn, turn_ended, .. } = *self.session.record();
        // A resumed conversation may still end with the error from its previous run.
        let has_had_turn = in_turn || turn_ended != Time::default();
        let error = match activity {
            _ if halt.is_some_and(Halt::is_error) => return,
            Activity::Idle if has_had_turn => observation.turn_error(),
            Activity::Dialog => observation.dialog_error(),
            _ => return,
        };
        match error {
            Some(text) => halt::failed(self.session, text),
            None if activity == Activity::Idle => self.session.update(|record| record.failures = 0),
            None => {}
        }
    }

    /// Reports an obstacle to notices once it has lasted for a while.
    fn report_obstacle(&mut self, observation: &Observation) {
        let activity = self.session.record().activity;
        let obstacle = observation.obstacle(activity);
        self.obstacle_since = obstacle.map(|_| self.obstacle_since.unwrap_or_else(Instant::now));
        let settle = if activity == Activity::Starting { SETTLE_START } else { SETTLE_TURN };
        let has_lasted = self.obstacle_since.is_some_and(|since| since.elapsed() >= settle);
        self.session.set_lasting_obstacle(obstacle.filter(|_| has_lasted));
    }
}
