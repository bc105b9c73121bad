//! A scripted agent, with helpers that panic on any unexpected result.

use serde_json::{Value, json};

use crate::{
    CommandOutput, JsonExt, PendingRequest, Puppet, PuppetInfo, ToolResult, eventually, is_alive,
    until,
};

/// A session whose agent is a [`Puppet`]: a real process in a real terminal, with a real shim as
/// its child.
pub struct Agent {
    /// The session's id.
    pub id: String,
    /// The session's name when the test claimed the agent. A later rename does not update it.
    pub name: String,
    /// The agent's process id.
    pub pid: u32,
    /// Lower-level access, for raw MCP messages and for calls that may fail.
    pub puppet: Puppet,
}

/// A tool call whose result the test has not read yet.
pub struct PendingCall<'a>(PendingRequest<'a>);

impl Agent {
    #[track_caller]
    pub(crate) fn new(puppet: Puppet) -> Self {
        let pid = puppet.info().unwrap().pid;
        let mut agent = Self { id: String::new(), name: String::new(), pid, puppet };
        let you = agent.call("list_peers", json!({}))["you"].take();
        agent.id = you.text("session_id").to_owned();
        agent.name = you.text("name").to_owned();
        agent
    }

    /// Calls a tool, asserts that it succeeds, and returns its result.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments).finish()
    }

    /// Calls a tool, asserts that it is refused with `code`, and returns the refusal.
    #[track_caller]
    pub fn refused(&self, code: &str, tool: &str, arguments: Value) -> Value {
        let result = self.begin(tool, arguments).result();
        assert!(result.refused, "`{tool}` should have been {code}: {}", result.text);
        assert_eq!(result.json["error"], code, "{}", result.text);
        assert!(!result.json.text("message").is_empty());
        result.json
    }

    /// Starts a tool call without waiting for its result.
    #[track_caller]
    pub fn begin(&self, tool: &str, arguments: Value) -> PendingCall<'_> {
        PendingCall(self.puppet.begin(tool, arguments).unwrap())
    }

    /// Sends a message, asserts that it is queued, and returns its id.
    #[track_caller]
    pub fn send(&self, to: &str, text: &str) -> String {
        let sent = self.call("send_message", json!({"to": to, "text": text}));
        assert_eq!(sent["status"], "queued", "{sent}");
        sent.text("message_id").to_owned()
    }

    /// Calls `read_inbox` and returns the messages.
    #[track_caller]
    pub fn inbox(&self) -> Vec<Value> {
        self.call("read_inbox", json!({})).list("messages").to_vec()
    }

    /// Calls `read_inbox` and returns the messages' texts.
    #[track_caller]
    pub fn inbox_texts(&self) -> Vec<String> {
        self.inbox().iter().map(|message| message.text("text").to_owned()).collect()
    }

    /// Calls `wait`, asserts that exactly one message arrives, and returns it.
    #[track_caller]
    pub fn receive(&self) -> Value {
        let result = self.call("wait", json!({"timeout_seconds": 40}));
        let [message] = result.list("messages") else { panic!("not one message: {result:#}") };
        message.clone()
    }

    /// Waits for the texts `0` to `count - 1`, asserts that they arrive in order, and returns their
    /// ids. After each result, it calls `on_progress` with the number received so far.
    pub fn receive_numbers(&self, count: usize, mut on_progress: impl FnMut(usize)) -> Vec<String> {
        let mut ids = Vec::new();
        while ids.len() < count {
            let result = self.call("wait", json!({"timeout_seconds": 40}));
            assert!(!result.list("messages").is_empty(), "only {} arrived", ids.len());
            for message in result.list("messages") {
                let number: usize = message.text("text").parse().unwrap();
                assert!(number <= ids.len(), "{number} overtook {}", ids.len());
                // Delivery is at least once, so a message may be shown again, but under the same
                // id.
                match ids.get(number) {
                    Some(id) => assert_eq!(id, message.text("id"), "{number} was doubled"),
                    None => ids.push(message.text("id").to_owned()),
                }
            }
            on_progress(ids.len());
        }
        ids
    }

    /// Runs a command as the agent's child, as a hook or a shell tool would.
    #[track_caller]
    pub fn try_run(&self, command: &[&str]) -> CommandOutput {
        self.puppet.run(command, "").unwrap()
    }

    /// Runs a command as the agent's child, asserts that it succeeds, and returns its output.
    #[track_caller]
    pub fn run(&self, command: &[&str]) -> String {
        let output = self.try_run(command);
        assert!(output.success, "{command:?} failed: {}", output.stderr);
        output.stdout.trim_end_matches('\n').to_owned()
    }

    /// Runs `recado ARGUMENTS --json` as the agent's child, and returns the parsed output.
    #[track_caller]
    pub fn recado(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["recado"], arguments, &["--json"]].concat())).unwrap()
    }

    /// Runs `recado hook EVENT` as the agent's child.
    #[track_caller]
    pub fn hook(&self, event: &str) {
        self.run(&["recado", "hook", event]);
    }

    /// Ends the agent's turn, which makes its session idle.
    #[track_caller]
    pub fn idle(&self) {
        self.hook("idle");
    }

    /// Returns the agent's arguments, folder, shim process and typed lines.
    #[track_caller]
    pub fn info(&self) -> PuppetInfo {
        self.puppet.info().unwrap()
    }

    /// Returns the id of the agent's tmux pane.
    #[track_caller]
    pub fn pane(&self) -> String {
        self.run(&["printenv", "TMUX_PANE"])
    }

    /// Returns the lines that were typed at the agent's terminal. Each line started a turn.
    #[track_caller]
    pub fn typed(&self) -> Vec<String> {
        self.info().typed
    }

    /// Waits for `count` notices, asserts that nothing else was typed, and returns the last notice.
    #[track_caller]
    pub fn await_notices(&self, count: usize) -> String {
        let what = format!("notice {count} at {}", self.name);
        let mut typed = eventually(&what, || Some(self.typed()).filter(|all| all.len() >= count));
        let is_notice = |line: &String| line.starts_with("[recado]") && line.contains("read_inbox");
        assert!(typed.len() == count && typed.iter().all(is_notice), "typed: {typed:#?}");
        typed.pop().unwrap()
    }

    /// Makes the agent exit with `status`, and waits until its process is gone.
    #[track_caller]
    pub fn exit(&self, status: i32) {
        self.puppet.exit(status).unwrap();
        self.await_exit();
    }

    /// Waits until the agent's process is gone.
    #[track_caller]
    pub fn await_exit(&self) {
        until(&format!("{} to exit", self.name), || !is_alive(self.pid));
    }
}

impl PendingCall<'_> {
    /// Waits for the result, asserts that it is a success, and returns its JSON.
    #[track_caller]
    pub fn finish(self) -> Value {
        let result = self.result();
        assert!(!result.refused, "refused: {}", result.text);
        result.json
    }

    /// Waits for the result, which may be a refusal. Asserts what holds for every result: it is a
    /// one-line JSON object within the size limit.
    #[track_caller]
    pub fn result(self) -> ToolResult {
        let result = self.0.result().unwrap();
        assert!(result.json.is_object() && !result.text.contains('\n'), "{}", result.text);
        let length = result.text.chars().count();
        assert!(length <= 32_000, "a result of {length} characters");
        result
    }

    /// Cancels the call, as an agent does when its user presses Esc.
    #[track_caller]
    pub fn cancel(self) {
        self.0.cancel().unwrap();
    }
}
