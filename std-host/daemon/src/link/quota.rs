//! One machine's share of the host's time, of its disk, and of the operator's attention.
//!
//! Core's brakes limit sessions, but a guest can invent sessions, and can send many frames that are
//! not messages. So each machine is also charged for what its frames cost, in leaky buckets, and
//! its socket is not read while one overflows. Nothing is dropped: the guest only waits.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A machine may keep the host busy for `1 / TIME_SHARE` of the time.
const TIME_SHARE: u32 = 4;
/// How much work it may cause in a burst, such as a long sync.
const TIME_BURST: Duration = Duration::from_millis(500);
/// How many bytes it may add to the store each second, and in a burst.
const DISK_RATE: u32 = 64 << 10;
const DISK_BURST: u32 = 128 << 20;
/// How often it may notify the operator or write to the log, and how many times in a burst.
const ALERT_EVERY: Duration = Duration::from_secs(10);
const ALERT_BURST: u32 = 10;

/// A leaky bucket, represented by the time at which it will be empty.
struct Bucket {
    empty_at: Instant,
    /// How long the bucket takes to drain when it is full.
    depth: Duration,
}

impl Bucket {
    fn new(depth: Duration) -> Mutex<Self> {
        Mutex::new(Self { empty_at: Instant::now(), depth })
    }

    fn add(&mut self, drains_in: Duration) {
        self.empty_at = self.empty_at.max(Instant::now()) + drains_in;
    }

    /// How much longer the bucket will overflow.
    fn overflow(&self) -> Duration {
        self.empty_at.saturating_duration_since(Instant::now() + self.depth)
    }
}

/// Allows a small burst of events, and after that one every [`ALERT_EVERY`].
pub struct RateLimiter(Mutex<Bucket>);

impl Default for RateLimiter {
    fn default() -> Self {
        Self(Bucket::new(ALERT_EVERY * (ALERT_BURST - 1)))
    }
}

impl RateLimiter {
    /// Whether an event is allowed now. If so, it is counted.
    pub fn allows(&self) -> bool {
        let mut bucket = self.0.lock();
        bucket.overflow().is_zero().then(|| bucket.add(ALERT_EVERY)).is_some()
    }
}

/// What a machine has used lately. It outlives the machine's connections.
pub struct Quota {
    time: Mutex<Bucket>,
    disk: Mutex<Bucket>,
    /// Limits how often `notify_command` runs for its sessions.
    pub alerts: RateLimiter,
}

impl Default for Quota {
    fn default() -> Self {
        Self {
            time: Bucket::new(TIME_BURST * TIME_SHARE),
            disk: Bucket::new(Duration::from_secs((DISK_BURST / DISK_RATE).into())),
            alerts: RateLimiter::default(),
        }
    }
}

impl Quota {
    /// Charges for work that took this long, and added this many bytes to the store.
    pub fn charge(&self, work: Duration, stored: usize) {
        self.time.lock().add(work * TIME_SHARE);
        self.disk.lock().add(Duration::from_secs(stored as u64) / DISK_RATE);
    }

    /// Waits until the machine is within its quota.
    pub async fn wait(&self) {
        loop {
            let overflow = self.time.lock().overflow().max(self.disk.lock().overflow());
            if overflow.is_zero() {
                return;
            }
            sleep_until(Instant::now() + overflow).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a machine has to wait after this charge, by the test's paused clock.
    async fn wait_after(quota: &Quota, work: Duration, stored: u32) -> Duration {
        let began = Instant::now();
        quota.charge(work, stored as usize);
        quota.wait().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_the_rest_comes_at_the_machines_share() {
        let (quota, second) = (Quota::default(), Duration::from_secs(1));
        assert_eq!(wait_after(&quota, TIME_BURST, DISK_BURST).await, Duration::ZERO);
        assert_eq!(wait_after(&quota, Duration::ZERO, DISK_RATE).await, second);
        assert_eq!(wait_after(&quota, second, 0).await, second * (TIME_SHARE - 1));
        assert_eq!(wait_after(&quota, second, 0).await, second * TIME_SHARE);
    }

    #[tokio::test(start_paused = true)]
    async fn the_rate_limit_recovers_with_time() {
        let limiter = RateLimiter::default();
        let allowed = || (0..1000).filter(|_| limiter.allows()).count();
        assert_eq!(allowed(), ALERT_BURST as usize);
        tokio::time::sleep(2 * ALERT_EVERY).await;
        assert_eq!(allowed(), 2);
    }
}
