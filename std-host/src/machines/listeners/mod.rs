//! Listening where the settings say. Where a guest arrives is all that says which machine it is.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_shim::guest::Stream;
use recado_shim::os;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_vsock::{VMADDR_CID_ANY, VsockAddr, VsockListener};

use super::Gateway;
use super::connection::ACCEPT_PAUSE;
use super::door::{CONNECTIONS, Door};
use super::socket::{self, SocketFile};
use super::strangers::Tally;
use crate::engine::Event;
use crate::settings::{Listen, Settings};

/// The vsock port that every VM dials.
const PORT: u32 = 5835;
/// How often a listener that could not be bound is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// The files that the host has open besides its machines' connections.
const OTHER_FILES: usize = 1024;

/// The one port that all VMs share. Tests stand in for the kernel's.
pub trait Port: Sized {
    fn open() -> io::Result<Self>;

    /// The next connection, and the context id that the kernel says it comes from.
    fn next(&mut self) -> impl Future<Output = io::Result<(Stream, u32)>> + Send;
}

impl Port for VsockListener {
    fn open() -> io::Result<Self> {
        Self::bind(VsockAddr::new(VMADDR_CID_ANY, PORT))
    }

    async fn next(&mut self) -> io::Result<(Stream, u32)> {
        let (stream, peer) = self.accept().await?;
        Ok((Box::new(stream), peer.cid()))
    }
}

/// One machine that is listened for. Dropping this ends its connections.
struct Listening {
    at: Listen,
    door: Arc<Door>,
    socket: Option<SocketFile>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.door.shut.cancel();
    }
}

/// The listeners of every machine but the local one.
pub struct Listeners<P = VsockListener> {
    gateway: Gateway,
    /// As the files give them.
    settings: Settings,
    machines: BTreeMap<String, Listening>,
    /// Open only while some machine is known by a context id.
    port: Option<P>,
    strangers: Tally,
    /// Why some machines cannot be listened for.
    problems: Vec<String>,
    bound_at: Instant,
}

impl<P: Port> Listeners<P> {
    /// Binds the listeners of these settings.
    pub fn bind(gateway: Gateway, settings: Settings) -> Self {
        let (machines, port, strangers, problems) = Default::default();
        let bound_at = Instant::now();
        let mut listeners =
            Self { gateway, settings, machines, port, strangers, problems, bound_at };
        listeners.rebind();
        listeners
    }

    /// The settings, with the listeners that could not be bound among their problems.
    pub fn settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        settings.problems.extend(self.problems.iter().cloned());
        settings
    }

    /// Follows each change of the settings, and only then passes it on: to the engine, and
    /// after that to `then`.
    pub async fn follow(
        mut self,
        mut changes: UnboundedReceiver<Settings>,
        mut then: impl FnMut(&Settings),
    ) {
        loop {
            let changed = tokio::select! {
                Some(settings) = changes.recv() => {
                    self.settings = settings;
                    self.rebind();
                    true
                }
                () = sleep_until(self.bound_at + RETRY), if !self.problems.is_empty() => {
                    self.rebind()
                }
                (stream, cid) = arrival(self.port.as_mut()) => {
                    self.admit(stream, cid);
                    false
                }
                summary = self.strangers.sum_up() => {
                    summary.into_iter().for_each(|it| self.gateway.engine.send(Event::Strangers(it)));
                    false
                }
            };
            // Nothing was awaited since the binding, so no guest of a new machine is ahead of this.
            if changed {
                self.gateway.engine.send(Event::Configured(Arc::new(self.settings())));
                then(&self.settings);
            }
        }
    }

    fn admit(&mut self, stream: Stream, cid: u32) {
        if let Some(machine) = self.machines.values().find(|it| it.at == Listen::Vsock(cid)) {
            self.gateway.admit(&machine.door, stream);
        } else if let Some(stranger) = self.strangers.count(cid) {
            self.gateway.engine.send(Event::Strangers(stranger));
        }
    }

    /// Makes the listeners those of the settings, and tells whether the problems have changed.
    fn rebind(&mut self) -> bool {
        let machines = self.settings.machines.iter();
        let wanted: BTreeMap<_, _> =
            machines.filter_map(|(name, it)| Some((name.clone(), it.listen.clone()?))).collect();
        self.machines.retain(|name, it| {
            wanted.get(name) == Some(&it.at)
                && it.socket.as_ref().is_none_or(SocketFile::is_in_place)
        });
        if !wanted.values().any(|at| matches!(at, Listen::Vsock(_))) {
            self.port = None;
        }
        os::allow_open_files((OTHER_FILES + wanted.len() * CONNECTIONS) as u64);

        let mut problems = Vec::new();
        for (name, at) in wanted {
            if !self.machines.contains_key(&name) {
                match self.listen(&name, at) {
                    Ok(listening) => drop(self.machines.insert(name, listening)),
                    Err(error) => problems.push(format!(
                        "machines.{name}.listen: {error:#}; its guest cannot connect until that is mended"
                    )),
                }
            }
        }
        self.bound_at = Instant::now();
        std::mem::replace(&mut self.problems, problems) != self.problems
    }

    fn listen(&mut self, name: &str, at: Listen) -> Result<Listening> {
        let door = Door::new(name);
        let socket = match &at {
            Listen::Unix(path) => {
                let (listener, socket) = socket::bind(path)?;
                tokio::spawn(self.gateway.clone().listen(listener, door.clone()));
                Some(socket)
            }
            Listen::Vsock(_) if self.port.is_some() => None,
            Listen::Vsock(_) => {
                let port = P::open().with_context(|| format!("cannot listen on vsock port {PORT}"));
                self.port = Some(port?);
                None
            }
        };
        Ok(Listening { at, door, socket })
    }
}

async fn arrival(port: Option<&mut impl Port>) -> (Stream, u32) {
    let Some(port) = port else { return std::future::pending().await };
    loop {
        match port.next().await {
            Ok(arrival) => return arrival,
            Err(error) => tracing::warn!("cannot accept a vsock connection: {error}"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}
