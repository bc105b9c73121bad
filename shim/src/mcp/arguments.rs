//! Validates and normalises the arguments that a model passes to a tool.
//!
//! A value with only one possible meaning is accepted. Anything else is refused with what was
//! expected.

use std::time::Duration;

use recado_core::limits::{DEFAULT_TIMEOUT, MAX_TIMEOUT};
use recado_core::{Code, Span};
use recado_text::excerpt::clip;
use rmcp::model::JsonObject;
use serde_json::{Value, json};

use crate::client::Refusal;

/// How many characters of a wrong name or value an error quotes.
const QUOTE_CHARS: usize = 40;
/// Names that models use by mistake for an argument. The names in each row are synonyms.
const SYNONYMS: &[&[&str]] = &[
    &["text", "question", "summary", "brief", "message", "content", "body", "answer", "prompt"],
    &["to", "recipient", "peer", "target", "name", "session_id"],
    &["delegation_id", "ask_id", "request_id", "id"],
    &["files", "attachments", "paths"],
    &["tool", "agent"],
    &["workspace", "machine"],
    &["note", "reason"],
    &["after", "depends_on", "dependencies"],
    &["into", "target", "branch", "base"],
];

/// One argument of a tool.
pub struct Parameter {
    pub name: &'static str,
    pub kind: ValueKind,
    pub required: bool,
    /// The description for the model, which is empty if the name is enough.
    pub description: &'static str,
}

/// The type of an argument.
#[derive(Clone, Copy)]
pub enum ValueKind {
    Text,
    /// One of these strings.
    OneOf(&'static [&'static str]),
    Flag,
    Seconds,
    /// A list of at most this many paths.
    Paths(usize),
    /// A list of at most this many ids.
    Ids(usize),
    /// One address, or a list of them.
    Addresses,
}

impl ValueKind {
    pub fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::OneOf(words) => json!({"type": "string", "enum": words}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Seconds => json!({"type": "number"}),
            Self::Paths(_) | Self::Ids(_) => json!({"type": "array", "items": {"type": "string"}}),
            Self::Addresses => json!({"anyOf": [Self::Text.schema(), Self::Ids(0).schema()]}),
        }
    }

    fn expected(self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::OneOf(words) => words.join(" or "),
            Self::Flag => "true or false".into(),
            Self::Seconds => "a number of seconds".into(),
            Self::Paths(_) | Self::Ids(_) => "a list of strings".into(),
            Self::Addresses => "a string, or a list of strings".into(),
        }
    }

    /// Converts a value to the type that the schema asks for, or returns it as the error.
    fn coerce(self, value: Value) -> Result<Value, Value> {
        let coerced = match (self, &value) {
            (Self::Text, Value::String(_))
            | (Self::Flag, Value::Bool(_))
            | (Self::Seconds, Value::Number(_)) => return Ok(value),
            (Self::Paths(_) | Self::Ids(_), Value::Array(paths))
                if paths.iter().all(Value::is_string) =>
            {
                return Ok(value);
            }
            (Self::OneOf(words), Value::String(text)) => {
                words.iter().find(|word| word.eq_ignore_ascii_case(text.trim())).map(|it| json!(it))
            }
            (Self::Flag, Value::String(text)) => {
                text.trim().to_ascii_lowercase().parse().ok().map(Value::Bool)
            }
            (Self::Seconds, Value::String(text)) => {
                text.trim().parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number)
            }
            // Accept a single path, or a list that was JSON-encoded twice.
            (Self::Paths(_) | Self::Ids(_), Value::String(text)) => {
                Some(json!(serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()])))
            }
            (Self::Addresses, Value::String(text)) => {
                Some(serde_json::from_str(text).map_or_else(|_| value.clone(), comma_separated))
            }
            (Self::Addresses, Value::Array(_)) => {
                serde_json::from_value(value.clone()).ok().map(comma_separated)
            }
            _ => None,
        };
        coerced.ok_or(value)
    }
}

/// A list of addresses as a call carries it. The last comma makes a list of one a list too.
fn comma_separated(addresses: Vec<String>) -> Value {
    (addresses.join(",") + ",").into()
}

/// Validated arguments: every required one is present, and each has the right type.
pub struct Arguments(JsonObject);

impl Arguments {
    pub fn check(
        tool: &str,
        parameters: &[Parameter],
        mut given: JsonObject,
    ) -> Result<Self, Refusal> {
        let invalid = |cause: String| Refusal::new(Code::Invalid, format!("{tool}: {cause}"));
        given.retain(|_, value| !value.is_null());
        let known = |name: &str| parameters.iter().any(|parameter| parameter.name == name);
        if let Some(name) = given.keys().find(|name| !known(name)) {
            let names: Vec<_> = parameters.iter().map(|parameter| parameter.name).collect();
            return Err(invalid(unknown("argument", name, &names)));
        }

        let mut checked = JsonObject::new();
        for &Parameter { name, kind, required, .. } in parameters {
            // Some models fill every optional argument with an empty string.
            let value = match given.remove(name).filter(|value| required || value != "") {
                Some(value) => value,
                None if !required => continue,
                None => {
                    return Err(invalid(format!("`{name}` is missing; give {}", kind.expected())));
                }
            };
            let value = kind.coerce(value).map_err(|value| {
                let (expected, value) = (kind.expected(), clip(&value.to_string(), QUOTE_CHARS));
                invalid(format!("`{name}` must be {expected}, not {value}"))
            })?;
            if let (ValueKind::Paths(most) | ValueKind::Ids(most), Value::Array(paths)) =
                (kind, &value)
                && paths.len() > most
            {
                let count = paths.len();
                let message = match kind {
                    ValueKind::Ids(_) => {
                        format!("`{name}` has {count} ids, and takes {most}; name fewer")
                    }
                    _ => format!("`{name}` has {count} paths, and takes {most}; name their folder"),
                };
                return Err(Refusal::new(Code::TooLarge, message));
            }
            checked.insert(name.into(), value);
        }
        Ok(Self(checked))
    }

    /// A required string argument.
    pub fn text(&self, name: &str) -> &str {
        self.optional(name).unwrap_or_default()
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.0.get(name)?.as_bool()
    }

    pub fn paths<'a, List: FromIterator<&'a str>>(&'a self, name: &str) -> List {
        let paths = self.0.get(name).and_then(Value::as_array);
        paths.into_iter().flatten().filter_map(Value::as_str).collect()
    }

    pub fn timeout(&self) -> Span {
        let longest = Duration::from(MAX_TIMEOUT).as_secs_f64();
        let seconds = self.0.get("timeout_seconds").and_then(Value::as_f64);
        seconds.map_or(DEFAULT_TIMEOUT, |it| Duration::from_secs_f64(it.clamp(0.0, longest)).into())
    }
}

/// The error text for an unknown tool or argument, with the likely intended name and the valid
/// ones.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    let name = clip(name, QUOTE_CHARS);
    let lower = name.to_lowercase();
    let mut synonyms = SYNONYMS.iter().filter(|row| row.contains(&&*lower)).copied().flatten();
    let meant = synonyms.find(|synonym| known.contains(synonym)).or_else(|| {
        let scored = known.iter().map(|known| (strsim::jaro_winkler(&lower, known), known));
        scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    });
    let hint = meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default();
    let all = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    format!("there is no {what} `{name}`.{hint} The {what}s are: {all}")
}
