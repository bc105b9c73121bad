//! The end of a session's process: bringing it about, and telling an exit from a loss.

use std::time::Duration;

use recado_core::Activity;
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use super::roster::{Ending, Record};
use super::tmux::{self, Pane};
use crate::excerpt::last_lines;
use crate::os::Process;

/// How long an agent has to save its conversation after the hang-up.
const GRACE: Duration = Duration::from_secs(5);
/// tmux may learn of an exit, or finish its own, a moment after the guest sees the agent go.
const PAUSES: [u64; 6] = [5, 20, 75, 200, 700, 2000];

/// Hangs up on an agent by closing its `pane`, or else asks it to end, and kills it if it takes no
/// notice.
pub async fn bring_about(pane: Option<&Pane>, process: Process) {
    match pane {
        Some(pane) => pane.close().await,
        None => process.signal(Signal::TERM),
    }
    if timeout(GRACE, process.exited()).await.is_err() {
        process.kill_group();
        process.signal(Signal::KILL);
        process.exited().await;
    }
}

/// How a session went, now that its process is gone.
pub async fn find(record: &Record) -> Ending {
    if record.suspended || record.process.is_some_and(|process| !process.of_this_boot()) {
        return Ending::Lost;
    }
    // The operator's own server exits with its last program, so its absence shows nothing then.
    let is_alone =
        |pane: &Pane| record.by_hand && record.process.is_some_and(|it| it.pid == pane.pid);
    let Some(pane) = record.pane.as_ref().filter(|pane| !is_alone(pane)) else {
        return Ending::Exited(String::new());
    };
    let mut ending = Ending::Lost;
    for pause in PAUSES {
        if !pane.server.runs() {
            break;
        }
        // A server that is being killed still runs for a moment, but takes no more commands.
        if let Ok(panes) = tmux::panes(&pane.socket).await {
            match panes.into_iter().find(|listed| listed.pane == *pane).map(|listed| listed.exit) {
                _ if !pane.server.runs() => break,
                _ if record.by_hand => return Ending::Exited(String::new()),
                None => return Ending::Exited("its pane was closed".into()),
                Some(Some(how)) => return Ending::Exited(explained(record, pane, how).await),
                Some(None) => {
                    if let Some(signal) = pane.fatal_signal().await {
                        let how = format!("signal {signal}");
                        return Ending::Exited(explained(record, pane, how).await);
                    }
                    // tmux can miss the signal of an exit that comes while it updates utmp.
                    pane.server.signal(Signal::CHILD);
                    ending = Ending::Exited(explained(record, pane, "status unknown".into()).await);
                }
            }
        }
        sleep(Duration::from_millis(pause)).await;
    }
    ending
}

/// Adds the last words of an agent that never got going. Later, its screen is its conversation,
/// which is nobody else's business.
async fn explained(record: &Record, pane: &Pane, how: String) -> String {
    if record.activity != Activity::Starting {
        return how;
    }
    match last_lines(&pane.text().await.unwrap_or_default()) {
        lines if lines.is_empty() => how,
        lines => format!("{how}:\n{lines}"),
    }
}
