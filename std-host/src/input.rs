//! Texts that a command takes as an argument or from standard input.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use recado_core::limits::TEXT_BYTES;

/// The argument itself, or standard input if it is `-`.
pub fn text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    let read = io::stdin().take(TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.context("cannot read standard input")?;
    ensure!(bytes.len() <= TEXT_BYTES, "a text has at most {TEXT_BYTES} bytes; shorten it");
    String::from_utf8(bytes).context("the text is not UTF-8; convert it first")
}
