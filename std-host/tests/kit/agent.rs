//! A puppet, in the words of a test. Whatever goes wrong fails the test.

use recado::demo::puppet::{Finished, Outcome, Pending, Portrait, Puppet};
use serde_json::{Value, json};

use super::{Fields, eventually, is_alive, until};

/// A real process in a real terminal, with a real shim as its child.
pub struct Agent {
    /// Its session's id.
    pub id: String,
    /// Its session's name when the test met it.
    pub name: String,
    pub pid: u32,
    pub puppet: Puppet,
}

/// A call whose result the test has not looked at yet.
pub struct Blocked<'a>(Pending<'a>);

impl Agent {
    #[track_caller]
    pub(super) fn meet(puppet: Puppet) -> Self {
        let pid = puppet.describe().unwrap().pid;
        let mut agent = Self { id: String::new(), name: String::new(), pid, puppet };
        let you = agent.call("list_peers", json!({}))["you"].take();
        agent.id = you.text("session_id").to_owned();
        agent.name = you.text("name").to_owned();
        agent
    }

    /// The result of a tool call that has to succeed.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments).finish()
    }

    /// The refusal of a tool call that has to fail with `code`.
    #[track_caller]
    pub fn refused(&self, code: &str, tool: &str, arguments: Value) -> Value {
        let outcome = self.begin(tool, arguments).outcome();
        assert!(outcome.refused, "`{tool}` should have been {code}: {}", outcome.text);
        assert_eq!(outcome.json["error"], code, "{}", outcome.text);
        assert!(!outcome.json.text("message").is_empty());
        outcome.json
    }

    /// Begins a tool call.
    #[track_caller]
    pub fn begin(&self, tool: &str, arguments: Value) -> Blocked<'_> {
        Blocked(self.puppet.begin(tool, arguments).unwrap())
    }

    /// Sends a message that has to be queued, and gives its id.
    #[track_caller]
    pub fn send(&self, to: &str, text: &str) -> String {
        let sent = self.call("send_message", json!({"to": to, "text": text}));
        assert_eq!(sent["status"], "queued", "{sent}");
        sent.text("message_id").to_owned()
    }

    /// What `read_inbox` gives now.
    #[track_caller]
    pub fn inbox(&self) -> Vec<Value> {
        self.call("read_inbox", json!({})).list("messages").to_vec()
    }

    /// The texts of what `read_inbox` gives now.
    #[track_caller]
    pub fn inbox_texts(&self) -> Vec<String> {
        self.inbox().iter().map(|message| message.text("text").to_owned()).collect()
    }

    /// Waits for mail, which has to be exactly one message.
    #[track_caller]
    pub fn receive(&self) -> Value {
        let result = self.call("wait", json!({"timeout_seconds": 40}));
        let [message] = result.list("messages") else { panic!("not one message: {result:#}") };
        message.clone()
    }

    /// Waits for the texts `0` to `count - 1`, each once and in that order, and gives their ids.
    /// After each result, `meanwhile` is told how many have come.
    pub fn receive_numbers(&self, count: usize, mut meanwhile: impl FnMut(usize)) -> Vec<String> {
        let mut ids = Vec::new();
        while ids.len() < count {
            let result = self.call("wait", json!({"timeout_seconds": 40}));
            assert!(!result.list("messages").is_empty(), "only {} arrived", ids.len());
            for message in result.list("messages") {
                let number: usize = message.text("text").parse().unwrap();
                assert!(number <= ids.len(), "{number} overtook {}", ids.len());
                // In doubt a message is shown twice, but under one id.
                match ids.get(number) {
                    Some(id) => assert_eq!(id, message.text("id"), "{number} was doubled"),
                    None => ids.push(message.text("id").to_owned()),
                }
            }
            meanwhile(ids.len());
        }
        ids
    }

    /// Runs a command as the agent's child.
    #[track_caller]
    pub fn try_run(&self, command: &[&str]) -> Finished {
        self.puppet.run(command, "").unwrap()
    }

    /// What a command prints as the agent's child. It has to succeed.
    #[track_caller]
    pub fn run(&self, command: &[&str]) -> String {
        let finished = self.try_run(command);
        assert!(finished.success, "{command:?} failed: {}", finished.stderr);
        finished.stdout.trim_end_matches('\n').to_owned()
    }

    /// What `recado ARGUMENTS --json` prints as the agent's child. It has to succeed.
    #[track_caller]
    pub fn recado(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["recado"], arguments, &["--json"]].concat())).unwrap()
    }

    /// Runs `recado hook EVENT`.
    #[track_caller]
    pub fn hook(&self, event: &str) {
        self.run(&["recado", "hook", event]);
    }

    /// Ends its turn.
    #[track_caller]
    pub fn idle(&self) {
        self.hook("idle");
    }

    /// Its arguments, folder, shim and so on.
    #[track_caller]
    pub fn portrait(&self) -> Portrait {
        self.puppet.describe().unwrap()
    }

    /// The id of its tmux pane.
    #[track_caller]
    pub fn pane(&self) -> String {
        self.run(&["printenv", "TMUX_PANE"])
    }

    /// The lines that were entered at its terminal. Each made it busy.
    #[track_caller]
    pub fn typed(&self) -> Vec<String> {
        self.portrait().typed
    }

    /// Waits until it has had `count` notices and nothing else typed, and gives the last.
    #[track_caller]
    pub fn await_notices(&self, count: usize) -> String {
        let what = format!("notice {count} at {}", self.name);
        let mut typed = eventually(&what, || Some(self.typed()).filter(|all| all.len() >= count));
        let is_notice = |line: &String| line.starts_with("[recado]") && line.contains("read_inbox");
        assert!(typed.len() == count && typed.iter().all(is_notice), "typed: {typed:#?}");
        typed.pop().unwrap()
    }

    /// Exits with this status, and waits for that.
    #[track_caller]
    pub fn exit(&self, status: i32) {
        self.puppet.exit(status).unwrap();
        self.await_exit();
    }

    /// Waits until its process is gone.
    #[track_caller]
    pub fn await_exit(&self) {
        until(&format!("{} to exit", self.name), || !is_alive(self.pid));
    }
}

impl Blocked<'_> {
    /// Waits for the result, which has to be a success.
    #[track_caller]
    pub fn finish(self) -> Value {
        let outcome = self.outcome();
        assert!(!outcome.refused, "refused: {}", outcome.text);
        outcome.json
    }

    /// Waits for the result. Every one is a compact JSON object that fits the limit.
    #[track_caller]
    pub fn outcome(self) -> Outcome {
        let outcome = self.0.outcome().unwrap();
        assert!(outcome.json.is_object() && !outcome.text.contains('\n'), "{}", outcome.text);
        let length = outcome.text.chars().count();
        assert!(length <= 32_000, "a result of {length} characters");
        outcome
    }

    /// Cancels the call, as Esc does.
    #[track_caller]
    pub fn cancel(self) {
        self.0.cancel().unwrap();
    }
}
