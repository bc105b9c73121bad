//! The temporary Recado that the demo plays in. It shares nothing with the operator's own.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use recado_ipc::home::{HOME_VARIABLE, Home};
use recado_scripted_agent::{Puppet, Wings};
use recado_shim::guest::git::{self, Git, Repository};
use serde_json::Value;
use tempfile::TempDir;

/// The name of the scripted agents' profile.
pub const AGENT: &str = "scripted";
/// A longer temporary folder would leave no room for a socket's name in 104 bytes.
const LONGEST_BASE: usize = 50;
const AUTHOR: (&str, &str) = ("Recado demo", "demo@example.org");
const PATIENCE: Duration = Duration::from_secs(30);

/// A temporary folder with a Recado folder and a git repository in it. Dropping it ends the host
/// and its agents, and removes the folder.
pub struct Stage {
    root: TempDir,
    recado: PathBuf,
    wings: Wings,
    struck: bool,
}

impl Stage {
    /// Makes the folders. The first command starts the host.
    pub fn build() -> Result<Self> {
        let base = Some(env::temp_dir()).filter(|base| base.as_os_str().len() <= LONGEST_BASE);
        let base = fs::canonicalize(base.unwrap_or_else(|| "/tmp".into()))?;
        let root = tempfile::Builder::new().prefix("recado-demo-").tempdir_in(base)?;
        let wings = Wings::create(root.path().join("wings"))?;
        let stage = Self { root, recado: env::current_exe()?, wings, struck: false };

        let home = stage.home();
        home.create()?;
        fs::write(home.config(), stage.wings.profile(AGENT, &stage.recado, "prompts"))?;
        let identity = format!("[user]\nname = {}\nemail = {}\n", AUTHOR.0, AUTHOR.1);
        fs::write(stage.root.path().join(".gitconfig"), identity)?;

        output_of(stage.command("tmux").arg("-V"))?;
        fs::create_dir(stage.project())?;
        fs::write(stage.project().join("README"), "A shop that takes payments by webhook.\n")?;
        git::create(&stage.project(), AUTHOR, "Open the shop")?;
        Ok(stage)
    }

    /// Its Recado folder, for whoever wants to watch the host.
    pub fn home(&self) -> Home {
        Home::at(self.root.path().join("recado"))
    }

    /// Ends the host and its agents, and removes the folder.
    pub fn strike(mut self) -> Result<()> {
        self.struck = true;
        self.stop()
    }

    /// The repository that the agents work on.
    pub(super) fn project(&self) -> PathBuf {
        self.root.path().join("shop")
    }

    pub(super) fn program(&self) -> &Path {
        &self.recado
    }

    /// What `recado ARGUMENTS --json` prints in the project's folder.
    pub(super) fn recado(&self, arguments: &[&str]) -> Result<Value> {
        let mut command = self.command(&self.recado);
        let printed = output_of(command.args(arguments).arg("--json").current_dir(self.project()))?;
        Ok(serde_json::from_str(&printed)?)
    }

    /// What git prints in the project's folder.
    pub(super) fn git(&self, arguments: &[&str]) -> Result<String> {
        let home = self.home();
        let repository =
            Repository::find(&home, &self.project()).context("the demo's repository is gone")?;
        let variables = self.variables();
        let run = async { Git::open(&home, &repository, &variables).await?.run(arguments).await };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(run)
    }

    /// The scripted agent that Recado has just started.
    pub(super) fn newcomer(&self) -> Result<Puppet> {
        eventually("a scripted agent to start", || self.wings.take())
    }

    fn stop(&self) -> Result<()> {
        output_of(self.command(&self.recado).args(["stop", "--all"])).map(drop)
    }

    /// In a process group of its own, so that Ctrl-C leaves nothing half started or half stopped.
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

impl Drop for Stage {
    fn drop(&mut self) {
        if !self.struck {
            // The error that ended the play is the one to report.
            let _ = self.stop();
        }
    }
}

/// Looks until `look` finds something.
pub(super) fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look()? {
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
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
