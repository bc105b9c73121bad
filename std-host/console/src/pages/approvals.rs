//! The page for held, withheld and expired messages.
//!
//! A key can only decide a message whose full text has already been drawn.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use recado_api::{Approval, Command, Decided, Message, Party, Request, Response, request};
use recado_core::MessageState;

use super::message_view::{MessageView, SCROLL_HINTS};
use super::{draw_empty_state, panel, split};
use crate::forms::{Buttons, ListView};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer};
use crate::{text, theme};

#[derive(Default)]
pub struct Approvals {
    /// The selected message. It stays here after it leaves the list, so that a key meant for it
    /// cannot decide the message that takes its place.
    detail: Option<Detail>,
    rows: ListView,
    buttons: Buttons,
}

struct Detail {
    approval: Approval,
    view: MessageView,
    progress: Progress,
}

/// How far the selected message is on its way from being requested to being decided.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// The request for the text failed, and must be sent again.
    FetchFailed,
    Fetching,
    Fetched,
    Drawn,
    /// "Always" has a lasting effect, so it waits for a second key.
    Confirming,
    /// The operator has decided, so the message is expected to leave the list.
    Deciding,
}

impl Approvals {
    fn position(&self, cx: &Context) -> Option<usize> {
        let detail = self.detail.as_ref()?;
        cx.snapshot.approvals.iter().position(|it| it.id == detail.approval.id)
    }

    fn open_detail(&mut self, approval: &Approval, cx: &mut Context) {
        let mut view = MessageView::default();
        let with_machine = |party: &Party| format!("{} on {}", address(party), party.machine);
        let route = format!("{} → {}", with_machine(&approval.from), with_machine(&approval.to));
        view.add_header("From, to", &route, theme::BOLD);
        view.add_header("Reason", &approval.reason, theme::WARN);
        view.add_header("Suspect", approval.snippet.as_deref().unwrap_or_default(), theme::BAD);
        approval.files.iter().for_each(|file| view.add_header("File", file, theme::PLAIN));
        self.detail =
            Some(Detail { approval: approval.clone(), view, progress: Progress::Fetching });
        cx.send(request::Show { id: approval.id.clone() });
    }

    fn detail_of(&mut self, id: &str) -> Option<&mut Detail> {
        self.detail.as_mut().filter(|detail| detail.approval.id == id)
    }

    fn on_text(&mut self, id: &str, messages: &[Message]) {
        if let Some(detail) =
            self.detail_of(id).filter(|detail| detail.progress == Progress::Fetching)
        {
            if let Some(message) = messages.first() {
                // The operator decides on the whole text, so secrets are not masked.
                detail.view.set_message(message, |text| text.into());
            }
            detail.progress = Progress::Fetched;
        }
    }

    fn decide(&mut self, key: &str, cx: &mut Context) {
        let is_listed = self.position(cx).is_some();
        let Some(detail) = &mut self.detail else { return };
        if !is_listed {
            return cx.show_error("Nothing was decided: that message waits no longer.");
        }
        if !matches!(detail.progress, Progress::Drawn | Progress::Deciding) {
            return cx.show_error("Nothing was decided: its text was not on screen yet.");
        }
        let id = detail.approval.id.clone();
        detail.progress = if key == "A" { Progress::Confirming } else { Progress::Deciding };
        match key {
            "A" => {}
            "d" => cx.send(request::Deny { id, reason: None }),
            _ => cx.send(request::Approve { id, always: key == "y" }),
        }
    }

    /// Dismisses the prompt that confirms "always", and returns whether it was showing.
    fn end_confirming(&mut self) -> bool {
        let detail = self.detail.as_mut().filter(|detail| detail.progress == Progress::Confirming);
        detail.map(|detail| detail.progress = Progress::Drawn).is_some()
    }

    fn draw_detail(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let is_listed = self.position(cx).is_some();
        let Some(Detail { approval, view, progress }) = self.detail.as_mut().filter(|_| is_listed)
        else {
            let inner = panel(frame, area, "Message", false);
            self.buttons = Buttons::default();
            let why = "The message that was here waits no longer: it expired, was withdrawn, or was \
                decided elsewhere. Press ↓ for the next one.";
            return draw_empty_state(frame, inner, why);
        };
        let (kind, id) = (approval.kind, &approval.id);
        let title =
            format!("{} {kind} {id} · {}", approval.status.as_str(), time_left(approval, cx.now));
        let inner = panel(frame, area, &title, false);
        let [body, footer] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        view.draw(frame, body);
        if *progress == Progress::Fetched {
            *progress = Progress::Drawn;
        }
        if *progress == Progress::Confirming {
            let yes = format!("approve, and always trust {}", text::line(&route(approval)));
            return self.buttons.draw(frame, footer, &[("y", &yes), ("n", "no")]);
        }
        frame.render_widget(view.overflow_note(), footer);
        self.buttons.draw(frame, footer, &[("a", "approve"), ("A", "always"), ("d", "deny")]);
    }
}

fn describe(id: &str, Decided { status, reason, .. }: Decided) -> String {
    match reason {
        Some(why) => format!("Past screening, and now held ({why}). Decide again."),
        None => format!("Message {id} is {status}."),
    }
}

