//! The temporary Recado that the demo runs in. It shares nothing with the operator's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use recado_git::{self as git, Git, Repository};
use recado_ipc::home::{HOME_VARIABLE, Home};
use recado_scripted_agent::{ScriptedAgent, profile};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

/// The name of the scripted agents' profile.
pub const PROFILE: &str = "scripted";
/// A socket's path must fit in 104 bytes, so `/tmp` replaces a temporary folder longer than this.
const MAX_BASE_LENGTH: usize = 50;
/// What has to pass before work lands in the demo's repository.
const CHECKS: &str = "checks = [[\"grep\", \"attempts\", \"retry.toml\"]]\n";

const AUTHOR: (&str, &str) = ("Recado demo", "demo@example.org");
const TIMEOUT: Duration = Duration::from_secs(30);

/// A temporary folder that holds a Recado folder and a git repository. Dropping it stops the host
/// and its agents, and removes the folder.
pub struct Sandbox {
    root: TempDir,
    recado: PathBuf,
    is_stopped: bool,
}

impl Sandbox {
    /// Creates the folders. The host starts with the first command.
    pub fn build() -> Result<Self> {
        let base = Some(env::temp_dir()).filter(|base| base.as_os_str().len() <= MAX_BASE_LENGTH);
        let base = fs::canonicalize(base.unwrap_or_else(|| "/tmp".into()))?;
        let root = tempfile::Builder::new().prefix("recado-demo-").tempdir_in(base)?;

        let sandbox = Self { root, recado: env::current_exe()?, is_stopped: false };
        fs::create_dir(sandbox.socket_folder())?;

        let home = sandbox.home();
        home.create()?;
        fs::write(
            home.config(),
            CHECKS.to_owned()
                + &profile(PROFILE, &sandbox.recado, &sandbox.socket_folder(), "prompts"),
        )?;
        let identity = format!("[user]\nname = {}\nemail = {}\n", AUTHOR.0, AUTHOR.1);
        fs::write(sandbox.root.path().join(".gitconfig"), identity)?;

        output_of(sandbox.command("tmux").arg("-V"))?;
        fs::create_dir(sandbox.project())?;
        fs::write(sandbox.project().join("README"), "A shop that takes payments by webhook.\n")?;
        git::create(&sandbox.project(), AUTHOR, "Open the shop")?;
        Ok(sandbox)
    }

    /// The sandbox's Recado folder.
    pub fn home(&self) -> Home {
        Home::at(self.root.path().join("recado"))
    }

    /// Like dropping the sandbox, but reports a failure to stop the host.
    pub fn shut_down(mut self) -> Result<()> {
        self.is_stopped = true;
        self.stop()
    }

    /// The repository that the agents work on.
    pub(super) fn project(&self) -> PathBuf {
        self.root.path().join("shop")
    }

    pub(super) fn program(&self) -> &Path {
        &self.recado
    }

    /// Runs `recado ARGUMENTS --json` in the project's folder, and decodes its output.
    pub(super) fn recado<T: DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        let mut command = self.command(&self.recado);
        let printed = output_of(command.args(arguments).arg("--json").current_dir(self.project()))?;
        Ok(serde_json::from_str(&printed)?)
    }

    /// Runs git in the project's folder, and returns its output.
    pub(super) fn git(&self, arguments: &[&str]) -> Result<String> {
        let home = self.home();
        let repository =
            Repository::find(&home, &self.project()).context("the demo's repository is gone")?;
        let variables = self.variables();
        let run = async { Git::open(&home, &repository, &variables).await?.run(arguments).await };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run)
    }

    /// Waits for the scripted agent that Recado has just started.
    pub(super) fn next_agent(&self) -> Result<ScriptedAgent> {
        eventually("a scripted agent to start", || ScriptedAgent::claim(&self.socket_folder()))
    }

    /// The folder in which the scripted agents create their control sockets.
    fn socket_folder(&self) -> PathBuf {
        self.root.path().join("sockets")
    }

    fn stop(&self) -> Result<()> {
        output_of(self.command(&self.recado).args(["stop", "--all"])).map(drop)
    }

    /// Builds a command that runs in a process group of its own, so that Ctrl-C cannot leave
    /// anything half started or half stopped.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables()).stdin(Stdio::null()).process_group(0);
        command
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        let kept = env::vars_os().filter(|(name, _)| {
            ["PATH", "LANG", "LC_ALL", "TERM"].iter().any(|wanted| name == wanted)
        });
        let own =
            [("HOME", self.root.path().to_owned()), (HOME_VARIABLE, self.home().path().to_owned())];
        kept.chain(own.map(|(name, path)| (name.into(), path.into()))).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if !self.is_stopped {
            // Ignore a failure here, so that the error that ended the script is the one reported.
            let _ = self.stop();
        }
    }
}

/// Polls `check` until it returns a value, or [`TIMEOUT`] passes.
pub(super) fn eventually<T>(what: &str, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = check()? {
            return Ok(found);
        }
        ensure!(Instant::now() < deadline, "gave up waiting for {what}; try `recado doctor`");
        thread::sleep(Duration::from_millis(20));
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output =
        command.output().with_context(|| format!("cannot run {program}; is it installed?"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
