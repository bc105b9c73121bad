//! One guest's connection: the handshake, then frames in and out.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recado_api::LOCAL;
use recado_core::limits::{PATH_BYTES, PING, SILENCE};
use recado_core::wire::{self, Caller, GuestToHost, HostToGuest};
use recado_core::{Call, Kind};
use recado_ipc::frames::{self, Reader};
use recado_ipc::{Stream, version1};
use recado_sys::socket::Socket;
use recado_text::printable_line;
use tokio::io::{AsyncRead, AsyncWriteExt, WriteHalf};
use tokio::net::UnixListener;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::Event;
use crate::link::{ACCEPT_PAUSE, COSTLY_BYTES, Link, MachineGate};
use crate::received::{GuestFrame, Received};
use crate::screening::{ClearedStrings, Lane, ScreeningQueue, is_short};
use crate::sink::Sink;
use crate::transfers::Tickets;

/// How long a guest may take to send its hello, or to read what is written to it.
const TIMEOUT: Duration = Duration::from_secs(20);
/// The longest first frame. A machine may have many connections, and only its link may send longer
/// frames.
const FIRST_FRAME_BYTES: usize = 4 * PATH_BYTES;

/// Accepts guests' connections.
#[derive(Clone)]
pub struct Gateway {
    pub events: Sink<Event>,
    pub screening: Arc<ScreeningQueue>,
    pub tickets: Arc<Tickets>,
}

impl Gateway {
    /// Serves every connection to a socket as the local guest's.
    pub async fn listen_locally(self, listener: UnixListener) {
        self.listen(listener, MachineGate::new(LOCAL)).await
    }

