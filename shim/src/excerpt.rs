//! A part of a text that may be of any length.

/// How much of a program's last output goes into the cause of a failure.
const LINES: usize = 10;
const LINE_CHARS: usize = 200;

/// The beginning of a text, in at most so many bytes.
pub fn bounded(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The first so many characters of a text, with a mark if there are more.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The end of a program's output, short enough for an error message.
pub(crate) fn last_lines(output: &str) -> String {
    let lines = output.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let lines = lines.rev().take(LINES).map(|line| line.chars().take(LINE_CHARS).collect());
    let mut lines: Vec<String> = lines.collect();
    lines.reverse();
    lines.join("\n")
}
