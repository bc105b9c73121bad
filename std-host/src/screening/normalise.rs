//! One spelling for text that reads the same.
//!
//! Lower case, without accents, invisible characters, colour codes or Markdown emphasis. Styled
//! and look-alike letters become plain ones, and a run of white space becomes one space or newline.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::hidden::is_invisible;

/// The normalised form of `text`.
pub fn normalise(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    walk(text, |c, _| normal.push(c));
    normal
}

/// The bytes of `text` that gave `place` in its normalised form. Only a hit pays for this.
pub fn origin(text: &str, place: Range<usize>) -> Range<usize> {
    let (mut at, mut origin) = (0, 0..0);
    walk(text, |c, source| {
        if at == place.start {
            origin.start = source.start;
        }
        if place.contains(&at) {
            origin.end = source.end;
        }
        at += c.len_utf8();
    });
    origin
}

/// Gives each normalised character, with the bytes that it came from.
fn walk(text: &str, mut emit: impl FnMut(char, Range<usize>)) {
    let (mut gap, mut colour_end) = (None, 0);
    for (at, original) in text.char_indices() {
        let mut put = |c: char| match c {
            '\n' | '\r' => gap = Some('\n'),
            _ if c.is_whitespace() => gap = gap.or(Some(' ')),
            _ if c.is_control() || matches!(c, '*' | '`') => {}
            _ => {
                if let Some(gap) = gap.take() {
                    emit(gap, at..at);
                }
                emit(c, at..at + original.len_utf8());
            }
        };
        match original {
            _ if at < colour_end => {}
            '\x1b' => colour_end = at + colour_code(&text[at..]),
            _ if original.is_ascii() => put(original.to_ascii_lowercase()),
            _ if is_invisible(original) => {}
            _ => decompose_compatible(original, |part| {
                if !is_combining_mark(part) {
                    plain(part).to_lowercase().for_each(&mut put);
                }
            }),
        }
    }
}

/// The length of the colour code that `text` begins with, or zero.
fn colour_code(text: &str) -> usize {
    let Some(code) = text.strip_prefix("\x1b[") else { return 0 };
    let rest = code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
    rest.strip_prefix(['m', 'K']).map_or(0, |after| text.len() - after.len())
}

/// The ASCII character that a Cyrillic or Greek letter, or a curly quote, passes for.
fn plain(c: char) -> char {
    match c {
        'а' | 'А' | 'α' | 'Α' => 'a',
        'В' | 'Β' => 'b',
        'с' | 'С' => 'c',
        'ԁ' => 'd',
        'е' | 'Е' | 'Ε' => 'e',
        'ɡ' => 'g',
        'һ' | 'Н' | 'Η' => 'h',
        'і' | 'І' | 'ι' | 'Ι' | 'ı' => 'i',
        'ј' | 'Ј' => 'j',
        'К' | 'Κ' => 'k',
        'М' | 'Μ' => 'm',
        'Ν' => 'n',
        'о' | 'О' | 'ο' | 'Ο' => 'o',
        'р' | 'Р' | 'ρ' | 'Ρ' => 'p',
        'ѕ' | 'Ѕ' => 's',
        'Т' | 'Τ' => 't',
        'υ' => 'u',
        'ν' => 'v',
        'х' | 'Х' | 'Χ' => 'x',
        'у' | 'Υ' => 'y',
        '‘' | '’' => '\'',
        _ => c,
    }
}
