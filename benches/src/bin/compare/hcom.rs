//! Drives hcom as its agents do, with one process for each send and one for each wait.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use recado_benches::run;
use serde_json::Value;
use tempfile::TempDir;

use crate::traffic::Messenger;

/// An hcom installation with its own `HOME`, on the same disk as Recado's.
pub struct Hcom {
    program: PathBuf,
    home: TempDir,
}

pub struct HcomAgent<'a> {
    hcom: &'a Hcom,
    name: String,
}

impl Hcom {
    pub fn new(program: &Path) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        // This file stops hcom from checking for updates.
        let flags = home.path().join(".hcom/.tmp/flags");
        fs::create_dir_all(&flags)?;
        File::create(flags.join("update_check"))?;
        Ok(Self { program: program.to_owned(), home })
    }

    pub fn agent(&self, number: usize) -> Result<HcomAgent<'_>> {
        // hcom matches addresses by prefix, so all names have the same length.
        let name = format!("agent{number:02}");
        run(self.command().args(["start", "--as", &name]))?;
        Ok(HcomAgent { hcom: self, name })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.home.path());
        command.current_dir(self.home.path()).stdin(Stdio::null()).stdout(Stdio::null());
        // hcom prints hints about waiting mail on standard error.
        command.stderr(Stdio::null());
        command
    }
}

impl Messenger for HcomAgent<'_> {
    type Pending = Child;
    const SETTLE_TIME: Duration = Duration::from_millis(40);

    fn address(&self) -> String {
        format!("@{}", self.name)
    }

    fn send(&mut self, to: &str, text: &str) -> Result<Child> {
        let arguments = ["send", to, "--name", &self.name, "--quiet", "--", text];
        Ok(self.hcom.command().args(arguments).spawn()?)
    }

    fn finish_send(&mut self, mut process: Child) -> Result<()> {
        ensure!(process.wait()?.success(), "hcom failed");
        Ok(())
    }

    fn listen(&mut self) -> Result<Child> {
        let arguments = ["listen", "--name", &self.name, "--json", "--timeout", "30"];
        Ok(self.hcom.command().args(arguments).stdout(Stdio::piped()).spawn()?)
    }

    fn finish_listen(&mut self, mut process: Child) -> Result<(Instant, Vec<String>)> {
        let mut output = BufReader::new(process.stdout.take().context("no pipe")?);
        let arrived_at = output.fill_buf().map(|_| Instant::now())?;
        let text = |line: std::io::Result<String>| {
            let message: Value = serde_json::from_str(&line?)?;
            Ok(message["text"].as_str().context("a message has no text")?.to_owned())
        };
        let texts = output.lines().map(text).collect::<Result<_>>()?;
        self.finish_send(process).map(|()| (arrived_at, texts))
    }
}
