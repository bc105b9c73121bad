//! What an agent can ask of the host: the fourteen tools, and the shim's own bookkeeping.
//!
//! Arguments are as the agent wrote them. Addresses and ids are resolved, and lengths checked, by
//! the broker.

use heapless::Vec;
use serde::{Deserialize, Serialize};

use crate::limits::{BATCH, FILES, SCOPE_PATHS};
use crate::word::words;
use crate::{Kind, MessageId, Span};

/// Paths of files or folders on the sender's machine.
pub type Files<'a> = Vec<&'a str, FILES>;

/// The messages of one result.
pub type Batch = Vec<MessageId, BATCH>;

/// One call. It is part of the [wire format](crate::wire): variants are only ever appended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
#[expect(missing_docs, reason = "fields are the tools' arguments, under the same names")]
pub enum Call<'a> {
    /// Who can I reach?
    ListPeers { query: Option<&'a str> },
    /// Tells a session something.
    SendMessage { to: &'a str, text: &'a str, files: Files<'a>, notify_when_idle: bool },
    /// Asks an existing session for something, and waits for its reply.
    Request { to: &'a str, text: &'a str, files: Files<'a>, timeout: Span },
    /// Has a new session do some work.
    Delegate(#[serde(borrow)] Delegation<'a>),
    /// Takes what is unread, or with `history` the latest messages again.
    ReadInbox { exchange: Option<&'a str>, history: bool },
    /// Blocks until something is unread.
    Wait { exchange: Option<&'a str>, timeout: Span },
    /// Which exchanges am I part of?
    ListDelegations,
    /// A worker puts a question to its asker, and waits for the answer.
    Ask { question: &'a str, exchange: Option<&'a str>, timeout: Span },
    /// A worker tells of its progress, and wakes nobody.
    Report { text: &'a str, exchange: Option<&'a str> },
    /// A worker hands in its result. The shim adds `checkout` when its folder is a repository.
    Deliver {
        summary: &'a str,
        files: Files<'a>,
        exchange: Option<&'a str>,
        checkout: Option<Checkout<'a>>,
    },
    /// An asker answers a question.
    Answer { ask: &'a str, text: &'a str },
    /// An asker corrects the course, or asks for more.
    Steer { exchange: &'a str, text: &'a str, files: Files<'a> },
    /// An asker judges a delivery, which ends the exchange.
    Close { exchange: &'a str, verdict: Verdict, note: Option<&'a str> },
    /// An asker calls the exchange off.
    Cancel { exchange: &'a str, reason: Option<&'a str> },
    /// Not a tool: a result with these messages was written to the agent.
    Read(Batch),
    /// Not a tool: the agent cancelled that call after all, so it has not seen them.
    Unread(Batch),
    /// Not a tool: who am I, and which settings apply to me?
    Status,
}

impl<'a> Call<'a> {
    /// The kind of message that it sends, if it sends one.
    pub fn kind(&self) -> Option<Kind> {
        Some(match self {
            Self::SendMessage { .. } => Kind::Message,
            Self::Request { .. } => Kind::Request,
            Self::Delegate(_) => Kind::Brief,
            Self::Ask { .. } => Kind::Ask,
            Self::Report { .. } => Kind::Report,
            Self::Deliver { .. } => Kind::Deliver,
            Self::Answer { .. } => Kind::Answer,
            Self::Steer { .. } => Kind::Steer,
            Self::Close { .. } => Kind::Close,
            Self::Cancel { .. } => Kind::Cancel,
            _ => return None,
        })
    }

    /// The name of the argument that becomes its message's text, and that text.
    pub fn text(&self) -> (&'static str, &'a str) {
        match *self {
            Self::SendMessage { text, .. }
            | Self::Request { text, .. }
            | Self::Report { text, .. }
            | Self::Answer { text, .. }
            | Self::Steer { text, .. } => ("text", text),
            Self::Delegate(Delegation { brief, .. }) => ("brief", brief),
            Self::Ask { question, .. } => ("question", question),
            Self::Deliver { summary, .. } => ("summary", summary),
            Self::Close { note, .. } => ("note", note.unwrap_or_default()),
            Self::Cancel { reason, .. } => ("reason", reason.unwrap_or_default()),
            _ => ("text", ""),
        }
    }

    /// The files that it sends.
    pub fn files(&self) -> &[&'a str] {
        match self {
            Self::SendMessage { files, .. }
            | Self::Request { files, .. }
            | Self::Deliver { files, .. }
            | Self::Steer { files, .. }
            | Self::Delegate(Delegation { files, .. }) => files,
            _ => &[],
        }
    }

    /// How long it asks to be blocked for, if it is one that waits.
    pub fn timeout(&self) -> Option<Span> {
        match *self {
            Self::Request { timeout, .. }
            | Self::Wait { timeout, .. }
            | Self::Ask { timeout, .. } => Some(timeout),
            _ => None,
        }
    }

    /// The same delivery less its checkout, if it is a delivery.
    pub(crate) fn without_checkout(&self) -> Option<Self> {
        let Self::Deliver { summary, ref files, exchange, .. } = *self else { return None };
        Some(Self::Deliver { summary, files: files.clone(), exchange, checkout: None })
    }

    /// Every text of the caller's that another agent will see. All of them are to be screened.
    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        let (others, scope): ([Option<&str>; 4], &[&str]) = match self {
            Self::Delegate(it) => {
                ([Some(it.title), it.contract, it.folder, it.nickname], &it.scope)
            }
            Self::Deliver { checkout: Some(it), .. } => {
                ([Some(it.head), it.branch, None, None], &[])
            }
            _ => ([None; 4], &[]),
        };
        let listed = scope.iter().chain(self.files()).copied();
        [self.text().1].into_iter().chain(others.into_iter().flatten()).chain(listed)
    }
}

/// The arguments of `delegate`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delegation<'a> {
    /// Names the work, and the new session.
    pub title: &'a str,
    /// What to do.
    pub brief: &'a str,
    /// What counts as done.
    pub contract: Option<&'a str>,
    /// The paths to keep to.
    pub scope: Vec<&'a str, SCOPE_PATHS>,
    /// The agent to start; unset, the same as the caller.
    pub agent: Option<&'a str>,
    /// `Some(false)` shares the caller's folder instead of making a worktree.
    pub worktree: Option<bool>,
    /// The machine to start it on; unset, the caller's.
    pub machine: Option<&'a str>,
    /// The folder to work in, on that machine.
    pub folder: Option<&'a str>,
    /// Files that go with the brief.
    pub files: Files<'a>,
    /// The new session's nickname.
    pub nickname: Option<&'a str>,
}

/// The state of a worker's repository when it delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout<'a> {
    /// The current branch, unless the head is detached.
    pub branch: Option<&'a str>,
    /// The current commit.
    pub head: &'a str,
    /// Whether anything is uncommitted.
    pub dirty: bool,
}

words! {
    /// What an asker makes of a delivery.
    #[derive(Serialize, Deserialize)]
    pub enum Verdict {
        /// The work is good.
        Accepted = "accepted",
        /// The work is not wanted.
        Rejected = "rejected",
    }
}
