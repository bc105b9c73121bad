//! Agents that the operator opened by hand, whose first shim gets them a session.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use recado_core::wire::{self, GuestToHost};
use recado_core::{Access, Code, SessionId};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::folder::Folder;
use super::hooks::{self, Early};
use super::identity::{self, Rejection};
use super::roster::Record;
use super::session::Session;
use super::tmux::{self, Pane};
use super::{Guest, launch, limits, sight};
use crate::guard;
use crate::os::{self, Process, Status};
use crate::permissions::Permissions;
use crate::profile::Profile;

/// How many hooks are kept for agents that have not joined, and may never.
const EARLY_HOOKS: usize = 64;
const TMUX_SERVER: &str = "tmux: server";

/// The agents that are on their way to a session.
#[derive(Default)]
pub struct Joins {
    /// The requests that the host has yet to answer, by token.
    open: RefCell<HashMap<u64, Join>>,
    early: RefCell<Vec<Early>>,
}

struct Join {
    record: Record,
    permissions: Permissions,
    /// Takes the host's cause if it refuses. It is dropped when the request is over.
    refusal: watch::Sender<Option<String>>,
}

impl Joins {
    /// Takes the host's answer. The session exists at once, for the orders that follow.
    pub fn answered(&self, guest: &Rc<Guest>, token: u64, answer: Result<SessionId, &str>) {
        let Some(join) = self.open.borrow_mut().remove(&token) else { return };
        match answer {
            Ok(id) => {
                let agent = join.record.process;
                if let Some(process) = agent {
                    limits::take_snapshot(guest, id, process, join.permissions);
                }
                launch::take_in(guest, id, join.record);
                let Some(session) = guest.session(id) else { return };
                for hook in self.early.borrow_mut().extract_if(.., |it| Some(it.agent) == agent) {
                    // It is owed no notice yet, so there is no reply to lose.
                    hooks::hear(guest, &session, &hook.event, hook.class, &hook.payload);
                }
            }
            Err(cause) => drop(join.refusal.send(Some(cause.into()))),
        }
    }

    /// Keeps a hook until its agent has joined. Agents run their first hook and their shim at once.
    pub fn keep(&self, hook: Early) {
        let mut early = self.early.borrow_mut();
        early.retain(|it| it.agent.runs() && (it.agent, &it.event) != (hook.agent, &hook.event));
        if early.len() == EARLY_HOOKS {
            early.remove(0);
        }
        early.push(hook);
    }

    /// The conversation that an agent's hooks have last named.
    fn conversation(&self, agent: Process, profile: &Profile) -> Option<String> {
        let early = self.early.borrow();
        let mut own = early.iter().rev().filter(|hook| hook.agent == agent);
        own.find_map(|hook| profile.hear(&hook.event, &hook.payload).conversation)
    }

    /// Drops the requests to a host that is gone.
    pub fn abandon(&self) {
        self.open.take();
    }

    /// Waits until none of these processes is joining, and gives the cause of a refusal.
    pub async fn settle(&self, chain: &[Status]) -> Option<String> {
        let concerns =
            |join: &&Join| chain.iter().any(|it| join.record.process == Some(it.process));
        let mut refusal = self.open.borrow().values().find(concerns)?.refusal.subscribe();
        refusal.wait_for(Option::is_some).await.ok()?.clone()
    }
}

