//! A host and the two socket machines `a` and `b`, in a temporary folder and a cleared environment.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

const NO_BRAKES: &str =
    "[limits]\nburst = 0\nrate_per_minute = 0\nduplicate_window = \"0s\"\nping_pong = 0\n";

pub struct Stage {
    recado: PathBuf,
    /// The host and the two guests.
    daemons: Vec<Child>,
    root: TempDir,
}

impl Stage {
    pub fn new(recado: PathBuf) -> Result<Self> {
        // Not `$TMPDIR`: a socket's path has to be short.
        let root = tempfile::Builder::new().prefix("recado-bench").tempdir_in("/tmp")?;
        let mut stage = Self { recado, daemons: Vec::new(), root };
        let mut settings = NO_BRAKES.to_owned();
        for name in ["a", "b"] {
            let socket = format!("unix:{}.sock", stage.path(name).display());
            settings += &format!("[machines.{name}]\nlisten = \"{socket}\"\n");
            stage.start(name, &["guest", "--host", &socket])?;
        }
        fs::create_dir(stage.path("host"))?;
        fs::write(stage.path("host/config.toml"), settings)?;
        stage.start("host", &["serve"])?;
        Ok(stage)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// The processes that a file from `a` to `b` passes through.
    pub fn daemons(&self) -> [(&str, u32); 3] {
        let names = ["sending guest", "receiving guest", "host"];
        std::array::from_fn(|index| (names[index], self.daemons[index].id()))
    }

    /// A session on a machine: this process as its agent, by way of a real shim.
    pub fn agent(&self, machine: &str) -> Result<Agent> {
        // A shim that finds no guest would start a host of its own.
        let ready = |_: &_| {
            self.command(machine).arg("status").output().is_ok_and(|it| it.status.success())
        };
        (0..100).find(ready).context("the machine did not connect")?;
        let mut shim = self.command(machine);
        let mut shim = shim.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = shim.stdin.take().zip(shim.stdout.take()).context("no pipes")?;
        let output = BufReader::new(output);
        let mut agent = Agent { id: Value::Null, shim, input, output, calls: 0 };
        let client = json!({"name": "bench", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        agent.request("initialize", hello)?;
        agent.response()?;
        writeln!(agent.input, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)?;
        agent.id = agent.call("list_peers", json!({}))?["you"]["session_id"].take();
        Ok(agent)
    }

    fn start(&mut self, machine: &str, arguments: &[&str]) -> Result<()> {
        let daemon = self.command(machine).args(arguments).stderr(Stdio::null()).spawn()?;
        self.daemons.push(daemon);
        Ok(())
    }

    fn command(&self, machine: &str) -> Command {
        let mut command = Command::new(&self.recado);
        command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.root.path()).env("RECADO_HOME", self.path(machine));
        command.current_dir(self.root.path()).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = self.command("host").args(["stop", "--all"]).status();
        self.daemons.iter_mut().for_each(end);
    }
}

pub struct Agent {
    pub id: Value,
    shim: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    calls: u64,
}

impl Agent {
    /// Begins a tool call. Its result is checked while a later one is awaited.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> Result<()> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        self.begin(tool, arguments)?;
        let result = self.response()?;
        Ok(serde_json::from_str(result["content"][0]["text"].as_str().context("no result")?)?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<()> {
        self.calls += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params});
        Ok(self.input.write_all(format!("{request}\n").as_bytes())?)
    }

    /// The response to the last request.
    fn response(&mut self) -> Result<Value> {
        loop {
            let mut line = String::new();
            self.output.read_line(&mut line)?;
            let mut response: Value = serde_json::from_str(&line).context("the shim has ended")?;
            ensure!(response["result"]["isError"] != true, "a call was refused: {line}");
            if response["id"] == self.calls {
                return Ok(response["result"].take());
            }
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        end(&mut self.shim);
    }
}

/// Runs a command, which has to succeed.
pub fn run(command: &mut Command) -> Result<()> {
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(())
}

fn end(child: &mut Child) {
    let _ = child.kill().and_then(|()| child.wait());
}
