//! A replacement for SSH between two hosts, with fault injection.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

use crate::{JsonExt, Team, stdout_of, until};

/// The name by which the far host knows the near host.
pub const NEAR_NAME: &str = "laptop";

/// The near host's `command`. It connects its input and output to two named pipes, and announces
/// them to the test through the pipe `connections`.
const CONNECT_SCRIPT: &str = r#"cd "$0" && mkfifo $$.up $$.down && exec 3<&0 || exit
cat <&3 >$$.up 2>/dev/null &
echo $$ >connections
exec cat $$.down"#;

/// The transport from one `[hosts.NAME]` table to one far host. It runs the real `recado link`, and
/// a test can count, stall or cut its traffic.
///
/// ```no_run
/// # use recado_testkit::Team;
/// let (near, far) = (Team::new(), Team::new());
/// let ssh = near.mirror("build", &far);
/// let builder = far.start("builder");
/// near.await_mirrored(&["builder"]);
/// ssh.cut();
/// ```
pub struct FakeSsh {
    name: String,
    folder: PathBuf,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    /// The `recado link` process of each connection since the last cut.
    links: Vec<Child>,
    connections: usize,
    cuts: usize,
    is_cut: bool,
    bytes_relayed: usize,
    /// The value of `bytes_relayed` at which traffic stalls.
    stall_at: Option<usize>,
}

impl Team {
    /// Creates a transport to `far`. This host connects only when it is configured with
    /// [`FakeSsh::settings`].
    pub fn fake_ssh(&self, name: &str, far: &Team) -> FakeSsh {
        let folder = self.folder(format!("ssh/{name}"));
        stdout_of(self.command("mkfifo").arg(folder.join("connections")));
        // Opening the pipe for writing too prevents an end of file between two connections.
        let connections =
            File::options().read(true).write(true).open(folder.join("connections")).unwrap();
        let log = File::create(self.home.path().join(format!("{name}-link.log"))).unwrap();
        let mut link = far.command("recado");
        link.args(["link", "--as", NEAR_NAME])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log);

        let ssh = FakeSsh { name: name.to_owned(), folder: folder.clone(), shared: Arc::default() };
        let (shared, link) = (ssh.shared.clone(), Arc::new(Mutex::new(link)));
        thread::spawn(move || {
            let connections = BufReader::new(connections).lines().map_while(Result::ok);
            for connection in connections.take_while(|connection| !connection.is_empty()) {
                let (shared, link, connection) =
                    (shared.clone(), link.clone(), folder.join(connection));
                thread::spawn(move || relay_connection(&shared, &link, &connection));
            }
        });
        ssh
    }

    /// Mirrors `far` under this name, and waits for the link. This replaces the team's settings.
    #[track_caller]
    pub fn mirror(&self, name: &str, far: &Team) -> FakeSsh {
        let ssh = self.fake_ssh(name, far);
        self.configure(&ssh.settings());
        self.await_link(name);
        ssh
    }

    /// Returns another host's row of `recado machines`, or null if there is none.
    #[track_caller]
    pub fn host_row(&self, name: &str) -> Value {
        let rows = self.rows(&["machines"]);
        rows.into_iter().find(|row| row["name"] == name).unwrap_or_default()
    }

    /// Waits until the link to another host is up.
    #[track_caller]
    pub fn await_link(&self, name: &str) {
        until(&format!("a link to {name}"), || self.host_row(name)["state"] == "connected");
    }

    /// Waits until this host knows that its link to another is down.
    #[track_caller]
    pub fn await_no_link(&self, name: &str) {
        until(&format!("the link to {name} to go"), || self.host_row(name)["state"] != "connected");
    }

    /// Returns the rows of `recado sessions` that belong to other hosts.
    #[track_caller]
    pub fn mirrored_sessions(&self) -> Vec<Value> {
        self.rows(&["sessions"]).into_iter().filter(|row| row["host"].is_string()).collect()
    }

    /// Waits until the mirrored sessions have exactly these names.
    #[track_caller]
    pub fn await_mirrored(&self, names: &[&str]) {
        let mut wanted = names.to_vec();
        wanted.sort_unstable();
        until(&format!("{names:?} to be mirrored"), || {
            let rows = self.mirrored_sessions();
            let mut listed: Vec<_> =
                rows.iter().filter_map(|row| row.text("name").split('@').next()).collect();
            listed.sort_unstable();
            listed == wanted
        });
    }
}

