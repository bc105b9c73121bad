//! Notes: what the host tells a session on its own initiative. The host renders the text.

use super::{
    Envelope, ExchangeId, Halt, Hold, Landing, MachineId, MessageId, Obstacle, Refusal, SessionId,
    Status, Time, Verdict,
};

/// The content of a message from `recado`. "You" is its recipient, and its envelope names any
/// exchange that it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note<'a> {
    /// This message of yours, which was held or still being sent, has been relayed.
    Relayed(&'a Envelope),
    /// This message of yours, which was still being sent, is held.
    Held(&'a Envelope, Hold),
    /// This message of yours, which was queued or still being sent, is held on this peer.
    HeldOnPeer(&'a Envelope, MachineId),
    /// This message of yours will not be relayed. If it opened an exchange, that has failed.
    NotSent(&'a Envelope, Cause<'a>),
    /// This message of yours is staying unread.
    Unread(&'a Envelope, Cause<'a>),
    /// The recipient of this message of yours has read it, and has since gone idle or ended.
    Idle {
        /// The message.
        message: &'a Envelope,
        /// Whether the recipient has ended.
        ended: bool,
    },
    /// Your delegate, which was still being started, is running.
    Started(SessionId),
    /// The exchange with this worker has failed.
    Failed(SessionId, Cause<'a>),
    /// The exchange is cancelled, and not by its asker.
    Cancelled(Cause<'a>),
    /// The operator has given this verdict on the delivery, in your place.
    Closed(Verdict),
    /// You are idle, and this asker waits for your delivery.
    Reminder(SessionId),
    /// This worker is idle without having delivered, and was reminded.
    Stalled(SessionId),
    /// This worker has halted. For a usage limit, the time is when that resets, if known.
    Halted(SessionId, Halt, Option<Time>),
    /// The usage limit that halted you has reset.
    Reset,
    /// Your process was lost and is resumed, and this asker still waits for your delivery.
    Resumed(SessionId),
    /// The operator answered a question in your place.
    Answered {
        /// The question.
        ask: MessageId,
        /// The operator's answer.
        answer: MessageId,
    },
    /// The operator of this peer answered this question in your place.
    AnsweredOnPeer(MessageId, MachineId),
    /// The operator has sent this steer to your worker.
    Steered(&'a Envelope),
    /// This landing, which you asked for or whose author works for you, has ended or is blocked.
    /// If it went back to its author, this says how that went.
    Landing(&'a Landing, Option<Return>),
    /// This landing of your commit has a conflict or a failed check, which is yours to mend.
    Returned(&'a Landing, Return),
    /// The changes of two delegates would conflict.
    ComingConflict {
        /// One of the two, or `None` if that is you.
        one: Option<SessionId>,
        /// The other.
        other: SessionId,
        /// The files, as a list for a person to read.
        files: &'a str,
    },
}

/// How work went back to its author.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Return {
    /// The author's delegation is open, and it owes another delivery.
    InDelegation,
    /// The author has no asker, so it asks for the next landing itself.
    Alone,
    /// The author is archived, and could not be brought back for this reason.
    Impossible(Refusal),
}

/// Why a message or an exchange did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause<'a> {
    /// A check failed after the call was answered.
    Refused(Refusal),
    /// The operator denied or cancelled it.
    Operator,
    /// The operator did not decide in time.
    Expired,
    /// Newer held messages took its place.
    Displaced,
    /// The other session was archived.
    Archived,
    /// This delegation, which it was to come after, has this status and will not land.
    Unlanded(ExchangeId, Status),
    /// While the delegation waited, its asker was left with less access than the delegate would have.
    AccessLowered,
    /// The asker's machine may no longer reach the worker's.
    ReachCut,
    /// The agent exited, in this way.
    Exited(&'a str),
    /// The agent or its machine could not be started, for this cause.
    NotStarted(&'a str),
    /// The agent lacks credentials that it had before, so only the operator can resume it.
    NoCredentials,
    /// The agent was resumed the maximum number of times, and did not read.
    ResumedInVain,
    /// The agent's conversation is open in this other session.
    OpenElsewhere(SessionId),
    /// The agent was given every notice, and did not read.
    Ignored,
    /// The agent has been busy the whole time.
    Busy,
    /// The agent has not finished starting.
    Starting,
    /// The agent is showing a dialog.
    Dialog,
    /// Something prevents a notice.
    Obstacle(Obstacle),
    /// The agent has halted.
    Halted(Halt),
    /// The agent's machine is not connected.
    Unreachable,
    /// The link to the agent's host is down.
    LinkDown(MachineId),
    /// The cause is on this peer, whose timeline has the details.
    OnPeer(MachineId),
    /// This peer once had the message or exchange, and has lost it.
    Forgotten(MachineId),
}
