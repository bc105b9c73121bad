//! The connection to one guest or other host, as the engine holds it, and the limits on it.
//!
//! | module | job |
//! |---|---|
//! | `gate` | the limits that all of one machine's connections share |
//! | `quota` | one machine's share of the host's time and disk |
//! | `tunnel` | many streams over the one connection to another host |

mod gate;
mod quota;
mod tunnel;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use recado_core::limits::{FRAME_BYTES, NAME_BYTES};
use recado_ipc::Stream;
use tokio::io::{AsyncWrite, WriteHalf};
use tokio::sync::Notify;

pub use self::gate::{ACCEPT_PAUSE, CONNECTIONS, COSTLY_BYTES, MachineGate};
pub use self::tunnel::{Opener, Tunnel};

/// How many bytes may be queued for a guest before it counts as not reading.
const BACKLOG: usize = 32 * FRAME_BYTES;
/// Like [`BACKLOG`], for another host, which is sent all of its backlog at once and may be on a
/// slow line.
const HOST_BACKLOG: usize = 8 * BACKLOG;
/// The most bytes that are written directly on the sender's thread, which is usually the engine's.
const WRITE_THROUGH_BYTES: usize = 64 << 10;

/// One connection to a guest or another host. Clones compare equal, and different connections never
/// do.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    gate: Arc<MachineGate>,
    inbox: String,
    version: u16,
    release: String,
    /// Only a link to another host has a tunnel.
    tunnel: Option<Opener>,
    outbox: Mutex<Outbox>,
    changed: Notify,
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    closed: bool,
    /// The socket's writing half, while its task has nothing to write.
    idle: Option<WriteHalf<Stream>>,
}

impl Outbox {
    fn abandoned() -> Self {
        Self { closed: true, ..Self::default() }
    }

    /// Writes as much as an idle socket takes without blocking, which saves a switch of threads.
    /// The rest, and any error, is left to the socket's task.
    fn write_through(&mut self) {
        let cx = &mut Context::from_waker(Waker::noop());
        if let Some(socket) = &mut self.idle
            && let Poll::Ready(Ok(written)) = Pin::new(socket).poll_write(cx, &self.bytes)
        {
            self.bytes = self.bytes.split_off(written);
        }
    }
}

impl Link {
    /// A link to a guest.
    pub fn new(gate: Arc<MachineGate>, inbox: String, version: u16, release: &str) -> Self {
        Self::open(gate, inbox, version, release, None)
    }

    /// A link to another host. It has no inbox, because that host fetches files itself.
    pub fn of_host(gate: Arc<MachineGate>, version: u16, release: &str, tunnel: Opener) -> Self {
        Self::open(gate, String::new(), version, release, Some(tunnel))
    }

    fn open(
        gate: Arc<MachineGate>,
        inbox: String,
        version: u16,
        release: &str,
        tunnel: Option<Opener>,
    ) -> Self {
        Self(Arc::new(Shared {
            gate,
            inbox,
            version,
            release: release.chars().filter(char::is_ascii_graphic).take(NAME_BYTES).collect(),
            tunnel,
            outbox: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    /// The name of the machine, which is determined by where it connected.
    pub fn machine(&self) -> &str {
        &self.0.gate.machine
    }

    /// Whether the machine is not the host's own.
    pub fn is_remote(&self) -> bool {
        self.0.gate.quota.is_some()
    }

    /// Opens more streams, if this is a link to another host.
    pub fn tunnel(&self) -> Option<&Opener> {
        self.0.tunnel.as_ref()
    }

    /// The version that the other end says that it runs.
    pub fn release(&self) -> &str {
        &self.0.release
    }

    /// Charges the machine's quota for work that took this long and stored this many bytes.
    pub fn charge(&self, work: Duration, stored: usize) {
        self.0.gate.quota.iter().for_each(|quota| quota.charge(work, stored));
    }

    /// Whether the rate limit allows one more notification about this machine's sessions.
    pub fn may_alert(&self) -> bool {
        self.0.gate.quota.as_ref().is_none_or(|quota| quota.alerts.allows())
    }

    /// The machine's inbox folder.
    pub fn inbox(&self) -> &str {
        &self.0.inbox
    }

    /// The protocol version that both ends agreed on.
    pub fn version(&self) -> u16 {
        self.0.version
    }

    /// Queues whole frames, and never blocks. A guest that has fallen too far behind loses its
    /// link, and what it missed is repeated on the next one.
    pub fn send(&self, frames: Vec<u8>) {
        let mut outbox = self.0.outbox.lock();
        if outbox.bytes.len() > if self.tunnel().is_some() { HOST_BACKLOG } else { BACKLOG } {
            *outbox = Outbox::abandoned();
        } else if !outbox.closed {
            outbox.bytes.extend(frames);
            if outbox.bytes.len() <= WRITE_THROUGH_BYTES {
                outbox.write_through();
            }
        }
        if outbox.closed || !outbox.bytes.is_empty() {
            self.0.changed.notify_one();
        }
    }

    /// Closes the link once its queue has been written.
    pub fn close(&self) {
        self.0.outbox.lock().closed = true;
        self.0.changed.notify_one();
    }

    /// Closes the link, and drops its queue.
    pub fn abandon(&self) {
        *self.0.outbox.lock() = Outbox::abandoned();
    }

    /// Waits for queued bytes, and returns `None` once the link is closed. This is cancel-safe.
    pub async fn outgoing(&self) -> Option<Vec<u8>> {
        self.take_outbox().await.map(|taken| taken.bytes)
    }

    /// Like [`outgoing`](Self::outgoing), but meanwhile [`send`](Self::send) may write to `socket`
    /// directly.
    pub async fn outgoing_with_socket(
        &self,
        socket: WriteHalf<Stream>,
    ) -> Option<(Vec<u8>, WriteHalf<Stream>)> {
        self.0.outbox.lock().idle = Some(socket);
        self.take_outbox().await.and_then(|taken| Some((taken.bytes, taken.idle?)))
    }

    /// Takes the bytes and the socket under one lock. Otherwise a later frame could overtake them.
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
    use recado_sys::socket::Socket;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, split};
    use tokio::net::UnixStream;

    use super::*;

    #[tokio::test]
    async fn frames_keep_their_order_whichever_thread_writes_them() {
        let (near, mut far) = UnixStream::pair().unwrap();
        let (_reader, mut writer) = split(Box::new(Socket::new(near).unwrap()) as Stream);
        let link = Link::new(MachineGate::new("lab"), String::new(), 1, "");
        // Frames of every size: some are written directly, some in part, and some are too long for
        // that.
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
            while let Some((bytes, returned)) = link.outgoing_with_socket(writer).await {
                writer = returned;
                writer.write_all(&bytes).await.unwrap();
            }
        };
        let mut received = vec![0; expected.len()];
        tokio::select! {
            () = write => panic!("the link closed"),
            read = far.read_exact(&mut received) => assert_eq!(read.unwrap(), expected.len()),
        }
        send.await.unwrap();
        assert!(received == expected);
    }
}
