//! One session, seen from both sides: the person at its keyboard, and the model behind it.

use std::time::Duration;

use recado_core::Notice;
use serde_json::{Value, json};

use crate::dialect::Reply;
use crate::kit::{Fields, assert_has, eventually, until, within};
use crate::model::Turn;
use crate::stage::Stage;

/// How long a key may take to show, before it counts as dropped.
const KEY_PATIENCE: Duration = Duration::from_secs(4);
const TOOLS: [&str; 14] = [
    "answer",
    "ask",
    "cancel",
    "close_delegation",
    "delegate",
    "deliver",
    "list_delegations",
    "list_peers",
    "read_inbox",
    "report",
    "request",
    "send_message",
    "steer",
    "wait",
];

pub struct Agent<'a> {
    pub id: String,
    pub name: String,
    pub folder: String,
    stage: &'a Stage,
    /// Its pane, if that is in the person's own tmux.
    own_pane: Option<String>,
    /// The request that its model has yet to answer.
    turn: Option<Turn>,
}

impl<'a> Agent<'a> {
    /// The session with this id, once it has a folder.
    pub fn new(stage: &'a Stage, id: &str) -> Self {
        let row = eventually("the session's folder", || {
            let row = stage.sandbox.session(id);
            row["folder"].as_str().is_some_and(|folder| !folder.is_empty()).then_some(row)
        });
        let (name, folder) = (row.text("name").into(), row.text("folder").into());
        Self { id: id.into(), name, folder, stage, own_pane: None, turn: None }
    }

    pub fn in_own_pane(self, pane: &str) -> Self {
        Self { own_pane: Some(pane.into()), ..self }
    }

    /// Gives a tmux command at its pane.
    fn tmux(&self, command: &str, arguments: &[&str]) -> String {
        let sandbox = &self.stage.sandbox;
        let pane = self.own_pane.clone().unwrap_or_else(|| sandbox.pane(&self.name));
        let line = [&[command, "-t", &pane], arguments].concat();
        if self.own_pane.is_some() { sandbox.own_tmux(&line) } else { sandbox.tmux(&line) }
    }

    /// Waits until `recado sessions` shows it in `state`.
    #[track_caller]
    pub fn is(&self, state: &str) {
        self.stage.sandbox.await_state(&self.id, state);
    }

    pub fn screen(&self) -> String {
        if self.own_pane.is_some() {
            return self.tmux("capture-pane", &["-p", "-J"]);
        }
        self.stage.sandbox.screen(&self.stage.sandbox.pane(&self.name))
    }

    /// Waits until its pane shows `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        until(&format!("{} to show `{text}`", self.name), || self.screen().contains(text));
    }
}

/// The person.
impl Agent<'_> {
    pub fn presses(&self, key: &str) {
        self.tmux("send-keys", &[key]);
    }

    /// Leaves the dialog that shows `text`, with this key.
    #[track_caller]
    pub fn answers(&self, text: &str, key: &str) {
        self.shows(text);
        let is_up = || self.stage.sandbox.session(&self.id)["state"] == "dialog";
        self.insists(key, || !self.screen().contains(text) || !is_up());
    }

    /// Moves down in a dialog, to the choice that then shows as `text`.
    #[track_caller]
    pub fn moves_to(&self, text: &str) {
        self.insists("Down", || self.screen().contains(text));
    }

    /// A dialog drops the keys that come just after it appears, and shows no sign of when that is
    /// over. So a key that did nothing is pressed again, as a person would.
    #[track_caller]
    fn insists(&self, key: &str, has_worked: impl Fn() -> bool) {
        eventually(&format!("{} to take {key}", self.name), || {
            self.presses(key);
            within(KEY_PATIENCE, || has_worked().then_some(()))
        });
    }

    /// Puts `text` in the prompt, and leaves it there.
    #[track_caller]
    pub fn drafts(&self, text: &str) {
        let sandbox = &self.stage.sandbox;
        let fill = ["set-buffer", "-b", "person", "--", text];
        if self.own_pane.is_some() {
            sandbox.own_tmux(&fill)
        } else {
            sandbox.tmux(&fill)
        };
        self.tmux("paste-buffer", &["-p", "-d", "-b", "person"]);
        self.shows(text);
    }

    /// Types `text` once the agent is idle, and presses Enter.
    #[track_caller]
    pub fn types(&self, text: &str) {
        self.is("idle");
        self.drafts(text);
        self.presses("Enter");
    }

    /// Types a prompt, which reaches the model.
    #[track_caller]
    pub fn is_told(&mut self, prompt: &str) {
        self.types(prompt);
        self.hears(prompt);
    }

    #[track_caller]
    pub fn quits(&self) {
        self.types("/exit");
        self.is("ended");
    }
}

