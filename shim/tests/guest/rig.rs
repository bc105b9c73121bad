//! The test rig: a guest in a temporary folder, the host's end of its link, and scripted agents.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use recado_core::wire::{self, Ending, GuestToHost, HostToGuest, Order, Report};
use recado_core::{Activity, Presence, SessionId};
use recado_ipc::frames;
use recado_ipc::home::Home;
use recado_profile::{GuestSettings, Place, Plan, Profile};
use tempfile::TempDir;

pub const ONE: SessionId = SessionId(1);
pub const TWO: SessionId = SessionId(2);
const BINARY: &str = env!("CARGO_BIN_EXE_recado-shim");
const TIMEOUT: Duration = Duration::from_secs(30);

/// A shell command that opens an MCP session, calls `wait`, and keeps running.
const CLIENT: &str = r#"{ echo '{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"0"}}}'; echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'; echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait","arguments":{}}}'; sleep 90; } | recado-shim mcp"#;

/// Runs [`CLIENT`] in the background, with the shim's output going to the file `output`.
pub fn waiting_shim(output: &str) -> String {
    format!("{CLIENT} >{output} &")
}

/// Polls until `find` returns a value.
#[track_caller]
pub fn until<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits until a file contains `text`, and returns its contents.
#[track_caller]
pub fn written(path: impl AsRef<Path>, text: &str) -> String {
    until(|| fs::read_to_string(&path).ok().filter(|whole| whole.contains(text)))
}

/// One end of a stream of frames.
pub struct FrameStream(pub UnixStream);

impl FrameStream {
    pub fn new(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self(stream)
    }

    pub fn send(&mut self, frame: &impl wire::Encodable) {
        self.0.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// The next frame's body, or `None` once the other end has closed.
    #[track_caller]
    pub fn next(&mut self) -> Option<Vec<u8>> {
        let mut prefix = [0; wire::PREFIX_BYTES];
        if let Err(error) = self.0.read_exact(&mut prefix) {
            assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "nothing came");
            return None;
        }
        let mut body = vec![0; wire::body_length(prefix).unwrap()];
        self.0.read_exact(&mut body).ok().map(|()| body)
    }
}

pub struct Rig {
    pub home: Home,
    pub settings: GuestSettings,
    /// For the plans of delegates with a worktree.
    pub worktree_setup: Vec<String>,
    pub host: Option<FrameStream>,
    pub guest: Option<Child>,
    listener: UnixListener,
    folder: TempDir,
}

