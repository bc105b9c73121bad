//! The client that controls a scripted agent from another process.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::protocol::{AgentInfo, CommandOutput, Instruction, READY_EXTENSION, Reply};

/// Longer than a tool's default timeout, so that a blocked call returns by itself first.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns an `[agents.NAME]` table for `config.toml`. It makes Recado start scripted agents with
/// the program `recado`, in the permission class `class`, with their sockets in `socket_folder`.
pub fn profile(name: &str, recado: &Path, socket_folder: &Path, class: &str) -> String {
    let [recado, folder] =
        [recado, socket_folder].map(|path| toml::Value::from(&*path.to_string_lossy()));
    format!(
        r#"[agents.{name}]
command = [{recado}, "puppet", {folder}, "{{prompt}}"]
resume = [{recado}, "puppet", {folder}, "--resume", "{{conversation}}", "{{prompt}}"]
class = "{class}"
"#
    )
}

/// A handle to a running scripted agent. Dropping it leaves the process running.
pub struct ScriptedAgent {
    socket: PathBuf,
    last_id: AtomicU64,
}

/// An MCP request whose response has not been read yet.
pub struct PendingRequest<'a> {
    agent: &'a ScriptedAgent,
    id: u64,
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

impl ScriptedAgent {
    /// Claims an agent whose socket in `socket_folder` is ready, by renaming the socket. Returns
    /// `None` if no unclaimed agent is there.
    pub fn claim(socket_folder: &Path) -> Result<Option<Self>> {
        for entry in fs::read_dir(socket_folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == READY_EXTENSION) {
                let socket = path.with_extension("taken");
                fs::rename(path, &socket)?;
                return Ok(Some(Self { socket, last_id: AtomicU64::new(0) }));
            }
        }
        Ok(None)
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
        Ok(PendingRequest { agent: self, id })
    }

    /// Writes any line to the shim.
    pub fn send(&self, line: &str) -> Result<()> {
        self.execute(&Instruction::Send(line.to_owned()))
    }

    /// Waits for the shim's response with this id.
    pub fn receive(&self, id: Value) -> Result<Value> {
        self.execute(&Instruction::Receive(id))
    }

    /// Runs a command as the agent's child, as a real agent's hooks and shell tool do. `input` is
    /// its standard input.
    pub fn run(&self, command: &[&str], input: &str) -> Result<CommandOutput> {
        let command = command.iter().map(|&argument| argument.to_owned()).collect();
        self.execute(&Instruction::Run { command, input: input.to_owned() })
    }

    /// Asks the agent to describe itself.
    pub fn info(&self) -> Result<AgentInfo> {
        self.execute(&Instruction::Describe)
    }

    /// Closes the shim's standard input.
    pub fn hang_up(&self) -> Result<()> {
        self.execute(&Instruction::HangUp)
    }

    /// Replaces the shim with a new one.
    pub fn reconnect(&self) -> Result<()> {
        self.execute(&Instruction::Reconnect)
    }

    /// Tells the agent to exit with `status`, without waiting for it to do so.
    pub fn exit(&self, status: i32) -> Result<()> {
        self.submit(&Instruction::Exit(status)).map(drop)
    }

    fn submit(&self, instruction: &Instruction) -> Result<UnixStream> {
        let mut connection =
            UnixStream::connect(&self.socket).context("the scripted agent is gone")?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.write_all(format!("{}\n", json!(instruction)).as_bytes())?;
        Ok(connection)
    }

    fn execute<T: DeserializeOwned>(&self, instruction: &Instruction) -> Result<T> {
        let mut line = String::new();
        BufReader::new(self.submit(instruction)?)
            .read_line(&mut line)
            .context("the scripted agent did not reply")?;
        let reply: Reply =
            serde_json::from_str(&line).context("the scripted agent exited before it replied")?;
        Ok(serde_json::from_value(reply.map_err(|cause| anyhow!(cause))?)?)
    }
}

impl PendingRequest<'_> {
    /// Waits for the JSON-RPC response.
    pub fn response(self) -> Result<Value> {
        self.agent.receive(self.id.into())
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
        self.agent.send(&notification.to_string())
    }
}
