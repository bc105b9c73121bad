//! Drives `worker.sh`. Unlike a puppet, that script needs only the static shim in the VM.

use std::cell::Cell;

use recado_testkit::{JsonExt, eventually, until};
use serde_json::{Value, json};

use crate::vm::Vm;

/// The agent's program, to be installed as `/bin/worker`.
pub const SCRIPT: &str = include_str!("worker.sh");
/// The settings that define the agent profile `worker`.
pub const PROFILE: &str = "[agents.worker]\ncommand = ['worker']\nclass = 'prompts'\n";

/// A scripted agent in a tmux pane in the VM.
pub struct Worker<'a> {
    vm: &'a Vm<'a>,
    /// The session's id.
    pub id: String,
    last_request: Cell<u64>,
}

impl<'a> Worker<'a> {
    /// Waits for this session's agent to start, and performs the MCP handshake with its shim.
    #[track_caller]
    pub fn connect(vm: &'a Vm, id: &str) -> Self {
        let worker = Self { vm, id: id.to_owned(), last_request: Cell::new(0) };
        let started = format!("ls /tmp/workers/{id} 2>&1 || true");
        until("an agent to start in the VM", || vm.run(&started).contains("results"));

        let client = json!({"name": "worker", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        worker.response(worker.request("initialize", hello));
        worker.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        worker
    }

    /// Calls a tool, asserts that it succeeds, and returns its result.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.finish(self.begin(tool, arguments))
    }

    /// Starts a tool call, and returns its request id.
    #[track_caller]
    pub fn begin(&self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for a call's result, and asserts that it is a success.
    #[track_caller]
    pub fn finish(&self, call: u64) -> Value {
        let result = self.response(call);
        assert_ne!(result["isError"], true, "{result:#}");
        serde_json::from_str(result["content"][0].text("text")).unwrap()
    }

    /// Returns the agent's working folder.
    #[track_caller]
    pub fn folder(&self) -> String {
        self.read("folder")
    }

    /// Returns the agent's process id.
    #[track_caller]
    pub fn pid(&self) -> String {
        self.read("pid")
    }

    fn request(&self, method: &str, params: Value) -> u64 {
        let id = self.last_request.get() + 1;
        self.last_request.set(id);
        self.write(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        id
    }

    #[track_caller]
    fn response(&self, id: u64) -> Value {
        eventually("the shim in the VM to respond", || {
            let results = self.read("results");
            let mut lines = results.lines().flat_map(serde_json::from_str::<Value>);
            Some(lines.find(|line| line["id"] == id)?["result"].take())
        })
    }

    fn write(&self, message: Value) {
        let quoted = message.to_string().replace('\'', r"'\''");
        self.vm.run(&format!("printf '%s\\n' '{quoted}' >/tmp/workers/{}/calls", self.id));
    }

    #[track_caller]
    fn read(&self, file: &str) -> String {
        self.vm.run(&format!("cat /tmp/workers/{}/{file}", self.id))
    }
}
