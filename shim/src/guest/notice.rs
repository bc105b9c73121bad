//! Giving an idle agent its notice: by its doorbell if it has one, or else by typing.
//!
//! A busy one gets it from a hook, in `hooks`.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use recado_core::{Activity, Notice, Obstacle, Presence};
use tokio::time::{Instant, sleep, timeout};

use super::Guest;
use super::session::Session;
use super::sight::Sight;
use super::tmux::Pane;
use crate::profile::Look;

/// Between the paste and Enter. Any sooner, and some agents take Enter for a part of the text.
const PAUSE: Duration = Duration::from_millis(150);
/// How long a paste may take to show, and a notice to be confirmed by the prompt hook.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the operator's keys are waited out. An agent empties its prompt a moment before its hook
/// tells of the turn, and a person who has deleted a draft often types another.
const QUIET: Duration = Duration::from_secs(2);

/// Gives one session its notices.
#[derive(Default)]
pub struct Notifier {
    /// When the operator's draft was last seen.
    drafted: Option<Instant>,
    /// What the last looks have agreed on, and since when.
    unchanged: Option<(Option<Look>, String, Instant)>,
}

impl Notifier {
    /// Does what a fresh `sight` allows: gives the notice that is owed, or clears one that is not.
    /// `says_idle` is whether the agent's own state file does.
    pub async fn attend(
        &mut self,
        guest: &Guest,
        session: &Session,
        pane: &Pane,
        sight: &Sight,
        says_idle: bool,
    ) -> Result<()> {
        let is_still = self.observe(sight) >= QUIET;
        if sight.activity() == Some(Activity::Idle) && sight.own_draft().is_none() {
            // Ours is gone, or the operator has typed beside it and so made it theirs.
            session.amend(|record| record.pasted = false);
        }
        if session.record().activity != Activity::Idle || sight.is_engaged() {
            return Ok(());
        }
        let Some(notice) = session.owed() else {
            // Backspace would take the keys of a person who begins to type as the turn ends.
            return if is_still { clear(session, pane, sight).await } else { Ok(()) };
        };
        // A conversation that begins at the doorbell goes without the shim's instructions.
        let may_ring = sight.own_draft().is_none() && session.prompted.get();
        if sight.obstacle() == Some(Obstacle::Unrecognised) && says_idle && is_still && may_ring {
            // It needs no keys, so it does not depend on the screen rules.
            ring(session, notice).await;
            return Ok(());
        }
        // The doorbell waits too: a turn that starts under the operator's typing can open a dialog,
        // which their next key would answer.
        if !is_clear(session, sight)
            || self.drafted.is_some_and(|at| at.elapsed() < QUIET)
            || may_ring && ring(session, notice).await
        {
            return Ok(());
        }
        let is_typed = match sight.look {
            Some(_) => sight.own_draft().is_some(),
            None => session.record().pasted,
        };
        if !is_typed {
            // A paste that was slow to show is known again only if its repeat is the same.
            let earlier = session.record().pasted_notice.filter(|it| it.number == notice.number);
            paste(session, pane, earlier.unwrap_or(notice)).await?;
        }
        submit(guest, session, pane, notice).await
    }

    /// Takes in a look, and gives how long the prompt has been as it is now.
    fn observe(&mut self, sight: &Sight) -> Duration {
        if sight.obstacle() == Some(Obstacle::Draft) {
            self.drafted = Some(Instant::now());
        }
        self.unchanged
            .take_if(|(look, area, _)| (&*look, &*area) != (&sight.look, &sight.typing_area));
        let now = || (sight.look.clone(), sight.typing_area.clone(), Instant::now());
        self.unchanged.get_or_insert_with(now).2.elapsed()
    }
}

