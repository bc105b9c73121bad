//! What happens after a commit. Nothing here waits: slow work is handed to other threads.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use recado_core::{Code, MessageId};
use tokio::process::Command;
use tokio::runtime;

use super::event::Responder;
use super::timeline::Search;
use super::{Event, Handle};
use crate::audit::Bell;
use crate::files::{Carrier, Job};
use crate::machines::{Link, Starter};
use crate::operator::Response;
use crate::scanner::Scanner;
use crate::settings::Machine;
use crate::store::Message;
use crate::verdicts::{Lane, Verdicts};

/// How long `notify_command` may run.
const NOTIFY_LIMIT: Duration = Duration::from_secs(60);

/// What the engine hands slow work to.
pub struct Services {
    pub engine: Handle,
    pub runtime: runtime::Handle,
    pub verdicts: Arc<Verdicts>,
    pub scanner: Scanner,
    pub carrier: Arc<Carrier>,
    pub starter: Starter,
    /// Where the store is, for those who read it on a connection of their own.
    pub store: PathBuf,
}

pub enum Action {
    Send(Link, Vec<u8>),
    Close(Link),
    Start(String, Machine),
    /// Nobody waits for this machine to start any more.
    Started(String),
    Respond(Responder, Response),
    /// Another host may fetch the files that it has asked for.
    Allow(tokio::sync::mpsc::Sender<()>),
    Screen(Box<Message>),
    Search(Box<Search>),
    Carry(Box<Job>),
    /// Timeline rows wait for the forwarder.
    Forward(Bell),
    /// The jobs that need this link have lost it.
    Strand(Link),
    Discard(MessageId),
    /// Of the spool, only these messages' files are still wanted.
    Sweep(Vec<MessageId>),
    Notify {
        command: Vec<String>,
        session: String,
        reason: &'static str,
    },
}

impl Action {
    pub fn perform(self, services: &Services) {
        match self {
            Self::Send(link, frame) => link.send(frame),
            Self::Close(link) => link.close(),
            Self::Start(name, machine) => services.starter.start(name, machine),
            Self::Started(name) => services.starter.done(name),
            // If the operator has left, there is nobody to tell.
            Self::Respond(responder, response) => _ = responder.try_send(response),
            Self::Allow(asker) => _ = asker.try_send(()),
            Self::Screen(message) => {
                let engine = services.engine.clone();
                services.verdicts.queue(Lane::Messages(message.envelope.from), move |screener| {
                    engine.send(match screener.screen_all(message.texts()) {
                        Ok(verdict) => Event::Screened(message.envelope, verdict),
                        Err(error) => {
                            Event::Failed(message.envelope, Code::Unavailable, error.to_string())
                        }
                    });
                });
            }
            Self::Search(search) => {
                let (store, engine) = (services.store.clone(), services.engine.clone());
                services.runtime.spawn_blocking(move || search.run(&store, &engine));
            }
            Self::Forward(bell) => bell.ring(),
            Self::Carry(job) => services.carrier.start(*job),
            Self::Strand(link) => services.carrier.lost(&link),
            Self::Discard(message) => services.carrier.discard(message),
            Self::Sweep(pending) => services.carrier.sweep(&pending),
            Self::Notify { command, session, reason } => {
                // A name has no braces, so the second replacement finds nothing of the first's.
                let fill = |argument: &String| {
                    argument.replace("{session}", &session).replace("{reason}", reason)
                };
                services.runtime.spawn(notify(command.iter().map(fill).collect()));
            }
        }
    }
}

async fn notify(command: Vec<String>) {
    let Some((program, arguments)) = command.split_first() else { return };
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
    match tokio::time::timeout(NOTIFY_LIMIT, command.status()).await {
        Ok(Ok(status)) if status.success() => {}
        Ok(Ok(status)) => tracing::warn!("notify_command: {program} ended with {status}"),
        Ok(Err(error)) => tracing::warn!("notify_command: cannot run {program}: {error}"),
        Err(_) => tracing::warn!("notify_command: {program} was ended, for taking too long"),
    }
}
