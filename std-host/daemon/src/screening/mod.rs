//! Runs screening without blocking the engine or a socket.
//!
//! Stage one takes microseconds, and runs wherever a text is read. Stage two can take seconds, so
//! it is queued here and runs on threads of its own.
//!
//! | module | job |
//! |---|---|
//! | `lanes` | whose text is screened next |
//! | `cleared` | the strings that guests and other hosts send outside messages |
//! | `files` | the contents of attached files, and diffs |

mod cleared;
mod files;
mod lanes;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use recado_api::Diff;
use recado_core::Party;
use recado_store::FileFindings;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use self::cleared::{ClearedCache, ClearedStrings};
pub use self::files::FileScreener;
pub use self::lanes::Lane;
#[cfg(test)]
pub use self::lanes::THREADS;
use recado_screening::{Error, Screener, ScreeningResult};

use self::lanes::Lanes;

/// How long a guest's link may wait for stage two.
const STAGE_TWO_TIMEOUT: Duration = Duration::from_secs(3);

/// Texts up to this size go through stage one as soon as they are read. That is quicker than first
/// asking the broker whether the send is allowed.
const QUICK_BYTES: usize = 4096;

/// Whether a message's texts are short enough to be screened as they are read.
pub fn is_short<'t>(texts: impl IntoIterator<Item = &'t str>) -> bool {
    texts.into_iter().map(str::len).sum::<usize>() <= QUICK_BYTES
}

type Job = Box<dyn FnOnce(&Screener) + Send>;

/// A screener, and the queue of its slow jobs.
pub struct ScreeningQueue {
    pub screener: Arc<Screener>,
    runtime: runtime::Handle,
    lanes: Mutex<Lanes<Job>>,
}

impl ScreeningQueue {
    /// Creates a queue whose jobs run on the current runtime's pool of blocking threads.
    pub fn new(screener: Arc<Screener>) -> Arc<Self> {
        Arc::new(Self { screener, runtime: runtime::Handle::current(), lanes: Mutex::default() })
    }

    /// Queues a job behind the earlier ones in its lane. This does not block.
    pub fn queue(self: &Arc<Self>, lane: Lane, job: impl FnOnce(&Screener) + Send + 'static) {
        let mut next = self.lanes.lock().add(lane, Box::new(job));
        if next.is_some() {
            let screening = self.clone();
            self.runtime.spawn_blocking(move || {
                while let Some((lane, job)) = next {
                    job(&screening.screener);
                    next = screening.lanes.lock().finish(lane);
                }
            });
        }
    }

    /// Runs stage one on the calling thread. Returns `None` if the texts need stage two.
    pub fn screen_quickly<'t>(
        &self,
        texts: impl IntoIterator<Item = &'t str>,
    ) -> Option<Result<ScreeningResult, Error>> {
        self.screener.screen_quickly(texts)
    }

    /// Queues one text for both stages.
    pub fn screen_in_lane(
        self: &Arc<Self>,
        lane: Lane,
        text: &str,
    ) -> oneshot::Receiver<Result<ScreeningResult, Error>> {
        let text = text.to_owned();
        self.queue_for_result(lane, move |screener| screener.screen(&text))
    }

    /// Queues a diff that this party has delivered or asked for.
    pub fn screen_diff(
        self: &Arc<Self>,
        party: Party,
        Diff { diff, truncated }: Diff,
    ) -> oneshot::Receiver<Result<FileFindings, Error>> {
        self.queue_for_result(Lane::Diffs(party), move |screener| {
            files::screen_diff(screener, &diff, truncated)
        })
    }

    /// Queues a job that has a result. It is skipped if the receiver is dropped before its turn.
    fn queue_for_result<T: Send + 'static>(
        self: &Arc<Self>,
        lane: Lane,
        job: impl FnOnce(&Screener) -> T + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.queue(lane, move |screener| {
            if !sender.is_closed() {
                _ = sender.send(job(screener));
            }
        });
        receiver
    }

    /// Whether a short text from this machine passes screening.
    ///
    /// If the model is broken or still loading, stage one decides alone. Otherwise guests would be
    /// locked out, and nobody would hear why messages are refused.
    pub async fn passes(self: &Arc<Self>, machine: &str, text: &str) -> bool {
        let mut result = self.screen_quickly([text]);
        if result.is_none() {
            let queued = self.screen_in_lane(Lane::Metadata(machine.to_owned()), text);
            result = timeout(STAGE_TWO_TIMEOUT, queued).await.ok().and_then(Result::ok);
        }
        match result {
            Some(Ok(result)) => !result.flagged,
            Some(Err(_)) | None => Screener::default().passes(text),
        }
    }
}
