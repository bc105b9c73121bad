//! The frames between a shim, its guest and the host.
//!
//! A frame is a four-byte little-endian length, at most [`FRAME_BYTES`], and that many bytes of
//! [postcard]. Text is borrowed from the frame. Postcard does not describe itself, so variants are
//! only ever appended and fields never change. Each side opens with its newest [`VERSION`], and
//! both then keep to the lower of the two.
//!
//! What only a guest on an operating system needs (profiles, launch plans) travels as JSON inside a
//! frame, where it can gain fields. So do tool results: the host words them, and an old shim in a
//! machine image passes on a new host's fields.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

use heapless::Vec;
use serde::{Deserialize, Serialize};

use crate::limits::FRAME_BYTES;
use crate::parcel::Ticket;
use crate::{
    Batch, Call, CallId, Class, MachineId, MessageId, Notice, Party, Presence, SessionId, Span,
};

/// The newest version of the protocol that this build speaks.
pub const VERSION: u16 = 1;
/// The oldest version that it still speaks.
pub const OLDEST_VERSION: u16 = 1;
/// Bytes in a frame's length prefix.
pub const PREFIX_BYTES: usize = 4;

/// From a shim, a hook or a command to its guest. The first frame is `Hello` or `Hook`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShimToGuest<'a> {
    /// Opens a link. It claims no identity: the guest asks the kernel who is calling.
    Hello {
        /// The caller's [`VERSION`].
        version: u16,
        /// What kind of program it is.
        role: Role,
        /// The [`CallId::link`] of its calls, the same after every reconnect.
        link: u64,
    },
    /// A call, which gets one [`GuestToShim::Answer`].
    Call(Request<'a>),
    /// Nobody waits for the answer to the call with this number any more.
    Abandon(u32),
    /// An agent's hook ran. It gets one [`GuestToShim::HookDone`].
    Hook {
        /// The caller's [`VERSION`].
        version: u16,
        /// `idle`, `busy`, `dialog`, or an event that the agent's profile names.
        event: &'a str,
        /// The class that the hook's command line gave.
        class: Option<Class>,
        /// What the agent told the hook, as JSON; may be empty.
        payload: &'a str,
    },
}

/// What kind of program opens a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// An agent's MCP server. Under no known session, it registers a new one.
    Shim,
    /// `send` or `status`. Under no known session it is a script, or at a terminal the operator.
    Command {
        /// Whether it has a terminal. The guest believes this only where the kernel agrees.
        terminal: bool,
    },
}

/// A call, with what the host needs to apply it once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request<'a> {
    /// Its [`CallId::number`].
    pub number: u32,
    /// Whether it may have been sent before.
    pub again: bool,
    /// How long the caller has waited so far, which counts against the call's timeout.
    pub waited: Span,
    /// The call itself.
    #[serde(borrow)]
    pub call: Call<'a>,
}

/// From a guest to a shim, a hook or a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GuestToShim<'a> {
    /// The link is open, and the host is there. The guest closes it when the host is lost.
    Welcome {
        /// The version that both keep to.
        version: u16,
        /// The folder of the caller's session, if it has one.
        folder: Option<&'a str>,
    },
    /// The link is refused, and trying again at once would not help.
    Rejected {
        /// The word of a [`Code`](crate::Code).
        code: &'a str,
        /// The cause, and what to do.
        message: &'a str,
    },
    /// The answer to the call with this number.
    Answer(u32, Answer<'a>),
    /// The hook is dealt with, and is to print this for its agent; mostly nothing.
    HookDone(&'a str),
    /// The files of the call with this number are getting on.
    Headway(u32, Headway),
}

/// How far a copy has come, in bytes. Both are zero while its files are still being counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Headway {
    /// What has been copied.
    pub done: u64,
    /// What there is to copy.
    pub total: u64,
}

/// The result of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer<'a> {
    /// One compact JSON object, ready for the agent.
    pub json: &'a str,
    /// Whether it is a refusal.
    pub refused: bool,
    /// Its unread messages. They stay unread until the shim sends [`Call::Read`] with them.
    pub unread: Batch,
    /// Texts that were cut to fit. The shim writes these before it hands `json` on.
    pub overflow: Vec<Overflow<'a>, 2>,
}

