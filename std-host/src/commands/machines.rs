//! `recado machines`

use anyhow::Result;
use recado_api::{MachineRow, request};
use recado_core::Connection;
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::Output;
use crate::table::{Column, table};

/// List the machines and other hosts, with their state and reach
#[derive(clap::Args)]
pub struct Args;

/// The cells of one line, for a machine or for another host.
struct Line {
    name: String,
    relation: &'static str,
    state: Connection,
    sessions: usize,
    version: Option<String>,
    listen: Option<String>,
    reach: String,
}

const COLUMNS: &[Column<Line>] = &[
    Column::exact("NAME", |it| it.name.clone()),
    Column::exact("HOST", |it| it.relation.to_owned()),
    Column::exact("STATE", |it| it.state.to_string()),
    Column::exact("SESSIONS", |it| it.sessions.to_string()),
    Column::exact("VERSION", |it| it.version.clone().unwrap_or_default()),
    Column::prose("LISTEN", |it| it.listen.clone().unwrap_or_default()),
    Column::prose("REACH", |it| it.reach.clone()),
];

pub fn run(Args: Args, home: &Home, out: Output) -> Result<()> {
    out.result(&connection::connect_to_list(home)?.call(request::ListMachines)?, |rows| {
        let lines: Vec<_> = rows.iter().cloned().map(Line::from).collect();
        let problems = rows.iter().filter_map(MachineRow::host).filter_map(|host| {
            Some(format!("{}: {}", host.name, printable_line(host.problem.as_ref()?)))
        });
        [table(COLUMNS, &lines)].into_iter().chain(problems).collect::<Vec<_>>().join("\n\n")
    })
}

impl From<MachineRow> for Line {
    fn from(row: MachineRow) -> Self {
        match row {
            MachineRow::Machine(machine) => Self {
                name: machine.name,
                relation: "",
                state: machine.state,
                sessions: machine.sessions,
                version: machine.version,
                listen: machine.listen,
                reach: match machine.reach.as_deref() {
                    None => "all".to_owned(),
                    Some([]) => "only itself".to_owned(),
                    Some(names) => names.join(", "),
                },
            },
            MachineRow::Host { host, .. } => Self {
                name: host.name,
                relation: if host.mirrored { "mirrored" } else { "mirrors this one" },
                state: host.state,
                sessions: host.sessions,
                version: host.version,
                listen: None,
                reach: String::new(),
            },
        }
    }
}
