//! Why an input was refused.

use minicbor::{Decode, Encode};
use serde::Deserialize;

use super::{
    ExchangeId, InvalidName, LandingId, LandingStatus, MachineId, MessageId, NoWorktree, SessionId,
    Span, Status, string_enum,
};

string_enum! {
    /// The error code of a refusal, as callers see it.
    #[derive(Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Code {
        /// The caller cannot be told apart from another session.
        #[n(0)]
        NoIdentity = "no_identity",
        /// No such session, exchange or question, as far as the caller may know.
        #[n(1)]
        NotFound = "not_found",
        /// More than one session, exchange or question matches.
        #[n(2)]
        Ambiguous = "ambiguous",
        /// An argument makes no sense.
        #[n(3)]
        Invalid = "invalid",
        /// The caller's machine may not reach the recipient's.
        #[n(4)]
        OutOfReach = "out_of_reach",
        /// The session is archived.
        #[n(5)]
        Archived = "archived",
        /// The exchange or session is not in a state for this.
        #[n(6)]
        WrongState = "wrong_state",
        /// There are too many of something.
        #[n(7)]
        Limit = "limit",
        /// Something is too long.
        #[n(8)]
        TooLarge = "too_large",
        /// Screening flagged the text.
        #[n(9)]
        Withheld = "withheld",
        /// The recipient, or the host, does not accept this from the caller.
        #[n(10)]
        Refused = "refused",
        /// A setting turns this off.
        #[n(11)]
        Disabled = "disabled",
        /// The same message was sent a moment ago.
        #[n(12)]
        Duplicate = "duplicate",
        /// The caller sends too fast.
        #[n(13)]
        RateLimited = "rate_limited",
        /// The recipient has too many unread messages.
        #[n(14)]
        InboxFull = "inbox_full",
        /// A disk is full.
        #[n(15)]
        NoSpace = "no_space",
        /// Nothing happened, and a retry may work.
        #[n(16)]
        Unavailable = "unavailable",
        /// The call was sent, but no answer came.
        #[n(17)]
        OutcomeUnknown = "outcome_unknown",
    }
}