/// The whole of a text that a result holds only the beginning of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overflow<'a> {
    /// The file that the result names, in the machine's inbox folder.
    pub path: &'a str,
    /// What belongs in it.
    pub text: &'a str,
}

/// Who is calling, as a guest has established it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Caller {
    /// A process under this session. The host believes it only of the guest's own machine.
    Session(SessionId),
    /// A process under no session.
    Script,
    /// A person at a terminal. The host believes it only of the local guest.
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GuestToHost<'a> {
    /// Opens the machine's link. It claims no identity: the listener says which machine this is.
    Hello {
        /// The guest's [`VERSION`].
        version: u16,
        /// The version of the guest's program.
        release: &'a str,
        /// The machine's inbox folder, as an absolute path.
        inbox: &'a str,
    },
    /// Every session that the guest knows has been reported since `Hello`. The others are lost.
    RollCalled,
    /// News of one session.
    Report(SessionId, Report<'a>),
    /// An agent that the operator opened by hand wants a session. It gets [`HostToGuest::Joined`].
    Join {
        /// Drawn at random for that agent's process, and the same when the request is repeated.
        token: u64,
        /// The name of its profile, or of its program.
        agent: &'a str,
        /// Its working folder.
        folder: &'a str,
        /// Its conversation, if a hook has told already.
        conversation: Option<&'a str>,
    },
    /// A call, which gets one [`HostToGuest::Answer`].
    Call {
        /// Who makes it.
        caller: Caller,
        /// Its [`CallId::link`].
        link: u64,
        /// Whether the turn that made it has ended since. It then takes no messages.
        orphaned: bool,
        /// The call.
        request: Request<'a>,
    },
    /// Nobody waits for the answer to this call any more.
    Abandon(Caller, CallId),
    /// This link has closed: nobody waits for its calls, and what it did not confirm is unread.
    Closed(Caller, u64),
    /// Answers a [`HostToGuest::Ping`].
    Pong,
    /// Opens a [file connection](crate::parcel), not a link.
    Files(Ticket),
    /// An [`Order::Discard`] is carried out.
    Discarded(MessageId),
    /// What became of each folder in the [`HostToGuest::Sweep`] with this token, as JSON.
    Swept(u64, &'a str),
    /// For the [`HostToGuest::Glance`] with this token: the pane's text with its styles, as tmux
    /// prints it, or why there is none.
    Glanced(u64, Result<&'a str, &'a str>),
}

/// News of a session, from its guest. Each is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report<'a> {
    /// Its folder is ready. Sent before the first `Alive` of a launch, and again in a roll call.
    Placed {
        /// The folder, as an absolute path.
        folder: &'a str,
        /// The branch of the worktree that was made for it.
        branch: Option<&'a str>,
        /// Whether the folder that the worktree came from had uncommitted changes.
        left_behind: bool,
    },
    /// Its process runs. Sent at its start, on every change, and in a roll call.
    Alive {
        /// The number of the [`Order::Launch`] that started it; zero if the operator did.
        launch: u32,
        /// Its state.
        presence: Presence,
    },
    /// Its hooks named the conversation to resume it in.
    Conversation(&'a str),
    /// Its hooks named its permission mode, in the agent's own words.
    Mode(&'a str),
    /// Its turn ended, so nobody waits for the calls that it has blocked.
    TurnEnded,
    /// It was given this notice.
    Noticed(Notice),
    /// Its process is gone. The guest repeats this in roll calls until [`Order::Forget`].
    Ended {
        /// As in `Alive`.
        launch: u32,
        /// How it went.
        ending: Ending<'a>,
    },
    /// The project settings file in its folder, when it starts and whenever that changes.
    Project(ProjectFile<'a>),
}

/// How a session's process went away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending<'a> {
    /// It was seen to exit. The text says how, and may be empty.
    Exited(&'a str),
    /// It vanished with its tmux server or its machine.
    Lost,
    /// It could not be started, for this cause.
    NotStarted(&'a str),
}

/// A project settings file, as a guest found it. The host reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProjectFile<'a> {
    /// There is none.
    Absent,
    /// Its bytes.
    Present(&'a [u8]),
    /// It is there, and cannot be read, for this cause.
    Unreadable(&'a str),
}

/// From the host to a guest. The first frame is `Welcome` or `Rejected`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostToGuest<'a> {
    /// The link is open. `Settings` follows, and the guest then begins its roll call.
    Welcome {
        /// The version that both keep to.
        version: u16,
    },
    /// The link is refused, for this cause.
    Rejected(&'a str),
    /// The agent profiles and other settings that a guest needs, as JSON; again on every change.
    Settings(&'a str),
    /// Something to do about one session.
    Order(SessionId, Order<'a>),
    /// The session for the [`GuestToHost::Join`] with this token, or why there is none.
    Joined(u64, Result<SessionId, &'a str>),
    /// The answer to a call.
    Answer(Caller, CallId, Answer<'a>),
    /// Asks for a [`GuestToHost::Pong`].
    Ping,
    /// Asks for a [file connection](crate::parcel) that shows this ticket.
    Files(Ticket),
    /// The files of a call are getting on.
    Headway(Caller, CallId, Headway),
    /// Remove the folders of the archived delegates that this JSON names, where that loses no work.
    /// It gets one [`GuestToHost::Swept`] with this token.
    Sweep(u64, &'a str),
    /// The names of the sessions that need the operator, between spaces, for the status line. Sent
    /// on every link, and on every change.
    Needs(&'a str),
    /// Asks what a session's pane shows. It gets one [`GuestToHost::Glanced`] with this token.
    Glance(u64, SessionId),
}

/// What the host wants done about a session. Each is safe to repeat, and is repeated after a
/// reconnect if it still stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order<'a> {
    /// Start or resume its agent, unless that is running or this launch was tried already.
    Launch {
        /// Counts the session's launches, from one.
        number: u32,
        /// The notice that the plan's prompt gives. If the profile has no place for a prompt, it
        /// stays owed.
        notice: Option<Notice>,
        /// What to start, and where, as JSON.
        plan: &'a str,
    },
    /// The notice that it is owed from now on, to be given as soon as that is safe; or none.
    Notice(Option<Notice>),
    /// It is archived: end its agent, unless the operator opened that by hand.
    End,
    /// The host has recorded its ending, or does not know it.
    Forget,
    /// Its process has resumed the conversation of this other session, and now is that session.
    Become(SessionId),
    /// Remove what is in the inbox folder for this message of its.
    Discard(MessageId),
}

/// Why bytes are not a frame, or a frame does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// It is longer than [`FRAME_BYTES`], or than the buffer.
    #[error("the frame is too large")]
    TooLarge,
    /// It is not a frame of this type.
    #[error("the frame is malformed")]
    Malformed,
}

/// The version to speak with a peer whose newest is `theirs`, if there is one.
pub fn agree(theirs: u16) -> Option<u16> {
    Some(theirs.min(VERSION)).filter(|&version| version >= OLDEST_VERSION)
}

/// The size of buffer that [`encode`] needs for `frame`.
pub fn size(frame: &impl Serialize) -> Result<usize, Error> {
    let counter = postcard::ser_flavors::Size::default();
    let length = postcard::serialize_with_flavor(frame, counter).map_err(|_| Error::Malformed)?;
    if length > FRAME_BYTES { Err(Error::TooLarge) } else { Ok(PREFIX_BYTES + length) }
}

/// Writes `frame`, with its length prefix, to the start of `buffer`, and returns that part.
pub fn encode<'b>(frame: &impl Serialize, buffer: &'b mut [u8]) -> Result<&'b [u8], Error> {
    let (prefix, body) = buffer.split_first_chunk_mut().ok_or(Error::TooLarge)?;
    let room = body.len().min(FRAME_BYTES);
    let length = postcard::to_slice(frame, &mut body[..room]).map_err(|_| Error::TooLarge)?.len();
    *prefix = (length as u32).to_le_bytes();
    Ok(&buffer[..PREFIX_BYTES + length])
}

/// How many bytes follow a length prefix.
pub fn body_length(prefix: [u8; PREFIX_BYTES]) -> Result<usize, Error> {
    let length = usize::try_from(u32::from_le_bytes(prefix)).ok();
    length.filter(|&length| length <= FRAME_BYTES).ok_or(Error::TooLarge)
}

/// Reads the bytes that follow a length prefix, all of them.
pub fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Error> {
    match postcard::take_from_bytes(body) {
        Ok((frame, [])) => Ok(frame),
        _ => Err(Error::Malformed),
    }
}
