//! Makes sense of a tool's arguments as a model wrote them.
//!
//! Whatever can mean only one thing is accepted. The rest is refused, saying what was expected.

use std::time::Duration;

use recado_core::limits::{DEFAULT_TIMEOUT, MAX_TIMEOUT};
use recado_core::{Code, Span};
use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::tools::Tool;
use crate::connection::Refusal;
use crate::excerpt::clip;

/// How much of a wrong name or value an error repeats.
const QUOTE_CHARS: usize = 40;
/// What models call an argument when they do not use its name. Each row means one thing.
const SYNONYMS: &[&[&str]] = &[
    &["text", "question", "summary", "brief", "message", "content", "body", "answer", "prompt"],
    &["to", "recipient", "peer", "target", "name", "session_id"],
    &["delegation_id", "ask_id", "request_id", "id"],
    &["files", "attachments", "paths"],
    &["tool", "agent"],
    &["workspace", "machine"],
    &["note", "reason"],
];

/// One argument of a tool.
pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub required: bool,
    /// For the model; empty where the name says it all.
    pub about: &'static str,
}

/// What an argument holds.
#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// One of these words.
    Word(&'static [&'static str]),
    Flag,
    Seconds,
    /// At most so many paths.
    Paths(usize),
}

impl Kind {
    pub fn schema(self) -> Value {
        match self {
            Self::Text => json!({"type": "string"}),
            Self::Word(words) => json!({"type": "string", "enum": words}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Seconds => json!({"type": "number"}),
            Self::Paths(_) => json!({"type": "array", "items": {"type": "string"}}),
        }
    }

    fn expected(self) -> String {
        match self {
            Self::Text => "a string".into(),
            Self::Word(words) => words.join(" or "),
            Self::Flag => "true or false".into(),
            Self::Seconds => "a number of seconds".into(),
            Self::Paths(_) => "a list of strings".into(),
        }
    }

    /// The value in the form that the schema asks for, or the value back if it has none.
    fn tidy(self, value: Value) -> Result<Value, Value> {
        let tidied = match (self, &value) {
            (Self::Text, Value::String(_))
            | (Self::Flag, Value::Bool(_))
            | (Self::Seconds, Value::Number(_)) => return Ok(value),
            (Self::Paths(_), Value::Array(paths)) if paths.iter().all(Value::is_string) => {
                return Ok(value);
            }
            (Self::Word(words), Value::String(text)) => {
                words.iter().find(|word| word.eq_ignore_ascii_case(text.trim())).map(|it| json!(it))
            }
            (Self::Flag, Value::String(text)) => {
                text.trim().to_ascii_lowercase().parse().ok().map(Value::Bool)
            }
            (Self::Seconds, Value::String(text)) => {
                text.trim().parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number)
            }
            // A lone path, or a list that was encoded twice.
            (Self::Paths(_), Value::String(text)) => {
                Some(json!(serde_json::from_str(text).unwrap_or_else(|_| vec![text.clone()])))
            }
            _ => None,
        };
        tidied.ok_or(value)
    }
}

/// Arguments that fit their tool: the required ones are there, and each is of its kind.
pub struct Arguments(JsonObject);

impl Arguments {
    pub fn check(tool: &Tool, mut given: JsonObject) -> Result<Self, Refusal> {
        let invalid =
            |cause: String| Refusal::new(Code::Invalid, format!("{}: {cause}", tool.name));
        given.retain(|_, value| !value.is_null());
        let known = |name: &str| tool.parameters.iter().any(|parameter| parameter.name == name);
        if let Some(name) = given.keys().find(|name| !known(name)) {
            let names: Vec<_> = tool.parameters.iter().map(|parameter| parameter.name).collect();
            return Err(invalid(unknown("argument", name, &names)));
        }

        let mut checked = JsonObject::new();
        for &Parameter { name, kind, required, .. } in tool.parameters {
            // Some models fill every optional with an empty string.
            let value = match given.remove(name).filter(|value| required || value != "") {
                Some(value) => value,
                None if !required => continue,
                None => {
                    return Err(invalid(format!("`{name}` is missing; give {}", kind.expected())));
                }
            };
            let value = kind.tidy(value).map_err(|value| {
                let (expected, value) = (kind.expected(), clip(&value.to_string(), QUOTE_CHARS));
                invalid(format!("`{name}` must be {expected}, not {value}"))
            })?;
            if let (Kind::Paths(most), Value::Array(paths)) = (kind, &value)
                && paths.len() > most
            {
                let count = paths.len();
                let message =
                    format!("`{name}` has {count} paths, and takes {most}; name their folder");
                return Err(Refusal::new(Code::TooLarge, message));
            }
            checked.insert(name.into(), value);
        }
        Ok(Self(checked))
    }

    /// A required text.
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

/// Says that there is no such tool or argument, which one was probably meant, and which there are.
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
