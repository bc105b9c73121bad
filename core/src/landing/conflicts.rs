//! Warning two delegates, and their askers, that their changes would conflict.

use crate::broker::Step;
use crate::model::{ExchangeId, Note};

impl Step<'_, '_> {
    /// Sends each of the four sessions one note, which wakes nobody. Nothing is sent if either
    /// delegation has ended.
    pub fn warn_of_conflict(&mut self, exchanges: [ExchangeId; 2], files: &str) {
        let ends = exchanges.map(|id| self.broker.exchange(id).map(|it| (id, it.worker, it.asker)));
        let [Some(first), Some(second)] = ends else { return };
        for ((id, worker, asker), (_, other, other_asker)) in [(first, second), (second, first)] {
            self.try_post_note(
                worker,
                Some(id),
                Note::ComingConflict { one: None, other, files },
                true,
            );
            let is_told_already = asker == other || (asker == other_asker && id == second.0);
            if !is_told_already {
                let note = Note::ComingConflict { one: Some(worker), other, files };
                self.try_post_note(asker, Some(id), note, true);
            }
        }
    }
}
