//! A machine whose guest the test plays, file connections and all.

use std::os::unix::net::UnixStream;

use recado_core::parcel::{Chore, Piece, Ticket};
use recado_core::wire::{Caller, GuestToHost, HostToGuest};
use recado_core::{Call, SessionId};
use recado_shim::files::Conduit;

use super::*;

pub type Connection = Conduit<UnixStream>;

/// The machine `den`, with one session.
pub struct Stooge<'a> {
    pub machine: Machine<'a>,
    pub link: Played,
    pub session: SessionId,
}

/// The stooge, and the real machine `lab`.
pub fn stage(team: &Team) -> (Stooge<'_>, Machine<'_>) {
    let [machine, lab] = ["den", "lab"].map(|name| team.machine(name));
    team.configure(&format!("{NO_BRAKES}{}{}", machine.settings(""), lab.settings("")));
    lab.switch_on();
    let mut link = machine.play();
    let session = link.join("puppet", "/den").unwrap();
    (Stooge { machine, link, session }, lab)
}

pub fn file(name: &[u8], size: u64) -> Piece<'_> {
    Piece::File { name, mode: 0o644, size }
}

pub fn folder(name: &[u8]) -> Piece<'_> {
    Piece::Folder { name, mode: 0o755 }
}

/// Sends pieces, with zeros for their bytes, until they end or the host hangs up.
pub fn stream<'p>(connection: &mut Connection, pieces: impl IntoIterator<Item = Piece<'p>>) {
    let _ = pieces.into_iter().try_for_each(|piece| {
        let length = if let Piece::Bytes(length) = piece { length as usize } else { 0 };
        connection.put(&piece, &vec![0; length.min(1 << 20)])
    });
    let _ = connection.flush();
}

/// Opens a file connection to a machine's listener.
pub fn show(machine: &Machine, ticket: Ticket) -> Connection {
    let mut connection = Conduit::new(Played::on(machine.dial()).stream);
    connection.open_with(&GuestToHost::Files(ticket)).unwrap();
    connection
}

impl Stooge<'_> {
    /// The arguments of a `send_message` to its session.
    pub fn parcel(&self, path: &str) -> Value {
        json!({"to": self.session.to_string(), "text": "Here.", "files": [path]})
    }

    /// Begins to send the path `it`.
    pub fn offer(&mut self, to: &Agent) {
        let files = ["it"].into();
        let call = Call::SendMessage {
            to: &to.id,
            text: "Here.",
            files,
            notify_when_idle: false,
            urgent: false,
        };
        let frame = self.link.frame_of(Caller::Session(self.session), call);
        self.link.send(&frame);
    }

    /// Offers `it`, lists it so, and is asked to send it.
    #[track_caller]
    pub fn offer_as(&mut self, to: &Agent, listing: &[Piece<'_>]) -> Connection {
        self.offer(to);
        stream(&mut self.chore(), listing.iter().copied().chain([Piece::End]));
        self.chore()
    }

    #[track_caller]
    pub fn ticket(&mut self) -> Ticket {
        self.link.expect(|frame| match frame {
            HostToGuest::Files(ticket) => Some(ticket),
            HostToGuest::Answer(_, _, answer) => panic!("answered already: {}", answer.json),
            _ => None,
        })
    }

    /// Takes the next chore. If that is to land a parcel, it has room.
    #[track_caller]
    pub fn chore(&mut self) -> Connection {
        let ticket = self.ticket();
        let mut connection = show(&self.machine, ticket);
        if let Chore::Land(_) = connection.chore(&mut Vec::new()).unwrap() {
            connection.say(&Piece::Ready).unwrap();
        }
        connection
    }

    /// Takes the next chore, and stops reading at the first bytes of a file.
    #[track_caller]
    pub fn stall(&mut self) -> Connection {
        let mut connection = self.chore();
        while !matches!(connection.take().unwrap().0, Piece::Bytes(_)) {}
        connection
    }

    /// The result of its call.
    #[track_caller]
    pub fn result(&mut self) -> Value {
        self.link.expect(|frame| match frame {
            HostToGuest::Answer(_, _, answer) => Some(serde_json::from_str(answer.json).unwrap()),
            _ => None,
        })
    }
}

/// Takes the rest of a parcel, and says whether the host let it land.
pub fn drain(mut connection: Connection) -> bool {
    loop {
        match connection.take() {
            Ok((Piece::End, _)) => return connection.say(&Piece::Landed).is_ok(),
            Ok(_) => {}
            Err(_) => return false,
        }
    }
}
