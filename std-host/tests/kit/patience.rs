//! Tests wait for conditions, never for a time.

use std::thread;
use std::time::{Duration, Instant};

/// Far longer than anything takes, so that only a fault runs it out, however loaded the machine.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Looks until `look` finds something, and fails the test if it never does.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = within(PATIENCE, look) else { panic!("gave up waiting for {what}") };
    found
}

/// Waits until `holds`, and fails the test if it never does.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Looks, less and less often, until `look` finds something or `patience` is spent.
pub fn within<T>(patience: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(5);
    loop {
        let found = look();
        if found.is_some() || Instant::now() >= deadline {
            return found;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}
