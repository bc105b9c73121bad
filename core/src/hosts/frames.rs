//! The frames between two hosts, framed and versioned as in [`wire`](crate::wire).
//!
//! Each host has its own ids. A frame names a message by the id that it has where it was written,
//! and an exchange by its opening, so neither end stores a table of the other's.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

use minicbor::{Decode, Encode};
use serde::Deserialize;

use crate::list;
use crate::{
    CallId, Class, Code, Files, Halt, Kind, MessageId, Name, Obstacle, SessionId, Span, State,
    Verdict,
};

/// From one host to the other. The near one opens with `Hello`, and gets `Welcome` or `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum HostToHost<'a> {
    /// Opens the link.
    #[n(0)]
    Hello {
        /// The near host's [`VERSION`](crate::wire::VERSION).
        #[n(0)]
        version: u16,
        /// The version of its program.
        #[n(1)]
        release: &'a str,
        /// What it calls itself.
        #[n(2)]
        name: &'a str,
        /// Tells its store from any other.
        #[n(3)]
        instance: u64,
    },
    /// The link is open.
    #[n(1)]
    Welcome {
        /// The version that both keep to.
        #[n(0)]
        version: u16,
        /// The version of the far host's program.
        #[n(1)]
        release: &'a str,
    },
    /// The link is refused, for this cause.
    #[n(2)]
    Rejected(#[n(0)] &'a str),
    /// Shows that its sender is there. It needs no answer.
    #[n(3)]
    Ping,
    /// For the broker, with what no rule depends on. That is a listed session's title, machine,
    /// agent and folder, as JSON; or the snippet of a withheld message; or nothing.
    #[n(4)]
    Tidings(#[b(0)] Tidings<'a>, #[n(1)] &'a str),
    /// The far host's own exchanges, as JSON, to be shown and no more.
    #[n(5)]
    Exchanges(#[n(0)] &'a str),
}

/// What one broker tells the other. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Tidings<'a> {
    /// The far host has this session.
    #[n(0)]
    Listed(#[n(0)] Card),
    /// It has this one no longer.
    #[n(1)]
    Unlisted(#[n(0)] SessionId),
    /// Every session has been listed and every inquiry made. Messages may follow.
    #[n(2)]
    RollCalled,
    /// A message, which gets a `Fate` for each turn that it takes.
    #[n(3)]
    Message(
        #[b(0)]
        #[serde(borrow)]
        Crossing<'a>,
    ),
    /// Asks for the `Fate` of a message that crossed before.
    #[n(4)]
    AfterMessage(#[n(0)] Mark),
    /// What has become of this message of yours.
    #[n(5)]
    Fate(#[n(0)] MessageId, #[n(1)] Fate),
    /// Asks for the `Outcome`, if there is one, of the exchange that this message opened.
    #[n(6)]
    AfterExchange(#[n(0)] Mark),
    /// What has become of the exchange that this message of yours opened.
    #[n(7)]
    Outcome(#[n(0)] MessageId, #[n(1)] Outcome),
    /// Asks for `Answered`, if this question of yours is no longer open.
    #[n(8)]
    AfterQuestion(#[n(0)] MessageId),
    /// The operator at the worker's end has answered this question.
    #[n(9)]
    Answered(#[n(0)] Mark),
}

/// A session, as far as the other host's rules need it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Card {
    /// Its id on its own host.
    #[n(0)]
    pub id: SessionId,
    /// Its automatic name.
    #[n(1)]
    pub name: Name,
    /// Its nickname.
    #[n(2)]
    pub nickname: Option<Name>,
    /// Its permission class.
    #[n(3)]
    pub class: Class,
    /// Its state.
    #[n(4)]
    pub state: State,
}

/// A message, by the ids of the host where it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Mark {
    /// Its sender, unless that is a script or the operator.
    #[n(0)]
    pub from: Option<SessionId>,
    /// Its id.
    #[n(1)]
    pub message: MessageId,
}

/// A message on its way from one host to the other.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub struct Crossing<'a> {
    /// Its id where it was written.
    #[n(0)]
    pub message: MessageId,
    /// Its sender. Anyone but a session arrives as a script: no host speaks for another's operator.
    #[n(1)]
    pub from: Option<Card>,
    /// Its recipient, by the id that it has where it arrives.
    #[n(2)]
    pub to: SessionId,
    /// What it is, and what it belongs to.
    #[n(3)]
    pub purpose: Purpose,
    /// Its text.
    #[n(4)]
    pub text: &'a str,
    /// The names of its files, which are fetched from the spool of the host where it was written.
    #[cbor(b(5), with = "list")]
    #[serde(borrow)]
    pub files: Files<'a>,
    /// Its [hops](crate::Envelope::hops).
    #[n(6)]
    pub hops: u32,
    /// Whether it is [urgent](crate::Envelope::urgent).
    #[n(7)]
    pub urgent: bool,
}

/// What a message is for. An exchange is named by the id of its opening at the asker's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Purpose {
    /// From `send_message`; `true` with `notify_when_idle`.
    #[n(0)]
    Message(#[n(0)] bool),
    /// It opens a request.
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
    /// This exchange is called off.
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

/// What has become of a message on the host of its recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Fate {
    /// It never came, or has failed and may come again.
    #[n(0)]
    Unknown,
    /// A check failed.
    #[n(1)]
    Refused(#[n(0)] Code),
    /// Its sender may send again after this long.
    #[n(2)]
    Braked(#[n(0)] Span),
    /// It waits for the operator there.
    #[n(3)]
    Held,
    /// That operator turned it down.
    #[n(4)]
    Denied,
    /// That operator did not decide in time.
    #[n(5)]
    Expired,
    /// Its recipient can read it.
    #[n(6)]
    Unread,
    /// Its recipient is not reading it.
    #[n(7)]
    Neglected(#[n(0)] Neglect),
    /// It was read; `true` while its sender is yet to hear that the reader is idle.
    #[n(8)]
    Read(#[n(0)] bool),
    /// Its exchange ended, or its recipient was archived, before it was read.
    #[n(9)]
    Withdrawn,
    /// It was read, and the reader is idle; `true` if it has ended.
    #[n(10)]
    Idle(#[n(0)] bool),
}

/// Why a message is not getting read: a [`Cause`](crate::Cause), less any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[expect(missing_docs, reason = "each is the cause of the same name")]
#[cbor(flat)]
pub enum Neglect {
    /// The other host's timeline has the cause.
    #[n(0)]
    Untold,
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

/// What has happened to an exchange at the worker's end, other than by a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
#[cbor(flat)]
pub enum Outcome {
    /// That host knows of no such exchange.
    #[n(0)]
    Unknown,
    /// Its worker is idle without having delivered, and was reminded.
    #[n(1)]
    Stalled,
    /// It was called off.
    #[n(2)]
    Cancelled,
    /// Its worker will not deliver.
    #[n(3)]
    Failed,
    /// Its worker has stopped short for this cause, or else is at work.
    #[n(4)]
    Halted(#[n(0)] Option<Halt>),
}

impl CallId {
    /// The call that this message of another host's is here, so that it is applied once.
    pub fn of_crossing(message: MessageId) -> Self {
        Self { link: message.0, number: 0 }
    }

    /// The reverse of [`of_crossing`](Self::of_crossing).
    pub fn crossing(self) -> MessageId {
        MessageId(self.link)
    }
}
