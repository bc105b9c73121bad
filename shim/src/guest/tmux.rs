//! tmux: Recado's own server, and single panes in any server.
//!
//! tmux expands `#` in some arguments, splits commands at `;` and hands a lone argument to a shell.
//! So it is given only ids, our own paths, our own notice, and names that have neither.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::{Notice, SessionId};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::environment::Variables;
use super::roster::Roster;
use crate::home::Home;
use crate::os::Process;

/// How long one tmux command may take.
const PATIENCE: Duration = Duration::from_secs(10);
/// The fields of a [`Listed`].
const LISTING: &str =
    "#{pid}|#{pane_id}|#{pane_pid}|#{pane_dead}|#{pane_dead_status}|#{pane_dead_signal}|#{@recado}";
const CONFIG: &str = include_str!("tmux.conf");

/// One pane of one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    pub socket: PathBuf,
    /// A later server on the same socket gives out the same pane ids again.
    pub server: Process,
    /// Such as `%7`, which stays when windows are moved or renumbered.
    pub id: String,
    /// The process that tmux started in it.
    pub pid: u32,
}

/// A pane as its server lists it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub pane: Pane,
    /// How its process exited, once the server has seen that and read its last output.
    pub exit: Option<String>,
    /// The launch that it was opened for.
    pub tag: String,
}

impl Listed {
    fn parse(socket: &Path, line: &str) -> Option<Self> {
        let [server, id, pid, dead, status, signal, tag] =
            line.splitn(7, '|').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let server = Process::of(server.parse().ok()?)?;
        let pane = Pane { socket: socket.into(), server, id: id.into(), pid: pid.parse().ok()? };
        let exit = match (status, signal) {
            _ if dead != "1" => None,
            ("", "") => None,
            ("", signal) => Some(format!("signal {signal}")),
            (status, _) => Some(format!("exit status {status}")),
        };
        Some(Self { pane, exit, tag: tag.into() })
    }
}

/// The panes of the server at `socket`.
pub async fn panes(socket: &Path) -> Result<Vec<Listed>> {
    // Not `list-panes -a`, which fails when there are none, just as if there were no server.
    let each_pane = ["#{W:#{P:", LISTING, "\n}}"].concat();
    let lines = run(client(socket), &[&["list-sessions", "-F", &each_pane]]).await?;
    Ok(lines.lines().filter_map(|line| Listed::parse(socket, line)).collect())
}

/// Has `binary` start the agent that `entry` describes, in a new pane of Recado's server, which is
/// started if need be. tmux refuses a `tag` that is in use, so a launch cannot happen twice.
///
/// Each agent has a tmux session to itself: it takes nobody's focus, and two terminals can show two.
pub async fn open(
    home: &Home,
    tag: &str,
    name: &str,
    binary: &Path,
    entry: &[u8],
    variables: Variables,
) -> Result<Listed> {
    let (socket, config) = (home.tmux_socket(), home.path().join("tmux.conf"));
    crate::home::replace(&config, CONFIG.as_bytes())
        .with_context(|| format!("cannot write {}", config.display()))?;
    let name = name.replace(['#', ';'], "_");
    let target = format!("={tag}:");

    let connect = || {
        let mut tmux = client(&socket);
        // The server keeps these variables, and outlives whoever signals the guest's process group.
        tmux.env_clear().envs(&variables).current_dir("/").process_group(0);
        tmux.arg("-f").arg(&config);
        tmux
    };
    // A step of its own, under this guest's own name: one that is killed may leave half a buffer.
    let (mut loading, buffer) = (connect(), format!("{tag}-{}", std::process::id()));
    loading.stdin(Stdio::piped());
    run_with(loading, &[&["start-server"], &["load-buffer", "-b", &buffer, "-"]], entry).await?;

    let mut tmux = connect();
    tmux.args(["new-session", "-d", "-P", "-F", LISTING, "-s", tag, "-n", &name, "--"]);
    tmux.arg(literal(binary.as_os_str())).args(["enter", &buffer, ";"]);
    let options: [&[&str]; 2] = [
        &["set-option", "-p", "-t", &target, "remain-on-exit", "on"],
        &["set-option", "-p", "-t", &target, "@recado", tag],
    ];
    let line = run(tmux, &options).await;
    if line.is_err() {
        let _ = run(client(&socket), &[&["delete-buffer", "-b", &buffer]]).await;
    }
    let line = line?;
    Listed::parse(&socket, line.trim_end()).with_context(|| format!("tmux answered {line:?}"))
}

/// Takes a buffer out of the server whose pane this process runs in.
pub fn take_buffer(name: &str) -> Result<String> {
    let socket =
        env::var_os("TMUX").and_then(|value| socket_in(&value)).context("this is no tmux pane")?;
    let commands = ["save-buffer", "-b", name, "-", ";", "delete-buffer", "-b", name];
    printed(&client(&socket).args(commands).output().map_err(cannot_run)?)
}

/// Sets the option that the status line of Recado's server shows.
pub async fn show_needs(socket: &Path, names: &str) -> Result<()> {
    run(client(socket), &[&["set-option", "-g", "@needs", names]]).await.map(drop)
}

impl Pane {
    /// The values of tmux's `format`, and the visible text with its attributes, at one moment.
    pub async fn look(&self, format: &str) -> Result<(String, String)> {
        let commands: [&[&str]; 2] = [
            &["display-message", "-p", "-t", &self.id, format],
            &["capture-pane", "-p", "-e", "-t", &self.id],
        ];
        let output = self.run(&commands).await?;
        let (values, text) = output.split_once('\n').context("tmux showed nothing")?;
        Ok((values.into(), text.into()))
    }

