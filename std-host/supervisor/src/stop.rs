//! Ending the host, the guest, the tmux server and its agents, even after their folder was removed.
//!
//! Only the holders of this folder's locks, its tmux server and that one's panes are ever signalled.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use recado_api::{Command, request};
use recado_ipc::home::Home;
use recado_ipc::lock::orphaned_holders;
use recado_sys::fs::real_path;
use recado_sys::process::{Process, ProcessStatus, Signal, arguments_of, shares_mounts, user_pids};
use recado_sys::socket::peer_pid;

use super::{connect_if_running, holder, keeper_lock};

/// How long a process has to finish its work.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often to look meanwhile.
const STEP: Duration = Duration::from_millis(3);

/// Whether the operator's last word on the host was `stop`.
pub fn was_asked(home: &Home) -> bool {
    home.stop_marker().exists()
}

/// Takes a `stop` back.
pub fn forget(home: &Home) {
    let _ = fs::remove_file(home.stop_marker());
}

/// What [`stop_all`] found running, and ended.
#[derive(Debug, Default)]
pub struct Stopped {
    pub host: bool,
    pub guest: bool,
    pub tmux: bool,
    pub agents: usize,
}

/// Stops the host, the local guest, Recado's tmux server and the agents in it.
pub fn stop_all(home: &Home) -> Result<Stopped> {
    // A guest whose folder is gone exits by itself when its host does.
    let had_guest = !holders(home, &home.guest_lock()).is_empty();
    let host = stop_host(home)?;
    // The guest goes first, so the agents count as lost and their exchanges stay open.
    let guest = stop_guest(home)? || had_guest;

    let servers = tmux_servers(home);
    let in_pane = |it: &ProcessStatus| servers.iter().any(|server| server.pid == it.parent);
    let panes = user_pids().filter_map(ProcessStatus::of).filter(in_pane);
    let agents: Vec<_> = panes.map(|it| it.process).collect();
    recado_tmux::kill_server(home)?;
    servers.iter().copied().try_for_each(end)?;
    // tmux has hung up on them, and they get a moment to save their conversations.
    if !all_exit(&agents) {
        for &agent in &agents {
            agent.kill_group();
            end(agent)?;
        }
    }
    Ok(Stopped { host, guest, tmux: !servers.is_empty(), agents: agents.len() })
}

/// Stops the host and its keeper, and waits until they are gone. Tells whether either ran.
pub fn stop_host(home: &Home) -> Result<bool> {
    // A sandbox may hide the host's process too, and it would then seem not to run.
    connect_if_running(home)?;
    // On a full disk the stop must go on.
    let _ = home.create().map(|()| recado_ipc::home::create_file(&home.stop_marker()));
    let (keepers, hosts) = (holders(home, &keeper_lock(home)), holders(home, &home.host_lock()));
    for &host in &hosts {
        // Its exit is the answer. Hanging up sooner would withdraw the command.
        let asked = UnixStream::connect(home.operator_socket()).and_then(|mut stream| {
            writeln!(stream, "{}", serde_json::json!(Command::Stop(request::Stop))).map(|()| stream)
        });
        if asked.is_err() || !exits(host) {
            end(host)?;
        }
    }
    if !all_exit(&keepers) {
        keepers.iter().copied().try_for_each(end)?;
        holders(home, &home.host_lock()).into_iter().try_for_each(end)?;
    }
    Ok(!hosts.is_empty() || !keepers.is_empty())
}

/// Stops the local guest, and waits until it is gone. Tells whether it ran.
pub fn stop_guest(home: &Home) -> Result<bool> {
    let guests = holders(home, &home.guest_lock());
    guests.iter().copied().try_for_each(end)?;
    Ok(!guests.is_empty())
}

/// The holder of one of the folder's locks, and those who held it before it was removed.
fn holders(home: &Home, lock: &Path) -> Vec<Process> {
    holder(lock).into_iter().chain(orphaned_holders(home, lock)).collect()
}

/// The tmux server that listens at the folder's socket, and any that was started to listen there.
fn tmux_servers(home: &Home) -> Vec<Process> {
    let socket = real_path(&home.tmux_socket());
    let listener = UnixStream::connect(home.tmux_socket()).and_then(peer_pid).ok();
    let names_socket = |pair: &[String]| {
        let path = Path::new(&pair[1]);
        pair[0] == "-S" && path.is_absolute() && real_path(path) == socket
    };
    let is_server = |it: &ProcessStatus| {
        let pid = it.process.pid;
        // A server keeps the command line of the client that started it, and leaves its terminal.
        let is_daemon = it.name.starts_with("tmux") && it.session == pid && it.foreground.is_none();
        listener == Some(pid)
            || is_daemon && arguments_of(pid).windows(2).any(names_socket) && shares_mounts(pid)
    };
    user_pids().filter_map(ProcessStatus::of).filter(is_server).map(|it| it.process).collect()
}

fn end(process: Process) -> Result<()> {
    let ended = [Signal::TERM, Signal::KILL].into_iter().any(|signal| {
        process.signal(signal);
        exits(process)
    });
    ensure!(ended, "process {} does not exit, even when killed", process.pid);
    Ok(())
}

fn exits(process: Process) -> bool {
    all_exit(&[process])
}

fn all_exit(processes: &[Process]) -> bool {
    let deadline = Instant::now() + PATIENCE;
    let are_gone = || processes.iter().all(|process| process.is_gone());
    while !are_gone() && Instant::now() < deadline {
        thread::sleep(STEP);
    }
    are_gone()
}
