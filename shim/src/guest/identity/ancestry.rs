//! Traces a process through its ancestors to its session.

use std::rc::Rc;

use recado_core::Code;
use recado_profile::{Profiles, find_agent};
use recado_sys::process::{ProcessStatus, ancestors, arguments_of};
use recado_sys::terminal::input_terminal_of;

use crate::guest::sessions::context::Guest;
use crate::guest::sessions::launch;
use crate::guest::sessions::session::Session;

/// Why a caller is not given a link.
pub enum Rejection {
    /// A retry may succeed, so the connection is simply closed.
    Later,
    /// The caller is sent this code and message.
    Refused(Code, String),
}

/// A caller and its ancestors, up to the nearest session's process if there is one.
pub struct Ancestry {
    pub chain: Vec<ProcessStatus>,
    pub session: Option<Rc<Session>>,
}

/// Why an ancestry does not identify a session. Each variant holds the name of an agent.
pub enum Ambiguity {
    Daemon(String),
    Nested(String),
}

impl Ambiguity {
    pub fn rejection(self) -> Rejection {
        let message = match self {
            Self::Daemon(agent) => format!(
                "this {agent} runs in a daemon that all its windows share, so they cannot be told \
                 apart; start it with `recado run {agent}`, or stop its daemon and have \
                 `recado install {agent}` keep that turned off"
            ),
            Self::Nested(agent) => format!(
                "this {agent} was started from inside another agent's session, and may not speak \
                 as that session; use `delegate` there, or `recado run {agent}` in a terminal"
            ),
        };
        Rejection::Refused(Code::NoIdentity, message)
    }
}

impl Ancestry {
    /// Traces a process. Returns `None` if it has exited.
    pub async fn trace(guest: &Rc<Guest>, pid: u32) -> Option<Self> {
        let mut chain: Vec<_> = ancestors(pid).collect();
        let mut found = nearest(guest, &chain);
        if found.is_none() {
            // An agent can call before the guest has learnt the result of its launch or its join.
            launch::adopt_for(guest, &chain).await;
            guest.joins.wait_for_answer(&chain).await;
            found = nearest(guest, &chain);
        }
        if let Some((depth, _)) = found {
            chain.truncate(depth + 1);
        }
        (!chain.is_empty()).then(|| Self { chain, session: found.map(|(_, session)| session) })
    }

    pub fn ambiguity(&self, agents: &Profiles) -> Option<Ambiguity> {
        let parents = &self.chain[1..];
        let lines: Vec<_> = parents.iter().map(|it| arguments_of(it.process.pid)).collect();
        let in_daemon = agents.iter().find(|(_, it)| lines.iter().any(|line| it.is_daemon(line)));
        if let Some((agent, _)) = in_daemon {
            return Some(Ambiguity::Daemon(agent.clone()));
        }

        // Between a session's process and its shim there may be forks, and launchers, which share
        // its terminal. Without a terminal, a launcher is the same program in the same process group.
        // Any other agent in between is a nested one.
        let top = parents.last().filter(|_| self.session.is_some())?;
        let terminal = input_terminal_of(top.process.pid);
        lines.windows(2).enumerate().find_map(|(depth, pair)| {
            let (line, parent, status) = (&pair[0], &pair[1], &parents[depth]);
            let (agent, profile) = find_agent(agents, line)?;
            let is_fork = line == parent;
            let is_repeated = !profile.is_program(parent)
                && lines[depth + 1..].iter().any(|line| profile.is_program(line));
            let is_detached = input_terminal_of(status.process.pid) != terminal
                || terminal.is_none() && (status.group != top.group || !profile.is_program(parent));
            (!is_fork && (is_repeated || is_detached)).then(|| Ambiguity::Nested(agent.clone()))
        })
    }
}

/// Finds the first process in `chain` that is a session's, and returns its index and the session.
pub fn nearest(guest: &Guest, chain: &[ProcessStatus]) -> Option<(usize, Rc<Session>)> {
    let sessions = guest.sessions.borrow();
    chain.iter().enumerate().find_map(|(depth, status)| {
        let is_match = |session: &&Rc<Session>| session.record().process == Some(status.process);
        Some((depth, sessions.values().find(is_match)?.clone()))
    })
}
