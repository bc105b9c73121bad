//! A minimal shim: a link, the wire format, and a byte stream to a guest.
//!
//! It makes one call at a time, and blocks. It does not depend on the board, and the same file is
//! tested against the real guest, over a Unix socket.

use core::pin::pin;
use core::task::{Context, Poll, Waker};

use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use recado_core::link::{Link, Outgoing};
use recado_core::wire::{self, Answer, GuestToShim, Request, Role, ShimToGuest};
use recado_core::{Batch, Call, Span};

/// A byte stream to a guest, such as a socket, a UART or a radio.
pub trait Port {
    /// Opens a new connection. Fail with [`Error::Lost`] when it is time to give up.
    fn dial(&mut self) -> Result<(), Error>;
    /// Writes all of `bytes`.
    fn write(&mut self, bytes: &[u8]) -> Result<(), Error>;
    /// Fills all of `bytes`.
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), Error>;
}

/// Why a call has no answer. The call may have been applied. The shim cannot be used after an
/// error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The connection is gone.
    Lost,
    /// The guest will not serve this caller, or has no protocol version in common with it.
    Rejected,
    /// A frame is malformed, or larger than the buffer.
    Wire(wire::Error),
}

impl From<wire::Error> for Error {
    fn from(error: wire::Error) -> Self {
        Self::Wire(error)
    }
}

/// The link keeps only the message ids of an answer, since the rest is passed on at once.
type Calls<'a> = Link<NoopRawMutex, Call<'a>, Batch, 1>;

/// A shim whose frames have at most `FRAME` bytes.
pub struct Shim<'a, P, const FRAME: usize> {
    link: Calls<'a>,
    transport: Transport<P, FRAME>,
}

impl<'a, P: Port, const FRAME: usize> Shim<'a, P, FRAME> {
    /// Creates a shim. `id` must be random: the host applies each call number under an id only
    /// once, for ever.
    pub const fn new(port: P, role: Role, id: u64) -> Self {
        Self {
            link: Link::new(),
            transport: Transport { port, role, id, open: false, buffer: [0; FRAME] },
        }
    }

    /// Makes a call, retrying through any number of lost connections. `on_answer` gives the answer
    /// to the agent, and only after that do the answer's messages count as read.
    pub fn call(
        &mut self,
        call: Call<'a>,
        on_answer: impl FnOnce(&Answer<'_>),
    ) -> Result<(), Error> {
        let mut pending = self.link.call(call).map_err(|_| Error::Lost)?;
        let mut on_answer = Some(on_answer);
        self.transport
            .await_answer(&self.link, &mut |answer| _ = on_answer.take().map(|it| it(answer)))?;

        let taken = pin!(pending.answer()).poll(&mut Context::from_waker(Waker::noop()));
        match taken {
            Poll::Ready(unread) if !unread.is_empty() => pending.confirm(Call::Read(unread)),
            _ => return Ok(()),
        }
        self.transport.await_answer(&self.link, &mut |_| ())
    }
}

struct Transport<P, const FRAME: usize> {
    port: P,
    role: Role,
    id: u64,
    open: bool,
    buffer: [u8; FRAME],
}

type OnAnswer<'h> = &'h mut dyn FnMut(&Answer<'_>);

impl<P: Port, const FRAME: usize> Transport<P, FRAME> {
    fn await_answer(&mut self, link: &Calls<'_>, on_answer: OnAnswer<'_>) -> Result<(), Error> {
        loop {
            if !self.open {
                self.port.dial()?;
            }
            let outcome = self
                .greet(link)
                .and_then(|()| self.write_calls(link))
                .and_then(|()| self.read_answer(link, on_answer));
            if outcome != Err(Error::Lost) {
                return outcome;
            }
            self.open = false;
        }
    }

    #[inline(never)]
    fn greet(&mut self, link: &Calls<'_>) -> Result<(), Error> {
        if self.open {
            return Ok(());
        }
        self.send(&ShimToGuest::Hello { version: wire::VERSION, role: self.role, link: self.id })?;
        match self.receive()? {
            GuestToShim::Welcome { version, .. } if wire::agree(version) == Some(version) => {}
            _ => return Err(Error::Rejected),
        }
        self.open = true;
        // Any unanswered call is now written again, under the same number.
        link.connected();
        Ok(())
    }

    #[inline(never)]
    fn write_calls(&mut self, link: &Calls<'_>) -> Result<(), Error> {
        while let Some(outgoing) = link.poll_outgoing() {
            self.send(&match outgoing {
                // With a clock, set `waited`, so that a repeated call does not restart its timeout.
                Outgoing::Call { number, again, request } => {
                    ShimToGuest::Call(Request { number, again, waited: Span::ZERO, call: request })
                }
                Outgoing::Abandon(number) => ShimToGuest::Abandon(number),
            })?;
        }
        Ok(())
    }

    #[inline(never)]
    fn read_answer(&mut self, link: &Calls<'_>, on_answer: OnAnswer<'_>) -> Result<(), Error> {
        loop {
            match self.receive()? {
                GuestToShim::Answer(number, answer) => {
                    on_answer(&answer);
                    link.answered(number, answer.unread);
                    return Ok(());
                }
                GuestToShim::TransferProgress(..) | GuestToShim::NoHost => {}
                _ => return Err(Error::Rejected),
            }
        }
    }

    fn send(&mut self, frame: &ShimToGuest<'_>) -> Result<(), Error> {
        self.port.write(wire::encode(frame, &mut self.buffer)?)
    }

    fn receive(&mut self) -> Result<GuestToShim<'_>, Error> {
        let mut prefix = [0; wire::PREFIX_BYTES];
        self.port.read(&mut prefix)?;
        let body =
            self.buffer.get_mut(..wire::body_length(prefix)?).ok_or(wire::Error::TooLarge)?;
        self.port.read(body)?;
        Ok(wire::decode(body)?)
    }
}