/// Gets a session for the agent of the shim that `chain` begins with.
pub async fn register(guest: &Rc<Guest>, chain: &[Status]) -> Result<Rc<Session>, Rejection> {
    let chain = &chain[agent_depth(chain)..];
    let agent = &chain[0];
    // An agent can outlive its launcher for a moment when its pane is closed, and is no new one.
    if os::is_hung_up(agent.process.pid) {
        return Err(Rejection::Later);
    }
    let pane = pane_of(chain).await;
    // Another shim of the same agent may have got there meanwhile.
    if let Some((_, session)) = identity::nearest(guest, &chain[..1]) {
        return Ok(session);
    }

    let line = os::arguments(agent.process.pid);
    let settings = guest.settings();
    let profile = settings.agents.iter().find(|(_, profile)| profile.is_program(&line));
    let name = profile.map_or(&agent.name, |(name, _)| name);
    // Known from the start, or a message could resume the same conversation a second time.
    let conversation = profile.and_then(|(_, profile)| {
        let named = guest.joins.conversation(agent.process, profile);
        named.or_else(|| profile.resumes(&line).map(str::to_owned))
    });
    let folder = os::folder(agent.process.pid).unwrap_or_else(|_| "/".into());
    identity::note_opened(&guest.home, agent.process, &folder);
    let folder = &*folder.to_string_lossy();
    let token = token(agent.process);
    let host = guest.uplink.current().ok_or(Rejection::Later)?;
    guest.joins.open.borrow_mut().entry(token).or_insert_with(|| {
        let conversation = conversation.as_deref();
        let profile = profile.map(|(_, profile)| profile);
        let permissions = limits::of_process(&guest.home, profile, agent.process);
        // Settings can be written by an agent, so they only make it count as `bypass`. So does a
        // command line that came from another agent's shell.
        let is_shown = permissions.program.is_none_or(|program| program.bypasses(&line))
            && guard(&guest.home, agent.process.pid).is_ok();
        let access =
            permissions.access.min(if is_shown { Access::Bypass } else { Access::Prompts });
        let _ = host.send(&GuestToHost::Join {
            token,
            agent: name,
            folder,
            conversation,
            access: Some(access),
        });
        let record = Record {
            agent: name.clone(),
            by_hand: true,
            folder: Some(Folder { path: folder.into(), ..Folder::default() }),
            folder_id: os::file_id(folder.as_ref()),
            process: Some(agent.process),
            protocol: wire::VERSION,
            access: Some(permissions.access),
            first_mode: permissions.mode.clone(),
            class: Some(permissions.access.class()),
            pane,
            conversation: conversation.map(Into::into),
            ..Record::default()
        };
        Join { record, permissions, refusal: watch::Sender::default() }
    });

    if let Some(cause) = guest.joins.settle(&chain[..1]).await {
        return Err(Rejection::Refused(Code::NoIdentity, cause));
    }
    identity::nearest(guest, &chain[..1]).map(|(_, session)| session).ok_or(Rejection::Later)
}

/// How far above a shim its agent is.
///
/// A wrapper, whether a shell or not, hands the shim its own input. The agent is the first process
/// that does not: it holds the other end. But a person's shell, tmux or init is no agent, and to
/// take it for one would make a session of everything else that it starts.
fn agent_depth(chain: &[Status]) -> usize {
    let input = os::input(chain[0].process.pid).filter(|input| os::is_pipe(input));
    let is_wrapper = |it: &&Status| input.is_some() && os::input(it.process.pid) == input;
    let depth = 1 + chain[1..].iter().take_while(is_wrapper).count();
    let is_agent = |it: &Status| {
        let is_keeper = matches!(&*it.name, TMUX_SERVER | "systemd");
        it.process.pid != 1 && !is_keeper && !sight::is_bare_shell(it)
    };
    if chain.get(depth).is_some_and(is_agent) { depth } else { depth - 1 }
}

/// The pane whose keyboard is the agent's. `$TMUX` says only which server to ask.
async fn pane_of(chain: &[Status]) -> Option<Pane> {
    let agent = chain[0].process.pid;
    let socket = tmux::socket_in(&os::variable(agent, "TMUX")?)?;
    // It is as `tmux -S` was given it, so it may start from the server's folder.
    let server = chain.iter().find(|status| status.name == TMUX_SERVER);
    let folder = server.and_then(|it| os::folder(it.process.pid).ok()).unwrap_or_default();
    let panes = tmux::panes(&folder.join(socket)).await.inspect_err(|error| {
        tracing::warn!("process {agent} cannot be woken, since its pane is not found: {error:#}");
    });
    let panes = panes.ok()?;
    let mut panes = panes.into_iter().map(|listed| listed.pane);
    let pane = panes.find(|pane| chain.iter().any(|status| status.process.pid == pane.pid))?;
    // Keys would not reach an agent that reads a pipe, or sits in an editor's own terminal.
    os::input(agent).is_some_and(|input| Some(input) == os::input(pane.pid)).then_some(pane)
}

/// The same for one process whichever guest asks, so that a join survives a `kill -9`.
fn token(agent: Process) -> u64 {
    let digest = Sha256::digest(serde_json::to_vec(&agent).unwrap_or_default());
    digest.iter().take(8).fold(0, |token, &byte| token << 8 | u64::from(byte))
}
