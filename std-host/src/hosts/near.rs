//! Dialling each far host, and again when its link ends.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_core::hosts::HostToHost;
use recado_core::wire;
use recado_shim::guest::Stream;
use recado_shim::{os, outdated};
use tokio::time::{Instant, sleep, timeout};

use super::problem::{Ending, Problem, diagnose};
use super::ssh::Ssh;
use super::traffic::{Greeting, HANDSHAKE, RELEASE, hear, say};
use super::{Border, News, Peer};
use crate::backoff::Backoff;
use crate::machines::Door;
use crate::settings::{Host, Settings};
use crate::verdicts::WITHHELD;

/// The pause before dialling again.
const REDIAL: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
/// A link that lasted this long was no failure.
const STEADY: Duration = Duration::from_secs(1);

/// Keeps a link to each host in the settings.
pub struct Dialler {
    border: Border,
    hosts: BTreeMap<String, (Host, Arc<Door>)>,
}

impl Dialler {
    /// One that dials nobody yet.
    pub fn new(border: Border) -> Self {
        Self { border, hosts: BTreeMap::new() }
    }

    /// Takes settings that the engine has been given. A host that is unchanged keeps its link.
    pub fn follow(&mut self, settings: &Settings) {
        let stale = self.hosts.extract_if(.., |name, it| settings.hosts.get(name) != Some(&it.0));
        stale.for_each(|(_, (_, door))| door.shut.cancel());
        for (name, host) in &settings.hosts {
            self.hosts.entry(name.clone()).or_insert_with(|| {
                let door = Door::of_host(name);
                tokio::spawn(self.border.clone().keep_linked(host.clone(), door.clone()));
                (host.clone(), door)
            });
        }
    }
}

impl Border {
    /// Dials until the door is shut.
    async fn keep_linked(self, host: Host, door: Arc<Door>) {
        let (mut failures, mut told) = (0, None);
        loop {
            let (problem, lasted) = self.dial(&host, &door).await;
            let problem = self.word(&door.machine, problem).await;
            if door.shut.is_cancelled() {
                return;
            }
            if lasted.is_some() || told.as_ref() != Some(&problem) {
                door.complain(&problem);
                self.tell(News::Problem(door.machine.clone(), problem.clone()));
                told = Some(problem);
            }
            failures = if lasted >= Some(STEADY) { 0 } else { failures + 1 };
            if door.shut.run_until_cancelled(sleep(REDIAL.pause(failures))).await.is_none() {
                return;
            }
        }
    }

    /// One attempt. Gives what ended it, and how long its link lasted if there was one.
    async fn dial(&self, host: &Host, door: &Arc<Door>) -> (Problem, Option<Duration>) {
        let (mut ssh, stream) = match Ssh::spawn(&self.home, host) {
            Ok(spawned) => spawned,
            Err(error) => {
                let cause = format!("cannot start a process for it: {error}");
                return (Problem { cause, quote: None }, None);
            }
        };
        let (ending, lasted) = ssh.during(self.link(door, stream)).await;
        (diagnose(host, &ending, &ssh.end().await), lasted)
    }

    async fn link(&self, door: &Arc<Door>, mut stream: Stream) -> (Ending, Option<Duration>) {
        let greeted = door.shut.run_until_cancelled(timeout(HANDSHAKE, self.greet(&mut stream)));
        match greeted.await {
            Some(Ok(Ok(greeting))) => {
                let began = Instant::now();
                let error = self.converse(door, greeting, stream).await;
                (Ending::Cut(error), Some(began.elapsed()))
            }
            Some(Ok(Err(ending))) => (ending, None),
            Some(Err(_)) | None => (Ending::Unanswered(io::ErrorKind::TimedOut.into()), None),
        }
    }

    async fn greet(&self, stream: &mut Stream) -> Result<Greeting, Ending> {
        let name = os::host_name();
        let name = name.split('.').next().unwrap_or_default();
        let (version, instance) = (wire::VERSION, self.instance);
        // If it has gone already, what it left to read says more than this error would.
        let _ = say(stream, &HostToHost::Hello { version, release: RELEASE, name, instance }).await;
        let answer = hear(stream).await.map_err(Ending::Unanswered)?;
        match wire::decode(&answer) {
            Ok(HostToHost::Welcome { version, release }) => match wire::agree(version) {
                Some(agreed) if agreed == version => Ok(Greeting::new(Peer::Far, version, release)),
                _ => Err(Ending::Version(version)),
            },
            Ok(HostToHost::Rejected(cause)) => Err(Ending::Rejected(cause.to_owned())),
            _ if outdated::is_host_refusal(&answer) => Err(Ending::Version(1)),
            _ => Err(Ending::Unanswered(io::ErrorKind::InvalidData.into())),
        }
    }

    /// Agents see a host's problem, so what the other side wrote is screened.
    async fn word(&self, name: &str, Problem { cause, quote }: Problem) -> String {
        match quote {
            Some(quote) if self.verdicts.passes(name, &quote).await => format!("{cause} [{quote}]"),
            Some(_) => format!("{cause} {WITHHELD}"),
            None => cause,
        }
    }
}
