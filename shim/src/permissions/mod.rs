//! What an agent's own flags and settings let it do, and the flags that hold another to the same.
//!
//! Each of the built-in agents combines its settings in a way of its own, which a profile's keys
//! could not describe. So there is a reader for each program, which serves any profile that runs it.
//!
//! | module | job |
//! |---|---|
//! | `claude`, `codex`, `gemini` | one program's flags and settings files |
//! | `limit` | the flags that keep a delegate, or a resumed agent, within its access |
//! | `unreadable` | the files that an agent is forbidden to read |

mod claude;
mod codex;
mod gemini;
mod limit;
#[cfg(test)]
mod tests;
mod unreadable;

use std::path::{Path, PathBuf};

use recado_core::{Access, spelt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::claude::{holds_only_approvals, without_approvals};
pub use self::codex::level_named as codex_sandbox;
pub use self::limit::mode_arguments;
pub use self::unreadable::Unreadable;
use crate::guest::Variables;
use crate::profile::Arguments;
use crate::saves;

/// The most that is read of a settings file.
const SETTINGS_BYTES: usize = 4 << 20;

/// An agent whose settings Recado can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

/// All that decides which settings an agent has.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// Its command line, less the program.
    pub arguments: &'a [String],
    /// Its environment.
    pub variables: &'a Variables,
    /// Its working folder.
    pub folder: &'a Path,
    /// The top folder of the checkout that this is in.
    pub top: Option<&'a Path>,
    /// That of the repository's main checkout.
    pub main: Option<&'a Path>,
}

/// What an agent may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Permissions {
    /// Whose flags and mode these are.
    pub program: Option<Program>,
    /// Its level.
    #[serde(with = "spelt")]
    pub access: Access,
    /// The mode that it starts in, as its hooks name that.
    pub mode: Option<String>,
    /// Whether it has restrictions that its level does not express, such as a denied tool.
    /// Settings that do not parse may have any.
    pub restricted: bool,
    /// The flags that give another session of its program those restrictions.
    pub flags: Vec<String>,
    /// The files that it may not read.
    pub unreadable: Unreadable,
    /// Codex's sandbox.
    sandbox: Option<codex::Sandbox>,
}

impl Program {
    /// Every one.
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// The name of its built-in profile.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Reads the flags and the settings files of an agent.
    pub fn read(self, invocation: Invocation<'_>) -> Permissions {
        let given = self.sort(invocation.arguments);
        let permissions = match self {
            Self::Claude => claude::read(&given, invocation),
            Self::Codex => codex::read(&given, invocation),
            Self::Gemini => gemini::read(&given, invocation),
        };
        Permissions { program: Some(self), ..permissions }
    }

    /// Whether this command line, by itself, makes it skip prompts with no sandbox.
    pub fn bypasses(self, arguments: &[String]) -> bool {
        let given = self.sort(arguments);
        match self {
            Self::Claude => claude::mode_flag(&given) == Some(claude::BYPASS),
            Self::Codex => codex::sandbox_flag(&given) == Some(Access::Bypass),
            Self::Gemini => gemini::mode_flag(&given) == Some(gemini::BYPASS),
        }
    }

    /// The files in a project by which it can be made to run a program, or to ask less.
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

    fn sort(self, arguments: &[String]) -> Arguments<'_> {
        Arguments::sort(arguments, &crate::profile::of_program(self).flags)
    }
}

impl Permissions {
    /// Those of an agent of which only the level is known.
    pub fn of_level(access: Access) -> Self {
        Self { access, ..Self::default() }
    }

    /// Adds the restrictions that its settings have gained since it started. Only Claude Code
    /// follows its settings while it runs.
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

impl Invocation<'_> {
    /// A variable that names a path.
    fn path(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(name).filter(|value| !value.is_empty()).map(|it| self.folder.join(it))
    }

    fn home(&self) -> PathBuf {
        self.path("HOME").or_else(std::env::home_dir).unwrap_or_default()
    }

    /// The folders that may hold a project's settings: from the checkout's top down to its own.
    fn project_folders(&self) -> Vec<&Path> {
        let top = self.top.unwrap_or(self.folder);
        let mut folders: Vec<_> =
            self.folder.ancestors().filter(|it| it.starts_with(top)).collect();
        folders.reverse();
        folders
    }
}

/// The text of a settings file, which is empty if there is none. For one that cannot be read it is
/// the cause, which parses as no settings.
pub fn text_of(path: &Path) -> String {
    let read = saves::read_regular(path, SETTINGS_BYTES);
    let bytes = read.unwrap_or_else(|cause| Some(cause.to_string().into())).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// A JSON file, with or without comments. One that does not parse gives the cause, as a text.
fn json_of(path: &Path) -> Value {
    jsonc_parser::parse_to_serde_value(&text_of(path), &Default::default())
        .unwrap_or_else(|cause| cause.to_string().into())
}

/// The texts in a JSON list.
fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
