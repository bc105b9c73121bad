//! One link to another host, at either end. The first stream carries its frames. Each further
//! stream fetches files: it has a message's id, and then a request as on a guest's file connection.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recado_core::hosts::{HostToHost, PeerEvent, PeerMessage};
use recado_core::limits::{PATH_BYTES, PING};
use recado_core::{MessageId, wire};
use recado_ipc::Stream;
use recado_ipc::frames::{self, Reader};
use recado_screening::ScreeningResult;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::{Event, Peer, Peers};
use crate::link::{COSTLY_BYTES, Link, MachineGate, Tunnel};
use crate::received::{PeerFrame, Received};
use crate::screening::{ClearedCache, ClearedStrings, Lane, is_short};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// How long it may take from dialling to the welcome, including the login and the start of the far
/// host.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(25);
/// How long a host that is alive may go without reading what is written to it.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// The result of a handshake.
pub struct Handshake {
    peer: Peer,
    pub version: u16,
    release: String,
}

impl Handshake {
    pub fn new(peer: Peer, version: u16, release: &str) -> Self {
        Self { peer, version, release: release.to_owned() }
    }
}

/// Reads the body of one short frame, and not a byte of what follows it.
pub async fn read_frame(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut prefix = [0; wire::PREFIX_BYTES];
    stream.read_exact(&mut prefix).await?;
    let length = wire::body_length(prefix).ok().filter(|&length| length <= PATH_BYTES);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(&mut body).await.map(|_| body)
}

impl Peers {
    /// Serves a link until it ends, is replaced, or its gate is closed. Returns what ended it.
    pub(super) async fn serve_connection(
        &self,
        gate: &Arc<MachineGate>,
        Handshake { peer, version, release }: Handshake,
        stream: Stream,
    ) -> io::Error {
        let closed = || io::Error::other("it was closed");
        let window = gate.reserve(COSTLY_BYTES).await;
        let replaced = gate.replace_link();
        if replaced.is_cancelled() {
            return closed();
        }
        let is_near = peer == Peer::Far;
        let (tunnel, opener) = Tunnel::over(stream, is_near);
        let link = Link::of_host(gate.clone(), version, &release, opener.clone());
        self.events.send(Event::Connected(link.clone(), peer, window));

        let (first_sender, first_stream) = oneshot::channel();
        let mut first_sender = (!is_near).then_some(first_sender);
        let streams = tunnel.run(|stream| match first_sender.take() {
            Some(first_sender) => drop(first_sender.send(stream)),
            None => self.spawn_file_stream(gate, &link, stream),
        });
        let frames = async {
            let stream = match is_near {
                true => opener.open().await?,
                false => {
                    timeout(HANDSHAKE_TIMEOUT, first_stream).await?.map_err(io::Error::other)?
                }
            };
            let (reader, writer) = tokio::io::split(stream);
            tokio::select! {
                ended = self.read(gate, &link, is_near, Reader::new(reader)) => ended,
                ended = write(&link, writer) => ended,
                ended = ping(&link) => ended,
            }
        };
        let error = tokio::select! {
            biased;
            () = replaced.cancelled() => closed(),
            error = streams => error,
            ended = frames => ended.err().unwrap_or_else(closed),
        };
        link.abandon();
        self.events.send(Event::Disconnected(link.clone()));
        self.transfers.lost(&link);
        error
    }

    async fn read(
        &self,
        gate: &MachineGate,
        link: &Link,
        is_near: bool,
        mut reader: Reader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        let mut cache = ClearedCache::default();
        while let Some(frame) = reader.next().await? {
            // Yield, because every link shares this thread.
            yield_now().await;
            let (size, frame) = (frame.size(), PeerFrame::decode(frame)?);
            if matches!(frame.borrow_dependent(), HostToHost::Ping) {
                continue;
            }
            let _permit = gate.reserve(size).await;
            let began = Instant::now();
            let (mut screening_result, mut cleared) = (None, ClearedStrings::default());
            match frame.borrow_dependent() {
                HostToHost::Event(PeerEvent::Message(peer_message), _) => {
                    screening_result = self.screen_message(link, peer_message).await;
                }
                HostToHost::Event(PeerEvent::Listed(_), json) | HostToHost::Exchanges(json)
                    if is_near =>
                {
                    cleared = cache.screen_json(&self.screening, &gate.machine, json).await;
                }
                HostToHost::Event(..) | HostToHost::Exchanges(_) | HostToHost::Ping => {}
                HostToHost::Hello { .. } | HostToHost::Welcome { .. } | HostToHost::Rejected(_) => {
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
            link.charge(began.elapsed(), 0);
            self.events.send(Event::Frame(Received {
                link: link.clone(),
                frame,
                screening_result,
                cleared,
                _permit,
            }));
        }
        Ok(())
    }

    /// Screens a message if that is quick or necessary. Otherwise the broker asks for screening
    /// itself.
    async fn screen_message(
        &self,
        link: &Link,
        peer_message: &PeerMessage<'_>,
    ) -> Option<Result<ScreeningResult, recado_screening::Error>> {
        let texts = || peer_message.files.iter().copied().chain([peer_message.text]);
        let screening_result =
            is_short(texts()).then(|| self.screening.screen_quickly(texts())).flatten();
        if screening_result.is_some() || !peer_message.purpose.kind().ends_exchange() {
            return screening_result;
        }
        // A `close` or `cancel` takes effect at once, so it has to be screened first. Later frames
        // wait.
        let lane = Lane::Immediate(link.machine().to_owned(), None);
        self.screening.screen_in_lane(lane, peer_message.text).await.ok()
    }

    /// Serves a stream that fetches files, unless its host has too many.
    fn spawn_file_stream(&self, gate: &Arc<MachineGate>, link: &Link, stream: Stream) {
        let Some(permit) = gate.try_add_connection() else {
            return gate.warn("rejected a stream: it has too many open");
        };
        let (peers, gate, link) = (self.clone(), gate.clone(), link.clone());
        tokio::spawn(async move {
            let _permit = permit;
            if let Err(error) = peers.serve_files(&gate, link, stream).await {
                gate.warn(format_args!("a copy of files was cut off: {error}"));
            }
        });
    }

    async fn serve_files(
        &self,
        gate: &MachineGate,
        link: Link,
        mut stream: Stream,
    ) -> io::Result<()> {
        let opening = timeout(HANDSHAKE_TIMEOUT, read_frame(&mut stream)).await??;
        let message: MessageId = wire::decode(&opening).map_err(io::Error::other)?;
        let (allow, mut allowed) = mpsc::channel(1);
        let window = gate.reserve(0).await;
        self.events.send(Event::FilesRequested(link, message, allow));
        let message = allowed.recv().await.map(|()| message);
        drop(window);
        self.transfers.serve_peer(message, stream).await
    }
}

/// Pings the other host periodically. The first ping also opens the stream.
async fn ping(link: &Link) -> io::Result<()> {
    let ping = frames::encode(&HostToHost::Ping).map_err(io::Error::other)?;
    loop {
        link.send(ping.clone());
        sleep(PING.into()).await;
    }
}

async fn write(link: &Link, mut writer: impl AsyncWrite + Unpin) -> io::Result<()> {
    while let Some(bytes) = link.outgoing().await {
        for part in bytes.chunks(64 * 1024) {
            timeout(WRITE_TIMEOUT, writer.write_all(part)).await??;
        }
    }
    Ok(())
}
