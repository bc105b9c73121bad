//! A text field. `tui-input` edits the text, and this module adds paste, mouse input and wrapping.
//!
//! The field does its own layout, because it draws a control character as a visible escape sequence
//! while keeping the character in the text. `ratatui-textarea` hides such characters, and has no
//! hook to change how one is drawn or measured.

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
pub struct TextField {
    input: Input,
    is_multiline: bool,
    /// The area that the field was last drawn in, and the text's first visible row and column.
    drawn: Cell<(Rect, usize, usize)>,
}

/// The position in the layout of one grapheme, or of the end of the text.
struct Glyph<'a> {
    /// The offset in code points, which is the unit of `tui-input`'s cursor.
    offset: usize,
    row: usize,
    column: usize,
    grapheme: &'a str,
}

impl TextField {
    /// Creates a field that wraps, and accepts line breaks from Alt-Enter, Ctrl-J or a paste.
    pub fn multiline() -> Self {
        Self { is_multiline: true, ..Self::default() }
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

    /// Replaces a byte range of the text, and puts the cursor after the replacement.
    pub fn replace(&mut self, bytes: Range<usize>, replacement: &str) {
        let mut text = self.text().to_owned();
        let cursor = text[..bytes.start].chars().count() + replacement.chars().count();
        text.replace_range(bytes, replacement);
        self.input = Input::new(text).with_cursor(cursor);
    }

    /// Handles a key, a paste or a click. Returns whether the field consumed the event.
    pub fn input(&mut self, event: &Event) -> bool {
        match event {
            Event::Paste(text) => {
                // Terminals paste a line break as a carriage return.
                let text = text.replace("\r\n", "\n").replace('\r', "\n");
                let flat = text.trim_end_matches('\n').replace('\n', " ");
                self.insert(&if self.is_multiline { text } else { flat })
            }
            Event::Mouse(mouse) => {
                let (area, top, left) = self.drawn.get();
                mouse.kind == MouseEventKind::Down(MouseButton::Left)
                    && area.contains(Position::new(mouse.column, mouse.row))
                    && self.move_cursor_to(
                        top + usize::from(mouse.row - area.y),
                        left + usize::from(mouse.column - area.x),
                    )
            }
            Event::Key(key) => match (key.code, key.modifiers) {
                (KeyCode::Enter, KeyModifiers::ALT | KeyModifiers::SHIFT)
                | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
                    self.is_multiline && self.insert("\n")
                }
                (KeyCode::Up, _) if self.is_multiline => {
                    let (row, column) = self.cursor(&self.layout(self.drawn.get().0.width));
                    row > 0 && self.move_cursor_to(row - 1, column)
                }
                (KeyCode::Down, _) if self.is_multiline => {
                    let (row, column) = self.cursor(&self.layout(self.drawn.get().0.width));
                    self.move_cursor_to(row + 1, column)
                }
                _ => to_input_request(event).map(|request| self.input.handle(request)).is_some(),
            },
            _ => false,
        }
    }

    fn insert(&mut self, text: &str) -> bool {
        let byte = self.before_cursor().len();
        self.replace(byte..byte, text);
        true
    }

    /// Moves the cursor to the nearest position in `row`. Returns `false` if there is no such row.
    fn move_cursor_to(&mut self, row: usize, column: usize) -> bool {
        let glyphs = self.layout(self.drawn.get().0.width);
        let offset =
            glyphs.iter().rfind(|it| it.row == row && it.column <= column).map(|it| it.offset);
        offset.map(|offset| self.input.handle(InputRequest::SetCursor(offset))).is_some()
    }

    /// The number of rows that the text takes when wrapped to `width`.
    pub fn height(&self, width: u16) -> usize {
        self.layout(width).last().map_or(1, |end| end.row + 1)
    }

