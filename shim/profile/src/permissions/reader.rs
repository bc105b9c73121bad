//! Chooses the reader for an agent's program.

use std::path::PathBuf;

use recado_core::Access;

use super::invocation::Invocation;
use super::model::Permissions;
use super::{claude, codex, copilot, gemini, opencode, pi, plugin_limit};
use crate::{Profile, Program};

/// The most project files of one agent that are looked into.
const MAX_PROJECT_FILES: usize = 2000;

impl Program {
    /// Reads the flags and the settings files of an agent.
    pub fn read(self, invocation: Invocation<'_>) -> Permissions {
        let given = self.parse_arguments(invocation.arguments);
        let permissions = match self {
            Self::Claude => claude::read(&given, invocation),
            Self::Codex => codex::read(&given, invocation),
            Self::Copilot => copilot::read(&given, invocation),
            Self::Gemini => gemini::read(&given, invocation),
            Self::Opencode => opencode::read(&given, invocation),
            Self::Pi => pi::read(&given, invocation),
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
            Self::Copilot => given.has(&copilot::BYPASS_FLAGS),
            Self::Opencode => given.has(&[opencode::AUTO]),
            Self::Pi => !given.has(&[plugin_limit::FLAG]) && pi::tool_flags(&given).is_empty(),
        }
    }

    /// The project files that can make the agent run a program, or ask for permission less often.
    pub fn project_files(self, invocation: Invocation<'_>) -> Vec<PathBuf> {
        let names: &[_] = match self {
            Self::Claude => &[claude::PROJECT_FILE, claude::LOCAL_FILE, ".mcp.json"],
            Self::Codex => &[codex::PROJECT_FILE, ".codex/hooks.json"],
            Self::Gemini => &[gemini::SETTINGS_FILE, ".gemini/.env"],
            Self::Copilot => copilot::PROJECT_FILES,
            Self::Opencode => opencode::PROJECT_FILES,
            Self::Pi => pi::PROJECT_FILES,
        };
        let folders = invocation.project_folders().into_iter();
        let files = folders.flat_map(|folder| names.iter().map(|name| folder.join(name)));
        let in_main = invocation.main.filter(|_| self == Self::Claude);
        let mut found: Vec<_> =
            files.chain(in_main.map(|it| it.join(claude::LOCAL_FILE))).collect();
        expand_folders(&mut found);
        found
    }
}

/// Replaces each folder by the files below it, apart from installed packages. Past
/// [`MAX_PROJECT_FILES`] entries, a folder stays in the list as it is, and the caller must not
/// trust what is in it.
fn expand_folders(paths: &mut Vec<PathBuf>) {
    let mut index = 0;
    while index < paths.len().min(MAX_PROJECT_FILES) {
        let Ok(entries) = paths[index].read_dir() else {
            index += 1;
            continue;
        };
        paths.swap_remove(index);
        paths.extend(
            entries.flatten().map(|it| it.path()).filter(|it| !it.ends_with("node_modules")),
        );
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
