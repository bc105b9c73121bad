//! The error that ends a transfer job.

use std::io;
use std::path::PathBuf;

use recado_core::transfer::Fault;

/// Why a transfer job ended early.
#[derive(Debug)]
pub enum Abort {
    /// A fault to report to the host, with the sender's path that it concerns.
    Fault(Fault, PathBuf),
    /// The connection failed. The host also closes it to cancel a job.
    Disconnected(io::Error),
}

impl From<Fault> for Abort {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault, PathBuf::new())
    }
}
