//! Polling for a condition. Tests never sleep for a fixed time.

use std::thread;
use std::time::{Duration, Instant};

/// Far longer than any operation takes, so that only a bug reaches it, even on a loaded machine.
pub const TIMEOUT: Duration = Duration::from_secs(40);

/// Polls until `probe` returns a value. After a timeout, it panics with a message that names
/// `what`.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll_for(TIMEOUT, probe) else { panic!("gave up waiting for {what}") };
    found
}

/// Polls until `holds` is true. After a timeout, it panics with a message that names `what`.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Polls with exponential backoff until `probe` returns a value. Returns `None` after `timeout`.
pub fn poll_for<T>(timeout: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + timeout;
    let mut pause = Duration::from_millis(5);
    loop {
        let found = probe();
        if found.is_some() || Instant::now() >= deadline {
            return found;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}
