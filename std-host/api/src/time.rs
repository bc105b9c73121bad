//! How results write a time.

use std::time::{Duration, UNIX_EPOCH};

use recado_core::Time;

/// Formats a time as RFC 3339, in UTC and with milliseconds.
pub fn timestamp(time: Time) -> String {
    /// The last second of the year 9999. The format cannot express a later one.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time.0).min(LATEST))
        .to_string()
}
