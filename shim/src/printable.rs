//! Text that someone else wrote, made safe to show in a terminal.

use std::borrow::Cow;

/// `text` with everything that could steer a terminal, or reorder what it shows, spelled out as an
/// escape. Line breaks and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| steers(c) && !matches!(c, '\n' | '\t'))
}

/// As [`printable`], but line breaks and tabs are spelled out too, so it cannot forge a second row.
pub fn printable_line(text: &str) -> Cow<'_, str> {
    escape(text, steers)
}

fn steers(c: char) -> bool {
    // Besides the controls: Unicode's line breaks, and its marks and overrides of direction.
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, unsafe_to_show: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&unsafe_to_show) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_to_show(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "naïve \"日本語\" \\ 👩\u{200d}💻\n\tשלום";
        assert_eq!(printable(text), text);
    }

    #[test]
    fn what_steers_a_terminal_is_spelled_out() {
        assert_eq!(printable("\x1b]52;c;eA==\x07"), r"\u{1b}]52;c;eA==\u{7}");
        assert_eq!(printable("a\rb\u{9b}2J\x7f\0"), r"a\rb\u{9b}2J\u{7f}\u{0}");
        assert_eq!(printable("txt.\u{202e}exe\u{2066}"), r"txt.\u{202e}exe\u{2066}");
    }

    #[test]
    fn a_line_stays_one_line() {
        assert_eq!(printable_line("a\nb\tc\u{2028}"), r"a\nb\tc\u{2028}");
    }
}
