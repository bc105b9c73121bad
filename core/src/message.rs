//! A message, as far as rules care: everything but its text.

use crate::word::words;
use crate::{Digest, ExchangeId, Hold, Holds, MachineId, MessageId, SessionId, Time};

/// A sender or a recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    /// An agent.
    Session(SessionId),
    /// A process on this machine that is under no session.
    Script(MachineId),
    /// The person.
    Operator,
    /// The host itself.
    Recado,
}

impl Party {
    /// The session, if it is one.
    pub fn session(self) -> Option<SessionId> {
        match self {
            Self::Session(id) => Some(id),
            _ => None,
        }
    }

    /// Whether it may see the host's own affairs, such as its collector and what SSH has said. Their
    /// words are not screened, so no agent may, and they are no business of another machine's.
    pub fn sees_host(self) -> bool {
        matches!(self, Self::Operator | Self::Script(MachineId::LOCAL))
    }
}

impl From<SessionId> for Party {
    fn from(id: SessionId) -> Self {
        Self::Session(id)
    }
}

words! {
    /// What a message is.
    pub enum Kind {
        /// From `send_message`.
        Message = "message",
        /// Opens a request.
        Request = "request",
        /// Opens a delegation.
        Brief = "brief",
        /// A worker's question.
        Ask = "ask",
        /// The answer to one.
        Answer = "answer",
        /// A worker's progress.
        Report = "report",
        /// A worker's result.
        Deliver = "deliver",
        /// An asker's correction.
        Steer = "steer",
        /// An asker's verdict.
        Close = "close",
        /// The exchange is called off.
        Cancel = "cancel",
        /// From the host.
        Note = "note",
    }
}

impl Kind {
    /// Whether it opens an exchange.
    pub fn opens_exchange(self) -> bool {
        matches!(self, Self::Request | Self::Brief)
    }

    /// Whether it ends one.
    pub fn ends_exchange(self) -> bool {
        matches!(self, Self::Close | Self::Cancel)
    }

    /// Whether it is sent outside any open exchange, and so needs reach and the `send` setting.
    pub(crate) fn opens_contact(self) -> bool {
        self == Self::Message || self.opens_exchange()
    }

    /// Whether the recipient's `inbound` setting applies.
    pub(crate) fn is_inbound(self) -> bool {
        matches!(self, Self::Message | Self::Request)
    }

    /// Whether it is worth a notice or a resume.
    pub(crate) fn wakes(self) -> bool {
        !matches!(self, Self::Report | Self::Close)
    }

    /// Whether it invites an answer, and so can keep a loop going.
    pub(crate) fn takes_turn(self) -> bool {
        matches!(self, Self::Message | Self::Request | Self::Steer | Self::Ask)
    }

    /// Whether it asks for something that a finished exchange can no longer give.
    pub(crate) fn needs_open_exchange(self) -> bool {
        matches!(self, Self::Request | Self::Brief | Self::Steer | Self::Ask)
    }
}

words! {
    /// Where a message stands.
    pub enum Standing {
        /// Its texts are being screened.
        Screening = "screening",
        /// It is to be held, and its files are being taken.
        Spooling = "spooling",
        /// It waits for the operator.
        Held = "held",
        /// Its files are being copied to its recipient; for a stand-in, to the spool.
        Landing = "landing",
        /// It waits only for its sender's earlier messages, or for the link to another host.
        Ready = "ready",
        /// It has left for another host, which is yet to say what became of it.
        Crossing = "crossing",
        /// It waits for that host's operator.
        HeldThere = "held_there",
        /// Its recipient can read it.
        Unread = "unread",
        /// A result with it reached its recipient.
        Read = "read",
        /// Its exchange ended, or its recipient was archived, before it was read.
        Withdrawn = "withdrawn",
        /// Screening stopped it.
        Withheld = "withheld",
        /// The operator turned it down.
        Denied = "denied",
        /// It was held for too long, and its sender was told. The operator may still approve it.
        Expired = "expired",
        /// It failed on its way, or was no longer allowed when it arrived.
        Refused = "refused",
    }
}

