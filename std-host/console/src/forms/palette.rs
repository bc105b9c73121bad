//! The sessions that an `@` may go on to mention.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use recado_api::Session;
use unicode_width::UnicodeWidthChar;

use super::Rows;
use crate::{text, theme};

#[derive(Default)]
pub struct Palette {
    /// By id, so that a session that comes or goes does not move it. Unset, the best match.
    selected: Option<String>,
    rows: Rows,
}

impl Palette {
    pub fn selected<'a>(&self, offered: &[&'a Session]) -> Option<&'a Session> {
        offered.get(self.index(offered)).copied()
    }

    fn index(&self, offered: &[&Session]) -> usize {
        offered.iter().position(|it| Some(&it.id) == self.selected.as_ref()).unwrap_or(0)
    }

    /// Moves the selection, and says whether the event did so. Other keys are the text's.
    pub fn input(&mut self, key: &str, event: &Event, offered: &[&Session]) -> bool {
        let key = if matches!(key, "up" | "down" | "pgup" | "pgdn") { key } else { "" };
        let row = self.rows.moved(key, event, Some(self.index(offered)), offered.len());
        row.map(|row| self.selected = Some(offered[row].id.clone())).is_some()
    }

    pub fn is_clicked(&self, event: &Event) -> bool {
        self.rows.clicked(event).is_some()
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, offered: &[&Session]) {
        let names = offered.iter().map(|it| text::width(&it.mention())).max().unwrap_or(0);
        let machines = offered.iter().map(|it| text::width(&it.place())).max().unwrap_or(0).min(12);
        let titles = usize::from(area.width).saturating_sub(names + machines + 21);
        let selected = self.index(offered);
        self.rows.draw(frame, area, offered.len(), Some(selected), |index| {
            let session = offered[index];
            Line::from(vec![
                Span::styled(format!("@{} ", text::pad(&session.mention(), names)), theme::ACCENT),
                Span::styled(
                    if session.proposal.is_some() { "new  " } else { "     " },
                    theme::GOOD,
                ),
                Span::raw(text::pad(&session.title, titles)),
                Span::styled(
                    format!(" {}  {}", text::pad(&session.place(), machines), session.state),
                    theme::DIM,
                ),
            ])
        });
    }
}

/// The byte of the `@` that begins the mention at the end of `typed`, if it ends in one.
pub fn mention_at(typed: &str) -> Option<usize> {
    let at = typed.rfind('@').filter(|&at| !typed[at..].contains(char::is_whitespace))?;
    // An e-mail address has a letter there. So has Japanese, which puts no space before a word.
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
            assert_eq!(mention_at(typed), Some(at), "{typed}");
        }
        for typed in ["", "ask", "@api ", "me@", "me@example.org", "josé@ex", "a+@b", "@api@host"]
        {
            assert_eq!(mention_at(typed), None, "{typed}");
        }
    }
}
