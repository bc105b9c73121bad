//! The timeline's filters: a bar that shows them, and a list to pick each one from.

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use recado_api::{Snapshot, request};
use recado_core::{Decision, Span};

use crate::forms::{Buttons, Field, Rows};
use crate::layer::{Context, dialog};
use crate::{text, theme};

#[derive(Clone, Copy, PartialEq)]
enum Facet {
    Session,
    Machine,
    Decision,
    Time,
    Text,
}

/// Each with its key and its name.
const FACETS: [(Facet, &str, &str); 5] = [
    (Facet::Session, "s", "session"),
    (Facet::Machine, "m", "machine"),
    (Facet::Decision, "d", "decision"),
    (Facet::Time, "t", "time"),
    (Facet::Text, "/", "text"),
];

#[derive(Clone)]
struct Choice {
    label: String,
    /// Empty for any.
    value: String,
}

#[derive(Default)]
pub struct Filters {
    chosen: [Option<Choice>; 5],
    picker: Option<Picker>,
    bar: Buttons,
}

struct Picker {
    facet: Facet,
    field: Field,
    selected: usize,
    rows: Rows,
}

impl Picker {
    fn choices(&self, snapshot: &Snapshot) -> Vec<Choice> {
        let typed = self.field.text().trim();
        let choice = |label: String, value: &str| Choice { label, value: value.to_owned() };
        let word = |word: &str| choice(word.to_owned(), word);
        let age = |age: &str| choice(format!("last {age}"), age);
        let all: Vec<_> = match self.facet {
            // By id, so that a change of name changes nothing.
            Facet::Session => (snapshot.sessions.iter())
                .map(|it| choice(format!("@{}  {}", it.name(), it.title).trim_end().into(), &it.id))
                .collect(),
            Facet::Machine => {
                let hosts = snapshot.hosts.iter().map(|it| &it.name);
                snapshot
                    .machines
                    .iter()
                    .map(|it| &it.name)
                    .chain(hosts)
                    .map(|it| word(it))
                    .collect()
            }
            Facet::Decision => Decision::ALL.iter().map(|it| word(it.as_str())).collect(),
            Facet::Time if humantime::parse_duration(typed).is_ok() => vec![age(typed)],
            Facet::Time => ["5m", "1h", "24h", "7d"].map(age).into(),
            Facet::Text if typed.is_empty() => Vec::new(),
            Facet::Text => vec![choice(format!("“{typed}”"), typed)],
        };
        let any = typed.is_empty().then(|| choice("any".to_owned(), ""));
        let typed = typed.to_lowercase();
        let mut fitting: Vec<_> = all
            .into_iter()
            .filter_map(|it| Some((it.label.to_lowercase().find(&typed)?, it)))
            .collect();
        // `held` comes before `withheld`, and a name before a title.
        fitting.sort_by_key(|&(at, _)| at);
        any.into_iter().chain(fitting.into_iter().map(|(_, choice)| choice)).collect()
    }
}

impl Filters {
    pub fn is_picking(&self) -> bool {
        self.picker.is_some()
    }

    pub fn are_set(&self) -> bool {
        self.chosen.iter().any(Option::is_some)
    }

    pub fn filter(&self, now: u64) -> request::Timeline {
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

    /// Takes its own keys, and all while one is being picked. Says whether the filter is new.
    pub fn input(&mut self, event: &Event, cx: &Context) -> bool {
        let key = self.bar.key(event);
        let Some(picker) = &mut self.picker else {
            self.picker = FACETS.iter().find(|it| it.1 == key).map(|&(facet, ..)| {
                let mut field = Field::default();
                let text = self.chosen[facet as usize].as_ref().filter(|_| facet == Facet::Text);
                field.set(text.map_or("", |it| &it.value));
                Picker { facet, field, selected: 0, rows: Rows::default() }
            });
            return key == "c" && std::mem::take(&mut self.chosen).iter().any(Option::is_some);
        };
        let choices = picker.choices(cx.snapshot);
        if picker.field.input(event) {
            picker.selected = 0;
        } else if let Some(row) =
            picker.rows.moved(&key, event, Some(picker.selected), choices.len())
        {
            picker.selected = row;
        }
        let picks = key == "enter" || picker.rows.clicked(event).is_some();
        let picked = choices.get(picker.selected).filter(|_| picks);
        if let Some(choice) = picked {
            self.chosen[picker.facet as usize] =
                Some(choice.clone()).filter(|it| !it.value.is_empty());
        }
        if picked.is_some() || key == "esc" {
            self.picker = None;
        }
        picked.is_some()
    }

    pub fn draw_bar(&mut self, frame: &mut Frame, area: Rect) {
        let room = (usize::from(area.width) / 4).saturating_sub(5);
        let labels = FACETS.map(|(facet, _, name)| match &self.chosen[facet as usize] {
            Some(it) => format!("= {}", text::fit(it.label.split("  ").next().unwrap_or(""), room)),
            None => name.to_owned(),
        });
        let buttons = FACETS.iter().zip(&labels).map(|(facet, label)| (facet.1, label.as_str()));
        let buttons: Vec<_> = buttons.chain(self.are_set().then_some(("c", "clear"))).collect();
        self.bar.draw(frame, area, &buttons);
    }

    pub fn draw_picker(&mut self, frame: &mut Frame, area: Rect, cx: &Context) {
        let Some(picker) = &mut self.picker else { return };
        let choices = picker.choices(cx.snapshot);
        let (help, height) = match picker.facet {
            Facet::Text => ("what the text contains", 4),
            Facet::Time => ("pick one, or type an age such as 90m", 8),
            _ => ("type to narrow the list", 12),
        };
        let title = format!("request::Timeline by {}", FACETS[picker.facet as usize].2);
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
