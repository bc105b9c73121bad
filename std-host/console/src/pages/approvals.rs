//! Held, withheld and expired messages. A key decides only the one that has been drawn with its text.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use recado_api::{Approval, Command, Decided, Party, Request, Response, request};
use recado_core::MessageState;

use super::reader::{Reader, SCROLLING};
use super::{explain, panel, split};
use crate::forms::{Buttons, Rows};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer};
use crate::{text, theme};

#[derive(Default)]
pub struct Approvals {
    /// It stays when its message leaves the list, so that no other slides under a key.
    open: Option<Open>,
    rows: Rows,
    buttons: Buttons,
}

struct Open {
    approval: Approval,
    reader: Reader,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    /// Its text has to be asked for.
    Wanted,
    Asked,
    Fetched,
    Drawn,
    /// "Always" lasts, so it takes a second key.
    Confirming,
    /// The operator has spoken, so its leaving is no surprise.
    Deciding,
}

impl Approvals {
    fn position(&self, cx: &Context) -> Option<usize> {
        let open = self.open.as_ref()?;
        cx.snapshot.approvals.iter().position(|it| it.id == open.approval.id)
    }

    fn show(&mut self, approval: &Approval, cx: &mut Context) {
        let mut reader = Reader::default();
        let whereabouts = |party: &Party| format!("{} on {}", address(party), party.machine);
        let route = format!("{} → {}", whereabouts(&approval.from), whereabouts(&approval.to));
        reader.note("From, to", &route, theme::BOLD);
        reader.note("Reason", &approval.reason, theme::WARN);
        reader.note("Flagged", approval.snippet.as_deref().unwrap_or_default(), theme::BAD);
        approval.files.iter().for_each(|file| reader.note("File", file, theme::PLAIN));
        self.open = Some(Open { approval: approval.clone(), reader, progress: Progress::Asked });
        cx.ask(request::Show { id: approval.id.clone() });
    }

    fn decide(&mut self, key: &str, cx: &mut Context) {
        let waits = self.position(cx).is_some();
        let Some(open) = &mut self.open else { return };
        if !waits {
            return cx.fail("Nothing was decided: that message waits no longer.");
        }
        if !matches!(open.progress, Progress::Drawn | Progress::Deciding) {
            return cx.fail("Nothing was decided: its text was not on screen yet.");
        }
        let id = open.approval.id.clone();
        open.progress = if key == "A" { Progress::Confirming } else { Progress::Deciding };
        match key {
            "A" => {}
            "d" => cx.ask(request::Deny { id }),
            _ => cx.ask(request::Approve { id, always: key == "y" }),
        }
    }

    /// Ends the question whether `A` was meant, and says whether it was up.
    fn end_confirming(&mut self) -> bool {
        let open = self.open.as_mut().filter(|open| open.progress == Progress::Confirming);
        open.map(|open| open.progress = Progress::Drawn).is_some()
    }

    fn draw_open(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let waits = self.position(cx).is_some();
        let Some(Open { approval, reader, progress }) = self.open.as_mut().filter(|_| waits) else {
            let inner = panel(frame, area, "Message", false);
            self.buttons = Buttons::default();
            let why = "The message that was here waits no longer: it expired, was withdrawn, or was \
                decided elsewhere. Press ↓ for the next one.";
            return explain(frame, inner, why);
        };
        let (kind, id) = (approval.kind, &approval.id);
        let title =
            format!("{} {kind} {id} · {}", approval.status.as_str(), time_left(approval, cx.now));
        let inner = panel(frame, area, &title, false);
        let [body, foot] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        reader.draw(frame, body);
        if *progress == Progress::Fetched {
            *progress = Progress::Drawn;
        }
        if *progress == Progress::Confirming {
            let yes = format!("approve, and always trust {}", text::line(&route(approval)));
            return self.buttons.draw(frame, foot, &[("y", &yes), ("n", "no")]);
        }
        frame.render_widget(reader.rest(), foot);
        self.buttons.draw(frame, foot, &[("a", "approve"), ("A", "always"), ("d", "deny")]);
    }
}

fn address(party: &Party) -> String {
    format!("{}{}", if party.id.is_some() { "@" } else { "" }, party.name)
}

