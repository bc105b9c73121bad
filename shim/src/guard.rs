//! Keeps the operator's commands from agents.
//!
//! On one account this stops a misled agent, not a determined program, which could edit the store.

use std::ffi::OsString;
use std::path::Path;

use crate::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use crate::{guest, os};

/// Why a process is not the operator's.
#[derive(Debug, thiserror::Error)]
#[error(
    "this command is the operator's, and was refused because {cause}; \
     ask the operator to run it in a terminal of their own"
)]
pub struct NotOperator {
    cause: String,
}

/// Refuses a process that is under a session, or that inherited a session's marker.
pub fn guard(home: &Home, pid: u32) -> Result<(), NotOperator> {
    let ancestors: Vec<_> = os::ancestors(pid).map(|status| status.process).collect();
    let cause = if let Some(session) = guest::session_of(home, pid) {
        format!("it runs under session {session}")
    } else if os::variable(pid, SESSION_VARIABLE).is_some()
        || ancestors.iter().any(|process| is_marked(home, process.pid))
    {
        format!("it inherited {SESSION_VARIABLE} from a session")
    } else if !ancestors.first().is_some_and(|process| process.runs()) {
        // Asked last: a process that exited during the checks would have passed them all.
        "the host cannot see the process that gave it".to_owned()
    } else {
        return Ok(());
    };
    Err(NotOperator { cause })
}

/// Whether a process has the marker of one of this host's sessions. An agent of another host may
/// run this one for a test.
fn is_marked(home: &Home, pid: u32) -> bool {
    let is_another = |folder: OsString| {
        let folders = Path::new(&folder).canonicalize().ok().zip(home.path().canonicalize().ok());
        folders.is_some_and(|(theirs, ours)| theirs != ours)
    };
    os::variable(pid, SESSION_VARIABLE).is_some()
        && !os::variable(pid, HOME_VARIABLE).is_some_and(is_another)
}
