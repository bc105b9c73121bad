//! Gets a session for an agent that the operator opened by hand, when its first shim connects.

use std::path::Path;
use std::rc::Rc;

use recado_core::wire::{self, GuestToHost};
use recado_core::{Access, Code, SessionId};
use recado_ipc::home::{Home, SESSION_VARIABLE};
use recado_profile::{Profiles, SHELLS, find_agent};
use recado_roster::{SessionFolder, SessionRecord, check_operator};
use recado_sys::fs::file_id;
use recado_sys::process::{
    Process, ProcessStatus, arguments_of, user_pids, variable_of, working_folder_of,
};
use recado_sys::terminal::{input_terminal_of, reads_pipe};
use recado_tmux as tmux;
use recado_tmux::Pane;
use tokio::sync::watch;

use super::ancestry::{Rejection, nearest};
use crate::guest::driver::{HookCall, is_bare_shell};
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::joins::{EarlyHook, Join};
use crate::guest::sessions::session::Session;
use crate::guest::sessions::{access, folder, launch};
use crate::hash::stable_hash;

/// Gets a session for the agent of the shim at the start of `chain`.
pub async fn register(
    guest: &Rc<Guest>,
    chain: &[ProcessStatus],
) -> Result<Rc<Session>, Rejection> {
    let chain = &chain[agent_depth(chain, &guest.settings().agents)..];
    let agent = &chain[0];
    if has_outlived_pane(guest, agent) {
        return Err(Rejection::Later);
    }
    let pane = pane_of(chain).await;
    // Another shim of the same agent may have joined meanwhile.
    if let Some((_, session)) = nearest(guest, &chain[..1]) {
        return Ok(session);
    }

    let line = arguments_of(agent.process.pid);
    let settings = guest.settings();
    let profile = find_agent(&settings.agents, &line);
    let name = profile.map_or(&agent.name, |(name, _)| name);
    // The host needs the conversation from the start, or a message could resume it a second time.
    let conversation = profile.and_then(|(_, profile)| {
        let named = guest.joins.conversation(agent.process, profile);
        named.or_else(|| profile.resumed_conversation(&line).map(str::to_owned))
    });
    let folder = working_folder_of(agent.process.pid).unwrap_or_else(|_| "/".into());
    record_opened_by_hand(&guest.home, agent.process, &folder);
    let folder = &*folder.to_string_lossy();
    let token = token(agent.process);
    let host = guest.uplink.current().ok_or(Rejection::Later)?;
    guest.joins.begin(token, || {
        let conversation = conversation.as_deref();
        let profile = profile.map(|(_, profile)| profile);
        let permissions = access::of_process(&guest.home, profile, agent.process);
        // An agent can write settings, and can start a command line from its shell. Either makes
        // the new session count as `bypass`, but neither grants it that access.
        let is_chosen = permissions.program.is_none_or(|program| program.bypasses(&line));
        let may_bypass = (is_chosen || permissions.bypass_by_default)
            && check_operator(&guest.home, agent.process.pid).is_ok();
        let access =
            permissions.access.min(if may_bypass { Access::Bypass } else { Access::Prompts });
        let _ = host.send(&GuestToHost::Join {
            token,
            agent: name,
            folder,
            conversation,
            access: Some(access),
        });
        let [model, effort] = profile.map(|it| it.unreported_choice(&line)).unwrap_or_default();
        let record = SessionRecord {
            model,
            effort,
            agent: name.clone(),
            by_hand: true,
            folder: Some(SessionFolder { path: folder.into(), ..SessionFolder::default() }),
            folder_id: file_id(folder.as_ref()),
            process: Some(agent.process),
            protocol: wire::VERSION,
            access: Some(permissions.access),
            first_mode: permissions.mode.clone(),
            class: Some(permissions.access.class()),
            pane,
            conversation: conversation.map(Into::into),
            ..SessionRecord::default()
        };
        Join { record, permissions, refusal: watch::Sender::default() }
    });

    if let Some(cause) = guest.joins.wait_for_answer(&chain[..1]).await {
        return Err(Rejection::Refused(Code::NoIdentity, cause));
    }
    nearest(guest, &chain[..1]).map(|(_, session)| session).ok_or(Rejection::Later)
}

