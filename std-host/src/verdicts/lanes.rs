//! Whose text is screened next. A lane has one job done at a time, in order, so a sender takes one
//! thread however much it sends. When all threads are taken, the lanes take turns.

use std::collections::{HashMap, VecDeque};

use recado_core::{Party, SessionId};

/// The most jobs that are done at once.
pub(super) const THREADS: usize = 16;

/// Jobs that wait for each other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A sender's messages.
    Messages(Party),
    /// The `close` and `cancel` calls of a caller on this machine, which overtake its messages.
    Endings(String, Option<SessionId>),
    /// What this machine says outside messages.
    Hearsay(String),
}

pub(super) struct Lanes<J> {
    /// The jobs that have not begun, of each lane that is at work or waits for a thread.
    jobs: HashMap<Lane, VecDeque<J>>,
    /// The lanes that wait for a thread.
    line: VecDeque<Lane>,
}

impl<J> Default for Lanes<J> {
    fn default() -> Self {
        Self { jobs: HashMap::new(), line: VecDeque::new() }
    }
}

impl<J> Lanes<J> {
    /// Adds a job. Gives one that is to begin now, on a new thread.
    pub fn add(&mut self, lane: Lane, job: J) -> Option<(Lane, J)> {
        if !self.jobs.contains_key(&lane) {
            self.line.push_back(lane.clone());
        }
        self.jobs.entry(lane).or_default().push_back(job);
        self.begin()
    }

    /// A lane's job is done. Gives the next one for its thread.
    pub fn finish(&mut self, lane: Lane) -> Option<(Lane, J)> {
        if self.jobs.get(&lane).is_some_and(|jobs| !jobs.is_empty()) {
            self.line.push_back(lane);
        } else {
            self.jobs.remove(&lane);
        }
        self.begin()
    }

    fn begin(&mut self) -> Option<(Lane, J)> {
        if self.jobs.len() - self.line.len() >= THREADS {
            return None;
        }
        let lane = self.line.pop_front()?;
        let job = self.jobs.get_mut(&lane)?.pop_front()?;
        Some((lane, job))
    }
}
