//! The timeline page, which lists rows newest first and updates as they are written.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use recado_api::{Command, Request, Response, TimelineRow, local_time, request};
use recado_core::Decision;
use recado_text::secrets::mask;

use super::filters::Filters;
use super::message_view::{MessageView, SCROLL_HINTS};
use super::timeline_buffer::{MAX_ROWS, TimelineBuffer};
use super::{draw_empty_state, panel, split};
use crate::forms::ListView;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer};
use crate::{text, theme};

#[derive(Default)]
pub struct Timeline {
    buffer: TimelineBuffer,
    filters: Filters,
    /// The `seq` of the selected row. With `None`, the selection follows the newest row.
    selected: Option<u64>,
    detail: Option<Detail>,
    rows: ListView,
}

struct Detail {
    title: String,
    /// The id of the message whose full text has been requested.
    pending_id: Option<String>,
    view: MessageView,
}

impl Timeline {
    fn position(&self) -> usize {
        let rows = &self.buffer.rows;
        let newer = self.selected.map_or(0, |seq| rows.partition_point(|row| row.seq > seq));
        newer.min(rows.len().saturating_sub(1))
    }

    fn open_detail(&mut self, index: usize, cx: &mut Context) {
        let Some(row) = self.buffer.rows.get(index) else { return };
        let mut view = MessageView::default();
        view.add_header(
            "From, to",
            &format!("{} on {} → {}", row.from, row.machine, row.to),
            theme::BOLD,
        );
        view.add_header(
            "Decision",
            &format!("{} at {}", row.decision, local_time(&row.time, "%F %T%.3f %Z")),
            colour(row),
        );
        view.add_header("Reason", row.reason.as_deref().unwrap_or_default(), theme::PLAIN);
        view.add_header("Suspect", row.snippet.as_deref().unwrap_or_default(), theme::BAD);
        view.set_text(&row.text);
        if let Some(id) = row.message_id.clone() {
            cx.send(request::Show { id });
        }
        let title = format!("{} {}", row.kind, row.message_id.as_deref().unwrap_or_default());
        self.selected = Some(row.seq);
        self.detail = Some(Detail { title, pending_id: row.message_id.clone(), view });
    }

    fn browse(&mut self, event: &Event, cx: &mut Context) {
        let key = keys::pressed(event);
        let (position, is_open) = (self.position(), self.detail.is_some());
        match key.as_str() {
            "esc" | "enter" if is_open => self.detail = None,
            "esc" => cx.close(),
            "enter" => self.open_detail(position, cx),
            _ if self.detail.as_mut().is_some_and(|detail| detail.view.input(&key, event)) => {}
            _ => {
                match self.rows.next_selection(&key, event, Some(position), self.buffer.rows.len())
                {
                    Some(row) if is_open || self.rows.clicked(event).is_some() => {
                        self.open_detail(row, cx)
                    }
                    Some(row) => self.selected = (row > 0).then(|| self.buffer.rows[row].seq),
                    None => {}
                }
            }
        }
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect) {
        let rows = &self.buffer.rows;
        let count = match rows.len() {
            MAX_ROWS => format!("the latest {MAX_ROWS}"),
            count => count.to_string(),
        };
        let inner = panel(frame, area, &format!("Timeline ({count})"), true);
        let route_width =
            rows.iter().map(|row| row.from.len() + row.to.len() + 3).max().unwrap_or(0);
        let route_width = route_width.min(usize::from(inner.width) / 3);
        let selected = self.position();
        self.rows.draw(frame, inner, rows.len(), Some(selected), |index| {
            line(&rows[index], route_width, inner.width.into())
        });
        let why = match &self.buffer.error {
            _ if !rows.is_empty() || self.buffer.is_loading() => return,
            Some(error) => error,
            None if self.filters.are_set() => "No row matches. Press c to clear the filters.",
            None => "Nothing has been sent yet. Messages appear here as they go.",
        };
        draw_empty_state(frame, inner, why);
    }
}

