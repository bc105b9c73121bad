//! Records for unit tests.

use crate::model::{Access, Class, Digest, Life, MachineId, Policy, Session, SessionId, Time};

pub(crate) const NOW: Time = Time(1_000_000);

/// A running session on the local machine.
pub fn session(id: SessionId, name: &str) -> Session {
    Session {
        id,
        machine: MachineId::LOCAL,
        remote_id: None,
        name: name.parse().unwrap(),
        nickname: None,
        folder: Digest::default(),
        conversation: None,
        parent: None,
        depth: 0,
        life: Life::Running,
        since: NOW,
        launches: 0,
        notices: 0,
        hops: 0,
        hops_from: None,
        access: Access::Prompts,
        class: Class::Prompts,
        policy: Policy::UNSET,
        project: Policy::UNSET,
        inherited: Policy::UNSET,
        awaits_trust: false,
        attention: crate::Attention::None,
    }
}
