//! Screenings and copies, which end when they please, or fail.

use recado_core::{Code, Envelope, Input, Route, Screened, Standing};

use super::{PEER, Side, Simulation};

/// Texts that begin so are flagged: by the near host's screening, by the far one's, and by both.
pub const INJECTIONS: [&str; 3] = ["near", "far", "both"];
/// A text that begins so has its files taken from behind a hidden name.
pub const HIDDEN: &str = "hidden";
/// How a text begins that holds a secret.
pub const SECRET: &str = "secret";

/// A screening, or with a route a copy.
pub struct Job {
    pub envelope: Envelope,
    pub route: Option<Route>,
}

/// What this host's screening makes of a text, and of the files that it takes from its own machines.
pub fn verdict(side: Side, text: &str, takes_files: bool) -> Screened {
    let flagged = text.starts_with(INJECTIONS[side]) || text.starts_with(INJECTIONS[2]);
    Screened {
        flagged,
        hidden_path: takes_files && text.starts_with(HIDDEN),
        secret: text.starts_with(SECRET),
    }
}

impl Job {
    /// Whether it reads from the other host's spool.
    fn fetches(&self) -> bool {
        self.envelope.origin == PEER && self.envelope.files && self.route != Some(Route::FromSpool)
    }
}

impl Simulation<'_> {
    pub(super) fn work_ends(&mut self, side: Side) -> Option<()> {
        let index = self.dice.among(0..self.sites[side].jobs.len())?;
        let job = self.sites[side].jobs.remove(index);
        let Envelope { id, to, files, origin, .. } = job.envelope;
        let to = to.session()?;
        let input = match job.route {
            _ if job.fetches() && !self.is_on_offer(side, &job.envelope) => {
                Input::Failed(to, id, Code::Unavailable)
            }
            _ if self.mishap(10) => {
                Input::Failed(to, id, self.dice.of([Code::Unavailable, Code::NoSpace]))
            }
            None => {
                let text = self.sites[side].scene.store.text(id);
                Input::Screened(to, id, verdict(side, text, files && origin != PEER))
            }
            Some(route) => {
                self.sites[side].judge.copied(id, route);
                Input::Copied(to, id)
            }
        };
        self.give(side, input).ok().map(drop)
    }

    /// A host hands out the files of a message only while that is crossing.
    fn is_on_offer(&self, side: Side, envelope: &Envelope) -> bool {
        let [here, there] = [side, 1 - side].map(|side| &self.sites[side].scene.store);
        let original = here.call(envelope.id).map(|call| there.records.envelopes[&call.crossing()]);
        self.tunnel.open && original.is_some_and(|it| it.standing == Standing::Crossing)
    }

    /// A link to the other host takes its copies along. The broker begins them again.
    pub(super) fn stop_fetching(&mut self, side: Side) {
        self.sites[side].jobs.retain(|job| !job.fetches());
    }
}