fn time_left(approval: &Approval, now: u64) -> String {
    let left = |expires: u64| format!("{} left", text::span(expires.saturating_sub(now)));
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
            return explain(frame, inner, why);
        }
        if approvals.iter().any(|it| it.expires.is_some()) {
            cx.tick();
        }
        let [list, detail] = split(area, approvals.len());
        let list = panel(frame, list, &format!("Approvals ({})", approvals.len()), true);
        let routes = approvals.iter().map(|it| text::width(&route(it))).max().unwrap_or(0).min(34);
        let previews = usize::from(list.width).saturating_sub(routes + 22);
        let selected = self.position(cx);
        self.rows.draw(frame, list, approvals.len(), selected, |index| {
            let it = &approvals[index];
            let colour = if it.status == MessageState::Withheld { theme::BAD } else { theme::WARN };
            Line::from(vec![
                Span::styled(text::pad(it.status.as_str(), 9), colour),
                Span::raw(text::pad(&route(it), routes) + "  "),
                Span::styled(text::pad(&it.preview, previews), theme::DIM),
                Span::raw(format!("{:>11}", time_left(it, now))),
            ])
        });
        self.draw_open(frame, detail, cx);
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
            _ if self.open.as_mut().is_some_and(|open| open.reader.input(&key, event)) => {}
            _ => {
                let moved = self.rows.moved(&key, event, selected, approvals.len());
                if let Some(row) = moved.filter(|_| moved != selected) {
                    self.show(&approvals[row], cx);
                }
            }
        }
    }

    fn keys(&self) -> Vec<Hint> {
        vec![
            hint("a", "approve"),
            hint("A", "always"),
            hint("d", "deny"),
            hint("↑↓", "select"),
            hint("pgup pgdn", "scroll"),
            hint("enter", "go to the sender"),
        ]
    }

    fn all_keys(&self) -> Vec<Hint> {
        [&self.keys()[..], SCROLLING].concat()
    }

    fn enter(&mut self) {
        self.open = None;
    }

    fn reveal(&mut self, id: &str, cx: &mut Context) {
        if let Some(approval) = cx.snapshot.approvals.iter().find(|it| it.id == id) {
            self.show(approval, cx);
        }
    }

    fn refresh(&mut self, cx: &mut Context) {
        let approvals = &cx.snapshot.approvals;
        match (&self.open, self.position(cx).map(|row| &approvals[row])) {
            // Past screening, it may be held for another reason.
            (Some(open), Some(now))
                if open.progress == Progress::Wanted || open.approval != *now =>
            {
                self.show(now, cx);
            }
            (Some(open), listed) if listed.is_some() || open.progress != Progress::Deciding => {}
            _ => {
                self.open = None;
                approvals.iter().take(1).for_each(|first| self.show(first, cx));
            }
        }
    }

    fn answered(&mut self, command: &Command, response: Response, cx: &mut Context) {
        let (Command::Show(request::Show { id })
        | Command::Approve(request::Approve { id, .. })
        | Command::Deny(request::Deny { id })) = command
        else {
            return;
        };
        let open = self.open.as_mut().filter(|open| open.approval.id == *id);
        let failure = match command {
            Command::Show(_) => match request::Show::decode(response) {
                Ok(messages) => {
                    if let Some(open) = open.filter(|open| open.progress == Progress::Asked) {
                        // The operator decides on the whole text, so nothing may hide behind a mask.
                        messages
                            .iter()
                            .take(1)
                            .for_each(|it| open.reader.complete(it, |text| text.into()));
                        open.progress = Progress::Fetched;
                    }
                    return;
                }
                Err(failure) => failure,
            },
            // `Deny` has the same result.
            _ => match request::Approve::decode(response) {
                Ok(Decided { reason: Some(why), .. }) => {
                    return cx.say(format!("Past screening, and now held ({why}). Decide again."));
                }
                Ok(Decided { status, .. }) => return cx.say(format!("Message {id} is {status}.")),
                Err(failure) => failure,
            },
        };
        if let Some(open) = open {
            let has_text = !matches!(open.progress, Progress::Wanted | Progress::Asked);
            open.progress = if has_text { Progress::Fetched } else { Progress::Wanted };
        }
        cx.fail(failure.message);
    }
}
