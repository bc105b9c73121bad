//! Forwards the calls of one shim or command to the host.
//!
//! The guest keeps no calls. When the host is lost, every link is closed, and each client replays
//! its calls.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use recado_core::CallId;
use recado_core::limits::{BLOCKED_CALLS, FRAME_BYTES, SILENCE};
use recado_core::wire::{Answer, GuestToHost, GuestToShim, Request, Role, ShimToGuest};
use recado_ipc::frames::Reader;
use recado_sys::socket::Socket;
use tokio::io::{ReadHalf, WriteHalf};

use super::facts::CallFacts;
use crate::guest::identity::Identity;
use crate::guest::sessions::context::Guest;
use crate::guest::state::outbox::Outbox;

/// The most bytes that may be queued for one client.
const BACKLOG: usize = BLOCKED_CALLS * FRAME_BYTES;

const TOO_LARGE: &str =
    r#"{"error":"too_large","message":"the call is too large; send long text as a file"}"#;

/// A connection whose caller has been identified.
pub struct ClientLink<'g> {
    pub guest: &'g Guest,
    pub identity: Identity,
    pub link: u64,
    pub pid: u32,
    pub role: Role,
}

impl ClientLink<'_> {
    /// Welcomes the caller, and forwards its calls until either end disconnects.
    pub async fn serve(
        &self,
        version: u16,
        reader: Reader<ReadHalf<Socket>>,
        writer: WriteHalf<Socket>,
    ) -> Result<()> {
        let host = self.guest.uplink.current().context("the host was lost")?;
        let (caller, session) = (self.identity.caller(), self.identity.session());
        let outbox = Rc::new(Outbox::new(BACKLOG));
        outbox.send(&GuestToShim::Welcome { version })?;

        let links = &self.guest.links;
        let closed = GuestToHost::Closed(caller, self.link);
        // The host must hear that the old connection closed before the new one replays, or it would
        // drop the replayed calls too.
        if let Some(old) = links.insert(caller, self.link, outbox.clone()) {
            old.close();
            host.send(&closed)?;
        }
        let shim = session.filter(|_| self.role == Role::Shim);
        if let Some(session) = shim {
            session.shim_connected(self.pid);
        }

        let outcome = tokio::select! {
            biased;
            () = outbox.write_to(writer) => Ok(()),
            outcome = self.forward(reader, &outbox, &host) => outcome,
        };

        if links.remove(caller, self.link, &outbox) {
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
        while let Some(frame) = reader.next_with_timeout(SILENCE.into()).await? {
            host.wait_for_capacity().await;
            if outbox.is_closed() {
                break;
            }
            match frame.decode()? {
                ShimToGuest::Call(request) => {
                    let (number, session) = (request.number, self.identity.session());
                    let facts =
                        CallFacts::about(self.guest, self.pid, session, &request.call).await;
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
                    bail!("it sent a second hello")
                }
            }
        }
        Ok(())
    }
}
