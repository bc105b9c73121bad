//! A session that the benchmark speaks for, in MCP, through a real shim.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::Stage;

/// Dropping it closes its shim's input, which ends the session. It never has a pane.
pub struct Agent {
    /// Its session's id.
    pub id: String,
    /// What the shim told it in the handshake.
    pub instructions: String,
    process: Child,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    calls: u64,
    /// Responses that came while another was awaited.
    early: HashMap<u64, Value>,
}

impl Stage {
    /// A new session on a machine.
    pub fn agent(&self, machine: &str) -> Result<Agent> {
        let mut agent = Agent::greet(&mut self.shim(machine))?;
        let peers = agent.call("list_peers", json!({"query": "/nobody/"}))?;
        agent.id = peers["you"]["session_id"].as_str().context("no session")?.to_owned();
        Ok(agent)
    }
}

impl Agent {
    /// Starts a shim, and makes the handshake. That does not tell the session's id.
    pub fn greet(shim: &mut Command) -> Result<Self> {
        let mut process = shim.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = process.stdin.take();
        let output = BufReader::new(process.stdout.take().context("no pipe")?);
        let (id, instructions, early) = Default::default();
        let mut agent = Self { id, instructions, process, input, output, calls: 0, early };

        let client = json!({"name": "bench", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let greeting = agent.request("initialize", hello)?;
        let instructions = agent.response(greeting)?["result"]["instructions"].take();
        agent.instructions = serde_json::from_value(instructions).context("no instructions")?;
        agent.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(agent)
    }

    /// The result of `tools/list`.
    pub fn tools(&mut self) -> Result<Value> {
        let call = self.request("tools/list", json!({}))?;
        let list = self.response(call)?["result"].take();
        ensure!(list["tools"][0].is_object(), "no tools: {list}");
        Ok(list)
    }

    /// The id of the process that was started for it.
    pub fn process(&self) -> u32 {
        self.process.id()
    }

    /// The result of a tool call, which has to succeed.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<Value> {
        let call = self.begin(tool, arguments)?;
        self.finish(call)
    }

    /// Begins a tool call, and gives its number. The shim reads on while under 48 are open.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> Result<u64> {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for a call's result, which has to be a success.
    pub fn finish(&mut self, call: u64) -> Result<Value> {
        let outcome = self.outcome(call)?;
        ensure!(outcome["error"].is_null(), "a call was refused: {outcome}");
        Ok(outcome)
    }

    /// Waits for a call's result or refusal.
    pub fn outcome(&mut self, call: u64) -> Result<Value> {
        let response = self.response(call)?;
        let text = response["result"]["content"][0]["text"].as_str();
        Ok(serde_json::from_str(text.with_context(|| format!("no result: {response}"))?)?)
    }

    /// Its shim's process id.
    pub fn shim(&self) -> Result<u32> {
        let children = format!("/proc/{0}/task/{0}/children", self.process.id());
        Ok(std::fs::read_to_string(children)?.trim().parse()?)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<u64> {
        self.calls += 1;
        self.write(
            &json!({"jsonrpc": "2.0", "id": self.calls, "method": method, "params": params}),
        )?;
        Ok(self.calls)
    }

    fn write(&mut self, message: &Value) -> Result<()> {
        let input = self.input.as_mut().context("no pipe")?;
        Ok(input.write_all(format!("{message}\n").as_bytes())?)
    }

    fn response(&mut self, call: u64) -> Result<Value> {
        loop {
            if let Some(response) = self.early.remove(&call) {
                return Ok(response);
            }
            let mut line = String::new();
            self.output.read_line(&mut line)?;
            let response: Value = serde_json::from_str(&line).context("the shim has ended")?;
            let id = response["id"].as_u64().with_context(|| format!("unasked for: {line}"))?;
            self.early.insert(id, response);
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
