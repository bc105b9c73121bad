//! A connection for blocking code, which never waits for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::guest::Stream;

/// A stream of a runtime's, for a thread that is not.
pub struct Line {
    stream: Stream,
    runtime: runtime::Handle,
    /// How long one read or write may wait.
    pub patience: Duration,
    /// When it fails however busy it is.
    pub deadline: Option<Instant>,
    /// Makes it fail from now on, also in the middle of a wait.
    pub stop: CancellationToken,
}

impl Line {
    /// Takes over a stream that `runtime` drives.
    pub fn new(stream: Stream, runtime: runtime::Handle, patience: Duration) -> Self {
        Self { stream, runtime, patience, deadline: None, stop: CancellationToken::new() }
    }

    fn wait<T>(&mut self, work: impl AsyncFnOnce(&mut Stream) -> io::Result<T>) -> io::Result<T> {
        let now = Instant::now();
        let until = self.deadline.into_iter().fold(now + self.patience, Instant::min);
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

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(async |stream| stream.read(buffer).await)
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(async |stream| stream.write(bytes).await)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.wait(async |stream| stream.flush().await)
    }
}
