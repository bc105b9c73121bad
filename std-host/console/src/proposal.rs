//! A dialog that loads a text of any length, and asks whether to act on it.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use recado_api::{Command, Exchange, Failure, Request, Response, request};
use recado_core::{Kind, Verdict};
use recado_text::secrets::mask;

use crate::forms::Buttons;
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::pages::MessageView;
use crate::{text, theme};

const WIDTH: u16 = 110;

/// Makes the text to show of a command's result.
type Describe = fn(Response) -> Result<String, Failure>;

pub struct Proposal {
    title: String,
    /// What the button that acts says.
    verb: &'static str,
    /// The command that loads the text, until it has been sent.
    load: Option<Command>,
    describe: Describe,
    action: Command,
    describe_outcome: Describe,
    stage: Stage,
    view: MessageView,
    buttons: Buttons,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Loading,
    Asking,
    Acting,
    Done,
}

impl Proposal {
    fn new(
        title: String,
        verb: &'static str,
        load: (Command, Describe),
        action: (Command, Describe),
    ) -> Self {
        Self {
            title,
            verb,
            load: Some(load.0),
            describe: load.1,
            action: action.0,
            describe_outcome: action.1,
            stage: Stage::Loading,
            view: MessageView::default(),
            buttons: Buttons::default(),
        }
    }

    /// Shows what `recado gc` would remove, and then what it has.
    pub fn gc() -> Self {
        let describe: Describe = |response| {
            let report = request::CollectGarbage::decode(response)?;
            Ok([report.describe()]
                .into_iter()
                .chain(report.prune_error)
                .collect::<Vec<_>>()
                .join("\n"))
        };
        let gc = |dry_run| (request::CollectGarbage { dry_run }.into(), describe);
        Self::new("Clean up".into(), "go ahead", gc(true), gc(false))
    }

    /// Shows a delivery, and closes its exchange with this verdict.
    pub fn verdict(exchange: &Exchange, verdict: Verdict) -> Self {
        let delivery: Describe = |response| {
            let messages = request::Show::decode(response)?;
            let was_relayed = |status: &str| matches!(status, "read" | "unread");
            let last = messages
                .iter()
                .rfind(|it| it.kind == Kind::Deliver.as_str() && was_relayed(&it.status));
            Ok(last.map(|it| mask(&it.text).into_owned()).unwrap_or_default())
        };
        let outcome: Describe = |response| {
            let closed = request::Close::decode(response)?;
            let unmerged = match closed.unmerged {
                Some(1..) => " Its commits have not landed; the Review page has them.",
                _ => "",
            };
            Ok(format!("The delivery is {}, and its asker is told.{unmerged}", closed.status))
        };
        let (id, verb) =
            (exchange.id.clone(), if verdict == Verdict::Accepted { "accept" } else { "reject" });
        let mut this = Self::new(
            format!("The delivery of @{}", exchange.worker.name),
            verb,
            (request::Show { id: id.clone() }.into(), delivery),
            (request::Close { id, verdict, note: None }.into(), outcome),
        );
        this.view.add_header("Title", &exchange.title, theme::BOLD);
        this
    }
}

impl Layer for Proposal {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &mut Context) {
        let title = text::fit(&self.title, WIDTH.min(area.width).saturating_sub(4).into());
        let inner = dialog(frame, area, title, WIDTH, area.height);
        let [body, footer] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]));
        self.view.draw(frame, body);
        frame.render_widget(self.view.overflow_note(), footer);
        let buttons: &[_] = match self.stage {
            Stage::Loading | Stage::Acting => &[("esc", "working…")],
            Stage::Asking => &[("y", self.verb), ("n", "no")],
            Stage::Done => &[("esc", "close")],
        };
        self.buttons.draw(frame, footer, buttons);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        match (self.buttons.key(event).as_str(), self.stage) {
            ("y", Stage::Asking) => {
                self.stage = Stage::Acting;
                cx.send(self.action.clone());
            }
            ("n" | "esc" | "q", _) | ("enter", Stage::Done) => cx.close(),
            ("down" | "j", _) => drop(self.view.input("J", event)),
            ("up" | "k", _) => drop(self.view.input("K", event)),
            (key, _) => drop(self.view.input(key, event)),
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let act = (self.stage == Stage::Asking).then_some(hint("y", self.verb));
        act.into_iter().chain([hint("esc", "close"), hint("↑↓ space", "scroll")]).collect()
    }

    fn refresh(&mut self, cx: &mut Context) {
        self.load.take().into_iter().for_each(|command| cx.send(command));
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        let is_loaded = self.stage == Stage::Loading;
        match if is_loaded { self.describe } else { self.describe_outcome }(response) {
            Ok(text) if is_loaded || text.contains('\n') => {
                self.view.set_text(&text);
                self.stage = if is_loaded { Stage::Asking } else { Stage::Done };
            }
            outcome => {
                cx.close();
                match outcome {
                    Ok(text) => cx.show_lasting(text),
                    Err(failure) => cx.show_error(failure.message),
                }
            }
        }
    }
}
