//! What has happened since the operator last looked.

use serde::{Deserialize, Serialize};

use crate::Session;

/// The most outcomes in a digest.
pub const DIGEST_LIMIT: u32 = 200;

/// What `recado digest --json` prints.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// The time from which outcomes are listed.
    pub since: String,
    /// How many things need the operator now.
    pub needs: usize,
    /// Each delegation's latest delivery. This and the next two are oldest first.
    pub delivered: Vec<DigestRow>,
    pub landed: Vec<DigestRow>,
    /// The delegations and the landings that have failed.
    pub failed: Vec<DigestRow>,
    /// Whether there are older outcomes than [`DIGEST_LIMIT`] allows.
    pub more: bool,
    /// This host's unarchived sessions, oldest first.
    pub sessions: Vec<Session>,
}

/// One outcome of delegated work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DigestRow {
    pub time: String,
    /// The worker's address.
    pub session: String,
    pub session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
    pub title: String,
    /// The status that the delegation or the landing has now.
    pub status: String,
    /// The beginning of the delivery, where the work landed, or why it failed.
    pub detail: String,
}
