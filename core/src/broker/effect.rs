//! What a broker tells the [`World`](crate::World) to do.

use crate::model::{
    Batch, CallId, Contact, Envelope, Exchange, ExchangeId, Hold, Landing, LandingId, LandingStep,
    Life, MachineId, Member, MessageId, Need, Notice, Party, Refusal, Row, Session, SessionId,
    Work,
};
use crate::protocol::peer::{PeerEvent, PeerMessage};
use crate::protocol::wire::{Caller, Order};

/// The current state of one stored item. The [live](Record::is_live) records are all that
/// [`Broker::open`](crate::Broker::open) needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// A session.
    Session(Session),
    /// A delegation or a request.
    Exchange(Exchange),
    /// A message, without its body.
    Envelope(Envelope),
    /// The rate limiter's state for a sender and a recipient.
    Contact(Contact),
    /// A landing.
    Landing(Landing),
}

impl Record {
    /// Whether the record is still in the broker's tables.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Session(session) => session.life != Life::Archived,
            Self::Exchange(exchange) => !exchange.phase.is_final(),
            Self::Envelope(envelope) => envelope.is_live(),
            Self::Contact(_) => true,
            Self::Landing(landing) => !landing.status.is_final(),
        }
    }
}

/// One thing for the world to do. An effect that is lost in a crash is derived again from the
/// stored state, or caused again when its caller repeats the call.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
pub enum Effect<'a> {
    /// Store this record, replacing its earlier state.
    Store(Record),
    /// Delete a planned delegate whose brief was refused.
    ForgetSession(SessionId),
    /// Delete an exchange whose opening was refused.
    ForgetExchange(ExchangeId),
    /// Delete the contact of this sender and recipient, whose burst has refilled.
    ForgetContact(Party, SessionId),
    /// Store that the operator lets this sender write to this recipient.
    Trust(Party, SessionId),
    /// Store that the operator lets this brief's asker delegate in the same way again, despite this
    /// hold: onto the same machine, with the same [`subject`](crate::Delegation::subject).
    Allow(MessageId, Hold),
    /// Store that every id below this one is used, although no record has the last.
    ReserveIds(u64),
    /// Add a row to the timeline.
    Row(Row<'a>),

    /// Answer a call that came from this machine.
    Reply(MachineId, Caller, CallId, Reply),
    /// Keep one result of this caller's group send, for its [`Reply::Group`]. It replaces an earlier
    /// one for the same member.
    GroupResult(Party, CallId, Member, Result<MessageId, Refusal>),
    /// Ask git whether this accepted delegation's commits have reached their target in some other way,
    /// and if so give the broker [`Input::WorkChanged`](crate::Input::WorkChanged).
    CheckMerged(ExchangeId),
    /// Screen a message and the names of its files, then give the broker
    /// [`Input::Screened`](crate::Input::Screened).
    Screen(Envelope),
    /// Copy a message's files, then give the broker [`Input::Copied`](crate::Input::Copied).
    Copy(Envelope, Route),
    /// Stop copying a message's files, and remove whatever was copied.
    Discard(Envelope),
    /// Send a guest an [`Order::Launch`] with the session's plan.
    Launch {
        /// The session's machine.
        machine: MachineId,
        /// The session.
        session: SessionId,
        /// The launch's sequence number in its session.
        number: u32,
        /// The notice to give as the first prompt.
        notice: Option<Notice>,
    },
    /// Send a guest any other order.
    Order(MachineId, SessionId, Order<'static>),
    /// Forward this message to a peer, with its text and the names of its files filled in.
    Forward(MachineId, PeerMessage<'static>),
    /// Send a peer any other event.
    TellPeer(MachineId, PeerEvent<'static>),
    /// Have the repository's machine carry out a step of this landing, then give the broker
    /// [`Input::StepDone`](crate::Input::StepDone), unless that machine's link was lost meanwhile.
    Land(LandingId, LandingStep),
    /// Stop the checks of this landing, which has ended.
    StopChecks(MachineId, LandingId),
    /// Run a machine's `start` command.
    Start(MachineId),
    /// A session has begun to need the operator for this reason.
    Needs(SessionId, Need),
}

impl Effect<'_> {
    /// Detaches the effect from the current step, so that it can be queued until the step ends.
    ///
    /// Returns `None` for [`Effect::Row`], the only variant that borrows.
    pub fn into_static(self) -> Option<Effect<'static>> {
        Some(match self {
            Self::Row(_) => return None,
            Self::Store(record) => Effect::Store(record),
            Self::ForgetSession(id) => Effect::ForgetSession(id),
            Self::ForgetExchange(id) => Effect::ForgetExchange(id),
            Self::ForgetContact(from, to) => Effect::ForgetContact(from, to),
            Self::ReserveIds(next) => Effect::ReserveIds(next),
            Self::Trust(from, to) => Effect::Trust(from, to),
            Self::Allow(brief, hold) => Effect::Allow(brief, hold),
            Self::Reply(machine, caller, call, reply) => {
                Effect::Reply(machine, caller, call, reply)
            }
            Self::GroupResult(from, call, member, result) => {
                Effect::GroupResult(from, call, member, result)
            }
            Self::CheckMerged(exchange) => Effect::CheckMerged(exchange),
            Self::Screen(envelope) => Effect::Screen(envelope),
            Self::Copy(envelope, route) => Effect::Copy(envelope, route),
            Self::Discard(envelope) => Effect::Discard(envelope),
            Self::Launch { machine, session, number, notice } => {
                Effect::Launch { machine, session, number, notice }
            }
            Self::Order(machine, session, order) => Effect::Order(machine, session, order),
            Self::Forward(host, message) => Effect::Forward(host, message),
            Self::TellPeer(host, event) => Effect::TellPeer(host, event),
            Self::Land(landing, step) => Effect::Land(landing, step),
            Self::StopChecks(machine, landing) => Effect::StopChecks(machine, landing),
            Self::Start(machine) => Effect::Start(machine),
            Self::Needs(session, need) => Effect::Needs(session, need),
        })
    }
}

/// Which way files go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the sender's machine to the recipient's inbox.
    Direct,
    /// From the sender's machine to the host's spool, where they stay while the message is held or
    /// being forwarded.
    ToSpool,
    /// From the spool to the recipient's inbox.
    FromSpool,
}

