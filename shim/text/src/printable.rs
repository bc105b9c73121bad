//! Makes untrusted text safe to show in a terminal.

use std::borrow::Cow;

/// Escapes every character that could control a terminal or reorder the text that it shows. Line
/// breaks and tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| controls_terminal(c) && !matches!(c, '\n' | '\t'))
}

/// Like [`printable`], but also escapes line breaks and tabs, so the text cannot forge a second
/// row.
pub fn printable_line(text: &str) -> Cow<'_, str> {
    escape(text, controls_terminal)
}

pub(crate) fn controls_terminal(c: char) -> bool {
    // The listed characters are Unicode's line breaks, and its bidirectional marks and overrides.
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
    fn terminal_controls_are_escaped() {
        assert_eq!(printable("\x1b]52;c;eA==\x07"), r"\u{1b}]52;c;eA==\u{7}");
        assert_eq!(printable("a\rb\u{9b}2J\x7f\0"), r"a\rb\u{9b}2J\u{7f}\u{0}");
        assert_eq!(printable("txt.\u{202e}exe\u{2066}"), r"txt.\u{202e}exe\u{2066}");
    }

    #[test]
    fn a_line_stays_one_line() {
        assert_eq!(printable_line("a\nb\tc\u{2028}"), r"a\nb\tc\u{2028}");
    }
}
