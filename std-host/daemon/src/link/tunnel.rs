//! Multiplexes streams with yamux, so that one SSH connection carries frames and files side by
//! side.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use recado_core::limits::SILENCE;
use recado_ipc::Stream;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use tokio_util::io::InspectReader;
use yamux::{Config, Connection, DEFAULT_CREDIT, Mode};

/// The most streams, counting both ends'. Two honest hosts stay well below it.
const STREAMS: usize = 256;
/// How much the streams' windows may grow in total, to fill a line with a high bandwidth-delay
/// product.
const GROWTH_BYTES: usize = 16 << 20;

type OpenRequest = oneshot::Sender<Stream>;

/// A connection to another host, after the handshake. It makes progress only while it is
/// [run](Self::run).
pub struct Tunnel {
    connection: Connection<Compat<Stream>>,
    requests: mpsc::Receiver<OpenRequest>,
    /// The request for a new stream that is being served.
    request: Option<OpenRequest>,
    activity: Arc<Notify>,
}

/// Opens streams in a [`Tunnel`].
#[derive(Clone)]
pub struct Opener(mpsc::Sender<OpenRequest>);

impl Opener {
    /// Opens a stream. The other end learns of it when its first byte is written.
    pub async fn open(&self) -> io::Result<Stream> {
        let (request, stream) = oneshot::channel();
        self.0.send(request).await.map_err(|_| io::ErrorKind::NotConnected)?;
        Ok(stream.await.map_err(|_| io::ErrorKind::NotConnected)?)
    }
}

impl Tunnel {
    /// The near or the far end of a tunnel through `stream`.
    pub fn over(stream: Stream, near: bool) -> (Self, Opener) {
        let mut config = Config::default();
        let windows = STREAMS * DEFAULT_CREDIT as usize + GROWTH_BYTES;
        config.set_max_num_streams(STREAMS).set_max_connection_receive_window(Some(windows));
        let (activity, (opener, requests)) = (Arc::new(Notify::new()), mpsc::channel(1));
        let mode = if near { Mode::Client } else { Mode::Server };
        let on_read = activity.clone();
        let stream = InspectReader::new(stream, move |_| on_read.notify_one());
        let connection = Connection::new((Box::new(stream) as Stream).compat(), config, mode);
        (Self { connection, requests, request: None, activity }, Opener(opener))
    }

    /// Drives the connection, and passes each stream that the other end opens to `on_stream`.
    /// Returns what ended it.
    ///
    /// Any byte counts as a sign of life, because on a slow line a ping may be queued behind a
    /// file.
    pub async fn run(mut self, mut on_stream: impl FnMut(Stream)) -> io::Error {
        let activity = self.activity.clone();
        let mut polling = pin!(poll_fn(|cx| self.poll_streams(cx, &mut on_stream)));
        let silence = async {
            while timeout(SILENCE.into(), activity.notified()).await.is_ok() {
                // The pause avoids starting a new timer for every read.
                sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            biased;
            error = &mut polling => error,
            () = silence => io::ErrorKind::TimedOut.into(),
        }
    }

    fn poll_streams(
        &mut self,
        cx: &mut Context<'_>,
        on_stream: &mut impl FnMut(Stream),
    ) -> Poll<io::Error> {
        loop {
            if self.request.is_none()
                && let Poll::Ready(request) = self.requests.poll_recv(cx)
            {
                self.request = request;
            }
            if self.request.is_some()
                && let Poll::Ready(opened) = self.connection.poll_new_outbound(cx)
            {
                match (opened, self.request.take()) {
                    (Ok(stream), Some(request)) => drop(request.send(Box::new(stream.compat()))),
                    (Ok(_), None) => {}
                    (Err(error), _) => return Poll::Ready(io::Error::other(error)),
                }
                continue;
            }
            match ready!(self.connection.poll_next_inbound(cx)) {
                Some(Ok(stream)) => on_stream(Box::new(stream.compat())),
                Some(Err(error)) => return Poll::Ready(io::Error::other(error)),
                None => return Poll::Ready(io::ErrorKind::UnexpectedEof.into()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
    use tokio::time::Instant;

    use super::*;

    #[tokio::test]
    async fn a_stream_that_nobody_reads_holds_up_no_other() {
        let (near, far) = duplex(4096);
        let (near, opener) = Tunnel::over(Box::new(near), true);
        let (sender, mut arrivals) = mpsc::unbounded_channel();
        tokio::spawn(near.run(drop));
        tokio::spawn(Tunnel::over(Box::new(far), false).0.run(move |it| drop(sender.send(it))));

        let mut file = opener.open().await.unwrap();
        let copy = tokio::spawn(async move { file.write_all(&vec![7; 4 << 20]).await });
        let mut file = arrivals.recv().await.unwrap();
        opener.open().await.unwrap().write_all(b"a word").await.unwrap();
        let mut text = String::new();
        arrivals.recv().await.unwrap().read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "a word");
        assert!(!copy.is_finished());
        assert_eq!(file.read_to_end(&mut Vec::new()).await.unwrap(), 4 << 20);
    }

    #[tokio::test(start_paused = true)]
    async fn silence_ends_the_tunnel() {
        let ((near, _far), began) = (duplex(4096), Instant::now());
        let (near, opener) = Tunnel::over(Box::new(near), true);
        assert_eq!(near.run(drop).await.kind(), io::ErrorKind::TimedOut);
        assert_eq!(began.elapsed(), Duration::from(SILENCE));
        assert!(opener.open().await.is_err());
    }
}
