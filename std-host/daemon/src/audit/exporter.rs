//! The thread that exports the timeline: batching and retries.
//!
//! The cursor passes a row only when the collector has accepted it. OTLP tells a client to retry
//! only four statuses and to drop the data otherwise. Here the rows wait instead, because a wrong
//! key can be corrected.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use recado_config::Audit;
use recado_ipc::Backoff;
use recado_store::{AUDIT_KIND, Entry, Query, Store};

use super::collector::{Collector, ExportResult};
use super::{Forwarded, LastError, records};

/// The most rows in one batch, and the bytes of text after which a batch ends early.
const BATCH_ROWS: usize = 512;
const BATCH_BYTES: usize = 512 << 10;
/// How long a row waits for others to join its batch. Each batch costs the engine a commit.
const LINGER: Duration = Duration::from_millis(200);
/// The pause after a failure.
const RETRY: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };
/// The longest `Retry-After` that is obeyed.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60 * 60);

pub struct Exporter {
    collector: Collector,
    path: PathBuf,
    store: Option<Store>,
    cursor: u64,
    /// The most rows in the next batch.
    rows: usize,
}

/// The result of one attempt.
enum Attempt {
    UpToDate,
    Forwarded(Forwarded),
    /// The batch has to be retried in smaller parts.
    Split,
    Failed(String, Option<Duration>),
}

impl Exporter {
    pub fn new(settings: Audit, path: PathBuf, cursor: u64) -> Self {
        Self { collector: Collector::new(settings), path, store: None, cursor, rows: BATCH_ROWS }
    }

    /// Exports until the sender of `wakeup` is dropped.
    pub fn run(
        mut self,
        wakeup: &Receiver<()>,
        last_error: &LastError,
        report: impl Fn(Forwarded),
    ) {
        let (mut failures, mut pause) = (0, Duration::ZERO);
        while sleep_unless_stopped(wakeup, pause) {
            let step = self.step().unwrap_or_else(|error| {
                Attempt::Failed(format!("the store cannot be read ({error})"), None)
            });
            pause = match step {
                Attempt::UpToDate => {
                    last_error.set(None);
                    if wakeup.recv().is_err() {
                        return;
                    }
                    LINGER
                }
                Attempt::Forwarded(forwarded) => {
                    let (first, last) = forwarded.rows;
                    (self.cursor, failures) = (last, 0);
                    last_error.set(None);
                    report(forwarded);
                    // With a backlog, the next batch is already full.
                    let last_seq = self.store.as_ref().and_then(|store| store.last_seq().ok());
                    let has_backlog = last_seq.is_some_and(|newest| newest > last + (last - first));
                    if has_backlog { Duration::ZERO } else { LINGER }
                }
                Attempt::Split => Duration::ZERO,
                Attempt::Failed(cause, retry_after) => {
                    last_error.set(Some(cause));
                    failures += 1;
                    back_off(failures, retry_after)
                }
            };
        }
    }

    fn step(&mut self) -> recado_store::Result<Attempt> {
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(Store::reader(&self.path)?),
        };
        let query = Query { after: self.cursor, ..Query::default() };
        let batch = store.page(&query, self.rows, BATCH_BYTES)?;
        let (Some(first), Some(last)) = (batch.first(), batch.last()) else {
            return Ok(Attempt::UpToDate);
        };
        let instance = store.instance()?;
        let post = |records| self.collector.post(&records::request(instance, records));
        let record = |entry: &Entry| records::record(entry, self.collector.settings.include_text);

        let answer = match post(batch.iter().map(record).collect()) {
            ExportResult::Invalid(..) if batch.len() > 1 => {
                self.rows = batch.len() / 2;
                return Ok(Attempt::Split);
            }
            // If the placeholder is refused too, the fault is not this row's, so the row waits.
            ExportResult::Invalid(status, cause) => {
                let answer = post(vec![records::placeholder(first, status.as_str())]);
                if matches!(answer, ExportResult::Accepted(_)) {
                    tracing::warn!(
                        "audit: row {} was sent as a placeholder, because {cause}",
                        first.seq
                    );
                }
                answer
            }
            accepted @ ExportResult::Accepted(_) => {
                self.rows = (self.rows + self.rows.div_ceil(4)).min(BATCH_ROWS);
                accepted
            }
            failed => failed,
        };
        Ok(match answer {
            ExportResult::Accepted(rejection) => {
                if let Some(it) = &rejection {
                    let (count, from, to) = (it.count, first.seq, last.seq);
                    tracing::warn!(
                        "audit: {count} of rows {from}-{to} were rejected: {}",
                        it.cause
                    );
                }
                // A rejection is recorded as a row. If only such rows are rejected, recording that
                // would loop for ever.
                let rejection =
                    rejection.filter(|_| batch.iter().any(|row| row.kind != AUDIT_KIND));
                Attempt::Forwarded(Forwarded { rows: (first.seq, last.seq), rejection })
            }
            ExportResult::Invalid(_, cause) => Attempt::Failed(cause, None),
            ExportResult::Failed(cause, retry_after) => Attempt::Failed(cause, retry_after),
        })
    }
}

/// Sleeps for `pause`, ignoring wake-ups. Returns false as soon as exporting is to end.
fn sleep_unless_stopped(wakeup: &Receiver<()>, pause: Duration) -> bool {
    let deadline = Instant::now() + pause;
    loop {
        match wakeup.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(()) => {}
            Err(ended) => return ended == RecvTimeoutError::Timeout,
        }
    }
}

/// The pause after this many failures in a row, or a longer one that the collector asked for.
fn back_off(failures: u32, retry_after: Option<Duration>) -> Duration {
    RETRY.jittered_delay(failures - 1).max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER))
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
        assert_eq!(back_off(1, Some(Duration::MAX)), MAX_RETRY_AFTER);
        assert!(back_off(7, Some(Duration::ZERO)) >= RETRY.longest / 2);
    }
}