/// Handles the host's answer to a join. The session is created at once, because orders for it
/// may follow.
pub fn handle_answer(guest: &Rc<Guest>, token: u64, answer: Result<SessionId, &str>) {
    let Some(join) = guest.joins.finish(token) else { return };
    match answer {
        Ok(id) => {
            let agent = join.record.process;
            if let Some(process) = agent {
                access::take_snapshot(guest, id, process, join.permissions);
            }
            launch::adopt_running(guest, id, join.record);
            let Some(session) = guest.session(id) else { return };
            for EarlyHook { event, class, payload, .. } in guest.joins.take_early_hooks(agent) {
                // No notice is pending yet, so discarding the hook's output loses nothing.
                guest.answer_hook(&session, HookCall { event: &event, class, payload: &payload });
            }
        }
        Err(cause) => drop(join.refusal.send(Some(cause.into()))),
    }
}

/// Records that the operator works in the repository of an agent that is about to join, unless
/// another agent's shell started that agent.
fn record_opened_by_hand(home: &Home, agent: Process, folder: &Path) {
    if let Some(started) = agent.start_time().filter(|_| check_operator(home, agent.pid).is_ok()) {
        folder::record_operator(home, folder, started);
    }
}

/// Whether Recado launched this agent, and has closed its pane. Such an agent can briefly outlive its
/// launcher, and must not join as a new one.
///
/// A process in a container or a service may lack a terminal and a session leader too. So one that
/// was started while the session in its variables has been running is not such an agent.
fn has_outlived_pane(guest: &Guest, agent: &ProcessStatus) -> bool {
    let Some(named) = variable_of(agent.process.pid, SESSION_VARIABLE) else { return false };
    let session = named.to_str().and_then(|id| guest.session(id.parse().ok()?));
    let current = session.and_then(|it| it.record().process).filter(|it| it.is_running());
    agent.foreground.is_none()
        && Process::of(agent.session).is_none()
        && current.is_none_or(|it| agent.process.start_time() < it.start_time())
}

/// The index of a shim's agent in its chain of ancestors.
///
/// The agent is the first ancestor that is not a wrapper. A wrapper, such as a shell or npm's launcher,
/// reads the agent's pipe and passes it on to the shim. A person's shell, tmux and init are never the
/// agent, or everything else that they start would count as that session.
fn agent_depth(chain: &[ProcessStatus], agents: &Profiles) -> usize {
    let is_known = |it: &ProcessStatus| find_agent(agents, &arguments_of(it.process.pid)).is_some();
    let may_wrap = |it: &&ProcessStatus| {
        let line = arguments_of(it.process.pid);
        let program = line.first().and_then(|it| it.rsplit('/').next()).unwrap_or_default();
        (SHELLS.contains(&program) || line.join(" ").ends_with(" mcp"))
            && reads_pipe(it.process.pid)
            && !is_known(it)
    };
    let mut depth = 1 + chain[1..].iter().take_while(may_wrap).count();
    if !chain.get(depth).is_some_and(is_known) {
        // A script with another child may be feeding the shim itself.
        let has_one_child = |it: &&ProcessStatus| {
            let all = user_pids().filter_map(ProcessStatus::of);
            all.filter(|child| child.parent == it.process.pid).count() == 1
        };
        depth = 1 + chain[1..depth].iter().take_while(has_one_child).count();
    }
    let is_agent = |it: &ProcessStatus| {
        let is_service = it.is_tmux_server() || it.name == "systemd";
        it.process.pid != 1 && !is_service && !is_bare_shell(it)
    };
    if chain.get(depth).is_some_and(is_agent) { depth } else { depth - 1 }
}

/// Finds the tmux pane whose input goes to the agent. `$TMUX` is trusted only for which server to
/// ask.
async fn pane_of(chain: &[ProcessStatus]) -> Option<Pane> {
    let agent = chain[0].process.pid;
    let socket = tmux::socket_in(&variable_of(agent, "TMUX")?)?;
    // The path is as it was given to `tmux -S`, so it may be relative to the server's folder.
    let server = chain.iter().find(|status| status.is_tmux_server());
    let folder = server.and_then(|it| working_folder_of(it.process.pid).ok()).unwrap_or_default();
    let panes = tmux::panes(&folder.join(socket)).await.inspect_err(|error| {
        tracing::warn!("process {agent} cannot be woken, since its pane is not found: {error:#}");
    });
    let panes = panes.ok()?;
    let mut panes = panes.into_iter().map(|listed| listed.pane);
    let pane = panes.find(|pane| chain.iter().any(|status| status.process.pid == pane.pid))?;
    // Keystrokes would not reach an agent that reads a pipe, or runs in an editor's own terminal.
    input_terminal_of(agent)
        .is_some_and(|it| Some(it) == input_terminal_of(pane.pid))
        .then_some(pane)
}

/// The join token of a process. Every guest derives the same one, so a join survives a `kill -9`.
fn token(agent: Process) -> u64 {
    stable_hash(serde_json::to_vec(&agent).unwrap_or_default())
}
