//! A second machine: a real guest with a `HOME`, a Recado folder and a tmux server of its own.
//!
//! ```ignore
//! let team = Team::new();
//! let lab = team.machine("lab");
//! team.configure(&lab.settings(""));
//! lab.switch_on();
//! let agent = lab.start("api");
//! ```

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use recado_shim::home::Home;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Agent, Team, eventually, process, until};

/// It shares the test's file system, and nothing else but its socket.
pub struct Machine<'a> {
    team: &'a Team,
    pub name: String,
    /// Its Recado folder.
    pub home: Home,
    /// Where the host listens for it.
    pub socket: PathBuf,
}

impl Team {
    /// Makes a machine's folders. The host knows of it once it is given its `settings`.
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

    /// Machines that are connected, in place of the settings so far.
    #[track_caller]
    pub fn machines<const N: usize>(&self, names: [&str; N]) -> [Machine<'_>; N] {
        let machines = names.map(|name| self.machine(name));
        self.configure(&machines.iter().map(|it| it.settings("")).collect::<String>());
        machines.iter().for_each(Machine::switch_on);
        machines
    }
}

impl Machine<'_> {
    /// Its `[machines.NAME]` table, with `more` keys.
    pub fn settings(&self, more: &str) -> String {
        format!("[machines.{}]\nlisten = \"unix:{}\"\n{more}\n", self.name, self.socket.display())
    }

    /// A `start` key that runs a shell script, in which `"$@"` is the command line of its guest.
    pub fn start_script(&self, script: &str) -> String {
        let shell = ["sh", "-c", script, "start"].map(str::to_owned);
        format!("start = {}\n", json!([&shell[..], &self.inside(&self.guest_line())].concat()))
    }

    /// A command line that runs another inside the machine.
    pub fn inside(&self, line: &[impl AsRef<str>]) -> Vec<String> {
        let variables = self.variables().map(|(name, path)| format!("{name}={}", path.display()));
        let line = line.iter().map(|word| word.as_ref().to_owned());
        ["env".to_owned()].into_iter().chain(variables).chain(line).collect()
    }

    fn guest_line(&self) -> [String; 4] {
        ["recado", "guest", "--host", &format!("unix:{}", self.socket.display())].map(str::to_owned)
    }

    fn variables(&self) -> [(&str, PathBuf); 2] {
        [("HOME", self.path("home")), ("RECADO_HOME", self.home.path().to_owned())]
    }

    /// A path on it. `home` is its `HOME`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.team.path("m").join(&self.name).join(relative)
    }

    /// A folder on it, made unless it is there.
    pub fn folder(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.team.folder(self.path(relative))
    }

    /// A command that runs on it, under no session.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.team.command(program);
        command.envs(self.variables()).current_dir(self.path("home"));
        command
    }

    /// Starts its guest, and waits until that is connected.
    #[track_caller]
    pub fn switch_on(&self) {
        self.start_guest();
        self.await_state("connected");
    }

    /// Starts its guest, and does not wait.
    pub fn start_guest(&self) {
        let log = self.team.home.path().join(format!("{}-guest.log", self.name));
        let log = File::options().append(true).create(true).open(log).unwrap();
        let [program, arguments @ ..] = self.guest_line();
        let mut guest = self.command(program);
        let mut guest = guest.args(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        thread::spawn(move || guest.wait());
    }

    /// Pulls its plug: its guest, its tmux server and its agents die at once.
    #[track_caller]
    pub fn switch_off(&self) {
        // The guest goes first, so that it sees no agent exit.
        self.kill_guest();
        until("the machine's processes to die", || {
            let left = self.processes();
            left.iter().for_each(|&pid| process::signal(pid, Signal::KILL));
            left.is_empty()
        });
        self.await_state("off");
    }

    /// Every live process on it.
    pub fn processes(&self) -> Vec<u32> {
        process::living_in(&self.team.path("m").join(&self.name))
    }

    /// Its guest's process id, once one runs.
    #[track_caller]
    pub fn guest_pid(&self) -> u32 {
        eventually("a guest on the machine", || {
            let pid = fs::read_to_string(self.home.guest_lock()).ok()?.trim().parse().ok()?;
            self.processes().contains(&pid).then_some(pid)
        })
    }

    /// `kill -9` of its guest. Its agents live on.
    #[track_caller]
    pub fn kill_guest(&self) {
        process::kill(self.guest_pid());
    }

    /// Its row of `recado machines`; null while the host does not know it.
    #[track_caller]
    pub fn row(&self) -> Value {
        let rows = self.team.rows(&["machines"]);
        rows.into_iter().find(|row| row["name"] == *self.name).unwrap_or_default()
    }

    /// Waits until it is `off`, `starting`, `connecting` or `connected`.
    #[track_caller]
    pub fn await_state(&self, state: &str) {
        until(&format!("{} to be {state}", self.name), || self.row()["state"] == state);
    }

    /// Starts an agent on it with this nickname, in its folder of that name.
    #[track_caller]
    pub fn start(&self, name: &str) -> Agent {
        let folder = self.folder(name);
        let folder = folder.to_str().unwrap();
        self.team.run(&["puppet", "--name", name, "--machine", &self.name, "--dir", folder])
    }

    /// A bare connection to its listener.
    #[track_caller]
    pub fn dial(&self) -> UnixStream {
        until("the host to know the machine", || !self.row().is_null());
        UnixStream::connect(&self.socket).unwrap()
    }
}
