//! Keeps the operator's commands from whatever an agent's shell started.
//!
//! A background job loses its parent, so ancestry is not enough. Each kind of evidence here can only
//! deny. On one account this stops a misled agent, not a determined program, which could edit the
//! store.

mod orphans;
mod variables;

use crate::home::Home;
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

/// Refuses a process that is under a session, or that an agent's shell left behind.
pub fn guard(home: &Home, pid: u32) -> Result<(), NotOperator> {
    let chain: Vec<_> = os::ancestors(pid).collect();
    let (agents, profiles) = (guest::agents(home), guest::profiles(home));
    let above = chain.iter().find_map(|it| agents.iter().find(|agent| agent.process == it.process));
    let cause = if let Some(agent) = above {
        format!("it runs under session {}", agent.session)
    } else if let Some(name) = variables::inherited(home, &chain, &profiles) {
        format!("it inherited {name} from a session")
    } else if let Some(agent) = agents.iter().find(|it| orphans::is_from(it, &chain, &profiles)) {
        format!("it was started in the background from session {}", agent.session)
    } else if !chain.first().is_some_and(|status| status.process.runs()) {
        // Asked last: a process that exited during the checks would have passed them all.
        "the host cannot see the process that gave it".to_owned()
    } else {
        return Ok(());
    };
    Err(NotOperator { cause })
}
