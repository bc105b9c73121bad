//! The stored record of a delegation or a request.

use heapless::Vec;

use super::limits::{AFTER, QUESTIONS};
use super::{ExchangeId, Halt, MessageId, SessionId, Time, string_enum};

string_enum! {
    /// The state of an exchange.
    pub enum Status {
        /// The opening message is being screened or copied. Callers see this as `starting`.
        Sending = "sending",
        /// The opening message waits for the operator.
        Held = "held",
        /// The delegate starts once the delegations that it comes after have landed.
        Waiting = "waiting",
        /// The worker has yet to read the opening message.
        Starting = "starting",
        /// The worker owes a delivery.
        Working = "working",
        /// The worker has a question open.
        Asking = "asking",
        /// The asker has a delivery to accept or reject.
        Delivered = "delivered",
        /// The asker accepted the delivery.
        Accepted = "accepted",
        /// The asker rejected the delivery.
        Rejected = "rejected",
        /// The asker read the reply to its request, and never closed it.
        Lapsed = "lapsed",
        /// The exchange was cancelled.
        Cancelled = "cancelled",
        /// The worker will not deliver.
        Failed = "failed",
    }
}

impl Status {
    /// Whether the exchange is over.
    pub fn is_final(self) -> bool {
        self > Self::Delivered
    }

    /// Whether the worker cannot know of the exchange yet.
    pub fn is_unseen(self) -> bool {
        self < Self::Starting
    }

    pub(crate) fn owes_delivery(self) -> bool {
        self < Self::Delivered
    }
}

/// What has been done about a worker that is idle without having delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Nothing.
    None,
    /// The worker was reminded at this time.
    Reminded(Time),
    /// The asker has been told.
    Reported,
}

/// A question that awaits its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    /// The message that asked it.
    pub id: MessageId,
    /// When that message was relayed.
    pub asked: Time,
}

/// The delegations that one comes after.
pub type After = Vec<ExchangeId, AFTER, u8>;

/// Whether an accepted delegation's work has reached its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkState {
    /// It has landed or was merged, or there was nothing to land.
    Merged,
    /// It has commits that may still land.
    Unmerged,
    /// The operator has denied its landing, or discarded its branch.
    Dropped,
}

/// A delegation or a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The exchange's id.
    pub id: ExchangeId,
    /// Whether this is a request to an existing session, and not a delegation to a new one.
    pub request: bool,
    /// The session that wants the work.
    pub asker: SessionId,
    /// The session that does the work.
    pub worker: SessionId,
    /// The message that opened the exchange.
    pub opening: MessageId,
    /// The status, ignoring open questions. This is never `Asking`.
    pub phase: Status,
    /// When the phase last changed, or a question was last answered.
    pub since: Time,
    /// The open questions, oldest first.
    pub questions: Vec<Question, QUESTIONS, u8>,
    /// When the asker read the current delivery.
    pub reply_read: Option<Time>,
    /// What has been done about an idle worker in the current phase.
    pub stall: Stall,
    /// Why the worker has halted, as the asker was last told.
    pub halt: Option<Halt>,
    /// Whether the worker's last delivery was withheld.
    pub withheld: bool,
    /// Whether the asker is owed a note when its delegate starts.
    pub announce: bool,
    /// The delegations that had to land before this one could start.
    pub after: After,
}

impl Exchange {
    /// An exchange whose worker has yet to read the opening.
    pub fn new(
        id: ExchangeId,
        request: bool,
        asker: SessionId,
        worker: SessionId,
        opening: MessageId,
        now: Time,
    ) -> Self {
        Self {
            id,
            request,
            asker,
            worker,
            opening,
            phase: Status::Starting,
            since: now,
            questions: Vec::new(),
            reply_read: None,
            stall: Stall::None,
            halt: None,
            withheld: false,
            announce: false,
            after: After::new(),
        }
    }

    /// The status that callers see.
    pub fn status(&self) -> Status {
        match self.phase {
            Status::Sending => Status::Starting,
            _ if !self.questions.is_empty() => Status::Asking,
            phase => phase,
        }
    }

    /// Whether `session` may know that the exchange exists.
    pub fn is_known_to(&self, session: SessionId) -> bool {
        session == self.asker || (session == self.worker && !self.phase.is_unseen())
    }

    /// Whether the asker is told the branch and state of the worker's repository. A delegate works
    /// there on the asker's behalf, but the repository of a session that only answers a request is
    /// private.
    pub fn shows_checkout(&self) -> bool {
        !self.request
    }

    /// Whether this delegation comes after others, and has not started yet.
    pub(crate) fn is_deferred(&self) -> bool {
        !self.after.is_empty() && self.phase.is_unseen()
    }

    /// Whether the worker can know of the exchange, and owes a delivery.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.phase, Status::Starting | Status::Working)
    }

    pub(crate) fn has_question(&self, id: MessageId) -> bool {
        self.questions.iter().any(|question| question.id == id)
    }
}
