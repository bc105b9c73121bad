//! The panel of the selected session's exchanges, where the operator can answer a question on the
//! asker's behalf.

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Clear;
use recado_api::{Counts, Exchange, LineCounts, Party, Response, Session, Snapshot, request};
use recado_core::LandingStatus;

use super::cursor::Cursor;
use super::detail::Subject;
use crate::forms::TextField;
use crate::keys::{self, Hint, hint};
use crate::layer::Context;
use crate::{text, theme};

pub const ANSWER_HINTS: &[Hint] =
    &[hint("enter", "send the answer"), hint("esc", "keep as a draft")];
/// The most lines of a question that the selected row shows.
const QUESTION_LINES: usize = 4;
/// The width of those lines in the smallest terminal.
const NARROWEST_QUESTION: usize = 30;
const PROMPT: &str = "  Answer: ";

#[derive(Default)]
pub struct Delegations {
    pub cursor: Cursor,
    pub folded: bool,
    /// The area that the panel's title was last drawn in.
    pub header: Rect,
    session: Option<String>,
    /// Indices into the snapshot's exchanges.
    rows: Vec<usize>,
    answer: Option<Answer>,
    /// Unsent answers, by the id of their question.
    drafts: HashMap<String, String>,
}

/// An answer that is being written. Its field stays open even if the question closes, because the
/// rest of the typed sentence would otherwise be taken for commands.
struct Answer {
    question: String,
    field: TextField,
    sent: bool,
}

impl Delegations {
    pub fn set_session(&mut self, session: Option<&Session>, cx: &Context) {
        let (id, exchanges) = (session.map(|it| it.id.clone()), &cx.snapshot.exchanges);
        if id != self.session && self.answer.is_none() {
            (self.session, self.cursor) = (id, Cursor::default());
        }
        let involves_session =
            |it: &Exchange| [&it.asker.id, &it.worker.id].contains(&&self.session);
        let rows = (0..exchanges.len())
            .filter(|&it| self.session.is_some() && involves_session(&exchanges[it]));
        self.rows = rows.collect();
        self.cursor.set_ids(self.rows.iter().map(|&it| Some(exchanges[it].id.clone())).collect());
        if !self.has_rows() {
            self.stash_answer();
        }
    }

    pub fn has_rows(&self) -> bool {
        !self.folded && !self.rows.is_empty()
    }

    pub fn selected<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Exchange> {
        snapshot.exchanges.get(self.rows[self.cursor.index()?])
    }

