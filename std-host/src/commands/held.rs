//! `recado held`

use anyhow::Result;
use recado_api::{HeldMessage, UndecidedCounts, request};
use recado_core::MessageState;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;
use crate::table::{Column, relative_time, table};

/// List the messages that wait for your approval
#[derive(clap::Args)]
pub struct Args {
    /// Include expired and withheld messages, which you can still approve
    #[arg(long)]
    all: bool,
}

const COLUMNS: &[Column<HeldMessage>] = &[
    Column::exact("ID", |it| it.id.clone()),
    Column::exact("FROM", |it| it.from.clone()),
    Column::exact("TO", |it| it.to.clone()),
    Column::exact("EXPIRES", |it| match it.status {
        MessageState::Expired | MessageState::Withheld => it.status.to_string(),
        _ => it.expires.as_deref().map(relative_time).unwrap_or_default(),
    }),
    Column::prose("REASON", |it| it.reason.clone()),
    Column::prose("TEXT", |it| it.preview.clone()),
];

pub fn run(Args { all }: Args, home: &Home, out: Output) -> Result<()> {
    let mut host = connection::connect(home)?;
    let others = if all { String::new() } else { unlisted(host.call(request::CountUndecided)?) };
    let held = host.call(request::ListHeld { all })?;
    out.list(&held, &format!("No message is held.{others}"), |rows| {
        let table = table(COLUMNS, rows);
        format!("{table}\n\nDecide with `recado approve ID` or `recado deny ID`.{others}")
    })
}

/// A line about the messages that only `--all` lists, or nothing if there are none.
fn unlisted(UndecidedCounts { expired, withheld }: UndecidedCounts) -> String {
    let counts = match (expired, withheld) {
        (0, 0) => return String::new(),
        (_, 0) => format!("{expired} expired"),
        (0, _) => format!("{withheld} withheld"),
        _ => format!("{expired} expired and {withheld} withheld"),
    };
    format!("\nYou can still approve {counts}: see `recado held --all`.")
}
