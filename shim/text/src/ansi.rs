//! Reads the text and styles of a terminal screen, as printed by `tmux capture-pane -p -e`.
//!
//! Only SGR (style) sequences are interpreted, and every other escape sequence is dropped. A style
//! carries over from one row to the next.

use std::mem;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use serde::{Deserialize, Serialize};

use crate::printable::controls_terminal;

/// The limits of [`spans`], which are larger than any real terminal.
const MAX_ROWS: usize = 300;
const MAX_COLUMNS: usize = 1000;
const TAB_WIDTH: usize = 8;

/// The appearance of a character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Style {
    /// The text colour, or `None` for the terminal's default.
    pub foreground: Option<Colour>,
    /// The background colour, or `None` for the terminal's default.
    pub background: Option<Colour>,
    /// Increased intensity.
    pub bold: bool,
    /// Decreased intensity.
    pub dim: bool,
    /// Italic type.
    pub italic: bool,
    /// Any kind of underline.
    pub underline: bool,
    /// Swapped text and background colours.
    pub reverse: bool,
}

/// A terminal colour.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum Colour {
    /// One of the terminal's 256 colours.
    Indexed(u8),
    /// Red, green and blue.
    Rgb(u8, u8, u8),
}

/// A run of characters in one style.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// The characters.
    pub text: String,
    /// Their style.
    #[serde(rename = "ink")]
    pub style: Style,
}

/// One row of a screen, for matching against patterns.
#[derive(Debug, Default)]
pub struct Row {
    /// The row's characters, including tabs.
    pub text: String,
    styles: Vec<Style>,
}

impl Row {
    /// Each character with its style.
    pub fn cells(&self) -> impl Iterator<Item = (char, Style)> {
        self.text.chars().zip(self.styles.iter().copied())
    }
}

/// Reads a capture exactly as it is, for matching. There is always at least one row.
pub fn rows(capture: &str) -> Vec<Row> {
    let (mut rows, mut row) = (Vec::new(), Row::default());
    parse(capture, |character, style| match character {
        '\n' => rows.push(mem::take(&mut row)),
        _ => {
            row.text.push(character);
            row.styles.push(style);
        }
    });
    rows
}

/// A program's output without its escape sequences.
pub fn strip(output: &str) -> String {
    let mut text = String::new();
    parse(output, |character, _| text.push(character));
    text.pop();
    text
}

/// Reads an untrusted capture for display. The result is bounded in size, has its tabs expanded,
/// and has no trailing empty rows and no character that could control a terminal.
pub fn spans(capture: &str) -> Vec<Vec<Span>> {
    let (mut rows, mut row, mut column) = (Vec::new(), Vec::<Span>::new(), 0);
    parse(capture, |character, style| {
        let (character, count) = match character {
            '\n' if rows.len() < MAX_ROWS => {
                column = 0;
                return rows.push(mem::take(&mut row));
            }
            '\t' => (' ', TAB_WIDTH - column % TAB_WIDTH),
            _ if controls_terminal(character) => return,
            _ => (character, 1),
        };
        for _ in 0..count.min(MAX_COLUMNS - column) {
            column += 1;
            match row.last_mut().filter(|span| span.style == style) {
                Some(span) => span.text.push(character),
                None => row.push(Span { text: character.into(), style }),
            }
        }
    });
    while rows.last().is_some_and(Vec::is_empty) {
        rows.pop();
    }
    rows
}

/// Calls `emit` for each printed character, tab and line break, and for a final line break.
fn parse(capture: &str, emit: impl FnMut(char, Style)) {
    let mut reader = StyleReader { emit, style: Style::default() };
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    capture.bytes().for_each(|byte| parser.advance(&mut reader, byte));
    reader.print('\n');
}

struct StyleReader<F> {
    emit: F,
    style: Style,
}

impl<F: FnMut(char, Style)> Perform for StyleReader<F> {
    fn print(&mut self, character: char) {
        (self.emit)(character, self.style);
    }

    fn execute(&mut self, byte: u8) {
        if matches!(byte, b'\n' | b'\t') {
            self.print(byte.into());
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let (style, mut params) = (&mut self.style, params.iter());
        let indexed = |index| u8::try_from(index).ok().map(Colour::Indexed);
        while let Some([code, parts @ ..]) = params.next() {
            // A colour's numbers follow colons, or are separate parameters. They are not styles:
            // `38;5;2` is green, not dim.
            let mut extended = || match parts {
                [] => colour(params.by_ref().flatten().copied()),
                [2, _space, rgb @ ..] if rgb.len() == 3 => colour([2].iter().chain(rgb).copied()),
                _ => colour(parts.iter().copied()),
            };
            match *code {
                0 => *style = Style::default(),
                1 => style.bold = true,
                2 => style.dim = true,
                22 => (style.bold, style.dim) = (false, false),
                3 | 23 => style.italic = *code == 3,
                4 | 24 => style.underline = *code == 4 && parts != [0],
                7 | 27 => style.reverse = *code == 7,
                30..=37 => style.foreground = indexed(code - 30),
                90..=97 => style.foreground = indexed(code - 90 + 8),
                38 => style.foreground = extended(),
                39 => style.foreground = None,
                40..=47 => style.background = indexed(code - 40),
                100..=107 => style.background = indexed(code - 100 + 8),
                48 => style.background = extended(),
                49 => style.background = None,
                58 => _ = extended(),
                _ => {}
            }
        }
    }
}

fn colour(mut numbers: impl Iterator<Item = u16>) -> Option<Colour> {
    let mut next = || u8::try_from(numbers.next()?).ok();
    match next()? {
        5 => Some(Colour::Indexed(next()?)),
        2 => Some(Colour::Rgb(next()?, next()?, next()?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(capture: &str) -> Vec<String> {
        let text = |row: Vec<Span>| row.into_iter().map(|it| it.text).collect();
        spans(capture).into_iter().map(text).collect()
    }

    #[test]
    fn styles_become_data_and_carry_over() {
        let rows = spans("\x1b[1;38;5;2ma\n日\x1b[0;48:2::1:2:3mb\x1b[m\x1b[91mc\n\n");
        let plain = Style::default();
        let green = Style { bold: true, foreground: Some(Colour::Indexed(2)), ..plain };
        let backed = Style { background: Some(Colour::Rgb(1, 2, 3)), ..plain };
        let red = Style { foreground: Some(Colour::Indexed(9)), ..plain };
        let span = |text: &str, style| Span { text: text.into(), style };
        let second = vec![span("日", green), span("b", backed), span("c", red)];
        assert_eq!(rows, [vec![span("a", green)], second]);
    }

    #[test]
    fn no_terminal_control_is_left() {
        let capture = "a\x1b[2J\x1b]52;c;eA==\x07b\r\x7f\u{202e}\x1b[38;5;999mc\td";
        assert_eq!(texts(capture), ["abc     d"]);
    }

    #[test]
    fn a_screen_is_bounded() {
        assert_eq!(texts(&"x\n".repeat(2 * MAX_ROWS)).len(), MAX_ROWS);
        assert_eq!(texts(&"x".repeat(2 * MAX_COLUMNS)), ["x".repeat(MAX_COLUMNS)]);
    }
}
