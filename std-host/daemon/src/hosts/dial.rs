//! The near end of a link: dials each far host, and redials when its link ends.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_config::{Host, Settings};
use recado_core::hosts::HostToHost;
use recado_core::wire;
use recado_ipc::{Backoff, Stream, frames, version1};
use recado_store::WITHHELD;
use recado_sys::host_name;
use tokio::time::{Instant, sleep, timeout};

use super::connection::{HANDSHAKE_TIMEOUT, Handshake, RELEASE, read_frame};
use super::diagnosis::{LinkFailure, Problem, diagnose};
use super::ssh::Ssh;
use super::{Event, Peer, Peers};
use crate::link::MachineGate;

/// The pause before dialling again.
const REDIAL: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
/// A link that lasted this long does not count as a failed attempt.
const STABLE_AFTER: Duration = Duration::from_secs(1);

/// Keeps a link to each host in the settings.
pub struct Dialer {
    peers: Peers,
    hosts: BTreeMap<String, (Host, Arc<MachineGate>)>,
}

impl Dialer {
    /// A dialer with no hosts yet.
    pub fn new(peers: Peers) -> Self {
        Self { peers, hosts: BTreeMap::new() }
    }

    /// Applies settings that the engine already has. A host whose settings are unchanged keeps its
    /// link.
    pub fn configure(&mut self, settings: &Settings) {
        let stale = self.hosts.extract_if(.., |name, it| settings.hosts.get(name) != Some(&it.0));
        stale.for_each(|(_, (_, gate))| gate.closed.cancel());
        for (name, host) in &settings.hosts {
            self.hosts.entry(name.clone()).or_insert_with(|| {
                let gate = MachineGate::of_host(name);
                tokio::spawn(self.peers.clone().keep_dialling(host.clone(), gate.clone()));
                (host.clone(), gate)
            });
        }
    }
}

impl Peers {
    /// Keeps dialling until the gate is closed.
    async fn keep_dialling(self, host: Host, gate: Arc<MachineGate>) {
        let (mut failures, mut last_reported) = (0, None);
        loop {
            let (problem, lasted) = self.dial(&host, &gate).await;
            let problem = self.describe_problem(&gate.machine, problem).await;
            if gate.closed.is_cancelled() {
                return;
            }
            if lasted.is_some() || last_reported.as_ref() != Some(&problem) {
                gate.warn(&problem);
                self.events.send(Event::Problem(gate.machine.clone(), problem.clone()));
                last_reported = Some(problem);
            }
            failures = if lasted >= Some(STABLE_AFTER) { 0 } else { failures + 1 };
            if gate
                .closed
                .run_until_cancelled(sleep(REDIAL.jittered_delay(failures)))
                .await
                .is_none()
            {
                return;
            }
        }
    }

    /// Makes one attempt. Returns what ended it, and how long the link lasted if it came up.
    async fn dial(&self, host: &Host, gate: &Arc<MachineGate>) -> (Problem, Option<Duration>) {
        let (mut ssh, stream) = match Ssh::spawn(&self.home, host) {
            Ok(spawned) => spawned,
            Err(error) => {
                let cause = format!("cannot start a process for it: {error}");
                return (Problem { cause, quote: None }, None);
            }
        };
        let (failure, lasted) = ssh.drain_stderr_during(self.run_link(gate, stream)).await;
        (diagnose(host, &failure, &ssh.end().await), lasted)
    }

    async fn run_link(
        &self,
        gate: &Arc<MachineGate>,
        mut stream: Stream,
    ) -> (LinkFailure, Option<Duration>) {
        let handshaking = gate.closed.run_until_cancelled(timeout(
            HANDSHAKE_TIMEOUT,
            self.handshake_with_far_host(&mut stream),
        ));
        match handshaking.await {
            Some(Ok(Ok(handshake))) => {
                let began = Instant::now();
                let error = self.serve_connection(gate, handshake, stream).await;
                (LinkFailure::Dropped(error), Some(began.elapsed()))
            }
            Some(Ok(Err(failure))) => (failure, None),
            Some(Err(_)) | None => (LinkFailure::Unanswered(io::ErrorKind::TimedOut.into()), None),
        }
    }

    async fn handshake_with_far_host(&self, stream: &mut Stream) -> Result<Handshake, LinkFailure> {
        let name = host_name();
        let name = name.split('.').next().unwrap_or_default();
        let (version, instance) = (wire::VERSION, self.instance);
        let hello = HostToHost::Hello { version, release: RELEASE, name, instance };
        // If the process has already exited, its output says more than this error would.
        let _ = frames::write(stream, &hello).await;
        let answer = read_frame(stream).await.map_err(LinkFailure::Unanswered)?;
        match wire::decode(&answer) {
            Ok(HostToHost::Welcome { version, release }) => match wire::agree(version) {
                Some(agreed) if agreed == version => {
                    Ok(Handshake::new(Peer::Far, version, release))
                }
                _ => Err(LinkFailure::WrongVersion(version)),
            },
            Ok(HostToHost::Rejected(cause)) => Err(LinkFailure::Rejected(cause.to_owned())),
            _ if version1::is_host_rejection(&answer) => Err(LinkFailure::WrongVersion(1)),
            _ => Err(LinkFailure::Unanswered(io::ErrorKind::InvalidData.into())),
        }
    }

    /// Turns a problem into one sentence. Agents can see it, so the part that the other side wrote
    /// is screened.
    async fn describe_problem(&self, name: &str, Problem { cause, quote }: Problem) -> String {
        match quote {
            Some(quote) if self.screening.passes(name, &quote).await => {
                format!("{cause} [{quote}]")
            }
            Some(_) => format!("{cause} {WITHHELD}"),
            None => cause,
        }
    }
}
