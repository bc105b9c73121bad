//! What an agent may do, in one form for every program.

use recado_core::{Access, as_name};
use serde::{Deserialize, Serialize};
use toml::Table;

use super::denied_paths::DeniedPaths;
use crate::Program;

/// What an agent may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Permissions {
    /// The program that `flags` and `mode` belong to.
    pub program: Option<Program>,
    /// The access level.
    #[serde(with = "as_name")]
    pub access: Access,
    /// The mode that the agent starts in, by the name that its hooks use.
    pub mode: Option<String>,
    /// Whether there are restrictions that the level does not express, such as a denied tool.
    /// Settings that do not parse count as restricted.
    pub restricted: bool,
    /// The flags that give another session of the same program those restrictions.
    pub flags: Vec<String>,
    /// The files that the agent may not read.
    pub unreadable: DeniedPaths,
    /// Whether the agent would have `bypass` with no flag, and in any project.
    pub bypass_by_default: bool,
    /// Codex's sandbox.
    pub(super) sandbox: Option<Sandbox>,
}

impl Permissions {
    /// The permissions of an agent for which only the access level is known.
    pub fn of_level(access: Access) -> Self {
        Self { access, ..Self::default() }
    }
}

/// The sandbox that confines Codex's commands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    /// A built-in sandbox.
    Level(#[serde(with = "as_name")] Access),
    /// A user-defined permission profile, merged with the user-defined profiles that it extends.
    Profile(Table),
}
