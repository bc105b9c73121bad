//! Parsing `--since` and `--until`.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// Parses an age, a date or a time as milliseconds since the Unix epoch.
pub fn parse_time(text: &str) -> Result<u64, String> {
    parse_time_at(text, SystemTime::now(), TimeZone::system())
}

fn parse_time_at(text: &str, now: SystemTime, zone: TimeZone) -> Result<u64, String> {
    let age = text.trim().to_lowercase();
    let time = match humantime::parse_duration(age.trim_end_matches("ago").trim_end()) {
        Ok(age) => now.checked_sub(age).unwrap_or(UNIX_EPOCH),
        Err(_) => parse_date(text.trim(), zone).map(SystemTime::from).ok_or(
            "write an age like 90m or 2d, a local date or time like 2026-03-01 or 2026-03-01T09:30, \
             or a time with its offset like 2026-03-01T09:30+09:00",
        )?,
    };
    Ok(recado_core::Span::from(time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_millis())
}

fn parse_date(text: &str, zone: TimeZone) -> Option<Timestamp> {
    // `date` and git print a space before the offset.
    let text = text.replace(" +", "+").replace(" -", "-");
    text.parse().or_else(|_| zone.to_timestamp(text.parse::<DateTime>()?)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_and_dates_are_read_and_nothing_is_guessed() {
        let now = UNIX_EPOCH + std::time::Duration::from_secs(100_000);
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        for (text, seconds) in [
            ("90m", 94_600),
            ("1H 30M ago", 94_600),
            ("400y", 0),
            ("1970-01-02", 82_800),
            ("1970-01-02 00:01", 82_860),
            ("1970-01-02T00:01:05.000Z", 86_465),
            ("1970-01-02T09:00+09:00", 86_400),
            ("1970-01-02 05:30:00 +0530", 86_400),
            ("1970-01-01T21:00:00-03", 86_400),
        ] {
            assert_eq!(parse_time_at(text, now, zone.clone()), Ok(seconds * 1000), "{text}");
        }
        for text in
            ["01/02/2026", "12", "", "2026-02-30", "2026-03-01T09:30+2", "2026-03-01T09:30+26"]
        {
            assert!(parse_time_at(text, now, zone.clone()).is_err(), "{text}");
        }
    }
}