/// Rings the doorbell, and says whether there was one to ring. Time has then passed.
pub async fn ring(session: &Session, notice: Notice) -> bool {
    let Some(doorbell) = session.answering_doorbell() else {
        session.drop_doorbell();
        return false;
    };
    let answered = async {
        doorbell.ring(&notice.to_string()).await?;
        until(session, || session.record().activity != Activity::Idle).await;
        anyhow::Ok(())
    };
    if let Err(error) = timeout(PATIENCE, answered).await.unwrap_or_else(|late| Err(late.into())) {
        tracing::info!("session {} does not answer its inbox socket: {error:#}", session.id);
        session.drop_doorbell();
    }
    true
}

/// Records what is in the way, and says whether keys may be sent.
fn is_clear(session: &Session, sight: &Sight) -> bool {
    let (before, obstacle) = (session.presence(), sight.obstacle());
    // A failure stays on show until a try has worked.
    let failure = before.obstacle.filter(|&obstacle| obstacle == Obstacle::Failed);
    let matters = before.activity == Activity::Idle && session.owed().is_some();
    // A screen that is being redrawn matches no rule either, so `watch` reports only one that lasts.
    let shown = obstacle.filter(|&obstacle| obstacle != Obstacle::Unrecognised);
    session.obstruct(shown.or(failure).filter(|_| matters));
    let obstacle = obstacle.or(session.condition().filter(|&it| it == Obstacle::Stopped));
    Presence { obstacle, ..before }.takes_notice() && !sight.is_engaged()
}

/// Pastes a notice. That is recorded first, since tmux goes on even if this guest is killed, and the
/// next guest would take the text for the operator's draft.
async fn paste(session: &Session, pane: &Pane, notice: Notice) -> Result<()> {
    let prompt = session.record().prompt;
    session.amend(|record| {
        (record.pasted, record.pasted_notice, record.prompt) = (true, Some(notice), None);
    });
    let outcome = pane.paste(notice).await;
    session.amend(|record| {
        record.pasted = outcome.is_ok();
        record.prompt = prompt.filter(|_| outcome.is_err());
    });
    outcome
}

/// Presses Enter on our notice, if a last look finds that and nothing else.
async fn submit(guest: &Guest, session: &Session, pane: &Pane, first: Notice) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let sight = loop {
        sleep(PAUSE).await;
        let sight = Sight::take(guest, session, pane).await?;
        if sight.look != Some(Look::Idle) {
            break sight;
        }
        if session.record().activity != Activity::Idle || session.given(first).is_some() {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "the pasted notice does not show");
    };
    // With no screen to read, a withdrawn notice could not be cleared, and would be left lying.
    let is_blind = sight.look.is_none();
    let notice = session.owed().or(is_blind.then_some(first));
    let Some(notice) = notice.filter(|_| is_clear(session, &sight)) else { return Ok(()) };
    pane.press("Enter", 1).await?;

    if !is_blind {
        let is_confirmed = || session.owed().is_none_or(|owed| owed.number != notice.number);
        if timeout(PATIENCE, until(session, is_confirmed)).await.is_ok() {
            return Ok(());
        }
        // Not every agent has a prompt hook.
        let sight = Sight::take(guest, session, pane).await?;
        match sight.look {
            Some(Look::Idle | Look::Busy) => {}
            _ if sight.own_draft().is_some() => bail!("Enter did not submit the notice"),
            _ => return Ok(()),
        }
    }
    session.amend(|record| record.pasted = false);
    session.noticed(notice);
    Ok(())
}

/// Takes back a notice that we pasted and is no longer owed, if it is alone at the prompt.
async fn clear(session: &Session, pane: &Pane, sight: &Sight) -> Result<()> {
    let is_ours = session.record().pasted && sight.barrier.is_none();
    if let Some(characters) = sight.own_draft().filter(|_| is_ours) {
        pane.press("BSpace", characters).await?;
        session.amend(|record| record.pasted = false);
    }
    Ok(())
}

async fn until(session: &Session, holds: impl Fn() -> bool) {
    while !holds() {
        session.stirred().await;
    }
}
