//! How long to wait before trying another machine again.

use std::time::Duration;

/// A pause that doubles with each failure in a row.
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause after it has doubled so many times. Up to half is taken off at random, so that
    /// hosts that lost a server together do not return together.
    pub fn pause(&self, doublings: u32) -> Duration {
        let full = self.first.saturating_mul(2u32.saturating_pow(doublings)).min(self.longest);
        full * fastrand::u32(50..=100) / 100
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_up_to_a_limit() {
        let backoff =
            Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
        for (doublings, millis) in [(0, 100), (1, 200), (8, 25_600), (9, 30_000), (9999, 30_000)] {
            let pause = backoff.pause(doublings).as_millis();
            assert!((millis / 2..=millis).contains(&pause), "{doublings}");
        }
    }
}
