//! What an agent can ask of the host: the sixteen tools, and the shim's own bookkeeping.
//!
//! Arguments are as the agent wrote them. Addresses and ids are resolved, and lengths checked, by
//! the broker.

use heapless::Vec;
use minicbor::{Decode, Encode};
use serde::Deserialize;

use super::limits::{AFTER, BATCH, FILES, SCOPE_PATHS};
use super::{Access, Kind, MessageId, NoWorktree, Recipients, Span, cbor_list, string_enum};

/// Paths of files or folders on the sender's machine.
pub type Files<'a> = Vec<&'a str, FILES>;

/// The messages of one result.
pub type Batch = Vec<MessageId, BATCH>;

/// One call. It is part of the [wire format](crate::wire).
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
#[expect(missing_docs, reason = "fields are the tools' arguments, under the same names")]
pub enum Call<'a> {
    /// Lists the sessions that the caller can reach.
    #[n(0)]
    ListPeers {
        #[n(0)]
        query: Option<&'a str>,
        /// Not an argument: the guest names the profiles whose program the caller does not have,
        /// one on each line.
        #[n(1)]
        missing: Option<&'a str>,
    },
    /// Sends a message to a session, or one to each of several [`Recipients`].
    #[n(1)]
    SendMessage {
        #[n(0)]
        to: &'a str,
        #[n(1)]
        text: &'a str,
        #[cbor(b(2), with = "cbor_list")]
        #[serde(borrow)]
        files: Files<'a>,
        #[n(3)]
        notify_when_idle: bool,
        #[n(4)]
        urgent: bool,
    },
    /// Asks an existing session for something, and waits for its reply.
    #[n(2)]
    Request {
        #[n(0)]
        to: &'a str,
        #[n(1)]
        text: &'a str,
        #[cbor(b(2), with = "cbor_list")]
        #[serde(borrow)]
        files: Files<'a>,
        #[n(3)]
        timeout: Span,
    },
    /// Starts a new session to do some work.
    #[n(3)]
    Delegate(
        #[b(0)]
        #[serde(borrow)]
        Delegation<'a>,
    ),
    /// Returns the unread messages, or with `history` the latest messages again.
    #[n(4)]
    ReadInbox {
        #[n(0)]
        exchange: Option<&'a str>,
        #[n(1)]
        history: bool,
    },
    /// Blocks until a message is unread.
    #[n(5)]
    Wait {
        #[n(0)]
        exchange: Option<&'a str>,
        #[n(1)]
        timeout: Span,
    },
    /// Lists the caller's exchanges.
    #[n(6)]
    ListDelegations,
    /// A worker puts a question to its asker, and waits for the answer.
    #[n(7)]
    Ask {
        #[n(0)]
        question: &'a str,
        #[n(1)]
        exchange: Option<&'a str>,
        #[n(2)]
        timeout: Span,
    },
    /// A worker reports progress, without waking its asker.
    #[n(8)]
    Report {
        #[n(0)]
        text: &'a str,
        #[n(1)]
        exchange: Option<&'a str>,
    },
    /// A worker hands in its result. The guest adds `checkout` when the worker's folder is a
    /// repository.
    #[n(9)]
    Deliver {
        #[n(0)]
        summary: &'a str,
        #[cbor(b(1), with = "cbor_list")]
        #[serde(borrow)]
        files: Files<'a>,
        #[n(2)]
        exchange: Option<&'a str>,
        #[b(3)]
        #[serde(borrow)]
        checkout: Option<Checkout<'a>>,
        #[n(4)]
        commit: Option<&'a str>,
    },
    /// An asker answers a question.
    #[n(10)]
    Answer {
        #[n(0)]
        ask: &'a str,
        #[n(1)]
        text: &'a str,
    },
    /// An asker corrects its worker, or asks for more.
    #[n(11)]
    Steer {
        #[n(0)]
        exchange: &'a str,
        #[n(1)]
        text: &'a str,
        #[cbor(b(2), with = "cbor_list")]
        #[serde(borrow)]
        files: Files<'a>,
    },
    /// An asker accepts or rejects a delivery, which ends the exchange.
    #[n(12)]
    Close {
        #[n(0)]
        exchange: &'a str,
        #[n(1)]
        verdict: Verdict,
        #[n(2)]
        note: Option<&'a str>,
    },
    /// An asker cancels the exchange.
    #[n(13)]
    Cancel {
        #[n(0)]
        exchange: &'a str,
        #[n(1)]
        reason: Option<&'a str>,
    },
    /// Not a tool: the shim confirms that a result with these messages was written to the agent.
    #[n(14)]
    Read(#[cbor(n(0), with = "cbor_list")] Batch),
    /// Not a tool: the agent cancelled the call after all, so it has not seen these messages.
    #[n(15)]
    Unread(#[cbor(n(0), with = "cbor_list")] Batch),
    /// Not a tool: returns the caller's identity and the settings that apply to it.
    #[n(16)]
    Status,
    /// Shows what a delegation's branch, or the caller's own, would change.
    #[n(17)]
    Review {
        #[n(0)]
        exchange: Option<&'a str>,
        #[cbor(b(1), with = "cbor_list")]
        #[serde(borrow)]
        paths: Vec<&'a str, SCOPE_PATHS>,
    },
    /// Asks for a delegation's branch, or the caller's own, to land.
    #[n(18)]
    Merge {
        #[n(0)]
        exchange: Option<&'a str>,
        #[n(1)]
        into: Option<&'a str>,
        #[n(2)]
        squash: bool,
        #[n(3)]
        message: Option<&'a str>,
    },
}

impl<'a> Call<'a> {
    /// The kind of message that the call sends, if it sends one.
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

    /// The name of the argument that becomes the message's text, and its value.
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

    /// The files that the call sends.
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

    /// The recipients of a group send; `None` for any other call.
    pub fn recipients(&self) -> Option<Recipients<'a>> {
        if let Self::SendMessage { to, .. } = *self { Recipients::parse(to) } else { None }
    }

    /// Whether the call can change anything besides which messages are unread.
    pub fn has_effect(&self) -> bool {
        self.kind().is_some() || matches!(self, Self::Merge { .. })
    }

    /// How long the call asks to block for, if it is one that waits.
    pub fn timeout(&self) -> Option<Span> {
        match *self {
            Self::Request { timeout, .. }
            | Self::Wait { timeout, .. }
            | Self::Ask { timeout, .. } => Some(timeout),
            _ => None,
        }
    }

    /// A copy of a `deliver` call without its checkout; `None` for any other call.
    pub(crate) fn without_checkout(&self) -> Option<Self> {
        let Self::Deliver { summary, ref files, exchange, .. } = *self else { return None };
        Some(Self::Deliver {
            summary,
            files: files.clone(),
            exchange,
            checkout: None,
            commit: None,
        })
    }

    /// Every text from the caller that another agent will see. All of them must be screened.
    pub fn texts(&self) -> impl Iterator<Item = &'a str> {
        let (others, scope): ([Option<&str>; 6], &[&str]) = match self {
            Self::Delegate(it) => (
                [Some(it.title), it.contract, it.folder, it.nickname, it.model, it.effort],
                &it.scope,
            ),
            Self::Deliver { checkout: Some(it), .. } => {
                ([Some(it.head), it.branch, None, None, None, None], &[])
            }
            _ => ([None; 6], &[]),
        };
        let listed = scope.iter().chain(self.files()).copied();
        [self.text().1].into_iter().chain(others.into_iter().flatten()).chain(listed)
    }
}

