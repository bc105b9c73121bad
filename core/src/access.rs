//! How much a session may do, and how much of that a delegate gets.
//!
//! A session has two records of its permissions. Its [`Access`] is what it is known to have been
//! given: by the host's launch, by the kernel's record of its command line, or by the operator. Its
//! [`Class`] also follows what its hooks and its guest claim. Any process under a session can make
//! such a claim, so a claim can add holds, and never takes one away.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::broker::Step;
use crate::word::words;
use crate::{Broker, Delegation, MachineId, Refusal, Session, SessionId};

words! {
    /// How much an agent may do, from the least to the most.
    #[derive(Default, Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Access {
        /// It changes no file.
        #[n(0)]
        ReadOnly = "read-only",
        /// It asks before it acts, or works inside a sandbox.
        #[default]
        #[n(1)]
        Prompts = "prompts",
        /// It neither asks nor has a sandbox.
        #[n(2)]
        Bypass = "bypass",
    }
}

words! {
    /// Whether an agent skips permission prompts. Messages between the two classes are held.
    #[derive(Default, Serialize, Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Class {
        /// It asks, or nobody knows.
        #[default]
        #[n(0)]
        Prompts = "prompts",
        /// It skips permission prompts.
        #[n(1)]
        Bypass = "bypass",
    }
}

impl Access {
    /// The class of an agent with this access.
    pub fn class(self) -> Class {
        if self == Self::Bypass { Class::Bypass } else { Class::Prompts }
    }

    /// As much of this as a machine's guest is believed about. Only the local one can grant `bypass`.
    pub(crate) fn believed_from(self, machine: MachineId) -> Self {
        if machine == MachineId::LOCAL { self } else { self.min(Self::Prompts) }
    }
}

impl Class {
    /// The most access that an agent of this class has.
    pub fn most_access(self) -> Access {
        if self == Self::Bypass { Access::Bypass } else { Access::Prompts }
    }
}

/// What an agent's profile lets the host do about its access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentRange {
    /// The least that it can be started with.
    pub least: Access,
    /// The most that the operator's settings give it. Its guest lowers this to what the agent's
    /// own settings give.
    pub most: Access,
    /// Whether it is the asker's own program, and so takes the asker's restricting flags.
    pub same_program: bool,
}

impl AgentRange {
    /// That of an agent which always has this access.
    pub const fn fixed(access: Access) -> Self {
        Self { least: access, most: access, same_program: false }
    }

    /// The access to start it with: as close to `ceiling` as it can be.
    pub(crate) fn within(self, ceiling: Access) -> Access {
        ceiling.min(self.most).max(self.least)
    }
}

impl Session {
    /// Whether it is to be protected, and distrusted, as a session that skips prompts.
    pub fn counts_as(&self) -> Class {
        self.class.max(self.access.class())
    }

    /// Its access, once its guest has found that its new process has `found`. That counts in full
    /// for the operator's own session on the local machine. Any other's it can only lower.
    pub(crate) fn access_with(&self, found: Access) -> Access {
        let is_operators = self.machine == MachineId::LOCAL && self.parent.is_none();
        if is_operators { found } else { self.access.min(found) }
    }

    /// The most access that it can give a delegate on `machine`. A guest can act as any session of
    /// its own, so `bypass` leaves no machine but the local one.
    pub(crate) fn can_give(&self, machine: MachineId) -> Access {
        let own = self.access.min(self.class.most_access());
        if machine == self.machine { own } else { own.believed_from(self.machine) }
    }
}

impl Delegation<'_> {
    /// The most access that this call allows its delegate, whatever its asker has.
    pub(crate) fn access_limit(&self) -> Access {
        [self.access, self.context.access].into_iter().flatten().min().unwrap_or(Access::Bypass)
    }
}

/// Whether two parties are of one class, both as they were started and by what they claim. A party
/// that is no session counts as `prompts`. Nobody shares the class `bypass` by a claim alone.
pub(crate) fn share_a_class(one: Option<&Session>, other: Option<&Session>) -> bool {
    let classes = |session: Option<&Session>| {
        session.map(|it| (it.class, it.access.class())).unwrap_or_default()
    };
    let (claimed, granted) = classes(one);
    claimed <= granted && (claimed, granted) == classes(other)
}

impl Step<'_, '_> {
    /// Takes a guest's reading of the flags and settings that an agent has just started with.
    pub fn started_with(&mut self, id: SessionId, found: Access) {
        self.edit(id, |it| (it.access, it.class) = (it.access_with(found), found.class()));
    }

    /// Takes the operator's word for a session's access.
    pub fn set_access(&mut self, id: SessionId, access: Access) -> Result<(), Refusal> {
        let session = self.broker.session(id).ok_or(Refusal::Archived(id))?;
        Broker::check_own(session)?;
        let before = session.class;
        self.edit(id, |session| (session.access, session.class) = (access, access.class()));
        if before != access.class() {
            self.record_class(id, before, access.class());
        }
        self.review_holds();
        Ok(())
    }
}
