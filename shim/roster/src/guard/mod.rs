//! Keeps the operator's commands from processes that an agent's shell started.
//!
//! A background job loses its parent, so ancestry alone is not enough. Each kind of evidence here
//! can only deny access. On a single account this stops a misled agent, but not a determined
//! program, which could edit the store.

mod orphans;
mod variables;

use recado_ipc::home::Home;
use recado_sys::process::ancestors;

use crate::agents::{agents, profiles};

/// Why a process does not count as the operator's.
#[derive(Debug, thiserror::Error)]
#[error(
    "this command is the operator's, and was refused because {cause}; \
     ask the operator to run it in a terminal of their own"
)]
pub struct NotOperator {
    cause: String,
}

/// Fails if a process runs under a session, or was left behind by an agent's shell.
pub fn check_operator(home: &Home, pid: u32) -> Result<(), NotOperator> {
    let chain: Vec<_> = ancestors(pid).collect();
    let (agents, profiles) = (agents(home), profiles(home));
    let above = chain.iter().find_map(|it| agents.iter().find(|agent| agent.process == it.process));
    let cause = if let Some(agent) = above {
        format!("it runs under session {}", agent.session)
    } else if let Some(name) = variables::inherited(home, &chain, &profiles) {
        format!("it inherited {name} from a session")
    } else if let Some(agent) = agents.iter().find(|it| orphans::is_from(it, &chain, &profiles)) {
        format!("it was started in the background from session {}", agent.session)
    } else if !chain.first().is_some_and(|status| status.process.is_running()) {
        // This is checked last, because a process that exited during the checks would have passed
        // them all.
        "the host cannot see the process that gave it".to_owned()
    } else {
        return Ok(());
    };
    Err(NotOperator { cause })
}
