//! Checking a parcel as it streams. Every piece that passes uses up some of a limit, so no guest
//! can make a stream endless.

use recado_core::limits::{FILE_BYTES, FILE_DEPTH, FILE_ENTRIES, PATH_BYTES};
use recado_core::parcel::{Piece, Size, is_name};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Bytes in all of a parcel's names and links, which bounds the work of screening them.
const NAME_BYTES: usize = FILE_ENTRIES as usize * 128;

/// What a message's files were when their names were screened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    /// What they land as.
    pub names: Vec<String>,
    pub size: Size,
    /// Whether one is behind a hidden name.
    pub hidden: bool,
    /// The SHA-256 of every name, size, mode and link. A copy has to come to the same.
    pub listing: String,
}

/// Why a parcel is not passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Bytes,
    Entries,
    Depth,
    /// It is not the one that was surveyed.
    Changed,
    Protocol,
}

/// What follows each file in a parcel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    Bytes,
    Copied,
}

/// The account of one parcel.
pub struct Tally<'a> {
    names: &'a [String],
    contents: Contents,
    /// What it has to come to, unless this is the survey.
    expected: Option<&'a Survey>,
    /// How many of `names` have come.
    named: usize,
    name_bytes: usize,
    depth: usize,
    /// The bytes that the current file lacks, until it has ended.
    missing: Option<u64>,
    size: Size,
    hidden: bool,
    listing: Sha256,
}

impl<'a> Tally<'a> {
    /// For a first look at what is to land as `names`.
    pub fn surveying(names: &'a [String]) -> Self {
        let (named, name_bytes, depth, missing, size, hidden, listing) = Default::default();
        let (contents, expected) = (Contents::Nothing, None);
        Self { names, contents, expected, named, name_bytes, depth, missing, size, hidden, listing }
    }

    /// For a copy of what was surveyed.
    pub fn copying(survey: &'a Survey, contents: Contents) -> Self {
        Self { contents, expected: Some(survey), ..Self::surveying(&survey.names) }
    }

    /// The bytes of contents that have passed.
    pub fn done(&self) -> u64 {
        self.size.bytes - self.missing.unwrap_or(0)
    }

    /// Takes any piece before the end.
    pub fn count(&mut self, piece: Piece<'_>) -> Result<(), Breach> {
        match (piece, self.missing, self.contents) {
            (Piece::Bytes(bytes @ 1..), Some(missing), Contents::Bytes)
            | (Piece::Copied(bytes @ 1..), Some(missing), Contents::Copied) => {
                self.expect(missing.checked_sub(bytes.into()).ok_or(Breach::Protocol)?);
                return Ok(());
            }
            (Piece::Checksum(_), Some(0), _) => {
                self.missing = None;
                return Ok(());
            }
            (Piece::Hidden, None, _) if !self.hidden => self.hidden = true,
            (Piece::Up, None, _) if self.depth > 0 => self.depth -= 1,
            (Piece::Folder { name, .. }, None, _) => {
                self.entry(name, 0)?;
                self.depth += 1;
                require(self.depth <= FILE_DEPTH, Breach::Depth)?;
            }
            (Piece::Link { name, target }, None, _) if self.depth > 0 => {
                require(target.len() <= PATH_BYTES, Breach::Protocol)?;
                self.name_bytes += target.len();
                self.entry(name, 0)?;
            }
            (Piece::File { name, size, .. }, None, _) => {
                self.entry(name, size)?;
                self.expect(size);
            }
            _ => return Err(Breach::Protocol),
        }
        self.listing.update(postcard::to_stdvec(&piece).map_err(|_| Breach::Protocol)?);
        Ok(())
    }

    /// Takes the end.
    pub fn finish(self) -> Result<Survey, Breach> {
        let whole = self.depth == 0 && self.missing.is_none() && self.named == self.names.len();
        require(whole, Breach::Protocol)?;
        let (names, listing) = (self.names.to_vec(), format!("{:x}", self.listing.finalize()));
        let survey = Survey { names, size: self.size, hidden: self.hidden, listing };
        require(self.expected.is_none_or(|expected| *expected == survey), Breach::Changed)?;
        Ok(survey)
    }

    fn expect(&mut self, bytes: u64) {
        self.missing = match self.contents {
            Contents::Nothing => None,
            Contents::Bytes => Some(bytes),
            Contents::Copied => Some(bytes).filter(|&bytes| bytes > 0),
        };
    }

    fn entry(&mut self, name: &[u8], bytes: u64) -> Result<(), Breach> {
        require(is_name(name), Breach::Protocol)?;
        if self.depth == 0 {
            let due = self.names.get(self.named).map(String::as_bytes);
            require(due == Some(name), Breach::Protocol)?;
            self.named += 1;
        }
        let (entries, bytes) = (self.size.entries + 1, self.size.bytes.saturating_add(bytes));
        self.size = Size { entries, bytes };
        require(bytes <= FILE_BYTES, Breach::Bytes)?;
        self.name_bytes += name.len();
        require(entries <= FILE_ENTRIES && self.name_bytes <= NAME_BYTES, Breach::Entries)?;
        // Room was checked for what was surveyed, and no more.
        let fits = |it: &Survey| entries <= it.size.entries && bytes <= it.size.bytes;
        require(self.expected.is_none_or(fits), Breach::Changed)
    }
}

fn require(holds: bool, otherwise: Breach) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(otherwise) }
}
