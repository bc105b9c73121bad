//! The mention palette: a list of the sessions that can complete what was typed after an `@`.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use recado_api::Session;
use unicode_width::UnicodeWidthChar;

use super::ListView;
use crate::{text, theme};

#[derive(Default)]
pub struct Palette {
    /// The selected session's id, so that the selection survives changes to the list. `None`
    /// selects the best match.
    selected: Option<String>,
    rows: ListView,
}

impl Palette {
    pub fn selected<'a>(&self, candidates: &[&'a Session]) -> Option<&'a Session> {
        candidates.get(self.index(candidates)).copied()
    }

    fn index(&self, candidates: &[&Session]) -> usize {
        candidates.iter().position(|it| Some(&it.id) == self.selected.as_ref()).unwrap_or(0)
    }

    /// Moves the selection, and returns whether the event did so. Keys such as `j` and `k` are left
    /// for the text field.
    pub fn input(&mut self, key: &str, event: &Event, candidates: &[&Session]) -> bool {
        let key = if matches!(key, "up" | "down" | "pgup" | "pgdn") { key } else { "" };
        let row =
            self.rows.next_selection(key, event, Some(self.index(candidates)), candidates.len());
        row.map(|row| self.selected = Some(candidates[row].id.clone())).is_some()
    }

    pub fn is_clicked(&self, event: &Event) -> bool {
        self.rows.clicked(event).is_some()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, candidates: &[&Session]) {
        let name_width = candidates.iter().map(|it| text::width(&it.mention())).max().unwrap_or(0);
        let machine_width =
            candidates.iter().map(|it| text::width(&it.place())).max().unwrap_or(0).min(12);
        let title_width = usize::from(area.width).saturating_sub(name_width + machine_width + 21);
        let selected = self.index(candidates);
        self.rows.draw(frame, area, candidates.len(), Some(selected), |index| {
            let session = candidates[index];
            Line::from(vec![
                Span::styled(
                    format!("@{} ", text::pad(&session.mention(), name_width)),
                    theme::ACCENT,
                ),
                Span::styled(
                    if session.proposal.is_some() { "new  " } else { "     " },
                    theme::GOOD,
                ),
                Span::raw(text::pad(&session.title, title_width)),
                Span::styled(
                    format!(" {}  {}", text::pad(&session.place(), machine_width), session.state),
                    theme::DIM,
                ),
            ])
        });
    }
}

/// If `typed` ends in a mention, returns the byte offset of its `@`.
pub fn mention_start(typed: &str) -> Option<usize> {
    let at = typed.rfind('@').filter(|&at| !typed[at..].contains(char::is_whitespace))?;
    // An `@` after a letter belongs to an e-mail address. Wide letters do not count, because
    // Japanese puts no space before a word.
    let is_address = typed[..at].ends_with(|c: char| {
        (c.is_alphanumeric() && c.width() == Some(1)) || matches!(c, '.' | '_' | '-' | '+' | '@')
    });
    (!is_address).then_some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_that_begins_a_word_is_a_mention() {
        for (typed, at) in [("@", 0), ("ask @ap", 4), ("(@ap", 1), ("a\n@", 2), ("これを@認証", 9)]
        {
            assert_eq!(mention_start(typed), Some(at), "{typed}");
        }
        for typed in ["", "ask", "@api ", "me@", "me@example.org", "josé@ex", "a+@b", "@api@host"]
        {
            assert_eq!(mention_start(typed), None, "{typed}");
        }
    }
}
