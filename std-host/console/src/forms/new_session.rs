//! The form that starts a session, as `recado run` does.

use std::env;
use std::path::PathBuf;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use recado_api::request::Run;
use recado_api::{Command, LOCAL, Request, Response, Snapshot};

use super::{Buttons, Field, click_in, complaint};
use crate::keys::{Hint, hint};
use crate::layer::{Context, Layer, dialog};
use crate::{text, theme};

const LABELS: [&str; 5] = ["Agent", "Machine", "Folder", "Title", "First prompt"];
const AGENT: usize = 0;
const MACHINE: usize = 1;
const FOLDER: usize = 2;
const TITLE: usize = 3;
const PROMPT: usize = 4;
const LABEL_WIDTH: u16 = 15;

pub struct NewSession {
    /// One for each label. The first two are chosen, not typed.
    fields: [Field; 5],
    focus: usize,
    places: [Rect; 5],
    starting: bool,
    refusal: Option<String>,
    buttons: Buttons,
}

impl NewSession {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut fields: [Field; 5] = Default::default();
        fields[AGENT].set(snapshot.agents.first().map_or("", String::as_str));
        fields[MACHINE].set(LOCAL);
        fields[PROMPT] = Field::lines();
        Self {
            fields,
            focus: AGENT,
            places: Default::default(),
            starting: false,
            refusal: None,
            buttons: Buttons::default(),
        }
    }

    fn is_local(&self) -> bool {
        self.fields[MACHINE].text() == LOCAL
    }

    /// Moves among the choices: by a step, or to the next that begins with a letter.
    fn choose(&mut self, key: &str, snapshot: &Snapshot) {
        let mut choices = choices(self.focus, snapshot);
        let field = &mut self.fields[self.focus];
        if key == "left" {
            choices.reverse();
        }
        let after = choices.iter().position(|it| *it == field.text()).map_or(0, |at| at + 1);
        let steps = matches!(key, "left" | "right" | "space");
        let mut round = choices[after..].iter().chain(&choices[..after]);
        if let Some(next) = round.find(|it| steps || (key.len() == 1 && it.starts_with(key))) {
            field.set(next);
        }
    }

    fn run(&self) -> anyhow::Result<Run> {
        let given =
            |field: usize| Some(self.fields[field].text()).filter(|it| !it.trim().is_empty());
        let mut folder = given(FOLDER).map(|folder| PathBuf::from(folder.trim()));
        // No shell has been at it.
        let in_home = folder.as_ref().and_then(|it| it.strip_prefix("~").ok());
        if let Some((rest, home)) = in_home.zip(env::home_dir()).filter(|_| self.is_local()) {
            folder = Some(home.join(rest));
        }
        let run = Run {
            agent: self.fields[AGENT].text().to_owned(),
            machine: given(MACHINE).map(str::to_owned),
            folder,
            title: given(TITLE).map(|title| title.trim().to_owned()),
            prompt: given(PROMPT).map(str::to_owned),
            ..Run::default()
        };
        run.with_local_context()
    }

    fn start(&mut self, cx: &mut Context) {
        match self.run() {
            Ok(run) => {
                (self.starting, self.refusal) = (true, None);
                cx.ask(run);
            }
            Err(error) => (self.focus, self.refusal) = (FOLDER, Some(format!("{error:#}"))),
        }
    }

    /// What an empty field stands for.
    fn unless_given(&self, field: usize) -> String {
        match field {
            FOLDER if self.is_local() => {
                env::current_dir().unwrap_or_default().display().to_string()
            }
            FOLDER => "a new one on that machine".to_owned(),
            _ => "optional".to_owned(),
        }
    }
}

fn choices(field: usize, snapshot: &Snapshot) -> Vec<&str> {
    match field {
        AGENT => snapshot.agents.iter().map(String::as_str).collect(),
        _ => snapshot.machines.iter().map(|machine| machine.name.as_str()).collect(),
    }
}

