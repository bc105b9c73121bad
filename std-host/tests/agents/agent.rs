//! Drives one real agent from both sides: as the user at its keyboard, and as the model behind it.

use std::time::Duration;

use recado_core::Notice;
use recado_testkit::{JsonExt, Terminal, assert_has, eventually, poll_for, until};
use serde_json::{Value, json};

use crate::fixture::Fixture;
use crate::model_api::{Program, Reply};
use crate::model_server::ModelRequest;

/// How long a key press may take to have an effect, before it counts as dropped.
const KEY_TIMEOUT: Duration = Duration::from_secs(4);
const TOOLS: [&str; 16] = [
    "answer",
    "ask",
    "cancel",
    "close_delegation",
    "delegate",
    "deliver",
    "list_delegations",
    "list_peers",
    "merge",
    "read_inbox",
    "report",
    "request",
    "review",
    "send_message",
    "steer",
    "wait",
];

pub struct Agent<'a> {
    pub id: String,
    pub name: String,
    pub folder: String,
    /// The program, unless the session has a profile of the user's.
    program: Option<Program>,
    fixture: &'a Fixture,
    /// The agent's pane, if it is in the user's tmux server rather than Recado's.
    user_pane: Option<String>,
    /// The request that the model has not answered yet.
    open_request: Option<ModelRequest>,
}

impl<'a> Agent<'a> {
    /// Waits until the session with this id has a folder, and returns its agent.
    pub fn new(fixture: &'a Fixture, id: &str) -> Self {
        let row = eventually("the session's folder", || {
            let row = fixture.sandbox.session(id);
            row["folder"].as_str().is_some_and(|folder| !folder.is_empty()).then_some(row)
        });
        let (name, folder) = (row.text("name").into(), row.text("folder").into());
        let program = row["agent"].as_str().and_then(Program::named);
        Self { id: id.into(), name, folder, program, fixture, user_pane: None, open_request: None }
    }

    pub fn in_user_pane(self, pane: &str) -> Self {
        Self { user_pane: Some(pane.into()), ..self }
    }

    /// Runs a tmux command on the agent's pane.
    fn tmux(&self, command: &str, arguments: &[&str]) -> String {
        let sandbox = &self.fixture.sandbox;
        let pane = self.user_pane.clone().unwrap_or_else(|| sandbox.pane(&self.name));
        let line = [&[command, "-t", &pane], arguments].concat();
        if self.user_pane.is_some() { sandbox.user_tmux(&line) } else { sandbox.tmux(&line) }
    }

    /// Waits until `recado sessions` shows the session in `state`.
    #[track_caller]
    pub fn await_state(&self, state: &str) {
        self.fixture.sandbox.await_state(&self.id, state);
    }

    pub fn screen(&self) -> String {
        if self.user_pane.is_some() {
            return self.tmux("capture-pane", &["-p", "-J"]);
        }
        self.fixture.sandbox.screen(&self.fixture.sandbox.pane(&self.name))
    }

    /// Waits until the agent's pane shows `text`.
    #[track_caller]
    pub fn await_text(&self, text: &str) {
        until(&format!("{} to show `{text}`", self.name), || self.screen().contains(text));
    }
}

