//! The table of unfinished landings, which holds a first-in, first-out queue for each target branch.

use heapless::Vec;

use super::collections::{Keyed, SortedTable};
use crate::model::{Landing, LandingId, LandingStatus, MachineId, Time};

pub(crate) struct LandingEntry {
    landing: Landing,
    /// When the landing's step may be ordered. `None` while that step is being carried out. This is
    /// not stored, so a broker that was just opened orders every step again.
    due: Option<Time>,
}

impl Keyed for LandingEntry {
    type Key = LandingId;

    fn key(&self) -> LandingId {
        self.landing.id
    }
}

pub(crate) type LandingStorage<const N: usize> = Vec<LandingEntry, N>;

/// Unfinished landings sorted by id, and so by age.
pub(crate) struct LandingTable<'a>(SortedTable<'a, LandingEntry>);

impl<'a> LandingTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut LandingStorage<N>) -> Self {
        Self(SortedTable::new(storage))
    }

    pub fn len(&self) -> usize {
        self.0.rows().len()
    }

    pub fn free(&self) -> usize {
        self.0.free()
    }

    pub fn get(&self, id: LandingId) -> Option<&Landing> {
        self.0.get(id).map(|entry| &entry.landing)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Landing> + Clone {
        self.0.rows().iter().map(|entry| &entry.landing)
    }

    /// Adds or replaces a landing, or removes it if it is over. Its step is then due at once.
    /// Returns `false` if the table is full.
    pub fn put(&mut self, landing: Landing) -> bool {
        self.0.remove(landing.id);
        landing.status.is_final() || self.0.insert(LandingEntry { landing, due: Some(Time(0)) })
    }

    /// The turn for a landing that joins a queue now, which is after every other.
    pub fn next_turn(&self) -> u32 {
        self.iter().map(|landing| landing.turn.saturating_add(1)).max().unwrap_or(1)
    }

    /// Whether no other landing into the same target is active, or queued ahead of this one.
    pub fn is_next(&self, landing: &Landing) -> bool {
        let is_ahead = |other: &Landing| match other.status {
            LandingStatus::Queued => (other.turn, other.id) < (landing.turn, landing.id),
            status => status.is_active() && other.id != landing.id,
        };
        !self
            .iter()
            .any(|it| (it.machine, it.target) == (landing.machine, landing.target) && is_ahead(it))
    }

    /// When a landing's step may be ordered, or `None` while it is being carried out.
    pub fn due(&self, id: LandingId) -> Option<Time> {
        self.0.get(id)?.due
    }

    pub fn set_due(&mut self, id: LandingId, due: Option<Time>) {
        if let Some(entry) = self.0.get_mut(id) {
            entry.due = due;
        }
    }

    /// Makes the steps that a machine was carrying out due again.
    pub fn abandon_steps(&mut self, machine: MachineId) {
        let entries = self.0.rows_mut().iter_mut().filter(|it| it.landing.machine == machine);
        entries.for_each(|entry| entry.due = entry.due.or(Some(Time(0))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{CallId, Digest, Party, SessionId, Work};

    fn landing(id: u64, target: &str, status: LandingStatus, turn: u32) -> Landing {
        Landing {
            id: LandingId(id),
            work: Work { author: SessionId(id), exchange: None, asker: None },
            requester: Party::Operator,
            call: CallId { link: 0, number: 0 },
            machine: MachineId::LOCAL,
            target: Digest::of([target]),
            head: "1111111111111111111111111111111111111111".parse().unwrap(),
            options: Digest::default(),
            runs_checks: true,
            status,
            reason: None,
            since: Time(0),
            turn,
            retries: 0,
            checked: None,
        }
    }

    #[test]
    fn each_target_goes_in_the_order_of_approval_and_a_held_landing_delays_nobody() {
        use LandingStatus::*;
        let mut storage = LandingStorage::<4>::new();
        let mut table = LandingTable::new(&mut storage);
        let [held, late, early, elsewhere] = [
            landing(1, "main", Held, 0),
            landing(2, "main", Queued, 3),
            landing(3, "main", Queued, 1),
            landing(4, "release", Queued, 2),
        ];
        assert!([held, late, early, elsewhere].into_iter().all(|it| table.put(it)));
        assert!(!table.put(landing(5, "main", Held, 0)));
        assert_eq!(table.next_turn(), 4);
        assert_eq!([late, early, elsewhere].map(|it| table.is_next(&it)), [false, true, true]);

        table.put(Landing { status: Blocked, ..early });
        assert!(!table.is_next(&late));
        table.put(Landing { status: Landed, ..early });
        assert!(table.is_next(&late) && table.get(early.id).is_none());
    }

    #[test]
    fn a_lost_link_makes_a_running_step_due_again() {
        let mut storage = LandingStorage::<1>::new();
        let mut table = LandingTable::new(&mut storage);
        table.put(landing(1, "main", LandingStatus::Checking, 1));
        table.set_due(LandingId(1), None);
        table.abandon_steps(MachineId(7));
        assert_eq!(table.due(LandingId(1)), None);
        table.abandon_steps(MachineId::LOCAL);
        assert_eq!(table.due(LandingId(1)), Some(Time(0)));
    }
}