impl FakeSsh {
    /// Returns the `[hosts.NAME]` table that makes the near host use this transport.
    pub fn settings(&self) -> String {
        format!(
            "[hosts.{}]\ncommand = {}\n",
            self.name,
            json!(["sh", "-c", CONNECT_SCRIPT, self.folder])
        )
    }

    /// Returns the number of bytes relayed so far, in both directions together.
    pub fn bytes_relayed(&self) -> usize {
        self.state().bytes_relayed
    }

    /// Returns how many times the near host has connected.
    pub fn connections(&self) -> usize {
        self.state().connections
    }

    /// Relays `bytes` more bytes, and then stalls without closing the connection.
    pub fn stall_after(&self, bytes: usize) {
        let mut state = self.state();
        state.stall_at = Some(state.bytes_relayed + bytes);
    }

    /// Waits until the stall set by [`stall_after`](Self::stall_after) has begun.
    #[track_caller]
    pub fn await_stall(&self) {
        until("the transport to stall", || {
            let state = self.state();
            state.stall_at == Some(state.bytes_relayed)
        });
    }

    /// Closes the open connections, losing bytes in flight, and rejects new ones until
    /// [`restore`](Self::restore).
    pub fn cut(&self) {
        let mut state = self.state();
        (state.is_cut, state.stall_at) = (true, None);
        state.cuts += 1;
        for mut link in state.links.drain(..) {
            let _ = link.kill().and_then(|()| link.wait());
        }
        self.shared.1.notify_all();
    }

    /// Ends a cut or a stall.
    pub fn restore(&self) {
        let mut state = self.state();
        (state.is_cut, state.stall_at) = (false, None);
        self.shared.1.notify_all();
    }

    /// Ends a cut, but keeps a stall in place.
    pub fn accept_connections(&self) {
        self.state().is_cut = false;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap()
    }
}

impl Drop for FakeSsh {
    fn drop(&mut self) {
        self.cut();
        let _ = fs::write(self.folder.join("connections"), "\n");
    }
}

/// Relays one connection to a new `recado link` process.
fn relay_connection(shared: &(Mutex<State>, Condvar), link: &Mutex<Command>, connection: &Path) {
    let up = File::open(connection.with_extension("up"));
    let down = File::options().write(true).open(connection.with_extension("down"));
    let (Ok(up), Ok(down)) = (up, down) else { return };

    let mut state = shared.0.lock().unwrap();
    state.connections += 1;
    if state.is_cut {
        return;
    }
    let mut link = link.lock().unwrap().spawn().unwrap();
    let (input, output) = (link.stdin.take().unwrap(), link.stdout.take().unwrap());
    state.links.push(link);
    let cuts = state.cuts;
    drop(state);
    thread::scope(|scope| {
        scope.spawn(|| copy(shared, cuts, up, input));
        copy(shared, cuts, output, down);
    });
}

/// Copies bytes in one direction, until either end hangs up or the transport is cut.
fn copy(shared: &(Mutex<State>, Condvar), cuts: usize, mut from: impl Read, mut to: impl Write) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let mut rest = &buffer[..length];
        while !rest.is_empty() {
            let is_stalled =
                |it: &mut State| it.cuts == cuts && it.stall_at == Some(it.bytes_relayed);
            let mut state = shared.1.wait_while(shared.0.lock().unwrap(), is_stalled).unwrap();
            if state.cuts != cuts {
                return;
            }
            let allowed =
                state.stall_at.map_or(usize::MAX, |stall_at| stall_at - state.bytes_relayed);
            let (now, later) = rest.split_at(allowed.min(rest.len()));
            state.bytes_relayed += now.len();
            drop(state);
            if to.write_all(now).is_err() {
                return;
            }
            rest = later;
        }
    }
}
