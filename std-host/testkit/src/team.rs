//! A sandbox with scripted agents.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Agent, JsonExt, PendingCall, Puppet, Sandbox, eventually, program, until};

/// Settings that turn off the brakes, for a test that sends many or repeated messages.
pub const NO_BRAKES: &str = r#"
[limits]
burst = 0
rate_per_minute = 0
duplicate_window = "0s"
ping_pong = 0
"#;

/// A [`Sandbox`] whose agents are puppets.
///
/// It has two agent profiles: `puppet`, of the permission class `prompts`, and `reckless`, of the
/// class `bypass`.
pub struct Team {
    sandbox: Sandbox,
    /// The folder in which new puppets create their control sockets.
    sockets: PathBuf,
}

impl Team {
    /// Creates a team with default settings.
    #[expect(clippy::new_without_default, reason = "it creates folders, so it is no cheap default")]
    pub fn new() -> Self {
        Self::with("")
    }

    /// Creates a team with these settings in addition to the two profiles.
    pub fn with(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        let team = Self { sockets: sandbox.folder("puppets"), sandbox };
        team.configure(settings);
        team
    }

    /// Replaces the settings, keeping the two profiles.
    pub fn configure(&self, settings: &str) {
        let recado = Path::new(program());
        let puppet = self.puppet_profile("puppet", recado, "prompts");
        let reckless = self.puppet_profile("reckless", recado, "bypass");
        self.sandbox.configure(&format!("{settings}\n{puppet}{reckless}"));
    }

    /// Returns an `[agents.NAME]` table that runs a puppet of this team with the program `recado`.
    pub fn puppet_profile(&self, name: &str, recado: &Path, class: &str) -> String {
        let command = json!([recado, "puppet", self.sockets, "{prompt}"]);
        let resume =
            json!([recado, "puppet", self.sockets, "--resume", "{conversation}", "{prompt}"]);
        format!("[agents.{name}]\ncommand = {command}\nresume = {resume}\nclass = \"{class}\"\n")
    }

    /// Starts an agent with this nickname, in a folder of the same name. The agent is busy until
    /// [`Agent::idle`] is called.
    #[track_caller]
    pub fn start(&self, name: &str) -> Agent {
        self.run(&["puppet", "--name", name, "--dir", self.folder(name).to_str().unwrap()])
    }

    /// Calls [`start`](Self::start) for each name.
    #[track_caller]
    pub fn start_all<const N: usize>(&self, names: [&str; N]) -> [Agent; N] {
        names.map(|name| self.start(name))
    }

    /// Starts an agent with these arguments to `recado run`.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Agent {
        let started = self.recado(&[&["run", "--detach"], arguments].concat());
        let agent = self.next_agent();
        assert_eq!(agent.id, started.text("session_id"));
        assert_eq!(agent.name, started.text("name"));
        agent
    }

    /// Returns the command line that starts an agent directly, as a user does without `recado run`.
    pub fn puppet_command(&self) -> [&str; 3] {
        [program(), "puppet", self.sockets.to_str().unwrap()]
    }

    /// Waits for an agent that has started or resumed and that the test has not claimed yet, and
    /// claims it.
    #[track_caller]
    pub fn next_agent(&self) -> Agent {
        Agent::new(self.next_puppet())
    }

    /// Like [`next_agent`](Self::next_agent), for a puppet that may have no session.
    #[track_caller]
    pub fn next_puppet(&self) -> Puppet {
        eventually("an agent to start", || Puppet::claim(&self.sockets).unwrap())
    }

    /// Whether the test has claimed every agent that has started.
    pub fn all_agents_claimed(&self) -> bool {
        Puppet::claim(&self.sockets).unwrap().is_none()
    }

    /// Makes `asker` delegate and the delegate read its brief. Returns the exchange's id and the
    /// delegate.
    #[track_caller]
    pub fn delegate(&self, asker: &Agent, title: &str) -> (String, Agent) {
        let job = asker.call("delegate", json!({"title": title, "brief": format!("Do {title}.")}));
        let worker = self.next_agent();
        assert_eq!(worker.receive()["kind"], "brief");
        let id = job.text("delegation_id");
        self.await_status(id, "working");
        (id.to_owned(), worker)
    }

    /// Makes `asker` send a request without waiting, and `worker` read it. Returns the exchange's
    /// id.
    #[track_caller]
    pub fn request(&self, asker: &Agent, worker: &Agent, text: &str) -> String {
        let sent =
            asker.call("request", json!({"to": worker.id, "text": text, "timeout_seconds": 0}));
        assert_eq!(worker.receive()["text"], text);
        let id = sent.text("request_id");
        self.await_status(id, "working");
        id.to_owned()
    }

    /// Returns the exchange's row in `recado delegations`.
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

    /// Waits until the agent has `count` unread messages.
    ///
    /// A message is marked as read shortly after the result that showed it. An agent that exits
    /// before then is resumed for that message.
    #[track_caller]
    pub fn await_unread(&self, agent: &Agent, count: usize) {
        let what = format!("{} to have {count} unread", agent.name);
        until(&what, || self.session(&agent.id)["unread"] == count);
    }

    /// Starts a tool call, and waits until it is blocked in the host.
    #[track_caller]
    pub fn begin_blocked<'a>(
        &self,
        agent: &'a Agent,
        tool: &str,
        arguments: Value,
    ) -> PendingCall<'a> {
        let call = agent.begin(tool, arguments);
        self.await_state(&agent.id, "waiting");
        call
    }

    /// Runs `recado attach` in a terminal, and waits until the terminal shows the agent.
    #[track_caller]
    pub fn attach(&self, agent: &Agent) {
        self.user_tmux(&["new-session", "-d", "recado", "attach", &agent.id]);
        let pane = agent.pane();
        until("the terminal to attach", || self.attached_panes() == pane);
    }

    /// Returns the id of the pane that each attached terminal shows, one per line.
    #[track_caller]
    pub fn attached_panes(&self) -> String {
        self.tmux(&["list-clients", "-F", "#{pane_id}"])
    }

    /// Asserts that no notice, whole or partial, was typed at `agent`.
    ///
    /// To avoid sleeping, this starts a second agent, sends it a message and waits for its notice.
    /// Any notice that was due earlier would have been typed by then.
    #[track_caller]
    pub fn assert_no_notice(&self, agent: &Agent) {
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
