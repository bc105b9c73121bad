//! Agent profiles: everything that Recado knows about an agent, as data that a user could write.
//!
//! A [`Profile`] does no I/O. The guest asks it a question, and acts on the answer:
//!
//! | question | method | module |
//! |---|---|---|
//! | What do I run for this [`Plan`]? | [`Profile::launch`] | `launch`, `arguments`, `template` |
//! | What access can the agent have? | [`Profile::access_range`], [`Profile::mode_within`] | `access` |
//! | What does `recado install` add? | [`Profile::settings`] | `install`, `attach` |
//! | What did this hook report? | [`Profile::read_hook`], [`Profile::awaits_shim`] | `hooks` |
//! | How does this hook pass a notice on? | [`Profile::continue_turn`], [`Profile::urgent_reply`] | `hooks` |
//! | What helps if the agent refuses the shim? | [`Profile::refusal_advice`] | `refusal` |
//! | What has it recorded about its own state? | [`StateFile::read`] | `state_file` |
//! | What does this pane show? | [`Profile::classify`] | `screen`, `pattern` |
//! | Is this process that agent? | [`Profile::is_program`], [`Profile::is_daemon`] | `process` |
//! | Which conversation was it resumed in? | [`Profile::resumed_conversation`] | `process` |
//! | May another agent inherit this variable? | [`Profile::owns_variable`] | `process` |
//!
//! [`built_in`] returns the profiles in the `agents` folder, and [`Profile::define`] reads a user's
//! table. [`permissions`] reads the agents' own settings files.

mod access;
mod arguments;
mod attach;
mod hooks;
mod install;
mod launch;
mod pattern;
pub mod permissions;
mod plan;
mod process;
mod program;
mod refusal;
mod screen;
mod state_file;
mod template;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use recado_core::Access;
use serde::{Deserialize, Serialize};

pub use access::Mode;
pub(crate) use arguments::AgentArguments;
pub use arguments::FlagRules;
pub use hooks::{AgentState, Hook, HookReport, PayloadFields, ReadRule};
pub use install::{Install, InstallTarget};
pub use launch::{LaunchCommand, LaunchError, LaunchSite};
pub use pattern::Pattern;
pub use plan::{BRANCH_PREFIX, GuestSettings, Inherit, Place, Plan, Resume};
pub use program::Program;
pub use refusal::{NO_SERVER, ServerRefusal};
pub use screen::{SHELLS, Screen, ScreenCondition, ScreenRules, ScreenState};
pub use state_file::{LineRule, RecordedState, StateFile};
pub use template::{Template, shell_line, shell_word};
pub use variables::{Variables, utf8_variables};

/// Profiles by name.
pub type Profiles = BTreeMap<String, Profile>;

/// One `[agents.NAME]` table.
///
/// Deserialising checks each key separately and allows any to be missing, because a table under a
/// built-in name gives only what it changes. It skips unknown keys, which a newer host may send to
/// a guest. [`Profile::define`] builds a complete profile, and refuses unknown keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// The program and its arguments, for a new conversation.
    pub command: Vec<Template>,
    /// The program and its arguments for resuming a conversation. It is empty if the agent cannot
    /// resume.
    pub resume: Vec<Template>,
    /// What `{attach}` expands to: the arguments that give the agent the shim and the hooks.
    pub attach: Vec<Template>,
    /// The arguments that come first in `{attach}`, and give the agent only the shim. They have
    /// their own key so that the operator can omit them where managed settings reject them.
    pub attach_server: Vec<Template>,
    /// The ways in which the agent can refuse the shim, with advice for each.
    pub refusals: Vec<ServerRefusal>,
    /// The newest version of the agent that this profile is known to work with.
    pub tested_version: Option<String>,
    /// Environment variables to set for the agent.
    pub env: BTreeMap<String, Template>,
    /// The machines that `env` may be sent to. If unset, only the local one.
    pub machines: Option<Vec<String>>,
    /// What `recado install` adds to the agent's own settings.
    pub install: Vec<Install>,
    /// Whether only a conversation id from the agent's hooks can be resumed. Without one, it starts
    /// a new conversation.
    pub names_conversations: bool,
    /// Whether the agent accepts prompts before it has the shim. Its notices then wait for the
    /// shim.
    pub prompts_early: bool,
    /// The access that the operator gives the agent. If unset, the agent's own settings decide
    /// where Recado can read them, and otherwise it counts as `prompts`.
    #[serde(with = "optional_access")]
    pub class: Option<Access>,
    /// The mode that the operator has chosen.
    pub mode: Option<String>,
    /// The agent's permission modes. The first one for each access level is the default for that
    /// level.
    pub modes: Vec<Mode>,
    /// How to parse the arguments that the operator gives the agent.
    pub flags: FlagRules,
    /// What the agent's hook events mean. The first rule that matches an event applies.
    pub hooks: Vec<Hook>,
    /// The names of the fields in the hooks' JSON.
    pub payload: PayloadFields,
    /// How to read the agent's own state file, for what no hook reports.
    pub state_file: Option<StateFile>,
    /// How to read the agent's pane, for what neither hooks nor the state file report.
    pub screen: Option<ScreenRules>,
    /// The file names that the agent's process runs under. If empty, the name in `command` is used.
    pub programs: Vec<String>,
    /// Matches the arguments of a daemon of this agent that serves many conversations.
    pub daemon: Option<Pattern>,
    /// Variables that describe one session of this agent. A final `*` matches any suffix.
    pub session_variables: Vec<String>,
}

