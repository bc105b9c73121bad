//! How values are spelt. Each reads the same from a file and from `recado set`.

use std::path::PathBuf;
use std::str::FromStr;
use std::{env, fmt};

use recado_core::{Span, UnknownName};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use toml::Value;

/// One of core's words, in any letter case.
pub struct Word<T>(pub T);

impl<'de, T: FromStr<Err = UnknownName>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        text.parse()
            .map(Self)
            .map_err(|UnknownName(known)| de::Error::unknown_variant(&text, known))
    }
}

impl<T: fmt::Display> Serialize for Word<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// `true` or `false`, quoted or not.
#[derive(Serialize)]
pub struct Switch(pub bool);

impl<'de> Deserialize<'de> for Switch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        let unknown = |_| de::Error::unknown_variant(&text, &["true", "false"]);
        text.to_lowercase().parse().map(Self).map_err(unknown)
    }
}

/// A whole number that is not negative, quoted or not.
pub struct Count(pub u32);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        let wrong = format!("`{text}` is not a whole number from 0 to {}", u32::MAX);
        text.parse().map(Self).map_err(|_| de::Error::custom(wrong))
    }
}

/// A length of time such as `"90s"` or `"1h 30m"`, or `"never"`. Zero only where it means "off".
pub struct Length<const MAY_BE_ZERO: bool = false>(pub Span);

impl<'de, const MAY_BE_ZERO: bool> Deserialize<'de> for Length<MAY_BE_ZERO> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // In lower case, `5M` is five minutes and not five months.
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

impl Serialize for Length {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&span_to_text(self.0))
    }
}

/// A length of time as a settings file would have it.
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

/// A path, which may begin with `~/`.
pub fn path(text: &str) -> PathBuf {
    let at_home = text.strip_prefix("~/").zip(env::home_dir());
    at_home.map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

/// A program and its arguments. Never a line for a shell.
#[derive(Default)]
pub struct Program(pub Vec<String>);

impl<'de> Deserialize<'de> for Program {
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

/// Any value as the text that a person would say it is.
fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    })
}
