//! A puppet's MCP client. It passes lines on unchecked, so that a test can send bad ones.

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
    /// Its result for `initialize`.
    pub greeting: Value,
    pub responses: Arc<Responses>,
    input: Option<ChildStdin>,
}

impl Shim {
    /// Starts one, and shakes hands with it.
    pub fn start() -> Result<Self> {
        let mut command = Command::new(own_program()?);
        let mut child = command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = child.stdout.take().context("the shim has no output")?;
        let responses = Arc::<Responses>::default();
        let mut shim = Self {
            pid: child.id(),
            greeting: Value::Null,
            responses: responses.clone(),
            input: child.stdin.take(),
        };
        thread::spawn(move || responses.collect(output, child));

        let params = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "puppet", "version": env!("CARGO_PKG_VERSION")},
        });
        let hello = json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params});
        shim.send(&hello.to_string())?;
        shim.greeting = shim.responses.take(&json!(0))?["result"].take();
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

/// What a shim has written, and nobody has taken yet.
#[derive(Default)]
pub struct Responses {
    written: Mutex<Written>,
    changed: Condvar,
}

#[derive(Default)]
struct Written {
    responses: Vec<Value>,
    ended: bool,
}

impl Responses {
    /// Waits for the response with this id.
    pub fn take(&self, id: &Value) -> Result<Value> {
        let find = |written: &Written| written.responses.iter().position(|one| one["id"] == *id);
        let waiting = |written: &mut Written| find(written).is_none() && !written.ended;
        let mut written = self.written.lock();
        self.changed.wait_while(&mut written, waiting);
        let index = find(&written).context("the shim stopped without a response")?;
        Ok(written.responses.remove(index))
    }

    /// Like a real client, it gives up on a server that writes anything but JSON.
    fn collect(&self, output: ChildStdout, mut child: Child) {
        let lines = BufReader::new(output).lines();
        for message in lines.map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok()) {
            if message.get("method").is_none() {
                self.written.lock().responses.push(message);
                self.changed.notify_all();
            }
        }
        self.written.lock().ended = true;
        self.changed.notify_all();
        let _ = child.wait();
    }
}
