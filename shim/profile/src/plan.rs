//! What the host tells a guest to launch, and the settings for it. Both travel as JSON, so that
//! they can gain fields.

use std::collections::BTreeMap;
use std::path::PathBuf;

use recado_core::{Access, SessionId};
use recado_ipc::requests::{Export, StartPoint};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Profiles, Template};

/// The prefix of a delegate's branch name, unless `branch_prefix` sets another.
pub const BRANCH_PREFIX: &str = "recado/";

/// The part of the host's settings that a guest needs: the JSON of
/// [`HostToGuest::Settings`](recado_core::wire::HostToGuest::Settings).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GuestSettings {
    /// Every agent's profile, including the built-in ones.
    #[serde(deserialize_with = "readable_profiles")]
    pub agents: Profiles,
}

/// Skips any profile that needs a newer guest, so that the others still work.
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
    /// The session's name, which is shown as its tmux window's name.
    pub name: String,
    /// The name of the agent's profile.
    pub agent: String,
    /// Where the session works.
    pub place: Place,
    /// The command that runs first in a new worktree.
    pub worktree_setup: Vec<String>,
    /// The first prompt: a notice, or the operator's own text.
    pub prompt: Option<String>,
    /// Set when the session has run before.
    pub resume: Option<Resume>,
    /// Whether the session works for another session, as opposed to being started by the operator.
    pub delegate: bool,
    /// Whether the operator asked for this particular launch, with `recado run` or `recado resume`.
    pub attended: bool,
    /// The most access that the session may have. It is unset for the operator's first launch,
    /// where only the agent's own settings apply.
    #[serde(with = "crate::optional_access")]
    pub access: Option<Access>,
    /// The agent's name for the permission mode to start in: the session's last mode on a resume,
    /// or the asker's for a delegate. It never gives more than `access`.
    pub mode: Option<String>,
    /// The model to start with, if one was chosen.
    pub model: Option<String>,
    /// The reasoning effort, if one was chosen.
    pub effort: Option<String>,
    /// The arguments that the operator put after `--` in `recado run`.
    pub args: Vec<String>,
    /// Whose environment the session gets, until it has a saved one of its own.
    pub inherit: Inherit,
    /// The environment of the `recado run` or `recado resume` that is waiting for this launch. It
    /// is sent only to the local machine.
    pub shell: Option<Vec<(String, String)>>,
    /// The host's own environment, sent only to the local machine. It is used only to recover
    /// credentials that the guest has lost.
    pub host_variables: Vec<(String, String)>,
    /// Whether the credentials from `shell`, or else from the machine, replace the session's old
    /// ones.
    pub new_credentials: bool,
    /// The part of the profile's `env` that may be sent to this machine.
    pub profile_env: BTreeMap<String, Template>,
}

impl Plan {
    /// The asker whose environment the session gets. It is always on the same machine.
    pub fn local_asker(&self) -> Option<SessionId> {
        if let Inherit::Asker(asker) = self.inherit { Some(asker) } else { None }
    }

    /// Whether this is the first launch of a delegate whose asker is on the same machine.
    pub fn is_new_local_delegate(&self) -> bool {
        self.local_asker().is_some() && self.resume.is_none()
    }
}

/// Whose environment a new session gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inherit {
    /// The guest's environment.
    #[default]
    Machine,
    /// The environment of the operator's shell.
    Shell,
    /// The environment of this session, which is on the same machine.
    Asker(SessionId),
}

/// Where a session works.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A new, empty folder.
    #[default]
    Fresh,
    /// An existing folder. `~` and relative paths start at the guest's home folder.
    Folder(PathBuf),
    /// A new worktree of the repository at `source`.
    Worktree {
        /// The asker's folder.
        source: PathBuf,
        /// The branch to make.
        branch: String,
        /// Where the branch starts.
        #[serde(default)]
        start: StartPoint,
        /// Whether the launch fails if no worktree can be made. Otherwise `source` is shared.
        #[serde(default)]
        required: bool,
    },
    /// A new worktree of this machine's copy of a repository.
    Copy(Box<Export>),
}

/// How to resume a session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// The conversation that the session's hooks named, if any.
    pub conversation: Option<String>,
}
