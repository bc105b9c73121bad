//! Agent profiles: everything that Recado knows about an agent, as data that a user could write.
//!
//! A [`Profile`] does no I/O, except to write its plugin. The guest asks it a question, and acts on
//! the answer:
//!
//! | question | method | module |
//! |---|---|---|
//! | What do I run for this [`Plan`]? | [`Profile::launch`] | `launch`, `arguments`, `template` |
//! | Which model does it get? | [`Profile::takes_model`], [`Profile::default_choice`] | `model` |
//! | What access can the agent have? | [`Profile::access_range`], [`Profile::mode_within`] | `access` |
//! | What does `recado install` add? | [`Profile::expand`] | `install`, `attach` |
//! | Which files does its plugin need? | [`Profile::write_plugin`] | `plugin` |
//! | What did this hook report? | [`Profile::read_hook`], [`Profile::awaits_shim`] | `hooks` |
//! | How does this hook pass a notice on? | [`Profile::continue_turn`], [`Profile::urgent_reply`] | `hooks` |
//! | How does it answer a permission prompt? | [`PromptRules::answer`] | `prompts` |
//! | How many tokens has the agent used? | [`TranscriptFacts::add_line`] | `transcript` |
//! | What helps if the agent refuses the shim? | [`Profile::refusal_advice`] | `refusal` |
//! | What has it recorded about its own state? | [`StateFile::read`] | `state_file` |
//! | What does this pane show? | [`Profile::classify`] | `screen`, `pattern` |
//! | Is this process that agent? | [`Profile::is_program`], [`Profile::is_daemon`] | `process` |
//! | Which conversation was it resumed in? | [`Profile::resumed_conversation`] | `process` |
//! | May another agent inherit this variable? | [`Profile::owns_variable`] | `process` |
//!
//! [`built_in`] returns the profiles in the `agents` folder, and [`define_all`] reads a user's
//! tables. [`permissions`] reads the agents' own settings files.

mod access;
mod arguments;
mod attach;
mod define;
mod hooks;
mod install;
mod instructions;
mod launch;
mod model;
mod pattern;
pub mod permissions;
mod plan;
mod plugin;
mod process;
mod program;
mod prompts;
mod refusal;
mod screen;
mod state_file;
mod template;
#[cfg(test)]
mod tests;
mod transcript;
mod variables;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use recado_core::Access;
use serde::{Deserialize, Serialize};

pub use access::Mode;
pub(crate) use arguments::AgentArguments;
pub use arguments::FlagRules;
pub(crate) use define::overlay;
pub use define::{ProfileError, define_all};
pub use hooks::{AgentState, Hook, HookReport, PayloadFields, ReadRule};
pub use install::{Install, InstallTarget};
pub use instructions::INSTRUCTIONS;
pub use launch::{LaunchCommand, LaunchError, LaunchSite};
pub use pattern::Pattern;
pub use plan::{BRANCH_PREFIX, GuestSettings, Inherit, Place, Plan, Resume};
pub use process::find_agent;
pub use program::Program;
pub use prompts::{PromptRules, ToolUse};
pub use refusal::{NO_SERVER, ServerRefusal};
pub use screen::{SHELLS, Screen, ScreenCondition, ScreenRules, ScreenState};
pub use state_file::{LineRule, RecordedState, StateFile};
pub use template::{Template, shell_line, shell_word};
pub use transcript::{TranscriptFacts, TranscriptRules};
pub(crate) use variables::merge_json;
pub use variables::{Variables, add_variables, utf8_variables};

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
    /// The profile that this one is a variant of. For a variant of a variant, it is the first one's.
    pub extends: Option<String>,
    /// What the profile is good for, as agents are told when they choose one.
    pub about: Option<String>,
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
    /// The files of the folder `{plugin}`, by name.
    pub plugin_files: BTreeMap<String, Template>,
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
    /// The model for a session that is given none.
    pub model: Option<String>,
    /// The reasoning effort for a session that is given none.
    pub effort: Option<String>,
    /// The arguments that choose `{model}`.
    pub model_args: Vec<Template>,
    /// The arguments that choose `{effort}`.
    pub effort_args: Vec<Template>,
    /// The variables that choose `{effort}`, for an agent that has no flag for it.
    pub effort_env: BTreeMap<String, Template>,
    /// How to parse the arguments that the operator gives the agent.
    pub flags: FlagRules,
    /// What the agent's hook events mean. The first rule that matches an event applies.
    pub hooks: Vec<Hook>,
    /// The names of the fields in the hooks' JSON.
    pub payload: PayloadFields,
    /// How the agent's hooks describe and answer a permission prompt.
    pub prompts: Option<PromptRules>,
    /// How to read the agent's transcript, for its tokens.
    pub transcript: Option<TranscriptRules>,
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
        ("copilot", include_str!("../agents/copilot.toml")),
        ("gemini", include_str!("../agents/gemini.toml")),
        ("opencode", include_str!("../agents/opencode.toml")),
        ("pi", include_str!("../agents/pi.toml")),
    ]
    .map(|(name, text)| (name.into(), toml::from_str(text).expect("built-in profiles parse")))
    .into()
});

impl Profile {
    /// Everything that `{attach}` expands to.
    pub fn attach_arguments(&self) -> impl Iterator<Item = &Template> {
        self.attach_server.iter().chain(&self.attach)
    }

    pub(crate) fn mode_named(&self, name: &str) -> Option<&Mode> {
        self.modes.iter().find(|mode| mode.name == name)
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
