//! An isolated Recado for one test.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, iter, thread};

use recado_ipc::home::Home;
use rusqlite::{Connection, OpenFlags};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use crate::poll::TIMEOUT;
use crate::{eventually, poll_for, process, until};

/// An isolated Recado: fresh folders, a cleared environment, and its own host, guest and tmux
/// server.
///
/// Dropping it ends every process that it started. If the test is failing, it first prints the
/// logs, the panes' screens and the live processes.
pub struct Sandbox {
    root: TempDir,
    environment: BTreeMap<OsString, OsString>,
    wrapper: Vec<String>,
    /// The sandbox's Recado folder.
    pub home: Home,
}

impl Sandbox {
    /// Creates the folders. Nothing runs until the first command starts the host.
    #[expect(clippy::new_without_default, reason = "it creates folders, so it is no cheap default")]
    pub fn new() -> Self {
        // `$TMPDIR` may be too long for the path of a Unix socket.
        let root = tempfile::Builder::new().prefix("rcd").tempdir_in("/tmp").unwrap();
        let home = Home::at(root.path().join("recado"));
        home.create().unwrap();
        let mut sandbox = Self { root, environment: BTreeMap::new(), wrapper: Vec::new(), home };

        let bin = sandbox.folder("bin");
        symlink(program(), bin.join("recado")).unwrap();
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(iter::once(bin).chain(env::split_paths(&inherited))).unwrap();
        let user = sandbox.folder("home");
        let identity = "[user]\nname = Test\nemail = test@example.org\n";
        fs::write(user.join(".gitconfig"), identity).unwrap();

        sandbox.set_env("PATH", path);
        sandbox.set_env("HOME", user);
        sandbox.set_env("RECADO_HOME", sandbox.path("recado"));
        sandbox.set_env("TMPDIR", sandbox.folder("tmp"));
        sandbox.set_env("TMUX_TMPDIR", sandbox.path("tmp"));
        // Hides any ONNX Runtime that this machine has.
        sandbox.set_env("RECADO_RUNTIME_PATH", "");
        sandbox.set_env("LANG", "C.UTF-8");
        sandbox.set_env("SHELL", "/bin/sh");
        sandbox.set_env("TERM", "xterm-256color");
        sandbox
    }

