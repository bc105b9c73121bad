//! The calling side of a link: calls in flight, their replay after a reconnect, and confirmations.
//!
//! A [`Link`] does no I/O and runs on any executor. Callers use [`Link::call`]. One task owns the
//! connection, and does this for as long as it lives:
//!
//! 1. After each handshake, call [`Link::connected`].
//! 2. Write whatever [`Link::outgoing`] yields.
//! 3. Pass each answer that it reads to [`Link::answered`].
//!
//! A call keeps its number through every reconnect, so the host can recognise a repeat and apply it
//! once.

use core::cell::RefCell;

use embassy_sync::blocking_mutex::Mutex;
use embassy_sync::blocking_mutex::raw::RawMutex;
use embassy_sync::signal::Signal;

/// Up to `CALLS` calls in flight, each a request `Q` that awaits an answer `A`.
pub struct Link<M: RawMutex, Q, A, const CALLS: usize> {
    in_flight: Mutex<M, RefCell<InFlight<Q, CALLS>>>,
    answers: [Signal<M, A>; CALLS],
    /// Signalled when something may be ready to write.
    work: Signal<M, ()>,
    /// Signalled when a slot is freed.
    freed: Signal<M, ()>,
}

struct InFlight<Q, const CALLS: usize> {
    slots: [Option<Slot<Q>>; CALLS],
    next_number: u32,
}

struct Slot<Q> {
    number: u32,
    request: Q,
    /// Whether the call was ever handed to a connection.
    sent: bool,
    /// Whether the call has yet to be written to the current connection.
    due: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// A caller waits for the answer.
    Awaited,
    /// The answer has arrived.
    Answered,
    /// Nobody waits for the answer, but the call is repeated until it has one.
    Posted,
    /// The caller has gone, and the host has yet to be told.
    Abandoned,
}

/// What to write next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outgoing<Q> {
    /// A call.
    Call {
        /// The call's number on this link.
        number: u32,
        /// Whether an earlier connection may have carried the call.
        again: bool,
        /// The caller's request.
        request: Q,
    },
    /// Nobody waits for the call with this number any more.
    Abandon(u32),
}

/// Every slot has a call in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too many calls are in flight")]
pub struct Full;

impl<M: RawMutex, Q: Clone, A, const CALLS: usize> Link<M, Q, A, CALLS> {
    /// A link with nothing in flight.
    pub const fn new() -> Self {
        let in_flight = InFlight { slots: [const { None }; CALLS], next_number: 0 };
        Self {
            in_flight: Mutex::new(RefCell::new(in_flight)),
            answers: [const { Signal::new() }; CALLS],
            work: Signal::new(),
            freed: Signal::new(),
        }
    }