/// Why a table is not a valid profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProfileError {
    /// A key's value is wrong.
    #[error("{0}")]
    Key(String),
    /// The path of an unknown key, and the keys that are valid there.
    #[error("unknown field `{}`, expected one of `{}`", .0.last().map_or("", String::as_str), .1.join("`, `"))]
    Unknown(Vec<String>, Vec<String>),
    /// There is nothing to run.
    #[error("`command` is missing; write one like [\"my-agent\", \"{{prompt}}\"]")]
    NoCommand,
    /// A placeholder for several arguments is used where only one string is allowed.
    #[error("`{{{0}}}` stands for several arguments, so it belongs in `command` or `resume`")]
    Misplaced(&'static str),
    /// `mode` is not among `modes`.
    #[error("`mode` is \"{0}\", which is not among this agent's `modes`: {1}")]
    UnknownMode(String, String),
    /// `mode` skips prompts, and `class` does not say so.
    #[error("`mode` is \"{0}\", which skips permission prompts; set `class = \"bypass\"` too")]
    WideMode(String),
}

/// The built-in profiles.
pub fn built_in() -> Profiles {
    BUILT_IN.clone()
}

/// The built-in profile of a program.
pub(crate) fn of_program(program: Program) -> &'static Profile {
    &BUILT_IN[program.name()]
}

impl Program {
    /// Parses a command line by the flag rules of the program's built-in profile.
    pub(crate) fn parse_arguments(self, arguments: &[String]) -> AgentArguments<'_> {
        AgentArguments::parse(arguments, &of_program(self).flags)
    }
}

static BUILT_IN: LazyLock<Profiles> = LazyLock::new(|| {
    [
        ("claude", include_str!("../agents/claude.toml")),
        ("codex", include_str!("../agents/codex.toml")),
        ("gemini", include_str!("../agents/gemini.toml")),
    ]
    .map(|(name, text)| (name.into(), toml::from_str(text).expect("built-in profiles parse")))
    .into()
});

impl Profile {
    /// Builds the profile for the table `[agents.NAME]`. Under a built-in name, the table changes
    /// only the keys that it gives: tables merge, and any other value replaces.
    pub fn define(name: &str, table: toml::Table) -> Result<Self, ProfileError> {
        let mut whole = BUILT_IN.get(name).map_or_else(toml::Table::new, |profile| {
            toml::Table::try_from(profile).expect("a profile is a table")
        });
        if table.contains_key("attach") {
            // The operator's `attach` is all of `{attach}`, unless they also give `attach_server`.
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

    /// Checks that the keys are consistent with each other.
    pub fn check(&self) -> Result<(), ProfileError> {
        if self.command.is_empty() {
            return Err(ProfileError::NoCommand);
        }
        let replies =
            self.hooks.iter().flat_map(|hook| [&hook.reply, &hook.urgent_reply]).flatten();
        let mut strings = self.attach_arguments().chain(self.env.values()).chain(replies);
        if let Some(list) = strings.find_map(Template::list) {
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

    /// Everything that `{attach}` expands to.
    pub fn attach_arguments(&self) -> impl Iterator<Item = &Template> {
        self.attach_server.iter().chain(&self.attach)
    }

    pub(crate) fn mode_named(&self, name: &str) -> Option<&Mode> {
        self.modes.iter().find(|mode| mode.name == name)
    }
}

/// Fails on a key that is in `written` but did not survive the round trip to `read`.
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

/// For `#[serde(with = "...")]`: serialises an optional [`Access`] as its name.
pub mod optional_access {
    use recado_core::Access;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    /// Writes the name, or nothing.
    pub fn serialize<S: Serializer>(access: &Option<Access>, to: S) -> Result<S::Ok, S::Error> {
        access.map(Access::as_str).serialize(to)
    }

    /// Reads the name, in any letter case.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Access>, D::Error> {
        let word = Option::<String>::deserialize(from)?;
        word.map(|word| word.parse().map_err(de::Error::custom)).transpose()
    }
}
