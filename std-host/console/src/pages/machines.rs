//! The page that lists machines and other hosts, with checkboxes for what each machine may reach.
//! The host saves changes to `config.toml`.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use recado_api::{Command, Host, Machine, Response, Snapshot, request};
use recado_core::Connection;

use super::{panel, split};
use crate::forms::{ListView, error_text};
use crate::keys::{self, Hint, hint};
use crate::layer::{Context, Layer};
use crate::{text, theme};

/// The machines that a machine may reach besides itself. `None` means all of them.
type Reach = Option<Vec<String>>;

#[derive(Default)]
pub struct Machines {
    /// The selected machine's name. `None` selects the first machine.
    selected: Option<String>,
    /// The focused checkbox, if any. The first is "all", followed by one for each other machine.
    checkbox: Option<usize>,
    /// Changes that the host has not confirmed yet. They are sent one at a time, so that the last
    /// one wins.
    unsaved: VecDeque<(String, Reach)>,
    /// The last confirmed change, until the next snapshot includes it.
    saved: Option<(String, Reach)>,
    error: Option<String>,
    rows: ListView,
    checkboxes: ListView,
}

impl Machines {
    fn position(&self, snapshot: &Snapshot) -> usize {
        snapshot
            .machines
            .iter()
            .position(|it| Some(&it.name) == self.selected.as_ref())
            .unwrap_or(0)
    }

    fn reach<'a>(&'a self, machine: &'a Machine) -> &'a Reach {
        let change = self.saved.iter().chain(&self.unsaved).rfind(|it| it.0 == machine.name);
        change.map_or(&machine.reach, |(_, reach)| reach)
    }

    fn toggle(&mut self, machine: &Machine, checkbox: usize, cx: &mut Context) {
        let (others, reach) = (others(machine, cx.snapshot), self.reach(machine));
        let toggled = checkbox.checked_sub(1).and_then(|index| others.get(index));
        let on = others.iter().filter(|&other| reaches(reach, other) != (Some(other) == toggled));
        // Unchecking "all" leaves every listed machine checked, so it cuts none of them off yet.
        let reach =
            (checkbox > 0 || reach.is_none()).then(|| on.map(|it| it.to_string()).collect());
        self.unsaved.push_back((machine.name.clone(), reach));
        self.error = None;
        if self.unsaved.len() == 1 {
            self.save(cx);
        }
    }

    fn save(&self, cx: &mut Context) {
        if let Some((machine, reach)) = self.unsaved.front().cloned() {
            cx.send(request::SetReach { machine, reach });
        }
    }

    fn draw_checkboxes(&mut self, frame: &mut Frame, area: Rect, machine: &Machine, cx: &Context) {
        let saving = if self.unsaved.is_empty() { "" } else { " · saving…" };
        let title = format!("{} may reach{saving}", text::line(&machine.name));
        let inner = panel(frame, area, &title, self.checkbox.is_some());
        let mut footer_text = error_text(self.error.as_deref(), inner.width);
        if self.error.is_none() {
            let note = "A switch is saved to config.toml and applies at once. Reach goes one way, and \
                a machine always reaches itself. Cutting it cancels the exchanges that relied on it.";
            footer_text = Text::from_iter(text::wrap(note, inner.width.into())).style(theme::DIM);
        }
        let [list, footer] = inner.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(footer_text.height() as u16),
        ]));
        frame.render_widget(footer_text, footer);
        let (others, reach) = (others(machine, cx.snapshot), self.reach(machine).clone());
        self.checkbox = self.checkbox.map(|checkbox| checkbox.min(others.len()));
        self.checkboxes.draw(frame, list, others.len() + 1, self.checkbox, |index| {
            let (indent, on, label) = match index.checked_sub(1) {
                None => ("", reach.is_none(), "all machines, and other hosts"),
                Some(index) => ("  ", reaches(&reach, others[index]), others[index]),
            };
            let (mark, style) = if on { ("[x] ", theme::GOOD) } else { ("[ ] ", theme::DIM) };
            Line::from(vec![indent.into(), Span::styled(mark, style), text::line(label).into()])
        });
    }
}

fn others<'a>(machine: &Machine, snapshot: &'a Snapshot) -> Vec<&'a str> {
    snapshot.machines.iter().map(|it| it.name.as_str()).filter(|it| *it != machine.name).collect()
}

fn reaches(reach: &Reach, machine: &str) -> bool {
    reach.as_ref().is_none_or(|names| names.iter().any(|name| name == machine))
}

fn colour(state: Connection) -> Style {
    match state {
        Connection::Connected => theme::GOOD,
        Connection::Starting | Connection::Connecting => theme::WARN,
        Connection::Off => theme::DIM,
    }
}