fn address(party: &Party) -> String {
    format!("{}{}", if party.id.is_some() { "@" } else { "" }, party.name)
}

fn time_left(approval: &Approval, now: u64) -> String {
    let left = |expires: u64| format!("{} left", text::duration(expires.saturating_sub(now)));
    let none = if approval.status == MessageState::Expired { "expired" } else { "no expiry" };
    approval.expires.map_or_else(|| none.to_owned(), left)
}

fn route(approval: &Approval) -> String {
    format!("{} → {}", address(&approval.from), address(&approval.to))
}

impl Layer for Approvals {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let (approvals, now) = (&cx.snapshot.approvals, cx.now);
        if approvals.is_empty() {
            self.buttons = Buttons::default();
            let inner = panel(frame, area, "Approvals", true);
            let why = "No message waits for you. One that is held, or that screening withholds, \
                appears here.";
            return draw_empty_state(frame, inner, why);
        }
        if approvals.iter().any(|it| it.expires.is_some()) {
            cx.schedule_redraw();
        }
        let [list, detail_area] = split(area, approvals.len());
        let list = panel(frame, list, &format!("Approvals ({})", approvals.len()), true);
        let route_width =
            approvals.iter().map(|it| text::width(&route(it))).max().unwrap_or(0).min(34);
        let preview_width = usize::from(list.width).saturating_sub(route_width + 22);
        let selected = self.position(cx);
        self.rows.draw(frame, list, approvals.len(), selected, |index| {
            let it = &approvals[index];
            let colour = if it.status == MessageState::Withheld { theme::BAD } else { theme::WARN };
            Line::from(vec![
                Span::styled(text::pad(it.status.as_str(), 9), colour),
                Span::raw(text::pad(&route(it), route_width) + "  "),
                Span::styled(text::pad(&it.preview, preview_width), theme::DIM),
                Span::raw(format!("{:>11}", time_left(it, now))),
            ])
        });
        self.draw_detail(frame, detail_area, cx);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let (key, approvals) = (self.buttons.key(event), &cx.snapshot.approvals);
        let selected = self.position(cx);
        let was_confirming = !key.is_empty() && self.end_confirming();
        match key.as_str() {
            "y" if was_confirming => self.decide(&key, cx),
            _ if was_confirming => {}
            "esc" => cx.close(),
            "a" | "A" | "d" => self.decide(&key, cx),
            "enter" => {
                if let Some(sender) = selected.and_then(|row| approvals[row].from.id.as_ref()) {
                    cx.select(sender);
                }
            }
            _ if self.detail.as_mut().is_some_and(|detail| detail.view.input(&key, event)) => {}
            _ => {
                let next = self.rows.next_selection(&key, event, selected, approvals.len());
                if let Some(row) = next.filter(|_| next != selected) {
                    self.open_detail(&approvals[row], cx);
                }
            }
        }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![
            hint("a", "approve"),
            hint("A", "always"),
            hint("d", "deny"),
            hint("↑↓", "select"),
            hint("pgup pgdn", "scroll"),
            hint("enter", "go to the sender"),
        ]
    }

    fn help_hints(&self) -> Vec<Hint> {
        [&self.hints()[..], SCROLL_HINTS].concat()
    }

    fn on_show(&mut self) {
        self.detail = None;
    }

    fn reveal(&mut self, id: &str, cx: &mut Context) {
        if let Some(approval) = cx.snapshot.approvals.iter().find(|it| it.id == id) {
            self.open_detail(approval, cx);
        }
    }

    fn refresh(&mut self, cx: &mut Context) {
        let approvals = &cx.snapshot.approvals;
        match (&self.detail, self.position(cx).map(|row| &approvals[row])) {
            // Reload a message that has changed: once past screening, it may be held for another
            // reason.
            (Some(detail), Some(now))
                if detail.progress == Progress::FetchFailed || detail.approval != *now =>
            {
                self.open_detail(now, cx);
            }
            (Some(detail), listed) if listed.is_some() || detail.progress != Progress::Deciding => {
            }
            _ => {
                self.detail = None;
                approvals.iter().take(1).for_each(|first| self.open_detail(first, cx));
            }
        }
    }

    fn on_response(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let (id, result) = match command {
            Command::Show(request::Show { id }) => {
                (id, request::Show::decode(response).map(|messages| self.on_text(id, &messages)))
            }
            Command::Approve(request::Approve { id, .. }) => {
                (id, request::Approve::decode(response).map(|it| cx.show_success(describe(id, it))))
            }
            Command::Deny(request::Deny { id, .. }) => {
                (id, request::Deny::decode(response).map(|it| cx.show_success(describe(id, it))))
            }
            _ => return,
        };
        let Err(failure) = result else { return };
        if let Some(detail) = self.detail_of(id) {
            let has_text = !matches!(detail.progress, Progress::FetchFailed | Progress::Fetching);
            detail.progress = if has_text { Progress::Fetched } else { Progress::FetchFailed };
        }
        cx.show_error(failure.message);
    }
}
