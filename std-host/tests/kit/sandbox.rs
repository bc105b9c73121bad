//! A Recado of a test's own: fresh folders, a cleared environment, its own host, guest and tmux.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, iter, thread};

use recado_shim::home::Home;
use rusqlite::{Connection, OpenFlags};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::patience::PATIENCE;
use super::{eventually, process, until, within};

/// Dropping it ends all that it started, and if the test failed prints logs and screens first.
pub struct Sandbox {
    root: TempDir,
    environment: BTreeMap<OsString, OsString>,
    wrapper: Vec<String>,
    /// Its Recado folder.
    pub home: Home,
}

impl Sandbox {
    /// Makes the folders. Nothing runs until the first command starts the host.
    pub fn new() -> Self {
        // Not `$TMPDIR`: a socket's path has to be short.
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
        // No ONNX Runtime, whatever this machine has.
        sandbox.set_env("RECADO_RUNTIME_PATH", "");
        sandbox.set_env("LANG", "C.UTF-8");
        sandbox.set_env("SHELL", "/bin/sh");
        sandbox.set_env("TERM", "xterm-256color");
        sandbox
    }

    /// Gives a variable to every later command, and so to a host that has not started yet.
    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.into(), value.into());
    }

    /// The value that commands get for a variable.
    pub fn variable(&self, name: &str) -> &str {
        self.environment[OsStr::new(name)].to_str().unwrap()
    }

    /// Runs every later command as the arguments of this one.
    pub fn wrap_commands(&mut self, wrapper: Vec<String>) {
        self.wrapper = wrapper;
    }

    /// A path in the sandbox. `home` is its `HOME`, and `bin` comes first in its `PATH`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(relative)
    }

    /// A folder in the sandbox, made unless it is there.
    pub fn folder(&self, relative: impl AsRef<Path>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(&path).unwrap();
        path
    }

    /// Writes a file in the sandbox, and makes its folders.
    pub fn write(&self, relative: impl AsRef<Path>, text: &str) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// A new git repository, with one commit on `main`.
    pub fn repository(&self, name: &str) -> PathBuf {
        let path = self.folder(name);
        fs::write(path.join("README"), "A project.\n").unwrap();
        self.git(&path, &["init", "--quiet", "--initial-branch=main"]);
        self.git(&path, &["add", "."]);
        self.git(&path, &["commit", "--quiet", "--message=Begin"]);
        path
    }

    /// Replaces `config.toml` in one step, so that a running host never reads half of it.
    pub fn configure(&self, settings: &str) {
        let draft = self.home.path().join("config.draft");
        fs::write(&draft, settings).unwrap();
        fs::rename(draft, self.home.config()).unwrap();
    }

    /// A command with the sandbox's environment and no other, and no input.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut line = self.wrapper.iter().map(OsStr::new).chain([program.as_ref()]);
        let mut command = Command::new(line.next().unwrap());
        command.args(line);
        command.env_clear().envs(&self.environment).current_dir(self.path("home"));
        command.stdin(Stdio::null());
        command
    }

    /// What `recado ARGUMENTS --json` prints. It has to succeed.
    #[track_caller]
    pub fn recado(&self, arguments: &[&str]) -> Value {
        let (own, rest) = arguments.split_at(1);
        let printed = stdout_of(self.command("recado").args(own).arg("--json").args(rest));
        match serde_json::from_str(&printed) {
            Ok(value) => value,
            Err(error) => panic!("recado {arguments:?} printed no JSON ({error}): {printed}"),
        }
    }

    /// The list that `recado ARGUMENTS --json` prints.
    #[track_caller]
    pub fn rows(&self, arguments: &[&str]) -> Vec<Value> {
        match self.recado(arguments) {
            Value::Array(rows) => rows,
            other => panic!("recado {arguments:?} printed no list: {other}"),
        }
    }

    /// What `recado ARGUMENTS` prints on standard error. It has to fail.
    #[track_caller]
    pub fn recado_fails(&self, arguments: &[&str]) -> String {
        let output = self.command("recado").args(arguments).output().unwrap();
        assert!(!output.status.success(), "recado {arguments:?} should have failed: {output:?}");
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    /// The row of `recado sessions --all` with this id or name.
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

    /// What git prints in `folder`. It has to succeed.
    #[track_caller]
    pub fn git(&self, folder: impl AsRef<Path>, arguments: &[&str]) -> String {
        stdout_of(self.command("git").current_dir(folder).args(arguments))
    }

    /// What a command to Recado's own tmux server prints. It has to succeed.
    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        stdout_of(self.tmux_command().args(arguments))
    }

    /// The same for a server that stands for the operator's own, and so for a terminal.
    #[track_caller]
    pub fn own_tmux(&self, arguments: &[&str]) -> String {
        stdout_of(self.command("tmux").arg("-S").arg(self.path("own.sock")).args(arguments))
    }

    fn tmux_command(&self) -> Command {
        let mut command = self.command("tmux");
        command.arg("-S").arg(self.home.tmux_socket());
        command
    }

    /// The id of the live pane whose window has this session's name.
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

    /// What a pane shows; nothing if it is gone.
    pub fn screen(&self, pane: &str) -> String {
        let shown = self.tmux_command().args(["capture-pane", "-p", "-J", "-t", pane]).output();
        let shown = shown.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&shown).trim_end().to_owned()
    }

    /// The host's database, read-only.
    pub fn store(&self) -> Connection {
        Connection::open_with_flags(self.home.store(), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }

    /// The host's process id, once one runs.
    #[track_caller]
    pub fn host_pid(&self) -> u32 {
        eventually("a host", || self.holder_of(&self.home.host_lock()))
    }

    /// The guest's process id, once one runs.
    #[track_caller]
    pub fn guest_pid(&self) -> u32 {
        eventually("a guest", || self.holder_of(&self.home.guest_lock()))
    }

    /// A stale lock may name a process id that is somebody else's by now.
    fn holder_of(&self, lock: &Path) -> Option<u32> {
        let pid = fs::read_to_string(lock).ok()?.trim().parse().ok()?;
        self.processes().contains(&pid).then_some(pid)
    }

    /// `kill -9` of the host. Nothing here starts another.
    #[track_caller]
    pub fn kill_host(&self) {
        process::kill(self.host_pid());
    }

    /// `kill -9` of the guest. Nothing here starts another.
    #[track_caller]
    pub fn kill_guest(&self) {
        process::kill(self.guest_pid());
    }

    /// Every live process that the sandbox started, at any remove.
    pub fn processes(&self) -> Vec<u32> {
        process::living_in(self.root.path())
    }

    fn report(&self) {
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
            self.report();
        }
        let mut stop = self.command("recado");
        stop.args(["stop", "--all"]).stdout(Stdio::null());
        let mut stop = stop.spawn().expect("recado");
        let patience = if thread::panicking() { Duration::from_secs(2) } else { PATIENCE };
        within(patience, || stop.try_wait().ok().flatten());

        // What a test opened by hand is not Recado's to end.
        within(PATIENCE, || {
            let left = self.processes();
            left.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            left.is_empty().then_some(())
        });
        let stopped = stop.wait().is_ok_and(|status| status.success());
        assert!(stopped || thread::panicking(), "`recado stop --all` failed");
    }
}

/// The program under test. A long run names a release build in `RECADO_TEST_PROGRAM`.
pub fn program() -> &'static str {
    static NAMED: LazyLock<Option<String>> = LazyLock::new(|| env::var("RECADO_TEST_PROGRAM").ok());
    NAMED.as_deref().unwrap_or(env!("CARGO_BIN_EXE_recado"))
}

/// What a command prints, without the last line's end. It has to succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let line = format!("{:?} {:?}", command.get_program(), command.get_args());
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {line}: {error}"),
    };
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{line} failed ({}): {complaint}", output.status);
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
}
