//! `recado needs`

use anyhow::Result;
use recado_api::{NeedDetails, request};
use recado_console::text::wrap;
use recado_ipc::home::Home;
use recado_sys::stdio::terminal_width;
use recado_text::{printable_line, reveal};

use crate::connection;
use crate::output::Output;
use crate::table::relative_time;

/// List everything that waits for you, with each permission prompt's whole command or edit
#[derive(clap::Args)]
pub struct Args;

pub fn run(_: Args, home: &Home, out: Output) -> Result<()> {
    let needs = connection::connect_and_await_guest(home)?.call(request::ListNeeds::default())?;
    out.list(&needs, "Nothing needs you.", |needs| {
        needs.iter().map(describe).collect::<Vec<_>>().join("\n\n")
    })
}

/// Formats a need. Each line of its text has a margin, also where it is wrapped, so that none can pass
/// for another need.
fn describe(need: &NeedDetails) -> String {
    let NeedDetails { id, kind, session, since, reason, detail, next, .. } = need;
    let heading = format!("{id}  {kind}  {session}  {}  {reason}", relative_time(since));
    let mut lines = vec![printable_line(&heading).into_owned()];
    if detail != reason {
        let width =
            terminal_width().map_or(usize::MAX, |it| usize::from(it).saturating_sub(4).max(2));
        lines.extend(wrap(&reveal(detail), width).iter().map(|line| format!("  │ {line}")));
    }
    lines.push(format!("  {}", printable_line(next)));
    lines.join("\n")
}