    /// Queues a call. Calls are written in the order in which they were made.
    pub fn call(&self, request: Q) -> Result<Pending<'_, M, Q, A, CALLS>, Full> {
        let index = self.queue(None, request, Stage::Awaited)?;
        Ok(Pending { link: self, index, taken: false })
    }

    /// Queues a call whose answer nobody waits for. It is repeated until it has one.
    pub fn post(&self, request: Q) -> Result<(), Full> {
        self.queue(None, request, Stage::Posted).map(drop)
    }

    /// Begins a new connection, on which every unanswered call has to be written again.
    pub fn connected(&self) {
        self.with(|in_flight| {
            for place in &mut in_flight.slots {
                // The host forgot the old connection's calls when that closed.
                place.take_if(|slot| slot.stage == Stage::Abandoned);
                if let Some(slot) = place {
                    slot.due = slot.stage != Stage::Answered;
                }
            }
        });
        self.work.signal(());
        self.freed.signal(());
    }

    /// Waits for the next thing to write. This is cancel safe.
    pub async fn outgoing(&self) -> Outgoing<Q> {
        loop {
            match self.poll_outgoing() {
                Some(outgoing) => return outgoing,
                None => self.work.wait().await,
            }
        }
    }

    /// The next thing to write, if there is one now.
    pub fn poll_outgoing(&self) -> Option<Outgoing<Q>> {
        let (index, outgoing) = self.with(|in_flight| {
            let next_number = in_flight.next_number;
            let slots = in_flight.slots.iter_mut().enumerate();
            let due =
                slots.filter_map(|(index, slot)| Some((index, slot.as_mut().filter(|s| s.due)?)));
            let (index, slot) =
                due.max_by_key(|(_, slot)| next_number.wrapping_sub(slot.number))?;
            slot.due = false;
            let (number, again) = (slot.number, core::mem::replace(&mut slot.sent, true));
            Some(match slot.stage {
                Stage::Abandoned => (index, Outgoing::Abandon(number)),
                _ => (index, Outgoing::Call { number, again, request: slot.request.clone() }),
            })
        })?;
        if matches!(outgoing, Outgoing::Abandon(_)) {
            self.free(index);
        }
        Some(outgoing)
    }

    /// Hands an answer to the call with this number. An answer that nobody waits for is dropped.
    pub fn answered(&self, number: u32, answer: A) {
        let found = self.with(|in_flight| {
            let mut slots = in_flight.slots.iter_mut().enumerate();
            let (index, slot) = slots.find_map(|(index, slot)| {
                Some((index, slot.as_mut().filter(|s| s.number == number)?))
            })?;
            let stage = slot.stage;
            if stage == Stage::Awaited {
                (slot.stage, slot.due) = (Stage::Answered, false);
            }
            Some((index, stage))
        });
        match found {
            Some((index, Stage::Awaited)) => self.answers[index].signal(answer),
            Some((index, Stage::Posted)) => self.free(index),
            _ => {}
        }
    }

    /// Waits until nothing is in flight, so that a program may exit. One task may wait at a time.
    pub async fn drained(&self) {
        while self.with(|in_flight| in_flight.slots.iter().any(Option::is_some)) {
            self.freed.wait().await;
        }
    }

    fn queue(&self, reuse: Option<usize>, request: Q, stage: Stage) -> Result<usize, Full> {
        let index = self.with(|in_flight| {
            let index =
                reuse.or_else(|| in_flight.slots.iter().position(Option::is_none)).ok_or(Full)?;
            let number = in_flight.next_number;
            in_flight.next_number = number.wrapping_add(1);
            in_flight.slots[index] = Some(Slot { number, request, sent: false, due: true, stage });
            Ok(index)
        })?;
        self.answers[index].reset();
        self.work.signal(());
        Ok(index)
    }

    fn free(&self, index: usize) {
        self.with(|in_flight| in_flight.slots[index] = None);
        self.freed.signal(());
    }

    fn with<R>(&self, change: impl FnOnce(&mut InFlight<Q, CALLS>) -> R) -> R {
        self.in_flight.lock(|in_flight| change(&mut in_flight.borrow_mut()))
    }
}

impl<M: RawMutex, Q: Clone, A, const CALLS: usize> Default for Link<M, Q, A, CALLS> {
    fn default() -> Self {
        Self::new()
    }
}

/// A call in flight. Dropping it before its answer is taken abandons the call.
pub struct Pending<'l, M: RawMutex, Q: Clone, A, const CALLS: usize> {
    link: &'l Link<M, Q, A, CALLS>,
    index: usize,
    taken: bool,
}

impl<M: RawMutex, Q: Clone, A, const CALLS: usize> Pending<'_, M, Q, A, CALLS> {
    /// Waits for the answer, which comes once. This is cancel safe.
    pub async fn answer(&mut self) -> A {
        let answer = self.link.answers[self.index].wait().await;
        self.taken = true;
        answer
    }

    /// Whether the call may have reached the host. If it was not sent, abandoning it has no effect
    /// there.
    pub fn was_sent(&self) -> bool {
        self.link
            .with(|in_flight| in_flight.slots[self.index].as_ref().is_some_and(|slot| slot.sent))
    }

    /// Follows the answer with a [posted](Link::post) call in the same slot, so that a result's
    /// messages can be confirmed even when the link is full.
    pub fn confirm(self, request: Q) {
        // With a slot to reuse, the link cannot be full.
        let _ = self.link.queue(Some(self.index), request, Stage::Posted);
        core::mem::forget(self);
    }
}

impl<M: RawMutex, Q: Clone, A, const CALLS: usize> Drop for Pending<'_, M, Q, A, CALLS> {
    fn drop(&mut self) {
        if self.taken || !self.was_sent() {
            return self.link.free(self.index);
        }
        self.link.with(|in_flight| {
            if let Some(slot) = &mut in_flight.slots[self.index] {
                (slot.stage, slot.due) = (Stage::Abandoned, true);
            }
        });
        self.link.work.signal(());
    }
}
