//! What the engine is told, and the handle to tell it with.

use std::sync::{Arc, mpsc};

use recado_core::{Code, Envelope};
use recado_shim::home::Home;
use tokio::sync::OwnedSemaphorePermit;

use crate::audit::Forwarded;
use crate::files::{Done, Setback};
use crate::hosts::News;
use crate::machines::{Link, Received, Strangers};
use crate::operator::{Command, Failure, Response};
use crate::screening::Screened;
use crate::settings::Settings;
use crate::store::Query;

/// Where a command's response goes. It takes one, and is closed if nobody waits any more.
pub type Responder = tokio::sync::mpsc::Sender<Response>;

/// One thing for the engine to take in. Each sender bounds how many of its own are waiting.
pub enum Event {
    /// The settings files changed.
    Configured(Arc<Settings>),
    /// The operator wants something.
    Command(Command, Responder),
    /// The operator waits for the next timeline row that fits.
    Follow(Query, Responder),
    /// A guest has said hello, which has this place in its machine's window.
    Connected(Link, OwnedSemaphorePermit),
    /// It has sent a frame.
    Frame(Received),
    /// Its link has closed.
    Disconnected(Link),
    /// News of another host.
    Host(News),
    /// The machine with this name could not be started, for this cause, which may be quoted.
    StartFailed(String, String),
    /// VMs that are no machine's were turned away.
    Strangers(Strangers),
    /// The collector has answered for some timeline rows.
    Forwarded(Forwarded),
    /// A message has been screened.
    Screened(Envelope, Screened),
    /// It could not be screened, for this cause.
    Failed(Envelope, Code, String),
    /// A job on its files has ended.
    Carried(Envelope, Result<Done, Setback>),
    /// The host is stopping, once this is dropped.
    End(Responder),
}

/// The way to the engine, from any thread.
#[derive(Clone)]
pub struct Handle(mpsc::Sender<Event>);

impl Handle {
    /// A handle, and the other end to [`start`](super::start) an engine with.
    pub fn new() -> (Self, mpsc::Receiver<Event>) {
        let (sender, events) = mpsc::channel();
        (Self(sender), events)
    }

    /// Queues an event. An engine that has ended takes the process with it, so none is missed.
    pub fn send(&self, event: Event) {
        let _ = self.0.send(event);
    }

    /// Carries out one of the operator's commands.
    pub async fn command(&self, home: &Home, command: Command) -> Response {
        match command {
            Command::Prune => self.prune().await,
            Command::Sweep { .. } | Command::CheckSweep { .. } | Command::SweepInbox { .. } => {
                self.sweep(command).await
            }
            Command::Screen { session, seen } => self.screen(session, seen).await,
            Command::Reach { machine, reach } => self.reach(home.config(), machine, reach).await,
            _ => self.ask(command).await,
        }
    }

    /// Waits until the engine has made its last commit, and emptied the store's log.
    pub async fn end(&self) {
        let (responder, mut ended) = tokio::sync::mpsc::channel(1);
        self.send(Event::End(responder));
        ended.recv().await;
    }

    /// Has the engine take a command in one step.
    pub(super) async fn ask(&self, command: Command) -> Response {
        let (responder, mut response) = tokio::sync::mpsc::channel(1);
        self.send(Event::Command(command, responder));
        let ended = || Failure::new(Code::Unavailable, "the host is ending; its log says why");
        response.recv().await.ok_or_else(ended)?
    }
}
