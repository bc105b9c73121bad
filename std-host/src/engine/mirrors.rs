//! What is known of other hosts only while this one runs.

use std::collections::{BTreeMap, HashMap};

use recado_core::{ExchangeId, MachineId};

use crate::operator::view;

#[derive(Default)]
pub struct Mirrors {
    /// Why a far host cannot be reached.
    pub(super) problems: HashMap<MachineId, String>,
    /// The version of a connected host's program, by its own word.
    pub(super) releases: HashMap<MachineId, String>,
    /// Far hosts' own exchanges, by their ids there.
    pub(super) exchanges: BTreeMap<MachineId, BTreeMap<ExchangeId, view::Exchange>>,
}

impl Mirrors {
    pub fn problem(&self, host: MachineId) -> Option<&str> {
        self.problems.get(&host).map(String::as_str)
    }

    pub fn release(&self, host: MachineId) -> Option<&str> {
        self.releases.get(&host).map(String::as_str)
    }

    /// The exchanges of the hosts that this one mirrors, ready to be shown.
    pub fn exchanges(&self) -> impl Iterator<Item = &view::Exchange> {
        self.exchanges.values().flat_map(BTreeMap::values)
    }
}
