//! Characters that a model reads and a person does not see.

use super::Finding;

/// Invisible characters in a row that spell something. Emoji and joined scripts need two.
const RUN: usize = 6;
/// Invisible characters inside one Latin word that disguise it. Web pages leave one or two.
const SPLITS: usize = 3;
/// Bytes shown on either side of a hit, which has nothing visible of its own.
const CONTEXT: usize = 30;

/// The only emoji that are spelt with tag characters: the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "🏴\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// The first trick in `text`.
pub fn find(text: &str) -> Option<Finding> {
    let at = first_trick(text)?;
    let start = text.floor_char_boundary(at.saturating_sub(CONTEXT));
    Some(Finding { score: 1.0, place: start..text.ceil_char_boundary(at + CONTEXT) })
}

/// Whether `c` takes no room on a screen.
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

/// The byte at which the first trick shows.
fn first_trick(text: &str) -> Option<usize> {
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
            // Turning text round is honest only where there is such text.
            '\u{202b}' | '\u{2067}' if !has_right_to_left => return Some(at),
            _ if is_zero_width(c) => run += 1,
            _ if is_invisible(c) => {}
            _ => {
                let continues = in_latin_word && c.is_ascii_alphabetic();
                splits = if continues { splits + run } else { 0 };
                (run, in_latin_word) = (0, c.is_ascii_alphabetic());
            }
        }
        if run >= RUN || splits >= SPLITS {
            return Some(at);
        }
    }
    None
}
