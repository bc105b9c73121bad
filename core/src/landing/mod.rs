//! The rules of a [`Landing`]: one exact commit on its way into one branch.
//!
//! ```text
//! Held ─▶ Queued ─▶ Checking: Check ─▶ Checking: Advance ─▶ Landed
//!                      ▲   ╲              │   ╲
//!                      │    ╲             │    ╲─▶ Blocked: Probe ─▶ back to its step
//!                      │     ╲─▶ Conflict, Failed
//!                      └── the target moved
//! ```
//!
//! This is a merge queue with a write-ahead record. The result of the checks is stored before the
//! target may move, and the target moves by compare-and-swap to that result only. Every step is safe
//! to repeat, so after a crash the current one is simply ordered again.
//!
//! | module | its subject |
//! |---|---|
//! | `approval` | who may ask for a landing, and which need the operator |
//! | `queue` | ordering each step, and what its outcome changes |
//! | `endings` | final statuses, and giving work back to its author |
//! | `conflicts` | warning two delegates of a coming conflict |
//! | [`paths`] | which paths are protected, and which are in a scope |

mod approval;
mod conflicts;
mod endings;
pub mod paths;
mod queue;

use crate::broker::{Broker, Effect, Record, Step};
use crate::model::{Decision, Landing, LandingReason, LandingStatus, Row, SessionId};

impl Landing {
    /// The sessions that the landing concerns, the most concerned first.
    fn sessions(&self) -> impl Iterator<Item = SessionId> + use<> {
        [self.requester.session(), self.work.asker, Some(self.work.author)].into_iter().flatten()
    }
}

impl Broker<'_> {
    /// The session that is shown as needing the operator while a landing does.
    pub fn waiting_for(&self, landing: &Landing) -> Option<SessionId> {
        landing.sessions().find(|&id| self.session(id).is_some())
    }
}

impl Step<'_, '_> {
    /// Moves a landing to a status, stores it, and adds the timeline's row.
    fn set_status(
        &mut self,
        landing: Landing,
        status: LandingStatus,
        reason: Option<LandingReason>,
    ) -> Landing {
        let landing = Landing { status, reason, since: self.now, ..landing };
        self.broker.put_landing(landing);
        self.emit(Effect::Store(Record::Landing(landing)));
        landing.sessions().for_each(|id| self.broker.mark_dirty(id));
        self.mark_deferred_dirty();
        let decision = match status {
            LandingStatus::Checking => return landing,
            LandingStatus::Held | LandingStatus::Blocked => Decision::Held,
            LandingStatus::Queued => Decision::Approved,
            LandingStatus::Landed => Decision::Landed,
            LandingStatus::Denied => Decision::Denied,
            LandingStatus::Conflict | LandingStatus::Failed | LandingStatus::Stale => {
                Decision::Failed
            }
        };
        self.emit(Effect::Row(Row::Landing(&landing, decision)));
        landing
    }

    /// Visits each unfinished landing, oldest first. A visit may end landings.
    fn for_each_landing(&mut self, mut visit: impl FnMut(&mut Self, Landing)) {
        let mut last = None;
        while let Some(&landing) = { self.broker.landings().find(|it| Some(it.id) > last) } {
            last = Some(landing.id);
            visit(self, landing);
        }
    }

    /// Settles the sessions of every landing, because archiving or restoring one of them changes
    /// which is [waiting](Broker::waiting_for).
    pub fn mark_landings_dirty(&mut self) {
        self.for_each_landing(|step, it| it.sessions().for_each(|id| step.broker.mark_dirty(id)));
    }
}
