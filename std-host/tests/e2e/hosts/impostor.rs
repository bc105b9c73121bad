//! A host that the test plays, frame by frame, and that is free to misbehave.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use recado::hosts::{Opener, Tunnel};
use recado_core::hosts::{Card, Crossing, Fate, HostToHost, Purpose, Tidings};
use recado_core::{Class, MessageId, SessionId, State, wire};
use recado_shim::files::Conduit;
use recado_shim::frames;
use recado_shim::guest::Stream;
use tokio::net::unix::pipe;
use tokio::runtime::{Builder, Handle, Runtime};

use super::*;

/// Joins its input and output to two pipes, and only once.
const DIAL: &str = r#"cd "$0" && mkdir dialled && exec 3<&0 || exit
cat <&3 >up 2>/dev/null &
exec cat down"#;

/// The two ends of a link on which no handshake has been made.
pub struct Line {
    from: File,
    to: File,
}

pub struct Impostor {
    pub link: Played,
    streams: Receiver<UnixStream>,
    opener: Opener,
    runtime: Runtime,
    counter: u32,
}

impl Line {
    /// Has `near` dial the test as `build`, with these settings besides, and takes its hello.
    #[track_caller]
    fn from(near: &Team, settings: &str) -> Self {
        let folder = near.folder("line");
        stdout_of(near.command("mkfifo").args(["up", "down"]).current_dir(&folder));
        let command = json!(["sh", "-c", DIAL, folder]);
        near.configure(&format!("{settings}\n[hosts.build]\ncommand = {command}"));
        near.recado(&["sessions"]);
        until("the host to dial", || folder.join("dialled").exists());
        let from = File::open(folder.join("up")).unwrap();
        let mut line = Self { from, to: File::create(folder.join("down")).unwrap() };
        assert!(matches!(wire::decode(&line.take()), Ok(HostToHost::Hello { .. })));
        line
    }

    /// Runs `recado link` on `far`, and says hello under this name and version.
    pub fn to(far: &Team, name: &str, version: u16) -> Self {
        let mut link = far.command("recado");
        let mut link =
            link.arg("link").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let from = OwnedFd::from(link.stdout.take().unwrap()).into();
        let mut line = Self { from, to: OwnedFd::from(link.stdin.take().unwrap()).into() };
        thread::spawn(move || link.wait());
        line.say(&HostToHost::Hello { version, release: "0.0.1", name, instance: 7 });
        line
    }

    pub fn say(&mut self, frame: &HostToHost<'_>) {
        self.to.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// The body of the next frame.
    #[track_caller]
    pub fn take(&mut self) -> Vec<u8> {
        let mut prefix = [0; wire::PREFIX_BYTES];
        self.from.read_exact(&mut prefix).unwrap();
        let mut body = vec![0; wire::body_length(prefix).unwrap()];
        self.from.read_exact(&mut body).unwrap();
        body
    }
}

impl Impostor {
    /// The far host `build` of `near`, with the session `builder`.
    #[track_caller]
    pub fn far(near: &Team, settings: &str) -> Self {
        let mut line = Line::from(near, settings);
        line.say(&HostToHost::Welcome { version: wire::VERSION, release: "0.0.1" });
        let mut impostor = Self::over(line, false);
        impostor.tell(Tidings::Listed(card(1, "builder")), "{}");
        impostor.tell(Tidings::RollCalled, "");
        near.await_link("build");
        impostor
    }

    /// A host that mirrors `far`, and claims this name.
    #[track_caller]
    pub fn near(far: &Team, name: &str) -> Self {
        let mut line = Line::to(far, name, wire::VERSION);
        assert!(matches!(wire::decode(&line.take()), Ok(HostToHost::Welcome { .. })));
        let mut impostor = Self::over(line, true);
        impostor.tell(Tidings::RollCalled, "");
        impostor.expect(|tidings| matches!(tidings, Tidings::RollCalled).then_some(()));
        impostor
    }