    /// Draws the text, scrolled so that the cursor is visible.
    pub fn draw(&self, frame: &mut Frame, area: Rect, focused: bool) {
        if area.is_empty() {
            return;
        }
        let glyphs = self.layout(area.width);
        let (row, column) = self.cursor(&glyphs);
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let top = self.drawn.get().1.clamp((row + 1).saturating_sub(height), row);
        let left = (column + 1).saturating_sub(width);
        self.drawn.set((area, top, left));

        let on_screen = |row: usize, column: usize| {
            let (down, across) = (row.checked_sub(top)?, column.checked_sub(left)?);
            (down < height && across < width)
                .then(|| Position::new(area.x + across as u16, area.y + down as u16))
        };
        for glyph in &glyphs {
            if let Some(Position { x, y }) = on_screen(glyph.row, glyph.column) {
                let available = usize::from(area.right() - x);
                frame.buffer_mut().set_stringn(
                    x,
                    y,
                    escaped(glyph.grapheme),
                    available,
                    Style::new(),
                );
            }
        }
        if let Some(position) = on_screen(row, column).filter(|_| focused) {
            frame.set_cursor_position(position);
        }
    }

    fn cursor(&self, glyphs: &[Glyph]) -> (usize, usize) {
        let glyph = glyphs.iter().find(|glyph| glyph.offset >= self.input.cursor());
        glyph.map_or((0, 0), |glyph| (glyph.row, glyph.column))
    }

    /// Lays the text out, breaking lines between words where possible.
    fn layout(&self, width: u16) -> Vec<Glyph<'_>> {
        let width = if self.is_multiline && width > 0 { width.into() } else { usize::MAX };
        let (mut glyphs, mut offset, mut row, mut column) = (Vec::new(), 0, 0, 0);
        for word in self.text().split_inclusive([' ', '\n']) {
            if column + word.width() > width && word.width() <= width {
                (row, column) = (row + 1, 0);
            }
            for grapheme in word.graphemes(true) {
                let cells = escaped(grapheme).width();
                if column + cells > width {
                    (row, column) = (row + 1, 0);
                }
                glyphs.push(Glyph { offset, row, column, grapheme });
                offset += grapheme.chars().count();
                let breaks = self.is_multiline && grapheme == "\n";
                (row, column) = if breaks { (row + 1, 0) } else { (row, column + cells) };
            }
        }
        let (row, column) = if column >= width { (row + 1, 0) } else { (row, column) };
        glyphs.push(Glyph { offset, row, column, grapheme: "" });
        glyphs
    }
}

/// Escapes a grapheme for display. Pasted text is sent unchanged, but must not be able to control
/// the terminal.
fn escaped(grapheme: &str) -> std::borrow::Cow<'_, str> {
    printable_line(if matches!(grapheme, "\n" | "\t") { " " } else { grapheme })
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    /// Draws the field, and returns its visible rows without spaces, and the cursor's position.
    fn drawn(field: &TextField, width: u16, height: u16) -> (Vec<String>, (u16, u16)) {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| field.draw(frame, frame.area(), true)).unwrap();
        let rows = frame.buffer.content.chunks(width.into());
        let rows = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        let rows = rows.map(|row| row.replace(' ', "")).collect();
        (rows, terminal.get_cursor_position().unwrap().into())
    }

    #[test]
    fn a_single_line_field_scrolls_by_columns_and_flattens_a_paste() {
        let mut field = TextField::default();
        field.input(&Event::Paste("日本語\r\nの🙂\n".into()));
        assert_eq!(field.text(), "日本語 の🙂");
        assert_eq!(drawn(&field, 9, 1), (vec!["語の🙂".into()], (8, 0)));
        field.input(&Event::Key(KeyCode::Home.into()));
        assert_eq!(drawn(&field, 8, 1), (vec!["日本語".into()], (0, 0)));
    }

    #[test]
    fn a_multiline_field_wraps_between_words_and_moves_the_cursor_between_rows() {
        let mut field = TextField::multiline();
        field.input(&Event::Paste("one three\r日本".into()));
        assert_eq!(drawn(&field, 8, 2), (vec!["three".into(), "日本".into()], (4, 1)));
        assert!(!field.input(&Event::Key(KeyCode::Down.into())));
        assert!(field.input(&Event::Key(KeyCode::Up.into())));
        assert_eq!(field.before_cursor(), "one thre");
    }

    #[test]
    fn a_pasted_control_character_is_kept_and_drawn_escaped() {
        let mut field = TextField::default();
        field.input(&Event::Paste("\x1b[2J".into()));
        assert_eq!(field.text(), "\x1b[2J");
        assert_eq!(drawn(&field, 12, 1).0, ["\\u{1b}[2J"]);
    }
}
