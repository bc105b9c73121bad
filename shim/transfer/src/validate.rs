//! Validates a transfer as it streams. Every piece counts against some limit, so no guest can make
//! a stream endless.

use recado_core::limits::{
    FILE_BYTES, FILE_DEPTH, FILE_ENTRIES, PATH_BYTES, SCREENED_FILE_BYTES, SCREENED_FOLDER_BYTES,
};
use recado_core::transfer::{Piece, Secret, Size, is_name, stays_within};
use recado_text::secrets;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::left_out::LeftOut;

/// The most bytes in all of a transfer's names and links, which bounds the work of screening them.
const NAME_BYTES: usize = FILE_ENTRIES as usize * 128;
/// How often a guest may say that it is still looking for secrets. That is enough for hours.
const HEARTBEATS: u32 = 10_000;

/// What a message's files were when they were screened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inventory {
    /// The names that the files are received under.
    pub names: Vec<String>,
    pub size: Size,
    /// Whether any of the sender's paths goes through a hidden name.
    pub hidden: bool,
    /// The SHA-256 of every name, size, mode, link, secret and excerpt. A copy must have the same hash.
    pub listing: String,
}

/// What a valid stream contained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Validated {
    pub inventory: Inventory,
    /// Which of the sender's paths are secrets, by their index, and why.
    pub secrets: Vec<(usize, Secret<'static>)>,
    pub left_out: LeftOut,
}

/// Why a stream is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// The files are too large together.
    Bytes,
    /// There are too many entries, or their names are too long together.
    Entries,
    /// Folders nest too deep.
    Depth,
    /// It differs from the inventory.
    Changed,
    /// A piece is malformed or out of place.
    Protocol,
}

/// What follows each file's header in a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Nothing, because the stream only lists the files.
    Nothing,
    /// The file's bytes, and their checksum.
    Bytes,
    /// Only counts of the bytes that the guest has copied itself.
    Copied,
}

/// Checks one stream, piece by piece.
pub struct Validator<'a> {
    names: &'a [String],
    contents: Contents,
    /// The inventory that the stream must match, unless this stream is what takes the inventory.
    expected: Option<&'a Inventory>,
    /// How many of `names` have been seen.
    names_seen: usize,
    name_bytes: usize,
    /// The names of the folders that are open, outermost first.
    folders: Vec<Vec<u8>>,
    /// How many bytes of the current file are still to come. `None` between files.
    remaining: Option<u64>,
    size: Size,
    hidden: bool,
    secrets: Vec<(usize, Secret<'static>)>,
    left_out: LeftOut,
    heartbeats: u32,
    /// What is left of the last excerpt: the bytes that its file must continue with.
    excerpt: Vec<u8>,
    /// The bytes in all excerpts from inside folders.
    folder_excerpts: usize,
    listing: Sha256,
}

impl<'a> Validator<'a> {
    /// A validator for the first pass, over files that are to be received as `names`.
    pub fn for_inventory(names: &'a [String]) -> Self {
        let (names_seen, name_bytes, folders, remaining, size, hidden, listing) =
            Default::default();
        let (secrets, left_out, heartbeats, excerpt, folder_excerpts) = Default::default();
        let (contents, expected) = (Contents::Nothing, None);
        Self {
            names,
            contents,
            expected,
            names_seen,
            name_bytes,
            folders,
            remaining,
            size,
            hidden,
            secrets,
            left_out,
            heartbeats,
            excerpt,
            folder_excerpts,
            listing,
        }
    }

    /// A validator for a copy, which must match the inventory.
    pub fn for_copy(inventory: &'a Inventory, contents: Contents) -> Self {
        Self { contents, expected: Some(inventory), ..Self::for_inventory(&inventory.names) }
    }

    /// How many bytes of file contents have passed.
    pub fn bytes_seen(&self) -> u64 {
        self.size.bytes - self.remaining.unwrap_or(0)
    }

