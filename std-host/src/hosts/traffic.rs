//! One link, at either end. The first stream carries its frames. Each other one fetches files: a
//! message's id, and then a chore as on a guest's file connection.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recado_core::hosts::{Crossing, HostToHost, Tidings};
use recado_core::limits::{PATH_BYTES, PING};
use recado_core::{MessageId, wire};
use recado_shim::frames::{self, Reader};
use recado_shim::guest::Stream;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::{Border, News, Peer, Tunnel};
use crate::machines::{COSTLY_BYTES, Door, Link, QUICK_BYTES, Received};
use crate::screening::{self, Screened};
use crate::verdicts::{Hearsay, Lane, Memory};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// How long it may take from dialling to the welcome, with a login and the start of the far host.
pub const HANDSHAKE: Duration = Duration::from_secs(25);
/// How long a host that is alive may take none of what is written to it.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// What a handshake has settled.
pub struct Greeting {
    peer: Peer,
    pub version: u16,
    release: String,
}

impl Greeting {
    pub fn new(peer: Peer, version: u16, release: &str) -> Self {
        Self { peer, version, release: release.to_owned() }
    }
}

/// Writes one frame.
pub async fn say(
    stream: &mut (impl AsyncWrite + Unpin),
    frame: &impl wire::Encodable,
) -> io::Result<()> {
    stream.write_all(&frames::encode(frame).map_err(io::Error::other)?).await
}

/// Reads the body of one short frame, and not a byte of what follows it.
pub async fn hear(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut prefix = [0; wire::PREFIX_BYTES];
    stream.read_exact(&mut prefix).await?;
    let length = wire::body_length(prefix).ok().filter(|&length| length <= PATH_BYTES);
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(&mut body).await.map(|_| body)
}

impl Border {
    /// Serves a link until it ends, is replaced, or its door is shut. Gives what ended it.
    pub(super) async fn converse(
        &self,
        door: &Arc<Door>,
        Greeting { peer, version, release }: Greeting,
        stream: Stream,
    ) -> io::Error {
        let closed = || io::Error::other("it was closed");
        let turn = door.turn(COSTLY_BYTES).await;
        let replaced = door.replace_link();
        if replaced.is_cancelled() {
            return closed();
        }
        let near = peer == Peer::Far;
        let (tunnel, opener) = Tunnel::over(stream, near);
        let link = Link::of_host(door.clone(), version, &release, opener.clone());
        self.tell(News::Connected(link.clone(), peer, turn));

        let (arrive, first) = oneshot::channel();
        let mut arrive = (!near).then_some(arrive);
        let streams = tunnel.run(|stream| match arrive.take() {
            Some(arrive) => drop(arrive.send(stream)),
            None => self.admit(door, &link, stream),
        });
        let frames = async {
            let stream = match near {
                true => opener.open().await?,
                false => timeout(HANDSHAKE, first).await?.map_err(io::Error::other)?,
            };
            let (reader, writer) = tokio::io::split(stream);
            tokio::select! {
                ended = self.read(door, &link, near, Reader::new(reader)) => ended,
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
        self.tell(News::Disconnected(link.clone()));
        self.carrier.lost(&link);
        error
    }

    async fn read(
        &self,
        door: &Door,
        link: &Link,
        near: bool,
        mut reader: Reader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        let mut memory = Memory::default();
        while let Some(frame) = reader.next().await? {
            // Every link shares this thread.
            yield_now().await;
            if matches!(frame.decode()?, HostToHost::Ping) {
                continue;
            }
            let _permit = door.turn(frame.size()).await;
            let began = Instant::now();
            let (mut verdict, mut hearsay) = (None, Hearsay::default());
            match frame.decode()? {
                HostToHost::Tidings(Tidings::Message(crossing), _) => {
                    verdict = self.verdict(link, &crossing).await;
                }
                HostToHost::Tidings(Tidings::Listed(_), json) | HostToHost::Exchanges(json)
                    if near =>
                {
                    hearsay = memory.screen_json(&self.verdicts, &door.machine, json).await;
                }
                HostToHost::Tidings(..) | HostToHost::Exchanges(_) | HostToHost::Ping => {}
                HostToHost::Hello { .. } | HostToHost::Welcome { .. } | HostToHost::Rejected(_) => {
                    return Err(io::ErrorKind::InvalidData.into());
                }
            }
            link.charge(began.elapsed(), 0);
            self.tell(News::Frame(Received {
                link: link.clone(),
                frame,
                verdict,
                hearsay,
                _permit,
            }));
        }
        Ok(())
    }

    /// The verdict that goes with a message. For one that has none, the broker asks.
    async fn verdict(
        &self,
        link: &Link,
        crossing: &Crossing<'_>,
    ) -> Option<Result<Screened, screening::Error>> {
        let texts = || crossing.files.iter().copied().chain([crossing.text]);
        let is_quick = texts().map(str::len).sum::<usize>() <= QUICK_BYTES;
        let verdict = is_quick.then(|| self.verdicts.screener.glance(texts())).flatten();
        if verdict.is_some() || !crossing.purpose.kind().ends_exchange() {
            return verdict;
        }
        // A `close` or `cancel` acts at once, so it needs its verdict with it. Later frames wait.
        let ((tell, told), text) = (oneshot::channel(), crossing.text.to_owned());
        self.verdicts.queue(Lane::Endings(link.machine().to_owned(), None), move |screener| {
            if !tell.is_closed() {
                _ = tell.send(screener.screen(&text));
            }
        });
        told.await.ok()
    }

    /// Serves a stream that fetches files, if its host has room for one more.
    fn admit(&self, door: &Arc<Door>, link: &Link, stream: Stream) {
        let Some(room) = door.admit() else {
            return door.complain("turned away a stream: it has too many");
        };
        let (border, door, link) = (self.clone(), door.clone(), link.clone());
        tokio::spawn(async move {
            let _room = room;
            if let Err(error) = border.lend(&door, link, stream).await {
                door.complain(format_args!("a copy of files was cut off: {error}"));
            }
        });
    }

    async fn lend(&self, door: &Door, link: Link, mut stream: Stream) -> io::Result<()> {
        let opening = timeout(HANDSHAKE, hear(&mut stream)).await??;
        let message: MessageId = wire::decode(&opening).map_err(io::Error::other)?;
        let (allow, mut allowed) = mpsc::channel(1);
        let turn = door.turn(0).await;
        self.tell(News::Parcel(link, message, allow));
        let message = allowed.recv().await.map(|()| message);
        drop(turn);
        self.carrier.lend(message, stream).await
    }
}

/// Shows the other host that this one is there. The first ping also opens the stream.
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
            timeout(PATIENCE, writer.write_all(part)).await??;
        }
    }
    Ok(())
}
