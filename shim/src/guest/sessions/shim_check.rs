//! Stops a new delegate that silently fails to start Recado's MCP server.
//!
//! Without the tools it can neither read its brief nor deliver, so its asker would wait forever.

use std::rc::Rc;
use std::time::Duration;

use recado_core::Activity;
use recado_core::limits::SHIM_TIMEOUT;
use recado_profile::NO_SERVER;
use recado_roster::{Ending, SessionRecord};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep};

use super::ending;
use super::session::Session;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Waits for the session's first shim, and fails the launch if none connects.
pub async fn require_shim(session: Rc<Session>) {
    let mut up_since = Instant::now();
    while session.is_running() && !session.presence().shim {
        // An agent starts no server while it is loading, or asking whether to trust its folder.
        if matches!(session.presence().activity, Activity::Starting | Activity::Dialog) {
            up_since = Instant::now();
        }
        if up_since.elapsed() > SHIM_TIMEOUT.into() {
            let SessionRecord { pane, process, .. } = session.record().clone();
            session.end(Ending::NotStarted(NO_SERVER.into()));
            if let Some(process) = process {
                // This needs its own task, because the session's tasks stop once the host has heard
                // of the end.
                spawn_local(async move { ending::stop_agent(pane.as_ref(), process).await });
            }
            return;
        }
        sleep(POLL_INTERVAL).await;
    }
}
