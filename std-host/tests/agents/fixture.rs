//! The test fixture: a sandbox in which Claude Code and Codex are installed, signed in and pointed
//! at the scripted model.

use std::cell::{Cell, RefCell};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use recado_testkit::{JsonExt, Sandbox, stdout_of, until};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::model_api::Program;
use crate::model_server::ModelServer;
use crate::{chat_agents, gemini};

/// The repositories that the user has told both programs to trust.
const TRUSTED: [&str; 2] = ["web", "payments"];
const CLAUDE_FILE: &str = "home/.claude/settings.json";
const CODEX_FILE: &str = "home/.codex/config.toml";
/// The user's own hook for Codex, and the hash by which they have trusted it.
const CODEX_HOOK: (&str, &str) = (
    "touch ~/codex-hook-ran",
    "sha256:e2cb8cbe398349eee4dd2bf348ceca6cefe1ecc3247e0cd7050bb5a7feb3a842",
);

/// Which of Recado's processes is killed at each [`Fixture::crash_point`].
#[derive(Clone, Copy)]
pub enum Crash {
    None,
    Host,
    Guest,
}

pub struct Fixture {
    pub sandbox: Sandbox,
    pub model: ModelServer,
    /// Whether the agents were started by the last release, which has other tools and instructions.
    pub is_released_build: Cell<bool>,
    crash: Crash,
    /// The user's settings for Claude Code and for Codex, as the test last wrote them.
    settings: RefCell<[Value; 2]>,
}

impl Fixture {
    pub fn new(crash: Crash) -> Self {
        let (mut sandbox, model) = (Sandbox::new(), ModelServer::start());
        for program in [Program::Claude, Program::Codex] {
            symlink(installed(program), sandbox.path("bin").join(program.name())).unwrap();
        }
        for (name, value) in [
            ("ANTHROPIC_API_KEY", "dummy"),
            ("ANTHROPIC_BASE_URL", &model.url),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("GEMINI_API_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", &model.url),
            ("OPENAI_API_KEY", "dummy"),
        ] {
            sandbox.set_env(name, value);
        }
        for (name, value) in chat_agents::variables(&model.url) {
            sandbox.set_env(name, value);
        }
        let (is_released_build, settings) = Default::default();
        let fixture = Self { sandbox, model, is_released_build, crash, settings };
        fixture.sandbox.write("home/.claude.json", &fixture.claude_state().to_string());
        let hook = json!({"type": "command", "command": "touch ~/claude-hook-ran"});
        let permissions = json!({"defaultMode": "manual"});
        let claude = json!({"hooks": {"Stop": [{"hooks": [hook]}]}, "permissions": permissions});
        fixture.set(Program::Claude, claude);
        fixture.set(Program::Codex, fixture.codex_settings());
        fixture
    }

    /// Installs a program, unless it is one of the two that every test has.
    pub fn set_up(&self, program: Program) {
        match program {
            Program::Claude | Program::Codex => {}
            Program::Gemini => gemini::set_up(self),
            Program::Copilot | Program::OpenCode | Program::Pi => {
                chat_agents::set_up(self, program)
            }
        }
    }

    pub fn trusted(&self) -> [String; 2] {
        TRUSTED.map(|name| self.sandbox.path(name).display().to_string())
    }

    pub fn claude_state(&self) -> Value {
        let projects = self.trusted().map(|path| (path, json!({"hasTrustDialogAccepted": true})));
        json!({
            "hasCompletedOnboarding": true,
            "hasSeenAutoDefaultNudge": true,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy", "second"], "rejected": []},
            "projects": Value::from_iter(projects),
        })
    }

    /// Sets these top-level keys in the user's settings for a program.
    pub fn set(&self, program: Program, keys: Value) {
        let settings = &mut self.settings.borrow_mut()[program as usize];
        keys.as_object().unwrap().iter().for_each(|(key, value)| settings[key] = value.clone());
        let (file, text) = match program {
            Program::Claude => (CLAUDE_FILE, settings.to_string()),
            _ => (CODEX_FILE, toml::to_string(settings).unwrap()),
        };
        self.sandbox.write(file, &text);
    }

    pub fn codex_settings(&self) -> Value {
        let projects = self.trusted().map(|path| (path, json!({"trust_level": "trusted"})));
        let (file, (command, hash)) = (self.sandbox.path(CODEX_FILE), CODEX_HOOK);
        json!({
            "hooks": {
                "Stop": [{"hooks": [{"type": "command", "command": command}]}],
                "state": {format!("{}:stop:0:0", file.display()): {"trusted_hash": hash}},
            },
            "check_for_update_on_startup": false,
            "model_provider": "scripted",
            "model_providers": {"scripted": {
                "name": "scripted",
                "base_url": format!("{}/v1", self.model.url),
                "wire_api": "responses",
                "env_key": "OPENAI_API_KEY",
            }},
            "projects": Value::from_iter(projects),
            // The test's sandbox is in `/tmp`, which Codex would otherwise be allowed to write to.
            "sandbox_workspace_write": {"exclude_slash_tmp": true},
        })
    }