/// Actions of the user at the keyboard.
impl Agent<'_> {
    pub fn press(&self, key: &str) {
        self.tmux("send-keys", &[key]);
    }

    /// Waits for the dialog that shows `text`. Codex shows a permission prompt only to a user who
    /// attaches.
    #[track_caller]
    pub fn await_dialog(&self, text: &str) {
        let (sandbox, mut terminal) = (&self.fixture.sandbox, None);
        let is_hidden = |it: &Value| {
            it["session_id"] == *self.id && it["decidable"] == true && it["kind"] == "prompt"
        };
        let is_codex = sandbox.session(&self.id)["agent"] == "codex";
        until(&format!("{} to show `{text}`", self.name), || {
            if is_codex && terminal.is_none() && sandbox.rows(&["needs"]).iter().any(is_hidden) {
                terminal = Some(Terminal::attach(sandbox, &self.id));
            }
            self.screen().contains(text)
        });
    }

    /// Waits for the dialog that shows `text`, and closes it with this key.
    #[track_caller]
    pub fn answer_dialog(&self, text: &str, key: &str) {
        self.await_dialog(text);
        let is_up = || self.fixture.sandbox.session(&self.id)["state"] == "dialog";
        self.press_until(key, || !self.screen().contains(text) || !is_up());
    }

    /// Moves down in a dialog, until the screen shows `text` as the selected choice.
    #[track_caller]
    pub fn select_choice(&self, text: &str) {
        self.press_until("Down", || self.screen().contains(text));
    }

    /// Presses a key until it has an effect. A dialog ignores keys just after it appears, and does
    /// not show when it starts to accept them.
    #[track_caller]
    pub fn press_until(&self, key: &str, has_worked: impl Fn() -> bool) {
        eventually(&format!("{} to take {key}", self.name), || {
            self.press(key);
            poll_for(KEY_TIMEOUT, || has_worked().then_some(()))
        });
    }

    /// Pastes `text` into the prompt without submitting it.
    #[track_caller]
    pub fn draft(&self, text: &str) {
        let sandbox = &self.fixture.sandbox;
        let fill = ["set-buffer", "-b", "person", "--", text];
        if self.user_pane.is_some() {
            sandbox.user_tmux(&fill)
        } else {
            sandbox.tmux(&fill)
        };
        self.tmux("paste-buffer", &["-p", "-d", "-b", "person"]);
        self.await_text(text);
    }

    /// Types `text` once the agent is idle, and presses Enter.
    #[track_caller]
    pub fn submit(&self, text: &str) {
        self.await_state("idle");
        self.draft(text);
        self.press("Enter");
    }

    /// Submits a prompt, and asserts that it reaches the model.
    #[track_caller]
    pub fn prompt(&mut self, prompt: &str) {
        self.submit(prompt);
        self.expect_text(prompt);
    }

    #[track_caller]
    pub fn quit(&self) {
        self.quit_with("/exit");
    }

    #[track_caller]
    pub fn quit_with(&self, command: &str) {
        self.submit(command);
        self.await_state("ended");
    }
}

