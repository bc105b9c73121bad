//! Everything that the console draws, at one moment.
//!
//! Times are milliseconds since the Unix epoch rather than ages, so a snapshot does not change
//! merely because time passes.

use recado_core::{Kind, MessageState, as_name};
use serde::{Deserialize, Serialize};

use crate::{Exchange, Host, Machine, NeedRow, Party, Session, WorkRow};

/// The state of the host.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct Snapshot {
    /// A hash of the other fields, so it stays valid when the host restarts.
    pub version: u64,
    /// The unarchived sessions, oldest first; then those of mirrored hosts; then the latest
    /// archived ones, newest first.
    pub sessions: Vec<Session>,
    /// Whether there are older archived sessions than those.
    pub more_archived: bool,
    /// The most urgent first, and within one reason the oldest first.
    pub needs: Vec<NeedRow>,
    /// The open exchanges, oldest first; then the latest finished ones, newest first; then those of
    /// mirrored hosts.
    pub exchanges: Vec<Exchange>,
    /// The held messages, oldest first; then the latest withheld and expired ones, newest first.
    pub approvals: Vec<Approval>,
    /// The branches that have a landing under way, in the order of their queues; then the others,
    /// newest first.
    #[serde(default)]
    pub work: Vec<WorkRow>,
    /// The machines, with `local` first.
    pub machines: Vec<Machine>,
    /// The hosts that this one mirrors, and those that mirror it.
    pub hosts: Vec<Host>,
    /// The names of the profiles that a session can be started with.
    pub agents: Vec<String>,
    /// The names of each profile's permission modes, in the same order.
    #[serde(default)]
    pub modes: Vec<Vec<String>>,
    /// How many outcomes the operator has not seen in the digest, and how many marked sessions.
    #[serde(default)]
    pub unseen: usize,
    /// What is wrong with the settings files, each in a sentence.
    pub problems: Vec<String>,
    /// The number of the newest timeline row. When it changes, a client reloads the messages that
    /// it shows.
    pub seq: u64,
}

impl Snapshot {
    /// Finds a session by its id.
    pub fn session(&self, id: &str) -> Option<&Session> {
        self.sessions.iter().find(|session| session.id == id)
    }
}

/// A message that goes no further unless the operator approves it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Approval {
    pub id: String,
    #[serde(with = "as_name")]
    pub kind: Kind,
    pub from: Party,
    pub to: Party,
    /// Held, withheld or expired.
    #[serde(with = "as_name")]
    pub status: MessageState,
    pub reason: String,
    /// The passage that screening flagged.
    pub snippet: Option<String>,
    pub preview: String,
    pub files: Vec<String>,
    pub sent: u64,
    pub expires: Option<u64>,
}
