//! Classifies the text of an API error, and extracts the time at which a limit resets.
//!
//! Only the kind and the time leave the machine. Any process under a session can forge such a text,
//! and the host would otherwise repeat it as its own.

use std::sync::LazyLock;

use jiff::civil::{Date, Time as Clock};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use recado_core::{Halt, Time};
use regex_lite::Regex;

/// The pattern of each kind of error. The first match wins.
const KINDS: [(Halt, &str); 5] = [
    (Halt::UsageLimit, r"usage limit|hit your .*limit|limit reached|quota|credit|billing|spend"),
    (Halt::RateLimit, r"\b429\b|rate.?limit|too many requests|resource_exhausted"),
    (Halt::Authentication, r"\b40[13]\b|authentic|unauthori[sz]ed|api.?key|log ?in|sign in"),
    (Halt::ContextFull, r"too long|context (window|length)"),
    (Halt::Outage, r"\b5\d\d\b|overloaded|high demand|connect|network|timed? ?out|fetch failed"),
];
/// A relative reset time, as in "retry in 34.5s" and "will reset after 2h3m".
const RELATIVE_RESET: &str =
    r"(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+\b,? ?|(?:[\d.]+[hms]+)+)+)";
/// An absolute reset time, as in "resets 3pm (Europe/Madrid)" and "try again at Jan 2nd, 2027 11:30
/// AM".
const ABSOLUTE_RESET: &str = r"(?:again|resets?)(?: at| on)? (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?,?(?: \d{4})?(?: at)? )?(\d\d?)(?::(\d\d))?\s?([ap]m)(?: \(([\w/+-]+)\))?";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("the patterns above are valid")
}

/// Classifies an error text.
pub fn kind(text: &str) -> Halt {
    static PATTERNS: LazyLock<[(Halt, Regex); 5]> =
        LazyLock::new(|| KINDS.map(|(kind, text)| (kind, pattern(text))));
    PATTERNS.iter().find(|(_, it)| it.is_match(text)).map_or(Halt::ApiError, |&(kind, _)| kind)
}

/// The time at which the error says that its limit resets. `zone` is the agent's `TZ`.
pub fn reset(text: &str, now: Time, zone: Option<&str>) -> Option<Time> {
    let now = Timestamp::from_millisecond(now.0.try_into().ok()?).ok()?;
    let at = match pattern(RELATIVE_RESET).captures(text) {
        Some(wait) => {
            let wait: SignedDuration = wait[1].trim_end_matches([',', ' ']).parse().ok()?;
            now.checked_add(wait).ok()?
        }
        None => absolute_reset(text, now, zone)?,
    };
    at.as_millisecond().try_into().ok().map(Time)
}

/// Parses an absolute reset time. Agents omit the seconds, so this returns the end of that minute.
fn absolute_reset(text: &str, now: Timestamp, zone: Option<&str>) -> Option<Timestamp> {
    let found = pattern(ABSOLUTE_RESET).captures(text)?;
    let part = |index| found.get(index).map(|it| it.as_str());
    let named = part(6).or(zone).map(|it| TimeZone::get(it).or_else(|_| TimeZone::posix(it)));
    let zone = named.unwrap_or_else(|| Ok(TimeZone::system())).ok()?;
    let clock = format!("{}:{} {}", &found[3], part(4).unwrap_or("00"), &found[5]);
    let clock = Clock::strptime("%I:%M %p", clock).ok()?;

    let today = now.to_zoned(zone.clone()).date();
    let days = match part(1).zip(part(2)) {
        Some((month, day)) => [today.year(), today.year() + 1]
            .map(|year| Date::strptime("%Y %b %d", format!("{year} {month} {day}")).ok()),
        None => [Some(today), today.tomorrow().ok()],
    };
    let mut ends = days.into_iter().flatten().filter_map(|day| {
        day.to_datetime(clock).to_zoned(zone.clone()).ok()?.timestamp().checked_add(1.minute()).ok()
    });
    // A time that has only just passed means today, not tomorrow.
    ends.find(|&end| now.duration_since(end) < SignedDuration::from_mins(5))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agents_error_texts_are_classified() {
        for (text, expected) in [
            ("API Error: Request rejected (429) · slow down", Halt::RateLimit),
            ("exceeded retry limit, last status: 429 Too Many Requests", Halt::RateLimit),
            ("You've hit your 5-hour limit · resets 11:30am (UTC)", Halt::UsageLimit),
            ("You’ve hit your usage limit. Upgrade to Pro", Halt::UsageLimit),
            ("│ Usage limit reached for gemini-2.5-flash. │", Halt::UsageLimit),
            ("Invalid API key · Please run /login", Halt::Authentication),
            ("Prompt is too long", Halt::ContextFull),
            ("API Error: 529 Overloaded", Halt::Outage),
            ("API Error: 400 scripted failure", Halt::ApiError),
        ] {
            assert_eq!(kind(text), expected, "{text}");
        }
    }

    #[test]
    fn a_reset_is_read_in_the_agents_own_zone() {
        let time = |text: &str| Time(text.parse::<Timestamp>().unwrap().as_millisecond() as u64);
        let now = time("2026-12-30T10:23:45Z");
        for (text, expected) in [
            ("resets 11:30am (UTC)", Some("2026-12-30T11:31:00Z")),
            ("resets 9am (UTC)", Some("2026-12-31T09:01:00Z")),
            ("resets 10:22am (UTC)", Some("2026-12-30T10:23:00Z")),
            ("resets Jan 2 at 3pm (UTC)", Some("2027-01-02T15:01:00Z")),
            ("or try again at 12:05 PM.", Some("2026-12-30T17:06:00Z")),
            ("try again at Jan 2nd, 2027 12:30 AM.", Some("2027-01-02T05:31:00Z")),
            ("Please retry in 14.5s]", Some("2026-12-30T10:23:59.5Z")),
            ("will reset after 2h3m15s.", Some("2026-12-30T12:27:00Z")),
            ("try again in 1 hour 5 minutes.", Some("2026-12-30T11:28:45Z")),
            ("resets 13pm (UTC)", None),
            ("resets 3pm (Nowhere/Land)", None),
            ("try again later", None),
        ] {
            assert_eq!(reset(text, now, Some("EST5")), expected.map(time), "{text}");
        }
    }
}