    /// Checks any piece but the end marker, and the bytes that follow it.
    pub fn check(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), Violation> {
        let depth = self.folders.len();
        self.match_excerpt(piece, bytes)?;
        match (piece, self.remaining, self.contents) {
            (Piece::Bytes(bytes @ 1..), Some(remaining), Contents::Bytes)
            | (Piece::Copied(bytes @ 1..), Some(remaining), Contents::Copied) => {
                self.expect_contents(
                    remaining.checked_sub(bytes.into()).ok_or(Violation::Protocol)?,
                );
                return Ok(());
            }
            (Piece::Checksum(_), Some(0), _) => {
                self.remaining = None;
                return Ok(());
            }
            (Piece::Scanning, None, _) => {
                self.heartbeats += 1;
                return require(self.heartbeats <= HEARTBEATS, Violation::Protocol);
            }
            (Piece::Excerpt(excerpt), None, _) => {
                self.folder_excerpts += if depth > 0 { excerpt.len() } else { 0 };
                let fits = (1..=SCREENED_FILE_BYTES).contains(&excerpt.len())
                    && self.folder_excerpts <= SCREENED_FOLDER_BYTES;
                require(fits, Violation::Protocol)?;
                self.excerpt = excerpt.to_vec();
            }
            (Piece::Hidden, None, _) if !self.hidden => self.hidden = true,
            (Piece::Secret(secret), None, _) if depth == 0 => self.mark_secret(secret)?,
            (Piece::LeftOut { name }, None, _) if depth > 0 => {
                self.count_entry(name, 0)?;
                self.leave_out(name);
            }
            (Piece::Up, None, _) if depth > 0 => _ = self.folders.pop(),
            (Piece::Folder { name, .. }, None, _) => {
                self.count_entry(name, 0)?;
                self.folders.push(name.to_vec());
                require(depth < FILE_DEPTH, Violation::Depth)?;
            }
            (Piece::Link { name, target }, None, _) if depth > 0 => {
                require(target.len() <= PATH_BYTES, Violation::Protocol)?;
                self.name_bytes += target.len();
                self.count_entry(name, 0)?;
                if !stays_within(target, depth) {
                    self.leave_out(name);
                }
            }
            (Piece::File { name, size, .. }, None, _) => {
                self.count_entry(name, size)?;
                self.expect_contents(size);
            }
            _ => return Err(Violation::Protocol),
        }
        self.listing.update(postcard::to_stdvec(&piece).map_err(|_| Violation::Protocol)?);
        Ok(())
    }

    /// Checks that the stream is complete.
    pub fn finish(self) -> Result<Validated, Violation> {
        let is_complete = self.folders.is_empty()
            && self.remaining.is_none()
            && self.excerpt.is_empty()
            && self.names_seen == self.names.len();
        require(is_complete, Violation::Protocol)?;
        let (names, listing) = (self.names.to_vec(), format!("{:x}", self.listing.finalize()));
        let inventory = Inventory { names, size: self.size, hidden: self.hidden, listing };
        require(self.expected.is_none_or(|expected| *expected == inventory), Violation::Changed)?;
        Ok(Validated { inventory, secrets: self.secrets, left_out: self.left_out })
    }

    /// An excerpt must be followed by its file, and that must begin with it. Otherwise a guest could
    /// have one text screened, and send another.
    fn match_excerpt(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), Violation> {
        match piece {
            _ if self.excerpt.is_empty() => {}
            Piece::File { size, .. } if size >= self.excerpt.len() as u64 => {
                if self.contents != Contents::Bytes {
                    self.excerpt.clear();
                }
            }
            Piece::Bytes(_) => {
                let shared = self.excerpt.len().min(bytes.len());
                require(self.excerpt[..shared] == bytes[..shared], Violation::Changed)?;
                self.excerpt.drain(..shared);
            }
            _ => return Err(Violation::Protocol),
        }
        Ok(())
    }

    /// Each of the sender's paths may be marked as a secret once. The kind is mapped to a known
    /// name, so no text from the guest is kept.
    fn mark_secret(&mut self, secret: Secret<'_>) -> Result<(), Violation> {
        let is_new = self.secrets.last().is_none_or(|&(index, _)| index < self.names_seen);
        require(is_new && self.names_seen < self.names.len(), Violation::Protocol)?;
        let secret = match secret {
            Secret::Name => Secret::Name,
            Secret::Denied => Secret::Denied,
            Secret::Recado => Secret::Recado,
            Secret::Contents(kind) => {
                Secret::Contents(secrets::kind_named(kind).unwrap_or("token"))
            }
        };
        self.secrets.push((self.names_seen, secret));
        Ok(())
    }

    fn leave_out(&mut self, name: &[u8]) {
        let names: Vec<_> = self.folders.iter().map(Vec::as_slice).chain([name]).collect();
        self.left_out.add(&names.join(&b'/'));
    }

    fn expect_contents(&mut self, bytes: u64) {
        self.remaining = match self.contents {
            Contents::Nothing => None,
            Contents::Bytes => Some(bytes),
            Contents::Copied => Some(bytes).filter(|&bytes| bytes > 0),
        };
    }

