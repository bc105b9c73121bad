//! Standard output and standard error. Everything printed passes through here, and control
//! characters are escaped, so no text from an agent can control the terminal.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use recado_api::LIST_LIMIT;
use recado_text::printable;
use serde::Serialize;
use serde_json::json;

/// The reader closed standard output, as `head` does. That ends the command, but is not a failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct Closed;

/// Prints a command's results.
#[derive(Clone, Copy)]
pub struct Output {
    /// Whether `--json` was given.
    pub json: bool,
}

impl Output {
    /// Prints a result as JSON, or else the text that `describe` makes of it.
    pub fn result<T: Serialize>(
        self,
        result: &T,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if self.json { self.value(result) } else { self.line(&describe(result)) }
    }

    /// Like [`result`](Self::result), but an empty list is described by `if_empty`.
    pub fn list<T: Serialize>(
        self,
        rows: &[T],
        if_empty: &str,
        describe: impl FnOnce(&[T]) -> String,
    ) -> Result<()> {
        self.result(
            &rows,
            |rows| if rows.is_empty() { if_empty.to_owned() } else { describe(rows) },
        )
    }

    /// Prints a generated file. With `--json` it is the `text` of an object.
    pub fn document(self, text: &str) -> Result<()> {
        self.result(&json!({ "text": text }), |_| text.trim_end().to_owned())
    }

    /// Prints one line of JSON.
    pub fn value(self, value: &impl Serialize) -> Result<()> {
        self.line(&to_json(value)?)
    }

    /// Asks a question at the terminal, and returns whether the answer was yes.
    pub fn confirm(self, question: &str) -> Result<bool> {
        ensure!(
            !self.json && at_terminal(),
            "this needs your consent; run it at a terminal, or add --yes"
        );
        self.text(&format!("{question} [y/N] "))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).context("cannot read your answer; add --yes")?;
        Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
    }

    /// Prints a text, and a newline.
    pub fn line(self, line: &str) -> Result<()> {
        self.text(&format!("{line}\n"))
    }

    /// Prints a text, with its control characters escaped.
    pub fn text(self, text: &str) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(printable(text).as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Closed.into()),
            written => written.context("cannot write to standard output"),
        }
    }
}

/// Whether a person is at both ends, and so can be asked a question or shown a session.
pub fn at_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Whether to colour what goes to standard output.
pub fn uses_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error, and ignores a failure to do so.
pub fn warn(message: &str) {
    let _ = io::stderr().write_all(format!("recado: {}\n", printable(message)).as_bytes());
}

/// Warns if a list is long enough to have been cut short by the host.
pub fn warn_if_cut(length: usize, what: &str, command: &str) {
    if length >= LIST_LIMIT as usize {
        warn(&format!("this lists only the latest {LIST_LIMIT} {what}; `{command}` has the rest"));
    }
}

/// Compact JSON, which also escapes the characters that JSON allows but a terminal would act on.
pub fn to_json(value: &impl Serialize) -> Result<String> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_value_and_cannot_control_a_terminal() {
        let text = "é\x1b[2J\u{9b}2J\u{202e}\x7f🙂";
        let printed = to_json(&text).unwrap();
        assert_eq!(printed, r#""é\u001b[2J\u009b2J\u202e\u007f🙂""#);
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), text);
    }
}
