//! Work that takes several turns with guests, written as `async` code.
//!
//! A task runs on the runtime, so the engine never waits for git. Whatever it needs from the broker or
//! the store it gets in a [step](Task::step), which the engine runs like any other event. Tasks are
//! not stored: after a crash, the broker's effects start them again.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use recado_api::{Diff, Failure};
use recado_core::{Code, Connection, MachineId, Party, Refusal};
use recado_ipc::Backoff;
use recado_ipc::requests::GuestRequest;
use recado_store::{FileFindings, Result, WITHHELD};
use recado_text::excerpt::bounded;
use serde::Serialize;
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::commands::{CommandResult, split_store_error};
use super::requests::RequestError;
use super::responder::Responder;
use super::{Engine, Event, Handle};
use crate::link::Link;
use crate::screening::ScreeningQueue;
use crate::transfers::TransferManager;

/// How long a task waits before it tries again on a machine that was not connected.
const RETRY: Backoff = Backoff::millis(50, 2000);

/// The most bytes that are kept of a guest's own explanation.
const CAUSE_BYTES: usize = 2000;

type StepWork = Box<dyn FnOnce(&mut Engine<'_>) -> Result<()> + Send>;

/// One step of a task, on its way to the engine.
pub struct TaskStep(Mutex<Option<StepWork>>);

impl TaskStep {
    pub(super) fn run(&self, engine: &mut Engine<'_>) -> Result<()> {
        self.0.lock().take().map_or(Ok(()), |work| work(engine))
    }
}

/// Why a task has no result.
pub(super) enum TaskError {
    /// Nobody wants the result any more, or the store has failed.
    Cancelled,
    /// A machine is not connected, so the task may succeed later.
    Disconnected(Failure),
    /// The message may quote a guest, and has not been screened.
    Failed(Failure),
}

pub(super) type TaskResult<T> = std::result::Result<T, TaskError>;

impl TaskError {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self::Failed(Failure::new(code, message))
    }

    pub fn into_failure(self) -> Failure {
        match self {
            Self::Cancelled => Failure::new(
                Code::Unavailable,
                "the host could not store that; see `recado doctor`, and try again",
            ),
            Self::Disconnected(failure) | Self::Failed(failure) => failure,
        }
    }
}

/// A task's access to the engine and to guests.
#[derive(Clone)]
pub(super) struct Task {
    engine: Handle,
    /// Once this is false, the task's steps and requests are cancelled.
    is_wanted: Arc<dyn Fn(&Engine<'_>) -> bool + Send + Sync>,
    screening: Arc<ScreeningQueue>,
    pub transfers: Arc<TransferManager>,
}

impl Engine<'_> {
    /// Starts a task after the commit. It ends with this broker, or when `is_wanted` turns false.
    pub(super) fn spawn<F: Future<Output = TaskResult<()>> + Send + 'static>(
        &mut self,
        is_wanted: impl Fn(&Engine<'_>) -> bool + Send + Sync + 'static,
        work: impl FnOnce(Task) -> F + 'static,
    ) {
        let generation = self.generation;
        self.after_commit.run(move |services| {
            services.runtime.spawn(work(Task {
                engine: services.engine.clone(),
                is_wanted: Arc::new(move |engine| {
                    engine.generation == generation && is_wanted(engine)
                }),
                screening: services.screening.clone(),
                transfers: services.transfers.clone(),
            }));
        });
    }

    /// Starts a task whose result is the response to one of the operator's commands.
    pub(super) fn spawn_command<
        T: Serialize + 'static,
        F: Future<Output = TaskResult<T>> + Send + 'static,
    >(
        &mut self,
        responder: Responder<T>,
        work: impl FnOnce(Task) -> F + Send + 'static,
    ) -> CommandResult<()> {
        let respond = async move |task| {
            responder.send(work(task).await.map_err(TaskError::into_failure));
            Ok(())
        };
        self.spawn(|_| true, respond);
        Ok(())
    }

    /// A test of whether a machine still has the link that it has now. The broker orders a machine's
    /// work again on each new link, so what was begun on an earlier one must not count.
    pub(super) fn has_same_link(
        &self,
        machine: MachineId,
    ) -> impl Fn(&Engine<'_>) -> bool + Send + Sync + use<> {
        let link = self.links.get(&machine).cloned();
        move |engine| engine.links.get(&machine) == link.as_ref()
    }

