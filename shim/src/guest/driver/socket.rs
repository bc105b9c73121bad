//! The driver for an agent outside tmux, which uses no terminal.
//!
//! The other drivers build on it.

use recado_core::Activity;
use recado_ipc::Backoff;

use super::claude_socket::ClaudeSocket;
use super::interface::{BoxFuture, Driver, HookCall};
use super::observation::Observation;
use super::pane_view::PaneView;
use super::process::ProcessMonitor;
use super::{hooks, state_file};
use crate::guest::state::session::SessionState;

/// How often to retry while an idle agent has a pending notice.
pub const NOTICE_INTERVAL: Backoff = Backoff::millis(0, 1_000);

/// Observes an agent through its state file, and wakes it through its inbox socket if it has one.
pub struct SocketDriver<'a> {
    pub session: &'a SessionState,
    pub process: &'a ProcessMonitor,
    pub socket: &'a ClaudeSocket,
}

impl SocketDriver<'_> {
    /// Reads the agent's state file, and combines it with a capture of its screen.
    pub fn observation(&self, view: Option<PaneView>, is_routine: bool) -> Observation {
        let recorded = state_file::read(self.session, &self.process.processes(self.session));
        Observation { recorded, view, is_routine }
    }
}

impl Driver for SocketDriver<'_> {
    fn can_observe(&self) -> bool {
        self.session.with_profile(|profile| profile.state_file.is_some())
    }

    fn idle_interval(&self) -> Option<Backoff> {
        (self.session.pending_notice().is_some() && self.socket.is_known())
            .then_some(NOTICE_INTERVAL)
    }

    fn observe(&self, is_routine: bool) -> BoxFuture<'_, Option<Observation>> {
        Box::pin(async move {
            let is_worthwhile = self.process.should_observe(self.session, is_routine);
            Ok(is_worthwhile.then(|| self.observation(None, is_routine)))
        })
    }

    fn give_notice<'a>(&'a self, observation: &'a Observation) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let is_idle =
                !observation.is_routine && self.session.record().activity == Activity::Idle;
            if let Some(notice) = self.session.pending_notice().filter(|_| is_idle) {
                self.socket.send(self.session, notice).await;
            }
            Ok(())
        })
    }

    fn answer_hook(&self, hook: HookCall) -> String {
        hooks::answer(self.session, hook, |_| {})
    }

    fn shim_connected(&self, pid: u32) {
        let session = self.session;
        self.process.shim_connected(session, pid);
        self.socket.discover(session, pid);
        // Without screen rules, the shim is the only sign that the agent has started.
        if session.with_profile(|profile| profile.screen.is_none())
            && session.record().activity == Activity::Starting
        {
            session.set_activity(Activity::Busy, false);
        }
    }
}
