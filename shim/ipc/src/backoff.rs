//! Exponential back-off.

use std::time::Duration;

/// A delay that grows exponentially between two bounds. It holds no state: the caller says how far
/// along it is, by a count of failures, by the previous delay, or by the time that has passed.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The shortest delay.
    pub first: Duration,
    /// The longest delay.
    pub longest: Duration,
}

impl Backoff {
    /// A back-off between two bounds in milliseconds.
    pub const fn millis(first: u64, longest: u64) -> Self {
        Self { first: Duration::from_millis(first), longest: Duration::from_millis(longest) }
    }

    /// The first delay, doubled `doublings` times.
    pub fn delay(self, doublings: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(doublings)).min(self.longest)
    }

    /// Like [`delay`](Self::delay), but shortened at random by up to half, so that clients which
    /// lost a server together do not all return together.
    pub fn jittered_delay(self, doublings: u32) -> Duration {
        self.delay(doublings) * fastrand::u32(50..=100) / 100
    }

    /// Twice the `previous` delay, which may be zero or come from another back-off.
    pub fn next_delay(self, previous: Duration) -> Duration {
        previous.saturating_mul(2).clamp(self.first, self.longest)
    }

    /// A quarter of the time already spent waiting. Extra attempts do not make this delay grow.
    pub fn delay_after(self, waited: Duration) -> Duration {
        (waited / 4).clamp(self.first, self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKOFF: Backoff = Backoff::millis(100, 30_000);

    #[test]
    fn the_delay_doubles_up_to_a_limit() {
        for (doublings, millis) in [(0, 100), (1, 200), (8, 25_600), (9, 30_000), (9999, 30_000)] {
            assert_eq!(BACKOFF.delay(doublings).as_millis(), millis);
            let jittered = BACKOFF.jittered_delay(doublings).as_millis();
            assert!((millis / 2..=millis).contains(&jittered), "{doublings}");
        }
    }

    #[test]
    fn a_delay_that_follows_from_a_time_stays_within_bounds() {
        let times = [0, 800, 900_000].map(Duration::from_millis);
        assert_eq!(times.map(|it| BACKOFF.next_delay(it).as_millis()), [100, 1600, 30_000]);
        assert_eq!(times.map(|it| BACKOFF.delay_after(it).as_millis()), [100, 200, 30_000]);
    }
}
