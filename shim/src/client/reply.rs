//! The result of a call.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, bail};
use recado_core::limits::TEXT_BYTES;
use recado_core::wire::Answer;
use recado_core::{Code, MessageId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// An owned copy of an [`Answer`].
#[derive(Debug)]
pub struct Reply {
    /// The result, as the host rendered it.
    pub json: String,
    /// Whether the result is a refusal.
    pub refused: bool,
    /// The files that the result names for truncated texts, each with the full text to write to it.
    pub overflow: Vec<(PathBuf, String)>,
    pub(super) unread: Vec<MessageId>,
}

impl Reply {
    /// Parses the result as a `T`. A refusal becomes the error.
    pub fn read<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let unreadable = || format!("cannot read the host's answer: {}", self.json);
        if self.refused {
            bail!(serde_json::from_str::<Refusal>(&self.json).with_context(unreadable)?);
        }
        serde_json::from_str(&self.json).with_context(unreadable)
    }
}

impl From<Answer<'_>> for Reply {
    fn from(Answer { json, refused, unread, overflow }: Answer<'_>) -> Self {
        let overflow = overflow.iter().map(|cut| (cut.path.into(), cut.text.into())).collect();
        Self { json: json.into(), refused, overflow, unread: unread.to_vec() }
    }
}

/// Why a call had no effect, in the form that agents and scripts see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{error}: {message}")]
pub struct Refusal {
    /// The name of a [`Code`]. It is a string because a newer guest or host may know more codes.
    pub error: String,
    /// The cause, and what to do.
    pub message: String,
}

impl Refusal {
    /// Creates a refusal that this process has decided on.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self::with_code(code.as_str(), message)
    }

    /// The refusal of a call that is too large to send to the host at all.
    pub fn too_large(cause: impl Display) -> Self {
        let advice = "write it to a file, and send that";
        let message = format!("{cause}. A text holds at most {} KiB: {advice}", TEXT_BYTES / 1024);
        Self::new(Code::TooLarge, message)
    }

    pub(super) fn unavailable(cause: &str) -> Self {
        let advice = "Try again later; the operator can run `recado doctor`";
        Self::new(Code::Unavailable, format!("nothing happened, because {cause}. {advice}"))
    }

    pub(super) fn with_code(code: &str, message: impl Into<String>) -> Self {
        Self { error: code.into(), message: message.into() }
    }

    /// Serialises the refusal as one compact JSON object.
    pub fn json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
