//! Why a transfer failed, worded for the message's sender.

use std::io::{self, ErrorKind};

use recado_core::Code;
use recado_core::limits::{FILE_BYTES, FILE_DEPTH, FILE_ENTRIES};
use recado_core::transfer::{Fault, IoCause};
use recado_transfer::validate::Violation;

use crate::link::Link;

/// How many bytes of a path an error shows, which leaves space for its advice.
const SHOWN_BYTES: usize = 600;

/// Why a transfer failed.
#[derive(Clone)]
pub struct TransferError {
    pub code: Code,
    /// The cause, and what to do.
    pub cause: String,
    /// The link that was lost, if that is the cause.
    lost: Option<Link>,
}

impl TransferError {
    pub(super) fn new(code: Code, cause: String) -> Self {
        Self { code, cause, lost: None }
    }

    /// Whether the fault was the loss of a connection.
    pub fn is_loss(&self) -> bool {
        self.lost.is_some()
    }

    /// Whether the only fault was the loss of the link to this other host.
    pub(super) fn is_loss_of_host(&self, host: &Link) -> bool {
        host.tunnel().is_some() && self.lost.as_ref() == Some(host)
    }

    /// The error for a fault on `machine`. Only the sender's own guest gets to name a path.
    pub(super) fn fault(fault: Fault, path: &[u8], machine: &str) -> Self {
        let path = String::from_utf8_lossy(&path[..path.len().min(SHOWN_BYTES)]);
        let path = if path.is_empty() { "a file" } else { &path };
        let (code, cause) = match fault {
            Fault::Missing => (
                Code::NotFound,
                format!(
                    "{path} does not exist; give a path that is absolute, or relative to your folder"
                ),
            ),
            Fault::Relative => (
                Code::Invalid,
                format!("{path} is relative, and its sender has no folder; give an absolute path"),
            ),
            Fault::Special => (
                Code::Invalid,
                format!(
                    "{path} is a pipe, a socket or a device; only files and folders can be sent"
                ),
            ),
            Fault::Changed => (
                Code::Unavailable,
                format!(
                    "{path} changed during the copy; send it again when it is finished, or send a copy of it"
                ),
            ),
            Fault::TooDeep => (
                Code::TooLarge,
                format!("folders nest over {FILE_DEPTH} deep at {path}; send an archive of them"),
            ),
            Fault::Unreadable(cause) => (
                Code::Invalid,
                format!("{path} cannot be read: {}; leave it out, or fix that", describe(cause)),
            ),
            Fault::NoSpace => (
                Code::NoSpace,
                format!(
                    "the disk of {machine} has no room for the files, which get half of what is free; send less, or have the operator make room"
                ),
            ),
            Fault::Damaged => {
                (Code::Unavailable, format!("the files reached {machine} damaged; send them again"))
            }
            Fault::Unwritable(IoCause::NameTaken) => (
                Code::Invalid,
                format!(
                    "the disk of {machine} takes two of the names for one, as it would Readme and README; rename one, or send an archive"
                ),
            ),
            Fault::Unwritable(cause) => (
                Code::Unavailable,
                format!(
                    "{machine} cannot write the files: {}; the operator can look at its Recado folder",
                    describe(cause)
                ),
            ),
        };
        Self::new(code, cause)
    }

    /// The error for a stream from `machine` that failed validation.
    pub(super) fn violation(violation: Violation, machine: &str) -> Self {
        let (code, cause) = match violation {
            Violation::Bytes => (
                Code::TooLarge,
                format!(
                    "the files are over {} GiB together; send them in several messages, or compress them",
                    FILE_BYTES >> 30
                ),
            ),
            Violation::Entries => (
                Code::TooLarge,
                format!(
                    "there are over {FILE_ENTRIES} files and folders in them, or too many long names; send fewer, or an archive of them"
                ),
            ),
            Violation::Depth => (
                Code::TooLarge,
                format!("the folders nest over {FILE_DEPTH} deep; send an archive of them"),
            ),
            Violation::Changed => return Self::fault(Fault::Changed, b"", machine),
            Violation::Protocol => (
                Code::Unavailable,
                format!("{machine} broke the protocol for files; the operator can look at its log"),
            ),
        };
        Self::new(code, cause)
    }

    /// The error for a file connection that failed.
    pub(super) fn connection(error: &io::Error, link: &Link) -> Self {
        match error.kind() {
            ErrorKind::InvalidData => Self::violation(Violation::Protocol, link.machine()),
            ErrorKind::TimedOut => Self::new(
                Code::Unavailable,
                format!("the copy stalled at {}; send it again later", link.machine()),
            ),
            _ => Self::lost(link),
        }
    }

    /// The error for files that another host does not hand over, whatever reason it gives.
    pub(super) fn withdrawn(host: &str) -> Self {
        Self::new(Code::Unavailable, format!("{host} no longer offers the files"))
    }

    pub(super) fn lost(link: &Link) -> Self {
        let machine = link.machine();
        let cause = format!(
            "the guest of {machine} was lost during the copy; send it again when that is back"
        );
        Self { lost: Some(link.clone()), ..Self::new(Code::Unavailable, cause) }
    }
}

fn describe(cause: IoCause) -> &'static str {
    match cause {
        IoCause::Other => "an I/O error, which that machine's log describes",
        IoCause::Denied => "permission denied",
        IoCause::ReadOnly => "the file system is read-only",
        IoCause::BadName => "a name is too long, or not allowed",
        IoCause::NameTaken => "a name is taken",
        IoCause::LinkLoop => "too many levels of symbolic links",
        IoCause::TooLarge => "a file is too large for the file system",
    }
}
