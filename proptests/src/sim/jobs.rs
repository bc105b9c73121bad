//! Screening and copy jobs, which finish in any order, or fail.

use recado_core::{Code, Envelope, Input, MessageState, Route, ScreeningResult};

use super::{PEER, Side, Simulation};

/// A text with one of these prefixes is flagged: by the near host, by the far host, or by both.
pub const INJECTIONS: [&str; 3] = ["near", "far", "both"];
/// A text with this prefix has its files behind a hidden name.
pub const HIDDEN: &str = "hidden";
/// A message that begins with this has an injection in its files, if it has any.
pub const PLANTED: &str = "planted";
/// A text with this prefix contains a secret.
pub const SECRET: &str = "secret";

/// A screening job or, if it has a route, a copy.
pub struct Job {
    pub envelope: Envelope,
    pub route: Option<Route>,
}

/// This host's screening result for a text, and for any files that it reads from its own machines.
pub fn screening_result(side: Side, text: &str, takes_files: bool) -> ScreeningResult {
    let flagged = text.starts_with(INJECTIONS[side]) || text.starts_with(INJECTIONS[2]);
    ScreeningResult {
        flagged,
        flagged_file: takes_files && text.starts_with(PLANTED),
        hidden_path: takes_files && text.starts_with(HIDDEN),
        secret: text.starts_with(SECRET),
    }
}

impl Job {
    /// Whether the job reads from the peer's spool.
    fn fetches(&self) -> bool {
        self.envelope.origin == PEER && self.envelope.files && self.route != Some(Route::FromSpool)
    }
}

impl Simulation<'_> {
    pub(super) fn finish_job(&mut self, side: Side) -> Option<()> {
        let index = self.rng.among(0..self.nodes[side].jobs.len())?;
        let job = self.nodes[side].jobs.remove(index);
        let Envelope { id, to, files, origin, .. } = job.envelope;
        let to = to.session()?;
        let input = match job.route {
            _ if job.fetches() && !self.is_fetchable(side, &job.envelope) => {
                Input::Failed(to, id, Code::Unavailable)
            }
            _ if self.fault(10) => {
                Input::Failed(to, id, self.rng.of([Code::Unavailable, Code::NoSpace]))
            }
            None => {
                let text = self.nodes[side].host.store.text(id);
                Input::Screened(to, id, screening_result(side, text, files && origin != PEER))
            }
            Some(route) => {
                self.nodes[side].checker.copied(id, route);
                Input::Copied(to, id)
            }
        };
        self.step(side, input).ok().map(drop)
    }

    /// A host serves a message's files only while it is forwarding that message.
    fn is_fetchable(&self, side: Side, envelope: &Envelope) -> bool {
        let [here, there] = [side, 1 - side].map(|side| &self.nodes[side].host.store);
        let original =
            here.call(envelope.id).map(|call| there.records.envelopes[&call.peer_message()]);
        self.tunnel.open && original.is_some_and(|it| it.state == MessageState::Forwarding)
    }

    /// Drops the copies that depend on a lost link to the peer. The broker starts them again.
    pub(super) fn stop_fetching(&mut self, side: Side) {
        self.nodes[side].jobs.retain(|job| !job.fetches());
    }
}
