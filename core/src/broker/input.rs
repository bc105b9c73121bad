//! The inputs of a broker.

use crate::model::{
    Access, Call, CallId, Code, Config, ExchangeId, LandingId, LandingStep, Machine, MachineId,
    MessageId, ObjectId, Policy, PromptId, Proposal, SessionId, StepOutcome, Work,
};
use crate::protocol::peer::PeerEvent;
use crate::protocol::wire::{Caller, Report, Request};

/// An event, or a command from the operator.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// The time that [`Broker::deadline`](crate::Broker::deadline) named has come.
    Tick,
    /// The settings changed.
    Configure(Setup<'a>),

    /// A call, which is answered by an [`Effect::Reply`](crate::Effect::Reply), now or later.
    Call(Incoming<'a>),
    /// The caller on this machine has stopped waiting for this call.
    Abandon(MachineId, Caller, CallId),
    /// The caller on this machine has closed this link.
    Closed(MachineId, Caller, u64),
    /// An [`Effect::Screen`](crate::Effect::Screen) has finished, for this recipient and message.
    Screened(SessionId, MessageId, ScreeningResult),
    /// An [`Effect::Copy`](crate::Effect::Copy) has finished.
    Copied(SessionId, MessageId),
    /// Screening or copying has failed. The world has stored the cause with the message.
    Failed(SessionId, MessageId, Code),

    /// A guest or a peer host has connected, and begins its sync.
    Connected(MachineId),
    /// A guest has finished its sync: it has reported every session that it knows.
    Synced(MachineId),
    /// A guest's or a peer's link is lost.
    Disconnected(MachineId),
    /// An [`Effect::Start`](crate::Effect::Start) failed or hung, for this cause.
    StartFailed(MachineId, &'a str),
    /// An event from a peer host. A message may come with its [screening
    /// result](Incoming::screened).
    FromPeer(MachineId, &'a PeerEvent<'a>, Option<ScreeningResult>),
    /// A guest's report about a session.
    Report(MachineId, SessionId, Report<'a>),
    /// The project settings of a session, as found by this machine's guest.
    Project(MachineId, SessionId, Policy),
    /// An agent that the operator opened by hand needs a session. If it names the conversation of
    /// an ended session, it gets that session.
    Join(NewSession<'a>, Option<&'a str>),

    /// The operator starts a session.
    Run(NewSession<'a>),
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
    /// The operator sets a session's access.
    SetAccess(SessionId, Access),
    /// The operator approves a held message.
    Approve {
        /// The message.
        message: MessageId,
        /// Whether to trust the sender with this recipient from now on. For a delegation, this
        /// covers the asker's later delegations to the same place.
        always: bool,
    },
    /// The operator approves a withheld or expired message.
    ApproveLate {
        /// The message.
        message: MessageId,
        /// The call that made the message, rebuilt from what the world stored. Its address or id is
        /// ignored.
        call: &'a Call<'a>,
        /// As in `Approve`. Later messages are still screened.
        always: bool,
    },
    /// The operator denies a held, withheld or expired message.
    Deny(MessageId),
    /// The operator answers a permission prompt. If this is not refused, the world passes the answer to
    /// that prompt's guest, with its token.
    AnswerPrompt {
        /// The prompt.
        prompt: PromptId,
        /// Whether the agent may go ahead.
        allow: bool,
    },
    /// A session has finished a turn, and nobody was looking at its terminal.
    FinishedUnwatched(SessionId),
    /// The operator has looked at a session, or read its last words.
    Seen(SessionId),
    /// A session or the operator asks for a landing, which is then the
    /// [author's](crate::Broker::landing_of).
    Merge(Proposal),
    /// The operator approves a held landing.
    ApproveLanding(LandingId),
    /// The operator denies a landing that has not begun to move its target.
    DenyLanding(LandingId),
    /// An [`Effect::Land`](crate::Effect::Land) has finished.
    StepDone(LandingId, LandingStep, StepOutcome),
    /// A session's branch was seen to be at this commit.
    BranchAt(SessionId, ObjectId),
    /// What the world [says](crate::World::work_state) of some delegation's work may have changed.
    WorkChanged,
    /// The operator wants more from an author, so it is restored and its delegation reopened.
    BringBack(Work),
    /// The changes of these two delegations would conflict, in these files.
    ComingConflict([ExchangeId; 2], &'a str),
    /// A session's project has commands that are not trusted, or has none any more.
    AwaitsTrust(SessionId, bool),
}

/// The host's settings, as far as the rules depend on them.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// `[messages]` and `[limits]`.
    pub config: Config,
    /// Every machine, including the local one and peer hosts.
    pub machines: &'a [Machine],
}

/// A call, as it reached the host.
#[derive(Clone, Copy, Debug)]
pub struct Incoming<'a> {
    /// The machine whose link carried the call.
    pub machine: MachineId,
    /// The caller, according to that machine's guest.
    pub caller: Caller,
    /// The call's [`CallId::link`].
    pub link: u64,
    /// Whether the turn that made the call has ended.
    pub orphaned: bool,
    /// The call.
    pub request: &'a Request<'a>,
    /// The screening result for the call's texts, if it was quick to get. Without one, the broker
    /// asks for screening once the send is allowed. `close` and `cancel` do not wait for that, and
    /// go without their text.
    pub screened: Option<ScreeningResult>,
}

/// What screening found in a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScreeningResult {
    /// A text or a file name looks like a prompt injection.
    pub flagged: bool,
    /// The contents of a file that was attached by name look like one. The sender may not have
    /// written that file, so the message is held for the operator, and never withheld.
    pub flagged_file: bool,
    /// An attached path leaves the sender's folder and goes through a hidden name.
    pub hidden_path: bool,
    /// A text or an attached file is, or contains, a secret.
    pub secret: bool,
}

/// The description of a session that is to be created.
#[derive(Clone, Copy, Debug)]
pub struct NewSession<'a> {
    /// The machine to run on.
    pub machine: MachineId,
    /// The working folder, from which the automatic name is made.
    pub folder: &'a str,
    /// The nickname to give the session.
    pub nickname: Option<&'a str>,
    /// The access to start with. For an agent that was opened by hand, this is its guest's claim.
    pub access: Access,
}
