//! Parses a settings file, and reports errors with their line, key and a suggested fix.

use std::borrow::Cow;
use std::{fmt, thread};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

/// The Jaro-Winkler similarity from which an unknown word is taken for a typo of a known one.
const TYPO_SIMILARITY: f64 = 0.8;
/// The size limit of a settings file.
pub const MAX_FILE_BYTES: usize = 256 * 1024;
/// How deep tables and lists may nest. Reading and dropping them is recursive.
const MAX_DEPTH: usize = 32;
/// The stack that the depth check needs. The `toml` crate limits inline tables to 80 levels and
/// dotted keys to 80 parts, but the two multiply: a 12 KB file can nest 6,000 deep.
const STACK_BYTES: usize = 32 << 20;
/// The lengths to which an error abridges its key and its cause.
const KEY_CHARS: usize = 120;
const CAUSE_CHARS: usize = 600;

/// An invalid setting, or a settings file that cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    /// The line number, if the setting came from a file.
    pub line: Option<usize>,
    /// The dotted key, such as `messages.inbound`. Empty if the text is too broken to tell.
    pub key: String,
    /// What is wrong, and how to fix it.
    pub cause: String,
}

impl fmt::Display for ConfigError {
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

/// Cuts the middle out of a long text. The end is kept, because a cause ends with its fix.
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
    /// Decodes UTF-8, or the encoding that a byte order mark names, and checks size and depth.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, ConfigError> {
        let file_error = |cause| ConfigError { line: None, key: String::new(), cause };
        if bytes.len() > MAX_FILE_BYTES {
            return Err(file_error(format!(
                "the file is larger than {} KiB; shorten it",
                MAX_FILE_BYTES / 1024
            )));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let document = Self(text);
        document.check_depth().map_err(file_error)?;
        // UTF-16 without a byte order mark is valid UTF-8 that is full of NULs.
        match document.0.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            Some(at) => Err(document.error_at(at, "this is not UTF-8; save the file as UTF-8")),
            None => Ok(document),
        }
    }

    /// Parses the text once on a thread with a large stack, and refuses it if it nests too deeply.
    fn check_depth(&self) -> Result<(), String> {
        fn within_depth(value: &DeValue, levels: usize) -> bool {
            let inner =
                |it: &Spanned<DeValue>| levels > 0 && within_depth(it.get_ref(), levels - 1);
            match value {
                DeValue::Table(table) => table.values().all(inner),
                DeValue::Array(list) => list.iter().all(inner),
                _ => true,
            }
        }
        let check = || {
            within_depth(
                &DeValue::Table(DeTable::parse_recoverable(&self.0).0.into_inner()),
                MAX_DEPTH,
            )
        };
        let checked = thread::scope(|scope| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, check);
            thread.map(|thread| thread.join().unwrap_or(false))
        });
        let within_depth =
            checked.map_err(|error| format!("the file cannot be checked: {error}"))?;
        within_depth.then_some(()).ok_or_else(|| {
            format!("its tables or lists nest over {MAX_DEPTH} deep; no setting does")
        })
    }

    /// Deserializes the whole document.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        DeTable::parse(&self.0).and_then(|table| T::deserialize(Deserializer::from(table))).map_err(
            |error| {
                let at = error.span().map_or(0, |span| span.start);
                // Text pasted from a web page can hold a no-break space, which editors do not show.
                let line = self.0.lines().nth(self.line(at) - 1).unwrap_or_default();
                let has_odd_space = line.contains(|c: char| c.is_whitespace() && !c.is_ascii());
                let hint = if has_odd_space {
                    "; this line has a space that is not a plain one"
                } else {
                    ""
                };
                self.error_at(at, reword_serde_error(error.message()) + hint)
            },
        )
    }

    /// Returns an error for `key`, at its line or else at that of the nearest enclosing table.
    pub fn error(&self, key: &[&str], cause: impl fmt::Display) -> ConfigError {
        let key = key.join(".");
        let entries = self.entries().into_iter();
        let is_around = |it: &str| {
            key.strip_prefix(it).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let around = entries.filter(|(it, _)| is_around(it));
        let line = around.max_by_key(|(it, _)| it.len()).map(|(_, at)| self.line(at));
        ConfigError { line, key, cause: cause.to_string() }
    }

    fn error_at(&self, at: usize, cause: impl fmt::Display) -> ConfigError {
        let before = self.entries().into_iter().filter(|&(_, start)| start <= at);
        let line = self.line(at);
        // A value such as a list can span lines. If the syntax is valid, an error on a later line
        // therefore still belongs to the preceding key.
        let valid = DeTable::parse(&self.0).is_ok();
        let nearest = before.max_by_key(|&(_, start)| start);
        let key = nearest.filter(|&(_, start)| valid || self.line(start) == line);
        ConfigError {
            line: Some(line),
            key: key.map(|(key, _)| key).unwrap_or_default(),
            cause: cause.to_string(),
        }
    }

    fn line(&self, at: usize) -> usize {
        1 + self.0.bytes().take(at).filter(|&byte| byte == b'\n').count()
    }

    /// Returns every dotted key that can be parsed, with its byte offset.
    fn entries(&self) -> Vec<(String, usize)> {
        fn collect(table: &DeTable, prefix: &str, entries: &mut Vec<(String, usize)>) {
            for (name, value) in table {
                let key = format!("{prefix}{}", name.get_ref());
                let mut start = name.span().start;
                if let DeValue::Table(inner) = value.get_ref() {
                    collect(inner, &format!("{}.", abridged(&key, KEY_CHARS)), entries);
                    // An error about a whole table points at the opening bracket of its header.
                    start = start.min(value.span().start);
                }
                entries.push((key, start));
            }
        }
        let mut entries = Vec::new();
        collect(DeTable::parse_recoverable(&self.0).0.get_ref(), "", &mut entries);
        // `max_by_key` picks the last of the keys at one offset, which should be the longest.
        entries.sort_by_key(|(key, _)| key.len());
        entries
    }
}

/// Rewords serde's message for an unknown field or variant, adding a "did you mean" suggestion.
pub fn reword_serde_error(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = match message.split(" `").next() {
        Some("unknown field") => "key",
        Some("unknown variant") => "word",
        _ => return message.trim().replace('\n', "; "),
    };
    let given = quoted.next().unwrap_or_default();
    unknown_name(what, given, &quoted.collect::<Vec<_>>())
}

/// Returns a message that `given` is not in `known`, and suggests the closest match.
pub fn unknown_name(what: &str, given: &str, known: &[&str]) -> String {
    let similarity = |word: &str| strsim::jaro_winkler(&given.to_lowercase(), word);
    let closest = known.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
    match closest.filter(|word| similarity(word) >= TYPO_SIMILARITY) {
        Some(word) => format!("unknown {what} `{given}`; did you mean `{word}`?"),
        None => format!("unknown {what} `{given}`; expected one of: {}", known.join(", ")),
    }
}
