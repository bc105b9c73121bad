//! The far end of a link: accepts connections from `recado link`. That command's first frame is the
//! name that it was given with `--as`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use recado_core::hosts::HostToHost;
use recado_core::limits::{MACHINES, NAME_BYTES};
use recado_core::{Name, wire};
use recado_ipc::{frames, version1};
use recado_text::excerpt::bounded;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::connection::{HANDSHAKE_TIMEOUT, Handshake, RELEASE, read_frame};
use super::{Peer, Peers};
use crate::link::{ACCEPT_PAUSE, MachineGate};
use crate::operator;

/// The name for a near host whose own name is not a valid one.
const DEFAULT_NAME: &str = "near";

/// The gate of each near host, by its key. It outlives a link, so reconnecting does not reset the
/// quota.
#[derive(Default)]
struct Gates(Mutex<HashMap<String, Arc<MachineGate>>>);

impl Gates {
    /// Finds or creates a host's gate. Returns `None` if too many others are in use.
    fn get_or_create(&self, key: &str, name: &str) -> Option<Arc<MachineGate>> {
        let mut gates = self.0.lock();
        if gates.len() >= MACHINES {
            gates.retain(|_, gate| Arc::strong_count(gate) > 1);
        }
        let has_capacity = gates.len() < MACHINES || gates.contains_key(key);
        has_capacity.then(|| {
            gates.entry(key.to_owned()).or_insert_with(|| MachineGate::of_host(name)).clone()
        })
    }
}

impl Peers {
    /// Serves each connection as a near host's. This never returns.
    pub async fn listen(self, listener: UnixListener) {
        let gates = Arc::new(Gates::default());
        // Connections that have not sent their hello yet share one gate.
        let unidentified = MachineGate::of_host("(a host that mirrors this one)");
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(self.clone().serve_near_host(
                        stream,
                        gates.clone(),
                        unidentified.clone(),
                    ));
                }
                Err(error) => {
                    unidentified.warn(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn serve_near_host(
        self,
        mut stream: UnixStream,
        gates: Arc<Gates>,
        unidentified: Arc<MachineGate>,
    ) {
        let Some(permit) = unidentified.try_add_connection() else {
            return unidentified
                .warn("rejected a connection: too many others have not sent a hello yet");
        };
        let result =
            timeout(HANDSHAKE_TIMEOUT, self.handshake_with_near_host(&mut stream, &gates)).await;
        drop(permit);
        match result.unwrap_or_else(|late| Err(late.into())) {
            Ok((gate, handshake)) => {
                let error = self.serve_connection(&gate, handshake, Box::new(stream)).await;
                gate.warn(format_args!("its link ended: {error}"));
            }
            Err(error) => unidentified.warn(format_args!("there is no link: {error}")),
        }
    }

    async fn handshake_with_near_host(
        &self,
        stream: &mut UnixStream,
        gates: &Gates,
    ) -> io::Result<(Arc<MachineGate>, Handshake)> {
        let (pinned, hello) = (read_frame(stream).await?, read_frame(stream).await?);
        if version1::is_hello(&hello) {
            stream.write_all(&version1::host_rejection(&too_old(1))).await?;
            return Err(io::Error::other(too_old(1)));
        }
        let authorised = operator::authorise(stream, self.home.clone()).await;
        let authorised = authorised.map_err(|failure| failure.message);
        match authorised.and_then(|()| self.check_hello(&pinned, &hello, gates)) {
            Ok((gate, handshake)) => {
                let welcome = HostToHost::Welcome { version: handshake.version, release: RELEASE };
                frames::write(stream, &welcome).await.map(|()| (gate, handshake))
            }
            Err(cause) => {
                frames::write(stream, &HostToHost::Rejected(&cause)).await?;
                Err(io::Error::other(cause))
            }
        }
    }

    /// Checks a hello. Returns the host's gate and the handshake's result, or why it is rejected.
    fn check_hello(
        &self,
        pinned: &[u8],
        hello: &[u8],
        gates: &Gates,
    ) -> Result<(Arc<MachineGate>, Handshake), String> {
        let (Ok(pinned), Ok(HostToHost::Hello { version, release, name, instance })) =
            (wire::decode::<Option<&str>>(pinned), wire::decode(hello))
        else {
            return Err("the link did not begin with hello".to_owned());
        };
        let version = wire::agree(version).ok_or_else(|| too_old(version))?;
        if instance == self.instance {
            return Err("both ends are the same host, or run on copies of one store".to_owned());
        }
        let key = match pinned {
            Some(name) => format!("as:{}", name.to_lowercase()),
            None => format!("instance:{instance:x}"),
        };
        let name = bounded(pinned.unwrap_or(name), NAME_BYTES).parse::<Name>();
        let gate = gates.get_or_create(&key, name.as_ref().map_or(DEFAULT_NAME, Name::as_str));
        let gate = gate.ok_or("too many hosts mirror the far one already")?;
        Ok((gate, Handshake::new(Peer::Near { key }, version, release)))
    }
}

fn too_old(version: u16) -> String {
    format!(
        "another protocol version: the far host needs {} or later, and the near one speaks {version}; upgrade Recado there",
        wire::OLDEST_VERSION
    )
}
