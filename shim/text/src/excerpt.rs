//! Shortens text of any length for display.

/// The number of lines that [`last_lines`] keeps.
const LINES: usize = 10;
const LINE_CHARS: usize = 200;

/// The longest prefix of `text` that fits in `bytes` bytes and ends on a character boundary.
pub fn bounded(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The first `chars` characters of `text`, followed by an ellipsis if it was cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The last `chars` characters of `text`, after an ellipsis if it was cut.
pub fn tail(text: &str, chars: usize) -> String {
    match text.char_indices().nth_back(chars) {
        Some((start, cut)) => format!("…{}", &text[start + cut.len_utf8()..]),
        None => text.to_owned(),
    }
}

/// The last non-empty lines of a program's output, short enough for an error message.
pub fn last_lines(output: &str) -> String {
    let lines = output.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let lines = lines.rev().take(LINES).map(|line| line.chars().take(LINE_CHARS).collect());
    let mut lines: Vec<String> = lines.collect();
    lines.reverse();
    lines.join("\n")
}
