//! A machine whose guest is driven by the test, including its file connections.

use std::os::unix::net::UnixStream;

use recado_core::transfer::{Piece, Ticket, TransferJob};
use recado_core::wire::{Caller, GuestToHost, HostToGuest};
use recado_core::{Call, SessionId};
use recado_transfer::TransferStream;

use super::*;

pub type Connection = TransferStream<UnixStream>;

/// The machine `den`, with a fake guest and one session.
pub struct FakeMachine<'a> {
    pub machine: Machine<'a>,
    pub guest: FakeGuest,
    pub session: SessionId,
}

/// Connects the fake machine `den` and the real machine `lab`.
pub fn connect_machines(team: &Team) -> (FakeMachine<'_>, Machine<'_>) {
    let [machine, lab] = ["den", "lab"].map(|name| team.machine(name));
    team.configure(&format!("{NO_BRAKES}{}{}", machine.settings(""), lab.settings("")));
    lab.power_on();
    let mut guest = machine.fake_guest();
    let session = guest.join("puppet", "/den").unwrap();
    (FakeMachine { machine, guest, session }, lab)
}

pub fn file(name: &[u8], size: u64) -> Piece<'_> {
    Piece::File { name, mode: 0o644, size }
}

pub fn folder(name: &[u8]) -> Piece<'_> {
    Piece::Folder { name, mode: 0o755 }
}

/// Sends pieces, with zeros as file contents, until they run out or the host hangs up.
pub fn send_pieces<'p>(connection: &mut Connection, pieces: impl IntoIterator<Item = Piece<'p>>) {
    let _ = pieces.into_iter().try_for_each(|piece| {
        let length = if let Piece::Bytes(length) = piece { length as usize } else { 0 };
        connection.write(&piece, &vec![0; length.min(1 << 20)])
    });
    let _ = connection.flush();
}

/// Opens a file connection to a machine's listener, and presents the ticket.
pub fn open_file_connection(machine: &Machine, ticket: Ticket) -> Connection {
    let mut connection = TransferStream::new(FrameStream::new(machine.connect()).stream);
    connection.write_opening(&GuestToHost::Files(ticket)).unwrap();
    connection
}

impl FakeMachine<'_> {
    /// Builds the arguments of a `send_message` that sends `path` to this machine's session.
    pub fn message_with_file(&self, path: &str) -> Value {
        json!({"to": self.session.to_string(), "text": "Here.", "files": [path]})
    }

    /// Starts a `send_message` that attaches the path `it`.
    pub fn offer(&mut self, to: &Agent) {
        let files = ["it"].into();
        let call = Call::SendMessage {
            to: &to.id,
            text: "Here.",
            files,
            notify_when_idle: false,
            urgent: false,
        };
        let frame = self.guest.call_frame(Caller::Session(self.session), call);
        self.guest.send(&frame);
    }

    /// Offers the path `it`, answers the listing job with `listing`, and returns the connection of
    /// the job that sends the contents.
    #[track_caller]
    pub fn offer_as(&mut self, to: &Agent, listing: &[Piece<'_>]) -> Connection {
        self.offer(to);
        send_pieces(&mut self.next_job(), listing.iter().copied().chain([Piece::End]));
        self.next_job()
    }

    #[track_caller]
    pub fn ticket(&mut self) -> Ticket {
        self.guest.expect(|frame| match frame {
            HostToGuest::Files(ticket) => Some(ticket),
            HostToGuest::Answer(_, _, answer) => panic!("answered already: {}", answer.json),
            _ => None,
        })
    }

    /// Accepts the next transfer job. For a job that receives files, it replies that it is ready.
    #[track_caller]
    pub fn next_job(&mut self) -> Connection {
        let ticket = self.ticket();
        let mut connection = open_file_connection(&self.machine, ticket);
        if let TransferJob::Receive(_) = connection.read_job(&mut Vec::new()).unwrap() {
            connection.write_now(&Piece::Ready).unwrap();
        }
        connection
    }

    /// Accepts the next transfer job, and stops reading at the first bytes of a file.
    #[track_caller]
    pub fn stall(&mut self) -> Connection {
        let mut connection = self.next_job();
        while !matches!(connection.read().unwrap().0, Piece::Bytes(_)) {}
        connection
    }

    /// Waits for the result of this machine's pending call.
    #[track_caller]
    pub fn result(&mut self) -> Value {
        self.guest.expect(|frame| match frame {
            HostToGuest::Answer(_, _, answer) => Some(serde_json::from_str(answer.json).unwrap()),
            _ => None,
        })
    }
}

/// Reads the rest of a transfer, and returns whether the host let it complete.
pub fn drain(mut connection: Connection) -> bool {
    loop {
        match connection.read() {
            Ok((Piece::End, _)) => return connection.write_now(&Piece::Received).is_ok(),
            Ok(_) => {}
            Err(_) => return false,
        }
    }
}
