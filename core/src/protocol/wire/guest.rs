//! The frames between a guest and the host.

use minicbor::{Decode, Encode};
use serde::Deserialize;

use super::{Answer, Request, TransferProgress};
use crate::model::limits::PROJECT_FILES;
use crate::model::{
    Access, CallId, MachineId, MessageId, Notice, OpenPrompt, Party, Presence, SessionId, Span,
};
use crate::protocol::transfer::Ticket;

/// Who is calling, as a guest has established it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Encode, Decode)]
pub enum Caller {
    /// A process under this session. The host accepts this only for a session of the guest's own
    /// machine.
    #[n(0)]
    Session(#[n(0)] SessionId),
    /// A process under no session.
    #[n(1)]
    Script,
    /// A person at a terminal. The host accepts this only from the local guest.
    #[n(2)]
    Operator,
}

impl Caller {
    /// The party that this caller is on `machine`. Only the local machine has an operator.
    pub fn on(self, machine: MachineId) -> Party {
        match self {
            Self::Session(id) => Party::Session(id),
            Self::Operator if machine == MachineId::LOCAL => Party::Operator,
            Self::Operator | Self::Script => Party::Script(machine),
        }
    }
}

impl From<Party> for Caller {
    fn from(party: Party) -> Self {
        match party {
            Party::Session(id) => Self::Session(id),
            Party::Script(_) => Self::Script,
            Party::Operator | Party::Recado => Self::Operator,
        }
    }
}

/// From a guest to the host. The first frame is `Hello` or `Files`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum GuestToHost<'a> {
    /// Opens the machine's link. It claims no identity: the listener says which machine this is.
    #[n(0)]
    Hello {
        /// The guest's [`VERSION`](super::VERSION).
        #[n(0)]
        version: u16,
        /// The version of the guest's program.
        #[n(1)]
        release: &'a str,
        /// The machine's inbox folder, as an absolute path.
        #[n(2)]
        inbox: &'a str,
    },
    /// The sync is complete: every session that the guest knows has been reported since `Hello`.
    /// The others are lost.
    #[n(1)]
    Synced,
    /// A report about one session.
    #[n(2)]
    Report(#[n(0)] SessionId, #[b(1)] Report<'a>),
    /// An agent that the operator opened by hand needs a session. It gets [`HostToGuest::Joined`].
    #[n(3)]
    Join {
        /// Drawn at random for that agent's process, and the same when the request is repeated.
        #[n(0)]
        token: u64,
        /// The name of the agent's profile, or of its program.
        #[n(1)]
        agent: &'a str,
        /// The agent's working folder.
        #[n(2)]
        folder: &'a str,
        /// The agent's conversation, if a hook has already reported it.
        #[n(3)]
        conversation: Option<&'a str>,
        /// The access that the agent's command line and settings give it, if the guest can read
        /// those.
        #[n(4)]
        access: Option<Access>,
    },
    /// A call, which gets one [`HostToGuest::Answer`].
    #[n(4)]
    Call {
        /// The caller.
        #[n(0)]
        caller: Caller,
        /// The call's [`CallId::link`].
        #[n(1)]
        link: u64,
        /// Whether the turn that made the call has since ended. The call then takes no messages.
        #[n(2)]
        orphaned: bool,
        /// The call.
        #[b(3)]
        request: Request<'a>,
    },
    /// Nobody waits for the answer to this call any more.
    #[n(5)]
    Abandon(#[n(0)] Caller, #[n(1)] CallId),
    /// This link has closed: nobody waits for its calls, and the messages that it did not confirm
    /// are unread.
    #[n(6)]
    Closed(#[n(0)] Caller, #[n(1)] u64),
    /// Answers a [`HostToGuest::Ping`].
    #[n(7)]
    Pong,
    /// Opens a [file connection](crate::transfer), not a link.
    #[n(8)]
    Files(#[n(0)] Ticket),
    /// An [`Order::Discard`] has been carried out.
    #[n(9)]
    Discarded(#[n(0)] MessageId),
    /// The response to the [`HostToGuest::Request`] with this id, as JSON.
    #[n(10)]
    Response(#[n(0)] u64, #[n(1)] &'a str),
    /// This delegate may have background processes on the machine. If it has been archived, the
    /// host repeats its [`Order::End`]. Sent after a sync.
    #[n(12)]
    Background(#[n(0)] SessionId),
}

/// A guest's report about a session. Every report is idempotent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Report<'a> {
    /// The session's folder is ready. Sent before the first `Alive` of a launch, and again in a
    /// sync.
    #[n(0)]
    Placed {
        /// The folder, as an absolute path.
        #[n(0)]
        folder: &'a str,
        /// The branch of the worktree that was made for the session.
        #[n(1)]
        branch: Option<&'a str>,
        /// Whether the folder that the worktree came from had uncommitted changes.
        #[n(2)]
        left_behind: bool,
        /// Whether `worktree_setup` was skipped, because an agent could have written it.
        #[n(3)]
        setup_skipped: bool,
        /// What the folder lacks, or why it is shared and no worktree.
        #[n(4)]
        warning: Option<&'a str>,
    },
    /// The session's process is running. Sent at its start, on every change, and in a sync.
    #[n(1)]
    Alive {
        /// The number of the [`Order::Launch`] that started the process; zero if the operator did.
        #[n(0)]
        launch: u32,
        /// The session's state.
        #[n(1)]
        presence: Presence,
    },
    /// The agent's hooks named the conversation to resume it in.
    #[n(2)]
    Conversation(#[n(0)] &'a str),
    /// The agent's hooks reported its permission mode, by the agent's own name for it.
    #[n(3)]
    Mode(#[n(0)] &'a str),
    /// The agent's turn ended, so nobody waits for its blocked calls.
    #[n(4)]
    TurnEnded,
    /// The agent was given this notice.
    #[n(5)]
    Noticed(#[n(0)] Notice),
    /// The session's process is gone. The guest repeats this in each sync until [`Order::Forget`].
    #[n(6)]
    Ended {
        /// As in `Alive`.
        #[n(0)]
        launch: u32,
        /// How the process ended.
        #[b(1)]
        #[serde(borrow)]
        ending: Ending<'a>,
    },
    /// The project settings files that cover the session's folder. Sent at its start, and whenever
    /// one changes.
    #[n(7)]
    Project(
        #[b(0)]
        #[serde(borrow)]
        [ProjectFile<'a>; PROJECT_FILES],
    ),
    /// The operator gave the agent a prompt.
    #[n(8)]
    Prompted,
    /// The model and the effort that the agent runs with, as far as they are known.
    #[n(9)]
    Model(#[n(0)] Option<&'a str>, #[n(1)] Option<&'a str>),
    /// The git folder that all worktrees of the session's repository share, or else the session's own
    /// folder. Sent with `Placed`.
    #[n(10)]
    Repository(#[n(0)] &'a str),
    /// The agent asks for permission. Sent again if that stops being answerable, and in a sync.
    #[n(11)]
    PromptOpened(
        #[b(0)]
        #[serde(borrow)]
        OpenPrompt<'a>,
    ),
    /// The permission prompt with this token is over.
    #[n(12)]
    PromptClosed(#[n(0)] u64),
    /// How the agent's last turn ended. Sent again once the operator has seen it, and in a sync.
    #[n(13)]
    LastTurn {
        /// Tells this turn from the session's others.
        #[n(0)]
        token: u64,
        /// How long ago it ended.
        #[n(1)]
        ago: Span,
        /// Whether the operator has looked at the agent's terminal since.
        #[n(2)]
        seen: bool,
        /// The end of the agent's last reply. Only the operator is shown it.
        #[n(3)]
        words: &'a str,
    },
    /// The tokens of the current conversation, and the model of its last reply, from the agent's
    /// own records.
    #[n(14)]
    Usage(#[n(0)] u64, #[n(1)] Option<&'a str>),
}

/// How a session's process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Ending<'a> {
    /// The process was seen to exit. The text says how, and may be empty.
    #[n(0)]
    Exited(#[n(0)] &'a str),
    /// The process vanished with its tmux server or its machine.
    #[n(1)]
    Lost,
    /// The process could not be started, for this reason.
    #[n(2)]
    NotStarted(#[n(0)] &'a str),
    /// The process was not started, because the guest lacks credentials that it had before. The
    /// text says which.
    #[n(3)]
    NoCredentials(#[n(0)] &'a str),
}

/// A project settings file, as a guest found it. The host parses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum ProjectFile<'a> {
    /// There is no such file.
    #[n(0)]
    Absent,
    /// The file's bytes.
    #[n(1)]
    Present(#[cbor(b(0), with = "minicbor::bytes")] &'a [u8]),
    /// The file exists, but cannot be read, for this reason.
    #[n(2)]
    Unreadable(#[n(0)] &'a str),
}

/// From the host to a guest. The first frame is `Welcome` or `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum HostToGuest<'a> {
    /// The link is open. `Settings` follows, and the guest then begins its sync.
    #[n(0)]
    Welcome {
        /// The protocol version that both will use.
        #[n(0)]
        version: u16,
    },
    /// The link is refused, for this reason.
    #[n(1)]
    Rejected(#[n(0)] &'a str),
    /// The agent profiles and other settings that a guest needs, as JSON; again on every change.
    #[n(2)]
    Settings(#[n(0)] &'a str),
    /// An order about one session.
    #[n(3)]
    Order(#[n(0)] SessionId, #[b(1)] Order<'a>),
    /// The session for the [`GuestToHost::Join`] with this token, or why there is none.
    #[n(4)]
    Joined(#[n(0)] u64, #[b(1)] Result<SessionId, &'a str>),
    /// The answer to a call.
    #[n(5)]
    Answer(#[n(0)] Caller, #[n(1)] CallId, #[b(2)] Answer<'a>),
    /// Asks for a [`GuestToHost::Pong`].
    #[n(6)]
    Ping,
    /// Asks for a [file connection](crate::transfer) that presents this ticket.
    #[n(7)]
    Files(#[n(0)] Ticket),
    /// The progress of a call's file transfer.
    #[n(8)]
    TransferProgress(#[n(0)] Caller, #[n(1)] CallId, #[n(2)] TransferProgress),
    /// A request with an id, as JSON. It gets one [`GuestToHost::Response`] with that id. The kinds
    /// of request are defined outside core, so a new kind needs no new version of the protocol.
    #[n(9)]
    Request(#[n(0)] u64, #[n(1)] &'a str),
    /// The names of the sessions that need the operator, separated by spaces, for the status line.
    /// Sent on every link, and on every change.
    #[n(10)]
    Needs(#[n(0)] &'a str),
}

/// What the host wants done about a session. Every order is idempotent, and is repeated after a
/// reconnect if it still applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Order<'a> {
    /// Start or resume the agent, unless it is running or this launch was already tried.
    #[n(0)]
    Launch {
        /// The launch's sequence number in its session, from one.
        #[n(0)]
        number: u32,
        /// The notice that the plan's prompt gives. If the profile has no place for a prompt, the
        /// notice stays owed.
        #[n(1)]
        notice: Option<Notice>,
        /// What to start, and where, as JSON.
        #[n(2)]
        plan: &'a str,
    },
    /// The notice that the session is owed from now on, if any. Give it as soon as that is safe.
    #[n(1)]
    Notice(#[n(0)] Option<Notice>),
    /// The session is archived: end its agent, unless the operator opened that by hand. A
    /// delegate's background processes end too, even if its agent has already exited.
    #[n(2)]
    End,
    /// Forget the session: the host has recorded its ending, or does not know it.
    #[n(3)]
    Forget,
    /// The session's process has resumed the conversation of this other session, and now is that
    /// session.
    #[n(4)]
    Become(#[n(0)] SessionId),
    /// Remove this message's files from the inbox folder, unless they were changed or are in use.
    #[n(5)]
    Discard(#[n(0)] MessageId),
    /// The operator wants the session resumed in a new process: end this one, and report it as
    /// lost.
    #[n(6)]
    Suspend,
}
