//! Starting the host, or the guest, again when it dies.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use recado_ipc::home::Home;
use recado_sys::process::{Process, Signal};

use super::detach::{self, Role};
use super::{Lock, holder, keeper_lock, log, stop};

/// A process that lived this long had started.
const STEADY: Duration = Duration::from_secs(2);
/// Early failures in a row after which a host that once ran is given up.
const TRIES: u32 = 8;

/// Counts early deaths in a row.
#[derive(Default)]
struct RestartDelay(u32);

impl RestartDelay {
    /// How long to wait after a death at this age: not at all at first, and at most 1.6 s.
    fn after(&mut self, lived: Duration) -> Duration {
        self.0 = if lived < STEADY { self.0.saturating_add(1) } else { 0 };
        self.0
            .checked_sub(2)
            .map_or(Duration::ZERO, |n| recado_ipc::Backoff::millis(25, 1600).delay(n))
    }
}

/// The keeper: runs the host until that is stopped. Fails with the cause if it cannot start.
pub fn keep_host(home: &Home) -> Result<()> {
    let Some(lock) = Lock::try_acquire(&keeper_lock(home))? else { return Ok(()) };
    let (mut backoff, mut failures, mut first) = (RestartDelay::default(), 0, true);
    while !stop::was_asked(home) && !lock.is_orphaned() {
        let path = log::of_host(home);
        let mut log = log::open(&path)?;
        let (from, born) = (log.metadata()?.len(), Instant::now());
        let status = detach::recado(home)?.arg("serve").stderr(log.try_clone()?).status();
        let status = status.context("cannot run the host")?;
        // Another host may have been started in the foreground. That one is the operator's to keep.
        if status.success() || holder(&home.host_lock()).is_some() {
            break;
        }
        let lived = born.elapsed();
        let was_killed = status.signal() == Some(Signal::KILL.as_raw());
        failures = if was_killed || lived >= STEADY { 0 } else { failures + 1 };
        // A command waits for the first start, and is better served by the cause than by retries.
        if failures == if first { 1 } else { TRIES } {
            bail!("{}", log::last_words(&path, from).unwrap_or_else(|| status.to_string()));
        }
        let _ = writeln!(log, "the host died ({status}), and is started again");
        thread::sleep(backoff.after(lived));
        first = false;
    }
    Ok(())
}

/// Keeps the local guest running, whoever started it. It outlives the host. This never returns.
pub async fn keep_guest(home: Home) {
    let mut backoff = RestartDelay::default();
    loop {
        let born = Instant::now();
        match find_or_start_guest(home.clone()).await {
            Ok(Some(guest)) => {
                guest.exited().await;
                tracing::warn!("the local guest, process {}, has exited", guest.pid);
            }
            Ok(None) => tracing::warn!("the local guest exited at once; see guest.log"),
            Err(error) => tracing::error!("{error:#}"),
        }
        tokio::time::sleep(backoff.after(born.elapsed())).await;
    }
}

async fn find_or_start_guest(home: Home) -> Result<Option<Process>> {
    tokio::task::spawn_blocking(move || match holder(&home.guest_lock()) {
        Some(guest) => Ok(Some(guest)),
        None => detach::spawn(&home, Role::Guest, log::open(&log::of_guest(&home))?),
    })
    .await?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_early_deaths_are_waited_out() {
        let mut backoff = RestartDelay::default();
        let waits: Vec<_> = (0..10).map(|_| backoff.after(Duration::ZERO).as_millis()).collect();
        assert_eq!(waits, [0, 25, 50, 100, 200, 400, 800, 1600, 1600, 1600]);
        assert_eq!(backoff.after(STEADY), Duration::ZERO);
        assert_eq!(backoff.after(Duration::ZERO), Duration::ZERO);
    }
}
