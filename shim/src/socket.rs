//! A Unix socket that wakes its process only for what that waits for.
//!
//! Tokio watches its sockets for room to write as well as for bytes to read, and Linux announces
//! room whenever the peer has read something. Each frame would so wake its writer again, for
//! nothing. This socket is watched for room only while a write is held up.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustix::io::Errno;
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::runtime::Handle;

/// This process may not use Unix sockets at all, so trying again would not help.
#[derive(Debug, thiserror::Error)]
#[error(
    "this command runs in a sandbox that forbids Unix sockets, so it cannot reach Recado. \
     From an agent's shell, use Recado's tools instead, such as send_message. \
     Only the operator can open the sandbox, to every socket: with \
     `sandbox_workspace_write.network_access` in Codex, or \
     `sandbox.network.allowAllUnixSockets` in Claude Code"
)]
pub struct SocketsForbidden;

impl SocketsForbidden {
    /// Whether connecting failed for this reason. A seccomp filter gives `EPERM`, and a file's mode
    /// gives `EACCES`, but the two have the same [`ErrorKind`].
    pub fn caused(error: &io::Error) -> bool {
        Errno::from_io_error(error) == Some(Errno::PERM)
    }
}

/// One end of a connection. Any thread may write to it.
#[derive(Debug)]
pub struct Socket {
    stream: AsyncFd<UnixStream>,
    /// A second descriptor of the stream, while a write waits.
    room: Option<AsyncFd<UnixStream>>,
    runtime: Handle,
}

impl Socket {
    /// Takes over a connection, on the current runtime.
    pub fn new(stream: tokio::net::UnixStream) -> io::Result<Self> {
        let stream = watch(stream.into_std()?, Interest::READABLE)?;
        Ok(Self { stream, room: None, runtime: Handle::current() })
    }

    /// Connects to whoever listens at `path`.
    pub async fn connect(path: &Path) -> io::Result<Self> {
        Self::new(tokio::net::UnixStream::connect(path).await?)
    }
}

#[expect(deprecated, reason = "its hazard is a descriptor that closes, and it owns this one")]
fn watch(stream: UnixStream, interest: Interest) -> io::Result<AsyncFd<UnixStream>> {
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
                    // That was all there is, so a second read would only fail.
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
            if let Some(room) = &self.room {
                drop(ready!(room.poll_write_ready(context))?);
                self.room = None;
            }
            match self.stream.get_ref().write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
            let runtime = self.runtime.clone();
            let _entered = runtime.enter();
            self.room = Some(watch(self.stream.get_ref().try_clone()?, Interest::WRITABLE)?);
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

    /// Writes from a thread that has no runtime, until the socket is full. Gives the bytes taken.
    fn fill(socket: &mut Socket) -> usize {
        let (context, mut taken) = (&mut Context::from_waker(Waker::noop()), 0);
        while let Poll::Ready(written) = Pin::new(&mut *socket).poll_write(context, &[7; 1000]) {
            taken += written.unwrap();
        }
        taken
    }

    #[tokio::test]
    async fn a_write_that_is_held_up_goes_on_when_the_peer_reads() {
        let [mut near, mut far] = pair();
        let taken = std::thread::scope(|scope| scope.spawn(|| fill(&mut near)).join().unwrap());
        let more: Vec<u8> = (0..4_000_000).map(|it| (it % 251) as u8).collect();
        let write = async {
            near.write_all(&more).await.unwrap();
            assert!(near.room.is_none());
            near.shutdown().await.unwrap();
        };
        let mut came = Vec::new();
        let ((), read) = tokio::join!(write, far.read_to_end(&mut came));
        assert_eq!(read.unwrap(), taken + more.len());
        assert!(came[taken..] == more);
    }

    #[tokio::test]
    async fn a_write_that_is_held_up_fails_when_the_peer_goes() {
        let [mut near, far] = pair();
        fill(&mut near);
        let (written, ()) = tokio::join!(near.write_all(b"more"), async { drop(far) });
        assert!(written.is_err());
    }

    #[tokio::test]
    async fn an_end_that_comes_with_the_last_bytes_is_seen() {
        let [mut near, mut far] = pair();
        near.write_all(b"last").await.unwrap();
        drop(near);
        let mut buffer = [0; 16];
        assert_eq!(far.read(&mut buffer).await.unwrap(), 4);
        assert_eq!(far.read(&mut buffer).await.unwrap(), 0);
    }
}
