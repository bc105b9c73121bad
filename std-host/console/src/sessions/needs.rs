//! The "Needs you" panel, which lists the sessions that wait for the operator, and why.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use recado_api::{NeedRow, Snapshot};

use super::cursor::Cursor;
use crate::layer::Context;
use crate::{text, theme};

/// The greatest width of the column of names.
const MAX_NAME_WIDTH: usize = 18;

#[derive(Default)]
pub struct Needs {
    pub cursor: Cursor,
}

impl Needs {
    pub fn refresh(&mut self, snapshot: &Snapshot) {
        let id = |it: &NeedRow| format!("{} {}", it.need, it.id);
        self.cursor.set_ids(snapshot.needs.iter().map(id).map(Some).collect());
    }

    pub fn selected<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a NeedRow> {
        snapshot.needs.get(self.cursor.index()?)
    }

    /// At most a third of the page. Without needs, the panel is shown only while it has the focus.
    pub fn height(&self, snapshot: &Snapshot, page: Rect, focused: bool) -> u16 {
        match snapshot.needs.len() {
            0 if !focused => 0,
            count => (count.max(1) + 2).min((page.height / 3).into()) as u16,
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context, focused: bool) {
        let (needs, now) = (&cx.snapshot.needs, cx.now);
        let mut block = theme::panel(format!("Needs you · {}", needs.len()), focused);
        if !focused {
            block = block.border_style(theme::WARN.not_bold());
        }
        let inside = block.inner(area);
        frame.render_widget(block, area);
        match needs.is_empty() {
            true => frame.render_widget(
                Line::styled(" Nothing now. The next one appears here.", theme::DIM),
                inside,
            ),
            false => cx.schedule_redraw(),
        }
        let name_width =
            needs.iter().map(|it| it.session.name.len() + 1).max().unwrap_or(0).min(MAX_NAME_WIDTH);
        let available = usize::from(inside.width).saturating_sub(name_width + 8);
        self.cursor.draw(frame, inside, focused.then_some(theme::SELECTED), |index| {
            let NeedRow { session, need, reason, text, since, .. } = &needs[index];
            let name = text::pad(&format!("@{}", session.name), name_width);
            // When space is short, abbreviate the reason to leave more for the text.
            let reason = match text::width(reason) + text::width(text) + 2 {
                _ if text.is_empty() => text::fit(reason, available),
                needed if needed <= available || available > 3 * reason.len() => {
                    format!("{}: ", text::line(reason))
                }
                _ => format!("{need}: "),
            };
            let text = text::fit(text, available.saturating_sub(text::width(&reason)));
            let (name, reason) =
                (Span::styled(name, theme::BOLD), Span::styled(reason, theme::WARN));
            let age = Span::styled(
                format!(" {:>3}  ", text::duration(now.saturating_sub(*since))),
                theme::DIM,
            );
            Line::from(vec![name, age, reason, text.into()]).into()
        });
    }
}
