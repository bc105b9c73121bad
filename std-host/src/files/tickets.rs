//! From a ticket to a guest's connection. Guests dial, since Firecracker allows nothing else.

use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;
use recado_core::parcel::Ticket;
use recado_core::wire::HostToGuest;
use recado_shim::frames;
use recado_shim::guest::Stream;
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::sync::oneshot;

use crate::machines::Link;

/// The machine that each ticket was given to, and the job that waits for it.
type Issued = HashMap<Ticket, (String, oneshot::Sender<Stream>)>;

/// The tickets that are out.
#[derive(Default)]
pub struct Tickets(Mutex<Issued>);

impl Tickets {
    /// Has a guest open a connection. Giving up the wait voids the ticket.
    pub(super) async fn summon(&self, link: &Link) -> io::Result<Stream> {
        let mut ticket = Ticket([0; 16]);
        // A request this short is never cut short.
        getrandom(&mut ticket.0, GetRandomFlags::empty())?;
        let (sender, connection) = oneshot::channel();
        {
            let mut issued = self.0.lock();
            issued.retain(|_, (_, job)| !job.is_closed());
            issued.insert(ticket, (link.machine().to_owned(), sender));
        }
        link.send(frames::encode(&HostToGuest::Files(ticket)).map_err(io::Error::other)?);
        connection.await.map_err(io::Error::other)
    }

    /// Hands a connection to the job that waits for it, if that gave this ticket to this machine.
    pub fn redeem(&self, machine: &str, ticket: Ticket, stream: Stream) -> io::Result<()> {
        let mut issued = self.0.lock();
        let taken = issued.get(&ticket).is_some_and(|(holder, _)| holder == machine)
            && issued.remove(&ticket).is_some_and(|(_, job)| job.send(stream).is_ok());
        taken.then_some(()).ok_or_else(|| io::Error::other("its ticket for files is not valid"))
    }
}
