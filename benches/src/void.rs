//! A world for the broker alone.

use std::hint::black_box;

use recado_core::{
    Body, CallId, Digest, Effect, Envelope, Exchange, Lookup, MessageId, Party, Prefix, Reply,
    Session, SessionId, Time, World,
};

/// A world that stores nothing and has no past, so that all the time measured is the broker's.
#[derive(Default)]
pub struct Void {
    /// The message that was last lent to a call.
    pub lent: Option<MessageId>,
}

impl World for Void {
    fn apply(&mut self, effect: Effect<'_>) {
        match black_box(&effect) {
            Effect::Reply(.., Reply::Refused(refusal)) => panic!("refused: {refusal:?}"),
            Effect::Reply(.., Reply::Inbox(_, mail)) => self.lent = mail.messages.last().copied(),
            _ => {}
        }
    }

    fn keep(&mut self, _: &Envelope, _: Body<'_>) -> u32 {
        0
    }

    fn receipt(&mut self, _: Party, _: CallId) -> Option<Envelope> {
        None
    }

    fn call_of(&mut self, _: MessageId) -> Option<CallId> {
        None
    }

    fn message(&mut self, _: MessageId) -> Option<Envelope> {
        None
    }

    fn wrote(&mut self, _: Party, _: SessionId, _: Time, _: Option<Digest>) -> bool {
        false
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
