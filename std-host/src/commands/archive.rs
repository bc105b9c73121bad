//! `recado archive`

use anyhow::{Result, ensure};
use recado_api::{Archived, ExchangeRow, request};
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::{Output, at_terminal};

/// End a session and its open delegations; its messages stay readable
#[derive(clap::Args)]
pub struct Args {
    /// The session's name or id
    session: String,
    /// Do not ask before ending open delegations
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { mut session, yes }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect(home)?;
    if !yes && !out.json && at_terminal() {
        let preview = host.call(request::CheckArchive { session })?;
        confirm(&preview, out)?;
        // The name may belong to another session by the time that the person has answered.
        session = preview.session.id;
    }
    out.result(&host.call(request::Archive { session })?, |Archived { session, delegations }| {
        let (name, id) = (session.address(), &session.id);
        match describe(delegations).as_str() {
            "" => format!("Archived {name}. `recado restore {id}` brings it back."),
            ended => format!(
                "Archived {name}, which ended these delegations and requests:\n{ended}\
                 `recado restore {id}` brings the session back, but not those."
            ),
        }
    })
}

/// Asks the person, if any exchange would end, and fails unless they agree.
fn confirm(preview: &Archived, out: Output) -> Result<()> {
    let (name, open) = (preview.session.address(), describe(&preview.delegations));
    if open.is_empty() {
        return Ok(());
    }
    let question =
        format!("Archiving {name} ends these delegations and requests:\n{open}Archive it?");
    ensure!(out.confirm(&question)?, "{name} was not archived");
    Ok(())
}

fn describe(exchanges: &[ExchangeRow]) -> String {
    let line = |ExchangeRow { delegation_id: id, title, asker, worker, status, .. }: &_| {
        format!("  {id}  {} ({worker} for {asker}, {status})\n", printable_line(title))
    };
    exchanges.iter().map(line).collect()
}
