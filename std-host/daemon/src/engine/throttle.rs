//! Limits how much of the engine's time goes to work that any input can trigger.

use std::time::{Duration, Instant};

/// The work takes at most `1 / TIME_SHARE` of the time.
const TIME_SHARE: u32 = 10;

/// The pause after one run of the work. It grows in proportion to how long the run took.
#[derive(Clone, Copy, Default)]
pub struct Throttle(Option<Instant>);

impl Throttle {
    /// The pause after a run that has just ended. The next one begins at least `shortest` after
    /// this one `began`.
    pub fn after(began: Instant, shortest: Duration) -> Self {
        Self(Some(began + shortest.max(began.elapsed() * TIME_SHARE)))
    }

    pub fn remaining(self) -> Duration {
        self.0.map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }
}