/// The answer to a call, for the host to render.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The call was refused, and nothing changed.
    Refused(Refusal),
    /// The call succeeded, and has no result.
    Done,
    /// The caller may see [`Broker::peers`](crate::Broker::peers).
    Peers,
    /// The caller may see its [exchanges](crate::Broker::exchanges_of).
    Exchanges,
    /// The caller may see its own [settings](crate::Broker::scopes).
    Status,
    /// The caller may see the latest messages that were relayed to it, or those of this exchange.
    History(Option<ExchangeId>),
    /// What `read_inbox` or `wait` found, for this exchange or for any.
    Inbox(Option<ExchangeId>, Mail),
    /// A message was accepted.
    Sent {
        /// The message.
        message: MessageId,
        /// How far the message has come.
        progress: Progress,
        /// What arrived while a `request` or an `ask` waited.
        mail: Mail,
    },
    /// A group send is over. Its results came as [`Effect::GroupResult`].
    Group,
    /// The caller may `review` or `merge` this work. The world looks at its branch, and for `merge`
    /// gives the broker [`Input::Merge`](crate::Input::Merge).
    Work(Work),
    /// A repeated `merge` has made this landing already.
    Landing(LandingId),
    /// A `close` or `cancel` took effect.
    Concluded {
        /// The exchange.
        exchange: ExchangeId,
        /// The separate message with the call's text, if that text was held or withheld.
        set_aside: Option<MessageId>,
    },
}

/// How far a message has come when its call is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The message is still being screened or copied, or its delegate is starting. A note will
    /// follow.
    Sending,
    /// The message waits for the link to its recipient's host. A note will follow.
    Queued,
    /// The message waits for the operator, here or on its recipient's host.
    Held,
    /// The brief waits for the delegations that it comes after. A note will follow.
    Waiting,
    /// The recipient can read the message.
    Relayed,
}

/// Unread messages, leased to one call until its shim confirms or returns them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mail {
    /// The messages, oldest first. They fit in one result, unless there is only one.
    pub messages: Batch,
    /// The message among them that the `request` or `ask` was waiting for.
    pub reply: Option<MessageId>,
    /// Whether more messages matched the call, but did not fit in the result.
    pub more: bool,
}
