//! What the host tells a session of its own accord. The host words it.

use crate::{Envelope, Halt, Hold, MachineId, MessageId, Obstacle, Refusal, SessionId, Time};

/// The substance of a message from `recado`. The exchange that it is about is on its envelope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note<'a> {
    /// This message of yours, which was held or still being sent, has been relayed.
    Relayed(&'a Envelope),
    /// This message of yours, which was still being sent, is held.
    Held(&'a Envelope, Hold),
    /// This message of yours, which was queued or still being sent, is held on this host.
    HeldThere(&'a Envelope, MachineId),
    /// This message of yours will not be relayed. If it opened an exchange, that has failed.
    NotSent(&'a Envelope, Cause<'a>),
    /// This message of yours is not getting read.
    Unread(&'a Envelope, Cause<'a>),
    /// The recipient of this message of yours has read it, and is idle; or has ended.
    Idle {
        /// The message.
        message: &'a Envelope,
        /// Whether it has ended.
        ended: bool,
    },
    /// Your delegate, which was still being started, runs.
    Started(SessionId),
    /// The exchange with this worker has failed.
    Failed(SessionId, Cause<'a>),
    /// The exchange is cancelled, and not by its asker.
    Cancelled(Cause<'a>),
    /// You are idle, and this asker waits for your delivery.
    Reminder(SessionId),
    /// This worker is idle without having delivered, and was reminded.
    Stalled(SessionId),
    /// This worker has stopped short; if for a limit, perhaps only until this time.
    Halted(SessionId, Halt, Option<Time>),
    /// The limit that halted you is reset.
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
    /// The operator of this host answered this question in your place.
    AnsweredThere(MessageId, MachineId),
}

/// Why something did not go as its sender hoped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause<'a> {
    /// A check failed after the call was answered.
    Refused(Refusal),
    /// The operator said no.
    Operator,
    /// The operator did not decide in time.
    Expired,
    /// Newer held messages took its place.
    Displaced,
    /// The other session was archived.
    Archived,
    /// The asker's machine may no longer reach the worker's.
    ReachCut,
    /// The agent exited, in this way.
    Exited(&'a str),
    /// The agent or its machine could not be started, for this cause.
    NotStarted(&'a str),
    /// The agent waits for the operator to resume it with credentials that it had.
    NoCredentials,
    /// The agent was resumed again and again, and did not read.
    ResumedInVain,
    /// The agent's conversation is open in this other session.
    OpenElsewhere(SessionId),
    /// The agent was given every notice, and did not read.
    Ignored,
    /// The agent has been at work all the time.
    Busy,
    /// The agent has not finished starting.
    Starting,
    /// The agent has a dialog up.
    Dialog,
    /// Something stands in a notice's way.
    Obstacle(Obstacle),
    /// The agent has stopped short.
    Halted(Halt),
    /// The agent's machine is not connected.
    Unreachable,
    /// The link to the agent's host is down.
    LinkDown(MachineId),
    /// It happened on the agent's host, whose timeline has the cause.
    There(MachineId),
    /// The agent's host had it, and has it no longer.
    Forgotten(MachineId),
}
