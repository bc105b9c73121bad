//! A message as the rules see it: everything but its text.

use super::{
    Digest, ExchangeId, Hold, HoldSet, MachineId, MessageId, SessionId, Time, string_enum,
};

/// A sender or a recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    /// An agent.
    Session(SessionId),
    /// A process on this machine that is under no session.
    Script(MachineId),
    /// The person who runs Recado.
    Operator,
    /// The host itself.
    Recado,
}

impl Party {
    /// The session's id, if the party is a session.
    pub fn session(self) -> Option<SessionId> {
        match self {
            Self::Session(id) => Some(id),
            _ => None,
        }
    }

    /// Whether the party may see the host's own status, such as its collector and SSH's output.
    /// Those texts are not screened, so no agent may, and they do not concern other machines.
    pub fn sees_host(self) -> bool {
        matches!(self, Self::Operator | Self::Script(MachineId::LOCAL))
    }
}

impl From<SessionId> for Party {
    fn from(id: SessionId) -> Self {
        Self::Session(id)
    }
}

string_enum! {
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
        /// The answer to a question.
        Answer = "answer",
        /// A worker's progress.
        Report = "report",
        /// A worker's result.
        Deliver = "deliver",
        /// An asker's correction.
        Steer = "steer",
        /// An asker's verdict.
        Close = "close",
        /// The cancellation of an exchange.
        Cancel = "cancel",
        /// From the host.
        Note = "note",
    }
}

impl Kind {
    /// Whether such a message opens an exchange.
    pub fn opens_exchange(self) -> bool {
        matches!(self, Self::Request | Self::Brief)
    }

    /// Whether such a message ends an exchange.
    pub fn ends_exchange(self) -> bool {
        matches!(self, Self::Close | Self::Cancel)
    }

    /// Whether such a message is sent outside any open exchange, and so needs reach and the `send`
    /// setting.
    pub(crate) fn opens_contact(self) -> bool {
        self == Self::Message || self.opens_exchange()
    }

    /// Whether the recipient's `inbound` setting applies.
    pub(crate) fn is_inbound(self) -> bool {
        matches!(self, Self::Message | Self::Request)
    }

    /// Whether such a message invites an answer, and so can keep a loop going.
    pub(crate) fn takes_turn(self) -> bool {
        matches!(self, Self::Message | Self::Request | Self::Steer | Self::Ask)
    }

    /// Whether such a message asks for something that a finished exchange can no longer give.
    pub(crate) fn needs_open_exchange(self) -> bool {
        matches!(self, Self::Request | Self::Brief | Self::Steer | Self::Ask)
    }
}

string_enum! {
    /// The state of a message. The strings are stored, so they never change.
    pub enum MessageState {
        /// The message's texts are being screened.
        Screening = "screening",
        /// The message is to be held, and its files are being copied to the host's spool.
        Spooling = "spooling",
        /// The message waits for the operator.
        Held = "held",
        /// The files are being copied to the recipient; for a proxy, to the spool.
        Copying = "landing",
        /// The message waits only for its sender's earlier messages, or for the link to a peer.
        Ready = "ready",
        /// The message was sent to a peer, which has yet to report its status.
        Forwarding = "crossing",
        /// The message waits for the peer's operator.
        HeldOnPeer = "held_there",
        /// The recipient can read the message.
        Unread = "unread",
        /// A result with the message reached the recipient.
        Read = "read",
        /// The exchange ended, or the recipient was archived, before the message was read.
        Withdrawn = "withdrawn",
        /// Screening stopped the message.
        Withheld = "withheld",
        /// The operator denied the message.
        Denied = "denied",
        /// The message was held for too long, and its sender was told. The operator may still
        /// approve it.
        Expired = "expired",
        /// The message failed in transit, or was no longer allowed when it arrived.
        Refused = "refused",
    }
}

impl MessageState {
    /// Whether the message is on its way to being relayed, without waiting for an operator.
    pub fn in_transit(self) -> bool {
        matches!(self, Self::Screening | Self::Copying | Self::Ready | Self::Forwarding)
    }

