//! Others' words on their way to the screen: made safe, then measured and cut in columns.
//!
//! Whatever could steer a terminal or reorder a line is spelled out, as on the command line.

use ratatui::buffer::CellWidth;
use recado_text::printable_line;
use unicode_segmentation::UnicodeSegmentation;

/// The columns that a safe text takes.
pub fn width(text: &str) -> usize {
    text.graphemes(true).map(columns).sum()
}

fn columns(grapheme: &str) -> usize {
    if grapheme.contains(char::is_control) { 0 } else { grapheme.cell_width().into() }
}

/// The text on one line, and safe.
pub fn line(text: &str) -> String {
    printable_line(&text.replace("\r\n", " ").replace(['\n', '\t'], " ")).into_owned()
}

/// As [`line()`], and cut to `room` columns, with `…` for what is left out.
pub fn fit(text: &str, room: usize) -> String {
    let mut text = line(text);
    let (mut used, mut cut) = (0, 0);
    for (start, grapheme) in text.grapheme_indices(true) {
        if used < room {
            cut = start;
        }
        used += columns(grapheme);
        if used > room {
            text.truncate(cut);
            return if room == 0 { text } else { text + "…" };
        }
    }
    text
}

/// As [`fit`], and filled up with spaces to just `room` columns.
pub fn pad(text: &str, room: usize) -> String {
    let text = fit(text, room);
    let gap = " ".repeat(room.saturating_sub(width(&text)));
    text + &gap
}

/// All of the text, safe, in lines of at most `room` columns. They break at spaces where they can.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in text.lines() {
        let paragraph = line(&paragraph.replace('\t', "    "));
        // The line so far is `start..`, and may break at `gap`, which is `before` columns in.
        let (mut start, mut used, mut gap, mut before) = (0, 0, 0, 0);
        for (at, grapheme) in paragraph.grapheme_indices(true) {
            let needed = columns(grapheme);
            while used + needed > room && at > start && grapheme != " " {
                let (end, taken) = if gap > start { (gap, before) } else { (at, used) };
                lines.push(paragraph[start..end].trim_end().to_owned());
                (start, used) = (end, used - taken);
            }
            used += needed;
            if grapheme == " " {
                (gap, before) = (at + 1, used);
            }
        }
        lines.push(paragraph[start..].trim_end().to_owned());
    }
    lines
}

/// Milliseconds, roughly: `45s`, `3m`, `2h`, `6d`.
pub fn span(milliseconds: u64) -> String {
    match milliseconds / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_comes_through() {
        let hostile = "a\x1b[2J\u{9b}\r\u{202e}\nb";
        assert_eq!(fit(hostile, 80), r"a\u{1b}[2J\u{9b}\r\u{202e} b");
        assert_eq!(wrap(hostile, 80), [r"a\u{1b}[2J\u{9b}\r\u{202e}", "b"]);
    }

    #[test]
    fn text_is_cut_by_columns_and_never_inside_a_character() {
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
        // From the width of the widest character.
        for room in width("ｶﾞ")..40 {
            let lines = wrap(text, room);
            assert!(lines.iter().all(|line| width(line) <= room), "{room}: {lines:?}");
            assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