fn chosen(choice: &str, choices: &[&str]) -> Line<'static> {
    let place = choices.iter().position(|it| *it == choice).map_or(0, |at| at + 1);
    Line::from(vec![
        Span::styled("‹ ", theme::DIM),
        Span::styled(text::line(choice), theme::BOLD),
        Span::styled(format!(" ›  {place} of {}", choices.len()), theme::DIM),
    ])
}

fn draft_key(label: &str) -> String {
    format!("new session: {label}")
}

impl Layer for NewSession {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let inner = dialog(frame, area, "New session", 76, 16);
        let refusal = complaint(self.refusal.as_deref(), inner.width);
        let [form, remark, buttons] = inner.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(refusal.height() as u16),
            Constraint::Length(1),
        ]));
        let mut heights = [Constraint::Length(1); 5];
        heights[PROMPT] = Constraint::Min(1);
        self.places = form.layout(&Layout::vertical(heights).spacing(u16::from(form.height > 8)));
        let columns = Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]);
        for (index, field) in self.fields.iter().enumerate() {
            let [label, value] = self.places[index].layout(&columns);
            let focused = index == self.focus;
            let (mark, style) = if focused { ('▸', theme::ACCENT) } else { (' ', theme::PLAIN) };
            frame.render_widget(Span::styled(format!("{mark} {}", LABELS[index]), style), label);
            if index < FOLDER {
                frame.render_widget(chosen(field.text(), &choices(index, cx.snapshot)), value);
                continue;
            }
            field.draw(frame, value, focused);
            if field.text().is_empty() {
                let usual = text::fit(&self.unless_given(index), value.width.into());
                frame.render_widget(Span::styled(usual, theme::DIM), value);
            }
        }
        frame.render_widget(refusal, remark);
        let start = if self.starting { "starting…" } else { "start" };
        self.buttons.draw(frame, buttons, &[("enter", start), ("esc", "close")]);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let key = self.buttons.key(event);
        let clicked = self.places.iter().position(|&place| click_in(place, event).is_some());
        self.focus = clicked.unwrap_or(self.focus);
        match key.as_str() {
            "esc" => cx.close(),
            _ if self.starting => {}
            "enter" => self.start(cx),
            _ if self.focus >= FOLDER && self.fields[self.focus].input(event) => {}
            "tab" | "down" => self.focus = (self.focus + 1) % LABELS.len(),
            "backtab" | "up" => self.focus = (self.focus + LABELS.len() - 1) % LABELS.len(),
            _ if self.focus >= FOLDER => {}
            _ => self.choose(if clicked.is_some() { "right" } else { &key }, cx.snapshot),
        }
        for (label, field) in LABELS.iter().zip(&self.fields) {
            cx.drafts().insert(draft_key(label), field.text().to_owned());
        }
    }

    fn keys(&self) -> Vec<Hint> {
        let own = match self.focus {
            AGENT | MACHINE => hint("←→", "choose"),
            PROMPT => hint("alt-enter", "new line"),
            _ => hint("ctrl-u", "clear"),
        };
        vec![hint("tab", "next field"), own, hint("enter", "start"), hint("esc", "close")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        for (label, field) in LABELS.iter().zip(&mut self.fields) {
            if let Some(draft) = cx.drafts().get(&draft_key(label)).filter(|it| *it != field.text())
            {
                field.set(draft);
            }
        }
    }

    fn answered(&mut self, _: &Command, response: Response, cx: &mut Context) {
        match Run::decode(response) {
            Ok(session) => {
                // The next session is likely to want the same agent and place.
                for label in &LABELS[TITLE..] {
                    cx.drafts().remove(&draft_key(label));
                }
                cx.say(format!("Started @{}.", session.name()));
                cx.close();
                cx.select(&session.id);
            }
            Err(failure) => (self.starting, self.refusal) = (false, Some(failure.message)),
        }
    }

    fn is_typing(&self) -> bool {
        true
    }
}
