//! Keeps a permission prompt's hook waiting, and gives it the operator's answer.
//!
//! The answer is written to the connection of the one hook that asked, so it cannot reach any other
//! request. A hook that is let go prints nothing, which leaves the decision to the agent's own dialog.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use recado_core::Activity;
use recado_core::limits::RECONNECT_GRACE;
use recado_ipc::requests::AnswerPrompt;
use recado_profile::PromptRules;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::context::Guest;
use super::session::Session;
use super::watch::SETTLE;
use crate::guest::driver::{HookCall, allow_inbox_read};

/// How often to look whether somebody has attached to an agent that hides its dialog.
const ATTACH_POLL: Duration = Duration::from_millis(200);

/// A hook that waits for the operator. Dropping it lets the prompt go.
pub struct WaitingHook {
    session: Rc<Session>,
    token: u64,
    answer: oneshot::Receiver<String>,
    hides_dialog: bool,
}

/// Lists the permission prompt that a hook reports, if any, and returns the hook if it is to wait.
/// Only one whose payload is `whole` can, since the operator has to see all that they allow.
pub async fn open(
    guest: &Guest,
    session: &Rc<Session>,
    hook: HookCall<'_>,
    whole: bool,
) -> Option<WaitingHook> {
    let HookCall { event, payload, .. } = hook;
    let (rules, report) = session.with_profile(|profile| {
        let rules = profile.prompts.as_ref()?;
        let may_ask = profile.hooks.iter().any(|it| it.asks && it.event == event);
        may_ask.then(|| (rules.clone(), profile.read_hook(event, payload)))
    })?;
    let mut asks_for =
        report.asks_for.filter(|_| allow_inbox_read(session, event, payload).is_none())?;
    if session.transcript.has_automatic_reviewer(session).await {
        return None;
    }
    if !whole {
        asks_for.detail += "\n(This is only the beginning. It is too long to show.)";
    }
    let PromptRules { hides_dialog, .. } = rules;
    let may_wait = !hides_dialog
        || guest.uplink.current().is_some() && !is_attended(guest, session, Duration::ZERO).await;
    let (sender, answer) = oneshot::channel();
    let sender = (whole && may_wait && rules.can_answer(&asks_for.tool)).then_some(sender);
    // An agent whose hooks cannot answer runs them as it shows each dialog, one at a time.
    let replaced = session.remove_prompts(|_, _| rules.allow.is_none());
    let waits = sender.is_some();
    let token = session.open_prompt(asks_for, report.by_subagent, sender);
    session.report_closed(replaced);
    let token = token.filter(|_| waits)?;
    Some(WaitingHook { session: session.clone(), token, answer, hides_dialog })
}

/// Whether a person may be at the agent's terminal. Outside tmux that cannot be told.
async fn is_attended(guest: &Guest, session: &Session, max_age: Duration) -> bool {
    let Some(pane) = session.record().pane.clone() else { return true };
    guest.viewers.of(&pane, max_age).await.is_some()
}

impl WaitingHook {
    /// Waits, and returns what the hook should print.
    pub async fn output(mut self, guest: &Guest) -> String {
        tokio::select! {
            biased;
            answer = &mut self.answer => answer.unwrap_or_default(),
            () = dialog_needed(guest, &self.session), if self.hides_dialog => String::new(),
        }
    }
}

impl Drop for WaitingHook {
    fn drop(&mut self) {
        self.session.release_prompt(self.token);
    }
}

/// Waits until a person attaches, or the host has been away for longer than a restart takes.
async fn dialog_needed(guest: &Guest, session: &Session) {
    let mut connected = Instant::now();
    while connected.elapsed() < RECONNECT_GRACE.into()
        && !is_attended(guest, session, ATTACH_POLL).await
    {
        sleep(ATTACH_POLL).await;
        if guest.uplink.current().is_some() {
            connected = Instant::now();
        }
    }
}

/// Gives a hook the operator's answer, and returns whether it was still waiting for one.
pub async fn answer(guest: &Guest, request: AnswerPrompt) -> Result<bool> {
    let AnswerPrompt { session, token, denial } = request;
    let Some(session) = guest.session(session) else { return Ok(false) };
    if was_answered_in_pane(&session).await {
        session.release_prompt(token);
        return Ok(false);
    }
    let output = session.with_profile(|it| it.prompts.as_ref()?.answer(denial.as_deref()));
    let Some((output, hook)) = output.and_then(|it| Some((it, session.take_hook(token)?))) else {
        session.release_prompt(token);
        return Ok(false);
    };
    let is_delivered = hook.send(output).is_ok();
    let closed = session.remove_prompts(|it, _| it == token);
    if !session.has_prompt(|_| true) {
        let in_turn = session.record().in_turn;
        session.set_activity(if in_turn { Activity::Busy } else { Activity::Idle }, false);
    }
    session.report_closed(closed);
    Ok(is_delivered)
}

/// Whether a dialog has gone while its hook is still running. The agent would ignore that hook's
/// answer, and the operator must not be told that it counted.
async fn was_answered_in_pane(session: &Session) -> bool {
    if session.is_dialog_hidden() {
        return false;
    }
    // An agent draws its dialog a moment after it has started the hook.
    sleep_until(session.last_change() + SETTLE).await;
    let observation = session.driver().observe(false).await.ok().flatten();
    observation
        .and_then(|it| it.activity(Activity::Dialog))
        .is_some_and(|it| it != Activity::Dialog)
}
