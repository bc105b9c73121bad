//! What a broker acts on, and what it asks about the past.

use crate::hosts::{Crossing, Tidings};
use crate::wire::{Caller, Order};
use crate::{
    Address, AgentRange, Batch, Call, CallId, Contact, Digest, Envelope, Exchange, ExchangeId,
    Hold, Life, MachineId, MessageId, Need, Note, Notice, Party, Prefix, Refusal, Row, Session,
    SessionId, Time,
};

/// Everything outside the broker: a store, and the means to act.
///
/// Core holds live state only, so it asks here for what is over and done with. The world states
/// facts; the broker decides. Answers must reflect every effect so far, committed or not.
pub trait World {
    /// Takes an effect. Those that store come to pass together or not at all, and the others only
    /// after that.
    fn apply(&mut self, effect: Effect<'_>);

    /// Stores the body of a new message, and says how many bytes it takes in a result.
    fn keep(&mut self, envelope: &Envelope, body: Body<'_>) -> u32;

    /// The last message that this call made, whatever became of it.
    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope>;

    /// The call that made a message.
    fn call_of(&mut self, id: MessageId) -> Option<CallId>;

    /// A message as it was last stored.
    fn message(&mut self, id: MessageId) -> Option<Envelope>;

    /// The first message to `to` after this one that [its host may still let
    /// through](Envelope::awaits_other_host).
    fn stopped_there(&mut self, _to: SessionId, _after: MessageId) -> Option<Envelope> {
        None
    }

    /// Whether `from` has written to `to` since then; with a digest, that very text. What was
    /// refused or withheld does not count; without a digest, nor does what was never relayed.
    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool;

    /// The most recent archived session that fits.
    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session>;

    /// The most recent finished exchange that fits, of those that this session was part of.
    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange>;

    /// Whether an [`Effect::Trust`] was stored for these two.
    fn trusts(&mut self, from: Party, to: SessionId) -> bool;

    /// Whether an [`Effect::Allow`] was stored for a brief of this asker's, and this hold, machine
    /// and subject.
    fn allows(&mut self, _asker: SessionId, _: Hold, _: MachineId, _subject: &str) -> bool {
        false
    }

    /// Whether the operator has ever started a session in this folder, or opened one there by hand.
    fn operator_started_in(&mut self, _: MachineId, _folder: &str) -> bool {
        false
    }

    /// What the agent with this name, or else the asker's own, can be started with on this machine.
    /// `None` if there is no such profile.
    fn agent(
        &mut self,
        _asker: SessionId,
        _name: Option<&str>,
        _: MachineId,
    ) -> Option<AgentRange> {
        None
    }

    /// Whether the store has room only to see through what it holds, and none for new messages.
    fn is_full(&mut self) -> bool {
        false
    }
}

/// How to find an archived session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    /// By its id.
    Id(SessionId),
    /// By its nickname, its automatic name or a prefix of its id. Never a stand-in.
    Address(Address<'a>),
    /// By its conversation, on this machine.
    Conversation(MachineId, Digest),
    /// A stand-in, by its host and the id that its session has there.
    Original(MachineId, SessionId),
}

/// What a message says.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// The arguments of the call that made it, less any that its recipient is not to see.
    Call(CallId, &'a Call<'a>),
    /// The same for a `close` or `cancel`, less its text.
    Bare(CallId, &'a Call<'a>),
    /// What it said when it was withheld or expired. Only its recipient, its exchange and its room may be new.
    Again(&'a Call<'a>),
    /// The host's own words.
    Note(Note<'a>),
}

/// The current state of one thing. The records that are [live](Record::is_live) are all that
/// [`Broker::open`](crate::Broker::open) needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// A session.
    Session(Session),
    /// A delegation or a request.
    Exchange(Exchange),
    /// A message, less its body.
    Envelope(Envelope),
    /// The brakes between a sender and a recipient.
    Contact(Contact),
}

impl Record {
    /// Whether the broker still holds it.
    pub fn is_live(&self) -> bool {
        match self {
            Self::Session(session) => session.life != Life::Archived,
            Self::Exchange(exchange) => !exchange.phase.is_final(),
            Self::Envelope(envelope) => envelope.is_live(),
            Self::Contact(_) => true,
        }
    }
}

/// One thing for the world to do. Any that a crash swallows is derived again from stored state,
/// or brought on again by its caller's repeat.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "core has no heap to box into")]
pub enum Effect<'a> {
    /// Store this in place of its earlier state.
    Store(Record),
    /// Delete a planned delegate whose brief was refused.
    ForgetSession(SessionId),
    /// Delete an exchange whose opening was refused.
    ForgetExchange(ExchangeId),
    /// Delete the brakes of this sender and recipient, which have run out.
    ForgetContact(Party, SessionId),
    /// Store that the operator lets this sender write to this recipient.
    Trust(Party, SessionId),
    /// Store that the operator lets this brief's asker delegate so again, despite this hold: onto
    /// the same machine, with the same [`subject`](crate::Delegation::subject).
    Allow(MessageId, Hold),
    /// Add a row to the timeline.
    Row(Row<'a>),

    /// Answer a call that came from this machine.
    Reply(MachineId, Caller, CallId, Reply),
    /// Screen a message and the names of its files, then tell
    /// [`Input::Screened`](crate::Input::Screened).
    Screen(Envelope),
    /// Copy a message's files, then tell [`Input::Copied`](crate::Input::Copied).
    Copy(Envelope, Route),
    /// Stop copying a message's files, and remove what there is of them.
    Discard(Envelope),
    /// Send a guest an [`Order::Launch`] with the session's plan.
    Launch {
        /// The session's machine.
        machine: MachineId,
        /// The session.
        session: SessionId,
        /// Counts its launches.
        number: u32,
        /// The notice to give it as its first prompt.
        notice: Option<Notice>,
    },
    /// Send a guest any other order.
    Order(MachineId, SessionId, Order<'static>),
    /// Send another host this message, with its text and the names of its files filled in.
    Cross(MachineId, Crossing<'static>),
    /// Send another host anything else.
    Tell(MachineId, Tidings<'static>),
    /// Run a machine's `start` command.
    Start(MachineId),
    /// A session has begun to need the operator for this reason.
    Needs(SessionId, Need),
}

/// Which way files go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the sender's machine to the recipient's inbox.
    Direct,
    /// From the sender's machine to the host, for as long as the message is held or crossing.
    ToSpool,
    /// From there to the recipient's inbox.
    FromSpool,
}

/// The answer to a call, for the host to put into words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Nothing changed.
    Refused(Refusal),
    /// Done, with nothing to say.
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
        /// How far it has come.
        progress: Progress,
        /// What arrived while a `request` or an `ask` waited.
        mail: Mail,
    },
    /// A `close` or `cancel` took effect.
    Concluded {
        /// The exchange.
        exchange: ExchangeId,
        /// The message with its text, if that was held or withheld and did not go along.
        set_aside: Option<MessageId>,
    },
}

/// How far a message has come when its call is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It is still being screened or copied, or its delegate started. A note will follow.
    Sending,
    /// It waits for the link to its recipient's host. A note will follow.
    Queued,
    /// It waits for the operator, here or on its recipient's host.
    Held,
    /// Its recipient can read it.
    Relayed,
}

/// Unread messages, lent to one call until its shim says what became of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mail {
    /// Oldest first. They fit in one result, unless there is only one.
    pub messages: Batch,
    /// The one among them that the `request` or `ask` was waiting for.
    pub reply: Option<MessageId>,
    /// Whether more would have fitted the call, but not the result.
    pub more: bool,
}