    /// Sets an environment variable for all later commands, and so for a host that has not started
    /// yet.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.into(), value.into());
    }

    /// Returns the value that commands get for an environment variable.
    pub fn env_var(&self, name: &str) -> &str {
        self.environment[OsStr::new(name)].to_str().unwrap()
    }

    /// Prefixes all later commands with `wrapper`, such as `nsenter` and its options.
    pub fn wrap_commands(&mut self, wrapper: Vec<String>) {
        self.wrapper = wrapper;
    }

    /// Returns a path in the sandbox. The path `home` is its `HOME`, and `bin` is first in its
    /// `PATH`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Creates a folder in the sandbox if needed, and returns its path.
    pub fn folder(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Writes a file in the sandbox, creating its parent folders, and returns its path.
    pub fn write(&self, relative: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Creates a git repository with one commit on `main`, and returns its path.
    pub fn repository(&self, name: &str) -> PathBuf {
        let path = self.folder(name);
        fs::write(path.join("README"), "A project.\n").unwrap();
        self.git(&path, &["init", "--quiet", "--initial-branch=main"]);
        self.git(&path, &["add", "."]);
        self.git(&path, &["commit", "--quiet", "--message=Begin"]);
        path
    }

    /// Replaces `config.toml` atomically, so that a running host never reads half of it.
    pub fn configure(&self, settings: &str) {
        let draft = self.home.path().join("config.draft");
        fs::write(&draft, settings).unwrap();
        fs::rename(draft, self.home.config()).unwrap();
    }

    /// Builds a command that has only the sandbox's environment, and no standard input.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut line = self.wrapper.iter().map(OsStr::new).chain([program.as_ref()]);
        let mut command = Command::new(line.next().unwrap());
        command.args(line);
        command.env_clear().envs(&self.environment).current_dir(self.path("home"));
        command.stdin(Stdio::null());
        command
    }

    /// Runs `recado ARGUMENTS --json`, asserts that it succeeds, and returns the parsed output.
    #[track_caller]
    pub fn recado(&self, arguments: &[&str]) -> Value {
        let (own, rest) = arguments.split_at(1);
        let printed = stdout_of(self.command("recado").args(own).arg("--json").args(rest));
        match serde_json::from_str(&printed) {
            Ok(value) => value,
            Err(error) => panic!("recado {arguments:?} printed no JSON ({error}): {printed}"),
        }
    }

    /// Like [`recado`](Self::recado), for a command that prints an array.
    #[track_caller]
    pub fn rows(&self, arguments: &[&str]) -> Vec<Value> {
        match self.recado(arguments) {
            Value::Array(rows) => rows,
            other => panic!("recado {arguments:?} printed no list: {other}"),
        }
    }

    /// Runs `recado ARGUMENTS`, asserts that it fails, and returns its standard error.
    #[track_caller]
    pub fn recado_fails(&self, arguments: &[&str]) -> String {
        let output = self.command("recado").args(arguments).output().unwrap();
        assert!(!output.status.success(), "recado {arguments:?} should have failed: {output:?}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    /// Returns the row of `recado sessions --all` with this id or name.
    #[track_caller]
    pub fn session(&self, session: &str) -> Value {
        let rows = self.rows(&["sessions", "--all"]);
        let found = rows.iter().find(|row| row["session_id"] == session || row["name"] == session);
        let Some(row) = found else { panic!("no session {session} in {rows:#?}") };
        row.clone()
    }

    /// Waits until the session with this id or name is in `state`.
    #[track_caller]
    pub fn await_state(&self, session: &str, state: &str) {
        until(&format!("{session} to be {state}"), || self.session(session)["state"] == state);
    }

    /// Runs git in `folder`, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn git(&self, folder: impl AsRef<Path>, arguments: &[&str]) -> String {
        stdout_of(self.command("git").current_dir(folder).args(arguments))
    }

    /// Runs a command on Recado's tmux server, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        stdout_of(self.tmux_command().args(arguments))
    }

    /// Like [`tmux`](Self::tmux), on a separate server that simulates the user's own terminals.
    #[track_caller]
    pub fn user_tmux(&self, arguments: &[&str]) -> String {
        stdout_of(self.command("tmux").arg("-S").arg(self.path("own.sock")).args(arguments))
    }

    fn tmux_command(&self) -> Command {
        let mut command = self.command("tmux");
        command.arg("-S").arg(self.home.tmux_socket());
        command
    }

    /// Waits for a live pane whose window has this session's name, and returns its id.
    #[track_caller]
    pub fn pane(&self, name: &str) -> String {
        let wanted = format!(" 0 {name}");
        eventually(&format!("a window named {name}"), || {
            self.panes().iter().find_map(|line| line.strip_suffix(&wanted)).map(str::to_owned)
        })
    }

    fn panes(&self) -> Vec<String> {
        let format = "#{pane_id} #{pane_dead} #{window_name}";
        let listed = self.tmux_command().args(["list-panes", "-a", "-F", format]).output();
        let listed = listed.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&listed).lines().map(str::to_owned).collect()
    }

    /// Returns the text on a pane's screen, or an empty string if the pane is gone.
    pub fn screen(&self, pane: &str) -> String {
        let shown = self.tmux_command().args(["capture-pane", "-p", "-J", "-t", pane]).output();
        let shown = shown.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&shown).trim_end().to_owned()
    }

    /// Opens the host's database read-only.
    pub fn store(&self) -> Connection {
        Connection::open_with_flags(self.home.store(), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }

    /// Waits until a host runs, and returns its process id.
    #[track_caller]
    pub fn host_pid(&self) -> u32 {
        eventually("a host", || self.lock_holder(&self.home.host_lock()))
    }

    /// Waits until a guest runs, and returns its process id.
    #[track_caller]
    pub fn guest_pid(&self) -> u32 {
        eventually("a guest", || self.lock_holder(&self.home.guest_lock()))
    }

    /// Reads the process id in a lock file. A stale lock may name an unrelated process, so only the
    /// sandbox's own processes count.
    fn lock_holder(&self, lock: &Path) -> Option<u32> {
        let pid = fs::read_to_string(lock).ok()?.trim().parse().ok()?;
        self.processes().contains(&pid).then_some(pid)
    }

    /// Sends SIGKILL to the host. Restarting it is left to Recado.
    #[track_caller]
    pub fn kill_host(&self) {
        process::kill(self.host_pid());
    }

    /// Sends SIGKILL to the guest. Restarting it is left to Recado.
    #[track_caller]
    pub fn kill_guest(&self) {
        process::kill(self.guest_pid());
    }

    /// Returns the ids of all live processes that the sandbox started, directly or indirectly.
    pub fn processes(&self) -> Vec<u32> {
        process::with_home_in(self.root.path())
    }

    fn print_diagnostics(&self) {
        let entries = fs::read_dir(self.home.path()).into_iter().flatten().flatten();
        for log in entries.map(|entry| entry.path()) {
            if log.extension().is_some_and(|extension| extension == "log") {
                let text = fs::read_to_string(&log).unwrap_or_default();
                let lines: Vec<_> = text.lines().collect();
                let tail = lines[lines.len().saturating_sub(60)..].join("\n");
                eprintln!("── {}\n{tail}", log.display());
            }
        }
        for line in self.panes() {
            let pane = line.split(' ').next().unwrap_or_default();
            eprintln!("── pane {line}\n{}", self.screen(pane));
        }
        eprintln!("── processes");
        self.processes().into_iter().for_each(|pid| eprintln!("{}", process::describe(pid)));
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_diagnostics();
        }
        let mut stop = self.command("recado");
        stop.args(["stop", "--all"]).stdout(Stdio::null());
        let mut stop = stop.spawn().expect("recado");
        let timeout = if thread::panicking() { Duration::from_secs(2) } else { TIMEOUT };
        poll_for(timeout, || stop.try_wait().ok().flatten());

        // `recado stop` leaves alone the processes that a test started itself, so they are killed
        // here.
        poll_for(TIMEOUT, || {
            let left = self.processes();
            left.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            left.is_empty().then_some(())
        });
        let stopped = stop.wait().is_ok_and(|status| status.success());
        assert!(stopped || thread::panicking(), "`recado stop --all` failed");
    }
}

/// Returns the path of the `recado` program under test.
///
/// This is `$RECADO_TEST_PROGRAM` if set, which lets a long run use a release build. Otherwise it
/// is the program that Cargo built for the running test: tests are in `target/PROFILE/deps/`, and
/// programs in `target/PROFILE/`.
pub fn program() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        env::var("RECADO_TEST_PROGRAM").unwrap_or_else(|_| {
            let test = env::current_exe().unwrap();
            let path = test.ancestors().nth(2).expect("a target folder").join("recado");
            assert!(path.exists(), "there is no {}; build the package `recado`", path.display());
            path.display().to_string()
        })
    });
    &PATH
}

/// Runs a command, asserts that it succeeds, and returns its output without trailing newlines.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let line = format!("{:?} {:?}", command.get_program(), command.get_args());
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {line}: {error}"),
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{line} failed ({}): {stderr}", output.status);
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
}
