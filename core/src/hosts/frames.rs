//! The frames between two hosts, framed and versioned as in [`wire`](crate::wire).
//!
//! Each host has its own ids. A frame names a message by the id that it has where it was written,
//! and an exchange by its opening, so neither end stores a table of the other's.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

use serde::{Deserialize, Serialize};

use crate::{
    CallId, Class, Code, Files, Kind, MessageId, Name, Obstacle, SessionId, Span, State, Verdict,
};

/// From one host to the other. The near one opens with `Hello`, and gets `Welcome` or `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostToHost<'a> {
    /// Opens the link.
    Hello {
        /// The near host's [`VERSION`](crate::wire::VERSION).
        version: u16,
        /// The version of its program.
        release: &'a str,
        /// What it calls itself.
        name: &'a str,
        /// Tells its store from any other.
        instance: u64,
    },
    /// The link is open.
    Welcome {
        /// The version that both keep to.
        version: u16,
        /// The version of the far host's program.
        release: &'a str,
    },
    /// The link is refused, for this cause.
    Rejected(&'a str),
    /// Shows that its sender is there. It needs no answer.
    Ping,
    /// For the broker, with what no rule depends on. That is a listed session's title, machine,
    /// agent and folder, as JSON; or the snippet of a withheld message; or nothing.
    Tidings(#[serde(borrow)] Tidings<'a>, &'a str),
    /// The far host's own exchanges, as JSON, to be shown and no more.
    Exchanges(&'a str),
}

/// What one broker tells the other. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tidings<'a> {
    /// The far host has this session.
    Listed(Card),
    /// It has this one no longer.
    Unlisted(SessionId),
    /// Every session has been listed and every inquiry made. Messages may follow.
    RollCalled,
    /// A message, which gets a `Fate` for each turn that it takes.
    Message(#[serde(borrow)] Crossing<'a>),
    /// Asks for the `Fate` of a message that crossed before.
    AfterMessage(Mark),
    /// What has become of this message of yours.
    Fate(MessageId, Fate),
    /// Asks for the `Outcome`, if there is one, of the exchange that this message opened.
    AfterExchange(Mark),
    /// What has become of the exchange that this message of yours opened.
    Outcome(MessageId, Outcome),
    /// Asks for `Answered`, if this question of yours is no longer open.
    AfterQuestion(MessageId),
    /// The operator at the worker's end has answered this question.
    Answered(Mark),
}

/// A session, as far as the other host's rules need it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Card {
    /// Its id on its own host.
    pub id: SessionId,
    /// Its automatic name.
    pub name: Name,
    /// Its nickname.
    pub nickname: Option<Name>,
    /// Its permission class.
    pub class: Class,
    /// Its state.
    pub state: State,
}

/// A message, by the ids of the host where it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// Its sender, unless that is a script or the operator.
    pub from: Option<SessionId>,
    /// Its id.
    pub message: MessageId,
}

/// A message on its way from one host to the other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crossing<'a> {
    /// Its id where it was written.
    pub message: MessageId,
    /// Its sender. Anyone but a session arrives as a script: no host speaks for another's operator.
    pub from: Option<Card>,
    /// Its recipient, by the id that it has where it arrives.
    pub to: SessionId,
    /// What it is, and what it belongs to.
    pub purpose: Purpose,
    /// Its text.
    pub text: &'a str,
    /// The names of its files, which are fetched from the spool of the host where it was written.
    #[serde(borrow)]
    pub files: Files<'a>,
}

/// What a message is for. An exchange is named by the id of its opening at the asker's end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// From `send_message`; `true` with `notify_when_idle`.
    Message(bool),
    /// It opens a request.
    Request,
    /// A question in this exchange.
    Ask(MessageId),
    /// A report in this exchange.
    Report(MessageId),
    /// A delivery in this exchange.
    Deliver(MessageId),
    /// The answer to this question, by its id at the worker's end.
    Answer(MessageId),
    /// A correction in this exchange.
    Steer(MessageId),
    /// The verdict on this exchange.
    Close(MessageId, Verdict),
    /// This exchange is called off.
    Cancel(MessageId),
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// It never came, or has failed and may come again.
    Unknown,
    /// A check failed.
    Refused(Code),
    /// Its sender may send again after this long.
    Braked(Span),
    /// It waits for the operator there.
    Held,
    /// That operator turned it down.
    Denied,
    /// That operator did not decide in time.
    Expired,
    /// Its recipient can read it.
    Unread,
    /// Its recipient is not reading it.
    Neglected(Neglect),
    /// It was read; `true` while its sender is yet to hear that the reader is idle.
    Read(bool),
    /// Its exchange ended, or its recipient was archived, before it was read.
    Withdrawn,
    /// It was read, and the reader is idle; `true` if it has ended.
    Idle(bool),
}

/// Why a message is not getting read: a [`Cause`](crate::Cause), less any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the cause of the same name")]
pub enum Neglect {
    /// The other host's timeline has the cause.
    Untold,
    Ignored,
    Busy,
    Starting,
    Dialog,
    Obstacle(Obstacle),
    Unreachable,
    ResumedInVain,
}

/// What has happened to an exchange at the worker's end, other than by a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// That host knows of no such exchange.
    Unknown,
    /// Its worker is idle without having delivered, and was reminded.
    Stalled,
    /// It was called off.
    Cancelled,
    /// Its worker will not deliver.
    Failed,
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
