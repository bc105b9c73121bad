//! A fake host: the test writes its frames one by one, so it can break the protocol.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use recado_core::hosts::{
    DeliveryStatus, HostToHost, PeerEvent, PeerMessage, Purpose, SessionSummary,
};
use recado_core::{Class, MessageId, SessionId, State, wire};
use recado_daemon::{Opener, Tunnel};
use recado_ipc::{Stream, frames};
use recado_transfer::TransferStream;
use tokio::net::unix::pipe;
use tokio::runtime::{Builder, Handle, Runtime};

use super::*;

/// The near host's `command`. It connects its input and output to two named pipes, and fails after
/// the first time.
const CONNECT_SCRIPT: &str = r#"cd "$0" && mkdir dialled && exec 3<&0 || exit
cat <&3 >up 2>/dev/null &
exec cat down"#;

/// The two pipes of a link, before the tunnel is set up.
pub struct Pipes {
    from: File,
    to: File,
}

pub struct FakeHost {
    pub link: FrameStream,
    streams: Receiver<UnixStream>,
    opener: Opener,
    runtime: Runtime,
    counter: u32,
}

impl Pipes {
    /// Makes `near` connect to the test as the host `build`, with these extra settings, and reads
    /// its hello.
    #[track_caller]
    fn accept_from(near: &Team, settings: &str) -> Self {
        let folder = near.folder("line");
        stdout_of(near.command("mkfifo").args(["up", "down"]).current_dir(&folder));
        let command = json!(["sh", "-c", CONNECT_SCRIPT, folder]);
        near.configure(&format!("{settings}\n[hosts.build]\ncommand = {command}"));
        near.recado(&["sessions"]);
        until("the host to dial", || folder.join("dialled").exists());
        let from = File::open(folder.join("up")).unwrap();
        let mut pipes = Self { from, to: File::create(folder.join("down")).unwrap() };
        assert!(matches!(wire::decode(&pipes.next_frame()), Ok(HostToHost::Hello { .. })));
        pipes
    }

    /// Runs `recado link` on `far`, and sends a hello with this name and protocol version.
    pub fn connect_to(far: &Team, name: &str, version: u16) -> Self {
        let mut link = far.command("recado");
        let mut link =
            link.arg("link").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let from = OwnedFd::from(link.stdout.take().unwrap()).into();
        let mut pipes = Self { from, to: OwnedFd::from(link.stdin.take().unwrap()).into() };
        thread::spawn(move || link.wait());
        pipes.send_frame(&HostToHost::Hello { version, release: "0.0.1", name, instance: 7 });
        pipes
    }

    pub fn send_frame(&mut self, frame: &HostToHost<'_>) {
        self.to.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// Reads the body of the next frame.
    #[track_caller]
    pub fn next_frame(&mut self) -> Vec<u8> {
        let mut prefix = [0; wire::PREFIX_BYTES];
        self.from.read_exact(&mut prefix).unwrap();
        let mut body = vec![0; wire::body_length(prefix).unwrap()];
        self.from.read_exact(&mut body).unwrap();
        body
    }
}

impl FakeHost {
    /// Connects as `build`, the far host of `near`, with the session `builder`.
    #[track_caller]
    pub fn far(near: &Team, settings: &str) -> Self {
        let mut pipes = Pipes::accept_from(near, settings);
        pipes.send_frame(&HostToHost::Welcome { version: wire::VERSION, release: "0.0.1" });
        let mut host = Self::new(pipes, false);
        host.send_event(PeerEvent::Listed(card(1, "builder")), "{}");
        host.send_event(PeerEvent::Synced, "");
        near.await_link("build");
        host
    }

    /// Connects as a near host that mirrors `far`, and claims this name.
    #[track_caller]
    pub fn near(far: &Team, name: &str) -> Self {
        let mut pipes = Pipes::connect_to(far, name, wire::VERSION);
        assert!(matches!(wire::decode(&pipes.next_frame()), Ok(HostToHost::Welcome { .. })));
        let mut host = Self::new(pipes, true);
        host.send_event(PeerEvent::Synced, "");
        host.expect(|event| matches!(event, PeerEvent::Synced).then_some(()));
        host
    }

    fn new(pipes: Pipes, is_near: bool) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let from = pipe::Receiver::from_file(pipes.from).unwrap();
        let to = pipe::Sender::from_file(pipes.to).unwrap();
        let (tunnel, opener) = Tunnel::over(Box::new(tokio::io::join(from, to)), is_near);
        let ((arrive, streams), handle) = (mpsc::channel(), runtime.handle().clone());
        runtime.spawn(tunnel.run(move |stream| drop(arrive.send(blocking(&handle, stream)))));

