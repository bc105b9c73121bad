//! A host and its machines, in a temporary folder and a cleared environment, with no brakes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

/// The host's own machine.
pub const LOCAL: &str = "local";
/// Names the `recado` to measure.
const PROGRAM_VARIABLE: &str = "RECADO_PROGRAM";
const NO_BRAKES: &str =
    "[limits]\nburst = 0\nrate_per_minute = 0\nduplicate_window = \"0s\"\nping_pong = 0\n";
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it ends all that it started, and removes its folder.
pub struct Stage {
    recado: PathBuf,
    /// The guests of the other machines, and last the host.
    daemons: Vec<Child>,
    root: TempDir,
}

impl Stage {
    /// Starts a host with these machines besides its own, and waits until all are connected.
    pub fn new(recado: &Path, machines: &[&str]) -> Result<Self> {
        // Not `$TMPDIR`: a socket's path has to be short.
        let root = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        let mut stage = Self { recado: recado.to_owned(), daemons: Vec::new(), root };
        let mut settings = NO_BRAKES.to_owned();
        for name in machines {
            let socket = format!("unix:{}.sock", stage.path(name).display());
            settings += &format!("[machines.{name}]\nlisten = \"{socket}\"\n");
            stage.start(name, &["guest", "--host", &socket])?;
        }
        fs::create_dir(stage.path(LOCAL))?;
        fs::write(stage.path(LOCAL).join("config.toml"), settings)?;
        stage.serve()?;
        machines.iter().chain([&LOCAL]).try_for_each(|name| stage.await_machine(name))?;
        Ok(stage)
    }

    /// Starts the host, and does not wait for it.
    pub fn serve(&mut self) -> Result<()> {
        self.start(LOCAL, &["serve"])
    }

    /// Stops the host. Guests and sessions stay.
    pub fn stop(&mut self) -> Result<()> {
        run(self.recado(LOCAL).arg("stop"))?;
        self.daemons.pop().context("no host")?.wait()?;
        Ok(())
    }

    /// Waits until a machine is connected. A shim that finds no guest would start a host of its own.
    pub fn await_machine(&self, name: &str) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !self.is_live(name)? {
            ensure!(Instant::now() < deadline, "the machine {name} did not connect");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// A path on the stage. Each machine's Recado folder is there under its name.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// The host's process id.
    pub fn host(&self) -> Result<u32> {
        self.holder(LOCAL, "host.lock")
    }

    /// That of a machine's guest.
    pub fn guest(&self, machine: &str) -> Result<u32> {
        self.holder(machine, "guest.lock")
    }

    /// `recado` on a machine, with no input, and its output dropped.
    pub fn recado(&self, machine: &str) -> Command {
        self.command(machine, &self.recado)
    }

    /// `recado mcp` under a shell, which Recado takes for its agent since it has another input.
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

    fn holder(&self, machine: &str, lock: &str) -> Result<u32> {
        Ok(fs::read_to_string(self.path(machine).join(lock))?.trim().parse()?)
    }

    fn start(&mut self, machine: &str, arguments: &[&str]) -> Result<()> {
        let daemon = self.recado(machine).args(arguments).stderr(Stdio::null()).spawn()?;
        self.daemons.push(daemon);
        Ok(())
    }

    /// Any program, as if it ran on a machine.
    pub fn command(&self, machine: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.root.path()).env("RECADO_HOME", self.path(machine));
        // No ONNX Runtime, whatever this machine has.
        command.env("RECADO_RUNTIME_PATH", "");
        command.current_dir(self.root.path()).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.recado(LOCAL).args(["stop", "--all"]).status();
        for daemon in &mut self.daemons {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}

/// The `recado` that `$RECADO_PROGRAM` names, or else the release one, which this builds.
pub fn program() -> Result<PathBuf> {
    if let Some(path) = env::var_os(PROGRAM_VARIABLE) {
        return fs::canonicalize(&path).with_context(|| format!("there is no {}", path.display()));
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    run(Command::new(env!("CARGO")).current_dir(root).args([
        "build",
        "--release",
        "-p",
        "recado",
    ]))?;
    let target = env::current_exe()?.ancestors().nth(2).context("no target folder")?.to_owned();
    Ok(target.join("release/recado"))
}

/// Runs a command, which has to succeed.
pub fn run(command: &mut Command) -> Result<()> {
    let output = command.stdout(Stdio::null()).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {said}");
    Ok(())
}
