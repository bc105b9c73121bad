//! The rule of reach, as the manual states it.

use std::collections::BTreeMap;

use recado_core::limits::DAY;
use recado_core::{MachineId, Session, SessionId, Time};

#[derive(Default)]
pub struct Model {
    /// The machines that have a `reach`.
    pub only: BTreeMap<MachineId, Vec<MachineId>>,
    /// When the latest message that one session got from another was sent.
    pub wrote: BTreeMap<(SessionId, SessionId), Time>,
}

impl Model {
    pub fn reaches(&self, from: MachineId, to: MachineId) -> bool {
        from == to || self.only.get(&from).is_none_or(|named| named.contains(&to))
    }

    pub fn may_send(&self, from: &Session, to: &Session, now: Time) -> bool {
        let is_reply = self.wrote.get(&(to.id, from.id)).is_some_and(|&then| now - then < DAY);
        self.reaches(from.machine, to.machine) || is_reply && self.reaches(to.machine, from.machine)
    }
}
