//! The host's part in transferring a message's files. The host never reads a sender's disk: the
//! sender's guest does.
//!
//! The files are first inspected, which screens them and finds their secrets. They are then
//! copied, and accepted only if the stream matches that inventory. Each job has its own thread and
//! its own connections.
//!
//! | module | job |
//! |---|---|
//! | `manager` | starting and stopping jobs |
//! | `limits` | how many jobs run at once |
//! | `tickets` | getting a connection from a guest |
//! | `job` | an inspection, or a copy along one of the routes |
//! | `names` | the names that files are received under |
//! | `inspection` | screening the names and the contents of files |
//! | `spool` | the files of held messages, and of messages for other hosts |
//! | `serve_peer` | serving another host from the spool |
//! | `packs` | carrying a git pack between two guests |
//! | `error` | why a job failed |

mod error;
mod inspection;
mod job;
mod limits;
mod manager;
mod names;
mod packs;
mod serve_peer;
mod spool;
mod tickets;

pub use error::TransferError;
pub use job::{Job, JobOutput, Task};
pub use manager::{Finished, TransferManager};
pub use tickets::Tickets;
