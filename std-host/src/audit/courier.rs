//! The thread that forwards: batches, and what to do after each answer.
//!
//! The cursor passes a row only when the collector has answered for it with a success. OTLP would
//! have a client drop what gets any status but four; here it waits, for a wrong key can be mended.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::collector::{Answer, Collector};
use super::{Forwarded, KIND, Trouble, records};
use crate::backoff::Backoff;
use crate::settings::Audit;
use crate::store::{self, Entry, Query, Store};

/// Rows in one batch, and the bytes of text after which it ends early.
const BATCH_ROWS: usize = 512;
const BATCH_BYTES: usize = 512 << 10;
/// How long a row waits for others. Each batch costs the engine a commit.
const LINGER: Duration = Duration::from_millis(200);
/// The pause after a failure.
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };
/// The longest `Retry-After` that is obeyed.
const LONGEST_ASKED: Duration = Duration::from_secs(60 * 60);

pub struct Courier {
    collector: Collector,
    path: PathBuf,
    store: Option<Store>,
    cursor: u64,
    /// The most rows in the next batch.
    rows: usize,
}

/// How one attempt went.
enum Step {
    NothingOwed,
    Forwarded(Forwarded),
    /// The batch is to be tried in smaller parts.
    Split,
    Failed(String, Option<Duration>),
}

impl Courier {
    pub fn new(settings: Audit, path: PathBuf, cursor: u64) -> Self {
        Self { collector: Collector::new(settings), path, store: None, cursor, rows: BATCH_ROWS }
    }

    /// Forwards until the other end of `bell` is dropped.
    pub fn run(mut self, bell: &Receiver<()>, trouble: &Trouble, report: impl Fn(Forwarded)) {
        let (mut failures, mut pause) = (0, Duration::ZERO);
        while rest(bell, pause) {
            let step = self.step().unwrap_or_else(|error| {
                Step::Failed(format!("the store cannot be read ({error})"), None)
            });
            pause = match step {
                Step::NothingOwed => {
                    trouble.set(None);
                    if bell.recv().is_err() {
                        return;
                    }
                    LINGER
                }
                Step::Forwarded(forwarded) => {
                    let (first, last) = forwarded.rows;
                    (self.cursor, failures) = (last, 0);
                    trouble.set(None);
                    report(forwarded);
                    // With a backlog there is nothing to linger for.
                    let owed = self.store.as_ref().and_then(|store| store.last_seq().ok());
                    let has_backlog = owed.is_some_and(|newest| newest > last + (last - first));
                    if has_backlog { Duration::ZERO } else { LINGER }
                }
                Step::Split => Duration::ZERO,
                Step::Failed(cause, asked) => {
                    trouble.set(Some(cause));
                    failures += 1;
                    back_off(failures, asked)
                }
            };
        }
    }

    fn step(&mut self) -> store::Result<Step> {
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(Store::reader(&self.path)?),
        };
        let query = Query { after: self.cursor, ..Query::default() };
        let batch = store.page(&query, self.rows, BATCH_BYTES)?;
        let (Some(first), Some(last)) = (batch.first(), batch.last()) else {
            return Ok(Step::NothingOwed);
        };
        let instance = store.instance()?;
        let post = |records| self.collector.post(&records::request(instance, records));
        let record = |entry: &Entry| records::record(entry, self.collector.settings.include_text);

        let answer = match post(batch.iter().map(record).collect()) {
            Answer::Unfit(..) if batch.len() > 1 => {
                self.rows = batch.len() / 2;
                return Ok(Step::Split);
            }
            // If the stand-in is turned down too, the fault is not this row's, and it waits.
            Answer::Unfit(status, cause) => {
                let answer = post(vec![records::stand_in(first, status.as_str())]);
                if matches!(answer, Answer::Taken(_)) {
                    tracing::warn!("audit: row {} went as a stand-in, because {cause}", first.seq);
                }
                answer
            }
            taken @ Answer::Taken(_) => {
                self.rows = (self.rows + self.rows.div_ceil(4)).min(BATCH_ROWS);
                taken
            }
            failed => failed,
        };
        Ok(match answer {
            Answer::Taken(rejection) => {
                if let Some(it) = &rejection {
                    let (count, from, to) = (it.count, first.seq, last.seq);
                    tracing::warn!(
                        "audit: {count} of rows {from}-{to} were rejected: {}",
                        it.cause
                    );
                }
                // A rejection becomes a row, whose own rejection must not become another for ever.
                let rejection = rejection.filter(|_| batch.iter().any(|row| row.kind != KIND));
                Step::Forwarded(Forwarded { rows: (first.seq, last.seq), rejection })
            }
            Answer::Unfit(_, cause) => Step::Failed(cause, None),
            Answer::Failed(cause, asked) => Step::Failed(cause, asked),
        })
    }
}

/// Lets `pause` pass, however often the bell rings. False as soon as forwarding is to end.
fn rest(bell: &Receiver<()>, pause: Duration) -> bool {
    let deadline = Instant::now() + pause;
    loop {
        match bell.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(()) => {}
            Err(ended) => return ended == RecvTimeoutError::Timeout,
        }
    }
}

/// The pause after so many failures in a row, or the longer one that the collector has asked for.
fn back_off(failures: u32, asked: Option<Duration>) -> Duration {
    RETRY.pause(failures - 1).max(asked.unwrap_or_default().min(LONGEST_ASKED))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_bound_and_the_collector_can_ask_for_more() {
        for (failures, most) in [(1, 500), (2, 1000), (5, 8000), (7, 30_000), (u32::MAX, 30_000)] {
            assert!((most / 2..=most).contains(&back_off(failures, None).as_millis()));
        }
        let minute = Duration::from_secs(60);
        assert_eq!(back_off(1, Some(minute)), minute);
        assert_eq!(back_off(1, Some(Duration::MAX)), LONGEST_ASKED);
        assert!(back_off(7, Some(Duration::ZERO)) >= RETRY.longest / 2);
    }
}
