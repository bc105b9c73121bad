//! The driver for an agent in a tmux pane whose profile has no screen rules.
//!
//! The prompt is remembered once it has been drawn after a turn. A notice is typed only while the
//! prompt still looks the same, because a change may be the operator's draft.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use recado_core::Activity;
use recado_ipc::Backoff;
use recado_roster::SessionRecord;

use super::hooks::{self, Transition};
use super::interface::{BoxFuture, Driver, HookCall};
use super::observation::Observation;
use super::pane_view::{PaneView, checksum};
use super::terminal::TerminalDriver;
use crate::guest::state::session::SessionState;

/// How long to wait for a prompt that keeps changing.
const TIMEOUT: Duration = Duration::from_secs(2);

/// How often to poll while waiting for the prompt to be drawn.
const PROMPT_INTERVAL: Backoff = Backoff::millis(150, 150);

/// Types at an agent whose screen it cannot interpret.
pub struct PlainPromptDriver<'a> {
    pub terminal: TerminalDriver<'a>,
    pub prompt: &'a PromptTracker,
}

impl Driver for PlainPromptDriver<'_> {
    fn can_observe(&self) -> bool {
        self.terminal.base.can_observe()
    }

    fn idle_interval(&self) -> Option<Backoff> {
        match self.terminal.base.session.record().prompt {
            None => Some(PROMPT_INTERVAL),
            Some(_) => self.terminal.idle_interval(),
        }
    }

    fn observe(&self, is_routine: bool) -> BoxFuture<'_, Option<Observation>> {
        // The screen matters only for typing, so a routine poll does not capture it.
        if is_routine { self.terminal.base.observe(true) } else { self.terminal.observe(false) }
    }

    fn give_notice<'a>(&'a self, observation: &'a Observation) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let session = self.terminal.base.session;
            let SessionRecord { activity, prompt, .. } = *session.record();
            match &observation.view {
                Some(view) if activity == Activity::Idle && prompt.is_none() => {
                    self.prompt.observe(session, view);
                    Ok(())
                }
                _ => self.terminal.give_notice(observation).await,
            }
        })
    }

    fn answer_hook(&self, hook: HookCall) -> String {
        let session = self.terminal.base.session;
        hooks::answer(session, hook, |Transition { reported, next }| {
            // With no screen rules, a new turn is the only sign that the prompt was emptied.
            if reported == Some(Activity::Busy) {
                session.update(|record| record.pasted = false);
            }
            // The agent is not reported as idle until its prompt has been seen again. Otherwise
            // someone could take it for ready, and type a draft that would pass for the prompt.
            if next == Some(Activity::Idle) {
                session.defer_idle();
                session.update(|record| record.prompt = None);
            }
        })
    }

    fn shim_connected(&self, pid: u32) {
        self.terminal.shim_connected(pid);
    }
}

/// Learns what the agent's empty prompt looks like.
#[derive(Default)]
pub struct PromptTracker {
    /// The typing area in the previous capture, while waiting for the prompt.
    last_seen: Cell<Option<String>>,
    /// The last prompt that was taken to be empty.
    empty: RefCell<String>,
}

impl PromptTracker {
    /// Records the prompt once two consecutive captures agree on it.
    fn observe(&self, session: &SessionState, view: &PaneView) {
        let seen = &view.typing_area;
        if self.last_seen.replace(Some(seen.clone())).as_ref() != Some(seen)
            && session.last_change().elapsed() < TIMEOUT
        {
            return;
        }
        self.last_seen.set(None);
        let mut empty = self.empty.borrow_mut();
        let pasted = session.record().pasted;
        // The operator may have typed ahead during the turn.
        let has_draft = !empty.is_empty() && seen.starts_with(&*empty);
        if !pasted && !has_draft {
            empty.clone_from(seen);
        }
        session.update(|record| record.prompt = Some(checksum(if pasted { seen } else { &empty })));
        session.end_deferred_idle();
    }
}
