//! The frames of a file connection, which carries the files of one message, or one git pack.
//!
//! The host hands out a [`Ticket`] on a machine's link. The guest dials, presents the ticket, and
//! is given one [`TransferJob`]. Everything after that is [`Piece`]s. Each has a length prefix as
//! in [`wire`](crate::wire), but is encoded with postcard. The host stores pieces in that form, so
//! variants may only be appended, and their fields never change.
//!
//! ```text
//! transfer = (Secret? entry)* End
//! entry    = Excerpt? File contents | Link | LeftOut | Folder entry* Up
//! ```
//!
//! `Hidden` and `Scanning` may come wherever an entry could.
//!
//! A name is one path component, and folders are entered and left explicitly, so no piece can
//! describe a path that leads outside the destination. There is no way to describe a device or a
//! hard link.

use heapless::Vec;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::model::limits::{FILE_NAME_BYTES, FILES};
use crate::model::{MessageId, SessionId, cbor_list};

/// A random, single-use token that admits one connection from the machine that it was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Ticket(#[cbor(n(0), with = "minicbor::bytes")] pub [u8; 16]);

/// What the host asks a guest to do on a file connection.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum TransferJob<'a> {
    /// Send a transfer whose files have no contents.
    #[n(0)]
    List(#[b(0)] Sources<'a>),
    /// Send a transfer whose files' contents are `Bytes* Checksum`.
    #[n(1)]
    Send(#[b(0)] Sources<'a>),
    /// Send `Ready`, receive a transfer with contents, and send `Received`.
    #[n(2)]
    Receive(#[n(0)] Destination),
    /// Copy within the machine, while sending a transfer whose files' contents are `Copied*`. Then
    /// wait for the host's `End`, and send `Received`.
    #[n(3)]
    Copy(#[b(0)] Sources<'a>, #[n(1)] Destination),
    /// Send the bytes of the git pack with this number, unframed.
    #[n(4)]
    SendPack(#[n(0)] u64),
    /// Receive the git pack with this number, which has this many bytes, and send `Received`.
    #[n(5)]
    ReceivePack(#[n(0)] u64, #[n(1)] u64),
}

/// Where a message's files are read from.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Sources<'a> {
    /// The sender's folder, if it is a session.
    #[n(0)]
    pub folder: Option<&'a str>,
    /// Each path as the sender wrote it, and the name to give it in the transfer.
    #[cbor(b(1), with = "cbor_list")]
    pub paths: Vec<(&'a str, &'a str), FILES>,
    /// The sender, if it is a session.
    #[n(2)]
    pub sender: Option<SessionId>,
}

/// Where a transfer is to be unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Destination {
    /// The message, whose id names the folder.
    #[n(0)]
    pub message: MessageId,
    /// The disk space that the transfer needs.
    #[n(1)]
    pub size: Size,
    /// The session whose inbox folder receives the files.
    #[n(2)]
    pub recipient: SessionId,
}

/// The size of a transfer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
pub struct Size {
    /// Files, folders and links.
    #[n(0)]
    pub entries: u32,
    /// Bytes in the files.
    #[n(1)]
    pub bytes: u64,
}

/// One element of a transfer, or a control message about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "a name, permission bits, a length in bytes, a link's text")]
pub enum Piece<'a> {
    /// Something in this transfer is outside the sender's folder and inbox, behind a hidden name.
    Hidden,
    /// A folder begins.
    Folder { name: &'a [u8], mode: u32 },
    /// The current folder ends.
    Up,
    /// A symbolic link. It is created only if it [stays within](stays_within) its folder.
    Link { name: &'a [u8], target: &'a [u8] },
    /// A regular file begins.
    File { name: &'a [u8], mode: u32, size: u64 },
    /// This many bytes of the current file follow this frame, unframed.
    Bytes(u32),
    /// The current file ends, and this is the CRC-32 of its bytes.
    Checksum(u32),
    /// This many more bytes of the current file were copied within the machine.
    Copied(u32),
    /// The transfer is complete. From the host, it means that the files match those that were
    /// screened, and may be moved into the inbox.
    End,
    /// The receiver has enough disk space.
    Ready,
    /// The files are in the inbox, and synced to disk.
    Received,
    /// The job has failed, at this path of the sender's if one is given, and has left nothing
    /// behind.
    Failed(Fault, &'a [u8]),
    /// The sender's next path is a secret. It is sent in full, for the operator to decide on.
    Secret(#[serde(borrow)] Secret<'a>),
    /// An entry of a folder is a secret, and is not sent.
    LeftOut { name: &'a [u8] },
    /// A keep-alive: the guest is still scanning a long file for secrets.
    Scanning,
    /// The beginning of the next file, which is text. The host screens it, and a copy of the file
    /// must begin with the same bytes.
    Excerpt(&'a [u8]),
}

/// Why a file or folder is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Secret<'a> {
    /// The path has the name of a credential file, or is in a folder of them.
    Name,
    /// The sender's own agent settings forbid it to read the path.
    Denied,
    /// The path is in the Recado folder, and is neither the sender's mail nor under `work/`.
    Recado,
    /// The file contains a secret of this kind.
    Contents(&'a str),
}

/// Why a transfer job failed. The host renders the text, so that one machine cannot send text to
/// another through an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The path does not exist.
    Missing,
    /// The path is relative, and the sender has no folder.
    Relative,
    /// The path is a pipe, a socket or a device.
    Special,
    /// The file changed while it was being read.
    Changed,
    /// The folders nest too deeply.
    TooDeep,
    /// The path cannot be read.
    Unreadable(IoCause),
    /// The disk is too full.
    NoSpace,
    /// What arrived is not what was sent.
    Damaged,
    /// The path cannot be written.
    Unwritable(IoCause),
}

/// Why a file operation failed. Error numbers differ between systems, so none is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum IoCause {
    /// None of the others. The machine's own log has the error.
    Other,
    /// The file's mode, or a sandbox, forbids it.
    Denied,
    /// The file system is read-only.
    ReadOnly,
    /// The file system does not accept the name.
    BadName,
    /// The name is taken, as by one that differs only in case.
    NameTaken,
    /// The path leads through too many symbolic links.
    LinkLoop,
    /// The file is larger than the file system allows.
    TooLarge,
}

/// Whether `name` is a single path component that cannot lead out of its folder.
pub fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && name.len() <= FILE_NAME_BYTES
        && !name.iter().any(|byte| matches!(byte, b'/' | 0))
}

/// Whether a symbolic link that is `depth` folders deep stays inside the outermost of them. `..` is
/// allowed only at the start of the target, where it climbs through real folders: after another
/// link, it could lead anywhere.
pub fn stays_within(target: &[u8], depth: usize) -> bool {
    let steps = target.split(|&byte| byte == b'/').filter(|step| !matches!(*step, b"" | b"."));
    let climbs = steps.clone().take_while(|step| *step == b"..").count();
    target.first().is_some_and(|&first| first != b'/')
        && climbs < depth
        && steps.skip(climbs).all(|step| step != b"..")
}