/// The arguments of `delegate`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Delegation<'a> {
    /// Names the work, and the new session.
    #[n(0)]
    pub title: &'a str,
    /// What to do.
    #[n(1)]
    pub brief: &'a str,
    /// What counts as done.
    #[n(2)]
    pub contract: Option<&'a str>,
    /// The paths that the delegate should keep to.
    #[cbor(b(3), with = "cbor_list")]
    #[serde(borrow)]
    pub scope: Vec<&'a str, SCOPE_PATHS>,
    /// The agent to start; by default, the same as the caller.
    #[n(4)]
    pub agent: Option<&'a str>,
    /// `Some(false)` shares the caller's folder instead of making a worktree.
    #[n(5)]
    pub worktree: Option<bool>,
    /// The machine to start the delegate on; by default, the caller's.
    #[n(6)]
    pub machine: Option<&'a str>,
    /// The folder to work in, on that machine.
    #[n(7)]
    pub folder: Option<&'a str>,
    /// Files that go with the brief.
    #[cbor(b(8), with = "cbor_list")]
    #[serde(borrow)]
    pub files: Files<'a>,
    /// The new session's nickname.
    #[n(9)]
    pub nickname: Option<&'a str>,
    /// The most access that the delegate is to have.
    #[n(10)]
    pub access: Option<Access>,
    /// Not an argument: the asker's guest fills this in, replacing whatever the shim sent.
    #[b(11)]
    #[serde(borrow)]
    pub context: Context<'a>,
    /// A branch, a commit or a delegation's id to start from; by default, the asker's commit.
    #[n(12)]
    pub base: Option<&'a str>,
    /// Whether to start from a snapshot of the asker's files, with their uncommitted changes.
    #[cbor(n(13), skip_if = "is_false")]
    pub uncommitted: bool,
    /// The model to start the agent with; by default, the asker's if it is the same agent.
    #[n(14)]
    pub model: Option<&'a str>,
    /// The reasoning effort, with the same default.
    #[n(15)]
    pub effort: Option<&'a str>,
    /// The ids of the asker's delegations that have to land before this one starts.
    #[cbor(b(16), with = "cbor_list", has_nil)]
    #[serde(borrow)]
    pub after: Vec<&'a str, AFTER>,
}

