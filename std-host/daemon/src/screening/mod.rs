//! Runs screening without blocking the engine or a socket.
//!
//! Stage one takes microseconds, and runs wherever a text is read. Stage two can take seconds, so
//! it is queued here and runs on threads of its own.
//!
//! | module | job |
//! |---|---|
//! | `lanes` | whose text is screened next |
//! | `cleared` | the strings that guests and other hosts send outside messages |

mod cleared;
mod lanes;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use self::cleared::{ClearedCache, ClearedStrings};
pub use self::lanes::Lane;
#[cfg(test)]
pub use self::lanes::THREADS;
use recado_screening::Screener;

use self::lanes::Lanes;

/// How long a guest's link may wait for stage two.
const STAGE_TWO_TIMEOUT: Duration = Duration::from_secs(3);

/// Texts up to this size go through stage one as soon as they are read. That is quicker than first
/// asking the broker whether the send is allowed.
pub const QUICK_BYTES: usize = 4096;

type Job = Box<dyn FnOnce(&Screener) + Send>;

/// A screener, and the queue of its slow jobs.
pub struct ScreeningQueue {
    pub screener: Arc<Screener>,
    runtime: runtime::Handle,
    lanes: Mutex<Lanes<Job>>,
}

impl ScreeningQueue {
    /// The jobs run on the current runtime'"'"'s pool of blocking threads.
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

    /// Whether a short text from this machine passes screening.
    ///
    /// If the model is broken or still loading, stage one decides alone. Otherwise guests would be
    /// locked out, and nobody would hear why messages are refused.
    pub async fn passes(self: &Arc<Self>, machine: &str, text: &str) -> bool {
        let mut result = self.screener.screen_quickly([text]);
        if result.is_none() {
            let ((tell, told), text) = (oneshot::channel(), text.to_owned());
            self.queue(Lane::Metadata(machine.to_owned()), move |screener| {
                if !tell.is_closed() {
                    _ = tell.send(screener.screen(&text));
                }
            });
            result = timeout(STAGE_TWO_TIMEOUT, told).await.ok().and_then(Result::ok);
        }
        match result {
            Some(Ok(result)) => !result.flagged,
            Some(Err(_)) | None => Screener::default().passes(text),
        }
    }
}
