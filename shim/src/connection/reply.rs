//! What comes back from a call.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::{Context, bail};
use recado_core::limits::TEXT_BYTES;
use recado_core::wire::Answer;
use recado_core::{Batch, Call, Code, MessageId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Pending, Queued};

/// An [`Answer`] that has outlived its frame.
#[derive(Debug)]
pub struct Reply {
    /// The result, as the host worded it.
    pub json: String,
    /// Whether it is a refusal.
    pub refused: bool,
    /// Files that the result names, and the whole texts that belong in them.
    pub overflow: Vec<(PathBuf, String)>,
    pub(super) unread: Vec<MessageId>,
}

impl Reply {
    /// The result as a `T`. A refusal is the error.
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

/// Stands for a result's unread messages. Unless it is [signed](Self::sign), they stay unread, and
/// the host is told so when it is dropped.
pub struct Receipt {
    /// The call's place on the link, kept so that there is room to confirm.
    pending: Option<Pending>,
    messages: Vec<MessageId>,
}

impl Receipt {
    pub(super) fn new(pending: Pending, messages: Vec<MessageId>) -> Self {
        Self { pending: Some(pending).filter(|_| !messages.is_empty()), messages }
    }

    /// Tells the host that the agent has these messages, and returns them if there are any.
    pub fn sign(mut self) -> Option<Batch> {
        self.confirm(Call::Read)
    }

    fn confirm(&mut self, outcome: fn(Batch) -> Call<'static>) -> Option<Batch> {
        let pending = self.pending.take()?;
        let messages: Batch = self.messages.iter().copied().collect();
        pending.confirm(Queued::new(&outcome(messages.clone()), Instant::now()));
        Some(messages)
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.confirm(Call::Unread);
    }
}

/// Why a call did nothing, in the form that agents and scripts see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{error}: {message}")]
pub struct Refusal {
    /// The word of a [`Code`]. A newer guest or host may know more of them than this build.
    pub error: String,
    /// The cause, and what to do.
    pub message: String,
}

impl Refusal {
    /// One that is decided here.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self::worded(code.as_str(), message)
    }

    /// For a call that is too large to carry to the host at all.
    pub fn too_large(cause: impl Display) -> Self {
        let advice = "write it to a file, and send that";
        let message = format!("{cause}. A text holds at most {} KiB: {advice}", TEXT_BYTES / 1024);
        Self::new(Code::TooLarge, message)
    }

    pub(super) fn unavailable(cause: &str) -> Self {
        let advice = "Try again later; the operator can run `recado doctor`";
        Self::new(Code::Unavailable, format!("nothing happened, because {cause}. {advice}"))
    }

    pub(super) fn worded(code: &str, message: impl Into<String>) -> Self {
        Self { error: code.into(), message: message.into() }
    }

    /// As one compact JSON object.
    pub fn json(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