    /// The visible text with its attributes.
    pub async fn capture(&self) -> Result<String> {
        self.run(&[&["capture-pane", "-p", "-e", "-t", &self.id]]).await
    }

    /// Its plain text, from a little above the top of the screen.
    pub async fn text(&self) -> Result<String> {
        self.run(&[&["capture-pane", "-p", "-J", "-S", "-20", "-t", &self.id]]).await
    }

    /// The signal that ended its process, as tmux 3.2 writes it in the pane. That has no format for it.
    pub async fn fatal_signal(&self) -> Option<u8> {
        let text = self.text().await.ok()?;
        let rest = text.trim_end().lines().last()?.strip_prefix("Pane is dead (signal ")?;
        rest.split_once(',')?.0.parse().ok()
    }

    /// Pastes a notice, in brackets if the program has asked for them.
    pub async fn paste(&self, notice: Notice) -> Result<()> {
        let (buffer, text) = (format!("recado{}", self.id), &notice.to_string());
        let commands: [&[&str]; 2] = [
            &["set-buffer", "-b", &buffer, "--", text],
            &["paste-buffer", "-d", "-p", "-b", &buffer, "-t", &self.id],
        ];
        self.run(&commands).await.map(drop)
    }

    /// Presses the key with this name so many times.
    pub async fn press(&self, key: &'static str, times: usize) -> Result<()> {
        self.run(&[&["send-keys", "-N", &times.to_string(), "-t", &self.id, key]]).await.map(drop)
    }

    /// Closes it, which hangs up on its process. It is no error if it is gone.
    pub async fn close(&self) {
        if let Err(error) = self.run(&[&["kill-pane", "-t", &self.id]]).await {
            tracing::debug!("pane {} was not closed: {error:#}", self.id);
        }
    }

    async fn run(&self, commands: &[&[&str]]) -> Result<String> {
        ensure!(self.server.runs(), "its tmux server is gone");
        run(client(&self.socket), commands).await
    }
}

/// The command that shows a session's pane in this terminal.
pub fn attach_command(home: &Home, session: SessionId) -> Result<Command> {
    let record = Roster::of(home).record(session);
    let Some(record) = record.filter(|record| record.process.is_some_and(Process::runs)) else {
        bail!("the session is not running on this machine; `recado resume` starts it again");
    };
    let Some(pane) = record.pane.filter(|pane| pane.server.runs()) else {
        bail!("the session runs outside tmux, so it shows only in the terminal that opened it");
    };
    let inside = env::var_os("TMUX").and_then(|value| socket_in(&value));
    let mut tmux = Command::new("tmux");
    tmux.arg("-S").arg(&pane.socket);
    if inside.as_ref() == Some(&pane.socket) {
        tmux.arg("switch-client");
    } else {
        tmux.arg("attach-session").env_remove("TMUX");
    }
    tmux.args(["-t", &pane.id]);
    Ok(tmux)
}

/// Ends Recado's tmux server, and so every agent in it. It is no error if there is none.
pub fn kill_server(home: &Home) -> Result<()> {
    let socket = home.tmux_socket();
    if std::os::unix::net::UnixStream::connect(&socket).is_err() {
        return Ok(());
    }
    let output = client(&socket).arg("kill-server").output().map_err(cannot_run)?;
    printed(&output).map(drop)
}

/// The socket in a value of `$TMUX`, which goes on with the server's pid and a session's number.
pub fn socket_in(value: &OsStr) -> Option<PathBuf> {
    let socket = value.as_bytes().rsplitn(3, |&byte| byte == b',').nth(2)?;
    Some(OsStr::from_bytes(socket).into())
}

fn client(socket: &Path) -> Command {
    let mut tmux = Command::new("tmux");
    // Without -u, tmux prints `_` for what is not ASCII unless the locale happens to be UTF-8.
    tmux.arg("-u").arg("-S").arg(socket).stdin(Stdio::null());
    tmux
}

/// Runs commands in one go, with nothing else between them, and gives what they print.
async fn run(tmux: Command, commands: &[&[&str]]) -> Result<String> {
    run_with(tmux, commands, &[]).await
}

/// The same, with `input` for a client whose standard input is a pipe.
async fn run_with(mut tmux: Command, commands: &[&[&str]], input: &[u8]) -> Result<String> {
    tmux.args(commands.join(&";")).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut client =
        tokio::process::Command::from(tmux).kill_on_drop(true).spawn().map_err(cannot_run)?;
    let output = async {
        if let Some(mut pipe) = client.stdin.take() {
            // A client that has failed says why itself.
            let _ = pipe.write_all(input).await;
        }
        client.wait_with_output().await
    };
    printed(&timeout(PATIENCE, output).await.context("tmux does not answer")??)
}

fn printed(output: &Output) -> Result<String> {
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        // All that 3.3 says when a server of 3.6 hangs up on it.
        said @ "server exited unexpectedly" => bail!(
            "tmux: {said}; if it still runs, it is newer than the tmux on the guest's PATH: put \
             the newer one first, and restart the guest"
        ),
        said => bail!("tmux: {said}"),
    }
}

fn cannot_run(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::NotFound => anyhow!("tmux is not installed; install tmux 3.2 or later"),
        _ => anyhow!("cannot run tmux: {error}"),
    }
}

/// Keeps tmux from reading a `;` at the end of an argument as the end of the command.
fn literal(argument: &OsStr) -> OsString {
    match argument.as_bytes().strip_suffix(b";") {
        Some(rest) => OsString::from_vec([rest, b"\\;"].concat()),
        None => argument.into(),
    }
}
