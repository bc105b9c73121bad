//! Prepares untrusted text for the screen: escapes it, and measures, truncates and wraps it by
//! display width.
//!
//! Characters that could control a terminal or reorder a line are shown as escape sequences, as
//! they are on the command line.

use ratatui::buffer::CellWidth;
use recado_api::parse_timestamp;
use recado_text::printable_line;
use unicode_segmentation::UnicodeSegmentation;

/// The display width, in columns, of text that has already been escaped.
pub fn width(text: &str) -> usize {
    text.graphemes(true).map(columns).sum()
}

fn columns(grapheme: &str) -> usize {
    if grapheme.contains(char::is_control) { 0 } else { grapheme.cell_width().into() }
}

/// Escapes the text, and joins its lines into one.
pub fn line(text: &str) -> String {
    printable_line(&text.replace("\r\n", " ").replace(['\n', '\t'], " ")).into_owned()
}

/// Like [`line()`], but truncated to `max_width` columns, with `…` marking the cut.
pub fn fit(text: &str, max_width: usize) -> String {
    let mut text = line(text);
    let (mut used, mut cut) = (0, 0);
    for (start, grapheme) in text.grapheme_indices(true) {
        if used < max_width {
            cut = start;
        }
        used += columns(grapheme);
        if used > max_width {
            text.truncate(cut);
            return if max_width == 0 { text } else { text + "…" };
        }
    }
    text
}

/// Like [`fit`], but keeps the end of the text, which says most about a path.
pub fn fit_end(text: &str, max_width: usize) -> String {
    let (text, mut used) = (line(text), 0);
    if width(&text) <= max_width {
        return text;
    }
    let kept = text.grapheme_indices(true).rev().take_while(|(_, grapheme)| {
        used += columns(grapheme);
        used < max_width
    });
    fit(&format!("…{}", &text[kept.last().map_or(text.len(), |(start, _)| start)..]), max_width)
}

/// Like [`fit`], but padded with spaces to exactly `max_width` columns.
pub fn pad(text: &str, max_width: usize) -> String {
    let text = fit(text, max_width);
    let padding = " ".repeat(max_width.saturating_sub(width(&text)));
    text + &padding
}

/// Escapes the text, and wraps it to `max_width` columns, breaking at spaces where possible.
pub fn wrap(text: &str, max_width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let paragraph = line(&paragraph.replace('\t', "    "));
        // The current line begins at byte `start`. It can break at byte `break_at`, which is
        // `width_at_break` columns into the line.
        let (mut start, mut used, mut break_at, mut width_at_break) = (0, 0, 0, 0);
        for (at, grapheme) in paragraph.grapheme_indices(true) {
            let needed = columns(grapheme);
            while used + needed > max_width && at > start && grapheme != " " {
                let (end, taken) =
                    if break_at > start { (break_at, width_at_break) } else { (at, used) };
                lines.push(paragraph[start..end].trim_end().to_owned());
                (start, used) = (end, used - taken);
            }
            used += needed;
            if grapheme == " " {
                (break_at, width_at_break) = (at + 1, used);
            }
        }
        lines.push(paragraph[start..].trim_end().to_owned());
    }
    lines
}

/// Like [`wrap`], but in at most `max_lines` lines, of which the last is cut to [`fit`].
pub fn wrap_within(text: &str, max_width: usize, max_lines: usize) -> Vec<String> {
    let mut lines = wrap(text, max_width);
    let rest = lines.split_off(lines.len().min(max_lines - 1)).join(" ");
    lines.extend((!rest.is_empty()).then(|| fit(&rest, max_width)));
    lines
}

/// Formats a duration in its largest whole unit: `45s`, `3m`, `2h` or `6d`.
pub fn duration(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Formats a count with about three digits: `950`, `12.3k`, `480k` or `1.2M`.
pub fn count(number: u64) -> String {
    let (thousands, millions) = (number as f64 / 1e3, number as f64 / 1e6);
    match number {
        ..1000 => number.to_string(),
        1000..99_950 => format!("{thousands:.1}k"),
        99_950..999_500 => format!("{thousands:.0}k"),
        _ => format!("{millions:.1}M"),
    }
}

/// How long before `now` a [`timestamp`](recado_api::timestamp) was, as a [`duration`].
pub fn age(timestamp: &str, now: u64) -> String {
    parse_timestamp(timestamp).map(|time| duration(now.saturating_sub(time.0))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        let hostile = "a\x1b[2J\u{9b}\r\u{202e}\nb";
        assert_eq!(fit(hostile, 80), r"a\u{1b}[2J\u{9b}\r\u{202e} b");
        assert_eq!(wrap(hostile, 80), [r"a\u{1b}[2J\u{9b}\r\u{202e}", "b"]);
    }

    #[test]
    fn truncation_counts_columns_and_never_splits_a_grapheme() {
        assert_eq!(fit("決済処理", 8), "決済処理");
        assert_eq!(fit("決済処理", 7), "決済処…");
        assert_eq!(pad("決済処理", 6), "決済… ");
        assert_eq!(fit("👩\u{200d}💻👩\u{200d}💻", 3), "👩\u{200d}💻…");
        assert_eq!([fit("ab", 1), fit("ab", 0)], ["…", ""]);
    }

    #[test]
    fn wrapping_loses_nothing_and_fits() {
        assert_eq!(wrap("one two three\n\n  four", 7), ["one two", "three", "", "  four"]);
        let text = "ab 決済処理を直す 🙂🙂 a-long-word ｶﾞｷﾞ";
        // Start at the width of the widest character.
        for max_width in width("ｶﾞ")..40 {
            let lines = wrap(text, max_width);
            assert!(lines.iter().all(|line| width(line) <= max_width), "{max_width}: {lines:?}");
            assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
