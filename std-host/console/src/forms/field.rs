//! A place to type. `tui-input` does the editing; this adds paste, the mouse and several lines.

use std::cell::Cell;
use std::ops::Range;

use ratatui::Frame;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use recado_text::printable_line;
use tui_input::backend::crossterm::to_input_request;
use tui_input::{Input, InputRequest};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

#[derive(Default)]
pub struct Field {
    input: Input,
    has_lines: bool,
    /// Where it was last drawn, and the row and column of its text that were at the corner.
    drawn: Cell<(Rect, usize, usize)>,
}

/// Where one character, or the end of the text, is drawn.
struct Place<'a> {
    /// How many code points come before it, which is how `tui-input` counts.
    at: usize,
    row: usize,
    column: usize,
    grapheme: &'a str,
}

impl Field {
    /// One that wraps, and takes a line break from Alt-Enter, Ctrl-J or a paste.
    pub fn lines() -> Self {
        Self { has_lines: true, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    /// Replaces the text, and puts the cursor at its end.
    pub fn set(&mut self, text: &str) {
        self.input = Input::new(text.to_owned());
    }

    pub fn before_cursor(&self) -> &str {
        let next = self.text().char_indices().nth(self.input.cursor());
        next.map_or(self.text(), |(byte, _)| &self.text()[..byte])
    }

    /// Replaces some of the text's bytes, and puts the cursor after the new ones.
    pub fn replace(&mut self, bytes: Range<usize>, with: &str) {
        let mut text = self.text().to_owned();
        let cursor = text[..bytes.start].chars().count() + with.chars().count();
        text.replace_range(bytes, with);
        self.input = Input::new(text).with_cursor(cursor);
    }

    /// Takes a key, a paste or a click, and says whether that was the field's to take.
    pub fn input(&mut self, event: &Event) -> bool {
        match event {
            Event::Paste(text) => {
                // Terminals paste a line break as a return.
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                let flat = text.trim_end_matches('\n').replace('\n', " ");
                self.insert(&if self.has_lines { text } else { flat })
            }
            Event::Mouse(mouse) => {
                let (area, top, left) = self.drawn.get();
                mouse.kind == MouseEventKind::Down(MouseButton::Left)
                    && area.contains(Position::new(mouse.column, mouse.row))
                    && self.go_to(
                        top + usize::from(mouse.row - area.y),
                        left + usize::from(mouse.column - area.x),
                    )
            }
            Event::Key(key) => match (key.code, key.modifiers) {
                (KeyCode::Enter, KeyModifiers::ALT | KeyModifiers::SHIFT)
                | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
                    self.has_lines && self.insert("\n")
                }
                (KeyCode::Up, _) if self.has_lines => {
                    let (row, column) = self.cursor(&self.places(self.drawn.get().0.width));
                    row > 0 && self.go_to(row - 1, column)
                }
                (KeyCode::Down, _) if self.has_lines => {
                    let (row, column) = self.cursor(&self.places(self.drawn.get().0.width));
                    self.go_to(row + 1, column)
                }
                _ => to_input_request(event).map(|request| self.input.handle(request)).is_some(),
            },
            _ => false,
        }
    }

    fn insert(&mut self, text: &str) -> bool {
        let at = self.before_cursor().len();
        self.replace(at..at, text);
        true
    }

    /// Moves the cursor as near to a column as a row allows, if there is such a row.
    fn go_to(&mut self, row: usize, column: usize) -> bool {
        let places = self.places(self.drawn.get().0.width);
        let at = places.iter().rfind(|it| it.row == row && it.column <= column).map(|it| it.at);
        at.map(|at| self.input.handle(InputRequest::SetCursor(at))).is_some()
    }

    /// The rows that its text takes at this width.
    pub fn height(&self, width: u16) -> usize {
        self.places(width).last().map_or(1, |end| end.row + 1)
    }

    /// Draws the part of the text that has the cursor.
    pub fn draw(&self, frame: &mut Frame, area: Rect, focused: bool) {
        if area.is_empty() {
            return;
        }
        let places = self.places(area.width);
        let (row, column) = self.cursor(&places);
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let top = self.drawn.get().1.clamp((row + 1).saturating_sub(height), row);
        let left = (column + 1).saturating_sub(width);
        self.drawn.set((area, top, left));

        let on_screen = |row: usize, column: usize| {
            let (down, across) = (row.checked_sub(top)?, column.checked_sub(left)?);
            (down < height && across < width)
                .then(|| Position::new(area.x + across as u16, area.y + down as u16))
        };
        for place in &places {
            if let Some(Position { x, y }) = on_screen(place.row, place.column) {
                let room = usize::from(area.right() - x);
                frame.buffer_mut().set_stringn(x, y, shown(place.grapheme), room, Style::new());
            }
        }
        if let Some(position) = on_screen(row, column).filter(|_| focused) {
            frame.set_cursor_position(position);
        }
    }

    fn cursor(&self, places: &[Place]) -> (usize, usize) {
        let place = places.iter().find(|place| place.at >= self.input.cursor());
        place.map_or((0, 0), |place| (place.row, place.column))
    }

    /// Lays the text out, breaking between words where it can.
    fn places(&self, width: u16) -> Vec<Place<'_>> {
        let width = if self.has_lines && width > 0 { width.into() } else { usize::MAX };
        let (mut places, mut at, mut row, mut column) = (Vec::new(), 0, 0, 0);
        for word in self.text().split_inclusive([' ', '\n']) {
            if column + word.width() > width && word.width() <= width {
                (row, column) = (row + 1, 0);
            }
            for grapheme in word.graphemes(true) {
                let cells = shown(grapheme).width();
                if column + cells > width {
                    (row, column) = (row + 1, 0);
                }
                places.push(Place { at, row, column, grapheme });
                at += grapheme.chars().count();
                let breaks = self.has_lines && grapheme == "\n";
                (row, column) = if breaks { (row + 1, 0) } else { (row, column + cells) };
            }
        }
        let (row, column) = if column >= width { (row + 1, 0) } else { (row, column) };
        places.push(Place { at, row, column, grapheme: "" });
        places
    }
}

