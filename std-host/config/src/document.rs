//! A settings file's text, and what is wrong with it in a person's terms.

use std::borrow::Cow;
use std::{fmt, thread};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// How alike two words are when one is probably a slip for the other.
const LIKENESS: f64 = 0.8;
/// The largest file.
pub const BYTES: usize = 256 * 1024;
/// How deep tables and lists may nest. Everything that reads them recurses.
const DEPTH: usize = 32;
/// Room for the parser's own limits, which multiply: 80 tables in each other, under keys of 80 parts.
const STACK_BYTES: usize = 32 << 20;
/// The most of a key, and of a cause, that a mistake shows.
const KEY_CHARS: usize = 120;
const CAUSE_CHARS: usize = 600;

/// What is wrong with a setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Mistake {
    /// Its line, if it is in a file.
    pub line: Option<usize>,
    /// Its whole key, such as `messages.inbound`; empty if the text is too broken to tell.
    pub key: String,
    /// The cause, and what would be right.
    pub cause: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", abridged(&self.key, KEY_CHARS))?;
        }
        f.write_str(&abridged(&self.cause, CAUSE_CHARS))
    }
}

/// A text without its middle, if it is too long. A cause's advice is at its end.
fn abridged(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars / 2).zip(text.char_indices().nth_back(chars / 2)) {
        Some(((head, _), (tail, _))) if head < tail => {
            format!("{}…{}", &text[..head], &text[tail..]).into()
        }
        _ => text.into(),
    }
}

/// The text of one TOML file.
pub struct Document<'a>(Cow<'a, str>);

impl<'a> Document<'a> {
    /// Takes UTF-8, or whatever a byte order mark announces.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, Mistake> {
        let whole = |cause| Mistake { line: None, key: String::new(), cause };
        if bytes.len() > BYTES {
            return Err(whole(format!("the file is larger than {} KiB; shorten it", BYTES / 1024)));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let document = Self(text);
        document.check_depth().map_err(whole)?;
        match document.0.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            Some(at) => Err(document.mistake_at(at, "this is not UTF-8; save the file as UTF-8")),
            None => Ok(document),
        }
    }

    fn check_depth(&self) -> Result<(), String> {
        fn fits(value: &DeValue, levels: usize) -> bool {
            let inner = |it: &Spanned<DeValue>| levels > 0 && fits(it.get_ref(), levels - 1);
            match value {
                DeValue::Table(table) => table.values().all(inner),
                DeValue::Array(list) => list.iter().all(inner),
                _ => true,
            }
        }
        let check =
            || fits(&DeValue::Table(DeTable::parse_recoverable(&self.0).0.into_inner()), DEPTH);
        let checked = thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check);
            thread.map(|thread| thread.join().unwrap_or(false))
        });
        let fits = checked.map_err(|error| format!("the file cannot be checked: {error}"))?;
        fits.then_some(())
            .ok_or_else(|| format!("its tables or lists nest over {DEPTH} deep; no setting does"))
    }

    /// The whole document as a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        DeTable::parse(&self.0).and_then(|table| T::deserialize(Deserializer::from(table))).map_err(
            |error| {
                let at = error.span().map_or(0, |span| span.start);
                // Pasted from a page, and not to be seen in an editor.
                let line = self.0.lines().nth(self.line(at) - 1).unwrap_or_default();
                let odd = line.contains(|c: char| c.is_whitespace() && !c.is_ascii());
                let hint = if odd { "; this line has a space that is not a plain one" } else { "" };
                self.mistake_at(at, explain(error.message()) + hint)
            },
        )
    }

    /// A mistake in the setting with this key, or in the nearest table around it.
    pub fn mistake(&self, key: &[&str], cause: impl fmt::Display) -> Mistake {
        let key = key.join(".");
        let entries = self.entries().into_iter();
        let is_around = |it: &str| {
            key.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let around = entries.filter(|(it, _)| is_around(it));
        let line = around.max_by_key(|(it, _)| it.len()).map(|(_, at)| self.line(at));
        Mistake { line, key, cause: cause.to_string() }
    }

    fn mistake_at(&self, at: usize, cause: impl fmt::Display) -> Mistake {
        let before = self.entries().into_iter().filter(|&(_, start)| start <= at);
        let line = self.line(at);
        // Past its own line a key still counts for a value that goes on, such as a list.
        let valid = DeTable::parse(&self.0).is_ok();
        let nearest = before.max_by_key(|&(_, start)| start);
        let key = nearest.filter(|&(_, start)| valid || self.line(start) == line);
        Mistake {
            line: Some(line),
            key: key.map(|(key, _)| key).unwrap_or_default(),
            cause: cause.to_string(),
        }
    }

    fn line(&self, at: usize) -> usize {
        1 + self.0.bytes().take(at).filter(|&byte| byte == b'\n').count()
    }

    /// Every key that can be made out, with the byte at which it begins.
    fn entries(&self) -> Vec<(String, usize)> {
        fn collect(table: &DeTable, prefix: &str, entries: &mut Vec<(String, usize)>) {
            for (name, value) in table {
                let key = format!("{prefix}{}", name.get_ref());
                let mut start = name.span().start;
                if let DeValue::Table(inner) = value.get_ref() {
                    collect(inner, &format!("{}.", abridged(&key, KEY_CHARS)), entries);
                    // A table's own mistakes point at its header's bracket.
                    start = start.min(value.span().start);
                }
                entries.push((key, start));
            }
        }
        let mut entries = Vec::new();
        collect(DeTable::parse_recoverable(&self.0).0.get_ref(), "", &mut entries);
        // Of keys that begin together the last counts, and that should be the longest.
        entries.sort_by_key(|(key, _)| key.len());
        entries
    }
}

/// Rewords what serde says of an unknown key or word, with the one that was probably meant.
pub fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "word",
        _ => return message.trim().replace('\n', "; "),
    };
    let given = quoted.next().unwrap_or_default();
    unknown(what, given, &quoted.collect::<Vec<_>>())
}

/// Says that `given` is none of `known`, and suggests the closest.
pub fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    let likeness = |word: &str| strsim::jaro_winkler(&given.to_lowercase(), word);
    let closest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match closest.filter(|word| likeness(word) >= LIKENESS) {
        Some(word) => format!("unknown {what} `{given}`; did you mean `{word}`?"),
        None => format!("unknown {what} `{given}`; expected one of: {}", known.join(", ")),
    }
}