/// For `skip_if`, which leaves a flag that is off out of a frame.
pub(crate) fn is_false(value: &bool) -> bool {
    !value
}

impl Delegation<'_> {
    /// Whether the delegate must have a worktree, and may not share a folder instead.
    pub fn requires_worktree(&self) -> bool {
        self.worktree.unwrap_or(self.base.is_some() || self.uncommitted)
    }
}

/// What the asker's guest knows about a delegation, and the host cannot see.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Context<'a> {
    /// The access that the asker has right now, for example in a planning mode. It can only lower
    /// the delegate's access.
    #[n(0)]
    pub access: Option<Access>,
    /// Whether the asker has restrictions that no level of access expresses, such as a denied tool.
    #[n(1)]
    pub restricted: bool,
    /// Where the delegation's `folder` leads, if that is on the asker's machine.
    #[b(2)]
    #[serde(borrow)]
    pub folder: Option<ResolvedFolder<'a>>,
    /// Why no worktree can be made on the asker's machine, if the delegation requires one.
    #[n(3)]
    pub no_worktree: Option<NoWorktree>,
}

/// A folder whose path has had every symbolic link resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct ResolvedFolder<'a> {
    /// The absolute path.
    #[n(0)]
    pub path: &'a str,
    /// The root of the repository that contains the folder.
    #[n(1)]
    pub repository: Option<&'a str>,
    /// Whether the folder is in the asker's own repository or folder. A repository that is nested
    /// there does not count, and nor does anything that came in a message.
    #[n(2)]
    pub own: bool,
}

/// The state of a worker's repository when it delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Checkout<'a> {
    /// The current branch, unless the head is detached.
    #[n(0)]
    pub branch: Option<&'a str>,
    /// The current commit.
    #[n(1)]
    pub head: &'a str,
    /// Whether anything is uncommitted.
    #[n(2)]
    pub dirty: bool,
}

string_enum! {
    /// An asker's decision on a delivery.
    #[derive(Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Verdict {
        /// The work is good.
        #[n(0)]
        Accepted = "accepted",
        /// The work is not wanted.
        #[n(1)]
        Rejected = "rejected",
    }
}