/// Actions of the model.
impl Agent<'_> {
    /// Waits for the agent's next request to the model, and returns the text that is new in it.
    #[track_caller]
    pub fn next_request(&mut self) -> &[String] {
        assert!(
            self.open_request.is_none(),
            "the model of {} has a request to answer first",
            self.name
        );
        let what = format!("{} to call its model", self.name);
        let open_request =
            eventually(&what, || self.fixture.model.take_from(&self.folder, self.program));
        let conversation = &self.open_request.insert(open_request).conversation;
        if self.fixture.is_released_build.get() {
            return &conversation.new_text;
        }
        // A scripted model could call tools that were never offered, so check that a real model
        // would have seen them.
        let mut offered = conversation.recado_tools();
        offered.sort_unstable();
        // In a resumed conversation, Codex lists a tool again if its description has changed.
        offered.dedup();
        assert_eq!(offered, TOOLS, "the tools on offer to {}", self.name);
        assert!(conversation.has_instructions, "{} was not given Recado's instructions", self.name);
        &conversation.new_text
    }

    /// Asserts that the new text of the next request contains `text` exactly once.
    #[track_caller]
    pub fn expect_text(&mut self, text: &str) {
        let new_text = self.next_request().join("\n");
        assert_eq!(
            new_text.matches(text).count(),
            1,
            "{} was to hear `{text}`: {new_text}",
            self.name
        );
    }

    /// Whether `text` is anywhere in the conversation that the model has been sent.
    pub fn history_contains(&self, text: &str) -> bool {
        let open_request = self.open_request.as_ref().expect("a request to the model");
        open_request.conversation.history.iter().any(|said| said.contains(text))
    }

    /// Expects a notice, reads the inbox, and returns its only message.
    #[track_caller]
    pub fn read_after_notice(&mut self) -> Value {
        self.expect_text(Notice::TEXT);
        only_message(&self.call("read_inbox", json!({})))
    }

    /// Expects to be woken for a plain message with this text, and ends the turn.
    #[track_caller]
    pub fn expect_message(&mut self, text: &str) {
        assert_has!(self.read_after_notice(), {"kind": "message", "text": text});
        self.end_turn("Noted.");
    }

    /// Calls one of Recado's tools without waiting for the result.
    #[track_caller]
    pub fn begin(&mut self, tool: &str, arguments: Value) {
        self.take_request().answer(Reply::Call(tool, arguments));
    }

    /// Waits for the result of the started call, and asserts that it is not a refusal.
    #[track_caller]
    pub fn result(&mut self) -> Value {
        let new_text = self.next_request();
        let parse = |text: &String| serde_json::from_str::<Value>(text).ok();
        let Some(result) = new_text.iter().find_map(parse) else {
            panic!("no result in {new_text:#?}")
        };
        assert!(result["error"].is_null(), "{} was refused: {result:#}", self.name);
        result
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.begin(tool, arguments);
        self.result()
    }

    /// Asks to run a shell command that needs the user's permission.
    #[track_caller]
    pub fn request_command(&mut self, command: &str) {
        self.take_request().answer(Reply::Shell(command));
    }

    /// Uses one of the agent's built-in tools, and returns its output. No dialog may be needed.
    #[track_caller]
    pub fn use_tool(&mut self, action: Reply) -> String {
        self.take_request().answer(action);
        self.next_request().join("\n")
    }

    /// Returns the model and the effort of the open request.
    pub fn model_and_effort(&self) -> [&str; 2] {
        let conversation =
            &self.open_request.as_ref().expect("a request to the model").conversation;
        [&conversation.model, &conversation.effort]
    }

    /// Returns the API key of the open request.
    pub fn api_key(&self) -> &str {
        self.open_request.as_ref().expect("a request to the model").api_key()
    }

    /// Delegates, asserts that the brief is not held, and ends the turn. Returns the delegate, and
    /// the brief that it has just read.
    #[track_caller]
    pub fn delegate(&mut self, mut job: Value) -> (Self, Value) {
        (job["title"], job["brief"]) = (json!("Job"), json!(format!("Do this job: {job}")));
        let started = self.call("delegate", job);
        assert!(started["held"].is_null(), "{started:#}");
        self.end_turn("Delegated.");
        let mut worker = Self::new(self.fixture, started.text("child_session"));
        worker.next_request();
        let brief = only_message(&worker.call("read_inbox", json!({})));
        (worker, brief)
    }

    /// Makes `worker` deliver, and accepts the delivery, which archives the worker.
    #[track_caller]
    pub fn accept_delivery(&mut self, mut worker: Self) {
        worker.call("deliver", json!({"summary": "Done."}));
        worker.end_turn("Delivered.");
        let id = self.read_after_notice()["delegation_id"].take();
        self.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
        self.end_turn("Accepted.");
        worker.await_state("archived");
    }

    /// Waits for the shell command's result, and asserts that no notice was typed during the turn.
    #[track_caller]
    pub fn await_command(&mut self) {
        let new_text = self.next_request().join("\n");
        assert!(!new_text.contains(Notice::TEXT), "a notice was typed during the turn: {new_text}");
    }

    /// Ends the turn with this text.
    #[track_caller]
    pub fn end_turn(&mut self, text: &str) {
        self.take_request().answer(Reply::Text(text));
    }

    /// Answers each request with an error, until a request contains `text`.
    #[track_caller]
    pub fn fail_until(&mut self, text: &str) {
        for _ in 0..5 {
            self.take_request().fail();
            if self.next_request().iter().any(|new_text| new_text.contains(text)) {
                return;
            }
        }
        panic!("{} never heard `{text}`", self.name);
    }

    /// Takes the open request, so that the caller can answer it or leave it unanswered.
    #[track_caller]
    pub fn take_request(&mut self) -> ModelRequest {
        self.open_request.take().expect("a request to the model")
    }
}

/// Asserts that a result has exactly one message, and returns it.
#[track_caller]
pub fn only_message(result: &Value) -> Value {
    let [message] = result.list("messages") else { panic!("expected one message in {result:#}") };
    message.clone()
}
