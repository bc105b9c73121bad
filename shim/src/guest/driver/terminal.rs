//! The driver for an agent in a tmux pane whose profile has screen rules.

use recado_ipc::Backoff;
use recado_tmux::Pane;

use super::interface::{BoxFuture, Driver, HookCall};
use super::observation::Observation;
use super::pane_view::PaneView;
use super::socket::{NOTICE_INTERVAL, SocketDriver};
use super::typist::Typist;

/// Observes an agent through its screen as well, and can wake it by typing.
pub struct TerminalDriver<'a> {
    pub base: SocketDriver<'a>,
    pub pane: Pane,
    pub typist: &'a Typist,
}

impl Driver for TerminalDriver<'_> {
    fn can_observe(&self) -> bool {
        true
    }

    fn idle_interval(&self) -> Option<Backoff> {
        self.base.session.pending_notice().map(|_| NOTICE_INTERVAL)
    }

    fn observe(&self, is_routine: bool) -> BoxFuture<'_, Option<Observation>> {
        Box::pin(async move {
            let (session, before) = (self.base.session, self.base.session.last_change());
            if !self.base.process.should_observe(session, is_routine) {
                return Ok(None);
            }
            let view = PaneView::capture(session, &self.pane).await?;
            // A hook that ran during the capture is more recent than the capture.
            let is_fresh = session.last_change() == before;
            Ok(is_fresh.then(|| self.base.observation(Some(view), is_routine)))
        })
    }

    fn give_notice<'a>(&'a self, observation: &'a Observation) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let Some(view) = &observation.view else { return Ok(()) };
            let SocketDriver { session, socket, .. } = self.base;
            self.typist.give_notice(session, &self.pane, socket, view, &observation.recorded).await
        })
    }

    fn answer_hook(&self, hook: HookCall) -> String {
        self.base.answer_hook(hook)
    }

    fn shim_connected(&self, pid: u32) {
        self.base.shim_connected(pid);
    }
}
