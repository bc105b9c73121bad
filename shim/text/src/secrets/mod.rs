//! Finds secrets: providers' tokens, private keys, passwords in URLs, and credential files.
//!
//! The host scans a message's texts, and the sender's guest scans its files. The rules are compiled
//! on first use, so a process that scans nothing pays nothing.
//!
//! | module | job |
//! |---|---|
//! | `rules` | the patterns of secrets |
//! | `placeholders` | telling real values from examples in documentation |
//! | `names` | credential files and folders |
//! | `stream` | scanning a file of any size |

mod names;
mod placeholders;
mod rules;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use self::rules::{LOOKAHEAD_BYTES, Source};
use crate::excerpt::clip;

pub use self::names::{is_credential_file, is_credential_folder};
pub use self::rules::Found;
pub use self::stream::FileScanner;

/// The first secret in a text.
pub fn find(text: &str) -> Option<Found> {
    rules::search(text.as_bytes(), Source::Message).into_iter().next()
}

/// The distinct kinds of secret in some texts.
pub fn kinds_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<&'static str> {
    let mut kinds = Vec::new();
    for text in texts {
        let mut done = 0;
        for Found { kind, range } in rules::search(text.as_bytes(), Source::Message) {
            if range.start >= done && !kinds.contains(&kind) {
                kinds.push(kind);
            }
            done = done.max(range.end);
        }
    }
    kinds
}

/// Replaces each secret in the text with `[secret: KIND]`.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_part(text, 0..text.len())
}

/// Masks a range of a text. Slicing before masking could leave a piece of a secret that no rule
/// recognises.
pub fn mask_part(text: &str, part: Range<usize>) -> Cow<'_, str> {
    let seen = &text[..text.floor_char_boundary(part.end + LOOKAHEAD_BYTES)];
    let (mut masked, mut done) = (String::new(), part.start);
    for Found { kind, range } in rules::search(seen.as_bytes(), Source::Message) {
        if range.start >= part.end || range.end <= done {
            continue;
        }
        // Two rules may find the same secret, with different bounds.
        if range.start >= done || masked.is_empty() {
            masked += &text[done..range.start.max(done)];
            masked.extend(["[secret: ", kind, "]"]);
        }
        done = range.end.min(part.end);
    }
    let rest = &text[done..part.end];
    if masked.is_empty() { rest.into() } else { (masked + rest).into() }
}

/// The first `chars` characters of a text, masked, with an ellipsis if it was cut.
pub fn preview(text: &str, chars: usize) -> String {
    let end = text.char_indices().nth(chars).map_or(text.len(), |(end, _)| end);
    let mark = if end < text.len() { "…" } else { "" };
    // A mask may be longer than what it hides.
    clip(&format!("{}{mark}", mask_part(text, 0..end)), chars)
}

/// Looks up a kind of secret by name. A name that a guest reports is shown only if a rule has it.
pub fn kind_named(name: &str) -> Option<&'static str> {
    rules::RULES.iter().map(|rule| rule.kind).find(|kind| *kind == name)
}
