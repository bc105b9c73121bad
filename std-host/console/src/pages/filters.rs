//! The timeline's filters: a bar that shows them, and a dialog for choosing each one's value.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use recado_api::{Snapshot, request};
use recado_core::{Decision, Span};

use crate::forms::{Buttons, ListView, TextField};
use crate::layer::{Context, dialog};
use crate::{text, theme};

#[derive(Clone, Copy, PartialEq)]
enum FilterKind {
    Session,
    Machine,
    Decision,
    Time,
    Text,
}

/// Each filter, with its key and its name.
const FILTERS: [(FilterKind, &str, &str); 5] = [
    (FilterKind::Session, "s", "session"),
    (FilterKind::Machine, "m", "machine"),
    (FilterKind::Decision, "d", "decision"),
    (FilterKind::Time, "t", "time"),
    (FilterKind::Text, "/", "text"),
];

#[derive(Clone)]
struct Choice {
    label: String,
    /// Empty for "any", which turns the filter off.
    value: String,
}

#[derive(Default)]
pub struct Filters {
    chosen: [Option<Choice>; 5],
    picker: Option<Picker>,
    bar: Buttons,
}

struct Picker {
    kind: FilterKind,
    field: TextField,
    selected: usize,
    rows: ListView,
}

impl Picker {
    fn choices(&self, snapshot: &Snapshot) -> Vec<Choice> {
        let typed = self.field.text().trim();
        let choice = |label: String, value: &str| Choice { label, value: value.to_owned() };
        let literal = |value: &str| choice(value.to_owned(), value);
        let age = |age: &str| choice(format!("last {age}"), age);
        let all: Vec<_> = match self.kind {
            // Filter by id, so that renaming the session does not affect the filter.
            FilterKind::Session => (snapshot.sessions.iter())
                .map(|it| choice(format!("@{}  {}", it.name(), it.title).trim_end().into(), &it.id))
                .collect(),
            FilterKind::Machine => {
                let hosts = snapshot.hosts.iter().map(|it| &it.name);
                let machines = snapshot.machines.iter().map(|it| &it.name);
                machines.chain(hosts).map(|it| literal(it)).collect()
            }
            FilterKind::Decision => Decision::ALL.iter().map(|it| literal(it.as_str())).collect(),
            FilterKind::Time if humantime::parse_duration(typed).is_ok() => vec![age(typed)],
            FilterKind::Time => ["5m", "1h", "24h", "7d"].map(age).into(),
            FilterKind::Text if typed.is_empty() => Vec::new(),
            FilterKind::Text => vec![choice(format!("“{typed}”"), typed)],
        };
        let any = typed.is_empty().then(|| choice("any".to_owned(), ""));
        let typed = typed.to_lowercase();
        let mut matching: Vec<_> = all
            .into_iter()
            .filter_map(|it| Some((it.label.to_lowercase().find(&typed)?, it)))
            .collect();
        // Earlier matches come first: `held` before `withheld`, and a name before a title.
        matching.sort_by_key(|&(at, _)| at);
        any.into_iter().chain(matching.into_iter().map(|(_, choice)| choice)).collect()
    }
}

impl Filters {
    pub fn is_picking(&self) -> bool {
        self.picker.is_some()
    }

    pub fn are_set(&self) -> bool {
        self.chosen.iter().any(Option::is_some)
    }

    pub fn to_request(&self, now: u64) -> request::Timeline {
        let [session, machine, decision, age, text] = self.chosen.clone().map(|it| Some(it?.value));
        let age = age.and_then(|age| humantime::parse_duration(&age).ok());
        let since = age.map(|age| now.saturating_sub(Span::from(age).as_millis()));
        request::Timeline {
            session,
            machine,
            decision,
            since,
            text,
            ..request::Timeline::default()
        }
    }

    /// Handles the filter keys, or every event while the picker is open. Returns whether the rows
    /// must be reloaded.
    pub fn input(&mut self, event: &Event, cx: &Context) -> bool {
        let key = self.bar.key(event);
        let Some(picker) = &mut self.picker else {
            self.picker = FILTERS.iter().find(|it| it.1 == key).map(|&(kind, ..)| {
                let mut field = TextField::default();
                let text = self.chosen[kind as usize].as_ref().filter(|_| kind == FilterKind::Text);
                field.set(text.map_or("", |it| &it.value));
                Picker { kind, field, selected: 0, rows: ListView::default() }
            });
            return key == "c" && std::mem::take(&mut self.chosen).iter().any(Option::is_some);
        };
        let choices = picker.choices(cx.snapshot);
        if picker.field.input(event) {
            picker.selected = 0;
        } else if let Some(row) =
            picker.rows.next_selection(&key, event, Some(picker.selected), choices.len())
        {
            picker.selected = row;
        }
        let picks = key == "enter" || picker.rows.clicked(event).is_some();
        let picked = choices.get(picker.selected).filter(|_| picks);
        if let Some(choice) = picked {
            self.chosen[picker.kind as usize] =
                Some(choice.clone()).filter(|it| !it.value.is_empty());
        }
        if picked.is_some() || key == "esc" {
            self.picker = None;
        }
        picked.is_some()
    }

    pub fn draw_bar(&mut self, frame: &mut Frame, area: Rect) {
        let available = (usize::from(area.width) / 4).saturating_sub(5);
        let labels = FILTERS.map(|(kind, _, name)| match &self.chosen[kind as usize] {
            Some(it) => {
                format!("= {}", text::fit(it.label.split("  ").next().unwrap_or(""), available))
            }
            None => name.to_owned(),
        });
        let buttons =
            FILTERS.iter().zip(&labels).map(|(&(_, key, _), label)| (key, label.as_str()));
        let buttons: Vec<_> = buttons.chain(self.are_set().then_some(("c", "clear"))).collect();
        self.bar.draw(frame, area, &buttons);
    }

    pub fn draw_picker(&mut self, frame: &mut Frame, area: Rect, cx: &Context) {
        let Some(picker) = &mut self.picker else { return };
        let choices = picker.choices(cx.snapshot);
        let (help, height) = match picker.kind {
            FilterKind::Text => ("what the text contains", 4),
            FilterKind::Time => ("pick one, or type an age such as 90m", 8),
            _ => ("type to narrow the list", 12),
        };
        let title = format!("Filter by {}", FILTERS[picker.kind as usize].2);
        let inner = dialog(frame, area, title, 56, height);
        let [field, list] =
            inner.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
        picker.field.draw(frame, field, true);
        if picker.field.text().is_empty() {
            frame.render_widget(Line::styled(help, theme::DIM), field);
        }
        if choices.is_empty() {
            frame.render_widget(Line::styled("Nothing fits.", theme::DIM), list);
        }
        picker.rows.draw(frame, list, choices.len(), Some(picker.selected), |index| {
            text::fit(&choices[index].label, list.width.into()).into()
        });
    }
}
