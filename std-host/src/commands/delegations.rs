//! `recado delegations`

use anyhow::Result;
use recado_api::{ExchangeRow, LineCounts, PendingAsk, request};
use recado_core::Status;
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::{Output, warn_if_cut};
use crate::table::{Column, table};

/// List delegations and requests
#[derive(clap::Args)]
pub struct Args {
    /// List only those of this session
    session: Option<String>,
}

const COLUMNS: &[Column<ExchangeRow>] = &[
    Column::exact("ID", |it| it.delegation_id.clone()),
    Column::exact("STATUS", |it| if it.landed { "landed".into() } else { it.status.to_string() }),
    Column::exact("ASKER", |it| it.asker.clone()),
    Column::exact("WORKER", |it| it.worker.clone()),
    Column::exact("HOST", |it| match &it.host {
        Some(host) if it.read_only => format!("{host} (read-only)"),
        host => host.clone().unwrap_or_default(),
    }),
    Column::exact("CHANGE", |it| {
        it.changed
            .filter(|it| it.files > 0)
            .map(|size| LineCounts(size).to_string())
            .unwrap_or_default()
    }),
    Column::exact("AFTER", |it| match it.status {
        Status::Waiting => Vec::from_iter(it.after.iter().map(|id| format!("{id:.6}"))).join(" "),
        _ => String::new(),
    }),
    Column::prose("TITLE", |it| it.title.clone()),
    Column::prose("BRANCH", |it| it.branch.clone().unwrap_or_default()),
];

pub fn run(Args { session }: Args, home: &Home, out: Output) -> Result<()> {
    let exchanges = connection::connect(home)?.call(request::ListExchanges { session })?;
    let if_empty =
        "No delegations or requests. Tell an agent to delegate something, or to ask @NAME.";
    out.list(&exchanges, if_empty, |rows| {
        let questions = rows.iter().filter_map(question);
        [table(COLUMNS, rows)].into_iter().chain(questions).collect::<Vec<_>>().join("\n\n")
    })?;
    warn_if_cut(exchanges.len(), "finished exchanges", "recado timeline");
    Ok(())
}

/// An exchange's open question, and how to answer it.
fn question(exchange: &ExchangeRow) -> Option<String> {
    let PendingAsk { ask_id, question } = exchange.pending_ask.as_ref()?;
    let advice = match &exchange.host {
        Some(host) if exchange.read_only => format!("It can be answered only on {host}."),
        _ => format!("To answer it yourself: recado answer {ask_id} TEXT"),
    };
    Some(format!("{} asks: {}\n{advice}", exchange.worker, printable_line(question)))
}
