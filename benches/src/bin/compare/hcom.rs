//! hcom, used as its agents use it: a process for each send, and one for each wait.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use recado_benches::run;
use serde_json::Value;
use tempfile::TempDir;

use crate::traffic::Party;

/// An hcom with a `HOME` of its own, on the same disk as Recado's.
pub struct Hcom {
    program: PathBuf,
    home: TempDir,
}

pub struct Member<'a> {
    hcom: &'a Hcom,
    name: String,
}

impl Hcom {
    pub fn new(program: &Path) -> Result<Self> {
        let home = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        // This file keeps it from looking for an update.
        let flags = home.path().join(".hcom/.tmp/flags");
        fs::create_dir_all(&flags)?;
        File::create(flags.join("update_check"))?;
        Ok(Self { program: program.to_owned(), home })
    }

    pub fn agent(&self, number: usize) -> Result<Member<'_>> {
        // An address is a prefix, so all names are equally long.
        let name = format!("agent{number:02}");
        run(self.command().args(["start", "--as", &name]))?;
        Ok(Member { hcom: self, name })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", self.home.path());
        command.current_dir(self.home.path()).stdin(Stdio::null()).stdout(Stdio::null());
        // It hints there at mail that is waiting.
        command.stderr(Stdio::null());
        command
    }
}

impl Party for Member<'_> {
    type Pending = Child;
    const SETTLING: Duration = Duration::from_millis(40);

    fn address(&self) -> String {
        format!("@{}", self.name)
    }

    fn send(&mut self, to: &str, text: &str) -> Result<Child> {
        let arguments = ["send", to, "--name", &self.name, "--quiet", "--", text];
        Ok(self.hcom.command().args(arguments).spawn()?)
    }

    fn sent(&mut self, mut process: Child) -> Result<()> {
        ensure!(process.wait()?.success(), "hcom failed");
        Ok(())
    }

    fn listen(&mut self) -> Result<Child> {
        let arguments = ["listen", "--name", &self.name, "--json", "--timeout", "30"];
        Ok(self.hcom.command().args(arguments).stdout(Stdio::piped()).spawn()?)
    }

    fn heard(&mut self, mut process: Child) -> Result<(Instant, Vec<String>)> {
        let mut output = BufReader::new(process.stdout.take().context("no pipe")?);
        let came = output.fill_buf().map(|_| Instant::now())?;
        let text = |line: std::io::Result<String>| {
            let message: Value = serde_json::from_str(&line?)?;
            Ok(message["text"].as_str().context("a message has no text")?.to_owned())
        };
        let texts = output.lines().map(text).collect::<Result<_>>()?;
        self.sent(process).map(|()| (came, texts))
    }
}
