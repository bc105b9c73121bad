//! The syntax of values, which is the same in a file and in `recado set`.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

use recado_core::{Span, UnknownName};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use toml::Value;

/// A variant of one of core's string enums, in any letter case.
pub struct Keyword<T>(pub T);

impl<'de, T: FromStr<Err = UnknownName>> Deserialize<'de> for Keyword<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        text.parse()
            .map(Self)
            .map_err(|UnknownName(known)| de::Error::unknown_variant(&text, known))
    }
}

impl<T: fmt::Display> Serialize for Keyword<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// `true` or `false`, quoted or not.
#[derive(Serialize)]
pub struct Boolean(pub bool);

impl<'de> Deserialize<'de> for Boolean {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        let unknown = |_| de::Error::unknown_variant(&text, &["true", "false"]);
        text.to_lowercase().parse().map(Self).map_err(unknown)
    }
}

/// A whole number that is not negative, quoted or not.
pub struct Count<const MAX: u32 = { u32::MAX }>(pub u32);

impl<'de, const MAX: u32> Deserialize<'de> for Count<MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        let invalid = format!("`{text}` is not a whole number from 0 to {MAX}");
        text.parse()
            .ok()
            .filter(|&it| it <= MAX)
            .map(Self)
            .ok_or_else(|| de::Error::custom(invalid))
    }
}

/// A duration such as `"90s"`, `"1h 30m"` or `"never"`. Zero is allowed only where it means "off".
pub struct TimeSpan<const MAY_BE_ZERO: bool = false>(pub Span);

impl<'de, const MAY_BE_ZERO: bool> Deserialize<'de> for TimeSpan<MAY_BE_ZERO> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // `humantime` would read `5M` as five months, so the text is lower-cased first.
        let text = scalar(deserializer)?.to_lowercase();
        let span = match text.as_str() {
            "never" | "forever" => Some(Span::FOREVER),
            _ => humantime::parse_duration(&text).ok().map(Span::from),
        };
        span.filter(|&span| MAY_BE_ZERO || span > Span::ZERO).map(Self).ok_or_else(|| {
            de::Error::custom(format!(
                r#"`{text}` is not a length of time; write one like "30s", "5m" or "90d", or "never""#
            ))
        })
    }
}

impl Serialize for TimeSpan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&span_to_text(self.0))
    }
}

/// Formats a duration as it would be written in a settings file.
pub fn span_to_text(span: Span) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    match span.as_millis() {
        u64::MAX => "never".to_owned(),
        0 => "0s".to_owned(),
        millis => {
            let whole = units.into_iter().find(|(size, _)| millis % size == 0);
            let (size, unit) = whole.unwrap_or((1, "ms"));
            format!("{}{unit}", millis / size)
        }
    }
}

/// Converts text to a path, expanding a leading `~/`.
pub fn path(text: &str) -> PathBuf {
    let at_home = text.strip_prefix("~/").zip(env::home_dir());
    at_home.map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

/// A program and its arguments, as a list. It is never passed to a shell.
#[derive(Default)]
pub struct CommandLine(pub Vec<String>);

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List;
        impl<'de> Visitor<'de> for List {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(r#"a list such as ["program", "argument"]"#)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<String>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
            }
        }
        deserializer.deserialize_seq(List).map(Self)
    }
}

/// Deserializes any value as text, so that `5` and `"5"` read the same.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    })
}
