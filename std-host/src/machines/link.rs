//! The way to one guest or other host, as the engine holds it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use recado_core::limits::{FRAME_BYTES, NAME_BYTES};
use recado_shim::guest::Stream;
use tokio::io::{AsyncWrite, WriteHalf};
use tokio::sync::Notify;

use super::door::Door;
use crate::hosts::Opener;

/// The bytes that may wait for a guest before it counts as not reading.
const BACKLOG: usize = 32 * FRAME_BYTES;
/// A host is sent all that was queued for it at once, and its line may be slow.
const HOST_BACKLOG: usize = 8 * BACKLOG;
/// More than this is not written on the sender's thread, which is mostly the engine's.
const THROUGH_BYTES: usize = 64 << 10;

/// One connection of one guest. Clones are equal, and no two connections are.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    door: Arc<Door>,
    inbox: String,
    version: u16,
    release: String,
    /// Only the link of another host has one.
    tunnel: Option<Opener>,
    outbox: Mutex<Outbox>,
    changed: Notify,
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    closed: bool,
    /// The socket, while its task has nothing to write.
    idle: Option<WriteHalf<Stream>>,
}

impl Outbox {
    fn abandoned() -> Self {
        Self { closed: true, ..Self::default() }
    }

    /// Writes what an idle socket takes at once, which spares the frame a change of threads. The
    /// rest, and any error, is left for the socket's task.
    fn write_through(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        if let Some(socket) = &mut self.idle
            && let Poll::Ready(Ok(written)) = Pin::new(socket).poll_write(context, &self.bytes)
        {
            self.bytes = self.bytes.split_off(written);
        }
    }
}

impl Link {
    pub(super) fn new(door: Arc<Door>, inbox: String, version: u16, release: &str) -> Self {
        Self::open(door, inbox, version, release, None)
    }

    /// The link of another host. It has no inbox, since it fetches files itself.
    pub(crate) fn of_host(door: Arc<Door>, version: u16, release: &str, tunnel: Opener) -> Self {
        Self::open(door, String::new(), version, release, Some(tunnel))
    }

    fn open(
        door: Arc<Door>,
        inbox: String,
        version: u16,
        release: &str,
        tunnel: Option<Opener>,
    ) -> Self {
        Self(Arc::new(Shared {
            door,
            inbox,
            version,
            release: release.chars().filter(char::is_ascii_graphic).take(NAME_BYTES).collect(),
            tunnel,
            outbox: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    /// The name of the machine, as its listener knows it.
    pub fn machine(&self) -> &str {
        &self.0.door.machine
    }

    /// Whether that is a machine other than the host's own.
    pub fn is_remote(&self) -> bool {
        self.0.door.pace.is_some()
    }

    /// The way to open more streams, if this is the link of another host.
    pub fn tunnel(&self) -> Option<&Opener> {
        self.0.tunnel.as_ref()
    }

    /// The version of the guest's program, by its own word.
    pub fn release(&self) -> &str {
        &self.0.release
    }

    /// Counts against the machine's share work that took this long, and stored so many bytes.
    pub fn charge(&self, work: Duration, stored: usize) {
        self.0.door.pace.iter().for_each(|pace| pace.charge(work, stored));
    }

    /// Whether the operator may be notified of one more need on the machine.
    pub fn may_alert(&self) -> bool {
        self.0.door.pace.as_ref().is_none_or(|pace| pace.alerts.allows())
    }

    /// The machine's inbox folder.
    pub fn inbox(&self) -> &str {
        &self.0.inbox
    }

    /// The version of the protocol that the link keeps to.
    pub fn version(&self) -> u16 {
        self.0.version
    }

    /// Queues whole frames. It never waits: a guest that has fallen too far behind loses its link, and
    /// what it missed is repeated on its next.
    pub fn send(&self, frames: Vec<u8>) {
        let mut outbox = self.0.outbox.lock();
        if outbox.bytes.len() > if self.tunnel().is_some() { HOST_BACKLOG } else { BACKLOG } {
            *outbox = Outbox::abandoned();
        } else if !outbox.closed {
            outbox.bytes.extend(frames);
            if outbox.bytes.len() <= THROUGH_BYTES {
                outbox.write_through();
            }
        }
        if outbox.closed || !outbox.bytes.is_empty() {
            self.0.changed.notify_one();
        }
    }

    /// Closes the link, after what is queued.
    pub fn close(&self) {
        self.0.outbox.lock().closed = true;
        self.0.changed.notify_one();
    }

    /// Closes the link, and drops what is queued.
    pub(crate) fn abandon(&self) {
        *self.0.outbox.lock() = Outbox::abandoned();
    }

    /// All that is queued, or `None` once the link is closed. Cancelling the wait loses nothing.
    pub(crate) async fn outgoing(&self) -> Option<Vec<u8>> {
        self.take_outbox().await.map(|taken| taken.bytes)
    }

    /// The same, and until then [`send`](Self::send) may write to `socket` by itself.
    pub(super) async fn lend_until_outgoing(
        &self,
        socket: WriteHalf<Stream>,
    ) -> Option<(Vec<u8>, WriteHalf<Stream>)> {
        self.0.outbox.lock().idle = Some(socket);
        self.take_outbox().await.and_then(|taken| Some((taken.bytes, taken.idle?)))
    }

    /// Takes the bytes and the socket under one lock, or a later frame could overtake them.
    async fn take_outbox(&self) -> Option<Outbox> {
        loop {
            {
                let mut outbox = self.0.outbox.lock();
                if !outbox.bytes.is_empty() || outbox.closed {
                    let empty = Outbox { closed: outbox.closed, ..Outbox::default() };
                    let taken = std::mem::replace(&mut *outbox, empty);
                    return Some(taken).filter(|taken| !taken.bytes.is_empty());
                }
            }
            self.0.changed.notified().await;
        }
    }
}

impl PartialEq for Link {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[cfg(test)]
mod tests {
    use recado_shim::Socket;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, split};
    use tokio::net::UnixStream;

    use super::*;

    #[tokio::test]
    async fn frames_keep_their_order_whichever_thread_writes_them() {
        let (near, mut far) = UnixStream::pair().unwrap();
        let (_reader, mut writer) = split(Box::new(Socket::new(near).unwrap()) as Stream);
        let link = Link::new(Door::new("lab"), String::new(), 1, "");
        // Of every size: some go through at once, some in part, and some are too long to try.
        let mut random = fastrand::Rng::with_seed(1);
        let frame = |number| vec![number as u8; 1 << random.usize(..18)];
        let frames: Vec<_> = (0..300).map(frame).collect();
        let expected = frames.concat();
        assert!(expected.len() < BACKLOG);

        let sender = link.clone();
        let send = tokio::task::spawn_blocking(move || {
            for frame in frames {
                sender.send(frame);
                std::thread::yield_now();
            }
        });
        let write = async {
            while let Some((bytes, returned)) = link.lend_until_outgoing(writer).await {
                writer = returned;
                writer.write_all(&bytes).await.unwrap();
            }
        };
        let mut came = vec![0; expected.len()];
        tokio::select! {
            () = write => panic!("the link closed"),
            read = far.read_exact(&mut came) => assert_eq!(read.unwrap(), expected.len()),
        }
        send.await.unwrap();
        assert!(came == expected);
    }
}
