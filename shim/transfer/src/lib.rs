//! Transfers the files of a message: from a sender's paths to a stream of
//! [pieces](recado_core::transfer::Piece), and from those into an inbox.
//!
//! Everything here blocks, so each job runs on its own thread. Memory use does not depend on the
//! size of a transfer.
//!
//! | module | job |
//! |---|---|
//! | `job` | the guest's side of one transfer |
//! | `source` | where a sender's path leads, and whether that is secret or hidden |
//! | `pack` | turning files and folders into pieces, without the secrets inside them |
//! | `unpack` | writing pieces to a staging folder, and moving that into the inbox |
//! | [`manifest`] | recording files, to detect later whether they were changed |
//! | [`validate`] | checking a stream from a guest that is not trusted |
//! | `left_out` | the entries of a folder that were not sent |
//! | `disk` | free space, writeback, and removing read-only trees |
//! | `stream` | pieces on a stream or in a file |
//! | `blocking` | a connection for blocking code, with timeouts |

mod abort;
mod blocking;
mod disk;
mod job;
mod left_out;
pub mod manifest;
mod pack;
mod source;
mod stream;
mod unpack;
pub mod validate;

pub use blocking::BlockingStream;
pub use disk::{Writeback, check_free_space, remove, write_fault};
pub use job::run_job;
pub use left_out::LeftOut;
pub use source::IsDenied;
pub use stream::TransferStream;
pub use unpack::{STAGING_EXTENSION, Unpacker};
