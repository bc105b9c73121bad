//! Snapshots for the consoles that watch.
//!
//! One is taken only while a console waits, after something has happened, and after a rest that
//! grows with what the last one cost. So a flood of messages is a few snapshots.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use serde_json::json;

use super::Engine;
use super::event::Responder;
use super::rest::Rest;
use crate::operator::view::Snapshot;
use crate::store::Result;

/// The shortest rest between two snapshots.
const REST: Duration = Duration::from_millis(40);

#[derive(Default)]
pub struct Feed {
    /// Each with the version that it has seen.
    watchers: Vec<(Option<u64>, Responder)>,
    /// The last snapshot's version and the store's count of changes, unless the broker has had an
    /// input since.
    current: Option<(u64, u64)>,
    rest: Rest,
}

impl Feed {
    pub fn watch(&mut self, seen: Option<u64>, responder: &Responder) {
        self.watchers.push((seen, responder.clone()));
    }

    /// Notes that the broker may have changed.
    pub fn stir(&mut self) {
        self.current = None;
    }

    /// How long until the next snapshot, if one is wanted of a store with so many changes.
    pub fn due_in(&self, changes: u64) -> Option<Duration> {
        let is_behind = |(seen, responder): &(Option<u64>, Responder)| {
            !responder.is_closed() && seen.is_none_or(|seen| self.current != Some((seen, changes)))
        };
        self.watchers.iter().any(is_behind).then(|| self.rest.left())
    }
}

impl Engine<'_> {
    /// Answers the watchers that are behind. It is called between transactions, so they see nothing
    /// that could be rolled back.
    pub(super) fn feed_watchers(&mut self) -> Result<()> {
        let changes = self.ledger.store.changes();
        self.waiting.feed.watchers.retain(|(_, responder)| !responder.is_closed());
        if self.waiting.feed.due_in(changes) != Some(Duration::ZERO) {
            return Ok(());
        }
        let began = Instant::now();
        let snapshot = self.view().snapshot()?;
        let version = version_of(&snapshot);

        let feed = &mut self.waiting.feed;
        feed.current = Some((version, changes));
        feed.rest = Rest::after(began, REST);
        let behind = feed.watchers.extract_if(.., |(seen, _)| *seen != Some(version));
        let behind: Vec<_> = behind.map(|(_, responder)| responder).collect();
        if !behind.is_empty() {
            self.services.runtime.spawn_blocking(move || {
                let result = json!(Snapshot { version, ..snapshot });
                behind.iter().for_each(|responder| _ = responder.try_send(Ok(result.clone())));
            });
        }
        Ok(())
    }
}

/// The same for equal values, in every process of one build.
pub fn version_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    #[test]
    fn a_snapshot_is_due_only_for_a_watcher_that_may_be_behind() {
        let mut feed = Feed::default();
        assert_eq!(feed.due_in(0), None);

        let (responder, console) = mpsc::channel(1);
        feed.watch(Some(7), &responder);
        feed.current = Some((7, 0));
        assert_eq!(feed.due_in(0), None);
        assert_eq!(feed.due_in(1), Some(Duration::ZERO));
        feed.stir();
        assert_eq!(feed.due_in(0), Some(Duration::ZERO));
        feed.rest = Rest::after(Instant::now(), Duration::from_secs(3600));
        assert!(feed.due_in(0) > Some(Duration::ZERO));

        drop(console);
        assert_eq!(feed.due_in(0), None);
    }
}
