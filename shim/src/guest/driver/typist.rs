//! Gives an idle agent its notice at its terminal: through its inbox socket if it has one, or else
//! by typing.
//!
//! A busy agent gets its notice from a hook instead.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use recado_core::{Activity, Notice, Obstacle, Presence};
use recado_profile::{RecordedState, ScreenState};
use recado_tmux::Pane;
use tokio::time::{Instant, sleep, timeout};

use super::claude_socket::ClaudeSocket;
use super::pane_view::PaneView;
use crate::guest::state::session::SessionState;

/// The delay between the paste and Enter. With less, some agents treat Enter as part of the pasted
/// text.
const ENTER_DELAY: Duration = Duration::from_millis(150);
/// How long a paste may take to appear, and a notice to be confirmed by the prompt hook.
const TIMEOUT: Duration = Duration::from_secs(2);
/// How long the prompt must be left alone after the operator has typed. An agent empties its prompt
/// just before its hook reports the turn, and a person who has deleted a draft often types another.
const QUIET_TIME: Duration = Duration::from_secs(2);

/// Types one session's notices into its pane.
#[derive(Default)]
pub struct Typist {
    /// When the operator's draft was last seen.
    drafted: Cell<Option<Instant>>,
    /// The prompt that the latest captures agree on, and when it first appeared.
    unchanged: RefCell<Option<(Option<ScreenState>, String, Instant)>>,
}

impl Typist {
    /// Gives the pending notice, or erases one that is no longer pending, as far as a fresh `view`
    /// allows. `recorded` is what the agent's own state file says.
    pub async fn give_notice(
        &self,
        session: &SessionState,
        pane: &Pane,
        socket: &ClaudeSocket,
        view: &PaneView,
        recorded: &RecordedState,
    ) -> Result<()> {
        let is_unchanged = self.observe(view) >= QUIET_TIME;
        if view.activity() == Some(Activity::Idle) && view.own_draft().is_none() {
            // Our paste is gone, or the operator has typed next to it, which makes it their draft.
            session.update(|record| record.pasted = false);
        }
        if session.record().activity != Activity::Idle || view.is_busy_or_asking() {
            return Ok(());
        }
        let Some(notice) = session.pending_notice() else {
            // Backspace could erase the keystrokes of a person who starts typing as the turn ends.
            return if is_unchanged { erase(session, pane, view).await } else { Ok(()) };
        };
        // A conversation that is started through the socket does not get the shim's instructions.
        // After `/clear`, the state file names the new one before any hook does.
        let is_new = recorded.conversation.is_some()
            && recorded.conversation != session.record().conversation;
        let may_use_socket = view.own_draft().is_none() && session.has_had_prompt.get() && !is_new;
        if view.obstacle() == Some(Obstacle::Unrecognised)
            && recorded.activity == Some(Activity::Idle)
            && is_unchanged
            && may_use_socket
        {
            // The socket needs no keystrokes, so it does not depend on the screen rules.
            socket.send(session, notice).await;
            return Ok(());
        }
        // The socket also waits for the operator. A turn that starts while they type can open a
        // dialog, which their next key would answer.
        if !may_type(session, view)
            || self.drafted.get().is_some_and(|at| at.elapsed() < QUIET_TIME)
            || may_use_socket && socket.send(session, notice).await
        {
            return Ok(());
        }
        let is_pasted = match view.screen {
            Some(_) => view.own_draft().is_some(),
            None => session.record().pasted,
        };
        if !is_pasted {
            // A paste that was slow to appear is recognised later only if its repeat has the same
            // text.
            let earlier = session.record().pasted_notice.filter(|it| it.number == notice.number);
            paste(session, pane, earlier.unwrap_or(notice)).await?;
        }
        submit(session, pane, notice).await
    }