/// Why an input changed nothing. The host renders it as a sentence with a next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The call needs a session, and the caller is not a session of its machine.
    NoIdentity,
    /// The caller's own session is archived.
    CallerArchived,

    /// This argument has no text.
    Empty(&'static str),
    /// This argument is longer than this many bytes, or for a title, characters.
    TooLong(&'static str, usize),
    /// These two arguments contradict each other.
    Incompatible(&'static str, &'static str),
    /// This argument, `model` or `effort`, has a value that could be read as a flag or as code.
    BadModel(&'static str),
    /// The agent's profile has no way to pass this argument on.
    NotTaken(&'static str),
    /// The delegation requires a worktree, and none can be made.
    NoWorktree(NoWorktree),
    /// This exchange is a request, so it has no branch.
    NotDelegation(ExchangeId),
    /// No unfinished landing has that id.
    UnknownLanding,
    /// This landing's status does not allow that.
    LandingState(LandingId, LandingStatus),
    /// This landing is moving its target, so it can be neither stopped nor replaced.
    Advancing(LandingId),
    /// The nickname is not a valid name.
    BadName(InvalidName),
    /// This session already has the nickname.
    NameTaken(SessionId),
    /// A session would be waiting for itself.
    SelfRequest,
    /// The call's id, which `send --key` chooses, was already used for this message, which has a
    /// different text.
    KeyUsed(MessageId),
    /// The call made this message earlier, and it was denied or has expired.
    TurnedDown(MessageId),

    /// The address matches no session.
    UnknownSession,
    /// The address matches several [candidates](crate::Broker::candidates).
    AmbiguousSession,
    /// The repeat of a group send cannot go on, and some of the group have the message already.
    PartlySent,
    /// No group has that name.
    UnknownGroup,
    /// The caller wrote to `:project`, and works in no known project.
    NoProject,
    /// A delegation cannot wait for this one, which has ended without landing.
    Unlanded(ExchangeId, Status),
    /// The id names no exchange of the caller's.
    UnknownExchange,
    /// The caller gave no id, and works in no exchange.
    NoExchange,
    /// The prefix, or the lack of an id, matches several of the caller's exchanges or questions.
    AmbiguousExchange,
    /// The id names no question to the caller.
    UnknownQuestion,
    /// No machine has that name.
    UnknownMachine,
    /// No profile has that name.
    UnknownAgent,
    /// No such message is held, withheld or expired, and no such prompt is open.
    NotHeld,

    /// This session's permission prompt can be answered only in its terminal.
    InTerminal(SessionId),
    /// This setting is off for the caller.
    Disabled(&'static str),
    /// The caller's machine may not reach the recipient's.
    OutOfReach,
    /// This session is archived.
    Archived(SessionId),
    /// This session is a proxy, and only its own host can do that.
    Remote(SessionId),
    /// The request came from this peer, which gave up on it when it was withheld or expired.
    GivenUp(MachineId),
    /// This machine is not connected, and has no `start` command.
    MachineOff(MachineId),
    /// The tool is for the other end of this exchange.
    WrongRole(ExchangeId),
    /// This exchange's status does not allow the call.
    WrongState(ExchangeId, Status),
    /// The exchange ended while the message was in transit.
    Withdrawn,
    /// The worker has yet to read a steer.
    SteerUnread,
    /// The question was answered, or has lapsed.
    QuestionClosed,
    /// The conversation is open in this session, so it cannot be resumed.
    Live(SessionId),
    /// This delegate never started, so it has no conversation to continue.
    NeverStarted(SessionId),
    /// There are too many of something.
    Limit(Limit),
    /// The store [is full](crate::World::is_full).
    StoreFull,

    /// This session's `inbound` is `refuse`.
    Refused(SessionId),
    /// The same text and files went to the same recipient a moment ago.
    Duplicate,
    /// The caller may send to that recipient again after this long.
    RateLimited(Span),
    /// This session has too many unread messages.
    InboxFull(SessionId),
    /// Screening flagged this message.
    Withheld(MessageId),
    /// Screening or copying this message failed. The world has the cause.
    Failed(MessageId, Code),
    /// The recipient's host refused the message, by its own rules.
    OnPeer(MachineId, Code),
    /// The message had been forwarded to this peer when its recipient's proxy was archived, so its
    /// status is unknown.
    Untracked(MachineId),
}

/// Which limit was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Sessions, on the host or for this machine's share.
    Sessions,
    /// Machines.
    Machines,
    /// Levels of delegation.
    Depth,
    /// The caller's open exchanges; the number is `max_exchanges`.
    OpenExchanges(u32),
    /// Recipients of one group send.
    Group,
    /// Live delegates; the number is `max_delegates`.
    Delegates(u32),
    /// Open questions in the exchange.
    Questions,
    /// The caller's blocked calls.
    Calls,
    /// The caller's messages that are being screened or copied.
    InTransit,
    /// Sessions that the caller has written to recently.
    Contacts,
    /// Notes that the caller has not read.
    Notes,
    /// Unfinished landings, on the host or for this machine's share.
    Landings,
    /// Messages or exchanges, on the host or for this machine's share.
    Capacity,
}

impl From<Limit> for Refusal {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl Refusal {
    /// The code that callers see.
    pub fn code(self) -> Code {
        use Refusal::*;
        match self {
            NoIdentity => Code::NoIdentity,
            UnknownSession | UnknownExchange | NoExchange | UnknownQuestion | UnknownMachine
            | UnknownAgent | NotHeld | UnknownLanding | UnknownGroup | NoProject => Code::NotFound,
            AmbiguousSession | AmbiguousExchange => Code::Ambiguous,
            Empty(_) | BadName(_) | NameTaken(_) | SelfRequest | KeyUsed(_) | WrongRole(_)
            | Incompatible(..) | BadModel(_) | NotTaken(_) | NoWorktree(_) | NotDelegation(_) => {
                Code::Invalid
            }
            OutOfReach => Code::OutOfReach,
            CallerArchived | Archived(_) => Code::Archived,
            WrongState(..) | Withdrawn | SteerUnread | QuestionClosed | Live(_)
            | NeverStarted(_) | GivenUp(_) | LandingState(..) | Advancing(_) | Unlanded(..)
            | InTerminal(_) => Code::WrongState,
            Limit(_) => Code::Limit,
            TooLong(..) => Code::TooLarge,
            Withheld(_) => Code::Withheld,
            Refused(_) | TurnedDown(_) | Remote(_) => Code::Refused,
            Disabled(_) => Code::Disabled,
            Duplicate => Code::Duplicate,
            RateLimited(_) => Code::RateLimited,
            InboxFull(_) => Code::InboxFull,
            StoreFull => Code::NoSpace,
            MachineOff(_) => Code::Unavailable,
            Untracked(_) | PartlySent => Code::OutcomeUnknown,
            Failed(_, code) | OnPeer(_, code) => code,
        }
    }
}

/// Returns `Ok` if the condition holds, and otherwise the refusal.
pub(crate) fn require(holds: bool, otherwise: impl Into<Refusal>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
