//! What the host tells a guest to launch, and how. It travels as JSON, so it can gain fields.

use std::collections::BTreeMap;
use std::path::PathBuf;

use recado_core::{Access, SessionId};
use serde::{Deserialize, Deserializer, Serialize};

use crate::profile::{Profiles, Template};

/// What the name of every delegate's branch begins with.
pub const BRANCH_PREFIX: &str = "recado/";

/// The part of the host's settings that a guest needs: the JSON of
/// [`HostToGuest::Settings`](recado_core::wire::HostToGuest::Settings).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Every agent's profile, the built-in ones too.
    #[serde(deserialize_with = "readable_profiles")]
    pub agents: Profiles,
    /// The command that runs first in a new worktree.
    pub worktree_setup: Vec<String>,
}

/// Leaves out a profile that needs a newer guest, so that the others still work.
fn readable_profiles<'de, D: Deserializer<'de>>(from: D) -> Result<Profiles, D::Error> {
    let tables = BTreeMap::<String, serde_json::Value>::deserialize(from)?;
    let profiles = tables.into_iter().filter_map(|(name, table)| {
        let unreadable = |error: &_| tracing::warn!("[agents.{name}] needs a newer guest: {error}");
        let profile = serde_json::from_value(table).inspect_err(unreadable).ok()?;
        Some((name, profile))
    });
    Ok(profiles.collect())
}

/// What to start for one [`Order::Launch`](recado_core::wire::Order::Launch), and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// The session's name, for its window.
    pub name: String,
    /// The name of the agent's profile.
    pub agent: String,
    /// Where it works.
    pub place: Place,
    /// Its first prompt: a notice, or the operator's own words.
    pub prompt: Option<String>,
    /// Set when the session has run before.
    pub resume: Option<Resume>,
    /// Whether it works for another session, and was not started by the operator.
    pub delegate: bool,
    /// Whether the operator has asked for this very launch, with `recado run` or `recado resume`.
    pub attended: bool,
    /// The most access that it may have. Unset for the operator's first launch, to which the agent's
    /// own settings alone apply.
    #[serde(with = "crate::profile::optional_word")]
    pub access: Option<Access>,
    /// The agent's own word for the permission mode to start in: on a resume the session's last,
    /// for a delegate its asker's. It never gives more than `access`.
    pub mode: Option<String>,
    /// What the operator put after `--` in `recado run`.
    pub args: Vec<String>,
    /// Whose environment it gets, until it has one of its own.
    pub inherit: Inherit,
    /// The environment of the `recado run` or `recado resume` that waits for it, on the local machine.
    pub shell: Option<Vec<(String, String)>>,
    /// The host's own environment, on the local machine. It may have a credential that the guest
    /// has lost, and nothing else is taken from it.
    pub host_variables: Vec<(String, String)>,
    /// Whether the credentials of that shell, or else of the machine, replace those that it had.
    pub new_credentials: bool,
    /// The `env` of its profile, as far as that may go to this machine.
    pub profile_env: BTreeMap<String, Template>,
}

/// Whose environment a new session gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inherit {
    /// The guest's own.
    #[default]
    Machine,
    /// That of the operator's shell.
    Shell,
    /// That of this session, which is on the same machine.
    Asker(SessionId),
}

/// Where a session works.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A new, empty folder.
    #[default]
    Fresh,
    /// This folder. `~` and relative paths start at the guest's home.
    Folder(PathBuf),
    /// A new worktree off the current commit of `source`, or `source` itself if that is no
    /// repository.
    Worktree {
        /// The asker's folder.
        source: PathBuf,
        /// The branch to make.
        branch: String,
    },
}

/// How to go on where a session left off.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// The conversation that its hooks named, if they did.
    pub conversation: Option<String>,
}
