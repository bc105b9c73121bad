//! Who waits for the operator, and with what.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use recado_api::{NeedRow, Snapshot};

use super::cursor::Cursor;
use crate::{text, theme};

/// The widest that the column of names gets.
const NAMES: usize = 18;

#[derive(Default)]
pub struct Needs {
    pub cursor: Cursor,
}

impl Needs {
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        let id =
            |it: &NeedRow| format!("{:?}", (&it.session.id, it.need, &it.message, &it.exchange));
        self.cursor.relist(snapshot.needs.iter().map(id).map(Some).collect());
    }

    pub fn selected<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a NeedRow> {
        snapshot.needs.get(self.cursor.index()?)
    }

    /// None while nobody waits, and at most a third of the page.
    pub fn height(&self, snapshot: &Snapshot, page: Rect) -> u16 {
        match snapshot.needs.len() {
            0 => 0,
            count => (count + 2).min((page.height / 3).into()) as u16,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot, focused: bool) {
        let needs = &snapshot.needs;
        let mut block = theme::panel(format!("Needs you · {}", needs.len()), focused);
        if !focused {
            block = block.border_style(theme::WARN.not_bold());
        }
        let inside = block.inner(area);
        frame.render_widget(block, area);
        let names = needs.iter().map(|it| it.session.name.len() + 1).max().unwrap_or(0).min(NAMES);
        let room = usize::from(inside.width).saturating_sub(names + 4);
        self.cursor.draw(frame, inside, focused.then_some(theme::SELECTED), |index| {
            let NeedRow { session, need, reason, text, .. } = &needs[index];
            let name = text::pad(&format!("@{}", session.name), names);
            // The words themselves matter more than the reason in full.
            let reason = match text::width(reason) + text::width(text) + 2 {
                _ if text.is_empty() => text::fit(reason, room),
                needed if needed <= room || room > 3 * reason.len() => {
                    format!("{}: ", text::line(reason))
                }
                _ => format!("{need}: "),
            };
            let text = text::fit(text, room.saturating_sub(text::width(&reason)));
            let (name, reason) =
                (Span::styled(name, theme::BOLD), Span::styled(reason, theme::WARN));
            Line::from(vec![name, "  ".into(), reason, text.into()]).into()
        });
    }
}
