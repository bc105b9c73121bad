//! The driver for an agent whose plugin reports every change of state, and can start a turn.
//!
//! The plugin keeps a hook waiting. To give a notice, the guest makes that hook print it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use recado_core::{Activity, Notice};
use recado_ipc::Backoff;
use recado_sys::process::arguments_of;
use recado_tmux as tmux;
use serde_json::json;
use tokio::time::timeout;

use super::interface::{BoxFuture, Driver, HookCall};
use super::observation::Observation;
use super::socket::{NOTICE_INTERVAL, SocketDriver};
use crate::guest::state::session::SessionState;

/// How long the plugin may take to listen again, and then to start the turn.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long the operator's keyboard must have been still. A turn that starts while they type can open
/// a dialog, which their next key would answer. A draft that they have left is safe, and is kept.
const QUIET_TIME: Duration = Duration::from_secs(5);

/// Wakes an agent through its plugin, in tmux or outside it. It never reads the screen, or types.
pub struct PluginDriver<'a>(pub SocketDriver<'a>);

impl Driver for PluginDriver<'_> {
    fn can_observe(&self) -> bool {
        false
    }

    fn idle_interval(&self) -> Option<Backoff> {
        self.0.session.pending_notice().map(|_| NOTICE_INTERVAL)
    }

    fn observe(&self, is_routine: bool) -> BoxFuture<'_, Option<Observation>> {
        self.0.observe(is_routine)
    }

    fn give_notice<'a>(&'a self, _: &'a Observation) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let session = self.0.session;
            if due_notice(session).is_none() || is_being_typed_at(session).await {
                return Ok(());
            }
            timeout(TIMEOUT, wake(session)).await.context("its plugin started no turn")?
        })
    }

    fn answer_hook(&self, hook: HookCall) -> String {
        self.0.answer_hook(hook)
    }

    fn shim_connected(&self, pid: u32) {
        self.0.process.shim_connected(self.0.session, pid);
    }
}

fn due_notice(session: &SessionState) -> Option<Notice> {
    session.pending_notice().filter(|_| session.record().activity == Activity::Idle)
}

async fn is_being_typed_at(session: &SessionState) -> bool {
    let Some(pane) = session.record().pane.clone() else { return false };
    let shown = tmux::shown_panes(&pane.socket).await.unwrap_or_default();
    let is_recent = |it: &tmux::ShownPane| it.last_key.elapsed().is_ok_and(|it| it < QUIET_TIME);
    shown.iter().any(|it| it.id == pane.id && is_recent(it))
}

/// Gives the notice to the plugin. The hook of the prompt that this starts is the confirmation.
async fn wake(session: &SessionState) -> Result<()> {
    session.wait_until(|| session.has_listener() || due_notice(session).is_none()).await;
    let Some((notice, listener)) =
        due_notice(session).and_then(|it| Some((it, session.take_listener()?)))
    else {
        return Ok(());
    };
    let arguments = session.record().process.map(|it| arguments_of(it.pid)).unwrap_or_default();
    let output = json!({"prompt": notice.to_string(), "arguments": arguments});
    listener.send(output.to_string()).map_err(|_| anyhow!("its plugin has stopped listening"))?;
    session.wait_until(|| due_notice(session).is_none()).await;
    Ok(())
}
