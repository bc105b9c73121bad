//! Restarts the host, or the local guest, when it dies.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use recado_ipc::home::Home;
use recado_ipc::lock::{Lock, holder};
use recado_sys::process::{Process, Signal};

use super::detach::{self, DetachedProcess};
use super::folder::supervisor_lock;
use super::{log, stop};

/// A process that lived this long counts as having started successfully.
const STARTED_AFTER: Duration = Duration::from_secs(2);
/// How many early failures in a row make the supervisor give up on a host that once ran.
const MAX_EARLY_FAILURES: u32 = 8;

/// Exponential back-off. The field counts the early deaths in a row.
#[derive(Default)]
struct RestartDelay(u32);

impl RestartDelay {
    /// Returns the delay after a process that `lived` this long: none at first, and at most 1.6 s.
    fn after(&mut self, lived: Duration) -> Duration {
        self.0 = if lived < STARTED_AFTER { self.0.saturating_add(1) } else { 0 };
        self.0
            .checked_sub(2)
            .map_or(Duration::ZERO, |n| recado_ipc::Backoff::millis(25, 1600).delay(n))
    }
}

/// Runs the host, and restarts it until it is stopped. Fails with the cause if it cannot start.
pub fn supervise_host(home: &Home) -> Result<()> {
    let Some(lock) = Lock::try_acquire(&supervisor_lock(home))? else { return Ok(()) };
    let (mut backoff, mut failures, mut first) = (RestartDelay::default(), 0, true);
    while !stop::is_requested(home) && !lock.is_orphaned() {
        let path = log::host_path(home);
        let mut log = log::open(&path)?;
        let (from, started) = (log.metadata()?.len(), Instant::now());
        let status = detach::recado_command(home)?.arg("serve").stderr(log.try_clone()?).status();
        let status = status.context("cannot run the host")?;
        // The operator may have started another host in the foreground, which is not supervised.
        if status.success() || holder(&home.host_lock()).is_some() {
            break;
        }
        let lived = started.elapsed();
        let was_killed = status.signal() == Some(Signal::KILL.as_raw());
        failures = if was_killed || lived >= STARTED_AFTER { 0 } else { failures + 1 };
        // A command is waiting for the first start, so that failure is reported without a retry.
        if failures == if first { 1 } else { MAX_EARLY_FAILURES } {
            bail!("{}", log::last_error(&path, from).unwrap_or_else(|| status.to_string()));
        }
        let _ = writeln!(log, "the host died ({status}), and is started again");
        thread::sleep(backoff.after(lived));
        first = false;
    }
    Ok(())
}

/// Keeps the local guest running, whoever started it. The guest outlives the host. Never returns.
pub async fn supervise_guest(home: Home) {
    let mut backoff = RestartDelay::default();
    loop {
        let started = Instant::now();
        match find_or_start_guest(home.clone()).await {
            Ok(Some(guest)) => {
                guest.exited().await;
                tracing::warn!("the local guest, process {}, has exited", guest.pid);
            }
            Ok(None) => tracing::warn!("the local guest exited at once; see guest.log"),
            Err(error) => tracing::error!("{error:#}"),
        }
        tokio::time::sleep(backoff.after(started.elapsed())).await;
    }
}

async fn find_or_start_guest(home: Home) -> Result<Option<Process>> {
    tokio::task::spawn_blocking(move || match holder(&home.guest_lock()) {
        Some(guest) => Ok(Some(guest)),
        None => detach::spawn(&home, DetachedProcess::Guest, log::open(&log::guest_path(&home))?),
    })
    .await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_early_deaths_delay_a_restart() {
        let mut backoff = RestartDelay::default();
        let waits: Vec<_> = (0..10).map(|_| backoff.after(Duration::ZERO).as_millis()).collect();
        assert_eq!(waits, [0, 25, 50, 100, 200, 400, 800, 1600, 1600, 1600]);
        assert_eq!(backoff.after(STARTED_AFTER), Duration::ZERO);
        assert_eq!(backoff.after(Duration::ZERO), Duration::ZERO);
    }
}
