//! A tmux client, for Recado's own server and for single panes in any server.
//!
//! tmux expands `#` in some arguments, splits commands at `;`, and passes a lone argument to a
//! shell. So it is given only ids, Recado's own paths and notices, and names with those characters
//! removed.

mod client;
mod settings;

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use recado_core::Notice;
use recado_ipc::home::Home;
use recado_sys::process::Process;
use serde::{Deserialize, Serialize};

use self::client::{cannot_run, client, output_of, run, source};

/// The tmux format that [`ListedPane`] is parsed from.
const LISTING: &str =
    "#{pid}|#{pane_id}|#{pane_pid}|#{pane_dead}|#{pane_dead_status}|#{pane_dead_signal}|#{@recado}";
/// The tmux format of whether a client's terminal has the focus, of its last input, and of its window's
/// panes. tmux 3.2 does not know of the focus, so there a terminal counts as having it.
const VIEWER: &str =
    "#{||:#{m:*focused*,#{client_flags}},#{m:3.2*,#{version}}} #{client_activity} #{P:#{pane_id} }";

/// One pane of one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pane {
    /// The socket of the pane's server.
    pub socket: PathBuf,
    /// The server's process. It is needed because a later server on the same socket reuses pane
    /// ids.
    pub server: Process,
    /// The pane id, such as `%7`, which does not change when windows are moved or renumbered.
    pub id: String,
    /// The process that tmux started in the pane.
    pub pid: u32,
}

/// A pane as its server lists it.
#[derive(Clone, Debug)]
pub struct ListedPane {
    /// The pane.
    pub pane: Pane,
    /// How the pane's process exited, once the server has noticed and has read its last output.
    pub exit: Option<String>,
    /// The tag of the launch that the pane was opened for.
    pub tag: String,
}

impl ListedPane {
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

/// Lists the panes of the server at `socket`.
pub async fn panes(socket: &Path) -> Result<Vec<ListedPane>> {
    // `list-panes -a` is not used, because it fails with no panes just as it does with no server.
    let each_pane = ["#{W:#{P:", LISTING, "\n}}"].concat();
    let lines = run(client(socket), &[&["list-sessions", "-F", &each_pane]]).await?;
    Ok(lines.lines().filter_map(|line| ListedPane::parse(socket, line)).collect())
}

/// Opens a pane in Recado's server, starting that if needed, and runs `binary enter` there to start
/// the agent that `spec` describes. tmux refuses a `tag` that is in use, so a launch cannot happen
/// twice.
///
/// Each agent gets its own tmux session, so it takes nobody's focus, and two terminals can show two
/// agents.
pub async fn open(
    home: &Home,
    tag: &str,
    name: &str,
    binary: &Path,
    spec: &[u8],
    variables: BTreeMap<String, String>,
) -> Result<ListedPane> {
    let (socket, config) = (home.tmux_socket(), settings::write(home)?);
    let name = name.replace(['#', ';'], "_");
    let target = format!("={tag}:");

    let connect = || {
        let mut tmux = client(&socket);
        // The server keeps this environment, and must survive a signal to the guest's process
        // group.
        tmux.env_clear().envs(&variables).current_dir("/").process_group(0);
        tmux.arg("-f").arg(&config);
        tmux
    };
    // The spec holds credentials, so it goes into an option and not a paste buffer, which a program in
    // any pane can read. It is named after this guest, because a killed one may leave part of one.
    let option = format!("@{tag}-{}", std::process::id());
    let script = format!("set-option -g {option} '{}'\n", BASE64_STANDARD.encode(spec));
    let applied =
        source(connect(), &script, &[&["show-options", "-gqv", settings::HASH_OPTION]]).await?;
    if let Err(error) = settings::update(home, applied.trim_end()).await {
        tracing::warn!("tmux's settings were not updated: {error:#}");
    }

    let mut tmux = connect();
    tmux.args(["new-session", "-d", "-P", "-F", LISTING, "-s", tag, "-n", &name, "--"]);
    tmux.arg(literal(binary.as_os_str())).args(["enter", &option, ";"]);
    let options: [&[&str]; 2] = [
        &["set-option", "-p", "-t", &target, "remain-on-exit", "on"],
        &["set-option", "-p", "-t", &target, "@recado", tag],
    ];
    let line = run(tmux, &options).await;
    if line.is_err() {
        let _ = run(client(&socket), &[&["set-option", "-gu", &option]]).await;
    }
    let line = line?;
    ListedPane::parse(&socket, line.trim_end()).with_context(|| format!("tmux answered {line:?}"))
}

/// Reads and deletes the `spec` that [`open`] left in the tmux server that this process runs in.
pub fn take_spec(option: &str) -> Result<Vec<u8>> {
    let socket = env::var_os("TMUX")
        .and_then(|value| socket_in(&value))
        .context("this is not a tmux pane")?;
    let commands = ["show-options", "-gv", option, ";", "set-option", "-gu", option];
    let encoded = output_of(&client(&socket).args(commands).output().map_err(cannot_run)?)?;
    Ok(BASE64_STANDARD.decode(encoded.trim_end())?)
}

/// A pane that an attached terminal shows.
#[derive(Clone, Debug)]
pub struct ShownPane {
    /// The pane's id.
    pub id: String,
    /// Whether that terminal has the focus.
    pub has_focus: bool,
    /// When that terminal last sent a key, rounded down to a second.
    pub last_key: SystemTime,
}

/// Lists the panes that the clients of the server at `socket` show.
pub async fn shown_panes(socket: &Path) -> Result<Vec<ShownPane>> {
    // tmux makes its socket executable while any client is attached, which saves asking it.
    if socket.metadata()?.mode() & 0o100 == 0 {
        return Ok(Vec::new());
    }
    let clients = run(client(socket), &[&["list-clients", "-F", VIEWER]]).await?;
    let panes = clients.lines().flat_map(|line| {
        let mut words = line.split_whitespace();
        let has_focus = words.next() == Some("1");
        let seconds = words.next().and_then(|it| it.parse().ok()).unwrap_or_default();
        let last_key = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        words.map(move |id| ShownPane { id: id.into(), has_focus, last_key })
    });
    Ok(panes.collect())
}

/// Sets the option that the status line of Recado's server shows.
pub async fn set_status_names(socket: &Path, names: &str) -> Result<()> {
    run(client(socket), &[&["set-option", "-g", "@needs", names]]).await.map(drop)
}

impl Pane {
    /// Returns the expansion of `format` and the visible text with its styles, both from the same
    /// moment.
    pub async fn capture_with(&self, format: &str) -> Result<(String, String)> {
        let commands: [&[&str]; 2] = [
            &["display-message", "-p", "-t", &self.id, format],
            &["capture-pane", "-p", "-e", "-t", &self.id],
        ];
        let output = self.run(&commands).await?;
        let (values, text) = output.split_once('\n').context("tmux printed nothing")?;
        Ok((values.into(), text.into()))
    }

