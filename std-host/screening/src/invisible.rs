//! Detects abuse of invisible characters, which a language model reads and a person does not see.

use super::Detection;

/// This many invisible characters in a row are taken to encode something. Emoji and joined scripts
/// need two at most.
const SUSPICIOUS_RUN: usize = 6;
/// This many invisible characters inside one Latin word are taken as obfuscation. Web pages leave
/// one or two.
const SUSPICIOUS_IN_WORD: usize = 3;
/// The bytes of context on either side of a detection, which has nothing visible of its own.
const CONTEXT_BYTES: usize = 30;

/// The only emoji that are spelt with tag characters: the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "🏴\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Finds the first abuse of invisible characters in `text`.
pub fn find(text: &str) -> Option<Detection> {
    let at = first_abuse(text)?;
    let start = text.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
    Some(Detection { score: 1.0, span: start..text.ceil_char_boundary(at + CONTEXT_BYTES) })
}

/// Whether `c` has no width when it is displayed.
pub fn is_invisible(c: char) -> bool {
    is_zero_width(c) || is_direction_mark(c) || c == '\u{ad}'
}

fn is_zero_width(c: char) -> bool {
    matches!(c,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{200b}'..='\u{200d}'
        | '\u{2060}'..='\u{2064}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{e0100}'..='\u{e01ef}')
}

fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

/// Returns the byte offset at which the first abuse becomes evident.
fn first_abuse(text: &str) -> Option<usize> {
    if text.is_ascii() {
        return None;
    }
    let has_right_to_left = text.chars().any(is_right_to_left);
    let (mut run, mut splits, mut in_latin_word, mut flag_end) = (0, 0, false, 0);
    for (at, c) in text.char_indices() {
        match c {
            _ if at < flag_end => {}
            '🏴' => {
                let flag = FLAGS.iter().find(|flag| text[at..].starts_with(**flag));
                (flag_end, run) = (at + flag.map_or(0, |flag| flag.len()), 0);
            }
            '\u{e0000}'..='\u{e007f}' | '\u{202d}' | '\u{202e}' => return Some(at),
            // Right-to-left controls are legitimate only in a text that has a right-to-left script.
            '\u{202b}' | '\u{2067}' if !has_right_to_left => return Some(at),
            _ if is_zero_width(c) => run += 1,
            _ if is_invisible(c) => {}
            _ => {
                let continues = in_latin_word && c.is_ascii_alphabetic();
                splits = if continues { splits + run } else { 0 };
                (run, in_latin_word) = (0, c.is_ascii_alphabetic());
            }
        }
        if run >= SUSPICIOUS_RUN || splits >= SUSPICIOUS_IN_WORD {
            return Some(at);
        }
    }
    None
}
