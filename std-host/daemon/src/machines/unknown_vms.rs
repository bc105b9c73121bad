//! VMs that connect to the host but are not in the settings. The first few are recorded, and a
//! flood is summarised.

use std::collections::BTreeSet;
use std::time::Duration;

use recado_core::limits::{FLOOD_ROWS, MACHINES};
use tokio::time::{Instant, sleep_until};

/// The period of one summary. A rejected guest reconnects twice a second, for days if nobody
/// notices.
const PERIOD: Duration = Duration::from_secs(10 * 60);

/// Rejected connections, for one row of the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnknownVms {
    /// One connection, from this context id.
    One(u32),
    /// This many more connections, from these context ids among others.
    Many(u64, BTreeSet<u32>),
}

/// Counts the rejected connections of the current period.
#[derive(Default)]
pub struct RejectionCounter {
    until: Option<Instant>,
    seen: BTreeSet<u32>,
    unrecorded: u64,
}

impl RejectionCounter {
    /// Counts a connection, and returns its row if its VM is among the period's first few.
    pub fn count(&mut self, cid: u32) -> Option<UnknownVms> {
        self.until.get_or_insert_with(|| Instant::now() + PERIOD);
        let is_new = self.seen.len() < MACHINES && self.seen.insert(cid);
        if is_new && self.seen.len() <= FLOOD_ROWS.into() {
            return Some(UnknownVms::One(cid));
        }
        self.unrecorded += 1;
        None
    }

    /// Waits for the end of the period, and returns a summary if any connections went unrecorded.
    pub async fn summary(&mut self) -> Option<UnknownVms> {
        match self.until {
            Some(until) => sleep_until(until).await,
            None => std::future::pending().await,
        }
        let Self { seen, unrecorded, .. } = std::mem::take(self);
        (unrecorded > 0).then_some(UnknownVms::Many(unrecorded, seen))
    }
}