    pub fn exchanges<'a>(&self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Exchange> {
        self.rows.iter().map(|&index| &snapshot.exchanges[index])
    }

    /// The party to an exchange that is not the selected session.
    pub fn other_party<'a>(&self, exchange: &'a Exchange) -> &'a Party {
        if exchange.asker.id == self.session { &exchange.worker } else { &exchange.asker }
    }

    pub fn is_answering(&self) -> bool {
        self.answer.is_some()
    }

    pub fn begin_answer(&mut self, exchange: &str, question: &str) {
        if self.cursor.select(exchange) {
            let mut field = TextField::default();
            field.set(self.drafts.get(question).map_or("", String::as_str));
            self.answer = Some(Answer { question: question.to_owned(), field, sent: false });
            self.folded = false;
        }
    }

    fn stash_answer(&mut self) {
        if let Some(Answer { question, field, .. }) = self.answer.take() {
            self.drafts.insert(question, field.text().to_owned());
        }
    }

    pub fn edit_answer(&mut self, input: &Event, cx: &mut Context) {
        let Some(Answer { question, field, sent }) = &mut self.answer else { return };
        match keys::pressed(input).as_str() {
            "esc" => self.stash_answer(),
            _ if *sent => {}
            "enter" if field.text().trim().is_empty() => {}
            "enter" => {
                *sent = true;
                cx.send(request::Answer { ask: question.clone(), text: field.text().to_owned() });
            }
            _ => drop(field.input(input)),
        }
    }

    pub fn on_response(&mut self, question: &str, response: Response, cx: &mut Context) {
        match response {
            Ok(_) => {
                self.answer.take_if(|answer| answer.question == question);
                self.drafts.remove(question);
                cx.show_success("Answered. The asker is told that you did.");
            }
            Err(failure) => {
                let answer = self.answer.iter_mut().filter(|answer| answer.question == question);
                answer.for_each(|answer| answer.sent = false);
                cx.show_error(failure.message);
            }
        }
    }

    /// The height that the rows need, up to a share of `area`. The share is larger with the focus.
    pub fn height(&self, snapshot: &Snapshot, area: Rect, focused: bool) -> u16 {
        if !self.has_rows() {
            return u16::from(!self.rows.is_empty());
        }
        let max_height = if focused { (area.height * 2 / 3).max(7) } else { area.height * 2 / 5 };
        let rows = (0..self.rows.len()).take(max_height.into());
        let needed: usize = rows.map(|it| self.row(it, snapshot, area, focused).height()).sum();
        match (needed as u16 + 2).min(max_height) {
            // Take the whole area if the panel above would be left with nothing but its border.
            height if height + 3 > area.height => area.height,
            height => height.max(3),
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, snapshot: &Snapshot, focused: bool) {
        self.header = Rect { height: area.height.min(1), ..area };
        let title = self.title(snapshot, usize::from(area.width).saturating_sub(4));
        let block = theme::panel(&title, focused);
        let inside = block.inner(area);
        if self.folded {
            frame.render_widget(Line::styled(format!("  {title}"), theme::BOLD), area);
        } else {
            frame.render_widget(block, area);
        }
        let mut cursor = std::mem::take(&mut self.cursor);
        let selected = cursor.index().filter(|_| focused);
        cursor.draw(frame, inside, focused.then_some(theme::SELECTED), |index| {
            self.lines(&snapshot.exchanges[self.rows[index]], area, selected == Some(index))
        });
        self.cursor = cursor;
        if let Some(row) = self.cursor.selected_area() {
            // The field covers the row's last visible line, even if the row was cut off.
            self.draw_answer(frame, Rect { y: row.bottom() - 1, height: 1, ..row });
        }
    }

    /// Draws the field of the answer that is being written, if there is one.
    pub fn draw_answer(&mut self, frame: &mut Frame, line: Rect) {
        let Some(answer) = &mut self.answer else { return };
        let prompt =
            Line::styled(text::pad(&format!(" {PROMPT}"), line.width.into()), theme::ACCENT);
        frame.render_widget(Clear, line);
        let indent = PROMPT.len() as u16 + 1;
        frame.render_widget(prompt, Rect { width: indent, ..line });
        let field = Rect { x: line.x + indent, width: line.width - indent - 1, ..line };
        answer.field.draw(frame, field, !answer.sent);
    }

    /// The question that is being answered, if its row could cut it off.
    pub fn long_question(&self, snapshot: &Snapshot) -> Option<Subject> {
        let (exchange, id) = (self.selected(snapshot)?, &self.answer.as_ref()?.question);
        let question = exchange.questions.iter().find(|it| it.id == *id)?;
        let is_long = text::wrap(&question.text, NARROWEST_QUESTION).len() > QUESTION_LINES;
        is_long.then(|| Subject::of_question(id, &exchange.worker.name))
    }

    fn title(&self, snapshot: &Snapshot, available: usize) -> String {
        let Counts { open, questions, deliveries } = Counts::of(self.exchanges(snapshot));
        let mark = if self.folded { "▸" } else { "▾" };
        let title = |question: [&str; 2], delivery: [&str; 2]| {
            let counts = [(questions, question), (deliveries, delivery)].into_iter();
            let counts = counts.filter(|&(count, _)| count > 0);
            let counts =
                counts.map(|(count, label)| format!(" · {count}{}", label[usize::from(count > 1)]));
            format!("{mark} Delegations · {open} open{}", counts.collect::<String>())
        };
        let long = title([" question", " questions"], [" delivery", " deliveries"]);
        let short = || title([" ask", " asks"], [" done"; 2]);
        if text::width(&long) <= available { long } else { text::fit(&short(), available) }
    }

    fn row(&self, index: usize, snapshot: &Snapshot, panel: Rect, focused: bool) -> Text<'static> {
        let selected = focused && self.cursor.index() == Some(index);
        self.lines(&snapshot.exchanges[self.rows[index]], panel, selected)
    }

    fn lines(&self, exchange: &Exchange, panel: Rect, selected: bool) -> Text<'static> {
        let available = usize::from(panel.width).saturating_sub(4);
        let mut lines = Text::from(self.heading(exchange, available));
        let available = available.saturating_sub(2);
        let answering = self.answer.as_ref().filter(|_| selected);
        let mut questions = exchange.questions.iter();
        match questions.find(|it| answering.is_none_or(|answer| answer.question == it.id)) {
            Some(question) => {
                let shown = if selected { QUESTION_LINES } else { 1 };
                let wrapped = text::wrap_within(&question.text, available.saturating_sub(2), shown);
                lines.extend(wrapped.into_iter().enumerate().map(|(index, line)| {
                    let prefix = if index == 0 { "  ? " } else { "    " };
                    Line::from(vec![Span::styled(prefix, theme::WARN), line.into()])
                }));
                let draft = self.drafts.get(&question.id).filter(|draft| !draft.is_empty());
                let field = match exchange.host.as_ref().filter(|_| exchange.read_only) {
                    Some(host) => format!("  It can be answered only on {host}."),
                    None => format!("{PROMPT}{}", draft.map_or("press a", String::as_str)),
                };
                lines.push_line(Line::styled(text::fit(&field, available), theme::DIM));
            }
            None if answering.is_some() => {
                let label = "  The question is no longer open.";
                lines.extend([Line::styled(label, theme::WARN), Line::default()]);
            }
            None if exchange.last == exchange.title && !selected => {}
            None => lines.push_line(Line::styled(
                format!("  {}", text::fit(&exchange.last, available)),
                theme::DIM,
            )),
        }
        // Show the branch on its own line if it did not fit in the heading.
        let branch = exchange.branch.as_ref().filter(|_| selected && answering.is_none());
        if let Some(branch) = branch.filter(|it| !lines.lines[0].to_string().contains(*it)) {
            lines.push_line(Line::styled(
                format!("  ⎇ {}", text::fit(branch, available.saturating_sub(2))),
                theme::DIM,
            ));
        }
        lines
    }

    fn heading(&self, exchange: &Exchange, available: usize) -> Line<'static> {
        let Exchange { asker, worker, status, .. } = exchange;
        let other = self.other_party(exchange);
        let arrow = if asker.id == self.session { "→" } else { "←" };
        let name = text::fit(&format!("{arrow} @{}", other.name), available / 2);
        let mut heading = Line::from(Span::styled(name, theme::BOLD));
        if exchange.request {
            heading.push_span(Span::styled(" request", theme::ACCENT));
        }
        heading.push_span(match exchange.landed {
            true => Span::styled(" landed", theme::landing(LandingStatus::Landed)),
            false => Span::styled(format!(" {status}"), theme::status(*status)),
        });
        if let Some(size) = exchange.changed.filter(|it| it.files > 0) {
            heading.push_span(Span::styled(format!(" {}", LineCounts(size)), theme::DIM));
        }
        if exchange.read_only {
            heading.push_span(Span::styled(" read-only", theme::DIM));
        } else if asker.machine != worker.machine && !other.name.contains('@') {
            // The name of another host's session already includes its location.
            let place = text::fit(&other.machine, 16);
            heading.push_span(Span::styled(format!(" [{place}]"), theme::DIM));
        }
        let available = available.saturating_sub(heading.width());
        let title = format!(" {}", text::line(&exchange.title));
        let branch = exchange.branch.as_ref().map(|it| format!(" ⎇ {}", text::line(it)));
        let branch = branch.filter(|it| text::width(it) + text::width(&title).min(24) <= available);
        let branch = branch.unwrap_or_default();
        heading.push_span(text::pad(&title, available - text::width(&branch)));
        heading.push_span(Span::styled(branch, theme::DIM));
        heading
    }
}
