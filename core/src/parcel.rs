//! The frames of a file connection, which carries one message's files and nothing else.
//!
//! The host hands out a [`Ticket`] on a machine's link. The guest dials, shows the ticket, and is
//! given one [`Chore`]. All that follows is [`Piece`]s. Each has a length prefix as in
//! [`wire`](crate::wire), but is encoded with postcard. The host stores pieces in that form, so
//! their variants are only ever appended, and their fields never change.
//!
//! ```text
//! parcel = (Secret? entry)* End
//! entry  = File contents | Link | LeftOut | Folder entry* Up
//! ```
//!
//! `Hidden` and `Scanning` may come wherever an entry could.
//!
//! A name is one component, and a folder is entered and left, so no piece can spell a path that
//! leads elsewhere. There is no way to describe a device or a hard link.

use heapless::Vec;
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::limits::{FILE_NAME_BYTES, FILES};
use crate::{MessageId, SessionId, list};

/// Drawn at random. It admits one connection, from the machine that it was given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Ticket(#[cbor(n(0), with = "minicbor::bytes")] pub [u8; 16]);

/// What the host wants of a file connection.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Chore<'a> {
    /// Send a parcel whose files have no contents.
    #[n(0)]
    List(#[b(0)] Sources<'a>),
    /// Send a parcel whose files' contents are `Bytes* Checksum`.
    #[n(1)]
    Send(#[b(0)] Sources<'a>),
    /// Say `Ready`, take such a parcel, and say `Landed`.
    #[n(2)]
    Land(#[n(0)] Landing),
    /// Copy within the machine, and send a parcel whose files' contents are `Copied*`. Then wait
    /// for the host's `End`, and say `Landed`.
    #[n(3)]
    Copy(#[b(0)] Sources<'a>, #[n(1)] Landing),
}

/// What a message's files are taken from.
#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Sources<'a> {
    /// The sender's folder, if it is a session.
    #[n(0)]
    pub folder: Option<&'a str>,
    /// Each path as the sender wrote it, and the name that it is to have in the parcel.
    #[cbor(b(1), with = "list")]
    pub paths: Vec<(&'a str, &'a str), FILES>,
    /// The sender, if it is a session.
    #[n(2)]
    pub sender: Option<SessionId>,
}

/// What is to land in the inbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Landing {
    /// The message, which names the folder.
    #[n(0)]
    pub message: MessageId,
    /// The room that it needs.
    #[n(1)]
    pub size: Size,
    /// The session in whose inbox folder it lands.
    #[n(2)]
    pub recipient: SessionId,
}

/// How much a parcel holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
pub struct Size {
    /// Files, folders and links.
    #[n(0)]
    pub entries: u32,
    /// Bytes in the files.
    #[n(1)]
    pub bytes: u64,
}

/// One step through a parcel, or a word about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "a name, permission bits, a length in bytes, a link's text")]
pub enum Piece<'a> {
    /// Something in this parcel is outside the sender's folder and inbox, behind a hidden name.
    Hidden,
    /// A folder begins.
    Folder { name: &'a [u8], mode: u32 },
    /// It ends.
    Up,
    /// A symbolic link. It lands only if it [stays within](stays_within) its folder.
    Link { name: &'a [u8], target: &'a [u8] },
    /// A regular file begins.
    File { name: &'a [u8], mode: u32, size: u64 },
    /// So many of its bytes follow this frame, unframed.
    Bytes(u32),
    /// It ends, and this is the CRC-32 of its bytes.
    Checksum(u32),
    /// So many more of its bytes were copied within the machine.
    Copied(u32),
    /// The parcel is whole. From the host: it is the one that was screened, so let it land.
    End,
    /// There is room.
    Ready,
    /// The parcel is in the inbox, and on the disk.
    Landed,
    /// The chore has failed, at this path of the sender's if any, and has left nothing behind.
    Failed(Fault, &'a [u8]),
    /// The sender's next path is a secret. All of it follows, for the operator to decide on.
    Secret(#[serde(borrow)] Secret<'a>),
    /// An entry of a folder is a secret, and stays behind.
    LeftOut { name: &'a [u8] },
    /// The guest is still looking through a long file for secrets.
    Scanning,
}

/// Why a file or folder is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Secret<'a> {
    /// It has the name of a credential file, or lies in a folder of them.
    Name,
    /// The sender's own agent settings forbid it to read it.
    Denied,
    /// It is in the Recado folder, and is neither the sender's mail nor under `work/`.
    Recado,
    /// It holds a secret of this kind.
    Contents(&'a str),
}

/// Why a chore failed. The host words it, so one machine cannot speak to another through an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The path names nothing.
    Missing,
    /// It is relative, and the sender has no folder.
    Relative,
    /// It is a pipe, a socket or a device.
    Special,
    /// It changed while it was read.
    Changed,
    /// Its folders nest too deeply.
    TooDeep,
    /// It cannot be read, with this `errno`.
    Unreadable(i32),
    /// The disk is too full.
    NoSpace,
    /// What arrived is not what was sent.
    Damaged,
    /// It cannot be written, with this `errno`.
    Unwritable(i32),
}

/// Whether `name` can only mean a new entry of the folder that it is in.
pub fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && name.len() <= FILE_NAME_BYTES
        && !name.iter().any(|byte| matches!(byte, b'/' | 0))
}

/// Whether a link that is `depth` folders deep stays in the outermost of them. It may climb only
/// first, through real folders: after another link, `..` could be anywhere.
pub fn stays_within(target: &[u8], depth: usize) -> bool {
    let steps = target.split(|&byte| byte == b'/').filter(|step| !matches!(*step, b"" | b"."));
    let climbs = steps.clone().take_while(|step| *step == b"..").count();
    target.first().is_some_and(|&first| first != b'/')
        && climbs < depth
        && steps.skip(climbs).all(|step| step != b"..")
}
