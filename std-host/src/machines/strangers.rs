//! VMs that dial the host and are no machine's. Each is recorded, and a flood of them is summed up.

use std::collections::BTreeSet;
use std::time::Duration;

use recado_core::limits::{FLOOD_ROWS, MACHINES};
use tokio::time::{Instant, sleep_until};

/// A guest that is turned away dials again twice a second, for days if nobody looks.
const PERIOD: Duration = Duration::from_secs(10 * 60);

/// Connections that were turned away, as one row of the timeline tells of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strangers {
    /// One, from this context id.
    One(u32),
    /// So many more, from these among others.
    Flood(u64, BTreeSet<u32>),
}

/// The strangers of the current period.
#[derive(Default)]
pub struct Tally {
    until: Option<Instant>,
    seen: BTreeSet<u32>,
    unrecorded: u64,
}

impl Tally {
    /// Counts a stranger, and gives its row if it is among the period's first few.
    pub fn count(&mut self, cid: u32) -> Option<Strangers> {
        self.until.get_or_insert_with(|| Instant::now() + PERIOD);
        let is_new = self.seen.len() < MACHINES && self.seen.insert(cid);
        if is_new && self.seen.len() <= FLOOD_ROWS.into() {
            return Some(Strangers::One(cid));
        }
        self.unrecorded += 1;
        None
    }

    /// Waits for the end of a period, and gives its summary if it needs one.
    pub async fn sum_up(&mut self) -> Option<Strangers> {
        match self.until {
            Some(until) => sleep_until(until).await,
            None => std::future::pending().await,
        }
        let Self { seen, unrecorded, .. } = std::mem::take(self);
        (unrecorded > 0).then_some(Strangers::Flood(unrecorded, seen))
    }
}
