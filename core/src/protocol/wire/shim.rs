//! The frames between a shim and its guest.

use heapless::Vec;
use minicbor::{Decode, Encode};

use crate::model::{Batch, Call, Class, Span, cbor_list, is_false};

/// From a shim, a hook or a command to its guest. The first frame is `Hello` or `Hook`.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub enum ShimToGuest<'a> {
    /// Opens a link. It claims no identity: the guest asks the kernel who is calling.
    #[n(0)]
    Hello {
        /// The caller's [`VERSION`](super::VERSION).
        #[n(0)]
        version: u16,
        /// What kind of program the caller is.
        #[n(1)]
        role: Role,
        /// The [`CallId::link`](crate::CallId::link) of the caller's calls, which stays the same after every reconnect.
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
        /// The caller's [`VERSION`](super::VERSION).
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
        /// Whether that is all of it. Otherwise its long values were cut.
        #[cbor(n(4), skip_if = "is_false")]
        whole: bool,
    },
}

/// What kind of program opens a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Role {
    /// An agent's MCP server. If it runs under no known session, it registers a new one.
    #[n(0)]
    Shim,
    /// `send` or `status`. If it runs under no known session, it is a script, or at a terminal the
    /// operator.
    #[n(1)]
    Command {
        /// Whether the command has a terminal. The guest believes this only if the kernel agrees.
        #[n(0)]
        terminal: bool,
    },
}

/// A call, with what the host needs to apply it once.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Request<'a> {
    /// The call's [`CallId::number`](crate::CallId::number).
    #[n(0)]
    pub number: u32,
    /// Whether the call may have been sent before.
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
    /// The link is open, and the host is connected. The guest closes the link when it loses the
    /// host.
    #[n(0)]
    Welcome {
        /// The protocol version that both will use.
        #[n(0)]
        version: u16,
    },
    /// The link is refused, and trying again at once would not help.
    #[n(1)]
    Rejected {
        /// The string of a [`Code`](crate::Code).
        #[n(0)]
        code: &'a str,
        /// The cause, and what to do.
        #[n(1)]
        message: &'a str,
    },
    /// The answer to the call with this number.
    #[n(2)]
    Answer(#[n(0)] u32, #[b(1)] Answer<'a>),
    /// The hook has been handled, and is to print this text for its agent. It is usually empty.
    #[n(3)]
    HookDone(#[n(0)] &'a str),
    /// The progress of the file transfer of the call with this number. Copies of the example shim
    /// match on this variant's name.
    #[n(4)]
    TransferProgress(#[n(0)] u32, #[n(1)] TransferProgress),
    /// The guest has no host at the moment. Only a [`Role::Command`] is told so, and `Welcome` may
    /// follow.
    #[n(5)]
    NoHost,
    /// The hook asks for permission, and `HookDone` follows when that is answered, however long it
    /// takes. Only a hook whose payload is `whole` is told so.
    #[n(6)]
    HookWaits,
}

/// The progress of a file transfer. Both counts are zero while the files are still being listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct TransferProgress {
    /// The bytes copied so far.
    #[n(0)]
    pub done: u64,
    /// The bytes to copy in all.
    #[n(1)]
    pub total: u64,
}

/// The result of a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Answer<'a> {
    /// One compact JSON object, ready for the agent.
    #[n(0)]
    pub json: &'a str,
    /// Whether the result is a refusal.
    #[n(1)]
    pub refused: bool,
    /// The messages in the result. They stay unread until the shim sends [`Call::Read`] with them.
    #[cbor(n(2), with = "cbor_list")]
    pub unread: Batch,
    /// Texts that were cut to fit. The shim writes these to their files before it passes `json` on.
    #[cbor(b(3), with = "cbor_list")]
    pub overflow: Vec<Overflow<'a>, 2>,
}

/// The full text of which a result holds only the beginning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Overflow<'a> {
    /// The file that the result names, in the machine's inbox folder.
    #[n(0)]
    pub path: &'a str,
    /// The text to write to that file.
    #[n(1)]
    pub text: &'a str,
}
