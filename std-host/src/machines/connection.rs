//! One guest's connection: the handshake, then frames in and out.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use recado_core::limits::{FRAME_BYTES, PATH_BYTES};
use recado_core::wire::{self, GuestToHost, HostToGuest};
use recado_core::{Call, Kind};
use recado_shim::frames::{self, Frame, Reader};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};

use super::Link;
use crate::engine::{Event, Handle};
use crate::screening::{Screened, Screener};

/// How long a guest may take to say hello, or to take what is written to it.
const PATIENCE: Duration = Duration::from_secs(20);
/// The bytes of one guest's frames that may wait for the engine. Each counts for at least
/// `LEAST_BYTES`, so no guest is ever more than a commit's worth ahead of another.
const WINDOW_BYTES: usize = 2 * FRAME_BYTES;
const LEAST_BYTES: usize = WINDOW_BYTES / 128;
/// Texts up to this size are screened as they are read, which is quicker than asking first whether
/// the send is allowed.
const QUICK_BYTES: usize = 4096;

/// A well-formed frame from a guest.
pub struct Received {
    pub link: Link,
    pub frame: Frame,
    /// The verdict on its texts, if it is a call that has been screened already.
    pub verdict: Option<Screened>,
    /// Its place in its guest's window.
    _permit: OwnedSemaphorePermit,
}

/// Where guests' connections come in.
#[derive(Clone)]
pub struct Gateway {
    pub engine: Handle,
    pub screener: Arc<Screener>,
}

impl Gateway {
    /// Serves every connection to a socket as this machine's guest.
    pub async fn listen(self, listener: UnixListener, machine: String) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let (reader, writer) = stream.into_split();
                    tokio::spawn(self.clone().serve(machine.clone(), reader, writer));
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection of {machine}: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn serve(
        self,
        machine: String,
        reader: impl AsyncRead + Unpin,
        mut writer: impl AsyncWrite + Unpin,
    ) {
        let mut reader = Reader::new(reader);
        let link = match greet(&machine, &mut reader, &mut writer).await {
            Ok(link) => link,
            Err(error) => return tracing::warn!("turned away a connection of {machine}: {error}"),
        };
        self.engine.send(Event::Connected(link.clone()));
        let ended = tokio::select! {
            ended = self.read(&link, reader) => ended,
            ended = write(&link, writer) => ended,
        };
        if let Err(error) = ended {
            tracing::warn!("lost the link to {machine}: {error}");
        }
        link.close();
        self.engine.send(Event::Disconnected(link));
    }

    async fn read(
        &self,
        link: &Link,
        mut reader: Reader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        let window = Arc::new(Semaphore::new(WINDOW_BYTES));
        while let Some(frame) = reader.next().await? {
            let place = window.clone().acquire_many_owned(frame.size().max(LEAST_BYTES) as u32);
            let _permit = place.await.map_err(io::Error::other)?;
            let (quick, concludes) = match frame.decode()? {
                GuestToHost::Call { request, .. } => {
                    (is_quick(&request.call), request.call.kind().is_some_and(Kind::ends_exchange))
                }
                _ => (false, false),
            };
            let received = Received { link: link.clone(), frame, verdict: None, _permit };
            if quick {
                self.screen_and_pass(received);
            } else if concludes {
                // It needs its verdict with it, and keeps no order with other messages.
                let gateway = self.clone();
                tokio::task::spawn_blocking(move || gateway.screen_and_pass(received));
            } else {
                self.engine.send(Event::Frame(received));
            }
        }
        Ok(())
    }

    /// If screening fails here, the call goes on without a verdict, and so cannot pass.
    fn screen_and_pass(&self, mut received: Received) {
        if let Ok(GuestToHost::Call { request, .. }) = received.frame.decode() {
            received.verdict = self.screener.screen_all(request.call.texts()).ok();
        }
        self.engine.send(Event::Frame(received));
    }
}

fn is_quick(call: &Call<'_>) -> bool {
    call.kind().is_some() && call.texts().map(str::len).sum::<usize>() <= QUICK_BYTES
}

async fn greet(
    machine: &str,
    reader: &mut Reader<impl AsyncRead + Unpin>,
    writer: &mut (impl AsyncWrite + Unpin),
) -> io::Result<Link> {
    let frame = timeout(PATIENCE, reader.next()).await??.ok_or(io::ErrorKind::UnexpectedEof)?;
    let GuestToHost::Hello { version, inbox, .. } = frame.decode()? else {
        return Err(io::Error::other("it did not begin with hello"));
    };
    let cause = match wire::agree(version) {
        Some(version) if inbox.len() <= PATH_BYTES => {
            return Ok(Link::new(machine.to_owned(), inbox.to_owned(), version));
        }
        Some(_) => "the path of the guest's inbox is too long".to_owned(),
        None => format!(
            "the guest speaks version {version} of the protocol, and the host needs {} or later; upgrade the guest",
            wire::OLDEST_VERSION
        ),
    };
    let rejection = frames::encode(&HostToGuest::Rejected(&cause)).map_err(io::Error::other)?;
    timeout(PATIENCE, writer.write_all(&rejection)).await??;
    Err(io::Error::other(cause))
}

async fn write(link: &Link, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    while let Some(bytes) = link.outgoing().await {
        timeout(PATIENCE, writer.write_all(&bytes)).await??;
    }
    Ok(())
}
