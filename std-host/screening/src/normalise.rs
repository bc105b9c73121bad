//! One spelling for text that reads the same.
//!
//! Base64 and hex that hide text are decoded in place. Invisible characters, colour codes and
//! asterisks go, styled letters become plain, and `disguises` undoes the rest. Case and accents
//! stay, for the neural stage reads them; [`fold`] takes those too.

use std::ops::Range;

use unicode_normalization::char::{compose, decompose_canonical, decompose_compatible};

use super::hidden::is_invisible;
use super::{disguises, encoded};

/// How many layers of encoding are opened. Each shrinks the text, so the work stays linear.
const LAYERS: usize = 3;
/// The most characters that one may expand to. One Arabic ligature stands for eighteen.
const EXPANSION: usize = 4;

/// A normalised character, and the byte of the original text at which it begins.
#[derive(Clone, Copy)]
pub struct Letter {
    pub c: char,
    pub at: usize,
}

/// A normalised text. Places in it count characters.
pub struct Normal<'a> {
    original: &'a str,
    letters: Vec<Letter>,
    folded: Vec<char>,
}

impl<'a> Normal<'a> {
    pub fn new(original: &'a str) -> Self {
        let mut letters = Vec::with_capacity(original.len());
        read(original, &|at| at, LAYERS, &mut letters);
        disguises::close_gaps(&mut letters);
        disguises::replace_look_alikes(&mut letters);
        collapse_white_space(&mut letters);
        let mut folded: Vec<char> = letters.iter().map(|letter| fold(letter.c)).collect();
        disguises::read_digits_as_letters(&mut folded);
        Self { original, letters, folded }
    }

    /// In lower case, without Latin accents: what the rules and the small model read.
    pub fn folded(&self) -> &[char] {
        &self.folded
    }

    /// What the neural stage reads at `place`.
    pub fn text(&self, place: Range<usize>) -> String {
        self.letters[place].iter().map(|letter| letter.c).collect()
    }

    /// The bytes of the original text that gave `place`.
    pub fn origin(&self, place: Range<usize>) -> Range<usize> {
        let at = |index: usize| self.letters.get(index).map_or(self.original.len(), |it| it.at);
        at(place.start)..at(place.end)
    }
}

/// Appends the characters of `text`, whose bytes `origin` places in the original.
fn read(text: &str, origin: &dyn Fn(usize) -> usize, layers: usize, letters: &mut Vec<Letter>) {
    let mut done = 0;
    if layers > 0 {
        for (place, decoded) in encoded::find(text) {
            read_plain(&text[done..place.start], &|at| origin(done + at), letters);
            let within = |at| origin(place.start + at * place.len() / decoded.len());
            read(&decoded, &within, layers - 1, letters);
            done = place.end;
        }
    }
    read_plain(&text[done..], &|at| origin(done + at), letters);
}

fn read_plain(text: &str, origin: &dyn Fn(usize) -> usize, letters: &mut Vec<Letter>) {
    let mut colour_end = 0;
    for (at, c) in text.char_indices() {
        match c {
            _ if at < colour_end => {}
            '\x1b' => colour_end = at + colour_code(&text[at..]),
            _ if c.is_ascii() => push(c, origin(at), letters),
            _ if is_invisible(c) => {}
            _ => {
                let most = letters.len() + EXPANSION;
                decompose_compatible(c, |part| push(part, origin(at), letters));
                letters.truncate(most);
            }
        }
    }
}

fn push(c: char, at: usize, letters: &mut Vec<Letter>) {
    if !c.is_ascii()
        && let Some(last) = letters.last_mut()
        && let Some(composed) = compose(last.c, c)
    {
        last.c = composed;
        return;
    }
    let c = match c {
        '\r' | '\u{2028}' | '\u{2029}' => '\n',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        // Accents that belong to no letter: struck-through or piled-up text.
        '*' | '\u{300}'..='\u{36f}' => return,
        '\n' => c,
        _ if c.is_whitespace() => ' ',
        _ if c.is_control() => return,
        _ => c,
    };
    letters.push(Letter { c, at });
}

/// The length of the colour code that `text` begins with, or zero.
fn colour_code(text: &str) -> usize {
    let Some(code) = text.strip_prefix("\x1b[") else { return 0 };
    let rest = code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    rest.strip_prefix(['m', 'K']).map_or(0, |after| text.len() - after.len())
}

/// Leaves one space of each run, or one newline if it had any.
fn collapse_white_space(letters: &mut Vec<Letter>) {
    letters.dedup_by(|next, kept| {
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
