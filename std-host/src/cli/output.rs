//! Standard output and error. All that is printed passes here, and none of it can steer a terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::{Context, Result};
use recado_shim::{printable, printable_line};
use serde::Serialize;
use serde_json::Value;

/// The reader has seen enough, like `head`. That ends the command, and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct Closed;

#[derive(Clone, Copy)]
pub struct Output {
    /// Whether results are JSON.
    pub json: bool,
}

impl Output {
    /// Prints a result: as JSON, or as `words` puts it.
    pub fn result(self, result: &Value, words: impl FnOnce(&Value) -> String) -> Result<()> {
        if self.json { self.value(result) } else { self.line(&words(result)) }
    }

    /// Prints a list: as JSON, or as `words` puts it; or if it is empty, what to do next.
    pub fn list(self, list: &Value, none: &str, words: impl Fn(&[Value]) -> String) -> Result<()> {
        self.result(list, |list| match rows(list) {
            [] => none.to_owned(),
            rows => words(rows),
        })
    }

    /// Prints a line of JSON.
    pub fn value(self, value: &impl Serialize) -> Result<()> {
        self.line(&json(value)?)
    }

    pub fn line(self, line: &str) -> Result<()> {
        self.text(&format!("{line}\n"))
    }

    pub fn text(self, text: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(printable(text).as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Says something on standard error, if anyone listens.
pub fn warn(message: &str) {
    let _ = io::stderr().write_all(format!("recado: {}\n", printable(message)).as_bytes());
}

/// Compact JSON. What JSON allows in a string and a terminal would act on is escaped too.
pub fn json(value: &impl Serialize) -> Result<String> {
    let raw = serde_json::to_string(value)?;
    if printable(&raw) == raw {
        return Ok(raw);
    }
    let mut safe = String::with_capacity(raw.len());
    for piece in raw.split_inclusive(|_| true) {
        if printable(piece) == piece {
            safe.push_str(piece);
        } else {
            piece.encode_utf16().try_for_each(|unit| write!(safe, "\\u{unit:04x}"))?;
        }
    }
    Ok(safe)
}

/// The rows of a list.
pub fn rows(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A field as a person would write it, on one line. Nothing for null.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable_line(text).into_owned(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => printable_line(&other.to_string()).into_owned(),
    }
}

/// How a session's row is addressed.
pub fn address(session: &Value) -> String {
    let name = session.get("address").unwrap_or(&session["name"]);
    format!("@{}", plain(name).trim_start_matches('@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_value_and_steers_no_terminal() {
        let text = "é\x1b[2J\u{9b}2J\u{202e}\x7f🙂";
        let printed = json(&text).unwrap();
        assert_eq!(printed, r#""é\u001b[2J\u009b2J\u202e\u007f🙂""#);
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }
}
