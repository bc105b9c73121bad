//! An MCP client that acts as a session's agent, through a real shim.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Sandbox;

/// A session without a pane. Dropping it closes the shim's input, which ends the session.
///
/// The benchmark writes to the shim's pipes directly, so that no other process adds to the times.
pub struct Agent {
    /// The session's id.
    pub id: String,
    /// The server instructions from the MCP handshake.
    pub instructions: String,
    process: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    last_id: u64,
    /// Responses that arrived while the client was waiting for a different one.
    buffered: HashMap<u64, Value>,
}

impl Sandbox {
    /// Starts a session on a machine.
    pub fn agent(&self, machine: &str) -> Result<Agent> {
        let mut agent = Agent::connect(&mut self.shim(machine))?;
        let peers = agent.call("list_peers", json!({"query": "/nobody/"}))?;
        agent.id = peers["you"]["session_id"].as_str().context("no session")?.to_owned();
        Ok(agent)
    }
}

impl Agent {
    /// Starts a shim and performs the MCP handshake. The `id` stays empty, since the handshake does
    /// not include it.
    pub fn connect(shim: &mut Command) -> Result<Self> {
        let mut process = shim.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = process.stdin.take();
        let output = BufReader::new(process.stdout.take().context("no pipe")?);
        let (id, instructions, buffered) = Default::default();
        let mut agent = Self { id, instructions, process, input, output, last_id: 0, buffered };

        let client = json!({"name": "bench", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let handshake = agent.request("initialize", hello)?;
        let instructions = agent.response(handshake)?["result"]["instructions"].take();
        agent.instructions = serde_json::from_value(instructions).context("no instructions")?;
        agent.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(agent)
    }

    /// Returns the result of `tools/list`.
    pub fn tools(&mut self) -> Result<Value> {
        let call = self.request("tools/list", json!({}))?;
        let list = self.response(call)?["result"].take();
        ensure!(list["tools"][0].is_object(), "no tools: {list}");
        Ok(list)
    }

    /// Returns the id of the spawned process: the shim, or the shell around it.
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Calls a tool and returns its result. A refusal is an error.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let call = self.begin(tool, arguments)?;
        self.finish(call)
    }

    /// Starts a tool call and returns its request id. The shim keeps reading requests while fewer
    /// than 48 are open.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> Result<u64> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for a call's result. A refusal is an error.
    pub fn finish(&mut self, call: u64) -> Result<Value> {
        let result = self.result_or_refusal(call)?;
        ensure!(result["error"].is_null(), "a call was refused: {result}");
        Ok(result)
    }

    /// Waits for a call's result or refusal.
    pub fn result_or_refusal(&mut self, call: u64) -> Result<Value> {
        let response = self.response(call)?;
        let text = response["result"]["content"][0]["text"].as_str();
        Ok(serde_json::from_str(text.with_context(|| format!("no result: {response}"))?)?)
    }

    /// Returns the process id of the shim, which is the spawned shell's only child.
    pub fn shim_pid(&self) -> Result<u32> {
        let children = format!("/proc/{0}/task/{0}/children", self.process.id());
        Ok(std::fs::read_to_string(children)?.trim().parse()?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<u64> {
        self.last_id += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        )?;
        Ok(self.last_id)
    }

    fn write(&mut self, message: &Value) -> Result<()> {
        let input = self.input.as_mut().context("no pipe")?;
        Ok(input.write_all(format!("{message}\n").as_bytes())?)
    }

    fn response(&mut self, call: u64) -> Result<Value> {
        loop {
            if let Some(response) = self.buffered.remove(&call) {
                return Ok(response);
            }
            let mut line = String::new();
            self.output.read_line(&mut line)?;
            let response: Value = serde_json::from_str(&line).context("the shim has ended")?;
            let id = response["id"].as_u64().with_context(|| format!("unasked for: {line}"))?;
            self.buffered.insert(id, response);
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.input = None;
        let _ = std::io::copy(&mut self.output, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
