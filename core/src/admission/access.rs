//! How a session's access is passed on to delegates, and who may change it.

use crate::broker::{Broker, Step};
use crate::model::{Access, Delegation, MachineId, Refusal, Session, SessionId};

impl Session {
    /// The session's access after its guest reports that a new process has `found`. The report is
    /// trusted in full for the operator's own sessions on the local machine. For others it can only
    /// lower the access.
    pub(crate) fn access_with(&self, found: Access) -> Access {
        let is_operators = self.machine == MachineId::LOCAL && self.parent.is_none();
        if is_operators { found } else { self.access.min(found) }
    }

    /// The most access that the session can give a delegate on `machine`. A guest can act as any of
    /// its own sessions, so only the local machine can pass `bypass` to another machine.
    pub(crate) fn can_give(&self, machine: MachineId) -> Access {
        let own = self.access.min(self.class.most_access());
        if machine == self.machine { own } else { own.trusted_from(self.machine) }
    }
}

impl Delegation<'_> {
    /// The most access that this call allows its delegate, whatever its asker has.
    pub(crate) fn access_limit(&self) -> Access {
        [self.access, self.context.access].into_iter().flatten().min().unwrap_or(Access::Bypass)
    }
}

/// Whether two parties have the same class, both as granted and as claimed. A party that is not a
/// session counts as `prompts`. A claim alone never makes a party share the class `bypass`.
pub(super) fn share_a_class(one: Option<&Session>, other: Option<&Session>) -> bool {
    let classes = |session: Option<&Session>| {
        session.map(|it| (it.class, it.access.class())).unwrap_or_default()
    };
    let (claimed, granted) = classes(one);
    claimed <= granted && (claimed, granted) == classes(other)
}

impl Step<'_, '_> {
    /// Applies a guest's report of the flags and settings that an agent has just started with.
    pub fn on_started_with(&mut self, id: SessionId, found: Access) {
        self.edit_session(id, |it| (it.access, it.class) = (it.access_with(found), found.class()));
    }

    /// Sets a session's access on the operator's instruction.
    pub fn set_access(&mut self, id: SessionId, access: Access) -> Result<(), Refusal> {
        let session = self.broker.session(id).ok_or(Refusal::Archived(id))?;
        Broker::check_own(session)?;
        let before = session.class;
        self.edit_session(id, |session| (session.access, session.class) = (access, access.class()));
        if before != access.class() {
            self.record_class(id, before, access.class());
        }
        self.review_holds();
        Ok(())
    }
}
