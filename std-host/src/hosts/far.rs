//! Answering `recado link`. Its first frame is its own: the name that it was given with `--as`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use recado_core::hosts::HostToHost;
use recado_core::limits::{MACHINES, NAME_BYTES};
use recado_core::{Name, wire};
use recado_shim::excerpt::bounded;
use recado_shim::outdated;
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::traffic::{Greeting, HANDSHAKE, RELEASE, hear, say};
use super::{Border, Peer};
use crate::machines::{ACCEPT_PAUSE, Door};
use crate::operator;

/// What a near host is called whose own name is none that Recado allows.
const NAMELESS: &str = "near";

/// The door of each near host, by its key. It is kept between links, and so is the host's debt.
#[derive(Default)]
struct Doors(Mutex<HashMap<String, Arc<Door>>>);

impl Doors {
    fn of(&self, key: &str, name: &str) -> Option<Arc<Door>> {
        let mut doors = self.0.lock();
        if doors.len() >= MACHINES {
            doors.retain(|_, door| Arc::strong_count(door) > 1);
        }
        let room = doors.len() < MACHINES || doors.contains_key(key);
        room.then(|| doors.entry(key.to_owned()).or_insert_with(|| Door::of_host(name)).clone())
    }
}

impl Border {
    /// Serves each connection as a near host's. This never returns.
    pub async fn listen(self, listener: UnixListener) {
        let doors = Arc::new(Doors::default());
        // Until it has said hello, a connection is nobody's.
        let porch = Door::of_host("(a host that mirrors this one)");
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    tokio::spawn(self.clone().answer(stream, doors.clone(), porch.clone()));
                }
                Err(error) => {
                    porch.complain(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn answer(self, mut stream: UnixStream, doors: Arc<Doors>, porch: Arc<Door>) {
        let Some(room) = porch.admit() else {
            return porch.complain("turned away a connection: too many have not said hello");
        };
        let welcomed = timeout(HANDSHAKE, self.welcome(&mut stream, &doors)).await;
        drop(room);
        match welcomed.unwrap_or_else(|late| Err(late.into())) {
            Ok((door, greeting)) => {
                let error = self.converse(&door, greeting, Box::new(stream)).await;
                door.complain(format_args!("its link ended: {error}"));
            }
            Err(error) => porch.complain(format_args!("there is no link: {error}")),
        }
    }

    async fn welcome(
        &self,
        stream: &mut UnixStream,
        doors: &Doors,
    ) -> io::Result<(Arc<Door>, Greeting)> {
        let (pinned, hello) = (hear(stream).await?, hear(stream).await?);
        if outdated::is_hello(&hello) {
            stream.write_all(&outdated::refuse_host(&too_old(1))).await?;
            return Err(io::Error::other(too_old(1)));
        }
        let admitted = operator::admit(stream, self.home.clone()).await;
        let judged = admitted.map_err(|failure| failure.message);
        match judged.and_then(|()| self.judge(&pinned, &hello, doors)) {
            Ok((door, greeting)) => {
                let welcome = HostToHost::Welcome { version: greeting.version, release: RELEASE };
                say(stream, &welcome).await.map(|()| (door, greeting))
            }
            Err(cause) => {
                say(stream, &HostToHost::Rejected(&cause)).await?;
                Err(io::Error::other(cause))
            }
        }
    }

    /// Who has said this hello, or why they get no link.
    fn judge(
        &self,
        pinned: &[u8],
        hello: &[u8],
        doors: &Doors,
    ) -> Result<(Arc<Door>, Greeting), String> {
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
        let door = doors.of(&key, name.as_ref().map_or(NAMELESS, Name::as_str));
        let door = door.ok_or("too many hosts mirror the far one already")?;
        Ok((door, Greeting::new(Peer::Near { key }, version, release)))
    }
}

fn too_old(version: u16) -> String {
    format!(
        "another protocol version: the far host needs {} or later, and the near one speaks {version}; upgrade Recado there",
        wire::OLDEST_VERSION
    )
}
