//! A sandbox in which both programs are installed, signed in and pointed at the scripted model.

use std::cell::RefCell;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::dialect::Program;
use crate::kit::{Fields, Sandbox, stdout_of, until};
use crate::model::Model;

/// Repositories that the person has told both programs to trust.
const TRUSTED: [&str; 2] = ["web", "payments"];
const CLAUDE_FILE: &str = "home/.claude/settings.json";
const CODEX_FILE: &str = "home/.codex/config.toml";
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
    /// The person's own settings for Claude Code and for Codex, as they last saved them.
    settings: RefCell<[Value; 2]>,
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
        let stage = Self { sandbox, model, crash, settings: RefCell::default() };
        stage.sandbox.write("home/.claude.json", &stage.claude_state().to_string());
        let hook = json!({"type": "command", "command": "touch ~/claude-hook-ran"});
        let permissions = json!({"defaultMode": "manual"});
        let claude = json!({"hooks": {"Stop": [{"hooks": [hook]}]}, "permissions": permissions});
        stage.set(Program::Claude, claude);
        stage.set(Program::Codex, stage.codex_settings());
        stage
    }

    fn trusted(&self) -> [String; 2] {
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

    /// The person sets these top-level keys of a program's own settings.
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
            // The sandbox of this test lies there, and would otherwise be writable as a whole.
            "sandbox_workspace_write": {"exclude_slash_tmp": true},
        })
    }

    /// `recado run PROGRAM --name NAME`, in a new repository of that name.
    pub fn run(&self, program: Program, name: &str) -> Agent<'_> {
        self.run_with(program, name, &[], &[])
    }

    /// The same, with these flags for the agent, from a terminal with these variables.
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
        stdout_of(run.arg(folder).arg("--").args(flags).envs(variables.iter().copied()));
        Agent::new(self, self.sandbox.session(name).text("session_id"))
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
        let [claude, codex] = self.settings.take();
        assert_eq!(read(".claude/settings.json"), claude.to_string());
        let state: Value = serde_json::from_str(&read(".claude.json")).unwrap();
        assert_eq!(state["mcpServers"], Value::Null);
        // Codex notes things of its own in that file.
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
    installed_as(program.name())
}

/// The same for a program that has no built-in profile.
pub fn installed_as(name: &str) -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tools/agents");
    let folder = env::var_os("RECADO_TEST_AGENTS").map_or_else(default, PathBuf::from);
    let path = folder.join("node_modules/.bin").join(name);
    let Ok(path) = path.canonicalize() else {
        panic!("{} is missing; run scripts/install-agents", path.display())
    };
    path
}
