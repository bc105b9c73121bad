//! The driver for an agent in a tmux pane whose profile has screen rules.

use recado_core::wire::Report;
use recado_ipc::Backoff;
use recado_profile::Mode;
use recado_roster::SessionRecord;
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

impl TerminalDriver<'_> {
    /// Reports a change of mode as a hook would, so the host takes its class only as a claim. A
    /// screen that shows no mode, such as a dialog, changes nothing.
    fn report_mode(&self, shown: &Mode) {
        let session = self.base.session;
        let SessionRecord { mode, first_mode, access, .. } = session.record().clone();
        if mode.as_ref().or(first_mode.as_ref()) == Some(&shown.name) {
            return;
        }
        // Back in the mode that it started in, the agent has the access that it started with.
        let at_start = access.filter(|_| first_mode.as_ref() == Some(&shown.name));
        session.update(|record| {
            record.mode = Some(shown.name.clone());
            record.class = Some(at_start.unwrap_or(shown.class).class());
        });
        session.report(Report::Mode(&shown.name));
        session.report_presence();
    }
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
            if let Some(mode) = &view.mode {
                self.report_mode(mode);
            }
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
