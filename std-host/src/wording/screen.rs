//! A captured pane as text and styles. A guest may send anything, and no escape gets past here.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use recado_shim::printable_line;

use crate::operator::view::{Colour, Ink, Stretch};

/// More rows, and more characters in one, than a terminal has.
const ROWS: usize = 300;
const COLUMNS: usize = 1000;
const TAB: usize = 8;

/// Reads what `capture-pane -p -e` printed. A style carries over from one row to the next.
pub fn screen_rows(capture: &str) -> Vec<Vec<Stretch>> {
    let mut pen = Pen::default();
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    capture.bytes().for_each(|byte| parser.advance(&mut pen, byte));
    pen.execute(b'\n');
    while pen.rows.last().is_some_and(Vec::is_empty) {
        pen.rows.pop();
    }
    pen.rows
}

#[derive(Default)]
struct Pen {
    rows: Vec<Vec<Stretch>>,
    row: Vec<Stretch>,
    column: usize,
    ink: Ink,
}

impl Perform for Pen {
    fn print(&mut self, character: char) {
        let mut bytes = [0; 4];
        let text = &*character.encode_utf8(&mut bytes);
        if self.column == COLUMNS || printable_line(text) != text {
            return;
        }
        self.column += 1;
        match self.row.last_mut().filter(|stretch| stretch.ink == self.ink) {
            Some(stretch) => stretch.text.push(character),
            None => self.row.push(Stretch { text: text.to_owned(), ink: self.ink }),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' if self.rows.len() < ROWS => {
                self.rows.push(std::mem::take(&mut self.row));
                self.column = 0;
            }
            b'\t' => (self.column % TAB..TAB).for_each(|_| self.print(' ')),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let (ink, mut params) = (&mut self.ink, params.iter());
        let indexed = |index| u8::try_from(index).ok().map(Colour::Indexed);
        while let Some([code, parts @ ..]) = params.next() {
            // A colour's numbers come after colons, or as parameters of their own.
            let mut extended = || match parts {
                [] => colour(params.by_ref().flatten().copied()),
                [2, _space, rgb @ ..] if rgb.len() == 3 => colour([2].iter().chain(rgb).copied()),
                _ => colour(parts.iter().copied()),
            };
            match *code {
                0 => *ink = Ink::default(),
                1 => ink.bold = true,
                2 => ink.dim = true,
                22 => (ink.bold, ink.dim) = (false, false),
                3 | 23 => ink.italic = *code == 3,
                4 | 24 => ink.underline = *code == 4 && parts != [0],
                7 | 27 => ink.reverse = *code == 7,
                30..=37 => ink.foreground = indexed(code - 30),
                90..=97 => ink.foreground = indexed(code - 90 + 8),
                38 => ink.foreground = extended(),
                39 => ink.foreground = None,
                40..=47 => ink.background = indexed(code - 40),
                100..=107 => ink.background = indexed(code - 100 + 8),
                48 => ink.background = extended(),
                49 => ink.background = None,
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
        let text = |row: Vec<Stretch>| row.into_iter().map(|it| it.text).collect();
        screen_rows(capture).into_iter().map(text).collect()
    }

    #[test]
    fn styles_become_data_and_carry_over() {
        let rows = screen_rows("\x1b[1;38;5;2ma\n日\x1b[0;48:2::1:2:3mb\x1b[m\x1b[91mc\n\n");
        let plain = Ink::default();
        let green = Ink { bold: true, foreground: Some(Colour::Indexed(2)), ..plain };
        let backed = Ink { background: Some(Colour::Rgb(1, 2, 3)), ..plain };
        let red = Ink { foreground: Some(Colour::Indexed(9)), ..plain };
        let stretch = |text: &str, ink| Stretch { text: text.into(), ink };
        let second = vec![stretch("日", green), stretch("b", backed), stretch("c", red)];
        assert_eq!(rows, [vec![stretch("a", green)], second]);
    }

    #[test]
    fn nothing_that_steers_a_terminal_is_left() {
        let capture = "a\x1b[2J\x1b]52;c;eA==\x07b\r\x7f\u{202e}\x1b[38;5;999mc\td";
        assert_eq!(texts(capture), ["abc     d"]);
    }

    #[test]
    fn a_screen_is_bounded() {
        assert_eq!(texts(&"x\n".repeat(2 * ROWS)).len(), ROWS);
        assert_eq!(texts(&"x".repeat(2 * COLUMNS)), ["x".repeat(COLUMNS)]);
    }
}
