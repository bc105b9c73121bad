//! The broker's interface to storage and to everything else outside it.

use crate::broker::Effect;
use crate::model::{
    Address, AgentRange, Call, CallId, Digest, Envelope, Exchange, Hold, LandingId, MachineId,
    MessageId, Note, Party, Prefix, Session, SessionId, Time, WorkState,
};

/// Everything outside the broker: a store, and the means to act.
///
/// Core holds only live state, so it asks here about whatever is finished. The world supplies
/// facts, and the broker makes the decisions. Answers must reflect every effect so far, committed
/// or not.
pub trait World {
    /// Accepts an effect. The effects of one step that change the store must be committed
    /// atomically, and the others carried out only after that.
    fn apply(&mut self, effect: Effect<'_>);

    /// Stores the body of a new message, and returns how many bytes it takes in a result.
    fn store_body(&mut self, envelope: &Envelope, body: Body<'_>) -> u32;

    /// The last message that this call made, in any state. The broker uses it to recognise a
    /// repeated call.
    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope>;

    /// The last message that a group send made for this recipient. The default is safe: a repeated
    /// call then sends nothing more.
    fn receipt_for(&mut self, from: Party, call: CallId, _to: SessionId) -> Option<Envelope> {
        self.receipt(from, call)
    }

    /// A hash of the repository that a session works in, or else of its folder, on its machine.
    fn project(&mut self, _: SessionId) -> Option<Digest> {
        None
    }

    /// Whether an accepted delegation's work has reached its target.
    fn work_state(&mut self, _: &Exchange) -> WorkState {
        WorkState::Merged
    }

    /// The call that made a message.
    fn call_of(&mut self, id: MessageId) -> Option<CallId>;

    /// A message as it was last stored.
    fn message(&mut self, id: MessageId) -> Option<Envelope>;

    /// The first message to `to`, with an id above `after`, that [a peer's operator may still
    /// approve](Envelope::awaits_peer_decision).
    fn stopped_on_peer(&mut self, _to: SessionId, _after: MessageId) -> Option<Envelope> {
        None
    }

    /// Whether `from` has sent `to` a message after `since`. With a digest, the message must have
    /// that digest, and not have been refused or withheld. Without one, it must have been relayed.
    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool;

    /// The most recently archived session that matches.
    fn archived(&mut self, lookup: Lookup<'_>) -> Option<Session>;

    /// The newest finished exchange whose id has this prefix, among those known to `party` if one
    /// is given.
    ///
    /// A worker counts only if it [knew of the exchange](Exchange::is_known_to) while that was open.
    fn finished(&mut self, id: Prefix, party: Option<SessionId>) -> Option<Exchange>;

    /// The landing that this call made, in any state.
    fn landing_of_call(&mut self, _from: Party, _: CallId) -> Option<LandingId> {
        None
    }

    /// Whether an [`Effect::Trust`] was stored for this sender and recipient.
    fn trusts(&mut self, from: Party, to: SessionId) -> bool;

    /// Whether an [`Effect::Allow`] was stored for a brief from this asker, with this hold, machine
    /// and subject.
    fn allows(&mut self, _asker: SessionId, _: Hold, _: MachineId, _subject: &str) -> bool {
        false
    }

    /// Whether the operator has ever started a session in this folder, or opened one there by hand.
    fn operator_started_in(&mut self, _: MachineId, _folder: &str) -> bool {
        false
    }

    /// The range of access that the named agent, or else the asker's own, can be started with on
    /// this machine. `None` if there is no such profile.
    fn agent(
        &mut self,
        _asker: SessionId,
        _name: Option<&str>,
        _: MachineId,
    ) -> Option<AgentRange> {
        None
    }

    /// Whether the store has space only to finish the work that it holds, and none for new
    /// messages.
    fn is_full(&mut self) -> bool {
        false
    }
}

/// How to find an archived session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    /// By its id.
    Id(SessionId),
    /// By its nickname, its automatic name or a prefix of its id. This never finds a proxy.
    Address(Address<'a>),
    /// By its conversation, on this machine.
    Conversation(MachineId, Digest),
    /// A proxy, by its host and the id that its session has there.
    Proxy(MachineId, SessionId),
}

/// The content of a message.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// The arguments of the call that made the message, without any that its recipient may not see.
    Call(CallId, &'a Call<'a>),
    /// The same for a `close` or `cancel` that goes without its text.
    Bare(CallId, &'a Call<'a>),
    /// The same content as when the message was withheld or expired. Only its recipient, its
    /// exchange and its reservation may have changed.
    Again(&'a Call<'a>),
    /// A note from the host.
    Note(Note<'a>),
}
