//! Who is calling: the kernel names the process, and its parents name the session.
//!
//! Variables and arguments never grant an identity here. They can only deny one.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use recado_core::wire::{Caller, Role};
use recado_core::{Code, SessionId};

use super::roster::Roster;
use super::session::Session;
use super::{Guest, Settings, folder, join, launch};
use crate::guard;
use crate::home::Home;
use crate::os::{self, Process, Status};
use crate::profile::{self, Profiles};

/// A caller, with its session at hand.
pub enum Identity {
    Session(Rc<Session>),
    Script,
    Operator,
}

impl Identity {
    pub fn caller(&self) -> Caller {
        match self {
            Self::Session(session) => Caller::Session(session.id),
            Self::Script => Caller::Script,
            Self::Operator => Caller::Operator,
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match self {
            Self::Session(session) => Some(session),
            Self::Script | Self::Operator => None,
        }
    }
}

/// Why a caller gets no link.
pub enum Rejection {
    /// Trying again may work, so its connection is just closed.
    Later,
    /// It is told this.
    Refused(Code, String),
}

/// A session's process, by the guest's files. It may have exited.
pub struct Agent {
    pub session: SessionId,
    pub process: Process,
    /// The name of its profile, or of its program if it has none.
    pub profile: String,
}

/// The process of every session that the guest has a file on.
pub fn agents(home: &Home) -> Vec<Agent> {
    let records = Roster::of(home).records();
    records
        .filter_map(|(session, it)| {
            Some(Agent { session, process: it.process?, profile: it.agent })
        })
        .collect()
}

/// The profiles that the guest last got from its host, or else the built-in ones.
pub fn profiles(home: &Home) -> Profiles {
    let file = fs::read(Roster::of(home).settings()).unwrap_or_default();
    serde_json::from_slice::<Settings>(&file).map_or_else(|_| profile::built_in(), |it| it.agents)
}

/// The running session that the process with this id is under, by the guest's files.
pub fn session_of(home: &Home, pid: u32) -> Option<SessionId> {
    let known: HashMap<_, _> = agents(home).iter().map(|it| (it.process, it.session)).collect();
    os::ancestors(pid).find_map(|status| known.get(&status.process).copied())
}

/// Writes down that the operator works in the repository of an agent that is about to join, unless
/// another agent's shell started it.
pub fn note_opened(home: &Home, agent: Process, folder: &Path) {
    if let Some(started) = agent.started().filter(|_| guard(home, agent.pid).is_ok()) {
        folder::note_operator(home, folder, started);
    }
}

/// Finds out who has opened a link. A shim under no session gets a new one.
pub async fn establish(guest: &Rc<Guest>, pid: u32, role: Role) -> Result<Identity, Rejection> {
    let lineage = Lineage::trace(guest, pid).await.ok_or(Rejection::Later)?;
    match (role, lineage.distrust(&guest.settings().agents), lineage.session) {
        (Role::Shim, Some(distrust), _) => Err(distrust.rejection()),
        (Role::Shim, None, None) => {
            join::register(guest, &lineage.chain).await.map(Identity::Session)
        }
        // Whichever conversation this command is from, it cannot be told.
        (_, Some(Distrust::Daemon(_)), _) => Ok(Identity::Script),
        (_, _, Some(session)) => Ok(Identity::Session(session)),
        (Role::Command { terminal }, _, None) => {
            let at_terminal = terminal && lineage.chain[0].foreground.is_some();
            let is_operator = at_terminal && guard(&guest.home, pid).is_ok();
            Ok(if is_operator { Identity::Operator } else { Identity::Script })
        }
    }
}

/// Who has run a hook.
pub enum Hooked {
    /// This session's own agent.
    Session(Rc<Session>),
    /// An agent with this profile, whose shim may yet get it a session.
    Newcomer(Process, String),
}

/// `None` if it is nobody's hook, or there is no telling whose.
pub async fn of_hook(guest: &Rc<Guest>, pid: u32) -> Option<Hooked> {
    let lineage = Lineage::trace(guest, pid).await?;
    let agents = &guest.settings().agents;
    if lineage.distrust(agents).is_some() {
        return None;
    }
    lineage.session.map(Hooked::Session).or_else(|| {
        lineage.chain[1..].iter().find_map(|parent| {
            let line = os::arguments(parent.process.pid);
            let (name, _) = agents.iter().find(|(_, profile)| profile.is_program(&line))?;
            Some(Hooked::Newcomer(parent.process, name.clone()))
        })
    })
}

/// A caller and its parents, up to the nearest session's process, or else to the top.
struct Lineage {
    chain: Vec<Status>,
    session: Option<Rc<Session>>,
}

/// Why a lineage does not show whose a process is. Each names an agent.
enum Distrust {
    Daemon(String),
    Nested(String),
}

impl Distrust {
    fn rejection(self) -> Rejection {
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

impl Lineage {
    /// `None` if the caller has exited.
    async fn trace(guest: &Rc<Guest>, pid: u32) -> Option<Self> {
        let mut chain: Vec<_> = os::ancestors(pid).collect();
        let mut found = nearest(guest, &chain);
        if found.is_none() {
            // An agent can be quicker than the news of its own launch, or of its joining.
            launch::adopt_for(guest, &chain).await;
            guest.joins.settle(&chain).await;
            found = nearest(guest, &chain);
        }
        if let Some((depth, _)) = found {
            chain.truncate(depth + 1);
        }
        (!chain.is_empty()).then(|| Self { chain, session: found.map(|(_, session)| session) })
    }

    fn distrust(&self, agents: &Profiles) -> Option<Distrust> {
        let parents = &self.chain[1..];
        let lines: Vec<_> = parents.iter().map(|it| os::arguments(it.process.pid)).collect();
        let in_daemon = agents.iter().find(|(_, it)| lines.iter().any(|line| it.is_daemon(line)));
        if let Some((agent, _)) = in_daemon {
            return Some(Distrust::Daemon(agent.clone()));
        }

        // Between a session's process and its shim there may be launchers, which are the agent's
        // program too and hand it their keyboard, and forks. Any other agent there is a new one.
        let keyboard = os::input(parents.last().filter(|_| self.session.is_some())?.process.pid);
        lines.windows(2).enumerate().find_map(|(depth, pair)| {
            let (line, parent) = (&pair[0], &pair[1]);
            let (agent, profile) = agents.iter().find(|(_, profile)| profile.is_program(line))?;
            let is_fork = line == parent;
            let is_again = !profile.is_program(parent)
                && lines[depth + 1..].iter().any(|line| profile.is_program(line));
            let is_detached = os::input(parents[depth].process.pid) != keyboard;
            (!is_fork && (is_again || is_detached)).then(|| Distrust::Nested(agent.clone()))
        })
    }
}

/// The first of these processes that is a session's, and how far up it is.
pub fn nearest(guest: &Guest, chain: &[Status]) -> Option<(usize, Rc<Session>)> {
    let sessions = guest.sessions.borrow();
    chain.iter().enumerate().find_map(|(depth, status)| {
        let is_it = |session: &&Rc<Session>| session.record().process == Some(status.process);
        Some((depth, sessions.values().find(is_it)?.clone()))
    })
}
