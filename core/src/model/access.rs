//! Permission levels: how much an agent may do.
//!
//! A session has two records of its permissions. Its [`Access`] is what it is known to have been
//! given: by the host's launch, by the kernel's record of its command line, or by the operator. Its
//! [`Class`] also follows what its hooks and its guest claim. Any process under a session can make
//! such a claim, so a claim can add holds, but never removes one.

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{MachineId, Session, string_enum};

string_enum! {
    /// How much an agent may do, from the least to the most.
    #[derive(Default, Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Access {
        /// The agent changes no file.
        #[n(0)]
        ReadOnly = "read-only",
        /// The agent asks before it acts, or works inside a sandbox.
        #[default]
        #[n(1)]
        Prompts = "prompts",
        /// The agent neither asks nor has a sandbox.
        #[n(2)]
        Bypass = "bypass",
    }
}

string_enum! {
    /// Whether an agent skips permission prompts. Messages between the two classes are held.
    #[derive(Default, Serialize, Deserialize, Encode, Decode)]
    #[cbor(flat)]
    pub enum Class {
        /// The agent shows permission prompts, or its class is unknown.
        #[default]
        #[n(0)]
        Prompts = "prompts",
        /// The agent skips permission prompts.
        #[n(1)]
        Bypass = "bypass",
    }
}

impl Access {
    /// The class of an agent with this access.
    pub fn class(self) -> Class {
        if self == Self::Bypass { Class::Bypass } else { Class::Prompts }
    }

    /// This access, capped at what `machine`'s guest is trusted to claim. Only the local guest can
    /// grant `bypass`.
    pub(crate) fn trusted_from(self, machine: MachineId) -> Self {
        if machine == MachineId::LOCAL { self } else { self.min(Self::Prompts) }
    }
}

impl Class {
    /// The most access that an agent of this class has.
    pub fn most_access(self) -> Access {
        if self == Self::Bypass { Access::Bypass } else { Access::Prompts }
    }
}

/// The range of access that an agent's profile lets the host start it with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgentRange {
    /// The least access that the agent can be started with.
    pub least: Access,
    /// The most access that the operator's settings give the agent. Its guest lowers this to what
    /// the agent's own settings give.
    pub most: Access,
    /// Whether the agent is the same program as the asker, and so accepts the asker's restricting
    /// flags.
    pub same_program: bool,
    /// Whether the agent can be told which model to use.
    pub takes_model: bool,
    /// Whether it can be told how much effort to spend.
    pub takes_effort: bool,
}

impl AgentRange {
    /// The range of an agent that always has this access.
    pub const fn fixed(access: Access) -> Self {
        Self {
            least: access,
            most: access,
            same_program: false,
            takes_model: false,
            takes_effort: false,
        }
    }

    /// The access in this range that is closest to `ceiling`.
    pub(crate) fn within(self, ceiling: Access) -> Access {
        ceiling.min(self.most).max(self.least)
    }
}

impl Session {
    /// The class that the session is treated as: `bypass` if either its access or its claim says
    /// so.
    pub fn counts_as(&self) -> Class {
        self.class.max(self.access.class())
    }
}
