//! How many transfer jobs run at once.
//!
//! Jobs are limited for each pair of machines, so a machine that stalls its transfers delays only
//! those that it takes part in.

use std::collections::HashMap;
use std::sync::Arc;

use recado_core::Party;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Job;
use crate::link::Link;

/// The most copies that one sender runs at once between one pair of machines.
const PER_SENDER: usize = 2;
/// An inspection runs screening, which keeps a core busy, so a sender gets only one at a time.
const INSPECTIONS_PER_SENDER: usize = 1;
/// The most copies, or inspections, that run at once between one pair of machines.
const PER_PAIR: usize = 8;

/// The sending and the receiving machine; `None` is the host's spool. Inspections are counted
/// apart, so that they do not wait behind copies.
#[derive(Clone, PartialEq, Eq, Hash)]
struct MachinePair {
    ends: [Option<String>; 2],
    is_inspection: bool,
}

/// A semaphore for each pair of machines, and one for each sender within a pair.
#[derive(Default)]
pub struct JobLimits(HashMap<(MachinePair, Option<Party>), Arc<Semaphore>>);

impl JobLimits {
    /// Waits until a job may run. It counts as running until the permits are dropped.
    pub fn queue(
        &mut self,
        job: &Job,
    ) -> impl Future<Output = [Option<OwnedSemaphorePermit>; 2]> + use<> {
        self.0.retain(|_, queue| Arc::strong_count(queue) > 1);
        let ends = job.task.ends().map(|end| end.map(Link::machine).map(str::to_owned));
        let pair = MachinePair { ends, is_inspection: job.task.is_inspection() };
        let per_sender = if pair.is_inspection { INSPECTIONS_PER_SENDER } else { PER_SENDER };
        let queues = [(Some(job.message.envelope.from), per_sender), (None, PER_PAIR)];
        let [own, shared] = queues.map(|(sender, permits)| {
            self.0
                .entry((pair.clone(), sender))
                .or_insert_with(|| Semaphore::new(permits).into())
                .clone()
        });
        async { [own.acquire_owned().await.ok(), shared.acquire_owned().await.ok()] }
    }
}