impl Rig {
    /// A connected guest that knows `agent.sh` as `plain`, and with screen rules as `screened`.
    pub fn new() -> Self {
        // Put the characters that are special to tmux or to a shell in every path.
        let folder = tempfile::Builder::new().prefix("g #{x} $y;").tempdir().unwrap();
        let home = Home::at(folder.path().canonicalize().unwrap().join("home"));
        home.create().unwrap();
        let listener = UnixListener::bind(home.local_socket()).unwrap();
        listener.set_nonblocking(true).unwrap();
        let settings = GuestSettings { agents: recado_profile::built_in() };
        let mut rig = Self {
            home,
            settings,
            worktree_setup: Vec::new(),
            host: None,
            guest: None,
            listener,
            folder,
        };

        rig.script("agent", include_str!("agent.sh"));
        rig.define("plain", "command = ['agent', '{args}', '{prompt}']");
        let screened = r#"
            command = ['agent']
            hooks = [
                { event = 'Prompt' },
                { event = 'Stop', state = 'idle', ends_turn = true, reply = 'go on: {prompt}' },
            ]
            screen = { prompt = '^>', dialog = [{ row = 'Allow' }], busy = [{ row = 'Working' }] }
        "#;
        rig.define("screened", screened);
        rig.start_guest();
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// Puts a program on the guest's `PATH`.
    pub fn script(&self, name: &str, text: &str) {
        // Another process writes the file, because a thread that forked here would keep it busy
        // (`ETXTBSY`).
        self.shell(r#"printf %s "$2" >"$1""#, &[name, text]);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn define(&mut self, name: &str, table: &str) {
        let profile = Profile::define(name, table.parse().unwrap()).unwrap();
        self.settings.agents.insert(name.into(), profile);
        self.configure();
    }

    pub fn configure(&mut self) {
        if let Some(host) = &mut self.host {
            host.send(&HostToGuest::Settings(&serde_json::to_string(&self.settings).unwrap()));
        }
    }

    /// A command that inherits nothing from the tests' own environment.
    pub fn command(&self, program: &str) -> Command {
        let ours = [self.path(""), Path::new(BINARY).parent().unwrap().into()];
        let system = env::var_os("PATH").unwrap();
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&system))).unwrap();
        let mut command = Command::new(program);
        command.env_clear().env("PATH", path).env("HOME", self.path(""));
        command
            .env("RECADO_HOME", self.home.path())
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
    }

    /// Runs a shell command in the rig's folder, and returns its output.
    #[track_caller]
    pub fn shell(&self, line: &str, arguments: &[&str]) -> String {
        let output = self.command("sh").args(["-ec", line, "sh"]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        self.shell(r#"tmux -S "$RECADO_HOME/tmux.sock" "$@""#, arguments)
    }

    pub fn guest_command(&self) -> Command {
        let mut command = self.command(BINARY);
        command.args(["guest", "--host", &format!("unix:{}", self.home.local_socket().display())]);
        command
    }

    /// Starts a guest, and returns the frames of its sync.
    pub fn start_guest(&mut self) -> Vec<String> {
        self.guest = Some(self.guest_command().spawn().unwrap());
        self.accept()
    }

    pub fn kill_guest(&mut self) {
        if let Some(mut guest) = self.guest.take() {
            guest.kill().unwrap();
            guest.wait().unwrap();
        }
        self.host = None;
        while self.listener.accept().is_ok() {}
    }

    /// Accepts the guest's connection, and returns the frames of its sync.
    pub fn accept(&mut self) -> Vec<String> {
        self.host = Some(FrameStream::new(until(|| self.listener.accept().ok()).0));
        self.expect(|frame| matches!(frame, GuestToHost::Hello { .. }).then_some(()));
        self.send(&HostToGuest::Welcome { version: wire::VERSION });
        self.configure();
        self.frames_until(|frame| *frame == GuestToHost::Synced)
    }

    pub fn send(&mut self, frame: &HostToGuest) {
        self.host.as_mut().unwrap().send(frame);
    }

    pub fn order(&mut self, session: SessionId, order: Order) {
        self.send(&HostToGuest::Order(session, order));
    }

    /// Reads frames until `pick` returns a value.
    #[track_caller]
    pub fn expect<T>(&mut self, mut pick: impl FnMut(GuestToHost) -> Option<T>) -> T {
        loop {
            let body = self.host.as_mut().unwrap().next().expect("the guest hung up");
            let frame = wire::decode(&body).unwrap();
            println!("{:.300}", format!("{frame:?}"));
            if let Some(picked) = pick(frame) {
                return picked;
            }
        }
    }

    /// Returns the frames before the first that satisfies `is_last`, as text.
    pub fn frames_until(&mut self, is_last: impl Fn(&GuestToHost) -> bool) -> Vec<String> {
        let mut frames = Vec::new();
        self.expect(|frame| {
            frames.extend((!is_last(&frame)).then(|| format!("{frame:?}")));
            is_last(&frame).then_some(())
        });
        frames
    }

    /// Returns every frame that the guest has sent so far.
    pub fn drain(&mut self) -> Vec<String> {
        self.send(&HostToGuest::Ping);
        self.frames_until(|frame| *frame == GuestToHost::Pong)
    }

    #[track_caller]
    pub fn report<T>(&mut self, id: SessionId, mut pick: impl FnMut(Report) -> Option<T>) -> T {
        self.expect(|frame| match frame {
            GuestToHost::Report(session, report) if session == id => pick(report),
            _ => None,
        })
    }

    #[track_caller]
    pub fn presence(&mut self, id: SessionId, holds: impl Fn(Presence) -> bool) {
        self.report(id, |report| match report {
            Report::Alive { presence, .. } => holds(presence).then_some(()),
            Report::Ended { ending, .. } => panic!("it ended: {ending:?}"),
            _ => None,
        });
    }

    #[track_caller]
    pub fn activity(&mut self, id: SessionId, activity: Activity) {
        self.presence(id, |presence| presence.activity == activity);
    }

    /// Waits for the session to end, and returns the kind of ending with its text.
    #[track_caller]
    pub fn ending(&mut self, id: SessionId) -> String {
        self.report(id, |report| match report {
            Report::Ended { ending: Ending::Exited(how), .. } => Some(format!("exited: {how}")),
            Report::Ended { ending: Ending::NotStarted(why), .. } => Some(format!("failed: {why}")),
            Report::Ended { ending: Ending::Lost, .. } => Some("lost".into()),
            _ => None,
        })
    }

    /// The folder in which `agent.sh` keeps a session's files.
    pub fn agent_folder(&self, id: SessionId) -> PathBuf {
        self.shell(r#"[ -d "$1" ] || { mkdir "$1"; mkfifo "$1/pipe"; }"#, &[&id.to_string()]);
        self.path(&id.to_string())
    }

    pub fn plan(&self, id: SessionId, agent: &str) -> Plan {
        let agent_folder = self.agent_folder(id);
        let args = vec![agent_folder.to_str().unwrap().into()];
        let place = Place::Folder(agent_folder);
        Plan { name: id.to_string(), agent: agent.into(), place, args, ..Plan::default() }
    }

    pub fn launch(&mut self, id: SessionId, plan: &Plan) {
        let plan = &serde_json::to_string(plan).unwrap();
        self.order(id, Order::Launch { number: 1, notice: None, plan });
    }

    /// Launches `agent.sh`, and returns its process id.
    pub fn start(&mut self, id: SessionId, agent: &str) -> u32 {
        self.launch(id, &self.plan(id, agent));
        self.presence(id, |_| true);
        written(self.agent_folder(id).join("starts"), "\n").trim().parse().unwrap()
    }

    /// Makes `agent.sh` run a shell command, and returns its output.
    pub fn inside(&self, id: SessionId, line: &str) -> String {
        let agent_folder = self.agent_folder(id);
        let _ = fs::remove_file(agent_folder.join("done"));
        let script = format!(
            "{{ {line}\n}} >\"$folder/doing\" 2>&1; mv \"$folder/doing\" \"$folder/done\"\n"
        );
        fs::write(agent_folder.join("pipe"), script).unwrap();
        written(agent_folder.join("done"), "")
    }

    /// Waits until `count` lines have been typed at `agent.sh`, and returns them.
    #[track_caller]
    pub fn typed(&self, id: SessionId, count: usize) -> Vec<String> {
        let path = self.agent_folder(id).join("typed");
        until(|| {
            let text = fs::read_to_string(&path).unwrap_or_default();
            Some(text.lines().map(String::from).collect::<Vec<_>>()).filter(|it| it.len() >= count)
        })
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.kill_guest();
        let _ = recado_tmux::kill_server(&self.home);
    }
}

/// The tmux target for a session's first launch.
pub fn pane(id: SessionId) -> String {
    format!("={id}-1:")
}

/// Whether any of these frames contains all of these words.
pub fn has(frames: &[String], words: &[&str]) -> bool {
    frames.iter().any(|frame| words.iter().all(|word| frame.contains(word)))
}
