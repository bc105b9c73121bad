//! Agent profiles: all that Recado knows about an agent, as data that a user could write.
//!
//! Nothing here touches the world. The guest asks a [`Profile`], and acts on the answer:
//!
//! | question | method | module |
//! |---|---|---|
//! | What do I run for this plan? | [`Profile::launch`] | `launch`, `arguments`, `template` |
//! | What access can it be given? | [`Profile::range`], [`Profile::mode_within`] | `access` |
//! | What do its own settings get? | [`Profile::settings`] | `install`, `attach` |
//! | What did this hook say? | [`Profile::hear`], [`Profile::awaits_shim`] | `hooks` |
//! | How does this hook pass a notice on? | [`Profile::continue_turn`], [`Profile::urgent_reply`] | `hooks` |
//! | What is to be done when it refuses the shim? | [`Profile::advice`] | `refusal` |
//! | What has it recorded of its own state? | [`StateFile::read`] | `state_file` |
//! | What does this pane show? | [`Profile::look`] | `screen`, `cells`, `pattern` |
//! | Is this process that agent? | [`Profile::is_program`], [`Profile::is_daemon`] | `process` |
//! | Which conversation was it resumed in? | [`Profile::resumes`] | `process` |
//! | May another agent inherit this variable? | [`Profile::owns_variable`] | `process` |
//!
//! [`built_in`] gives the `.toml` files in this folder, and [`Profile::define`] reads a user's table.

mod access;
mod arguments;
mod attach;
mod cells;
mod hooks;
mod install;
mod launch;
mod pattern;
mod process;
mod refusal;
mod screen;
mod state_file;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use recado_core::Access;
use serde::{Deserialize, Serialize};

pub use access::Mode;
pub(crate) use arguments::Arguments;
pub use arguments::Flags;
pub use hooks::{Heard, Hook, Payload, ReadRule, State};
pub use install::{Install, Target};
pub use launch::{Launch, LaunchError, Site};
pub use pattern::Pattern;
pub use refusal::{NO_SERVER, Refusal};
pub(crate) use screen::SHELLS;
pub use screen::{Clue, Look, Screen, ScreenRules};
pub use state_file::{LineRule, Recorded, StateFile};
pub use template::{Template, shell_word};

use crate::permissions::Program;

/// Profiles by name.
pub type Profiles = BTreeMap<String, Profile>;

/// One `[agents.NAME]` table.
///
/// Deserialising checks each key by itself, and lets any be missing, because a table under a
/// built-in's name gives only what it changes. It skips unknown keys, which a newer host may send
/// to a guest. [`Profile::define`] makes a whole one, and refuses those.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// The program and its arguments, for a new conversation.
    pub command: Vec<Template>,
    /// The same, for going on with one. Empty if the agent cannot.
    pub resume: Vec<Template>,
    /// What `{attach}` stands for: the arguments that give the agent the shim and the hooks.
    pub attach: Vec<Template>,
    /// The arguments that come first in `{attach}`, and give it only the shim. They are a key of
    /// their own so that the operator can leave them out, where managed settings reject them.
    pub attach_server: Vec<Template>,
    /// The ways in which it can refuse the shim, and what to do about each.
    pub refusals: Vec<Refusal>,
    /// The newest version of its program that this profile is known to work with.
    pub tested_version: Option<String>,
    /// Variables to set for it.
    pub env: BTreeMap<String, Template>,
    /// The machines that `env` may be sent to. Unset, only the local one.
    pub machines: Option<Vec<String>>,
    /// What `recado install` adds to its own settings.
    pub install: Vec<Install>,
    /// Whether only an id from its hooks can be resumed. Without one it then starts afresh.
    pub names_conversations: bool,
    /// Whether it takes prompts before it has the shim. Its notices then wait for the shim.
    pub prompts_early: bool,
    /// The access that the operator gives it. Unset, its own settings decide where Recado can read
    /// them, and otherwise it counts as `prompts`.
    #[serde(with = "optional_word")]
    pub class: Option<Access>,
    /// The mode that the operator has chosen for it.
    pub mode: Option<String>,
    /// Its permission modes. The first with each access is the default for that.
    pub modes: Vec<Mode>,
    /// How to read the arguments that the operator gives it.
    pub flags: Flags,
    /// What its hook events mean. The first rule that fits an event applies.
    pub hooks: Vec<Hook>,
    /// Where its hooks' JSON has what.
    pub payload: Payload,
    /// How to read its own record of its state, for what no hook tells.
    pub state_file: Option<StateFile>,
    /// How to read its pane, for what neither of those tells.
    pub screen: Option<ScreenRules>,
    /// The file names that its process runs under. Empty means that of `command`.
    pub programs: Vec<String>,
    /// Matches the arguments of a process of its own that serves many conversations.
    pub daemon: Option<Pattern>,
    /// Variables that describe one of its sessions. A final `*` stands for any ending.
    pub session_variables: Vec<String>,
}