/// Draws the other hosts at the bottom of `area`, those with a problem first. Returns the area
/// above them.
fn draw_hosts(frame: &mut Frame, area: Rect, hosts: &[Host]) -> Rect {
    if hosts.is_empty() {
        return area;
    }
    let name_width = hosts.iter().map(|it| text::width(&it.name)).max().unwrap_or(0);
    let mut hosts: Vec<_> = hosts.iter().collect();
    hosts.sort_by_key(|it| it.problem.is_none());
    let mut lines = Text::default();
    for host in &hosts {
        let plural = if host.sessions == 1 { "" } else { "s" };
        let role = match host.mirrored {
            true => format!("{:>4} session{plural}", host.sessions),
            false => "   mirrors this host".to_owned(),
        };
        lines.push_line(Line::from(vec![
            Span::styled(text::pad(&host.name, name_width + 2), theme::BOLD),
            Span::styled(text::pad(host.state.as_str(), 10), colour(host.state)),
            role.into(),
        ]));
        let available = usize::from(area.width).saturating_sub(6);
        let problem = host.problem.iter().flat_map(|it| text::wrap(it, available));
        lines.extend(problem.map(|it| Line::styled(format!("  {it}"), theme::BAD)));
    }
    let height = (lines.height() + 2).min((area.height * 2 / 5).into()) as u16;
    let [above, footer] =
        area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]));
    let inner = panel(frame, footer, &format!("Other hosts ({})", hosts.len()), false);
    frame.render_widget(lines, inner);
    above
}

fn line(machine: &Machine, name_width: usize, width: usize) -> Line<'static> {
    let state = match machine.state {
        Connection::Off if machine.startable => "on demand",
        state => state.as_str(),
    };
    let plural = if machine.sessions == 1 { ' ' } else { 's' };
    let reach = match machine.reach.as_deref() {
        None => "reaches all".to_owned(),
        Some([]) => "reaches only itself".to_owned(),
        Some(names) => format!("reaches {}", names.join(", ")),
    };
    let mut line = Line::from(vec![
        Span::styled(text::pad(&machine.name, name_width + 2), theme::BOLD),
        Span::styled(text::pad(state, 10), colour(machine.state)),
        Span::raw(format!("{:>4} session{plural}  ", machine.sessions)),
    ]);
    let available = width.saturating_sub(line.width());
    line.push_span(text::fit(&format!("{reach:21}"), available));
    let listen = machine.listen.as_deref().unwrap_or_default();
    let available = width.saturating_sub(line.width());
    line.push_span(Span::styled(text::fit(&format!(" {listen}"), available), theme::DIM));
    line
}

impl Layer for Machines {
    fn draw(&mut self, frame: &mut Frame, area: Rect, cx: &mut Context) {
        let (machines, selected) = (&cx.snapshot.machines, self.position(cx.snapshot));
        let area = draw_hosts(frame, area, &cx.snapshot.hosts);
        let [list, detail] = split(area, machines.len());
        let title = format!("Machines ({})", machines.len());
        let list = panel(frame, list, &title, self.checkbox.is_none());
        let name_width = machines.iter().map(|it| text::width(&it.name)).max().unwrap_or(0);
        self.rows.draw(frame, list, machines.len(), Some(selected), |index| {
            line(&machines[index], name_width, list.width.into())
        });
        if let Some(machine) = machines.get(selected) {
            self.draw_checkboxes(frame, detail, machine, cx);
        }
    }

    fn input(&mut self, event: &Event, cx: &mut Context) {
        let key = keys::pressed(event);
        let (machines, selected) = (&cx.snapshot.machines, self.position(cx.snapshot));
        let Some(machine) = machines.get(selected) else { return };
        if let Some(checkbox) = self.checkboxes.clicked(event) {
            self.checkbox = Some(checkbox);
            return self.toggle(machine, checkbox, cx);
        }
        match (key.as_str(), self.checkbox) {
            ("esc", None) => cx.close(),
            ("enter" | "space" | "tab" | "right" | "l", None) => self.checkbox = Some(0),
            ("esc" | "tab" | "backtab" | "left" | "h", Some(_)) => self.checkbox = None,
            ("enter" | "space", Some(checkbox)) => self.toggle(machine, checkbox, cx),
            (key, Some(_)) if self.rows.clicked(event).is_none() => {
                let next =
                    self.checkboxes.next_selection(key, event, self.checkbox, machines.len());
                self.checkbox = next.or(self.checkbox);
            }
            (key, _) => {
                if let Some(row) =
                    self.rows.next_selection(key, event, Some(selected), machines.len())
                {
                    (self.selected, self.checkbox) = (Some(machines[row].name.clone()), None);
                }
            }
        }
    }

    fn hints(&self) -> Vec<Hint> {
        match self.checkbox {
            Some(_) => vec![hint("space", "switch"), hint("↑↓", "select"), hint("esc", "machines")],
            None => vec![hint("enter", "change its reach"), hint("↑↓", "select")],
        }
    }

    fn help_hints(&self) -> Vec<Hint> {
        vec![hint("enter tab", "to its switches"), hint("space", "flip one"), hint("esc", "back")]
    }

    fn refresh(&mut self, _: &mut Context) {
        self.saved = None;
    }

    fn on_response(&mut self, _: &Command, response: Response, cx: &mut Context) {
        match response {
            Ok(_) => {
                self.saved = self.unsaved.pop_front();
                self.save(cx);
                cx.show_success("Saved to config.toml.");
            }
            Err(failure) => {
                self.unsaved.clear();
                self.error = Some(failure.message);
            }
        }
    }
}
