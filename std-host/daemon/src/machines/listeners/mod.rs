//! Listening where the settings say. The address at which a guest connects is the only thing that
//! identifies its machine.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_config::{Listen, Settings};
use recado_ipc::Stream;
use recado_sys::process::raise_open_file_limit;
use recado_sys::vsock::VsockListener;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, sleep_until};

use super::socket::{self, SocketFile};
use super::unknown_vms::RejectionCounter;
use super::{Event, Gateway};
use crate::link::{ACCEPT_PAUSE, CONNECTIONS, MachineGate};

/// The vsock port that every VM dials.
const PORT: u32 = 5835;
/// How often a listener that could not be bound is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// An allowance for the files that the host has open besides its machines' connections.
const OTHER_FILES: usize = 1024;

/// The one port that all VMs share. It is a trait so that tests can replace vsock.
pub trait Port: Sized {
    fn open() -> io::Result<Self>;

    /// The next connection, and the context id that the kernel says it comes from.
    fn next(&mut self) -> impl Future<Output = io::Result<(Stream, u32)>> + Send;
}

impl Port for VsockListener {
    fn open() -> io::Result<Self> {
        Self::bind(PORT)
    }

    async fn next(&mut self) -> io::Result<(Stream, u32)> {
        let (stream, cid) = self.accept().await?;
        Ok((Box::new(stream), cid))
    }
}

/// The listener of one machine. Dropping it ends that machine's connections.
struct Listening {
    at: Listen,
    gate: Arc<MachineGate>,
    socket: Option<SocketFile>,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.gate.closed.cancel();
    }
}

/// The listeners of every machine but the local one.
pub struct Listeners<P = VsockListener> {
    gateway: Gateway,
    /// The settings as they were read from the files.
    settings: Settings,
    machines: BTreeMap<String, Listening>,
    /// The vsock listener. It is open only while some machine is identified by a context id.
    port: Option<P>,
    unknown_vms: RejectionCounter,
    /// Why some listeners could not be bound.
    problems: Vec<String>,
    bound_at: Instant,
}

impl<P: Port> Listeners<P> {
    /// Binds the listeners of these settings.
    pub fn bind(gateway: Gateway, settings: Settings) -> Self {
        let (machines, port, unknown_vms, problems) = Default::default();
        let bound_at = Instant::now();
        let mut listeners =
            Self { gateway, settings, machines, port, unknown_vms, problems, bound_at };
        listeners.rebind();
        listeners
    }

    /// The settings, with any listener that could not be bound added to their problems.
    pub fn settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        settings.problems.extend(self.problems.iter().cloned());
        settings
    }

    /// Applies each change of the settings to the listeners, then reports it to the engine, and
    /// then passes it to `on_change`.
    pub async fn run(
        mut self,
        mut changes: UnboundedReceiver<Settings>,
        mut on_change: impl FnMut(&Settings),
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
                (stream, cid) = accept_vsock(self.port.as_mut()) => {
                    self.route_vsock_connection(stream, cid);
                    false
                }
                summary = self.unknown_vms.summary() => {
                    summary.into_iter().for_each(|it| self.gateway.events.send(Event::UnknownVms(it)));
                    false
                }
            };
            // Nothing has been awaited since binding, so the engine hears of a new machine before
            // it hears of its guest.
            if changed {
                self.gateway.events.send(Event::Configured(Arc::new(self.settings())));
                on_change(&self.settings);
            }
        }
    }

    fn route_vsock_connection(&mut self, stream: Stream, cid: u32) {
        if let Some(machine) = self.machines.values().find(|it| it.at == Listen::Vsock(cid)) {
            self.gateway.spawn_connection(&machine.gate, stream);
        } else if let Some(unknown) = self.unknown_vms.count(cid) {
            self.gateway.events.send(Event::UnknownVms(unknown));
        }
    }

    /// Makes the listeners match the settings, and returns whether the problems have changed.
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
        raise_open_file_limit((OTHER_FILES + wanted.len() * CONNECTIONS) as u64);

        let mut problems = Vec::new();
        for (name, at) in wanted {
            if !self.machines.contains_key(&name) {
                match self.listen(&name, at) {
                    Ok(listening) => drop(self.machines.insert(name, listening)),
                    Err(error) => problems.push(format!(
                        "machines.{name}.listen: {error:#}; its guest cannot connect until that is fixed"
                    )),
                }
            }
        }
        self.bound_at = Instant::now();
        std::mem::replace(&mut self.problems, problems) != self.problems
    }

    fn listen(&mut self, name: &str, at: Listen) -> Result<Listening> {
        let gate = MachineGate::new(name);
        let socket = match &at {
            Listen::Unix(path) => {
                let (listener, socket) = socket::bind(path)?;
                tokio::spawn(self.gateway.clone().listen(listener, gate.clone()));
                Some(socket)
            }
            Listen::Vsock(_) if self.port.is_some() => None,
            Listen::Vsock(_) => {
                let port = P::open().with_context(|| format!("cannot listen on vsock port {PORT}"));
                self.port = Some(port?);
                None
            }
        };
        Ok(Listening { at, gate, socket })
    }
}

/// Waits for a vsock connection, or for ever if the port is not open.
async fn accept_vsock(port: Option<&mut impl Port>) -> (Stream, u32) {
    let Some(port) = port else { return std::future::pending().await };
    loop {
        match port.next().await {
            Ok(accepted) => return accepted,
            Err(error) => tracing::warn!("cannot accept a vsock connection: {error}"),
        }
        sleep(ACCEPT_PAUSE).await;
    }
}
