//! Standard input and output on the runtime's own thread.
//!
//! Tokio's `stdin` and `stdout` hand each operation to another thread, so the agent could act on a
//! result before the shim knew it was written. Making the streams non-blocking would change them
//! for every process that shares them, such as a terminal's shell. So they stay as they are, and
//! are used only when `poll` says that this will not block.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// What a stream that is ready takes without blocking: `PIPE_BUF`.
const WRITE_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// One of the standard streams.
pub enum Stream<F: AsRawFd> {
    /// A pipe, a socket or a terminal.
    Watched(AsyncFd<F>),
    /// A file, which cannot be watched and is always ready.
    Plain(F),
}

impl<F: AsFd + AsRawFd> Stream<F> {
    #[expect(deprecated, reason = "its hazard is a descriptor that closes, and these never do")]
    pub fn new(stream: F, interest: Interest) -> Self {
        AsyncFd::try_with_interest(stream, interest)
            .map_or_else(|refused| Self::Plain(refused.into_parts().0), Self::Watched)
    }

    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when(Interest::READABLE, PollFlags::IN, |fd| rustix::io::read(fd, &mut *buffer)).await
    }

    /// Returns in the same step that writes the last byte. Nothing is buffered.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let piece = &bytes[..bytes.len().min(WRITE_BYTES)];
            let write = |fd: BorrowedFd<'_>| rustix::io::write(fd, piece);
            bytes = &bytes[self.when(Interest::WRITABLE, PollFlags::OUT, write).await?..];
        }
        Ok(())
    }

    async fn when(
        &self,
        interest: Interest,
        ready: PollFlags,
        mut transfer: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        match self {
            Self::Watched(watched) => {
                let attempt = |stream: &F| {
                    let now = Timespec::default();
                    match retry_on_intr(|| poll(&mut [PollFd::new(stream, ready)], Some(&now)))? {
                        0 => Err(io::ErrorKind::WouldBlock.into()),
                        _ => Ok(retry_on_intr(|| transfer(stream.as_fd()))?),
                    }
                };
                watched.async_io(interest, attempt).await
            }
            Self::Plain(stream) => {
                // A long file must not keep the other tasks, and signals, from their turn.
                tokio::task::yield_now().await;
                Ok(retry_on_intr(|| transfer(stream.as_fd()))?)
            }
        }
    }
}
