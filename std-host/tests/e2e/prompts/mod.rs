//! Permission prompts: how they are listed, and where an answer goes.

mod answers;
mod crashes;
mod disguises;
mod who_may_answer;

use std::ops::Deref;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use recado_testkit::{Agent, JsonExt, Team, eventually, until};
use serde_json::{Value, json};

/// Two profiles whose hook `Ask` is a permission prompt. `hiding` shows no dialog while that waits.
pub const PROFILES: &str = r#"
[agents.asking]
extends = "puppet"
hooks = [
    { event = "Prompt", state = "busy" },
    { event = "Ask", state = "dialog", asks = true },
    { event = "Done", state = "busy" },
    { event = "Stop", state = "idle", ends_turn = true },
]
prompts = { tool = "/tool", input = "/input", allow = "allow", deny = "deny: {prompt}", unanswerable = ["Choose"] }

[agents.hiding]
extends = "asking"
prompts = { tool = "/tool", input = "/input", allow = "allow", deny = "deny: {prompt}", hides_dialog = true }
"#;

/// An agent of one of the [`PROFILES`].
pub struct AskingAgent<'a> {
    team: &'a Team,
    agent: Arc<Agent>,
}

/// A listed prompt, and its hook.
pub struct Prompt {
    pub id: String,
    /// Its row in `recado needs`, as it first appeared.
    pub row: Value,
    hook: JoinHandle<String>,
}

impl<'a> AskingAgent<'a> {
    #[track_caller]
    pub fn start(team: &'a Team, name: &str) -> Self {
        Self::run(team, &["asking", "--name", name])
    }

    /// Starts one with these arguments to `recado run`.
    #[track_caller]
    pub fn run(team: &'a Team, arguments: &[&str]) -> Self {
        Self { team, agent: Arc::new(team.run(arguments)) }
    }

    /// Asks to run a shell command, and waits until that is listed.
    #[track_caller]
    pub fn ask(&self, command: &str) -> Prompt {
        self.ask_for("Shell", json!({"command": command}))
    }

    #[track_caller]
    pub fn ask_for(&self, tool: &str, input: Value) -> Prompt {
        let (agent, before) = (self.agent.clone(), prompts(self.team));
        let payload = json!({"tool": tool, "input": input}).to_string();
        let hook = thread::spawn(move || {
            agent.puppet.run(&["recado", "hook", "Ask"], &payload).unwrap().stdout
        });
        let row = eventually("the prompt to be listed", || {
            prompts(self.team).into_iter().find(|row| before.iter().all(|it| it["id"] != row["id"]))
        });
        Prompt { id: row.text("id").to_owned(), row, hook }
    }

    /// Runs a hook that does not wait.
    #[track_caller]
    pub fn report(&self, event: &str, payload: Value) {
        let output = self.puppet.run(&["recado", "hook", event], &payload.to_string()).unwrap();
        assert!(output.success, "{output:?}");
    }
}

impl Deref for AskingAgent<'_> {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl Prompt {
    /// Waits for the hook to end, and returns what it has printed.
    #[track_caller]
    pub fn answer(self) -> String {
        until("the hook to end", || self.hook.is_finished());
        self.hook.join().unwrap().trim_end().to_owned()
    }

    pub fn is_waiting(&self) -> bool {
        !self.hook.is_finished()
    }
}

/// The permission prompts in `recado needs`.
#[track_caller]
pub fn prompts(team: &Team) -> Vec<Value> {
    team.rows(&["needs"]).into_iter().filter(|it| it["kind"] == "prompt").collect()
}
