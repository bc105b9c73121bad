//! The frames between two hosts, framed and versioned as in [`wire`](crate::wire).
//!
//! Each host has its own ids. A frame names a message by its id on the host where it was written,
//! and an exchange by its opening message, so neither end stores a table of the other's ids.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

use minicbor::{Decode, Encode};
use serde::Deserialize;

use crate::model::{
    CallId, Class, Code, Files, Halt, Kind, MessageId, Name, Obstacle, SessionId, Span, State,
    Verdict, cbor_list,
};

/// A frame from one host to the other. The near host opens with `Hello`, and gets `Welcome` or
/// `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum HostToHost<'a> {
    /// Opens the link.
    #[n(0)]
    Hello {
        /// The near host's [`VERSION`](crate::wire::VERSION).
        #[n(0)]
        version: u16,
        /// The version of the near host's program.
        #[n(1)]
        release: &'a str,
        /// The near host's name for itself.
        #[n(2)]
        name: &'a str,
        /// Distinguishes the near host's store from any other.
        #[n(3)]
        instance: u64,
    },
    /// The link is open.
    #[n(1)]
    Welcome {
        /// The protocol version that both will use.
        #[n(0)]
        version: u16,
        /// The version of the far host's program.
        #[n(1)]
        release: &'a str,
    },
    /// The link is refused, for this reason.
    #[n(2)]
    Rejected(#[n(0)] &'a str),
    /// A keep-alive, which needs no answer.
    #[n(3)]
    Ping,
    /// An event for the broker, and a text that no rule depends on: a listed session's title,
    /// machine, agent and folder as JSON, or the snippet of a withheld message, or nothing.
    #[n(4)]
    Event(#[b(0)] PeerEvent<'a>, #[n(1)] &'a str),
    /// The far host's own exchanges as JSON, for display only.
    #[n(5)]
    Exchanges(#[n(0)] &'a str),
}

/// What one broker tells the other. Every event is idempotent.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum PeerEvent<'a> {
    /// The far host has this session.
    #[n(0)]
    Listed(#[n(0)] SessionSummary),
    /// The far host no longer has this session.
    #[n(1)]
    Unlisted(#[n(0)] SessionId),
    /// The sync is complete: every session has been listed and every query sent. Messages may
    /// follow.
    #[n(2)]
    Synced,
    /// A message. The receiver answers with a `DeliveryStatus` at each change of its state.
    #[n(3)]
    Message(
        #[b(0)]
        #[serde(borrow)]
        PeerMessage<'a>,
    ),
    /// Asks for the `DeliveryStatus` of a message that was forwarded earlier.
    #[n(4)]
    QueryMessage(#[n(0)] MessageRef),
    /// The status of this message from the receiver.
    #[n(5)]
    DeliveryStatus(#[n(0)] MessageId, #[n(1)] DeliveryStatus),
    /// Asks for the `ExchangeUpdate`, if there is one, of the exchange that this message opened.
    #[n(6)]
    QueryExchange(#[n(0)] MessageRef),
    /// The state of the exchange that this message from the receiver opened.
    #[n(7)]
    ExchangeUpdate(#[n(0)] MessageId, #[n(1)] ExchangeUpdate),
    /// Asks for `Answered`, if this question from the receiver is no longer open.
    #[n(8)]
    QueryQuestion(#[n(0)] MessageId),
    /// The operator at the worker's end has answered this question.
    #[n(9)]
    Answered(#[n(0)] MessageRef),
}

/// The part of a session that a peer's rules need.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct SessionSummary {
    /// The session's id on its own host.
    #[n(0)]
    pub id: SessionId,
    /// The session's automatic name.
    #[n(1)]
    pub name: Name,
    /// The session's nickname.
    #[n(2)]
    pub nickname: Option<Name>,
    /// The session's permission class.
    #[n(3)]
    pub class: Class,
    /// The session's state.
    #[n(4)]
    pub state: State,
}

/// Identifies a message by the ids of the host where it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct MessageRef {
    /// The sender, unless that is a script or the operator.
    #[n(0)]
    pub from: Option<SessionId>,
    /// The message's id.
    #[n(1)]
    pub message: MessageId,
}

/// A message that one host forwards to the other.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct PeerMessage<'a> {
    /// The message's id on the host where it was written.
    #[n(0)]
    pub message: MessageId,
    /// The sender. Any other party than a session arrives as a script, since no host may speak as
    /// another's operator.
    #[n(1)]
    pub from: Option<SessionSummary>,
    /// The recipient, by its id on the receiving host.
    #[n(2)]
    pub to: SessionId,
    /// The message's kind, and the exchange or question that it belongs to.
    #[n(3)]
    pub purpose: Purpose,
    /// The message's text.
    #[n(4)]
    pub text: &'a str,
    /// The names of the message's files, which the receiver fetches from the sending host's spool.
    #[cbor(b(5), with = "cbor_list")]
    #[serde(borrow)]
    pub files: Files<'a>,
    /// The [hop count](crate::Envelope::hops).
    #[n(6)]
    pub hops: u32,
    /// Whether the message is [urgent](crate::Envelope::urgent).
    #[n(7)]
    pub urgent: bool,
}

/// What a message is for. An exchange is named by the id of its opening at the asker's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Purpose {
    /// From `send_message`; `true` with `notify_when_idle`.
    #[n(0)]
    Message(#[n(0)] bool),
    /// The opening of a request.
    #[n(1)]
    Request,
    /// A question in this exchange.
    #[n(2)]
    Ask(#[n(0)] MessageId),
    /// A report in this exchange.
    #[n(3)]
    Report(#[n(0)] MessageId),
    /// A delivery in this exchange.
    #[n(4)]
    Deliver(#[n(0)] MessageId),
    /// The answer to this question, by its id at the worker's end.
    #[n(5)]
    Answer(#[n(0)] MessageId),
    /// A correction in this exchange.
    #[n(6)]
    Steer(#[n(0)] MessageId),
    /// The verdict on this exchange.
    #[n(7)]
    Close(#[n(0)] MessageId, #[n(1)] Verdict),
    /// The cancellation of this exchange.
    #[n(8)]
    Cancel(#[n(0)] MessageId),
}

impl Purpose {
    /// The kind of message that arrives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Message(_) => Kind::Message,
            Self::Request => Kind::Request,
            Self::Ask(_) => Kind::Ask,
            Self::Report(_) => Kind::Report,
            Self::Deliver(_) => Kind::Deliver,
            Self::Answer(_) => Kind::Answer,
            Self::Steer(_) => Kind::Steer,
            Self::Close(..) => Kind::Close,
            Self::Cancel(_) => Kind::Cancel,
        }
    }
}

/// The state of a forwarded message on its recipient's host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum DeliveryStatus {
    /// The message never arrived, or failed and may be forwarded again.
    #[n(0)]
    Unknown,
    /// A check failed.
    #[n(1)]
    Refused(#[n(0)] Code),
    /// The sender is over its rate, and may send again after this long.
    #[n(2)]
    RateLimited(#[n(0)] Span),
    /// The message waits for that host's operator.
    #[n(3)]
    Held,
    /// That host's operator denied it.
    #[n(4)]
    Denied,
    /// That host's operator did not decide in time.
    #[n(5)]
    Expired,
    /// The recipient can read the message.
    #[n(6)]
    Unread,
    /// The recipient has left the message unread for too long.
    #[n(7)]
    StillUnread(#[n(0)] UnreadReason),
    /// The message was read; `true` while its sender is still owed a note that the reader is idle.
    #[n(8)]
    Read(#[n(0)] bool),
    /// The exchange ended, or the recipient was archived, before the message was read.
    #[n(9)]
    Withdrawn,
    /// The message was read, and the reader is idle; `true` if the reader has ended.
    #[n(10)]
    Idle(#[n(0)] bool),
}

/// Why a message stays unread: a [`Cause`](crate::Cause) without any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[expect(missing_docs, reason = "each is the cause of the same name")]
#[cbor(flat)]
pub enum UnreadReason {
    /// The cause is only on the peer's timeline.
    #[n(0)]
    Unspecified,
    #[n(1)]
    Ignored,
    #[n(2)]
    Busy,
    #[n(3)]
    Starting,
    #[n(4)]
    Dialog,
    #[n(5)]
    Obstacle(#[n(0)] Obstacle),
    #[n(6)]
    Unreachable,
    #[n(7)]
    ResumedInVain,
    #[n(8)]
    Halted(#[n(0)] Halt),
}

/// A change to an exchange at the worker's end that no message reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum ExchangeUpdate {
    /// The worker's host knows of no such exchange.
    #[n(0)]
    Unknown,
    /// The worker is idle without having delivered, and was reminded.
    #[n(1)]
    Stalled,
    /// The exchange was cancelled.
    #[n(2)]
    Cancelled,
    /// The worker will not deliver.
    #[n(3)]
    Failed,
    /// The worker has halted for this cause; with `None`, it is working again.
    #[n(4)]
    Halted(#[n(0)] Option<Halt>),
}

impl CallId {
    /// The local call id of a peer's message. It serves as an idempotency key, so that the message
    /// is applied once.
    pub fn for_peer_message(message: MessageId) -> Self {
        Self { link: message.0, number: 0 }
    }

    /// The reverse of [`for_peer_message`](Self::for_peer_message).
    pub fn peer_message(self) -> MessageId {
        MessageId(self.link)
    }
}
