//! Normalisation: gives one spelling to text that reads the same.
//!
//! Base64 and hex that hide text are decoded in place. Invisible characters, colour codes and
//! asterisks are removed, styled letters become plain, and `obfuscation` undoes the rest. Case and
//! accents are kept for the neural model; [`fold`] removes them for stage one.

use std::ops::Range;

use unicode_normalization::char::{compose, decompose_canonical, decompose_compatible};

use super::invisible::is_invisible;
use super::{encoded, obfuscation};

/// How many nested layers of encoding are decoded. Each shrinks the text, so the work stays linear.
const MAX_LAYERS: usize = 3;
/// The most characters that one character may expand to. One Arabic ligature stands for eighteen.
const MAX_EXPANSION: usize = 4;

/// A normalised character, and its byte offset in the original text.
#[derive(Clone, Copy)]
pub struct SourceChar {
    pub c: char,
    pub offset: usize,
}

/// A normalised text. Its spans count characters, not bytes.
pub struct NormalisedText<'a> {
    original: &'a str,
    chars: Vec<SourceChar>,
    folded: Vec<char>,
}

impl<'a> NormalisedText<'a> {
    pub fn new(original: &'a str) -> Self {
        let mut chars = Vec::with_capacity(original.len());
        append_decoded(original, &|at| at, MAX_LAYERS, &mut chars);
        obfuscation::join_spaced_letters(&mut chars);
        obfuscation::replace_homoglyphs(&mut chars);
        collapse_white_space(&mut chars);
        let mut folded: Vec<char> = chars.iter().map(|it| fold(it.c)).collect();
        obfuscation::decode_leetspeak(&mut folded);
        Self { original, chars, folded }
    }

    /// The text in lower case and without Latin accents, for the rules and the linear model.
    pub fn folded(&self) -> &[char] {
        &self.folded
    }

    /// The text of `span` with its case and accents, for the neural model.
    pub fn text(&self, span: Range<usize>) -> String {
        self.chars[span].iter().map(|it| it.c).collect()
    }

    /// The byte range of the original text that `span` came from.
    pub fn original_span(&self, span: Range<usize>) -> Range<usize> {
        let at = |index: usize| self.chars.get(index).map_or(self.original.len(), |it| it.offset);
        at(span.start)..at(span.end)
    }
}

/// Normalises `text` and appends it. `origin` maps its byte offsets to those of the original text.
fn append_decoded(
    text: &str,
    origin: &dyn Fn(usize) -> usize,
    layers: usize,
    chars: &mut Vec<SourceChar>,
) {
    let mut done = 0;
    if layers > 0 {
        for (span, decoded) in encoded::find(text) {
            append_plain(&text[done..span.start], &|at| origin(done + at), chars);
            let within = |at| origin(span.start + at * span.len() / decoded.len());
            append_decoded(&decoded, &within, layers - 1, chars);
            done = span.end;
        }
    }
    append_plain(&text[done..], &|at| origin(done + at), chars);
}

fn append_plain(text: &str, origin: &dyn Fn(usize) -> usize, chars: &mut Vec<SourceChar>) {
    let mut colour_end = 0;
    for (at, c) in text.char_indices() {
        match c {
            _ if at < colour_end => {}
            '\x1b' => colour_end = at + colour_code_len(&text[at..]),
            _ if c.is_ascii() => push(c, origin(at), chars),
            _ if is_invisible(c) => {}
            _ => {
                let limit = chars.len() + MAX_EXPANSION;
                decompose_compatible(c, |part| push(part, origin(at), chars));
                chars.truncate(limit);
            }
        }
    }
}

fn push(c: char, at: usize, chars: &mut Vec<SourceChar>) {
    if !c.is_ascii()
        && let Some(last) = chars.last_mut()
        && let Some(composed) = compose(last.c, c)
    {
        last.c = composed;
        return;
    }
    let c = match c {
        '\r' | '\u{2028}' | '\u{2029}' => '\n',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        // Combining marks that compose with no letter come from struck-through or "Zalgo" text.
        '*' | '\u{300}'..='\u{36f}' => return,
        '\n' => c,
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() => return,
        _ => c,
    };
    chars.push(SourceChar { c, offset: at });
}

/// The length of the colour code that `text` begins with, or zero.
fn colour_code_len(text: &str) -> usize {
    let Some(code) = text.strip_prefix("\x1b[") else { return 0 };
    let rest = code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    rest.strip_prefix(['m', 'K']).map_or(0, |after| text.len() - after.len())
}

/// Replaces each run of white space with one space, or with one newline if the run had any.
fn collapse_white_space(chars: &mut Vec<SourceChar>) {
    chars.dedup_by(|next, kept| {
        let both = next.c.is_ascii_whitespace() && kept.c.is_ascii_whitespace();
        if both && next.c == '\n' {
            kept.c = '\n';
        }
        both
    });
}

fn fold(c: char) -> char {
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let mut base = None;
    decompose_canonical(c, |part| base = base.or(Some(part)));
    let plain = base.filter(char::is_ascii).unwrap_or(c);
    plain.to_lowercase().next().unwrap_or(plain)
}
