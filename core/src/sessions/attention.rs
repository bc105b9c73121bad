//! Marking the sessions that the operator waits for, when they finish a turn unwatched.

use crate::broker::Step;
use crate::model::{Attention, Envelope, Kind, Party, SessionId};

impl Step<'_, '_> {
    /// The operator has prompted a session, and so has seen what it said last.
    pub fn on_prompted(&mut self, id: SessionId) {
        self.edit_session(id, |session| session.attention = Attention::Prompted);
    }

    /// Counts a message from the operator as a prompt. It is written elsewhere than in the session's
    /// terminal, so it leaves a mark as it is.
    pub fn count_as_prompt(&mut self, envelope: &Envelope) {
        if let (Party::Operator, Kind::Message, Party::Session(to)) =
            (envelope.from, envelope.kind, envelope.to)
        {
            self.edit_session(to, |it| it.attention = it.attention.max(Attention::Prompted));
        }
    }

    pub fn on_finished_unwatched(&mut self, id: SessionId) {
        self.edit_session(id, |session| {
            if session.attention == Attention::Prompted {
                session.attention = Attention::Unseen;
            }
        });
    }

    /// Clears a mark. A lead goes on working for the operator in the turns that its mail starts, so it
    /// can be marked again. A delegate's later turns are for its asker.
    pub fn on_seen(&mut self, id: SessionId) {
        self.edit_session(id, |session| {
            session.attention = match (session.attention, session.parent) {
                (Attention::Unseen, Some(_)) => Attention::None,
                (Attention::Unseen, None) => Attention::Prompted,
                (other, _) => other,
            }
        });
    }
}