/// The model.
impl Agent<'_> {
    /// Waits for the program's next request, and gives what is new in it.
    #[track_caller]
    pub fn listens(&mut self) -> &[String] {
        assert!(self.turn.is_none(), "the model of {} has a request to answer first", self.name);
        let what = format!("{} to call its model", self.name);
        let turn = eventually(&what, || self.stage.model.take(&self.folder));
        let conversation = &self.turn.insert(turn).conversation;
        // A scripted model could call tools that a real one would never have seen.
        let mut offered = conversation.recado_tools();
        offered.sort_unstable();
        assert_eq!(offered, TOOLS, "the tools on offer to {}", self.name);
        assert!(conversation.is_instructed, "{} was not given Recado's instructions", self.name);
        &conversation.news
    }

    /// The next request has `text` in its news, once.
    #[track_caller]
    pub fn hears(&mut self, text: &str) {
        let news = self.listens().join("\n");
        assert_eq!(news.matches(text).count(), 1, "{} was to hear `{text}`: {news}", self.name);
    }

    /// Whether `text` is anywhere in the conversation that the model has been sent.
    pub fn remembers(&self, text: &str) -> bool {
        let turn = self.turn.as_ref().expect("a request to the model");
        turn.conversation.history.iter().any(|said| said.contains(text))
    }

    /// It gets a notice, reads its inbox, and finds exactly one message.
    #[track_caller]
    pub fn is_woken(&mut self) -> Value {
        self.hears(Notice::TEXT);
        only_message(&self.call("read_inbox", json!({})))
    }

    /// It is woken for a plain message, and leaves it at that.
    #[track_caller]
    pub fn receives(&mut self, text: &str) {
        assert_has!(self.is_woken(), {"kind": "message", "text": text});
        self.says("Noted.");
    }

    /// Calls one of Recado's tools, and does not wait for the result.
    #[track_caller]
    pub fn starts(&mut self, tool: &str, arguments: Value) {
        self.takes_turn().answer(Reply::Call(tool, arguments));
    }

    /// The result of the call that it started, which is no refusal.
    #[track_caller]
    pub fn result(&mut self) -> Value {
        let news = self.listens();
        let parse = |text: &String| serde_json::from_str::<Value>(text).ok();
        let Some(result) = news.iter().find_map(parse) else { panic!("no result in {news:#?}") };
        assert!(result["error"].is_null(), "{} was refused: {result:#}", self.name);
        result
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.starts(tool, arguments);
        self.result()
    }

    /// Asks to run a shell command, which the program puts to the person.
    #[track_caller]
    pub fn wants_to_run(&mut self, command: &str) {
        self.takes_turn().answer(Reply::Shell(command));
    }

    /// Uses one of its program's own tools, and gives what comes back with no key pressed.
    #[track_caller]
    pub fn tries(&mut self, action: Reply) -> String {
        self.takes_turn().answer(action);
        self.listens().join("\n")
    }

    /// The API key that its open request is billed to.
    pub fn key(&self) -> &str {
        self.turn.as_ref().expect("a request to the model").key()
    }

    /// Delegates, which is not held, and ends its turn. Gives the delegate, and the brief as that
    /// has just read it.
    #[track_caller]
    pub fn delegates(&mut self, mut job: Value) -> (Self, Value) {
        (job["title"], job["brief"]) = (json!("Job"), json!(format!("Do this job: {job}")));
        let started = self.call("delegate", job);
        assert!(started["held"].is_null(), "{started:#}");
        self.says("Delegated.");
        let mut worker = Self::new(self.stage, started.text("child_session"));
        worker.listens();
        let brief = only_message(&worker.call("read_inbox", json!({})));
        (worker, brief)
    }

    /// Has `worker` deliver, and accepts that, which ends it.
    #[track_caller]
    pub fn accepts(&mut self, mut worker: Self) {
        worker.call("deliver", json!({"summary": "Done."}));
        worker.says("Delivered.");
        let id = self.is_woken()["delegation_id"].take();
        self.call("close_delegation", json!({"delegation_id": id, "verdict": "accepted"}));
        self.says("Accepted.");
        worker.is("archived");
    }

    /// Hears how that command went.
    #[track_caller]
    pub fn has_run_it(&mut self) {
        let news = self.listens().join("\n");
        assert!(!news.contains(Notice::TEXT), "a notice was typed during the turn: {news}");
    }

    /// Ends the turn with these words.
    #[track_caller]
    pub fn says(&mut self, text: &str) {
        self.takes_turn().answer(Reply::Text(text));
    }

    /// Answers with errors, however often the program tries again, until it hears `text`.
    #[track_caller]
    pub fn fails_until(&mut self, text: &str) {
        for _ in 0..5 {
            self.takes_turn().fail();
            if self.listens().iter().any(|news| news.contains(text)) {
                return;
            }
        }
        panic!("{} never heard `{text}`", self.name);
    }

    /// The open request, to answer or to leave.
    #[track_caller]
    pub fn takes_turn(&mut self) -> Turn {
        self.turn.take().expect("a request to the model")
    }
}

/// The message in a result that has exactly one.
#[track_caller]
pub fn only_message(result: &Value) -> Value {
    let [message] = result.list("messages") else { panic!("expected one message in {result:#}") };
    message.clone()
}
