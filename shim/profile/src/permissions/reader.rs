//! Chooses the reader for an agent's program.

use std::path::PathBuf;

use recado_core::Access;

use super::invocation::Invocation;
use super::model::Permissions;
use super::{claude, codex, gemini};
use crate::{Profile, Program};

impl Program {
    /// Reads the flags and the settings files of an agent.
    pub fn read(self, invocation: Invocation<'_>) -> Permissions {
        let given = self.parse_arguments(invocation.arguments);
        let permissions = match self {
            Self::Claude => claude::read(&given, invocation),
            Self::Codex => codex::read(&given, invocation),
            Self::Gemini => gemini::read(&given, invocation),
        };
        Permissions { program: Some(self), ..permissions }
    }

    /// Whether this command line alone makes the agent skip prompts with no sandbox.
    pub fn bypasses(self, arguments: &[String]) -> bool {
        let given = self.parse_arguments(arguments);
        match self {
            Self::Claude => claude::mode_flag(&given) == Some(claude::BYPASS),
            Self::Codex => codex::sandbox_flag(&given) == Some(Access::Bypass),
            Self::Gemini => gemini::mode_flag(&given) == Some(gemini::BYPASS),
        }
    }

    /// The project files that can make the agent run a program, or ask for permission less often.
    pub fn project_files(self, invocation: Invocation<'_>) -> Vec<PathBuf> {
        let names: &[_] = match self {
            Self::Claude => &[claude::PROJECT_FILE, claude::LOCAL_FILE, ".mcp.json"],
            Self::Codex => &[codex::PROJECT_FILE, ".codex/hooks.json"],
            Self::Gemini => &[gemini::SETTINGS_FILE, ".gemini/.env"],
        };
        let folders = invocation.project_folders().into_iter();
        let files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let in_main = invocation.main.filter(|_| self == Self::Claude);
        files.chain(in_main.map(|main| main.join(claude::LOCAL_FILE))).collect()
    }
}

impl Profile {
    /// The access that the operator grants by starting the agent with these arguments, as far as
    /// the host can tell.
    pub fn access_with(&self, arguments: &[String]) -> Access {
        match self.program() {
            Some(program) if program.bypasses(&self.fixed_words(arguments)) => Access::Bypass,
            None if let Some(mode) = self.mode_in(arguments) => mode.class,
            _ => self.class.unwrap_or_default(),
        }
    }
}

impl Permissions {
    /// Adds the restrictions that the agent's settings have gained since it started. Only Claude
    /// Code reloads its settings while it runs.
    pub fn add_current_rules(&mut self, invocation: Invocation<'_>) {
        if self.program == Some(Program::Claude) {
            let mut current = Program::Claude.read(invocation);
            current.flags.retain(|flag| !self.flags.contains(flag));
            self.flags.extend(current.flags);
            self.restricted |= current.restricted;
            self.unreadable.extend(current.unreadable);
        }
    }
}
