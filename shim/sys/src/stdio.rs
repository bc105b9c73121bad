//! Standard input and output on the runtime's own thread.
//!
//! Tokio's `stdin` and `stdout` hand each operation to another thread, so the agent could act on a
//! result before the shim knew it was written. Making the streams non-blocking would change them
//! for every process that shares them, such as a terminal's shell. So they stay as they are, and
//! are used only when `poll` says that this will not block.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The most that a writable stream accepts without blocking: `PIPE_BUF`.
const WRITE_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// One of the standard streams.
pub enum StdStream<F: AsRawFd> {
    /// A pipe, a socket or a terminal.
    Pollable(AsyncFd<F>),
    /// A regular file, which cannot be polled and is always ready.
    File(F),
}

impl<F: AsFd + AsRawFd> StdStream<F> {
    /// Registers a standard stream with the current runtime.
    #[expect(deprecated, reason = "the standard streams are never closed early")]
    pub fn new(stream: F, interest: Interest) -> Self {
        AsyncFd::try_with_interest(stream, interest)
            .map_or_else(|refused| Self::File(refused.into_parts().0), Self::Pollable)
    }

    /// Reads what is available, waiting until there is something.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(Interest::READABLE, PollFlags::IN, |fd| rustix::io::read(fd, &mut *buffer))
            .await
    }

    /// Writes all of `bytes` without buffering. It does not yield after writing the last byte.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let piece = &bytes[..bytes.len().min(WRITE_BYTES)];
            let write = |fd: BorrowedFd<'_>| rustix::io::write(fd, piece);
            bytes = &bytes[self.when_ready(Interest::WRITABLE, PollFlags::OUT, write).await?..];
        }
        Ok(())
    }

    async fn when_ready(
        &self,
        interest: Interest,
        ready: PollFlags,
        mut transfer: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        match self {
            Self::Pollable(pollable) => {
                let attempt = |stream: &F| {
                    let now = Timespec::default();
                    match retry_on_intr(|| poll(&mut [PollFd::new(stream, ready)], Some(&now)))? {
                        0 => Err(io::ErrorKind::WouldBlock.into()),
                        _ => Ok(retry_on_intr(|| transfer(stream.as_fd()))?),
                    }
                };
                pollable.async_io(interest, attempt).await
            }
            Self::File(stream) => {
                // Yield, so that a long file does not starve other tasks and signal handlers.
                tokio::task::yield_now().await;
                Ok(retry_on_intr(|| transfer(stream.as_fd()))?)
            }
        }
    }
}

/// Blocks until one of `sources` is readable or closed, and returns the index of the first such.
/// Returns `None` after `timeout`.
pub fn wait_readable(
    sources: &[BorrowedFd<'_>],
    timeout: Option<Duration>,
) -> io::Result<Option<usize>> {
    let mut polled: Vec<_> = sources.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
    let timeout = timeout.and_then(|it| Timespec::try_from(it).ok());
    retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok(polled.iter().position(|it| !it.revents().is_empty()))
}

/// Reads standard input without `std`'s buffer, whose contents [`wait_readable`] would not see.
pub fn read_stdin_unbuffered(buffer: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::io::read(io::stdin(), buffer)?)
}

/// Like [`wait_readable`] for one source, but fails with [`BrokenPipe`](io::ErrorKind::BrokenPipe)
/// as soon as the reader of standard output has gone. Returns false after `timeout`.
pub fn wait_readable_while_stdout_is_open(
    source: BorrowedFd<'_>,
    timeout: Option<Duration>,
) -> io::Result<bool> {
    let stdout = io::stdout();
    let mut polled = [PollFd::new(&source, PollFlags::IN), PollFd::new(&stdout, PollFlags::HUP)];
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let left = || Timespec::try_from(deadline?.saturating_duration_since(Instant::now())).ok();
    let ready = retry_on_intr(|| poll(&mut polled, left().as_ref()))?;
    if polled[1].revents().is_empty() {
        Ok(ready > 0)
    } else {
        Err(io::ErrorKind::BrokenPipe.into())
    }
}

/// The width of the terminal that standard output is, if it is one.
pub fn terminal_width() -> Option<u16> {
    rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| size.ws_col).filter(|&it| it > 0)
}
