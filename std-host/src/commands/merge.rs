//! `recado merge`

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use recado_api::{Landing, LandingProgress, request};
use recado_core::LandingStatus;
use recado_ipc::home::Home;
use recado_supervisor::Client;
use recado_text::ansi;

use super::landings::describe;
use crate::connection::{self, POLL_INTERVAL};
use crate::output::Output;

/// The longest pause between two looks at a landing. The pause grows with the time that it has taken.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// How long to wait for a landed branch to be removed.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(30);

/// Check a branch merged with its target, and land it; this fails unless it lands
#[derive(clap::Args)]
pub struct Args {
    /// A delegation's or a landing's id, or a session's name or id
    id: String,
    /// The branch to merge into; by default the one that the work started from
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Land it as one commit
    #[arg(long)]
    squash: bool,
    /// The message of the merge commit, or of the squashed one
    #[arg(long, short, allow_hyphen_values = true)]
    message: Option<String>,
}

pub fn run(Args { id, into, squash, message }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let queued = host.call(request::Merge { work: id, into, squash, message, reviewed: None })?;
    let landing = follow(host, &queued.landing_id, out)?;
    let Landing { landing_id: id, into, cleanup, .. } = &landing;
    if out.json {
        out.value(&landing)?;
    }
    let next = match landing.status {
        LandingStatus::Landed if out.json => return Ok(()),
        LandingStatus::Landed => {
            return out.line(
                &[describe(&landing)]
                    .into_iter()
                    .chain(cleanup.clone())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        LandingStatus::Blocked => {
            format!("It goes on by itself once that is cleared, unless you run `recado deny {id}`.")
        }
        _ => format!("{into} is untouched."),
    };
    bail!("{} {next}", describe(&landing))
}

/// Prints a landing's progress, until it is over or needs the operator.
fn follow(host: &mut Client, id: &str, out: Output) -> Result<Landing> {
    let (started, mut landed_at) = (Instant::now(), None);
    let (mut status, mut printed) = (None, String::new());
    loop {
        let LandingProgress { landing, output } =
            host.call(request::GetLanding { id: id.into() })?;
        let has_stopped = landing.status.is_final() || landing.status.needs_operator();
        if !out.json {
            if status.replace(landing.status) != Some(landing.status) && !has_stopped {
                out.line(&describe(&landing))?;
            }
            let output = ansi::strip(&output);
            let whole_lines = if has_stopped {
                &output
            } else {
                &output[..output.rfind('\n').map_or(0, |at| at + 1)]
            };
            // The host keeps only the end of the output, and none once the checks have passed.
            for line in whole_lines.strip_prefix(&printed).unwrap_or(whole_lines).lines() {
                out.line(&format!("  │ {line}"))?;
            }
            if !whole_lines.is_empty() {
                printed = whole_lines.into();
            }
        }
        let awaits_cleanup = landing.status == LandingStatus::Landed
            && landing.cleanup.is_none()
            && landed_at.get_or_insert_with(Instant::now).elapsed() < CLEANUP_TIMEOUT;
        if has_stopped && !awaits_cleanup {
            return Ok(landing);
        }
        thread::sleep((started.elapsed() / 20).clamp(POLL_INTERVAL, MAX_POLL_INTERVAL));
    }
}
