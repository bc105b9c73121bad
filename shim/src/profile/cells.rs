//! A captured pane as rows of styled characters.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// The parts of a style that tell a placeholder from a draft, and a busy prompt from an idle one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Style {
    pub dim: bool,
    pub reverse: bool,
    pub coloured: bool,
}

/// One row of the pane.
#[derive(Debug, Default)]
pub(super) struct Row {
    pub text: String,
    styles: Vec<Style>,
}

impl Row {
    pub fn cells(&self) -> impl Iterator<Item = (char, Style)> {
        self.text.chars().zip(self.styles.iter().copied())
    }
}

/// Reads what `capture-pane -p -e` printed. A style carries over from one row to the next.
pub(super) fn rows(capture: &str) -> Vec<Row> {
    let mut pen = Pen::default();
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    capture.bytes().for_each(|byte| parser.advance(&mut pen, byte));
    pen.rows.push(pen.row);
    pen.rows
}

#[derive(Default)]
struct Pen {
    rows: Vec<Row>,
    row: Row,
    style: Style,
}

impl Perform for Pen {
    fn print(&mut self, character: char) {
        self.row.text.push(character);
        self.row.styles.push(self.style);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.rows.push(std::mem::take(&mut self.row)),
            b'\t' => self.print('\t'),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        if action != b'm' {
            return;
        }
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match param[0] {
                0 => self.style = Style::default(),
                2 => self.style.dim = true,
                22 => self.style.dim = false,
                7 => self.style.reverse = true,
                27 => self.style.reverse = false,
                30..=38 | 90..=97 => self.style.coloured = true,
                39 => self.style.coloured = false,
                _ => {}
            }
            // The numbers of a colour are not styles: `38;5;2` is green, not dim.
            if let [38 | 48 | 58] = param {
                let numbers = if matches!(params.next(), Some([2])) { 3 } else { 1 };
                params.nth(numbers - 1);
            }
        }
    }
}
