//! A sandbox whose agents are puppets.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use recado::demo::puppet::{Puppet, Wings};
use serde_json::{Value, json};

use super::{Agent, Blocked, Fields, Sandbox, eventually, program, until};

/// Settings for a test that floods.
pub const NO_BRAKES: &str = r#"
[limits]
burst = 0
rate_per_minute = 0
duplicate_window = "0s"
ping_pong = 0
"#;

/// A [`Sandbox`] with two profiles: `puppet`, which prompts, and `reckless`, which does not.
pub struct Team {
    sandbox: Sandbox,
    wings: Wings,
}

impl Team {
    /// With default settings.
    pub fn new() -> Self {
        Self::with("")
    }

    /// With these settings besides the profiles.
    pub fn with(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        let team = Self { wings: Wings::create(sandbox.path("wings")).unwrap(), sandbox };
        team.configure(settings);
        team
    }

    /// Replaces the settings, and keeps the profiles.
    pub fn configure(&self, settings: &str) {
        let recado = Path::new(program());
        let puppet = self.wings.profile("puppet", recado, "prompts");
        let reckless = self.wings.profile("reckless", recado, "bypass");
        self.sandbox.configure(&format!("{settings}\n{puppet}{reckless}"));
    }

    /// Starts an agent with this nickname, in the folder of that name. It is busy until told.
    #[track_caller]
    pub fn start(&self, name: &str) -> Agent {
        self.run(&["puppet", "--name", name, "--dir", self.folder(name).to_str().unwrap()])
    }

    /// [`start`](Self::start), for each name.
    #[track_caller]
    pub fn start_all<const N: usize>(&self, names: [&str; N]) -> [Agent; N] {
        names.map(|name| self.start(name))
    }

    /// Starts an agent with these arguments to `recado run`.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Agent {
        let started = self.recado(&[&["run", "--detach"], arguments].concat());
        let agent = self.newcomer();
        assert_eq!(agent.id, started.text("session_id"));
        assert_eq!(agent.name, started.text("name"));
        agent
    }

    /// The command line that starts an agent without Recado's help.
    pub fn by_hand(&self) -> [&str; 3] {
        [program(), "puppet", self.wings.path().to_str().unwrap()]
    }

    /// Waits for an agent that was started or resumed, and that the test has not met yet.
    #[track_caller]
    pub fn newcomer(&self) -> Agent {
        Agent::meet(self.nameless_newcomer())
    }

    /// The same, for one that Recado may not know.
    #[track_caller]
    pub fn nameless_newcomer(&self) -> Puppet {
        eventually("an agent to start", || self.wings.take().unwrap())
    }

    /// Whether every agent that has started has been met.
    pub fn wings_are_empty(&self) -> bool {
        self.wings.take().unwrap().is_none()
    }

    /// Has `asker` delegate, and the delegate read its brief. Gives the exchange's id too.
    #[track_caller]
    pub fn delegate(&self, asker: &Agent, title: &str) -> (String, Agent) {
        let job = asker.call("delegate", json!({"title": title, "brief": format!("Do {title}.")}));
        let worker = self.newcomer();
        assert_eq!(worker.receive()["kind"], "brief");
        let id = job.text("delegation_id");
        self.await_status(id, "working");
        (id.to_owned(), worker)
    }

    /// Has `asker` make a request without waiting, and `worker` read it. Gives the exchange's id.
    #[track_caller]
    pub fn request(&self, asker: &Agent, worker: &Agent, text: &str) -> String {
        let sent =
            asker.call("request", json!({"to": worker.id, "text": text, "timeout_seconds": 0}));
        assert_eq!(worker.receive()["text"], text);
        let id = sent.text("request_id");
        self.await_status(id, "working");
        id.to_owned()
    }

    /// The exchange's row in `recado delegations`.
    #[track_caller]
    pub fn exchange(&self, id: &str) -> Value {
        let rows = self.rows(&["delegations"]);
        let found = rows.iter().find(|row| row["delegation_id"] == id);
        let Some(row) = found else { panic!("no exchange {id} in {rows:#?}") };
        row.clone()
    }

    /// Waits until the exchange has this status.
    #[track_caller]
    pub fn await_status(&self, id: &str, status: &str) {
        until(&format!("{id} to be {status}"), || self.exchange(id)["status"] == status);
    }

    /// Waits until the agent has this many unread messages. A read counts a moment after its result,
    /// and an agent that ends before then is resumed for the message.
    #[track_caller]
    pub fn await_unread(&self, agent: &Agent, count: usize) {
        let what = format!("{} to have {count} unread", agent.name);
        until(&what, || self.session(&agent.id)["unread"] == count);
    }

    /// Begins a call, and waits until the host has it blocked.
    #[track_caller]
    pub fn block<'a>(&self, agent: &'a Agent, tool: &str, arguments: Value) -> Blocked<'a> {
        let call = agent.begin(tool, arguments);
        self.await_state(&agent.id, "waiting");
        call
    }

    /// Runs `recado attach` in a terminal, and waits until that shows the agent.
    #[track_caller]
    pub fn attach(&self, agent: &Agent) {
        self.own_tmux(&["new-session", "-d", "recado", "attach", &agent.id]);
        let pane = agent.pane();
        until("the terminal to attach", || self.focus() == pane);
    }

    /// The pane that each attached terminal shows, one a line.
    #[track_caller]
    pub fn focus(&self) -> String {
        self.tmux(&["list-clients", "-F", "#{pane_id}"])
    }

    /// Asserts that no notice, nor a part of one, was typed at `agent`.
    ///
    /// Absence takes a yardstick: this starts a bystander, writes to it, and waits for its notice.
    /// One that was owed earlier would show by then.
    #[track_caller]
    pub fn assert_undisturbed(&self, agent: &Agent) {
        let bystander = self.run(&["puppet"]);
        bystander.idle();
        self.recado(&["send", &bystander.id, "Are you there?"]);
        bystander.await_notices(1);
        self.recado(&["archive", &bystander.id]);

        assert_eq!(agent.typed(), [""; 0]);
        let screen = self.screen(&agent.pane());
        assert!(!screen.contains("[recado]"), "something was typed:\n{screen}");
    }
}

impl Deref for Team {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Team {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
