//! Files for another host, which fetches them as a host does from a guest.
//!
//! They come from the spool, by their message's id. No path that the other host names is read.

use std::fs::File;
use std::io;

use recado_core::MessageId;
use recado_core::parcel::{Chore, Fault, Piece};
use recado_shim::files::{Conduit, Line};

use super::spool::Spool;

/// Does the chore that the other host gives on `line`, with this message's parcel if it may have one.
pub fn lend(spool: &Spool, message: Option<MessageId>, line: Line) -> io::Result<()> {
    let mut host = Conduit::new(line);
    let whole = match host.chore(&mut Vec::new())? {
        Chore::List(_) => false,
        Chore::Send(_) => true,
        Chore::Land(_) | Chore::Copy(..) => return Err(io::ErrorKind::InvalidData.into()),
    };
    match message.map(|message| spool.open(message)) {
        Some(Ok(parcel)) => pour(parcel, whole, &mut host),
        _ => host.say(&Piece::Failed(Fault::Missing, b"")),
    }
}

fn pour(mut parcel: Conduit<File>, whole: bool, host: &mut Conduit<Line>) -> io::Result<()> {
    loop {
        match if whole { parcel.take() } else { parcel.skim().map(|piece| (piece, &[][..])) } {
            Ok((Piece::End, _)) => return host.say(&Piece::End),
            // Where the files were, and their secrets, are for this host's operator to judge, who has.
            Ok((Piece::Hidden | Piece::Secret(_), _)) => {}
            Ok((Piece::Bytes(_) | Piece::Checksum(_), _)) if !whole => {}
            Ok((piece, bytes)) => host.put(&piece, bytes)?,
            Err(_) => return host.say(&Piece::Failed(Fault::Damaged, b"")),
        }
    }
}
