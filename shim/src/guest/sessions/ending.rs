//! Stops a session's process, and works out how a process ended.

use std::time::Duration;

use recado_core::Activity;
use recado_roster::{Ending, SessionRecord};
use recado_sys::process::{Process, Signal};
use recado_text::excerpt::last_lines;
use recado_tmux as tmux;
use recado_tmux::Pane;
use tokio::time::{sleep, timeout};

/// How long an agent has to save its conversation before it is killed.
const GRACE: Duration = Duration::from_secs(5);
/// The delays, in milliseconds, between queries to tmux. It may notice an exit, or finish its own,
/// shortly after the guest sees the agent exit.
const RETRY_DELAYS: [u64; 6] = [5, 20, 75, 200, 700, 2000];

/// Stops an agent by closing its `pane`, or with `SIGTERM` if it has none. Kills it if it does not
/// exit in time.
pub async fn stop_agent(pane: Option<&Pane>, process: Process) {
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

/// Determines how a session ended, once its process is gone.
pub async fn determine(record: &SessionRecord) -> Ending {
    if record.suspended || record.process.is_some_and(|process| !process.is_from_this_boot()) {
        return Ending::Lost;
    }
    // The operator's own tmux server exits with its last program, so a missing server proves
    // nothing there.
    let is_only_program =
        |pane: &Pane| record.by_hand && record.process.is_some_and(|it| it.pid == pane.pid);
    let Some(pane) = record.pane.as_ref().filter(|pane| !is_only_program(pane)) else {
        return Ending::Exited(String::new());
    };
    let mut ending = Ending::Lost;
    for delay in RETRY_DELAYS {
        if !pane.server.is_running() {
            break;
        }
        // A server that is being killed runs for a moment longer, but accepts no commands.
        if let Ok(panes) = tmux::panes(&pane.socket).await {
            match panes.into_iter().find(|listed| listed.pane == *pane).map(|listed| listed.exit) {
                _ if !pane.server.is_running() => break,
                _ if record.by_hand => return Ending::Exited(String::new()),
                None => return Ending::Exited("its pane was closed".into()),
                Some(Some(how)) => {
                    return Ending::Exited(with_last_output(record, pane, how).await);
                }
                Some(None) => {
                    if let Some(signal) = pane.fatal_signal().await {
                        let how = format!("signal {signal}");
                        return Ending::Exited(with_last_output(record, pane, how).await);
                    }
                    // tmux can miss a `SIGCHLD` that arrives while it updates utmp.
                    pane.server.signal(Signal::CHILD);
                    ending = Ending::Exited(
                        with_last_output(record, pane, "status unknown".into()).await,
                    );
                }
            }
        }
        sleep(Duration::from_millis(delay)).await;
    }
    ending
}

/// Appends the last output of an agent that never finished starting. After that point the screen
/// shows its conversation, which is private.
async fn with_last_output(record: &SessionRecord, pane: &Pane, how: String) -> String {
    if record.activity != Activity::Starting {
        return how;
    }
    match last_lines(&pane.text().await.unwrap_or_default()) {
        lines if lines.is_empty() => how,
        lines => format!("{how}:\n{lines}"),
    }
}