    /// Serves every connection to a socket as one machine's, until that machine's gate is closed.
    pub(super) async fn listen(self, listener: UnixListener, gate: Arc<MachineGate>) {
        while let Some(accepted) = gate.closed.run_until_cancelled(listener.accept()).await {
            match accepted.and_then(|(stream, _)| Socket::new(stream)) {
                Ok(socket) => self.spawn_connection(&gate, Box::new(socket)),
                Err(error) => {
                    gate.warn(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            }
            // Yield, so that finished handshakes free their slots before more connections are
            // accepted.
            yield_now().await;
        }
    }

    /// Serves a connection as this machine's, unless the machine has too many.
    pub(super) fn spawn_connection(&self, gate: &Arc<MachineGate>, stream: Stream) {
        let Some(permit) = gate.try_add_connection() else {
            return gate.warn("rejected a connection: it has too many open");
        };
        let (gateway, gate) = (self.clone(), gate.clone());
        tokio::spawn(async move {
            let _permit = permit;
            if let Err(error) = gateway.serve(&gate, stream).await {
                gate.warn(format_args!("a connection ended: {error}"));
            }
        });
    }

    async fn serve(&self, gate: &Arc<MachineGate>, stream: Stream) -> io::Result<()> {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut reader = Reader::new(reader);
        let first_frame =
            gate.handshakes.wait_for(TIMEOUT, reader.next_with_limit(FIRST_FRAME_BYTES));
        let Some(first_frame) = gate.closed.run_until_cancelled(first_frame).await else {
            return Ok(());
        };
        let first_frame = first_frame?.ok_or(io::ErrorKind::UnexpectedEof)?;
        if version1::is_hello(first_frame.body()) {
            timeout(TIMEOUT, writer.write_all(&version1::guest_rejection(&too_old(1)))).await??;
            return Err(io::Error::other(too_old(1)));
        }
        let (version, release, inbox) = match first_frame.decode()? {
            GuestToHost::Hello { version, release, inbox } => (version, release, inbox),
            GuestToHost::Files(ticket) => {
                return self.tickets.redeem(
                    &gate.machine,
                    ticket,
                    reader.into_inner().unsplit(writer),
                );
            }
            _ => return Err(io::Error::other("it did not begin with hello")),
        };
        let (link, window) = match self.check_hello(gate, version, release, inbox).await {
            Ok(accepted) => accepted,
            Err(cause) => {
                timeout(TIMEOUT, frames::write(&mut writer, &HostToGuest::Rejected(&cause)))
                    .await??;
                return Err(io::Error::other(cause));
            }
        };

        let replaced = gate.replace_link();
        if replaced.is_cancelled() {
            return Ok(());
        }
        self.events.send(Event::Connected(link.clone(), window));
        let ended = tokio::select! {
            ended = self.read(gate, &link, reader) => ended,
            ended = write(&link, writer) => ended,
            ended = ping(gate, &link), if link.is_remote() => ended,
            () = replaced.cancelled() => Ok(()),
        };
        replaced.cancel();
        link.abandon();
        self.events.send(Event::Disconnected(link));
        ended
    }

    /// Checks a guest's hello. Returns its link and its permit in the machine's window, or why it
    /// is rejected.
    async fn check_hello(
        &self,
        gate: &Arc<MachineGate>,
        version: u16,
        release: &str,
        inbox: &str,
    ) -> Result<(Link, OwnedSemaphorePermit), String> {
        if gate.has_live_link().await {
            return Err(format!(
                "another guest serves {} already; end that one, or give this one a machine of its own",
                gate.machine
            ));
        }
        let window = gate.reserve(COSTLY_BYTES).await;
        let began = Instant::now();
        // Tool results quote the inbox's path to agents, so it is screened.
        let is_inbox_safe = inbox.len() <= PATH_BYTES
            && printable_line(inbox) == inbox
            && self.screening.passes(&gate.machine, inbox).await;
        gate.quota.iter().for_each(|quota| quota.charge(began.elapsed(), 0));
        let version = wire::agree(version).ok_or_else(|| too_old(version))?;
        if !is_inbox_safe {
            return Err("the path of the guest's inbox is too long, or did not pass screening; set RECADO_HOME to a plain one".to_owned());
        }
        Ok((Link::new(gate.clone(), inbox.to_owned(), version, release), window))
    }

    async fn read(
        &self,
        gate: &MachineGate,
        link: &Link,
        mut reader: Reader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        // The local guest's socket closes when it dies, so its link needs no pings and no timeout.
        let read_timeout = if link.is_remote() { SILENCE.into() } else { Duration::MAX };
        let timed_out = |_| io::Error::other("it stopped answering");
        while let Some(frame) = timeout(read_timeout, reader.next()).await.map_err(timed_out)?? {
            let (size, frame) = (frame.size(), GuestFrame::decode(frame)?);
            let (is_heavy, strings) = match frame.borrow_dependent() {
                GuestToHost::Call { request, .. } => (is_costly(&request.call), Vec::new()),
                GuestToHost::Pong => {
                    gate.pong.notify_waiters();
                    yield_now().await;
                    continue;
                }
                other => {
                    (matches!(other, GuestToHost::Join { .. }), ClearedStrings::strings_of(other))
                }
            };
            let min_weight = if is_heavy && link.is_remote() { COSTLY_BYTES } else { 0 };
            let _permit = gate.reserve(size.max(min_weight)).await;
            let began = Instant::now();
            // Later frames wait for this, because a guest's reports must stay in order.
            let cleared = ClearedStrings::screen(&self.screening, &gate.machine, strings).await;
            self.forward_frame(Received {
                link: link.clone(),
                frame,
                screening_result: None,
                cleared,
                _permit,
            });
            link.charge(began.elapsed(), 0);
            if link.is_remote() {
                // Yield, because every machine's connections share this thread.
                yield_now().await;
            }
        }
        Ok(())
    }

    /// Passes a frame to the engine, with the result of screening it if that is quick to get.
    /// Otherwise the broker asks for screening itself.
    fn forward_frame(&self, mut received: Received<GuestFrame>) {
        let mut lane = None;
        if let GuestToHost::Call { caller, request, .. } = received.frame.borrow_dependent() {
            let call = &request.call;
            if call.kind().is_some() && is_short(call.texts()) {
                received.screening_result = self.screening.screen_quickly(call.texts());
            }
            // A `close` or `cancel` takes effect at once, so it has to be screened first. So is
            // a group send, whose text would otherwise be screened again for each recipient.
            let goes_first =
                call.kind().is_some_and(Kind::ends_exchange) || call.recipients().is_some();
            if received.screening_result.is_none() && goes_first {
                let session = if let Caller::Session(id) = *caller { Some(id) } else { None };
                lane = Some(Lane::Immediate(received.link.machine().to_owned(), session));
            }
        }
        let Some(lane) = lane else { return self.events.send(Event::Frame(received)) };
        let events = self.events.clone();
        self.screening.queue(lane, move |screener| {
            if let GuestToHost::Call { request, .. } = received.frame.borrow_dependent() {
                let began = Instant::now();
                received.screening_result = Some(screener.screen_all(request.call.texts()));
                received.link.charge(began.elapsed(), 0);
            }
            events.send(Event::Frame(received));
        });
    }
}

fn too_old(version: u16) -> String {
    format!(
        "the guest speaks version {version} of the protocol, and the host needs {} or later; \
         upgrade the guest to Recado {}, and start it again",
        wire::OLDEST_VERSION,
        env!("CARGO_PKG_VERSION"),
    )
}

/// Whether a call's result may be long, whatever the call's own size.
fn is_costly(call: &Call<'_>) -> bool {
    call.kind().is_none() && !matches!(call, Call::Read(_))
}

/// Pings the guest periodically. A machine that loses power closes no socket, so both ends rely on
/// pings to notice.
async fn ping(gate: &MachineGate, link: &Link) -> io::Result<()> {
    let ping = frames::encode(&HostToGuest::Ping).map_err(io::Error::other)?;
    loop {
        let _ = timeout(PING.into(), gate.ping_requested.notified()).await;
        link.send(ping.clone());
    }
}

async fn write(link: &Link, mut writer: WriteHalf<Stream>) -> io::Result<()> {
    while let Some((bytes, returned)) = link.outgoing_with_socket(writer).await {
        writer = returned;
        timeout(TIMEOUT, writer.write_all(&bytes)).await??;
    }
    Ok(())
}
