//! How many jobs run at once.
//!
//! Turns are counted for each pair of machines, so a machine that stalls its copies uses up only
//! the turns of those that it is an end of.

use std::collections::HashMap;
use std::sync::Arc;

use recado_core::Party;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Job;
use crate::machines::Link;

const PER_SENDER: usize = 2;
/// A survey screens, which keeps a core busy.
const SURVEYS_PER_SENDER: usize = 1;
const PER_WAY: usize = 8;

/// From which machine to which. The host is no machine, and a survey does not wait for copies.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Way {
    ends: [Option<String>; 2],
    survey: bool,
}

/// The queues that jobs are in.
#[derive(Default)]
pub struct Turns(HashMap<(Way, Option<Party>), Arc<Semaphore>>);

impl Turns {
    /// Waits for a job's turn, which lasts until the result is dropped.
    pub fn queue(
        &mut self,
        job: &Job,
    ) -> impl Future<Output = [Option<OwnedSemaphorePermit>; 2]> + use<> {
        self.0.retain(|_, queue| Arc::strong_count(queue) > 1);
        let ends = job.task.ends().map(|end| end.map(Link::machine).map(str::to_owned));
        let way = Way { ends, survey: job.task.is_survey() };
        let per_sender = if way.survey { SURVEYS_PER_SENDER } else { PER_SENDER };
        let queues = [(Some(job.message.envelope.from), per_sender), (None, PER_WAY)];
        let [own, shared] = queues.map(|(sender, turns)| {
            self.0
                .entry((way.clone(), sender))
                .or_insert_with(|| Semaphore::new(turns).into())
                .clone()
        });
        async { [own.acquire_owned().await.ok(), shared.acquire_owned().await.ok()] }
    }
}