    /// Returns the visible text with its styles.
    pub async fn capture(&self) -> Result<String> {
        self.run(&[&["capture-pane", "-p", "-e", "-t", &self.id]]).await
    }

    /// Returns the plain text, starting a little above the top of the screen.
    pub async fn text(&self) -> Result<String> {
        self.run(&[&["capture-pane", "-p", "-J", "-S", "-20", "-t", &self.id]]).await
    }

    /// The signal that ended the pane's process, read from the pane's text because tmux 3.2 has no
    /// format for it.
    pub async fn fatal_signal(&self) -> Option<u8> {
        let text = self.text().await.ok()?;
        let rest = text.trim_end().lines().last()?.strip_prefix("Pane is dead (signal ")?;
        rest.split_once(',')?.0.parse().ok()
    }

    /// Pastes a notice, as a bracketed paste if the program has asked for that.
    pub async fn paste(&self, notice: Notice) -> Result<()> {
        let (buffer, text) = (format!("recado{}", self.id), &notice.to_string());
        let commands: [&[&str]; 2] = [
            &["set-buffer", "-b", &buffer, "--", text],
            &["paste-buffer", "-d", "-p", "-b", &buffer, "-t", &self.id],
        ];
        self.run(&commands).await.map(drop)
    }

    /// Presses the named key `times` times.
    pub async fn press(&self, key: &'static str, times: usize) -> Result<()> {
        self.run(&[&["send-keys", "-N", &times.to_string(), "-t", &self.id, key]]).await.map(drop)
    }

    /// Closes the pane, which sends its process `SIGHUP`. A pane that is already gone is not an
    /// error.
    pub async fn close(&self) {
        if let Err(error) = self.run(&[&["kill-pane", "-t", &self.id]]).await {
            tracing::debug!("pane {} was not closed: {error:#}", self.id);
        }
    }

    /// The command that shows the pane in this terminal.
    pub fn attach_command(&self) -> Command {
        let inside = env::var_os("TMUX").and_then(|value| socket_in(&value));
        let mut tmux = Command::new("tmux");
        tmux.arg("-S").arg(&self.socket);
        if inside.as_ref() == Some(&self.socket) {
            tmux.arg("switch-client");
        } else {
            // tmux reads this variable itself only from 3.6 on.
            if env::var("COLORTERM").is_ok_and(|it| matches!(&*it, "truecolor" | "24bit")) {
                tmux.args(["-T", "RGB"]);
            }
            tmux.arg("attach-session").env_remove("TMUX");
        }
        tmux.args(["-t", &self.id]);
        tmux
    }

    async fn run(&self, commands: &[&[&str]]) -> Result<String> {
        ensure!(self.server.is_running(), "its tmux server is gone");
        run(client(&self.socket), commands).await
    }
}

/// Kills Recado's tmux server, and with it every agent in it. A missing server is not an error.
pub fn kill_server(home: &Home) -> Result<()> {
    let socket = home.tmux_socket();
    if std::os::unix::net::UnixStream::connect(&socket).is_err() {
        return Ok(());
    }
    let output = client(&socket).arg("kill-server").output().map_err(cannot_run)?;
    output_of(&output).map(drop)
}

/// Extracts the socket from a value of `$TMUX`, where the server's pid and a session number follow
/// it.
pub fn socket_in(value: &OsStr) -> Option<PathBuf> {
    let socket = value.as_bytes().rsplitn(3, |&byte| byte == b',').nth(2)?;
    Some(OsStr::from_bytes(socket).into())
}

/// Keeps tmux from reading a `;` at the end of an argument as the end of the command.
fn literal(argument: &OsStr) -> OsString {
    match argument.as_bytes().strip_suffix(b";") {
        Some(rest) => OsString::from_vec([rest, b"\\;"].concat()),
        None => argument.into(),
    }
}
