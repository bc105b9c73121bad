//! Messages, the operator's decisions on them, and the timeline that records both.

use recado_core::{Kind, MessageState, as_name};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{DeliveredChanges, Landing};

/// A message as its recipient sees it, together with what became of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub id: String,
    pub kind: String,
    pub from: String,
    pub text: String,
    pub time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contract: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dirty: Option<bool>,
    #[serde(flatten)]
    pub changes: DeliveredChanges,
    /// The setup command that a delegate has to run itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Where its files were received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// The entries of its folders that were not sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_out: Option<Vec<String>>,
    /// How many more entries were left out than are named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_left_out: Option<u32>,
    pub to: String,
    pub status: String,
    /// The passage that screening flagged or doubts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// The files that are not text, or that were not screened whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscreened: Vec<String>,
    /// Which secrets it holds, without their values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// The result of sending a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub message_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// `down` if the message waits for the link to its recipient's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// Any other fields of the tool's result.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Sent {
    /// Whether the message is queued until the link to its recipient's host is back.
    pub fn is_waiting_for_link(&self) -> bool {
        self.link.as_deref() == Some("down")
    }
}

/// The result of a group send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupSent {
    pub results: Vec<MemberResult>,
}

/// What became of the message to one recipient of a group send.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberResult {
    pub to: String,
    /// The code of its refusal, if it was not sent.
    pub error: Option<String>,
}

/// A message that waits for the operator, as `recado held --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldMessage {
    pub id: String,
    #[serde(with = "as_name")]
    pub kind: Kind,
    /// Held, withheld or expired.
    #[serde(with = "as_name")]
    pub status: MessageState,
    pub from: String,
    pub to: String,
    pub preview: String,
    pub files: Vec<String>,
    pub reason: String,
    pub expires: Option<String>,
}

/// How many messages that are no longer held can still be approved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndecidedCounts {
    pub expired: u64,
    pub withheld: u64,
}

/// The result of approving or denying a message, a landing or a permission prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decided {
    pub id: String,
    /// `approved`, `denied`, or `held` if an approved message is now held for another reason.
    pub status: String,
    /// That other reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The landing, if the id was one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landing: Option<Landing>,
    /// The address of the session that asked, if the id was a permission prompt's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl Decided {
    /// A result that has only an id and a status.
    pub fn new(id: impl ToString, status: &str) -> Self {
        Self {
            id: id.to_string(),
            status: status.into(),
            reason: None,
            landing: None,
            session: None,
        }
    }

    /// A sentence about a decision on a message or a permission prompt.
    pub fn describe(&self) -> String {
        let Self { id, status, .. } = self;
        match (&self.session, &self.reason) {
            (Some(session), _) => format!("The prompt {id} of {session} is {status}."),
            (_, Some(why)) => {
                format!("Message {id} is now held for another reason ({why}). Decide again.")
            }
            _ => format!("Message {id} is {status}."),
        }
    }
}

/// One row of the timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimelineRow {
    pub seq: u64,
    pub time: String,
    /// Always `delegation`.
    pub engine: String,
    pub kind: String,
    pub from: String,
    pub to: String,
    /// The sender's machine.
    pub machine: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegation_id: Option<String>,
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The passage that screening flagged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    pub decision: String,
}
