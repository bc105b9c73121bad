//! What `recado install` adds to an agent's own settings.

use recado_ipc::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::{Placeholder, shell_word};
use crate::{INSTRUCTIONS, Profile, Template};

/// One of an agent's settings files, and what to add to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Install {
    /// The file's name. One that ends in `.toml` is TOML, and any other is JSON.
    pub file: String,
    /// The file's folder, relative to the user's home.
    #[serde(default)]
    pub folder: String,
    /// A variable that overrides that folder.
    pub folder_variable: Option<String>,
    /// What to merge into the file, as a JSON object or a list of objects.
    pub settings: Option<Template>,
    /// The whole text of a file that is Recado's own, in place of `settings`.
    pub text: Option<Template>,
    /// Whether a running agent may overwrite a change with its own copy of the file.
    #[serde(default)]
    pub written_back: bool,
    /// A note that is shown to the operator afterwards.
    pub note: Option<String>,
}

/// The values that the installer supplies for placeholders.
#[derive(Clone, Copy, Debug)]
pub struct InstallTarget<'a> {
    /// The absolute path of Recado's program.
    pub binary: &'a str,
    /// The Recado folder.
    pub home: &'a str,
    /// The folder of the profile's plugin.
    pub plugin: &'a str,
    /// The settings file.
    pub file: &'a str,
    /// The contents of that file without Recado's additions.
    pub present: &'a Value,
}

impl Profile {
    /// Whether `recado install` takes this profile's name. A variant shares its base's settings.
    pub fn is_installable(&self) -> bool {
        !self.install.is_empty() && self.extends.is_none()
    }

    /// Expands the `settings` or the `text` of an [`Install`] for `target`.
    pub fn expand(&self, template: &Template, target: InstallTarget) -> String {
        let mut program = format!(
            "env {HOME_VARIABLE}={} {}",
            shell_word(target.home),
            shell_word(target.binary)
        );
        // A launch passes its own hooks. If the installed hook ran too, it would undo the first
        // one's reply.
        let launch = self.command.iter().chain(self.attach_arguments());
        let mut launch = launch.chain(self.env.values()).chain(self.plugin_files.values());
        if launch.any(|template| template.has(Placeholder::Hooks)) {
            program.insert_str(0, &format!("test -n \"${SESSION_VARIABLE}\" || "));
        }
        let hooks = self.hook_table(&program);
        // Recado's hooks go after the operator's own, because Codex trusts a hook by its position
        // too.
        let place = |event: &str| {
            let groups = target.present["hooks"][event].as_array().map_or(&[][..], Vec::as_slice);
            groups.iter().position(|group| *group == hooks[event][0]).unwrap_or(groups.len())
        };
        template.fill(|placeholder| match placeholder {
            Placeholder::Home => target.home.into(),
            Placeholder::Inbox => Home::at(target.home).inbox().to_string_lossy().into(),
            Placeholder::Recado => target.binary.into(),
            Placeholder::Hooks => hooks.clone(),
            Placeholder::HookTrust => self.trust_table(&program, target.file, place),
            Placeholder::Instructions => INSTRUCTIONS.into(),
            Placeholder::Plugin => target.plugin.into(),
            _ => "".into(),
        })
    }
}
