//! Stops the host, the guest, the tmux server and its agents, even after their folder was removed.
//!
//! Only the holders of this folder's locks, its tmux server and that server's panes are signalled.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use recado_api::{Command, request};
use recado_ipc::home::Home;
use recado_ipc::lock::{holder, orphaned_holders};
use recado_sys::fs::real_path;
use recado_sys::process::{Process, ProcessStatus, Signal, arguments_of, shares_mounts, user_pids};
use recado_sys::socket::listener_pid;

use super::folder::supervisor_lock;
use super::socket::connect_if_running;

/// How long a process gets to exit, before the next signal.
const TIMEOUT: Duration = Duration::from_secs(5);
/// How often to check whether it has exited.
const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// Whether the operator has stopped the host, and has not started it since.
pub fn is_requested(home: &Home) -> bool {
    home.stop_marker().exists()
}

/// Removes the stop marker, so that the host may start again.
pub fn clear_request(home: &Home) {
    let _ = fs::remove_file(home.stop_marker());
}

/// What [`stop_all`] found running, and stopped.
#[derive(Debug, Default)]
pub struct Stopped {
    /// Whether the host or its supervisor was running.
    pub host: bool,
    /// Whether the local guest was running.
    pub guest: bool,
    /// Whether Recado's tmux server was running.
    pub tmux: bool,
    /// How many agents were in its panes.
    pub agents: usize,
}

/// Stops the host, the local guest, Recado's tmux server and the agents in it.
pub fn stop_all(home: &Home) -> Result<Stopped> {
    // A guest whose folder is gone exits by itself when its host does.
    let had_guest = !holders(home, &home.guest_lock()).is_empty();
    let host = stop_host(home)?;
    // The guest is stopped before the agents, so that they count as lost and their exchanges stay
    // open.
    let guest = stop_guest(home)? || had_guest;

    let servers = tmux_servers(home);
    let in_pane = |it: &ProcessStatus| servers.iter().any(|server| server.pid == it.parent);
    let panes = user_pids().filter_map(ProcessStatus::of).filter(in_pane);
    let agents: Vec<_> = panes.map(|it| it.process).collect();
    recado_tmux::kill_server(home)?;
    servers.iter().copied().try_for_each(terminate)?;
    // tmux has sent them SIGHUP. They get a moment to save their conversations.
    if !wait_for_all(&agents) {
        for &agent in &agents {
            agent.kill_group();
            terminate(agent)?;
        }
    }
    Ok(Stopped { host, guest, tmux: !servers.is_empty(), agents: agents.len() })
}

/// Stops the host and its supervisor, and waits until they exit. Returns whether either was
/// running.
pub fn stop_host(home: &Home) -> Result<bool> {
    // A sandbox that forbids sockets may hide the host's process too, so this fails early there.
    connect_if_running(home)?;
    // Errors are ignored, because a stop must work on a full disk.
    let _ = home.create().map(|()| recado_ipc::home::create_file(&home.stop_marker()));
    let (supervisors, hosts) =
        (holders(home, &supervisor_lock(home)), holders(home, &home.host_lock()));
    for &host in &hosts {
        // The stream stays open until the host exits, because closing it would cancel the command.
        let asked = UnixStream::connect(home.operator_socket()).and_then(|mut stream| {
            writeln!(stream, "{}", serde_json::json!(Command::Stop(request::Stop))).map(|()| stream)
        });
        if asked.is_err() || !wait_for_exit(host) {
            terminate(host)?;
        }
    }
    if !wait_for_all(&supervisors) {
        supervisors.iter().copied().try_for_each(terminate)?;
        holders(home, &home.host_lock()).into_iter().try_for_each(terminate)?;
    }
    Ok(!hosts.is_empty() || !supervisors.is_empty())
}

/// Stops the local guest, and waits until it exits. Returns whether it was running.
pub fn stop_guest(home: &Home) -> Result<bool> {
    let guests = holders(home, &home.guest_lock());
    guests.iter().copied().try_for_each(terminate)?;
    Ok(!guests.is_empty())
}

/// Returns the holder of a lock, and any process that still holds a deleted file of that name.
fn holders(home: &Home, lock: &Path) -> Vec<Process> {
    holder(lock).into_iter().chain(orphaned_holders(home, lock)).collect()
}

/// Returns the tmux server at the folder's socket, and any whose socket there was removed.
fn tmux_servers(home: &Home) -> Vec<Process> {
    let socket = real_path(&home.tmux_socket());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let listener = runtime.and_then(|it| it.block_on(listener_pid(&home.tmux_socket()))).ok();
    let names_socket = |pair: &[String]| {
        let path = Path::new(&pair[1]);
        pair[0] == "-S" && path.is_absolute() && real_path(path) == socket
    };
    let is_server = |it: &ProcessStatus| {
        let pid = it.process.pid;
        // A server keeps the command line of the client that started it.
        listener == Some(pid)
            || it.is_tmux_server()
                && arguments_of(pid).windows(2).any(names_socket)
                && shares_mounts(pid)
    };
    user_pids().filter_map(ProcessStatus::of).filter(is_server).map(|it| it.process).collect()
}

/// Sends SIGTERM, and then SIGKILL if the process does not exit in time.
fn terminate(process: Process) -> Result<()> {
    let ended = [Signal::TERM, Signal::KILL].into_iter().any(|signal| {
        process.signal(signal);
        wait_for_exit(process)
    });
    ensure!(ended, "process {} does not exit, even when killed", process.pid);
    Ok(())
}

fn wait_for_exit(process: Process) -> bool {
    wait_for_all(&[process])
}

/// Waits up to [`TIMEOUT`], and returns whether all the processes have exited.
fn wait_for_all(processes: &[Process]) -> bool {
    let deadline = Instant::now() + TIMEOUT;
    let are_gone = || processes.iter().all(|process| process.is_gone());
    while !are_gone() && Instant::now() < deadline {
        thread::sleep(POLL_INTERVAL);
    }
    are_gone()
}