        let first = match is_near {
            true => blocking(runtime.handle(), runtime.block_on(opener.open()).unwrap()),
            false => eventually("the stream of frames", || streams.try_recv().ok()),
        };
        let mut host = Self { link: FrameStream::new(first), streams, opener, runtime, counter: 0 };
        host.send_frame(&HostToHost::Ping);
        host
    }

    #[track_caller]
    pub fn send_frame(&mut self, frame: &HostToHost<'_>) {
        self.link.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    #[track_caller]
    pub fn send_event(&mut self, event: PeerEvent<'_>, details: &str) {
        self.send_frame(&HostToHost::Event(event, details));
    }

    /// Reads frames, answering pings, until `pick` returns a value for a peer event.
    #[track_caller]
    pub fn expect<T>(&mut self, mut pick: impl FnMut(PeerEvent<'_>) -> Option<T>) -> T {
        let mut pings = 0;
        loop {
            let body = self.link.next_frame().expect("the host hung up");
            match wire::decode(&body).unwrap() {
                HostToHost::Event(event, _) => match pick(event) {
                    Some(found) => return found,
                    None => continue,
                },
                HostToHost::Ping => pings += 1,
                _ => continue,
            }
            assert!(pings < 10, "the frame did not come");
            self.send_frame(&HostToHost::Ping);
        }
    }

    /// Builds a message with a new id.
    pub fn compose<'a>(
        &mut self,
        from: &SessionSummary,
        to: &Agent,
        purpose: Purpose,
        text: &'a str,
    ) -> PeerMessage<'a> {
        self.counter += 1;
        let message = format!("{:012x}", self.counter).parse().unwrap();
        let (from, to) = (Some(from.clone()), to.id.parse().unwrap());
        PeerMessage {
            message,
            from,
            to,
            purpose,
            text,
            files: Default::default(),
            hops: 1,
            urgent: false,
        }
    }

    /// Sends a message, and returns the first delivery status reported for it.
    #[track_caller]
    pub fn send(&mut self, peer_message: PeerMessage<'_>) -> DeliveryStatus {
        let id = peer_message.message;
        self.send_event(PeerEvent::Message(peer_message), "");
        self.await_status(id)
    }

    /// Calls [`compose`](Self::compose), and then [`send`](Self::send).
    #[track_caller]
    pub fn send_new(
        &mut self,
        from: &SessionSummary,
        to: &Agent,
        purpose: Purpose,
        text: &str,
    ) -> DeliveryStatus {
        let peer_message = self.compose(from, to, purpose, text);
        self.send(peer_message)
    }

    #[track_caller]
    pub fn await_status(&mut self, id: MessageId) -> DeliveryStatus {
        self.expect(|event| match event {
            PeerEvent::DeliveryStatus(message, status) if message == id => Some(status),
            _ => None,
        })
    }

    /// Waits for a message, and returns its id.
    #[track_caller]
    pub fn await_message(&mut self) -> MessageId {
        self.expect(|event| match event {
            PeerEvent::Message(peer_message) => Some(peer_message.message),
            _ => None,
        })
    }

    /// Opens a stream on which to ask for files.
    pub fn open(&self) -> TransferStream<UnixStream> {
        let stream = self.runtime.block_on(self.opener.open()).unwrap();
        TransferStream::new(FrameStream::new(blocking(self.runtime.handle(), stream)).stream)
    }

    /// Accepts the next stream on which the real host asks for files.
    #[track_caller]
    pub fn accept(&self) -> UnixStream {
        FrameStream::new(eventually("a transfer job", || self.streams.try_recv().ok())).stream
    }
}

/// Describes a busy session of the permission class `prompts`.
pub fn card(number: u32, name: &str) -> SessionSummary {
    let id: SessionId = format!("{number:012x}").parse().unwrap();
    let name: recado_core::Name = name.parse().unwrap();
    SessionSummary {
        id,
        nickname: Some(name.clone()),
        name,
        class: Class::Prompts,
        state: State::Busy,
    }
}

fn blocking(runtime: &Handle, mut stream: Stream) -> UnixStream {
    let (ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    runtime.spawn(async move {
        let mut theirs = tokio::net::UnixStream::from_std(theirs)?;
        tokio::io::copy_bidirectional(&mut stream, &mut theirs).await
    });
    ours
}
