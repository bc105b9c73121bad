//! Carries a git pack from one guest to another. The host only counts its bytes.

use std::io::{self, Read};
use std::sync::Arc;

use recado_core::Code;
use recado_core::limits::FILE_BYTES;
use recado_core::transfer::{Piece, Size, TransferJob};
use tokio_util::sync::CancellationToken;

use super::job::FileConnection;
use super::manager::run_on_thread;
use super::{TransferError, TransferManager};
use crate::link::Link;

impl TransferManager {
    /// Copies the pack with this number and size. Dropping the future stops the copy.
    pub async fn copy_pack(
        self: Arc<Self>,
        from: Link,
        to: Link,
        pack: u64,
        bytes: u64,
    ) -> Result<(), TransferError> {
        if bytes > FILE_BYTES {
            let cause = format!(
                "its commits take over {} GiB; work from a shallow clone",
                FILE_BYTES >> 30
            );
            return Err(TransferError::new(Code::TooLarge, cause));
        }
        let stop = CancellationToken::new();
        let _stop_on_drop = stop.clone().drop_guard();
        let copy = move || {
            let (resources, size) = (&self.resources, Size { entries: 1, bytes });
            let open = |link, job| {
                FileConnection::open(
                    link,
                    resources.tickets.request_connection(link),
                    &job,
                    size,
                    resources,
                    &stop,
                )
            };
            let mut target = open(&to, TransferJob::ReceivePack(pack, bytes))?;
            target.expect(Piece::Ready)?;
            let mut source = open(&from, TransferJob::SendPack(pack))?;
            match io::copy(&mut source.stream.stream().take(bytes), target.stream.stream()) {
                Ok(copied) if copied == bytes => target.expect(Piece::Received),
                Ok(_) => Err(TransferError::lost(&from)),
                Err(error) => Err(TransferError::connection(&error, &to)),
            }
        };
        run_on_thread(copy).await.map_err(|cause| {
            TransferError::new(Code::Unavailable, format!("the host cannot run a thread ({cause})"))
        })?
    }
}
