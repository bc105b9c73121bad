//! Text with placeholders.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Text with placeholders: `{name}`, or quoted for another language, `{name:json}`, `{name:toml}`
/// and `{name:sh}`.
///
/// Other braces are text, so JSON and TOML need no escaping. So is a shell's `${name}`, and
/// `{{name}}` gives `{name}`. It is parsed once, and what fills it in is never looked at again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    source: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Slot(Slot, Quoting),
}

/// What a placeholder stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Prompt,
    Conversation,
    Session,
    Name,
    Home,
    Inbox,
    Recado,
    Hooks,
    HookTrust,
    Attach,
    Mode,
    Args,
}

const SLOTS: [(&str, Slot); 12] = [
    ("prompt", Slot::Prompt),
    ("conversation", Slot::Conversation),
    ("session", Slot::Session),
    ("name", Slot::Name),
    ("home", Slot::Home),
    ("inbox", Slot::Inbox),
    ("recado", Slot::Recado),
    ("hooks", Slot::Hooks),
    ("hook_trust", Slot::HookTrust),
    ("attach", Slot::Attach),
    ("mode", Slot::Mode),
    ("args", Slot::Args),
];

impl Slot {
    pub(super) fn name(self) -> &'static str {
        SLOTS.iter().find(|(_, slot)| *slot == self).map_or("", |(name, _)| name)
    }

    fn named(name: &str) -> Result<Self, String> {
        SLOTS.iter().find(|(known, _)| *known == name).map(|&(_, slot)| slot).ok_or_else(|| {
            let known = SLOTS.map(|(name, _)| format!("{{{name}}}")).join(", ");
            format!(
                "`{{{name}}}` is not a placeholder; use one of {known}, \
                 or write `{{{{{name}}}}}` for that text itself"
            )
        })
    }

    fn is_list(self) -> bool {
        matches!(self, Self::Attach | Self::Mode | Self::Args)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quoting {
    Plain,
    Json,
    Toml,
    Shell,
}

impl Quoting {
    fn named(name: Option<&str>) -> Result<Self, String> {
        match name {
            None => Ok(Self::Plain),
            Some("json") => Ok(Self::Json),
            Some("toml") => Ok(Self::Toml),
            Some("sh") => Ok(Self::Shell),
            Some(other) => Err(format!("`:{other}` is not a quoting; use :json, :toml or :sh")),
        }
    }

    fn apply(self, value: &Value) -> String {
        match self {
            Self::Plain => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            Self::Json => value.to_string(),
            Self::Toml => toml::Value::try_from(value).expect("no slot holds null").to_string(),
            Self::Shell => shell_word(&Self::Plain.apply(value)),
        }
    }
}

/// `text` as one word of a shell line.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Template {
    /// The placeholder for several arguments, if that is what this is.
    pub(super) fn list(&self) -> Option<Slot> {
        match self.parts[..] {
            [Part::Slot(slot, _)] if slot.is_list() => Some(slot),
            _ => None,
        }
    }

    /// Its text, if it has no placeholder.
    pub(super) fn text(&self) -> Option<&str> {
        match &self.parts[..] {
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub(super) fn has(&self, wanted: Slot) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Slot(slot, _) if *slot == wanted))
    }

    pub(super) fn fill(&self, value: impl Fn(Slot) -> Value) -> String {
        let fill = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Slot(slot, quoting) => quoting.apply(&value(*slot)),
        };
        self.parts.iter().map(fill).collect()
    }
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\$\{\w|\{(?<text>\{[\w:]+\})\}|\{(?<name>[a-z_]+)(?::(?<quoting>[a-z]+))?\}";
    Regex::new(pattern).expect("the pattern is valid")
});

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut parts, mut done) = (Vec::new(), 0);
        for found in PLACEHOLDER.captures_iter(&source) {
            let whole = found.get(0).expect("a match has a range");
            let part = match (found.name("name"), found.name("text")) {
                (Some(name), _) => {
                    let (name, quoting) = (name.as_str(), found.name("quoting"));
                    let slot = Slot::named(name)?;
                    if slot.is_list() && (whole.len() < source.len() || quoting.is_some()) {
                        return Err(format!(
                            "`{{{name}}}` stands for several arguments; \
                             write it as a string of its own, with no quoting"
                        ));
                    }
                    Part::Slot(slot, Quoting::named(quoting.map(|it| it.as_str()))?)
                }
                (None, Some(text)) => Part::Text(text.as_str().into()),
                (None, None) => continue,
            };
            parts.extend([Part::Text(source[done..whole.start()].into()), part]);
            done = whole.end();
        }
        parts.push(Part::Text(source[done..].into()));
        parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
        Ok(Self { source, parts })
    }
}

impl From<Template> for String {
    fn from(template: Template) -> Self {
        template.source
    }
}
