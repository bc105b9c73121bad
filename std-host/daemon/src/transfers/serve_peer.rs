//! Serves files to another host, which fetches them just as a host does from a guest.
//!
//! They come from the spool, by their message's id. No path that the other host names is ever read.

use std::fs::File;
use std::io;

use recado_core::MessageId;
use recado_core::transfer::{Fault, Piece, TransferJob};
use recado_transfer::{BlockingStream, TransferStream};

use super::spool::Spool;

/// Serves the request that arrives on `blocking`. `message` is `None` if the other host may not
/// have the files.
pub fn serve_peer(
    spool: &Spool,
    message: Option<MessageId>,
    blocking: BlockingStream,
) -> io::Result<()> {
    let mut host = TransferStream::new(blocking);
    let with_contents = match host.read_job(&mut Vec::new())? {
        TransferJob::List(_) => false,
        TransferJob::Send(_) => true,
        TransferJob::Receive(_)
        | TransferJob::Copy(..)
        | TransferJob::SendPack(..)
        | TransferJob::ReceivePack(..) => {
            return Err(io::ErrorKind::InvalidData.into());
        }
    };
    match message.map(|message| spool.open(message)) {
        Some(Ok(spooled)) => copy_pieces(spooled, with_contents, &mut host),
        _ => host.write_now(&Piece::Failed(Fault::Missing, b"")),
    }
}

fn copy_pieces(
    mut spooled: TransferStream<File>,
    with_contents: bool,
    host: &mut TransferStream<BlockingStream>,
) -> io::Result<()> {
    loop {
        match if with_contents {
            spooled.read()
        } else {
            spooled.read_header().map(|piece| (piece, &[][..]))
        } {
            Ok((Piece::End, _)) => return host.write_now(&Piece::End),
            // Hidden paths and secrets were for this host's operator to decide on, so they are not
            // passed on.
            Ok((Piece::Hidden | Piece::Secret(_), _)) => {}
            Ok((Piece::Bytes(_) | Piece::Checksum(_), _)) if !with_contents => {}
            Ok((piece, bytes)) => host.write(&piece, bytes)?,
            Err(_) => return host.write_now(&Piece::Failed(Fault::Damaged, b"")),
        }
    }
}
