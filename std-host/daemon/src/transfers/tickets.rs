//! Getting a file connection from a guest. The host sends a one-time ticket, and the guest connects
//! back with it, because Firecracker lets only guests connect.

use std::collections::HashMap;
use std::io;

use parking_lot::Mutex;
use recado_core::transfer::Ticket;
use recado_core::wire::HostToGuest;
use recado_ipc::{Stream, frames};
use tokio::sync::oneshot;

use crate::link::Link;

/// For each ticket, the machine that it was issued to and the job that is waiting.
type Issued = HashMap<Ticket, (String, oneshot::Sender<Stream>)>;

/// The tickets that have been issued and not yet used.
#[derive(Default)]
pub struct Tickets(Mutex<Issued>);

impl Tickets {
    /// Asks a guest to open a connection. Dropping the future voids the ticket.
    pub(super) async fn request_connection(&self, link: &Link) -> io::Result<Stream> {
        let mut ticket = Ticket([0; 16]);
        recado_sys::fill_random(&mut ticket.0)?;
        let (sender, connection) = oneshot::channel();
        {
            let mut issued = self.0.lock();
            issued.retain(|_, (_, job)| !job.is_closed());
            issued.insert(ticket, (link.machine().to_owned(), sender));
        }
        link.send(frames::encode(&HostToGuest::Files(ticket)).map_err(io::Error::other)?);
        connection.await.map_err(io::Error::other)
    }

    /// Hands a connection to the job that is waiting for it, if the ticket was issued to this
    /// machine.
    pub fn redeem(&self, machine: &str, ticket: Ticket, stream: Stream) -> io::Result<()> {
        let mut issued = self.0.lock();
        let taken = issued.get(&ticket).is_some_and(|(holder, _)| holder == machine)
            && issued.remove(&ticket).is_some_and(|(_, job)| job.send(stream).is_ok());
        taken.then_some(()).ok_or_else(|| io::Error::other("its ticket for files is not valid"))
    }
}
