//! Keeps a socket to the guest open, and moves the link's frames over it.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use recado_core::Code;
use recado_core::limits::RECONNECT;
use recado_core::link::{Link, Outgoing};
use recado_core::wire::{self, GuestToShim, Request, Role, ShimToGuest};
use recado_ipc::frames::{self, Reader};
use recado_ipc::home::Home;
use recado_ipc::{Backoff, SocketsForbidden};
use recado_sys::socket::Socket;
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf, split};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::connection::{Connection, ConnectionState, LinkId};
use super::reply::{Refusal, Reply};
use super::slot::EncodedCall;

/// The delay between attempts while a call may be waiting.
const EAGER_BACKOFF: Backoff = Backoff::millis(10, 200);
/// The delay after that. It is still too short for a host that has returned to miss the shim.
const SLOW_BACKOFF: Backoff = Backoff::millis(10, 2_000);
/// The delay before reconnecting after a rejection, unless a new call is made first.
const REJECTED_DELAY: Duration = Duration::from_secs(60);

impl Connection {
    /// Starts connecting on the current runtime. The connection lasts as long as the process.
    pub fn open(home: &Home, role: Role, id: LinkId) -> &'static Self {
        let connection = &*Box::leak(Box::new(Self {
            socket: home.guest_socket(),
            role,
            id,
            link: Link::new(),
            state: watch::Sender::new(ConnectionState::Connecting),
            writing: watch::Sender::new(false),
            progress: watch::Sender::default(),
            call_made: Notify::new(),
        }));
        tokio::spawn(connection.keep_open());
        connection
    }

    async fn keep_open(&self) {
        let (mut delay, mut eager_since) = (Duration::ZERO, Instant::now());
        loop {
            let next = match self.run_socket().await {
                Ok(refusal) => {
                    self.state.send_replace(ConnectionState::Rejected(refusal));
                    REJECTED_DELAY
                }
                Err(error) => {
                    let since =
                        if let ConnectionState::Disconnected { since, .. } = *self.state.borrow() {
                            since
                        } else {
                            (delay, eager_since) = (Duration::ZERO, Instant::now());
                            eager_since
                        };
                    self.state.send_replace(ConnectionState::Disconnected {
                        since,
                        cause: self.cause(&error),
                    });
                    self.writing.send_replace(false);
                    let eager = eager_since.elapsed() < RECONNECT.into();
                    delay = if eager { EAGER_BACKOFF } else { SLOW_BACKOFF }.next_delay(delay);
                    delay
                }
            };
            if timeout(next, self.call_made.notified()).await.is_ok() {
                eager_since = Instant::now();
            }
        }
    }

    /// Runs one connection until it fails, or until the guest or a sandbox rejects it.
    async fn run_socket(&self) -> io::Result<Refusal> {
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
                    let since = if let ConnectionState::Disconnected { since, .. } = state {
                        *since
                    } else {
                        Instant::now()
                    };
                    *state = ConnectionState::Disconnected {
                        since,
                        cause: "the guest has no host".to_owned(),
                    };
                }),
                GuestToShim::Rejected { code, message } => {
                    return Ok(Refusal::with_code(code, message));
                }
                _ => return Err(io::ErrorKind::InvalidData.into()),
            }
        }

        self.link.connected();
        self.state.send_replace(ConnectionState::Connected);
        tokio::select! {
            // Answers that have already arrived are taken even if writing has failed.
            biased;
            rejected = self.read_answers(reader) => rejected,
            Err(error) = self.write_calls(writer) => Err(error),
        }
    }

    async fn read_answers(&self, mut reader: Reader<ReadHalf<Socket>>) -> io::Result<Refusal> {
        loop {
            let frame = reader.next().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
            match frame.decode()? {
                GuestToShim::Answer(number, answer) => {
                    self.link.answered(number, Reply::from(answer));
                }
                GuestToShim::TransferProgress(_, progress) => {
                    _ = self.progress.send_replace(progress)
                }
                GuestToShim::Rejected { code, message } => {
                    return Ok(Refusal::with_code(code, message));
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
                Outgoing::Call { number, again, request: EncodedCall { encoded, since } } => {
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
