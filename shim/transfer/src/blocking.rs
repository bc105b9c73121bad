//! A blocking adapter for an async connection, with timeouts.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use recado_ipc::Stream;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// Lets a thread outside the runtime read and write a stream that the runtime drives.
pub struct BlockingStream {
    stream: Stream,
    runtime: runtime::Handle,
    /// How long one read or write may wait.
    pub timeout: Duration,
    /// The time after which every operation fails, even on a busy stream.
    pub deadline: Option<Instant>,
    /// Cancelling this token fails the current operation and all later ones.
    pub stop: CancellationToken,
}

impl BlockingStream {
    /// Wraps a stream that `runtime` drives.
    pub fn new(stream: Stream, runtime: runtime::Handle, timeout: Duration) -> Self {
        Self { stream, runtime, timeout, deadline: None, stop: CancellationToken::new() }
    }

    fn wait<T>(&mut self, work: impl AsyncFnOnce(&mut Stream) -> io::Result<T>) -> io::Result<T> {
        let now = Instant::now();
        let until = self.deadline.into_iter().fold(now + self.timeout, Instant::min);
        if until <= now {
            return Err(ErrorKind::TimedOut.into());
        }
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => Err(ErrorKind::ConnectionAborted.into()),
                done = work(&mut self.stream) => done,
                () = sleep_until(until) => Err(ErrorKind::TimedOut.into()),
            }
        })
    }
}

impl Read for BlockingStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(async |stream| stream.read(buffer).await)
    }
}

impl Write for BlockingStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(async |stream| stream.write(bytes).await)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.wait(async |stream| stream.flush().await)
    }
}
