//! Starting a machine: running its `start` command, and waiting for its guest.
//!
//! The command may exit at once, leave children behind, or be the VM itself. So it gets no terminal
//! and no pipe to the host, and only the guest's connection shows that it worked. Each attempt is
//! recorded in a file, so a new host that finds one under way waits for it rather than running the
//! command again.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use recado_config::{Machine, span_to_text};
use recado_core::limits::{PATH_BYTES, RECONNECT_GRACE};
use recado_ipc::home::Home;
use recado_store::WITHHELD;
use recado_supervisor::log;
use recado_sys::process::Process;
use recado_text::excerpt::bounded;
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Event;
use crate::screening::ScreeningQueue;
use crate::sink::Sink;

/// How long the guest of a machine that is already running may take to reconnect. A start command
/// may fail just because its machine is running, so the host waits this long before it runs the
/// first one, and after one fails.
const RECONNECT_WAIT: Duration = Duration::from_millis(RECONNECT_GRACE.as_millis());
/// How many characters of a command's standard error are quoted.
const TAIL_CHARS: usize = 600;

/// Starts machines, from any thread.
#[derive(Clone)]
pub struct Starter(UnboundedSender<(String, Option<Machine>)>);

impl Starter {
    /// Spawns the task that runs the start commands.
    pub fn spawn(home: Home, events: Sink<Event>, screening: Arc<ScreeningQueue>) -> Self {
        let (starter, mut requests) = mpsc::unbounded_channel::<(String, Option<Machine>)>();
        let not_before = Instant::now() + RECONNECT_WAIT;
        tokio::spawn(async move {
            let mut attempts = HashMap::<String, JoinHandle<()>>::new();
            while let Some((name, machine)) = requests.recv().await {
                // Aborting ends the wait, and leaves the command running.
                attempts.remove(&name).inspect(|attempt| attempt.abort());
                let Some(machine) = machine else {
                    let _ = fs::remove_file(attempt_file(&home, &name));
                    continue;
                };
                let (home, events, screening) = (home.clone(), events.clone(), screening.clone());
                attempts.entry(name.clone()).insert_entry(tokio::spawn(async move {
                    sleep_until(not_before).await;
                    let cause = start_until_failure(&home, &name, &machine).await;
                    let _ = fs::remove_file(attempt_file(&home, &name));
                    // A VM can write to the standard error of the program that runs it, so that is
                    // screened.
                    let cause = bounded(&cause, PATH_BYTES);
                    let cause = if screening.passes(&name, cause).await { cause } else { WITHHELD };
                    events.send(Event::StartFailed(name, cause.to_owned()));
                }));
            }
        });
        Self(starter)
    }

    /// Starts a machine. A failure is reported, unless [`done`](Self::done) is called first.
    pub fn start(&self, name: String, machine: Machine) {
        let _ = self.0.send((name, Some(machine)));
    }

    /// Stops waiting for a machine, whose guest has connected or is no longer wanted.
    pub fn done(&self, name: String) {
        let _ = self.0.send((name, None));
    }
}

/// The record of one run of a `start` command.
#[derive(Serialize, Deserialize)]
struct Attempt {
    began: SystemTime,
    /// The command's process, unless it exited at once.
    process: Option<Process>,
}

fn attempt_file(home: &Home, name: &str) -> PathBuf {
    home.path().join(format!("start-{name}.json"))
}

/// Starts the machine, and returns only if that fails, with the cause. On success the task is
/// aborted.
async fn start_until_failure(home: &Home, name: &str, machine: &Machine) -> String {
    let start_timeout = Duration::from(machine.start_timeout);
    let time_left = |it: &Attempt| start_timeout.checked_sub(it.began.elapsed().ok()?);
    let under_way = fs::read(attempt_file(home, name))
        .ok()
        .and_then(|json| serde_json::from_slice::<Attempt>(&json).ok())
        .filter(|it| time_left(it).is_some() && it.process.is_none_or(Process::is_from_this_boot));
    let (attempt, child) =
        match under_way.map_or_else(|| run(home, name, machine), |it| Ok((it, None))) {
            Ok(running) => running,
            Err(error) => return format!("cannot run the start command of {name}: {error:#}"),
        };
    let failure = async {
        let Some(mut child) = child else { return std::future::pending().await };
        match child.wait().await {
            Ok(status) if !status.success() => status,
            _ => std::future::pending().await,
        }
    };
    let cause = match timeout(time_left(&attempt).unwrap_or_default(), failure).await {
        Ok(status) => {
            sleep(RECONNECT_WAIT).await;
            format!("the start command of {name} failed ({status})")
        }
        Err(_) => {
            let hung = attempt.process.filter(|process| process.is_running());
            hung.into_iter().for_each(Process::kill_group);
            let ended = if hung.is_some() { ", so its start command was ended" } else { "" };
            let start_timeout = span_to_text(machine.start_timeout);
            format!(
                "the guest of {name} did not connect within {start_timeout} (start_timeout){ended}"
            )
        }
    };
    let stderr = fs::read(log::start_path(home, name)).unwrap_or_default();
    match tail(String::from_utf8_lossy(&stderr).trim()) {
        "" => cause,
        stderr => format!("{cause}: {stderr}"),
    }
}

fn run(home: &Home, name: &str, machine: &Machine) -> Result<(Attempt, Option<Child>)> {
    let path = log::start_path(home, name);
    let log = log::open(&path)?;
    log.set_len(0)?;
    log::add_to_rotation(path);
    let record = recado_ipc::home::create_file(&attempt_file(home, name))
        .context("cannot record the attempt")?;
    let child = Command::from(recado_supervisor::background_command(home, &machine.start)?)
        .stderr(log)
        .spawn()?;
    let attempt = Attempt { began: SystemTime::now(), process: child.id().and_then(Process::of) };
    if let Err(error) = serde_json::to_writer(record, &attempt) {
        tracing::warn!("a new host will not know that {name} is starting: {error}");
    }
    Ok((attempt, Some(child)))
}

fn tail(text: &str) -> &str {
    text.char_indices().nth_back(TAIL_CHARS - 1).map_or(text, |(start, _)| &text[start..])
}
