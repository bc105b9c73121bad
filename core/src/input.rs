//! What a broker can be told.

use crate::hosts::Tidings;
use crate::wire::{Caller, Report, Request};
use crate::{Access, Call, CallId, Code, Config, Machine, MachineId, MessageId, Policy, SessionId};

/// One thing that happened, or that the operator wants.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// The time that [`Broker::deadline`](crate::Broker::deadline) named has come.
    Tick,
    /// The settings changed.
    Configure(Setup<'a>),

    /// A call, which is answered by an [`Effect::Reply`](crate::Effect::Reply), now or later.
    Call(Incoming<'a>),
    /// On this machine, nobody waits for this call any more.
    Abandon(MachineId, Caller, CallId),
    /// On this machine, this link has closed.
    Closed(MachineId, Caller, u64),
    /// An [`Effect::Screen`](crate::Effect::Screen) is done for this message to this session.
    Screened(SessionId, MessageId, Screened),
    /// An [`Effect::Copy`](crate::Effect::Copy) is done.
    Copied(SessionId, MessageId),
    /// One of those two failed, and the world has kept the cause with the message.
    Failed(SessionId, MessageId, Code),

    /// A machine's guest, or another host, connected, and begins its roll call.
    Connected(MachineId),
    /// It has reported every session that it knows.
    RollCalled(MachineId),
    /// Its link is lost.
    Disconnected(MachineId),
    /// An [`Effect::Start`](crate::Effect::Start) failed or hung, for this cause.
    StartFailed(MachineId, &'a str),
    /// Another host's word. For a message, with the verdict as in [`Incoming::screened`].
    Heard(MachineId, &'a Tidings<'a>, Option<Screened>),
    /// A guest's news of a session.
    Report(MachineId, SessionId, Report<'a>),
    /// What the settings file in a session's folder says, by the guest of this machine.
    Project(MachineId, SessionId, Policy),
    /// An agent that the operator opened by hand wants a session, perhaps this conversation's.
    Join(Opening<'a>, Option<&'a str>),

    /// The operator starts a session.
    Run(Opening<'a>),
    /// The operator sets or clears a nickname.
    Name(SessionId, Option<&'a str>),
    /// The operator resumes an ended session.
    Resume(SessionId),
    /// The operator archives a session.
    Archive(SessionId),
    /// The operator brings an archived session back.
    Restore(SessionId),
    /// The operator replaces a session's own settings.
    Set(SessionId, Policy),
    /// The operator says what access a session has.
    SetAccess(SessionId, Access),
    /// The operator lets a held message through.
    Approve {
        /// The message.
        message: MessageId,
        /// Whether that also goes for all that its sender sends its recipient from now on; for a
        /// delegation, for all of that asker to that place.
        always: bool,
    },
    /// The operator lets a withheld or expired message through.
    Overrule {
        /// The message.
        message: MessageId,
        /// The call that made it, as far as the world has kept that. Its address or id is not read.
        call: &'a Call<'a>,
        /// As for a held one. Later messages are still screened.
        always: bool,
    },
    /// The operator turns a held, withheld or expired message down.
    Deny(MessageId),
}

/// The host's settings, as far as rules depend on them.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// `[messages]` and `[limits]`.
    pub config: Config,
    /// Every machine, the local one and other hosts too.
    pub machines: &'a [Machine],
}

/// A call, as it reached the host.
#[derive(Clone, Copy, Debug)]
pub struct Incoming<'a> {
    /// The machine whose link carried it.
    pub machine: MachineId,
    /// Who that machine's guest says is calling.
    pub caller: Caller,
    /// Its [`CallId::link`].
    pub link: u64,
    /// Whether the turn that made it has ended.
    pub orphaned: bool,
    /// The call.
    pub request: &'a Request<'a>,
    /// The verdict on its texts, if that was quick to get. Without one, the broker asks for it once
    /// the send is allowed; but `close` and `cancel` do not wait, and go without their text.
    pub screened: Option<Screened>,
}

/// What screening found in a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Screened {
    /// One of its texts or file names looks like an injection.
    pub flagged: bool,
    /// One of its paths leaves the sender's folder and goes through a hidden name.
    pub hidden_path: bool,
    /// One of its texts, or a file that it names, is or holds a secret.
    pub secret: bool,
}

/// A session to be.
#[derive(Clone, Copy, Debug)]
pub struct Opening<'a> {
    /// Where it runs.
    pub machine: MachineId,
    /// Its folder, which gives it its automatic name.
    pub folder: &'a str,
    /// The nickname that it is to have.
    pub nickname: Option<&'a str>,
    /// The access that it is started with; for one that was opened by hand, by its guest's word.
    pub access: Access,
}