    /// Runs `recado run PROGRAM --name NAME`, in a repository of that name, which is created if
    /// needed. The agent asks before it acts.
    pub fn run(&self, program: Program, name: &str) -> Agent<'_> {
        self.run_with(program, name, &[], &[])
    }

    /// Like [`run`](Self::run), with these flags for the agent, and from a terminal with these
    /// variables.
    pub fn run_with(
        &self,
        program: Program,
        name: &str,
        flags: &[&str],
        variables: &[(&str, &str)],
    ) -> Agent<'_> {
        let folder = Some(self.sandbox.path(name)).filter(|it| it.join(".git").exists());
        let folder = folder.unwrap_or_else(|| self.sandbox.repository(name));
        let mut run = self.sandbox.command("recado");
        run.args(["run", program.name(), "--json", "--detach", "--name", name, "--dir"]);
        run.arg(folder).args(program.asking_flags());
        stdout_of(run.arg("--").args(flags).envs(variables.iter().copied()));
        Agent::new(self, self.sandbox.session(name).text("session_id"))
    }

    /// Sends a message with `recado send`, as a script would.
    pub fn send(&self, to: &Agent, text: &str) {
        self.sandbox.recado(&["send", &to.id, text]);
    }

    /// Kills the process that this test's [`Crash`] names, if any, and waits until Recado has
    /// recovered.
    pub fn crash_point(&self) {
        match self.crash {
            Crash::None => return,
            Crash::Host => self.sandbox.kill_host(),
            Crash::Guest => self.sandbox.kill_guest(),
        }
        self.sandbox.host_pid();
        self.sandbox.guest_pid();
        until("the guest to be back", || {
            self.sandbox.rows(&["sessions"]).iter().all(|row| row["state"] != "unreachable")
        });
    }

    /// Asserts what must hold after every scenario: no stray requests, and no change to the user's
    /// settings or repositories.
    pub fn assert_clean_finish(self) {
        until("every session to come to rest", || {
            let resting = |row: &Value| row["state"] == "idle" && row["unread"] == 0;
            self.sandbox.rows(&["sessions"]).iter().all(resting)
        });
        assert_eq!(self.model.describe_unanswered(), [""; 0], "an agent was woken for nothing");

        let read = |file| fs::read_to_string(self.sandbox.path("home").join(file)).unwrap();
        let [claude, codex] = self.settings.take();
        assert_eq!(read(".claude/settings.json"), claude.to_string());
        let state: Value = serde_json::from_str(&read(".claude.json")).unwrap();
        assert_eq!(state["mcpServers"], Value::Null);
        // Codex writes state of its own to that file.
        let settings: toml::Table = read(".codex/config.toml").parse().unwrap();
        let original: toml::Table = toml::Table::try_from(codex).unwrap();
        let changed = settings.keys().filter(|key| original.get(*key) != settings.get(*key));
        let ours: Vec<_> = changed.filter(|key| !["tui", "projects"].contains(&&key[..])).collect();
        assert!(ours.is_empty(), "Codex's settings gained {ours:?}");
        for folder in self.trusted().iter().filter(|folder| Path::new(folder).exists()) {
            assert_eq!(self.sandbox.git(folder, &["status", "--porcelain", "--ignored"]), "");
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!(
                "── unanswered requests to the model\n{:#?}",
                self.model.describe_unanswered()
            );
            let sessions = self.sandbox.command("recado").args(["sessions", "--all"]).output();
            let sessions = sessions.map(|output| output.stdout).unwrap_or_default();
            eprintln!("── sessions\n{}", String::from_utf8_lossy(&sessions));
        }
    }
}

/// Returns where `scripts/install-agents` put the program. One on the `PATH` is never used.
pub fn installed(program: Program) -> PathBuf {
    let path = agents_folder().join("node_modules/.bin").join(program.name());
    let Ok(path) = path.canonicalize() else {
        panic!("{} is missing; run scripts/install-agents", path.display())
    };
    path
}

/// The folder that `scripts/install-agents` fills.
pub fn agents_folder() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/agents");
    env::var_os("RECADO_TEST_AGENTS").map_or_else(default, PathBuf::from)
}
