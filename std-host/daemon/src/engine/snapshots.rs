//! Snapshots for the consoles that are watching.
//!
//! A snapshot is taken only while a console waits for one, only after something has happened, and
//! no more often than the [`Throttle`] allows. A flood of messages therefore costs only a few
//! snapshots.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use recado_api::Snapshot;
use recado_store::Result;
use serde_json::json;

use super::Engine;
use super::responder::Responder;
use super::throttle::Throttle;

/// The shortest interval after a snapshot, for each console that was sent it. Each has to parse and draw
/// it, so at a fixed rate many consoles would take the processors from the agents.
const INTERVAL: Duration = Duration::from_millis(40);

/// The consoles that wait for a snapshot.
#[derive(Default)]
pub struct SnapshotWatchers {
    /// Each waiting console, with the version that it has already seen.
    watchers: Vec<(Option<u64>, Responder)>,
    /// The last snapshot's version, and the store's change count when it was taken. It is cleared
    /// when the broker gets an input.
    current: Option<(u64, u64)>,
    throttle: Throttle,
}

impl SnapshotWatchers {
    pub fn watch(&mut self, seen: Option<u64>, responder: &Responder) {
        self.watchers.push((seen, responder.clone()));
    }

    /// Notes that the broker may have changed.
    pub fn mark_dirty(&mut self) {
        self.current = None;
    }

    /// How long until the next snapshot, if any console needs one. `changes` is the store's change
    /// count.
    pub fn due_in(&self, changes: u64) -> Option<Duration> {
        let is_behind = |(seen, responder): &(Option<u64>, Responder)| {
            !responder.is_closed() && seen.is_none_or(|seen| self.current != Some((seen, changes)))
        };
        self.watchers.iter().any(is_behind).then(|| self.throttle.remaining())
    }
}

impl Engine<'_> {
    /// Sends a snapshot to the consoles that are behind. This runs between transactions, so they
    /// never see a change that could still be rolled back.
    pub(super) fn send_snapshots(&mut self) -> Result<()> {
        let changes = self.world.store.changes();
        self.pending.watchers.watchers.retain(|(_, responder)| !responder.is_closed());
        if self.pending.watchers.due_in(changes) != Some(Duration::ZERO) {
            return Ok(());
        }
        let began = Instant::now();
        let snapshot = self.renderer().snapshot()?;
        let version = version_of(&snapshot);

        let watchers = &mut self.pending.watchers;
        watchers.current = Some((version, changes));
        let behind = watchers.watchers.extract_if(.., |(seen, _)| *seen != Some(version));
        let behind: Vec<_> = behind.map(|(_, responder)| responder).collect();
        watchers.throttle = Throttle::after(began, INTERVAL * behind.len().max(1) as u32);
        if !behind.is_empty() {
            self.services.runtime.spawn_blocking(move || {
                let result = json!(Snapshot { version, ..snapshot });
                behind.iter().for_each(|responder| responder.send(Ok(result.clone())));
            });
        }
        Ok(())
    }
}

/// A hash that is the same for equal values, in every process of one build.
pub fn version_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn a_snapshot_is_due_only_for_a_watcher_that_may_be_behind() {
        let mut watchers = SnapshotWatchers::default();
        assert_eq!(watchers.due_in(0), None);

        let (responder, console) = Responder::channel();
        watchers.watch(Some(7), &responder);
        watchers.current = Some((7, 0));
        assert_eq!(watchers.due_in(0), None);
        assert_eq!(watchers.due_in(1), Some(Duration::ZERO));
        watchers.mark_dirty();
        assert_eq!(watchers.due_in(0), Some(Duration::ZERO));
        watchers.throttle = Throttle::after(Instant::now(), Duration::from_secs(3600));
        assert!(watchers.due_in(0) > Some(Duration::ZERO));

        drop(console);
        assert_eq!(watchers.due_in(0), None);
    }
}
