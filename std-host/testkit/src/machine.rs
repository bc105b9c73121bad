//! A second machine, simulated by a real guest with its own `HOME`, Recado folder and tmux server.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use recado_ipc::home::Home;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{Agent, Team, eventually, process, until};

/// A second machine of a [`Team`]. It shares the test's file system, but reaches the host only
/// through its socket.
///
/// ```no_run
/// let team = recado_testkit::Team::new();
/// let lab = team.machine("lab");
/// team.configure(&lab.settings(""));
/// lab.power_on();
/// let agent = lab.start("api");
/// ```
pub struct Machine<'a> {
    team: &'a Team,
    /// The machine's name in the host's settings.
    pub name: String,
    /// The machine's Recado folder.
    pub home: Home,
    /// The socket on which the host listens for this machine's guest.
    pub socket: PathBuf,
}

impl Team {
    /// Creates a machine's folders. The host learns of the machine only when it is configured with
    /// [`Machine::settings`].
    pub fn machine(&self, name: &str) -> Machine<'_> {
        self.folder(format!("m/{name}/home"));
        let git = self.path("home/.gitconfig");
        fs::copy(git, self.path(format!("m/{name}/home/.gitconfig"))).unwrap();
        let home = Home::at(self.path(format!("m/{name}/recado")));
        Machine {
            team: self,
            name: name.to_owned(),
            home,
            socket: self.path(format!("{name}.sock")),
        }
    }

    /// Creates these machines and waits until all are connected. This replaces the team's settings.
    #[track_caller]
    pub fn machines<const N: usize>(&self, names: [&str; N]) -> [Machine<'_>; N] {
        let machines = names.map(|name| self.machine(name));
        self.configure(&machines.iter().map(|it| it.settings("")).collect::<String>());
        machines.iter().for_each(Machine::power_on);
        machines
    }
}

impl Machine<'_> {
    /// Returns the machine's `[machines.NAME]` table, with the keys in `more` appended.
    pub fn settings(&self, more: &str) -> String {
        format!("[machines.{}]\nlisten = \"unix:{}\"\n{more}\n", self.name, self.socket.display())
    }

    /// Returns a `start` setting that runs a shell script, in which `"$@"` is the guest's command
    /// line.
    pub fn start_script(&self, script: &str) -> String {
        let shell = ["sh", "-c", script, "start"].map(str::to_owned);
        format!(
            "start = {}\n",
            json!([&shell[..], &self.wrap_command_line(&self.guest_command())].concat())
        )
    }

    /// Wraps a command line in `env`, so that it runs with the machine's `HOME` and `RECADO_HOME`.
    pub fn wrap_command_line(&self, line: &[impl AsRef<str>]) -> Vec<String> {
        let variables = self.variables().map(|(name, path)| format!("{name}={}", path.display()));
        let line = line.iter().map(|word| word.as_ref().to_owned());
        ["env".to_owned()].into_iter().chain(variables).chain(line).collect()
    }

    fn guest_command(&self) -> [String; 4] {
        ["recado", "guest", "--host", &format!("unix:{}", self.socket.display())].map(str::to_owned)
    }

    fn variables(&self) -> [(&str, PathBuf); 2] {
        [("HOME", self.path("home")), ("RECADO_HOME", self.home.path().to_owned())]
    }

    /// Returns a path on the machine. The path `home` is its `HOME`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.team.path("m").join(&self.name).join(relative)
    }

    /// Creates a folder on the machine if needed, and returns its path.
    pub fn folder(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.team.folder(self.path(relative))
    }

    /// Builds a command that runs on the machine, outside any session.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.team.command(program);
        command.envs(self.variables()).current_dir(self.path("home"));
        command
    }

    /// Starts the machine's guest, and waits until it is connected.
    #[track_caller]
    pub fn power_on(&self) {
        self.start_guest();
        self.await_state("connected");
    }

    /// Starts the machine's guest without waiting for it.
    pub fn start_guest(&self) {
        let log = self.team.home.path().join(format!("{}-guest.log", self.name));
        let log = File::options().append(true).create(true).open(log).unwrap();
        let [program, arguments @ ..] = self.guest_command();
        let mut guest = self.command(program);
        let mut guest = guest.args(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        thread::spawn(move || guest.wait());
    }

    /// Simulates a power cut by killing the machine's guest, tmux server and agents.
    #[track_caller]
    pub fn power_off(&self) {
        // The guest is killed first, so that it cannot report an agent's exit.
        self.kill_guest();
        until("the machine's processes to die", || {
            let left = self.processes();
            left.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            left.is_empty()
        });
        self.await_state("off");
    }

    /// Returns the ids of the machine's live processes.
    pub fn processes(&self) -> Vec<u32> {
        process::with_home_in(&self.team.path("m").join(&self.name))
    }

    /// Waits until a guest runs on the machine, and returns its process id.
    #[track_caller]
    pub fn guest_pid(&self) -> u32 {
        eventually("a guest on the machine", || {
            let pid = fs::read_to_string(self.home.guest_lock()).ok()?.trim().parse().ok()?;
            self.processes().contains(&pid).then_some(pid)
        })
    }

    /// Sends SIGKILL to the machine's guest. Its agents keep running.
    #[track_caller]
    pub fn kill_guest(&self) {
        process::kill(self.guest_pid());
    }

    /// Returns the machine's row of `recado machines`, or null if the host does not know the
    /// machine.
    #[track_caller]
    pub fn row(&self) -> Value {
        let rows = self.team.rows(&["machines"]);
        rows.into_iter().find(|row| row["name"] == *self.name).unwrap_or_default()
    }

    /// Waits until the machine is in `state`: `off`, `starting`, `connecting` or `connected`.
    #[track_caller]
    pub fn await_state(&self, state: &str) {
        until(&format!("{} to be {state}", self.name), || self.row()["state"] == state);
    }

    /// Starts an agent on the machine with this nickname, in a folder of the same name.
    #[track_caller]
    pub fn start(&self, name: &str) -> Agent {
        let folder = self.folder(name);
        let folder = folder.to_str().unwrap();
        self.team.run(&["puppet", "--name", name, "--machine", &self.name, "--dir", folder])
    }

    /// Connects to the machine's listener, without a handshake.
    #[track_caller]
    pub fn connect(&self) -> UnixStream {
        until("the host to know the machine", || !self.row().is_null());
        UnixStream::connect(&self.socket).unwrap()
    }
}
