//! The links of shims and commands: calls go up to the host, and answers come back.
//!
//! No call is remembered here. When the host is lost every link is closed, and its shim replays.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use recado_core::CallId;
use recado_core::limits::{BLOCKED_CALLS, FRAME_BYTES, SILENCE};
use recado_core::wire::{Answer, Caller, GuestToHost, GuestToShim, Request, Role, ShimToGuest};
use tokio::io::{ReadHalf, WriteHalf};

use super::Guest;
use super::facts::Facts;
use super::identity::Identity;
use super::outbox::Outbox;
use crate::Socket;
use crate::frames::Reader;

/// Bytes that may wait for one shim.
const BACKLOG: usize = BLOCKED_CALLS * FRAME_BYTES;

const TOO_LARGE: &str =
    r#"{"error":"too_large","message":"the call is too large; send long text as a file"}"#;

/// The open links, by who holds them and their [`CallId::link`].
#[derive(Default)]
pub struct Links(RefCell<HashMap<(Caller, u64), Rc<Outbox>>>);

impl Links {
    /// Passes on an answer, or news of a call. If its link has closed, the host has been told so.
    pub fn tell(&self, caller: Caller, call: CallId, frame: &GuestToShim) {
        if let Some(outbox) = self.0.borrow().get(&(caller, call.link)) {
            // It came in a larger frame than it leaves in.
            let _ = outbox.send(frame);
        }
    }

    /// Closes the links of one caller, which the host is to hear of.
    pub fn close(&self, caller: Caller) {
        let links = self.0.borrow();
        links.iter().filter(|(key, _)| key.0 == caller).for_each(|(_, outbox)| outbox.close());
    }

    /// Closes every link of a host that is gone.
    pub fn close_all(&self) {
        self.0.take().values().for_each(|outbox| outbox.close());
    }
}

/// One connection whose caller is known.
pub struct Link<'g> {
    pub guest: &'g Guest,
    pub identity: Identity,
    pub link: u64,
    pub pid: u32,
    pub role: Role,
}

impl Link<'_> {
    /// Welcomes the caller, and carries its calls until either end goes.
    pub async fn carry(
        &self,
        version: u16,
        reader: Reader<ReadHalf<Socket>>,
        writer: WriteHalf<Socket>,
    ) -> Result<()> {
        let host = self.guest.uplink.current().context("the host was lost")?;
        let (caller, session) = (self.identity.caller(), self.identity.session());
        let outbox = Rc::new(Outbox::new(BACKLOG));
        outbox.send(&GuestToShim::Welcome { version })?;

        let (links, key) = (&self.guest.links.0, (caller, self.link));
        let closed = GuestToHost::Closed(caller, self.link);
        // The host must hear of the old connection's end before the new one replays, or it would
        // drop the replayed calls with it.
        if let Some(old) = links.borrow_mut().insert(key, outbox.clone()) {
            old.close();
            host.send(&closed)?;
        }
        let shim = session.filter(|_| self.role == Role::Shim);
        if let Some(session) = shim {
            session.shim_connected(self.pid, self.guest.reads_screen(session));
        }

        let outcome = tokio::select! {
            biased;
            () = outbox.pump(writer) => Ok(()),
            outcome = self.forward(reader, &outbox, &host) => outcome,
        };

        if links.borrow().get(&key).is_some_and(|current| Rc::ptr_eq(current, &outbox)) {
            links.borrow_mut().remove(&key);
            self.guest.uplink.send(&closed);
        }
        if let Some(session) = shim {
            session.shim_left();
        }
        outcome
    }

    async fn forward(
        &self,
        mut reader: Reader<ReadHalf<Socket>>,
        outbox: &Outbox,
        host: &Outbox,
    ) -> Result<()> {
        let (caller, link) = (self.identity.caller(), self.link);
        while let Some(frame) = reader.next_promptly(SILENCE.into()).await? {
            host.room().await;
            if outbox.is_closed() {
                break;
            }
            match frame.decode()? {
                ShimToGuest::Call(request) => {
                    let (number, session) = (request.number, self.identity.session());
                    let facts = Facts::about(self.guest, session, &request.call).await;
                    if outbox.is_closed() {
                        break;
                    }
                    let request = Request { call: facts.add_to(request.call), ..request };
                    let orphaned = session.is_some_and(|it| it.turn_ended_within(request.waited));
                    if host.send(&GuestToHost::Call { caller, link, orphaned, request }).is_err() {
                        let answer = Answer { json: TOO_LARGE, refused: true, ..Answer::default() };
                        outbox.send(&GuestToShim::Answer(number, answer))?;
                    }
                }
                ShimToGuest::Abandon(number) => {
                    host.send(&GuestToHost::Abandon(caller, CallId { link, number }))?;
                }
                ShimToGuest::Hello { .. } | ShimToGuest::Hook { .. } => {
                    bail!("it said hello twice")
                }
            }
        }
        Ok(())
    }
}
