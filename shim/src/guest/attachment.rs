//! Ending a new delegate that drops Recado's MCP server in silence.
//!
//! Without the tools it can neither read its brief nor deliver, so its asker would wait in vain.

use std::rc::Rc;
use std::time::Duration;

use recado_core::Activity;
use recado_core::limits::SHIM_PATIENCE;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::ending;
use super::roster::{Ending, Record};
use super::session::Session;
use crate::profile::NO_SERVER;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Waits for the session's first shim, and fails the launch if that does not come.
pub async fn require_shim(session: Rc<Session>) {
    let mut up_since = Instant::now();
    while session.is_running() && !session.presence().shim {
        // An agent starts no server while it loads, or asks whether to trust its folder.
        if matches!(session.presence().activity, Activity::Starting | Activity::Dialog) {
            up_since = Instant::now();
        }
        if up_since.elapsed() > SHIM_PATIENCE.into() {
            let Record { pane, process, .. } = session.record().clone();
            session.end(Ending::NotStarted(NO_SERVER.into()));
            if let Some(process) = process {
                // The session's own tasks stop as soon as the host has heard of the end.
                spawn_local(async move { ending::bring_about(pane.as_ref(), process).await });
            }
            return;
        }
        sleep(POLL_INTERVAL).await;
    }
}
