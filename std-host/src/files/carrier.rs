//! Starting and stopping jobs. Nothing here waits.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use recado_core::{Code, MessageId};
use recado_shim::files::Line;
use recado_shim::guest::Stream;
use tokio::runtime;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::job::{Job, Means};
use super::lend::lend;
use super::spool::Spool;
use super::turns::Turns;
use super::{Done, Setback, Tickets};
use crate::engine::{Event, Handle};
use crate::machines::Link;
use crate::screening::Screener;

/// How long another host may leave files waiting, as it does while it screens their names.
const LENDING: Duration = Duration::from_secs(10 * 60);

/// Does the engine's jobs, and tells it how each went.
pub struct Carrier {
    engine: Handle,
    means: Means,
    jobs: Mutex<Jobs>,
}

#[derive(Default)]
struct Jobs {
    running: HashMap<MessageId, Arc<Running>>,
    turns: Turns,
}

/// A message's one job, from when it is queued.
struct Running {
    job: Job,
    stop: CancellationToken,
}

impl Carrier {
    /// A carrier on the current runtime, which keeps held files in the folder `spool`.
    pub fn new(
        engine: Handle,
        screener: Arc<Screener>,
        tickets: Arc<Tickets>,
        spool: PathBuf,
    ) -> Self {
        let runtime = runtime::Handle::current();
        let means = Means { runtime, screener, tickets, spool: Spool::at(spool) };
        Self { engine, means, jobs: Mutex::default() }
    }

    /// Queues a job, in place of any other for its message.
    pub fn start(self: &Arc<Self>, job: Job) {
        let running = Arc::new(Running { job, stop: CancellationToken::new() });
        let mut jobs = self.jobs.lock();
        let turn = jobs.turns.queue(&running.job);
        if let Some(earlier) = jobs.running.insert(running.id(), running.clone()) {
            earlier.stop.cancel();
        }
        let carrier = self.clone();
        self.means.runtime.spawn(async move {
            let Some(turn) = running.stop.run_until_cancelled(turn).await else { return };
            let work = {
                let (carrier, running) = (carrier.clone(), running.clone());
                move || {
                    carrier.finish(&running, running.job.run(&carrier.means, &running.stop));
                    drop(turn);
                }
            };
            if let Err(error) = thread::Builder::new().name("files".into()).spawn(work) {
                let cause =
                    format!("the host cannot start a thread ({error}); send it again later");
                carrier.finish(&running, Err(Setback::new(Code::Unavailable, cause)));
            }
        });
    }

    /// Does another host's chore on a thread, with this message's files if it may have any.
    pub async fn lend(&self, message: Option<MessageId>, stream: Stream) -> io::Result<()> {
        let Means { runtime, spool, .. } = &self.means;
        let (spool, line) = (spool.clone(), Line::new(stream, runtime.clone(), LENDING));
        // Not one of the runtime's: screening and the operator's commands need those.
        let (tell, lent) = oneshot::channel();
        thread::Builder::new()
            .name("files".into())
            .spawn(move || tell.send(lend(&spool, message, line)))?;
        lent.await.map_err(io::Error::other)?
    }

    /// Ends the jobs that need this link, which has closed.
    pub fn lost(&self, link: &Link) {
        let needs = |it: &&Arc<Running>| it.job.task.ends().contains(&Some(link));
        let stranded: Vec<_> = self.jobs.lock().running.values().filter(needs).cloned().collect();
        stranded.iter().for_each(|running| self.finish(running, Err(Setback::lost(link))));
    }

    /// Stops a message's job without a word, and removes what the host has of its files.
    pub fn discard(&self, message: MessageId) {
        if let Some(running) = self.jobs.lock().running.remove(&message) {
            running.stop.cancel();
        }
        let spool = self.means.spool.clone();
        self.means.runtime.spawn_blocking(move || spool.remove(message));
    }

    /// Begins afresh, for a broker that has just been opened and will ask for its jobs again. Of the
    /// spool, only these messages' parcels stay.
    pub fn sweep(&self, pending: &[MessageId]) {
        self.jobs.lock().running.drain().for_each(|(_, running)| running.stop.cancel());
        let strays = self.means.spool.strays(pending);
        let remove = move || strays.iter().for_each(|path| _ = recado_shim::files::remove(path));
        self.means.runtime.spawn_blocking(remove);
    }

    /// Ends a job and tells the engine, unless it has been ended already.
    fn finish(&self, running: &Running, outcome: Result<Done, Setback>) {
        let mut jobs = self.jobs.lock();
        if !running.stop.is_cancelled() {
            running.stop.cancel();
            jobs.running.remove(&running.id());
            match (running.job.task.ends(), outcome) {
                // The other host still has the files, and the broker asks again on its next link.
                ([Some(host), _], Err(setback)) if setback.is_cut_from(host) => host.close(),
                (_, outcome) => {
                    self.engine.send(Event::Carried(running.job.message.envelope, outcome))
                }
            }
        }
    }
}

impl Running {
    fn id(&self) -> MessageId {
        self.job.message.envelope.id
    }
}
