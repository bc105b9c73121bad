//! The wall clock.

use std::time::SystemTime;

use recado_core::Time;

/// The current wall-clock time.
pub fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into()
}
