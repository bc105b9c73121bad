//! One guest's connection: the handshake, then frames in and out.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recado_core::limits::{PATH_BYTES, PING, SILENCE};
use recado_core::wire::{self, Caller, GuestToHost, HostToGuest};
use recado_core::{Call, Kind};
use recado_shim::frames::{self, Frame, Reader};
use recado_shim::guest::Stream;
use recado_shim::{Socket, outdated, printable_line};
use tokio::io::{AsyncRead, AsyncWriteExt, WriteHalf};
use tokio::net::UnixListener;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::Link;
use super::door::{Door, WINDOW_BYTES};
use crate::engine::{Event, Handle};
use crate::files::Tickets;
use crate::screening::{self, Screened};
use crate::settings::LOCAL;
use crate::verdicts::{Hearsay, Lane, Verdicts};

/// How long a listener rests after an error, such as too many open files.
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a guest may take to say hello, or to take what is written to it.
const PATIENCE: Duration = Duration::from_secs(20);
/// The longest first frame. A machine has many connections, and only its link may hold more.
const OPENING_BYTES: usize = 4 * PATH_BYTES;
/// The weight of another machine's frame whose cost does not go by its size, such as a listing.
/// The engine has only a few of one machine's before it at a time.
pub const COSTLY_BYTES: usize = WINDOW_BYTES / 4;
/// Texts up to this size go through stage one as they are read, which is quicker than asking first
/// whether the send is allowed.
pub const QUICK_BYTES: usize = 4096;

/// A well-formed frame from a guest, or from another host.
pub struct Received {
    pub link: Link,
    pub frame: Frame,
    /// The verdict on its texts, if it is a call that has been screened already.
    pub verdict: Option<Result<Screened, screening::Error>>,
    /// What may be shown of its other texts.
    pub hearsay: Hearsay,
    /// Its place in its guest's window.
    pub(crate) _permit: OwnedSemaphorePermit,
}

impl Received {
    /// The verdict as the broker takes it, if there is one.
    pub fn screened(&self) -> Option<recado_core::Screened> {
        self.verdict.as_ref()?.as_ref().ok().map(Screened::for_broker)
    }
}

/// Where guests' connections come in.
#[derive(Clone)]
pub struct Gateway {
    pub engine: Handle,
    pub verdicts: Arc<Verdicts>,
    pub tickets: Arc<Tickets>,
}

impl Gateway {
    /// Serves every connection to a socket as the local guest's.
    pub async fn listen_locally(self, listener: UnixListener) {
        self.listen(listener, Door::new(LOCAL)).await
    }

    /// Serves every connection to a socket as one machine's, until its door is shut.
    pub(super) async fn listen(self, listener: UnixListener, door: Arc<Door>) {
        while let Some(accepted) = door.shut.run_until_cancelled(listener.accept()).await {
            match accepted.and_then(|(stream, _)| Socket::new(stream)) {
                Ok(socket) => self.admit(&door, Box::new(socket)),
                Err(error) => {
                    door.complain(format_args!("cannot accept a connection: {error}"));
                    sleep(ACCEPT_PAUSE).await;
                }
            }
            // Those who have spoken leave the porch before more come.
            yield_now().await;
        }
    }

    /// Serves a connection as this machine's, if it has room for one more.
    pub(super) fn admit(&self, door: &Arc<Door>, stream: Stream) {
        let Some(room) = door.admit() else {
            return door.complain("turned away a connection: it has too many");
        };
        let (gateway, door) = (self.clone(), door.clone());
        tokio::spawn(async move {
            let _room = room;
            if let Err(error) = gateway.serve(&door, stream).await {
                door.complain(format_args!("a connection ended: {error}"));
            }
        });
    }

    async fn serve(&self, door: &Arc<Door>, stream: Stream) -> io::Result<()> {
        let (reader, mut writer) = tokio::io::split(stream);
        let mut reader = Reader::new(reader);
        let opening = door.porch.hear(PATIENCE, reader.next_within(OPENING_BYTES));
        let Some(opening) = door.shut.run_until_cancelled(opening).await else { return Ok(()) };
        let opening = opening?.ok_or(io::ErrorKind::UnexpectedEof)?;
        if outdated::is_hello(opening.body()) {
            timeout(PATIENCE, writer.write_all(&outdated::refuse_guest(&too_old(1)))).await??;
            return Err(io::Error::other(too_old(1)));
        }
        let (version, release, inbox) = match opening.decode()? {
            GuestToHost::Hello { version, release, inbox } => (version, release, inbox),
            GuestToHost::Files(ticket) => {
                return self.tickets.redeem(
                    &door.machine,
                    ticket,
                    reader.into_inner().unsplit(writer),
                );
            }
            _ => return Err(io::Error::other("it did not begin with hello")),
        };
        let (link, turn) = match self.greet(door, version, release, inbox).await {
            Ok(greeted) => greeted,
            Err(cause) => {
                let frame = frames::encode(&HostToGuest::Rejected(&cause));
                timeout(PATIENCE, writer.write_all(&frame.map_err(io::Error::other)?)).await??;
                return Err(io::Error::other(cause));
            }
        };

        let replaced = door.replace_link();
        if replaced.is_cancelled() {
            return Ok(());
        }
        self.engine.send(Event::Connected(link.clone(), turn));
        let ended = tokio::select! {
            ended = self.read(door, &link, reader) => ended,
            ended = write(&link, writer) => ended,
            ended = ping(door, &link), if link.is_remote() => ended,
            () = replaced.cancelled() => Ok(()),
        };
        replaced.cancel();
        link.abandon();
        self.engine.send(Event::Disconnected(link));
        ended
    }

