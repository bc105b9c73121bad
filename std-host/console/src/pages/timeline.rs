//! The timeline, newest first, as it is written.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use recado_api::{Command, Request, Response, TimelineRow, request};
use recado_core::Decision;
use recado_text::secrets::mask;

use super::filters::Filters;
use super::reader::{Reader, SCROLLING};
use super::record::{ROWS, Record};
use super::{explain, panel, split};
use crate::forms::Rows;
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer};
use crate::{text, theme};

#[derive(Default)]
pub struct Timeline {
    record: Record,
    filters: Filters,
    /// The `seq` of the selected row. Unset, the selection follows the newest.
    selected: Option<u64>,
    open: Option<Open>,
    rows: Rows,
}

struct Open {
    title: String,
    /// The message whose whole text has been asked for.
    awaited: Option<String>,
    reader: Reader,
}

impl Timeline {
    fn position(&self) -> usize {
        let rows = &self.record.rows;
        let newer = self.selected.map_or(0, |seq| rows.partition_point(|row| row.seq > seq));
        newer.min(rows.len().saturating_sub(1))
    }

    fn show(&mut self, index: usize, cx: &mut Context) {
        let Some(row) = self.record.rows.get(index) else { return };
        let mut reader = Reader::default();
        reader.note(
            "From, to",
            &format!("{} on {} → {}", row.from, row.machine, row.to),
            theme::BOLD,
        );
        reader.note("Decision", &format!("{} at {}", row.decision, row.time), colour(row));
        reader.note("Reason", row.reason.as_deref().unwrap_or_default(), theme::PLAIN);
        reader.note("Flagged", row.snippet.as_deref().unwrap_or_default(), theme::BAD);
        reader.set_text(&row.text);
        if let Some(id) = row.message_id.clone() {
            cx.ask(request::Show { id });
        }
        let title = format!("{} {}", row.kind, row.message_id.as_deref().unwrap_or_default());
        self.selected = Some(row.seq);
        self.open = Some(Open { title, awaited: row.message_id.clone(), reader });
    }

    fn browse(&mut self, event: &Event, cx: &mut Context) {
        let key = event.as_key_event().map(|key| keys::name(&key)).unwrap_or_default();
        let (position, is_open) = (self.position(), self.open.is_some());
        match key.as_str() {
            "esc" | "enter" if is_open => self.open = None,
            "esc" => cx.close(),
            "enter" => self.show(position, cx),
            _ if self.open.as_mut().is_some_and(|open| open.reader.input(&key, event)) => {}
            _ => match self.rows.moved(&key, event, Some(position), self.record.rows.len()) {
                Some(row) if is_open || self.rows.clicked(event).is_some() => self.show(row, cx),
                Some(row) => self.selected = (row > 0).then(|| self.record.rows[row].seq),
                None => {}
            },
        }
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect) {
        let rows = &self.record.rows;
        let count = match rows.len() {
            ROWS => format!("the latest {ROWS}"),
            count => count.to_string(),
        };
        let inner = panel(frame, area, &format!("Timeline ({count}) · UTC"), true);
        let routes = rows.iter().map(|row| row.from.len() + row.to.len() + 3).max().unwrap_or(0);
        let routes = routes.min(usize::from(inner.width) / 3);
        let selected = self.position();
        self.rows.draw(frame, inner, rows.len(), Some(selected), |index| {
            line(&rows[index], routes, inner.width.into())
        });
        let why = match &self.record.refusal {
            _ if !rows.is_empty() || self.record.is_loading() => return,
            Some(refusal) => refusal,
            None if self.filters.are_set() => "No row matches. Press c to clear the filters.",
            None => "Nothing has been sent yet. Messages appear here as they go.",
        };
        explain(frame, inner, why);
    }
}

fn colour(row: &TimelineRow) -> Style {
    match row.decision.parse() {
        Ok(Decision::Relayed | Decision::Approved) => theme::GOOD,
        Ok(Decision::Held | Decision::Expired) => theme::WARN,
        Ok(Decision::Withheld | Decision::Denied | Decision::Refused) => theme::BAD,
        Err(_) => theme::PLAIN,
    }
}

fn line(row: &TimelineRow, routes: usize, width: usize) -> Line<'static> {
    let (date, clock) = row.time.split_once('T').unwrap_or_default();
    let clock = clock.split('.').next().unwrap_or_default();
    let time = if width >= 110 { format!("{date} {clock} ") } else { format!("{clock} ") };
    let mut line = Line::from(vec![
        Span::styled(text::line(&time), theme::DIM),
        Span::styled(text::pad(&row.decision, 9), colour(row)),
        Span::styled(text::pad(&row.kind, 8), theme::DIM),
        Span::raw(text::pad(&format!("{} → {}", row.from, row.to), routes) + "  "),
    ]);
    let room = width.saturating_sub(line.width());
    line.push_span(match row.decision.parse() {
        Ok(Decision::Withheld)
            if let Some(snippet) = row.snippet.as_ref().filter(|it| !it.is_empty()) =>
        {
            Span::styled(text::fit(snippet, room), theme::BAD)
        }
        Ok(Decision::Refused) => Span::raw(text::fit(
            &format!("({}) {}", row.reason.as_deref().unwrap_or_default(), row.text),
            room,
        )),
        _ => Span::raw(text::fit(&row.text, room)),
    });
    line
}

impl Layer for Timeline {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let [bar, mut list] =
            area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        self.filters.draw_bar(frame, bar);
        if let Some(Open { title, reader, .. }) = &mut self.open {
            let detail;
            [list, detail] = split(list, self.record.rows.len());
            let inner = panel(frame, detail, title.trim_end(), false);
            let [body, foot] =
                inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
            reader.draw(frame, body);
            frame.render_widget(reader.rest(), foot);
        }
        self.draw_list(frame, list);
        self.filters.draw_picker(frame, area, cx);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let was_picking = self.filters.is_picking();
        if self.filters.input(event, cx) {
            self.record = Record::of(self.filters.filter(cx.now));
            (self.selected, self.open) = (None, None);
            self.record.catch_up(cx);
        } else if !was_picking {
            self.browse(event, cx);
        }
    }

    fn keys(&self) -> Vec<Hint> {
        if self.filters.is_picking() {
            return vec![hint("↑↓", "select"), hint("enter", "filter"), hint("esc", "cancel")];
        }
        let mut keys = match self.open {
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

    fn all_keys(&self) -> Vec<Hint> {
        let own = [
            hint("enter", "open a row; close it"),
            hint("g", "follow the newest"),
            hint("s m", "by session, machine"),
            hint("d t /", "by decision, time, text"),
            hint("c", "clear the filters"),
        ];
        [&own, SCROLLING].concat()
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.record.catch_up(cx);
    }

    fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let Command::Show(request::Show { id }) = command else {
            return self.record.answered(command, response, cx);
        };
        let Some(open) = &mut self.open else { return };
        match (open.awaited.take_if(|awaited| awaited == id), request::Show::decode(response)) {
            (Some(_), Ok(messages)) => {
                messages.iter().take(1).for_each(|it| open.reader.complete(it, mask))
            }
            (Some(_), Err(failure)) => cx.fail(failure.message),
            (None, _) => {}
        }
    }

    fn is_typing(&self) -> bool {
        self.filters.is_picking()
    }
}
