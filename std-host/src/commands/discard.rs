//! `recado discard`

use anyhow::{Result, ensure};
use recado_api::{Discarded, ReviewedWork, request};
use recado_ipc::home::Home;
use recado_text::printable_line;

use crate::connection;
use crate::output::{Output, warn};

/// End a session, and remove its worktree and branch without landing them
#[derive(clap::Args)]
pub struct Args {
    /// A delegation's or a landing's id, or a session's name or id
    id: String,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { id: mut work, yes }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    if !yes {
        let ReviewedWork { review, session_id, .. } =
            host.call(request::Review { work, ..Default::default() })?;
        let branch = printable_line(&review.branch);
        let preview = host.call(request::Discard { work: session_id.clone(), dry_run: true })?;
        preview
            .lost
            .iter()
            .for_each(|files| warn(&format!("these files would be lost for good: {files}")));
        let question =
            format!("Discard {branch} ({}), with its worktree and its session?", review.summary());
        ensure!(out.confirm(&question)?, "{branch} was not discarded");
        // A name may belong to another session by the time that the person has answered.
        work = session_id;
    }
    let discarded = host.call(request::Discard { work, dry_run: false })?;
    out.result(&discarded, |Discarded { branch, restore, lost, .. }| {
        let lost = lost.as_ref().map(|files| format!("\nIt does not bring back {}.", printable_line(files)));
        format!("Discarded {branch}. Until git prunes its commits, this brings the branch back:\n  {restore}{}", lost.unwrap_or_default())
    })
}
