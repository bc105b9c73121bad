//! Sessions, and the results of the commands that change one.

use indexmap::IndexMap;
use recado_core::{Access, Class, State, as_name};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{ExchangeRow, LOCAL};

/// A session, as `recado sessions --json` prints it and the console draws it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Session {
    #[serde(rename = "session_id")]
    pub id: String,
    /// Its nickname, or else its automatic name. [`name`](Self::name) adds another host's name.
    #[serde(rename = "name")]
    pub short_name: String,
    /// Empty if the session has none.
    pub title: String,
    /// Its machine, by the name that its own host uses.
    pub machine: String,
    pub agent: String,
    #[serde(with = "as_name")]
    pub state: State,
    /// Empty until the session has one.
    pub folder: String,
    /// The other host that it is mirrored from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// For a session of another host, the address that reaches it.
    #[serde(rename = "address", skip_serializing_if = "Option::is_none")]
    pub remote_address: Option<String>,
    pub nickname: Option<String>,
    #[serde(default)]
    pub automatic_name: String,
    /// The id of the session that delegated to it.
    pub parent: Option<String>,
    /// Whether a shim is connected. `None` unless the session's process runs.
    pub shim: Option<bool>,
    #[serde(default, with = "as_name")]
    pub class: Class,
    #[serde(default, with = "as_name")]
    pub access: Access,
    /// Whether its shim is too old for this host.
    #[serde(default)]
    pub outdated: bool,
    pub unread: usize,
    /// The most urgent reason why it needs the operator.
    pub needs_you: Option<String>,
    /// Whether a notice can be given to it.
    #[serde(default)]
    pub wakeable: bool,
    /// Whether the operator has prompted it, and has not seen its last turn end.
    #[serde(default)]
    pub unseen: bool,
    /// When it entered its state.
    #[serde(default)]
    pub since: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The tokens that it has used, if its agent keeps a record of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// The same together with its delegates at any depth, if any of those has used some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree_tokens: Option<u64>,
    /// The end of its last reply, with secrets masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_words: Option<String>,
    /// Only in the response to `run`: what its new worktree lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Only in a snapshot and in the response to `run`: the branch of its worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Only in a snapshot: the nickname that mentioning it would give it, if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal: Option<String>,
}

impl Session {
    /// Its name, followed by `@HOST` if it is another host's.
    pub fn name(&self) -> String {
        match &self.host {
            Some(host) => format!("{}@{host}", self.short_name),
            None => self.short_name.clone(),
        }
    }

    /// What to type to reach it, with the leading `@`.
    pub fn address(&self) -> String {
        self.remote_address.clone().unwrap_or_else(|| format!("@{}", self.short_name))
    }

    /// The name to write in a mention. If that is the `proposal`, it must first be set as the
    /// session's nickname.
    pub fn mention(&self) -> String {
        self.proposal.clone().unwrap_or_else(|| self.name())
    }

    /// Where it runs: its machine, its host, or a machine of that host.
    pub fn place(&self) -> String {
        match &self.host {
            Some(host) if self.machine == LOCAL || self.machine.is_empty() => host.clone(),
            Some(host) => format!("{}@{host}", self.machine),
            None => self.machine.clone(),
        }
    }

    /// Whether it has ended or been archived.
    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Ended | State::Archived)
    }
}

/// A session, and the exchanges that end when it is archived.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archived {
    #[serde(flatten)]
    pub session: Session,
    #[serde(default)]
    pub delegations: Vec<ExchangeRow>,
}

/// A nickname that is valid and not taken, as it would be stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FreeNickname {
    pub nickname: String,
}

/// The settings that apply to a session, by key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionSettings {
    pub settings: IndexMap<String, Setting>,
}

/// The value of a setting, and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    pub value: Value,
    /// The scope that set it, such as `default`, `user` or `session`.
    pub source: String,
}
