//! Beats as text.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, Write};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};

use super::Beat;

/// Characters of a commit's id to show.
const SHORT_HEAD: usize = 7;

pub struct Narrator {
    heading: Style,
    speech: Style,
    aside: Style,
    alarm: Style,
}

impl Narrator {
    pub fn new(terminal: bool) -> Self {
        let styled = terminal && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let style = |style| if styled { style } else { Style::new() };
        Self {
            heading: style(Style::new().bold()),
            speech: style(AnsiColor::Cyan.on_default()),
            aside: style(Style::new().dimmed()),
            alarm: style(AnsiColor::Red.on_default()),
        }
    }

    pub fn tell(&self, beat: &Beat, out: &mut impl Write) -> io::Result<()> {
        let Self { heading, speech, aside, alarm } = self;
        match beat {
            Beat::Scene { title } => writeln!(out, "\n{heading}{title}{heading:#}"),
            Beat::Started { name, pid, folder, branch } => {
                writeln!(out, "  @{name} runs in tmux as process {pid}")?;
                writeln!(out, "    {aside}in {}{aside:#}", folder.display())?;
                branch.iter().try_for_each(|name| writeln!(out, "    {aside}on {name}{aside:#}"))
            }
            Beat::Prompted { name, prompt } => {
                writeln!(out, "  the host prompts @{name}\n    {aside}{prompt}{aside:#}")
            }
            Beat::Read { to, kind, from, text } => {
                writeln!(out, "  {speech}{from} → @{to}: {kind}{speech:#}\n    {text}")
            }
            Beat::Checkout { branch, head, dirty } => {
                let changes = if *dirty { "with uncommitted changes" } else { "all committed" };
                writeln!(out, "    {aside}{branch} at {head:.SHORT_HEAD$}, {changes}{aside:#}")
            }
            Beat::Withheld { from, text, snippet } => {
                writeln!(out, "  {alarm}@{from} → nobody: withheld{alarm:#}\n    {text}")?;
                writeln!(out, "    {aside}@{from} is shown the cause: {snippet:?}{aside:#}")
            }
            Beat::Closed { status, worker, worker_state, commits } => {
                writeln!(out, "  the delegation is {status}, and @{worker} is {worker_state}")?;
                writeln!(out, "  its branch has")?;
                commits.iter().try_for_each(|commit| writeln!(out, "    {commit}"))
            }
            Beat::Recorded { decisions } => {
                writeln!(out, "  the timeline has every message: {}", tally(decisions))
            }
        }
    }

    pub fn take_leave(&self, out: &mut impl Write) -> io::Result<()> {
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

/// The timeline's rows, counted by decision.
pub fn tally(decisions: &BTreeMap<String, usize>) -> String {
    let counts = decisions.iter().map(|(decision, rows)| format!("{rows} {decision}"));
    counts.collect::<Vec<_>>().join(", ")
}

/// How long a person needs to take a beat in.
pub fn reading_time(beat: &Beat) -> Duration {
    Duration::from_millis(match beat {
        Beat::Withheld { .. } => 2500,
        Beat::Read { .. } | Beat::Closed { .. } => 1400,
        _ => 900,
    })
}
