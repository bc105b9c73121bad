//! What is known about the connected hosts, beyond what the broker holds.

use std::collections::{BTreeMap, HashMap};

use recado_core::{ExchangeId, MachineId};

/// What is known about other hosts. It is kept only in memory.
#[derive(Default)]
pub struct Mirrors {
    /// Why a far host cannot be reached.
    problems: HashMap<MachineId, String>,
    /// The version that each connected host says that it runs.
    releases: HashMap<MachineId, String>,
    /// The exchanges within each connected far host, by their ids on that host.
    exchanges: BTreeMap<MachineId, BTreeMap<ExchangeId, recado_api::Exchange>>,
}

impl Mirrors {
    pub fn problem(&self, host: MachineId) -> Option<&str> {
        self.problems.get(&host).map(String::as_str)
    }

    pub fn release(&self, host: MachineId) -> Option<&str> {
        self.releases.get(&host).map(String::as_str)
    }

    /// The exchanges of the hosts that this one mirrors, ready to be shown.
    pub fn exchanges(&self) -> impl Iterator<Item = &recado_api::Exchange> {
        self.exchanges.values().flat_map(BTreeMap::values)
    }

    /// The exchanges of one far host, to be updated.
    pub fn exchanges_of(
        &mut self,
        host: MachineId,
    ) -> &mut BTreeMap<ExchangeId, recado_api::Exchange> {
        self.exchanges.entry(host).or_default()
    }

    /// Records a new link, and forgets what was known from earlier ones.
    pub fn linked(&mut self, host: MachineId, release: &str) {
        self.retain(|other| other != host);
        self.releases.insert(host, release.to_owned());
    }

    pub fn unlinked(&mut self, host: MachineId) {
        self.releases.remove(&host);
        self.exchanges.remove(&host);
    }

    /// Forgets everything that depends on a link being up.
    pub fn unlink_all(&mut self) {
        self.releases.clear();
        self.exchanges.clear();
    }

    /// Records why a far host cannot be reached.
    pub fn failed(&mut self, host: MachineId, cause: &str) {
        self.problems.insert(host, cause.to_owned());
    }

    /// Forgets the hosts for which `is_kept` is false.
    pub fn retain(&mut self, is_kept: impl Fn(MachineId) -> bool) {
        self.problems.retain(|&host, _| is_kept(host));
        self.releases.retain(|&host, _| is_kept(host));
        self.exchanges.retain(|&host, _| is_kept(host));
    }
}