impl Standing {
    /// Whether it is on its way to being relayed, with nobody to ask.
    pub fn in_transit(self) -> bool {
        matches!(self, Self::Screening | Self::Landing | Self::Ready | Self::Crossing)
    }

    /// Whether it has yet to be relayed, and only another host can stop it.
    pub fn is_abroad(self) -> bool {
        matches!(self, Self::Crossing | Self::HeldThere)
    }

    /// Whether its recipient can read it, has, or could have.
    pub(crate) fn was_relayed(self) -> bool {
        matches!(self, Self::Unread | Self::Read | Self::Withdrawn)
    }

    /// Whether it has yet to be relayed, and still may be.
    pub fn is_pending(self) -> bool {
        self.in_transit() || matches!(self, Self::Spooling | Self::Held | Self::HeldThere)
    }
}

/// A message without its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// Its id.
    pub id: MessageId,
    /// What it is.
    pub kind: Kind,
    /// Its sender.
    pub from: Party,
    /// Its recipient. Only a note goes to anyone but a session, and then only onto the timeline.
    pub to: Party,
    /// The machine that it came from; for the host's own, the recipient's.
    pub origin: MachineId,
    /// The exchange that it belongs to.
    pub exchange: Option<ExchangeId>,
    /// For an answer, its question.
    pub ask: Option<MessageId>,
    /// Stands for its text and files.
    pub digest: Digest,
    /// The bytes that it takes in a result.
    pub size: u32,
    /// Whether it has files.
    pub files: bool,
    /// Whether it has reserved room, and passes the brakes.
    pub reserved: bool,
    /// Whether its sender awaits a note when the recipient, having read it, goes idle.
    pub watched: bool,
    /// Whether its recipient is to hear of it within its turn.
    pub urgent: bool,
    /// How many messages have led to it with no person in between, itself included.
    pub hops: u32,

    /// Where it stands.
    pub standing: Standing,
    /// When it came to stand there; while it is unread, the time of its last notice.
    pub since: Time,
    /// Whether screening flagged it.
    pub flagged: bool,
    /// The reasons to hold it that were found when it was sent, and cannot be found again.
    pub findings: Holds,
    /// The first reason why it is or was held.
    pub hold: Option<Hold>,
    /// Whether the operator let it through.
    pub approved: bool,
    /// Notices given for it.
    pub notices: u8,
    /// Times that its recipient was resumed for it; to a stand-in, that it crossed again.
    pub resumes: u8,
    /// Whether its sender was told that it is not getting read.
    pub told: bool,
    /// Whether a cancellation has made it unread again after it was shown. That happens only once.
    pub returned: bool,
    /// Whether it was its recipient's host that withheld it, or let it expire.
    pub stopped_there: bool,
}

impl Envelope {
    /// A new message, yet to be screened.
    pub fn new(id: MessageId, kind: Kind, from: Party, to: Party, now: Time) -> Self {
        Self {
            id,
            kind,
            from,
            to,
            origin: MachineId::LOCAL,
            exchange: None,
            ask: None,
            digest: Digest::default(),
            size: 0,
            files: false,
            reserved: false,
            watched: false,
            urgent: from == Party::Operator
                || matches!(kind, Kind::Steer | Kind::Answer | Kind::Cancel),
            hops: 0,
            standing: Standing::Screening,
            since: now,
            flagged: false,
            findings: Holds::NONE,
            hold: None,
            approved: false,
            notices: 0,
            resumes: 0,
            told: false,
            returned: false,
            stopped_there: false,
        }
    }

    /// Whether it was withheld or has expired here, and the operator can still let it through.
    pub fn awaits_late_decision(&self) -> bool {
        matches!(self.standing, Standing::Withheld | Standing::Expired) && !self.stopped_there
    }

    /// Whether the operator of its recipient's host can still let it through.
    pub fn awaits_other_host(&self) -> bool {
        let is_stopped = matches!(self.standing, Standing::Refused | Standing::Expired);
        self.stopped_there && is_stopped && !self.kind.opens_exchange()
    }

    /// Whether the broker still has something to do about it.
    pub fn is_live(&self) -> bool {
        match self.standing {
            Standing::Unread => true,
            Standing::Read => self.watched,
            standing => standing.is_pending(),
        }
    }
}
