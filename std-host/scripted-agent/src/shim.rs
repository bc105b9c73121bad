//! The scripted agent's MCP client. It forwards lines unchecked, so that a test can send malformed
//! ones.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};
use recado_sys::process::own_program;
use serde_json::{Value, json};

/// A running `recado mcp`.
pub struct Shim {
    pub pid: u32,
    /// The shim's result for MCP's `initialize`.
    pub initialize_result: Value,
    pub responses: Arc<Responses>,
    input: Option<ChildStdin>,
}

impl Shim {
    /// Starts a shim, and completes the MCP handshake.
    pub fn start() -> Result<Self> {
        let mut command = Command::new(own_program()?);
        let mut child = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = child.stdout.take().context("the shim has no output")?;
        let responses = Arc::<Responses>::default();
        let mut shim = Self {
            pid: child.id(),
            initialize_result: Value::Null,
            responses: responses.clone(),
            input: child.stdin.take(),
        };
        thread::spawn(move || responses.collect(output, child));

        let params = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "puppet", "version": env!("CARGO_PKG_VERSION")},
        });
        let initialize =
            json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        shim.send(&initialize.to_string())?;
        shim.initialize_result = shim.responses.take(&json!(0))?["result"].take();
        shim.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)?;
        Ok(shim)
    }

    pub fn send(&mut self, line: &str) -> Result<()> {
        let input = self.input.as_mut().context("the shim's input is closed")?;
        input.write_all(format!("{line}\n").as_bytes()).context("cannot write to the shim")
    }

    pub fn hang_up(&mut self) {
        self.input = None;
    }
}

/// The responses that a shim has written, until they are taken.
#[derive(Default)]
pub struct Responses {
    queue: Mutex<ResponseQueue>,
    changed: Condvar,
}

#[derive(Default)]
struct ResponseQueue {
    responses: Vec<Value>,
    ended: bool,
}

impl Responses {
    /// Waits for the response with this id.
    pub fn take(&self, id: &Value) -> Result<Value> {
        let find = |queue: &ResponseQueue| {
            queue.responses.iter().position(|response| response["id"] == *id)
        };
        let waiting = |queue: &mut ResponseQueue| find(queue).is_none() && !queue.ended;
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, waiting);
        let index = find(&queue).context("the shim stopped without a response")?;
        Ok(queue.responses.remove(index))
    }

    /// Reads the shim's output until it ends. Like a real client, this gives up on a server that
    /// writes anything but JSON.
    fn collect(&self, output: ChildStdout, mut child: Child) {
        let lines = BufReader::new(output).lines();
        for message in lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
            if message.get("method").is_none() {
                self.queue.lock().responses.push(message);
                self.changed.notify_all();
            }
        }
        self.queue.lock().ended = true;
        self.changed.notify_all();
        let _ = child.wait();
    }
}
