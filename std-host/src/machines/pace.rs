//! One machine's share of the host's time, of its disk, and of the operator's attention.
//!
//! Core's brakes hold back sessions, but a guest can invent sessions, and can say much that is no
//! send. So each machine also pays for what its frames cost, and is not read while it is in debt.
//! Nothing is dropped: the guest only waits.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// A machine may keep the host busy for one part in so many of the time.
const TIME_SHARE: u32 = 4;
/// The work that it may ask for at once, such as a long roll call.
const TIME_BURST: Duration = Duration::from_millis(500);
/// What it may add to the store each second, and at once.
const DISK_RATE: u32 = 64 << 10;
const DISK_BURST: u32 = 128 << 20;
/// How often it may have the operator notified, or add to the log, and how often at once.
const ALERT_EVERY: Duration = Duration::from_secs(10);
const ALERT_BURST: u32 = 10;

/// A leaky bucket, as the time at which it will be empty.
struct Bucket {
    empty_at: Instant,
    /// How long it takes to drain when it is full.
    depth: Duration,
}

impl Bucket {
    fn new(depth: Duration) -> Mutex<Self> {
        Mutex::new(Self { empty_at: Instant::now(), depth })
    }

    fn add(&mut self, drains_in: Duration) {
        self.empty_at = self.empty_at.max(Instant::now()) + drains_in;
    }

    /// How long it will go on overflowing.
    fn debt(&self) -> Duration {
        self.empty_at.saturating_duration_since(Instant::now() + self.depth)
    }
}

/// Something that may happen a few times at once, and then seldom.
pub struct Seldom(Mutex<Bucket>);

impl Default for Seldom {
    fn default() -> Self {
        Self(Bucket::new(ALERT_EVERY * (ALERT_BURST - 1)))
    }
}

impl Seldom {
    /// Whether it may happen now. If so, it is counted.
    pub fn allows(&self) -> bool {
        let mut bucket = self.0.lock();
        bucket.debt().is_zero().then(|| bucket.add(ALERT_EVERY)).is_some()
    }
}

/// What a machine has used lately. It outlives the machine's connections.
pub struct Pace {
    time: Mutex<Bucket>,
    disk: Mutex<Bucket>,
    /// Runs of `notify_command` for its sessions.
    pub alerts: Seldom,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            time: Bucket::new(TIME_BURST * TIME_SHARE),
            disk: Bucket::new(Duration::from_secs((DISK_BURST / DISK_RATE).into())),
            alerts: Seldom::default(),
        }
    }
}

impl Pace {
    /// Counts work that took this long, and added so many bytes to the store.
    pub fn charge(&self, work: Duration, stored: usize) {
        self.time.lock().add(work * TIME_SHARE);
        self.disk.lock().add(Duration::from_secs(stored as u64) / DISK_RATE);
    }

    /// Waits until the machine is within its share.
    pub async fn wait(&self) {
        loop {
            let debt = self.time.lock().debt().max(self.disk.lock().debt());
            if debt.is_zero() {
                return;
            }
            sleep_until(Instant::now() + debt).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long a machine waits, in the tests' own time, after this charge.
    async fn wait_after(pace: &Pace, work: Duration, stored: u32) -> Duration {
        let began = Instant::now();
        pace.charge(work, stored as usize);
        pace.wait().await;
        began.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_the_rest_comes_at_the_machines_share() {
        let (pace, second) = (Pace::default(), Duration::from_secs(1));
        assert_eq!(wait_after(&pace, TIME_BURST, DISK_BURST).await, Duration::ZERO);
        assert_eq!(wait_after(&pace, Duration::ZERO, DISK_RATE).await, second);
        assert_eq!(wait_after(&pace, second, 0).await, second * (TIME_SHARE - 1));
        assert_eq!(wait_after(&pace, second, 0).await, second * TIME_SHARE);
    }

    #[tokio::test(start_paused = true)]
    async fn what_is_seldom_comes_back_with_time() {
        let seldom = Seldom::default();
        let allowed = || (0..1000).filter(|_| seldom.allows()).count();
        assert_eq!(allowed(), ALERT_BURST as usize);
        tokio::time::sleep(2 * ALERT_EVERY).await;
        assert_eq!(allowed(), 2);
    }
}
