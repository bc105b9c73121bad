//! `recado sessions`

use std::collections::HashMap;
use std::env;
use std::path::Path;

use anyhow::Result;
use recado_api::{LOCAL, Session, request};
use recado_console::text::count;
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::Output;
use crate::table::{Column, relative_time, table};

/// List the sessions, and say which of them need you
#[derive(Default, clap::Args)]
pub struct Args {
    /// Include archived sessions
    #[arg(long)]
    all: bool,
}

const COLUMNS: &[Column<Session>] = &[
    Column::exact("NAME", |it| it.short_name.clone()),
    Column::exact("HOST", |it| it.host.clone().unwrap_or_default()),
    Column::exact("AGENT", |it| it.agent.clone()),
    Column::prose("MODEL", |it| it.model.clone().unwrap_or_default()),
    Column::exact("STATE", |it| it.state.to_string()),
    Column::exact("SINCE", |it| relative_time(&it.since)),
    Column::exact("TOKENS", |it| it.tokens.map(count).unwrap_or_default()),
    Column::exact("UNREAD", |it| blank_if(&it.unread.to_string(), "0")),
    Column::exact("MACHINE", |it| blank_if(&it.machine, LOCAL)),
    Column::prose("FOR", |it| it.parent.clone().unwrap_or_default()),
    Column::prose("TITLE", |it| it.title.clone()),
    Column::prose("FOLDER", |it| match it.host {
        None => abbreviate_home(&it.folder),
        Some(_) => it.folder.clone(),
    }),
];

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let sessions =
        connection::connect_to_list(home)?.call(request::ListSessions { all: args.all })?;
    let if_empty = "No sessions. Start one with `recado run claude` or `recado run codex`.";
    out.list(&sessions, if_empty, |sessions| {
        let remarks: Vec<_> = sessions.iter().filter_map(remark).collect();
        let table = table(COLUMNS, &with_parents_named(sessions));
        [table, remarks.join("\n")].join("\n\n").trim_end().to_owned()
    })
}

/// Replaces the id of each parent that is in the list by its name.
fn with_parents_named(sessions: &[Session]) -> Vec<Session> {
    let names: HashMap<_, _> = sessions.iter().map(|it| (&it.id, it.address())).collect();
    let named = |id: &String| names.get(id).unwrap_or(id).clone();
    sessions
        .iter()
        .map(|it| Session { parent: it.parent.as_ref().map(named), ..it.clone() })
        .collect()
}

/// A line below the table, for what is too important to be cut short in a cell.
fn remark(session: &Session) -> Option<String> {
    let name = session.address();
    match &session.needs_you {
        Some(reason) => Some(format!("{name} needs you: {}", printable_line(reason))),
        None if session.unseen => {
            Some(format!("{name} has finished a turn that you have not seen; see `recado digest`"))
        }
        None if session.wakeable || session.is_over() => None,
        None => Some(format!("{name} cannot be woken; it sees messages only when it looks")),
    }
}

/// Leaves a cell empty if it has its usual value.
fn blank_if(value: &str, usual: &str) -> String {
    if value == usual { String::new() } else { value.to_owned() }
}

fn abbreviate_home(folder: &str) -> String {
    match env::home_dir().and_then(|home| Path::new(folder).strip_prefix(home).ok()) {
        Some(rest) => format!("~/{}", rest.display()).trim_end_matches('/').to_owned(),
        None => folder.to_owned(),
    }
}
