//! Keeping work that any input may call for to a small share of the engine's time.

use std::time::{Duration, Instant};

/// Such work takes at most one part in so many of the time.
const SHARE: u32 = 10;

/// The pause after one round of the work, which grows with what that round cost.
#[derive(Clone, Copy, Default)]
pub struct Rest(Option<Instant>);

impl Rest {
    /// For a round that has just ended. The next begins no sooner than `shortest` after it `began`.
    pub fn after(began: Instant, shortest: Duration) -> Self {
        Self(Some(began + shortest.max(began.elapsed() * SHARE)))
    }

    pub fn left(self) -> Duration {
        self.0.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }
}