/// Why a table is not a profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// A key's value is wrong.
    #[error("{0}")]
    Key(String),
    /// The key at the end of this path is none of these.
    #[error("unknown field `{}`, expected one of `{}`", .0.last().map_or("", String::as_str), .1.join("`, `"))]
    Unknown(Vec<String>, Vec<String>),
    /// There is nothing to run.
    #[error("`command` is missing; write one like [\"my-agent\", \"{{prompt}}\"]")]
    NoCommand,
    /// A placeholder for several arguments is where only one text can be.
    #[error("`{{{0}}}` stands for several arguments, so it belongs in `command` or `resume`")]
    Misplaced(&'static str),
    /// `mode` is not among `modes`.
    #[error("`mode` is \"{0}\", which is not among this agent's `modes`: {1}")]
    UnknownMode(String, String),
    /// `mode` skips prompts, and `class` does not say so.
    #[error("`mode` is \"{0}\", which skips permission prompts; set `class = \"bypass\"` too")]
    WideMode(String),
}

/// The profiles that need no settings.
pub fn built_in() -> Profiles {
    BUILT_IN.clone()
}

/// The built-in profile of a program.
pub(crate) fn of_program(program: Program) -> &'static Profile {
    &BUILT_IN[program.name()]
}

static BUILT_IN: LazyLock<Profiles> = LazyLock::new(|| {
    [
        ("claude", include_str!("claude.toml")),
        ("codex", include_str!("codex.toml")),
        ("gemini", include_str!("gemini.toml")),
    ]
    .map(|(name, text)| (name.into(), toml::from_str(text).expect("built-in profiles parse")))
    .into()
});

impl Profile {
    /// The profile that the table `[agents.NAME]` stands for. Under a built-in's name it changes
    /// only the keys that it gives: tables merge, and any other value replaces.
    pub fn define(name: &str, table: toml::Table) -> Result<Self, ProfileError> {
        let mut whole = BUILT_IN.get(name).map_or_else(toml::Table::new, |profile| {
            toml::Table::try_from(profile).expect("a profile is a table")
        });
        if table.contains_key("attach") {
            // The operator's list is all of `{attach}`, unless they give the other key too.
            whole.remove("attach_server");
        }
        overlay(&mut whole, table.clone());
        let profile: Self = whole.try_into().map_err(|error: toml::de::Error| {
            ProfileError::Key(error.to_string().trim_end().replace('\n', " "))
        })?;
        find_unknown(&table.into(), &serde_json::json!(profile), &mut Vec::new())?;
        profile.check()?;
        Ok(profile)
    }

    /// Whether the keys make sense together.
    pub fn check(&self) -> Result<(), ProfileError> {
        if self.command.is_empty() {
            return Err(ProfileError::NoCommand);
        }
        let replies =
            self.hooks.iter().flat_map(|hook| [&hook.reply, &hook.urgent_reply]).flatten();
        let mut texts = self.attachment().chain(self.env.values()).chain(replies);
        if let Some(list) = texts.find_map(Template::list) {
            return Err(ProfileError::Misplaced(list.name()));
        }
        let Some(name) = &self.mode else { return Ok(()) };
        match self.mode_named(name) {
            Some(mode) if mode.class > self.class.unwrap_or_default() => {
                Err(ProfileError::WideMode(name.clone()))
            }
            Some(_) => Ok(()),
            None => {
                let known: Vec<_> = self.modes.iter().map(|mode| mode.name.as_str()).collect();
                Err(ProfileError::UnknownMode(name.clone(), known.join(", ")))
            }
        }
    }

    /// All that `{attach}` stands for.
    pub(crate) fn attachment(&self) -> impl Iterator<Item = &Template> {
        self.attach_server.iter().chain(&self.attach)
    }

    pub(crate) fn mode_named(&self, name: &str) -> Option<&Mode> {
        self.modes.iter().find(|mode| mode.name == name)
    }
}

/// Finds a key that was `written`, and has left no trace in what was `read` from it.
fn find_unknown(
    written: &toml::Value,
    read: &serde_json::Value,
    path: &mut Vec<String>,
) -> Result<(), ProfileError> {
    for (key, value) in written.as_table().into_iter().flatten() {
        path.push(key.clone());
        let Some(read) = read.get(key) else {
            let known = read.as_object().into_iter().flat_map(|table| table.keys().cloned());
            return Err(ProfileError::Unknown(path.clone(), known.collect()));
        };
        find_unknown(value, read, path)?;
        path.pop();
    }
    let mut items = written.as_array().into_iter().flatten().enumerate();
    items.try_for_each(|(index, item)| find_unknown(item, &read[index], path))
}

/// Merges `changes` into `base`: tables merge, and any other value replaces.
pub(crate) fn overlay(base: &mut toml::Table, changes: toml::Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(toml::Value::Table(base)), toml::Value::Table(changes)) => overlay(base, changes),
            (_, change) => drop(base.insert(key, change)),
        }
    }
}

/// For `#[serde(with = "...")]`: an optional [`Access`] as its word.
pub(crate) mod optional_word {
    use recado_core::Access;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub fn serialize<S: Serializer>(access: &Option<Access>, to: S) -> Result<S::Ok, S::Error> {
        access.map(Access::as_str).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Access>, D::Error> {
        let word = Option::<String>::deserialize(from)?;
        word.map(|word| word.parse().map_err(de::Error::custom)).transpose()
    }
}
