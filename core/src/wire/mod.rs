//! The frames between a shim, its guest and the host.
//!
//! A frame is a four-byte little-endian length, at most [`FRAME_BYTES`](crate::limits::FRAME_BYTES), and that many bytes of
//! CBOR, written by [minicbor]. Text is borrowed from the frame.
//!
//! Variants and fields are numbered, as in Protocol Buffers, and a number is never used again. Any
//! struct or variant can gain a field that is an `Option` or has `#[cbor(default)]`: an older reader
//! skips it. A new variant needs a new [`VERSION`], and so does a field that must not be skipped.
//! Each side opens with its newest version, and both then keep to the lower of the two.
//!
//! What only a guest on an operating system needs (profiles, launch plans) travels as JSON inside a
//! frame, where it can gain fields. So do tool results: the host words them, and an old shim in a
//! machine image passes on a new host's fields.
//!
//! The types that reach the broker also derive `Deserialize`, by which the fuzzers make values of them.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

mod codec;

use heapless::Vec;
use minicbor::{Decode, Encode};
use serde::Deserialize;

pub use self::codec::{
    Decodable, Encodable, Error, PREFIX_BYTES, body_length, decode, encode, size,
};
use crate::limits::PROJECT_FILES;
use crate::list;
use crate::parcel::Ticket;
use crate::{
    Access, Batch, Call, CallId, Class, MachineId, MessageId, Notice, Party, Presence, SessionId,
    Span,
};

/// The newest version of the protocol that this build speaks.
pub const VERSION: u16 = 2;
/// The oldest version that it still speaks.
pub const OLDEST_VERSION: u16 = 2;

/// From a shim, a hook or a command to its guest. The first frame is `Hello` or `Hook`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum ShimToGuest<'a> {
    /// Opens a link. It claims no identity: the guest asks the kernel who is calling.
    #[n(0)]
    Hello {
        /// The caller's [`VERSION`].
        #[n(0)]
        version: u16,
        /// What kind of program it is.
        #[n(1)]
        role: Role,
        /// The [`CallId::link`] of its calls, the same after every reconnect.
        #[n(2)]
        link: u64,
    },
    /// A call, which gets one [`GuestToShim::Answer`].
    #[n(1)]
    Call(#[b(0)] Request<'a>),
    /// Nobody waits for the answer to the call with this number any more.
    #[n(2)]
    Abandon(#[n(0)] u32),
    /// An agent's hook ran. It gets one [`GuestToShim::HookDone`].
    #[n(3)]
    Hook {
        /// The caller's [`VERSION`].
        #[n(0)]
        version: u16,
        /// `idle`, `busy`, `dialog`, or an event that the agent's profile names.
        #[n(1)]
        event: &'a str,
        /// The class that the hook's command line gave.
        #[n(2)]
        class: Option<Class>,
        /// What the agent told the hook, as JSON; may be empty.
        #[n(3)]
        payload: &'a str,
    },
}

/// What kind of program opens a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Role {
    /// An agent's MCP server. Under no known session, it registers a new one.
    #[n(0)]
    Shim,
    /// `send` or `status`. Under no known session it is a script, or at a terminal the operator.
    #[n(1)]
    Command {
        /// Whether it has a terminal. The guest believes this only where the kernel agrees.
        #[n(0)]
        terminal: bool,
    },
}

/// A call, with what the host needs to apply it once.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Request<'a> {
    /// Its [`CallId::number`].
    #[n(0)]
    pub number: u32,
    /// Whether it may have been sent before.
    #[n(1)]
    pub again: bool,
    /// How long the caller has waited so far, which counts against the call's timeout.
    #[n(2)]
    pub waited: Span,
    /// The call itself.
    #[b(3)]
    pub call: Call<'a>,
}

/// From a guest to a shim, a hook or a command.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum GuestToShim<'a> {
    /// The link is open, and the host is there. The guest closes it when the host is lost.
    #[n(0)]
    Welcome {
        /// The version that both keep to.
        #[n(0)]
        version: u16,
    },
    /// The link is refused, and trying again at once would not help.
    #[n(1)]
    Rejected {
        /// The word of a [`Code`](crate::Code).
        #[n(0)]
        code: &'a str,
        /// The cause, and what to do.
        #[n(1)]
        message: &'a str,
    },
    /// The answer to the call with this number.
    #[n(2)]
    Answer(#[n(0)] u32, #[b(1)] Answer<'a>),
    /// The hook is dealt with, and is to print this for its agent; mostly nothing.
    #[n(3)]
    HookDone(#[n(0)] &'a str),
    /// The files of the call with this number are getting on.
    #[n(4)]
    Headway(#[n(0)] u32, #[n(1)] Headway),
    /// The guest has no host just now. Only a [`Role::Command`] is told so, and `Welcome` may follow.
    #[n(5)]
    NoHost,
}

/// How far a copy has come, in bytes. Both are zero while its files are still being counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Headway {
    /// What has been copied.
    #[n(0)]
    pub done: u64,
    /// What there is to copy.
    #[n(1)]
    pub total: u64,
}

/// The result of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Answer<'a> {
    /// One compact JSON object, ready for the agent.
    #[n(0)]
    pub json: &'a str,
    /// Whether it is a refusal.
    #[n(1)]
    pub refused: bool,
    /// Its unread messages. They stay unread until the shim sends [`Call::Read`] with them.
    #[cbor(n(2), with = "list")]
    pub unread: Batch,
    /// Texts that were cut to fit. The shim writes these before it hands `json` on.
    #[cbor(b(3), with = "list")]
    pub overflow: Vec<Overflow<'a>, 2>,
}

