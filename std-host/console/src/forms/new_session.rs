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

const LABELS: [&str; 10] = [
    "Agent",
    "Machine",
    "Folder",
    "Title",
    "First prompt",
    "Name",
    "Worktree",
    "Model",
    "Effort",
    "Mode",
];
const AGENT: usize = 0;
const MACHINE: usize = 1;
const FOLDER: usize = 2;
const TITLE: usize = 3;
const PROMPT: usize = 4;
const NAME: usize = 5;
const WORKTREE: usize = 6;
const MODEL: usize = 7;
const EFFORT: usize = 8;
const MODE: usize = 9;
/// The fields that are chosen from a list instead of typed.
const CHOSEN: [usize; 4] = [AGENT, MACHINE, WORKTREE, MODE];
/// The first choice of mode, which passes none to the agent.
const OWN_MODE: &str = "as its settings say";
const LABEL_WIDTH: u16 = 15;

pub struct NewSessionForm {
    /// One field for each label.
    fields: [TextField; LABELS.len()],
    focus: usize,
    areas: [Rect; LABELS.len()],
    starting: bool,
    error: Option<String>,
    buttons: Buttons,
}

impl NewSessionForm {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut fields: [TextField; LABELS.len()] = Default::default();
        fields[AGENT].set(snapshot.agents.first().map_or("", String::as_str));
        fields[MACHINE].set(LOCAL);
        fields[WORKTREE].set("no");
        fields[MODE].set(OWN_MODE);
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
        let mut choices = self.choices(self.focus, snapshot);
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
        if !self.choices(MODE, snapshot).contains(&self.fields[MODE].text()) {
            self.fields[MODE].set(OWN_MODE);
        }
    }

    fn build_request(&self) -> anyhow::Result<Run> {
        let non_blank =
            |field: usize| Some(self.fields[field].text()).filter(|it| !it.trim().is_empty());
        let trimmed = |field| non_blank(field).map(|text| text.trim().to_owned());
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
            title: trimmed(TITLE),
            nickname: trimmed(NAME),
            worktree: self.fields[WORKTREE].text() == "yes",
            model: trimmed(MODEL),
            effort: trimmed(EFFORT),
            mode: trimmed(MODE).filter(|mode| mode != OWN_MODE),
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
            MODEL | EFFORT => "the agent's own".to_owned(),
            _ => "optional".to_owned(),
        }
    }

    fn choices<'a>(&self, field: usize, snapshot: &'a Snapshot) -> Vec<&'a str> {
        let agent = snapshot.agents.iter().position(|it| it == self.fields[AGENT].text());
        let modes = agent.and_then(|index| snapshot.modes.get(index)).into_iter().flatten();
        match field {
            AGENT => snapshot.agents.iter().map(String::as_str).collect(),
            MACHINE => snapshot.machines.iter().map(|machine| machine.name.as_str()).collect(),
            WORKTREE => vec!["no", "yes"],
            _ => [OWN_MODE].into_iter().chain(modes.map(String::as_str)).collect(),
        }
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
        let inner = dialog(frame, area, "New session", 76, 18);
        let error = error_text(self.error.as_deref(), inner.width);
        let [form, error_area, buttons] = inner.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(error.height() as u16),
            Constraint::Length(1),
        ]));
        let mut heights = [Constraint::Length(1); LABELS.len()];
        heights[PROMPT] = Constraint::Min(1);
        // A small terminal shows as many fields as fit, up to the focused one.
        let hidden = (self.focus + 1).saturating_sub(form.height.into());
        let shown = hidden..LABELS.len().min(hidden + usize::from(form.height));
        self.areas = Default::default();
        self.areas[shown.clone()].copy_from_slice(&Layout::vertical(&heights[shown]).split(form));
        let columns = Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]);
        for (index, field) in self.fields.iter().enumerate() {
            let [label, value] = self.areas[index].layout(&columns);
            let focused = index == self.focus;
            let (mark, style) = if focused { ('▸', theme::ACCENT) } else { (' ', theme::PLAIN) };
            frame.render_widget(Span::styled(format!("{mark} {}", LABELS[index]), style), label);
            if CHOSEN.contains(&index) {
                frame.render_widget(
                    choice_line(field.text(), &self.choices(index, cx.snapshot)),
                    value,
                );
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
        let is_typed = !CHOSEN.contains(&self.focus);
        match key.as_str() {
            "esc" => cx.close(),
            _ if self.starting => {}
            "enter" => self.start(cx),
            _ if is_typed && self.fields[self.focus].input(event) => {}
            "tab" | "down" => self.focus = (self.focus + 1) % LABELS.len(),
            "backtab" | "up" => self.focus = (self.focus + LABELS.len() - 1) % LABELS.len(),
            _ if is_typed => {}
            _ => self.choose(if clicked.is_some() { "right" } else { &key }, cx.snapshot),
        }
        for (label, field) in LABELS.iter().zip(&self.fields) {
            cx.drafts().insert(draft_key(label), field.text().to_owned());
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let field_hint = match self.focus {
            field if CHOSEN.contains(&field) => hint("←→", "choose"),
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
                // The other fields stay as drafts, because the next session is likely to use them too.
                for label in &LABELS[TITLE..=NAME] {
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
