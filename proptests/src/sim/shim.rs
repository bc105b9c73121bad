//! A shim, or a command: the real [`Link`], and the calls that wait on it.

use std::pin::pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use embassy_sync::blocking_mutex::raw::NoopRawMutex;
use recado_core::link::{Link, Outgoing, Pending};
use recado_core::wire::{Caller, GuestToHost, Request};
use recado_core::{Call, CallId, MessageId, Time};
use self_cell::self_cell;

use crate::pipe::{Frame, Pipe};

/// Calls in flight at once.
const CALLS: usize = 8;

/// A call, and when it was made.
type Queued = (Rc<Frame>, Time);
/// The unread messages in a result.
type Mail = Vec<MessageId>;
type Waiting<'a> = Vec<Pending<'a, NoopRawMutex, Queued, Mail, CALLS>>;

self_cell! {
    struct Calls {
        owner: Link<NoopRawMutex, Queued, Mail, CALLS>,
        #[covariant]
        dependent: Waiting,
    }
}

/// What happens to a result at the shim.
#[derive(Clone, Copy, PartialEq)]
pub enum Handover {
    /// The agent gets the result.
    Written,
    /// The agent had already cancelled the call.
    Cancelled,
    /// The agent gets the result, and then cancels the call.
    CancelledLate,
}

pub struct Shim {
    pub caller: Caller,
    pub link: u64,
    calls: Calls,
}

impl Shim {
    pub fn new(caller: Caller, link: u64) -> Self {
        Self { caller, link, calls: Calls::new(Link::new(), |_| Vec::new()) }
    }

    /// Makes a call, unless too many are in flight.
    pub fn call(&mut self, call: &Call<'_>, now: Time) {
        let queued = (Rc::new(Frame::of(call)), now);
        self.calls.with_dependent_mut(|link, waiting| waiting.extend(link.call(queued)));
    }

    /// Stops waiting for the oldest call.
    pub fn give_up(&mut self) {
        self.calls.with_dependent_mut(|_, waiting| drop(waiting.drain(..waiting.len().min(1))));
    }

    pub fn is_waiting(&self) -> bool {
        !self.calls.borrow_dependent().is_empty()
    }

    pub fn connected(&self) {
        self.calls.borrow_owner().connected();
    }

    /// Writes the due frames, as the guest would pass them on. Calls from before `turn_ended` are
    /// orphaned.
    pub fn write(&self, pipe: &mut Pipe, now: Time, turn_ended: Time) {
        let Self { caller, link, .. } = *self;
        while let Some(outgoing) = self.calls.borrow_owner().poll_outgoing() {
            match outgoing {
                Outgoing::Abandon(number) => {
                    pipe.put(&GuestToHost::Abandon(caller, CallId { link, number }))
                }
                Outgoing::Call { number, again, request: (call, made) } => {
                    let request = Request { number, again, waited: now - made, call: call.read() };
                    let orphaned = made < turn_ended;
                    pipe.put(&GuestToHost::Call { caller, link, orphaned, request });
                }
            }
        }
    }

    /// Handles an answer. If a call was waiting for it, returns the messages that the agent has
    /// seen.
    pub fn answered(
        &mut self,
        number: u32,
        mail: Mail,
        handover: Handover,
        now: Time,
    ) -> Option<Mail> {
        self.calls.with_dependent_mut(|link, waiting| {
            link.answered(number, mail);
            let mut context = Context::from_waker(Waker::noop());
            let (index, mail) = waiting.iter_mut().enumerate().find_map(|(index, pending)| {
                let Poll::Ready(mail) = pin!(pending.answer()).poll(&mut context) else {
                    return None;
                };
                Some((index, mail))
            })?;
            let pending = waiting.remove(index);
            if mail.is_empty() {
                return Some(mail);
            }
            let confirmation = |make: fn(_) -> Call<'static>| {
                (Rc::new(Frame::of(&make(mail.iter().copied().collect()))), now)
            };
            if handover == Handover::Cancelled {
                pending.confirm(confirmation(Call::Unread));
                return None;
            }
            pending.confirm(confirmation(Call::Read));
            if handover == Handover::CancelledLate {
                _ = link.post(confirmation(Call::Unread));
            }
            Some(mail)
        })
    }
}
