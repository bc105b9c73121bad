//! What waits for the operator.

use recado_core::{Need, as_name};
use serde::{Deserialize, Serialize};

use crate::Party;

/// One reason why a session needs the operator, as the console lists it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct NeedRow {
    /// The id of the prompt, message, question or landing; or else of the exchange or the session.
    #[serde(default)]
    pub id: String,
    pub session: Party,
    #[serde(with = "as_name")]
    pub need: Need,
    /// The same reason, in words.
    pub reason: String,
    /// The beginning of the command, question or message, or the title of the stalled work. It may be
    /// empty.
    pub text: String,
    /// When it began, in milliseconds since the Unix epoch.
    #[serde(default)]
    pub since: u64,
    /// Whether it can be approved or denied.
    #[serde(default)]
    pub decidable: bool,
    /// The id of the question to answer, or of the message to approve or deny.
    pub message: Option<String>,
    pub exchange: Option<String>,
    /// For a landing, the session whose branch it is.
    pub author: Option<String>,
}

/// The same as `recado needs --json` prints it, with its whole text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeedDetails {
    pub id: String,
    #[serde(with = "as_name")]
    pub kind: Need,
    /// The session's address.
    pub session: String,
    pub session_id: Option<String>,
    pub since: String,
    pub reason: String,
    /// The whole command, edit, question or message; or else the reason. A prompt's is not masked,
    /// since a mask could hide part of a command.
    pub detail: String,
    pub decidable: bool,
    /// What the operator can do about it.
    pub next: String,
}
