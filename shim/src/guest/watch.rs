//! Keeping a session's state true between its hooks: when to look, and what follows from a look.
//!
//! Hooks miss Esc, some API errors, approved dialogs and all that comes before the first of them.
//! The agent's own state file corrects those, or else its screen. Both lag, so they are believed
//! only once they have differed from the hooks for a while. The screen of an idle session that is
//! owed nothing is captured only after its agent has drawn something.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use recado_core::{Activity, Halt, Obstacle, Time};
use tokio::time::{Instant, timeout_at};

use super::notice::{self, Notifier};
use super::plain_prompt::PlainPrompt;
use super::roster::Record;
use super::session::Session;
use super::sight::Sight;
use super::{Guest, halt, vitals};
use crate::profile::{Look, Recorded};

/// How long the screen has to differ from the hooks before it is believed.
const SETTLE: Duration = Duration::from_millis(300);
/// The same for the end of a turn, where a mistake would release the agent's blocked calls, and for
/// a screen that matches no rule.
const SETTLE_TURN: Duration = Duration::from_millis(1000);
/// The same for such a screen while the agent starts.
const SETTLE_START: Duration = Duration::from_secs(7);
/// Failures in a row before they are shown, and tries become rare.
const TRIES: u32 = 3;
const AFTER_FAILING: Duration = Duration::from_secs(15);

/// Keeps a running session's state true, and gives it its notices.
pub async fn over(guest: &Guest, session: &Session) -> Infallible {
    let mut watch = Watch {
        guest,
        session,
        looked: None,
        captured: SystemTime::UNIX_EPOCH,
        doubt: None,
        unknown_since: None,
        failures: 0,
        notifier: Notifier::default(),
        plain_prompt: PlainPrompt::default(),
    };
    loop {
        match watch.next_look() {
            at if at > Instant::now() => drop(timeout_at(at, session.stirred()).await),
            _ => watch.step().await,
        }
    }
}

struct Watch<'a> {
    guest: &'a Guest,
    session: &'a Session,
    /// When the last look began.
    looked: Option<Instant>,
    /// When the last look began that did more than find the terminal quiet.
    captured: SystemTime,
    /// What the state file or the screen has said against the hooks, and since when.
    doubt: Option<(Activity, Instant)>,
    /// Since when the screen has not been the agent's own, or has matched no rule.
    unknown_since: Option<Instant>,
    failures: u32,
    notifier: Notifier,
    plain_prompt: PlainPrompt,
}

