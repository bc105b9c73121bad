//! A client for the control socket of `recado puppet`, the scripted agent behind `recado demo`.
//!
//! Each connection carries one line of JSON in each direction: a command, and its `Result`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Longer than a tool's default timeout, so that a blocked call returns by itself first.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A running `recado puppet`: a process that runs a real shim as its child, and does what the test
/// tells it to. Dropping this handle leaves the process running.
///
/// Its methods return errors and check nothing, for tests that expect a process to die or that send
/// malformed input. Most tests use [`Agent`](crate::Agent) instead.
pub struct Puppet {
    socket: PathBuf,
    last_id: AtomicU64,
}

/// What a puppet reports about itself.
#[derive(Debug, Deserialize)]
pub struct PuppetInfo {
    /// The puppet's process id.
    pub pid: u32,
    /// The process id of its current shim.
    pub shim_pid: u32,
    /// The arguments that its profile passed to it, such as a first prompt.
    pub arguments: Vec<String>,
    /// Its working folder.
    pub folder: PathBuf,
    /// The lines that were typed at its terminal.
    pub typed: Vec<String>,
    /// The shim's result for MCP's `initialize`.
    #[serde(rename = "greeting")]
    pub initialize_result: Value,
}

/// The result of a command that a puppet ran.
#[derive(Debug, Deserialize)]
pub struct CommandOutput {
    /// Whether the command exited with status 0.
    pub success: bool,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// The result of a tool call.
#[derive(Debug)]
pub struct ToolResult {
    /// Whether MCP's `isError` was set.
    pub refused: bool,
    /// The result's only text block.
    pub text: String,
    /// That text, parsed.
    pub json: Value,
}

/// An MCP request whose response has not been read yet.
pub struct PendingRequest<'a> {
    puppet: &'a Puppet,
    id: u64,
}

impl Puppet {
    /// Claims a puppet whose socket in `folder` is ready, by renaming the socket.
    pub(crate) fn claim(folder: &Path) -> Option<Self> {
        let mut paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let ready = paths.find(|path| path.extension().is_some_and(|it| it == "ready"))?;
        let socket = ready.with_extension("taken");
        fs::rename(ready, &socket).unwrap();
        Some(Self { socket, last_id: AtomicU64::new(0) })
    }

    /// Starts a tool call without waiting for its result.
    pub fn begin(&self, tool: &str, arguments: Value) -> Result<PendingRequest<'_>> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Sends any MCP request without waiting for its response.
    pub fn request(&self, method: &str, params: Value) -> Result<PendingRequest<'_>> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send(&request.to_string())?;
        Ok(PendingRequest { puppet: self, id })
    }

    /// Writes any line to the shim.
    pub fn send(&self, line: &str) -> Result<()> {
        self.execute(json!({"Send": line}))
    }

    /// Waits for the shim's response with this id.
    pub fn receive(&self, id: Value) -> Result<Value> {
        self.execute(json!({"Receive": id}))
    }

    /// Runs a command as the puppet's child, with `input` as its standard input.
    pub fn run(&self, command: &[&str], input: &str) -> Result<CommandOutput> {
        self.execute(json!({"Run": {"command": command, "input": input}}))
    }

    /// Asks the puppet to describe itself.
    pub fn info(&self) -> Result<PuppetInfo> {
        self.execute(json!("Describe"))
    }

    /// Closes the shim's standard input.
    pub fn hang_up(&self) -> Result<()> {
        self.execute(json!("HangUp"))
    }

    /// Replaces the shim with a new one.
    pub fn reconnect(&self) -> Result<()> {
        self.execute(json!("Reconnect"))
    }

    /// Tells the puppet to exit with `status`, without waiting for it to do so.
    pub fn exit(&self, status: i32) -> Result<()> {
        self.submit(json!({"Exit": status})).map(drop)
    }

    fn submit(&self, command: Value) -> Result<UnixStream> {
        let mut connection = UnixStream::connect(&self.socket).context("the puppet is gone")?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.write_all(format!("{command}\n").as_bytes())?;
        Ok(connection)
    }

    fn execute<T: DeserializeOwned>(&self, command: Value) -> Result<T> {
        let (mut reader, mut line) = (BufReader::new(self.submit(command)?), String::new());
        reader.read_line(&mut line).context("the puppet did not reply")?;
        let reply: Result<Value, String> =
            serde_json::from_str(&line).context("the puppet exited before it replied")?;
        Ok(serde_json::from_value(reply.map_err(|cause| anyhow!(cause))?)?)
    }
}

impl PendingRequest<'_> {
    /// Waits for the JSON-RPC response.
    pub fn response(self) -> Result<Value> {
        self.puppet.receive(self.id.into())
    }

    /// Waits for the response, and parses it as a tool's result.
    pub fn result(self) -> Result<ToolResult> {
        let response = self.response()?;
        let blocks = response["result"]["content"].as_array().map(Vec::as_slice);
        let Some([block]) = blocks else { bail!("not a result of one block: {response}") };
        let text = block["text"].as_str().context("the block holds no text")?.to_owned();
        let json = serde_json::from_str(&text).with_context(|| format!("not JSON: {text}"))?;
        Ok(ToolResult { refused: response["result"]["isError"] == true, text, json })
    }

    /// Cancels the request, as an agent does when its user interrupts it.
    pub fn cancel(self) -> Result<()> {
        let params = json!({"requestId": self.id});
        let notification =
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params});
        self.puppet.send(&notification.to_string())
    }
}
