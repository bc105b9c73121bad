//! A fair queue of screening jobs. Each lane runs one job at a time, in order, so a sender takes
//! one thread however much it sends. When all threads are busy, the lanes take turns.

use std::collections::{HashMap, VecDeque};

use recado_core::{Party, SessionId};

/// The most jobs that run at once.
pub const THREADS: usize = 16;

/// A group of jobs that run one after another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A sender's messages.
    Messages(Party),
    /// The calls of a caller on this machine that are screened before the broker gets them. They
    /// overtake its messages.
    Immediate(String, Option<SessionId>),
    /// The diffs that a session delivers or reviews.
    Diffs(Party),
    /// The strings that this machine sends outside messages.
    Metadata(String),
}

pub(super) struct Lanes<J> {
    /// The jobs that have not started, for each lane that is running or waiting for a thread.
    jobs: HashMap<Lane, VecDeque<J>>,
    /// The lanes that are waiting for a thread.
    waiting: VecDeque<Lane>,
}

impl<J> Default for Lanes<J> {
    fn default() -> Self {
        Self { jobs: HashMap::new(), waiting: VecDeque::new() }
    }
}

impl<J> Lanes<J> {
    /// Adds a job. Returns the job that should start now on a new thread, if there is one.
    pub fn add(&mut self, lane: Lane, job: J) -> Option<(Lane, J)> {
        if !self.jobs.contains_key(&lane) {
            self.waiting.push_back(lane.clone());
        }
        self.jobs.entry(lane).or_default().push_back(job);
        self.start_next()
    }

    /// Marks a lane's job as done, and returns the next job for its thread.
    pub fn finish(&mut self, lane: Lane) -> Option<(Lane, J)> {
        if self.jobs.get(&lane).is_some_and(|jobs| !jobs.is_empty()) {
            self.waiting.push_back(lane);
        } else {
            self.jobs.remove(&lane);
        }
        self.start_next()
    }

    fn start_next(&mut self) -> Option<(Lane, J)> {
        if self.jobs.len() - self.waiting.len() >= THREADS {
            return None;
        }
        let lane = self.waiting.pop_front()?;
        let job = self.jobs.get_mut(&lane)?.pop_front()?;
        Some((lane, job))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_bounded_and_lanes_take_turns() {
        let lane = |number| Lane::Messages(Party::Session(SessionId(number as u64)));
        let mut lanes = Lanes::default();
        for number in 0..THREADS {
            assert_eq!(lanes.add(lane(number), "first"), Some((lane(number), "first")));
            assert_eq!(lanes.add(lane(number), "second"), None);
        }
        assert_eq!(lanes.add(lane(THREADS), "late"), None);

        assert_eq!(lanes.finish(lane(0)), Some((lane(THREADS), "late")));
        assert_eq!(lanes.finish(lane(THREADS)), Some((lane(0), "second")));
        assert_eq!(lanes.finish(lane(0)), None);
    }
}
