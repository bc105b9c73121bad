//! Text with placeholders.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumString, IntoStaticStr, VariantNames};

/// Text with placeholders: `{name}`, or `{name:json}`, `{name:toml}` and `{name:sh}` to quote the
/// value for another language.
///
/// Other braces are literal, so JSON and TOML need no escaping. A shell's `${name}` is literal too,
/// and `{{name}}` gives `{name}`. The text is parsed once, and substituted values are never
/// expanded again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template {
    source: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Placeholder(Placeholder, Quoting),
}

/// The name of a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Placeholder {
    Prompt,
    Conversation,
    Session,
    Name,
    Home,
    Inbox,
    Recado,
    Plugin,
    Instructions,
    Hooks,
    HookTrust,
    Model,
    Effort,
    Attach,
    Mode,
    Args,
}

impl Placeholder {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    fn named(name: &str) -> Result<Self, String> {
        name.parse().map_err(|_| {
            let known = format!("{{{}}}", Self::VARIANTS.join("}, {"));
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
            Self::Toml => {
                toml::Value::try_from(value).expect("no placeholder expands to null").to_string()
            }
            Self::Shell => shell_word(&Self::Plain.apply(value)),
        }
    }
}

/// Quotes `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Quotes a command's words as one line of shell.
pub fn shell_line(words: &[impl AsRef<str>]) -> String {
    words.iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

impl Template {
    /// The placeholder, if the template is a single one that expands to several arguments.
    pub(crate) fn list(&self) -> Option<Placeholder> {
        match self.parts[..] {
            [Part::Placeholder(placeholder, _)] if placeholder.is_list() => Some(placeholder),
            _ => None,
        }
    }

    /// The template's text, if it has no placeholder.
    pub(crate) fn text(&self) -> Option<&str> {
        match &self.parts[..] {
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    pub(crate) fn has(&self, wanted: Placeholder) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Placeholder(placeholder, _) if *placeholder == wanted))
    }

    pub(crate) fn fill(&self, value: impl Fn(Placeholder) -> Value) -> String {
        let fill = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Placeholder(placeholder, quoting) => quoting.apply(&value(*placeholder)),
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
                    let placeholder = Placeholder::named(name)?;
                    if placeholder.is_list() && (whole.len() < source.len() || quoting.is_some()) {
                        return Err(format!(
                            "`{{{name}}}` stands for several arguments; \
                             write it as a string of its own, with no quoting"
                        ));
                    }
                    Part::Placeholder(placeholder, Quoting::named(quoting.map(|it| it.as_str()))?)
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