    fn over(line: Line, is_near: bool) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let _inside = runtime.enter();
        let from = pipe::Receiver::from_file(line.from).unwrap();
        let to = pipe::Sender::from_file(line.to).unwrap();
        let (tunnel, opener) = Tunnel::over(Box::new(tokio::io::join(from, to)), is_near);
        let ((arrive, streams), handle) = (mpsc::channel(), runtime.handle().clone());
        runtime.spawn(tunnel.run(move |stream| drop(arrive.send(blocking(&handle, stream)))));

        let first = match is_near {
            true => blocking(runtime.handle(), runtime.block_on(opener.open()).unwrap()),
            false => eventually("the stream of frames", || streams.try_recv().ok()),
        };
        let mut impostor = Self { link: Played::on(first), streams, opener, runtime, counter: 0 };
        impostor.say(&HostToHost::Ping);
        impostor
    }

    #[track_caller]
    pub fn say(&mut self, frame: &HostToHost<'_>) {
        self.link.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    #[track_caller]
    pub fn tell(&mut self, tidings: Tidings<'_>, details: &str) {
        self.say(&HostToHost::Tidings(tidings, details));
    }

    /// Reads frames until `pick` finds something in one.
    #[track_caller]
    pub fn expect<T>(&mut self, mut pick: impl FnMut(Tidings<'_>) -> Option<T>) -> T {
        let mut pings = 0;
        loop {
            let body = self.link.next_frame().expect("the host hung up");
            match wire::decode(&body).unwrap() {
                HostToHost::Tidings(tidings, _) => match pick(tidings) {
                    Some(found) => return found,
                    None => continue,
                },
                HostToHost::Ping => pings += 1,
                _ => continue,
            }
            assert!(pings < 10, "the frame did not come");
            self.say(&HostToHost::Ping);
        }
    }

    /// A new message.
    pub fn write<'a>(
        &mut self,
        from: &Card,
        to: &Agent,
        purpose: Purpose,
        text: &'a str,
    ) -> Crossing<'a> {
        self.counter += 1;
        let message = format!("{:012x}", self.counter).parse().unwrap();
        let (from, to) = (Some(from.clone()), to.id.parse().unwrap());
        Crossing {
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

    /// Sends a message, and gives the first that is heard of it.
    #[track_caller]
    pub fn send(&mut self, crossing: Crossing<'_>) -> Fate {
        let id = crossing.message;
        self.tell(Tidings::Message(crossing), "");
        self.fate(id)
    }

    /// [`write`](Self::write), and then [`send`](Self::send).
    #[track_caller]
    pub fn attempt(&mut self, from: &Card, to: &Agent, purpose: Purpose, text: &str) -> Fate {
        let crossing = self.write(from, to, purpose, text);
        self.send(crossing)
    }

    #[track_caller]
    pub fn fate(&mut self, id: MessageId) -> Fate {
        self.expect(|tidings| match tidings {
            Tidings::Fate(message, fate) if message == id => Some(fate),
            _ => None,
        })
    }

    /// Waits for a message, and gives its id.
    #[track_caller]
    pub fn message(&mut self) -> MessageId {
        self.expect(|tidings| match tidings {
            Tidings::Message(crossing) => Some(crossing.message),
            _ => None,
        })
    }

    /// A stream on which to ask for files.
    pub fn open(&self) -> Conduit<UnixStream> {
        let stream = self.runtime.block_on(self.opener.open()).unwrap();
        Conduit::new(Played::on(blocking(self.runtime.handle(), stream)).stream)
    }

    /// The next stream on which it is asked for files.
    #[track_caller]
    pub fn accept(&self) -> UnixStream {
        Played::on(eventually("a chore", || self.streams.try_recv().ok())).stream
    }
}

/// A busy session that prompts.
pub fn card(number: u32, name: &str) -> Card {
    let id: SessionId = format!("{number:012x}").parse().unwrap();
    let name: recado_core::Name = name.parse().unwrap();
    Card { id, nickname: Some(name.clone()), name, class: Class::Prompts, state: State::Busy }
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
