//! A [`World`] that does nothing.

use std::hint::black_box;

use recado_core::{
    Body, CallId, Digest, Effect, Envelope, Exchange, Lookup, MessageId, Party, Prefix, Reply,
    Session, SessionId, Time, World,
};

/// A world that stores nothing and has no history, so that all the measured time is the broker's.
#[derive(Default)]
pub struct NullWorld {
    /// The message that was last leased to a call.
    pub leased: Option<MessageId>,
}

impl World for NullWorld {
    fn apply(&mut self, effect: Effect<'_>) {
        match black_box(&effect) {
            Effect::Reply(.., Reply::Refused(refusal)) => panic!("refused: {refusal:?}"),
            Effect::Reply(.., Reply::Inbox(_, mail)) => self.leased = mail.messages.last().copied(),
            _ => {}
        }
    }

    fn store_body(&mut self, _: &Envelope, _: Body<'_>) -> u32 {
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
