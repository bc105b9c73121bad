//! Prints the demo's events as text.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};

use super::script::DemoEvent;
use crate::output::uses_colour;

/// How many characters of a commit's id to show.
const SHORT_ID_LENGTH: usize = 7;

pub struct Printer {
    heading: Style,
    message: Style,
    detail: Style,
    warning: Style,
}

impl Printer {
    pub fn new() -> Self {
        let styled = uses_colour();
        let style = |style| if styled { style } else { Style::new() };
        Self {
            heading: style(Style::new().bold()),
            message: style(AnsiColor::Cyan.on_default()),
            detail: style(Style::new().dimmed()),
            warning: style(AnsiColor::Red.on_default()),
        }
    }

    pub fn print_event(&self, event: &DemoEvent, out: &mut impl Write) -> io::Result<()> {
        let Self { heading, message, detail, warning } = self;
        match event {
            DemoEvent::Section { title } => writeln!(out, "\n{heading}{title}{heading:#}"),
            DemoEvent::Started { name, pid, folder, branch } => {
                writeln!(out, "  @{name} runs in tmux as process {pid}")?;
                writeln!(out, "    {detail}in {}{detail:#}", folder.display())?;
                branch.iter().try_for_each(|name| writeln!(out, "    {detail}on {name}{detail:#}"))
            }
            DemoEvent::Prompted { name, prompt } => {
                writeln!(out, "  the host prompts @{name}\n    {detail}{prompt}{detail:#}")
            }
            DemoEvent::Read { to, kind, from, text } => {
                writeln!(out, "  {message}{from} → @{to}: {kind}{message:#}\n    {text}")
            }
            DemoEvent::Checkout { branch, head, dirty } => {
                let changes = if *dirty { "with uncommitted changes" } else { "all committed" };
                writeln!(
                    out,
                    "    {detail}{branch} at {head:.SHORT_ID_LENGTH$}, {changes}{detail:#}"
                )
            }
            DemoEvent::Withheld { from, text, snippet } => {
                writeln!(out, "  {warning}@{from} → nobody: withheld{warning:#}\n    {text}")?;
                writeln!(out, "    {detail}@{from} is shown the cause: {snippet:?}{detail:#}")
            }
            DemoEvent::Held { branch, into, change } => {
                writeln!(out, "  {message}{branch} → {into}: held{message:#}\n    {change}")
            }
            DemoEvent::Closed { status, worker, worker_state, commits } => {
                writeln!(out, "  the delegation is {status}, and @{worker} is {worker_state}")?;
                writeln!(out, "  its worktree and branch are gone, and main has")?;
                commits.iter().try_for_each(|commit| writeln!(out, "    {commit}"))
            }
            DemoEvent::TimelineSummary { decisions } => {
                writeln!(out, "  the timeline has every message: {}", format_counts(decisions))
            }
        }
    }

    pub fn print_closing(&self, out: &mut impl Write) -> io::Result<()> {
        let heading = self.heading;
        writeln!(
            out,
            "\n{heading}Only the agents were scripted{heading:#}
  The host, tmux and git were real, in a temporary folder that is gone now.
  To try real agents, run one of these in each of two terminals:
    recado run claude --name web
    recado run codex --name payments
  and tell the first: ask @payments for the webhook schema"
        )
    }
}

/// Formats the number of timeline rows with each decision.
pub fn format_counts(decisions: &BTreeMap<String, usize>) -> String {
    let counts = decisions.iter().map(|(decision, rows)| format!("{rows} {decision}"));
    counts.collect::<Vec<_>>().join(", ")
}

/// How long a person needs to read an event.
pub fn reading_time(event: &DemoEvent) -> Duration {
    Duration::from_millis(match event {
        DemoEvent::Withheld { .. } => 2500,
        DemoEvent::Read { .. } | DemoEvent::Held { .. } | DemoEvent::Closed { .. } => 1400,
        _ => 900,
    })
}
