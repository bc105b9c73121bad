//! A guest that the test plays, frame by frame, and that is free to misbehave.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use recado_core::wire::{self, Caller, GuestToHost, HostToGuest, Report, Request};
use recado_core::{Activity, Call, Presence, SessionId, Span};
use recado_shim::frames;
use serde_json::Value;

use super::Machine;
use super::patience::PATIENCE;

/// The link of all its calls.
const LINK: u64 = 7;

/// One connection to a machine's listener. It answers pings only while it waits for a frame.
pub struct Played {
    pub stream: UnixStream,
    counter: u32,
}

impl Machine<'_> {
    /// Connects as its guest, with no sessions.
    #[track_caller]
    pub fn play(&self) -> Played {
        let mut guest = Played::on(self.dial());
        guest.hello(self.home.inbox().to_str().unwrap());
        guest.expect(|frame| matches!(frame, HostToGuest::Settings(_)).then_some(()));
        guest.send(&GuestToHost::RollCalled);
        self.await_state("connected");
        guest
    }
}

impl Played {
    /// On a connection over which nothing has been said.
    pub fn on(stream: UnixStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, counter: 0 }
    }

    #[track_caller]
    pub fn hello(&mut self, inbox: &str) {
        self.send(&GuestToHost::Hello { version: wire::VERSION, release: "0.0.1", inbox });
    }

    #[track_caller]
    pub fn send(&mut self, frame: &GuestToHost<'_>) {
        self.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// The body of the next frame, or `None` once the host has hung up.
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

    /// Says what a host would, to a real guest.
    #[track_caller]
    pub fn send_as_host(&mut self, frame: &HostToGuest<'_>) {
        self.stream.write_all(&frames::encode(frame).unwrap()).unwrap();
    }

    /// Reads frames until `pick` finds something in one.
    #[track_caller]
    pub fn expect<T>(&mut self, mut pick: impl FnMut(HostToGuest<'_>) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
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

    /// Waits until the host hangs up.
    #[track_caller]
    pub fn await_hang_up(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while self.next_frame().is_some() {
            assert!(Instant::now() < deadline, "the host did not hang up");
        }
    }

    /// Asks for a session, as for an agent that was opened by hand, and reports it busy.
    #[track_caller]
    pub fn join(&mut self, agent: &str, folder: &str) -> Result<SessionId, String> {
        self.counter += 1;
        let token = self.counter.into();
        self.send(&GuestToHost::Join { token, agent, folder, conversation: None, access: None });
        let session = self.expect(|frame| match frame {
            HostToGuest::Joined(_, session) => Some(session.map_err(str::to_owned)),
            _ => None,
        })?;
        self.send(&GuestToHost::Report(session, Self::alive(Activity::Busy)));
        Ok(session)
    }

    /// The report of an agent that has its shim.
    pub fn alive(activity: Activity) -> Report<'static> {
        let presence =
            Presence { activity, shim: true, class: None, obstacle: None, ..Presence::default() };
        Report::Alive { launch: 0, presence }
    }

    /// The frame of its next call.
    pub fn frame_of<'a>(&mut self, caller: Caller, call: Call<'a>) -> GuestToHost<'a> {
        self.counter += 1;
        let request = Request { number: self.counter, again: false, waited: Span::ZERO, call };
        GuestToHost::Call { caller, link: LINK, orphaned: false, request }
    }

    /// Makes a call, and gives its result or its refusal.
    #[track_caller]
    pub fn call(&mut self, caller: Caller, call: Call<'_>) -> Value {
        let frame = self.frame_of(caller, call);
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