    /// Whether the message is pending on a peer, so that only the peer can stop it.
    pub fn is_on_peer(self) -> bool {
        matches!(self, Self::Forwarding | Self::HeldOnPeer)
    }

    /// Whether the recipient can read the message, has read it, or could have.
    pub(crate) fn was_relayed(self) -> bool {
        matches!(self, Self::Unread | Self::Read | Self::Withdrawn)
    }

    /// Whether the message has not been relayed, and still may be.
    pub fn is_pending(self) -> bool {
        self.in_transit() || matches!(self, Self::Spooling | Self::Held | Self::HeldOnPeer)
    }
}

/// A message without its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The message's id.
    pub id: MessageId,
    /// The kind of message.
    pub kind: Kind,
    /// The sender.
    pub from: Party,
    /// The recipient. Only a note can go to a party other than a session, and it then appears only
    /// on the timeline.
    pub to: Party,
    /// The machine that the message came from. For the host's own messages, this is the
    /// recipient's.
    pub origin: MachineId,
    /// The exchange that the message belongs to.
    pub exchange: Option<ExchangeId>,
    /// For an answer, its question.
    pub ask: Option<MessageId>,
    /// A hash of the text and the file paths, for detecting duplicates.
    pub digest: Digest,
    /// The bytes that the message takes in a result.
    pub size: u32,
    /// Whether the message has files.
    pub files: bool,
    /// Whether the message uses reserved capacity, and so skips the brakes.
    pub reserved: bool,
    /// Whether the sender is owed a note when the recipient goes idle after reading it.
    pub watched: bool,
    /// Whether the recipient should get a notice even in the middle of a turn.
    pub urgent: bool,
    /// Whether the message is a note that wakes nobody.
    pub quiet: bool,
    /// The length of the chain of messages that led to this one with no person in between,
    /// including this one.
    pub hops: u32,

    /// The message's state.
    pub state: MessageState,
    /// When the message entered its state. While it is unread, each notice moves this forward.
    pub since: Time,
    /// Whether screening flagged the message.
    pub flagged: bool,
    /// The reasons to hold the message that were found when it was sent, and cannot be recomputed.
    pub findings: HoldSet,
    /// The first reason why the message is or was held.
    pub hold: Option<Hold>,
    /// Whether the operator approved the message.
    pub approved: bool,
    /// The number of notices given for the message.
    pub notices: u8,
    /// How often the recipient was resumed for the message. For a proxy, how often it was forwarded
    /// again.
    pub resumes: u8,
    /// Whether the sender was told that the message is staying unread.
    pub told: bool,
    /// Whether a cancelled call has made the message unread again after it was shown. That happens
    /// only once.
    pub returned: bool,
    /// Whether it was the recipient's host that withheld the message, or let it expire.
    pub stopped_on_peer: bool,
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
            quiet: false,
            hops: 0,
            state: MessageState::Screening,
            since: now,
            flagged: false,
            findings: HoldSet::NONE,
            hold: None,
            approved: false,
            notices: 0,
            resumes: 0,
            told: false,
            returned: false,
            stopped_on_peer: false,
        }
    }

    /// Whether the message justifies a notice or a resume.
    pub(crate) fn wakes(&self) -> bool {
        !self.quiet && !matches!(self.kind, Kind::Report | Kind::Close)
    }

    /// Whether the message was withheld or expired on this host, so that the operator can still
    /// approve it.
    pub fn awaits_late_decision(&self) -> bool {
        matches!(self.state, MessageState::Withheld | MessageState::Expired)
            && !self.stopped_on_peer
    }

    /// Whether the operator of the recipient's host can still approve the message.
    pub fn awaits_peer_decision(&self) -> bool {
        let is_stopped = matches!(self.state, MessageState::Refused | MessageState::Expired);
        self.stopped_on_peer && is_stopped && !self.kind.opens_exchange()
    }

    /// Whether the message stays in the broker's tables, because something remains to be done about
    /// it.
    pub fn is_live(&self) -> bool {
        match self.state {
            MessageState::Unread => true,
            MessageState::Read => self.watched,
            state => state.is_pending(),
        }
    }
}
