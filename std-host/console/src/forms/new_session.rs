//! The form that starts a session, as `recado run` does.

use std::env;
use std::path::PathBuf;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use recado_api::request::Run;
use recado_api::{Command, LOCAL, Request, Response, Snapshot};

use super::{Buttons, TextField, clicked_row, error_text};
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

pub struct NewSessionForm {
    /// One field for each label. The agent and the machine are chosen from a list instead of typed.
    fields: [TextField; 5],
    focus: usize,
    areas: [Rect; 5],
    starting: bool,
    error: Option<String>,
    buttons: Buttons,
}

impl NewSessionForm {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut fields: [TextField; 5] = Default::default();
        fields[AGENT].set(snapshot.agents.first().map_or("", String::as_str));
        fields[MACHINE].set(LOCAL);
        fields[PROMPT] = TextField::multiline();
        Self {
            fields,
            focus: AGENT,
            areas: Default::default(),
            starting: false,
            error: None,
            buttons: Buttons::default(),
        }
    }

    fn is_local(&self) -> bool {
        self.fields[MACHINE].text() == LOCAL
    }

    /// Changes the focused choice. Left, Right and Space step through the list, and a letter
    /// jumps to the next choice that begins with it.
    fn choose(&mut self, key: &str, snapshot: &Snapshot) {
        let mut choices = choices(self.focus, snapshot);
        let field = &mut self.fields[self.focus];
        if key == "left" {
            choices.reverse();
        }
        let after = choices.iter().position(|it| *it == field.text()).map_or(0, |at| at + 1);
        let steps = matches!(key, "left" | "right" | "space");
        let mut rotated = choices[after..].iter().chain(&choices[..after]);
        if let Some(next) = rotated.find(|it| steps || (key.len() == 1 && it.starts_with(key))) {
            field.set(next);
        }
    }

    fn build_request(&self) -> anyhow::Result<Run> {
        let non_blank =
            |field: usize| Some(self.fields[field].text()).filter(|it| !it.trim().is_empty());
        let mut folder = non_blank(FOLDER).map(|folder| PathBuf::from(folder.trim()));
        // Expand `~` here, because the path has not been through a shell.
        let in_home = folder.as_ref().and_then(|it| it.strip_prefix("~").ok());
        if let Some((rest, home)) = in_home.zip(env::home_dir()).filter(|_| self.is_local()) {
            folder = Some(home.join(rest));
        }
        let run = Run {
            agent: self.fields[AGENT].text().to_owned(),
            machine: non_blank(MACHINE).map(str::to_owned),
            folder,
            title: non_blank(TITLE).map(|title| title.trim().to_owned()),
            prompt: non_blank(PROMPT).map(str::to_owned),
            ..Run::default()
        };
        run.with_local_context()
    }

    fn start(&mut self, cx: &mut Context) {
        match self.build_request() {
            Ok(run) => {
                (self.starting, self.error) = (true, None);
                cx.send(run);
            }
            Err(error) => (self.focus, self.error) = (FOLDER, Some(format!("{error:#}"))),
        }
    }

    /// The text shown in an empty field, which describes its default.
    fn placeholder(&self, field: usize) -> String {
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

fn choice_line(choice: &str, choices: &[&str]) -> Line<'static> {
    let position = choices.iter().position(|it| *it == choice).map_or(0, |at| at + 1);
    Line::from(vec![
        Span::styled("‹ ", theme::DIM),
        Span::styled(text::line(choice), theme::BOLD),
        Span::styled(format!(" ›  {position} of {}", choices.len()), theme::DIM),
    ])
}

fn draft_key(label: &str) -> String {
    format!("new session: {label}")
}

impl Layer for NewSessionForm {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let inner = dialog(frame, area, "New session", 76, 16);
        let error = error_text(self.error.as_deref(), inner.width);
        let [form, error_area, buttons] = inner.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(error.height() as u16),
            Constraint::Length(1),
        ]));
        let mut heights = [Constraint::Length(1); 5];
        heights[PROMPT] = Constraint::Min(1);
        self.areas = form.layout(&Layout::vertical(heights).spacing(u16::from(form.height > 8)));
        let columns = Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]);
        for (index, field) in self.fields.iter().enumerate() {
            let [label, value] = self.areas[index].layout(&columns);
            let focused = index == self.focus;
            let (mark, style) = if focused { ('▸', theme::ACCENT) } else { (' ', theme::PLAIN) };
            frame.render_widget(Span::styled(format!("{mark} {}", LABELS[index]), style), label);
            if index < FOLDER {
                frame.render_widget(choice_line(field.text(), &choices(index, cx.snapshot)), value);
                continue;
            }
            field.draw(frame, value, focused);
            if field.text().is_empty() {
                let placeholder = text::fit(&self.placeholder(index), value.width.into());
                frame.render_widget(Span::styled(placeholder, theme::DIM), value);
            }
        }
        frame.render_widget(error, error_area);
        let start = if self.starting { "starting…" } else { "start" };
        self.buttons.draw(frame, buttons, &[("enter", start), ("esc", "close")]);
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let key = self.buttons.key(event);
        let clicked = self.areas.iter().position(|&area| clicked_row(area, event).is_some());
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

    fn hints(&self) -> Vec<Hint> {
        let field_hint = match self.focus {
            AGENT | MACHINE => hint("←→", "choose"),
            PROMPT => hint("alt-enter", "new line"),
            _ => hint("ctrl-u", "clear"),
        };
        vec![hint("tab", "next field"), field_hint, hint("enter", "start"), hint("esc", "close")]
    }

    fn refresh(&mut self, cx: &mut Context) {
        for (label, field) in LABELS.iter().zip(&mut self.fields) {
            if let Some(draft) = cx.drafts().get(&draft_key(label)).filter(|it| *it != field.text())
            {
                field.set(draft);
            }
        }
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        match Run::decode(response) {
            Ok(session) => {
                // The agent, machine and folder stay as drafts, because the next session is likely
                // to use them too.
                for label in &LABELS[TITLE..] {
                    cx.drafts().remove(&draft_key(label));
                }
                cx.show_success(format!("Started @{}.", session.name()));
                cx.close();
                cx.select(&session.id);
            }
            Err(failure) => (self.starting, self.error) = (false, Some(failure.message)),
        }
    }

    fn is_taking_text(&self) -> bool {
        true
    }
}
