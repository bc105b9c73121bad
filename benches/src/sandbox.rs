//! An isolated host and its machines, in a temporary folder and a cleared environment, with the
//! brakes off.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

/// The name of the host's own machine.
pub const LOCAL: &str = "local";
/// The environment variable that names the `recado` to measure.
const PROGRAM_VARIABLE: &str = "RECADO_PROGRAM";
const NO_BRAKES: &str =
    "[limits]\nburst = 0\nrate_per_minute = 0\nduplicate_window = \"0s\"\nping_pong = 0\n";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A running Recado. Dropping it ends the processes that it started, and removes its folder.
pub struct Sandbox {
    recado: PathBuf,
    /// The guests of the other machines, followed by the host.
    daemons: Vec<Child>,
    root: TempDir,
}

impl Sandbox {
    /// Starts a host with these machines besides its own, and waits until all are connected.
    pub fn new(recado: &Path, machines: &[&str]) -> Result<Self> {
        Self::with_settings(recado, machines, "")
    }

    /// Like [`new`](Self::new), with more tables of settings.
    pub fn with_settings(recado: &Path, machines: &[&str], more: &str) -> Result<Self> {
        // `$TMPDIR` may be too long for the path of a Unix socket.
        let root = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        let mut sandbox = Self { recado: recado.to_owned(), daemons: Vec::new(), root };
        let mut settings = format!("{NO_BRAKES}{more}");
        for name in machines {
            let socket = format!("unix:{}.sock", sandbox.path(name).display());
            settings += &format!("[machines.{name}]\nlisten = \"{socket}\"\n");
            sandbox.start(name, &["guest", "--host", &socket])?;
        }
        fs::create_dir(sandbox.path(LOCAL))?;
        fs::write(sandbox.path(LOCAL).join("config.toml"), settings)?;
        sandbox.start_host()?;
        machines.iter().chain([&LOCAL]).try_for_each(|name| sandbox.await_machine(name))?;
        Ok(sandbox)
    }

    /// Starts the host without waiting for it.
    pub fn start_host(&mut self) -> Result<()> {
        self.start(LOCAL, &["serve"])
    }

    /// Stops the host. Guests and sessions keep running.
    pub fn stop(&mut self) -> Result<()> {
        run(self.recado(LOCAL).arg("stop"))?;
        self.daemons.pop().context("no host")?.wait()?;
        Ok(())
    }

    /// Waits until a machine is connected. A shim that started earlier would find no guest, and
    /// start a second host.
    pub fn await_machine(&self, name: &str) -> Result<()> {
        until(&format!("the machine {name} to connect"), || self.is_live(name))
    }

    /// Creates a repository with one commit of so many files, each of which has 60 lines.
    pub fn repository(&self, name: &str, files: usize) -> Result<PathBuf> {
        let repository = self.path(name);
        for number in 0..files {
            let path = repository.join(source_file(number));
            path.parent().map(fs::create_dir_all).transpose()?;
            let lines = (0..60).map(|line| format!("line {line} of file {number}\n"));
            fs::write(path, String::from_iter(lines))?;
        }
        let settings = "[user]\nname = Bench\nemail = bench@example.org\n[gc]\nauto = 0\n";
        fs::write(self.path(".gitconfig"), settings)?;
        // The pause lets git trust the files' times, as it does in a checkout that is not brand new.
        let create = "git init -q -b main; echo .recado.toml >.gitignore; sleep 1
            git add .; git commit -qm Begin; git gc -q";
        run(self.command(LOCAL, "sh").args(["-ec", create]).current_dir(&repository))?;
        Ok(repository)
    }

    /// Builds a command for a tmux server that is not Recado's. The caller has to end that server.
    pub fn own_tmux(&self) -> Command {
        let mut tmux = self.command(LOCAL, "tmux");
        tmux.env("LANG", "C.UTF-8").arg("-S").arg(self.path("own.sock"));
        tmux
    }

    /// Returns a path in the sandbox. Each machine's Recado folder is there under the machine's
    /// name.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Returns the host's process id.
    pub fn host_pid(&self) -> Result<u32> {
        self.lock_holder(LOCAL, "host.lock")
    }

    /// Returns the process id of a machine's guest.
    pub fn guest_pid(&self, machine: &str) -> Result<u32> {
        self.lock_holder(machine, "guest.lock")
    }

    /// Builds a `recado` command on a machine, with no input and its output discarded.
    pub fn recado(&self, machine: &str) -> Command {
        self.command(machine, &self.recado)
    }

    /// Builds a command that runs `recado mcp` under a shell. Recado takes the shell for the agent,
    /// because the shell's standard input differs from the shim's.
    pub fn shim(&self, machine: &str) -> Command {
        let mut shell = self.command(machine, "sh");
        shell.args(["-c", r#"exec 3<&0 </dev/null; "$0" mcp <&3 & wait"#]).arg(&self.recado);
        shell
    }

    fn is_live(&self, machine: &str) -> Result<bool> {
        let status =
            self.recado(machine).args(["status", "--json"]).stdout(Stdio::piped()).output()?;
        Ok(serde_json::from_slice(&status.stdout).is_ok_and(|status: Value| status["live"] == true))
    }

    fn lock_holder(&self, machine: &str, lock: &str) -> Result<u32> {
        Ok(fs::read_to_string(self.path(machine).join(lock))?.trim().parse()?)
    }

    fn start(&mut self, machine: &str, arguments: &[&str]) -> Result<()> {
        let daemon = self.recado(machine).args(arguments).stderr(Stdio::null()).spawn()?;
        self.daemons.push(daemon);
        Ok(())
    }

    /// Builds a command that runs any program with a machine's environment.
    pub fn command(&self, machine: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.root.path()).env("RECADO_HOME", self.path(machine));
        // Hides any ONNX Runtime that this machine has, unless the caller names one.
        command.env("RECADO_RUNTIME_PATH", env::var_os("RECADO_RUNTIME_PATH").unwrap_or_default());
        command.current_dir(self.root.path()).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.recado(LOCAL).args(["stop", "--all"]).status();
        for daemon in &mut self.daemons {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

/// Returns the `recado` that `$RECADO_PROGRAM` names, or else builds it with the `dist` profile.
pub fn program() -> Result<PathBuf> {
    if let Some(path) = env::var_os(PROGRAM_VARIABLE) {
        return fs::canonicalize(&path).with_context(|| format!("there is no {}", path.display()));
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    run(Command::new(env!("CARGO")).current_dir(root).args([
        "build",
        "--profile=dist",
        "-p",
        "recado",
    ]))?;
    let target = env::current_exe()?.ancestors().nth(2).context("no target folder")?.to_owned();
    Ok(target.join("dist/recado"))
}

/// The path of one of the files that [`Sandbox::repository`] creates.
pub fn source_file(number: usize) -> String {
    format!("src/{}/{}.txt", number % 200, number / 200)
}

/// Polls until a condition holds.
pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + TIMEOUT;
    while !holds()? {
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Runs a command. A failure is an error that includes its standard error.
pub fn run(command: &mut Command) -> Result<()> {
    finish(command.stdout(Stdio::null())).map(drop)
}

/// Like [`run`], but returns what the command printed.
pub fn output(command: &mut Command) -> Result<String> {
    finish(command.stdout(Stdio::piped()))
}

fn finish(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {said}");
    Ok(String::from_utf8(output.stdout)?)
}
