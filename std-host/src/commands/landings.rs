//! `recado landings`

use anyhow::Result;
use recado_api::{Landing, request};
use recado_core::LandingStatus;
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::{Output, warn_if_cut};
use crate::table::{Column, table};

/// List the commits that are on their way into a branch, and those that were
#[derive(clap::Args)]
pub struct Args;

const COLUMNS: &[Column<Landing>] = &[
    Column::exact("ID", |it| it.landing_id.clone()),
    Column::exact("STATUS", |it| it.status.to_string()),
    Column::prose("BRANCH", |it| it.branch.clone()),
    Column::prose("INTO", |it| it.into.clone()),
    Column::exact("HEAD", |it| format!("{:.7}", it.head)),
    Column::prose("REASON", |it| it.reason.clone().unwrap_or_default()),
];

pub fn run(_: Args, home: &Home, out: Output) -> Result<()> {
    let landings = connection::connect(home)?.call(request::ListLandings)?;
    out.list(&landings, "No landings. `recado merge ID` lands a delegation's branch.", |rows| {
        let advice = match rows.iter().any(|it| it.status == LandingStatus::Held) {
            true => "\n\nLook with `recado diff ID`, and decide with `recado approve ID` or `recado deny ID`.",
            false => "",
        };
        table(COLUMNS, rows) + advice
    })?;
    warn_if_cut(landings.len(), "landings", "recado timeline");
    Ok(())
}

/// A sentence on a landing's state.
pub fn describe(landing: &Landing) -> String {
    let Landing { landing_id, head, into, status, .. } = landing;
    let state = match (status, landing.commit) {
        (_, Some(commit)) => format!("has landed, and moved {into} to {commit:.12}"),
        (LandingStatus::Checking, _) => "is being checked".into(),
        (LandingStatus::Conflict, _) => "has a conflict".into(),
        (LandingStatus::Failed, _) => "has failed".into(),
        _ => format!("is {status}"),
    };
    let reason = landing.reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    let mut text = format!("Landing {landing_id} of {head:.12} into {into} {state}{reason}.");
    if !landing.left_out.is_empty() {
        text += &format!(" It lacks the uncommitted changes to {}.", landing.left_out.join(", "));
    }
    printable_line(&text).into()
}
