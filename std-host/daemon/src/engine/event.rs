//! The engine's events, and the handle that sends them.

use std::sync::mpsc;

use recado_api::{Command, Failure, Request, Response, TimelineRow};
use recado_core::{Code, Envelope};
use recado_ipc::home::Home;
use recado_screening::ScreeningResult;
use recado_store::Query;
use serde_json::json;

use super::responder::Responder;
use super::tasks::TaskStep;
use crate::audit::Forwarded;
use crate::sink::Sink;
use crate::{hosts, machines, transfers};

/// One thing for the engine to handle. The queue is unbounded, and each source limits how many of
/// its own events are in it.
pub enum Event {
    /// A command from the operator.
    Command(Command, Responder),
    /// The operator waits for the next timeline row that matches.
    Follow(Query, Responder<Vec<TimelineRow>>),
    Machine(machines::Event),
    Host(hosts::Event),
    Transfer(transfers::Finished),
    /// The collector has accepted some timeline rows.
    Forwarded(Forwarded),
    /// A message has been screened, or screening it has failed.
    Screened(Envelope, Result<ScreeningResult, recado_screening::Error>),
    /// A task needs the broker, the store or a guest.
    Task(TaskStep),
    /// The host is stopping. It exits when the responder is dropped.
    End(Responder),
}

/// Sends events to the engine, from any thread.
#[derive(Clone)]
pub struct Handle(mpsc::Sender<Event>);

impl Handle {
    /// Returns a handle, and the receiver to [`start`](super::start) an engine with.
    pub fn new() -> (Self, mpsc::Receiver<Event>) {
        let (sender, events) = mpsc::channel();
        (Self(sender), events)
    }

    /// Queues an event. The process exits when the engine ends, so a failure to send loses nothing.
    pub fn send(&self, event: Event) {
        let _ = self.0.send(event);
    }

    /// A sink that wraps another module's events and queues them.
    pub fn sink<T: 'static>(&self, wrap: fn(T) -> Event) -> Sink<T> {
        let handle = self.clone();
        Sink::new(move |event| handle.send(wrap(event)))
    }

    /// Carries out one of the operator's commands. Most are one step of the engine. The others loop
    /// or wait around such steps, here on the runtime where that blocks nobody.
    pub async fn command(&self, home: &Home, command: Command) -> Response {
        match command {
            Command::Prune(_) => Ok(json!(self.prune().await?)),
            Command::CollectGarbage(it) => Ok(json!(self.collect_garbage(it.dry_run).await?)),
            Command::WatchScreen(request) => Ok(json!(self.watch_screen(request).await?)),
            Command::SetReach(request) => Ok(json!(self.set_reach(home.config(), request).await?)),
            _ => self.step(command).await,
        }
    }

    /// Waits until the engine has made its last commit, and checkpointed the store.
    pub async fn end(&self) {
        let (responder, mut ended) = Responder::channel();
        self.send(Event::End(responder));
        ended.recv().await;
    }

    /// Has the engine handle a request in one step.
    pub(super) async fn call<R: Request>(&self, request: R) -> Result<R::Response, Failure> {
        R::decode(self.step(request.into()).await)
    }

    /// Like [`call`](Self::call), for any command, and without decoding the response.
    pub(super) async fn step(&self, command: Command) -> Response {
        let (responder, mut response) = Responder::channel();
        self.send(Event::Command(command, responder));
        let ended = || Failure::new(Code::Unavailable, "the host is ending; its log says why");
        response.recv().await.ok_or_else(ended)?
    }
}
