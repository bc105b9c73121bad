//! Finding secrets: providers' tokens, private keys, passwords in URLs, and credential files.
//!
//! The host looks at a message's texts, and the sender's guest at its files. The rules are compiled
//! on first use, so a process that looks at nothing pays nothing.
//!
//! | module | job |
//! |---|---|
//! | `rules` | the table of what a secret looks like |
//! | `placeholders` | telling a real value from one in documentation |
//! | `names` | credential files and folders |
//! | `stream` | looking through a file of any size |

mod names;
mod placeholders;
mod rules;
mod stream;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

pub use self::names::{is_credential_file, is_credential_folder};
pub use self::stream::FileScanner;
use crate::excerpt::clip;

/// How much of a secret has to be seen to recognise it, at most.
const LOOKAHEAD_BYTES: usize = 16 * 1024;

/// A secret in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The name of the rule that found it, such as `GitHub token`.
    pub kind: &'static str,
    /// Its bytes in the text.
    pub place: Range<usize>,
}

/// The first secret in a text.
pub fn find(text: &str) -> Option<Found> {
    rules::search(text.as_bytes()).into_iter().next()
}

/// The kinds of secret in some texts, each once.
pub fn kinds_in<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<&'static str> {
    let mut kinds = Vec::new();
    for text in texts {
        let mut done = 0;
        for Found { kind, place } in rules::search(text.as_bytes()) {
            if place.start >= done && !kinds.contains(&kind) {
                kinds.push(kind);
            }
            done = done.max(place.end);
        }
    }
    kinds
}

/// The text, with `[secret: KIND]` in place of each secret.
pub fn mask(text: &str) -> Cow<'_, str> {
    mask_part(text, 0..text.len())
}

/// A part of a text, masked. Cutting first could leave a piece of a secret that no rule recognises.
pub fn mask_part(text: &str, part: Range<usize>) -> Cow<'_, str> {
    let seen = &text[..text.floor_char_boundary(part.end + LOOKAHEAD_BYTES)];
    let (mut masked, mut done) = (String::new(), part.start);
    for Found { kind, place } in rules::search(seen.as_bytes()) {
        if place.start >= part.end || place.end <= done {
            continue;
        }
        // Two rules may find the same secret, with different bounds.
        if place.start >= done || masked.is_empty() {
            masked += &text[done..place.start.max(done)];
            masked.extend(["[secret: ", kind, "]"]);
        }
        done = place.end.min(part.end);
    }
    let rest = &text[done..part.end];
    if masked.is_empty() { rest.into() } else { (masked + rest).into() }
}

/// The first so many characters of a text, masked, with a mark if there are more.
pub fn preview(text: &str, chars: usize) -> String {
    let end = text.char_indices().nth(chars).map_or(text.len(), |(end, _)| end);
    let mark = if end < text.len() { "…" } else { "" };
    // A mask may be longer than what it hides.
    clip(&format!("{}{mark}", mask_part(text, 0..end)), chars)
}

/// The rule that has this name. A guest's word for a kind of secret is shown only if it is one.
pub fn kind_named(name: &str) -> Option<&'static str> {
    rules::RULES.iter().map(|rule| rule.kind).find(|kind| *kind == name)
}
