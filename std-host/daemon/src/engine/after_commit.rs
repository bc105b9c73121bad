//! The work that waits for the open transaction to commit.
//!
//! Nothing leaves the engine before the state behind it is durable. If the commit fails, the work
//! is dropped. None of it may block: slow work is handed to other threads.

use std::path::PathBuf;
use std::sync::Arc;

use recado_api::Failure;
use recado_scanner::Scanner;
use serde::Serialize;
use tokio::runtime;

use super::Handle;
use super::responder::Responder;
use crate::link::Link;
use crate::machines::Starter;
use crate::screening::ScreeningQueue;
use crate::transfers::TransferManager;

/// What the engine hands slow work to.
pub struct Services {
    pub engine: Handle,
    pub runtime: runtime::Handle,
    pub screening: Arc<ScreeningQueue>,
    pub scanner: Scanner,
    pub transfers: Arc<TransferManager>,
    pub starter: Starter,
    /// The store's path, for threads that read it on a connection of their own.
    pub store: PathBuf,
}

/// A queue of work to do, in order, once the transaction has committed.
#[derive(Default)]
pub struct AfterCommit(Vec<Work>);

enum Work {
    Write(Link, Vec<u8>),
    Run(Box<dyn FnOnce(&Services)>),
}

impl AfterCommit {
    pub fn run(&mut self, work: impl FnOnce(&Services) + 'static) {
        self.0.push(Work::Run(Box::new(work)));
    }

    /// Writes frames to a link. Consecutive frames for one link leave in a single write.
    pub fn write(&mut self, link: &Link, frames: Vec<u8>) {
        match self.0.last_mut() {
            Some(Work::Write(same, earlier)) if same == link => earlier.extend(frames),
            _ => self.0.push(Work::Write(link.clone(), frames)),
        }
    }

    /// Closes a link, if there is one.
    pub fn close(&mut self, link: impl Into<Option<Link>>) {
        if let Some(link) = link.into() {
            self.run(move |_| link.close());
        }
    }

    pub fn respond<T: Serialize + 'static>(
        &mut self,
        responder: Responder<T>,
        response: Result<T, Failure>,
    ) {
        self.run(move |_| responder.send(response));
    }

    /// Drops the work, because the transaction has failed.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Does the work.
    pub fn flush(&mut self, services: &Services) {
        for work in self.0.drain(..) {
            match work {
                Work::Write(link, frames) => link.send(frames),
                Work::Run(run) => run(services),
            }
        }
    }
}