    /// The link for a hello and its place in the machine's window, or why there is none.
    async fn greet(
        &self,
        door: &Arc<Door>,
        version: u16,
        release: &str,
        inbox: &str,
    ) -> Result<(Link, OwnedSemaphorePermit), String> {
        if door.is_served().await {
            return Err(format!(
                "another guest serves {} already; end that one, or give this one a machine of its own",
                door.machine
            ));
        }
        let turn = door.turn(COSTLY_BYTES).await;
        let began = Instant::now();
        // Results quote the inbox's path to agents.
        let plain = inbox.len() <= PATH_BYTES
            && printable_line(inbox) == inbox
            && self.verdicts.passes(&door.machine, inbox).await;
        door.pace.iter().for_each(|pace| pace.charge(began.elapsed(), 0));
        let version = wire::agree(version).ok_or_else(|| too_old(version))?;
        if !plain {
            return Err("the path of the guest's inbox is too long, or did not pass screening; set RECADO_HOME to a plain one".to_owned());
        }
        Ok((Link::new(door.clone(), inbox.to_owned(), version, release), turn))
    }

    async fn read(
        &self,
        door: &Door,
        link: &Link,
        mut reader: Reader<impl AsyncRead + Unpin>,
    ) -> io::Result<()> {
        // The local guest's death closes its socket, so it needs no pings and is never timed.
        let patience = if link.is_remote() { SILENCE.into() } else { Duration::MAX };
        let silent = |_| io::Error::other("it stopped answering");
        while let Some(frame) = timeout(patience, reader.next()).await.map_err(silent)?? {
            let (costly, said) = match frame.decode()? {
                GuestToHost::Call { request, .. } => (is_costly(&request.call), Vec::new()),
                GuestToHost::Pong => {
                    door.answered.notify_waiters();
                    yield_now().await;
                    continue;
                }
                other => (matches!(other, GuestToHost::Join { .. }), Hearsay::texts_of(&other)),
            };
            let least = if costly && link.is_remote() { COSTLY_BYTES } else { 0 };
            let _permit = door.turn(frame.size().max(least)).await;
            let began = Instant::now();
            // A guest's reports keep their order, so its later frames wait for this.
            let hearsay = Hearsay::screen(&self.verdicts, &door.machine, said).await;
            self.pass(Received { link: link.clone(), frame, verdict: None, hearsay, _permit });
            link.charge(began.elapsed(), 0);
            if link.is_remote() {
                // Every machine's connections share this thread.
                yield_now().await;
            }
        }
        Ok(())
    }

    /// Hands the engine a frame. For a send that comes with no verdict, the broker asks for one.
    fn pass(&self, mut received: Received) {
        let mut lane = None;
        if let Ok(GuestToHost::Call { caller, request, .. }) = received.frame.decode() {
            let call = request.call;
            if is_quick(&call) {
                received.verdict = self.verdicts.screener.glance(call.texts());
            }
            // A `close` or `cancel` acts at once, so it needs its verdict with it.
            if received.verdict.is_none() && call.kind().is_some_and(Kind::ends_exchange) {
                let session = if let Caller::Session(id) = caller { Some(id) } else { None };
                lane = Some(Lane::Endings(received.link.machine().to_owned(), session));
            }
        }
        let Some(lane) = lane else { return self.engine.send(Event::Frame(received)) };
        let engine = self.engine.clone();
        self.verdicts.queue(lane, move |screener| {
            if let Ok(GuestToHost::Call { request, .. }) = received.frame.decode() {
                let began = Instant::now();
                received.verdict = Some(screener.screen_all(request.call.texts()));
                received.link.charge(began.elapsed(), 0);
            }
            engine.send(Event::Frame(received));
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

fn is_quick(call: &Call<'_>) -> bool {
    call.kind().is_some() && call.texts().map(str::len).sum::<usize>() <= QUICK_BYTES
}

/// Whether a call's result may be long, whatever the call's own size.
fn is_costly(call: &Call<'_>) -> bool {
    call.kind().is_none() && !matches!(call, Call::Read(_))
}

/// Gives the guest something to answer, and shows it that the host is there. A machine that loses
/// power closes nothing.
async fn ping(door: &Door, link: &Link) -> io::Result<()> {
    let ping = frames::encode(&HostToGuest::Ping).map_err(io::Error::other)?;
    loop {
        let _ = timeout(PING.into(), door.challenged.notified()).await;
        link.send(ping.clone());
    }
}

async fn write(link: &Link, mut writer: WriteHalf<Stream>) -> io::Result<()> {
    while let Some((bytes, returned)) = link.lend_until_outgoing(writer).await {
        writer = returned;
        timeout(PATIENCE, writer.write_all(&bytes)).await??;
    }
    Ok(())
}
