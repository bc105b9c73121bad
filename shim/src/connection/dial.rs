//! Keeps a socket to the guest open, and moves the link's frames over it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use recado_core::Code;
use recado_core::limits::RECONNECT;
use recado_core::link::Outgoing;
use recado_core::wire::{self, GuestToShim, Request, ShimToGuest};
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf, split};
use tokio::time::{Instant, timeout};

use super::{Connection, LinkId, Queued, Refusal, Reply, State};
use crate::frames::{self, Reader};
use crate::{Socket, SocketsForbidden};

/// The pause between attempts doubles from this.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
/// It stops here while a call may be waiting.
const QUICK_PAUSE: Duration = Duration::from_millis(200);
/// Later it stops here, which is still too short for a host that is back to miss the shim.
const SLOW_PAUSE: Duration = Duration::from_secs(2);
/// After a rejection, unless a call comes first.
const REJECTED_PAUSE: Duration = Duration::from_secs(60);

impl Connection {
    pub(super) async fn keep_open(&self) {
        let (mut pause, mut eager_since) = (FIRST_PAUSE, Instant::now());
        loop {
            let next = match self.converse().await {
                Ok(refusal) => {
                    self.state.send_replace(State::Rejected(refusal));
                    REJECTED_PAUSE
                }
                Err(error) => {
                    let since = if let State::Away { since, .. } = *self.state.borrow() {
                        since
                    } else {
                        (pause, eager_since) = (FIRST_PAUSE, Instant::now());
                        eager_since
                    };
                    self.state.send_replace(State::Away { since, cause: self.cause(&error) });
                    self.writing.send_replace(false);
                    let eager = eager_since.elapsed() < RECONNECT.into();
                    pause = (2 * pause).min(if eager { QUICK_PAUSE } else { SLOW_PAUSE });
                    pause
                }
            };
            if timeout(next, self.wanted.notified()).await.is_ok() {
                eager_since = Instant::now();
            }
        }
    }

    /// Serves one socket, until the guest or a sandbox rejects it, or it fails.
    async fn converse(&self) -> io::Result<Refusal> {
        let (reader, mut writer) = match Socket::connect(&self.socket).await {
            Err(error) if SocketsForbidden::caused(&error) => {
                return Ok(Refusal::new(Code::Unavailable, SocketsForbidden.to_string()));
            }
            socket => split(socket?),
        };
        let mut reader = Reader::new(reader);

        let (LinkId::Fresh(link) | LinkId::Reused(link)) = self.id;
        let hello = ShimToGuest::Hello { version: wire::VERSION, role: self.role, link };
        write(&mut writer, &hello).await?;
        loop {
            let frame = reader.next().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
            match frame.decode()? {
                GuestToShim::Welcome { version, .. } if wire::agree(version) == Some(version) => {
                    break;
                }
                GuestToShim::NoHost => self.state.send_modify(|state| {
                    let since =
                        if let State::Away { since, .. } = state { *since } else { Instant::now() };
                    *state = State::Away { since, cause: "the guest has no host".to_owned() };
                }),
                GuestToShim::Rejected { code, message } => {
                    return Ok(Refusal::worded(code, message));
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }

        self.link.connected();
        self.state.send_replace(State::Live);
        tokio::select! {
            // Answers that have arrived count, even if the socket can no longer be written.
            biased;
            rejected = self.take_answers(reader) => rejected,
            Err(error) = self.write_calls(writer) => Err(error),
        }
    }

    async fn take_answers(&self, mut reader: Reader<ReadHalf<Socket>>) -> io::Result<Refusal> {
        loop {
            let frame = reader.next().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
            match frame.decode()? {
                GuestToShim::Answer(number, answer) => {
                    self.link.answered(number, Reply::from(answer));
                }
                GuestToShim::Headway(_, headway) => _ = self.headway.send_replace(headway),
                GuestToShim::Rejected { code, message } => {
                    return Ok(Refusal::worded(code, message));
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }
    }

    async fn write_calls(&self, mut writer: WriteHalf<Socket>) -> io::Result<Infallible> {
        loop {
            let outgoing = self.link.outgoing().await;
            let frame = match &outgoing {
                Outgoing::Abandon(number) => ShimToGuest::Abandon(*number),
                Outgoing::Call { number, again, request: Queued { encoded, since } } => {
                    ShimToGuest::Call(Request {
                        number: *number,
                        again: *again || matches!(self.id, LinkId::Reused(_)),
                        waited: since.elapsed().into(),
                        call: wire::decode(encoded).map_err(io::Error::other)?,
                    })
                }
            };
            self.writing.send_replace(true);
            write(&mut writer, &frame).await?;
            self.writing.send_replace(false);
        }
    }

    fn cause(&self, error: &io::Error) -> String {
        use io::ErrorKind::*;
        let socket = self.socket.display();
        match error.kind() {
            NotFound | ConnectionRefused => format!("no guest listens at {socket}"),
            UnexpectedEof | ConnectionReset | BrokenPipe => {
                "the guest hung up: it has no host, is too busy, or has not been restarted since an upgrade".to_owned()
            }
            InvalidData => format!("the guest at {socket} speaks another version's protocol"),
            _ => format!("cannot reach the guest at {socket}: {error}"),
        }
    }
}

async fn write(writer: &mut WriteHalf<Socket>, frame: &ShimToGuest<'_>) -> io::Result<()> {
    let bytes = frames::encode(frame).map_err(io::Error::other)?;
    writer.write_all(&bytes).await
}
