//! A sandbox in which both programs are installed, signed in and pointed at the scripted model.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::dialect::Program;
use crate::kit::{Fields, Sandbox, until};
use crate::model::Model;

/// Repositories that the person has told both programs to trust.
const TRUSTED: [&str; 2] = ["web", "payments"];
/// The person's own settings for Claude Code.
const CLAUDE_SETTINGS: &str = r#"{
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch ~/claude-hook-ran"}]}]}
}"#;
/// The person's own hook for Codex, and the hash by which they have trusted it.
const CODEX_HOOK: (&str, &str) = (
    "touch ~/codex-hook-ran",
    "sha256:e2cb8cbe398349eee4dd2bf348ceca6cefe1ecc3247e0cd7050bb5a7feb3a842",
);

/// Which of Recado's processes dies at each [`Stage::crash`].
#[derive(Clone, Copy)]
pub enum Crash {
    Nothing,
    Host,
    Guest,
}

pub struct Stage {
    pub sandbox: Sandbox,
    pub model: Model,
    crash: Crash,
}

impl Stage {
    pub fn new(crash: Crash) -> Self {
        let (mut sandbox, model) = (Sandbox::new(), Model::start());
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
        let stage = Self { sandbox, model, crash };
        for (file, text) in [
            (".claude.json", stage.claude_state().to_string()),
            (".claude/settings.json", CLAUDE_SETTINGS.into()),
            (".codex/config.toml", stage.codex_settings()),
        ] {
            let path = stage.sandbox.path("home").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        stage
    }

    fn trusted(&self) -> [String; 2] {
        TRUSTED.map(|name| self.sandbox.path(name).display().to_string())
    }

    fn claude_state(&self) -> Value {
        let projects = self.trusted().map(|path| (path, json!({"hasTrustDialogAccepted": true})));
        json!({
            "hasCompletedOnboarding": true,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": Value::from_iter(projects),
        })
    }

    fn codex_settings(&self) -> String {
        let projects = self.trusted().map(|path| (path, json!({"trust_level": "trusted"})));
        let (file, (command, hash)) = (self.sandbox.path("home/.codex/config.toml"), CODEX_HOOK);
        let settings = json!({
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
        });
        toml::to_string(&settings).unwrap()
    }

    /// `recado run PROGRAM --name NAME`, in a new repository of that name.
    pub fn run(&self, program: Program, name: &str) -> Agent<'_> {
        let folder = self.sandbox.repository(name);
        let folder = folder.to_str().unwrap();
        let arguments = ["run", program.name(), "--name", name, "--dir", folder, "--detach"];
        Agent::new(self, self.sandbox.recado(&arguments).text("session_id"))
    }

    /// `recado send`, from a script.
    pub fn send(&self, to: &Agent, text: &str) {
        self.sandbox.recado(&["send", &to.id, text]);
    }

    /// `kill -9`, if this story is being put through that, and waits for the successor.
    pub fn crash(&self) {
        match self.crash {
            Crash::Nothing => return,
            Crash::Host => self.sandbox.kill_host(),
            Crash::Guest => self.sandbox.kill_guest(),
        }
        self.sandbox.host_pid();
        self.sandbox.guest_pid();
        until("the guest to be back", || {
            self.sandbox.rows(&["sessions"]).iter().all(|row| row["state"] != "unreachable")
        });
    }

    /// Checks what has to hold after every story.
    pub fn close(self) {
        until("every session to come to rest", || {
            let resting = |row: &Value| row["state"] == "idle" && row["unread"] == 0;
            self.sandbox.rows(&["sessions"]).iter().all(resting)
        });
        assert_eq!(self.model.untaken(), [""; 0], "an agent was woken for nothing");

        let read = |file| fs::read_to_string(self.sandbox.path("home").join(file)).unwrap();
        assert_eq!(read(".claude/settings.json"), CLAUDE_SETTINGS);
        let state: Value = serde_json::from_str(&read(".claude.json")).unwrap();
        assert_eq!(state["mcpServers"], Value::Null);
        // Codex notes things of its own in that file.
        let settings: toml::Table = read(".codex/config.toml").parse().unwrap();
        let original: toml::Table = self.codex_settings().parse().unwrap();
        let changed = settings.keys().filter(|key| original.get(*key) != settings.get(*key));
        let ours: Vec<_> = changed.filter(|key| !["tui", "projects"].contains(&&key[..])).collect();
        assert!(ours.is_empty(), "Codex's settings gained {ours:?}");
        for folder in self.trusted().iter().filter(|folder| Path::new(folder).exists()) {
            assert_eq!(self.sandbox.git(folder, &["status", "--porcelain", "--ignored"]), "");
        }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("── unanswered requests to the model\n{:#?}", self.model.untaken());
            let sessions = self.sandbox.command("recado").args(["sessions", "--all"]).output();
            let sessions = sessions.map(|output| output.stdout).unwrap_or_default();
            eprintln!("── sessions\n{}", String::from_utf8_lossy(&sessions));
        }
    }
}

/// Where `scripts/install-agents` put the program. One on the `PATH` is never used.
pub fn installed(program: Program) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/agents");
    let folder = env::var_os("RECADO_TEST_AGENTS").map_or_else(default, PathBuf::from);
    let path = folder.join("node_modules/.bin").join(program.name());
    let Ok(path) = path.canonicalize() else {
        panic!("{} is missing; run scripts/install-agents", path.display())
    };
    path
}