    /// Checks an entry's name, and counts the entry against the limits.
    fn count_entry(&mut self, name: &[u8], bytes: u64) -> Result<(), Violation> {
        require(is_name(name), Violation::Protocol)?;
        if self.folders.is_empty() {
            let expected_name = self.names.get(self.names_seen).map(String::as_bytes);
            require(expected_name == Some(name), Violation::Protocol)?;
            self.names_seen += 1;
        }
        let (entries, bytes) = (self.size.entries + 1, self.size.bytes.saturating_add(bytes));
        self.size = Size { entries, bytes };
        require(bytes <= FILE_BYTES, Violation::Bytes)?;
        self.name_bytes += name.len();
        require(entries <= FILE_ENTRIES && self.name_bytes <= NAME_BYTES, Violation::Entries)?;
        // Free space was checked for the size in the inventory, and no more.
        let fits = |it: &Inventory| entries <= it.size.entries && bytes <= it.size.bytes;
        require(self.expected.is_none_or(fits), Violation::Changed)
    }
}

fn require(holds: bool, otherwise: Violation) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_must_have_the_excerpt_that_was_screened_and_begin_with_it() {
        let (names, file) = (["f".to_owned()], Piece::File { name: b"f", mode: 0o644, size: 4 });
        let mut listing = Validator::for_inventory(&names);
        [Piece::Excerpt(b"saf"), file].iter().for_each(|it| listing.check(*it, &[]).unwrap());
        let inventory = listing.finish().unwrap().inventory;
        let copy = |excerpt: &[u8], contents: &[u8]| {
            let mut validator = Validator::for_copy(&inventory, Contents::Bytes);
            [Piece::Excerpt(excerpt), file].iter().try_for_each(|it| validator.check(*it, &[]))?;
            contents.chunks(2).try_for_each(|it| validator.check(Piece::Bytes(2), it))?;
            validator.check(Piece::Checksum(0), &[])?;
            validator.finish().map(drop)
        };
        assert_eq!(copy(b"saf", b"safe"), Ok(()));
        assert_eq!(copy(b"saf", b"same"), Err(Violation::Changed));
        assert_eq!(copy(b"sam", b"same"), Err(Violation::Changed));
    }

    #[test]
    fn excerpts_are_bounded_and_each_belongs_to_a_file() {
        let (names, full) = (["d".to_owned()], vec![b'x'; SCREENED_FILE_BYTES + 1]);
        let file = |size| Piece::File { name: b"f", mode: 0o644, size };
        let check = |pieces: &[Piece<'_>]| {
            let mut validator = Validator::for_inventory(&names);
            validator.check(Piece::Folder { name: b"d", mode: 0o755 }, &[])?;
            pieces.iter().try_for_each(|it| validator.check(*it, &[]))
        };
        let (short, largest) = (Piece::Excerpt(b"xx"), [Piece::Excerpt(&full[1..]), file(1 << 20)]);
        let budget = largest.repeat(SCREENED_FOLDER_BYTES / SCREENED_FILE_BYTES);
        assert_eq!(check(&budget), Ok(()));
        for pieces in [
            &[&budget[..], &[short]].concat()[..],
            &[Piece::Excerpt(&full)],
            &[Piece::Excerpt(b"")],
            &[short, short],
            &[short, Piece::Up],
            &[short, file(1)],
        ] {
            assert_eq!(check(pieces), Err(Violation::Protocol));
        }
    }

    #[test]
    fn an_inventory_stored_by_release_0_1_still_matches_and_its_stray_link_is_named() {
        // A folder `d` with a link `l` to `../t`, as that release spooled and hashed it.
        let pieces: [&[u8]; 3] = [b"\x01\x01d\xed\x03", b"\x03\x01l\x04../t", b"\x02"];
        let inventory = serde_json::json!({
            "names": ["d"],
            "size": {"entries": 2, "bytes": 0},
            "hidden": false,
            "listing": format!("{:x}", Sha256::digest(pieces.concat())),
        });
        let inventory = serde_json::from_value(inventory).unwrap();
        let mut validator = Validator::for_copy(&inventory, Contents::Bytes);
        pieces
            .iter()
            .for_each(|it| validator.check(postcard::from_bytes(it).unwrap(), &[]).unwrap());
        assert_eq!(validator.finish().unwrap().left_out.paths, ["d/l"]);
    }
}
