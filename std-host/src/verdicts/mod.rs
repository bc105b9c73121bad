//! Getting screening's verdict without holding anyone up.
//!
//! Stage one takes microseconds, and runs where a text is read. All else can take seconds, so it
//! runs here, on threads that serve neither the engine nor a socket.
//!
//! | module | job |
//! |---|---|
//! | `lanes` | whose text is screened next |
//! | `hearsay` | what guests and other hosts say outside messages |

mod hearsay;
mod lanes;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio::time::timeout;

pub use self::hearsay::{Hearsay, Memory, WITHHELD};
pub use self::lanes::Lane;
use self::lanes::Lanes;
use crate::screening::Screener;

/// How long a guest's link may wait for stage two.
const HEARSAY_PATIENCE: Duration = Duration::from_secs(3);

type Job = Box<dyn FnOnce(&Screener) + Send>;

/// A screener, and the queue for its slow work.
pub struct Verdicts {
    pub screener: Arc<Screener>,
    runtime: runtime::Handle,
    lanes: Mutex<Lanes<Job>>,
}

impl Verdicts {
    /// Takes its threads from the current runtime's blocking pool.
    pub fn new(screener: Arc<Screener>) -> Arc<Self> {
        Arc::new(Self { screener, runtime: runtime::Handle::current(), lanes: Mutex::default() })
    }

    /// Has a job done after the earlier ones of its lane. This does not wait.
    pub fn queue(self: &Arc<Self>, lane: Lane, job: impl FnOnce(&Screener) + Send + 'static) {
        let mut next = self.lanes.lock().add(lane, Box::new(job));
        if next.is_some() {
            let verdicts = self.clone();
            self.runtime.spawn_blocking(move || {
                while let Some((lane, job)) = next {
                    job(&verdicts.screener);
                    next = verdicts.lanes.lock().finish(lane);
                }
            });
        }
    }

    /// Whether a short text from this machine is no hit.
    ///
    /// A model that is broken or still loading must not lock guests out, or nobody would hear its
    /// refusals. Stage one then decides, as it does where there is no model.
    pub async fn passes(self: &Arc<Self>, machine: &str, text: &str) -> bool {
        let mut verdict = self.screener.glance([text]);
        if verdict.is_none() {
            let ((tell, told), text) = (oneshot::channel(), text.to_owned());
            self.queue(Lane::Hearsay(machine.to_owned()), move |screener| {
                if !tell.is_closed() {
                    _ = tell.send(screener.screen(&text));
                }
            });
            verdict = timeout(HEARSAY_PATIENCE, told).await.ok().and_then(Result::ok);
        }
        match verdict {
            Some(Ok(verdict)) => !verdict.flagged,
            Some(Err(_)) | None => Screener::default().passes(text),
        }
    }
}