/// The whole of a text that a result holds only the beginning of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Overflow<'a> {
    /// The file that the result names, in the machine's inbox folder.
    #[n(0)]
    pub path: &'a str,
    /// What belongs in it.
    #[n(1)]
    pub text: &'a str,
}

/// Who is calling, as a guest has established it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Encode, Decode)]
pub enum Caller {
    /// A process under this session. The host believes it only of the guest's own machine.
    #[n(0)]
    Session(#[n(0)] SessionId),
    /// A process under no session.
    #[n(1)]
    Script,
    /// A person at a terminal. The host believes it only of the local guest.
    #[n(2)]
    Operator,
}

impl Caller {
    /// Who that is, on `machine`. Only the local machine has a person.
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
        /// The guest's [`VERSION`].
        #[n(0)]
        version: u16,
        /// The version of the guest's program.
        #[n(1)]
        release: &'a str,
        /// The machine's inbox folder, as an absolute path.
        #[n(2)]
        inbox: &'a str,
    },
    /// Every session that the guest knows has been reported since `Hello`. The others are lost.
    #[n(1)]
    RollCalled,
    /// News of one session.
    #[n(2)]
    Report(#[n(0)] SessionId, #[b(1)] Report<'a>),
    /// An agent that the operator opened by hand wants a session. It gets [`HostToGuest::Joined`].
    #[n(3)]
    Join {
        /// Drawn at random for that agent's process, and the same when the request is repeated.
        #[n(0)]
        token: u64,
        /// The name of its profile, or of its program.
        #[n(1)]
        agent: &'a str,
        /// Its working folder.
        #[n(2)]
        folder: &'a str,
        /// Its conversation, if a hook has told already.
        #[n(3)]
        conversation: Option<&'a str>,
        /// The access that its command line and settings give it, if the guest can read those.
        #[n(4)]
        access: Option<Access>,
    },
    /// A call, which gets one [`HostToGuest::Answer`].
    #[n(4)]
    Call {
        /// Who makes it.
        #[n(0)]
        caller: Caller,
        /// Its [`CallId::link`].
        #[n(1)]
        link: u64,
        /// Whether the turn that made it has ended since. It then takes no messages.
        #[n(2)]
        orphaned: bool,
        /// The call.
        #[b(3)]
        request: Request<'a>,
    },
    /// Nobody waits for the answer to this call any more.
    #[n(5)]
    Abandon(#[n(0)] Caller, #[n(1)] CallId),
    /// This link has closed: nobody waits for its calls, and what it did not confirm is unread.
    #[n(6)]
    Closed(#[n(0)] Caller, #[n(1)] u64),
    /// Answers a [`HostToGuest::Ping`].
    #[n(7)]
    Pong,
    /// Opens a [file connection](crate::parcel), not a link.
    #[n(8)]
    Files(#[n(0)] Ticket),
    /// An [`Order::Discard`] is carried out.
    #[n(9)]
    Discarded(#[n(0)] MessageId),
    /// What became of each folder in the [`HostToGuest::Sweep`] with this token, as JSON.
    #[n(10)]
    Swept(#[n(0)] u64, #[n(1)] &'a str),
    /// For the [`HostToGuest::Glance`] with this token: the pane's text with its styles, as tmux
    /// prints it, or why there is none.
    #[n(11)]
    Glanced(#[n(0)] u64, #[b(1)] Result<&'a str, &'a str>),
    /// This delegate may have background processes here. If it has been archived, the host repeats
    /// its [`Order::End`]. Sent after a roll call.
    #[n(12)]
    Background(#[n(0)] SessionId),
}

/// News of a session, from its guest. Each is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Report<'a> {
    /// Its folder is ready. Sent before the first `Alive` of a launch, and again in a roll call.
    #[n(0)]
    Placed {
        /// The folder, as an absolute path.
        #[n(0)]
        folder: &'a str,
        /// The branch of the worktree that was made for it.
        #[n(1)]
        branch: Option<&'a str>,
        /// Whether the folder that the worktree came from had uncommitted changes.
        #[n(2)]
        left_behind: bool,
        /// Whether `worktree_setup` was not run there, since an agent could have written it.
        #[n(3)]
        setup_skipped: bool,
    },
    /// Its process runs. Sent at its start, on every change, and in a roll call.
    #[n(1)]
    Alive {
        /// The number of the [`Order::Launch`] that started it; zero if the operator did.
        #[n(0)]
        launch: u32,
        /// Its state.
        #[n(1)]
        presence: Presence,
    },
    /// Its hooks named the conversation to resume it in.
    #[n(2)]
    Conversation(#[n(0)] &'a str),
    /// Its hooks named its permission mode, in the agent's own words.
    #[n(3)]
    Mode(#[n(0)] &'a str),
    /// Its turn ended, so nobody waits for the calls that it has blocked.
    #[n(4)]
    TurnEnded,
    /// It was given this notice.
    #[n(5)]
    Noticed(#[n(0)] Notice),
    /// Its process is gone. The guest repeats this in roll calls until [`Order::Forget`].
    #[n(6)]
    Ended {
        /// As in `Alive`.
        #[n(0)]
        launch: u32,
        /// How it went.
        #[b(1)]
        #[serde(borrow)]
        ending: Ending<'a>,
    },
    /// The project settings files that cover its folder, when it starts and whenever one changes.
    #[n(7)]
    Project(
        #[b(0)]
        #[serde(borrow)]
        [ProjectFile<'a>; PROJECT_FILES],
    ),
    /// The operator gave it a prompt.
    #[n(8)]
    Prompted,
}

/// How a session's process went away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum Ending<'a> {
    /// It was seen to exit. The text says how, and may be empty.
    #[n(0)]
    Exited(#[n(0)] &'a str),
    /// It vanished with its tmux server or its machine.
    #[n(1)]
    Lost,
    /// It could not be started, for this cause.
    #[n(2)]
    NotStarted(#[n(0)] &'a str),
    /// It was not started, because the guest lacks credentials that it had. The text says which.
    #[n(3)]
    NoCredentials(#[n(0)] &'a str),
}

/// A project settings file, as a guest found it. The host reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Encode, Decode)]
pub enum ProjectFile<'a> {
    /// There is none.
    #[n(0)]
    Absent,
    /// Its bytes.
    #[n(1)]
    Present(#[cbor(b(0), with = "minicbor::bytes")] &'a [u8]),
    /// It is there, and cannot be read, for this cause.
    #[n(2)]
    Unreadable(#[n(0)] &'a str),
}

/// From the host to a guest. The first frame is `Welcome` or `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum HostToGuest<'a> {
    /// The link is open. `Settings` follows, and the guest then begins its roll call.
    #[n(0)]
    Welcome {
        /// The version that both keep to.
        #[n(0)]
        version: u16,
    },
    /// The link is refused, for this cause.
    #[n(1)]
    Rejected(#[n(0)] &'a str),
    /// The agent profiles and other settings that a guest needs, as JSON; again on every change.
    #[n(2)]
    Settings(#[n(0)] &'a str),
    /// Something to do about one session.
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
    /// Asks for a [file connection](crate::parcel) that shows this ticket.
    #[n(7)]
    Files(#[n(0)] Ticket),
    /// The files of a call are getting on.
    #[n(8)]
    Headway(#[n(0)] Caller, #[n(1)] CallId, #[n(2)] Headway),
    /// Remove the delegates' folders and messages' files that this JSON names, where that loses no work.
    /// It gets one [`GuestToHost::Swept`] with this token.
    #[n(9)]
    Sweep(#[n(0)] u64, #[n(1)] &'a str),
    /// The names of the sessions that need the operator, between spaces, for the status line. Sent
    /// on every link, and on every change.
    #[n(10)]
    Needs(#[n(0)] &'a str),
    /// Asks what a session's pane shows. It gets one [`GuestToHost::Glanced`] with this token.
    #[n(11)]
    Glance(#[n(0)] u64, #[n(1)] SessionId),
}

/// What the host wants done about a session. Each is safe to repeat, and is repeated after a
/// reconnect if it still stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Order<'a> {
    /// Start or resume its agent, unless that is running or this launch was tried already.
    #[n(0)]
    Launch {
        /// Counts the session's launches, from one.
        #[n(0)]
        number: u32,
        /// The notice that the plan's prompt gives. If the profile has no place for a prompt, it
        /// stays owed.
        #[n(1)]
        notice: Option<Notice>,
        /// What to start, and where, as JSON.
        #[n(2)]
        plan: &'a str,
    },
    /// The notice that it is owed from now on, to be given as soon as that is safe; or none.
    #[n(1)]
    Notice(#[n(0)] Option<Notice>),
    /// It is archived: end its agent, unless the operator opened that by hand. A delegate's
    /// background processes end too, even if its agent has exited already.
    #[n(2)]
    End,
    /// The host has recorded its ending, or does not know it.
    #[n(3)]
    Forget,
    /// Its process has resumed the conversation of this other session, and now is that session.
    #[n(4)]
    Become(#[n(0)] SessionId),
    /// Remove what is in the inbox folder for this message of its, unless that was changed or is in use.
    #[n(5)]
    Discard(#[n(0)] MessageId),
    /// The operator wants it resumed in a new process: end this one, and report it as lost.
    #[n(6)]
    Suspend,
}

/// The version to speak with a peer whose newest is `theirs`, if there is one.
pub fn agree(theirs: u16) -> Option<u16> {
    Some(theirs.min(VERSION)).filter(|&version| version >= OLDEST_VERSION)
}
