//! What `recado install` adds to an agent's own settings.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::template::{Slot, shell_word};
use super::{Profile, Template};
use crate::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};

/// One of an agent's settings files, and what it gets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Install {
    /// The file's name. One that ends in `.toml` is TOML, and any other is JSON.
    pub file: String,
    /// Its folder, from the user's home.
    #[serde(default)]
    pub folder: String,
    /// A variable that names another folder for it.
    pub folder_variable: Option<String>,
    /// What to merge into it, as a JSON object or a list of them.
    pub settings: Template,
    /// Whether the agent, while it runs, may write its own copy of the file over a change.
    #[serde(default)]
    pub written_back: bool,
    /// What the operator is told afterwards.
    pub note: Option<String>,
}

/// What only the installer knows.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// Our own binary, as an absolute path.
    pub binary: &'a str,
    /// The Recado folder.
    pub home: &'a str,
    /// The settings file.
    pub file: &'a str,
    /// What that file holds without Recado.
    pub present: &'a Value,
}

impl Profile {
    /// What `install` stands for at `target`.
    pub fn settings(&self, install: &Install, target: Target) -> serde_json::Result<Value> {
        let mut program = format!(
            "env {HOME_VARIABLE}={} {}",
            shell_word(target.home),
            shell_word(target.binary)
        );
        // A launch brings its own hooks. Run twice, the second would undo the first one's reply.
        let mut launch = self.command.iter().chain(self.attachment()).chain(self.env.values());
        if launch.any(|template| template.has(Slot::Hooks)) {
            program.insert_str(0, &format!("test -n \"${SESSION_VARIABLE}\" || "));
        }
        let hooks = self.hook_table(&program);
        // Ours come after the operator's own, whose trust goes by their place too.
        let place = |event: &str| {
            let groups = target.present["hooks"][event].as_array().map_or(&[][..], Vec::as_slice);
            groups.iter().position(|group| *group == hooks[event][0]).unwrap_or(groups.len())
        };
        serde_json::from_str(&install.settings.fill(|slot| match slot {
            Slot::Home => target.home.into(),
            Slot::Inbox => Home::at(target.home).inbox().to_string_lossy().into(),
            Slot::Recado => target.binary.into(),
            Slot::Hooks => hooks.clone(),
            Slot::HookTrust => self.trust_table(&program, target.file, place),
            _ => "".into(),
        }))
    }
}