impl Watch<'_> {
    /// The shortest and the longest pause between looks, in milliseconds. `None` while there is
    /// nothing to expect.
    fn pace(&self) -> Option<(u64, u64)> {
        let Self { guest, session, .. } = *self;
        let (record, owed) = (session.record(), session.owed().is_some());
        let has_pane = record.pane.is_some();
        let reads_screen = has_pane && guest.reads_screen(session);
        let is_readable = reads_screen || guest.with_profile(session, |it| it.state_file.is_some());
        Some(match record.activity {
            Activity::Idle if has_pane && !reads_screen && record.prompt.is_none() => (150, 150),
            Activity::Idle if owed && (has_pane || session.doorbell().is_some()) => (0, 1_000),
            _ if !is_readable => return None,
            _ if self.doubt.is_some_and(|(_, from)| from >= session.since()) => (150, 150),
            Activity::Starting => (100, 2_000),
            _ if self.unknown_since.is_some() && session.condition().is_none() => (500, 500),
            Activity::Idle if record.pasted => (100, 1_000),
            Activity::Idle => return None,
            Activity::Dialog => (250, 2_000),
            Activity::Busy if owed => (500, 2_000),
            Activity::Busy => (1_000, 5_000),
        })
    }

    fn next_look(&self) -> Instant {
        let since = self.session.since();
        let Some(last) = self.looked.filter(|&looked| looked >= since) else {
            return since
                + Duration::from_millis(self.pace().map_or(1_000, |(shortest, _)| shortest));
        };
        let (shortest, longest) = self.pace().unwrap_or((5_000, 5_000));
        let [shortest, longest] = [shortest.max(25), longest].map(Duration::from_millis);
        let pause = ((last - since) / 4).clamp(shortest, longest);
        last + if self.failures >= TRIES { AFTER_FAILING } else { pause }
    }

    async fn step(&mut self) {
        self.looked = Some(Instant::now());
        let Err(error) = self.look().await else { return self.failures = 0 };
        self.failures = self.failures.saturating_add(1);
        if self.failures == TRIES {
            tracing::warn!("cannot reach session {}: {error:#}", self.session.id);
        }
        if self.failures >= TRIES {
            self.session.end_awaiting_prompt();
            self.session.obstruct(self.session.owed().map(|_| Obstacle::Failed));
        }
    }

    async fn look(&mut self) -> Result<()> {
        let Self { guest, session, .. } = *self;
        let (pane, since) = (session.record().pane.clone(), session.since());
        let is_routine = self.pace().is_none();
        let is_quiet = is_routine && !vitals::has_drawn_since(session, self.captured);
        if !is_quiet && session.record().activity != Activity::Starting {
            vitals::undo_suspension(session);
        }
        if vitals::is_stopped(session) {
            session.set_condition(Some(Obstacle::Stopped));
            session.end_awaiting_prompt();
            return Ok(());
        }
        if session.condition() == Some(Obstacle::Stopped) {
            session.set_condition(None);
        } else if is_quiet {
            return Ok(());
        }

        self.captured = SystemTime::now();
        let Some(pane) = pane.filter(|_| !is_routine || guest.reads_screen(session)) else {
            self.correct(&vitals::recorded(guest, session), &Sight::default());
            let is_idle = !is_routine && session.record().activity == Activity::Idle;
            if let Some(notice) = session.owed().filter(|_| is_idle) {
                notice::ring(session, notice).await;
            }
            return Ok(());
        };
        let sight = Sight::take(guest, session, &pane).await?;
        if session.since() != since {
            return Ok(());
        }
        let recorded = vitals::recorded(guest, session);
        self.correct(&recorded, &sight);
        self.note_unknown_screen(&recorded, &sight);
        let Record { activity, prompt, .. } = *session.record();
        if activity == Activity::Idle && prompt.is_none() && !guest.reads_screen(session) {
            self.plain_prompt.observe(session, &sight);
            return Ok(());
        }
        let says_idle = recorded.activity == Some(Activity::Idle);
        self.notifier.attend(guest, session, &pane, &sight, says_idle).await
    }

    /// Corrects what the hooks have said, and notes an API error that they have not told of.
    fn correct(&mut self, recorded: &Recorded, sight: &Sight) {
        let Self { guest, session, .. } = *self;
        let Record { activity: believed, in_turn, .. } = *session.record();
        let earlier = self.doubt.take().filter(|&(_, from)| from >= session.since());
        let Some(shown) =
            activity(believed, recorded, sight.activity()).filter(|&it| it != believed)
        else {
            self.note_error(believed, recorded, sight);
            return session.publish();
        };
        let from = earlier.filter(|&(was, _)| was == shown).map_or_else(Instant::now, |it| it.1);
        let ends_turn = shown == Activity::Idle && believed != Activity::Starting;
        if from.elapsed() < if ends_turn { SETTLE_TURN } else { SETTLE } {
            self.doubt = Some((shown, from));
            return;
        }
        if ends_turn && in_turn && guest.with_profile(session, |it| it.is_silent_on_interrupt()) {
            halt::interrupted(session);
        }
        self.note_error(shown, recorded, sight);
        session.shift(shown, ends_turn);
    }

    fn note_error(&self, activity: Activity, recorded: &Recorded, sight: &Sight) {
        let Record { halt, in_turn, turn_ended, .. } = *self.session.record();
        // A resumed conversation may end with the error that ended it last time.
        let has_had_turn = in_turn || turn_ended != Time::default();
        let error = match activity {
            _ if halt.is_some_and(Halt::is_error) => return,
            Activity::Idle if has_had_turn => &recorded.error,
            Activity::Dialog => &sight.error,
            _ => return,
        };
        match error {
            Some(text) => halt::failed(self.session, text),
            None if activity == Activity::Idle => self.session.amend(|record| record.failures = 0),
            None => {}
        }
    }

    /// Reports a screen at which no notice could be given, once that has lasted. It is no matter
    /// while the agent is known to be at work, or needs the operator anyway.
    fn note_unknown_screen(&mut self, recorded: &Recorded, sight: &Sight) {
        let activity = self.session.record().activity;
        let condition = match sight.look {
            _ if activity == Activity::Dialog => None,
            _ if activity == Activity::Busy && recorded.activity == Some(Activity::Busy) => None,
            Some(Look::Unrecognised) => Some(Obstacle::Unrecognised),
            // The rules take for a turn what the agent itself says is none.
            Some(Look::Busy)
                if (activity, recorded.activity) == (Activity::Idle, Some(Activity::Idle)) =>
            {
                Some(Obstacle::Unrecognised)
            }
            Some(Look::Shell) => Some(Obstacle::Shell),
            _ => None,
        };
        self.unknown_since = condition.map(|_| self.unknown_since.unwrap_or_else(Instant::now));
        let settle = if activity == Activity::Starting { SETTLE_START } else { SETTLE_TURN };
        let has_lasted = self.unknown_since.is_some_and(|since| since.elapsed() >= settle);
        self.session.set_condition(condition.filter(|_| has_lasted));
    }
}

/// What an agent is doing, by its state file first and then by its screen.
fn activity(believed: Activity, recorded: &Recorded, shown: Option<Activity>) -> Option<Activity> {
    use Activity::{Busy, Dialog, Idle};
    match (recorded.activity, shown) {
        (_, Some(Dialog)) => shown,
        (Some(Busy), None) if believed == Dialog && !recorded.knows_dialogs => None,
        // Work in the background can count as busy, at a prompt that takes a notice.
        (Some(Busy), Some(Idle)) => None,
        (recorded, shown) => recorded.or(shown),
    }
}

#[cfg(test)]
mod tests {
    use Activity::{Busy, Dialog, Idle};

    use super::*;

    #[test]
    fn a_state_file_comes_before_the_screen_in_all_that_it_knows() {
        let file = |activity, knows_dialogs| Recorded { activity, knows_dialogs, error: None };
        for (believed, recorded, shown, expected) in [
            (Busy, file(Some(Idle), true), Some(Busy), Some(Idle)),
            (Busy, file(Some(Idle), true), None, Some(Idle)),
            (Busy, file(None, true), Some(Idle), Some(Idle)),
            (Idle, file(Some(Busy), true), Some(Idle), None),
            (Busy, file(Some(Busy), false), Some(Dialog), Some(Dialog)),
            (Dialog, file(Some(Busy), false), None, None),
            (Dialog, file(Some(Busy), true), None, Some(Busy)),
        ] {
            assert_eq!(activity(believed, &recorded, shown), expected, "{recorded:?}, {shown:?}");
        }
    }
}