    /// Records a capture, and returns how long the prompt has been unchanged.
    fn observe(&self, view: &PaneView) -> Duration {
        if view.obstacle() == Some(Obstacle::Draft) {
            self.drafted.set(Some(Instant::now()));
        }
        let mut unchanged = self.unchanged.borrow_mut();
        unchanged
            .take_if(|(screen, area, _)| (&*screen, &*area) != (&view.screen, &view.typing_area));
        let now = || (view.screen.clone(), view.typing_area.clone(), Instant::now());
        unchanged.get_or_insert_with(now).2.elapsed()
    }
}

/// Records any obstacle, and returns whether keystrokes may be sent.
fn may_type(session: &SessionState, view: &PaneView) -> bool {
    let (before, obstacle) = (session.presence(), view.obstacle());
    // A failure stays reported until an attempt succeeds.
    let failure = before.obstacle.filter(|&obstacle| obstacle == Obstacle::Failed);
    let matters = before.activity == Activity::Idle && session.pending_notice().is_some();
    // A screen that is being redrawn matches no rule either, so the watcher reports that only if it
    // lasts.
    let shown = obstacle.filter(|&obstacle| obstacle != Obstacle::Unrecognised);
    session.set_obstacle(shown.or(failure).filter(|_| matters));
    let obstacle = obstacle.or(session.lasting_obstacle().filter(|&it| it == Obstacle::Stopped));
    Presence { obstacle, ..before }.takes_notice() && !view.is_busy_or_asking()
}

/// Pastes a notice. The paste is recorded first, because tmux completes it even if this guest is
/// killed, and the next guest would otherwise mistake the text for the operator's draft.
async fn paste(session: &SessionState, pane: &Pane, notice: Notice) -> Result<()> {
    let prompt = session.record().prompt;
    session.update(|record| {
        (record.pasted, record.pasted_notice, record.prompt) = (true, Some(notice), None);
    });
    let outcome = pane.paste(notice).await;
    session.update(|record| {
        record.pasted = outcome.is_ok();
        record.prompt = prompt.filter(|_| outcome.is_err());
    });
    outcome
}

/// Presses Enter, if a final capture shows our notice at the prompt and nothing else.
async fn submit(session: &SessionState, pane: &Pane, first: Notice) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    let view = loop {
        sleep(ENTER_DELAY).await;
        let view = PaneView::capture(session, pane).await?;
        if view.screen != Some(ScreenState::Idle) {
            break view;
        }
        if session.record().activity != Activity::Idle || session.already_given(first).is_some() {
            return Ok(());
        }
        ensure!(Instant::now() < deadline, "the pasted notice did not appear");
    };
    // Without screen rules a withdrawn notice could not be erased, so it is submitted anyway.
    let has_rules = view.screen.is_some();
    let notice = session.pending_notice().or((!has_rules).then_some(first));
    let Some(notice) = notice.filter(|_| may_type(session, &view)) else { return Ok(()) };
    pane.press("Enter", 1).await?;

    if has_rules {
        let is_confirmed =
            || session.pending_notice().is_none_or(|pending| pending.number != notice.number);
        if timeout(TIMEOUT, session.wait_until(is_confirmed)).await.is_ok() {
            return Ok(());
        }
        // Not every agent has a prompt hook.
        let view = PaneView::capture(session, pane).await?;
        match view.screen {
            Some(ScreenState::Idle | ScreenState::Busy) => {}
            _ if view.own_draft().is_some() => bail!("Enter did not submit the notice"),
            _ => return Ok(()),
        }
    }
    session.update(|record| record.pasted = false);
    session.mark_notice_given(notice);
    Ok(())
}

/// Erases a pasted notice that is no longer pending, if nothing else is at the prompt.
async fn erase(session: &SessionState, pane: &Pane, view: &PaneView) -> Result<()> {
    let is_ours = session.record().pasted && view.barrier.is_none();
    if let Some(characters) = view.own_draft().filter(|_| is_ours) {
        pane.press("BSpace", characters).await?;
        session.update(|record| record.pasted = false);
    }
    Ok(())
}
