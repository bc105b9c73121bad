//! Starts and stops transfer jobs. Nothing here blocks.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use recado_core::{Code, Envelope, MessageId};
use recado_ipc::Stream;
use recado_screening::Screener;
use recado_transfer::BlockingStream;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::job::{Job, JobResources};
use super::limits::JobLimits;
use super::serve_peer::serve_peer;
use super::spool::Spool;
use super::{JobOutput, Tickets, TransferError};
use crate::link::Link;
use crate::sink::Sink;

/// How long another host may pause a transfer, as it does while it screens the files.
const PEER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// Runs the engine's transfer jobs, and reports the result of each.
pub struct TransferManager {
    events: Sink<Finished>,
    pub(super) resources: JobResources,
    jobs: Mutex<Jobs>,
}

/// The end of a job.
pub struct Finished {
    /// The message, as it was when the job started.
    pub envelope: Envelope,
    pub result: Result<JobOutput, TransferError>,
}

#[derive(Default)]
struct Jobs {
    running: HashMap<MessageId, Arc<Running>>,
    limits: JobLimits,
}

/// A job that is queued or running. A message has at most one.
struct Running {
    job: Job,
    stop: CancellationToken,
}

impl TransferManager {
    /// Creates a manager whose jobs run on the current runtime. The files of held messages are kept
    /// in the folder `spool`.
    pub fn new(
        events: Sink<Finished>,
        screener: Arc<Screener>,
        tickets: Arc<Tickets>,
        spool: PathBuf,
    ) -> Self {
        let runtime = runtime::Handle::current();
        let resources = JobResources { runtime, screener, tickets, spool: Spool::at(spool) };
        Self { events, resources, jobs: Mutex::default() }
    }

    /// Queues a job, and cancels any earlier job for the same message.
    pub fn start(self: &Arc<Self>, job: Job) {
        let running = Arc::new(Running { job, stop: CancellationToken::new() });
        let mut jobs = self.jobs.lock();
        let permits = jobs.limits.queue(&running.job);
        if let Some(earlier) = jobs.running.insert(running.id(), running.clone()) {
            earlier.stop.cancel();
        }
        let transfers = self.clone();
        self.resources.runtime.spawn(async move {
            let Some(permits) = running.stop.run_until_cancelled(permits).await else { return };
            let work = {
                let (transfers, running) = (transfers.clone(), running.clone());
                move || {
                    transfers
                        .finish(&running, running.job.run(&transfers.resources, &running.stop));
                    drop(permits);
                }
            };
            if let Err(error) = thread::Builder::new().name("files".into()).spawn(work) {
                let cause =
                    format!("the host cannot start a thread ({error}); send it again later");
                transfers.finish(&running, Err(TransferError::new(Code::Unavailable, cause)));
            }
        });
    }

    /// Serves another host's request for files. `message` is `None` if that host may not have them.
    pub async fn serve_peer(&self, message: Option<MessageId>, stream: Stream) -> io::Result<()> {
        let JobResources { runtime, spool, .. } = &self.resources;
        let (spool, blocking) =
            (spool.clone(), BlockingStream::new(stream, runtime.clone(), PEER_TIMEOUT));
        run_on_thread(move || serve_peer(&spool, message, blocking)).await?
    }

    /// Fails the jobs that need this link, which has closed.
    pub fn lost(&self, link: &Link) {
        let needs = |it: &&Arc<Running>| it.job.task.ends().contains(&Some(link));
        let affected: Vec<_> = self.jobs.lock().running.values().filter(needs).cloned().collect();
        affected.iter().for_each(|running| self.finish(running, Err(TransferError::lost(link))));
    }

    /// Cancels a message's job without reporting a result, and removes its files from the spool.
    pub fn discard(&self, message: MessageId) {
        if let Some(running) = self.jobs.lock().running.remove(&message) {
            running.stop.cancel();
        }
        let spool = self.resources.spool.clone();
        self.resources.runtime.spawn_blocking(move || spool.remove(message));
    }

    /// Cancels every job, because a newly opened broker asks for its jobs again. In the spool, only
    /// the files of the `pending` messages are kept.
    pub fn reset(&self, pending: &[MessageId]) {
        self.jobs.lock().running.drain().for_each(|(_, running)| running.stop.cancel());
        let leftovers = self.resources.spool.leftovers(pending);
        let remove = move || leftovers.iter().for_each(|path| _ = recado_transfer::remove(path));
        self.resources.runtime.spawn_blocking(remove);
    }

    /// Ends a job and reports its result, unless it has already ended.
    fn finish(&self, running: &Running, result: Result<JobOutput, TransferError>) {
        let mut jobs = self.jobs.lock();
        if !running.stop.is_cancelled() {
            running.stop.cancel();
            jobs.running.remove(&running.id());
            match (running.job.task.ends(), result) {
                // The other host still has the files, and the broker asks for them again on the
                // next link.
                ([Some(host), _], Err(error)) if error.is_loss_of_host(host) => host.close(),
                (_, result) => {
                    self.events.send(Finished { envelope: running.job.message.envelope, result })
                }
            }
        }
    }
}

/// Runs blocking work on a thread of its own, because screening and the operator's commands need
/// the runtime's pool.
pub(super) async fn run_on_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    thread::Builder::new().name("files".into()).spawn(move || sender.send(work()))?;
    result.await.map_err(io::Error::other)
}

impl Running {
    fn id(&self) -> MessageId {
        self.job.message.envelope.id
    }
}
