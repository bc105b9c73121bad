//! Ending a landing: who is told, what becomes of the delegation, and giving work back to its author.

use crate::broker::{Effect, Step};
use crate::model::limits::DEPTH;
use crate::model::{
    Exchange, ExchangeId, Landing, LandingReason, LandingStatus, LandingStep, Note, ObjectId,
    Party, Refusal, Return, SessionId, Status, Work,
};

impl Landing {
    /// The session that is told the outcome: the one that asked, or else the one that could have.
    fn listener(&self) -> SessionId {
        self.requester.session().or(self.work.asker).unwrap_or(self.work.author)
    }
}

impl Step<'_, '_> {
    /// Ends a landing whose step may still be running.
    pub(super) fn stop_landing(
        &mut self,
        landing: Landing,
        status: LandingStatus,
        reason: Option<LandingReason>,
    ) {
        if landing.step() == Some(LandingStep::Check) {
            self.emit(Effect::StopChecks(landing.machine, landing.id));
        }
        self.end_landing(landing, status, reason);
    }

    /// Ends a landing that leaves its author nothing to do.
    pub(super) fn end_landing(
        &mut self,
        landing: Landing,
        status: LandingStatus,
        reason: Option<LandingReason>,
    ) {
        let landing = self.set_status(landing, status, reason);
        // The same session hears the outcome of the landing that replaces this one.
        if reason != Some(LandingReason::Replaced) {
            self.tell_outcome(&landing, None);
        }
    }

    fn tell_outcome(&mut self, landing: &Landing, returned: Option<Return>) {
        let listener = landing.listener();
        self.count_landing(listener, landing.status);
        self.send_note(listener.into(), landing.work.exchange, Note::Landing(landing, returned));
    }

    /// Ends a landing that has moved its target. That accepts the delivery, unless the author has
    /// been asked for more since, or has newer commits.
    pub(super) fn on_landed(&mut self, landing: Landing, is_latest: bool) {
        let landing = self.set_status(landing, LandingStatus::Landed, None);
        let open = landing.work.exchange.and_then(|id| self.broker.exchange(id));
        if let Some(exchange) = open.filter(|it| is_latest && it.status() == Status::Delivered) {
            self.finish_exchange(exchange.id, Status::Accepted);
        }
        self.tell_outcome(&landing, None);
    }

    /// Makes a landing stale if its author's branch is at another commit.
    pub fn on_branch_at(&mut self, author: SessionId, head: ObjectId) {
        if let Some(&landing) = self.broker.landing_of(author).filter(|it| it.head != head) {
            self.make_stale(landing, LandingReason::BranchMoved);
        }
    }

    /// Stops the landing of a delegation that was rejected or cancelled `by` this party. A session
    /// cannot stop a landing that the operator asked for.
    pub fn withdraw_landing(&mut self, exchange: &Exchange, by: Party) {
        let is_theirs = |it: &&Landing| {
            it.work.exchange == Some(exchange.id) && [it.requester, Party::Operator].contains(&by)
        };
        if let Some(&landing) = self.broker.landing_of(exchange.worker).filter(is_theirs) {
            self.make_stale(landing, LandingReason::Withdrawn);
        }
    }

    fn make_stale(&mut self, landing: Landing, reason: LandingReason) {
        if !landing.is_advancing() {
            self.stop_landing(landing, LandingStatus::Stale, Some(reason));
            self.advance_landings();
        }
    }

    /// Ends a landing for a conflict or a failed check, and has its author mend that.
    pub(super) fn return_to_author(&mut self, landing: Landing, status: LandingStatus) {
        let author = landing.work.author;
        let returned = self.bring_back(landing.work).unwrap_or_else(Return::Impossible);
        let landing = self.set_status(landing, status, None);
        let exchange = landing.work.exchange.filter(|_| returned == Return::InDelegation);
        if !matches!(returned, Return::Impossible(_)) {
            self.send_note(author.into(), exchange, Note::Returned(&landing, returned));
        }
        if landing.listener() != author {
            self.tell_outcome(&landing, Some(returned));
        } else {
            self.count_landing(author, status);
        }
        if returned == Return::Alone {
            // A note resumes only a session that has an exchange. If this fails, the note waits.
            _ = self.resume(author);
        }
    }

    /// Restores an author, and sets it to work again in its delegation if that has an asker.
    pub fn bring_back(&mut self, work: Work) -> Result<Return, Refusal> {
        self.restore(work.author)?;
        let is_open = work.exchange.is_some_and(|id| self.reopen(id));
        Ok(if is_open { Return::InDelegation } else { Return::Alone })
    }

    /// Makes a delegation's worker owe another delivery. Returns `false` if the delegation is over,
    /// and its asker is gone or has no room for it.
    fn reopen(&mut self, id: ExchangeId) -> bool {
        let Some(mut exchange) = self.open_or_finished(id) else { return false };
        let Some(depth) = self.broker.session(exchange.asker).map(|asker| asker.depth + 1) else {
            return false;
        };
        let now = self.now;
        if exchange.phase == Status::Delivered {
            self.edit_exchange(id, |exchange| exchange.enter(Status::Working, now));
        } else if exchange.phase.is_final() {
            if depth > DEPTH || self.broker.check_reopening(&exchange).is_err() {
                return false;
            }
            exchange.enter(Status::Working, now);
            self.open_exchange(exchange.clone());
        }
        self.edit_session(exchange.worker, |worker| worker.depth = depth.min(DEPTH));
        true
    }
}
