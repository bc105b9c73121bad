//! Unix connections, and who is at their other end.
//!
//! Tokio's `UnixStream` always polls for writability, which Linux signals whenever the peer reads.
//! Every frame would then wake its writer a second time for nothing. [`Socket`] polls for
//! writability only while a write is blocked.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use socket2::{Domain, SockAddr, Type};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::runtime::Handle;

pub use crate::backend::{MAX_PATH_BYTES, wait_for_hangup};

/// The id of the process at the other end of a connection.
pub fn peer_pid(stream: &tokio::net::UnixStream) -> io::Result<u32> {
    // Linux gives zero for a process in a namespace that this one cannot see.
    let pid = stream.peer_cred()?.pid().filter(|&pid| pid > 0);
    Ok(pid.ok_or(ErrorKind::NotFound)?.unsigned_abs())
}

/// The id of the process that listens at `path`.
pub async fn listener_pid(path: &Path) -> io::Result<u32> {
    peer_pid(&tokio::net::UnixStream::connect(path).await?)
}

/// Whether nobody listens at a Unix socket any more. This never blocks, whatever is there.
pub fn is_stale(path: &Path) -> bool {
    let connect = || {
        let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.connect(&SockAddr::unix(path)?)
    };
    connect().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

/// Whether a connection failed because a sandbox forbids sockets. A seccomp filter gives `EPERM`
/// and a file's mode gives `EACCES`, but the two have the same [`ErrorKind`].
pub fn is_forbidden(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::PERM)
}

/// One end of a Unix connection. Any thread may write to it, even one without a runtime.
#[derive(Debug)]
pub struct Socket {
    stream: AsyncFd<UnixStream>,
    /// A duplicate descriptor that is polled for writability while a write is blocked.
    writable: Option<AsyncFd<UnixStream>>,
    runtime: Handle,
}

impl Socket {
    /// Wraps a connection, and registers it with the current runtime.
    pub fn new(stream: tokio::net::UnixStream) -> io::Result<Self> {
        let stream = register(stream.into_std()?, Interest::READABLE)?;
        Ok(Self { stream, writable: None, runtime: Handle::current() })
    }

    /// Connects to the socket at `path`.
    pub async fn connect(path: &Path) -> io::Result<Self> {
        Self::new(tokio::net::UnixStream::connect(path).await?)
    }
}

#[expect(deprecated, reason = "the descriptor is owned, so it cannot be closed early")]
fn register(stream: UnixStream, interest: Interest) -> io::Result<AsyncFd<UnixStream>> {
    AsyncFd::with_interest(stream, interest)
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let mut readable = ready!(self.stream.poll_read_ready(context))?;
            let space = buffer.initialize_unfilled();
            if let Ok(read) = readable.try_io(|stream| stream.get_ref().read(space)) {
                let read = read?;
                if (1..space.len()).contains(&read) {
                    // A short read has drained the socket, so the next read would only return
                    // `WouldBlock`.
                    readable.clear_ready();
                }
                buffer.advance(read);
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            if let Some(writable) = &self.writable {
                drop(ready!(writable.poll_write_ready(context))?);
                self.writable = None;
            }
            match self.stream.get_ref().write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
            let runtime = self.runtime.clone();
            let _entered = runtime.enter();
            self.writable = Some(register(self.stream.get_ref().try_clone()?, Interest::WRITABLE)?);
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.stream.get_ref().shutdown(Shutdown::Write))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    fn pair() -> [Socket; 2] {
        <[_; 2]>::from(tokio::net::UnixStream::pair().unwrap()).map(|it| Socket::new(it).unwrap())
    }

    /// Writes until the socket is full, without using a runtime. Returns the number of bytes
    /// written.
    fn fill(socket: &mut Socket) -> usize {
        let (context, mut taken) = (&mut Context::from_waker(Waker::noop()), 0);
        while let Poll::Ready(written) = Pin::new(&mut *socket).poll_write(context, &[7; 1000]) {
            taken += written.unwrap();
        }
        taken
    }

    #[tokio::test]
    async fn a_blocked_write_continues_when_the_peer_reads() {
        let [mut near, mut far] = pair();
        let taken = std::thread::scope(|scope| scope.spawn(|| fill(&mut near)).join().unwrap());
        let more: Vec<u8> = (0..4_000_000).map(|it| (it % 251) as u8).collect();
        let write = async {
            near.write_all(&more).await.unwrap();
            assert!(near.writable.is_none());
            near.shutdown().await.unwrap();
        };
        let mut received = Vec::new();
        let ((), read) = tokio::join!(write, far.read_to_end(&mut received));
        assert_eq!(read.unwrap(), taken + more.len());
        assert!(received[taken..] == more);
    }

    #[tokio::test]
    async fn a_blocked_write_fails_when_the_peer_disconnects() {
        let [mut near, far] = pair();
        fill(&mut near);
        let (written, ()) = tokio::join!(near.write_all(b"more"), async { drop(far) });
        assert!(written.is_err());
    }

    #[tokio::test]
    async fn end_of_stream_is_seen_after_the_last_bytes() {
        let [mut near, mut far] = pair();
        near.write_all(b"last").await.unwrap();
        drop(near);
        let mut buffer = [0; 16];
        assert_eq!(far.read(&mut buffer).await.unwrap(), 4);
        assert_eq!(far.read(&mut buffer).await.unwrap(), 0);
    }
}
