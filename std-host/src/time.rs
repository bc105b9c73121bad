//! Parsing `--since` and `--until`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Parses an age, a date or a time as milliseconds since the Unix epoch.
pub fn parse_time(text: &str) -> Result<u64, String> {
    parse_time_at(text, SystemTime::now())
}

fn parse_time_at(text: &str, now: SystemTime) -> Result<u64, String> {
    let age = text.trim().to_lowercase();
    let time = match humantime::parse_duration(age.trim_end_matches("ago").trim_end()) {
        Ok(age) => now.checked_sub(age).unwrap_or(UNIX_EPOCH),
        Err(_) => parse_date(&text.trim().to_uppercase()).ok_or(
            "write an age like 90m or 2d, a UTC date or time like 2026-03-01 or 2026-03-01T09:30, \
             or a time with its offset like 2026-03-01T09:30+09:00",
        )?,
    };
    Ok(recado_core::Span::from(time.duration_since(UNIX_EPOCH).unwrap_or_default()).as_millis())
}

fn parse_date(text: &str) -> Option<SystemTime> {
    let in_utc = |text: &str| {
        let whole = ["", ":00", "T00:00:00"].map(|rest| format!("{}{rest}", text.trim_end()));
        whole.iter().find_map(|text| humantime::parse_rfc3339_weak(text).ok())
    };
    // The dashes inside the date are not the sign of an offset.
    let Some(at) = text.rfind(['+', '-']).filter(|&at| at > "2026-03-01".len()) else {
        return in_utc(text.trim_end_matches('Z'));
    };
    let digits = text[at + 1..].replacen(':', "", 1);
    let (hours, minutes) = digits.split_at_checked(2).filter(|_| matches!(digits.len(), 2 | 4))?;
    let hours = hours.parse().ok().filter(|&hours: &u64| hours < 24)?;
    let minutes = format!("0{minutes}").parse().ok().filter(|&minutes: &u64| minutes < 60)?;
    let (time, offset) = (in_utc(&text[..at])?, Duration::from_secs(60 * (60 * hours + minutes)));
    Some(if text[at..].starts_with('+') { time - offset } else { time + offset })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_and_dates_are_read_and_nothing_is_guessed() {
        let now = UNIX_EPOCH + Duration::from_secs(100_000);
        for (text, seconds) in [
            ("90m", 94_600),
            ("1H 30M ago", 94_600),
            ("400y", 0),
            ("1970-01-02", 86_400),
            ("1970-01-02 00:01", 86_460),
            ("1970-01-02T00:01:05.000Z", 86_465),
            ("1970-01-02T09:00+09:00", 86_400),
            ("1970-01-02 05:30:00 +0530", 86_400),
            ("1970-01-01T21:00:00-03", 86_400),
        ] {
            assert_eq!(parse_time_at(text, now), Ok(seconds * 1000), "{text}");
        }
        for text in
            ["01/02/2026", "12", "", "2026-02-30", "2026-03-01T09:30+2", "2026-03-01T09:30+25"]
        {
            assert!(parse_time_at(text, now).is_err(), "{text}");
        }
    }
}
