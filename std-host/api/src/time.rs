//! How results write a time.

use std::time::{Duration, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use recado_core::Time;

/// Formats a time as RFC 3339, in UTC and with milliseconds.
pub fn timestamp(time: Time) -> String {
    /// The last second of the year 9999. The format cannot express a later one.
    const LATEST: Duration = Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(time.0).min(LATEST))
        .to_string()
}

/// Reads a [`timestamp`].
pub fn parse_timestamp(text: &str) -> Option<Time> {
    text.parse::<Timestamp>().ok()?.as_millisecond().try_into().ok().map(Time)
}

/// Writes a [`timestamp`] for a person, in this process's time zone and in a `strftime` format.
pub fn local_time(timestamp: &str, format: &str) -> String {
    match timestamp.parse::<Timestamp>() {
        Ok(time) => time.to_zoned(TimeZone::system()).strftime(format).to_string(),
        Err(_) => timestamp.to_owned(),
    }
}