/// What was pasted is sent as it is, but must not steer the terminal.
fn shown(grapheme: &str) -> std::borrow::Cow<'_, str> {
    printable_line(if matches!(grapheme, "\n" | "\t") { " " } else { grapheme })
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    /// The rows on show, and the cursor.
    fn drawn(field: &Field, width: u16, height: u16) -> (Vec<String>, (u16, u16)) {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| field.draw(frame, frame.area(), true)).unwrap();
        let rows = frame.buffer.content.chunks(width.into());
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        let rows = rows.map(|row| row.replace(' ', "")).collect();
        (rows, terminal.get_cursor_position().unwrap().into())
    }

    #[test]
    fn one_line_scrolls_by_cells_and_flattens_a_paste() {
        let mut field = Field::default();
        field.input(&Event::Paste("日本語\r\nの🙂\n".into()));
        assert_eq!(field.text(), "日本語 の🙂");
        assert_eq!(drawn(&field, 9, 1), (vec!["語の🙂".into()], (8, 0)));
        field.input(&Event::Key(KeyCode::Home.into()));
        assert_eq!(drawn(&field, 8, 1), (vec!["日本語".into()], (0, 0)));
    }

    #[test]
    fn lines_wrap_between_words_and_the_cursor_moves_among_them() {
        let mut field = Field::lines();
        field.input(&Event::Paste("one three\r日本".into()));
        assert_eq!(drawn(&field, 8, 2), (vec!["three".into(), "日本".into()], (4, 1)));
        assert!(!field.input(&Event::Key(KeyCode::Down.into())));
        assert!(field.input(&Event::Key(KeyCode::Up.into())));
        assert_eq!(field.before_cursor(), "one thre");
    }

    #[test]
    fn a_pasted_escape_is_kept_and_spelled_out() {
        let mut field = Field::default();
        field.input(&Event::Paste("\x1b[2J".into()));
        assert_eq!(field.text(), "\x1b[2J");
        assert_eq!(drawn(&field, 12, 1).0, ["\\u{1b}[2J"]);
    }
}