fn colour(row: &TimelineRow) -> Style {
    match row.decision.parse() {
        Ok(Decision::Relayed | Decision::Approved | Decision::Landed) => theme::GOOD,
        Ok(Decision::Held | Decision::Expired) => theme::WARN,
        Ok(Decision::Withheld | Decision::Denied | Decision::Refused | Decision::Failed) => {
            theme::BAD
        }
        Err(_) => theme::PLAIN,
    }
}

fn line(row: &TimelineRow, route_width: usize, width: usize) -> Line<'static> {
    let time = local_time(&row.time, if width >= 110 { "%F %T " } else { "%T " });
    let mut line = Line::from(vec![
        Span::styled(text::line(&time), theme::DIM),
        Span::styled(text::pad(&row.decision, 9), colour(row)),
        Span::styled(text::pad(&row.kind, 8), theme::DIM),
        Span::raw(text::pad(&format!("{} → {}", row.from, row.to), route_width) + "  "),
    ]);
    let available = width.saturating_sub(line.width());
    line.push_span(match row.decision.parse() {
        Ok(Decision::Withheld)
            if let Some(snippet) = row.snippet.as_ref().filter(|it| !it.is_empty()) =>
        {
            Span::styled(text::fit(snippet, available), theme::BAD)
        }
        Ok(Decision::Refused) => Span::raw(text::fit(
            &format!("({}) {}", row.reason.as_deref().unwrap_or_default(), row.text),
            available,
        )),
        _ => Span::raw(text::fit(&row.text, available)),
    });
    line
}

impl Layer for Timeline {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let [bar, mut list] =
            area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        self.filters.draw_bar(frame, bar);
        if let Some(Detail { title, view, .. }) = &mut self.detail {
            let detail_area;
            [list, detail_area] = split(list, self.buffer.rows.len());
            let inner = panel(frame, detail_area, title.trim_end(), false);
            let [body, footer] =
                inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
            view.draw(frame, body);
            frame.render_widget(view.overflow_note(), footer);
        }
        self.draw_list(frame, list);
        self.filters.draw_picker(frame, area, cx);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let was_picking = self.filters.is_picking();
        if self.filters.input(event, cx) {
            self.buffer = TimelineBuffer::new(self.filters.to_request(cx.now));
            (self.selected, self.detail) = (None, None);
            self.buffer.fetch_newer(cx);
        } else if !was_picking {
            self.browse(event, cx);
        }
    }

    fn hints(&self) -> Vec<Hint> {
        if self.filters.is_picking() {
            return vec![hint("↑↓", "select"), hint("enter", "filter"), hint("esc", "cancel")];
        }
        let mut keys = match self.detail {
            Some(_) => vec![hint("esc", "close"), hint("pgup pgdn", "scroll")],
            None => vec![hint("enter", "open"), hint("g", "follow the newest")],
        };
        keys.extend([
            hint("↑↓", "select"),
            hint("s m d t /", "filter"),
            hint("c", "clear filters"),
        ]);
        keys
    }

    fn help_hints(&self) -> Vec<Hint> {
        let own_hints = [
            hint("enter", "open a row; close it"),
            hint("g", "follow the newest"),
            hint("s m", "by session, machine"),
            hint("d t /", "by decision, time, text"),
            hint("c", "clear the filters"),
        ];
        [&own_hints, SCROLL_HINTS].concat()
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.buffer.fetch_newer(cx);
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let Command::Show(request::Show { id }) = command else {
            return self.buffer.on_response(command, response, cx);
        };
        let Some(detail) = &mut self.detail else { return };
        if detail.pending_id.take_if(|pending_id| pending_id == id).is_none() {
            return;
        }
        match request::Show::decode(response).as_deref() {
            Ok([message, ..]) => detail.view.set_message(message, mask),
            Ok([]) => {}
            Err(failure) => cx.show_error(&failure.message),
        }
    }

    fn is_taking_text(&self) -> bool {
        self.filters.is_picking()
    }
}
