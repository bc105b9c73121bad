//! The broker's world: the latest messages, in RAM.
//!
//! A device that must lose nothing at a reset writes every [`Effect::Store`] to flash before it
//! lets a reply out, and opens the broker with those records. This example does not. It also
//! forgets archived sessions and finished exchanges at once, and starts no agents.

use heapless::{String, Vec};
use recado_core::limits::MESSAGE_BYTES;
use recado_core::wire::Order;
use recado_core::{
    Body, CallId, Digest, Effect, Envelope, Exchange, Lookup, MessageId, MessageState, Note, Party,
    Prefix, Record, Reply, Session, SessionId, Time, World,
};

/// The slots in the broker's message table. The store has as many, so it never drops a live
/// message.
pub const MESSAGES: usize = 24;
pub const TEXT_BYTES: usize = 32;

pub struct StoredMessage {
    pub envelope: Envelope,
    pub text: String<TEXT_BYTES, u8>,
    call: Option<CallId>,
    sent: Time,
}

/// Oldest first. The spare slot is for a note that is stored although nobody can read it.
pub type Messages = Vec<StoredMessage, { MESSAGES + 1 }>;

pub struct Store<'a> {
    messages: &'a mut Messages,
    /// The latest reply. One shim calls at a time, so there is at most one.
    pub reply: Option<Reply>,
    /// The number of notices ordered. A real board would signal the session.
    pub notices: usize,
}

impl<'a> Store<'a> {
    pub fn new(messages: &'a mut Messages) -> Self {
        Self { messages, reply: None, notices: 0 }
    }

    pub fn get(&self, id: MessageId) -> Option<&StoredMessage> {
        self.messages.iter().find(|stored| stored.envelope.id == id)
    }
}

impl World for Store<'_> {
    fn apply(&mut self, effect: Effect<'_>) {
        match effect {
            Effect::Store(Record::Envelope(envelope)) => {
                let stored = self.messages.iter_mut().filter(|it| it.envelope.id == envelope.id);
                stored.for_each(|it| it.envelope = envelope);
            }
            Effect::Reply(.., reply) => self.reply = Some(reply),
            Effect::Order(_, _, Order::Notice(Some(_))) => self.notices += 1,
            _ => {}
        }
    }

    fn store_body(&mut self, envelope: &Envelope, body: Body<'_>) -> u32 {
        let (call, text) = match body {
            Body::Call(id, call) => (Some(id), call.text().1),
            Body::Bare(id, _) => (Some(id), ""),
            Body::Note(Note::NotSent(..)) => (None, "your message was not sent"),
            Body::Note(Note::Unread(..)) => (None, "your message is not getting read"),
            Body::Note(_) => (None, "news of your message or exchange"),
            Body::Again(_) => return envelope.size,
        };
        let finished = self.messages.iter().position(|it| !it.envelope.is_live());
        if let Some(index) = finished.filter(|_| self.messages.is_full()) {
            self.messages.remove(index);
        }
        // The hub has refused longer texts.
        let text = text.try_into().unwrap_or_default();
        let stored = StoredMessage { envelope: *envelope, text, call, sent: envelope.since };
        assert!(self.messages.push(stored).is_ok(), "more messages are live than the broker holds");
        // Report that each message fills a result, so that a frame never has to hold two.
        MESSAGE_BYTES as u32
    }

    fn receipt(&mut self, from: Party, call: CallId) -> Option<Envelope> {
        let made = |it: &&StoredMessage| (it.envelope.from, it.call) == (from, Some(call));
        self.messages.iter().rfind(made).map(|it| it.envelope)
    }

    fn call_of(&mut self, id: MessageId) -> Option<CallId> {
        self.get(id)?.call
    }

    fn message(&mut self, id: MessageId) -> Option<Envelope> {
        self.get(id).map(|it| it.envelope)
    }

    fn wrote(&mut self, from: Party, to: SessionId, since: Time, digest: Option<Digest>) -> bool {
        self.messages.iter().any(|StoredMessage { envelope, sent, .. }| {
            (envelope.from, envelope.to) == (from, to.into())
                && *sent > since
                && matches!(envelope.state, MessageState::Unread | MessageState::Read)
                && digest.is_none_or(|digest| digest == envelope.digest)
        })
    }

    fn archived(&mut self, _: Lookup<'_>) -> Option<Session> {
        None
    }

    fn finished(&mut self, _: Prefix, _: Option<SessionId>) -> Option<Exchange> {
        None
    }

    fn trusts(&mut self, _: Party, _: SessionId) -> bool {
        false
    }
}