    /// The link of a machine whose guest has finished its sync.
    fn synced_link(&self, machine: MachineId) -> Result<std::result::Result<Link, Failure>> {
        let link = self
            .links
            .get(&machine)
            .filter(|_| self.broker.connection(machine) == Connection::Connected);
        split_store_error(self.or_refuse(None, link.cloned().ok_or(Refusal::MachineOff(machine))))
    }
}

impl Task {
    /// Sends the engine some work, which gives the result to the sender that it is passed.
    async fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine<'_>, oneshot::Sender<TaskResult<T>>) -> Result<()>
        + Send
        + 'static,
    ) -> TaskResult<T> {
        let ((sender, result), is_wanted) = (oneshot::channel(), self.is_wanted.clone());
        let work: StepWork =
            Box::new(move |engine| if is_wanted(engine) { work(engine, sender) } else { Ok(()) });
        self.engine.send(Event::Task(TaskStep(Mutex::new(Some(work)))));
        result.await.map_err(|_| TaskError::Cancelled)?
    }

    /// Runs `work` on the engine, and returns its result once that has been committed.
    pub async fn step<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine<'_>) -> CommandResult<T> + Send + 'static,
    ) -> TaskResult<T> {
        self.submit(|engine, sender| {
            let result = split_store_error(work(engine))?.map_err(TaskError::Failed);
            engine.after_commit.run(|_| _ = sender.send(result));
            engine.run_effects(None)
        })
        .await
    }

    /// The current link of a machine.
    pub async fn link(&self, machine: MachineId) -> TaskResult<Link> {
        self.submit(move |engine, sender| {
            let _ = sender.send(engine.synced_link(machine)?.map_err(TaskError::Disconnected));
            Ok(())
        })
        .await
    }

    /// Sends a request to a machine's guest, and waits for the response.
    pub async fn ask<R: GuestRequest>(
        &self,
        machine: MachineId,
        request: R,
    ) -> TaskResult<R::Response> {
        // The engine gives a request up once this future has been dropped.
        let waiting = Arc::new(());
        let is_waiting = Arc::downgrade(&waiting);
        self.submit(move |engine, sender| {
            if let Err(failure) = engine.synced_link(machine)? {
                let _ = sender.send(Err(TaskError::Disconnected(failure)));
                return Ok(());
            }
            engine.request_guest(
                machine,
                request,
                move || is_waiting.strong_count() > 0,
                move |engine, response| {
                    let name = engine.world.store.machine_name(machine);
                    let _ = sender.send(response.map_err(|error| match error {
                        RequestError::Failed(cause) => {
                            TaskError::new(Code::Unavailable, bounded(&cause, CAUSE_BYTES))
                        }
                        RequestError::Malformed => TaskError::new(
                            Code::Unavailable,
                            format!(
                                "the answer of {name}'s guest cannot be decoded; upgrade that guest"
                            ),
                        ),
                        RequestError::Abandoned => TaskError::Disconnected(Failure::new(
                            Code::Unavailable,
                            format!("the guest of {name} was lost; try again"),
                        )),
                    }));
                    Ok(())
                },
            )
        })
        .await
    }

    /// Repeats an attempt for as long as it fails only because a machine is not connected.
    pub async fn when_connected<T, F: Future<Output = TaskResult<T>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> TaskResult<T> {
        let mut delay = RETRY.first;
        loop {
            match attempt().await {
                Err(TaskError::Disconnected(_)) => sleep(delay).await,
                result => return result,
            }
            delay = RETRY.next_delay(delay);
        }
    }

    /// Screens a diff that this party has delivered or asked for.
    pub async fn screen_diff(&self, party: Party, diff: Diff) -> TaskResult<FileFindings> {
        let screened = self.screening.screen_diff(party, diff).await;
        let screened = screened.map_err(|_| TaskError::Cancelled)?;
        screened.map_err(|error| TaskError::new(Code::Unavailable, error.to_string()))
    }

    /// Whether a text from a guest may be shown to agents.
    pub async fn is_cleared(&self, text: &str) -> bool {
        self.screening.passes("repositories", text).await
    }

    /// A text from a guest as agents may be shown it.
    pub async fn cleared(&self, text: String) -> String {
        if self.is_cleared(&text).await { text } else { WITHHELD.into() }
    }
}

/// Gives up on a guest that takes longer than `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = TaskResult<T>>,
) -> TaskResult<T> {
    let late = |_| {
        TaskError::new(
            Code::Unavailable,
            format!("its machine did not answer in {} s; try again", limit.as_secs()),
        )
    };
    tokio::time::timeout(limit, work).await.map_err(late)?
}
