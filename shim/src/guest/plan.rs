//! What the host tells a guest to launch, and how. It travels as JSON, so it can gain fields.

use std::path::PathBuf;

use recado_core::Class;
use serde::{Deserialize, Serialize};

use crate::profile::Profiles;

/// What the name of every delegate's branch begins with.
pub const BRANCH_PREFIX: &str = "recado/";

/// The part of the host's settings that a guest needs: the JSON of
/// [`HostToGuest::Settings`](recado_core::wire::HostToGuest::Settings).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Every agent's profile, the built-in ones too.
    pub agents: Profiles,
    /// The command that runs first in a new worktree.
    pub worktree_setup: Vec<String>,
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
    /// Whether the session is the operator's own, and not a delegate.
    pub by_operator: bool,
    /// Its first prompt: a notice, or the operator's own words.
    pub prompt: Option<String>,
    /// Set when the session has run before.
    pub resume: Option<Resume>,
    /// The class to start it in. A profile's mode is never wider than this.
    pub class: Class,
    /// The agent's own word for the permission mode to start in: on a resume the session's last,
    /// for a delegate its asker's. Unset or unknown, the profile's mode for `class`.
    pub mode: Option<String>,
    /// What the operator put after `--` in `recado run`.
    pub args: Vec<String>,
    /// The environment of `recado run`, for a first launch on the local machine. It is never
    /// stored; empty, the agent gets the guest's.
    pub env: Vec<(String, String)>,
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
