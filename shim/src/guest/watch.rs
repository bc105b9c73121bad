//! Looking at a session's screen: when to, and what follows from it.
//!
//! Hooks miss Esc, API errors, approved dialogs and all that comes before the first of them. The
//! screen corrects those, but it lags, so it is believed only once it has stuck to its story.
//! An idle session that is owed nothing is never looked at.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use recado_core::{Activity, Obstacle};
use tokio::time::{Instant, timeout_at};

use super::session::Session;
use super::sight::Sight;
use super::{Guest, notice};

/// How long the screen has to differ from the hooks before it is believed.
const SETTLE: Duration = Duration::from_millis(300);
/// The same for the end of a turn, where a mistake would release the agent's blocked calls.
const SETTLE_TURN: Duration = Duration::from_millis(1000);
/// Failures in a row before they are shown, and tries become rare.
const TRIES: u32 = 3;
const AFTER_FAILING: Duration = Duration::from_secs(15);

/// Keeps a running session's state true, and gives it its notices.
pub async fn over(guest: &Guest, session: &Session) -> Infallible {
    let mut watch = Watch { guest, session, looked: None, doubt: None, failures: 0 };
    loop {
        match watch.next_look() {
            None => session.stirred().await,
            Some(at) if at > Instant::now() => drop(timeout_at(at, session.stirred()).await),
            Some(_) => watch.step().await,
        }
    }
}

struct Watch<'a> {
    guest: &'a Guest,
    session: &'a Session,
    /// When the last look began.
    looked: Option<Instant>,
    /// What the screen has said against the hooks, and since when.
    doubt: Option<(Activity, Instant)>,
    failures: u32,
}

impl Watch<'_> {
    fn next_look(&self) -> Option<Instant> {
        let reads_screen = self.guest.reads_screen(self.session);
        let (record, since) = (self.session.record(), self.session.since());
        let owed = self.session.owed().is_some();
        let looked = self.looked.filter(|&looked| looked >= since);
        let has_pane = record.pane.is_some();

        // The shortest and the longest pause, in milliseconds.
        let (shortest, longest) = match record.activity {
            _ if !has_pane && self.session.doorbell().is_none() => return None,
            Activity::Idle if owed && looked.is_none() => return Some(since),
            Activity::Idle if owed => (25, 1_000),
            _ if !has_pane || !reads_screen => return None,
            _ if self.doubt.is_some_and(|(_, from)| from >= since) => (150, 150),
            Activity::Idle if record.pasted => (100, 5_000),
            Activity::Idle => return None,
            Activity::Starting => (100, 5_000),
            Activity::Dialog => (250, 2_000),
            Activity::Busy if owed => (500, 2_000),
            Activity::Busy => (1_000, 10_000),
        };
        let [shortest, longest] = [shortest, longest].map(Duration::from_millis);
        let last = looked.unwrap_or(since);
        let pause = ((last - since) / 4).clamp(shortest, longest);
        Some(last + if looked.is_some() && self.failures >= TRIES { AFTER_FAILING } else { pause })
    }

    async fn step(&mut self) {
        self.looked = Some(Instant::now());
        match self.look().await {
            Ok(()) => self.failures = 0,
            Err(error) => {
                self.failures = self.failures.saturating_add(1);
                if self.failures == TRIES {
                    tracing::warn!("cannot reach session {}: {error:#}", self.session.id);
                }
                if self.failures >= TRIES && self.session.owed().is_some() {
                    self.session.obstruct(Some(Obstacle::Failed));
                }
            }
        }
    }

    async fn look(&mut self) -> Result<()> {
        let Self { guest, session, .. } = *self;
        let (pane, since) = (session.record().pane.clone(), session.since());
        let Some(pane) = pane else {
            notice::ring(session).await;
            return Ok(());
        };
        let sight = Sight::take(guest, session, &pane).await?;
        if session.since() != since {
            return Ok(());
        }
        self.correct(&sight);
        notice::attend(guest, session, &pane, &sight).await
    }

    fn correct(&mut self, sight: &Sight) {
        let believed = self.session.record().activity;
        let earlier = self.doubt.take().filter(|&(_, from)| from >= self.session.since());
        let Some(shown) = sight.activity().filter(|&shown| shown != believed) else { return };
        let from = earlier.filter(|&(was, _)| was == shown).map_or_else(Instant::now, |it| it.1);
        let ends_turn = shown == Activity::Idle && believed != Activity::Starting;
        if from.elapsed() >= if ends_turn { SETTLE_TURN } else { SETTLE } {
            self.session.shift(shown, ends_turn);
        } else {
            self.doubt = Some((shown, from));
        }
    }
}
