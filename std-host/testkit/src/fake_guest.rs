//! A fake guest: the test writes its frames one by one, so it can break the protocol.

use std::io::{ErrorKind, Read, Write};
use std::ops::{Deref, DerefMut};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use recado_core::wire::{self, Caller, GuestToHost, HostToGuest, Report, Request};
use recado_core::{Activity, Call, Presence, SessionId, Span};
use recado_ipc::frames;
use serde_json::Value;

use crate::Machine;
use crate::poll::TIMEOUT;

/// The link number in all of a fake guest's calls.
const LINK: u64 = 7;

/// A guest's connection to the host, driven by the test. It answers pings only while it waits for a
/// frame.
pub struct FakeGuest {
    /// The underlying connection, which is also available through `Deref`.
    pub connection: FrameStream,
    counter: u32,
}

impl Machine<'_> {
    /// Connects a fake guest as this machine, with no sessions, and completes the handshake.
    #[track_caller]
    pub fn fake_guest(&self) -> FakeGuest {
        let mut guest = FakeGuest::new(self.connect());
        guest.hello(self.home.inbox().to_str().unwrap());
        guest.expect(|frame| matches!(frame, HostToGuest::Settings(_)).then_some(()));
        guest.send(&GuestToHost::Synced);
        self.await_state("connected");
        guest
    }
}

impl FakeGuest {
    /// Wraps a new connection, without a handshake.
    pub fn new(stream: UnixStream) -> Self {
        Self { connection: FrameStream::new(stream), counter: 0 }
    }

    /// Sends the hello, as a guest of release 0.0.1 whose inbox is at this path.
    #[track_caller]
    pub fn hello(&mut self, inbox: &str) {
        self.send(&GuestToHost::Hello { version: wire::VERSION, release: "0.0.1", inbox });
    }

    /// Sends one frame.
    #[track_caller]
    pub fn send(&mut self, frame: &GuestToHost<'_>) {
        self.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// Reads frames, answering pings, until `pick` returns a value for one.
    #[track_caller]
    pub fn expect<T>(&mut self, mut pick: impl FnMut(HostToGuest<'_>) -> Option<T>) -> T {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            assert!(Instant::now() < deadline, "the frame did not come");
            let body = self.next_frame().expect("the host hung up");
            match wire::decode(&body).unwrap() {
                HostToGuest::Ping => self.send(&GuestToHost::Pong),
                frame => match pick(frame) {
                    Some(found) => return found,
                    None => continue,
                },
            }
        }
    }

    /// Registers a session, as for an agent that the user opened by hand, and reports it busy.
    #[track_caller]
    pub fn join(&mut self, agent: &str, folder: &str) -> Result<SessionId, String> {
        self.counter += 1;
        let token = self.counter.into();
        self.send(&GuestToHost::Join { token, agent, folder, conversation: None, access: None });
        let session = self.expect(|frame| match frame {
            HostToGuest::Joined(_, session) => Some(session.map_err(str::to_owned)),
            _ => None,
        })?;
        self.send(&GuestToHost::Report(session, Self::alive_report(Activity::Busy)));
        Ok(session)
    }

    /// Builds the report for a running agent whose shim is connected.
    pub fn alive_report(activity: Activity) -> Report<'static> {
        let presence =
            Presence { activity, shim: true, class: None, obstacle: None, ..Presence::default() };
        Report::Alive { launch: 0, presence }
    }

    /// Builds the frame for a call, with the next request number.
    pub fn call_frame<'a>(&mut self, caller: Caller, call: Call<'a>) -> GuestToHost<'a> {
        self.counter += 1;
        let request = Request { number: self.counter, again: false, waited: Span::ZERO, call };
        GuestToHost::Call { caller, link: LINK, orphaned: false, request }
    }

    /// Makes a call, and returns its result or refusal.
    #[track_caller]
    pub fn call(&mut self, caller: Caller, call: Call<'_>) -> Value {
        let frame = self.call_frame(caller, call);
        self.send(&frame);
        let number = self.counter;
        self.expect(|frame| match frame {
            HostToGuest::Answer(_, id, answer) if id.number == number => {
                Some(serde_json::from_str(answer.json).unwrap())
            }
            _ => None,
        })
    }
}

impl Deref for FakeGuest {
    type Target = FrameStream;

    fn deref(&self) -> &FrameStream {
        &self.connection
    }
}

impl DerefMut for FakeGuest {
    fn deref_mut(&mut self) -> &mut FrameStream {
        &mut self.connection
    }
}

/// A socket that carries the length-prefixed frames of the wire protocol.
pub struct FrameStream {
    /// The socket itself, for writing bytes that are not valid frames.
    pub stream: UnixStream,
}

impl FrameStream {
    /// Wraps a socket, and gives it a read timeout so that a silent peer fails the test.
    pub fn new(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self { stream }
    }

    /// Returns the body of the next frame, or `None` once the other end has hung up.
    #[track_caller]
    pub fn next_frame(&mut self) -> Option<Vec<u8>> {
        let mut read = |length| {
            let mut bytes = vec![0; length];
            match self.stream.read_exact(&mut bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    panic!("the other end is silent")
                }
                read => read.ok().map(|()| bytes),
            }
        };
        let prefix = read(wire::PREFIX_BYTES)?.try_into().unwrap();
        read(wire::body_length(prefix).unwrap())
    }

    /// Sends a host's frame, for a test that talks to a real guest.
    #[track_caller]
    pub fn send_as_host(&mut self, frame: &HostToGuest<'_>) {
        self.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// Discards frames until the other end hangs up.
    #[track_caller]
    pub fn await_hang_up(&mut self) {
        let deadline = Instant::now() + TIMEOUT;
        while self.next_frame().is_some() {
            assert!(Instant::now() < deadline, "the host did not hang up");
        }
    }
}
